"""A line chart that is read without a legend, since each line's name stands at its end."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from peftlab.plots.theme import CATEGORIES, GREY, LINES, colour, drawable, panels, plain_log_ticks, themed

TICK_CHARACTERS = 20  # Every x gets a tick if all their labels together are no longer than this.


@themed
def labelled_lines(
    table: pd.DataFrame,
    x: str,
    y: str,
    *,
    title: str,
    panel: str | None = None,
    log_y: bool = False,
    mark: float | None = None,
    y_range: tuple[float, float] | None = None,
) -> Figure:
    """Draw the mean of the column y against the column x, with a line for each `label`.

    A column `method` sets the colours, and with a column `seed` each seed gets a dot. `panel` names a column to split
    the figure by, `mark` an x to point out, and `y_range` the ends of the y axis. Lines of one colour differ in style.
    """
    parts, labels = list(table.groupby(panel, sort=False)) if panel else [("", table)], list(table["label"].unique())
    figure, axes = panels(
        title, len(parts), len(parts), width=max(8, 4.6 * len(parts)), margin=1, row_height=3, sharey=True
    )
    ends: list[list[tuple[float, str, str]]] = [[] for _ in axes]
    for ax, (name, part), names in zip(axes, parts, ends, strict=True):
        for label, rows in part.groupby("label", sort=False):
            shade = colour(rows["method"].iloc[0]) if "method" in rows else CATEGORIES[labels.index(label) % 6][0]
            means = rows.groupby(x)[y].mean()
            style = LINES[sum(earlier == shade for _, _, earlier in names) % len(LINES)]
            ax.plot(means, color=shade, lw=2.2, ls=style)
            if "seed" in rows:
                ax.scatter(rows[x], rows[y], s=14, color=shade, alpha=0.55, lw=0)
            names.append((means.iloc[-1], str(label) if style == "solid" else f"{label} ({style})", shade))
        if mark is not None:
            ax.axvline(mark, color=GREY, ls=":")
        ticks = {value: f"{value:g}" for value in sorted(part[x].unique())}
        if len("".join(ticks.values())) <= TICK_CHARACTERS:
            ax.set_xticks(list(ticks), list(ticks.values()))
        ax.set(xlabel=x, title=drawable(name), yscale="log" if log_y else "linear")
        if log_y:
            plain_log_ticks(ax.yaxis)
    axes[0].set_ylabel(y)
    if y_range:
        axes[0].set_ylim(y_range)
    for ax, names in zip(axes, ends, strict=True):
        _write_at_ends(ax, names)
    return figure


def _write_at_ends(ax: Any, names: list[tuple[float, str, str]]) -> None:
    """Write each name at the height where its line ends, moved just enough that no two overlap."""
    ax.autoscale_view()
    to_height = (ax.transScale + ax.transLimits).transform
    heights, gap = list[float](), 0.07
    for value, _, _ in sorted(names):
        heights.append(max([to_height((0, value))[1], *(height + gap for height in heights)]))
    highest = 1.0  # From the top down, each name has to stay inside the axes and below the one before it.
    for _, name, shade in sorted(names, reverse=True):
        height = min(heights.pop(), highest)
        ax.text(1.01, height, name, transform=ax.transAxes, color=shade, va="center", weight="bold")
        highest = height - gap
