"""Plots of differences in score: between two methods, in the papers' claims, and on removing a part."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from peftlab.plots.theme import CATEGORIES, GREY, INK, canvas, legend_beside, themed
from peftlab.results.claim import POINTS
from peftlab.results.runs import Results
from peftlab.results.statistics import CONTRADICTED, SUPPORTED, written_interval


@themed
def paired_differences(runs: Results, label: str, rivals: Sequence[str], *, title: str) -> Figure:
    """Draw one method's score minus each rival's, with a dot for each seed and the interval of `Results.compare`."""
    figure, (ax,) = canvas(title, 8.5, 1.8 + 0.6 * len(rivals))
    for y, rival in enumerate(rivals):
        found = runs.compare(label, rival)
        scores = runs.only(label, rival).table().pivot_table("score", ["seed", "task", "train_size"], "label")
        by_seed = (scores[label] - scores[rival]).dropna().unstack(["task", "train_size"]).dropna().mean(axis=1)
        ax.scatter(by_seed, [y + 0.2] * len(by_seed), s=16, color=GREY, alpha=0.7, lw=0)
        ax.scatter(found.effect, y, s=50, color=INK, zorder=3)
        text = f"{found.effect:+.1f}"
        if found.low is not None and found.high is not None:
            ax.hlines(y, found.low, found.high, color=INK, lw=2.5)
            text += f" ({written_interval(found.low, found.high)})"
        ax.text(1.02, y, text, transform=ax.get_yaxis_transform(), va="center", size=9.5)
    ax.plot([], [], "o", color=GREY, ms=4, label="one seed")
    ax.plot([], [], "o-", color=INK, lw=2.5, label="the mean, with its 95% interval")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0.2)
    ax.axvline(0, color=INK, lw=0.8)
    ax.set_yticks(range(len(rivals)), [f"minus {rival}" for rival in rivals])
    ax.set(ylim=(len(rivals) - 0.4, -0.5), xlabel=f"{label}'s lead, in points")
    ax.grid(axis="y", visible=False)
    return figure


@themed
def verdicts(claims: pd.DataFrame, *, title: str = "The paper's claims, tested") -> Figure:
    """Draw our effects from `results.claims()`, with their 95% intervals, beside the published effects.

    Each unit of measurement gets its own axis. A claim of "as good as" has a dotted line at the loss that it allows.
    """
    units = claims.groupby(claims["unit"] if "unit" in claims else [POINTS] * len(claims), sort=False)
    height = 1.3 + 0.65 * len(units) + (0.6 if len(claims) < 6 else 0.45) * len(claims)
    figure, axes = canvas(title, 9, height, len(units), height_ratios=units.size().tolist())
    for ax, (unit, rows) in zip(axes, units, strict=True):
        _draw_claims(ax, rows)
        ax.set_xlabel(unit)
    axes[0].plot([], [], "o-", color=GREY, lw=2.5, label="ours, with its 95% interval")
    axes[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0.2)
    return figure


def _draw_claims(ax: Any, claims: pd.DataFrame) -> None:
    for y, claim in enumerate(claims.to_dict("records")):
        shade = {SUPPORTED: "#0072B2", CONTRADICTED: "#D55E00"}.get(claim["verdict"], GREY)
        if pd.notna(claim["low"]):
            ax.hlines(y, claim["low"], claim["high"], color=shade, lw=2.5)
        if pd.notna(claim["effect"]):
            ax.scatter(claim["effect"], y, color=shade, s=50, zorder=3)
        verdict = claim["verdict"].replace(" at this scale", "\n(one seed)" if claim.get("seeds") == 1 else "")
        if pd.notna(claim["low"]) and math.isclose(claim["low"], claim["high"]):  # A count is the same for every seed.
            verdict += f"\n{claim['low']:+.1f}"
        elif pd.notna(claim["low"]):
            verdict += f"\n{written_interval(claim['low'], claim['high'])}"
        ax.text(1.02, y, verdict, transform=ax.get_yaxis_transform(), va="center", color=shade, size=9.5)
    ys = range(len(claims))
    if (published := claims["published"].astype(float)).notna().any():
        ax.scatter(published, ys, marker="|", s=220, color=INK, label="published", zorder=4)
    if "published_here" in claims and (here := claims["published_here"].astype(float)).notna().any():
        ax.scatter(here, ys, marker="d", s=45, fc="none", ec=INK, label="published, on our tasks", zorder=4)
    if "threshold" in claims and (margins := claims["threshold"].where(claims["threshold"] < 0)).notna().any():
        tops, bottoms = [y - 0.4 for y in ys], [y + 0.4 for y in ys]
        ax.vlines(margins, tops, bottoms, color=INK, lw=1, ls=":", label="the loss allowed")
    ax.axvline(0, color=GREY, lw=0.8)
    ax.set_yticks(ys, [text.replace(" (published", "\n(published") for text in claims["claim"]], size=9.5)
    ax.set_ylim(len(claims) - 0.5, -0.5)


@themed
def weight_against_effect(table: pd.DataFrame, x: str, y: str, *, title: str) -> Figure:
    """Draw the weight on each `part` against the cost of removing that part, with a panel for each `task`."""
    tasks, parts = table.groupby("task", sort=False), list(table["part"].unique())
    figure, axes = canvas(title, max(7.5, 1.6 + 2.5 * len(tasks)), 3.5, 1, len(tasks), sharex=True)
    for ax, (task, rows) in zip(axes, tasks, strict=True):
        draw_points(ax, rows, x, y, {part: CATEGORIES[i % len(CATEGORIES)] for i, part in enumerate(parts)})
        ax.set(title=f"on {task}", xlabel=x)
    axes[0].set_ylabel(y)
    legend_beside(axes[-1], title="removed")
    return figure


def draw_points(ax: Any, rows: pd.DataFrame, x: str, y: str, looks: dict[str, tuple[str, str]]) -> None:
    """Draw each `part` with its own colour and marker. The markers are hollow, since those of unused parts overlap."""
    for part, (shade, shape) in looks.items():
        points, size = rows[rows["part"] == part], 90 if len(rows) < 20 else 35
        ax.scatter(points[x], points[y], s=size, marker=shape, label=part, fc="none", ec=shade, lw=1.5, zorder=3)
    ax.axhline(0, color=GREY, lw=0.8)
    ax.margins(0.12)
