"""CSV and TSV: which character separates the cells, and whether quotation marks enclose them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from statistics import mode
from typing import Any

from peftlab.errors import PeftlabError
from peftlab.tasks.own.grid import SAMPLE, TITLE_LINES, Line, collect, filled, find_header, names_in
from peftlab.tasks.own.hints import MAX_BYTES, MAX_ROWS, Hints, check_size, option

ENCLOSED = re.compile(r'"(?:[^"]|"")*+"')


def split_cells(name: str, text: str, hints: Hints) -> list[Line]:
    """Cells stay text, so "NA" and "007" survive."""
    limit = csv.field_size_limit(MAX_BYTES)
    try:
        if declared := re.match(r'"?sep=([^"\r\n])"?(?=[\r\n])', text):  # Excel's way to say so
            text, hints = text[declared.end() :], hints.replace(delimiter=hints.delimiter or declared[1])
        candidates = "\t,;|" if name.lower().endswith(".tsv") else ",;\t|"
        delimiter = hints.delimiter or max(candidates, key=lambda one: _fit(text[: 2**20], one, hints))
        if text.count("\n") > MAX_ROWS:  # counting is several times quicker than keeping
            check_size(
                name, rows=sum(any(cells) for _, cells in _lines(name, text, delimiter, True, False)) - TITLE_LINES
            )
        if hints.quotes is None and delimiter == "\t":
            return _tab_separated(name, text)
        return collect(name, _lines(name, text, delimiter, quoted=hints.quotes is not False))
    finally:
        csv.field_size_limit(limit)


def _lines(name: str, text: str, delimiter: str, quoted: bool, strict: bool = True) -> Iterator[Line]:
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    spaced = bool(re.match(rf"[^\r\n]*{re.escape(delimiter)} ", text[:2000]))  # typed by hand: a, "b, c"
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, quoting=quoting, strict=strict, skipinitialspace=spaced
    )
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error:
        raise PeftlabError(
            f"Line {start} of {name} has a quotation mark that does not close its cell. Mend it, "
            f"or if the marks are part of the text give {option('quotes', 'false')}."
        ) from None


def _fit(text: str, delimiter: str, hints: Hints) -> tuple[Any, ...]:
    """Larger for a delimiter under which the file looks more like a table."""
    every = _lines("", text, delimiter, quoted=hints.quotes is not False, strict=False)
    lines = list(islice((line for line in every if any(map(filled, line[1]))), SAMPLE))
    if not lines:
        return ()
    place = find_header(lines, hints)
    header, rows = lines[place][1], lines[place:]
    even = sum(len(cells) == len(header) for _, cells in rows) / len(rows)
    return names_in(header, hints), len(header) > 1 and even >= 0.5, -place, even


def _tab_separated(name: str, text: str) -> list[Line]:
    """GLUE's files hold bare quotation marks. pandas and spreadsheets enclose a cell in them when they must."""
    bare = collect(name, _lines(name, text, "\t", quoted=False))
    marked = [cell for _, cells in bare for cell in cells if '"' in cell]
    if not any(cell.startswith('"') for cell in marked):
        return bare
    try:
        quoted = collect(name, _lines(name, text, "\t", quoted=True))
    except PeftlabError:
        return bare
    if all(map(ENCLOSED.fullmatch, marked)):
        needed = any('"' in cell[1:-1] or "," in cell for cell in marked)
        return quoted if needed or bare[0][1][-1].startswith('"') else bare
    return quoted if _uneven(quoted) < _uneven(bare) else bare  # a quoted line break leaves bare lines uneven


def _uneven(lines: list[Line]) -> int:
    widths = [len(cells) for _, cells in lines]
    return len(widths) - widths.count(mode(widths))
