"""PHM adapters and Compacter (Karimi Mahabadi et al., 2021): adapter matrices as Kronecker sums."""

from collections.abc import Callable

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.sites import Position
from peftlab.errors import PeftlabError
from peftlab.methods.adapter import Adapters, PlacementConfig, Sites
from peftlab.methods.base import Activation, normal, xavier

# Projections fetch a shared A instead of holding it, so that it is registered and saved once.
SharedA = Callable[[], Tensor] | None


class CompacterPlacement(PlacementConfig):
    """Where every adapter of the Compacter paper sits: x + Dropout(g + A(g)), with the norms trained."""

    bottleneck: PositiveInt = 24
    sites: Sites = "both"
    position: Position = "before_dropout"
    activation: Activation = "gelu_tanh"
    train_norms: bool = True


class PHMConfig(CompacterPlacement):
    """Each projection has its own Aᵢ and dense Bᵢ."""

    n: PositiveInt = 4
    shared: bool = False  # one A for the whole model
    rank: PositiveInt | None = None  # of each Bᵢ; None leaves it dense


class CompacterConfig(PHMConfig):
    """One shared A, and Bᵢ = sᵢtᵢᵀ."""

    shared: bool = True
    rank: PositiveInt | None = 1


class CompacterPlusPlusConfig(CompacterConfig):
    """Compacter after the feed-forward sublayer only."""

    sites: Sites = "ffn"


class KroneckerLinear(nn.Module):
    """y = hW + b with W = Σᵢ Aᵢ ⊗ Bᵢ, i = 1..n, and for Compacter Bᵢ = sᵢtᵢᵀ.

    W (in, out); A (n, n, n); B (n, in/n, out/n); s (n, in/n, r); t (n, out/n, r).
    """

    def __init__(self, inputs: int, outputs: int, n: int, rank: int | None, shared_A: SharedA) -> None:
        super().__init__()
        self.rank, self.shared_A = rank, shared_A
        if shared_A is None:
            self.own_A = normal(n, n, n, std=0.01)
        if rank is None:
            self.B = xavier(n, inputs // n, outputs // n)
        else:
            self.s, self.t = xavier(n, inputs // n, rank), xavier(n, outputs // n, rank)
        self.b = nn.Parameter(torch.zeros(outputs))

    @property
    def A(self) -> Tensor:
        return self.shared_A() if self.shared_A else self.own_A

    @property
    def W(self) -> Tensor:
        B = self.B if self.rank is None else self.s @ self.t.mT
        # Block (a, c) of Aᵢ ⊗ Bᵢ is Aᵢ[a, c]·Bᵢ.
        return torch.einsum("iac,ipq->apcq", self.A, B).flatten(2, 3).flatten(0, 1)

    def forward(self, h: Tensor) -> Tensor:
        return h @ self.W + self.b


class Compacter(Adapters):
    """Bottleneck adapters whose projections are `KroneckerLinear`."""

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
