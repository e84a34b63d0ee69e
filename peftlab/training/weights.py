"""Saving the tensors in which an attached model differs from its backbone, and restoring them from a checkpoint.

Whatever was done to a model since `attach`, either it can be restored completely or `save` raises an error.
"""

from typing import Any

import torch
from torch import Tensor, nn

from peftlab import checkpoint
from peftlab.backbones.identity import agree
from peftlab.errors import PeftlabError
from peftlab.files import PathLike
from peftlab.methods.registry import METHODS, resolve
from peftlab.training.attach import attaching, model_of
from peftlab.training.inference import absorb

KEEP_IT_ANYWAY = "Undo that and save again, or keep every weight with safetensors.torch.save_model."


def save_weights(model: Any, folder: PathLike, overwrite: bool, run: dict[str, Any] | None = None) -> None:
    method = model.peftlab
    backbone, stock = method.backbone, method.backbone.origin.stock_parameters()
    if difference := backbone.origin.changed_layout(backbone.parameters):
        raise PeftlabError(
            f"This model's {difference} was added, removed or replaced by another kind of layer after `attach`, "
            f"so it could not be restored. {KEEP_IT_ANYWAY}"
        )
    needed = backbone.trained | backbone.origin.changed()
    if not hasattr(model, "peftlab_new_weights"):  # The user loaded it, so its pooler may have been drawn at random.
        needed |= {name for name in stock if "pooler." in name}
    tensors = {name: p for name, p in stock.items() if name in needed or p.requires_grad or backbone.tuned}
    resized = [name for name, p in stock.items() if p.shape != backbone.origin.shapes.get(name, p.shape)]
    description = checkpoint.Description(
        backbone=backbone.name,
        fingerprint=backbone.origin.fingerprint,
        checksums=backbone.origin.hashes(without=resized),
        resized=resized,
        method=method.name,
        options=method.config.model_dump(mode="json"),
        absorbed=method.absorbed,
        tuned=backbone.tuned,
        run=run,
    )
    checkpoint.write(folder, description, tensors | _method_tensors(method), overwrite)


def _method_tensors(method: nn.Module) -> dict[str, Tensor]:
    """Return the method's parameters, including frozen ones, and its saved buffers, such as a running mean."""
    saved, buffers = method.state_dict(prefix="peftlab."), method.named_buffers(prefix="peftlab")
    return dict(method.named_parameters(prefix="peftlab")) | {name: b for name, b in buffers if name in saved}


@torch.no_grad()
def restore_weights(model: Any, description: checkpoint.Description, tensors: dict[str, Tensor], fast: bool) -> Any:
    if description.method not in METHODS:
        raise PeftlabError(
            f"This checkpoint is of {description.method!r}, which is not defined here. "
            "If it is your own method, call peftlab.register first. Otherwise upgrade peftlab."
        )
    with attaching(model, *resolve(description.method, description.options), fast):
        backbone, own = model.peftlab.backbone, _method_tensors(model.peftlab)
        backbone.tuned = description.tuned
        _check_backbone(backbone, description)
        _check_fit(model, own, description, tensors)
        for name in own.keys() & tensors.keys():
            own[name].copy_(tensors[name])
    # This comes before the backbone's tensors are copied, because those that were saved already include the update.
    if description.absorbed:
        absorb(model)
    _resize(model, {name: tensors[name].shape for name in description.resized})
    for name, p in backbone.origin.stock_parameters().items():
        if name in tensors:
            p.copy_(tensors[name])
    return model.eval()


def _check_backbone(backbone: Any, description: checkpoint.Description) -> None:
    identity = backbone.origin.hashes(without=description.resized)
    same = agree(identity, description.checksums)
    if same or (same is None and backbone.origin.fingerprint == description.fingerprint):
        return
    if same is None and "fp16" in (*identity, *description.checksums) and len(identity) < 2:
        raise PeftlabError(
            f"Weights in fp16 cannot be compared with these others, so {backbone.name!r} may not be this checkpoint's "
            "backbone. Load it in fp32, restore, and then cast it."
        )
    raise PeftlabError(
        f"This checkpoint was trained on {description.backbone!r}, and {backbone.name!r} has other weights. "
        "Load it onto the backbone that it was trained on."
    )


def _check_fit(
    model: Any, own: dict[str, Tensor], description: checkpoint.Description, tensors: dict[str, Tensor]
) -> None:
    backbone = model.peftlab.backbone
    places = backbone.origin.stock_parameters() | own
    needed = set(backbone.parameters if description.tuned else backbone.trained)
    needed |= {name for name, tensor in own.items() if isinstance(tensor, nn.Parameter)}
    problems = [f"lacks {name}" for name in needed - tensors.keys()]
    problems += [f"has an extra {name}" for name in tensors.keys() - places.keys()]
    problems += [
        f"has another shape for {name}"
        for name in places.keys() & tensors.keys() - set(description.resized)
        if places[name].shape != tensors[name].shape
    ]
    if problems:
        raise PeftlabError(
            f"The checkpoint does not fit this model: it {min(problems)}. Use the head it was saved with."
        )


def _resize(model: Any, shapes: dict[str, torch.Size]) -> None:
    """Resize the embeddings or the head to match a saved model that got new tokens or outputs after `attach`."""
    for name, shape in shapes.items():
        p, layer = model.get_parameter(name), model.get_submodule(name.rpartition(".")[0])
        if p is model.get_input_embeddings().weight and p.shape != shape:
            model.resize_token_embeddings(shape[0], mean_resizing=False)
        elif p.shape != shape:
            p.data = p.new_empty(shape)
            if isinstance(layer, nn.Linear) and name in model.peftlab.backbone.head and len(shape) == 2:
                layer.out_features, layer.in_features = shape
                model.num_labels = model.config.num_labels = shape[0]


def save(model: Any, folder: PathLike, *, overwrite: bool = False) -> None:
    """Save an attached model that was trained elsewhere, for `restore`. A run has its own `save`."""
    attached = model_of(model)
    inside = set(attached.parameters())
    for name, p in model.named_parameters() if isinstance(model, nn.Module) else ():
        if p not in inside:
            raise PeftlabError(
                f"{name} belongs to what wraps the attached model, and would be lost. "
                "Save the attached model itself, and the wrapper's own weights apart."
            )
    save_weights(attached, folder, overwrite)


def restore(model: Any, folder: PathLike, *, fast: bool = True) -> Any:
    """Attach a checkpoint's method and weights to a freshly loaded transformers model, in place."""
    return restore_weights(model, *checkpoint.read(folder), fast=fast)
