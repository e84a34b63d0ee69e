"""A scale is a set of sizes. Notebooks and studies read the same ones, so they share their runs."""

from dataclasses import dataclass, field
from typing import Any

from peftlab.errors import unknown

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"
T5_SMALL, T5_BASE = "google-t5/t5-small", "google-t5/t5-base"

# The built-in task that is most like each real one.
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

# MiniLM is narrow and its pooler's outputs are small, so it takes higher rates than BERT-base.
# They are lightly tuned: at most three were tried for a method, on validation rows, and relatives share one.
MINILM_LR = {
    "full": 1e-4, "head": 2e-2, "bitfit": 5e-3, "pfeiffer": 2e-3, "houlsby": 2e-3, "lora": 3e-3, "prefix": 3e-3,
    "phm": 3e-3, "compacter": 3e-3, "compacter++": 3e-3, "fusion": 5e-4, "unipelt": 2e-3, "unipelt-ap": 2e-3,
    "adamix": 2e-3, "adamix-lora": 3e-3, "norms": 1e-2,
}  # fmt: skip
MINILM_HEAD_LR = 2e-2
# T5's weights are large, so the default rates leave these two half trained. Chosen on validation rows, from two each.
T5_LR = {"full": 3e-4, "head": 0.3}


def rates_for(method: str, backbone: str) -> dict[str, float]:
    """The learning rates that suit this backbone, where the method's default does not."""
    own = MINILM_LR if backbone == MINILM else T5_LR if backbone in (T5_SMALL, T5_BASE) else {}
    return ({"lr": own[method]} if method in own else {}) | ({"head_lr": MINILM_HEAD_LR} if backbone == MINILM else {})


def with_rates_times(factor: float, settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {rate: settings[rate] * factor for rate in ("lr", "head_lr") if settings.get(rate)}


@dataclass(frozen=True)
class Scale:
    name: str
    backbone: str
    seeds: int  # of a study; a notebook trains the first
    sizes: dict[str, Any]
    t5: str | None = None  # for Compacter, where the budget allows the paper's family
    fusion: dict[str, Any] = field(default_factory=dict)  # what differs in Fusion's second stage

    def backbone_for(self, paper: str) -> str:
        return self.t5 if self.t5 and paper == "compacter" else self.backbone

    def task(self, name: str) -> str:
        return STAND_INS.get(name, name) if self.name == "smoke" else name

    def settings(self, method: str, backbone: str) -> dict[str, Any]:
        """The arguments of `peftlab.train` for a method at this scale."""
        rates = rates_for(method, backbone)
        return {"backbone": backbone, **self.sizes, **rates, **(self.fusion if method == "fusion" else {})}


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
PAPER = {"validation_size": 1000, "test_size": None, "epochs": 3}

SCALES = {
    scale.name: scale
    for scale in [
        # fp32, so that the regression baseline holds on processors with and without bf16.
        Scale("smoke", MINILM, 2, SMOKE | {"precision": "fp32"}, fusion={"train_size": 160}),
        Scale("quick", MINILM, 3, QUICK, fusion={"epochs": 1}),
        Scale("gpu", BERT, 1, REFERENCE, t5=T5_SMALL),
        Scale("reference", BERT, 3, REFERENCE, t5=T5_SMALL),
        Scale("paper", BERT, 5, PAPER, t5=T5_BASE),
    ]
}


def scale_named(name: str) -> Scale:
    if name not in SCALES:
        raise unknown("scale", name, SCALES)
    return SCALES[name]
