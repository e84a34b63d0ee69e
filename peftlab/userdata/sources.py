"""Opening a source of rows: a file, a folder of splits, a table, a data set, or a Hugging Face Hub id."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from peftlab.errors import DataUnavailable, PeftlabError, first_line
from peftlab.hub import fetch
from peftlab.userdata.formats import SUFFIXES, named_columns, read_table
from peftlab.userdata.hints import SPLIT_NAMES, Hints, check_size, key, option, shown

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class Opened(NamedTuple):
    name: str
    origin: str  # This is "file", "table" or "hub".
    tables: dict[str, pd.DataFrame]  # There is a table for each split. Rows that are not split yet are in "train".


def is_path_or_hub_id(text: str) -> bool:
    """Return whether a string that is not the name of a task could be a path or a Hub id."""
    return os.path.exists(text) or bool(Path(text).suffix) or "/" in text or os.sep in text


def looks_like_hub_id(text: str) -> bool:
    return bool(HUB_ID.fullmatch(text)) and Path(text).suffix.lower() not in SUFFIXES


def open_source(source: Any, hints: Hints) -> Opened:
    if isinstance(source, Mapping):  # This includes a DatasetDict.
        # A split is recognised by the first word of its name, as in validation_matched. If several names match one
        # split, the shortest is sorted last and is the one used.
        names = sorted(source, key=lambda name: (len(key(name)), str(name)), reverse=True)
        chosen = {SPLIT_NAMES[word]: name for name in names if (word := key(name).split(" ")[0]) in SPLIT_NAMES}
        chosen = {"train": names[0]} if len(source) == 1 and not chosen else chosen
        splits = {split: source[name] for split, name in chosen.items()}
        if not splits:
            raise PeftlabError(f"The splits are {shown(source)}. Name them train, validation and test.")
        parts = {
            split: open_table(splits[split], hints) for split in dict.fromkeys(SPLIT_NAMES.values()) if split in splits
        }
        first = next(iter(parts.values()))
        if unused := [name for name in source if name not in chosen.values()]:
            note = f"The splits {shown(chosen.values())} are used, and {shown(unused)} left out."
            first.tables["train"].attrs.setdefault("notes", []).append(note)
        return Opened(first.name, first.origin, {split: part.tables["train"] for split, part in parts.items()})
    if isinstance(source, pd.DataFrame):
        table = source.reset_index(drop=not any(source.index.names), allow_duplicates=True)
        return Opened(
            "table", "table", {"train": named_columns("The table", table.set_axis(range(1, len(table) + 1)), hints)}
        )
    if hasattr(source, "features") and hasattr(source, "num_rows"):
        check_size("The data set", rows=source.num_rows)
        opened = open_source(source.to_pandas(), hints)
        classes = {column: feature.names for column, feature in source.features.items() if hasattr(feature, "names")}
        opened.tables["train"].attrs["class_names"] = classes
        return opened
    if not isinstance(source, str | os.PathLike):
        raise PeftlabError(f"Cannot read rows from a {type(source).__name__}. Pass a file, a table or a Hub id.")
    path = Path(source).expanduser()
    if path.is_dir():
        return open_source(_files_in(path), hints)._replace(name=path.resolve().name)
    if isinstance(source, str) and looks_like_hub_id(source) and not path.exists():
        return open_source(_from_hub(source, hints.subset), hints)._replace(
            name=hints.subset or path.name, origin="hub"
        )
    return Opened(path.stem, "file", {"train": read_table(path, hints)})


def open_table(source: Any, hints: Hints) -> Opened:
    """Open a source that must hold a single table."""
    opened = open_source(source, hints)
    if len(opened.tables) > 1:
        raise PeftlabError(f"{opened.name} has several splits ({shown(opened.tables)}). Give just one of them.")
    return opened._replace(tables={"train": next(iter(opened.tables.values()))})


def _files_in(folder: Path) -> dict[str, Path]:
    files = sorted(p for p in folder.iterdir() if key(p.stem) in SPLIT_NAMES and p.suffix.lower() in SUFFIXES)
    splits = {SPLIT_NAMES[key(path.stem)]: path for path in files}
    if not splits or len(splits) < len(files):
        raise PeftlabError(f"{folder} must hold one file for each split, such as train.csv and test.csv. Name a file.")
    return splits


def _from_hub(name: str, subset: str | None) -> Any:
    import datasets

    def load() -> Any:
        builder = datasets.load_dataset_builder(name, subset)
        rows = max((split.num_examples for split in (builder.info.splits or {}).values()), default=0)
        # If the data set's card states its size, this refuses a large one before the download.
        check_size(name, builder.info.dataset_size or 0, rows)
        return datasets.load_dataset(name, subset)

    try:
        return fetch(load)
    except PeftlabError:
        raise
    except Exception as error:  # The Hub's client libraries raise many unrelated exception types.
        raise DataUnavailable(
            f"There is no file {name}, and the Hub's data set of that name did not load ({first_line(error)}). "
            f"Check the name, or give {option('subset')}."
        ) from None
