"""The training loop of `peftlab.training.loop`, for stacked runs."""

import time
from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor

from peftlab.backbones.outputs import Batch
from peftlab.progress import progress_bar
from peftlab.speed.at_once.member import Member
from peftlab.speed.at_once.stacked import StackedModels
from peftlab.speed.at_once.stepper import StackedStepper
from peftlab.speed.at_once.validation import validate
from peftlab.training.codecs.base import Example
from peftlab.training.history import Diverged
from peftlab.training.sampling import validation_steps

# Reading a loss makes the CPU wait for the GPU, so losses are read only once in this many steps.
STEPS_BETWEEN_LOSS_READS = 50


def fit_at_once(
    members: list[Member], stacked: StackedModels, watch: Callable[[Member, int], None], title: str | None
) -> None:
    """Train, and leave each member with its best weights or with an `error`.

    A member that stops early or diverges is left out of later batches. `watch(member, step)` is called at each of a
    member's validations.
    """
    steps, hardware = members[0].plan.steps, stacked.hardware
    stepper = StackedStepper(stacked, [member.plan.recipe for member in members], steps)
    checkpoints = [validation_steps(steps, member.plan.recipe) for member in members]
    training = {n: member.steps() for n, member in enumerate(members)}
    weights = stacked.weights.detach()
    best = weights.clone()
    unread: list[Tensor] = []

    with progress_bar(title, steps) as bar:
        for step in range(1, steps + 1):
            started, stepped = time.perf_counter(), list(training)
            unread.append(stepper.step(_passes(members, {n: next(training[n]) for n in stepped})))
            due = [n for n in stepped if step in checkpoints[n]]
            if hardware.device.type != "cuda" or due or len(unread) == STEPS_BETWEEN_LOSS_READS:
                losses, memory = torch.stack(unread, dim=1).tolist(), hardware.memory_mb()
                unread.clear()
                for n in stepped:
                    history = members[n].history
                    history.add_cost(0.0, memory)
                    try:
                        for loss in losses[n]:
                            history.add_loss(loss)
                    except Diverged as error:
                        members[n].error = error
                        del training[n]
            share = (time.perf_counter() - started) / len(stepped)

            scores = validate({n: members[n] for n in due if n in training}, stacked)
            for n in list(training):
                member, score = members[n], scores.get(n)
                if score is not None:
                    watch(member, step)
                    if member.history.is_best(score):
                        best[n] = weights[n]
                member.history.seconds += share
                member.history.curve["validation_score"].append(score)
                if member.history.out_of_patience():
                    del training[n]
            bar.update()
            if not training:
                break

    weights.copy_(best)
    for member in members:
        try:
            member.history.check_validated()
        except Diverged as error:
            member.error = member.error or error


def _passes(members: list[Member], examples: dict[int, list[Example]]) -> list[tuple[list[int], Batch]]:
    """Return a step's batches, each with the runs that it serves. Only batches of equal size can be stacked."""
    codec, recipe, device = members[0].run.codec, members[0].plan.recipe, members[0].run.hardware.device
    alike: dict[tuple[int, int], dict[int, list[Example]]] = defaultdict(dict)
    for n, own in examples.items():
        for start in range(0, len(own), recipe.batch_size):
            chunk = own[start : start + recipe.batch_size]
            alike[start, len(chunk)][n] = chunk
    smoothing = {"smoothing": torch.tensor(recipe.label_smoothing)} if recipe.label_smoothing else {}
    return [
        (list(chunks), codec.collate([example for chunk in chunks.values() for example in chunk], device) | smoothing)
        for _, chunks in sorted(alike.items())
    ]
