"""peftlab: learn, inspect and test parameter-efficient fine-tuning. docs/api.md describes every name."""

from peftlab.lazy import exports

__version__ = "0.1.0"

__all__, __getattr__ = exports(
    __name__,
    {
        "errors": "PeftlabError",
        "methods.attach": "attach count merge parts prune",
        "methods.base": "Method MethodConfig",
        "methods.registry": "register",
        "methods.adapter": "HoulsbyConfig PfeifferConfig",
        "methods.lora": "LoRAConfig",
        "methods.prefix": "PrefixConfig",
        "methods.prompt": "PromptConfig",
        "methods.said": "SAIDConfig",
        "methods.lean_adapters": "AdapterDropConfig LowRankAdapterConfig",
        "methods.fusion": "FusionConfig",
        "methods.compacter": "CompacterConfig CompacterPlusPlusConfig PHMConfig",
        "methods.unipelt": "UniPELTAPConfig UniPELTConfig",
        "methods.adamix": "AdaMixConfig AdaMixLoRAConfig",
        "tasks.load": "load_task",
        "tasks.own.reading": "inspect",
        "training.train": "train",
        "training.load": "load",
        "training.run": "Run",
        "training.weights": "restore save",
        "training.bridge": "Trainer",
        "exchange.export": "export",
        "analysis.check": "check",
        "studies.contest": "compare",
        "analysis.capture": "capture",
        "analysis.interventions": "intervene",
        "analysis.forgetting": "forgetting",
        "analysis.ensemble": "compare_routes",
        "analysis.landscape": "landscape",
        "workbook.lab": "Lab",
    },
)


def __dir__() -> list[str]:
    return __all__
