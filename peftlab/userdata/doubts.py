"""Checks for signs that a user's rows were misread. Each sign leads to an error that asks the user, or to a note."""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.userdata.hints import USUAL_NAMES, Hints, key, option, shown
from peftlab.userdata.labels import NUMBER, UNIT, as_text, normalised_label

ONE_LABEL = "A task has one label for each text"


def refuse_a_row_as_header(name: str, table: pd.DataFrame, hints: Hints) -> None:
    """Raise an error if the supposed header looks like a row of data, because its cells resemble those below them."""
    if hints.label or not table.attrs.get("header_was_guessed"):
        return
    sample = table[:1000].to_numpy().T
    repeats = {
        column: [normalised_label(cell).casefold() for cell in cells].count(normalised_label(column).casefold())
        for column, cells in zip(table.columns, sample, strict=True)
    }
    if any(key(column) in USUAL_NAMES and count < 2 for column, count in repeats.items()):
        return
    numbered = list(table.columns) == [str(n) for n in range(table.shape[1])]  # These are pandas' default names.
    # Only CSV and TSV tables have this attribute. In a workbook, a number in the header may be a year.
    has_a_number = "semicolons" in table.attrs and any(map(NUMBER.fullmatch, table.columns))
    if any(repeats.values()) or (has_a_number and not numbered):
        raise PeftlabError(
            f"{name} seems to have no header: its first line holds {shown(table.columns, 3)}. "
            f"Give {option('header', '0')}, or the number of the header's line."
        )


def one_label_each(cells: pd.Series, hints: Hints) -> pd.Series:
    """Return the labels, unwrapping the one-item lists that annotation software writes. Refuse longer lists."""

    def single(cell: Any) -> Any:
        if not isinstance(cell, list | tuple | np.ndarray):
            return cell
        if len(cell) > 1:
            raise PeftlabError(f"{cells.name!r} has several labels in a cell ({shown(cell)}). {ONE_LABEL}: keep one.")
        return next(iter(cell), None)

    cells = pd.Series([single(cell) for cell in cells], cells.index, object, cells.name)
    if not (hints.kind or hints.decimal) and (example := _list_of_numbers({as_text(cell).strip() for cell in cells})):
        raise PeftlabError(
            f"{cells.name!r} seems to have several labels in a cell, as in {example!r}. {ONE_LABEL}: keep one. "
            f"If these are numbers, give {option('decimal', 'comma')}."
        )
    return cells


def _list_of_numbers(texts: set[str]) -> str | None:
    """Return one of `texts` that seems to be a list of numbers, or None.

    "1,2" could also be a decimal. It counts as a list if the same few numbers keep being combined, and no number is
    combined with itself.
    """
    lists = {text: re.split(", ?", text) for text in sorted(texts) if re.fullmatch(r"\d{1,2}(, ?\d{1,2})+", text)}
    uses = Counter(number for numbers in lists.values() for number in numbers) + Counter(texts)
    if any(len(set(numbers)) < len(numbers) for numbers in lists.values()):
        return None
    endings = {numbers[-1] for numbers in lists.values()}  # Decimals such as 1,5 and 2,5 all have the same ending.
    recombined = len(endings) > 1 and all(uses[number] > 1 for numbers in lists.values() for number in numbers)
    return next((text for text, numbers in lists.items() if recombined or len(numbers) > 2), None)


def label_notes(cells: pd.Series, answers: pd.Series, classes: tuple[str, ...], hints: Hints) -> list[str]:
    """Return a note for each way in which the labels may have been read differently than the user meant."""
    column = repr(cells.name)
    if not classes:
        whole = not hints.kind and (answers.dropna() % 1 == 0).all()
        note = f"The whole numbers in {column} are read as amounts. If they are codes, give "
        return [note + option("kind", "classification") + "."] if whole else []

    spellings = defaultdict(list)
    for text, answer in dict(zip(cells.map(as_text).str.strip(), answers.tolist(), strict=True)).items():
        spellings[answer].append(text)
    merged = [texts for answer, texts in spellings.items() if len(texts) > 1 and not pd.isna(answer)]
    notes = [f"{shown(texts, 4)} are read as one class." for texts in merged[:5]]
    if len(merged) > 5:
        notes.append(f"Spellings are merged in {len(merged) - 5:,} more classes.")
    if not hints.kind and len(classes) > 2 and sum(bool(UNIT.search(name)) for name in classes) > len(classes) / 2:
        notes.append(
            f"Each value in {column}, such as {shown(classes[:1])}, is read as a class. "
            f"If they are amounts, give {option('kind', 'regression')}."
        )
    known = set(classes)
    if twins := [name for name in classes if name[-1:] in ".!," and name[:-1] in known]:
        notes.append(f"{shown([twins[0], twins[0][:-1]])} are read as two classes. If they are one, spell them alike.")
    if lists := [name for name in classes if _joins_labels(name, known)]:
        notes.append(
            f"{column} seems to have several labels in a cell, as in {shown(lists, 2)}. Each is read as a class."
        )
    return notes


def _joins_labels(name: str, classes: set[str]) -> bool:
    """Return whether a class name seems to hold several labels: it is written as a list, or a part of it is a class."""
    parts = re.split(r" ?[,;|#+] ?", name)
    return len(parts) > 1 and (name.startswith(("[", "{")) or len(classes.intersection(parts)) > 0)
