"""Everything that can stand for rows: a file, a folder of splits, a table, a data set, or a Hub id."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from peftlab.errors import DataUnavailable, PeftlabError, first_line
from peftlab.hub import if_reachable
from peftlab.tasks.own.formats import SUFFIXES, named_columns, read_table
from peftlab.tasks.own.hints import SPLIT_NAMES, Hints, check_size, key, option, shown

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class Opened(NamedTuple):
    name: str
    origin: str  # "file", "table" or "hub"
    tables: dict[str, pd.DataFrame]  # by split; rows that are not split yet are under "train"


def names_rows(text: str) -> bool:
    """Whether a string that is no task's name can be a path or a Hub id."""
    return os.path.exists(text) or bool(Path(text).suffix) or "/" in text or os.sep in text


def open_source(source: Any, hints: Hints) -> Opened:
    if isinstance(source, Mapping):  # a DatasetDict is one
        splits = {SPLIT_NAMES[key(name)]: part for name, part in source.items() if key(name) in SPLIT_NAMES}
        if len(source) == 1 and not splits:
            splits = {"train": next(iter(source.values()))}
        if not splits:
            raise PeftlabError(f"The splits are {shown(source)}. Name them train, validation and test.")
        parts = {
            split: open_table(splits[split], hints) for split in dict.fromkeys(SPLIT_NAMES.values()) if split in splits
        }
        first = next(iter(parts.values()))
        return Opened(first.name, first.origin, {split: part.tables["train"] for split, part in parts.items()})
    if isinstance(source, pd.DataFrame):
        table = source.reset_index(drop=not any(source.index.names), allow_duplicates=True)
        return Opened("table", "table", {"train": named_columns("The table", table.set_axis(range(1, len(table) + 1)))})
    if hasattr(source, "features") and hasattr(source, "num_rows"):
        check_size("The data set", rows=source.num_rows)
        opened = open_source(source.to_pandas(), hints)
        names = {column: feature.names for column, feature in source.features.items() if hasattr(feature, "names")}
        opened.tables["train"].attrs["class_names"] = names
        return opened
    if not isinstance(source, str | os.PathLike):
        raise PeftlabError(f"Cannot read rows from a {type(source).__name__}. Pass a file, a table or a Hub id.")
    path = Path(source).expanduser()
    if path.is_dir():
        return open_source(_files_in(path), hints)._replace(name=path.resolve().name)
    if (
        isinstance(source, str)
        and HUB_ID.fullmatch(source)
        and path.suffix.lower() not in SUFFIXES
        and not path.exists()
    ):
        return open_source(_from_hub(source, hints.subset), hints)._replace(
            name=hints.subset or path.name, origin="hub"
        )
    return Opened(path.stem, "file", {"train": read_table(path, hints)})


def open_table(source: Any, hints: Hints) -> Opened:
    """A source that must be a single table."""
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

    try:
        with if_reachable():
            builder = datasets.load_dataset_builder(name, subset)
            rows = max((split.num_examples for split in (builder.info.splits or {}).values()), default=0)
            check_size(name, builder.info.dataset_size or 0, rows)  # before anything downloads, if its card says
            return datasets.load_dataset(name, subset)
    except PeftlabError:
        raise
    except Exception as error:  # the Hub's clients raise a dozen unrelated types
        raise DataUnavailable(
            f"There is no file {name}, and the Hub's data set of that name did not load ({first_line(error)}). "
            f"Check the name, or give {option('subset')}."
        ) from None
