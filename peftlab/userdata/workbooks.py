"""Reading a sheet of an Excel workbook as a table."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError, unknown
from peftlab.userdata.grid import TITLE_LINES, Line, collect, filled, to_table
from peftlab.userdata.hints import Hints, check_size, key, option, shown

# In a sheet's XML, this matches a formula that was saved without its value.
NEVER_COMPUTED = re.compile(rb"</f>\s*(<v\s*/>|<v></v>|</c>)")


def read_workbook(path: Path, hints: Hints) -> pd.DataFrame:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_size(f"{path.name}, unpacked,", sum(member.file_size for member in archive.infolist()))
        uncomputed = any(NEVER_COMPUTED.search(archive.read(name)) for name in archive.namelist() if "sheets/" in name)
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The warnings concern styles and extensions, which are not read here.
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if hints.sheet:
            chosen = [title for title in sheets if key(title) == key(hints.sheet)]
            if not chosen:
                raise unknown("sheet", hints.sheet, sheets)
        else:
            chosen = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
        grids = {title: lines for title in chosen if (lines := _lines(path.name, sheets[title], hints))}
    tables = {title: lines for title, lines in grids.items() if len(lines) > 1 and len(lines[-1][1]) > 1} or grids
    if len(tables) > 1:
        raise PeftlabError(f"{path.name} has several sheets ({shown(tables)}). Choose one with {option('sheet')}.")
    table = to_table(path.name, next(iter(tables.values()), []), hints)
    if uncomputed and not table.map(filled).all(axis=None):
        table.attrs["cause"] = (
            f"{path.name} has formulas that were saved without their values, so those cells are empty. "
            "Open it in a spreadsheet and save it again."
        )
    return table


def _lines(name: str, sheet: Any, hints: Hints) -> list[Line]:
    """Return a sheet's lines without empty columns, as formatting or a stray cell can make it 16,384 columns wide."""
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # The size that a sheet declares is often wrong.
    rows = ({i: cell for i, cell in enumerate(row) if cell is not None} for row in sheet.iter_rows(values_only=True))
    sparse = collect(name, ((number, list(row.items())) for number, row in enumerate(rows, 1)), hints)
    used = sorted({column for _, cells in sparse for column, _ in cells})
    check_size(name, rows=len(sparse) - TITLE_LINES, columns=len(used))
    lines = ((number, map(dict(cells).get, used)) for number, cells in sparse)
    return [(number, [unescape(cell) if isinstance(cell, str) else cell for cell in cells]) for number, cells in lines]
