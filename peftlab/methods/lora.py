"""LoRA, low-rank adaptation: a frozen matrix gets an update that is the product of two thin matrices.

Hu et al. (2022), https://arxiv.org/abs/2106.09685

    y = W₀h + b + (α/r) B A Dropout(h)

    h    (..., inputs)       the input of a pretrained linear layer
    W₀   (outputs, inputs)   that layer's matrix, which stays frozen, as does its bias b
    A    (r, inputs)         starts uniformly distributed between −1/√inputs and +1/√inputs
    B    (outputs, r)        starts at zero, so that training starts exactly at the pretrained model
    r                        the rank of the update BA, which is much smaller than `inputs` and `outputs`
    α                        a fixed number; α/r is called the multiplier

An update has r(inputs + outputs) parameters. It is linear, so after training it can be added into W₀.

Rank-stabilised LoRA (Kalajdzievski, 2023, https://arxiv.org/abs/2312.03732) has the multiplier α/√r instead, so that
the update does not fade as the rank grows.
"""

from typing import Annotated

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.sites import Projection
from peftlab.methods.base import Config, Method, Part
from peftlab.methods.targets import Targets, targets_in
from peftlab.options import Width, added


class LowRankUpdate(Part):
    """(α/r) B A Dropout(h). An adapted layer computes `layer(h) + update(h)`."""

    kind = "lora"
    projection: Projection  # Once the update is attached, this is the layer that it is added to.

    def __init__(
        self, inputs: int, outputs: int, rank: int, alpha: float, dropout: float = 0.0, rslora: bool = False
    ) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.A = nn.Parameter(torch.empty(rank, inputs).uniform_(-bound, bound))
        self.B = nn.Parameter(torch.zeros(outputs, rank))
        self.dropout = nn.Dropout(dropout)
        self.multiplier = alpha / rank**0.5 if rslora else alpha / rank

    def forward(self, h: Tensor) -> Tensor:
        z = self.dropout(h) @ self.A.T  # (..., r)
        z = self.multiplier * z  # (..., r)
        return z @ self.B.T  # (..., outputs)

    def as_matrix(self) -> Tensor:
        """Return (α/r) B A, which has the shape of W₀."""
        return self.multiplier * self.B @ self.A


# Attaching


class LoRAConfig(Config):
    rank: Width = 8
    alpha: PositiveFloat = 16.0
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    targets: Targets = "query+value"  # These matrices of each block get an update each.
    rslora: bool = added(False)


class LoRA(Method):
    """Adds an update to each target matrix of each block. On a d × d matrix, that is 2rd parameters."""

    def __init__(self, config: LoRAConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        self.updates = nn.ModuleList()
        for block in backbone.blocks:
            for projection in targets_in(block, config.targets, backbone).values():
                update = self.add_update(projection)
                update.projection = projection
                self.updates.append(update.located_in(block))

    def add_update(self, projection: Projection) -> LowRankUpdate:
        c = self.config
        update = LowRankUpdate(projection.inputs, projection.outputs, c.rank, c.alpha, c.dropout, c.rslora)
        projection.add(update)  # From now on, that layer computes W₀h + b + update(h).
        return update

    def absorb(self) -> None:
        """Replace each W₀ with W₀ + (α/r) B A. The model then costs no more to run than the backbone did."""
        if not self.absorbed:
            for update in self.parts():
                assert isinstance(update, LowRankUpdate)
                update.projection.absorb(update.as_matrix())
            self.requires_grad_(False)
            self.absorbed = True
