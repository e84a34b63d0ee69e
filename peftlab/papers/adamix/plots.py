"""Plots of AdaMix's inference modes, and of the loss landscape between its experts.

A route is a choice of one expert in each layer.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from peftlab.papers.adamix.claims import each_pass_once
from peftlab.plots.lines import draw_band
from peftlab.plots.theme import GREY, INK, LINES, canvas, colour, legend_beside, marker, metric_title, panels, themed

PURPLE, ORANGE = "#332288", "#D55E00"
TRIANGLE = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
AXES = {
    "score": "score (higher is better)",
    "log_loss": "log-loss (lower is better)",
    "calibration_error": "calibration error (lower is better)",
    "seconds": "seconds to predict",
}


@themed
def merge_against_ensemble(
    table: pd.DataFrame,
    columns: tuple[str, ...] = ("score", "log_loss", "seconds"),
    *,
    title: str = "Merge or ensemble?",
) -> Figure:
    """Draw the merged model, ensembles of random routes and fixed experts, from `compare_routes` tables.

    Seeds are averaged. The band is the range over the random samples of routes.
    """
    rows = 2 if len(columns) == 4 else 1
    across = len(columns) // rows
    figure, axes = canvas(title, max(7.5, 1.7 + 2.6 * across), 0.9 + 2.6 * rows, rows, across)
    table = table.groupby(["mode", "passes", "repeat"], as_index=False)[list(columns)].mean()
    ensemble, fixed, merged = (table[table["mode"] == mode] for mode in ("ensemble", "fixed", "merged"))
    for ax, column in zip(axes, columns, strict=True):
        by_T = ensemble.groupby("passes")[column]
        ax.axhline(merged[column].item(), color=colour("adamix"), lw=2.2, label="merged,\none pass")
        ax.plot(by_T.mean(), "o-", color=PURPLE, markersize=4, label="ensemble of T\nrandom routes")
        ax.fill_between(by_T.mean().index, by_T.min(), by_T.max(), color=PURPLE, alpha=0.15, lw=0)
        ax.scatter([0.6] * len(fixed), fixed[column], marker="x", color=GREY, label="one fixed\nexpert")
        ax.set(xlabel="passes T", ylabel=AXES[column], xticks=by_T.mean().index)
        if column == "seconds":
            ax.set_ylim(bottom=0)
    legend_beside(axes[across - 1], labelspacing=1.2)
    return figure


def ways(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `compare_routes` that the paper's Table 7 compares, each named in a column `way`."""
    names = {("merged", 1): "merged", ("fixed", 1): "one fixed expert", ("ensemble", 1): "one random route",
             ("ensemble", 4): "an ensemble of 4"}  # fmt: skip
    table = each_pass_once(table)
    parts = [
        table[(table["mode"] == mode) & (table["passes"] == T)].assign(way=way) for (mode, T), way in names.items()
    ]
    return pd.concat(parts)


@themed
def during_training(table: pd.DataFrame) -> Figure:
    """Draw each inference mode over the course of training, from `compare_routes` tables with a `step` column.

    Seeds are averaged. The lower panels show each mode's difference from the merged model at the same step.
    """
    figure, axes = canvas("Merge or ensemble, as training goes on", 8.5, 5.4, 2, 2, sharex=True)
    means = ways(table).groupby(["way", "seed", "step"], sort=False)[["score", "log_loss"]].mean()
    looks = [(colour("adamix"), "D"), (GREY, "x"), (ORANGE, "^"), (PURPLE, "o")]
    for (way, rows), (shade, shape) in zip(means.groupby("way", sort=False), looks, strict=True):
        rows = rows.droplevel("way")
        shown = [(values, column) for values in (rows, rows - means.loc["merged"]) for column in rows]
        for ax, (values, column) in zip(axes, shown, strict=True):
            ax.plot(values.groupby("step")[column].mean(), color=shade, marker=shape, markersize=5, label=way)
    for ax, name in zip(
        axes, [AXES["score"], AXES["log_loss"], "score minus merged", "log-loss minus merged"], strict=True
    ):
        ax.set(ylabel=name, xlabel="step" if "merged" in name else "")
    legend_beside(axes[1])
    return figure


