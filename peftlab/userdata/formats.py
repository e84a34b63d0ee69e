"""Reading a file of any supported format as a table, with all of its rows and columns."""

import contextlib
import io
import json
import re
from pathlib import Path
from typing import Any

import chardet
import pandas as pd

from peftlab.errors import PeftlabError, first_line
from peftlab.userdata.delimited import is_tabbed_table, read_delimited
from peftlab.userdata.grid import collect, filled, to_table
from peftlab.userdata.hints import Hints, check_size, encodable, option, shown, tidy
from peftlab.userdata.workbooks import read_workbook

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".txt")
SIGNATURES = {  # These first bytes identify files that are not text.
    b"PK\x03\x04": ("an Excel workbook or another zip archive", "End its name with .xlsx, or unpack it"),
    b"\xd0\xcf\x11\xe0": ("an old or password-protected Excel workbook", "Save it as a plain .xlsx"),
    b"PAR1\x15": ("a Parquet file", "End its name with .parquet"),
    b"\x1f\x8b": ("compressed with gzip", "Unpack it"),
}


def read_table(path: Path, hints: Hints | None = None) -> pd.DataFrame:
    """Read a file as a table whose index is each row's line number or record number in the file.

    The table's `attrs` may hold `notes` and `class_names`.
    """
    suffix, hints = path.suffix.lower(), hints or Hints()
    if not path.is_file():
        raise PeftlabError(f"There is no file {path}. Check the path.")
    if suffix not in SUFFIXES:
        raise PeftlabError(f"Cannot read {path.name}. Save it as one of: {', '.join(SUFFIXES)}.")
    check_size(path.name, path.stat().st_size)
    try:
        reader = {".parquet": _parquet, ".xlsx": read_workbook}.get(suffix, _text_file)
        return named_columns(path.name, reader(path, hints), hints)
    except (PeftlabError, MemoryError):
        raise
    except Exception as error:  # A damaged archive or Parquet file can raise many unrelated exception types.
        raise PeftlabError(f"Cannot read {path.name} ({first_line(error)}). Save it again.") from None


def named_columns(name: str, table: pd.DataFrame, hints: Hints) -> pd.DataFrame:
    """Return the table with a distinct name for each column.

    Empty columns without a name are dropped. For training, so is an index that was saved as a column.
    """
    check_size(name, rows=len(table), columns=table.shape[1])
    kept: dict[int, str] = {}
    for i, column in enumerate(map(tidy, table.columns)):
        unnamed = not column or column.startswith(("Unnamed: ", "__index_level_"))
        cells = filter(filled, table.iloc[:, i]) if unnamed else ()
        if not unnamed or any(hints.whole or not str(cell).isdigit() for cell in cells):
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
    for signature, (what, remedy) in SIGNATURES.items():
        if raw.startswith(signature):
            raise PeftlabError(f"Despite its name, {name} is {what}. {remedy}.")
    modern: dict[str, Any] = {"encoding_era": chardet.EncodingEra.MODERN_WEB, "prefer_superset": True}
    # The detector weighs the letters of the first lines only, so the lines that are not plain ASCII go first.
    telling = raw if b"\0" in raw or raw.isascii() else b"\n".join(sorted(raw.split(b"\n"), key=bytes.isascii))
    encoding = hints.encoding or chardet.detect(telling, max_bytes=len(raw) + 1, **modern)["encoding"] or "utf-8"
    try:
        text = raw.decode(encoding).lstrip("\ufeff").rstrip("\x1a")
    except UnicodeError:
        raise PeftlabError(f"{name} is not {encoding} text. Save it as UTF-8, or give {option('encoding')}.") from None

    if suffix in (".json", ".jsonl") and text.strip():
        table = _json(name, text)
    elif suffix == ".txt" and not (hints.delimiter or is_tabbed_table(text, hints)):
        lines = ((number, [line.rstrip("\n")]) for number, line in enumerate(io.StringIO(text, newline=None), 1))
        table = to_table(name, [(0, ["text"]), *collect(name, lines, hints)], hints, header_first=True)
    else:
        table = read_delimited(name, text, hints)
    table.attrs["encoding"] = "ascii" if raw.isascii() and text.isascii() and b"\0" not in raw else encoding.lower()
    if not hints.encoding and not table.attrs["encoding"].startswith(("ascii", "utf")):
        note = f"{name} was read as {encoding}. If letters look wrong, give {option('encoding')}."
        table.attrs.setdefault("notes", []).append(note)
    return table


def _json(name: str, text: str) -> pd.DataFrame:
    """Read JSON that holds a list of records, such a list under one key, a record on each line, or pandas' columns."""
    try:
        value = json.loads(text)
    except json.JSONDecodeError as whole:
        if whole.msg != "Extra data":
            raise PeftlabError(f"Line {whole.lineno} of {name} is not JSON ({whole.msg}). Mend it.") from None
        lines = collect(
            name, ((n, [line.strip()]) for n, line in enumerate(io.StringIO(text, newline=None), 1)), Hints()
        )
        value = [_json_line(name, number, line) for number, (line,) in lines]
    value = encodable(value) if re.search(r"\\u[dD][89a-fA-F]", text) else value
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
    import pyarrow as pa
    import pyarrow.parquet as pq

    about = pq.read_metadata(path)
    unpacked = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    check_size(path.name, unpacked, about.num_rows, about.num_columns)
    columns = pq.read_table(path)
    for i, column in enumerate(columns.schema):
        if column.type in (pa.binary(), pa.large_binary()):  # Some programs store text as bytes.
            with contextlib.suppress(pa.ArrowInvalid):
                columns = columns.set_column(i, column.name, columns[i].cast(pa.large_string()))
    table = _numbered(columns.to_pandas(ignore_metadata=True, integer_object_nulls=True))
    features = json.loads((about.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    table.attrs["class_names"] = {c: f["names"] for c, f in features.items() if isinstance(f, dict) and "names" in f}
    return table
