"""Making a trained method smaller for inference, and counting its parameters before and after that."""

import copy
from collections.abc import Iterable
from typing import Any

import torch

from peftlab.backbones.identity import checksums_of
from peftlab.backbones.loading import empty_model
from peftlab.errors import PeftlabError, unknown
from peftlab.methods.base import Config, Method
from peftlab.methods.registry import resolve
from peftlab.training.attach import attach, install, model_of, parts


@torch.no_grad()
def merge(subject: Any) -> Any:
    """Return a copy of a run or an attached model in its form for inference, which predicts the same.

    LoRA is added into the backbone's matrices, a prefix's network is replaced with its output, and AdaMix's experts
    are averaged into one adapter or one LoRA. The other methods are in that form already.
    """
    model_of(subject)  # This refuses anything else before it is copied.
    subject = copy.deepcopy(subject)
    model = model_of(subject).eval()
    if smaller := model.peftlab.for_inference():
        name, config, weights = smaller
        model.peftlab.backbone.clear()
        with torch.random.fork_rng(devices=[]):
            install(model.peftlab.backbone, name, config).load_state_dict(weights)
    absorb(model)
    return subject


def absorb(model: Any) -> None:
    """Call `Method.absorb`, and record the checksums of the matrices that it changes.

    A checkpoint need not store those matrices, because loading it can absorb the method again.
    """
    method, origin = model.peftlab, model.peftlab.backbone.origin
    if type(method).absorb is not Method.absorb:
        before = origin.changed()
        method.absorb()
        stock = origin.stock_parameters()
        origin.absorbed_checksums |= {name: checksums_of(stock[name]) for name in origin.changed() - before}


def prune(subject: Any, keep: Iterable[str] | str) -> Any:
    """Return a copy of a Fusion run or model that holds only the adapters named in `keep`.

    It predicts what the original does with the other adapters masked out, and no longer computes or stores them.
    """
    names, wanted = parts(subject, "fusion")[0].names, {keep} if isinstance(keep, str) else set(keep)
    for name in wanted - set(names):
        raise unknown("adapter", name, names)
    if not wanted:
        raise PeftlabError("Fusion needs one adapter to attend to. Keep at least one.")
    subject = copy.deepcopy(subject)
    model_of(subject).peftlab.keep([n for n, name in enumerate(names) if name in wanted])
    return subject


def count(method: str | Config, backbone: str, **options: Any) -> dict[str, Any]:
    """Count a method's parameters on a backbone, as `sizes` does. Only the backbone's config is downloaded."""
    _, config = resolve(method, options)
    return sizes(attach(empty_model(backbone), method, **dict(config)))


def sizes(model: Any) -> dict[str, Any]:
    """Count the parameters that are `trained`, and those `stored` after `merge`, leaving out the task head.

    `percent` is the stored parameters as a share of the `backbone`'s own.
    """
    method = model.peftlab
    stock = method.backbone.body.values()
    in_backbone = sum(p.numel() for p in stock if p.requires_grad)
    own = sum(p.numel() for p in method.parameters() if p.requires_grad or method.absorbed)
    with torch.no_grad():
        smaller = method.for_inference()
    total = sum(p.numel() for p in stock)
    stored = sum(w.numel() for w in smaller[2].values()) if smaller else own
    stored += total if method.backbone.tuned else in_backbone
    return {"trained": in_backbone + own, "stored": stored, "percent": 100 * stored / total, "backbone": total}
