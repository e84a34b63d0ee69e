"""One training step: compute the loss, compute its gradients, and update the weights."""

from typing import Any

import torch
from torch import Tensor, nn

from peftlab.backbones.outputs import IGNORE, Batch
from peftlab.speed.apply import optimizer_options
from peftlab.training.device import Hardware
from peftlab.training.recipe import Recipe


class Stepper:
    """An AdamW optimiser with gradient clipping, and a learning rate that rises and then falls linearly.

    `models` is one model, or one for each task of a multi-task training. A tensor that they share is updated once.
    """

    def __init__(self, models: Any, recipe: Recipe, hardware: Hardware, steps: int) -> None:
        assert recipe.lr is not None
        self.models = models if isinstance(models, list) else [models]
        self.recipe, self.hardware, self.steps, self.taken = recipe, hardware, steps, 0
        self.trained = list(dict.fromkeys(p for model in self.models for p in model.parameters() if p.requires_grad))
        head = {p for model in self.models for p in model.peftlab.backbone.head.values()}
        decaying = {p for model in self.models for p in matrices(model)}
        # The task head can have a learning rate of its own, and only matrices take weight decay.
        groups = [
            {
                "params": [p for p in self.trained if (p in head) == in_head and (p in decaying) == is_matrix],
                "peak_lr": peak_rate(recipe, in_head),
                "weight_decay": recipe.weight_decay if is_matrix else 0.0,
            }
            for in_head in (False, True)
            for is_matrix in (False, True)
        ]
        self.optimizer = torch.optim.AdamW(groups, lr=recipe.lr, **optimizer_options(self.models[0], hardware.device))
        # Small gradients would round to zero in fp16, so there the loss is scaled up. Otherwise this does nothing.
        self.scaler = torch.amp.GradScaler("cuda", enabled=hardware.precision == "fp16")

    def step(self, batches: list[Batch], task: int = 0) -> Tensor:
        """Update the weights once, and return the loss. Several batches give the update of one large batch."""
        self.taken += 1
        model, losses = self.models[task], []
        target_counts = torch.stack([(batch["labels"] != IGNORE).sum() for batch in batches])
        # A batch counts by its share of the step's targets, which are labels or the tokens of a text to write.
        for batch, share in zip(batches, target_counts / target_counts.sum(), strict=True):
            if self.recipe.label_smoothing:
                batch = batch | {"smoothing": torch.tensor(self.recipe.label_smoothing)}
            with self.hardware.autocast():  # This is mixed precision, if the hardware computes in 16 bits.
                loss = model.peftlab.loss(model, batch) * share  # `model.peftlab` is the attached method.
            self.scaler.scale(loss).backward()
            losses.append(loss.detach())

        self.scaler.unscale_(self.optimizer)
        if self.recipe.clip:
            torch.nn.utils.clip_grad_norm_(self.trained, self.recipe.clip)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * lr_factor(self.taken, self.steps, self.recipe.warmup)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return torch.stack(losses).sum()


def lr_factor(step: int, steps: int, warmup: float) -> float:
    """Return the share of the peak learning rate at step 1, 2, and so on. It is 1 as the warm-up ends, and never 0."""
    rising = max(1, round(warmup * steps))
    return min(step / rising, (steps - step + 1) / (steps - rising + 1))


def peak_rate(recipe: Recipe, in_head: bool) -> float:
    assert recipe.lr is not None
    return recipe.head_lr if in_head and recipe.head_lr is not None else recipe.lr


def matrices(model: nn.Module) -> set[Tensor]:
    """Return the parameters that take weight decay. A module lists in `biases` any that only look like matrices."""
    biases = {getattr(module, name) for module in model.modules() for name in getattr(type(module), "biases", ())}
    return {p for p in model.parameters() if p.ndim > 1 and p not in biases}
