"""A frozen tensor W₀ that its layers read as W₀ + delta(), while it stays as it is in the model."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


class Shift:
    """`delta` depends on `source`'s parameters alone, so that evaluation need compute it only once."""

    def __init__(self, model: nn.Module, W0: nn.Parameter, source: nn.Module, delta: Callable[[], Tensor]) -> None:
        self.source = source
        self.narrow = W0.dtype.itemsize == 2  # the model was loaded in 16 bits, and its layers take no other
        self.delta: Callable[[], Tensor] | None = delta
        self.names = {m: name for m in model.modules() for name, p in m._parameters.items() if p is W0}
        self._W0: Tensor | None = None  # while it is swapped out
        self._kept: tuple[Tensor, Tensor] | None = None
        for layer in self.names:
            layer.register_forward_pre_hook(self._swap_in)
            layer.register_forward_hook(self._swap_out, always_call=True)

    def _shifted(self, W0: Tensor, delta: Callable[[], Tensor]) -> Tensor:
        training = torch.is_grad_enabled()
        # In training only a tied tensor is kept, for its other layers, and only until the backward pass.
        if W0.is_meta or (training and len(self.names) == 1):
            self._kept = None
            return W0 + delta()
        state = torch.cat([p.detach().flatten() for p in self.source.parameters()])
        old, W = self._kept or (None, None)
        if old is None or W is None or W.requires_grad != training or not _same(old, state):
            W = W0 + delta()
            self._kept = state, W
            if W.requires_grad:
                W.register_hook(self._forget)
        return W

    def _forget(self, _: Tensor) -> None:
        self._kept = None

    def _swap_in(self, layer: Any, _: tuple) -> None:
        if self.delta:
            self._W0 = W0 = layer._parameters[self.names[layer]]
            W = self._shifted(W0, self.delta)
            layer._parameters[self.names[layer]] = W.to(W0.dtype) if self.narrow else W

    def _swap_out(self, layer: Any, *_: Any) -> None:
        if self._W0 is not None:
            layer._parameters[self.names[layer]], self._W0 = self._W0, None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kept": None}  # a tensor inside a graph cannot be copied


def _same(a: Tensor, b: Tensor) -> bool:
    return (a.device, a.dtype) == (b.device, b.dtype) and torch.equal(a, b)
