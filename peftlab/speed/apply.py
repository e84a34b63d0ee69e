"""The one place where the speed optimisations are applied to an attached model."""

from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from peftlab.backbones.attention import use_attention
from peftlab.speed.attention import fast_attend
from peftlab.speed.dropout import use_fast_dropout
from peftlab.speed.fusion import use_fast_fusion
from peftlab.speed.packing import Packing
from peftlab.speed.products import use_fast_products
from peftlab.speed.target_logits import use_target_logits


def speed_up(model: Any) -> None:
    """Switch on every optimisation that does not depend on the device. `attach` calls this, unless `fast=False`."""
    stock_layers = stock_layers_of(model)
    use_attention(model, fast_attend, "peftlab_fast")
    use_fast_dropout(stock_layers)
    use_fast_products(stock_layers)
    use_fast_fusion(model.peftlab)
    use_target_logits(model)
    model.peftlab_packing = Packing(model)


def stock_layers_of(model: Any) -> list[nn.Module]:
    """Return the model's modules without those that its method has added."""
    added = set(model.peftlab.modules())
    return [module for module in model.modules() if module not in added]


def is_fast(model: Any) -> bool:
    return hasattr(model, "peftlab_packing")


def optimizer_options(model: Any, device: torch.device) -> dict[str, Any]:
    """Ask for torch's fused AdamW, which updates all tensors in one kernel, on the devices that have it."""
    return {"fused": True} if is_fast(model) and device.type in ("cpu", "cuda") else {}


def store_frozen_weights_as(model: Any, dtype: torch.dtype) -> None:
    """Cast the blocks' frozen matrices to 16 bits once, where mixed precision would cast them at every step."""
    backbone = model.peftlab.backbone
    for block in backbone.blocks:
        for module in block.module.modules():
            if isinstance(module, nn.Linear | Conv1D) and not module.weight.requires_grad:
                module.weight.data = module.weight.data.to(dtype)
    for p in backbone.parameters.values():
        if p.dtype != dtype:
            # The weights are memory-mapped from a file, whose pages all stay in memory while any tensor uses it.
            p.data = p.data.clone()
