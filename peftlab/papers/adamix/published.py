"""Which of the paper's cells stands beside each of our arms."""

from peftlab.papers.adamix.arms import ADAMIX, MIXED_LORA, NO_CONSISTENCY, NO_SHARING, SHARING_DOWN
from peftlab.papers.baselines import ADAPTER, FULL, LORA, on_roberta
from peftlab.papers.published import Counterpart

ON_BERT_OR_GPT2, ON_ROBERTA = ("bert-base", "gpt2-medium"), ("roberta-large",)
COUNTERPARTS: dict[str, Counterpart] = {
    FULL: Counterpart("Fine-tuning", backbones=ON_BERT_OR_GPT2),
    ADAPTER: Counterpart(
        "Houlsby Adapter", backbones=ON_BERT_OR_GPT2
    ),  # In Table 2 that is one adapter in each layer, despite its name.
    ADAMIX: Counterpart("AdaMix Adapter", backbones=ON_BERT_OR_GPT2),
    LORA: Counterpart("LoRA (reproduced)", backbones=ON_BERT_OR_GPT2),
    MIXED_LORA: Counterpart("AdaMix LoRA", backbones=ON_BERT_OR_GPT2),
    on_roberta(FULL): Counterpart("Fine-tuning", backbones=ON_ROBERTA),
    on_roberta(ADAPTER): Counterpart("Pfeiffer Adapter (0.8M)", backbones=ON_ROBERTA),
    on_roberta(ADAMIX): Counterpart("AdaMix Adapter", backbones=ON_ROBERTA),
}
# Each ablation is in this table of the paper, and in this row of it.
ABLATIONS: dict[str, tuple[str, str]] = {
    ADAMIX: ("8", "AdaMix Adapter"),
    NO_CONSISTENCY: ("8", "AdaMix no consistency"),
    NO_SHARING: ("8", "AdaMix no sharing"),
    SHARING_DOWN: ("11", "AdaMix share down"),
}


def counterpart(label: str, train_size: int) -> Counterpart | None:
    return COUNTERPARTS.get(label)
