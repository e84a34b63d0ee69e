"""AdaMix's figure for a talk. Its title states what the runs show, and is computed from them."""

import pandas as pd

from peftlab.papers.adamix.arms import ADAMIX
from peftlab.papers.paper_runs import Drawn, PaperRuns
from peftlab.plots.line_chart import labelled_lines


def merging(stored: PaperRuns) -> Drawn:
    table, runs = stored.probe("routes", ADAMIX)
    scores = table.groupby(["task", "seed", "mode", "passes"], sort=False, as_index=False)["score"].mean()
    x, y = "passes that the ensemble averages", "ensemble's score − merged model's"
    both = scores[scores["mode"] == "ensemble"].merge(scores[scores["mode"] == "merged"], on=["task", "seed"])
    gaps = pd.DataFrame(
        {"label": both["task"], "seed": both["seed"], x: both["passes_x"], y: both["score_x"] - both["score_y"]}
    )

    largest = gaps[gaps[x] == gaps[x].max()].groupby("label", sort=False)[y].mean()
    outcomes = {
        "better": largest.index[largest < 0],
        "worse": largest.index[largest > 0],
        "equal": largest.index[largest == 0],
    }
    found = [f"{verb} on {', '.join(tasks)}" for verb, tasks in outcomes.items() if len(tasks)]
    figure = labelled_lines(
        gaps.assign(task=gaps["label"]),
        x,
        y,
        title=f"Merging against an ensemble of {gaps[x].max()}: {', '.join(found)}",
    )
    ax = figure.axes[0]
    ax.axhline(0, color="#222222", lw=1.5)
    ax.annotate("merged model", (1.01, 0), xycoords=ax.get_yaxis_transform(), va="center", weight="bold")
    return Drawn(figure, runs)
