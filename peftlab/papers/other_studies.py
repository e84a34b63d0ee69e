"""The studies that test none of the papers' claims."""

from peftlab.papers.baselines import ADAPTER, FULL, HEAD, LORA, UNTUNED
from peftlab.papers.thorough import ON_MINILM, ON_T5_SMALL, search_row
from peftlab.papers.unipelt.arms import UNIPELT
from peftlab.studies.arm import Arm, Search, at_chosen_rates, at_every_rate
from peftlab.studies.scales import BERT, MINILM_HEAD_LR, SCALES, Scale
from peftlab.studies.table import ONCE, PILOT_SEEDS, Row, Setup, Study, at_scales, setup_of


def _defaults(scale: Scale, seeds: int | None = None) -> list[Row]:
    """Do the default settings work on little data? These runs get 100 sentences of SST-2, and nothing else is set."""
    arms, setup = (ADAPTER, LORA, UNIPELT, HEAD), Setup({"backbone": scale.backbone})
    return [Row([scale.task("sst2")], arms, seeds or scale.seeds, setup, train_size=100)]


# Would another rate, or longer training, do better than the defaults? The last step is scored, on validation rows.
DEFAULTS_SEARCHES = {
    arm.named(f"{arm}, {epochs} epochs", epochs=epochs): search
    for arm in (LORA, UNIPELT)
    for epochs, search in {15: Search(5e-4, 5e-3), 50: Search(2e-4, 2e-3)}.items()
}
DEFAULTS_TRIALS = [
    Row(
        ["sst2"], at_every_rate(DEFAULTS_SEARCHES), (*PILOT_SEEDS, 1002, 1003), Setup({"backbone": BERT}),
        train_size=100, evaluations=1, validation_size=1000, test_size=1,
    )
]  # fmt: skip
# Both methods validated best with these settings, which are then tested on the same seeds as the defaults.
LONGER = [arm.named(f"{arm}, 50 epochs", epochs=50, lr=2e-3) for arm in (LORA, UNIPELT)]
DEFAULTS_BASE = [
    *_defaults(SCALES["reference"], seeds=8),
    Row(["sst2"], LONGER, 8, Setup({"backbone": BERT}), train_size=100),
]

# Which tasks have room to learn? No contested method runs here, and only validation rows are read.
PILOT, CHECK = PILOT_SEEDS[:1], {"test_size": 1, "validation_size": 1000, "evaluations": 4}
MINILM_CHECK, T5_CHECK = ON_MINILM.using(**CHECK), ON_T5_SMALL.using(**CHECK)
MINILM_ARMS = HEAD.using(lr=MINILM_HEAD_LR, head_lr=MINILM_HEAD_LR), FULL.using(lr=1e-4)
T5_ARMS = UNTUNED.using(text_format="t5-entailment"), HEAD.using(lr=0.3), FULL.using(lr=3e-4)
ROOM = [
    Row(["sst2", "sick", "stsb"], MINILM_ARMS, PILOT, MINILM_CHECK, train_limit=100, max_steps=200),
    Row(["sst2", "sick", "stsb", "scitail"], MINILM_ARMS, PILOT, MINILM_CHECK, train_limit=500, max_steps=400),
    Row(["sick"], MINILM_ARMS, PILOT, MINILM_CHECK, train_limit=3000, max_steps=800),
    Row(["sick"], T5_ARMS, PILOT, T5_CHECK, train_limit=3000, max_steps=600),
    Row(["sick", "scitail"], T5_ARMS, PILOT, T5_CHECK, train_limit=500, max_steps=300),
]

# Do the small methods catch up with full fine-tuning? This is the comparison of lesson 05, with many more steps.
CATCHING_UP = [
    Row(
        ["toy-follow-ups"], [HEAD, Arm("bitfit"), ADAPTER, LORA, FULL], 3, setup_of(SCALES["quick"]),
        max_steps=500, evaluations=10, validation_size=200, test_size=1000,
    )
]  # fmt: skip

# Do the papers' ideas hold on a modern decoder? It learns to describe a restaurant, and the last step is scored.
ON_SMOLLM2 = Setup(
    {"backbone": "HuggingFaceTB/SmolLM2-135M", "metric": "rouge_l", "train_limit": 800, "max_steps": 100,
     "batch_size": 8, "evaluations": 1, "validation_size": 64, "test_size": 200}
)  # fmt: skip
DECODER_SEARCHES = {
    LORA: Search(5e-4, 5e-3),
    LORA.named("LoRA, all matrices", targets="all-linear"): Search(5e-4, 5e-3),
    Arm("dora", targets="all-linear"): Search(5e-4, 5e-3),
    ADAPTER.using(position="after_dropout"): Search(5e-4, 5e-3),
    Arm("compacter"): Search(2e-3, 2e-2),
    UNIPELT: Search(5e-4, 5e-3),
    Arm("adamix"): Search(5e-4, 5e-3),
}
DECODER = [Row(["e2e"], [UNTUNED], ONCE, ON_SMOLLM2), Row(["e2e"], at_chosen_rates(DECODER_SEARCHES), 5, ON_SMOLLM2)]

STUDIES: dict[str, Study] = {
    "defaults": at_scales(SCALES, _defaults),
    "defaults-base": {"thorough": DEFAULTS_BASE},
    "defaults-trials": {"thorough": DEFAULTS_TRIALS},
    "catching-up": {"quick": CATCHING_UP},
    "room": {"thorough": ROOM},
    "decoder": {"thorough": DECODER},
    "decoder-trials": {"thorough": [search_row(["e2e"], DECODER_SEARCHES, ON_SMOLLM2)]},
}
