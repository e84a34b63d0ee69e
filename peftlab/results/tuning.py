"""The tasks, learning rates and training lengths that a study chooses on validation rows before its main runs."""

import numpy as np
import pandas as pd

from peftlab.results.record import Record
from peftlab.results.runs import Results

ROOM = 5.0  # Full fine-tuning has to beat every baseline by this many points, after rounding to a whole point.


def _rows(runs: Results) -> pd.DataFrame:
    def row(label: str, record: Record) -> dict[str, object]:
        recipe = record.settings["recipe"]
        return {
            "label": label,
            "method": record.settings["method"],
            "backbone": record.settings["backbone"],
            "task": record.settings["task"],
            "train_size": record.rows["train"],
            "steps": recipe.get("max_steps") or len(record.curve["loss"]),
            "lr": recipe["lr"],
            "validation_score": record.validation_score,
            "constant": record.validation_constant_score or 0.0,
        }

    return pd.DataFrame([row(*run) for run in runs.records])


def room_to_learn(runs: Results) -> pd.DataFrame:
    """Return the validation scores for each backbone, task and size, and full fine-tuning's lead over the best other.

    An untuned encoder has a random head, so a constant prediction stands in for it.
    """
    rows, keys = _rows(runs), ["backbone", "task", "train_size"]
    table = rows.pivot_table("validation_score", keys, "label", sort=False)
    table["Constant answer"] = rows.groupby(keys)["constant"].max()
    table["room"] = table["Full fine-tuning"] - table.drop(columns="Full fine-tuning").max(axis=1)
    return table.assign(has_room=table["room"].round() >= ROOM).reset_index().rename_axis(columns=None)


def rate_search(runs: Results) -> pd.DataFrame:
    """Return the mean validation score for each label, number of steps and learning rate.

    `failed` counts the runs that do not beat a constant prediction, or are missing because their loss was not finite.
    `chosen` marks the rate with the best mean among the rates with the fewest failures.
    """
    rows = _rows(runs)
    rows["learned"] = rows["validation_score"] > rows["constant"]
    by_rate = rows.groupby(["label", "method", "steps", "lr"], sort=False)
    table = by_rate.agg(
        train_size=("train_size", "max"),
        validation_score=("validation_score", "mean"),
        runs=("learned", "size"),
        learned=("learned", "sum"),
    ).reset_index()
    table["failed"] = table.groupby(["label", "steps"])["runs"].transform("max") - table.pop("learned")
    ranked = table.sort_values(["failed", "validation_score"], ascending=[True, False])
    return table.assign(chosen=table.index.isin(ranked.drop_duplicates(["label", "steps"]).index))


def late_gain(runs: Results) -> pd.Series:
    """Return the mean gain in validation score over the last quarter of training, by label and number of steps."""
    gains: dict[tuple[str, int], list[float]] = {}
    for label, record in runs.records:
        curve = record.curve["validation_score"]
        scores = [(step, score) for step, score in enumerate(curve, 1) if score is not None]
        earlier = [score for step, score in scores if step <= 0.75 * len(curve)]
        if earlier:
            gains.setdefault((label, len(curve)), []).append(scores[-1][1] - earlier[-1])
    return pd.Series({key: float(np.mean(values)) for key, values in gains.items()})
