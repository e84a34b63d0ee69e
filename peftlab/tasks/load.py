"""From a task's name to its training, validation and test rows."""

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from peftlab.errors import PeftlabError, unknown
from peftlab.options import Options
from peftlab.tasks import glue, superglue, toy, transfer
from peftlab.tasks.task import Task

SOURCES = {source.info.name: source for source in [*glue.SOURCES, *superglue.SOURCES, *transfer.SOURCES]}
TASKS = {name: source.info for name, source in SOURCES.items()} | toy.TASKS
HELD_OUT = 1000  # rows kept out of every training set, or a fifth of a smaller task


class Sizes(Options):
    train_size: PositiveInt | None = None  # None is every row
    validation_size: PositiveInt = 200
    test_size: PositiveInt | None = 2000
    seed: NonNegativeInt = 0
    train_limit: PositiveInt | None = None  # like train_size, but a smaller task is no error
    metric: str | None = None  # None is the task's first


def load_task(
    name: str,
    *,
    train_size: int | None = None,
    validation_size: int = 200,
    test_size: int | None = 2000,
    seed: int = 0,
    train_limit: int | None = None,
    metric: str | None = None,
) -> Task:
    """A named task. The seed chooses the training rows; the validation and test rows never change.

    GLUE's test labels are secret, so its dev set is the test and validation rows come out of its
    training set. `train_limit`, `validation_size` and `test_size` are upper limits. `metric` picks
    which of the task's metrics is the score.
    """
    sizes = Sizes(train_size=train_size, validation_size=validation_size, test_size=test_size, seed=seed,
                  train_limit=train_limit)  # fmt: skip
    if not isinstance(name, str) or name not in TASKS:
        raise unknown("task", name, TASKS)
    info = TASKS[name]
    if metric not in (None, *info.metrics):
        raise unknown(f"metric of {name}", metric, info.metrics)
    info = info.replace(metrics=sorted(info.metrics, key=lambda other: other != metric))
    (rows, source), (test, _) = _read(name, "train"), _read(name, "test")

    rows = _shuffled(rows, 0)
    held_out = min(HELD_OUT, len(rows) // 5)
    validation, rest = rows[:held_out], rows[held_out:]
    texts = list(info.text_columns)
    rest = rest[~pd.MultiIndex.from_frame(rest[texts]).isin(pd.MultiIndex.from_frame(validation[texts]))]
    if not len(validation) or not len(test):
        raise PeftlabError(f"{name} has too few labelled rows to split. Check its files.")
    if (sizes.train_size or 0) > len(rest):
        raise PeftlabError(
            f"{name} has {len(rest):,} training rows once validation rows are set aside, and {train_size:,} "
            "were asked for. Ask for fewer, or leave the size out to use them all."
        )
    if sizes.test_size and len(test) > sizes.test_size:
        test = _shuffled(test, 0)[: sizes.test_size]
    train = _shuffled(rest, sizes.seed + 1)[: sizes.train_size][: sizes.train_limit]
    return Task(info, source, train, validation[: sizes.validation_size], test.copy())


def _read(name: str, split: str) -> tuple[pd.DataFrame, str]:
    return SOURCES[name].read(split) if name in SOURCES else toy.read(name, "validation" if split == "test" else split)


def _shuffled(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    # RandomState, because NumPy promises never to change its stream.
    return rows.iloc[np.random.RandomState(seed).permutation(len(rows))].reset_index(drop=True)
