"""A task's description, and its rows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from peftlab.errors import PeftlabError, unknown
from peftlab.files import digest
from peftlab.options import Options, added

Kind = Literal["classification", "regression", "choice", "generation"]
SPLITS = ("train", "validation", "test")


class TaskInfo(Options):
    """All that a saved model needs to know of its task."""

    name: str
    kind: Kind
    text_columns: tuple[str, ...]  # for a choice: the context, then each option
    labels: tuple[str, ...] = ()
    metrics: tuple[str, ...]  # the first is the score
    own: bool = added(False)  # a user's rows, whose texts are cleaned before the model reads them
    origin: float = added(0.0)  # for a value y, the model learns (y − origin) / unit
    unit: float = added(1.0)

    def scored_by(self, metric: str | None) -> Self:
        rising = [name for name in self.metrics if name != "ter"]  # checkpoints are chosen by the highest score
        if metric not in (None, *rising):
            raise unknown(f"metric of {self.name}", metric, rising)
        return self.replace(metrics=sorted(self.metrics, key=lambda other: other != metric))

    def to_model(self, value: float) -> float:
        return (value - self.origin) / self.unit

    def from_model(self, output: float) -> float:
        return self.origin + self.unit * output


class Sizes(Options):
    train_size: PositiveInt | None = None  # None is every row
    validation_size: PositiveInt = 200
    test_size: PositiveInt | None = 2000
    seed: NonNegativeInt = 0
    train_limit: PositiveInt | None = None  # like train_size, but a smaller task is no error
    metric: str | None = None  # None is the task's first
    validate_on: Literal["train", "dev"] = "train"

    def check_enough(self, name: str, rows: int) -> None:
        if (self.train_size or 0) > rows:
            raise PeftlabError(
                f"{name} has {rows:,} training rows once validation rows are set aside, and {self.train_size:,} "
                "were asked for. Ask for fewer, or leave the size out to use them all."
            )


@dataclass(frozen=True, eq=False)
class Task:
    """Three disjoint tables with the text columns and `label`: a class number, a value or a target text."""

    info: TaskInfo
    source: str  # "folder", "hub", "synthetic", or for a user's rows "file" or "table"
    train: pd.DataFrame = field(repr=False)
    validation: pd.DataFrame = field(repr=False)
    test: pd.DataFrame = field(repr=False)

    @property
    def name(self) -> str:
        return self.info.name

    @cached_property
    def fingerprint(self) -> str:
        """A hash of every row, in order."""
        columns = [*self.info.text_columns, "label"]
        tables = [[getattr(self, split)[column].tolist() for column in columns] for split in SPLITS]
        return digest([self.info.model_dump(), tables])
