"""An arm is one of the things that a study compares: a method with its options, under a label."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from peftlab.methods.catalogue import label_of_method


class Arm(str):
    """A label that also carries a method and its options.

    Stored runs, tables and legends hold labels as plain strings, and an arm can be used wherever they are.
    The label defaults to the method's own. The options are any arguments of `Job`.
    """

    method: str
    options: Mapping[str, Any]

    def __new__(cls, method: str, label: str | None = None, **options: Any) -> Self:
        arm = super().__new__(cls, label or label_of_method(method))
        arm.method, arm.options = method, options
        return arm

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)  # pandas copies the labels in a table, and needs only their text.

    def using(self, **options: Any) -> "Arm":
        """Return this arm with further options, under the same label."""
        return self.named(str(self), **options)

    def named(self, label: str, **options: Any) -> "Arm":
        """Return a variant of this arm, under a label of its own."""
        return Arm(self.method, label, **{**self.options, **options})


class Search(NamedTuple):
    """A search over the learning rates ..., 1e-4, 2e-4, 5e-4, 1e-3, ... between two ends, and the rate it chose."""

    lowest: float
    highest: float
    chosen: float | None = None  # This stays None until the search has run.

    @property
    def rates(self) -> list[float]:
        every_rate = (float(f"{digit}e{power}") for power in range(-7, 2) for digit in (1, 2, 5))
        return [rate for rate in every_rate if self.lowest <= rate <= self.highest]


def at_every_rate(searches: Mapping[Arm, Search]) -> list[Arm]:
    """Return each arm once for each rate of its search, without the probes that only the main runs need."""
    return [arm.using(lr=rate, probes=()) for arm, search in searches.items() for rate in search.rates]


def at_chosen_rates(searches: Mapping[Arm, Search]) -> list[Arm]:
    """Return each arm at the rate that its search chose. An arm whose search has not run is left out."""
    return [arm.using(lr=search.chosen) for arm, search in searches.items() if search.chosen]
