"""Tables of numbers as figures, so that they are drawn, captioned and saved like the rest."""

import html
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from peftlab.plots.theme import GREY, INK, PALE, canvas, themed

CHARACTER = 0.085  # This is the width of one character, in inches.


@themed
def text_table(cells: pd.DataFrame, *, title: str, note: str = "") -> Figure:
    """Draw a table of strings with its index and columns. A cell's second line is grey, and a leading * means bold."""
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
    # A notebook shows these as a real table, and `peftlab figures` writes them as LaTeX and as CSV.
    vars(figure).update(cells=cells, note=note, plotted={"cells": _one_row_for_each(cells)})
    return figure


def _one_row_for_each(cells: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (" ".join(str(name).split()), " ".join(str(column).split()), *text.removeprefix("*").partition("\n")[::2])
        for name, row in cells.fillna("").iterrows()
        for column, text in row.items()
    ]
    return pd.DataFrame(rows, columns=["label", "column", "value", "second_line"])


def as_html(figure: Any) -> str:
    """Return a figure that `text_table` drew as an HTML table, with its title, its note and its source."""

    def cell(text: str) -> str:
        first, _, second = html.escape(text).partition("\n")
        first = f"<b>{first[1:]}</b>" if first.startswith("*") else first
        return f'<td>{first}<br><span style="color: grey">{second}</span></td>' if second else f"<td>{first}</td>"

    def heading(text: Any, scope: str) -> str:
        return f'<th scope="{scope}">{html.escape(str(text))}</th>'.replace("\n", "<br>" if scope == "col" else " ")

    cells = figure.cells.fillna("")
    head = "".join(heading(name, "col") for name in ["", *cells.columns])
    body = "".join(f"<tr>{heading(name, 'row')}{''.join(map(cell, row))}</tr>" for name, row in cells.iterrows())
    beneath = html.escape(". ".join(filter(None, [figure.note[:1].upper() + figure.note[1:], figure.get_supxlabel()])))
    table = (
        f"<caption>{html.escape(figure.get_suptitle())}</caption><thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
    )
    return f"<table>{table}</table><p><small>{beneath}</small></p>"


def _cell(runs: pd.DataFrame, best: float) -> str:
    mean, published = runs["score"].mean(), runs["published"].mean() if "published" in runs else float("nan")
    spread = f" ±{runs['score'].std():.1f}" if len(runs) > 1 else ""
    return f"{'*' * int(mean == best)}{mean:.1f}{spread}" + (f"\n{published:.1f}" if pd.notna(published) else "")


def score_table(table: pd.DataFrame, *, title: str, more: pd.DataFrame | None = None) -> Figure:
    """Draw `Results.table()` as mean ± standard deviation over seeds, with any `published` score beneath.

    A run has failed if it does not beat the best constant prediction. `more` holds further columns, indexed by label.
    """
    labels, cells = table.sort_index()["label"].unique(), {}
    for (task, size), runs in table.groupby(["task", "train_size"], sort=False):
        best = runs.groupby("label")["score"].apply(pd.Series.mean).max()
        cells[f"{task}\n{size:,} rows"] = {label: _cell(seeds, best) for label, seeds in runs.groupby("label")}
    failed = (~table["beats_constant"].astype(bool)).groupby(table["label"])
    cells["failed\nruns"] = {label: f"{runs.sum()} of {len(runs)}" for label, runs in failed}
    grid = pd.DataFrame(cells).reindex(labels)
    grid = grid if more is None else grid.join(more)
    if grid.shape[1] > 9:  # The table would be too wide for a page, so it is transposed.
        grid = grid.rename(index=lambda label: label.replace(" ", "\n", 1)).T
    note = "mean ± standard deviation over seeds; the best mean in bold"
    figure = text_table(grid, title=title, note=note + "; published in grey" * ("published" in table))
    vars(figure)["plotted"] = {"runs": table} | vars(figure)["plotted"]
    return figure
