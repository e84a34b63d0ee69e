"""Compacter's figure for a talk. Its title states what the runs show, and is computed from them."""

import pandas as pd
from matplotlib.figure import Figure

from peftlab.papers.baselines import FULL, UNTUNED
from peftlab.papers.compacter.arms import COMPACTER, HOULSBY, PHM, PLUS_PLUS
from peftlab.papers.paper_runs import Drawn, MissingRuns, PaperRuns
from peftlab.plots.theme import GREY, canvas, colour, marker, metric_title, plain_log_ticks, themed


def score_against_size(stored: PaperRuns) -> Drawn:
    task = stored.any_of(COMPACTER).table()["task"][0]
    runs = stored.any_of(FULL, HOULSBY, PHM, COMPACTER, PLUS_PLUS, UNTUNED, task=task)
    if FULL not in runs.labels:
        raise MissingRuns("The stored runs lack full fine-tuning.")
    return Drawn(_draw(runs.table()), runs)


@themed
def _draw(table: pd.DataFrame) -> Figure:
    means = table.groupby("label", sort=False)[["score", "percent"]].mean()
    gap = means["score"][COMPACTER] - means["score"][FULL]
    title = (
        f"Compacter stores {means['percent'][COMPACTER]:.2f}% of the model, and scores "
        f"{abs(gap):.1f} points {'below' if gap < 0 else 'above'} full fine-tuning"
    )
    figure, (ax,) = canvas(title, 9, 4.4)
    for n, (label, seeds) in enumerate(table[table["label"] != UNTUNED].groupby("label", sort=False)):
        method, x = seeds["method"].iloc[0], seeds["percent"].iloc[0]
        ax.scatter(seeds["percent"], seeds["score"], s=16, color=colour(method), alpha=0.55, lw=0)
        ax.scatter(x, seeds["score"].mean(), s=120, color=colour(method), marker=marker(method), zorder=3)
        y, offset, side = (seeds["score"].max(), 10, "bottom") if n % 2 == 0 else (seeds["score"].min(), -10, "top")
        look = {"ha": "left" if label == COMPACTER else "center", "va": side, "color": colour(method), "weight": "bold"}
        ax.annotate(f"{label}\n{x:.3g}%", (x, y), xytext=(0, offset), textcoords="offset points", **look)
    if UNTUNED in means.index:
        ax.axhline(means["score"][UNTUNED], color=GREY, ls=":")
        ax.text(
            0.01, means["score"][UNTUNED], "Untuned model", transform=ax.get_yaxis_transform(), va="bottom", color=GREY
        )
    ax.set(
        xscale="log", xlabel="parameters stored for each task, as a share of the backbone", ylabel=metric_title(table)
    )
    plain_log_ticks(ax.xaxis, "%")
    ax.margins(x=0.1, y=0.25)
    return figure
