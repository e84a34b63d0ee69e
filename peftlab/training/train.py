"""The `train` function, which takes the names of a method and a task and returns a trained and tested run."""

import gc
import itertools
import time
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from peftlab.backbones.families import family_of
from peftlab.backbones.identity import fingerprint_of
from peftlab.backbones.loading import load_config, load_model
from peftlab.files import PathLike, digest
from peftlab.methods.base import Config
from peftlab.tasks.task import SPLITS
from peftlab.training.attach import attach
from peftlab.training.codecs.base import Codec
from peftlab.training.device import Hardware, choose_hardware, seeded
from peftlab.training.loop import Learner, fit
from peftlab.training.plan import DEFAULT_BACKBONE, Plan, make_plan
from peftlab.training.recording import blank_record, record_history, record_test, validate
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
    """Train `method` on `task`, keep the weights that score best on the validation rows, and test those.

    `task` is a task's name, or your own rows as `inspect` takes them, with its options (`text`, `label`, ...).
    `settings` also takes the task's sizes (`train_size`, `validation_size`, `test_size`), the recipe
    (`epochs`, `lr`, `batch_size` and the rest of `Recipe`) and the method's options (`rank`, ...).
    Each callback is called as `callback(run, step)` at every validation.

    A list of tasks means multi-task training. Each task then has its own copy of the method and its own head, and all
    share one backbone, which trains too. The result is a dict from the tasks' names to their runs.
    """
    plan = make_plan(method, task, backbone=backbone, seed=seed, precision=precision, fast=fast, **settings)
    runs = train_plan(plan, device, progress, callbacks)
    return {run.info.name: run for run in runs} if plan.together else runs[0]


def train_plan(
    plan: Plan,
    device: str = "auto",
    progress: bool = True,
    callbacks: Sequence[Callback] = (),
    at_start: Sequence[Callback] = (),
    backbone_from: Run | None = None,
) -> list[Run]:
    """Carry out a plan, and return its run, or in multi-task training a run for each task.

    The callbacks in `at_start` are called before the first step. With `backbone_from`, training continues in place in
    the tensors of that run's backbone.
    """
    started = time.perf_counter()
    gc.collect()  # Hooks tie a model into reference cycles, so the model of the last run may still hold its memory.
    hardware = choose_hardware(device, plan.precision, family_of(load_config(plan.backbone)))

    with seeded(plan.seed, hardware.device):
        # 1. Load the pretrained model, and attach the method to it.
        runs = _untrained_runs(plan, hardware, backbone_from)
        # 2. Tokenize the training, validation and test rows. A run's codec turns rows into the model's inputs.
        examples = [{split: run.codec.encode(getattr(run.task, split)) for split in SPLITS} for run in runs]

        def call(callbacks: Sequence[Callback], step: int) -> None:
            with seeded(plan.seed, hardware.device):  # A callback must not use up training's random numbers.
                for callback, run in itertools.product(callbacks, runs):
                    callback(run, step)

        def validate_all(step: int) -> float:
            call(callbacks, step)
            return fmean(validate(run, rows["validation"]) for run, rows in zip(runs, examples, strict=True))

        # 3. Train.
        call(at_start, 0)
        hardware.reset_peak_memory()
        title = f"{plan.method} on {', '.join(run.info.name for run in runs)}" if progress else None
        learners = [Learner(run.model, run.codec, rows["train"]) for run, rows in zip(runs, examples, strict=True)]
        history = fit(learners, validate_all, plan.recipe, hardware, plan.seed, title)

    for run in runs:
        if plan.together:
            run.model.peftlab.backbone.tuned = fingerprint_of(run.model)
        record_history(run, history)

    # 4. Test.
    try:
        if history.interrupted:
            raise KeyboardInterrupt
        for run, rows in zip(runs, examples, strict=True):
            record_test(run, rows["test"])
            run.record.seconds = round(time.perf_counter() - started, 2)
    except KeyboardInterrupt:
        raise Interrupted(runs) from None
    return runs


def start_run(plan: Plan, model: Any, codec: Codec, hardware: Hardware) -> Run:
    """Attach the plan's method to a pretrained model, and start its record."""
    task = plan.task
    attach(model, plan.method, fast=plan.fast, **dict(plan.config))
    if plan.recipe.gradient_checkpointing:
        # Newer versions of transformers have renamed this.
        getattr(model, "activation_checkpointing_enable", model.gradient_checkpointing_enable)()
    if task.info.kind == "regression":
        model.peftlab.backbone.start_output_at(task.info.to_model(float(task.train["label"].mean())))
    record = blank_record(plan)
    record.environment = hardware.describe()
    return Run(model, codec, hardware, record, task)


def _untrained_runs(plan: Plan, hardware: Hardware, backbone_from: Run | None) -> list[Run]:
    runs: list[Run] = []
    for one in plan.group:
        codec = one.codec()
        model = load_model(one.backbone, codec.outputs, dropout=one.recipe.backbone_dropout)
        if owner := (runs[0] if runs else backbone_from):
            owner.model.peftlab.backbone.share_body_with(model)
        runs.append(start_run(one, model, codec, hardware))
    if plan.together:  # The shared backbone trains too. This comes last, because each `attach` has frozen it.
        for p in runs[0].model.peftlab.backbone.body.values():
            p.requires_grad_(True)
    for run in runs:
        hardware.place(run.model)
    return runs


class Interrupted(KeyboardInterrupt):
    """Ctrl-C was pressed after a validation. `run` is what `train` would have returned, with the best weights."""

    def __init__(self, runs: list[Run]) -> None:
        super().__init__("The best checkpoint so far is this exception's `run`. In a notebook: sys.last_value.run")
        for record in (run.record for run in runs):  # The new id keeps it apart from the run that was planned.
            record.interrupted, record.id = True, digest([record.id, len(record.curve["loss"])])
        self.run: Any = {run.info.name: run for run in runs} if len(runs) > 1 else runs[0]
