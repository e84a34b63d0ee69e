"""Loading a task's training, validation and test rows by the task's name."""

import warnings
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from peftlab.errors import DataUnavailable, PeftlabError, unknown
from peftlab.results.metrics import UNCASED
from peftlab.tasks import data_to_text, glue, superglue, toy, transfer
from peftlab.tasks.task import Sizes, Task, TaskInfo
from peftlab.userdata.hints import Hints
from peftlab.userdata.reading import Reading, inspect
from peftlab.userdata.sources import is_path_or_hub_id
from peftlab.userdata.splits import to_task

SOURCES = {source.info.name: source for group in (glue, superglue, transfer, data_to_text) for source in group.SOURCES}
TASKS = {name: source.info for name, source in SOURCES.items()} | toy.TASKS
HELD_OUT = 1000  # This many rows, or a fifth of a smaller task, are held out of every training set.
READING = (*Hints.model_fields, "validation", "test", "split_seed")  # These options apply only to a user's own rows.


def load_task(
    name: Any,
    *,
    train_size: int | None = None,
    validation_size: int = 200,
    test_size: int | None = 2000,
    seed: int = 0,
    train_limit: int | None = None,
    metric: str | None = None,
    validate_on: Literal["train", "dev"] = "train",
    official_test: bool = False,
    **reading: Any,
) -> Task:
    """Load a named task, or make a task from a user's own rows.

    For a user's rows, pass anything that `inspect` takes or returns, with the options of `inspect` and `split_seed`.
    `seed` chooses the training rows, and never changes the validation and test rows.

    GLUE's test labels are not public, so its dev set serves as the test set, and the validation rows are held out of
    its training set. `train_limit`, `validation_size` and `test_size` are upper limits. `metric` chooses which of the
    task's metrics is the score. `validate_on="dev"` does what the Compacter paper does with small tasks: it uses half
    of the dev set for validation and the other half for testing. MNLI then validates on its mismatched split.
    `official_test=True` tests on the official test set of a task whose test labels are public, such as SICK.
    """
    sizes = Sizes(train_size=train_size, validation_size=validation_size, test_size=test_size, seed=seed,
                  train_limit=train_limit, metric=metric, validate_on=validate_on,
                  official_test=official_test)  # fmt: skip
    reading = {option: value for option, value in reading.items() if value is not None}
    if not isinstance(name, str) or (name not in TASKS and is_path_or_hub_id(name)):
        return _own(name, sizes, **reading)
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    if reading:
        raise PeftlabError(f"{name} is a named task, and {next(iter(reading))} is for your own rows. Leave it out.")
    info = TASKS[name].scored_by(metric)
    if sizes.official_test:
        test, (rows, source) = _official_test(name, sizes), _read(name, "train")
    else:
        (rows, source), (test, _) = _read(name, "train"), _read(name, "test")

    if sizes.validate_on == "train" or (name == "mnli" and (validation := _mismatched()) is None):
        validation, rows = _hold_out(rows, info)
    elif name != "mnli":
        test = _shuffled(test, 0)
        validation = _first(test, len(test) // 2)
        test = test[len(validation) :].reset_index(drop=True)
    validation, test = _with_references(validation, info), _with_references(test, info)
    if not len(validation) or not len(test):
        raise PeftlabError(f"{name} has too few labelled rows to split. Check its files.")
    sizes.check_enough(name, len(rows))
    if sizes.test_size and len(test) > sizes.test_size:
        test = _first(_shuffled(test, 0), sizes.test_size)
    train = _shuffled(rows.drop(columns="group", errors="ignore"), sizes.seed + 1)
    train = train[: sizes.train_size][: sizes.train_limit]
    validation, test = _first(validation, sizes.validation_size), test.copy()
    # The WebNLG challenge ignores case when it scores.
    validation.attrs[UNCASED] = test.attrs[UNCASED] = name == "webnlg"
    return Task(info, source, train, validation, test)


def _own(source: Any, sizes: Sizes, split_seed: Any = 0, **options: Any) -> Task:
    if sizes.official_test:
        raise PeftlabError("official_test is for named tasks. To test on your own rows, pass them as test.")
    if sizes.validate_on != "train" or (options and isinstance(source, Reading)):
        raise PeftlabError(f"{next(iter(options), 'validate_on')} does not apply to these rows. Leave it out.")
    if not isinstance(source, Reading):
        source = inspect(source, **options)
        for note in source.notes:
            warnings.warn(note, stacklevel=3)
    return to_task(source, sizes, Sizes(seed=split_seed).seed)


def _read(name: str, split: str) -> tuple[pd.DataFrame, str]:
    return SOURCES[name].read(split) if name in SOURCES else toy.read(name, "validation" if split == "test" else split)


def _official_test(name: str, sizes: Sizes) -> pd.DataFrame:
    public = [task for task, source in SOURCES.items() if source.public_test or source.test == "test"]
    if name not in public:
        raise PeftlabError(f"official_test applies to {', '.join(public)}, and not to {name}. Leave it out.")
    if sizes.validate_on == "dev":
        raise PeftlabError('validate_on="dev" would validate on half of the official test set. Leave it out.')
    return replace(SOURCES[name], test="test").read("test")[0]


def _hold_out(rows: pd.DataFrame, info: TaskInfo) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the validation rows and the remaining rows, without any whose texts are also in a validation row."""
    rows, texts = _shuffled(rows, 0), list(info.text_columns)
    validation = _first(rows, min(HELD_OUT, len(rows) // 5))
    rest = rows[len(validation) :]
    return validation, rest[~pd.MultiIndex.from_frame(rest[texts]).isin(pd.MultiIndex.from_frame(validation[texts]))]


def _mismatched() -> pd.DataFrame | None:
    try:
        return _shuffled(SOURCES["mnli"].read("validation_mismatched")[0], 0)
    except DataUnavailable:
        warnings.warn("MNLI's mismatched split is missing, so training rows are held out to validate on.", stacklevel=3)
        return None


def _with_references(rows: pd.DataFrame, info: TaskInfo) -> pd.DataFrame:
    """Collect the correct texts for each input as its `references`, so that it is scored once against all of them."""
    if info.kind != "generation" or "group" not in rows:
        return rows
    groups = rows.groupby("group", sort=False)
    return groups.first().assign(references=groups["label"].agg(tuple)).reset_index(drop=True)


def _shuffled(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Shuffle the rows, and keep those with the same `group` together."""
    units = pd.factorize(rows["group"])[0] if "group" in rows else np.arange(len(rows))
    # RandomState is used because NumPy promises never to change the numbers that it generates.
    place = np.argsort(np.random.RandomState(seed % 2**32).permutation(units.max(initial=-1) + 1))
    return rows.iloc[np.argsort(place[units], kind="stable")].reset_index(drop=True)


def _first(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return the first `count` rows without splitting a group.

    A group that would be split is dropped, unless it is the only one, in which case it is returned whole.
    """
    if "group" not in rows or count >= len(rows):
        return rows[:count]
    whole = rows[:count][rows["group"][:count] != rows["group"].iloc[count]]
    return whole if len(whole) or not count else rows[rows["group"] == rows["group"].iloc[0]]
