"""The verdict of a set of runs on one claim."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.results.claim import POINTS, Claim, Measure
from peftlab.results.runs import Results
from peftlab.results.statistics import UNTESTED, Comparison, over_seeds

PublishedScores = Callable[[Results], pd.DataFrame]  # This returns the runs' table with a column `published`.


def judge(claim: Claim | Measure, runs: Results, scale: str | None, beside: PublishedScores) -> dict[str, Any]:
    """Return the claim's row of `results.claims`. The runs are at `scale`."""
    claim = replace(claim, **claim.when_thorough) if scale == "thorough" else claim
    row = {"claim": claim.text, "published": claim.published}
    row |= dict.fromkeys(["published_here", "effect", "low", "high"]) | {"seeds": 0, "verdict": UNTESTED, "runs": ""}
    row |= {"unit": claim.unit if isinstance(claim, Measure) else POINTS}
    row |= dict.fromkeys(["scale", "against_published", "from_seeds", "from_rows", "seeds_to_settle", "run_ids"])
    row |= {"threshold": _threshold(claim)}
    try:
        return row | (
            _compare(claim, runs, scale, beside) if isinstance(claim, Claim) else _measure(claim, runs, scale)
        )
    except PeftlabError:  # These runs hold nothing to compare.
        return row


def _threshold(claim: Claim | Measure) -> float:
    """Return the value with which the ends of the claim's interval are compared."""
    if isinstance(claim, Measure):
        return claim.at_most or 0.0
    return -claim.margin if claim.margin else 0.0


def _compare(claim: Claim, runs: Results, scale: str | None, beside: PublishedScores) -> dict[str, Any]:
    runs = runs.only(*claim.labels, task=claim.task, train_size=claim.train_size)
    table = runs.table()
    if set(table["label"]) != set(claim.labels) or not table["backbone"].str.contains(claim.backbone).all():
        return {}
    seeds = table.pivot_table("seed", "task", "label", aggfunc="nunique").dropna().min(axis=1)
    # A task with one seed would leave the whole comparison without an interval.
    used = runs.only(task=set(seeds.index[seeds > 1] if (seeds > 1).any() else seeds.index))
    found = used.compare(claim.a, claim.b, per_task=claim.per_task)
    # The published scores belong to the main study, and the "thorough" grids have tasks and sizes that they lack.
    here = None if claim.study or scale == "thorough" else _published_here(claim, beside(used))
    details = _details(found, claim.published if here is None else here, _threshold(claim), used, scale)
    return details | {"verdict": found.verdict(claim.margin), "published_here": here}


def _published_here(claim: Claim, table: pd.DataFrame) -> float | None:
    """Return the paper's effect on just the tasks and sizes of this table."""
    cells = table.pivot_table("published", ["task", "train_size"], "label", dropna=False)
    rivals = cells.dropna(how="all")[claim.labels[1:]]
    best = rivals.max(axis=1).mean() if claim.per_task else rivals.mean().max()
    effect = float(cells[claim.a].mean() - best)
    return None if math.isnan(effect) else effect


def _measure(claim: Measure, runs: Results, scale: str | None) -> dict[str, Any]:
    used = runs.only(*claim.labels, task=claim.task)
    values = claim.by_seed(used).dropna() if len(used.labels) == len(claim.labels) else pd.Series()
    if values.empty:
        return {}
    found = judged = over_seeds(values.tolist())
    if claim.at_most is not None and found.low is not None and found.high is not None:
        judged = Comparison(claim.at_most - found.effect, claim.at_most - found.high, claim.at_most - found.low, 0)
    return _details(found, claim.published, _threshold(claim), used, scale) | {"verdict": judged.verdict()}


def _details(
    found: Comparison, published: float | None, threshold: float, used: Results, scale: str | None
) -> dict[str, Any]:
    learned = {"against_published": found.against(published), "seeds_to_settle": found.seeds_to_settle(threshold)}
    ids = " ".join(dict.fromkeys(record.id for _, record in used.records))
    return vars(found) | learned | {"runs": used.caption, "scale": scale, "run_ids": ids}
