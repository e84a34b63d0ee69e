"""UniPELT: every block has an adapter, a prefix and LoRA, and trained gates decide how much each of them counts.

Mao et al. (2022), https://arxiv.org/abs/2110.07577. PELT stands for "parameter-efficient language model tuning".

    G(h) = meanₜ σ(w·hₜ + b)

    h   (B, T, d)   the input of the part that the gate controls
    w   (d)         starts normal with a standard deviation of 0.02, and b starts at zero, so G starts near ½
    σ               the sigmoid function
    G   (B, 1, 1)   one number between 0 and 1 for each of the batch's B examples, which have T tokens each

In a decoder, a token must not depend on later ones. There each token gets the mean over the tokens up to itself.

Each part has a gate of its own, which multiplies what the part contributes:

    the adapter (adapter.py)   adds G(u) · A(u) after the feed-forward sublayer, whose result is u
    the prefix (prefix.py)     is attended to as G(h) · P_k and G(h) · P_v, where h is the attention's input
    LoRA (lora.py)             adds G(h) times its update to the query and the value; G replaces the multiplier α/r

By default, that makes four gates in a block.
A prefix whose gate is 0 is not gone, since keys of zero still receive attention.
"""

from collections.abc import Callable
from typing import Any, Literal, Self

import torch
from pydantic import PositiveFloat, model_validator
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.sites import Block, TokenMean
from peftlab.methods.adapter import Adapters, PfeifferConfig
from peftlab.methods.base import Config, Method, Part, linear
from peftlab.methods.lora import LoRA, LoRAConfig
from peftlab.methods.prefix import HiddenWidth, PrefixConfig, PrefixTuning
from peftlab.options import Width


def mean_over_tokens(x: Tensor) -> Tensor:
    return x.mean(dim=1, keepdim=True)  # (B, T, 1) becomes (B, 1, 1).


class Gate(Part):
    """G(h). Inside a model, `mean` is one that leaves out padding and, in a decoder, the tokens still to come."""

    kind = "gate"
    controls: str  # Once the gate is attached, this names its part, such as "adapter" or "lora-query".

    def __init__(self, d: int, mean: Callable[[Tensor], Tensor] = mean_over_tokens) -> None:
        super().__init__()
        self.w = linear(d, 1)
        self.mean = mean

    def forward(self, h: Tensor) -> Tensor:
        for_each_token = torch.sigmoid(self.w(h))  # (B, T, 1)
        return self.mean(for_each_token)


class Gated:
    """G(h) · part(h), where the part is an adapter or a LoRA update."""

    def __init__(self, gate: Gate, part: Callable[[Tensor], Tensor]) -> None:
        self.gate, self.part = gate, part

    def __call__(self, h: Tensor) -> Tensor:
        output = self.part(h)  # (B, T, d)
        return self.gate(h).to(output.dtype) * output


# Attaching


class UniPELTAPConfig(Config):
    """The paper's UniPELT (AP), which has an adapter and a prefix."""

    bottleneck: Width = 48  # of the adapter
    length: Width = 10  # of the prefix
    hidden: HiddenWidth = 512  # of the network that produces the prefix
    gated: bool = True  # Without gates, every part counts in full.
    gate_padding: bool = False  # With True, the mean includes the padding, as it does in the authors' code.

    @model_validator(mode="after")
    def _options_have_an_effect(self) -> Self:
        if self.gate_padding and not self.gated:
            raise ValueError("gate_padding has no effect without gates. Leave it out, or set gated=True.")
        if self.gated and getattr(self, "alpha", 16) != 16:
            raise ValueError("alpha has no effect here: the gate replaces alpha/rank. Set gated=False to use it.")
        return self


class UniPELTConfig(UniPELTAPConfig):
    """The paper's UniPELT (APL), which has LoRA too."""

    rank: Width = 8
    alpha: PositiveFloat = 16.0
    targets: Literal["query+value", "query+key", "query+key+value"] = "query+value"


class UniPELT(Method):
    """Attaches the three methods as they would be attached alone, and then puts a gate on each of their parts."""

    def __init__(self, config: UniPELTAPConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        self.adapter = Adapters(PfeifferConfig(bottleneck=config.bottleneck), backbone)
        self.prefix = PrefixTuning(PrefixConfig(length=config.length, hidden=config.hidden), backbone)
        if isinstance(config, UniPELTConfig):
            alpha = config.rank if config.gated else config.alpha  # With α = r, the gate is the only multiplier.
            self.lora = LoRA(LoRAConfig(rank=config.rank, alpha=alpha, targets=config.targets), backbone)
        self.gates = nn.ModuleList()
        # These tell the training code that a token's output depends on the other tokens, or even on the padding.
        self.averages_over_tokens, self.reads_padding = config.gated, config.gate_padding
        if config.gated:
            for block in backbone.blocks:
                self._add_gates(block)

    def _add_gates(self, block: Block) -> None:
        """Each site holds one function, its `delta`. Adding the gated function replaces the one without a gate."""
        for target, projection in block.attention.projections.items():
            if projection.delta:
                projection.add(Gated(self._new_gate(block, f"lora-{target}"), projection.delta))
        block.attention.prefix_gate = self._new_gate(block, "prefix")
        if block.cross_attention:
            block.cross_attention.prefix_gate = self._new_gate(block, "prefix-cross")
        ffn: Any = block.sublayers["ffn"]
        ffn.add(Gated(self._new_gate(block, "adapter"), ffn.delta), ffn.position)

    def _new_gate(self, block: Block, controls: str) -> Gate:
        gate = Gate(self.backbone.width, TokenMean(block, with_padding=self.config.gate_padding))
        gate.controls = controls
        self.gates.append(gate.located_in(block))
        return gate

    def for_inference(self) -> tuple[str, Config, dict[str, Tensor]]:
        """Replace the prefix's network with its output. A gated LoRA cannot be merged, as G depends on the input."""
        weights = {name: w for name, w in self.state_dict().items() if not name.startswith("prefix.")}
        weights |= {f"prefix.{name}": table for name, table in self.prefix.tables()}
        return self.name, self.config.replace(hidden=0), weights
