"""Attention for packed tokens, through torch's fused kernel wherever that is faster."""

from contextlib import nullcontext
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from peftlab.backbones.attention import additive_bias, attend, for_each_head
from peftlab.speed.dropout import dropout as fast_dropout
from peftlab.speed.packing import PackedTokens

# cuDNN's kernel is left out. It is compiled anew for each length, which takes longer than the rest of a step.
CUDA_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def fast_attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float,
    dropout: float = 0.0,
    **kwargs: Any,
) -> tuple[Tensor, Tensor | None]:
    """Compute what `attend` does. Packed tokens are padded again here, so each attends within its own example."""
    tokens, query = kwargs.get("peftlab_tokens"), query * scaling
    packed = tokens if isinstance(tokens, PackedTokens) else None
    if packed:
        query, key, value = map(packed.unpack_heads, (query, key, value))
        if kwargs.get("peftlab_gate") is not None:
            kwargs["peftlab_gate"] = packed.unpack(kwargs["peftlab_gate"])

    # With dropout, the fused kernel is slow on a CPU. On MPS it raises an error, or in older versions drops nothing.
    kernel_suits = dropout == 0 or query.is_cuda
    key, value = for_each_head(key, query.shape[1]), for_each_head(value, query.shape[1])
    if kernel_suits and kwargs.get("peftlab_prefix") is None and not kwargs.get("output_attentions"):
        bias = additive_bias(attention_mask, kwargs.get("position_bias"), query)
        with sdpa_kernel(CUDA_KERNELS) if query.is_cuda else nullcontext():
            output = F.scaled_dot_product_attention(query, key, value, bias, dropout, scale=1.0).transpose(1, 2)
        weights = None
    else:
        output, weights = attend(
            module, query, key, value, attention_mask, 1.0, dropout, peftlab_dropout=fast_dropout, **kwargs
        )
    return (packed.pack_heads(output.transpose(1, 2)) if packed else output), weights
