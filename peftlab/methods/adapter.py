"""Bottleneck adapters (Houlsby et al., 2019; Pfeiffer et al., 2021)."""

from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.sites import Block, Position
from peftlab.errors import PeftlabError
from peftlab.methods.base import ACTIVATIONS, Activation, Config, Method, Part, linear
from peftlab.options import added

Sites = Literal["attention", "ffn", "both"]


class PlacementConfig(Config):
    """Where a bottleneck sits and what it reads: the choices in which the papers differ."""

    bottleneck: PositiveInt = 48
    sites: Sites = "ffn"
    position: Position = "after_residual"
    activation: Activation = "relu"
    train_norms: bool = False
    train_output: bool = added(False)  # a language model's output layer, as its head


class PfeifferConfig(PlacementConfig):
    """One adapter a layer: LN(x + f + A(LN(x + f))) after the feed-forward sublayer."""

    init_std: PositiveFloat = 0.02


class HoulsbyConfig(PfeifferConfig):
    """Two adapters a layer: LN(x + f + A(f)) after each sublayer."""

    sites: Sites = "both"
    position: Position = "after_dropout"
    activation: Activation = "swish"


class Adapter(Part):
    """A(h) = Up(φ(Down(h))), (..., d) -> (..., m) -> (..., d). The site adds the residual."""

    kind = "adapter"

    def __init__(self, block: Block, down: nn.Module, up: nn.Module, activation: Activation) -> None:
        super().__init__(block)
        self.down, self.up = down, up
        self.activation = activation
        self.scale = 1.0  # only interventions change it

    def forward(self, h: Tensor) -> Tensor:
        return self.scale * self.up(ACTIVATIONS[self.activation](self.down(h)))


class Adapters(Method):
    """An adapter at each chosen site, with 2dm + d + m parameters."""

    def __init__(self, config: Any, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        d, m = backbone.width, config.bottleneck
        self.adapters = nn.ModuleList()
        for block in self.blocks():
            for site, sublayer in block.sublayers.items():
                if config.sites in (site, "both"):
                    adapter = Adapter(block, self.projection(d, m), self.projection(m, d), config.activation)
                    sublayer.add(adapter, config.position)
                    self.adapters.append(adapter)
        if config.train_norms:
            for norm in backbone.norms():
                norm.requires_grad_(True)
        if config.train_output and not backbone.untie_output_layer():
            raise PeftlabError("train_output is for a model that writes text, and this one's head trains already.")

    def blocks(self) -> list[Block]:
        return self.backbone.blocks

    def projection(self, inputs: int, outputs: int) -> nn.Module:
        """A dense matrix. Compacter builds it differently and changes nothing else."""
        return linear(inputs, outputs, self.config.init_std)
