"""The sites of a transformer block: the places where a method can add a function, the same in every family.

Every hook here is a bound method and never a closure. A deep copy of the model then calls its own modules, where a
closure would go on calling those of the original.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.cache_utils import Cache
from transformers.pytorch_utils import Conv1D

from peftlab.backbones.attention import Attend
from peftlab.backbones.tokens import Tokens

Function = Callable[[Tensor], Tensor]
Position = Literal["before_dropout", "after_dropout", "after_residual"]


def matrix_of(layer: Any) -> Tensor:
    """Return a linear layer's matrix in the shape (outputs, inputs). GPT-2 stores it transposed."""
    return layer.weight.T if isinstance(layer, Conv1D) else layer.weight


class Projection:
    """The site of a linear layer, y = Wh + b.

    GPT-2 computes its query, key and value with one layer. `third` then says which third of the output is meant.
    """

    def __init__(self, layer: Any, third: int | None = None) -> None:
        self.layer, self.third = layer, third
        self.loaded_in_16_bits = layer.weight.dtype.itemsize == 2
        outputs, self.inputs = matrix_of(layer).shape
        self.outputs = outputs if third is None else outputs // 3
        self.start = (third or 0) * self.outputs
        self.delta: Callable[..., Tensor] | None = None
        self.delta_reads_matrix = False
        self.after: Function | None = None
        layer.register_forward_hook(self._add_delta)
        layer.register_forward_hook(self._change_output)

    @property
    def W(self) -> Tensor:
        """Return the layer's matrix, (outputs, inputs)."""
        return matrix_of(self.layer)[self.start : self.start + self.outputs]

    def add(self, delta: Callable[..., Tensor], reads_matrix: bool = False) -> None:
        """From now on, y = Wh + b + delta(h). A delta that `reads_matrix` is called as delta(h, Wh, W)."""
        self.delta, self.delta_reads_matrix = delta, reads_matrix

    def change_output(self, change: Function) -> None:
        """From now on, y = change(Wh + b)."""
        self.after = change

    @torch.no_grad()
    def absorb(self, update: Tensor) -> None:
        """Add `update`, (outputs, inputs), to W, and stop adding the delta that it stands for."""
        if not self.loaded_in_16_bits:  # It may have been stored in 16 bits since, which would round the update away.
            self.layer.to(update.dtype)
        self.W.add_(update)
        self.delta = None

    def _add_delta(self, _: nn.Module, args: tuple, y: Tensor) -> Tensor:
        if self.delta is None:
            return y
        inputs = [args[0]]
        if self.delta_reads_matrix:
            Wh = y if self.layer.bias is None else y - self.layer.bias.to(y.dtype)
            inputs += [Wh[..., self.start : self.start + self.outputs], self.W]
        delta = self.delta(*inputs).to(y.dtype)
        if self.third is not None:
            delta = F.pad(delta, (self.start, y.shape[-1] - self.start - self.outputs))
        return y + delta

    def _change_output(self, _: nn.Module, args: tuple, y: Tensor) -> Tensor:
        if self.after is None:
            return y
        left, own, right = y.tensor_split([self.start, self.start + self.outputs], dim=-1)
        return torch.cat([left, self.after(own).to(y.dtype), right], dim=-1)


class Sublayer:
    """The site at the end of an attention or feed-forward sublayer, where an adapter goes.

    The sublayer has the input x, and its last linear layer, `dense`, gives g. With f = Dropout(g), it passes on
    u = x + f, or u = norm(x + f) in a family that normalises there. The module `entry` receives x as its argument
    number `argument`. Some families have no dropout here, and f is then g.
    """

    def __init__(
        self, entry: nn.Module, dense: nn.Module, dropout: nn.Module | None, argument: int = 0, norm: Any = None
    ) -> None:
        self.entry, self.argument, self.norm = entry, argument, norm
        self.delta: Function | None = None
        self.position: Position | None = None
        self.hidden_width: int = matrix_of(dense).shape[1]
        self.inside: Function | None = None
        self._x: Tensor | None = None
        dense.register_forward_pre_hook(self._before_dense)
        entry.register_forward_pre_hook(self._keep_input)
        dense.register_forward_hook(self._after_dense)
        (dropout or dense).register_forward_hook(self._after_dropout)

    def add(self, delta: Function, position: Position) -> None:
        """From now on, add delta(g) to g before the dropout, or add delta(f) or delta(u) to f after it."""
        self.delta, self.position = delta, position

    def change_hidden(self, change: Function) -> None:
        """From now on, the last linear layer reads change(a) in place of its input a, (..., hidden_width)."""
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
        x, self._x = self._x, None  # A model that holds on to an activation cannot be copied.
        assert x is not None
        u = self.norm.forward(x + f) if self.norm else x + f
        return f + self.delta(u)


