"""The metrics, and the baseline score of a constant prediction. A perfect score is 100, except for TER."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats
from sklearn import metrics

from peftlab.results import text_metrics

INVALID = -1  # This is the class given to a generated answer that matches no label.
UNCASED = "scored_in_lower_case"  # This key in a table's `attrs` asks for scoring in lower case.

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
    """Score predictions against a task's rows, which may have several `references` each, or a `group` per question."""
    if metric == "question_match":
        return 100 * float((rows["label"] == list(predictions)).groupby(rows["group"]).all().mean())
    right = rows["references" if "references" in rows else "label"].tolist()
    if rows.attrs.get(UNCASED):
        right = [text.lower() if isinstance(text, str) else [one.lower() for one in text] for text in right]
        predictions = [text.lower() for text in predictions]
    return score(metric, right, predictions)


def score(metric: str, labels: Sequence[Any], predictions: Sequence[Any]) -> float:
    if metric in text_metrics.METRICS:
        return float(text_metrics.METRICS[metric]([[x] if isinstance(x, str) else x for x in labels], predictions))
    y, guess = np.asarray(labels), np.asarray(predictions)
    if metric in ("spearman", "pearson"):
        if np.ptp(y) == 0 or np.ptp(guess) == 0:
            return 0.0  # The correlation with a constant is undefined.
        return 100 * float((stats.spearmanr if metric == "spearman" else stats.pearsonr)(y, guess).statistic)
    guess = wrong_if_invalid(y, guess)
    if metric == "f1":
        return 100 * float(metrics.f1_score(y, guess, zero_division=0))
    if metric == "macro_f1":
        return 100 * float(metrics.f1_score(y, guess, average="macro", zero_division=0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # scikit-learn warns when there is only one label.
        return 100 * float(
            {"accuracy": metrics.accuracy_score, "matthews": metrics.matthews_corrcoef}[metric](y, guess)
        )


def scores_by_class(names: Sequence[str], labels: Sequence[int], predictions: Sequence[int]) -> dict[str, list[Any]]:
    """Return a table by column, with each class's precision, recall and F1, and its number of rows."""
    *shares, support = metrics.precision_recall_fscore_support(
        labels, predictions, labels=range(len(names)), zero_division=0
    )
    table = {
        name: (100 * share).round(2).tolist() for name, share in zip(["precision", "recall", "f1"], shares, strict=True)
    }
    return {"label": list(names), **table, "support": support.astype(int).tolist()}


def wrong_if_invalid(y: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Replace each generated answer that matches no label with a wrong class."""
    return np.where(guess == INVALID, (y == 0).astype(int), guess)


def constant_score(metric: str, rows: Any) -> float:
    """Return the best score that giving the same answer to every row can reach. On MRPC that is an F1 of 81."""
    if metric in ("spearman", "pearson", "matthews"):
        return 0.0
    if metric == "accuracy" and "references" not in rows:
        return 100 * float(rows["label"].value_counts().max() / len(rows))
    answers = [answer for answer, _ in Counter(rows["label"]).most_common(20)]
    return max(score_rows(metric, rows, [answer] * len(rows)) for answer in answers)
