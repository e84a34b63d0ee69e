"""UniPELT's studies: the whole against its parts (Tables 1 to 3), its costs (Table 4), its gates, Figures 2 and 3."""

from collections.abc import Sequence

from peftlab.papers.baselines import ADAPTER, BITFIT, FULL, HEAD, LORA
from peftlab.papers.unipelt import thorough
from peftlab.papers.unipelt.arms import (
    FIGURE_3,
    GATED,
    LONG_PREFIX,
    MULTIPLIERS,
    OVER_PADDING,
    PREFIX,
    TABLE_1,
    UNGATED,
    UNIPELT,
    WIDER_ADAPTERS,
    lora_rate_for,
)
from peftlab.studies.arm import Arm
from peftlab.studies.scales import BERT, PAPER, REFERENCE, SCALES, Scale
from peftlab.studies.table import LIVE, ONCE, Row, Setup, Study, at_scales, learning_rates, setup_of

GLUE = ("sst2", "cola", "mrpc", "stsb", "rte", "qnli", "mnli", "qqp")
LOOK_INSIDE = ("gates", "gate-spread", "gate-course", "removal", "clamping")


def _table_1(probes: tuple[str, ...] = ("gates",)) -> list[Arm]:
    """Return the arms of Tables 1 and 3. UniPELT records these probes, and its smaller form records its gates."""
    return [*TABLE_1[:-2], GATED.using(probes=("gates",)), UNIPELT.using(probes=probes), UNGATED]


def _rate_sweep(lr: float) -> list[Arm]:
    """Apply Figure 3's factors to the learning rate of LoRA's matrices. The head's rate stays as it is."""
    return [lora_rate_for(s) if s == 2 else lora_rate_for(s).using(lr=lr * s / 2, head_lr=lr) for s in MULTIPLIERS]


def _live(scale: Scale) -> list[Row]:
    return [Row([scale.task("sst2")], [*_table_1(), *FIGURE_3], scale.seeds, setup_of(scale))]


def _costs(scale: Scale) -> list[Row]:
    """Take eight steps and a few passes of each method, on the same batches. Run this on an idle machine."""
    sizes = {"train_size": 128, "validation_size": 1, "test_size": 32, "epochs": 1, "evaluations": 1}
    setup = Setup({"backbone": scale.backbone, **sizes})
    return [Row([scale.task("sst2")], TABLE_1[1:], scale.seeds, setup, probes=("inference",))]


# The scale "reference"

TRIED = {
    HEAD: (1e-3, 3e-3, 1e-2), FULL: (2e-5, 5e-5, 1.5e-4), BITFIT: (1e-3, 3e-3, 1e-2), ADAPTER: (3e-4, 1e-3, 3e-3),
    PREFIX: (1e-4, 3e-4, 1e-3), LORA: (3e-4, 1e-3, 3e-3), GATED: (2e-4, 5e-4, 1.5e-3), UNIPELT: (2e-4, 5e-4, 1.5e-3),
}  # fmt: skip
CHOSEN = {
    "head": 1e-2, "full": 2e-5, "bitfit": 3e-3, "pfeiffer": 1e-3, "prefix": 1e-3, "lora": 3e-3,
    "unipelt-ap": 1.5e-3, "unipelt": 5e-4,
}  # fmt: skip
SHORT = Setup({"backbone": BERT, **REFERENCE, "validation_size": 500, "evaluations": 8}, learning_rates(CHOSEN))
K_100, K_500 = SHORT.using(train_size=100, epochs=20), SHORT.using(train_size=500, epochs=8)
AT_REFERENCE = [
    Row(GLUE[:4], [*_table_1(), LONG_PREFIX], 3, K_100),
    Row(["sst2"], [*FIGURE_3, *_rate_sweep(CHOSEN["lora"])], 3, K_100),
    Row(["cola"], WIDER_ADAPTERS, 3, K_100),
    Row(["sst2"], [*_table_1((*LOOK_INSIDE, "padding")), *FIGURE_3, OVER_PADDING], 3, K_500),
    Row(["cola"], [*_table_1(LOOK_INSIDE), *FIGURE_3, *_rate_sweep(CHOSEN["lora"])], 3, K_500),
]


def _at_tried_rates(arms: Sequence[Arm]) -> list[Arm]:
    return [arm.using(lr=lr) for arm in arms for lr in TRIED.get(arm, ())]


TRIALS = [
    Row(["cola"], _at_tried_rates(_table_1(LOOK_INSIDE)), ONCE, K_500),
    Row(["sst2", "stsb"], _at_tried_rates(_table_1()), ONCE, K_100),
]

# The scale "paper"

PUBLISHED_RATES = {"full": 2e-5, "pfeiffer": 1e-4, "prefix": 2e-4, "lora": 3e-4, "bitfit": 1e-3}
AS_PUBLISHED = Setup(
    {"backbone": BERT, **PAPER, "lr": 5e-4, "epochs": 50, "evaluations": 50}, learning_rates(PUBLISHED_RATES)
)
AT_PAPER = [
    Row(GLUE, [*_table_1(), LONG_PREFIX], 5, AS_PUBLISHED, train_size=100),
    Row(["sst2", "mrpc"], [*FIGURE_3, *_rate_sweep(PUBLISHED_RATES["lora"])], 5, AS_PUBLISHED, train_size=100),
    Row(["cola"], WIDER_ADAPTERS, 5, AS_PUBLISHED, train_size=100),
    Row(["sst2"], [*_table_1((*LOOK_INSIDE, "padding")), *FIGURE_3, OVER_PADDING], 5, AS_PUBLISHED, train_size=500),
    Row(GLUE[1:4], _table_1(LOOK_INSIDE), 5, AS_PUBLISHED, train_size=500),
    Row(GLUE[4:], _table_1(), 5, AS_PUBLISHED, train_size=500),
    Row(["mrpc"], [*FIGURE_3, *_rate_sweep(PUBLISHED_RATES["lora"])], 5, AS_PUBLISHED, train_size=500),
    Row(GLUE, _table_1(), 5, AS_PUBLISHED, train_size=1000),
    Row(GLUE, _table_1(), 5, AS_PUBLISHED, train_size=None),
]

STUDIES: dict[str, Study] = {
    "unipelt": at_scales(LIVE, _live) | {"thorough": thorough.MAIN, "reference": AT_REFERENCE, "paper": AT_PAPER},
    "unipelt-trials": {"reference": TRIALS, "thorough": thorough.TRIALS},
    "unipelt-alpha": {"thorough": thorough.ALPHA_MAP},
    "unipelt-base": {"thorough": thorough.BASE},
    "unipelt-costs": at_scales(SCALES, _costs),
}
