"""A faster dropout for the CPU, where drawing torch's masks takes a large share of a training step."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEVELS = 2**16


def dropout(x: Tensor, p: float) -> Tensor:
    """Apply dropout with 16 random bits for each element, so that one 64-bit draw serves four elements.

    p is rounded to a multiple of 2⁻¹⁶. The rescaling uses the rounded value too, so the result is unbiased.
    """
    dropped = round(p * LEVELS)
    if x.device.type != "cpu" or dropped in (0, LEVELS):
        return F.dropout(x, p)
    # NumPy's generator is several times faster than torch's. Its seed comes from torch, so that
    # torch.manual_seed and gradient checkpointing still govern the mask.
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw((x.numel() + 3) // 4)
    keep = words.view(np.uint16)[: x.numel()] >= dropped
    # The mask converts to floating point faster from bytes than from booleans.
    return (x * torch.from_numpy(keep.view(np.uint8)).view(x.shape)).mul_(LEVELS / (LEVELS - dropped))


def use_fast_dropout(layers: Iterable[nn.Module], drop: Callable[[Tensor, float], Tensor] = dropout) -> None:
    for layer in layers:
        if type(layer) is nn.Dropout:
            layer.forward = partial(_forward, layer, drop)  # type: ignore[method-assign]


def _forward(layer: nn.Dropout, drop: Callable[[Tensor, float], Tensor], input: Tensor) -> Tensor:
    return drop(input, layer.p) if layer.training else input
