"""Compacter's studies: GLUE and SuperGLUE (Tables 1 and 2), costs (Table 3), shrinking data (Figure 4), ablations."""

from typing import Any

from peftlab.papers.baselines import BITFIT, FULL, HEAD, UNTUNED
from peftlab.papers.compacter import thorough
from peftlab.papers.compacter.arms import (
    ABLATIONS,
    HOULSBY,
    LOW_RANK,
    MAIN,
    NORMS,
    OUTPUT_LAYER,
    PHM,
    PLUS_PLUS,
    PROMPT,
    RANDOM_PROMPT,
    RIVALS,
    SAID,
    swept,
)
from peftlab.studies.job import available
from peftlab.studies.scales import PAPER, SCALES, T5_BASE, T5_SMALL, Scale
from peftlab.studies.table import LIVE, ONCE, Row, Setup, Study, at_scales, learning_rates, setup_of

AS_PRETRAINED = UNTUNED.using(validation_size=2, text_format="t5")  # T5 is asked in the words of its pretraining.
SHRINKING = (FULL, PLUS_PLUS)

# The scales at which a notebook trains


def _live(scale: Scale) -> list[Row]:
    return [Row([scale.task("sst2")], [*MAIN, HEAD, BITFIT], scale.seeds, setup_of(scale, scale.t5))]


def _live_shrinking(scale: Scale) -> list[Row]:
    tasks, setup = [scale.task("sst2")], setup_of(scale, scale.t5)
    return [Row(tasks, SHRINKING, scale.seeds, setup, train_size=100), Row(tasks, SHRINKING, scale.seeds, setup)]


# The scale "reference"

TRIED = {
    PLUS_PLUS: (3e-3, 6e-3, 1.2e-2), FULL: (2e-4, 5e-4, 1.2e-3), HOULSBY: (1e-3, 3e-3, 1e-2), HEAD: (0.1, 0.3, 1.0),
    NORMS: (3e-3, 0.01, 0.03), BITFIT: (3e-4, 1e-3, 3e-3), PHM: (3e-3, 6e-3, 1.2e-2), LOW_RANK: (3e-3, 6e-3, 1.2e-2),
    PROMPT: (0.3, 1.0, 3.0), SAID: (3e-3, 0.01, 0.03),
}  # fmt: skip
# These validated best. Compacter takes the rate of Compacter++, and the dense adapters all take Houlsby's.
CHOSEN = {
    "compacter++": 0.006, "compacter": 0.006, "full": 0.0005, "houlsby": 0.003, "pfeiffer": 0.003, "head": 1.0,
    "norms": 0.01, "bitfit": 0.003, "phm": 0.003, "lowrank-adapter": 0.003, "said": 0.01,
}  # fmt: skip
FOR_T5_SMALL = {"adapterdrop": {"lr": 0.003, "drop": 2}, "prompt": {"lr": 1.0, "length": 20}}
# The first steps, which only teach T5 to write a digit, have huge gradients. Unless those are clipped hard,
# Adam remembers them for all of a short run and barely moves.
SENTENCES = Setup(
    {"backbone": T5_SMALL, "train_limit": 2000, "max_steps": 125, "clip": 0.1, "validation_size": 400,
     "evaluations": 2, "test_size": 872},
    learning_rates(CHOSEN) | FOR_T5_SMALL,
)  # fmt: skip
# A pair of texts has twice the tokens, so half the batch keeps a step's cost. The last checkpoint is scored.
PAIRS = SENTENCES.using(batch_size=8, validation_size=100, evaluations=1, test_size=500)
SLOW_TO_START = (PROMPT, RANDOM_PROMPT, SAID)
STEADY = [arm for arm in RIVALS if arm not in SLOW_TO_START]
# The paper's n = 12 does not divide T5-small's width of 512.
SMALL_SWEEPS = [*swept("n", 2, 8), *swept("bottleneck", 8, 96)]


def _at_reference() -> list[Row]:
    return [
        Row(["sst2"], [*MAIN, *STEADY], 3, SENTENCES),
        Row(["sst2"], [*SLOW_TO_START, AS_PRETRAINED], ONCE, SENTENCES),
        Row(["sst2"], ABLATIONS, 3, SENTENCES),
        Row(["stsb"], [OUTPUT_LAYER, *SMALL_SWEEPS], 3, PAIRS),
        Row(["stsb", "qqp"], [*MAIN, HEAD], 3, PAIRS),
        Row(["stsb", "qqp"], [*STEADY, PROMPT, RANDOM_PROMPT, AS_PRETRAINED], ONCE, PAIRS),
        Row(superglue := available(("cb", "copa")), MAIN, 3, PAIRS, max_steps=50),  # These have a few hundred rows.
        Row(superglue, [AS_PRETRAINED], ONCE, PAIRS),
    ]


