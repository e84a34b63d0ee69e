"""Plots of how Compacter builds a matrix from Kronecker products, and of where its parameters are."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from peftlab.plots.theme import GREY, INK, canvas, colour, themed

DIGITS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def _matrix(ax: Any, values: np.ndarray, title: str, blocks: int = 1) -> None:
    limit = np.quantile(np.abs(values), 0.92) or 1  # A few large products would otherwise wash out the other colours.
    ax.imshow(values, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
    for k in range(1, blocks):
        ax.axhline(k * values.shape[0] / blocks - 0.5, color=INK, lw=0.7)
        ax.axvline(k * values.shape[1] / blocks - 0.5, color=INK, lw=0.7)
    ax.set(title=title, xticks=[], yticks=[])
    ax.spines[:].set_visible(True)


@themed
def kronecker(A: Any, B: Any, *, title: str = "W = Σ Aᵢ ⊗ Bᵢ") -> Figure:
    """Draw the first four terms Aᵢ ⊗ Bᵢ, the sum of all the terms, and the singular values of that sum.

    A has the shape (n, n, n), and B has the shape (n, rows, columns).
    """
    A, B = np.asarray(A), np.asarray(B)
    n, shown = len(A), min(len(A), 4)
    figure, (whole,) = canvas(title, 9, 5.6)
    whole.remove()
    grid = figure.add_gridspec(3, shown + 1, height_ratios=[1, 1, 2], width_ratios=[*[4 / shown] * shown, 2.4])
    terms = [np.kron(a, b) for a, b in zip(A, B, strict=True)]
    for i in range(shown):
        k = str(i + 1).translate(DIGITS)
        _matrix(figure.add_subplot(grid[0, i]), A[i], f"A{k}  {n}×{n}")
        _matrix(figure.add_subplot(grid[1, i]), B[i], f"B{k}  {B.shape[1]}×{B.shape[2]}")
        _matrix(figure.add_subplot(grid[2, i]), terms[i], f"A{k} ⊗ B{k}", n)
    W = np.sum(terms, axis=0)
    _matrix(figure.add_subplot(grid[:2, -1]), W, f"W, the sum of {n}:  {W.shape[0]}×{W.shape[1]}", n)
    ax, values = figure.add_subplot(grid[2, -1]), np.linalg.svd(W, compute_uv=False)
    ax.bar(range(1, len(values) + 1), values / values[0], color="#AA4499")
    rank = int((values > 20 * np.finfo(W.dtype).eps * values[0]).sum())
    ax.set(
        title=f"rank {rank} of at most {len(values)}",
        xlabel="singular value of W",
        ylabel="size (the largest is 1)",
    )
    ax.locator_params(axis="x", integer=True)
    return figure


@themed
def ledger(items: Mapping[str, int], *, backbone: int, title: str = "Where the parameters are") -> Figure:
    """Draw parameter counts as a waterfall chart, in which each bar starts where the one before it ends.

    `backbone` is the number of parameters of the pretrained model.
    """
    figure, (ax,) = canvas(title, 8, 1.7 + 0.36 * len(items))
    sizes, total = np.array([*items.values()]), sum(items.values())
    ax.barh(range(len(sizes)), sizes, left=sizes.cumsum() - sizes, color=colour("compacter"), height=0.62)
    ax.barh(len(sizes), total, color=GREY, height=0.62)
    notes = [f"{size:,} ({size / total:.0%})" for size in sizes] + [f"{total:,}: {total / backbone:.3%} of the model"]
    for y, (end, note) in enumerate(zip([*sizes.cumsum(), total], notes, strict=True)):
        ax.annotate(note, (end, y), xytext=(5, 0), textcoords="offset points", va="center", size=9)
    ax.set_yticks(range(len(sizes) + 1), [*items, "in all"])
    ax.set(xlim=(0, 1.6 * total), ylim=(len(sizes) + 0.5, -0.5), xlabel="parameters")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.grid(axis="y", visible=False)
    return figure
