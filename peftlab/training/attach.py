"""Attaching a method to a transformers model, and finding the method's modules in that model."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.half_precision import widen_sites, widen_trained
from peftlab.errors import PeftlabError, unknown
from peftlab.methods.base import Config, Method
from peftlab.methods.registry import METHODS, resolve
from peftlab.speed.apply import speed_up


class MethodNotSaved(UserWarning):
    """`save_pretrained` wrote a folder from which `from_pretrained` gives the model without its method."""


def attach(model: Any, method: str | Config, *, fast: bool = True, **options: Any) -> Any:
    """Add `method` to a transformers model in place, and freeze everything but the method and the task head.

    The same model is returned, still of its original class, with the method as its submodule `model.peftlab`.
    `fast=False` turns off every optimisation in `peftlab.speed`.
    """
    with attaching(model, *resolve(method, options), fast):
        return model


@contextmanager
def attaching(model: Any, name: str, config: Config, fast: bool) -> Iterator[None]:
    """Attach a method. If that fails, or the `with` block does, the model is left computing what it did before."""
    if not isinstance(model, PreTrainedModel):
        raise PeftlabError(f"Cannot attach to a {type(model).__name__}. Pass a model loaded with transformers.")
    if hasattr(model, "peftlab"):
        raise PeftlabError(f"This model already has {model.peftlab.name!r} attached. Load a fresh one.")
    was_trainable = [(p, p.requires_grad) for p in model.parameters()]
    # A failed attempt leaves its hooks on the model, with nothing attached to them. The next attempt reuses them.
    backbone = vars(model).pop("peftlab_backbone", None) or Backbone(model)
    try:
        model.requires_grad_(False)
        install(backbone, name, config)
        for p in backbone.head.values():
            p.requires_grad_(True)
        _refuse_to_train_nothing(backbone, name)
        backbone.trained = {name for name, p in backbone.parameters.items() if p.requires_grad}
        if backbone.loaded_in_16_bits:
            widen_trained(model)
        yield
    except BaseException:
        backbone.clear()
        for p, flag in was_trainable:
            p.requires_grad_(flag)
        model._modules.pop("peftlab", None)
        backbone.tuned = None
        model.peftlab_backbone = backbone
        raise
    model.save_pretrained = partial(_save_pretrained, model)
    if fast:
        speed_up(model)


def _refuse_to_train_nothing(backbone: Backbone, name: str) -> None:
    """A built-in method has to train more than the task head, and a user's own at least the head."""
    if name == "head":  # On a model that has no head, this gives the frozen backbone.
        return
    trained = {p for p in backbone.model.parameters() if p.requires_grad}
    if not METHODS[name].definition:
        trained -= set(backbone.head.values())
    if not trained:
        raise PeftlabError(f"{name!r} finds nothing to train in this {backbone.family.name}. Choose another method.")


def install(backbone: Backbone, name: str, config: Config) -> Method:
    """Build the method, whose constructor adds its modules to the sites, and make it a submodule of the model."""
    model = backbone.model
    # The method is built on the CPU, so that a seed gives the same initial weights on every device.
    with torch.device("cpu" if backbone.has_weights else "meta"):
        method = METHODS[name].module(config, backbone)
    method.name = name
    if backbone.loaded_in_16_bits:
        widen_sites(backbone.blocks, method)
    model.peftlab = method.to(model.device, torch.promote_types(model.dtype, torch.float32)).train(model.training)
    return method


def model_of(subject: Any) -> Any:
    """Find the attached model in a run, or in a wrapper such as that of `torch.compile`. It may be `subject` itself."""
    outer = subject if isinstance(subject, nn.Module) else getattr(subject, "model", None)
    found = [m for m in outer.modules() if "peftlab" in m._modules] if isinstance(outer, nn.Module) else []
    if len(found) != 1:
        how_many = "Several methods are" if found else "No method is"
        raise PeftlabError(f"{how_many} attached here. Pass a run, or a model that `peftlab.attach` returned.")
    return found[0]


def parts(subject: Any, kind: str) -> list[Any]:
    """Return the modules of one kind in a run or an attached model, from the first layer to the last.

    The kinds are "adapter", "lora", "prefix", "gate", "fusion" and "router".
    """
    every = list(model_of(subject).peftlab.parts())
    found = [part for part in every if part.kind == kind]
    if not found:
        raise unknown("kind of part", kind, dict.fromkeys(part.kind for part in every))
    return found


def _save_pretrained(model: Any, *args: Any, **kwargs: Any) -> Any:
    method = model.peftlab
    if list(method.parameters()) and not method.absorbed:
        message = f"from_pretrained will load this folder without its {method.name!r}. Use peftlab.save instead."
        warnings.warn(message, MethodNotSaved, stacklevel=2)
    return type(model).save_pretrained(model, *args, **kwargs)
