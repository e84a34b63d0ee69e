"""Tables of numbers as figures, so that they are drawn, captioned and saved like the rest."""

import pandas as pd
from matplotlib.figure import Figure

from peftlab.plots.theme import GREY, INK, PALE, canvas, themed

CHARACTER = 0.085  # inches


@themed
def text_table(cells: pd.DataFrame, *, title: str, note: str = "") -> Figure:
    """A table of strings under its index and columns. A cell's second line is grey, and a leading * makes it bold."""
    grid = [["", *map(str, cells.columns)], *([str(name), *row] for name, row in cells.fillna("").iterrows())]
    longest = [max(len(line) for text in column for line in text.split("\n")) for column in zip(*grid, strict=True)]
    widths = pd.Series(longest) * CHARACTER + 0.22
    heights = pd.Series([0.44 if any("\n" in text for text in row) else 0.29 for row in grid])
    figure, (ax,) = canvas(title, max(7.5, widths.sum()), heights.sum() + 0.95 + 0.25 * bool(note))
    xs, tops = widths.cumsum() - widths / 2, heights.cumsum() - heights
    for i, row in enumerate(grid):
        ax.axhline(tops[i] + heights[i], color=PALE if i else INK, lw=0.8)
        for j, text in enumerate(row):
            first, _, second = text.partition("\n")
            bold = i == 0 or first.startswith("*")
            place = {"x": xs[j] if j else 0, "ha": "center" if j else "left", "va": "center"}
            ax.text(y=tops[i] + 0.15, s=first.removeprefix("*"), size=9.5, weight="bold" if bold else None, **place)
            ax.text(y=tops[i] + 0.33, s=second, size=8.5, color=GREY, **place)
    ax.set(xlim=(0, widths.sum()), ylim=(heights.sum() + 0.02, 0))
    ax.set_title(note, size=9, color=GREY)
    ax.axis("off")
    return figure


def _cell(runs: pd.DataFrame, best: float) -> str:
    mean, published = runs["score"].mean(), runs["published"].mean() if "published" in runs else float("nan")
    spread = f" ±{runs['score'].std():.1f}" if len(runs) > 1 else ""
    return f"{'*' * int(mean == best)}{mean:.1f}{spread}" + (f"\n{published:.1f}" if pd.notna(published) else "")


def score_table(table: pd.DataFrame, *, title: str, more: pd.DataFrame | None = None) -> Figure:
    """`Results.table()` as mean ± standard deviation over seeds, with `published` beneath if it has that column.

    A run has failed if it does not beat the best constant answer. `more` holds further columns, by label.
    """
    labels, cells = table.sort_index()["label"].unique(), {}
    for (task, size), runs in table.groupby(["task", "train_size"], sort=False):
        best = runs.groupby("label")["score"].apply(pd.Series.mean).max()
        cells[f"{task}\n{size:,} rows"] = {label: _cell(seeds, best) for label, seeds in runs.groupby("label")}
    failed = (~table["beats_constant"].astype(bool)).groupby(table["label"])
    cells["failed\nruns"] = {label: f"{runs.sum()} of {len(runs)}" for label, runs in failed}
    grid = pd.DataFrame(cells).reindex(labels)
    grid = grid if more is None else grid.join(more)
    if grid.shape[1] > 9:  # too wide for a page
        grid = grid.rename(index=lambda label: label.replace(" ", "\n", 1)).T
    note = "mean ± standard deviation over seeds; the best mean in bold"
    return text_table(grid, title=title, note=note + "; published in grey" * ("published" in table))
