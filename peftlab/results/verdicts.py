"""A verdict on each of the papers' claims, from stored runs."""

from functools import cache
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError, unknown
from peftlab.files import PathLike
from peftlab.results.claimed import CLAIMS, POINTS, Claim, Measure
from peftlab.results.names import PAPERS
from peftlab.results.runs import Results
from peftlab.results.statistics import UNTESTED, Comparison, over_seeds
from peftlab.results.store import stored

NOTHING = {"effect": None, "low": None, "high": None, "seeds": 0, "verdict": UNTESTED, "runs": ""}


def claims(paper: str | None = None, *, scale: str | None = None, store: PathLike | None = None) -> pd.DataFrame:
    """Each claim's published effect, ours with its 95% interval, and the verdict, from stored runs.

    `published_here` is the paper's effect on just the tasks and sizes that our runs cover.
    """
    if paper not in (None, *PAPERS):
        raise unknown("paper", paper, PAPERS)
    runs_of = cache(lambda study: stored(study, scale=scale, store=store))
    rows = []
    for name in [paper] if paper else PAPERS:
        for claim in CLAIMS[name]:
            runs = runs_of(name + claim.study)
            try:
                found = _judge(claim, runs, name) if isinstance(claim, Claim) else _measure(claim, runs)
            except PeftlabError:  # these runs hold nothing to compare
                found = NOTHING
            about = {"paper": name, "claim": claim.text, "published": claim.published}
            rows.append(about | {"published_here": None} | found | {"unit": getattr(claim, "unit", POINTS)})
    return pd.DataFrame(rows)


def _judge(claim: Claim, runs: Results, paper: str) -> dict[str, Any]:
    runs = runs.only(*claim.labels, task=claim.task, train_size=claim.train_size)
    table = runs.table()
    if set(table["label"]) != set(claim.labels) or not table["backbone"].str.contains(claim.backbone).all():
        return NOTHING
    seeds = table.pivot_table("seed", "task", "label", aggfunc="nunique").dropna().min(axis=1)
    # A task with one seed would leave the whole comparison without an interval.
    used = runs.only(task=set(seeds.index[seeds > 1] if (seeds > 1).any() else seeds.index))
    found = used.compare(claim.a, claim.b, per_task=claim.per_task)
    cells = used.table(beside=paper).pivot_table("published", ["task", "train_size"], "label", dropna=False)
    rivals = cells.dropna(how="all")[claim.labels[1:]]
    best = rivals.max(axis=1).mean() if claim.per_task else rivals.mean().max()
    here = None if claim.study else cells[claim.a].mean() - best  # the published cells are the main study's
    return {**vars(found), "verdict": found.verdict(claim.margin), "runs": used.caption, "published_here": here}


def _measure(claim: Measure, runs: Results) -> dict[str, Any]:
    used = runs.only(*claim.labels, task=claim.task)
    values = claim.by_seed(used).dropna() if len(used.labels) == len(claim.labels) else pd.Series()
    if values.empty:
        return NOTHING
    found = judged = over_seeds(values.tolist())
    if claim.at_most is not None and found.low is not None and found.high is not None:
        judged = Comparison(claim.at_most - found.effect, claim.at_most - found.high, claim.at_most - found.low, 0)
    return {**vars(found), "verdict": judged.verdict(), "runs": used.caption}
