"""Two ways to shrink an adapter without Kronecker products: the Compacter paper's baselines."""

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from peftlab.backbones.sites import Block
from peftlab.errors import PeftlabError
from peftlab.methods.adapter import Adapters
from peftlab.methods.base import xavier
from peftlab.methods.compacter import CompacterPlacement


class AdapterDropConfig(CompacterPlacement):
    init_std: PositiveFloat = 0.01
    drop: NonNegativeInt = 5  # layers without adapters, at the start of each stack


class AdapterDrop(Adapters):
    """Adapters in the later layers only (Rücklé et al., 2021), in the variant that always drops the same ones."""

    def blocks(self) -> list[Block]:
        kept = [block for block in self.backbone.blocks if block.layer > self.config.drop]
        if not kept:
            layers = max(block.layer for block in self.backbone.blocks)
            raise PeftlabError(f"drop={self.config.drop} leaves no adapter in {layers} layers. Drop fewer.")
        return kept


class LowRankAdapterConfig(CompacterPlacement):
    rank: PositiveInt = 1


class LowRankLinear(nn.Module):
    """y = h s tᵀ + b, with s (in, r) and t (out, r): Compacter's layer at n = 1, without A."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.s, self.t = xavier(inputs, rank), xavier(outputs, rank)
        self.b = nn.Parameter(torch.zeros(outputs))

    def forward(self, h: Tensor) -> Tensor:
        return h @ self.s @ self.t.T + self.b


class LowRankAdapters(Adapters):
    """3(d + m) parameters an adapter at rank 1, exactly as many as Compacter's."""

    def projection(self, inputs: int, outputs: int) -> nn.Module:
        return LowRankLinear(inputs, outputs, self.config.rank)
