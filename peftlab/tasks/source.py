"""Where a real task's rows come from: a local folder, or else the Hugging Face Hub."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from peftlab.errors import DataUnavailable, PeftlabError, first_line
from peftlab.hub import if_reachable
from peftlab.tasks.task import TaskInfo

CONVERTED = "refs/convert/parquet"  # where the Hub keeps the rows of a data set that has a loading script


@dataclass(frozen=True)
class Source:
    """A folder's files have the Hub's columns. `tidy` turns those into the text columns and `label`.

    It may add `group`, a name for rows that belong together: the answers to one question.
    """

    info: TaskInfo
    hub: str | None  # None: the user brings the rows
    config: str | None = None
    tidy: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows
    test: str = "validation"  # the official split that serves as the test
    hub_splits: Mapping[str, str] = field(default_factory=dict)  # where the Hub names a split otherwise
    revision: str | None = None

    def read(self, split: str) -> tuple[pd.DataFrame, str]:
        """The labelled rows of "train", "test" or an official split, and their origin: "folder" or "hub"."""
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
        except Exception as error:  # the Hub's clients raise a dozen unrelated types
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
        import datasets

        split = self.hub_splits.get(split, split)
        with if_reachable():
            return datasets.load_dataset(self.hub, self.config, split=split, revision=self.revision).to_pandas()


def classes(name: str, columns: str, labels: str, metrics: tuple[str, ...] = ("accuracy", "matthews")) -> TaskInfo:
    return TaskInfo(
        name=name, kind="classification", text_columns=(*columns.split(),), labels=(*labels.split(),), metrics=metrics
    )


def numbered(values: pd.Series, names: list[str]) -> pd.Series:
    """Each value's position among `names`. An empty value, as in a split with secret labels, becomes -1."""
    values = values.fillna("").astype(str).str.strip()
    if strange := set(values) - {*names, ""}:
        raise ValueError(f"the label {min(strange)!r} is none of {', '.join(names)}")
    return values.map({"": -1} | {name: number for number, name in enumerate(names)})
