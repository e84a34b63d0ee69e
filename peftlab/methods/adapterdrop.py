"""AdapterDrop: the first layers get no adapters, which saves their parameters and their time.

Rücklé et al. (2021), https://arxiv.org/abs/2010.11918

    Layer ℓ, counted from 1, has the adapters A(h) of adapter.py if ℓ > drop, and has none otherwise.

This is the variant that the Compacter paper compares with, which leaves out the same layers at every step. Its
matrices start normal with a standard deviation of 0.01, and its biases start at zero.
"""

from pydantic import NonNegativeInt, PositiveFloat

from peftlab.backbones.sites import Block
from peftlab.errors import PeftlabError
from peftlab.methods.adapter import Adapters
from peftlab.methods.compacter import CompacterPlacement


class AdapterDropConfig(CompacterPlacement):
    init_std: PositiveFloat = 0.01
    drop: NonNegativeInt = 5  # An encoder and a decoder each count their own layers.


class AdapterDrop(Adapters):
    def blocks(self) -> list[Block]:
        kept = [block for block in self.backbone.blocks if block.layer > self.config.drop]
        if not kept:
            layers = max(block.layer for block in self.backbone.blocks)
            raise PeftlabError(f"drop={self.config.drop} leaves no adapter in {layers} layers. Drop fewer.")
        return kept
