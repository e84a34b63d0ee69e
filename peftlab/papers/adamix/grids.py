"""AdaMix's studies: GLUE (Tables 1, 2 and 7), ablations (8 to 11), generation (3 to 5) and few-shot learning (6)."""

from collections.abc import Sequence

from peftlab.papers.adamix import thorough
from peftlab.papers.adamix.arms import (
    ADAMIX,
    MIXED_LORA,
    NO_CONSISTENCY,
    NO_SHARING,
    ONE_ADAPTER,
    ONE_EXPERT,
    ONE_LORA,
    SHARING_DOWN,
    swept,
)
from peftlab.papers.baselines import ADAPTER, FULL, HEAD, UNTUNED, on_roberta
from peftlab.studies.arm import Arm
from peftlab.studies.scales import BERT, MINILM, PAPER, ROBERTA, ROBERTA_LARGE, SCALES, Scale
from peftlab.studies.table import LIVE, ONCE, Row, Setup, Study, at_scales, learning_rates, setup_of

# GLUE

ROUTED = ADAMIX.using(probes=("routes",))
CLASSIFYING = (HEAD, FULL, ONE_ADAPTER, ROUTED, ONE_EXPERT)
# On STS-B a model gives one number and no distribution, so there are no routes to compare and no consistency loss.
REGRESSING = (HEAD, FULL, ONE_ADAPTER, ADAMIX)


def _live(scale: Scale) -> list[Row]:
    arms = HEAD, FULL, ADAPTER, ROUTED, ONE_EXPERT, NO_CONSISTENCY, NO_SHARING
    return [Row([scale.task("sst2")], arms, scale.seeds, setup_of(scale))]


# The last step is scored. Batches are small because a mixture needs steps: in 126 it learned nothing of CoLA.
# The rates are those that validated best for BERT-base in UniPELT's trials, and AdaMix takes the adapter's.
SHORT = Setup(
    {"backbone": BERT, "train_size": 1000, "batch_size": 8, "evaluations": 1, "validation_size": 32, "test_size": 500},
    learning_rates({"head": 1e-2, "full": 2e-5, "pfeiffer": 1e-3, "adamix": 1e-3}),
)
AT_REFERENCE = [
    Row(["sst2"], CLASSIFYING, 3, SHORT, epochs=2),
    # At 1e-3 the adapter's training loss never fell on CoLA, so it takes the authors' rate there.
    Row(["cola"], [HEAD, FULL, ONE_ADAPTER.using(lr=4e-4), ROUTED, ONE_EXPERT], 3, SHORT, epochs=3),
    Row(["stsb"], REGRESSING, 3, SHORT, epochs=1),
]


def _as_published(backbone: str, lr: float, epochs: int, bottleneck: int) -> Setup:
    """Return the settings of the authors' scripts for MNLI, which are taken for every task."""
    adapters = {"lr": lr, "epochs": epochs, "evaluations": epochs, "bottleneck": bottleneck}
    recipe = {"patience": None, "batch_size": 64, "warmup": 0.06, "weight_decay": 0.1}
    return Setup({"backbone": backbone, **PAPER}, dict.fromkeys(["pfeiffer", "adamix"], adapters | recipe))


ON_BERT = _as_published(BERT, lr=4e-4, epochs=40, bottleneck=48)
ON_ROBERTA = _as_published(ROBERTA_LARGE, lr=3e-4, epochs=20, bottleneck=16)
CLASSIFICATION = ("mnli", "qnli", "sst2", "qqp", "mrpc", "cola", "rte")
AT_PAPER = [
    Row(CLASSIFICATION, CLASSIFYING, 5, ON_BERT),
    Row(["stsb"], REGRESSING, 5, ON_BERT),
    Row(CLASSIFICATION, [on_roberta(arm) for arm in CLASSIFYING], 5, ON_ROBERTA),
    Row(["stsb"], [on_roberta(arm) for arm in REGRESSING], 5, ON_ROBERTA),
]

# Ablations


def _undone(*bottlenecks: int) -> list[Arm]:
    """Return AdaMix with each of its choices undone, and at other sizes."""
    return [
        ADAMIX.using(probes=("routes", "routes-course", "landscape")),
        NO_CONSISTENCY.using(probes=("routes", "landscape")),
        ONE_ADAPTER.using(probes=("landscape-apart",)),
        ONE_EXPERT,
        NO_SHARING,
        SHARING_DOWN,
        *swept("experts", 2, 8),
        *swept("bottleneck", *bottlenecks),
    ]


def _live_ablations(scale: Scale) -> list[Row]:
    return [Row([scale.task("sst2")], _undone(12, 192), scale.seeds, setup_of(scale))]


