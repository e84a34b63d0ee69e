"""The training loop. It is the same for every method, which supplies the loss, and for every task."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from peftlab.progress import progress_bar
from peftlab.training.codecs.base import Codec, Example
from peftlab.training.device import Hardware
from peftlab.training.history import History
from peftlab.training.recipe import Recipe
from peftlab.training.sampling import draw_steps, total_steps, validation_steps
from peftlab.training.stepper import Stepper


class Learner(NamedTuple):
    """A model with its training examples and its codec, the object that turns those examples into batches."""

    model: Any
    codec: Codec
    examples: list[Example]


def fit(
    learners: list[Learner],
    validate: Callable[[int], float],
    recipe: Recipe,
    hardware: Hardware,
    seed: int,
    title: str | None,
) -> History:
    """Train, and leave the models in evaluation mode, with the weights that got the best score from `validate(step)`.

    There is one learner, except in multi-task training. That has one for each task, and each step draws one of them.
    """
    models = torch.nn.ModuleList(learner.model for learner in learners)
    sizes = [len(learner.examples) for learner in learners]
    steps = total_steps(sizes, recipe)
    validated = validation_steps(steps, recipe)
    stepper = Stepper(list(models), recipe, hardware, steps)
    history = History(recipe, steps)
    best_weights: list[Tensor] = []

    models.train()
    try:
        with progress_bar(title, steps) as bar:
            for step, (drawn, row_numbers) in enumerate(draw_steps(sizes, recipe, seed), 1):
                started = time.perf_counter()
                codec, examples = learners[drawn].codec, [learners[drawn].examples[i] for i in row_numbers]
                # With gradient accumulation, a step has more examples than fit into one batch.
                chunks = (examples[i : i + recipe.batch_size] for i in range(0, len(examples), recipe.batch_size))
                batches = [codec.collate(chunk, hardware.device) for chunk in chunks]

                loss = stepper.step(batches, drawn).item()

                history.add_loss(loss)
                history.add_cost(time.perf_counter() - started, hardware.memory_mb())
                history.tokens += sum(map(codec.length, examples))
                score = None
                if step in validated:
                    models.eval()
                    score = validate(step)
                    models.train()
                    if history.is_best(score):
                        best_weights = [p.detach().clone() for p in stepper.trained]
                    bar.set_postfix(loss=f"{loss:.3f}", validation=f"{score:.1f}")
                history.curve["validation_score"].append(score)
                bar.update()
                if history.out_of_patience():
                    break
    except KeyboardInterrupt:  # Once there are weights to keep, Ctrl-C ends training as an early stop does.
        if not best_weights:
            raise
        history.interrupted = True

    history.check_validated()
    with torch.no_grad():
        for p, best in zip(stepper.trained, best_weights, strict=True):
            p.copy_(best)
    models.eval()
    return history
