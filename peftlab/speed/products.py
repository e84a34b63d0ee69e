"""Multiplication by frozen matrices straight through oneDNN, the CPU library that torch ships with.

On AMD processors that doubles the throughput in fp32, and saves a copy in bf16.
"""

from collections.abc import Iterable
from functools import cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from peftlab.backbones.sites import matrix_of
from peftlab.cpu import cpu_has_bf16, cpu_name


@cache
def onednn_dtypes() -> tuple[torch.dtype, ...]:
    """Return the dtypes in which oneDNN is faster on this CPU. It uses AVX-512, which MKL does not use on AMD."""
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    if "AMD" not in cpu_name() or not wide or not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return ()
    return (torch.float32, torch.bfloat16) if cpu_has_bf16() else (torch.float32,)


class FrozenLinear(torch.autograd.Function):
    """The linear map y = xWᵀ + b, with a gradient for x alone."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, W: Tensor, b: Tensor | None) -> Tensor:
        ctx.save_for_backward(W)
        return torch.ops.mkldnn._linear_pointwise(x, W, b, "none", [], "")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return FrozenLinear.apply(gradient, ctx.saved_tensors[0].T, None), None, None


def use_fast_products(layers: Iterable[nn.Module]) -> None:
    for layer in layers:
        if type(layer) in (nn.Linear, Conv1D):
            layer.forward = partial(_forward, layer)  # type: ignore[method-assign]


def _forward(layer: Any, x: Tensor) -> Tensor:
    W, b = matrix_of(layer), layer.bias
    device = "cpu" if x.is_meta else x.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype
    trains = torch.is_grad_enabled() and (W.requires_grad or (b is not None and b.requires_grad))
    if not trains and x.is_cpu and W.dtype == dtype and dtype in onednn_dtypes():
        return FrozenLinear.apply(x.to(dtype), W, None if b is None else b.to(dtype))
    return F.linear(x, W.to(dtype), b)  # The cast lets a matrix that is stored in 16 bits work outside autocast too.
