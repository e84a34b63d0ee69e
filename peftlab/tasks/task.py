"""A task's description, and its rows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import Field, PositiveInt

from peftlab.errors import PeftlabError, unknown
from peftlab.files import digest
from peftlab.options import Options, added

Kind = Literal["classification", "regression", "choice", "generation"]
SPLITS = ("train", "validation", "test")
NUMBERED = "labels_are_class_numbers"  # This is a key in a table's `attrs`, which slices of the table inherit.


class TaskInfo(Options):
    """Everything that a saved model needs to know about its task."""

    name: str
    kind: Kind
    text_columns: tuple[str, ...]  # In a multiple-choice task, these are the context and then each option.
    labels: tuple[str, ...] = ()
    metrics: tuple[str, ...]  # The first metric is the task's score.
    own: bool = added(False)  # This is True for a user's own rows, whose texts are cleaned before the model reads them.
    origin: float = added(0.0)  # For a regression target y, the model learns (y − origin) / unit.
    unit: float = added(1.0)
    prompt_columns: tuple[str, ...] = added(())  # A user's prompts were read from these columns of their file.

    @property
    def has_replies(self) -> bool:
        """Tell whether this is a task of a user's own prompts and replies. Its one text column is "prompt"."""
        return self.own and self.kind == "generation"

    def scored_by(self, metric: str | None) -> Self:
        # The checkpoint with the highest score is chosen, so TER, where lower is better, cannot be the score.
        rising = [name for name in self.metrics if name != "ter"]
        if metric not in (None, *rising):
            raise unknown(f"metric of {self.name}", metric, rising)
        return self.replace(metrics=sorted(self.metrics, key=lambda other: other != metric))

    def to_model(self, value: float) -> float:
        return (value - self.origin) / self.unit

    def from_model(self, output: float) -> float:
        return self.origin + self.unit * output


class Sizes(Options):
    train_size: PositiveInt | None = None  # None means all the rows.
    validation_size: PositiveInt = 200
    test_size: PositiveInt | None = 2000
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    train_limit: PositiveInt | None = None  # This is like train_size, but a task with fewer rows is not an error.
    metric: str | None = None  # None means the task's first metric.
    validate_on: Literal["train", "dev"] = "train"
    official_test: bool = False  # If true, the test rows are the official test set, and not the dev set.

    def check_enough(self, name: str, rows: int) -> None:
        if (self.train_size or 0) > rows:
            raise PeftlabError(
                f"{name} has {rows:,} training rows once validation rows are set aside, and {self.train_size:,} "
                "were asked for. Ask for fewer, or leave the size out to use them all."
            )


@dataclass(frozen=True, eq=False)
class Task:
    """Three disjoint tables with the text columns and `label`, which is a class number, a value or a target text."""

    info: TaskInfo
    source: str  # This is "folder", "hub" or "synthetic", or for a user's rows "file" or "table".
    train: pd.DataFrame = field(repr=False)
    validation: pd.DataFrame = field(repr=False)
    test: pd.DataFrame = field(repr=False)

    def __post_init__(self) -> None:
        for split in SPLITS:  # The mark lets `evaluate` tell class number 1 from a class that is named "1".
            getattr(self, split).attrs[NUMBERED] = True

    @property
    def name(self) -> str:
        return self.info.name

    @cached_property
    def fingerprint(self) -> str:
        """Return a hash of every row, in order."""
        columns = [*self.info.text_columns, "label"]
        tables = [[getattr(self, split)[column].tolist() for column in columns] for split in SPLITS]
        return digest([self.info.model_dump(), tables])