LONGER = {"epochs": 4, "evaluations": 4, "validation_size": 200, "test_size": 872}
ABLATIONS: Study = at_scales(LIVE, _live_ablations) | {
    "reference": [Row(["sst2"], _undone(12, 192), 3, setup_of(SCALES["reference"], MINILM), **LONGER)],
    "paper": [Row(["mnli", "qnli", "sst2", "mrpc", "rte"], _undone(8, 32, 48), 5, ON_ROBERTA)],
}

# Generation

# This is the authors' recipe, which is scored at its last step.
WRITING = {"batch_size": 8, "label_smoothing": 0.1, "weight_decay": 0.01, "backbone_dropout": False, "clip": None,
           "evaluations": 1, "length_penalty": 0.8, "no_repeat": 4}  # fmt: skip
MIXTURES = [MIXED_LORA.using(consistency=100), ADAMIX.using(bottleneck=8, experts=8, consistency=100)]
ON_GPT2_MEDIUM = Setup(
    WRITING | {"backbone": "openai-community/gpt2-medium", "lr": 2e-4, "warmup": 0.02, "epochs": 20, "beams": 10,
               "max_length": 448, "test_size": None}
)  # fmt: skip
ON_DISTILGPT2 = Setup(
    WRITING | {"backbone": "distilbert/distilgpt2", "lr": 3e-3, "train_limit": 4000, "beams": 2, "validation_size": 1}
)


def _short_generation(scale: Scale, steps: int = 160, inputs: int = 200) -> list[Row]:
    """At this higher learning rate, the authors' weight of 100 on the consistency loss would swamp the task."""
    arms = [ONE_LORA, *(arm.using(consistency=1) for arm in MIXTURES)]
    return [Row([scale.task("e2e")], arms, scale.seeds, ON_DISTILGPT2, max_steps=steps, test_size=inputs)]


WITHOUT_DROPOUT = [ONE_LORA.using(dropout=0.0), MIXTURES[0].using(dropout=0.0), MIXTURES[1]]
GENERATION: Study = {
    "smoke": _short_generation(SCALES["smoke"], steps=4, inputs=4),
    "quick": _short_generation(SCALES["quick"], steps=40, inputs=24),
    **at_scales(["gpu", "thorough", "reference"], _short_generation),
    "paper": [
        Row(["e2e"], [ONE_LORA.using(epochs=5), *MIXTURES], 1, ON_GPT2_MEDIUM),
        Row(["webnlg"], [ONE_LORA, *MIXTURES], 1, ON_GPT2_MEDIUM, epochs=25),
        Row(["dart"], WITHOUT_DROPOUT, 1, ON_GPT2_MEDIUM, label_smoothing=0.0, weight_decay=0.0),
    ],
}

# Few-shot learning


def _few_shot(
    tasks: Sequence[str], splits: int, backbone: str, epochs: int, test_size: int | None, scale: Scale = SCALES["paper"]
) -> list[Row]:
    """Learn to fill a gap from 30 examples. Each seed is another split, and the last step is scored."""
    sizes = {"train_size": 30, "validation_size": 1, "evaluations": 1, "batch_size": 4, "test_size": test_size}
    setup = Setup({"backbone": backbone, "epochs": epochs, **sizes})
    untuned = [Arm("bitfit", UNTUNED, lr=0.0, max_steps=1)]
    trained = [FULL.using(lr=1e-5), ONE_ADAPTER.using(lr=4e-4), ADAMIX.using(lr=4e-4)]
    rows = []
    for task in tasks:
        rows.append(Row([scale.task(task)], untuned, ONCE, setup, template=task))
        rows.append(Row([scale.task(task)], trained, splits, setup, template=task))
    return rows


FEW_SHOT: Study = {
    "smoke": _few_shot(["sst2"], 2, ROBERTA, epochs=1, test_size=16, scale=SCALES["smoke"]),
    **at_scales(["quick", "gpu", "thorough"], lambda scale: _few_shot(["sst2"], scale.seeds, ROBERTA, 6, 200)),
    # In 6 epochs AdaMix has not yet fitted its thirty rows.
    "reference": _few_shot(["sst2", "mnli"], 5, ROBERTA, epochs=20, test_size=400),
    "paper": _few_shot(["mnli", "rte", "qqp", "sst2"], 5, ROBERTA_LARGE, epochs=50, test_size=None),
}

STUDIES: dict[str, Study] = {
    "adamix": at_scales(LIVE, _live) | {"thorough": thorough.MAIN, "reference": AT_REFERENCE, "paper": AT_PAPER},
    "adamix-trials": {"thorough": thorough.TRIALS},
    "adamix-base": {"thorough": thorough.BASE},
    "adamix-ablations": ABLATIONS,
    "adamix-generation": GENERATION,
    "adamix-few-shot": FEW_SHOT,
}
