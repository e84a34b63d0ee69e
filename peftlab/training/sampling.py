"""The sampling of each step's training rows and, in multi-task training, of its task."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from peftlab.training.recipe import Recipe


def task_probabilities(sizes: list[int], epoch: int, epochs: int) -> Tensor:
    """Return the probability pᵢ of drawing task i, which has Nᵢ rows, in epoch e = 0..E − 1.

    pᵢ ∝ Nᵢᵃ with a = 1 − 0.8 e/(E − 1) (Stickland and Murray, 2019). Tasks are drawn in proportion to their sizes at
    first, and almost evenly at the end.
    """
    weights = torch.tensor(sizes, dtype=torch.float64) ** (1 - 0.8 * epoch / max(1, epochs - 1))
    return weights / weights.sum()


def steps_per_epoch(sizes: list[int], recipe: Recipe) -> int:
    return sum(math.ceil(size / (recipe.batch_size * recipe.accumulate)) for size in sizes)


def total_steps(sizes: list[int], recipe: Recipe) -> int:
    assert recipe.epochs is not None
    return recipe.max_steps or recipe.epochs * steps_per_epoch(sizes, recipe)


def validation_steps(steps: int, recipe: Recipe) -> set[int]:
    """Return the steps after which the model is validated. They are evenly spaced and include the last step."""
    return {math.ceil(steps * (k + 1) / recipe.evaluations) for k in range(recipe.evaluations)}


def draw_steps(sizes: list[int], recipe: Recipe, seed: int) -> Iterator[tuple[int, list[int]]]:
    """Yield, for every step, the index of a task and the indices of the rows to train on."""
    # With a separate random generator, every method gets the same batches for a given seed.
    generator = torch.Generator().manual_seed(seed)

    def shuffled(size: int) -> Iterator[Tensor]:
        while True:
            yield from torch.randperm(size, generator=generator).split(recipe.batch_size * recipe.accumulate)

    streams = [shuffled(size) for size in sizes]
    steps, per_epoch = total_steps(sizes, recipe), steps_per_epoch(sizes, recipe)
    for step in range(steps):
        task = 0
        if len(sizes) > 1:
            p = task_probabilities(sizes, step // per_epoch, math.ceil(steps / per_epoch))
            task = int(torch.multinomial(p, 1, generator=generator))
        yield task, next(streams[task]).tolist()
