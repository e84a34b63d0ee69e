"""Turning a `Reading` into a task, with seeded, stratified splits that keep the copies of a text together.

A stratum is a class or, for regression, a fifth of the rows ranked by value. A stratified split has each stratum in the
same proportion as the whole table.
"""

from typing import Any

import numpy as np
import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.tasks.task import Sizes, Task, TaskInfo
from peftlab.userdata.hints import option, shown
from peftlab.userdata.reading import Reading

SHARES = {"test": 0.2, "validation": 0.1}
RESERVED = ("label", "group", "references")  # A task's tables use these column names themselves.


def to_task(reading: Reading, sizes: Sizes, split_seed: int) -> Task:
    """Build a task, and draw the splits that the user did not give with `split_seed`.

    As for a named task, `sizes.seed` orders the training rows.
    """
    if not (reading.splits == "train").any():
        raise PeftlabError(f"{reading.name} has no training rows. Give a split named train.")
    strata = 0 if reading.has_replies else reading.answers
    if reading.kind == "regression":
        strata = reading.answers.rank(method="first", pct=True) * 4.999 // 1
    rows = pd.DataFrame({"stratum": strata, "text": reading.copies})
    parts = {split: _stratified(part, split_seed) for split, part in rows.groupby(reading.splits)}
    lacking = [split for split in SHARES if split not in parts]
    _check_classes(reading, parts["train"], lacking)

    total, limits = parts["train"]["text"].nunique(), {"test": sizes.test_size, "validation": sizes.validation_size}
    for split in lacking:
        rest = _stratified(parts["train"], split_seed)
        texts = rest["text"].unique()
        count = min(max(round(SHARES[split] * total), len(reading.classes), 2), limits[split] or total)
        chosen = rest["text"].isin(texts[:count])
        parts[split], parts["train"] = rest[chosen], rest[~chosen]
    parts["train"] = _stratified(parts["train"].sort_index(), sizes.seed + 1)
    if any(part.empty for part in parts.values()):
        raise PeftlabError(f"{reading.name} has too few different texts to split. Add rows.")
    sizes.check_enough(reading.name, len(parts["train"]))
    parts["train"] = parts["train"][: sizes.train_size][: sizes.train_limit]

    info = _info(reading, sizes)
    table = reading.texts.set_axis(list(info.text_columns), axis=1).assign(label=reading.answers)
    tables = {split: table.loc[part.index[: limits.get(split)]].reset_index(drop=True) for split, part in parts.items()}
    return Task(info, reading.origin, **tables)


def _stratified(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Shuffle the rows so that they begin with one of each stratum, and any first n have the strata in proportion."""
    rows = rows.iloc[np.random.RandomState(seed % 2**32).permutation(len(rows))]
    texts = rows.drop_duplicates("text")
    strata = texts.groupby("stratum")["text"]
    rank = strata.cumcount()
    place = ((rank + 0.5) / strata.transform("size")).where(rank > 0, 0).set_axis(texts["text"])
    return rows.iloc[np.argsort(rows["text"].map(place).to_numpy(), kind="stable")]


def _check_classes(reading: Reading, train: pd.DataFrame, lacking: list[str]) -> None:
    needed, texts = len(lacking) + 1, train.drop_duplicates("text")
    if not reading.classes:
        if len(texts) < 2 * needed:
            raise PeftlabError(f"{reading.name} has {len(texts)} different texts, too few to split. Add rows.")
        return
    counts = train.drop_duplicates()["stratum"].value_counts()
    if rare := [name for number, name in enumerate(reading.classes) if counts.get(number, 0) < needed]:
        wrong_column = f" If {reading.label_column!r} is not the label, give {option('label')}." * (len(rare) > 5)
        raise PeftlabError(
            f"Too rare to split: the class {shown(rare, 5)}. Each needs {needed} different text{'s' * (needed > 1)} "
            f"among the training rows. Add rows, or merge or remove the class.{wrong_column}"
        )


def _info(reading: Reading, sizes: Sizes) -> TaskInfo:
    columns = [name.lower() for name in reading.text_columns]
    if set(columns) & set(RESERVED) or len(set(columns)) < len(columns):
        columns = ["text"] if len(columns) == 1 else ["text1", "text2"]
    about: dict[str, Any] = {"name": reading.name, "kind": reading.kind, "text_columns": columns, "own": True}
    if reading.has_replies:
        about |= {"text_columns": ["prompt"], "prompt_columns": reading.text_columns}
        about |= {"metrics": ("rouge_l", "exact_match")}
    elif reading.classes:
        about |= {"labels": reading.classes, "metrics": ("accuracy", "macro_f1", "matthews")}
    else:
        # Whether the values are prices or probabilities, the model learns them on about STS-B's scale of 0 to 5.
        unit = float(f"{reading.answers.std():.6g}")
        scale = {"unit": unit, "origin": float(f"{reading.answers.mean() - 2.5 * unit:.12g}")}
        about |= {"metrics": ("spearman", "pearson"), **scale}
    return TaskInfo(**about).scored_by(sizes.metric)
