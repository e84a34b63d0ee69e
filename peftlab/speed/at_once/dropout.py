"""The faster dropout of `peftlab.speed.dropout`, in a form that `vmap` can map. It is for the CPU alone."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from peftlab.backbones.attention import attend, use_attention
from peftlab.speed.apply import stock_layers_of
from peftlab.speed.dropout import LEVELS, use_fast_dropout


def dropout(x: Tensor, p: float) -> Tensor:
    """One 64-bit draw serves four elements. The draws come from torch, so that `vmap` gives each run its own."""
    dropped = round(p * LEVELS)
    if dropped in (0, LEVELS):
        return F.dropout(x, p)
    words = x.new_empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    keep = words.view(torch.int16)[: x.numel()] >= dropped - LEVELS // 2
    return (x * keep.view(torch.uint8).view(x.shape)).mul_(LEVELS / (LEVELS - dropped))


def use_mapped_dropout(model: Any) -> None:
    use_attention(model, partial(attend, peftlab_dropout=dropout), "peftlab_mapped")
    use_fast_dropout(stock_layers_of(model), dropout)
