"""What each paper claims, as comparisons between the labelled runs of its study."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import pandas as pd

from peftlab.results.runs import Results
from peftlab.results.statistics import each_pass_once

PARITY = 1.0  # "as good as" means at most this many points worse; fixed before any run
FEW_ROWS, ALL_ROWS = range(1001), range(1001, 10**9)


@dataclass(frozen=True)
class Claim:
    """a scores higher than b, or with a margin no more than that lower."""

    text: str
    published: float | None  # the paper's own effect, in points; tests hold it to data/published
    a: str
    b: str | tuple[str, ...]  # of several, the best on validation
    margin: float | None = None
    per_task: bool = False
    task: tuple[str, ...] | None = None
    train_size: Collection[int] | int | None = None
    study: str = ""  # a suffix to the paper's name, where the runs are another study's
    backbone: str = ""  # part of its name, where the claim is about one

    @property
    def labels(self) -> list[str]:
        return [self.a, *([self.b] if isinstance(self.b, str) else self.b)]


@dataclass(frozen=True)
class Measure:
    """A quantity other than a score lies above zero, or with `at_most` not above that."""

    text: str
    published: float | None
    unit: str
    labels: list[str]
    by_seed: Callable[[Results], pd.Series]
    at_most: float | None = None
    task: tuple[str, ...] | None = None
    study: str = ""


def _share(column: str) -> Callable[[Results], pd.Series]:
    def by_seed(runs: Results) -> pd.Series:
        table = runs.table()
        return (table["percent"] * table[column] / table["stored"]).groupby(table["seed"]).mean()

    return by_seed


def _training_time_saved(runs: Results) -> pd.Series:
    seconds = runs.table().pivot_table("training_seconds", "seed", "label")
    return 100 * (1 - seconds["UniPELT"] / seconds[FULL])


def _inference_time_added(runs: Results) -> pd.Series:
    seconds = runs.probe("inference").query("form == 'merged'").pivot_table("seconds", "seed", "label")
    return 100 * (seconds["UniPELT"] / seconds[FULL] - 1)


def _cost_change(label: str, column: str, sign: int) -> Callable[[Results], pd.Series]:
    def by_seed(runs: Results) -> pd.Series:
        cost = runs.probe("cost").pivot_table(column, "seed", "label")
        return sign * 100 * (cost[label] / cost[FULL] - 1)

    return by_seed


def _extra_attention(favoured: Callable[[pd.DataFrame], pd.Series]) -> Callable[[Results], pd.Series]:
    """The mean attention on a favoured adapter, less that on one which is neither favoured nor the task's own."""

    def by_seed(runs: Results) -> pd.Series:
        table = runs.probe("attention")
        others = table[~favoured(table) & (table["part"] != table["task"])]
        return 100 * (table[favoured(table)].groupby("seed")["value"].mean() - others.groupby("seed")["value"].mean())

    return by_seed


def _merging_gains(mode: str, passes: int) -> Callable[[Results], pd.Series]:
    def by_seed(runs: Results) -> pd.Series:
        scores = each_pass_once(runs.probe("routes")).pivot_table("score", "seed", ["mode", "passes"])
        return scores["merged", 1] - scores[mode, passes]

    return by_seed


def _first_label_gains(runs: Results) -> pd.Series:
    """For texts, whose records keep no references to draw an interval over test rows from."""
    scores = runs.table().pivot_table("score", "seed", "label")
    return scores[runs.labels[0]] - scores[runs.labels[1]]


