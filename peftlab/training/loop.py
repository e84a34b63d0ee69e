"""The training loop. It knows neither the method, which owns the loss, nor the task, which the codec owns."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import psutil
import torch
from torch import Tensor

from peftlab.errors import PeftlabError
from peftlab.progress import progress_bar
from peftlab.training.codecs.base import Codec, Example
from peftlab.training.device import Hardware
from peftlab.training.recipe import Recipe
from peftlab.training.sampling import draw_steps, total_steps
from peftlab.training.stepper import Stepper

GPU_RUNS_AHEAD = 50  # steps are queued on a GPU before their losses are read


class Diverged(PeftlabError):
    """The loss stopped being a number."""


class Lesson(NamedTuple):
    """A model and what it learns from. Multi-task training has several."""

    model: Any
    codec: Codec
    examples: list[Example]


@dataclass
class History:
    curve: dict[str, list[float | None]] = field(default_factory=lambda: {"loss": [], "validation_score": []})
    best_score: float = -math.inf
    seconds: float = 0.0  # in training steps, without validation
    tokens: int = 0
    peak_memory_mb: float = 0.0


def fit(
    lessons: list[Lesson],
    validate: Callable[[int], float],
    recipe: Recipe,
    hardware: Hardware,
    seed: int,
    title: str | None,
) -> History:
    """Train, calling `validate(step)` now and then, and leave the models at their best, in eval mode."""
    models, sizes = torch.nn.ModuleList(one.model for one in lessons), [len(one.examples) for one in lessons]
    steps = total_steps(sizes, recipe)
    checkpoints = {math.ceil(steps * (k + 1) / recipe.evaluations) for k in range(recipe.evaluations)}
    stepper, history = Stepper(list(models), recipe, hardware, steps), History()
    best: list[Tensor] = []
    unread: list[Tensor] = []
    stale = 0

    models.train()
    with progress_bar(title, steps) as bar:
        for step, (task, rows) in enumerate(draw_steps(sizes, recipe, seed), 1):
            started = time.perf_counter()
            codec, group = lessons[task].codec, [lessons[task].examples[i] for i in rows]
            chunks = (group[i : i + recipe.batch_size] for i in range(0, len(group), recipe.batch_size))
            unread.append(stepper.step([codec.collate(chunk, hardware.device) for chunk in chunks], task))
            if hardware.device.type != "cuda" or step in checkpoints or len(unread) == GPU_RUNS_AHEAD:
                _read_losses(unread, history, steps, recipe)
            history.seconds += time.perf_counter() - started
            if not unread:
                history.peak_memory_mb = max(history.peak_memory_mb, _memory_mb(hardware.device))
            history.tokens += sum(map(codec.length, group))

            score = None
            if step in checkpoints:
                models.eval()
                score = validate(step)
                models.train()
                stale = 0 if score > history.best_score else stale + 1
                # A tie goes to the later checkpoint: small validation sets tie often.
                if score >= history.best_score:
                    history.best_score, best = score, [p.detach().clone() for p in stepper.trained]
                bar.set_postfix(loss=f"{history.curve['loss'][-1]:.3f}", validation=f"{score:.1f}")
            history.curve["validation_score"].append(score)
            bar.update()
            if recipe.patience and stale >= recipe.patience:
                break

    if not best:
        raise Diverged("The model's outputs are not numbers. Try a lower learning rate, or precision fp32.")
    with torch.no_grad():
        for p, kept in zip(stepper.trained, best, strict=True):
            p.copy_(kept)
    models.eval()
    return history


def _read_losses(unread: list[Tensor], history: History, steps: int, recipe: Recipe) -> None:
    for loss in torch.stack(unread).tolist():
        if not math.isfinite(loss):
            raise Diverged(
                f"The loss became {loss} at step {len(history.curve['loss']) + 1} of {steps}. "
                f"Try a learning rate below {recipe.lr:g}, or precision fp32."
            )
        history.curve["loss"].append(round(loss, 5))
    unread.clear()


def _memory_mb(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**20
    return psutil.Process().memory_info().rss / 2**20
