"""Reading CSV and TSV files: finding the delimiter between cells, and whether quotation marks enclose them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from statistics import mode
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.userdata.grid import SAMPLE, TITLE_LINES, Line, collect, filled, find_header, names_in, to_table
from peftlab.userdata.hints import MAX_BYTES, MAX_ROWS, Hints, check_size, option

ENCLOSED = re.compile(r'"(?:[^"]|"")*+"')


def is_tabbed_table(text: str, hints: Hints) -> bool:
    """Return whether a .txt file is a tab-separated table, as Excel's "Unicode Text" is.

    A file that is read for prediction counts as a table only if it also has a header.
    """
    lines = [line for line in text[: 2**16].splitlines() if line.strip()]
    tabbed = lines and "\t" in lines[0] and sum("\t" in line for line in lines) > len(lines) / 2
    return bool(tabbed and (not hints.whole or names_in(lines[0].split("\t"), hints)))


def read_delimited(name: str, text: str, hints: Hints) -> pd.DataFrame:
    """Read the text as a table. Every cell stays a string, so that values such as "NA" and "007" are preserved."""
    delimiter, lines = _split_cells(name, text, hints)
    table = to_table(name, lines, hints)
    table.attrs["semicolons"] = text.count(";", 0, 2000) > text.count(",", 0, 2000)
    if table.shape[1] == 1 and not hints.whole and text.startswith('"') and re.search("[,;\t]", table.columns[0]):
        raise PeftlabError(
            f"Each whole line of {name} is in quotation marks, so it has a single column. "
            "Split that column in a spreadsheet (Text to Columns), and save it again."
        )
    if number := _line_with_stray_quote(table, delimiter):
        table.attrs["notes"] = [
            f"A quotation mark on line {number} of {name} makes one text of several lines that look like rows. "
            f"If they are, remove it or give {option('quotes', 'false')}."
        ]
    return table


def _line_with_stray_quote(table: pd.DataFrame, delimiter: str) -> int | None:
    """Return the line number of a cell in which a stray quotation mark seems to have joined several rows.

    Such a cell holds a line that begins or ends as other rows do, for instance with a label.
    """
    rows = table.to_numpy()
    firsts, lasts = ({cell for cell in rows[:, column] if cell} for column in (0, -1))
    for number, row in zip(table.index, rows, strict=True):
        for cell in (cell for cell in row if delimiter in cell and "\n" in cell):
            lines = [line.split(delimiter) for line in cell.splitlines()]
            ended, begun = ([cells for cells in part if len(cells) > 1] for part in (lines[:-1], lines[1:]))
            if any(cells[-1] in lasts for cells in ended) or any(cells[0] in firsts for cells in begun):
                return number
    return None


def _split_cells(name: str, text: str, hints: Hints) -> tuple[str, list[Line]]:
    limit = csv.field_size_limit(MAX_BYTES)
    try:
        if declared := re.match(r'"?sep=([^"\r\n])"?(?=[\r\n])', text):  # This is how Excel declares a delimiter.
            text, hints = text[declared.end() :], hints.replace(delimiter=hints.delimiter or declared[1])
        candidates = "\t,;|" if name.lower().endswith((".tsv", ".txt")) else ",;\t|"
        delimiter = hints.delimiter or max(candidates, key=lambda one: _fit(text[: 2**20], one, hints))
        if text.count("\n") > MAX_ROWS:  # Counting the rows is several times faster than storing them.
            check_size(
                name, rows=sum(any(cells) for _, cells in _lines(name, text, delimiter, True, False)) - TITLE_LINES
            )
        if hints.quotes is None and delimiter == "\t":
            return delimiter, _tab_separated(name, text, hints)
        return delimiter, collect(name, _lines(name, text, delimiter, quoted=hints.quotes is not False), hints)
    finally:
        csv.field_size_limit(limit)


def _lines(name: str, text: str, delimiter: str, quoted: bool, strict: bool = True) -> Iterator[Line]:
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    # People who type a file by hand add a space after each delimiter, as in: a, "b, c"
    spaced = bool(re.match(rf"[^\r\n]*{re.escape(delimiter)} ", text[:2000]))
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
    """Return a sort key that is larger the more the file looks like a table when it is split at this delimiter."""
    every = _lines("", text, delimiter, quoted=hints.quotes is not False, strict=False)
    lines = list(islice((line for line in every if any(map(filled, line[1]))), SAMPLE))
    if not lines:
        return ()
    place = find_header(lines, hints)
    header, rows = lines[place][1], lines[place:]
    even = sum(len(cells) == len(header) for _, cells in rows) / len(rows)
    return names_in(header, hints), len(header) > 1 and even >= 0.5, -place, even


def _tab_separated(name: str, text: str, hints: Hints) -> list[Line]:
    """Split a TSV file into cells, and decide whether its quotation marks enclose cells or are part of the text.

    In GLUE's files they are part of the text. pandas and spreadsheets enclose a cell in them when they must.
    """
    bare = collect(name, _lines(name, text, "\t", quoted=False), hints)
    marked = [cell for _, cells in bare for cell in cells if '"' in cell]
    if not any(cell.startswith('"') for cell in marked):
        return bare
    try:
        quoted = collect(name, _lines(name, text, "\t", quoted=True), hints)
    except PeftlabError:
        return bare
    if all(map(ENCLOSED.fullmatch, marked)):
        needed = any('"' in cell[1:-1] or "," in cell for cell in marked)
        return quoted if needed or bare[0][1][-1].startswith('"') else bare
    # If a quoted cell holds a line break, ignoring the quotation marks gives lines with uneven numbers of cells.
    return quoted if _uneven(quoted) < _uneven(bare) else bare


def _uneven(lines: list[Line]) -> int:
    widths = [len(cells) for _, cells in lines if cells]
    return len(widths) - widths.count(mode(widths))
