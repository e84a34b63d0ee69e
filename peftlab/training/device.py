"""The choice of the device to compute on, and of the floating-point precision."""

import os
import platform
import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import psutil
import torch

from peftlab.backbones.families import Family
from peftlab.cpu import cpu_has_bf16, cpu_name
from peftlab.errors import PeftlabError, unknown
from peftlab.speed.apply import is_fast, store_frozen_weights_as

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str

    def autocast(self) -> torch.autocast:
        low = self.precision != "fp32"
        return torch.autocast(self.device.type, DTYPES[self.precision] if low else None, enabled=low)

    def place(self, model: Any) -> None:
        """Move an attached model to this device. Its trainable parameters stay in fp32."""
        if self.precision != "fp32" and is_fast(model):
            store_frozen_weights_as(model, DTYPES[self.precision])
        model.to(self.device)

    def memory_mb(self) -> float:
        """Return the peak memory allocated on a CUDA device, or on any other device this process's current memory."""
        if self.device.type == "cuda":
            return torch.cuda.max_memory_allocated(self.device) / 2**20
        return psutil.Process().memory_info().rss / 2**20

    def reset_peak_memory(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(self.device)

    def describe(self) -> dict[str, Any]:
        return {
            "device": self.device.type,
            "hardware": torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else cpu_name(),
            "threads": torch.get_num_threads(),
            "precision": self.precision,
            "python": platform.python_version(),
            **{package: version(package) for package in ("peftlab", "torch", "transformers")},
        }


def choose_device(name: str = "auto") -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    kind, _, index = str(name).partition(":")
    if name != "auto" and (kind not in available or (index and not index.isdigit())):
        raise unknown("device", name, ["auto", *available])
    if kind in ("auto", "cuda") and (trouble := _trouble_with_gpu(int(index or 0))):
        if kind == "cuda":
            raise PeftlabError(trouble)
        warnings.warn(f"{trouble} Until then peftlab computes on the CPU.", stacklevel=1)
        available["cuda"] = False
    if name == "auto":
        return torch.device(next(kind for kind, present in available.items() if present))
    if not available[kind] or (kind == "cuda" and int(index or 0) >= torch.cuda.device_count()):
        raise PeftlabError(f"This machine has no {name} device. Use 'auto' or 'cpu'.")
    return torch.device(name)


def _trouble_with_gpu(index: int) -> str | None:
    """Return the reason why the installed torch cannot use this machine's NVIDIA GPU, if there is such a problem."""
    remedy = "Install a build of torch that suits it, from pytorch.org."
    if not torch.cuda.is_available():
        if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
            return None
        if torch.version.cuda is None:
            return f"This machine has an NVIDIA driver, but the installed torch is built without CUDA. {remedy}"
        return f"torch is built for CUDA {torch.version.cuda}, and finds no GPU or too old a driver. {remedy}"
    built = [
        int(number) for name in torch.cuda.get_arch_list() for number in re.findall(r"^(?:sm|compute)_(\d+)", name)
    ]
    if built and index < max(1, torch.cuda.device_count()):
        major, minor = torch.cuda.get_device_capability(index)
        if 10 * major + minor < min(built):
            return f"The installed torch has no kernels for this GPU (compute capability {major}.{minor}). {remedy}"
    return None


def choose_precision(name: str, device: torch.device, family: Family) -> str:
    """Check a precision's name, or choose a precision for "auto".

    The choice is bf16 where the hardware supports it, fp16 on older GPUs unless the model family overflows in it, and
    fp32 otherwise.
    """
    if name == "auto":
        if device.type == "cuda":
            # The compute capability decides, because is_bf16_supported() also accepts a T4's slow emulation.
            modern = torch.cuda.get_device_capability(device) >= (8, 0)
            return "bf16" if modern else "fp32" if family.fp16_overflows else "fp16"
        return "bf16" if device.type == "cpu" and cpu_has_bf16() else "fp32"
    if name not in DTYPES:
        raise unknown("precision", name, ["auto", *DTYPES])
    if name == "fp16" and family.fp16_overflows:
        raise PeftlabError(f"{family.name} overflows in fp16. Use bf16 or fp32.")
    if name == "fp16" and device.type != "cuda":
        raise PeftlabError("fp16 needs a CUDA device. Use bf16 or fp32.")
    return name


def choose_hardware(device: str, precision: str, family: Family) -> Hardware:
    chosen = choose_device(device)
    return Hardware(chosen, choose_precision(precision, chosen, family))


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch inside the block, and put its random generators back as they were afterwards."""
    on_mps = torch.mps.get_rng_state() if device.type == "mps" else None
    try:
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            torch.manual_seed(seed)
            yield
    finally:
        if on_mps is not None:
            torch.mps.set_rng_state(on_mps)
