"""The base classes of every method, and the ways in which the papers initialise weights."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.outputs import Batch, forward
from peftlab.backbones.sites import Block
from peftlab.options import Options


class Config(Options):
    """A method's options. Each field of a subclass is one option, with its type and its default."""


MethodConfig = Config  # This is its public name.


class Part(nn.Module):
    """A module that a method adds to one transformer block. `peftlab.parts` finds such modules by their `kind`."""

    kind: ClassVar[str]
    block: Block

    def located_in(self, block: Block) -> Self:
        """Record which block this part belongs to, so that analyses can report its layer."""
        self.block = block
        return self


class Method(nn.Module):
    """A method's constructor builds its modules and attaches them to the backbone.

    The backbone arrives frozen, apart from its task head.
    What the method holds is saved, and trains unless frozen.
    """

    name: str  # `attach` sets this to the method's name in the catalogue.
    absorbed = False  # This becomes True once `absorb` has added the method into the backbone's own matrices.
    # Most methods treat every token on its own. One that does not has to say so here.
    averages_over_tokens = False
    reads_padding = False

    def __init__(self, config: Any, backbone: Backbone) -> None:
        super().__init__()
        self.config, self.backbone = config, backbone

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """Return what training minimises. This is the task's loss, unless a method adds a term of its own."""
        return forward(model, batch).loss

    def for_inference(self) -> tuple[str, Config, dict[str, Tensor]] | None:
        """Return the name, options and weights of a smaller method that predicts the same, if there is one."""
        return None

    def absorb(self) -> None:
        """Add the method into the backbone's own matrices, if it is linear and so allows that."""

    def parts(self) -> Iterator[Part]:
        return (module for module in self.modules() if isinstance(module, Part))


def normal(*shape: int, std: float = 0.02) -> nn.Parameter:
    """Draw a parameter from a normal distribution with mean zero."""
    return nn.Parameter(torch.randn(shape) * std)


def xavier(*shape: int) -> nn.Parameter:
    """Draw matrices, which lie along the last two axes, from the Xavier uniform distribution with gain √2."""
    bound = math.sqrt(2) * math.sqrt(6 / sum(shape[-2:]))
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def linear(inputs: int, outputs: int, std: float = 0.02) -> nn.Linear:
    """Build a linear layer as BERT initialises one, with normally distributed weights and a zero bias."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=std)
    nn.init.zeros_(layer.bias)
    return layer
