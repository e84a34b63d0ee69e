"""One update of the weights."""

from typing import Any

import torch
from torch import Tensor

from peftlab.backbones.outputs import IGNORE, Batch
from peftlab.training.device import Hardware
from peftlab.training.recipe import Recipe


class Stepper:
    """AdamW with linear warm-up and decay, clipping, and loss scaling where fp16 needs it.

    `models` is one model, or one for each task of a multi-task training. A tensor that they share steps once.
    """

    def __init__(self, models: Any, recipe: Recipe, hardware: Hardware, steps: int) -> None:
        assert recipe.lr is not None
        self.models = models if isinstance(models, list) else [models]
        self.recipe, self.hardware, self.steps, self.taken = recipe, hardware, steps, 0
        self.trained = list(dict.fromkeys(p for model in self.models for p in model.parameters() if p.requires_grad))
        head = {p for model in self.models for p in model.peftlab.backbone.head.values()}
        groups = [
            {
                "params": [p for p in self.trained if (p in head) == in_head and (p.ndim > 1) == is_matrix],
                "peak_lr": recipe.head_lr if in_head and recipe.head_lr is not None else recipe.lr,
                "weight_decay": recipe.weight_decay if is_matrix else 0.0,
            }
            for in_head in (False, True)
            for is_matrix in (False, True)
        ]
        fused = self.models[0].peftlab.backbone.shortcuts.fast and hardware.device.type in ("cpu", "cuda")
        self.optimizer = torch.optim.AdamW(groups, lr=recipe.lr, fused=fused or None)
        self.scaler = torch.amp.GradScaler("cuda", enabled=hardware.precision == "fp16")

    def schedule(self, step: int) -> float:
        """The share of the learning rate at step 1, 2, ... It is 1 as the warm-up ends, and never 0."""
        warmup = max(1, round(self.recipe.warmup * self.steps))
        return min(step / warmup, (self.steps - step + 1) / (self.steps - warmup + 1))

    def step(self, batches: list[Batch], task: int = 0) -> Tensor:
        """One update from `batches`, weighted so that it equals the update from one large batch.

        The loss comes back as a tensor: reading it would make the CPU wait for a GPU.
        """
        self.taken += 1
        model, losses = self.models[task], []
        sizes = torch.stack([(batch["labels"] != IGNORE).sum() for batch in batches])
        for batch, share in zip(batches, sizes / sizes.sum(), strict=True):
            if self.recipe.label_smoothing:
                batch = batch | {"smoothing": torch.tensor(self.recipe.label_smoothing)}
            with self.hardware.autocast():
                loss = model.peftlab.loss(model, batch) * share
            self.scaler.scale(loss).backward()
            losses.append(loss.detach())
        self.scaler.unscale_(self.optimizer)
        if self.recipe.clip:
            torch.nn.utils.clip_grad_norm_(self.trained, self.recipe.clip)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * self.schedule(self.taken)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return torch.stack(losses).sum()
