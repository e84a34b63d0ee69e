"""Compacter's figure for a talk. Its title states what the runs show, and is computed from them."""

import pandas as pd
from matplotlib.figure import Figure

from peftlab.papers.baselines import FULL, UNTUNED
from peftlab.papers.compacter.arms import COMPACTER, HOULSBY, NORMS, PHM, PLUS_PLUS
from peftlab.papers.paper_runs import Drawn, MissingRuns, PaperRuns
from peftlab.plots.theme import GREY, canvas, colour, marker, metric_title, plain_log_ticks, themed
from peftlab.results.statistics import Comparison


def score_against_size(stored: PaperRuns) -> Drawn:
    task = stored.any_of(COMPACTER).table()["task"][0]
    runs = stored.any_of(FULL, HOULSBY, PHM, COMPACTER, PLUS_PLUS, NORMS, UNTUNED, task=task)
    if FULL not in runs.labels:
        raise MissingRuns("The stored runs lack full fine-tuning.")
    return Drawn(_draw(runs.table(), runs.compare(COMPACTER, FULL)), runs)


def _title(percent: float, lead: Comparison) -> str:
    interval = "" if lead.high is None else f" ± {lead.high - lead.effect:.1f}"
    return (
        f"Compacter stores {percent:.2f}% of the model, and scores "
        f"{abs(lead.effect):.1f}{interval} points {'below' if lead.effect < 0 else 'above'} full fine-tuning"
    )


@themed
def _draw(table: pd.DataFrame, lead: Comparison) -> Figure:
    means = table.groupby("label", sort=False)[["score", "percent"]].mean()
    figure, (ax,) = canvas(_title(means["percent"][COMPACTER], lead), 9, 4.4)
    tuned = table[table["label"] != UNTUNED].sort_values("percent", kind="stable")
    for n, (label, seeds) in enumerate(tuned.groupby("label", sort=False)):
        method, x = seeds["method"].iloc[0], seeds["percent"].iloc[0]
        ax.scatter(seeds["percent"], seeds["score"], s=16, color=colour(method), alpha=0.55, lw=0)
        ax.scatter(x, seeds["score"].mean(), s=120, color=colour(method), marker=marker(method), zorder=3)
        # The names go above and below in turn, and clear the seeds of any method of a similar size.
        nearby = tuned.loc[tuned["percent"].between(x / 2, 2 * x), "score"]
        below = n % 2 == 0 and label != FULL
        y, offset, side = (nearby.min(), -10, "top") if below else (nearby.max(), 10, "bottom")
        look = {"ha": "center", "va": side, "color": colour(method), "weight": "bold"}
        ax.annotate(f"{label}\n{x:.3g}%", (x, y), xytext=(0, offset), textcoords="offset points", **look)
    if UNTUNED in means.index:
        untuned = means["score"][UNTUNED]
        ax.axhline(untuned, color=GREY, ls=":")
        name = "Untuned model, asked as in its pretraining"
        ax.text(0.55, untuned, name, transform=ax.get_yaxis_transform(), ha="center", va="bottom", color=GREY)
    ax.set(
        xscale="log", xlabel="parameters stored for each task, as a share of the backbone", ylabel=metric_title(table)
    )
    plain_log_ticks(ax.xaxis, "%")
    ax.margins(x=0.1, y=0.25)
    return figure
