"""Intrinsic-SAID (Aghajanyan et al., 2021): every weight moves, but only within a small random subspace."""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.errors import PeftlabError
from peftlab.methods.base import Config, Method


class SAIDConfig(Config):
    dimension: PositiveInt = 20_000  # d′: the entries of θ, and one λ for each tensor
    subspace: int = Field(0, ge=0, lt=2**32)  # seeds the projection, which a checkpoint therefore need not hold


def hadamard(x: Tensor) -> Tensor:
    """Hx for the Walsh–Hadamard matrix H = H₂ ⊗ H₂ ⊗ ..., unnormalised. x has 2ᵏ entries.

    A Kronecker product acts on one axis at a time, so H is never built: factors of up to 32 take turns.
    """
    remaining = len(x)
    while remaining > 1:
        H = x.new_ones(1, 1)
        while len(H) < min(32, remaining):
            H = torch.cat([torch.cat([H, H], dim=1), torch.cat([H, -H], dim=1)])
        x, remaining = (x.view(len(H), -1).T @ H).flatten(), remaining // len(H)
    return x


class Fastfood(nn.Module):
    """F(θ) = [H G Π H B θ]₁..D / √(D·ΣG²): nearly a dense Gaussian projection, in N log N time.

    N = 2^⌈log₂D⌉. B holds signs, Π permutes, and G is a Gaussian diagonal. θ is cut or zero-padded to N.
    """

    B: Tensor
    Pi: Tensor
    G: Tensor

    def __init__(self, D: int, size: int, seed: list[int]) -> None:
        super().__init__()
        N = 1 << (D - 1).bit_length()
        # Padding beyond n entries only makes HBθ repeat, so Π can pick from its first n.
        self.D, n = D, min(N, 1 << (size - 1).bit_length())
        random = np.random.RandomState(seed)  # NumPy promises never to change this stream
        B, Pi, G = random.randint(2, size=n) * 2.0 - 1, random.permutation(N) % n, random.standard_normal(N)
        self.register_buffer("B", torch.tensor(B, dtype=torch.float32), persistent=False)
        self.register_buffer("Pi", torch.tensor(Pi, dtype=torch.int32), persistent=False)
        self.register_buffer("G", torch.tensor(G / np.sqrt(D * G @ G), dtype=torch.float32), persistent=False)

    def forward(self, theta: Tensor) -> Tensor:
        theta = F.pad(theta, (0, len(self.B) - len(theta)))
        return hadamard(self.G * hadamard(self.B * theta).index_select(0, self.Pi))[: self.D]


class SAID(Method):
    """Wⱼ = W₀ⱼ + λⱼ Fⱼ(θ) for every tensor j of the backbone. θ starts at 0, and each λⱼ at 1."""

    def __init__(self, config: SAIDConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        tensors, J = backbone.body.values(), len(backbone.body)
        if config.dimension <= J:
            raise PeftlabError(f"dimension={config.dimension} leaves no room for θ beside {J} scales. Raise it.")
        self.theta, self.lambdas = nn.Parameter(torch.zeros(config.dimension - J)), nn.Parameter(torch.ones(J))
        self.projections = nn.ModuleList()
        for j, W0 in enumerate([] if backbone.model.device.type == "meta" else tensors):  # counting needs none
            self.projections.append(Fastfood(W0.numel(), len(self.theta), [config.subspace, j]))
            backbone.shift(W0, self, partial(self.delta, j, W0.shape))

    def delta(self, j: int, shape: torch.Size) -> Tensor:
        with torch.autocast("cuda" if self.theta.is_cuda else "cpu", enabled=False):  # long sums need 32 bits
            return self.projections[j](self.lambdas[j] * self.theta).view(shape)
