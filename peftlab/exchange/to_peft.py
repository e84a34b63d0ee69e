"""LoRA in the format of `peft`."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers.pytorch_utils import Conv1D

from peftlab.backbones.sites import matrix_of
from peftlab.exchange.common import head_of, loading_code, refusal, write_chat_format, write_json, write_tensors
from peftlab.training.run import Run


def write(run: Run, folder: Path) -> str:
    """Write the run's LoRA matrices and head to `folder`, and return Python code that loads them."""
    model, method = run.model, run.model.peftlab
    if method.name not in ("lora", "dora"):
        raise refusal(run, "peft", "only lora, dora and adamix-lora go there. Adapters go to the adapters library")
    paths = {module: name for name, module in model.named_modules()}
    by_layer: dict[str, list[Any]] = {}
    for update in method.updates:
        by_layer.setdefault(paths[update.projection.layer], []).append(update)
    tensors, head = {}, head_of(run, "peft")
    for path, updates in by_layer.items():
        tensors[f"{path}.lora_A.weight"], tensors[f"{path}.lora_B.weight"] = _one_pair(updates)
        if method.name == "dora":
            tensors[f"{path}.lora_magnitude_vector"] = _magnitudes(updates)

    # A layer that holds several of our updates has the sum of their ranks, and an alpha that keeps their multiplier.
    ranks = {path: len(updates) * method.config.rank for path, updates in by_layer.items()}
    power = 0.5 if method.config.rslora else 1
    alphas = {path: method.config.alpha * len(updates) ** power for path, updates in by_layer.items()}
    rank, alpha = max(ranks.values()), max(alphas.values())
    writes = "SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM"
    config = {
        "peft_type": "LORA",
        "task_type": "SEQ_CLS" if run.codec.outputs else writes,
        "base_model_name_or_path": method.backbone.name,
        "r": rank,
        "lora_alpha": alpha,
        "rank_pattern": {path: own for path, own in ranks.items() if own != rank},
        "alpha_pattern": {path: own for path, own in alphas.items() if own != alpha},
        "use_rslora": method.config.rslora,
        "use_dora": method.name == "dora",
        "lora_dropout": method.config.dropout,
        "target_modules": list(by_layer),
        "fan_in_fan_out": isinstance(method.updates[0].projection.layer, Conv1D),
        "modules_to_save": sorted({"pooler" if "pooler." in name else name.split(".")[0] for name in head}) or None,
        "inference_mode": True,
    }
    write_json(folder / "adapter_config.json", config)
    write_tensors(
        folder / "adapter_model.safetensors", {f"base_model.model.{k}": t for k, t in (tensors | head).items()}
    )
    wrapping = "model = peft.PeftModel.from_pretrained(model, folder)"
    needs = "import peft  # beside an old torchao, as on Colab, only peft 0.22 or later loads a LoRA"
    return f"{needs}\nimport transformers\n\n{loading_code(run)}\n{wrapping}{write_chat_format(run, folder)}"


def _magnitudes(updates: list[Any]) -> Tensor:
    """Return DoRA's m for a whole layer. A row without an update keeps its own length."""
    m = matrix_of(updates[0].projection.layer).detach().norm(dim=1)
    for update in updates:
        m[update.projection.start : update.projection.start + len(update.m)] = update.m
    return m


def _one_pair(updates: list[Any]) -> tuple[Tensor, Tensor]:
    """Combine a layer's updates into the one pair of A and B that peft allows for each layer.

    GPT-2 computes its query, key and value with one layer, so their updates become blocks of that pair.
    """
    columns = []
    for update in updates:
        projection = update.projection
        below = 0 if projection.third is None else (2 - projection.third) * projection.outputs
        columns.append(torch.nn.functional.pad(update.B, (0, 0, projection.start, below)))
    return torch.cat([update.A for update in updates]), torch.cat(columns, dim=1)