class Attention:
    """The sites of an attention layer: its three projections, a prefix, and a gate on that prefix."""

    def __init__(self, module: Any, query: Projection, key: Projection, value: Projection) -> None:
        self.module = module
        self.projections = {"query": query, "key": key, "value": value}
        self.width = value.outputs
        self.prefix: Attend | None = None
        self.prefix_gate: Function | None = None  # This is a function of the layer's input.
        module.register_forward_pre_hook(self._pass_on_prefix, with_kwargs=True)

    def _pass_on_prefix(self, _: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        h = args[0] if args else kwargs["hidden_states"]
        gate = self.prefix_gate(h) if self.prefix_gate else None
        return args, {**kwargs, "peftlab_prefix": self.prefix, "peftlab_gate": gate}


class Block:
    """One transformer layer. Its `stack` is "encoder" or "decoder", and `layer` counts from 1 within that stack.

    `matrices` holds the site of every linear layer by name: the attention's own, and those that the family adds.
    """

    tokens: Tokens  # This describes the batch of the forward pass that is under way.

    def __init__(
        self,
        module: nn.Module,
        stack: str,
        layer: int,
        attention: Attention,
        matrices: dict[str, Projection],
        sublayers: dict[str, Sublayer],
        cross_attention: Attention | None = None,
    ) -> None:
        self.module, self.stack, self.layer = module, stack, layer
        self.attention, self.cross_attention, self.sublayers = attention, cross_attention, sublayers
        cross = cross_attention.projections if cross_attention else {}
        self.matrices = attention.projections | matrices | {f"cross-{name}": site for name, site in cross.items()}
        self.on_entry: list[Callable[[], None]] = []  # These are called whenever a batch enters the block.
        # The hook is on the block's attention, because gradient checkpointing replays only what is inside a block.
        attention.module.register_forward_pre_hook(self._enter, with_kwargs=True, prepend=True)
        module.register_forward_hook(self._leave)

    def functions(self) -> list[tuple[Any, str]]:
        """List every place in this block that can hold a function of tensors, as a site and its attribute."""
        places: list[tuple[Any, str]] = [(s, name) for s in self.sublayers.values() for name in ("delta", "inside")]
        places += [(site, name) for site in self.matrices.values() for name in ("delta", "after")]
        return places + [(site, "prefix_gate") for site in filter(None, (self.attention, self.cross_attention))]

    def clear(self) -> None:
        """Take every method off this block."""
        self.on_entry = []
        for site, name in self.functions():
            setattr(site, name, None)
        for attention in filter(None, (self.attention, self.cross_attention)):
            attention.prefix = None

    def _enter(self, _: nn.Module, args: tuple, kwargs: dict) -> None:
        cache = next((value for value in kwargs.values() if isinstance(value, Cache)), None)
        self.tokens = replace(kwargs["peftlab_tokens"], cache=cache)
        for callback in self.on_entry:
            callback()

    def _leave(self, *_: Any) -> None:
        self.tokens = replace(self.tokens, cache=None)


class TokenMean:
    """`Tokens.mean` as a function of one tensor, for whichever batch is passing through a block."""

    def __init__(self, block: Block, with_padding: bool = False) -> None:
        self.block, self.with_padding = block, with_padding

    def __call__(self, x: Tensor) -> Tensor:
        return self.block.tokens.mean(x, self, self.with_padding)
