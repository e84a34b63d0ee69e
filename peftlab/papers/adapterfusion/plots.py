"""Plots of AdapterFusion's attention over its adapters, and of its gain over full fine-tuning."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from peftlab.plots.effects import draw_points
from peftlab.plots.theme import (
    CATEGORIES,
    GREY,
    INK,
    canvas,
    colour,
    drawable,
    legend_beside,
    panels,
    plain_log_ticks,
    themed,
)

MAX_TOKENS = 40


def _heat(ax: Any, grid: pd.DataFrame, annotate: bool = True) -> Any:
    image = ax.imshow(grid, cmap=sns.color_palette("mako_r", as_cmap=True), vmin=0, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(grid.to_numpy()) if annotate else ():
        # A hundred labels would slow a widget down.
        if grid.size < 100 or value >= 0.1 or grid.index[row] == grid.columns[column]:
            text = "not in\npool" if np.isnan(value) else f"{value:.2f}"
            shade = GREY if np.isnan(value) else "white" if value > 0.4 else INK
            ax.text(column, row, text, ha="center", va="center", size=9, color=shade, in_layout=False)
    ax.set_xticks(range(grid.shape[1]), grid.columns)
    ax.set_yticks(range(len(grid)), grid.index)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return image


@themed
def fusion_attention(
    table: pd.DataFrame, layers: Sequence[int] | None = None, *, sizes: pd.Series | None = None
) -> Figure:
    """Draw the paper's Figure 4: for each layer, a heat map of each target task's attention on each adapter.

    `table` holds `capture` tables with a `task` column. With `sizes`, which gives each target's number of training
    rows, the targets go from the most rows to the fewest, after the adapters that are no target.
    """
    if sizes is not None:
        table = table.sort_values("part", key=lambda parts: -parts.map(sizes), kind="stable", na_position="first")
    layers = layers or sorted(table["layer"].unique())
    columns = 2 if len(layers) == 4 else min(len(layers), 3)
    tasks, parts = table["task"].unique(), table["part"].unique()
    # With one order for rows and columns, the own adapters are a diagonal.
    order = {name: n for n, name in enumerate(parts)}
    tasks = sorted(tasks, key=lambda task: order.get(task, len(order)))
    title = "Where Fusion looks: mean attention on each adapter"
    width, row_height = max(7, 1.6 + 2.6 * columns), 0.45 + (0.42 if len(tasks) < 6 else 0.2) * len(tasks)
    figure, axes = panels(
        title, len(layers), columns, width=width, margin=1.7, row_height=row_height, sharex=True, sharey=True
    )
    for ax, layer in zip(axes, layers, strict=True):
        grid = table[table["layer"] == layer].pivot_table("value", "task", "part").reindex(index=tasks, columns=parts)
        image = _heat(ax, grid, annotate=len(parts) * columns <= 15)
        for row, task in enumerate(tasks):
            if task in parts:
                corner = list(parts).index(task) - 0.47, row - 0.47
                ax.add_patch(Rectangle(corner, 0.94, 0.94, fill=False, ec="#D55E00", lw=1.6))
        ax.set(title=f"layer {layer}", xlabel="adapter (boxed: the target's own)", ylabel="target task")
        if sum(map(len, parts)) * columns > 60:
            ax.set_xticks(range(len(parts)), parts, rotation=60, ha="right", rotation_mode="anchor")
        ax.label_outer()
    figure.colorbar(image, ax=list(axes), shrink=0.8, label="attention")
    return figure


@themed
def token_attention(table: pd.DataFrame, *, title: str = "Each token's attention over the adapters") -> Figure:
    """Draw one example of `capture(per="token")` as a heat map, averaged over the layers that the table holds."""
    grid = table.pivot_table("value", "part", ["position", "token"], sort=False).droplevel("position", axis=1)
    if grid.shape[1] > MAX_TOKENS:
        grid, title = grid.iloc[:, :MAX_TOKENS], f"{title} (the first {MAX_TOKENS} of {grid.shape[1]} tokens)"
    grid = grid.rename(columns=drawable)
    figure, (ax,) = canvas(title, 8.5, 2.0 + 0.35 * len(grid))
    figure.colorbar(_heat(ax, grid, annotate=grid.shape[1] <= 14), label="attention")
    ax.set_xticks(range(grid.shape[1]), grid.columns, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_ylabel("adapter")
    return figure


@themed
def gain_over_full(table: pd.DataFrame) -> Figure:
    """Draw the paper's Figure 3: each label's score minus that of full fine-tuning, with the largest task first.

    `table` comes from `Results.table(beside=...)`.
    """
    figure, axes = canvas("Gain over full fine-tuning, from the largest training set to the smallest", 10, 5.6, 2)
    full = table[table["method"] == "full"].set_index(["task", "seed"])
    sizes = full.groupby("task")["train_size"].first().sort_values(ascending=False, kind="stable")
    series = table[table["method"] != "full"].set_index(["task", "seed"]).groupby("label", sort=False)
    for ax, (column, name) in zip(
        axes, {"score": "Ours (a dot for each seed)", "published": "Published"}.items(), strict=True
    ):
        for i, (label, runs) in enumerate(series):
            gains, shade = (runs[column] - full[column]).dropna().droplevel("seed"), colour(runs["method"].iloc[0])
            x = pd.Series(np.arange(len(sizes)) + (i + 0.5 - len(series) / 2) * 0.8 / len(series), sizes.index)
            look = {"fc": "white", "hatch": "////"} if "multi" in str(label) else {"fc": shade}
            ax.bar(
                x, gains.groupby("task").mean().reindex(sizes.index), 0.7 / len(series), label=label, ec=shade, **look
            )
            if column == "score":
                ax.scatter(x[gains.index], gains, s=12, fc="#E69F00", ec=INK, lw=0.4, zorder=3)
        ax.axhline(0, color=GREY, lw=0.8)
        ticks = [f"{task}\n{rows:,} rows" if column == "score" else task for task, rows in sizes.items()]
        ax.set_xticks(range(len(sizes)), ticks, size=9)
        ax.set(title=name, ylabel="points of score", xlim=(-0.5, len(sizes) - 0.5))
        ax.grid(axis="x", visible=False)
    limits = [limit for ax in axes for limit in ax.get_ylim()]
    for ax in axes:
        ax.set_ylim(min(limits), max(limits))
    axes[0].legend(loc="upper left", ncols=2)
    return figure


@themed
def attention_against_effect(muting: pd.DataFrame) -> Figure:
    """Draw the attention on an adapter against the effect of switching it off, from the table of the probe "muting".

    There is a point for each target task and adapter, averaged over seeds.
    """
    figure, axes = canvas("Does attention mean use? Muting one adapter at a time", 9.5, 3.7, 1, 2)
    points = muting.groupby(["task", "part"], as_index=False)[["weight", "lost", "shift"]].mean()
    points["part"] = np.where(points["part"] == points["task"], "the target's own", "another task's")
    looks = {"another task's": CATEGORIES[0], "the target's own": CATEGORIES[1]}
    for ax, (y, name) in zip(axes, {"lost": "points lost", "shift": "mean change in probability"}.items(), strict=True):
        draw_points(ax, points, "weight", y, looks)
        ax.set(xscale="log", xlabel="mean attention (log scale)", ylabel=name)
        plain_log_ticks(ax.xaxis)
    axes[1].set_yscale("log")
    plain_log_ticks(axes[1].yaxis)
    legend_beside(axes[1], title="muted adapter")
    return figure
