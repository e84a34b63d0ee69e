"""What Compacter's paper claims, and one control of our own."""

import pandas as pd

from peftlab.papers.baselines import BITFIT, FULL
from peftlab.papers.compacter.arms import COMPACTER, HOULSBY, NORMS, PHM, PLUS_PLUS, PROMPT, SAID
from peftlab.results.claim import FEW_ROWS, PARITY, Claim, Measure
from peftlab.results.runs import Results

NEW_TO_T5 = ("sick", "scitail")
# A claim about GLUE also accepts the tasks that T5 has not seen, and the smoke scale's built-in task.
GLUE = ("sst2", "cola", "mrpc", "qqp", "stsb", "mnli", "qnli", "rte", *NEW_TO_T5, "toy-sentiment")
SUPERGLUE = ("boolq", "cb", "copa", "wic", "multirc")  # ReCoRD's answers are corpus text, which no record keeps.
SAVES, ADDS = -1, 1


def _cost(text: str, published: float, label: str, column: str, sign: int) -> Measure:
    def by_seed(runs: Results) -> pd.Series:
        cost = runs.probe("cost").pivot_table(column, "seed", "label")
        return sign * 100 * (cost[label] / cost[FULL] - 1)

    return Measure(text, published, "percent of full fine-tuning's cost", [label, FULL], by_seed, study="-costs")


CLAIMS = [
    Claim("Compacter is as good as full fine-tuning", 0.12, COMPACTER, FULL, PARITY, task=GLUE),
    Claim("Compacter++ is as good as full fine-tuning", -0.03, PLUS_PLUS, FULL, PARITY, task=GLUE),
    Claim("Compacter beats the adapter that it compresses", 0.84, COMPACTER, HOULSBY, task=GLUE),
    Claim("Compacter beats BitFit", 1.65, COMPACTER, BITFIT, task=GLUE),
    Claim("BitFit trails full fine-tuning", 1.53, FULL, BITFIT, task=GLUE),
    Claim("SuperGLUE: Compacter beats full fine-tuning", 1.51, COMPACTER, FULL, task=SUPERGLUE),
    Claim("SuperGLUE: Compacter++ beats full fine-tuning", 1.76, PLUS_PLUS, FULL, task=SUPERGLUE),
    Claim(
        "Few rows: Compacter++ beats full fine-tuning", None, PLUS_PLUS, FULL, train_size=FEW_ROWS, study="-shrinking"
    ),
    Claim(
        "On T5-small, full fine-tuning beats the best adapter",
        None,
        FULL,
        (HOULSBY, PHM, COMPACTER, PLUS_PLUS),
        task=GLUE,
        backbone="t5-small",
        when_thorough={"b": (HOULSBY, COMPACTER, PLUS_PLUS)},
    ),
    Claim("Control: Compacter++ beats its norms alone", None, PLUS_PLUS, NORMS, task=GLUE),
    _cost("Compacter++ saves memory", 41.94, PLUS_PLUS, "memory_mb", SAVES),
    _cost("Compacter++ saves time", 26.51, PLUS_PLUS, "step_seconds", SAVES),
    _cost("BitFit saves memory", 64.20, BITFIT, "memory_mb", SAVES),
    _cost("BitFit saves time", 35.06, BITFIT, "step_seconds", SAVES),
    _cost("Prompt tuning adds memory", 24.42, PROMPT, "memory_mb", ADDS),
    _cost("Intrinsic-SAID adds memory", 41.14, SAID, "memory_mb", ADDS),
]
