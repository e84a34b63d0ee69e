"""What a model's weights were when a method was attached, and whether they are still the same ones.

Users often cast a model to 16 bits, which does not make it another model. So weights are compared after rounding.
"""

import hashlib
import zlib
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from peftlab.files import digest

ROUNDINGS = {"bf16": torch.bfloat16, "fp16": torch.float16}
NOT_SHARED = ("pooler.", "lm_head.", "peftlab.")  # These can be inside the base model, and yet differ between heads.
COMPILED = "_orig_mod."  # torch.compile puts this into the names within a module that it wraps.
Checksums = dict[str, int]  # These are one tensor's checksums, by the name of the rounding.


class Origin:
    """A description of the stock model, taken as a method is attached."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.fingerprint = fingerprint_of(model)
        self.shapes = {name: p.shape for name, p in model.named_parameters()}
        self.layers = _kinds_of_layer(model)
        # Runs that train at once pass the checksums on from the first of them, as all load the same weights.
        self.checksums: dict[str, Checksums] = vars(model).pop("peftlab_checksums", None) or {
            name: checksums_of(p) for name, p in model.named_parameters()
        }
        self.absorbed_checksums: dict[str, Checksums] = {}  # These are of the matrices that LoRA was merged into.

    def stock_parameters(self) -> dict[str, nn.Parameter]:
        """Return the stock parameters as the model has them now. Its user may have replaced or compiled some."""
        named = ((name.replace(COMPILED, ""), p) for name, p in self.model.named_parameters())
        return {name: p for name, p in named if not name.startswith("peftlab.")}

    def changed(self) -> set[str]:
        """Return the names of the frozen parameters whose values are no longer the original ones."""
        expected = self.checksums | self.absorbed_checksums
        frozen = {name: p for name, p in self.stock_parameters().items() if not p.requires_grad}
        return {name for name, p in frozen.items() if not agree(checksums_of(p), expected.get(name, {}))}

    def changed_layout(self, expected: Collection[str]) -> str | None:
        """Name a layer that has been added, removed or replaced, or a parameter that differs from those expected."""
        layers = _kinds_of_layer(self.model)
        differing = {name for name in layers | self.layers if layers.get(name) != self.layers.get(name)}
        return min(differing | (self.stock_parameters().keys() ^ set(expected)), default=None)

    def hashes(self, without: Collection[str] = ()) -> dict[str, str]:
        """Return one hash for each rounding, of all the original tensors that the backbone has under any head."""
        prefix = "" if self.model.base_model is self.model else f"{self.model.base_model_prefix}."
        shared = [
            own
            for name, own in self.checksums.items()
            if name.startswith(prefix) and not name.removeprefix(prefix).startswith(NOT_SHARED) and name not in without
        ]
        return {kind: digest([own[kind] for own in shared]) for kind in ROUNDINGS if all(kind in own for own in shared)}


def checksums_of(tensor: Tensor) -> Checksums:
    """Checksum all of a tensor's values, under each rounding that a cast of the original could have given."""
    if tensor.is_meta:
        return {}
    kinds = [name for name, dtype in ROUNDINGS.items() if tensor.dtype == dtype or tensor.dtype.itemsize > 2]
    rounded = {name: tensor.detach().to(ROUNDINGS[name]).contiguous().view(torch.int16) for name in kinds}
    return {name: zlib.crc32(bits.cpu().numpy().data) for name, bits in rounded.items()}


def agree(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool | None:
    """Tell whether two sets of checksums are of the same weights. The answer is None if they share no rounding."""
    shared = first.keys() & second.keys()
    return any(first[name] == second[name] for name in shared) if shared else None


def fingerprint_of(model: Any) -> str:
    """Hash a sample of every matrix, rounded to bf16. The oldest checkpoints identify their backbone by this alone."""
    sha = hashlib.sha256()
    for name, p in model.base_model.named_parameters():
        if p.ndim == 2 and not p.is_meta and not name.startswith(NOT_SHARED):
            sample = p.detach().flatten()[:: p.numel() // 256 + 1]
            sha.update(sample.bfloat16().float().cpu().numpy().tobytes())
    return sha.hexdigest()[:16]


def _kinds_of_layer(model: nn.Module) -> dict[str, type]:
    """Return the class of each stock layer that has weights of its own."""
    named = ((f"{name}.".replace(COMPILED, ""), layer) for name, layer in model.named_modules(remove_duplicate=False))
    return {
        name.rstrip("."): type(layer)
        for name, layer in named
        if not name.startswith("peftlab.") and any(p is not None for p in layer._parameters.values())
    }
