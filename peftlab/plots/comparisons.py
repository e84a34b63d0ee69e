"""Figures that compare methods or settings, whatever the paper."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from peftlab.plots.theme import (
    GREY,
    INK,
    canvas,
    colour,
    legend_beside,
    marker,
    metric_title,
    panels,
    plain_log_ticks,
    themed,
)


@themed
def scores(table: pd.DataFrame, *, title: str = "Test scores") -> Figure:
    """Draw `Results.table()` as a dot for each seed, with their mean. A column `published` is drawn too, if present."""
    labels, conditions = list(table["label"].unique()), table.groupby(["task", "train_size"], sort=False)
    count = len(conditions)
    columns = 2 if count == 4 else min(count, 3)
    width, row_height = max(7.5, 1.8 + 2.6 * columns), 0.7 + (0.33 if count <= 3 else 0.26) * len(labels)
    title += "\n" if count == 1 else "\n\n"  # The empty lines make room for the legend.
    figure, axes = panels(title, count, columns, width=width, margin=1.2, row_height=row_height, sharey=True)
    for ax, ((task, size), runs) in zip(axes, conditions, strict=True):
        for label, seeds in runs.groupby("label", sort=False):
            y, method, mean = labels.index(label), seeds["method"].iloc[0], seeds["score"].mean()
            if len(seeds) > 1:
                ax.scatter(seeds["score"], [y] * len(seeds), s=14, color=colour(method), alpha=0.55, lw=0)
            ax.scatter(mean, y, s=60, color=colour(method), marker=marker(method), zorder=3)
            ax.text(0.98, y, f"{mean:.1f}", transform=ax.get_yaxis_transform(), ha="right", va="center", size=9)
        if "published" in runs and runs["published"].notna().any():
            ys = [labels.index(label) for label in runs["label"]]
            ax.scatter(runs["published"], ys, marker="|", s=180, color=INK, label="published", zorder=4)
        constant = runs["constant_score"].iloc[0]
        if runs["score"].min() - constant < 60:  # A line that is farther away would squeeze the scores together.
            ax.axvline(constant, color=GREY, ls=":", label="always the same answer")
        low, high = ax.get_xlim()
        ax.set_xlim(low, high + (high - low) * 0.08 * columns)  # This leaves room for the printed means.
        ax.set(xlabel=metric_title(runs), title=f"{task}, {size:,} rows" if count > 1 else "")
    axes[0].set_yticks(range(len(labels)), labels)
    axes[0].set_ylim(len(labels) - 0.4, -0.6)
    under_title = (0.5, 1 - 0.22 / figure.get_figheight())
    entries = {name: handle for ax in axes for handle, name in zip(*ax.get_legend_handles_labels(), strict=True)}
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="upper center", bbox_to_anchor=under_title, ncols=2)
    return figure


@themed
def score_against_parameters(table: pd.DataFrame, *, title: str = "Score against parameters") -> Figure:
    """Draw the scores of `Results.table()`, averaged over tasks, against `percent` on a log axis.

    Training only the head is drawn as a horizontal line. If there is a column `memory_mb`, each point lies in a
    bubble whose area is proportional to it.
    """
    figure, (ax,) = canvas(title, 9, max(4.2, 1.6 + 0.25 * table["label"].nunique()))
    close = 0.02 * (table["score"].max() - table["score"].min())
    points, methods = list[tuple[float, float]](), []
    for (label, method, percent), rows in table.sort_values("percent", kind="stable").groupby(
        ["label", "method", "percent"], sort=False, dropna=False
    ):
        seeds = rows.groupby("seed")["score"].mean()
        if percent == 0:
            ax.axhline(seeds.mean(), color=colour(method), ls="--" if method == "head" else ":", label=label)
            continue
        if "memory_mb" in rows:
            area = 2200 * rows["memory_mb"].mean() / table["memory_mb"].max()
            ax.scatter(percent, seeds.mean(), s=area, color=colour(method), alpha=0.13, lw=0)
        ax.vlines(percent, seeds.min(), seeds.max(), color=colour(method), lw=1.2)
        face, edge = ("white", colour(method)) if method in methods else (colour(method), "white")
        style = {"fc": face, "ec": edge, "marker": marker(method), "lw": 0.8}
        covers_another = any(x == percent and abs(y - seeds.mean()) < close for x, y in points)
        style["s"] = 25 if covers_another else 80
        ax.scatter(percent, seeds.mean(), label=f"{label} ({percent:.3g}%)", zorder=3, **style)
        points.append((percent, seeds.mean()))
        methods.append(method)
    x, y = np.array(points).reshape(-1, 2).T
    ax.step(
        x, np.maximum.accumulate(y), where="post", color=GREY, lw=0.8, label="Pareto front: the best up to this size"
    )
    if "memory_mb" in table:
        bubble = f"area: training memory, up to {table['memory_mb'].max():,.0f} MB"
        ax.scatter([], [], s=200, color=GREY, alpha=0.2, lw=0, label=bubble)
    ax.set(
        xscale="log",
        xlabel="parameters stored for each task, as a share of the backbone",
        ylabel=metric_title(table),
    )
    plain_log_ticks(ax.xaxis, "%")
    ax.margins(x=0.08, y=0.12)
    legend_beside(ax)
    return figure


@themed
def bars(table: pd.DataFrame, value: str, *, title: str, log: bool = False, form: str = "{:,.0f}") -> Figure:
    """Draw a bar for each row, named by `label` and coloured by `method`. The column `value` also names the axis."""
    figure, (ax,) = canvas(title, 7.5, 1.5 + 0.32 * len(table))
    drawn = ax.barh(range(len(table)), table[value], color=[colour(m) for m in table["method"]], height=0.65, log=log)
    ax.bar_label(drawn, [form.format(v) for v in table[value]], padding=4, size=9)
    ax.set_yticks(range(len(table)), table["label"])
    ax.invert_yaxis()
    ax.use_sticky_edges = bool((table[value] >= 0).all())
    ax.margins(x=0.18)
    ax.set_xlabel(f"{value} (log scale)" if log else value)
    ax.grid(axis="y", visible=False)
    if log:
        plain_log_ticks(ax.xaxis)
    return figure
