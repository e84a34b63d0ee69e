"""What AdaMix's paper claims, and one control of our own."""

import pandas as pd

from peftlab.papers.adamix.arms import ADAMIX, MIXED_LORA, NO_CONSISTENCY, NO_SHARING, ONE_EXPERT, swept
from peftlab.papers.baselines import ADAPTER, FULL, LORA, on_roberta
from peftlab.results.claim import PARITY, POINTS, Claim, Measure
from peftlab.results.runs import Results

CLASSIFICATION = ("sst2", "cola", "mrpc", "qqp", "mnli", "qnli", "rte", "sick", "scitail", "toy-sentiment")


def each_pass_once(routes: pd.DataFrame) -> pd.DataFrame:
    """Drop from a `compare_routes` table the repeats that start from a pass again, which would count it twice."""
    return routes[(routes["mode"] != "ensemble") | (routes["repeat"] < routes["passes"].max())]


def _merging_beats(way: str, mode: str, passes: int) -> Measure:
    def by_seed(runs: Results) -> pd.Series:
        scores = each_pass_once(runs.probe("routes")).pivot_table("score", "seed", ["mode", "passes"])
        return scores["merged", 1] - scores[mode, passes]

    return Measure(f"Merging beats {way}", None, POINTS, [ADAMIX], by_seed, task=CLASSIFICATION)


def _mixture_gains(runs: Results) -> pd.Series:
    """Records of generated text keep no references, so this difference has no interval over test rows."""
    scores = runs.table().pivot_table("score", "seed", "label")
    return scores[MIXED_LORA] - scores[LORA]


CLAIMS = [
    Claim("AdaMix beats one adapter of its size", 1.5, ADAMIX, ADAPTER),
    Claim("AdaMix beats full fine-tuning", 1.8, ADAMIX, FULL),
    Claim("Control: four experts beat one with the same loss", None, ADAMIX, ONE_EXPERT),
    Claim("The consistency loss helps (published on RTE)", 4.4, ADAMIX, NO_CONSISTENCY, study="-ablations"),
    Claim("Sharing the up-projection helps (published on RTE)", 5.1, ADAMIX, NO_SHARING, study="-ablations"),
    Claim("Four experts are as good as eight", None, ADAMIX, swept("experts", 8)[0], PARITY, study="-ablations"),
    Claim("RoBERTa-large: AdaMix beats full fine-tuning", 1.0, on_roberta(ADAMIX), on_roberta(FULL)),
    _merging_beats("random routing", "ensemble", passes=1),
    _merging_beats("a fixed expert", "fixed", passes=1),
    _merging_beats("an ensemble of four", "ensemble", passes=4),
    Claim("Few-shot: AdaMix beats full fine-tuning", None, ADAMIX, FULL, study="-few-shot"),
    Claim("Few-shot: AdaMix beats one adapter", None, ADAMIX, ADAPTER, study="-few-shot"),
    Measure(
        "E2E: a mixture of LoRAs beats one",
        1.2,
        POINTS,
        [MIXED_LORA, LORA],
        _mixture_gains,
        task=("e2e",),
        study="-generation",
    ),
]
