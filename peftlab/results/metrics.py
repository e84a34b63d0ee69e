"""Every metric on a scale where 100 is perfect (but for TER), and the score to beat without reading the input."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats
from sklearn import metrics

from peftlab.results import text_metrics

INVALID = -1  # the class of a generated answer that is no label

TITLES = {
    "accuracy": "accuracy",
    "f1": "F1",
    "macro_f1": "macro F1",
    "matthews": "Matthews correlation",
    "spearman": "Spearman correlation",
    "pearson": "Pearson correlation",
    "bleu": "BLEU",
    "ter": "TER",
    "rouge_l": "ROUGE-L",
    "question_match": "exact match by question",
    "exact_match": "exact match",
    "token_f1": "token F1",
}


def score_rows(metric: str, rows: Any, predictions: Sequence[Any]) -> float:
    """`score` against a task's table, which may have several `references` a row, or a `group` for each question."""
    if metric == "question_match":
        return 100 * float((rows["label"] == list(predictions)).groupby(rows["group"]).all().mean())
    return score(metric, rows["references" if "references" in rows else "label"].tolist(), predictions)


def score(metric: str, labels: Sequence[Any], predictions: Sequence[Any]) -> float:
    if metric in text_metrics.METRICS:
        return float(text_metrics.METRICS[metric]([[x] if isinstance(x, str) else x for x in labels], predictions))
    y, guess = np.asarray(labels), np.asarray(predictions)
    if metric in ("spearman", "pearson"):
        if np.ptp(y) == 0 or np.ptp(guess) == 0:
            return 0.0  # undefined
        return 100 * float((stats.spearmanr if metric == "spearman" else stats.pearsonr)(y, guess).statistic)
    guess = wrong_if_invalid(y, guess)
    if metric == "f1":
        return 100 * float(metrics.f1_score(y, guess, zero_division=0))
    if metric == "macro_f1":
        return 100 * float(metrics.f1_score(y, guess, average="macro", zero_division=0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about a single label
        return 100 * float(
            {"accuracy": metrics.accuracy_score, "matthews": metrics.matthews_corrcoef}[metric](y, guess)
        )


def wrong_if_invalid(y: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """A generated answer that is no label counts as some wrong class."""
    return np.where(guess == INVALID, (y == 0).astype(int), guess)


def constant_score(metric: str, rows: Any) -> float:
    """The best score of giving one answer to every row. On MRPC that is an F1 of 81."""
    if metric in ("spearman", "pearson", "matthews"):
        return 0.0
    answers = [answer for answer, _ in Counter(rows["label"]).most_common(20)]
    return max(score_rows(metric, rows, [answer] * len(rows)) for answer in answers)
