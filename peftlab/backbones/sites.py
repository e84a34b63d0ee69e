"""The places in a transformer block where a method can act, the same for every family.

All hooks are bound methods, never closures: a deep copy of the model then calls its own modules.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.cache_utils import Cache
from transformers.pytorch_utils import Conv1D

from peftlab.backbones.attention import PrefixStates
from peftlab.backbones.tokens import Tokens

Delta = Callable[[Tensor], Tensor]
Position = Literal["before_dropout", "after_dropout", "after_residual"]


def matrix_of(layer: Any) -> Tensor:
    """A linear layer's W as (outputs, inputs). GPT-2 stores it transposed."""
    return layer.weight.T if isinstance(layer, Conv1D) else layer.weight


class Projection:
    """A linear map y = Wh + b. GPT-2 keeps three of them in one transposed matrix: `third` says which."""

    def __init__(self, layer: Any, third: int | None = None) -> None:
        self.layer, self.third = layer, third
        self.inputs, outputs = matrix_of(layer).shape[::-1]
        self.outputs = outputs if third is None else outputs // 3
        self.start = (third or 0) * self.outputs
        self.delta: Delta | None = None
        self.after: Delta | None = None
        layer.register_forward_hook(self._add_delta)
        layer.register_forward_hook(self._change_output)

    def add(self, delta: Delta) -> None:
        """From now on, y = Wh + b + delta(h)."""
        self.delta = delta

    def change_output(self, change: Delta) -> None:
        """From now on, y = change(Wh + b)."""
        self.after = change

    @torch.no_grad()
    def absorb(self, update: Tensor) -> None:
        """W += update (outputs × inputs), in place of the delta."""
        self.layer.to(update.dtype)  # in 16 bits a small update would be rounded away
        matrix_of(self.layer)[self.start : self.start + self.outputs] += update
        self.delta = None

    def _add_delta(self, _: nn.Module, args: tuple, y: Tensor) -> Tensor:
        if self.delta is None:
            return y
        delta = self.delta(args[0]).to(y.dtype)
        if self.third is not None:
            delta = F.pad(delta, (self.start, y.shape[-1] - self.start - self.outputs))
        return y + delta

    def _change_output(self, _: nn.Module, args: tuple, y: Tensor) -> Tensor:
        if self.after is None:
            return y
        left, own, right = y.tensor_split([self.start, self.start + self.outputs], dim=-1)
        return torch.cat([left, self.after(own).to(y.dtype), right], dim=-1)


class Sublayer:
    """The end of an attention or feed-forward sublayer with input x and output g.

    With f = Dropout(g), it hands on u = x + f, or u = LN(x + f) in a family that has `norm` there.
    x is argument number `argument` of the module `entry`.
    """

    def __init__(
        self, entry: nn.Module, dense: nn.Module, dropout: nn.Module, argument: int = 0, norm: Any = None
    ) -> None:
        self.entry, self.argument, self.norm = entry, argument, norm
        self.delta: Delta | None = None
        self.position: Position | None = None
        self.hidden_width: int = matrix_of(dense).shape[1]
        self.inside: Delta | None = None
        self._x: Tensor | None = None
        dense.register_forward_pre_hook(self._before_dense)
        entry.register_forward_pre_hook(self._keep_input)
        dense.register_forward_hook(self._after_dense)
        dropout.register_forward_hook(self._after_dropout)

    def add(self, delta: Delta, position: Position) -> None:
        """Add delta(g) to g before the dropout, or delta(f) or delta(u) to f after it."""
        self.delta, self.position = delta, position

    def change_hidden(self, change: Delta) -> None:
        """From now on, the sublayer's last matrix reads change(a) in place of a, (..., hidden_width)."""
        self.inside = change

    def _before_dense(self, _: nn.Module, args: tuple) -> tuple:
        return (self.inside(args[0]),) if self.inside else args

    def _keep_input(self, _: nn.Module, args: tuple) -> None:
        if self.delta and self.position == "after_residual":
            self._x = args[self.argument]

    def _after_dense(self, _: nn.Module, args: tuple, g: Tensor) -> Tensor:
        return g + self.delta(g) if self.delta and self.position == "before_dropout" else g

    def _after_dropout(self, _: nn.Module, args: tuple, f: Tensor) -> Tensor:
        if self.delta is None or self.position == "before_dropout":
            return f
        if self.position == "after_dropout":
            return f + self.delta(f)
        x, self._x = self._x, None  # a kept activation would break deepcopy
        assert x is not None
        return f + self.delta(self.norm.forward(x + f) if self.norm else x + f)


class Attention:
    """An attention layer: its three projections, and a place for a prefix."""

    def __init__(self, module: Any, query: Projection, key: Projection, value: Projection) -> None:
        self.module = module
        self.projections = {"query": query, "key": key, "value": value}
        self.width = value.outputs
        self.prefix: Callable[[Tensor], PrefixStates | None] | None = None
        module.register_forward_pre_hook(self._hand_over_prefix, with_kwargs=True)

    def _hand_over_prefix(self, _: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        return args, {**kwargs, "peftlab_prefix": self.prefix(args[0]) if self.prefix else None}


class Block:
    """One transformer layer. `stack` is "encoder" or "decoder", and `layer` counts from 1 within it."""

    tokens: Tokens  # the layout of the forward pass in progress

    def __init__(
        self,
        module: nn.Module,
        stack: str,
        layer: int,
        attention: Attention,
        sublayers: dict[str, Sublayer],
        cross_attention: Attention | None = None,
    ) -> None:
        self.module, self.stack, self.layer = module, stack, layer
        self.attention, self.cross_attention, self.sublayers = attention, cross_attention, sublayers
        self.on_entry: list[Callable[[], None]] = []
        # Hooked inside the block, because only that is replayed under gradient checkpointing.
        attention.module.register_forward_pre_hook(self._enter, with_kwargs=True, prepend=True)
        module.register_forward_hook(self._leave)

    def clear(self) -> None:
        """Take every method off this block."""
        self.on_entry = []
        for sublayer in self.sublayers.values():
            sublayer.delta = sublayer.inside = None
        for attention in filter(None, (self.attention, self.cross_attention)):
            attention.prefix = None
            for projection in attention.projections.values():
                projection.delta = projection.after = None

    def _enter(self, _: nn.Module, args: tuple, kwargs: dict) -> None:
        cache = next((value for value in kwargs.values() if isinstance(value, Cache)), None)
        self.tokens = replace(kwargs["peftlab_tokens"], cache=cache)
        for callback in self.on_entry:
            callback()

    def _leave(self, *_: Any) -> None:
        self.tokens = replace(self.tokens, cache=None)
