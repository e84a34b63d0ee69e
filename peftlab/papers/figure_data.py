"""The numbers behind a stored figure as CSV, and a table as LaTeX."""

import re
from typing import Any

import pandas as pd

from peftlab.papers.paper_runs import Drawn
from peftlab.results.runs import KEYS
from peftlab.userdata.writing import as_csv

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$",
         "×": r"$\times$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", "→": r"$\rightarrow$",
         "–": "--", "·": r"$\cdot$", **{mark: f"\\{mark}" for mark in "&%$#_{}"}}  # fmt: skip


def csv_files(drawn: Drawn) -> dict[str, bytes]:
    """Return a CSV for each table that was plotted, by the end of its file's name. The first table's is ""."""
    runs = drawn.runs.table()
    tables = getattr(drawn.figure, "plotted", {})
    return {
        f"-{name}" if n else "": as_csv(_with_run_ids(table, runs)) for n, (name, table) in enumerate(tables.items())
    }


def _with_run_ids(table: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Add `run_ids`: those of the figure's runs that agree with a row in its label, task, size and seed.

    A column that the figure has renamed or averaged over does not narrow them down.
    """
    if "id" in table:
        return table.rename(columns={"id": "run_ids"})
    if "run_ids" in table:
        return table
    keys = [key for key in KEYS if key in table and table[key].isin(runs[key]).all()]
    ids = runs.assign(all=0).groupby(["all", *keys])["id"].agg(lambda ids: " ".join(dict.fromkeys(ids)))
    return table.assign(all=0).join(ids.rename("run_ids"), on=["all", *keys]).drop(columns="all")


def latex_table(drawn: Drawn) -> str:
    """Return a `table` environment that needs the package booktabs. A cell's second line follows it in brackets."""
    figure: Any = drawn.figure
    cells = figure.cells.fillna("")
    header = ["", *(_escaped(str(name).replace("\n", " ")) for name in cells.columns)]
    rows = [[_escaped(str(name).replace("\n", " ")), *map(_cell, row)] for name, row in cells.iterrows()]
    parts = figure.get_suptitle(), figure.note.replace("in grey", "in brackets"), drawn.source or drawn.runs.caption
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escaped('. '.join(filter(None, parts)))}}}",
        rf"\begin{{tabular}}{{l{'r' * cells.shape[1]}}}",
        r"\toprule",
        " & ".join(header) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _cell(text: str) -> str:
    first, _, second = text.partition("\n")
    first = rf"\textbf{{{_escaped(first[1:])}}}" if first.startswith("*") else _escaped(first)
    return f"{first} ({_escaped(second)})".strip() if second else first


def _escaped(text: str) -> str:
    return re.sub("|".join(map(re.escape, LATEX)), lambda found: LATEX[found[0]], text.replace("\n", " "))
