"""One entry for each method: its name, its label, where its code is, its learning rates and its look in figures.

The code is named and not imported, so that tables and figures can read this file without loading torch.
"""

from typing import NamedTuple


class Entry(NamedTuple):
    label: str  # Tables and figures call the method this.
    code: str  # This names the file in this folder, its `Method`, and its `Config` if the method has options.
    lr: float  # This default learning rate suits BERT-base on a small data set.
    minilm_lr: float | None  # MiniLM is narrower, and takes a higher rate. At most three were tried for a method.
    colour: str  # The colours are from the colour-blind-safe sets of Okabe and Ito and of Paul Tol.
    marker: str  # Related methods share a hue, and differ in this matplotlib marker.


CATALOGUE = {
    "full": Entry("Full fine-tuning", "baselines Full", 5e-5, 1e-4, "#222222", "s"),
    "head": Entry("Head only", "baselines Head", 1e-2, 2e-2, "#999999", "X"),
    "norms": Entry("Norms only", "baselines Norms", 1e-2, 1e-2, "#997700", "P"),
    "bitfit": Entry("BitFit", "bitfit BitFit", 2e-3, 5e-3, "#999933", "P"),
    "houlsby": Entry("Houlsby adapter", "adapter Adapters HoulsbyConfig", 1e-3, 2e-3, "#56B4E9", "o"),
    "pfeiffer": Entry("Adapter", "adapter Adapters PfeifferConfig", 1e-3, 2e-3, "#0072B2", "o"),
    "adapterdrop": Entry("AdapterDrop", "adapterdrop AdapterDrop AdapterDropConfig", 1e-3, None, "#88CCEE", "<"),
    "lowrank-adapter": Entry(
        "Low-rank adapter", "lowrank_adapter LowRankAdapters LowRankAdapterConfig", 3e-3, None, "#6699CC", ">"
    ),
    "phm": Entry("PHM adapter", "compacter Compacter PHMConfig", 3e-3, 3e-3, "#CC79A7", "p"),
    "compacter": Entry("Compacter", "compacter Compacter CompacterConfig", 3e-3, 3e-3, "#AA4499", "D"),
    "compacter++": Entry("Compacter++", "compacter Compacter CompacterPlusPlusConfig", 3e-3, 3e-3, "#882255", "d"),
    "said": Entry("Intrinsic-SAID", "said SAID SAIDConfig", 3e-3, None, "#661100", "8"),
    "lora": Entry("LoRA", "lora LoRA LoRAConfig", 1e-3, 3e-3, "#D55E00", "^"),
    "dora": Entry("DoRA", "dora DoRA DoRAConfig", 1e-3, 3e-3, "#7F2704", "<"),
    "prefix": Entry("Prefix", "prefix PrefixTuning PrefixConfig", 1e-3, 3e-3, "#009E73", "v"),
    "prompt": Entry("Prompt tuning", "prompt PromptTuning PromptConfig", 1e-2, None, "#44AA99", "v"),
    "fusion": Entry("Fusion", "fusion Fusion FusionConfig", 2e-4, 5e-4, "#332288", "D"),
    "unipelt": Entry("UniPELT", "unipelt UniPELT UniPELTConfig", 1e-3, 2e-3, "#E69F00", "h"),
    "unipelt-ap": Entry("UniPELT (AP)", "unipelt UniPELT UniPELTAPConfig", 1e-3, 2e-3, "#B8860B", "H"),
    "adamix": Entry("AdaMix", "adamix AdaMix AdaMixConfig", 2e-3, 2e-3, "#117733", "D"),
    "adamix-lora": Entry("AdaMix (LoRA)", "adamix_lora AdaMixLoRA AdaMixLoRAConfig", 2e-3, 3e-3, "#44AA99", "d"),
}


def label_of_method(name: str) -> str:
    """Return a method's label. A method that a user has registered is labelled with its name."""
    return CATALOGUE[name].label if name in CATALOGUE else name


def configs_by_module() -> dict[str, str]:
    """Return the names of the methods' configs, which the package exports, by the module that defines them."""
    found: dict[str, str] = {}
    for file, _, *config in (entry.code.split() for entry in CATALOGUE.values()):
        found[f"methods.{file}"] = " ".join([found.get(f"methods.{file}", ""), *config])
    return found
