"""AdapterFusion: each token attends over several frozen adapters, each of which was trained on a task of its own.

Pfeiffer et al. (2021), https://arxiv.org/abs/2005.00247

    zₙ = Aₙ(u)                                       what adapter n makes of the token
    s  = softmaxₙ(Dropout((Qu + b_Q)·(Kzₙ + b_K)))   the token's attention over the adapters, with no division by √d
    o  = Σₙ sₙ V zₙ                                  the result, which takes the place of one adapter's output

    u        (..., d)      a token's state after the feed-forward sublayer, its residual sum and BERT's norm
    Aₙ                     one of N frozen ReLU adapters (adapter.py), which together are called the pool
    z        (..., N, d)
    s        (..., N)
    Q, K, V  (d, d)        the query, key and value matrices, which with b_Q and b_K are all that is trained

Q and K start normal with a standard deviation of 0.02, and their biases start at zero. V starts as the identity, with
0.000001 off its diagonal, so o starts as a weighted mean of the zₙ. A penalty keeps V near the identity:

    loss = task loss + λ Σ ‖V − I‖²        summed over the layers and over all entries of V

A layer has 3d² + 2d trained parameters, however many adapters there are.
"""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from pydantic import BeforeValidator, Field, NonNegativeFloat
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.outputs import Batch
from peftlab.methods.adapter import Adapter
from peftlab.methods.base import Config, Method, Part, linear
from peftlab.methods.fusion_pool import check_pool, gather, take_over_backbone


class FusionLayer(Part):
    """o, for a pool of adapters with the given bottlenecks. Their trained weights are loaded into `pool`."""

    kind = "fusion"
    names: list[str]  # Once the layer is attached, these are the names of the adapters in the pool.

    def __init__(self, d: int, bottlenecks: Sequence[int], dropout: float = 0.1) -> None:
        super().__init__()
        self.pool = nn.ModuleList(Adapter(d, m, projection=nn.Linear) for m in bottlenecks).requires_grad_(False)
        self.Q = linear(d, d)
        self.K = linear(d, d)
        self.V = nn.Parameter(torch.full((d, d), 1e-6).fill_diagonal_(1.0))
        self.identity = nn.Buffer(torch.eye(d), persistent=False)
        self.dropout = nn.Dropout(dropout)
        self.softmax = nn.Softmax(dim=-1)

    def forward(self, u: Tensor) -> Tensor:
        z = torch.stack([adapter(u) for adapter in self.pool], dim=-2)  # (..., N, d)
        scores = torch.einsum("...d,...nd->...n", self.Q(u), self.K(z))  # (..., N)
        s = self.softmax(self.dropout(scores))  # (..., N)
        return torch.einsum("...n,...nd->...d", s, z @ self.V.T)  # (..., d)

    def distance_from_identity(self) -> Tensor:
        """Return ‖V − I‖²."""
        return F.mse_loss(self.V, self.identity, reduction="sum")


# Attaching


class FusionConfig(Config):
    # The pool is given as results of `train`, attached models or saved folders, in a list or in a dict by name.
    adapters: Annotated[Any, BeforeValidator(gather)] = ()
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    regulariser: NonNegativeFloat = 0.01  # λ


class Fusion(Method):
    """Adds a Fusion layer to each block, in the place where a single Pfeiffer adapter would be."""

    def __init__(self, config: FusionConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        sources = config.adapters
        check_pool(sources, backbone)  # This refuses any but Pfeiffer's adapters, trained on this backbone.
        self.layers: Any = nn.ModuleList()
        for block in backbone.blocks:
            layer = FusionLayer(backbone.width, [source.bottleneck for source in sources], config.dropout)
            layer.names = [source.name for source in sources]
            for adapter in layer.pool:
                adapter.located_in(block)  # type: ignore[operator]
            block.sublayers["ffn"].add(layer, "after_residual")
            self.layers.append(layer.located_in(block))
        pools: list[Any] = [layer.pool for layer in self.layers]
        for n, source in enumerate(sources):
            if source.weights is not None:  # A saved Fusion has none here, as its checkpoint holds them.
                nn.ModuleList(pool[n] for pool in pools).load_state_dict(source.weights)
        # In multi-task training the backbone trains together with the adapters, which then only work on that backbone.
        # Its weights came with the first adapter. They are copied into the model, and the config need not keep them.
        if sources and sources[0].tuned:
            take_over_backbone(sources[0], backbone)
            self.config = config.replace(adapters=[source.replace(tuned_weights=None) for source in sources])

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """Add the penalty, which keeps V from learning the task by itself."""
        penalty = sum(layer.distance_from_identity() for layer in self.layers)
        return super().loss(model, batch) + self.config.regulariser * penalty

    def keep(self, kept: list[int]) -> None:
        """Remove all adapters but those at these positions. Q, K and V fit a pool of any size, so they stay."""
        self.config = self.config.replace(adapters=[self.config.adapters[n] for n in kept])
        for layer in self.layers:
            layer.names = [layer.names[n] for n in kept]
            layer.pool = nn.ModuleList(layer.pool[n] for n in kept)
