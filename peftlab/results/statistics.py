"""The difference between two methods, with a confidence interval that covers the noise of both seeds and test rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from peftlab.errors import PeftlabError
from peftlab.results.metrics import score, wrong_if_invalid
from peftlab.results.record import Record

BLOCKS = 20
MAX_SEEDS = 1000  # A claim that would need more seeds than this counts as one that seeds cannot settle.
SUPPORTED, CONTRADICTED = "supported", "contradicted"
UNRESOLVED, UNTESTED = "not resolved at this scale", "not tested"


@dataclass(frozen=True)
class Comparison:
    """An `effect` in points of the score, with its 95% interval. With one seed, `low` and `high` are None.

    The interval's half-width is √(from_seeds² + from_rows²). `from_rows` is None where test rows are not counted.
    """

    effect: float
    low: float | None
    high: float | None
    seeds: int
    from_seeds: float | None = field(default=None, compare=False, repr=False)
    from_rows: float | None = field(default=None, compare=False, repr=False)

    def verdict(self, margin: float | None = None) -> str:
        """Return the verdict on "the effect is positive", or, with a margin, on "it is no worse than -margin"."""
        bar = -(margin or 0.0)
        if self.low is None or self.high is None:
            return UNRESOLVED
        return SUPPORTED if self.low > bar else CONTRADICTED if self.high < bar else UNRESOLVED

    def against(self, published: float | None) -> str | None:
        """Return "smaller" or "larger" if the interval lies below or above the published effect, else "consistent"."""
        if published is None or self.low is None or self.high is None:
            return None
        # They are compared at the precision at which they are printed.
        published, low, high = (round(value, 2) for value in (published, self.low, self.high))
        return "smaller" if high < published else "larger" if low > published else "consistent"

    def seeds_to_settle(self, bar: float = 0.0) -> int | None:
        """Estimate how many seeds the interval needs to exclude `bar`, if the effect and its spread stay as they are.

        Return None if more seeds cannot do it, because the effect is too close to `bar` for this many test rows.
        """
        if self.from_seeds is None:
            return None
        spread = self.from_seeds * np.sqrt(self.seeds) / stats.t.ppf(0.975, self.seeds - 1)
        seeds = np.arange(2, MAX_SEEDS + 1)
        half = np.hypot(stats.t.ppf(0.975, seeds - 1) * spread / np.sqrt(seeds), self.from_rows or 0.0)
        enough = seeds[half < abs(self.effect - bar)]
        return int(enough[0]) if len(enough) else None

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"{self.effect:+.1f} points (one seed, so no interval)"
        return f"{self.effect:+.1f} points (95% interval {written_interval(self.low, self.high)}, {self.seeds} seeds)"


def written_interval(low: float, high: float) -> str:
    """An end close to zero gets a second decimal, since its side of zero decides the verdict."""
    return " to ".join(f"{end:+.2f}" if 0 < abs(end) < 0.05 else f"{end:+.1f}" for end in (low, high))


def compare(pairs: Sequence[Sequence[tuple[Record, Record]]]) -> Comparison:
    """Return the mean of a - b over `pairs[condition][seed]`, where a condition is a task at a training size.

    The interval's half-width is √(h_seeds² + h_rows²). h_seeds comes from the paired t-interval over seeds. h_rows
    comes from a jackknife over blocks of test rows, since every seed is scored on the same finite sample.
    """
    gaps = np.array([[(a.score or 0.0) - (b.score or 0.0) for a, b in seeds] for seeds in pairs])
    found = over_seeds(gaps.mean(axis=0))
    if found.high is None:
        return found

    # Conditions of one task share its test rows, so their errors add before they are squared.
    by_task: dict[str, np.ndarray] = {}
    for condition in pairs:
        task = condition[0][0].settings["task"]
        left_out = np.mean([_leave_blocks_out(a) - _leave_blocks_out(b) for a, b in condition], axis=0)
        by_task[task] = by_task.get(task, 0) + left_out / len(pairs)
    variance = sum((len(left_out) - 1) * left_out.var() for left_out in by_task.values())
    return _widened(found, found.high, variance)


def mean_score(records: Sequence[Record]) -> Comparison:
    """Return one method's mean score on one task, with an interval over seeds and test rows as in `compare`."""
    found = over_seeds([record.score or 0.0 for record in records])
    if found.high is None:
        return found
    left_out = np.mean([_leave_blocks_out(record) for record in records], axis=0)
    return _widened(found, found.high, (len(left_out) - 1) * left_out.var())


