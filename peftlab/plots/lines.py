"""Line plots of one quantity against another, with a band for the range over seeds."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from peftlab.plots.theme import (
    CATEGORIES,
    GREY,
    LINES,
    canvas,
    colour,
    legend_beside,
    marker,
    panels,
    plain_log_ticks,
    themed,
)


def draw_band(ax: Any, rows: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """Draw the mean of y at each x. Where an x has several rows, shade the range of y."""
    values = rows.groupby(x, sort=False)[y]
    ax.plot(values.mean(), markersize=5 if len(values) < 16 else 0, **style)
    if values.size().max() > 1:
        ax.fill_between(values.mean().index, values.min(), values.max(), color=style["color"], alpha=0.15, lw=0)


def widen(ax: Any, span: float) -> None:
    """Make the y axis cover at least `span`, so that noise does not look like a trend."""
    low, high = ax.get_ylim()
    extra = max(0, span - (high - low)) / 2
    ax.set_ylim(low - extra, high + extra)


@themed
def sweep(
    table: pd.DataFrame,
    x: str,
    y: str,
    *,
    title: str,
    mark: float | None = None,
    span: float = 0,
    panel: str | None = None,
    log: bool = False,
    zero: bool = False,
) -> Figure:
    """Draw the column y against the column x, with a line for each `label`, coloured by `method` if there is one.

    Where a line has several rows for one x, a band shows their range. `mark` is an x to mark with a vertical line,
    `span` is the smallest range that the y axis covers, and `panel` is a column to split the figure by.
    `log` makes the x axis logarithmic, and `zero` starts the y axis at 0.
    """
    parts, labels = list(table.groupby(panel, sort=False)) if panel else [("", table)], list(table["label"].unique())
    columns = len(parts) if len(parts) <= 4 else 3
    figure, axes = panels(title, len(parts), columns, width=max(7.5, 2.2 + 2.1 * columns), margin=0.9, row_height=2.5)
    handles = {}
    for ax, (name, part) in zip(axes, parts, strict=True):
        for label, line in part.groupby("label", sort=False):
            i, method = labels.index(label), line["method"].iloc[0] if "method" in line else None
            look = (colour(method), marker(method)) if method else CATEGORIES[i % len(CATEGORIES)]
            draw_band(ax, line, x, y, color=look[0], marker=look[1], ls=LINES[i % 4])
            handles[label] = ax.lines[-1]
        if mark is not None:
            ax.axvline(mark, color=GREY, ls=":")
        widen(ax, span)
        if zero:
            ax.set_ylim(min(0, part[y].min()), 1.1 * part[y].max())
        ax.set(xlabel=x, title=name)
        if log:
            ax.set_xscale("log")
            plain_log_ticks(ax.xaxis)
        if log or (part[x].nunique() <= 12 and part[x].dtype.kind == "i"):
            ax.set_xticks(part[x].unique())
    for ax in axes[::columns]:
        ax.set_ylabel(y)
    legend_beside(axes[columns - 1], handles.values(), handles)
    return figure


def name_x_axes_by_panel(figure: Figure) -> Figure:
    """Where each panel of a `sweep` varies another option, move the option's name from the title to the x axis."""
    for ax in figure.axes:
        ax.set(xlabel=ax.get_title(), title="")
    return figure


def draw_curves(ax: Any, curves: pd.DataFrame, colours: dict[str, Any]) -> None:
    for index, (label, shade) in enumerate(colours.items()):
        loss = curves[curves["label"] == label].groupby("step")["loss"].mean()
        smooth = loss.rolling(max(1, len(loss) // 6), center=True, min_periods=1).mean()
        repeats = list(colours.values())[:index].count(shade)
        ax.plot(smooth, color=shade, ls=LINES[repeats % 4], label=label)
    ax.set(xlabel="step", ylabel="training loss (running mean)")


@themed
def learning_curves(curves: pd.DataFrame, *, title: str = "Training loss") -> Figure:
    """Draw the training loss from `Results.curves()`, averaged over seeds."""
    figure, (ax,) = canvas(title, 7.5, 3.4)
    methods = curves.groupby("label", sort=False)["method"].first()
    draw_curves(ax, curves, {str(label): colour(method) for label, method in methods.items()})
    legend_beside(ax)
    return figure