REFERENCE_SHRINKING = [
    Row(["stsb"], SHRINKING, 3, PAIRS, **size) for size in ({"train_size": 100}, {"train_size": 500}, {})
]
TRIALS = [Row(["sst2"], [arm.using(lr=lr) for arm, rates in TRIED.items() for lr in rates], ONCE, SENTENCES)]

# The scale "paper"

LARGE = ("sst2", "qqp", "mnli", "qnli", "record")
GLUE = (*LARGE[:4], "cola", "mrpc", "stsb", "rte")
SUPERGLUE = ("boolq", "cb", "copa", "wic", "multirc", "record")
SELECT_ON = {
    "mrpc": ("f1", "accuracy"), "qqp": ("f1", "accuracy"), "stsb": ("spearman", "pearson"),
    "cb": ("accuracy", "macro_f1"), "multirc": ("f1", "question_match"), "record": ("token_f1", "exact_match"),
}  # fmt: skip
NAMED = {"text_format": "named"}  # In the paper, only the methods without adapters read the task's name.


def _epochs(task: str, _seed: int) -> int:
    return 3 if task in LARGE else 20


AS_PUBLISHED = Setup(
    {
        **PAPER,
        "backbone": T5_BASE,
        "lr": 3e-4,
        "batch_size": 100,
        "epochs": _epochs,
        "evaluations": _epochs,
        "patience": None,
        "validate_on": lambda task, _seed: "train" if task in LARGE and task != "mnli" else "dev",
        "select_on": lambda task, _seed: SELECT_ON.get(task, ()),
        "text_format": "plain",
    },
    {
        **dict.fromkeys(["full", "head", "norms", "bitfit"], NAMED),
        **dict.fromkeys(["compacter", "compacter++", "lowrank-adapter"], {"lr": 3e-3}),
        "phm": {"lr": 3e-3, "n": 12},
        "prompt": {"lr": 0.3, **NAMED},
        "said": {"lr": 3e-2, **NAMED},
    },
)
PUBLISHED_RIVALS = [arm.using(lr=3e-2) if arm == RANDOM_PROMPT else arm for arm in RIVALS]


def _at_paper() -> list[Row]:
    """The paper has one run for each cell."""
    tasks = (*GLUE, *available(SUPERGLUE))
    return [
        Row(tasks, [*MAIN, *PUBLISHED_RIVALS], 1, AS_PUBLISHED),
        Row(tasks, [AS_PRETRAINED], ONCE, AS_PUBLISHED),
        Row(GLUE, [*ABLATIONS, OUTPUT_LAYER, *swept("n", 8, 12), *swept("bottleneck", 48, 96)], 1, AS_PUBLISHED),
    ]


PAPER_SHRINKING = [
    Row(GLUE, SHRINKING, 5, AS_PUBLISHED, train_limit=rows, epochs=20, evaluations=20)
    for rows in (100, 500, 1000, 2000, 4000)
]

# Costs


def _costs(scale: Scale, batch_size: int = 32, **adapterdrop: Any) -> list[Row]:
    """Take a few steps of each method on one batch of MNLI, each in a new process. Run this on an idle machine."""
    sizes = {"train_size": 1, "validation_size": 1, "test_size": 100, "epochs": 1, "evaluations": 1}
    setup = Setup({"backbone": scale.t5, "batch_size": batch_size, **sizes}, {"adapterdrop": adapterdrop})
    arms = [arm for arm in (*MAIN, *RIVALS) if arm != RANDOM_PROMPT]
    return [Row([scale.task("mnli")], arms, scale.seeds, setup, probes=("cost",))]


STUDIES: dict[str, Study] = {
    "compacter": at_scales(LIVE, _live) | {"thorough": thorough.MAIN, "reference": _at_reference, "paper": _at_paper},
    "compacter-trials": {"reference": TRIALS, "thorough": thorough.TRIALS},
    "compacter-base": {"thorough": thorough.BASE},
    "compacter-norms": {"thorough": thorough.NORMS_MAIN},
    "compacter-norms-trials": {"thorough": thorough.NORMS_TRIALS},
    "compacter-shrinking": at_scales([*LIVE, "thorough"], _live_shrinking)
    | {"reference": REFERENCE_SHRINKING, "paper": PAPER_SHRINKING},
    "compacter-costs": at_scales(SCALES, lambda scale: _costs(scale, drop=2)) | {"paper": _costs(SCALES["paper"], 100)},
}
