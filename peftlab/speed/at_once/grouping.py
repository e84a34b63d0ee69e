"""The rules for which runs can train together, and for how many of them fit on a device."""

import json
import math
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import torch

from peftlab.backbones.loading import load_config
from peftlab.errors import PeftlabError
from peftlab.methods.registry import METHODS
from peftlab.training.device import choose_device
from peftlab.training.inference import count
from peftlab.training.plan import Plan

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MAX_AT_ONCE = 1024
MAX_BY_DEFAULT = 32
# These settings may differ within a group. The rest of the recipe shapes the batches or the model, and has to agree.
OWN_SETTINGS = {
    "lr", "head_lr", "weight_decay", "warmup", "clip", "epochs", "max_steps", "evaluations", "patience", "select_on",
}  # fmt: skip
BYTES_PER_PROCESS = 2**29  # CUDA itself takes this much memory in each process.
# This covers a weight, its best value, AdamW's two moments, and its gradient as computed, stacked and clipped.
BYTES_PER_WEIGHT = 32
BYTES_PER_STATE = 64  # A block keeps this much for the backward pass, per token and hidden unit.


def compatibility(plan: Plan) -> Hashable:
    """Return a key that is equal for plans that can train together.

    Such plans have the same backbone, method, tensor shapes and number of steps.
    """
    options, info = plan.config.model_dump(mode="json"), plan.task.info
    # Only a built-in method may differ in alpha, since it is not known how a user's own method uses it.
    if not METHODS[plan.method].definition:
        options.pop("alpha", None)
    if plan.method == "fusion":  # The runs' adapters may differ in their weights, but must share a backbone.
        options["adapters"] = [(source.bottleneck, source.tuned) for source in dict(plan.config)["adapters"]]
    recipe = {name: value for name, value in plan.recipe if name not in OWN_SETTINGS}
    head = info.kind, info.labels if plan.recipe.template else len(info.labels)
    return json.dumps([plan.backbone, plan.method, options, recipe, head, plan.steps, plan.precision, plan.fast])


def check_at_once(at_once: Any) -> None:
    if at_once is not None and (type(at_once) is not int or not 1 <= at_once <= MAX_AT_ONCE):
        raise PeftlabError(f"at_once={at_once!r} is not valid. Give a whole number from 1 to {MAX_AT_ONCE}.")


def group_sizes(at_once: int | None, device: str, workers: int = 1) -> Callable[[Plan], int]:
    """Return a function that tells how many runs like a given plan to train together.

    That is `at_once` if given, or else as many as a GPU's free memory should hold. Without a GPU the default is 1,
    since one run keeps a CPU busy. `workers` is the number of processes that share this machine's GPUs.
    """
    if at_once or (chosen := choose_device(device)).type != "cuda":
        return lambda _: at_once or 1
    torch.cuda.empty_cache()
    free, _ = torch.cuda.mem_get_info(chosen)
    each = free / math.ceil(workers / torch.cuda.device_count()) - BYTES_PER_PROCESS
    return lambda plan: runs_that_fit(plan, 0.85 * each)


def runs_that_fit(plan: Plan, free_bytes: float) -> int:
    """Estimate how many runs fit in memory, for batches as long as the recipe allows.

    A group that still runs out of memory is halved by `in_halves_if_needed`.
    """
    config = load_config(plan.backbone)
    try:
        sizes = count(plan.method, plan.backbone, **dict(plan.config))
    except Exception:  # A user's method may need real weights to be built, and `count` loads none.
        sizes = count("full", plan.backbone)
    sequences = len(plan.task.info.labels) if plan.task.info.kind == "choice" else 1
    tokens = plan.recipe.batch_size * sequences * plan.recipe.max_length
    states = tokens * config.num_hidden_layers * config.hidden_size
    each = BYTES_PER_WEIGHT * sizes["trained"] + BYTES_PER_STATE * states
    return max(1, min(MAX_BY_DEFAULT, int((free_bytes - 4 * sizes["backbone"]) / each)))


def in_halves_if_needed(train: Callable[[Sequence[Item]], list[Outcome]], group: Sequence[Item]) -> list[Outcome]:
    """Return `train(group)`. If memory runs out, split the group in half and treat each half in the same way."""
    try:
        return train(group)
    except (MemoryError, RuntimeError) as error:
        if len(group) == 1 or not out_of_memory(error):
            raise
    # The retry is outside the `except` block, because its traceback keeps the failed attempt's tensors in memory.
    half = (len(group) + 1) // 2
    return in_halves_if_needed(train, group[:half]) + in_halves_if_needed(train, group[half:])


def out_of_memory(error: BaseException) -> bool:
    """Tell whether an error means that memory ran out. Of torch's devices, only CUDA has an error class for that."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
        words in str(error) for words in ("out of memory", "can't allocate memory", "ALLOC_FAILED")
    )


def notify_alone(method: str, reason: str) -> None:
    warnings.warn(f"Runs of {method!r} cannot train at once ({reason}), so they train one at a time.", stacklevel=1)
