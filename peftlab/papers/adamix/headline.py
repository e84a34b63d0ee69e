"""AdaMix's figure for a talk. Its title states what the runs show, and is computed from them."""

import pandas as pd

from peftlab.papers.adamix.arms import ADAMIX
from peftlab.papers.paper_runs import Drawn, PaperRuns
from peftlab.plots.line_chart import labelled_lines
from peftlab.results.statistics import CONTRADICTED, SUPPORTED, UNRESOLVED, over_seeds

# This is what each verdict on "the ensemble scores higher" says of merging.
OUTCOMES = {SUPPORTED: "worse", CONTRADICTED: "better", UNRESOLVED: "no clear difference"}


def merging(stored: PaperRuns) -> Drawn:
    table, runs = stored.probe("routes", ADAMIX)
    scores = table.groupby(["task", "seed", "mode", "passes"], sort=False, as_index=False)["score"].mean()
    x, y = "passes that the ensemble averages", "ensemble's score − merged model's"
    both = scores[scores["mode"] == "ensemble"].merge(scores[scores["mode"] == "merged"], on=["task", "seed"])
    gaps = pd.DataFrame(
        {"task": both["task"], "seed": both["seed"], x: both["passes_x"], y: both["score_x"] - both["score_y"]}
    )

    passes = gaps[x].max()
    title = _title(gaps[gaps[x] == passes].set_index("task")[y], passes)
    label = gaps["task"] if gaps["task"].nunique() > 1 else "ensemble"
    figure = labelled_lines(gaps.assign(label=label), x, y, title=title)
    ax = figure.axes[0]
    ax.axhline(0, color="#222222", lw=1.5)
    ax.annotate("merged model", (1.01, 0), xycoords=ax.get_yaxis_transform(), va="center", weight="bold")
    return Drawn(figure, runs, f"{runs.caption}. A dot is one seed, and the line is their mean")


def _title(gaps: pd.Series, passes: int) -> str:
    """Say how large the gap is or, with several tasks, which way it goes on each. `gaps` is indexed by task."""
    if gaps.index.nunique() == 1:
        side = "below" if gaps.mean() > 0 else "above"
        return f"The merged model scores {abs(gaps.mean()):.1f} points {side} an ensemble of {passes} routes"
    outcomes = gaps.groupby("task", sort=False).agg(lambda gap: OUTCOMES[over_seeds(gap.tolist()).verdict()])
    found = [f"{outcome} on {' and '.join(tasks.index)}" for outcome, tasks in outcomes.groupby(outcomes, sort=False)]
    return f"Merging against an ensemble of {passes}: {', '.join(found)}"
