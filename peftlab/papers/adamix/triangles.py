"""Plots of the weighted averages of three sets of weights, from the tables of `peftlab.landscape`.

Each corner of a triangle is a set of weights, and the points between them are interpolations. Seeds are averaged.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from peftlab.plots.lines import draw_band
from peftlab.plots.theme import GREY, INK, LINES, canvas, colour, marker, themed

TRIANGLE = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
WEIGHTS = ["first", "second", "third"]


class Measure(NamedTuple):
    column: str
    name: str
    colours: str  # The blue end of this colour map is the better one.
    digits: int

    def signed(self, value: float) -> str:
        return f"{value:+.{self.digits}f}" if value else "0"


LOG_LOSS, SCORE = Measure("log_loss", "log-loss", "RdBu_r", 3), Measure("score", "score", "RdBu", 1)


@themed
def landscape(table: pd.DataFrame, *, title: str = "The loss between three sets of weights") -> Figure:
    """Draw a triangle for each `label` in `peftlab.landscape` tables, and below them the loss along each one's base.

    Colour is the log-loss minus the mean log-loss of the three corners. The band is the range of the seeds.
    """
    count = table["label"].nunique()
    figure, (line,) = canvas(title, max(7.5, 1 + 2.7 * count), 6)
    grid = figure.add_gridspec(2, count, height_ratios=[1, 0.9])
    line.set_subplotspec(grid[1, :])
    _draw_triangles(figure, [figure.add_subplot(grid[0, i]) for i in range(count)], table, LOG_LOSS)
    for i, (label, base) in enumerate(table[table["third"] == 0].groupby("label", sort=False)):
        method = base["method"].iloc[0] if "method" in base else "adamix"
        draw_band(
            line, base, "second", "log_loss", color=colour(method), marker=marker(method), ls=LINES[i % 4], label=label
        )
    line.set(xlabel="along the base: the weight on corner 2, with the rest on corner 1", ylabel="log-loss")
    line.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return figure


@themed
def score_triangles(table: pd.DataFrame) -> Figure:
    """Draw a triangle for each `label`, whose colour is the score minus the mean score of its three corners."""
    count = table["label"].nunique()
    figure, axes = canvas(
        "What averaging three sets of weights gains or loses", max(7.5, 1 + 2.7 * count), 3.3, 1, count
    )
    _draw_triangles(figure, list(axes), table, SCORE)
    return figure


def _draw_triangles(figure: Figure, axes: list[Any], table: pd.DataFrame, measure: Measure) -> None:
    planes = table.groupby(["label", *WEIGHTS], sort=False, as_index=False)[measure.column].mean()
    corners = planes[planes[WEIGHTS].max(axis=1) == 1].groupby("label")[measure.column].mean()
    planes["rise"] = planes[measure.column] - planes["label"].map(corners)
    reach = max(0.02, planes["rise"].abs().max())
    for ax, (label, plane) in zip(axes, planes.groupby("label", sort=False), strict=True):
        painted = _triangle(ax, plane[WEIGHTS].to_numpy() @ TRIANGLE, plane["rise"].to_numpy(), reach, measure)
        ax.set_title(label)
    axis = f"{measure.name} − the corners' mean"
    ticks = [-reach, 0, reach]
    figure.colorbar(painted, ax=axes, shrink=0.8, label=axis).set_ticks(ticks, labels=[*map(measure.signed, ticks)])


def _triangle(ax: Any, places: np.ndarray, rise: np.ndarray, reach: float, measure: Measure) -> Any:
    if not places[:, 1].any():  # Two corners make a line, which has no area to fill.
        painted = ax.scatter(*places.T, c=rise, s=150, ec=GREY, cmap=measure.colours, vmin=-reach, vmax=reach)
    else:
        painted = ax.tricontourf(*places.T, rise, levels=np.linspace(-reach, reach, 20) * 1.001, cmap=measure.colours)
        ax.scatter(*places.T, s=4, color=GREY)
    ax.fill(*TRIANGLE.T, fc="none", ec=GREY)
    for number, (x, y) in enumerate(0.5 + (TRIANGLE - 0.5) * 1.15, 1):
        ax.text(x, y, number, ha="center", va="center")
    middle = np.linalg.norm(places - TRIANGLE.mean(axis=0), axis=1).argmin()
    box = {"fc": "white", "ec": "none", "alpha": 0.8, "pad": 1.5}
    ax.text(*places[middle], measure.signed(rise[middle]), ha="center", va="center", size=9, color=INK, bbox=box)
    ax.set(xlim=(-0.12, 1.12), ylim=(-0.12, 1), aspect="equal")
    ax.axis("off")
    return painted
