"""Reading a LoRA or DoRA that `peft` saved, so that peftlab's tools can look into it and change it."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.families import family_of
from peftlab.backbones.loading import load_config, load_model
from peftlab.errors import PeftlabError, first_line
from peftlab.files import PathLike
from peftlab.methods.registry import resolve
from peftlab.training.attach import attaching

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
# With any of these settings, the adapter is more than an update to each matrix.
UNSUPPORTED = ("lora_bias", "layer_replication", "alora_invocation_tokens", "use_qalora", "target_parameters",
               "trainable_token_indices")  # fmt: skip
PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")  # The other initialisations change the backbone too.
LORA_TENSOR = re.compile(r"(.*)\.lora_(A\.weight|B\.weight|magnitude_vector(?:\.weight)?)")


def from_peft(folder: PathLike, model: Any = None, *, backbone: PathLike | None = None) -> Any:
    """Return a model with the LoRA or DoRA in `folder` attached, as if `attach` had made it.

    It is attached to `model`, in place. Without one, the backbone that the folder names is loaded, or `backbone`.
    """
    config, tensors = _read(Path(folder))
    pairs: dict[str, dict[str, Tensor]] = {}  # For each layer's path, this holds A, B and for DoRA m.
    others = {}  # These are whole tensors of the model, such as those of a trained head.
    for name, tensor in tensors.items():
        if found := LORA_TENSOR.fullmatch(name):
            pairs.setdefault(found[1], {})[found[2][0]] = tensor.float()
        else:
            others[name.replace(".base_layer", "")] = tensor
    if not pairs or not all({"A", "B"} <= pair.keys() for pair in pairs.values()):
        raise PeftlabError(f"{folder} does not hold an A and a B for each of its layers. Save it again.")
    if model is None:
        model = _backbone_for(config, others, backbone)

    targets = _names_of(model, set(pairs))
    rank = max(len(pair["A"]) for pair in pairs.values())
    options = {"rank": rank, "alpha": config["lora_alpha"], "rslora": bool(config.get("use_rslora"))}
    options |= {"dropout": config.get("lora_dropout", 0.0), "targets": targets}
    with torch.no_grad(), attaching(model, *resolve("dora" if config.get("use_dora") else "lora", options), fast=True):
        paths, stock = {layer: path for path, layer in model.named_modules()}, model.peftlab.backbone.parameters
        for update in model.peftlab.updates:
            if (path := paths[update.projection.layer]) in pairs:  # A layer that `peft` left out keeps its B of zero.
                _fill(update, pairs[path], _multiplier(config, path, len(pairs[path]["A"])), path)
        if misfits := [name for name, t in others.items() if name not in stock or stock[name].shape != t.shape]:
            raise PeftlabError(f"{folder} holds {misfits[0]}, which does not fit this model. Give the one it is for.")
        for name, tensor in others.items():
            stock[name].copy_(tensor)
    return model.eval()


def _read(folder: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if not (folder / CONFIG).is_file():
        raise PeftlabError(f"There is no {CONFIG} in {folder}. Give the folder that peft's save_pretrained wrote.")
    if not (folder / WEIGHTS).is_file():
        raise PeftlabError(f"{folder} has no {WEIGHTS}, and peftlab never opens a pickle. Save it as safetensors.")
    try:
        config = {"lora_alpha": 8} | json.loads((folder / CONFIG).read_bytes())
        tensors = {name.removeprefix("base_model.model."): t for name, t in load_file(folder / WEIGHTS).items()}
    except (OSError, ValueError, TypeError, SafetensorError) as error:
        raise PeftlabError(f"The adapter in {folder} is damaged ({first_line(error)}). Save it again.") from None
    if config.get("peft_type") != "LORA":
        raise PeftlabError(f"{folder} holds an adapter of the type {config.get('peft_type')}. Only LORA can be read.")
    refused = [name for name in UNSUPPORTED if config.get(name)]
    if refused := refused + ["init_lora_weights"] * (config.get("init_lora_weights", True) not in PLAIN_STARTS):
        raise PeftlabError(f"{folder} sets {refused[0]}, which peftlab's LoRA lacks. Merge it with peft instead.")
    return config, tensors


def _backbone_for(config: dict[str, Any], others: dict[str, Tensor], backbone: PathLike | None) -> Any:
    name, task = backbone or config.get("base_model_name_or_path"), config.get("task_type")
    if not name:
        raise PeftlabError("This adapter does not name its backbone. Give it as backbone=, or pass the model.")
    outputs = [len(t) for key, t in others.items() if re.fullmatch(r"(classifier(\.out_proj)?|score)\.weight", key)]
    if task == "SEQ_CLS" and outputs:
        return load_model(str(name), outputs[0])
    if task in ("CAUSAL_LM", "SEQ_2_SEQ_LM", None) and family_of(load_config(str(name))).generates:
        return load_model(str(name), None)
    raise PeftlabError(f"This adapter is for the task type {task}. Load its model yourself, and pass it too.")


def _names_of(model: Any, paths: set[str]) -> list[str]:
    """Return our names of the matrices at these paths."""
    if hasattr(model, "peftlab"):
        raise PeftlabError(f"This model already has {model.peftlab.name!r} attached. Load a fresh one.")
    model.peftlab_backbone = backbone = vars(model).get("peftlab_backbone") or Backbone(model)  # `attaching` takes it.
    path_of = {layer: path for path, layer in model.named_modules()}
    sites = ((name, site) for block in backbone.blocks for name, site in block.matrices.items() if site.third is None)
    names = {path_of[site.layer]: name for name, site in sites}
    if unknown := paths - names.keys():
        raise PeftlabError(f"This adapter changes {min(unknown)}, which is no matrix of this model's blocks.")
    return [names[path] for path in paths]


def _multiplier(config: dict[str, Any], path: str, rank: int) -> float:
    patterns = (config.get("alpha_pattern") or {}).items()
    alpha = next((value for key, value in patterns if re.match(rf"(.*\.)?({key})$", path)), config["lora_alpha"])
    return alpha / rank**0.5 if config.get("use_rslora") else alpha / rank


def _fill(update: Any, pair: dict[str, Tensor], multiplier: float, path: str) -> None:
    """A layer of a lower rank leaves the last columns of B at zero, and one with another alpha has its B rescaled."""
    A, B, rank = pair["A"], pair["B"], len(pair["A"])
    if (A.shape[1], *B.shape) != (update.A.shape[1], len(update.B), rank):
        raise PeftlabError(f"This adapter's {path} has other sizes than this model's. Give the backbone it is for.")
    update.A[:rank] = A
    update.B[:, :rank] = B * (multiplier / update.multiplier)
    if hasattr(update, "m"):
        update.m.copy_(pair["m"].flatten())
