"""Plots of UniPELT's gates, and of LoRA's sensitivity to alpha."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from peftlab.errors import PeftlabError
from peftlab.plots.effects import draw_points
from peftlab.plots.lines import draw_band, draw_curves, widen
from peftlab.plots.theme import GREY, INK, canvas, colour, legend_beside, marker, metric_title, panels, themed

PARTS = {"adapter": "pfeiffer", "lora": "lora", "prefix": "prefix"}
GATES = {
    "adapter": ("pfeiffer", "-"),
    "prefix": ("prefix", "-"),
    "lora-query": ("lora", "-"),
    "lora-value": ("lora", "--"),
}
GATE_NAMES = {"adapter": "Adapter", "prefix": "Prefix", "lora-query": "LoRA, query", "lora-value": "LoRA, value"}


@themed
def alpha_sensitivity(table: pd.DataFrame, curves: pd.DataFrame, *, highlight: float | None = None) -> Figure:
    """Draw the paper's Figure 3, from `Results.table()` and `.curves()` of LoRA runs that differ in alpha."""
    table = table.assign(multiplier=table["alpha"] / table["rank"]).sort_values("multiplier", kind="stable")
    if "lr" in table and (table.groupby(["task", "train_size", "multiplier"])["lr"].nunique() > 1).any():
        raise PeftlabError("These runs differ in their learning rate as well as in alpha. Draw one rate at a time.")
    conditions, labels = table.groupby(["task", "train_size"], sort=False), list(table["label"].unique())
    n, title = len(conditions), "LoRA's sensitivity to its multiplier α/r"
    figure, axes = canvas(title, 9, 3.6, 1, 2) if n == 1 else canvas(title, max(9, 1.5 + 2.6 * n), 6, 2, n)
    shades = dict(zip(labels, colormaps["plasma"](np.linspace(0.8, 0, len(labels))).tolist(), strict=True))
    chosen = set(table.loc[table["multiplier"] == highlight, "label"])
    for ((task, size), runs), scores, losses in zip(conditions, axes[:n], axes[n:], strict=True):
        draw_band(scores, runs, "multiplier", "score", color=colour("lora"), marker=marker("lora"))
        if runs["seed"].nunique() > 1:
            scores.scatter(runs["multiplier"], runs["score"], s=9, color=colour("lora"), alpha=0.6, lw=0)
        ticks = {value: f"{value:g}" for value in runs["multiplier"]}
        scores.set(xlabel="multiplier α/r", ylabel=f"test {metric_title(runs)}", title=f"{task}, {size:,} rows")
        scores.set_xticks(list(ticks), ticks.values())
        widen(scores, 10)
        draw_curves(losses, curves[(curves["task"] == task) & (curves["train_size"] == size)], shades)
        if highlight is not None:
            scores.axvline(highlight, color=GREY, ls=":")
            for line in losses.lines:
                line.set(**{"linewidth": 2.5} if line.get_label() in chosen else {"linewidth": 1, "alpha": 0.4})
    legend_beside(axes[-1])
    return figure


@themed
def alpha_map(table: pd.DataFrame) -> Figure:
    """Draw LoRA's mean validation score for each multiplier and learning rate, and frame each multiplier's best."""
    scores = table.assign(multiplier=table["alpha"] / table["rank"]).pivot_table("validation_score", "multiplier", "lr")
    at_each_rate, at_own_rate = scores.max() - scores.min(), np.ptp(scores.max(axis=1))
    title = (
        f"At a learning rate of {at_each_rate.idxmax():g}, "
        f"LoRA's multiplier moves the score by {at_each_rate.max():.0f} points.\n"
        f"With each multiplier at its own best rate, it moves it by {at_own_rate:.0f}"
    )
    figure, (ax,) = canvas(title, 8, 4.6)
    ax.imshow(scores, cmap="Blues", origin="lower", aspect="auto")
    middle = (scores.min().min() + scores.max().max()) / 2
    for (row, column), score in np.ndenumerate(scores.to_numpy()):
        text = "failed" if np.isnan(score) else f"{score:.1f}"
        ax.text(column, row, text, ha="center", va="center", color="white" if score > middle else INK)
        if score == scores.iloc[row].max():
            ax.add_patch(Rectangle((column - 0.47, row - 0.45), 0.94, 0.9, fill=False, color="#E69F00", lw=3))
    ax.set_xticks(range(scores.shape[1]), [f"{lr:g}" for lr in scores.columns])
    ax.set_yticks(range(len(scores)), [f"{multiplier:g}" for multiplier in scores.index])
    ax.set(xlabel="learning rate", ylabel="multiplier α/r")
    ax.set_title(f"validation {metric_title(table)}; a frame marks the best rate of each row")
    ax.grid(False)
    return figure


