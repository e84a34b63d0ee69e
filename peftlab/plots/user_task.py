"""Figures for a user's own task: an overview of the data, a ranking of the methods, and a model's mistakes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from peftlab.plots.theme import (
    GREY,
    INK,
    canvas,
    colour,
    drawable,
    legend_beside,
    marker,
    metric_title,
    plain_log_ticks,
    themed,
)

BLUE, MAX_CLASSES = "#0072B2", 12  # At most this many classes are named. The rarer ones are shown together.


def _short(name: Any) -> str:
    text = str(name)  # Long names often differ only at their ends, so it is the middle that is left out.
    return drawable(text if len(text) <= 28 else f"{text[:13]}…{text[-14:]}")


@themed
def data_overview(reading: Any, tokens: pd.Series, *, max_length: int = 128) -> Figure:
    """Draw the distributions of the labels in `reading`, which `inspect` returns, and of the lengths in `tokens`."""
    figure, (left, right) = canvas(f"{reading.rows:,} rows, as they were read", 9, 3.4, 1, 2)
    if reading.classes:
        counts = pd.Series(reading.labels).sort_values(ascending=False, kind="stable")
        bars = left.barh(range(len(counts[:MAX_CLASSES])), counts[:MAX_CLASSES], color=BLUE, height=0.65)
        left.bar_label(bars, [f"{count:,}" for count in counts[:MAX_CLASSES]], padding=3, size=9)
        left.set_yticks(range(len(counts[:MAX_CLASSES])), list(map(_short, counts.index[:MAX_CLASSES])))
        left.set(xlabel="rows", title="Labels" + f": the commonest of {len(counts)}" * (len(counts) > MAX_CLASSES))
        left.invert_yaxis()
        left.margins(x=0.15)
        left.grid(axis="y", visible=False)
    elif reading.has_replies:
        left.hist(reading.answers.str.split().map(len), bins=25, color=BLUE)
        left.set(xlabel="words", ylabel="rows", title="Replies")
    else:
        left.hist(reading.answers, bins=25, color=BLUE)
        left.set(xlabel=_short(reading.label_column), ylabel="rows", title="Labels")
    top = int(min(tokens.max(), 4 * max_length))
    right.hist(tokens.clip(upper=top), bins=np.arange(0, top + 2 + top // 30, 1 + top // 30), color=BLUE)
    cut = (tokens > max_length).sum()
    if cut:
        right.axvline(max_length, color=INK, ls=":")
    right.set(xlabel="tokens", ylabel="rows", title=f"Lengths: {cut:,} will be cut at {max_length}")
    return figure


@themed
def standings(table: pd.DataFrame, *, title: str = "What each method scores, and what it costs") -> Figure:
    """Draw each score of `Contest.table()`, with its 95% interval, against parameters, time and checkpoint size."""
    costs = {"stored": "parameters, beside the head", "training_seconds": "seconds of training"}
    costs |= {"checkpoint_mb": "checkpoint, MB"}
    figure, axes = canvas(title, 9.5, 3.8, 1, 3, sharey=True)
    for ax, (column, name) in zip(axes, costs.items(), strict=True):
        for i, row in enumerate(table.to_dict("records")):
            method = row["method"] if colour(row["method"]) != GREY else "own"
            look = {"color": colour(method), "marker": marker(method), "label": _short(row["label"])}
            if not row[column]:  # Training only the head adds no parameters, and a log axis has no zero.
                ax.axhline(row["score"], color=look["color"], ls="--", lw=1)
                continue
            ax.vlines(
                row[column], max(min(0, row["score"]), row["low"]), min(100, row["high"]), color=look["color"], lw=1.5
            )
            hollow = method in list(table["method"][:i])
            ax.scatter(row[column], row["score"], s=60, zorder=3, **look, **({"fc": "white"} if hollow else {}))
        ax.set(xlabel=name, xscale="linear" if column == "training_seconds" else "log")
        ax.margins(x=0.15)
    axes[1].set_xlim(left=0)
    for ax in axes[::2]:  # Only powers of ten are labelled, so an axis must include two of them.
        low, high = np.log10(ax.get_xlim())
        if np.floor(high) - np.ceil(low) < 1:
            ax.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))
    axes[0].xaxis.set_major_formatter(EngFormatter(sep=""))
    axes[0].xaxis.set_minor_formatter(NullFormatter())
    plain_log_ticks(axes[2].xaxis)
    axes[0].set_ylabel(f"{metric_title(table)}, with its 95% interval")
    legend_beside(axes[-1])
    return figure


@themed
def confusion(predictions: pd.DataFrame, *, title: str = "Truth against prediction") -> Figure:
    """Draw the column `truth` against `prediction`: a confusion matrix for classes, or a scatter plot for values."""
    truth, said = predictions["truth"], predictions["prediction"]
    figure, (ax,) = canvas(title, 7, 4.6)
    ax.set(xlabel="prediction", ylabel="truth")
    if truth.dtype.kind == "f":
        ax.scatter(said, truth, s=12, color=BLUE, alpha=0.5, lw=0)
        ax.axline((truth.mean(), truth.mean()), slope=1, color=GREY, lw=1)
        return figure
    names = sorted(truth.value_counts().index[:MAX_CLASSES])
    rows, columns = (side.map({name: n for n, name in enumerate(names)}).fillna(len(names)) for side in (truth, said))
    counts = np.zeros((int(rows.max()) + 1, int(max(rows.max(), columns.max())) + 1), dtype=int)
    np.add.at(counts, (rows.astype(int), columns.astype(int)), 1)
    shares = counts / counts.sum(axis=1, keepdims=True)
    image = ax.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (i, j), count in np.ndenumerate(counts):
        shade = "white" if shares[i, j] > 0.55 else INK if count else GREY
        ax.text(j, i, f"{count:,}", ha="center", va="center", color=shade, size=9)
    shown = [*map(_short, names), "(other)"]
    ax.set_yticks(range(counts.shape[0]), shown[: counts.shape[0]])
    ax.set_xticks(range(counts.shape[1]), shown[: counts.shape[1]], rotation=30, ha="right", rotation_mode="anchor")
    ax.grid(visible=False)
    figure.colorbar(image, label="percent of the true class")
    return figure
