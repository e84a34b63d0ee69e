"""Where a real task's rows come from: a local folder, or else the Hugging Face Hub."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from peftlab.errors import DataUnavailable, PeftlabError, first_line
from peftlab.files import cache_folder, digest, write_atomically
from peftlab.hub import fetch
from peftlab.tasks.task import TaskInfo

CONVERTED = "refs/convert/parquet"  # At this revision, the Hub keeps the rows of a data set that has a loading script.


@dataclass(frozen=True)
class Source:
    """The location of a task's rows, and the function that converts them.

    The files in a local folder have the same columns as those on the Hub. `tidy` turns these into the text columns and
    `label`. It may add the column `group`, which marks rows that belong together, such as the answers to one question.
    """

    info: TaskInfo
    hub: str | None  # This is the data set's Hub id, or None if the user must supply the rows.
    config: str | None = None
    tidy: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows
    test: str = "validation"  # This official split serves as the test set.
    # This maps a split to its name on the Hub, where the two differ.
    hub_splits: Mapping[str, str] = field(default_factory=dict)
    revision: str | None = None
    folder: str | None = None  # This is a folder of the repository, for a revision that has no named configs.
    public_test: bool = False  # This is true if the dev set serves as the test set although the test labels are public.

    def read(self, split: str) -> tuple[pd.DataFrame, str]:
        """Return the labelled rows of "train", "test" or an official split, and their origin, "folder" or "hub"."""
        split, folder = self.test if split == "test" else split, os.environ.get("PEFTLAB_DATA")
        path = Path(folder or "$PEFTLAB_DATA") / self.info.name / f"{split}.parquet"
        if folder and path.exists():
            try:
                return self._labelled(pd.read_parquet(path)), "folder"
            except (OSError, ValueError, KeyError, TypeError) as error:
                raise PeftlabError(
                    f"Cannot read {path} ({first_line(error)}). It must be Parquet with the columns of docs/data.md."
                ) from None
        lacking = f"No {split} split for {self.info.name!r}: there is no {path}"
        if self.hub is None:
            raise DataUnavailable(f"{lacking}. These rows cannot be redistributed: docs/data.md says how to add yours.")
        try:
            return self._labelled(self._from_hub(split)), "hub"
        except Exception as error:  # The Hub's client libraries raise many unrelated exception types.
            raise DataUnavailable(
                f"{lacking}, and the Hub's {self.hub} did not load ({first_line(error)}).\n"
                "Connect to the Hub, set PEFTLAB_DATA, or use a built-in task such as toy-sentiment."
            ) from None

    def _labelled(self, raw: pd.DataFrame) -> pd.DataFrame:
        rows = self.tidy(raw)
        rows = rows[[*self.info.text_columns, "label", *["group"] * ("group" in rows)]].dropna()
        if self.info.kind != "generation":
            rows = rows.query("label >= 0").astype({"label": int} if self.info.labels else {})
        return rows.reset_index(drop=True)

    def _from_hub(self, split: str) -> pd.DataFrame:
        """Download a split and keep a copy, since `datasets` makes dozens of requests before it uses its own cache."""
        where = {"split": self.hub_splits.get(split, split), "revision": self.revision, "data_dir": self.folder}
        copy = cache_folder() / "tasks" / f"{self.info.name}-{digest([self.hub, self.config, where])}.parquet"
        with suppress(OSError, ValueError):  # The copy may be missing or damaged.
            return pd.read_parquet(copy)
        import datasets

        rows = fetch(lambda: datasets.load_dataset(self.hub, self.config, **where)).to_pandas()
        with suppress(OSError):  # The cache may be read-only.
            write_atomically(copy, rows.to_parquet())
        return rows


def classes(name: str, columns: str, labels: str, metrics: tuple[str, ...] = ("accuracy", "matthews")) -> TaskInfo:
    return TaskInfo(
        name=name, kind="classification", text_columns=(*columns.split(),), labels=(*labels.split(),), metrics=metrics
    )


def numbered(values: pd.Series, names: list[str]) -> pd.Series:
    """Return each value's position in `names`. An empty value, as in a split with withheld labels, becomes -1."""
    values = values.fillna("").astype(str).str.strip()
    if strange := set(values) - {*names, ""}:
        raise ValueError(f"the label {min(strange)!r} is none of {', '.join(names)}")
    return values.map({"": -1} | {name: number for number, name in enumerate(names)})
