"""The papers' numbers, their authors' settings, and which number stands beside which of our runs."""

import math
from typing import NamedTuple

import pandas as pd

from peftlab.errors import unknown
from peftlab.files import shipped
from peftlab.papers.paper import all_papers, paper_named

# These later papers report some of the same methods. They have a table of scores, but no studies, claims or figures.
REPLICATIONS = ("attempt",)


class Counterpart(NamedTuple):
    """The cells of a paper's tables that correspond to one of our arms."""

    method: str  # This is the paper's name for the method.
    setting: str | None = None  # None accepts any setting.
    backbones: tuple[str, ...] = ()  # An empty tuple accepts any backbone.


def published(paper: str) -> pd.DataFrame:
    """Return a row for each cell that could be read. data/published/README.md has the columns and the caveats."""
    names = [*(known.name for known in all_papers() if known.has("published")), *REPLICATIONS]
    if paper not in names:
        raise unknown("paper", paper, names)
    table = pd.read_csv(shipped("data") / "published" / f"{paper}.csv", dtype={"table": str, "setting": str})
    return table.fillna({"setting": ""})


def published_settings(paper: str) -> pd.DataFrame:
    """Return a row for each training setting that was read from the authors' code. None of them is a score."""
    table = pd.read_csv(shipped("data") / "published" / "settings.csv")
    if paper not in (papers := list(table["paper"].unique())):
        raise unknown("paper with published settings", paper, papers)
    return table[table["paper"] == paper].drop(columns="paper").reset_index(drop=True)


def under_our_task_names(paper: str) -> pd.DataFrame:
    """Return what `published` does, with "sst2" for "SST-2"."""
    cells = published(paper)
    return cells.assign(task=cells["task"].str.lower().str.replace("-", ""))


def with_published(runs: pd.DataFrame, paper: str) -> pd.DataFrame:
    """Add to `Results.table()` the paper's `published` score for each label, task and metric, or NaN."""
    if not paper_named(paper).has("published"):
        return runs.assign(published=math.nan)
    counterpart = paper_named(paper).file("published").counterpart
    groups = under_our_task_names(paper).groupby(["method", "task", "metric"])
    cells = {key: group.to_dict("records") for key, group in groups}

    def value(label: str, task: str, metric: str, train_size: int) -> float:
        wanted = counterpart(label, train_size)
        for cell in cells.get((wanted.method, task, metric), []) if wanted else []:
            if wanted.setting in (None, cell["setting"]) and cell["backbone"] in (
                wanted.backbones or [cell["backbone"]]
            ):
                return float(cell["value"])
        return math.nan

    keys = runs[["label", "task", "metric", "train_size"]].itertuples(index=False)
    return runs.assign(published=[value(*key) for key in keys])
