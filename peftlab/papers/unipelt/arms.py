"""What UniPELT's studies compare."""

from peftlab.papers.baselines import ADAPTER, BITFIT, FULL, HEAD, LORA
from peftlab.studies.arm import Arm

PREFIX, UNIPELT = Arm("prefix"), Arm("unipelt")
GATED = Arm("unipelt-ap")  # AP stands for an adapter and a prefix, without LoRA.
UNGATED = GATED.named("UniPELT (AP), no gates", gated=False)
PARTS = (ADAPTER, PREFIX, LORA)
TABLE_1 = (HEAD, FULL, BITFIT, *PARTS, GATED, UNIPELT)

LONG_PREFIX = PREFIX.named("Prefix, length 50", length=50)
WIDER_ADAPTERS = [ADAPTER.named(f"Adapter, bottleneck {m}", bottleneck=m) for m in (48, 64, 128, 256)]
OVER_PADDING = UNIPELT.named("UniPELT, gates over padding", gate_padding=True, fixed_length=True, probes=("padding",))

RANK, MULTIPLIERS = 8, (0.5, 1, 2, 3, 4)  # LoRA multiplies its update by alpha / rank, which is 2 by default.


def lora_times(multiplier: float) -> Arm:
    return LORA.named(f"LoRA ×{multiplier:g}", alpha=multiplier * RANK)


def lora_rate_for(multiplier: float) -> Arm:
    """Label the run that keeps LoRA's multiplier at 2, and scales its learning rate by the same factor instead."""
    return LORA.named(f"LoRA, rate for ×{multiplier:g}")


FIGURE_3 = [lora_times(multiplier) for multiplier in MULTIPLIERS]
