"""What every method shares."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.outputs import Batch, forward
from peftlab.backbones.sites import Block
from peftlab.options import Options

Activation = Literal["relu", "swish", "gelu", "gelu_tanh"]
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "swish": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
}


class Config(Options):
    """A method's options."""


MethodConfig = Config  # its public name


class Part(nn.Module):
    """A piece of a method that sits in one block. `peftlab.parts` finds these by `kind`."""

    kind: ClassVar[str]

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block


class Method(nn.Module):
    """A method's constructor builds its parts and adds them to the backbone's sites.

    The backbone arrives frozen, apart from its task head.
    """

    name: str  # set by `attach`
    absorbed = False

    def __init__(self, config: Any, backbone: Backbone) -> None:
        super().__init__()
        self.config, self.backbone = config, backbone

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """What training minimises. A second pass or a regulariser goes here."""
        return forward(model, batch).loss

    def for_inference(self) -> tuple[str, Config, dict[str, Tensor]] | None:
        """The name, config and weights of a smaller method that predicts the same, if there is one."""
        return None

    def absorb(self) -> None:
        """Move into the backbone's own matrices whatever is linear enough to go there."""

    def parts(self) -> Iterator[Part]:
        return (module for module in self.modules() if isinstance(module, Part))


def normal(*shape: int, std: float = 0.02) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) * std)


def xavier(*shape: int) -> nn.Parameter:
    """Matrices over the last two axes, each Xavier-uniform with gain √2."""
    bound = math.sqrt(2) * math.sqrt(6 / sum(shape[-2:]))
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def linear(inputs: int, outputs: int, std: float = 0.02) -> nn.Linear:
    """A linear layer as BERT initialises one: normal weights, zero bias."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=std)
    nn.init.zeros_(layer.bias)
    return layer
