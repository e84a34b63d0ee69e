"""Reading a column of labels, written as people write them, as classes or as numbers."""

import math
import re
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.userdata.hints import Hints, option, shown, tidy

NUMBER = re.compile(r"[+-]?(?:\d{1,3}(?:[.,' ]\d{3})+(?:[.,]\d+)?|\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
# These mean a missing value only in a column of numbers. In other columns they are classes.
MISSING = {"na", "n/a", "nan", "null", "none", "-", "?", "."}
FORMULA_ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
UNIT = re.compile(r"^[$€£¥] ?(?=[\d.,+-]+$)|(?<=\d) ?[%$€£¥]$")
# This maps full-width characters and the Unicode minus sign to ASCII.
TO_ASCII = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}
MAX_INTEGER_CLASSES = 10  # A column of whole numbers with at most this many distinct values is read as classes.


def as_text(cell: Any) -> str:
    """Return a cell as it was typed, or "" if it is empty or holds a spreadsheet error."""
    if isinstance(cell, str):
        return "" if cell in FORMULA_ERRORS else cell
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if not pd.api.types.is_scalar(cell):
        raise PeftlabError(f"A cell holds a list or record ({shown([cell])}). Choose columns with one value a row.")
    return "" if pd.isna(cell) else str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def normalised_label(cell: Any) -> str:
    """Return a label as text without stray spaces. A whole number such as 1.0 becomes 1."""
    text = tidy(as_text(cell)).translate(TO_ASCII)
    return re.sub(r"^\+?(-?\d+)[.,](?:0{1,2}|0{4,})$", r"\1", text)


def read_labels(cells: pd.Series, hints: Hints, names: list[str] | None, semicolons: bool) -> tuple[pd.Series, tuple]:
    """Return each row's class number or value (NaN if it has none), and the class names (empty for regression)."""
    written = cells.map(as_text)
    # `set` is used because `unique` in pandas 2 stops reading a string at a NUL character.
    texts = written.map({text: normalised_label(text) for text in set(written)})
    if names:  # The data set has class numbers already, and -1 means that a label is withheld.
        known = {str(n): n for n in range(len(names))} | {name: n for n, name in enumerate(names)}
        return texts.map(known), tuple(names)
    if hints.kind == "regression":
        texts = texts.map({text: UNIT.sub("", text) for text in set(texts)})
    distinct = [text for text in texts.unique() if text and text.casefold() not in MISSING]
    words = [text for text in distinct if not NUMBER.fullmatch(text) or len(text) > 100]
    numbers = set(distinct) - set(words)
    amounts = len(numbers) > len(words) and (
        len(numbers) > MAX_INTEGER_CLASSES or any(re.search("[.,]", text) for text in numbers)
    )
    if hints.kind == "classification" or (words and not hints.kind and not amounts):
        return _classes(texts)
    if words:
        row = texts.index[texts == words[0]][0]
        raise PeftlabError(
            f"Row {row} has {shown(words[:1])} among the numbers of {cells.name!r}. Mend it, "
            f"or give {option('kind', 'classification')}."
        )
    typed = not all(isinstance(cell, str) for cell in cells if as_text(cell))
    mark = hints.decimal or _decimal_mark(distinct, str(cells.name), semicolons and not typed)
    values = texts.map({text: _number(text, mark) for text in distinct}).astype(float)
    if (hints.kind or _kind(values.dropna(), str(cells.name))) == "classification":
        codes = {text for text in distinct if text.isdecimal()}  # As codes, 01 and 1 are two different classes.
        return _classes(
            texts.where(values.notna(), "") if len({*map(int, codes)}) < len(codes) else values.map(as_text)
        )
    return values, ()


def _classes(texts: pd.Series) -> tuple[pd.Series, tuple[str, ...]]:
    """Number the classes. Spellings that differ only in case are one class, named by its most frequent spelling."""
    names: dict[str, str] = {}
    for text in texts[texts != ""].value_counts(sort=False).sort_values(ascending=False, kind="stable").index:
        names.setdefault(text.casefold(), text)
    order = sorted(names, key=lambda text: (float(text) if re.fullmatch(r"-?\d+", text) else math.inf, text))
    return texts.map(str.casefold).map({text: n for n, text in enumerate(order)}), tuple(map(names.__getitem__, order))


def _decimal_mark(texts: list[str], column: str, semicolons: bool) -> str:
    """Return the decimal mark, "point" or "comma". Values such as 1,5 and 1.234,5 decide it, but 1,234 does not."""
    votes: dict[str, str] = {}
    for text in texts:
        marks = re.findall(r"[.,]", text)
        if marks and marks.count(marks[-1]) > 1:
            votes.setdefault("comma" if marks[-1] == "." else "point", text)
        elif marks and not re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", text):
            votes.setdefault("point" if marks[-1] == "." else "comma", text)
    if len(votes) > 1:
        raise PeftlabError(f"{column!r} has both decimal marks, as in {shown(votes.values())}. Write them alike.")
    doubtful = [text for text in texts if "," in text or (semicolons and "." in text)]
    if not votes and doubtful:
        raise PeftlabError(
            f"In {column!r}, {shown(doubtful[:1])} could have a decimal mark or a thousands mark. "
            f"Give {option('decimal', 'point')} or {option('decimal', 'comma')}."
        )
    return next(iter(votes), "point")


def _number(text: str, mark: str) -> float:
    decimal, thousands = ".," if mark == "point" else ",."
    whole, _, fraction = text.partition(decimal)
    grouped = thousands not in whole or re.fullmatch(r"[+-]?\d{1,3}(\D\d{3})+", whole)
    if not grouped or re.search("[.,' ]", fraction):
        raise PeftlabError(
            f"{text!r} is no number with a decimal {mark}. Mend it, or change {option('decimal', mark)}."
        )
    value = float(re.sub("[.,' ]", "", whole) + ("." + fraction if fraction else ""))
    if abs(value) > 1e100:
        raise PeftlabError(f"{text!r} is too large to learn. Mend it, or give {option('kind', 'classification')}.")
    return value


def _kind(values: pd.Series, column: str) -> str:
    count = values.nunique()
    if count <= 2 or ((values % 1 == 0).all() and count <= MAX_INTEGER_CLASSES):
        return "classification"
    if (values % 1 == 0).all() and values.min() in (0, 1) and values.max() - values.min() + 1 == count:
        raise PeftlabError(
            f"{column!r} holds the whole numbers from {values.min():.0f} to {values.max():.0f}, which could be classes "
            f"or amounts. Give {option('kind', 'classification')} or {option('kind', 'regression')}."
        )
    return "regression"
