"""Low-rank adapters: each matrix of an adapter is the product of two thin ones.

This is a baseline of Karimi Mahabadi et al. (2021), https://arxiv.org/abs/2106.04647. It has as many parameters as
Compacter, and so shows what the Kronecker products add. Both projections of an adapter (adapter.py) are

    y = h s tᵀ + b

    h   (..., inputs)
    s   (inputs, r)    starts Xavier-uniform with gain √2; the rank r is 1 in the paper
    t   (outputs, r)   starts in the same way
    b   (outputs)      starts at zero

At rank 1, an adapter of width d with a bottleneck of m has 3(d + m) parameters.
"""

import torch
from torch import Tensor, nn

from peftlab.methods.adapter import Adapters
from peftlab.methods.base import xavier
from peftlab.methods.compacter import CompacterPlacement
from peftlab.options import Width


class LowRankLinear(nn.Module):
    def __init__(self, inputs: int, outputs: int, rank: int = 1) -> None:
        super().__init__()
        self.s = xavier(inputs, rank)
        self.t = xavier(outputs, rank)
        self.b = nn.Parameter(torch.zeros(outputs))

    def forward(self, h: Tensor) -> Tensor:
        z = h @ self.s  # (..., r)
        return z @ self.t.T + self.b  # (..., outputs)


# Attaching


class LowRankAdapterConfig(CompacterPlacement):
    rank: Width = 1


class LowRankAdapters(Adapters):
    def projection(self, inputs: int, outputs: int) -> nn.Module:
        return LowRankLinear(inputs, outputs, self.config.rank)
