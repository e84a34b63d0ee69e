"""Frozen products straight through oneDNN. On AMD processors that doubles fp32's rate, and saves bf16 a copy."""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from peftlab.backbones.cpu import cpu_has_bf16, cpu_name
from peftlab.backbones.sites import matrix_of


@cache
def onednn_dtypes() -> tuple[torch.dtype, ...]:
    """Those in which it is faster on this processor. The gain is AVX-512, which MKL leaves unused on AMD's."""
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    if "AMD" not in cpu_name() or not wide or not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return ()
    return (torch.float32, torch.bfloat16) if cpu_has_bf16() else (torch.float32,)


class FrozenProduct(torch.autograd.Function):
    """y = xWᵀ + b, with a gradient for x alone."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, W: Tensor, b: Tensor | None) -> Tensor:
        ctx.save_for_backward(W)
        return torch.ops.mkldnn._linear_pointwise(x, W, b, "none", [], "")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return FrozenProduct.apply(gradient, ctx.saved_tensors[0].T, None), None, None


class _Forward:
    """Stands in for a linear layer's forward method. An object, so that a deep copy follows its own layer."""

    def __init__(self, layer: Any) -> None:
        self.layer = layer

    def __call__(self, x: Tensor) -> Tensor:
        W, b = matrix_of(self.layer), self.layer.bias
        device = "cpu" if x.is_meta else x.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype
        trains = torch.is_grad_enabled() and (W.requires_grad or (b is not None and b.requires_grad))
        if not trains and x.is_cpu and W.dtype == dtype and dtype in onednn_dtypes():
            return FrozenProduct.apply(x.to(dtype), W, None if b is None else b.to(dtype))
        return F.linear(x, W.to(dtype), b)  # so that a matrix stored in 16 bits also works outside autocast


def use_fast_products(model: nn.Module) -> None:
    for layer in model.modules():
        if type(layer) in (nn.Linear, Conv1D):
            layer.forward = _Forward(layer)
