"""An estimate of how long a study will take on this machine, from timing a few real steps of each method."""

import gc
import math
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
import torch

from peftlab.analysis.probes import PROBES
from peftlab.backbones.families import family_of
from peftlab.backbones.loading import load_config, load_model
from peftlab.backbones.outputs import forward
from peftlab.errors import PeftlabError
from peftlab.methods.base import Config
from peftlab.studies.job import Node
from peftlab.training.attach import attach
from peftlab.training.codecs.base import Codec, Example, TruncationNotice
from peftlab.training.device import choose_hardware
from peftlab.training.plan import Plan
from peftlab.training.sampling import steps_per_epoch, total_steps
from peftlab.training.stepper import Stepper

LOADING_SECONDS = 1.0  # Loading and saving a run takes about this long.
MIN_STEPS = 20


class BudgetTooSmall(PeftlabError):
    """The error for a time budget that the shortest useful runs, of `steps` steps, would take `factor` times over."""

    def __init__(self, steps: int, factor: float) -> None:
        super().__init__(
            f"That budget allows too few steps to learn anything. Allow {math.ceil(1.2 * factor)} times as many "
            "minutes, or take fewer methods, fewer test rows or a smaller backbone."
        )
        self.steps, self.factor = steps, factor


def estimate_seconds(nodes: dict[str, Node], todo: set[str], device: str) -> pd.DataFrame:
    """Return a row for each run, with its estimated time. Early stopping can only shorten that time.

    The timed models have random weights, so none are downloaded.
    """
    rates: dict[Any, tuple[float, float]] = {}
    lengths: dict[Any, dict[str, float]] = {}
    rows = []
    for run_id, node in nodes.items():
        plan, seconds = node.plan, 0.0
        if run_id in todo:
            timed = _timed_as(plan)
            speed, data = (plan.backbone, timed.method), (plan.backbone, plan.task.name)
            rates[speed] = rates.get(speed) or _seconds_per_token(timed, device)
            lengths[data] = lengths.get(data) or _tokens_per_row(plan)
            tokens = {split: length * len(getattr(plan.task, split)) for split, length in lengths[data].items()}
            probes = [PROBES[name] for name in node.probes]
            passes = 1 + sum(p.passes * len(plan.task.test[: p.rows]) / len(plan.task.test) for p in probes)
            evaluated = plan.recipe.evaluations * tokens["validation"] + passes * tokens["test"]
            sizes = [len(plan.task.train)]
            epochs = total_steps(sizes, plan.recipe) / steps_per_epoch(sizes, plan.recipe)
            seconds = rates[speed][0] * epochs * tokens["train"] + rates[speed][1] * evaluated
        identity = {"id": run_id, "label": next(iter(node.labels), plan.method), "task": plan.task.name}
        about = {"train_size": len(plan.task.train), "seed": plan.seed}
        rows.append(identity | about | {"finished": run_id not in todo, "estimated_seconds": round(seconds, 1)})
    return pd.DataFrame(rows)


def affordable_steps(plans: list[Plan], seconds: float, device: str) -> int:
    """Return the most steps that one run of each plan can take within `seconds` in all, up to the recipe's epochs."""
    task, recipe, tokens = plans[0].task, plans[0].recipe, _tokens_per_row(plans[0])
    training, evaluating = map(sum, zip(*(_seconds_per_token(plan, device) for plan in plans), strict=True))
    evaluated = recipe.evaluations * len(task.validation) * tokens["validation"] + len(task.test) * tokens["test"]
    fixed = evaluating * evaluated + LOADING_SECONDS * len(plans)
    per_step = training * tokens["train"] * min(len(task.train), recipe.batch_size * recipe.accumulate)
    most, affordable = total_steps([len(task.train)], recipe), (seconds - fixed) / per_step
    fewest = min(most, MIN_STEPS)
    if affordable < fewest:
        raise BudgetTooSmall(fewest, (fixed + per_step * fewest) / seconds)
    return min(most, int(affordable))


def _timed_as(plan: Plan) -> Plan:
    # Multi-task training updates the backbone, so a step costs what full fine-tuning's does.
    return replace(plan, method="full", config=Config()) if plan.together else plan


def _sample(codec: Codec, rows: pd.DataFrame) -> list[Example]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TruncationNotice)
        return codec.encode(rows[:100])


def _tokens_per_row(plan: Plan) -> dict[str, float]:
    codec = plan.codec()
    samples = {split: _sample(codec, getattr(plan.task, split)) for split in ("train", "validation", "test")}
    return {split: sum(map(codec.length, sample)) / len(sample) for split, sample in samples.items()}


def _seconds_per_token(plan: Plan, device: str) -> tuple[float, float]:
    """Return the seconds that one token takes in training and in evaluation."""
    gc.collect()  # Hooks keep the previous model in reference cycles, which only the garbage collector frees.
    codec, hardware = (
        plan.codec(),
        choose_hardware(device, plan.precision, family_of(load_config(plan.backbone))),
    )
    model = attach(
        load_model(plan.backbone, codec.outputs, pretrained=False),
        plan.method,
        fast=plan.fast,
        **dict(plan.config),
    )
    hardware.place(model)
    examples = _sample(codec, plan.task.train)[: min(plan.recipe.batch_size, 16)]
    batch, tokens = codec.collate(examples, hardware.device), sum(map(codec.length, examples))
    stepper = Stepper(model.train(), plan.recipe.replace(lr=0.0, head_lr=0.0), hardware, steps=3)

    def evaluate() -> float:
        with torch.no_grad(), hardware.autocast():
            return forward(model.eval(), batch).loss.item()

    return _median_time(lambda: stepper.step([batch]).item()) / tokens, _median_time(evaluate) / tokens


def _median_time(action: Callable[[], float]) -> float:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times)
