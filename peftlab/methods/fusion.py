"""AdapterFusion (Pfeiffer et al., 2021): attention over frozen task adapters, token by token."""

from typing import Annotated, Any

import torch
import torch.nn.functional as F
from pydantic import BeforeValidator, Field, NonNegativeFloat
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.outputs import Batch
from peftlab.backbones.sites import Block
from peftlab.methods.adapter import Adapter
from peftlab.methods.base import Config, Method, Part, linear
from peftlab.methods.fusion_fast import fuse_in_bottlenecks
from peftlab.methods.pool import check_pool, gather, take_over_backbone


class FusionConfig(Config):
    adapters: Annotated[Any, BeforeValidator(gather)] = ()  # runs, models or folders, as a list or by name
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1  # on the scores
    regulariser: NonNegativeFloat = 0.01


class FusionLayer(Part):
    """For a token's state u (d) and N adapters:

        zₙ = Aₙ(u)                                      (N, d)
        s  = softmaxₙ Dropout((Qu + b_Q)·(Kzₙ + b_K))   (N), with no 1/√d
        o  = Σₙ sₙ V zₙ                                 (d)

    The site adds o to the feed-forward output. V starts at the identity, so o starts as a mean of the zₙ.
    """

    kind = "fusion"

    def __init__(self, block: Block, d: int, config: FusionConfig, fast: bool) -> None:
        super().__init__(block)
        self.names = [source.name for source in config.adapters]
        sizes = [source.bottleneck for source in config.adapters]
        self.pool = nn.ModuleList(Adapter(block, nn.Linear(d, m), nn.Linear(m, d), "relu") for m in sizes)
        self.pool.requires_grad_(False)
        self.Q, self.K = linear(d, d), linear(d, d)
        self.V = nn.Parameter(torch.full((d, d), 1e-6).fill_diagonal_(1.0))
        self.identity = nn.Buffer(torch.eye(d), persistent=False)
        self.dropout, self.softmax = nn.Dropout(config.dropout), nn.Softmax(dim=-1)
        self.fast = fast
        self.muted: tuple[str, ...] = ()  # only interventions change these two
        self.dropped = False

    def forward(self, u: Tensor) -> Tensor:
        if self.dropped:
            return torch.zeros_like(u)
        if self.fast:
            return fuse_in_bottlenecks(self, u)
        z = torch.stack([adapter(u) for adapter in self.pool], dim=-2)
        s = self.attention(torch.einsum("...d,...nd->...n", self.Q(u), self.K(z)))
        return torch.einsum("...n,...nd->...d", s, z @ self.V.T)

    def attention(self, scores: Tensor) -> Tensor:
        scores = self.dropout(scores)
        if self.muted:
            muted = torch.tensor([name in self.muted for name in self.names], device=scores.device)
            scores = scores.masked_fill(muted, -torch.inf)
        return self.softmax(scores)

    def distance_from_identity(self) -> Tensor:
        """‖V − I‖²_F"""
        return F.mse_loss(self.V, self.identity, reduction="sum")


class Fusion(Method):
    """L(3d² + 2d) parameters, however many adapters there are."""

    def __init__(self, config: FusionConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        check_pool(config.adapters, backbone)
        d, fast = backbone.width, backbone.shortcuts.fast
        layers = [FusionLayer(block, d, config, fast) for block in backbone.blocks]
        for layer in layers:
            layer.block.sublayers["ffn"].add(layer, "after_residual")
        for n, source in enumerate(config.adapters):
            if source.weights is not None:
                nn.ModuleList(layer.pool[n] for layer in layers).load_state_dict(source.weights)
        self.layers = nn.ModuleList(layers)
        if config.adapters and config.adapters[0].tuned:
            take_over_backbone(config.adapters[0], backbone)
            self.config = config.replace(adapters=[source.replace(tuned_weights=None) for source in config.adapters])

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """task + λ Σ_layers ‖V − I‖²_F, which keeps V from learning the task by itself."""
        penalty = sum(layer.distance_from_identity() for layer in self._fusions())
        return super().loss(model, batch) + self.config.regulariser * penalty

    def keep(self, kept: list[int]) -> None:
        """Forget every adapter but these. Q, K and V do not depend on the pool, so they stay as they are."""
        self.config = self.config.replace(adapters=[self.config.adapters[n] for n in kept])
        for layer in self._fusions():
            layer.names, layer.pool = [layer.names[n] for n in kept], nn.ModuleList(layer.pool[n] for n in kept)

    def _fusions(self) -> list[FusionLayer]:
        return [part for part in self.parts() if isinstance(part, FusionLayer)]
