"""Change what a trained model computes inside a `with` block, without changing any weight.

The methods contain no code for this. Each intervention hooks a module or replaces its `forward`, and undoes that
when the block ends.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from numbers import Integral
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from peftlab.backbones.attention import softmax_attention
from peftlab.errors import PeftlabError, unknown
from peftlab.methods.adamix import Experts
from peftlab.speed.packing import as_in_block
from peftlab.training.attach import model_of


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
    """Make a run or an attached model compute differently inside the block. Everything is undone at its end.

    scale:  multiply the output of every adapter and LoRA update by this number.
    mute:   remove "adapter", "lora" or "prefix". Under Fusion, remove the named adapters, or "fusion" itself.
    gate:   hold every UniPELT gate at this value, or only some of them, as in {"prefix": 0, "lora": 1}.
    route:  choose AdaMix's experts: "merged", "random" (one for each example), an expert's number, or their weights.
    layers: act only in these layers, which are counted from 1.
    """
    method = model_of(subject).peftlab
    if method.absorbed:
        raise PeftlabError("This LoRA is merged into the backbone. Intervene on the run from before the merge.")
    parts = _in_layers(list(method.parts()), layers)
    with ExitStack() as undo:
        if scale is not None:
            _scale(parts, scale, undo)
        if mute is not None:
            _mute(parts, {mute} if isinstance(mute, str) else set(mute), undo)
        if gate is not None:
            _clamp_gates(parts, gate, undo)
        if route is not None:
            _route(method, parts, route, undo)
        yield


def _in_layers(parts: list[Any], layers: Any) -> list[Any]:
    if layers is None:
        return parts
    chosen = {layers} if isinstance(layers, Integral) else set(layers)
    present = {part.block.layer for part in parts}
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


def _change_output(module: nn.Module, change: Callable[[Tensor], Tensor], undo: ExitStack) -> None:
    undo.enter_context(module.register_forward_hook(lambda _module, _inputs, output: change(output)))


def _replace(module: Any, attribute: str, value: Any, undo: ExitStack) -> None:
    """Set an attribute of this one module. It may hide a method of the module's class, such as `forward`."""
    own = vars(module)
    undo.callback(
        partial(own.__setitem__, attribute, own[attribute]) if attribute in own else partial(own.pop, attribute)
    )
    own[attribute] = value


def _scale(parts: list[Any], scale: float, undo: ExitStack) -> None:
    if any(part.kind == "fusion" for part in parts):
        raise PeftlabError("Fusion's adapters cannot be scaled. Mute them by name instead.")
    for part in _of_kind(parts, ("adapter", "lora"), "adapter or LoRA to scale"):
        _change_output(part, partial(torch.mul, other=_number(scale, "scale")), undo)


def _mute(parts: list[Any], names: set[str], undo: ExitStack) -> None:
    if fusions := [part for part in parts if part.kind == "fusion"]:
        for layer in fusions:
            _mute_in_fusion(layer, names, undo)
        return
    known = sorted({part.kind for part in parts} & {"adapter", "lora", "prefix"})
    for name in names - set(known):
        raise unknown("part to mute", name, known)
    for part in parts:
        if part.kind == "prefix" and "prefix" in names:
            _replace(part, "forward", lambda *inputs, gate=None: softmax_attention(*inputs), undo)
        elif part.kind in names:
            _change_output(part, torch.zeros_like, undo)


def _mute_in_fusion(layer: Any, names: set[str], undo: ExitStack) -> None:
    """Give each muted adapter a score of minus infinity, so that the softmax shares its attention among the others."""
    if names == {"fusion"} and "fusion" not in layer.names:
        _replace(layer, "forward", torch.zeros_like, undo)
        return
    for name in names - set(layer.names):
        raise unknown("part to mute", name, layer.names)
    muted = names | getattr(layer, "muted", set())  # An outer `with` block may have muted others.
    if muted == set(layer.names):
        raise PeftlabError("Fusion needs one adapter to attend to. Leave at least one unmuted.")
    _replace(layer, "muted", muted, undo)
    mask = torch.tensor([name in muted for name in layer.names])

    def hide(_softmax: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return inputs[0].masked_fill(mask.to(inputs[0].device), -torch.inf)

    undo.enter_context(layer.softmax.register_forward_pre_hook(hide))


def _clamp_gates(parts: list[Any], gate: float | Mapping[str, float], undo: ExitStack) -> None:
    # A gate that controls "lora-query" can be selected by that name or by "lora".
    names = {g: (g.controls.partition("-")[0], g.controls) for g in _of_kind(parts, ("gate",), "gates to clamp")}
    known = sorted({name for pair in names.values() for name in pair})
    values = gate if isinstance(gate, Mapping) else dict.fromkeys(known, gate)
    for name in set(values) - set(known):
        raise unknown("gate", name, known)
    for part, own_names in names.items():
        for name in (name for name in own_names if name in values):
            _change_output(part, partial(torch.full_like, fill_value=_number(values[name], "gate")), undo)


def _route(method: nn.Module, parts: list[Any], route: Any, undo: ExitStack) -> None:
    """Set the route that the routers use in evaluation mode. In training mode, they go on drawing their own."""
    routers = [part for part in _of_kind(parts, ("router",), "experts to route") if part.M > 1]
    weights = _route_weights(route, routers[0].M if routers else 1)
    for router in routers:
        position = router.block.on_entry.index(getattr(router, "chosen_by", router.draw))
        choose = partial(_choose_route, router, weights)
        undo.callback(router.block.on_entry.__setitem__, position, router.block.on_entry[position])
        router.block.on_entry[position] = choose
        _replace(router, "chosen_by", choose, undo)
    for layer in method.modules():
        if isinstance(layer, Experts) and layer.router in routers:
            _replace(layer, "forward", partial(_routed_forward, layer), undo)


def _route_weights(route: Any, M: int) -> Tensor | None:
    """Return the weight of each expert, or None for a random expert for each example."""
    if isinstance(route, str):
        if route not in ("merged", "random"):
            raise unknown("route", route, ["merged", "random"])
        return torch.full((M,), 1 / M, dtype=torch.float64) if route == "merged" else None
    if torch.as_tensor(route).ndim == 0:
        if route not in range(M):
            raise PeftlabError(f"There are {M} experts, numbered from 0; got route={route}.")
        return torch.eye(M)[int(route)]
    weights = torch.as_tensor(route, dtype=torch.float64)
    if weights.shape != (M,) or not abs(float(weights.sum()) - 1) < 1e-4:
        raise PeftlabError(f"A route's weights must be {M} numbers that sum to 1.")
    return weights


def _choose_route(router: Any, weights: Tensor | None) -> None:
    if router.training:
        router.draw()
    elif weights is None:
        router.mix = F.one_hot(torch.randint(router.M, (len(router.block.tokens.mask),)), router.M)  # (B, M)
    else:
        router.mix = weights


def _routed_forward(layer: Any, h: Tensor) -> Tensor:
    """Compute `Experts.forward`, extended to the case in which each example weights the experts differently."""
    if layer.router.mix.ndim == 1:
        return Experts.forward(layer, h)
    tokens = layer.router.block.tokens
    mix = as_in_block(tokens, layer.router.mix.to(layer.W)[:, None].expand(*tokens.mask.shape, -1))
    every_expert = torch.einsum("...i,eoi->...eo", h, layer.W) + (0 if layer.b is None else layer.b)
    return (mix[..., None] * every_expert).sum(dim=-2)
