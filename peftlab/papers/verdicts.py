"""A verdict on each of the papers' claims, from stored runs."""

from functools import cache, partial
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.files import PathLike
from peftlab.papers.paper import Paper, all_papers, paper_named
from peftlab.results.claim import Claim, Measure
from peftlab.results.runs import Results
from peftlab.results.statistics import UNTESTED
from peftlab.results.store import open_store, stored_with_scale
from peftlab.results.verdicts import judge
from peftlab.studies.arm import Arm


def claims(paper: str | None = None, *, scale: str | None = None, store: PathLike | None = None) -> pd.DataFrame:
    """Return each claim's published effect, ours with its 95% interval, and the verdict, from stored runs.

    `published_here` is the paper's effect on just the tasks and sizes that our runs cover. `against_published`
    holds our interval against that, or where there is none against `published`. `from_seeds` and `from_rows` are
    the two parts of the interval's half-width, and `seeds_to_settle` is about how many seeds give a verdict.
    """
    return claims_with_run_ids(paper, scale, store).drop(columns="run_ids")


def claims_with_run_ids(paper: str | None, scale: str | None, store: PathLike | None) -> pd.DataFrame:
    return pd.DataFrame(_rows(paper, scale, store))


def claims_with_others(paper: str | None = None, *, store: PathLike | None = None) -> list[dict[str, Any]]:
    """Return a row for each claim: the thorough one if there is one, with the other runs' rows under `beside`."""
    sources = _rows(paper, "thorough", store), _rows(paper, "thorough", store, "-base"), _rows(paper, None, store)
    found = []
    for row in (row for rows in sources for row in rows):
        del row["run_ids"]
    for rows in zip(*sources, strict=True):
        tested = {row["runs"]: row for row in rows if row["verdict"] != UNTESTED}
        first, *others = tested.values() or rows[:1]
        found.append(first | {"beside": others})
    return found


def _rows(name: str | None, scale: str | None, store: PathLike | None, suffix: str = "") -> list[dict[str, Any]]:
    """Judge the claims on the studies whose names end in `suffix`."""
    papers, source = all_papers() if name is None else [paper_named(name)], open_store(store)
    runs_of = cache(lambda study: stored_with_scale(source, study, scale))
    return [
        {"paper": paper.name}
        | judge(claim, *runs_of(paper.name + claim.study + suffix), partial(Results.table, beside=paper.name))
        for paper in papers
        for claim in claims_of(paper)
    ]


def claims_of(paper: Paper) -> list[Claim | Measure]:
    """A mistyped label would leave a claim "not tested" for ever, so a claim has to refer to declared arms."""
    listed = paper.file("claims").CLAIMS
    for claim in listed:
        for label in claim.labels:
            if not isinstance(label, Arm):
                raise PeftlabError(f"The claim {claim.text!r} gives {label!r} as text. Refer to the Arm itself.")
    return listed
