"""One update of every stacked run's weights, each by its own recipe."""

from collections import defaultdict

import torch
from torch import Tensor

from peftlab.backbones.outputs import IGNORE, Batch
from peftlab.speed.at_once.stacked import StackedModels
from peftlab.training.recipe import Recipe
from peftlab.training.stepper import lr_factor, peak_rate

FIRST_SCALE, GROWTH_INTERVAL = 2.0**16, 2000  # These set fp16's loss scaling, as in torch's GradScaler.


class StackedStepper:
    """A `Stepper` for stacked runs. Clipping and loss scaling act row by row, so no run can affect another.

    The optimiser is torch's own AdamW, whose parameters are views, one for each `Span` of each run's row of weights.
    """

    def __init__(self, stacked: StackedModels, recipes: list[Recipe], steps: int) -> None:
        self.stacked, self.steps, self.taken = stacked, steps, 0
        weights, device = stacked.weights.detach(), stacked.weights.device
        self.gradients = torch.zeros_like(weights)
        # For each run, this lists a view of the weights and a view of the gradients of each span.
        self.views: list[list[tuple[Tensor, Tensor]]] = [[] for _ in recipes]
        alike: dict[tuple[float, float, float], list[Tensor]] = defaultdict(list)
        for n, recipe in enumerate(recipes):
            for span in stacked.spans:
                view = weights[n, span.columns]
                self.views[n].append((view, self.gradients[n, span.columns]))
                alike[peak_rate(recipe, span.in_head), recipe.weight_decay * span.is_matrix, recipe.warmup].append(view)
        groups = [
            {"params": views, "peak_lr": lr, "weight_decay": decay, "warmup": warmup}
            for (lr, decay, warmup), views in alike.items()
        ]
        self.optimizer = torch.optim.AdamW(groups, fused=device.type in ("cpu", "cuda") or None)
        self.clips = torch.tensor([recipe.clip or torch.inf for recipe in recipes], device=device)
        self.scaling = stacked.hardware.precision == "fp16"
        self.scales = torch.full_like(self.clips, FIRST_SCALE if self.scaling else 1.0)
        self.steps_at_scale = torch.zeros_like(self.clips)

    def step(self, passes: list[tuple[list[int], Batch]]) -> Tensor:
        """Update the runs that have a batch in `passes` once, and return every run's loss, which is 0 for the others.

        A run's batches are weighted so that the update equals that from one large batch.
        """
        self.taken += 1
        weights = self.stacked.weights
        rows = [self.stacked.to_device(torch.tensor(members)) for members, _ in passes]
        targets = [(batch["labels"] != IGNORE).view(len(members), -1).sum(1).float() for members, batch in passes]
        all_targets = torch.zeros_like(self.scales).index_add_(0, torch.cat(rows), torch.cat(targets))
        total = torch.zeros_like(self.scales)
        for (members, batch), row, count in zip(passes, rows, targets, strict=True):
            losses = self.stacked.losses(members, batch) * (count / all_targets[row])
            (losses * self.scales[row]).sum().backward()
            total.index_add_(0, row, losses.detach().float())

        assert weights.grad is not None
        norms = torch.linalg.vector_norm(weights.grad, dim=1) / self.scales
        shrink = (self.clips / (norms + 1e-6)).clamp(max=1.0) / self.scales
        torch.mul(weights.grad, shrink[:, None], out=self.gradients)
        weights.grad = None
        moving = {n for members, _ in passes for n in members}
        if self.scaling:
            moving -= self._rescale(overflowed=~norms.isfinite())
        for n, views in enumerate(self.views):
            for view, gradient in views:
                view.grad = gradient if n in moving else None  # AdamW skips a parameter that has no gradient.
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * lr_factor(self.taken, self.steps, group["warmup"])
        self.optimizer.step()
        return total

    def _rescale(self, overflowed: Tensor) -> set[int]:
        """Update the loss scales, and return the runs whose gradients overflowed, which skip this step.

        An overflow halves a run's scale. A scale that has not changed for `GROWTH_INTERVAL` steps is doubled.
        """
        self.steps_at_scale += 1
        grown = self.steps_at_scale == GROWTH_INTERVAL
        self.scales *= torch.where(overflowed, 0.5, torch.where(grown, 2.0, 1.0))
        self.steps_at_scale.masked_fill_(overflowed | grown, 0)
        return set(overflowed.nonzero().flatten().tolist())
