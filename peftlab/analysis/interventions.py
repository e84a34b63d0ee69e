"""Change what a trained model does for the length of a `with` block, without touching a weight."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from peftlab.errors import PeftlabError, unknown
from peftlab.methods.attach import model_of

Change = tuple[Any, str, Any]  # a part, one of its attributes, and the value to give it


@contextmanager
def intervene(
    subject: Any,
    *,
    scale: float | None = None,
    mute: str | Iterable[str] | None = None,
    gate: float | Mapping[str, float] | None = None,
    route: str | int | Sequence[float] | None = None,
    layers: int | Iterable[int] | None = None,
) -> Iterator[None]:
    """Inside the block, a run or attached model computes differently. All is undone at its end.

    scale:  multiply the output of every adapter and LoRA update.
    mute:   remove "adapter", "lora" or "prefix"; under Fusion, named adapters (the rest renormalise) or "fusion".
    gate:   hold every UniPELT gate at a value, or only some: {"prefix": 0, "lora": 1}.
    route:  AdaMix's experts: "merged", "random" (one per example), an expert's number, or their weights.
    layers: act only in these layers, counted from 1.
    """
    method = model_of(subject).peftlab
    if method.absorbed:
        raise PeftlabError("This LoRA is merged into the backbone. Intervene on the run from before the merge.")
    parts = _in_layers(list(method.parts()), layers)
    changes: list[Change] = []
    asked: list[tuple[Any, Any]] = [(scale, _scale), (mute, _mute), (gate, _gate), (route, _route)]
    for value, changes_for in asked:
        if value is not None:
            changes += changes_for(parts, value)
    before = [(part, name, getattr(part, name)) for part, name, _ in changes]
    try:
        for part, name, value in changes:
            setattr(part, name, value)
        yield
    finally:
        for part, name, value in before:
            setattr(part, name, value)


def _in_layers(parts: list[Any], layers: int | Iterable[int] | None) -> list[Any]:
    if layers is None:
        return parts
    chosen, present = (
        {layers} if isinstance(layers, int) else set(layers),
        {part.block.layer for part in parts},
    )
    if not chosen or chosen - present:
        raise PeftlabError(f"layers must be among {sorted(present)}; got {sorted(chosen)}.")
    return [part for part in parts if part.block.layer in chosen]


def _of_kind(parts: list[Any], kinds: tuple[str, ...], purpose: str) -> list[Any]:
    if found := [part for part in parts if part.kind in kinds]:
        return found
    raise PeftlabError(f"This method has no {purpose}. Leave that argument out.")


def _number(value: Any, name: str) -> float:
    if isinstance(value, str) or not math.isfinite(value):
        raise PeftlabError(f"{name} must be a finite number; got {value!r}.")
    return float(value)


def _scale(parts: list[Any], scale: float) -> list[Change]:
    if any(part.kind == "fusion" for part in parts):
        raise PeftlabError("Fusion's adapters cannot be scaled. Mute them by name instead.")
    scalable = _of_kind(parts, ("adapter", "lora"), "adapter or LoRA to scale")
    return [(part, "scale", part.scale * _number(scale, "scale")) for part in scalable]


def _mute(parts: list[Any], mute: str | Iterable[str]) -> list[Change]:
    names = {mute} if isinstance(mute, str) else set(mute)
    fusions = [part for part in parts if part.kind == "fusion"]
    if fusions and names == {"fusion"} and "fusion" not in fusions[0].names:
        return [(layer, "dropped", True) for layer in fusions]
    known = fusions[0].names if fusions else sorted({part.kind for part in parts} & {"adapter", "lora", "prefix"})
    for name in names - set(known):
        raise unknown("part to mute", name, known)
    if any(names | set(layer.muted) == set(known) for layer in fusions):
        raise PeftlabError("Fusion needs one adapter to attend to. Leave at least one unmuted.")
    if fusions:
        return [(layer, "muted", (*layer.muted, *names)) for layer in fusions]
    muted = [part for part in parts if part.kind in names]
    return [(part, "muted", True) if part.kind == "prefix" else (part, "scale", 0.0) for part in muted]


def _gate(parts: list[Any], gate: float | Mapping[str, float]) -> list[Change]:
    gates = _of_kind(parts, ("gate",), "gates to clamp")
    if not isinstance(gate, Mapping):
        return [(part, "clamp", _number(gate, "gate")) for part in gates]
    names = {part: (part.controls.partition("-")[0], part.controls) for part in gates}
    known = sorted({name for pair in names.values() for name in pair})
    for name in set(gate) - set(known):
        raise unknown("gate", name, known)
    return [(part, "clamp", _number(gate[name], "gate")) for part in gates for name in names[part] if name in gate]


def _route(parts: list[Any], route: Any) -> list[Change]:
    routers = [part for part in _of_kind(parts, ("router",), "experts to route") if part.M > 1]
    M = routers[0].M if routers else 1
    if isinstance(route, str):
        if route not in ("merged", "random"):
            raise unknown("route", route, ["merged", "random"])
    elif torch.as_tensor(route).ndim == 0:
        if route not in range(M):
            raise PeftlabError(f"There are {M} experts, numbered from 0; got route={route}.")
        route = torch.eye(M)[int(route)]
    else:
        route = torch.as_tensor(route, dtype=torch.float64)
        if route.shape != (M,) or not abs(float(route.sum()) - 1) < 1e-4:
            raise PeftlabError(f"A route's weights must be {M} numbers that sum to 1.")
    return [(router, "route", route) for router in routers]
