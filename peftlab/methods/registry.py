"""Every method's name, config, module and default learning rate."""

import re
import uuid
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
    definition: str | None = None  # of a user's method: new at each `register`, so that no stale run is reused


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


def register(name: str, method: type[Method], *, config: type[Config] = Config, lr: float = 1e-3) -> None:
    """Make a subclass of `Method` known by `name` in this process. Registering a name again replaces it."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w+-]*", name):
        raise PeftlabError(f"{name!r} cannot name a method. Use letters, digits, '-' and '+'.")
    if name in METHODS and not METHODS[name].definition:
        raise PeftlabError(f"{name!r} is one of peftlab's own methods. Choose another name.")
    if not all(isinstance(c, type) and issubclass(c, base) for c, base in [(method, Method), (config, Config)]):
        raise PeftlabError("Pass a subclass of peftlab.Method, and as config one of peftlab.MethodConfig.")
    METHODS[name] = Entry(config, method, lr, uuid.uuid4().hex[:16])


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
