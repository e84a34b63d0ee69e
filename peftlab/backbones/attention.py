"""The attention function that an attached model uses in every family. Unlike the stock ones, it can take a prefix."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.masking_utils import sdpa_mask

# This is the signature of `softmax_attention`. A prefix has it too, and also takes a `gate`.
Attend = Callable[..., tuple[Tensor, Tensor]]


def softmax_attention(
    Q: Tensor, K: Tensor, V: Tensor, bias: Tensor, dropout: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """Return softmax(QKᵀ + bias) V and the attention weights. Q, K and V are (B, heads, T, d_head)."""
    scores = Q @ K.mT + bias  # (B, heads, T, T)
    weights = dropout(scores.softmax(dim=-1).to(V.dtype))
    return weights @ V, weights


def attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float,
    dropout: float = 0.0,
    position_bias: Tensor | None = None,
    peftlab_prefix: Attend | None = None,
    peftlab_gate: Tensor | None = None,
    peftlab_dropout: Callable[..., Tensor] = F.dropout,
    **kwargs: Any,
) -> tuple[Tensor, Tensor | None]:
    """`transformers` calls this once in each attention layer. The layer's site adds the prefix and its gate."""
    bias = additive_bias(attention_mask, position_bias, query)
    gate = {} if peftlab_gate is None else {"gate": peftlab_gate[:, None].to(query)}  # (B, 1, T, 1)
    attention = peftlab_prefix or softmax_attention
    key, value = for_each_head(key, query.shape[1]), for_each_head(value, query.shape[1])
    output, weights = attention(query * scaling, key, value, bias, partial(peftlab_dropout, p=dropout), **gate)
    return output.transpose(1, 2), weights


def for_each_head(x: Tensor, heads: int) -> Tensor:
    """Repeat keys or values, (..., groups, T, d_head), so that there are some for each head of the queries.

    In grouped-query attention, a group of neighbouring query heads shares one head of keys and values.
    """
    return x if x.shape[-3] == heads else x.repeat_interleave(heads // x.shape[-3], dim=-3)


def additive_bias(mask: Tensor | None, position_bias: Tensor | None, query: Tensor) -> Tensor:
    """Return what is added to the scores: T5's relative position bias, and a huge negative number where masked."""
    bias = query.new_zeros(1, 1, 1, 1) if position_bias is None else position_bias.to(query.dtype)
    if mask is None:
        return bias
    if mask.dtype != torch.bool:
        return bias + mask.to(query.dtype)
    # This is half of the smallest number, so that adding a score to it cannot overflow in fp16.
    return torch.where(mask, bias, torch.finfo(query.dtype).min / 2)


def use_attention(model: PreTrainedModel, function: Callable[..., Any], name: str) -> None:
    """Make every attention layer of the model call `function`, which is registered with transformers as `name`."""
    AttentionInterface.register(name, function)
    AttentionMaskInterface.register(name, _explicit_mask)
    for module in model.modules():
        if isinstance(module, PreTrainedModel):  # T5's encoder and decoder have configs of their own.
            module.set_attn_implementation(name)


def _explicit_mask(*args: Any, **kwargs: Any) -> Tensor:
    # For a batch without padding, the stock function returns no mask and leaves causality to a flag of its kernel.
    return sdpa_mask(*args, **{**kwargs, "allow_is_causal_skip": False, "allow_is_bidirectional_skip": False})
