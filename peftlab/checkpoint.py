"""The checkpoint format: a folder with a JSON description and safetensors weights (docs/formats.md)."""

import hashlib
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor

from peftlab.errors import PeftlabError, first_line
from peftlab.files import PathLike, atomic_folder, check_folder, newest, refuse_newer, write_atomically

FORMAT = 1
DESCRIPTION, WEIGHTS = "peftlab.json", "weights.safetensors"


class Description(BaseModel):
    format: int = FORMAT
    backbone: str
    fingerprint: str  # This is a hash of a sample of the backbone's weights.
    # These are hashes of all of its weights, keyed by the 16-bit type that the weights were rounded to.
    checksums: dict[str, str] = {}
    resized: list[str] = []  # These are the model's original tensors whose shape changed after the method was attached.
    method: str
    options: dict[str, Any]
    absorbed: bool = False  # If True, LoRA's update is to be added into the backbone's matrices.
    # If the weights hold a backbone that multi-task training changed, this is the fingerprint of that backbone.
    tuned: str | None = None
    # This holds the task and the training record. It is None for a model that was trained outside peftlab.
    run: dict[str, Any] | None = None


def check_destination(folder: PathLike, overwrite: bool) -> None:
    """Refuse a folder where saving would fail or destroy something. This is cheap, so it can run before training."""
    check_folder(Path(folder), {DESCRIPTION, WEIGHTS}, "checkpoint", overwrite)
    refuse_newer(newest(Path(folder), DESCRIPTION), FORMAT)


def write(folder: PathLike, description: Description, tensors: dict[str, Tensor], overwrite: bool) -> None:
    check_destination(folder, overwrite)
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_folder(Path(folder)) as scratch:
        write_atomically(scratch / DESCRIPTION, description.model_dump_json(indent=1))
        write_atomically(scratch / WEIGHTS, save(tensors, {"sha256": _checksum(tensors)}))


def read(folder: PathLike) -> tuple[Description, dict[str, Tensor]]:
    described, weights = (newest(Path(folder), name) for name in (DESCRIPTION, WEIGHTS))
    if not described.is_file():
        raise PeftlabError(f"{folder} is not a peftlab checkpoint: it has no {DESCRIPTION}. Name a saved run.")
    refuse_newer(described, FORMAT)
    try:
        description, tensors = Description.model_validate_json(described.read_bytes()), load(weights.read_bytes())
        with safe_open(weights, "pt") as file:
            expected = (file.metadata() or {}).get("sha256")  # The earliest checkpoints have no checksum.
        if expected not in (None, _checksum(tensors)):
            raise ValueError("its weights do not match their checksum")
        if description.run is not None and not {"task", "record"} <= description.run.keys():
            raise ValueError("its run lacks the task or the record")
    except (OSError, ValueError, SafetensorError) as error:
        raise damaged(folder, error) from None
    return description, tensors


def damaged(folder: PathLike, error: Exception) -> PeftlabError:
    return PeftlabError(f"The checkpoint in {folder} is damaged ({first_line(error)}). Save it again.")


def _checksum(tensors: dict[str, Tensor]) -> str:
    sha = hashlib.sha256()
    for name in sorted(tensors):
        sha.update(f"{name} {tensors[name].dtype} {list(tensors[name].shape)}".encode())
        sha.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return sha.hexdigest()
