"""One attention function for every family, with room for a prefix and for packed tokens."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.masking_utils import sdpa_mask

from peftlab.backbones.dropout import dropout as fast_dropout
from peftlab.backbones.tokens import Tokens

NAME = "peftlab"
# Not cuDNN's, which builds a kernel for each new length and so takes longer than the rest of a step.
CUDA_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class PrefixStates(NamedTuple):
    """What a prefix adds to one attention layer."""

    keys: Tensor  # (p, heads·d_head)
    values: Tensor  # (p, heads·d_head)
    gate: Tensor | None = None  # scales both; one value per querying token


def attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float,
    dropout: float = 0.0,
    position_bias: Tensor | None = None,
    peftlab_tokens: Tokens | None = None,
    peftlab_prefix: PrefixStates | None = None,
    peftlab_fast: bool = False,
    **kwargs: Any,
) -> tuple[Tensor, Tensor | None]:
    """softmax(q [P_k; k]ᵀ · scaling + bias) [P_v; v], with q, k and v as (B, heads, T, d_head).

    Every query sees the prefix, which has no position and is never cached.
    """
    tokens, prefix = peftlab_tokens, peftlab_prefix
    query = query * scaling
    if tokens:
        query, key, value = map(tokens.unpack_heads, (query, key, value))
    bias = _additive_bias(attention_mask, position_bias, query)

    weights = None
    slow_kernel = dropout > 0 and query.device.type == "cpu"
    if peftlab_fast and prefix is None and not slow_kernel and not kwargs.get("output_attentions"):
        with sdpa_kernel(CUDA_KERNELS) if query.is_cuda else nullcontext():
            output = F.scaled_dot_product_attention(query, key, value, bias, dropout, scale=1.0)
    else:
        scores = query @ key.mT + bias
        if tokens and prefix:
            P_k, P_v = (P.unflatten(1, (query.shape[1], -1)).transpose(0, 1).to(query) for P in prefix[:2])
            gate = 1.0 if prefix.gate is None else tokens.unpack(prefix.gate)[:, None].to(query)
            scores = torch.cat([gate * torch.einsum("bhtd,hpd->bhtp", query, P_k), scores], dim=-1)
        weights = scores.softmax(dim=-1).to(value.dtype)
        if dropout:
            weights = fast_dropout(weights, dropout) if peftlab_fast else F.dropout(weights, dropout)
        output = weights[..., -key.shape[2] :] @ value if prefix else weights @ value
        if prefix:
            output = output + gate * torch.einsum("bhtp,hpd->bhtd", weights[..., : len(prefix.keys)], P_v)

    return (tokens.pack_heads(output) if tokens else output.transpose(1, 2)), weights


def _additive_bias(mask: Tensor | None, position_bias: Tensor | None, query: Tensor) -> Tensor:
    bias = query.new_zeros(1, 1, 1, 1) if position_bias is None else position_bias.to(query.dtype)
    if mask is None:
        return bias
    if mask.dtype != torch.bool:
        return bias + mask.to(query.dtype)
    # Half the minimum, so that adding a score cannot overflow to -inf in fp16.
    return torch.where(mask, bias, torch.finfo(query.dtype).min / 2)


def _explicit_mask(*args: Any, **kwargs: Any) -> Tensor:
    # The stock function returns None for an unpadded batch and leaves causality to a kernel flag.
    return sdpa_mask(*args, **{**kwargs, "allow_is_causal_skip": False, "allow_is_bidirectional_skip": False})


def use_our_attention(model: PreTrainedModel) -> None:
    AttentionInterface.register(NAME, attend)
    AttentionMaskInterface.register(NAME, _explicit_mask)
    for module in model.modules():  # T5's stacks have configs of their own
        if isinstance(module, PreTrainedModel):
            module.set_attn_implementation(NAME)
