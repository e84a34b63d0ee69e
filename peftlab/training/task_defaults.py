"""The settings of a recipe that follow from the task's training rows: class weights, and those for replies."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from peftlab.backbones.loading import load_tokenizer
from peftlab.errors import PeftlabError, unknown
from peftlab.tasks.task import Task
from peftlab.training.recipe import Recipe

REPLY_ROW_TOKENS = 512  # A prompt and its reply together may be this long by default.
REPLY_BATCH_SIZE = 8  # This is half of a classifier's, because the rows are longer and memory grows with the batch.


def with_class_weights(recipe: Recipe, tasks: Sequence[Task], given: Any, scored_as_asked: bool) -> Recipe:
    """Add weights that are given as "balanced", as a dict by label, or as a number for each class.

    "balanced" gives every class the same total weight. With any weights, accuracy would choose the checkpoint that
    most favours the common classes again, so macro F1 chooses it, unless the user has named a metric.
    """
    info = tasks[0].info
    if len(tasks) > 1 or info.kind != "classification":
        raise PeftlabError("class_weights is for one classification task, and has no effect here. Leave it out.")
    if isinstance(given, Mapping):
        by_name = {str(label): weight for label, weight in given.items()}
        for label in by_name.keys() - set(info.labels):
            raise unknown("class", label, info.labels)
        weights = [by_name.get(label, 1.0) for label in info.labels]
    elif isinstance(given, str) and given == "balanced":
        counts = np.bincount(tasks[0].train["label"], minlength=len(info.labels))
        weights = (counts.sum() / (len(counts) * counts.clip(min=1))).tolist()
    else:
        weights = list(given) if isinstance(given, list | tuple) else str(given).split(",")
    if len(weights) != len(info.labels):
        raise PeftlabError(f"Give class_weights as 'balanced', or a weight for each of: {', '.join(info.labels)}.")
    by_macro_f1 = "macro_f1" in info.metrics and not (scored_as_asked or recipe.select_on)
    return recipe.replace(class_weights=weights, select_on=("macro_f1",) if by_macro_f1 else recipe.select_on)


def with_defaults_for_replies(recipe: Recipe, task: Task, backbone: str, keep: Collection[str]) -> Recipe:
    """Allow longer rows than a classifier's, and replies half as long again as the longest in training.

    A batch is half as large, so half the epochs give as many steps. There are still at least three.
    The settings named in `keep` are the user's, and stay.
    """
    max_length = recipe.max_length if "max_length" in keep else REPLY_ROW_TOKENS
    longest = sorted(task.train["label"], key=len)[-100:]
    tokens = max(map(len, load_tokenizer(backbone)(longest, verbose=False)["input_ids"]))
    if "batch_size" not in keep:
        recipe = recipe.replace(batch_size=REPLY_BATCH_SIZE)
    if "epochs" not in keep and recipe.epochs:
        recipe = recipe.replace(epochs=max(3, math.ceil(recipe.epochs / 2)))
    return recipe.replace(
        max_length=max_length, max_new_tokens=recipe.max_new_tokens or min(max_length, 8 + tokens * 3 // 2)
    )
