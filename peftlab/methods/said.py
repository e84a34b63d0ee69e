"""Intrinsic-SAID: every weight of the model moves, but only within a small random subspace.

Aghajanyan et al. (2021), https://arxiv.org/abs/2012.13255. SAID stands for "structure-aware intrinsic dimension".

    Wⱼ = W₀ⱼ + λⱼ Fⱼ(θ)        for each of the J tensors of the backbone

    W₀ⱼ   D entries   a frozen pretrained tensor
    θ     (size)      one trained vector for the whole model, which starts at zero
    λⱼ                one trained number for each tensor, which starts at one
    Fⱼ                a fixed random linear map from `size` entries to D

A dense random matrix for Fⱼ would be far too large, so the Fastfood transform stands in for it:

    F(θ) = (the first D entries of H G Π H S θ) / √(D · ΣG²)

    N         D rounded up to a power of two; θ is cut or padded with zeros to this length
    S, G      diagonal matrices, of random signs and of standard normal values
    Π         a random permutation
    H         the Walsh–Hadamard matrix, whose entries are all 1 or −1
"""

from functools import partial
from typing import Annotated

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.errors import PeftlabError
from peftlab.methods.base import Config, Method


def hadamard(x: Tensor) -> Tensor:
    """Return Hx, for a vector x whose length is a power of two.

    H is the Kronecker product of smaller Hadamard matrices, each of which acts on one axis of x once x is reshaped.
    Factors of up to 32 × 32 are therefore applied in turn, and H itself is never built.
    """
    remaining = len(x)
    while remaining > 1:
        H = x.new_ones(1, 1)
        while len(H) < min(32, remaining):
            H = torch.cat([torch.cat([H, H], dim=1), torch.cat([H, -H], dim=1)])
        x, remaining = (x.view(len(H), -1).T @ H).flatten(), remaining // len(H)
    return x


class Fastfood(nn.Module):
    """F(θ). The seed fixes S, Π and G, so a checkpoint need not hold them."""

    S: Tensor
    Pi: Tensor
    G: Tensor

    def __init__(self, D: int, size: int, seed: list[int]) -> None:
        super().__init__()
        N = 1 << (D - 1).bit_length()
        # Padding θ beyond the next power of two, n, only makes HSθ repeat. So Π can pick from its first n entries.
        self.D, n = D, min(N, 1 << (size - 1).bit_length())
        random = np.random.RandomState(seed)  # NumPy promises never to change the numbers that this class draws.
        S, Pi, G = random.randint(2, size=n) * 2.0 - 1, random.permutation(N) % n, random.standard_normal(N)
        self.register_buffer("S", torch.tensor(S, dtype=torch.float32), persistent=False)
        self.register_buffer("Pi", torch.tensor(Pi, dtype=torch.int32), persistent=False)
        self.register_buffer("G", torch.tensor(G / np.sqrt(D * G @ G), dtype=torch.float32), persistent=False)

    def forward(self, theta: Tensor) -> Tensor:
        x = F.pad(theta, (0, len(self.S) - len(theta)))  # (n)
        x = hadamard(self.S * x)  # (n)
        x = x.index_select(0, self.Pi)  # (N)
        x = hadamard(self.G * x)  # (N); the division by √(D · ΣG²) is already in G.
        return x[: self.D]


# Attaching


class SAIDConfig(Config):
    dimension: Annotated[int, Field(gt=0, le=10**8)] = 20_000  # This counts the entries of θ and every λ together.
    subspace: int = Field(0, ge=0, lt=2**32)  # This seeds the random maps.


class SAID(Method):
    def __init__(self, config: SAIDConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        tensors, J = backbone.body.values(), len(backbone.body)
        if config.dimension <= J:
            raise PeftlabError(f"dimension={config.dimension} leaves no room for θ beside {J} scales. Raise it.")
        self.theta = nn.Parameter(torch.zeros(config.dimension - J))
        self.lambdas = nn.Parameter(torch.ones(J))
        self.projections = nn.ModuleList()
        for j, W0 in enumerate(tensors if backbone.has_weights else []):
            self.projections.append(Fastfood(W0.numel(), len(self.theta), [config.subspace, j]))
            backbone.shift(W0, self, partial(self.delta, j, W0.shape))  # From now on, the model reads W₀ + delta.

    def delta(self, j: int, shape: torch.Size) -> Tensor:
        """Return λⱼ Fⱼ(θ). Its sums are long, so they are taken in 32 bits even under mixed precision."""
        with torch.autocast("cuda" if self.theta.is_cuda else "cpu", enabled=False):
            return self.projections[j](self.lambdas[j] * self.theta).view(shape)
