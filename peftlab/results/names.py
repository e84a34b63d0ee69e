"""What methods and tasks are called in tables and figures."""

from typing import Any

METHODS = {
    "full": "Full fine-tuning",
    "head": "Head only",
    "norms": "Norms only",
    "bitfit": "BitFit",
    "houlsby": "Houlsby adapter",
    "pfeiffer": "Adapter",
    "adapterdrop": "AdapterDrop",
    "lowrank-adapter": "Low-rank adapter",
    "phm": "PHM adapter",
    "compacter": "Compacter",
    "compacter++": "Compacter++",
    "said": "Intrinsic-SAID",
    "lora": "LoRA",
    "prefix": "Prefix",
    "prompt": "Prompt tuning",
    "fusion": "Fusion",
    "unipelt": "UniPELT",
    "unipelt-ap": "UniPELT (AP)",
    "adamix": "AdaMix",
    "adamix-lora": "AdaMix (LoRA)",
}
PAPERS = ("adapterfusion", "compacter", "unipelt", "adamix")
SCALES = ("smoke", "quick", "gpu", "reference", "paper")


def label_of(settings: dict[str, Any]) -> str:
    """What a run with these settings is called unless it is given a label."""
    return METHODS.get(settings["method"], settings["method"]) + ", multi-task" * ("together" in settings)
