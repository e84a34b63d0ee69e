"""UniPELT: the whole against its parts (Tables 1 to 3), its costs (Table 4), the gates, and Figures 2 and 3."""

from typing import Any

from peftlab.studies.job import Job
from peftlab.studies.scales import Scale

Condition = tuple[str, int | None]  # a task, and K training rows

METHODS = ("head", "full", "bitfit", "pfeiffer", "prefix", "lora", "unipelt-ap", "unipelt")
GLUE = ("sst2", "cola", "mrpc", "stsb", "rte", "qnli", "mnli", "qqp")
CONDITIONS: dict[str, list[Condition]] = {
    "reference": [*((task, 100) for task in GLUE[:4]), *((task, 500) for task in GLUE[:2])],
    "paper": [(task, K) for K in (100, 500, 1000, None) for task in GLUE],
}
MULTIPLIERS, RANK = (0.5, 1, 2, 3, 4), 8
ALPHA_ON: dict[str, list[Condition]] = {
    "reference": [("sst2", 100), ("sst2", 500), ("cola", 500)],
    "paper": [(task, K) for task in ("sst2", "mrpc") for K in (100, 500)],
}

EPOCHS = {100: 20, 500: 8}
TRIED = {
    "head": (1e-3, 3e-3, 1e-2), "full": (2e-5, 5e-5, 1.5e-4), "bitfit": (1e-3, 3e-3, 1e-2),
    "pfeiffer": (3e-4, 1e-3, 3e-3), "prefix": (1e-4, 3e-4, 1e-3), "lora": (3e-4, 1e-3, 3e-3),
    "unipelt-ap": (2e-4, 5e-4, 1.5e-3), "unipelt": (2e-4, 5e-4, 1.5e-3),
}  # fmt: skip
# The best of TRIED on the validation rows of `trials`.
RATES = {
    "head": 1e-2, "full": 2e-5, "bitfit": 3e-3, "pfeiffer": 1e-3, "prefix": 1e-3, "lora": 3e-3,
    "unipelt-ap": 1.5e-3, "unipelt": 5e-4,
}  # fmt: skip
PAPER_RATES = {"full": 2e-5, "pfeiffer": 1e-4, "prefix": 2e-4, "lora": 3e-4, "bitfit": 1e-3}  # the others: 5e-4


def _job(scale: Scale, method: str, condition: Condition, seed: int, **options: Any) -> Job:
    task, K = condition
    settings: dict[str, Any] = scale.settings(method, scale.backbone) | {"train_size": K}
    if scale.name == "reference":
        settings |= {"lr": RATES[method], "epochs": EPOCHS[K or 0], "validation_size": 500, "evaluations": 8}
    if scale.name == "paper":
        settings |= {"lr": PAPER_RATES.get(method, 5e-4), "epochs": 50, "evaluations": 50}
    return Job(method, scale.task(task), seed=seed, **settings | options)


def jobs(scale: Scale) -> list[Job]:
    conditions = CONDITIONS.get(scale.name, [("sst2", scale.sizes.get("train_size"))])
    grid = []
    for condition in conditions:
        for seed in range(scale.seeds):
            grid += _table_1(scale, condition, seed)
            if condition in ALPHA_ON.get(scale.name, conditions):
                grid += _figure_3(scale, condition, seed)
            if scale.name in CONDITIONS:
                grid += _on_the_side(scale, condition, seed)
    return grid


def _probes(scale: Scale, method: str, condition: Condition) -> tuple[str, ...]:
    task, K = condition
    if method == "unipelt" and scale.name in CONDITIONS and K == 500 and task in GLUE[:4]:
        return ("gates", "gate-spread", "gate-course", "removal", "clamping", *["padding"] * (task == "sst2"))
    return ("gates",) if method.startswith("unipelt") else ()


def _table_1(scale: Scale, condition: Condition, seed: int) -> list[Job]:
    grid = [_job(scale, method, condition, seed, probes=_probes(scale, method, condition)) for method in METHODS]
    return [*grid, _job(scale, "unipelt-ap", condition, seed, gated=False, label="UniPELT (AP), no gates")]


def _figure_3(scale: Scale, condition: Condition, seed: int) -> list[Job]:
    grid = [_job(scale, "lora", condition, seed, alpha=s * RANK, label=f"LoRA ×{s:g}") for s in MULTIPLIERS]
    if scale.name in CONDITIONS and condition != ("sst2", 500):
        # The same factors on the learning rate of A and B instead. The multiplier stays 2, and the head's rate too.
        lr = grid[0].settings["lr"]
        for s in MULTIPLIERS:
            rates = {"lr": lr * s / 2, "head_lr": lr} if s != 2 else {}
            grid.append(_job(scale, "lora", condition, seed, label=f"LoRA, rate for ×{s:g}", **rates))
    return grid


def _on_the_side(scale: Scale, condition: Condition, seed: int) -> list[Job]:
    arms: list[tuple[str, str, dict[str, Any]]] = []
    if condition[1] == 100:
        arms.append(("Prefix, length 50", "prefix", {"length": 50}))
    if condition == ("cola", 100):
        arms += [(f"Adapter, bottleneck {m}", "pfeiffer", {"bottleneck": m}) for m in (48, 64, 128, 256)]
    if condition == ("sst2", 500):
        as_released = {"gate_padding": True, "fixed_length": True, "probes": ("padding",)}
        arms.append(("UniPELT, gates over padding", "unipelt", as_released))
    return [_job(scale, method, condition, seed, label=label, **options) for label, method, options in arms]


def trials(scale: Scale) -> list[Job]:
    """Three learning rates for every method, on three conditions and one seed."""
    conditions = [("cola", 500), ("sst2", 100), ("stsb", 100)]
    return [
        _job(scale, method, c, 0, lr=lr, probes=_probes(scale, method, c))
        for c in conditions
        for method in METHODS
        for lr in TRIED[method]
    ]


def costs(scale: Scale) -> list[Job]:
    """Table 4: eight steps and a few passes of each method, on the same batches. Run it on an idle machine."""
    sizes: dict[str, Any] = {"backbone": scale.backbone, "train_size": 128, "validation_size": 1, "test_size": 32}
    return [
        Job(method, scale.task("sst2"), seed=seed, epochs=1, evaluations=1, probes=("inference",), **sizes)
        for seed in range(scale.seeds)
        for method in METHODS[1:]
    ]
