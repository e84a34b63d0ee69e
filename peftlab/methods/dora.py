"""DoRA, weight-decomposed low-rank adaptation: LoRA turns each row of a matrix, and the row's length trains apart.

Liu et al. (2024), https://arxiv.org/abs/2402.09353

    W = m · V / ‖V‖        with V = W₀ + (α/r) B A,        and y = W h + b

    W₀    (outputs, inputs)   the frozen pretrained matrix, with its frozen bias b
    A, B                      LoRA's two thin matrices, with its multiplier α/r (lora.py); B starts at zero
    V     (outputs, inputs)   gives each row its direction
    ‖V‖   (outputs)           the length of each row of V
    m     (outputs)           the trained length of each row, called its magnitude; it starts as ‖W₀‖

So W starts as W₀. As the authors advise, no gradient flows through ‖V‖, which saves memory. DoRA has `outputs` more
parameters than LoRA for each matrix, and like LoRA it can be merged into the matrix after training.

Dropout acts only on the input of B A. The `peft` library also applies it to the stretched part of W₀h.
"""

import torch
from torch import Tensor, nn

from peftlab.backbones.sites import Projection
from peftlab.methods.lora import LoRA, LoRAConfig, LowRankUpdate


class DecomposedUpdate(LowRankUpdate):
    """(W − W₀) h. An adapted layer computes `layer(h) + update(h, W0h, W0)`, where W0h is W₀h without the bias."""

    def __init__(self, W0: Tensor, rank: int, alpha: float, dropout: float = 0.0, rslora: bool = False) -> None:
        super().__init__(W0.shape[1], W0.shape[0], rank, alpha, dropout, rslora)
        self.m = nn.Parameter(W0.detach().float().norm(dim=1))

    def forward(self, h: Tensor, W0h: Tensor, W0: Tensor) -> Tensor:  # type: ignore[override]
        Vh = W0h + super().forward(h)  # (..., outputs)
        Wh = self.stretch(W0) * Vh  # (..., outputs)
        return Wh - W0h

    def stretch(self, W0: Tensor) -> Tensor:
        """Return m / ‖V‖, the factor that brings each row of V to its trained length."""
        with torch.no_grad():
            V = W0.to(self.m.dtype) + super().as_matrix()  # (outputs, inputs)
        return self.m / V.norm(dim=1)  # (outputs)

    def as_matrix(self) -> Tensor:
        """Return W − W₀, for the layer that this update is attached to."""
        W0 = self.projection.W.to(self.m.dtype)
        return self.stretch(W0)[:, None] * (W0 + super().as_matrix()) - W0


# Attaching


class DoRAConfig(LoRAConfig):
    """DoRA has the options of LoRA."""


class DoRA(LoRA):
    def add_update(self, projection: Projection) -> LowRankUpdate:
        c = self.config
        update = DecomposedUpdate(projection.W, c.rank, c.alpha, c.dropout, c.rslora)
        projection.add(update, reads_matrix=True)
        return update
