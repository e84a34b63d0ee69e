"""What UniPELT's paper claims. K is the number of training rows."""

from collections.abc import Callable

import pandas as pd

from peftlab.papers.baselines import FULL
from peftlab.papers.unipelt.arms import GATED, PARTS, UNGATED, UNIPELT
from peftlab.results.claim import ALL_ROWS, PARITY, Claim, Measure
from peftlab.results.runs import Results

OF_BACKBONE, OF_FULL = "percent of the backbone", "percent of full fine-tuning's time"


def _with_few_rows(K: int, over_best: float, over_full: float, over_each: float) -> list[Claim]:
    return [
        Claim(f"K={K}: UniPELT beats its best single part", over_best, UNIPELT, PARTS, train_size=K),
        Claim(f"K={K}: UniPELT beats full fine-tuning", over_full, UNIPELT, FULL, train_size=K),
        Claim(
            f"K={K}: UniPELT matches each task's best part",
            over_each,
            UNIPELT,
            PARTS,
            PARITY,
            per_task=True,
            train_size=K,
        ),
    ]


def _share(column: str) -> Callable[[Results], pd.Series]:
    def by_seed(runs: Results) -> pd.Series:
        table = runs.table()
        return (table["percent"] * table[column] / table["stored"]).groupby(table["seed"]).mean()

    return by_seed


def _training_time_saved(runs: Results) -> pd.Series:
    seconds = runs.table().pivot_table("training_seconds", "seed", "label")
    return 100 * (1 - seconds[UNIPELT] / seconds[FULL])


def _inference_time_added(runs: Results) -> pd.Series:
    seconds = runs.probe("inference").query("form == 'merged'").pivot_table("seconds", "seed", "label")
    return 100 * (seconds[UNIPELT] / seconds[FULL] - 1)


CLAIMS = [
    *_with_few_rows(100, over_best=4.35, over_full=2.57, over_each=1.99),
    *_with_few_rows(500, over_best=1.96, over_full=1.05, over_each=-0.04),
    *_with_few_rows(1000, over_best=1.03, over_full=1.38, over_each=0.12),
    Claim("All data: UniPELT still beats its best part", 0.48, UNIPELT, PARTS, train_size=ALL_ROWS),
    Claim("Gates help UniPELT (AP) (published on all data)", 0.89, GATED, UNGATED),
    Measure("UniPELT stores 1.3% or less", 1.26, OF_BACKBONE, [UNIPELT], _share("stored"), 1.3, study="-costs"),
    Measure("UniPELT trains 1.3% or less", 1.26, OF_BACKBONE, [UNIPELT], _share("trained"), 1.3, study="-costs"),
    Measure("UniPELT saves training time", 33, OF_FULL, [UNIPELT, FULL], _training_time_saved, study="-costs"),
    Measure("UniPELT adds inference time", 27, OF_FULL, [UNIPELT, FULL], _inference_time_added, study="-costs"),
]
