"""A file of any supported format as a table, with every row and column that it holds."""

import io
import json
import warnings
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd
from bs4 import UnicodeDammit

from peftlab.errors import PeftlabError, first_line, unknown
from peftlab.tasks.own.delimited import split_cells
from peftlab.tasks.own.grid import TITLE_LINES, Line, collect, filled, to_table
from peftlab.tasks.own.hints import Hints, check_size, key, option, shown, tidy

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".txt")


def read_table(path: Path, hints: Hints | None = None) -> pd.DataFrame:
    """The index is each row's line or number in the file. `attrs` may hold `notes` and `class_names`."""
    suffix, hints = path.suffix.lower(), hints or Hints()
    if not path.is_file():
        raise PeftlabError(f"There is no file {path}. Check the path.")
    if suffix not in SUFFIXES:
        raise PeftlabError(f"Cannot read {path.name}. Save it as one of: {', '.join(SUFFIXES)}.")
    check_size(path.name, path.stat().st_size)
    try:
        reader = {".parquet": _parquet, ".xlsx": _workbook}.get(suffix, _text_file)
        return named_columns(path.name, reader(path, hints))
    except (PeftlabError, MemoryError):
        raise
    except Exception as error:  # a damaged archive or Parquet file raises a dozen unrelated types
        raise PeftlabError(f"Cannot read {path.name} ({first_line(error)}). Save it again.") from None


def named_columns(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Without a saved index or empty unnamed columns, and with a distinct name for each of the rest."""
    check_size(name, rows=len(table), columns=table.shape[1])
    kept: dict[int, str] = {}
    for i, column in enumerate(map(tidy, table.columns)):
        unnamed = not column or column.startswith(("Unnamed: ", "__index_level_"))
        if not (unnamed and all(not filled(cell) or str(cell).isdigit() for cell in table.iloc[:, i])):
            kept[i] = column or f"column {i + 1}"
    names = pd.Series(kept, dtype=object)
    if len(twice := names[names.duplicated()]):
        raise PeftlabError(
            f"{name} has two columns named {shown(twice[:1])}. Rename one, or if that line is not its header, "
            f"give {option('header', 'LINE')} (0 for none)."
        )
    return table.iloc[:, list(kept)].set_axis(list(names), axis=1)


def _text_file(path: Path, hints: Hints) -> pd.DataFrame:
    raw, name, suffix = path.read_bytes(), path.name, path.suffix.lower()
    decoded = UnicodeDammit(raw, [hints.encoding] if hints.encoding else [], user_encodings=["utf-8", "windows-1252"])
    text, encoding = (decoded.unicode_markup or "").lstrip("\ufeff").rstrip("\x1a"), decoded.original_encoding
    expected = encoding == hints.encoding if hints.encoding else str(encoding).startswith(("utf", "windows-1252"))
    if raw and (not expected or text.count("\0", 0, 1000) > min(len(text), 1000) / 10):
        tried = hints.encoding or "UTF-8, Windows-1252 or marked UTF-16"
        raise PeftlabError(f"{name} is not {tried} text. Save it as UTF-8, or give {option('encoding')}.")
    if suffix in (".json", ".jsonl") and text.strip():
        table = _json(name, text)
    elif suffix == ".txt" and not hints.delimiter:
        lines = collect(name, ((n, [x.rstrip("\n")]) for n, x in enumerate(io.StringIO(text, newline=None), 1)))
        table = to_table(name, [(0, ["text"]), *lines], Hints(text=("text",)))
    else:
        table = to_table(name, split_cells(name, text, hints), hints)
        table.attrs["semicolons"] = text.count(";", 0, 2000) > text.count(",", 0, 2000)
    if encoding == "windows-1252" and not hints.encoding:
        table.attrs["notes"] = [f"{name} was read as Windows-1252. If letters look wrong, give {option('encoding')}."]
    return table


def _json(name: str, text: str) -> pd.DataFrame:
    """A list of records, the same under one key, a record on each line, or pandas' columns."""
    try:
        value = json.loads(text)
    except json.JSONDecodeError as whole:
        if whole.msg != "Extra data":
            raise PeftlabError(f"Line {whole.lineno} of {name} is not JSON ({whole.msg}). Mend it.") from None
        lines = collect(name, ((n, [line.strip()]) for n, line in enumerate(io.StringIO(text, newline=None), 1)))
        value = [_json_line(name, number, line) for number, (line,) in lines]
    if isinstance(value, dict):
        lists = [item for item in value.values() if isinstance(item, list)]
        records = [item for item in lists if item and isinstance(item[0], dict)]
        if {"columns", "data"} <= value.keys():
            return _numbered(pd.DataFrame(value["data"], columns=value["columns"], dtype=object))
        if not records and all(isinstance(item, list | dict) for item in value.values()):
            return _numbered(pd.DataFrame(value, dtype=object))
        if len(records) > 1:
            raise PeftlabError(f"{name} holds several lists of rows ({shown(value)}). Save each in its own file.")
        value = records[0] if records else [value]
    rows = [{"text": row} if isinstance(row, str) else row for row in value] if isinstance(value, list) else [None]
    if not all(isinstance(row, dict) for row in rows):
        raise PeftlabError(f'{name} is not a list of records. Write each row as {{"text": ..., "label": ...}}.')
    check_size(name, rows=len(rows), columns=len(set().union(*rows)))
    return _numbered(pd.DataFrame(rows, dtype=object))


def _json_line(name: str, number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise PeftlabError(f"Line {number} of {name} is not JSON ({error.msg}). Mend or remove it.") from None


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(range(1, len(table) + 1))


def _parquet(path: Path, _: Hints) -> pd.DataFrame:
    import pyarrow.parquet as pq

    about = pq.read_metadata(path)
    unpacked = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    check_size(path.name, unpacked, about.num_rows, about.num_columns)
    table = _numbered(pq.read_table(path).to_pandas(ignore_metadata=True, integer_object_nulls=True))
    features = json.loads((about.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    table.attrs["class_names"] = {c: f["names"] for c, f in features.items() if isinstance(f, dict) and "names" in f}
    return table


def _workbook(path: Path, hints: Hints) -> pd.DataFrame:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_size(f"{path.name}, unpacked,", sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which we do not read
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if hints.sheet:
            chosen = [title for title in sheets if key(title) == key(hints.sheet)]
            if not chosen:
                raise unknown("sheet", hints.sheet, sheets)
        else:
            chosen = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
        grids = {title: lines for title in chosen if (lines := _cells(path.name, sheets[title]))}
    tables = {title: lines for title, lines in grids.items() if len(lines) > 1 and len(lines[-1][1]) > 1} or grids
    if len(tables) > 1:
        raise PeftlabError(f"{path.name} has several sheets ({shown(tables)}). Choose one with {option('sheet')}.")
    lines = next(iter(tables.values()), [])
    width = max((len(cells) for _, cells in lines), default=0)
    check_size(path.name, rows=len(lines) - TITLE_LINES, columns=width)
    return to_table(path.name, [(n, cells + [None] * (width - len(cells))) for n, cells in lines], hints)


def _cells(name: str, sheet: Any) -> list[Line]:
    sheet.reset_dimensions()  # the size that a sheet states is often wrong
    return collect(name, ((n, list(row)) for n, row in enumerate(sheet.iter_rows(values_only=True), 1)))
