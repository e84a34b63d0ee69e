"""Compacter: every method on GLUE and SuperGLUE (Tables 1 and 2), costs (Table 3), Figure 4, sweeps and ablations."""

from typing import Any

from peftlab.studies.job import Arms, Job, available
from peftlab.studies.scales import Scale

DENSE = {"bottleneck": 24, "position": "before_dropout", "activation": "gelu_tanh", "train_norms": True,
         "init_std": 0.01}  # fmt: skip
MAIN: Arms = {
    "Full fine-tuning": ("full", {}),
    "Houlsby adapter": ("houlsby", DENSE),
    "PHM adapter": ("phm", {}),
    "Compacter": ("compacter", {}),
    "Compacter++": ("compacter++", {}),
}
HEAD: Arms = {"Head only": ("head", {})}
RIVALS: Arms = {
    **HEAD,
    "BitFit": ("bitfit", {}),
    "Pfeiffer adapter": ("pfeiffer", DENSE | {"sites": "attention"}),
    "AdapterDrop": ("adapterdrop", {}),
    "Low-rank adapter": ("lowrank-adapter", {}),
    "Prompt tuning": ("prompt", {}),
    "Prompt tuning, random": ("prompt", {"init": "random"}),
    "Intrinsic-SAID": ("said", {}),
}
ABLATIONS: Arms = {
    "Norms only": ("norms", {}),
    "Compacter++, frozen norms": ("compacter++", {"train_norms": False}),
    "Compacter++, own A": ("compacter++", {"shared": False}),
    "Compacter++, dense B": ("compacter++", {"rank": None}),
}
OUTPUT_LAYER: Arms = {"Compacter++, output layer": ("compacter++", {"train_output": True})}

LARGE = ("sst2", "qqp", "mnli", "qnli", "record")
GLUE = {"reference": ("sst2", "stsb", "qqp"), "paper": (*LARGE[:4], "cola", "mrpc", "stsb", "rte")}
SUPERGLUE = {"reference": ("cb", "copa"), "paper": ("boolq", "cb", "copa", "wic", "multirc", "record")}
CHEAPEST = "stsb"  # for the reference's sweeps
SIZES = {"reference": (100, 500), "paper": (100, 500, 1000, 2000, 4000)}
# The paper's n = 12 does not divide t5-small's width of 512.
SWEEPS = {"reference": {"n": (2, 8), "bottleneck": (8, 96)}, "paper": {"n": (8, 12), "bottleneck": (48, 96)}}
SELECT_ON = {
    "mrpc": ("f1", "accuracy"), "qqp": ("f1", "accuracy"), "stsb": ("spearman", "pearson"),
    "cb": ("accuracy", "macro_f1"), "multirc": ("f1", "question_match"), "record": ("token_f1", "exact_match"),
}  # fmt: skip

# The ranges of head, norms, bitfit and said were moved once, when the best rate lay at an end.
TRIED = {
    "compacter++": (3e-3, 6e-3, 1.2e-2), "full": (2e-4, 5e-4, 1.2e-3), "houlsby": (1e-3, 3e-3, 1e-2),
    "head": (0.1, 0.3, 1.0), "norms": (3e-3, 0.01, 0.03), "bitfit": (3e-4, 1e-3, 3e-3), "phm": (3e-3, 6e-3, 1.2e-2),
    "lowrank-adapter": (3e-3, 6e-3, 1.2e-2), "prompt": (0.3, 1.0, 3.0), "said": (3e-3, 0.01, 0.03),
}  # fmt: skip
RELATIVES = {"compacter": "compacter++", "pfeiffer": "houlsby", "adapterdrop": "houlsby"}  # whose rate they take
# The best of TRIED on the validation rows of `trials`.
RATES = {"compacter++": 0.006, "full": 0.0005, "houlsby": 0.003, "head": 1.0, "norms": 0.01, "bitfit": 0.003,
         "phm": 0.003, "lowrank-adapter": 0.003, "prompt": 1.0, "said": 0.01}  # fmt: skip
PAPER_RATES = {"phm": 3e-3, "compacter++": 3e-3, "lowrank-adapter": 3e-3, "said": 3e-2, "prompt": 0.3}  # else 3e-4
NAMED = ("full", "head", "norms", "bitfit", "prompt", "said")  # in the paper only these read the task's name

# The first steps, which only teach T5 to write a digit, have huge gradients. Unless those are clipped hard,
# Adam remembers them for all of a short run and barely moves.
SHORT = {"train_limit": 2000, "max_steps": 125, "clip": 0.1, "validation_size": 400, "evaluations": 2,
         "test_size": 872}  # fmt: skip
# Two texts a row are twice the tokens, so half the rows keep a step's cost. The last checkpoint is scored.
PAIRS = {"batch_size": 8, "validation_size": 100, "evaluations": 1, "test_size": 500}
SMALLER_MODEL = {"adapterdrop": {"drop": 2}, "prompt": {"length": 20}}


def _settings(scale: Scale, method: str, task: str, options: dict[str, Any]) -> dict[str, Any]:
    backbone = scale.backbone_for("compacter")
    if scale.name == "paper":
        return {"backbone": backbone, **scale.sizes, **_as_published(method, task, options)}
    if scale.name == "reference":
        sizes = SHORT | (PAIRS if task != "sst2" else {})
        sizes |= {"max_steps": 50} if task in SUPERGLUE["reference"] else {}  # they have a few hundred rows
        rate = {"lr": RATES[RELATIVES.get(method, method)]}
        return {"backbone": backbone, **sizes, **rate, **SMALLER_MODEL.get(method, {})}
    return scale.settings(method, backbone)


