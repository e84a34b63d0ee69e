"""LoRA in the format of `peft`."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from peftlab.exchange.common import head_of, loading_line, refusal, write_json, write_tensors
from peftlab.training.run import Run


def write(run: Run, folder: Path) -> str:
    """Returns the Python that loads it."""
    model, method = run.model, run.model.peftlab
    if method.name != "lora":
        raise refusal(run, "peft", "only lora and adamix-lora go there. Adapters go to the adapters library")
    paths = {module: name for name, module in model.named_modules()}
    by_layer: dict[str, list[Any]] = {}
    for update in method.updates:
        by_layer.setdefault(paths[update.projection.layer], []).append(update)
    tensors, head = {}, head_of(run, "peft")
    for path, updates in by_layer.items():
        tensors[f"{path}.lora_A.weight"], tensors[f"{path}.lora_B.weight"] = _one_pair(updates)

    pairs = len(method.updates) // len(by_layer)
    writes = "SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM"
    config = {
        "peft_type": "LORA",
        "task_type": "SEQ_CLS" if run.codec.outputs else writes,
        "base_model_name_or_path": method.backbone.name,
        "r": pairs * method.config.rank,
        "lora_alpha": pairs * method.config.alpha,
        "lora_dropout": method.config.dropout,
        "target_modules": list(by_layer),
        "fan_in_fan_out": model.config.model_type == "gpt2",
        "modules_to_save": sorted({"pooler" if "pooler." in name else name.split(".")[0] for name in head}) or None,
        "inference_mode": True,
    }
    write_json(folder / "adapter_config.json", config)
    write_tensors(
        folder / "adapter_model.safetensors", {f"base_model.model.{k}": t for k, t in (tensors | head).items()}
    )
    wrapping = "model = peft.PeftModel.from_pretrained(model, folder)"
    return f"import peft\nimport transformers\n\n{loading_line(run)}\n{wrapping}"


def _one_pair(updates: list[Any]) -> tuple[Tensor, Tensor]:
    """peft has one A and B for a layer. GPT-2's holds query, key and value, so ours go into them as blocks."""
    columns = []
    for update in updates:
        projection = update.projection
        below = 0 if projection.third is None else (2 - projection.third) * projection.outputs
        columns.append(torch.nn.functional.pad(update.B, (0, 0, projection.start, below)))
    return torch.cat([update.A for update in updates]), torch.cat(columns, dim=1)
