"""Turning the inputs of a prediction into a table with the task's text columns."""

import os
import unicodedata
import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.tasks.task import NUMBERED, TaskInfo
from peftlab.userdata.columns import find_column
from peftlab.userdata.hints import MAX_CHARACTERS, PredictionHints, encodable, option, shown, tidy
from peftlab.userdata.labels import as_text, normalised_label
from peftlab.userdata.replies import prompt_columns, prompts_in
from peftlab.userdata.sources import open_table


def text_table(inputs: Any, columns: tuple[str, ...]) -> pd.DataFrame:
    """Return the text columns of a text, a list of texts or of tuples of texts, a table, a data set or a `Path`."""
    if _is_file_or_data_set(inputs):
        return pick_texts(open_table(inputs, PredictionHints(text=columns)).tables["train"], columns).map(as_text)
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
            _check_length(value)
    return table


def prompt_table(inputs: Any, info: TaskInfo, given: Sequence[str] = ()) -> pd.DataFrame:
    """Return the prompts of a table, a data set or a `Path`, or of a list of texts or of chats, as one column."""
    if _is_file_or_data_set(inputs):
        inputs = open_table(inputs, PredictionHints()).tables["train"]
    elif not isinstance(inputs, pd.DataFrame):
        rows = [inputs] if isinstance(inputs, str) else list(inputs)
        if rows and isinstance(rows[0], dict):  # These are the messages of one chat, or the rows of a file.
            inputs = pd.DataFrame({"prompt": [rows]} if "role" in rows[0] else rows)
        else:
            inputs = pd.DataFrame({"prompt": pd.Series(rows, dtype=object)})
    prompts = prompts_in(inputs, prompt_columns(inputs, given, preferred=info.prompt_columns))
    return prompts.to_frame("prompt").reset_index(drop=True)


def _is_file_or_data_set(inputs: Any) -> bool:
    return isinstance(inputs, os.PathLike) or (hasattr(inputs, "features") and not isinstance(inputs, pd.DataFrame))


def with_class_numbers(rows: pd.DataFrame, info: TaskInfo) -> pd.DataFrame:
    """Convert the labels of `rows` to the class numbers or values that a task stores.

    A label means what it did in training: it is the name of a class, or a number.
    """
    labels = rows["label"]
    if info.kind == "generation" or (rows.attrs.get(NUMBERED) and pd.api.types.is_numeric_dtype(labels)):
        return rows
    if not info.labels:
        found = pd.to_numeric(labels, errors="coerce")
    else:
        numbers = {normalised_label(name).casefold(): number for number, name in enumerate(info.labels)}
        texts = labels.astype(object).map(lambda label: normalised_label(label).casefold())
        found = texts.map(lambda text: numbers.get(text, numbers.get(text.lstrip("0") or text[:1]))).astype(float)
        if found.isna().any() and pd.api.types.is_numeric_dtype(labels) and labels.isin(range(len(numbers))).all():
            if found.notna().any():
                warnings.warn(f"The labels are taken as positions among {shown(info.labels)}, from 0.", stacklevel=4)
            found = labels
    if found.isna().any():
        known = f"Use one of {shown(info.labels)}" if info.labels else "Give a number"
        raise PeftlabError(f"A row has the label {shown(labels[found.isna()][:1])}. {known}, or remove the row.")
    rows = rows.assign(label=found.astype(int if info.labels else float))
    rows.attrs[NUMBERED] = True
    return rows


def _check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise PeftlabError(
            f"The text {shown([text])} has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. "
            "Shorten it: a model reads only its first few thousand."
        )


def pick_texts(table: pd.DataFrame, columns: tuple[str, ...], given: Sequence[str] = ()) -> pd.DataFrame:
    """Return the task's text `columns` from a table, in which they may have the `given` names instead.

    If the task has a single text column, a column named "text" is accepted too.
    """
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
    """Normalise a user's texts, so that they are the same however the file was saved. A missing text becomes ""."""

    def clean(cell: Any) -> str:
        text = as_text(cell).replace("\0", "").replace("\xa0", " ").strip()
        _check_length(text)
        if not text.isascii():
            text = unicodedata.normalize("NFC", encodable(text))
        return text.replace("\r\n", "\n").replace("\r", "\n")

    cleaned = {name: [clean(cell) for cell in table.iloc[:, i].tolist()] for i, name in enumerate(columns)}
    return pd.DataFrame(cleaned, index=table.index, dtype=object)