def _as_published(method: str, task: str, options: dict[str, Any]) -> dict[str, Any]:
    epochs = 3 if task in LARGE else 20
    return {
        "epochs": epochs,
        "evaluations": epochs,
        "patience": None,
        "lr": 3e-2 if options.get("init") == "random" else PAPER_RATES.get(RELATIVES.get(method, method), 3e-4),
        "batch_size": 100,
        "validate_on": "train" if task in LARGE and task != "mnli" else "dev",
        "select_on": SELECT_ON.get(task, ()),
        "text_format": "named" if method in NAMED else "plain",
        **({"n": 12} if method == "phm" else {}),
    }


def _jobs(scale: Scale, arms: Arms, task: str, seeds: int, **changes: Any) -> list[Job]:
    return [
        Job(m, scale.task(task), label=label, seed=seed, **_settings(scale, m, task, options) | options | changes)
        for label, (m, options) in arms.items()
        for seed in range(seeds)
    ]


def _untuned(scale: Scale, task: str) -> list[Job]:
    """T5 as released, asked as it was in pretraining. One step at a rate of zero changes nothing."""
    unchanged = {"lr": 0.0, "max_steps": 1, "evaluations": 1, "validation_size": 2, "text_format": "t5"}
    return _jobs(scale, {"Untuned": ("norms", {})}, task, 1, **unchanged)


def jobs(scale: Scale) -> list[Job]:
    if scale.name not in GLUE:
        arms = MAIN | {label: RIVALS[label] for label in ("Head only", "BitFit")}
        return _jobs(scale, arms, "sst2", scale.seeds)
    paper = scale.name == "paper"
    seeds = 1 if paper else scale.seeds  # the paper has one run a cell
    first, *others = GLUE[scale.name]
    quicker = {label: arm for label, arm in RIVALS.items() if paper or arm[0] != "said"}
    steady = {label: arm for label, arm in RIVALS.items() if arm[0] not in ("prompt", "said")}  # those barely start
    grid = _jobs(scale, MAIN | steady, first, seeds) + _jobs(scale, RIVALS, first, 1) + _untuned(scale, first)
    for task in GLUE["paper"] if paper else [first]:
        grid += _jobs(scale, ABLATIONS, task, seeds)
    for task in GLUE["paper"] if paper else [CHEAPEST]:
        grid += _jobs(scale, OUTPUT_LAYER | _sweeps(scale), task, seeds)
    for task in others:
        grid += _jobs(scale, MAIN | HEAD, task, seeds) + _jobs(scale, quicker, task, 1) + _untuned(scale, task)
    for task in available(SUPERGLUE[scale.name]):
        grid += _jobs(scale, MAIN | quicker if paper else MAIN, task, seeds) + _untuned(scale, task)
    return grid


def _sweeps(scale: Scale) -> Arms:
    return {
        f"Compacter++, {option}={value}": ("compacter++", {option: value})
        for option, values in SWEEPS[scale.name].items()
        for value in values
    }


def shrinking(scale: Scale) -> list[Job]:
    """Figure 4: Compacter++ and full fine-tuning on ever fewer rows. Below `paper`, for the same number of steps."""
    arms = {label: MAIN[label] for label in ("Full fine-tuning", "Compacter++")}
    if scale.name == "paper":  # a task with fewer rows than a size trains on all that it has
        limits = [{"train_limit": K, "epochs": 20, "evaluations": 20} for K in SIZES["paper"]]
        return [job for task in GLUE["paper"] for K in limits for job in _jobs(scale, arms, task, scale.seeds, **K)]
    sizes = [{"train_size": K} for K in SIZES.get(scale.name, (100,))]
    task = CHEAPEST if scale.name == "reference" else "sst2"
    return [job for K in [*sizes, {}] for job in _jobs(scale, arms, task, scale.seeds, **K)]


def costs(scale: Scale) -> list[Job]:
    """Table 3: a few steps of each method on one batch of MNLI, each in a new process. Run it on an idle machine."""
    sizes = {"train_size": 1, "validation_size": 1, "test_size": 100, "epochs": 1, "evaluations": 1}
    sizes |= {"batch_size": 100 if scale.name == "paper" else 32}
    arms = {label: arm for label, arm in (MAIN | RIVALS).items() if label != "Prompt tuning, random"}
    smaller: dict[str, Any] = {"adapterdrop": SMALLER_MODEL["adapterdrop"]} if scale.name != "paper" else {}
    shared: dict[str, Any] = {"backbone": scale.backbone_for("compacter"), "probes": ("cost",), **sizes}
    return [
        Job(method, scale.task("mnli"), label=label, seed=seed, **shared, **options, **smaller.get(method, {}))
        for seed in range(scale.seeds)
        for label, (method, options) in arms.items()
    ]


def trials(scale: Scale) -> list[Job]:
    """Three learning rates for every kind of method, on SST-2 and one seed."""
    first_of = {arm[0]: {label: arm} for label, arm in reversed((MAIN | RIVALS | ABLATIONS).items())}
    return [job for method in TRIED for lr in TRIED[method] for job in _jobs(scale, first_of[method], "sst2", 1, lr=lr)]
