"""Compacter: adapters whose matrices are sums of Kronecker products, and so need very few parameters.

Karimi Mahabadi et al. (2021), https://arxiv.org/abs/2106.04647

An adapter (adapter.py) has a down-projection from width d to m, and an up-projection back. Here each of the two is

    y = hW + b        W = Σᵢ Aᵢ ⊗ Bᵢ        Bᵢ = sᵢtᵢᵀ        for i = 1, ..., n

    h    (..., inputs)
    W    (inputs, outputs)         is computed, and is not a parameter; it multiplies from the right, as in the paper
    n                              the number of terms, which has to divide both sizes; it is 4 by default
    Aᵢ   (n, n)                    shared by every projection of every adapter in the model
    Bᵢ   (inputs/n, outputs/n)     belongs to this projection alone
    sᵢ   (inputs/n, r)             the two factors of Bᵢ, whose rank r is 1 in the paper
    tᵢ   (outputs/n, r)

The Kronecker product A ⊗ B is a grid of n × n copies of B, each multiplied by one entry of A.

s and t start Xavier-uniform with gain √2, and b starts at zero. The shared A starts normal with a standard deviation
of 0.0001, so that W starts near zero. A projection has r(inputs + outputs) + outputs parameters of its own.

The paper's PHM adapter ("parameterised hypercomplex multiplication") is the step before Compacter. There each
projection has its own Aᵢ, with a standard deviation of 0.01, and trains Bᵢ directly, from a Xavier-uniform start.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.sites import Position
from peftlab.errors import PeftlabError
from peftlab.methods.adapter import Activation, Adapters, PlacementConfig, Sites
from peftlab.methods.base import normal, xavier
from peftlab.options import SmallCount, Width


class KroneckerLinear(nn.Module):
    """y = hW + b. With `rank=None`, B is trained directly. Without `shared_A`, the layer has an A of its own.

    `shared_A` is a function that returns the tensor. Holding the tensor itself would save it once for every layer.
    """

    def __init__(
        self, inputs: int, outputs: int, n: int, rank: int | None = 1, shared_A: Callable[[], Tensor] | None = None
    ) -> None:
        super().__init__()
        self.rank, self.shared_A = rank, shared_A
        if shared_A is None:
            self.own_A = normal(n, n, n, std=0.01)
        if rank is None:
            self.B = xavier(n, inputs // n, outputs // n)
        else:
            self.s = xavier(n, inputs // n, rank)
            self.t = xavier(n, outputs // n, rank)
        self.b = nn.Parameter(torch.zeros(outputs))

    @property
    def A(self) -> Tensor:
        return self.shared_A() if self.shared_A else self.own_A  # (n, n, n), where A[i] is Aᵢ

    @property
    def W(self) -> Tensor:
        B = self.B if self.rank is None else self.s @ self.t.mT  # (n, inputs/n, outputs/n), where B[i] is Bᵢ
        # The block in row a and column c of W is Σᵢ Aᵢ[a, c] · Bᵢ. Within a block, p is the row and q the column.
        blocks = torch.einsum("iac,ipq->apcq", self.A, B)  # (n, inputs/n, n, outputs/n)
        return blocks.flatten(2, 3).flatten(0, 1)  # (inputs, outputs)

    def forward(self, h: Tensor) -> Tensor:
        return h @ self.W + self.b  # (..., outputs)


# Attaching


class CompacterPlacement(PlacementConfig):
    """By default an adapter follows each of the two sublayers, before its dropout, and the layer norms train too."""

    bottleneck: Width = 24
    sites: Sites = "both"
    position: Position = "before_dropout"
    activation: Activation = "gelu_tanh"
    train_norms: bool = True


class PHMConfig(CompacterPlacement):
    """The PHM adapter, in which each projection has its own A, and B is trained directly."""

    n: SmallCount = 4
    shared: bool = False  # Is there one A for the whole model?
    rank: Width | None = None  # r


class CompacterConfig(PHMConfig):
    """Compacter, with one shared A, and with each Bᵢ of rank 1."""

    shared: bool = True
    rank: Width | None = 1


class CompacterPlusPlusConfig(CompacterConfig):
    """Compacter++, which has an adapter after the feed-forward sublayer only."""

    sites: Sites = "ffn"


class Compacter(Adapters):
    """Adds ordinary adapters, but builds their projections as `KroneckerLinear` layers."""

    def __init__(self, config: PHMConfig, backbone: Backbone) -> None:
        d, m, n = backbone.width, config.bottleneck, config.n
        if d % n or m % n:
            valid = ", ".join(str(k) for k in range(1, m + 1) if d % k == 0 and m % k == 0)
            raise PeftlabError(f"n={n} must divide the width {d} and the bottleneck {m}. Choose n from {valid}.")
        super().__init__(config, backbone)
        if config.shared:
            self.A = normal(n, n, n, std=1e-4)

    def projection(self, inputs: int, outputs: int) -> nn.Module:
        shared_A = self._shared_A if self.config.shared else None
        return KroneckerLinear(inputs, outputs, self.config.n, self.config.rank, shared_A)

    def _shared_A(self) -> Tensor:
        return self.A
