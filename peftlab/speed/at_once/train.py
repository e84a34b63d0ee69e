"""Training a group of compatible plans together, and testing the runs that result."""

import gc
import time
from collections.abc import Callable
from dataclasses import replace

import pandas as pd
import torch

from peftlab.backbones.families import family_of
from peftlab.backbones.loading import load_config, load_model
from peftlab.errors import first_line
from peftlab.speed.at_once.grouping import out_of_memory
from peftlab.speed.at_once.loop import fit_at_once
from peftlab.speed.at_once.member import Member
from peftlab.speed.at_once.stacked import CannotStack, StackedModels
from peftlab.tasks.task import SPLITS
from peftlab.training.codecs.base import Codec, Example
from peftlab.training.device import Hardware, choose_hardware, seeded
from peftlab.training.history import Diverged, History
from peftlab.training.plan import Plan
from peftlab.training.recording import record_history, record_test
from peftlab.training.run import Run
from peftlab.training.train import Callback, start_run


def train_at_once(
    plans: list[Plan], device: str = "auto", progress: bool = True, watch: Callback | None = None
) -> list[Run | Diverged]:
    """Train compatible plans together, and return each one's run, or a `Diverged` error if its loss was not finite.

    `watch(run, step)` is called before training and at every validation. Any error but a lack of memory is raised
    as `CannotStack`: training alone then either works, or shows which run the error belongs to.
    """
    try:
        return _train(plans, device, progress, watch)
    except Exception as error:
        if isinstance(error, CannotStack) or out_of_memory(error):
            raise
        raise CannotStack(first_line(error)) from error


def _train(plans: list[Plan], device: str, progress: bool, watch: Callback | None) -> list[Run | Diverged]:
    started = time.perf_counter()
    gc.collect()  # Hooks tie a model into reference cycles, so the last group's models may still hold their memory.
    first = plans[0]
    if first.recipe.gradient_checkpointing:
        raise CannotStack("gradient checkpointing would replay each block outside `vmap`")
    hardware = choose_hardware(device, first.precision, family_of(load_config(first.backbone)))
    if hardware.device.type == "cuda":
        torch.cuda.empty_cache()  # Other processes may share the GPU.
    hardware.reset_peak_memory()
    members, stacked = _untrained(plans, hardware)

    def call_watch(member: Member, step: int) -> None:
        if watch:
            with seeded(member.plan.seed, hardware.device):  # The callback must not use up training's random numbers.
                watch(member.run, step)

    for member in members:
        call_watch(member, 0)
    title = f"{first.method}, {len(plans)} runs at once" if progress else None
    with seeded(first.seed, hardware.device):
        fit_at_once(members, stacked, call_watch, title)

    finished = [member for member in members if not member.error]
    for member in finished:
        record_history(member.run, member.history)
        record_test(member.run, member.examples["test"])
    share = (time.perf_counter() - started) / len(members)
    for member in finished:
        member.run.record.at_once, member.run.record.seconds = len(members), round(share, 2)
    return [member.error or member.run for member in members]


def _untrained(plans: list[Plan], hardware: Hardware) -> tuple[list[Member], StackedModels]:
    members: list[Member] = []
    random_states, encode = [], _encoder()
    for plan in [*plans, replace(plans[0], fast=False)]:
        with seeded(plan.seed, hardware.device):
            codec = plan.codec()
            model = load_model(plan.backbone, codec.outputs, dropout=plan.recipe.backbone_dropout)
            if members:  # The backbone's weights are the same, so their checksums need not be computed again.
                model.peftlab_checksums = members[0].run.model.peftlab.backbone.origin.checksums
            run = start_run(plan, model, codec, hardware)
            random_states.append(torch.get_rng_state())
        examples = {split: encode(codec, getattr(plan.task, split)) for split in SPLITS}
        members.append(Member(plan, run, examples, History(plan.recipe, plan.steps)))
    template = members.pop().run.model
    if template.peftlab.reads_padding and not plans[0].recipe.fixed_length:
        raise CannotStack("it reads the padding, which other runs' batches would lengthen")
    return members, StackedModels(template, [m.run.model.eval() for m in members], random_states[:-1], hardware)


def _encoder() -> Callable[[Codec, pd.DataFrame], list[Example]]:
    """Return a cached `codec.encode`, which tokenizes only once the rows that runs share, such as their test rows."""
    seen: list[tuple[Codec, pd.DataFrame, list[Example]]] = []

    def encode(codec: Codec, rows: pd.DataFrame) -> list[Example]:
        for earlier_codec, earlier_rows, examples in seen:
            if earlier_codec.info == codec.info and earlier_rows.equals(rows):
                return examples
        seen.append((codec, rows, codec.encode(rows)))
        return seen[-1][2]

    return encode
