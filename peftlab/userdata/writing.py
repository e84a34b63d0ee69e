"""Writing a table to a file, so that no spreadsheet mistakes a user's text for a formula."""

import io
import json
import re
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.files import check_writable, write_atomically

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx")
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
PLAIN_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
SHEET_ROWS, CELL_LENGTH = 1_048_575, 32_767


def check_output(path: Path, overwrite: bool) -> None:
    """Refuse a path that cannot or should not be written. The check is cheap, so it can run before a model loads."""
    if path.suffix.lower() not in SUFFIXES:
        raise PeftlabError(f"Cannot write {path.name}. End its name with one of: {', '.join(SUFFIXES)}.")
    if path.is_dir() or (path.exists() and not overwrite):
        raise PeftlabError(f"{path} exists already. Name a new file, or ask to overwrite it.")
    if path.suffix.lower() == ".xlsx" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as workbook:
            if sum(bool(re.fullmatch(r"xl/\w+sheets/[^/]+\.xml", name)) for name in workbook.namelist()) > 1:
                raise PeftlabError(f"{path} has several sheets, which overwriting it would lose. Name a new file.")
    check_writable(path.resolve().parent)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.to_json(orient="records", date_format="iso", double_precision=15, default_handler=str))


def write_table(table: pd.DataFrame, path: Path, overwrite: bool = False) -> None:
    check_output(path, overwrite)
    suffix, content = path.suffix.lower(), b""
    if suffix in (".csv", ".tsv"):
        content = as_csv(table, "," if suffix == ".csv" else "\t")
    elif suffix == ".json":
        content = json.dumps(records(table), ensure_ascii=False, indent=1).encode()
    elif suffix == ".jsonl":
        content = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in records(table)).encode()
    elif suffix == ".parquet":
        # Parquet allows only one type in a column.
        mixed = [c for c in table if table[c].dropna().map(type).nunique() > 1]
        content = table.astype(dict.fromkeys(mixed, "string")).to_parquet(index=False)
    else:
        content = _workbook(table)
    write_atomically(path, content)


def as_csv(table: pd.DataFrame, delimiter: str = ",") -> bytes:
    """The result starts with a byte order mark, without which Excel would garble accented letters."""
    safe = table.astype(object).map(_quoted).rename(columns=_quoted)
    return safe.to_csv(index=False, sep=delimiter, lineterminator="\r\n").encode("utf-8-sig")


def _quoted(cell: Any) -> Any:
    """Put an apostrophe before a cell that looks like a formula, so that a spreadsheet shows it as text."""
    risky = isinstance(cell, str) and FORMULA.match(cell) and not PLAIN_NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def _workbook(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell

    rows = [list(table.columns), *table.astype(object).to_numpy().tolist()]
    if len(table) > SHEET_ROWS or any(isinstance(x, str) and len(x) > CELL_LENGTH for row in rows for x in row):
        raise PeftlabError(f"A sheet holds {SHEET_ROWS:,} rows and {CELL_LENGTH:,} characters a cell. Write .csv.")
    book, content = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet("predictions")

    def cell(value: Any) -> Any:
        if pd.api.types.is_scalar(value) and not isinstance(value, str | bytes) and not getattr(value, "tzinfo", None):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, NOT_IN_XML.sub("\ufffd", str(value)))
        text.data_type = "s"
        return text

    for row in rows:
        sheet.append(list(map(cell, row)))
    book.save(content)
    return content.getvalue()