POINTS = "difference in points"
FULL, PARTS = "Full fine-tuning", ("Adapter", "Prefix", "LoRA")
SMALL, LARGE = ("mrpc", "rte", "cb"), ("mnli", "qqp")
GLUE = ("sst2", "cola", "mrpc", "qqp", "stsb", "mnli", "qnli", "rte", "toy-sentiment")  # with the smoke scale's
CLASSIFIED = tuple(task for task in GLUE if task != "stsb")
SUPERGLUE = ("boolq", "cb", "copa", "wic", "multirc")  # ReCoRD's answers are corpus text, which no record keeps
ADAPTERS = ("Houlsby adapter", "PHM adapter", "Compacter", "Compacter++")
OF_FULL = "percent of full fine-tuning's cost"
ATTENTION = "extra attention, in percentage points"
CLAIMS: dict[str, list[Claim | Measure]] = {
    "adapterfusion": [
        Claim("Fusion beats the task's own adapter", 1.28, "Fusion", "Adapter"),
        Claim("Fusion beats full fine-tuning", 1.82, "Fusion", FULL),
        Claim("One adapter a layer is as good as two", -0.27, "Adapter", "Houlsby adapter", PARITY),
        Claim("An adapter beats a head alone", 11.88, "Adapter", "Head only"),
        Claim("Fusion gains on MRPC, RTE and CB", 5.66, "Fusion", "Adapter", task=SMALL),
        Claim("On MNLI and QQP the adapter alone is as good", -0.04, "Adapter", "Fusion", PARITY, task=LARGE),
        Claim("Fusion lifts multi-task adapters too", 1.26, "Fusion, multi-task", "Adapter, multi-task"),
        Claim("Control: Fusion beats an adapter trained as long", None, "Fusion", "Adapter, trained longer"),
        Measure(
            "Small tasks favour the MNLI and QQP adapters",
            None,
            ATTENTION,
            ["Fusion"],
            _extra_attention(lambda table: table["part"].isin(LARGE)),
            task=SMALL,
        ),
        Measure(
            "MNLI and QQP favour their own",
            None,
            ATTENTION,
            ["Fusion"],
            _extra_attention(lambda table: table["part"] == table["task"]),
            task=LARGE,
        ),
    ],
    "compacter": [
        Claim("Compacter is as good as full fine-tuning", 0.12, "Compacter", FULL, PARITY, task=GLUE),
        Claim("Compacter++ is as good as full fine-tuning", -0.03, "Compacter++", FULL, PARITY, task=GLUE),
        Claim("Compacter beats the adapter that it compresses", 0.84, "Compacter", "Houlsby adapter", task=GLUE),
        Claim("Compacter beats BitFit", 1.65, "Compacter", "BitFit", task=GLUE),
        Claim("BitFit trails full fine-tuning", 1.53, FULL, "BitFit", task=GLUE),
        Claim("SuperGLUE: Compacter beats full fine-tuning", 1.51, "Compacter", FULL, task=SUPERGLUE),
        Claim("SuperGLUE: Compacter++ beats full fine-tuning", 1.76, "Compacter++", FULL, task=SUPERGLUE),
        Claim(
            "Few rows: Compacter++ beats full fine-tuning",
            None,
            "Compacter++",
            FULL,
            train_size=FEW_ROWS,
            study="-shrinking",
        ),
        Claim(
            "On T5-small, full fine-tuning beats the best adapter", None, FULL, ADAPTERS, task=GLUE, backbone="t5-small"
        ),
        Claim("Control: Compacter++ beats its norms alone", None, "Compacter++", "Norms only", task=GLUE),
        *(
            Measure(text, value, OF_FULL, [label, FULL], _cost_change(label, column, sign), study="-costs")
            for text, value, label, column, sign in [
                ("Compacter++ saves memory", 41.94, "Compacter++", "memory_mb", -1),
                ("Compacter++ saves time", 26.51, "Compacter++", "step_seconds", -1),
                ("BitFit saves memory", 64.20, "BitFit", "memory_mb", -1),
                ("BitFit saves time", 35.06, "BitFit", "step_seconds", -1),
                ("Prompt tuning adds memory", 24.42, "Prompt tuning", "memory_mb", 1),
                ("Intrinsic-SAID adds memory", 41.14, "Intrinsic-SAID", "memory_mb", 1),
            ]
        ),
    ],
    "unipelt": [
        *(
            claim
            for K, best, full, each in [(100, 4.35, 2.57, 1.99), (500, 1.96, 1.05, -0.04), (1000, 1.03, 1.38, 0.12)]
            for claim in [
                Claim(f"K={K}: UniPELT beats its best single part", best, "UniPELT", PARTS, train_size=K),
                Claim(f"K={K}: UniPELT beats full fine-tuning", full, "UniPELT", FULL, train_size=K),
                Claim(f"K={K}: UniPELT matches each task's best part", each, "UniPELT", PARTS, PARITY, True, None, K),
            ]
        ),
        Claim("All data: UniPELT still beats its best part", 0.48, "UniPELT", PARTS, train_size=ALL_ROWS),
        Claim("Gates help UniPELT (AP) (published on all data)", 0.89, "UniPELT (AP)", "UniPELT (AP), no gates"),
        *(
            Measure(text, 1.26, "percent of the backbone", ["UniPELT"], _share(column), 1.3, study="-costs")
            for text, column in [("UniPELT stores 1.3% or less", "stored"), ("UniPELT trains 1.3% or less", "trained")]
        ),
        *(
            Measure(text, value, "percent of full fine-tuning's time", ["UniPELT", FULL], by_seed, study="-costs")
            for text, value, by_seed in [
                ("UniPELT saves training time", 33, _training_time_saved),
                ("UniPELT adds inference time", 27, _inference_time_added),
            ]
        ),
    ],
    "adamix": [
        Claim("AdaMix beats one adapter of its size", 1.5, "AdaMix", "Adapter"),
        Claim("AdaMix beats full fine-tuning", 1.8, "AdaMix", FULL),
        Claim("Control: four experts beat one with the same loss", None, "AdaMix", "AdaMix, one expert"),
        *(
            Claim(text, value, "AdaMix", f"AdaMix, {change}", margin, study="-ablations")
            for text, value, change, margin in [
                ("The consistency loss helps (published on RTE)", 4.4, "no consistency", None),
                ("Sharing the up-projection helps (published on RTE)", 5.1, "no sharing", None),
                ("Four experts are as good as eight", None, "experts=8", PARITY),
            ]
        ),
        Claim("RoBERTa-large: AdaMix beats full fine-tuning", 1.0, "AdaMix (RoBERTa)", f"{FULL} (RoBERTa)"),
        *(
            Measure(f"Merging beats {way}", None, POINTS, ["AdaMix"], _merging_gains(mode, T), task=CLASSIFIED)
            for way, mode, T in [
                ("random routing", "ensemble", 1),
                ("a fixed expert", "fixed", 1),
                ("an ensemble of four", "ensemble", 4),
            ]
        ),
        Claim("Few-shot: AdaMix beats full fine-tuning", None, "AdaMix", FULL, study="-few-shot"),
        Claim("Few-shot: AdaMix beats one adapter", None, "AdaMix", "Adapter", study="-few-shot"),
        Measure(
            "E2E: a mixture of LoRAs beats one",
            1.2,
            POINTS,
            ["AdaMix (LoRA)", "LoRA"],
            _first_label_gains,
            task=("e2e",),
            study="-generation",
        ),
    ],
}
