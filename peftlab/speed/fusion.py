"""Fusion, rearranged so that its matrices K and V are applied once per token, and not once per token and adapter."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from peftlab.methods.fusion import FusionLayer


def use_fast_fusion(method: nn.Module) -> None:
    for layer in method.modules():
        if isinstance(layer, FusionLayer):
            layer.forward = partial(fuse_in_bottlenecks, layer)  # type: ignore[method-assign]


def fuse_in_bottlenecks(layer: Any, u: Tensor) -> Tensor:
    """Compute `FusionLayer.forward`.

    Write adapter n's output as zₙ = Uₙaₙ + cₙ, where aₙ is its activation in the bottleneck, Uₙ its up-projection
    and cₙ that projection's bias. With the query q = Qu + b_Q and the softmax s of the scores, the output o is given by

        scoreₙ = (UₙᵀKᵀq)·aₙ + (Kᵀq)·cₙ + q·b_K
        o      = V Σₙ (Uₙ sₙaₙ + sₙcₙ)

    The N adapters' bottlenecks are concatenated to a total width of Σm, so no (tokens, N, d) tensor is ever built.
    """
    pool = layer.pool
    D = torch.cat([adapter.down.weight for adapter in pool])  # (Σm, d)
    U = torch.cat([adapter.up.weight for adapter in pool], dim=1)  # (d, Σm)
    c = torch.stack([adapter.up.bias for adapter in pool])  # (N, d)
    ones = [torch.ones(adapter.down.out_features, 1, dtype=D.dtype, device=D.device) for adapter in pool]
    owner = torch.block_diag(*ones)  # (Σm, N), with a 1 where a unit belongs to an adapter

    a = F.relu(F.linear(u, D, torch.cat([adapter.down.bias for adapter in pool])))
    q = layer.Q(u)
    Kq = q @ layer.K.weight
    scores = ((Kq @ U) * a) @ owner + Kq @ c.T + q @ layer.K.bias[:, None]
    s = layer.softmax(layer.dropout(scores))
    z = F.linear(a * (s @ owner.T), U) + s @ c
    if q.dtype == layer.V.dtype:
        return F.linear(z, layer.V)
    # V stays close to the identity, and 16 bits would round away the small changes to its diagonal.
    return z + F.linear(z, layer.V - layer.identity)