@themed
def violins(table: pd.DataFrame) -> Figure:
    """Draw the paper's Figure 4: for each task and seed, the scores of random routes and of the merged model."""
    tasks = table.groupby("task", sort=False)
    title, across = "Random routes against the merged model", min(len(tasks), 4)
    figure, axes = panels(title, len(tasks), across, width=max(7.5, 1.6 + 2.4 * across), margin=0.9, row_height=2.8)
    for ax, (task, rows) in zip(axes, tasks, strict=True):
        for seed, random in each_pass_once(rows).query("mode == 'ensemble' and passes == 1").groupby("seed")["score"]:
            if random.nunique() > 1:
                (body,) = ax.violinplot(random, [seed], showextrema=False)["bodies"]
                body.set(color=ORANGE, alpha=0.2)
            dots = ax.scatter(seed + np.linspace(-0.1, 0.1, len(random)), random, s=12, color=ORANGE)
        merged = rows[rows["mode"] == "merged"]
        diamonds = ax.scatter(merged["seed"], merged["score"], s=70, color=colour("adamix"), marker="D", zorder=3)
        ax.set(title=task, xlabel="seed", xticks=merged["seed"], ylabel=metric_title(rows))
    legend_beside(axes[across - 1], [diamonds, dots], ["merged", "one random\nroute"])
    return figure


@themed
def landscape(table: pd.DataFrame, *, title: str = "The loss between three sets of weights") -> Figure:
    """Draw a triangle for each `label` in `peftlab.landscape` tables, and below them the loss along each one's base.

    Each corner is a set of weights, and the points between them are interpolations. Colour is the log-loss minus the
    mean log-loss of the three corners. Seeds are averaged, and the band is their range.
    """
    weights, labels = ["first", "second", "third"], list(table["label"].unique())
    figure, (line,) = canvas(title, max(7.5, 1 + 2.7 * len(labels)), 6)
    grid = figure.add_gridspec(2, len(labels), height_ratios=[1, 0.9])
    line.set_subplotspec(grid[1, :])
    planes = table.groupby(["label", *weights], sort=False, as_index=False)["log_loss"].mean()
    corners = planes[planes[weights].max(axis=1) == 1].groupby("label")["log_loss"].mean()
    planes["rise"] = planes["log_loss"] - planes["label"].map(corners)
    reach, axes = max(0.02, planes["rise"].abs().max()), [figure.add_subplot(grid[0, i]) for i in range(len(labels))]
    for i, (ax, label) in enumerate(zip(axes, labels, strict=True)):
        plane, base = planes[planes["label"] == label], table[(table["label"] == label) & (table["third"] == 0)]
        painted = _triangle(ax, plane[weights].to_numpy() @ TRIANGLE, plane["rise"].to_numpy(), reach)
        ax.set_title(label)
        method = base["method"].iloc[0] if "method" in base else "adamix"
        draw_band(
            line, base, "second", "log_loss", color=colour(method), marker=marker(method), ls=LINES[i % 4], label=label
        )
    figure.colorbar(
        painted, ax=axes, shrink=0.8, label="log-loss − the corners' mean", ticks=[-reach, 0, reach], format="%+.2f"
    )
    line.set(xlabel="along the base: the weight on corner 2, with the rest on corner 1", ylabel="log-loss")
    line.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return figure


def _triangle(ax: Any, places: np.ndarray, rise: np.ndarray, reach: float) -> Any:
    if not places[:, 1].any():  # Two corners make a line, which has no area to fill.
        painted = ax.scatter(*places.T, c=rise, s=150, ec=GREY, cmap="RdBu_r", vmin=-reach, vmax=reach)
    else:
        painted = ax.tricontourf(*places.T, rise, levels=np.linspace(-reach, reach, 20) * 1.001, cmap="RdBu_r")
        ax.scatter(*places.T, s=4, color=GREY)
    ax.fill(*TRIANGLE.T, fc="none", ec=GREY)
    for number, (x, y) in enumerate(0.5 + (TRIANGLE - 0.5) * 1.15, 1):
        ax.text(x, y, number, ha="center", va="center")
    middle = np.linalg.norm(places - TRIANGLE.mean(axis=0), axis=1).argmin()
    box = {"fc": "white", "ec": "none", "alpha": 0.8, "pad": 1.5}
    ax.text(*places[middle], f"{rise[middle]:+.3f}", ha="center", va="center", size=9, color=INK, bbox=box)
    ax.set(xlim=(-0.12, 1.12), ylim=(-0.12, 1), aspect="equal")
    ax.axis("off")
    return painted
