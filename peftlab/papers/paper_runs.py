"""A paper's stored runs, in the selections that its figures ask for."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from peftlab.errors import PeftlabError
from peftlab.files import PathLike
from peftlab.results.runs import Results
from peftlab.results.store import stored


class MissingRuns(PeftlabError):
    """The store lacks the runs that a figure shows."""


class PaperRuns:
    """The runs of a paper's studies at one scale. A selection that comes out empty raises `MissingRuns`."""

    def __init__(self, paper: str, scale: str | None, store: PathLike | None) -> None:
        self.paper, self.scale, self.store = paper, scale, store
        self.main = stored(paper, scale=scale, store=store)

    def study(self, suffix: str) -> Results:
        """Return the runs of one of the paper's further studies, such as "trials"."""
        return self._not_empty(stored(f"{self.paper}-{suffix}", scale=self.scale, store=self.store))

    def any_of(self, *labels: str, **where: Any) -> Results:
        """Return the main study's runs of those labels that the store has."""
        present = [label for label in labels if label in self.main.labels]
        return self._not_empty(self.main.only(*present, **where) if present else Results([]))

    def all_of(self, *labels: str, **where: Any) -> Results:
        """Return the runs of these labels, on the tasks and sizes that every one of them has."""
        runs = self.any_of(*labels, **where)
        cells = [(label, r, (r.settings["task"], r.rows["train"])) for label, r in runs.records]
        shared = set.intersection(*({cell for x, _, cell in cells if x == label} for label in labels))
        kept = {label: [r for x, r, cell in cells if x == label and cell in shared] for label in labels}
        return self._not_empty(Results(kept, runs.origin))

    def probe(self, name: str, *labels: str) -> tuple[pd.DataFrame, Results]:
        """Return a probe's table, and the runs with these labels that recorded it."""
        records = self.any_of(*labels).records
        probed = {label: [r for x, r in records if x == label and name in r.probes] for label in labels}
        runs = self._not_empty(Results(probed, self.main.origin))
        return runs.probe(name), runs

    def _not_empty(self, runs: Results) -> Results:
        if not runs:
            raise MissingRuns(f"The stored runs of {self.paper} lack those of this figure. Try the scale reference.")
        return runs


class Drawn(NamedTuple):
    """A figure, with the runs that it shows."""

    figure: Figure
    runs: Results
    source: str = ""  # This is written beneath the figure, and defaults to the runs' caption.


Drawing = Callable[[PaperRuns], Drawn]
