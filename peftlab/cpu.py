"""The name of this machine's CPU, and whether it computes quickly in bf16."""

import platform
from typing import Any

import torch


def cpu_name() -> str:
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return str(capabilities.get("cpu_name") or platform.processor() or platform.machine())


def cpu_has_bf16() -> bool:
    """Return whether the CPU has bf16 instructions. Without them, bf16 is emulated, several times slower than fp32."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())
