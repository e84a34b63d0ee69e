"""Metrics for generated text. `references` holds, for each prediction, every text that counts as right."""

import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import zip_longest
from statistics import fmean

References = Sequence[Sequence[str]]


def bleu(references: References, predictions: Sequence[str]) -> float:
    import sacrebleu

    return sacrebleu.corpus_bleu(list(predictions), list(zip_longest(*references)), force=True).score  # type: ignore[arg-type]


def ter(references: References, predictions: Sequence[str]) -> float:
    """Return the translation edit rate: edits to the nearest reference, in percent of its words. Lower is better."""
    import sacrebleu

    return sacrebleu.corpus_ter(list(predictions), list(zip_longest(*references))).score  # type: ignore[arg-type]


def rouge_l(references: References, predictions: Sequence[str]) -> float:
    """Return ROUGE-L, which measures the longest common subsequence of a prediction and a reference.

    It is the F-score, with β = 1.2, of the best precision and the best recall over the references.
    """
    scores = []
    for right, guess in zip(references, predictions, strict=True):
        said, *wanted = (re.findall(r"\w+", text.lower()) for text in (guess, *right))
        common = [_common_length(said, words) for words in wanted]
        P = max(common) / max(1, len(said))
        R = max(n / max(1, len(words)) for n, words in zip(common, wanted, strict=True))
        scores.append((1 + 1.2**2) * P * R / (R + 1.2**2 * P) if P else 0)
    return 100 * fmean(scores)


def _common_length(a: list[str], b: list[str]) -> int:
    row = [0] * (len(b) + 1)
    for x in a:
        above, row = row, [0]
        for j, y in enumerate(b):
            row.append(above[j] + 1 if x == y else max(above[j + 1], row[j]))
    return row[-1]


def _as_squad(overlap: Callable[[list[str], list[str]], float]) -> Callable[[References, Sequence[str]], float]:
    """Return a metric that takes the best `overlap` with any reference, ignoring case, punctuation and articles."""

    def words(text: str) -> list[str]:
        return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(str.maketrans("", "", string.punctuation))).split()

    def metric(references: References, predictions: Sequence[str]) -> float:
        pairs = zip(references, predictions, strict=True)
        return 100 * fmean(max(overlap(words(guess), words(one)) for one in right) for right, guess in pairs)

    return metric


def _token_f1(a: list[str], b: list[str]) -> float:
    return 2 * (Counter(a) & Counter(b)).total() / (len(a) + len(b)) if a or b else 1


METRICS = {"bleu": bleu, "ter": ter, "rouge_l": rouge_l}
METRICS |= {"exact_match": _as_squad(list.__eq__), "token_f1": _as_squad(_token_f1)}  # type: ignore[dict-item]
