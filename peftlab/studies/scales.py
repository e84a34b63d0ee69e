"""A scale sets the backbone, data sizes and seeds. Notebooks and studies use the same scales, so they share runs."""

from dataclasses import dataclass, field
from typing import Any

from peftlab.errors import unknown
from peftlab.methods.catalogue import CATALOGUE

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"
ROBERTA, ROBERTA_LARGE = "FacebookAI/roberta-base", "FacebookAI/roberta-large"
T5_SMALL, T5_BASE = "google-t5/t5-small", "google-t5/t5-base"

# This maps each real task to the built-in synthetic task that is most like it.
STAND_INS = {
    "sst2": "toy-sentiment",
    "cola": "toy-sentiment",
    "stsb": "toy-similarity",
    "qqp": "toy-paraphrase",
    "mrpc": "toy-entailment",
    "rte": "toy-entailment",
    "qnli": "toy-entailment",
    "mnli": "toy-entailment",
    "e2e": "toy-describe",
}

MINILM_HEAD_LR = 2e-2  # MiniLM's pooler gives small outputs, so every method's head takes this high learning rate.
# T5's weights are large, so the default rates leave these two methods undertrained. Each is the better of two tried.
T5_LR = {"full": 3e-4, "head": 0.3}


def rates_for(method: str, backbone: str) -> dict[str, float]:
    """Return the learning rates that suit this backbone, where the method's default does not."""
    if backbone == MINILM:
        rate = CATALOGUE[method].minilm_lr if method in CATALOGUE else None
        return ({"lr": rate} if rate else {}) | {"head_lr": MINILM_HEAD_LR}
    return {"lr": T5_LR[method]} if backbone in (T5_SMALL, T5_BASE) and method in T5_LR else {}


def with_rates_times(factor: float, settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {rate: settings[rate] * factor for rate in ("lr", "head_lr") if settings.get(rate)}


@dataclass(frozen=True)
class Scale:
    name: str
    backbone: str
    t5: str  # This backbone serves a paper that works on T5. The smallest scales cannot afford one, and use MiniLM.
    seeds: int  # A study has this many seeds.
    sizes: dict[str, Any]
    by_method: dict[str, dict[str, Any]] = field(default_factory=dict)
    live_seeds: int = 1  # A comparison in a notebook has this many seeds.
    synthetic: bool = False  # Built-in tasks then stand in for the real ones.

    def task(self, name: str) -> str:
        return STAND_INS.get(name, name) if self.synthetic else name

    def settings(self, method: str, backbone: str) -> dict[str, Any]:
        """Return the arguments of `peftlab.train` for a method at this scale."""
        return {"backbone": backbone, **self.sizes, **rates_for(method, backbone), **self.by_method.get(method, {})}


SMOKE = {
    "train_size": 480,
    "validation_size": 16,
    "test_size": 128,
    "epochs": 1,
    "batch_size": 8,
    "evaluations": 1,
}
SMOKE_CONTEST = {"max_steps": 20, "seeds": 2, "evaluations": 1, "batch_size": 8, "precision": "fp32"}
QUICK = {"train_size": 1000, "test_size": 872, "epochs": 2, "evaluations": 2}
REFERENCE = {"train_size": 1000, "test_size": 1500, "epochs": 5}
# These sizes serve a notebook and the minor studies. Each paper's main study has a table of its own.
THOROUGH = {"train_size": 1000, "validation_size": 1000, "test_size": None, "epochs": 10, "evaluations": 10}
PAPER = {"validation_size": 1000, "test_size": None, "epochs": 3}

SCALES = {
    scale.name: scale
    for scale in [
        # This scale is in fp32, so that the regression baseline holds on processors with and without bf16.
        Scale(
            "smoke", MINILM, MINILM, 2, SMOKE | {"precision": "fp32"}, {"fusion": {"train_size": 160}}, synthetic=True
        ),
        Scale("quick", MINILM, MINILM, 3, QUICK, {"fusion": {"epochs": 1}}),
        Scale("gpu", BERT, T5_SMALL, 1, REFERENCE, live_seeds=4),
        Scale("thorough", MINILM, T5_SMALL, 8, THOROUGH),
        Scale("reference", BERT, T5_SMALL, 3, REFERENCE),
        Scale("paper", BERT, T5_BASE, 5, PAPER),
    ]
}


def scale_named(name: str) -> Scale:
    if name not in SCALES:
        raise unknown("scale", name, SCALES)
    return SCALES[name]
