"""Turning the numbered lines of a CSV file or a sheet into a table, whose header may lie below title lines."""

from collections.abc import Iterable
from statistics import median_high
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.userdata.hints import USUAL_NAMES, Hints, check_size, key, option

Line = tuple[int, list[Any]]  # A line is its number in the file and its cells.
TITLE_LINES, SAMPLE = 20, 200


def filled(cell: Any) -> bool:
    return cell is not None and (not isinstance(cell, str) or bool(cell.strip()))


def collect(name: str, lines: Iterable[Line], hints: Hints) -> list[Line]:
    """Return the lines that are not empty. For prediction, also keep the empty lines between them.

    A file that exceeds the size limits is refused as soon as this is detected.
    """
    kept: list[Line] = []
    width = last_filled = 0
    for line in lines:
        if any(line[1]) or 0 in line[1]:
            width, last_filled = max(width, len(line[1])), len(kept) + 1
        elif not (hints.whole and (kept or line[1])):
            continue
        kept.append(line)
        if len(kept) % 1000 == 0:
            check_size(name, rows=len(kept) - TITLE_LINES, columns=width * (last_filled == len(kept)))
    return kept[:last_filled]


def names_in(cells: list[Any], hints: Hints) -> int:
    """Count the cells that look like column names. A name that the user gave counts twice."""
    keys = {key(cell) for cell in cells if isinstance(cell, str) and len(cell) < 200}
    given = {key(name) for name in (*hints.text, hints.label) if name}
    return len(keys & (USUAL_NAMES | given)) + len(keys & given)


def find_header(lines: list[Line], hints: Hints) -> int:
    """Return the position of the header in `lines`.

    It is the first line with about as many filled cells as the rows have, unless another line holds column names.
    """
    if hints.header is not None:
        return next((i for i, (number, _) in enumerate(lines) if number >= hints.header), len(lines) - 1)
    counts = [sum(map(filled, cells)) for _, cells in lines[:SAMPLE]]
    usual = median_high(counts[len(counts) // 2 :])
    # A saved index column has no name.
    first = next(i for i, n in enumerate(counts) if n and 2 * (n + (not filled(lines[i][1][0]))) > usual)
    named = [names_in(cells, hints) for _, cells in lines[: max(TITLE_LINES, first + 1)]]
    best = named.index(max(named))
    return best if not named[first] and (named[best] >= 2 or (named[best] and best == 0 and usual == 1)) else first


def to_table(name: str, lines: list[Line], hints: Hints, header_first: bool = False) -> pd.DataFrame:
    """Return a table of the rows below the header, indexed by their line numbers in the file."""
    written = [line for line in lines if any(map(filled, line[1]))]
    if not written:
        raise PeftlabError(f"{name} is empty. It needs a header and some rows.")
    if hints.header == 0 and not header_first:
        start, names = 0, [str(n + 1) for n in range(max(len(cells) for _, cells in written))]
    else:
        start, names = written[0 if header_first else find_header(written, hints)]
    width = len(names)
    if hints.whole:  # In a table of several columns, a line with no cells at all is not a row.
        body = [line for line in lines if start < line[0] <= written[-1][0] and (line[1] or width == 1)]
    else:  # Concatenated files repeat their header. With a single column, such a line may be a real text.
        body = [line for line in written if line[0] > start and (line[1] != names or width == 1)]
    check_size(name, rows=len(body), columns=width)
    for number, cells in body:
        if len(cells) > width and any(map(filled, cells[width:])):
            raise PeftlabError(
                f"Line {number} of {name} has {len(cells)} cells, and its header has {width}. Put that text in "
                f"quotation marks, or give {option('delimiter', 'CHARACTER')} or {option('header', 'LINE')}."
            )
    rows = [cells if len(cells) == width else (cells + [""] * width)[:width] for _, cells in body]
    columns = [cell if filled(cell) else "" for cell in names]
    table = pd.DataFrame(rows, index=[number for number, _ in body], columns=columns, dtype=object)
    table.attrs["header_was_guessed"] = not header_first and hints.header is None
    return table
