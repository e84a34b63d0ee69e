"""From the numbered lines of a CSV file or a sheet to a table: finding the header beneath any titles."""

from collections.abc import Iterable
from statistics import median_high
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.tasks.own.hints import USUAL_NAMES, Hints, check_size, key, option

Line = tuple[int, list[Any]]  # its number in the file, and its cells
TITLE_LINES, SAMPLE = 20, 200


def filled(cell: Any) -> bool:
    return cell is not None and (not isinstance(cell, str) or bool(cell.strip()))


def collect(name: str, lines: Iterable[Line]) -> list[Line]:
    """The lines that are not empty. A file past the limits is refused as soon as that shows."""
    kept, width = [], 0
    for line in lines:
        if any(line[1]) or 0 in line[1]:
            width = max(width, len(line[1]))
            kept.append(line)
            if len(kept) % 1000 == 0:
                check_size(name, rows=len(kept) - TITLE_LINES, columns=width)
    return kept


def names_in(cells: list[Any], hints: Hints) -> int:
    """How many cells look like a column's name. One that the user gave counts double."""
    keys = {key(cell) for cell in cells if isinstance(cell, str) and len(cell) < 200}
    given = {key(name) for name in (*hints.text, hints.label) if name}
    return len(keys & (USUAL_NAMES | given)) + len(keys & given)


def find_header(lines: list[Line], hints: Hints) -> int:
    """The header's place among `lines`: the first that is about as full as the rows, unless another has names."""
    if hints.header is not None:
        return next((i for i, (number, _) in enumerate(lines) if number >= hints.header), len(lines) - 1)
    counts = [sum(map(filled, cells)) for _, cells in lines[:SAMPLE]]
    usual = median_high(counts[len(counts) // 2 :])
    # A saved index column has no name.
    first = next(i for i, n in enumerate(counts) if n and 2 * (n + (not filled(lines[i][1][0]))) > usual)
    named = [names_in(cells, hints) for _, cells in lines[: max(TITLE_LINES, first + 1)]]
    best = named.index(max(named))
    return best if not named[first] and (named[best] >= 2 or (named[best] and best == 0 and usual == 1)) else first


def to_table(name: str, lines: list[Line], hints: Hints) -> pd.DataFrame:
    """The rows beneath the header, indexed by their lines in the file."""
    lines = [line for line in lines if any(map(filled, line[1]))]
    if not lines:
        raise PeftlabError(f"{name} is empty. It needs a header and some rows.")
    if hints.header == 0:
        names, body = [str(n + 1) for n in range(max(len(cells) for _, cells in lines))], lines
    else:
        place = find_header(lines, hints)
        names = lines[place][1]
        # Files that were joined repeat their header. In a single column it may just as well be a text.
        body = [line for line in lines[place + 1 :] if line[1] != names or len(names) == 1]
    width = len(names)
    check_size(name, rows=len(body), columns=width)
    for number, cells in body:
        if len(cells) > width and any(map(filled, cells[width:])):
            raise PeftlabError(
                f"Line {number} of {name} has {len(cells)} cells, and its header has {width}. Put that text in "
                f"quotation marks, or give {option('delimiter', 'CHARACTER')} or {option('header', 'LINE')}."
            )
    rows = [cells if len(cells) == width else (cells + [""] * width)[:width] for _, cells in body]
    columns = [cell if filled(cell) else "" for cell in names]
    return pd.DataFrame(rows, index=[number for number, _ in body], columns=columns, dtype=object)
