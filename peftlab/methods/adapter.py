"""Bottleneck adapters: a small two-layer network, added inside each block of a frozen transformer.

Houlsby et al. (2019), https://arxiv.org/abs/1902.00751, put two adapters in each block.
Pfeiffer et al. (2021), https://arxiv.org/abs/2005.00247, found that one is enough.

    A(h) = W_up φ(W_down h + b_down) + b_up

    h        (..., d)   a token's hidden state
    W_down   (m, d)     projects down to the bottleneck, whose width m is much smaller than d
    φ                   an activation function
    W_up     (d, m)     projects back up

Both matrices start as small normal values (with a standard deviation of 0.02), and both biases start at zero. So A(h)
starts near zero, and the adapted model starts near the pretrained one. An adapter has 2dm + d + m parameters.

A block has two sublayers, attention and the feed-forward network ("ffn"). A sublayer with input x computes g and
f = Dropout(g), and passes on x + f, which BERT then normalises. The papers differ in what the adapter reads:

    position          the sublayer passes on    used by
    before_dropout    x + Dropout(g + A(g))     Compacter and AdaMix
    after_dropout     x + f + A(f)              Houlsby et al.
    after_residual    x + f + A(u)              Pfeiffer et al.; u is x + f, or in BERT norm(x + f)

In the last case BERT's norm is thus applied twice: once for the adapter's input u, and once to what is passed on.
The sublayer does this adding itself (`Sublayer` in backbones/sites.py), so the module below computes only A.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import torch.nn.functional as F
from pydantic import PositiveFloat
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.sites import Block, Position
from peftlab.errors import PeftlabError
from peftlab.methods.base import Config, Method, Part, linear
from peftlab.options import Width, added

Activation = Literal["relu", "swish", "gelu", "gelu_tanh"]
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "swish": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
}


class Adapter(Part):
    """A(h). `projection(inputs, outputs)` builds each of the two layers, which other papers build in other ways."""

    kind = "adapter"

    def __init__(
        self, d: int, m: int, activation: Activation = "relu", projection: Callable[[int, int], nn.Module] = linear
    ) -> None:
        super().__init__()
        self.down = projection(d, m)
        self.activation = ACTIVATIONS[activation]
        self.up = projection(m, d)

    def forward(self, h: Tensor) -> Tensor:
        z = self.down(h)  # (..., m)
        z = self.activation(z)  # (..., m)
        return self.up(z)  # (..., d)


# Attaching

Sites = Literal["attention", "ffn", "both"]


class PlacementConfig(Config):
    """The options that all kinds of adapter share."""

    bottleneck: Width = 48  # m
    sites: Sites = "ffn"  # Which of a block's two sublayers get an adapter?
    position: Position = "after_residual"
    activation: Activation = "relu"
    train_norms: bool = False  # Do the backbone's layer norms train too?
    train_output: bool = added(False)  # Does a language model's output layer train too?


class PfeifferConfig(PlacementConfig):
    """One adapter in each block, after the feed-forward sublayer."""

    init_std: PositiveFloat = 0.02


class HoulsbyConfig(PfeifferConfig):
    """Two adapters in each block, one after each sublayer."""

    sites: Sites = "both"
    position: Position = "after_dropout"
    activation: Activation = "swish"


class Adapters(Method):
    """Adds an adapter to each chosen sublayer of each block."""

    def __init__(self, config: Any, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        self.adapters = nn.ModuleList()
        for block in self.blocks():
            for name, sublayer in block.sublayers.items():
                if config.sites in (name, "both"):
                    adapter = Adapter(backbone.width, config.bottleneck, config.activation, self.projection)
                    sublayer.add(adapter, config.position)
                    self.adapters.append(adapter.located_in(block))
        if config.train_norms:
            for norm in backbone.norms():
                norm.requires_grad_(True)
        if config.train_output and not backbone.untie_output_layer():
            raise PeftlabError("train_output is for a model that writes text. A classifier's head trains anyway.")

    def blocks(self) -> list[Block]:
        """Return the blocks that get adapters. A variant that skips the first blocks overrides this."""
        return self.backbone.blocks

    def projection(self, inputs: int, outputs: int) -> nn.Module:
        """Build one of an adapter's two layers. Compacter overrides this."""
        return linear(inputs, outputs, self.config.init_std)
