"""Plots of AdaMix's inference modes.

A route is a choice of one expert in each layer.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from peftlab.papers.adamix.claims import each_pass_once
from peftlab.plots.theme import GREY, canvas, colour, legend_beside, metric_title, panels, themed

PURPLE, ORANGE = "#332288", "#D55E00"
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
