"""Every method's name, config, module and default learning rate."""

from typing import Any, NamedTuple

from peftlab.errors import PeftlabError, unknown
from peftlab.methods.adamix import AdaMix, AdaMixConfig, AdaMixLoRA, AdaMixLoRAConfig
from peftlab.methods.adapter import Adapters, HoulsbyConfig, PfeifferConfig
from peftlab.methods.base import Config, Method
from peftlab.methods.baselines import Full, Head, Norms
from peftlab.methods.bitfit import BitFit
from peftlab.methods.compacter import Compacter, CompacterConfig, CompacterPlusPlusConfig, PHMConfig
from peftlab.methods.fusion import Fusion, FusionConfig
from peftlab.methods.lean_adapters import AdapterDrop, AdapterDropConfig, LowRankAdapterConfig, LowRankAdapters
from peftlab.methods.lora import LoRA, LoRAConfig
from peftlab.methods.prefix import PrefixConfig, PrefixTuning
from peftlab.methods.prompt import PromptConfig, PromptTuning
from peftlab.methods.said import SAID, SAIDConfig
from peftlab.methods.unipelt import UniPELT, UniPELTAPConfig, UniPELTConfig


class Entry(NamedTuple):
    config: type[Config]
    module: type[Method]
    lr: float  # chosen for small data; a study passes its own


METHODS = {
    "full": Entry(Config, Full, 5e-5),
    "head": Entry(Config, Head, 1e-2),
    "norms": Entry(Config, Norms, 1e-2),
    "bitfit": Entry(Config, BitFit, 2e-3),
    "houlsby": Entry(HoulsbyConfig, Adapters, 1e-3),
    "pfeiffer": Entry(PfeifferConfig, Adapters, 1e-3),
    "adapterdrop": Entry(AdapterDropConfig, AdapterDrop, 1e-3),
    "lowrank-adapter": Entry(LowRankAdapterConfig, LowRankAdapters, 3e-3),
    "phm": Entry(PHMConfig, Compacter, 3e-3),
    "compacter": Entry(CompacterConfig, Compacter, 3e-3),
    "compacter++": Entry(CompacterPlusPlusConfig, Compacter, 3e-3),
    "said": Entry(SAIDConfig, SAID, 3e-3),
    "lora": Entry(LoRAConfig, LoRA, 1e-3),
    "prefix": Entry(PrefixConfig, PrefixTuning, 1e-3),
    "prompt": Entry(PromptConfig, PromptTuning, 1e-2),
    "fusion": Entry(FusionConfig, Fusion, 2e-4),
    "unipelt": Entry(UniPELTConfig, UniPELT, 1e-3),
    "unipelt-ap": Entry(UniPELTAPConfig, UniPELT, 1e-3),
    "adamix": Entry(AdaMixConfig, AdaMix, 2e-3),
    "adamix-lora": Entry(AdaMixLoRAConfig, AdaMixLoRA, 2e-3),
}


def resolve(method: str | Config, options: dict[str, Any]) -> tuple[str, Config]:
    """The name and full config of a method given by name or by config, with `options` applied."""
    if isinstance(method, Config):
        for name, entry in METHODS.items():
            if type(method) is entry.config and entry.config is not Config:
                return name, method.replace(**options)
        raise PeftlabError(f"{type(method).__name__} is not the config of a method. Give a method's name.")
    if not isinstance(method, str) or method not in METHODS:
        raise unknown("method", method, METHODS)
    return method, METHODS[method].config(**options)
