"""The figures that show whether a thorough study chose its learning rates fairly, and trained for long enough."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from peftlab.papers.paper_runs import Drawing, Drawn, PaperRuns
from peftlab.plots.line_chart import labelled_lines
from peftlab.plots.theme import INK, canvas, colour, themed
from peftlab.results.runs import Results, with_several_seeds
from peftlab.results.tuning import late_gain, rate_search


def _mean_over(runs: Results) -> str:
    return "mean over tasks and seeds" if runs.table()["task"].nunique() > 1 else "mean over seeds"


def _rates(stored: PaperRuns) -> Drawn:
    runs = stored.study("trials").only(train_size=set(stored.main.table()["train_size"]))
    legend = f"A point is a {_mean_over(runs)}. A ring marks the chosen rate, and a cross one where a run failed."
    return Drawn(_score_against_rate(rate_search(runs)), runs, f"{runs.caption}\n{legend}")


@themed
def _score_against_rate(search: pd.DataFrame) -> Figure:
    """Draw a panel for each method, and a row of panels for each number of training rows."""
    sizes = search.groupby("train_size", sort=False)
    columns = sizes["label"].nunique().max()
    scores = search.groupby(["train_size", "label"])["validation_score"]
    title = f"The learning rate alone moves a method's score by up to {(scores.max() - scores.min()).max():.0f} points"
    figure, axes = canvas(title, max(8, 1.75 * columns), 1.2 + 2.3 * len(sizes), len(sizes), columns, sharey="row")
    for row, (size, of_size) in zip(axes.reshape(len(sizes), columns), sizes, strict=True):
        methods = of_size.sort_values("lr").groupby("label")
        for ax, label in zip(row, of_size["label"].unique(), strict=False):
            _draw_search(ax, methods.get_group(label))
        for spare in row[len(methods) :]:
            spare.remove()
        row[0].set_ylabel(f"{size:,} training rows:\nvalidation score")
    return figure


def _draw_search(ax: Any, rates: pd.DataFrame) -> None:
    shade, chosen, failed = colour(rates["method"].iloc[0]), rates[rates["chosen"]], rates[rates["failed"] > 0]
    ax.plot(rates["lr"], rates["validation_score"], color=shade, marker="o", markersize=4, lw=2)
    ax.scatter(chosen["lr"], chosen["validation_score"], s=130, fc="none", ec=INK, zorder=3)
    ax.scatter(failed["lr"], failed["validation_score"], s=60, marker="x", color=INK, zorder=3)
    ax.set(xscale="log", xlabel="learning rate")
    ax.set_title(rates["label"].iloc[0].replace(", ", ",\n"), color=shade, weight="bold")
    ax.margins(0.25)
    ends = rates["lr"].min(), rates["lr"].max()
    ax.set_xticks(ends, [_written(lr) for lr in ends])
    ax.minorticks_off()
    for lr, score in zip(chosen["lr"], chosen["validation_score"], strict=True):
        ax.annotate(_written(lr), (lr, score), (0, 9), textcoords="offset points", ha="center", size=9.5)


def _written(lr: float) -> str:
    return f"{lr:.0e}".replace("e-0", "e-") if lr < 1 else f"{lr:g}"


def _validation(stored: PaperRuns) -> Drawn:
    """Runs that are trained once and serve every seed, such as the adapters in Fusion's pool, are left out."""
    searched = stored.any_of(*stored.study("trials").labels)
    runs = searched.only(*with_several_seeds(searched.table(), "label"))
    curves = runs.curves().dropna(subset="validation_score")
    means = curves.groupby(["train_size", "label", "method", "step"], sort=False, as_index=False)["validation_score"]
    lines = means.mean().rename(columns={"validation_score": "validation score"})
    lines["panel"] = lines["train_size"].map("{:,} training rows".format)
    title = f"In the last quarter of training, no method gains more than {late_gain(runs).max():.1f} points"
    figure = labelled_lines(lines, "step", "validation score", title=title, panel="panel")
    return Drawn(figure, runs, f"{runs.caption} · {_mean_over(runs)}")


FIGURES_OF_THE_RULES: dict[str, Drawing] = {"trials": _rates, "validation": _validation}
