"""The trained adapters that AdapterFusion fuses, gathered from runs, models or checkpoints."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from pydantic import Field, PositiveInt

from peftlab import checkpoint
from peftlab.backbones.backbone import Backbone
from peftlab.backbones.identity import agree
from peftlab.errors import PeftlabError
from peftlab.files import digest_files
from peftlab.methods import fusion_import
from peftlab.methods.adapter import PfeifferConfig
from peftlab.options import Options


class PoolAdapter(Options):
    name: str
    bottleneck: PositiveInt
    run: str | None = None  # the id of the run that trained it, which makes it part of Fusion's id
    # The rest are None in a Fusion checkpoint, which holds the weights and checks the backbone itself.
    fingerprint: str | None = Field(default=None, exclude=True)
    checksums: dict[str, str] = Field(default={}, exclude=True)
    weights: Any = Field(default=None, exclude=True, repr=False)
    foreign: dict[str, Any] | None = Field(default=None, exclude=True, repr=False)  # its adapter_config.json
    # A multi-task adapter works only in the backbone that trained with it: that one's fingerprint and tensors.
    tuned: str | None = Field(default=None, exclude=True)
    tuned_weights: Any = Field(default=None, exclude=True, repr=False)


def gather(sources: Any) -> tuple[PoolAdapter, ...]:
    """From a list of sources or a mapping of names to them. A string may list folders with commas."""
    if isinstance(sources, str | os.PathLike):
        sources = str(sources).split(",")
    if not isinstance(sources, Mapping | list | tuple):
        sources = [sources]
    named = sources.items() if isinstance(sources, Mapping) else [(None, source) for source in sources]
    pool: tuple[PoolAdapter, ...] = ()
    for name, source in named:
        adapter = _read(name, source)
        if pool and adapter.tuned != pool[0].tuned:
            raise PeftlabError(
                f"{pool[0].name!r} and {adapter.name!r} need different backbones, as multi-task training changed "
                "one or both. Fuse single-task adapters, or the adapters of one multi-task training."
            )
        pool += (adapter.replace(tuned_weights=None) if pool else adapter,)  # one copy of the backbone is enough
    names = [adapter.name for adapter in pool]
    if len(set(names)) < len(names):
        raise PeftlabError(f"The adapters' names repeat ({', '.join(names)}). Pass a dict of names to adapters.")
    return pool


def _read(name: str | None, source: Any) -> PoolAdapter:
    run: str | None
    if isinstance(source, PoolAdapter | dict):
        return PoolAdapter(**dict(source))
    if isinstance(source, str | os.PathLike) and Path(source, fusion_import.CONFIG).is_file():
        about, weights = fusion_import.read_pfeiffer(Path(source))
        name, run = name or Path(source).resolve().name, digest_files([Path(source, fusion_import.WEIGHTS)])
        return PoolAdapter(name=name, run=run, bottleneck=len(weights["0.down.bias"]), weights=weights, foreign=about)
    if isinstance(source, str | os.PathLike):
        description, tensors = checkpoint.read(source)
        method, options, fingerprint = description.method, description.options, description.fingerprint
        name, tuned = name or Path(source).resolve().name, description.tuned
        run = description.run["record"]["id"] if description.run else None
        checksums = {} if description.resized else description.checksums
    else:
        attached = getattr(source, "peftlab", None) or getattr(getattr(source, "model", None), "peftlab", None)
        if attached is None:
            raise PeftlabError(f"Cannot fuse a {type(source).__name__}. Pass runs, their folders or their models.")
        method, options, fingerprint = (
            attached.name,
            attached.config.model_dump(),
            attached.backbone.origin.fingerprint,
        )
        tensors, tuned = attached.state_dict(prefix="peftlab.") | attached.backbone.body, attached.backbone.tuned
        name = name or getattr(getattr(source, "info", None), "name", "adapter")
        run = source.record.id if hasattr(source, "record") else None
        checksums = attached.backbone.origin.hashes()

    stock = PfeifferConfig().model_dump(exclude={"bottleneck", "init_std"})
    if method != "pfeiffer" or not stock.items() <= options.items():
        raise PeftlabError(
            f"Cannot fuse {name!r}: Fusion mixes 'pfeiffer' adapters in their default place, and this is "
            f"{'a variant' if method == 'pfeiffer' else repr(method)}. Train it with 'pfeiffer' at any bottleneck."
        )
    prefix = "peftlab.adapters."
    weights = {k.removeprefix(prefix): w.detach().cpu().clone() for k, w in tensors.items() if k.startswith(prefix)}
    adapter = PoolAdapter(name=name, bottleneck=options["bottleneck"], run=run, fingerprint=fingerprint)
    return adapter.replace(checksums=checksums, weights=weights, tuned=tuned, tuned_weights=tensors if tuned else None)


def check_pool(pool: tuple[PoolAdapter, ...], backbone: Backbone) -> None:
    if not pool and backbone.has_weights:  # counting needs no pool
        raise PeftlabError("Fusion needs adapters to fuse. Set adapters to trained 'pfeiffer' runs or their folders.")
    for source in pool:
        if source.foreign is not None:
            _check_foreign(source, source.foreign, backbone)
        same = agree(source.checksums, backbone.origin.hashes())
        same = source.fingerprint in (None, backbone.origin.fingerprint) if same is None else same
        if not same and backbone.has_weights:
            raise PeftlabError(
                f"The adapter {source.name!r} was trained on another backbone than {backbone.name!r}. "
                "Fuse adapters on the backbone that they were trained on."
            )


def _check_foreign(source: PoolAdapter, about: dict[str, Any], backbone: Backbone) -> None:
    """That format has no fingerprint, so only the family, the shapes and the backbone's name can be compared."""
    d, m = backbone.width, source.bottleneck
    one = {"down.weight": (m, d), "down.bias": (m,), "up.weight": (d, m), "up.bias": (d,)}
    shapes = {f"{i}.{name}": shape for i in range(len(backbone.blocks)) for name, shape in one.items()}
    found = {name: tuple(tensor.shape) for name, tensor in source.weights.items()}
    if about.get("model_type") != backbone.model.config.model_type or found != shapes:
        raise PeftlabError(
            f"The adapter {source.name!r} is for another backbone ({about.get('model_name')}) than {backbone.name!r}. "
            "Fuse adapters on the backbone that they were trained on."
        )
    if (trained_on := about.get("model_name")) and Path(trained_on).name != Path(backbone.name).name:
        warnings.warn(f"{source.name!r} was trained on {trained_on}, and is fused on {backbone.name}.", stacklevel=1)


@torch.no_grad()
def take_over_backbone(source: PoolAdapter, backbone: Backbone) -> None:
    """Give `backbone` the weights that multi-task training left. They stay frozen."""
    if source.tuned_weights is None or not backbone.body.keys() <= source.tuned_weights.keys():
        raise PeftlabError(
            f"The backbone that was tuned with {source.name!r} does not fit here. "
            "Pass the multi-task runs or their folders, and a model with the same kind of head."
        )
    for name, p in backbone.body.items():
        p.copy_(source.tuned_weights[name])
    backbone.tuned = source.tuned
