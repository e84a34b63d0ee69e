"""Put a method on a stock model, look at its parts, shrink it for inference, and count it."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.loading import empty_model
from peftlab.errors import PeftlabError, unknown
from peftlab.methods.base import Config, Method
from peftlab.methods.registry import METHODS, resolve


def attach(model: Any, method: str | Config, *, fast: bool = True, **options: Any) -> Any:
    """Add `method` to a transformers model in place, and freeze all but the method and the task head.

    Returns the same model, still of its stock class. `fast=False` turns every speed trick off.
    """
    with attaching(model, *resolve(method, options), fast):
        return model


@contextmanager
def attaching(model: Any, name: str, config: Config, fast: bool) -> Iterator[None]:
    """Attach, and take the method off again if that or the block fails."""
    if not isinstance(model, PreTrainedModel):
        raise PeftlabError(f"Cannot attach to a {type(model).__name__}. Pass a model loaded with transformers.")
    if hasattr(model, "peftlab"):
        raise PeftlabError(f"This model already has {model.peftlab.name!r} attached. Load a fresh one.")
    trainable = [(p, p.requires_grad) for p in model.parameters()]
    # A refused attempt leaves its idle hooks behind, and the next one takes them over.
    backbone = vars(model).pop("peftlab_backbone", None) or Backbone(model, fast)
    backbone.shortcuts.fast, backbone.shortcuts.pack, backbone.shortcuts.trim = fast, True, True
    try:
        model.requires_grad_(False)
        _install(backbone, name, config)
        for p in backbone.head.values():
            p.requires_grad_(True)
        yield
    except BaseException:
        backbone.clear()
        for p, flag in trainable:
            p.requires_grad_(flag)
        model._modules.pop("peftlab", None)
        backbone.tuned = None
        model.peftlab_backbone = backbone
        raise


def _install(backbone: Backbone, name: str, config: Config) -> Method:
    model = backbone.model
    # Built on the CPU, so that a seed gives the same weights on every device.
    with torch.device("meta" if model.device.type == "meta" else "cpu"):
        method = METHODS[name].module(config, backbone)
    method.name = name
    model.peftlab = method.to(model.device, model.dtype).train(model.training)
    return method


def model_of(subject: Any) -> Any:
    """The attached model of a run, or the attached model itself."""
    model = subject if isinstance(subject, nn.Module) else getattr(subject, "model", None)
    if not hasattr(model, "peftlab"):
        raise PeftlabError("No method is attached here. Pass a run, or a model that `peftlab.attach` returned.")
    return model


def parts(subject: Any, kind: str) -> list[Any]:
    """The modules of one kind in a run or attached model, from the first layer to the last.

    The kinds are "adapter", "lora", "prefix", "gate", "fusion" and "router".
    """
    every = list(model_of(subject).peftlab.parts())
    found = [part for part in every if part.kind == kind]
    if not found:
        raise unknown("kind of part", kind, dict.fromkeys(part.kind for part in every))
    return found


@torch.no_grad()
def merge(subject: Any) -> Any:
    """A copy of a run or attached model in its inference form, which predicts the same.

    LoRA is added into the backbone's matrices, a prefix MLP is folded into its output, and AdaMix's
    experts are averaged into one adapter or one LoRA. Other methods are in that form already.
    """
    model_of(subject)
    subject = copy.deepcopy(subject)
    model = model_of(subject).eval()
    if smaller := model.peftlab.for_inference():
        name, config, weights = smaller
        model.peftlab.backbone.clear()
        with torch.random.fork_rng(devices=[]):
            _install(model.peftlab.backbone, name, config).load_state_dict(weights)
    model.peftlab.absorb()
    return subject


def prune(subject: Any, keep: Iterable[str] | str) -> Any:
    """A copy of a Fusion run or model that holds only the adapters named in `keep`.

    It predicts what the whole does with the others muted, and no longer computes or stores them.
    """
    names, wanted = parts(subject, "fusion")[0].names, {keep} if isinstance(keep, str) else set(keep)
    for name in wanted - set(names):
        raise unknown("adapter", name, names)
    if not wanted:
        raise PeftlabError("Fusion needs one adapter to attend to. Keep at least one.")
    subject = copy.deepcopy(subject)
    model_of(subject).peftlab.keep([n for n, name in enumerate(names) if name in wanted])
    return subject


def sizes(model: Any) -> dict[str, Any]:
    """Parameters without the task head: `trained`, `stored` after `merge`, and that as a `percent`."""
    method = model.peftlab
    stock = method.backbone.body.values()
    in_backbone = sum(p.numel() for p in stock if p.requires_grad)
    own = sum(p.numel() for p in method.parameters() if p.requires_grad or method.absorbed)
    with torch.no_grad():
        smaller = method.for_inference()
    total = sum(p.numel() for p in stock)
    stored = sum(w.numel() for w in smaller[2].values()) if smaller else own
    stored += total if method.backbone.tuned else in_backbone
    return {
        "trained": in_backbone + own,
        "stored": stored,
        "percent": 100 * stored / total,
        "backbone": total,
    }


def count(method: str | Config, backbone: str, **options: Any) -> dict[str, Any]:
    """`sizes` of a method on a backbone. Only the backbone's config is downloaded."""
    _, config = resolve(method, options)
    return sizes(attach(empty_model(backbone), method, **dict(config)))
