"""A table of predictions as a file. A user's text stays text: no spreadsheet takes it for a formula."""

import io
import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.files import write_atomically

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx")
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
PLAIN_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")
SHEET_ROWS, CELL_LENGTH = 1_048_575, 32_767


def check_output(path: Path, overwrite: bool) -> None:
    """Cheap, so it can run before a model loads."""
    if path.suffix.lower() not in SUFFIXES:
        raise PeftlabError(f"Cannot write {path.name}. End its name with one of: {', '.join(SUFFIXES)}.")
    if path.is_dir() or (path.exists() and not overwrite):
        raise PeftlabError(f"{path} exists already. Name a new file, or ask to overwrite it.")


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.to_json(orient="records", date_format="iso", double_precision=15, default_handler=str))


def write_table(table: pd.DataFrame, path: Path, overwrite: bool = False) -> None:
    check_output(path, overwrite)
    suffix, content = path.suffix.lower(), b""
    if suffix in (".csv", ".tsv"):
        # With a BOM, or Excel would garble the accents.
        safe = table.astype(object).map(_quoted).rename(columns=_quoted)
        content = safe.to_csv(index=False, sep="," if suffix == ".csv" else "\t", lineterminator="\r\n").encode(
            "utf-8-sig"
        )
    elif suffix == ".json":
        content = json.dumps(records(table), ensure_ascii=False, indent=1).encode()
    elif suffix == ".jsonl":
        content = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in records(table)).encode()
    elif suffix == ".parquet":
        mixed = [c for c in table if table[c].dropna().map(type).nunique() > 1]  # Parquet has one type a column
        content = table.astype(dict.fromkeys(mixed, "string")).to_parquet(index=False)
    else:
        content = _workbook(table)
    write_atomically(path, content)


def _quoted(cell: Any) -> Any:
    """An apostrophe before it makes a spreadsheet show a cell as it is."""
    risky = isinstance(cell, str) and FORMULA.match(cell) and not PLAIN_NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def _workbook(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    rows = [list(table.columns), *table.astype(object).to_numpy().tolist()]
    if len(table) > SHEET_ROWS or any(isinstance(x, str) and len(x) > CELL_LENGTH for row in rows for x in row):
        raise PeftlabError(f"A sheet holds {SHEET_ROWS:,} rows and {CELL_LENGTH:,} characters a cell. Write .csv.")
    book, content = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet("predictions")

    def cell(value: Any) -> Any:
        if pd.api.types.is_scalar(value) and not isinstance(value, str | bytes) and not getattr(value, "tzinfo", None):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        text.data_type = "s"
        return text

    for row in rows:
        sheet.append(list(map(cell, row)))
    book.save(content)
    return content.getvalue()
