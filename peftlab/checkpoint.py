"""The checkpoint format: a folder with a JSON description and safetensors weights (docs/formats.md)."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from peftlab.errors import PeftlabError, first_line
from peftlab.files import PathLike, atomic_folder, check_folder

FORMAT = 1
DESCRIPTION, WEIGHTS = "peftlab.json", "weights.safetensors"


class Description(BaseModel):
    format: int = FORMAT
    backbone: str
    fingerprint: str  # of the backbone's weights
    method: str
    options: dict[str, Any]
    absorbed: bool = False  # LoRA's update is to be added into the backbone's matrices
    tuned: str | None = None  # if the weights hold a backbone that multi-task training changed: its fingerprint
    run: dict[str, Any] | None = None  # task and training record; absent for a model trained elsewhere


def check_destination(folder: PathLike, overwrite: bool) -> None:
    """Refuse a place where saving would destroy something. Cheap, so it can run before training."""
    check_folder(Path(folder), {DESCRIPTION, WEIGHTS}, "checkpoint", overwrite)


def write(folder: PathLike, description: Description, tensors: dict[str, Tensor], overwrite: bool) -> None:
    check_destination(folder, overwrite)
    with atomic_folder(Path(folder)) as scratch:
        (scratch / DESCRIPTION).write_text(description.model_dump_json(indent=1), encoding="utf-8")
        (scratch / WEIGHTS).write_bytes(save({k: t.detach().cpu().contiguous() for k, t in tensors.items()}))


def read(folder: PathLike) -> tuple[Description, dict[str, Tensor]]:
    path = Path(folder)
    if not (path / DESCRIPTION).is_file():
        raise PeftlabError(f"{path} is not a peftlab checkpoint: it has no {DESCRIPTION}. Name a saved run.")
    try:
        fields = json.loads((path / DESCRIPTION).read_bytes())
        if fields["format"] <= FORMAT:
            return Description.model_validate(fields), load((path / WEIGHTS).read_bytes())
    except (OSError, ValueError, KeyError, TypeError, ValidationError, SafetensorError) as error:
        raise PeftlabError(f"The checkpoint in {path} is damaged ({first_line(error)}). Save it again.") from None
    raise PeftlabError(f"{path} has format {fields['format']}, and this peftlab reads {FORMAT}. Upgrade peftlab.")
