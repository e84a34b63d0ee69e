"""What AdapterFusion's paper claims, and one control of our own."""

from collections.abc import Callable

import pandas as pd

from peftlab.papers.adapterfusion.arms import FUSION, FUSION_MULTI_TASK, LONGER, MULTI_TASK
from peftlab.papers.baselines import ADAPTER, FULL, HEAD, HOULSBY
from peftlab.results.claim import PARITY, Claim, Measure
from peftlab.results.runs import Results

SMALL, LARGE = ("mrpc", "rte", "cb"), ("mnli", "qqp")
ATTENTION = "extra attention, in percentage points"


def _extra_attention(favoured: Callable[[pd.DataFrame], pd.Series]) -> Callable[[Results], pd.Series]:
    """Measure the attention on a favoured adapter, less that on one that is neither favoured nor the task's own."""

    def by_seed(runs: Results) -> pd.Series:
        table = runs.probe("attention")
        others = table[~favoured(table) & (table["part"] != table["task"])]
        return 100 * (table[favoured(table)].groupby("seed")["value"].mean() - others.groupby("seed")["value"].mean())

    return by_seed


CLAIMS = [
    Claim("Fusion beats the task's own adapter", 1.28, FUSION, ADAPTER),
    Claim("Fusion beats full fine-tuning", 1.82, FUSION, FULL),
    Claim("One adapter a layer is as good as two", -0.27, ADAPTER, HOULSBY, PARITY),
    Claim("An adapter beats a head alone", 11.88, ADAPTER, HEAD),
    Claim("Fusion gains on MRPC, RTE and CB", 5.66, FUSION, ADAPTER, task=SMALL),
    Claim("On MNLI and QQP the adapter alone is as good", -0.04, ADAPTER, FUSION, PARITY, task=LARGE),
    Claim("Fusion lifts multi-task adapters too", 1.26, FUSION_MULTI_TASK, MULTI_TASK),
    Claim("Control: Fusion beats an adapter trained as long", None, FUSION, LONGER),
    Measure(
        "Small tasks favour the MNLI and QQP adapters",
        None,
        ATTENTION,
        [FUSION],
        _extra_attention(lambda table: table["part"].isin(LARGE)),
        task=SMALL,
        when_thorough={"task": None},  # Every target is small at that scale.
    ),
    Measure(
        "MNLI and QQP favour their own",
        None,
        ATTENTION,
        [FUSION],
        _extra_attention(lambda table: table["part"] == table["task"]),
        task=LARGE,
    ),
]
