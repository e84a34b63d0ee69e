"""A paper's stored runs as its figures ask for them, and the figures that several papers share."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from peftlab.errors import PeftlabError
from peftlab.files import PathLike
from peftlab.plots.comparisons import scores
from peftlab.plots.tables import text_table
from peftlab.results.runs import Results
from peftlab.results.store import stored

Drawn = tuple[Figure, str]  # a figure, and where its numbers come from
Drawing = Callable[["Shelf"], Drawn]


class MissingRuns(PeftlabError):
    """The store lacks the runs that a figure shows."""


class Shelf:
    def __init__(self, paper: str, scale: str | None, store: PathLike | None) -> None:
        self.paper, self.scale, self.store = paper, scale, store
        self.runs = stored(paper, scale=scale, store=store)

    def study(self, suffix: str) -> Results:
        return self._some(stored(f"{self.paper}-{suffix}", scale=self.scale, store=self.store))

    def any_of(self, *labels: str, **where: Any) -> Results:
        """The runs of those labels that the store has."""
        present = [label for label in labels if label in self.runs.labels]
        return self._some(self.runs.only(*present, **where) if present else Results([]))

    def all_of(self, *labels: str, **where: Any) -> Results:
        """The runs of these labels, on the tasks and sizes that every one of them has."""
        runs = self.any_of(*labels, **where)
        cells = [(label, r, (r.settings["task"], r.rows["train"])) for label, r in runs.records]
        shared = set.intersection(*({cell for x, _, cell in cells if x == label} for label in labels))
        kept = {label: [r for x, r, cell in cells if x == label and cell in shared] for label in labels}
        return self._some(Results(kept, runs.origin))

    def probe(self, name: str, *labels: str) -> tuple[pd.DataFrame, str]:
        """A probe's table from the runs with these labels that have it, and their caption."""
        records = self.any_of(*labels).records
        probed = {label: [r for x, r in records if x == label and name in r.probes] for label in labels}
        runs = self._some(Results(probed, self.runs.origin))
        return runs.probe(name), runs.caption

    def _some(self, runs: Results) -> Results:
        if not runs:
            raise MissingRuns(f"The stored runs of {self.paper} lack those of this figure. Try the scale reference.")
        return runs


def all_scores(shelf: Shelf) -> Drawn:
    return scores(shelf.runs.table()), shelf.runs.caption


def trials(shelf: Shelf) -> Drawn:
    """The mean validation score of each learning rate that was tried."""
    runs, cells = shelf.study("trials"), {}
    for label, table in runs.table().groupby("label", sort=False):
        means = table.groupby("lr")["validation_score"].mean()
        cells[label] = [f"{'*' * int(mean == means.max())}{mean:.1f}\nat {lr:g}" for lr, mean in means.items()]
    table = pd.DataFrame.from_dict(cells, orient="index")
    table.columns = ["lowest rate", *["middle"] * (table.shape[1] - 2), "highest rate"][: table.shape[1]]
    note = "mean validation score; the rate in bold is the one that the stored runs use"
    return text_table(table, title="How the learning rates were chosen", note=note), runs.caption
