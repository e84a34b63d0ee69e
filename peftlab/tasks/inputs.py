"""New rows to predict on, as a table with the task's text columns."""

import os
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.tasks.own.columns import find_column
from peftlab.tasks.own.hints import Hints, option, tidy
from peftlab.tasks.own.labels import as_text
from peftlab.tasks.own.sources import open_table


def text_table(inputs: Any, columns: tuple[str, ...]) -> pd.DataFrame:
    """From a text, a list of texts or of tuples of texts, a table, a data set or a `Path`."""
    if isinstance(inputs, os.PathLike) or (hasattr(inputs, "features") and not isinstance(inputs, pd.DataFrame)):
        return pick_texts(open_table(inputs, Hints(text=columns)).tables["train"], columns).map(as_text)
    if not isinstance(inputs, pd.DataFrame):
        rows = [[row] if isinstance(row, str) else row for row in ([inputs] if isinstance(inputs, str) else inputs)]
        if not all(isinstance(row, list | tuple) and len(row) == len(columns) for row in rows):
            raise PeftlabError(
                f"Each row needs {len(columns)} text(s): {', '.join(columns)}. Pass a list of such rows."
            )
        inputs = pd.DataFrame(rows, columns=list(columns), dtype=object)
    table = pick_texts(inputs, columns)
    for column in columns:
        for number, value in enumerate(table[column], 1):
            if not isinstance(value, str):
                raise PeftlabError(f"Row {number} has {value!r} for {column}. Give it a text, or remove the row.")
    return table


def pick_texts(table: pd.DataFrame, columns: tuple[str, ...], given: Sequence[str] = ()) -> pd.DataFrame:
    """The task's `columns`, which in this table may have the `given` names, or if there is one, "text"."""
    found = [find_column(table, name) for name in given or columns]
    if found == [None] and not given:
        found = [find_column(table, "text")]
    if None in found or len(found) != len(columns):
        raise PeftlabError(
            f"This run reads the column(s) {', '.join(columns)}, and the rows have: "
            f"{', '.join(tidy(name)[:40] for name in table.columns[:20]) or 'none'}. "
            f"Rename them, or give {option('text')} for each."
        )
    return table[found].set_axis(list(columns), axis=1).reset_index(drop=True)


def clean_texts(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """A user's texts, the same however their file was saved. A missing one is ""."""

    def clean(cell: Any) -> str:
        text = as_text(cell).replace("\0", "").replace("\xa0", " ").strip()
        if not text.isascii():  # half of an emoji, as a cut JSON string can hold, would stop a tokenizer
            text = unicodedata.normalize("NFC", re.sub("[\ud800-\udfff]", "\ufffd", text))
        return text.replace("\r\n", "\n").replace("\r", "\n")

    cleaned = {name: [clean(cell) for cell in table.iloc[:, i].tolist()] for i, name in enumerate(columns)}
    return pd.DataFrame(cleaned, index=table.index, dtype=object)
