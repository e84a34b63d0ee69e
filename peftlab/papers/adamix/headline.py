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
        {"label": both["task"], "seed": both["seed"], x: both["passes_x"], y: both["score_x"] - both["score_y"]}
    )

    largest = gaps[gaps[x] == gaps[x].max()].groupby("label", sort=False)[y]
    outcomes = largest.agg(lambda gap: OUTCOMES[over_seeds(gap.tolist()).verdict()])
    found = [f"{outcome} on {' and '.join(tasks.index)}" for outcome, tasks in outcomes.groupby(outcomes, sort=False)]
    title = f"Merging against an ensemble of {gaps[x].max()}: {', '.join(found)}"
    figure = labelled_lines(gaps.assign(task=gaps["label"]), x, y, title=title)
    ax = figure.axes[0]
    ax.axhline(0, color="#222222", lw=1.5)
    ax.annotate("merged model", (1.01, 0), xycoords=ax.get_yaxis_transform(), va="center", weight="bold")
    return Drawn(figure, runs, f"{runs.caption}. A dot is one seed, and the line is their mean")