def interval_over_rows(record: Record) -> tuple[float, float] | None:
    """Return the 95% interval of one run's score, from the finite number of its test rows alone.

    A share of right answers gets Wilson's interval, which stays wide even at 100%. Other metrics get the jackknife's.
    """
    rows, score = max(len(record.labels), len(record.row_scores)), record.score or 0.0
    if rows < 2 or record.metric in ("question_match", "bleu", "ter"):
        return None
    if record.metric not in ("accuracy", "exact_match"):
        left_out = _leave_blocks_out(record)
        if half := float(stats.t.ppf(0.975, len(left_out) - 1) * np.sqrt((len(left_out) - 1) * left_out.var())):
            lowest = -100.0 if record.metric in ("spearman", "pearson", "matthews") else 0.0
            return max(lowest, score - half), min(100.0, score + half)
        if score not in (0, 100):
            return None
    wilson = stats.binomtest(round(score / 100 * rows), rows).proportion_ci(method="wilson")
    return 100 * float(wilson.low), 100 * float(wilson.high)


def _widened(found: Comparison, high: float, variance: float) -> Comparison:
    from_seeds, from_rows = high - found.effect, float(stats.t.ppf(0.975, BLOCKS - 1) * np.sqrt(variance))
    half = float(np.hypot(from_seeds, from_rows))
    return Comparison(found.effect, found.effect - half, found.effect + half, found.seeds, from_seeds, from_rows)


def over_seeds(values: Sequence[float]) -> Comparison:
    """Return the mean of one value for each seed, with its t-interval."""
    mean, seeds = float(np.mean(values)), len(values)
    if seeds < 2:
        return Comparison(mean, None, None, seeds)
    half = float(stats.t.ppf(0.975, seeds - 1) * np.std(values, ddof=1) / np.sqrt(seeds))
    return Comparison(mean, mean - half, mean + half, seeds, from_seeds=half)


def _leave_blocks_out(record: Record) -> np.ndarray:
    if len(record.row_scores) > 1:
        scores, block = np.array(record.row_scores), np.arange(len(record.row_scores)) % BLOCKS
        return np.array([scores[block != k].mean() for k in np.unique(block)])
    if len(record.labels) < 2:
        raise PeftlabError(f"Run {record.id} keeps no test labels, so it has no interval. Compare its score.")
    labels, predictions = np.array(record.labels), np.array(record.predictions)
    block = np.arange(len(labels)) % BLOCKS
    if record.metric not in FROM_COUNTS:
        return np.array([score(record.metric, labels[block != k], predictions[block != k]) for k in np.unique(block)])
    # The scores come from confusion matrices, since calling scikit-learn for every block and run would take minutes.
    predictions = wrong_if_invalid(labels, predictions)
    counts = np.zeros((block.max() + 1, *[max(labels.max(), predictions.max(), 1) + 1] * 2))
    np.add.at(counts, (block, labels, predictions), 1)
    return np.array([100 * FROM_COUNTS[record.metric](counts.sum(axis=0) - left_out) for left_out in counts])


def _matthews(C: np.ndarray) -> float:
    true, said, n = C.sum(axis=1), C.sum(axis=0), C.sum()
    return (np.trace(C) * n - true @ said) / (np.sqrt((n**2 - said @ said) * (n**2 - true @ true)) or np.inf)


FROM_COUNTS: dict[str, Callable[[np.ndarray], float]] = {
    "accuracy": lambda C: np.trace(C) / C.sum(),
    "f1": lambda C: 2 * C[1, 1] / (C[1].sum() + C[:, 1].sum() or np.inf),
    "matthews": _matthews,
}
