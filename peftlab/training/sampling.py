"""Which rows, and among several tasks which task, each step trains on."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from peftlab.training.recipe import Recipe


def task_probabilities(sizes: list[int], epoch: int, epochs: int) -> Tensor:
    """pᵢ ∝ Nᵢᵃ with a = 1 − 0.8 e/(E − 1), for epoch e = 0..E − 1 (Stickland and Murray, 2019).

    Tasks are drawn in proportion to their sizes at first, and almost evenly at the end.
    """
    weights = torch.tensor(sizes, dtype=torch.float64) ** (1 - 0.8 * epoch / max(1, epochs - 1))
    return weights / weights.sum()


def steps_per_epoch(sizes: list[int], recipe: Recipe) -> int:
    return sum(math.ceil(size / (recipe.batch_size * recipe.accumulate)) for size in sizes)


def total_steps(sizes: list[int], recipe: Recipe) -> int:
    assert recipe.epochs is not None
    return recipe.max_steps or recipe.epochs * steps_per_epoch(sizes, recipe)


def draw_steps(sizes: list[int], recipe: Recipe, seed: int) -> Iterator[tuple[int, list[int]]]:
    """A task's number and its rows, for every step."""
    # A generator of its own gives every method the same batches for a seed.
    generator = torch.Generator().manual_seed(seed)

    def shuffled(size: int) -> Iterator[Tensor]:
        while True:
            yield from torch.randperm(size, generator=generator).split(recipe.batch_size * recipe.accumulate)

    streams = [shuffled(size) for size in sizes]
    steps, per_epoch = total_steps(sizes, recipe), steps_per_epoch(sizes, recipe)
    for step in range(steps):
        p = task_probabilities(sizes, step // per_epoch, math.ceil(steps / per_epoch))
        task = int(torch.multinomial(p, 1, generator=generator)) if len(sizes) > 1 else 0
        yield task, next(streams[task]).tolist()
