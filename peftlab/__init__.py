"""peftlab: learn, inspect and test parameter-efficient fine-tuning. docs/api.md describes every name."""

from peftlab.lazy import exports
from peftlab.methods.catalogue import configs_by_module

__version__ = "0.1.0"

__all__, __getattr__ = exports(
    __name__,
    {
        "errors": "PeftlabError",
        "methods.base": "Method MethodConfig",
        "methods.registry": "register",
        "training.attach": "attach parts",
        "training.inference": "count merge prune",
        "tasks.load": "load_task",
        "userdata.reading": "inspect",
        "training.train": "train",
        "training.load": "load",
        "training.run": "Run",
        "training.weights": "restore save",
        "training.bridge": "Trainer",
        "exchange.export": "export",
        "exchange.from_peft": "from_peft",
        "checks.check": "check",
        "studies.contest": "compare",
        "analysis.capture": "capture",
        "analysis.interventions": "intervene",
        "analysis.forgetting": "forgetting",
        "analysis.ensemble": "compare_routes",
        "analysis.landscape": "landscape",
        "workbook.lab": "Lab",
    }
    | configs_by_module(),
)


def __dir__() -> list[str]:
    return __all__
