"""Which of the paper's cells stands beside each of our arms."""

from peftlab.papers.baselines import ADAPTER, BITFIT, FULL, LORA
from peftlab.papers.published import Counterpart
from peftlab.papers.unipelt.arms import GATED, LONG_PREFIX, PREFIX, UNGATED, UNIPELT
from peftlab.results.claim import FEW_ROWS

NAMES: dict[str, str] = {
    FULL: "Fine-tuning",
    BITFIT: "BitFit",
    ADAPTER: "Adapter",
    PREFIX: "Prefix-tuning",
    LONG_PREFIX: "Prefix-tuning (L=50)",
    LORA: "LoRA",
    GATED: "UniPELT (AP)",
    UNGATED: "UniPELT (AP) NoGate",
    UNIPELT: "UniPELT (APL)",
}


def counterpart(label: str, train_size: int) -> Counterpart | None:
    """The paper has a block of cells for each number K of training rows."""
    setting = f"K={train_size}" if train_size in FEW_ROWS else "K=all"
    return Counterpart(NAMES[label], setting) if label in NAMES else None
