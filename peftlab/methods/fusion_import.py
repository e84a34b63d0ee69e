"""A Pfeiffer adapter that the `adapters` library saved, in our names, so that Fusion can take it."""

import json
import re
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor

from peftlab.errors import PeftlabError, first_line

CONFIG, WEIGHTS = "adapter_config.json", "adapter.safetensors"
# That library's SeqBnConfig, as far as it changes what an adapter computes.
PFEIFFER = {
    "mh_adapter": False, "output_adapter": True, "non_linearity": "relu", "original_ln_before": True,
    "original_ln_after": True, "residual_before_ln": True, "ln_before": False, "ln_after": False, "is_parallel": False,
    "adapter_residual_before_ln": False, "scaling": 1.0, "use_gating": False, "phm_layer": False, "inv_adapter": None,
    "cross_adapter": False, "leave_out": [], "architecture": None,
}  # fmt: skip
KEY = re.compile(r"(.*?)\.(\d+)\..*\.adapter_(down|up)(?:\.0)?\.(weight|bias)")


def read_pfeiffer(folder: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Its description, and its tensors as "LAYER.down.weight" and so on, the encoder's layers first."""
    try:
        about = json.loads((folder / CONFIG).read_bytes())
        if "peft_type" in about:
            raise PeftlabError(f"{folder} was saved by peft. Fusion mixes Pfeiffer adapters of the adapters library.")
        if other := [name for name, value in PFEIFFER.items() if about["config"].get(name, value) != value]:
            raise PeftlabError(f"Cannot fuse {folder}: its {other[0]} is not a Pfeiffer adapter's. Use SeqBnConfig.")
        if not (folder / WEIGHTS).exists():
            raise PeftlabError(
                f"{folder} has no {WEIGHTS}, and a .bin file is a pickle, which can run code. "
                "Save it again with save_adapter(folder, name, use_safetensors=True)."
            )
        parsed = [(KEY.fullmatch(name), tensor) for name, tensor in load((folder / WEIGHTS).read_bytes()).items()]
        tensors = {("decoder" in m[1], int(m[2]), f"{m[3]}.{m[4]}"): tensor for m, tensor in parsed if m}
        if len(tensors) < len(parsed) or (False, 0, "down.bias") not in tensors:
            raise ValueError("it holds other tensors than an adapter's")
    except PeftlabError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        raise PeftlabError(f"The adapter in {folder} is damaged ({first_line(error)}). Save it again.") from None
    layers = sorted({place[:2] for place in tensors})
    return about, {f"{layers.index(place[:2])}.{place[2]}": tensor.float() for place, tensor in tensors.items()}