@themed
def gates(table: pd.DataFrame, *, title: str = "UniPELT's gates") -> Figure:
    """Draw the mean gate values by layer, from `capture` tables with a `task` column.

    The band runs from the column `low` to the column `high`. Without them, it holds the middle 90% of a layer's rows.
    """
    tasks = table.groupby("task", sort=False)
    columns = min(len(tasks), 2)
    figure, axes = panels(
        title, len(tasks), columns, width=max(7, 1.8 + 3.6 * columns), margin=1, row_height=2.6, sharey=True
    )
    for ax, (task, gated) in zip(axes, tasks, strict=True):
        for part, values in gated.groupby("part", sort=False):
            method, line = GATES.get(str(part), (str(part), ":"))
            layers = values.groupby("layer")["value"]
            fill = colour(method) if line == "-" else "white"
            ax.plot(layers.mean(), color=colour(method), marker=marker(method), mfc=fill, ls=line, label=part)
            band = layers.quantile(0.05), layers.quantile(0.95)
            if "low" in values:
                band = values.groupby("layer")["low"].mean(), values.groupby("layer")["high"].mean()
            ax.fill_between(band[0].index, *band, color=colour(method), alpha=0.15, lw=0)
        ax.axhline(0.5, color=GREY, ls=":", label="about where\ngates start")
        ax.set(title=task, xlabel="layer", xticks=gated["layer"].unique(), ylim=(0, 1))
    for ax in axes[::columns]:
        ax.set_ylabel("gate value")
    legend_beside(axes[columns - 1])
    return figure


@themed
def gate_panels(table: pd.DataFrame, *, title: str = "UniPELT's gates") -> Figure:
    """Draw `capture` tables with a panel for each gate: its mean in each layer, and a dot for each `run` if given."""
    parts = table.groupby("part", sort=False)
    figure, axes = panels(title, len(parts), len(parts), width=9.5, margin=1, row_height=2.7, sharey=True)
    for ax, (part, values) in zip(axes, parts, strict=True):
        method = GATES.get(str(part), (str(part),))[0]
        ax.plot(values.groupby("layer")["value"].mean(), color=colour(method), lw=2.5)
        if "run" in values:
            dots = values.groupby(["layer", "run"], as_index=False)["value"].mean()
            ax.scatter(dots["layer"], dots["value"], s=10, color=colour(method), alpha=0.55, lw=0)
        ax.axhline(0.5, color=GREY, ls=":")
        ax.set(xlabel="layer", ylim=(0, 1), xticks=sorted(values["layer"].unique())[1::2])
        ax.set_title(GATE_NAMES.get(str(part), part), color=colour(method), weight="bold")
    axes[0].set_yticks([0, 0.5, 1], ["closed: 0", "start: ½", "open: 1"])
    axes[0].set_ylabel("mean gate")
    return figure


@themed
def gate_against_effect(removal: pd.DataFrame) -> Figure:
    """Draw each submodule's mean gate against the effect of removing it, from the table of the probe "removal"."""
    figure, (left, right) = canvas("Does a high gate mark a part that matters?", 9, 3.9, 1, 2)
    looks = {part: (colour(method), marker(method)) for part, method in PARTS.items()}
    draw_points(left, removal[removal["layer"] == 0], "weight", "lost", looks)
    left.set(title="Removed from every layer\n(a point for each task and seed)", ylabel="points lost")
    layers = removal[removal["layer"] > 0].groupby(["task", "part", "layer"], as_index=False)[["weight", "shift"]]
    draw_points(right, layers.mean(), "weight", "shift", looks)
    right.set(title="Removed from one layer\n(a point for each task and layer)", ylabel="mean change in probability")
    for ax in (left, right):
        ax.set_xlabel("mean gate")
    legend_beside(right, title="removed")
    return figure
