"""The difference between two methods, with an interval that counts both seeds and test rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from peftlab.errors import PeftlabError
from peftlab.results.metrics import score, wrong_if_invalid
from peftlab.results.record import Record

BLOCKS = 20
SUPPORTED, CONTRADICTED = "supported", "contradicted"
UNRESOLVED, UNTESTED = "not resolved at this scale", "not tested"


@dataclass(frozen=True)
class Comparison:
    """`effect` is in points of the score. With one seed there is no interval: `low` and `high` are None."""

    effect: float
    low: float | None
    high: float | None
    seeds: int

    def verdict(self, margin: float | None = None) -> str:
        """On "the effect is positive", or with a margin on "it is no worse than -margin"."""
        bar = -(margin or 0.0)
        if self.low is None or self.high is None:
            return UNRESOLVED
        return SUPPORTED if self.low > bar else CONTRADICTED if self.high < bar else UNRESOLVED

    def __str__(self) -> str:
        if self.low is None:
            return f"{self.effect:+.1f} points (one seed, so no interval)"
        return f"{self.effect:+.1f} points (95% interval {self.low:+.1f} to {self.high:+.1f}, {self.seeds} seeds)"


def compare(pairs: Sequence[Sequence[tuple[Record, Record]]]) -> Comparison:
    """The mean of a - b over `pairs[condition][seed]`, where a condition is a task at a training size.

    The half-width is √(h_seeds² + h_rows²). h_seeds is the paired t-interval over seeds. h_rows comes
    from a jackknife over blocks of test rows, since every seed is scored on the same finite sample.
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


def level(records: Sequence[Record]) -> Comparison:
    """One method's mean score on one task, with an interval of the same two parts."""
    found = over_seeds([record.score or 0.0 for record in records])
    if found.high is None:
        return found
    left_out = np.mean([_leave_blocks_out(record) for record in records], axis=0)
    return _widened(found, found.high, (len(left_out) - 1) * left_out.var())


def _widened(found: Comparison, high: float, variance: float) -> Comparison:
    half = float(np.hypot(high - found.effect, stats.t.ppf(0.975, BLOCKS - 1) * np.sqrt(variance)))
    return Comparison(found.effect, found.effect - half, found.effect + half, found.seeds)


def over_seeds(values: Sequence[float]) -> Comparison:
    """The mean of a quantity that each seed gives once, with its t-interval."""
    mean, seeds = float(np.mean(values)), len(values)
    if seeds < 2:
        return Comparison(mean, None, None, seeds)
    half = float(stats.t.ppf(0.975, seeds - 1) * np.std(values, ddof=1) / np.sqrt(seeds))
    return Comparison(mean, mean - half, mean + half, seeds)


def _leave_blocks_out(record: Record) -> np.ndarray:
    if len(record.labels) < 2:
        raise PeftlabError(f"Run {record.id} keeps no test labels, so it has no interval. Compare its score.")
    labels, predictions = np.array(record.labels), np.array(record.predictions)
    block = np.arange(len(labels)) % BLOCKS
    if record.metric not in FROM_COUNTS:
        return np.array([score(record.metric, labels[block != k], predictions[block != k]) for k in np.unique(block)])
    # From confusion matrices, since a call of scikit-learn for every block and run would take minutes in all.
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


def each_pass_once(routes: pd.DataFrame) -> pd.DataFrame:
    """A `compare_routes` table without the repeats that start from a pass again, which would count it twice."""
    return routes[(routes["mode"] != "ensemble") | (routes["repeat"] < routes["passes"].max())]
