"""A model that was loaded in 16 bits, with everything that trains in 32.

AdamW's small steps vanish in bf16, and its epsilon in fp16. So trained tensors are kept in fp32, and values are cast
where they meet the frozen ones.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


class InOwnPrecision:
    """A method's function at a site: it reads its input in the method's precision, and answers in the input's."""

    def __init__(self, function: Callable[..., Tensor], method: nn.Module) -> None:
        self.function, self.method = function, method

    def __call__(self, *inputs: Tensor) -> Tensor:
        own = next(self.method.parameters(), inputs[0])
        return self.function(*(x.to(own.dtype) for x in inputs)).to(inputs[0].dtype)


class CastForPass:
    """A stock layer whose weights train: for each pass, they are cast to the precision of a frozen one."""

    def __init__(self, layer: nn.Module, frozen: nn.Parameter) -> None:
        self.frozen = frozen
        self.kept: dict[str, Any] = {}
        layer.register_forward_pre_hook(self._cast)
        layer.register_forward_hook(self._put_back, always_call=True)

    def _cast(self, layer: Any, args: tuple) -> tuple:
        self.kept = {name: p for name, p in layer._parameters.items() if p is not None}
        layer._parameters.update({name: p.to(self.frozen.dtype) for name, p in self.kept.items()})
        # T5 casts the input of its last matrix to that matrix's precision, which it reads before this.
        widened = isinstance(layer, nn.Linear) and args[0].dtype != self.frozen.dtype
        return (args[0].to(self.frozen.dtype), *args[1:]) if widened else args

    def _put_back(self, layer: Any, *_: Any) -> None:
        layer._parameters.update(self.kept)
        self.kept = {}


def widen_sites(blocks: list[Any], method: nn.Module) -> None:
    """Let all that the method has added compute in its own precision."""
    for block in blocks:
        for site, name in block.functions():
            if function := getattr(site, name):
                setattr(site, name, InOwnPrecision(function, method))


def widen_trained(model: nn.Module) -> None:
    """Hold in fp32 each stock tensor that trains."""
    narrow = {p for p in model.parameters() if p.dtype.itemsize == 2}
    frozen = next((p for p in model.parameters() if p in narrow and not p.requires_grad), None)
    for layer in model.modules() if frozen is not None else ():
        if any(p in narrow and p.requires_grad for p in layer.parameters(recurse=False)):
            CastForPass(layer, frozen)  # type: ignore[arg-type]
    for p in narrow:
        if p.requires_grad:
            p.data = p.data.to(torch.float32)
