"""Between an attached model and a checkpoint: which tensors differ from the backbone, and putting them back."""

from typing import Any

import torch
from torch import Tensor

from peftlab import checkpoint
from peftlab.errors import PeftlabError
from peftlab.files import PathLike
from peftlab.methods.attach import attaching, model_of
from peftlab.methods.registry import METHODS, resolve


def own_tensors(model: Any) -> dict[str, Tensor]:
    """The method's tensors, frozen ones too, and those of the backbone and head that training changed."""
    backbone = model.peftlab.backbone
    stock = {name: p for name, p in model.named_parameters() if name in backbone.parameters}
    changed = {name: p for name, p in stock.items() if p.requires_grad or backbone.tuned}
    return changed | dict(model.peftlab.named_parameters(prefix="peftlab"))


def save_weights(model: Any, folder: PathLike, overwrite: bool, run: dict[str, Any] | None = None) -> None:
    method = model.peftlab
    description = checkpoint.Description(
        backbone=method.backbone.name,
        fingerprint=method.backbone.fingerprint,
        method=method.name,
        options=method.config.model_dump(mode="json"),
        absorbed=method.absorbed,
        tuned=method.backbone.tuned,
        run=run,
    )
    checkpoint.write(folder, description, own_tensors(model) | method.backbone.maybe_random(), overwrite)


@torch.no_grad()
def put_back(model: Any, description: checkpoint.Description, tensors: dict[str, Tensor], fast: bool) -> Any:
    if description.method not in METHODS:
        raise PeftlabError(
            f"This checkpoint is of {description.method!r}, which is not defined here. "
            "If it is your own method, call peftlab.register first. Otherwise upgrade peftlab."
        )
    with attaching(model, *resolve(description.method, description.options), fast):
        model.peftlab.backbone.tuned = description.tuned
        for name, tensor in _destinations(model, description, tensors).items():
            tensor.copy_(tensors[name])
    if description.absorbed:
        model.peftlab.absorb()
    return model.eval()


def _destinations(model: Any, description: checkpoint.Description, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    backbone = model.peftlab.backbone
    if backbone.fingerprint != description.fingerprint:
        raise PeftlabError(
            f"This checkpoint was trained on {description.backbone!r}, and {backbone.name!r} has other weights. "
            "Load it onto the backbone that it was trained on."
        )
    poolers = {name: p for name, p in backbone.parameters.items() if "pooler." in name and name in tensors}
    wanted = own_tensors(model) | poolers
    problems = [f"lacks {name}" for name in wanted.keys() - tensors.keys()]
    problems += [f"has an extra {name}" for name in tensors.keys() - wanted.keys()]
    problems += [
        f"has another shape for {n}" for n in wanted.keys() & tensors.keys() if wanted[n].shape != tensors[n].shape
    ]
    if problems:
        raise PeftlabError(
            f"The checkpoint does not fit this model: it {min(problems)}. Use the head it was saved with."
        )
    return wanted


def save(model: Any, folder: PathLike, *, overwrite: bool = False) -> None:
    """Save an attached model that was trained elsewhere, for `restore`. A run has its own `save`."""
    save_weights(model_of(model), folder, overwrite)


def restore(model: Any, folder: PathLike, *, fast: bool = True) -> Any:
    """Attach a checkpoint's method and weights to a freshly loaded transformers model, in place."""
    return put_back(model, *checkpoint.read(folder), fast=fast)
