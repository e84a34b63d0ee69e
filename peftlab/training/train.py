"""From a method's name and a task's name to a trained, scored run."""

import gc
import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import Any

import torch

from peftlab.backbones.families import family_of
from peftlab.backbones.loading import load_config, load_model
from peftlab.files import PathLike
from peftlab.methods.attach import attach, sizes
from peftlab.methods.base import Config
from peftlab.results.metrics import constant_score, score_rows
from peftlab.results.record import Record
from peftlab.tasks.task import SPLITS, Task
from peftlab.training.device import Hardware, choose_hardware
from peftlab.training.loop import History, Lesson, fit
from peftlab.training.plan import DEFAULT_BACKBONE, Plan, make_plan
from peftlab.training.run import Run

Callback = Callable[[Run, int], None]


def train(
    method: str | Config,
    task: Any,
    *,
    backbone: PathLike = DEFAULT_BACKBONE,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    fast: bool = True,
    progress: bool = True,
    callbacks: Sequence[Callback] = (),
    **settings: Any,
) -> Any:
    """Train `method` on `task`, keep the checkpoint that validates best, and score it on the test rows.

    `task` is a task's name, or your own rows as `inspect` takes them, with its options (`text`, `label`, ...).
    `settings` also takes the task's sizes (`train_size`, `validation_size`, `test_size`), the recipe
    (`epochs`, `lr`, `batch_size` and the rest of `Recipe`) and the method's options (`rank`, ...).
    Each callback is called as `callback(run, step)` at every validation.

    A list of tasks is multi-task training: each task has its own method and head, they share one backbone,
    and that trains too. The result is then a dict of the tasks' names to their runs.
    """
    plan = make_plan(method, task, backbone=backbone, seed=seed, precision=precision, fast=fast, **settings)
    runs = execute_group(plan, device, progress, callbacks)
    return {run.info.name: run for run in runs} if plan.together else runs[0]


def execute_group(
    plan: Plan,
    device: str = "auto",
    progress: bool = True,
    callbacks: Sequence[Callback] = (),
    at_start: Sequence[Callback] = (),
    lender: Run | None = None,
) -> list[Run]:
    """Train `plan.group`. `at_start` is called with step 0. `lender` supplies the backbone's tensors."""
    started = time.perf_counter()
    gc.collect()  # hooks tie a model into reference cycles, so the last run's may still hold its memory
    hardware = choose_hardware(device, plan.precision, family_of(load_config(plan.backbone)))

    with seeded(plan.seed, hardware.device):
        runs = _untrained(plan, hardware, lender)
        tasks = [one.task for one in plan.group]
        examples = [
            {split: run.codec.encode(getattr(task, split)) for split in SPLITS}
            for run, task in zip(runs, tasks, strict=True)
        ]

        def call(callbacks: Sequence[Callback], step: int) -> None:
            with seeded(plan.seed, hardware.device):  # a callback must not disturb training's random stream
                for callback, run in itertools.product(callbacks, runs):
                    callback(run, step)

        def validate(step: int) -> float:
            call(callbacks, step)
            answers = [run.answers(rows["validation"]) for run, rows in zip(runs, examples, strict=True)]
            return fmean(
                score_rows(metric, task.validation, said)
                for task, said in zip(tasks, answers, strict=True)
                for metric in plan.recipe.select_on or task.info.metrics[:1]
            )

        call(at_start, 0)
        if hardware.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(hardware.device)
        title = f"{plan.method} on {', '.join(task.name for task in tasks)}" if progress else None
        lessons = [Lesson(run.model, run.codec, rows["train"]) for run, rows in zip(runs, examples, strict=True)]
        history = fit(lessons, validate, plan.recipe, hardware, plan.seed, title)

    for run, task, rows in zip(runs, tasks, examples, strict=True):
        if plan.together:
            run.model.peftlab.backbone.tuned = run.model.peftlab.backbone.fingerprint_now()
        _complete_record(run, task, run.answers(rows["test"]), history)
        run.record.seconds = round(time.perf_counter() - started, 2)
    return runs


def _untrained(plan: Plan, hardware: Hardware, lender: Run | None) -> list[Run]:
    runs: list[Run] = []
    for one in plan.group:
        task, codec = one.task, one.codec()
        model = load_model(one.backbone, codec.outputs, dropout=one.recipe.backbone_dropout)
        if owner := next(iter(runs), lender):
            owner.model.peftlab.backbone.lend_body_to(model)
        attach(model, one.method, fast=one.fast, **dict(one.config))
        if task.info.kind == "regression":
            model.peftlab.backbone.start_output_at(task.info.to_model(float(task.train["label"].mean())))
        record = Record(
            id=one.id,
            settings=one.settings,
            data_source=task.source,
            rows={split: len(getattr(task, split)) for split in SPLITS},
            metric=task.info.metrics[0],
            environment=hardware.describe(),
        )
        runs.append(Run(model, codec, hardware, record, task))
    if plan.together:  # once, as all share it; and last, as each `attach` froze it
        for p in runs[0].model.peftlab.backbone.body.values():
            p.requires_grad_(True)
    for run in runs:
        hardware.place(run.model)
    return runs


def _complete_record(run: Run, task: Task, predictions: list[Any], history: History) -> None:
    record, labels = run.record, task.test["label"].tolist()
    record.metrics = {metric: score_rows(metric, task.test, predictions) for metric in task.info.metrics}
    record.score, record.validation_score = record.metrics[record.metric], history.best_score
    record.constant_score = constant_score(record.metric, task.test)
    digits = 4 + max(0, -math.floor(math.log10(task.info.unit)))
    record.labels = [] if task.info.kind == "generation" else _rounded(labels, digits)
    record.predictions = _rounded(predictions, digits)
    record.parameters, record.curve = sizes(run.model), history.curve
    record.tokens, record.peak_memory_mb = history.tokens, round(history.peak_memory_mb, 1)
    record.training_seconds = round(history.seconds, 2)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch inside the block, and give the caller's random stream back afterwards."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def _rounded(values: list[Any], digits: int) -> list[Any]:
    return [round(value, digits) if isinstance(value, float) else value for value in values]
