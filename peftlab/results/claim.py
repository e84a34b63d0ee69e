"""The two kinds of claim that a paper can make. Each is a calculation over a study's runs."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from peftlab.results.runs import Results

PARITY = 1.0  # "As good as" means at most this many points worse. The margin was fixed before any run.
POINTS = "difference in points"
FEW_ROWS, ALL_ROWS = range(1001), range(1001, 10**9)


@dataclass(frozen=True)
class Claim:
    """The claim that `a` scores higher than `b`, or, with a `margin`, that it scores at most that much lower."""

    text: str
    published: float | None  # This is the paper's effect, in points. Tests check it against the published tables.
    a: str
    b: str | tuple[str, ...]  # Of several labels, the one that is best on the validation rows counts.
    margin: float | None = None
    per_task: bool = False  # If true, the best of `b` is chosen for each task separately.
    task: tuple[str, ...] | None = None
    train_size: Collection[int] | int | None = None
    study: str = ""  # The runs are those of the study with the paper's name and this suffix.
    backbone: str = ""  # A claim about one backbone gives a part of its name here.
    # These values replace other fields at the scale "thorough".
    when_thorough: Mapping[str, Any] = field(default_factory=dict)

    @property
    def labels(self) -> list[str]:
        return [self.a, *([self.b] if isinstance(self.b, str) else self.b)]


@dataclass(frozen=True)
class Measure:
    """The claim that a quantity other than a score is above zero, or, with `at_most`, that it is at most that value."""

    text: str
    published: float | None
    unit: str
    labels: list[str]
    by_seed: Callable[[Results], pd.Series]  # This computes the quantity for each seed.
    at_most: float | None = None
    task: tuple[str, ...] | None = None
    study: str = ""
    when_thorough: Mapping[str, Any] = field(default_factory=dict)
