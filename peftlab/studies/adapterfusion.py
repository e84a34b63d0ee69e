"""AdapterFusion: a pool of adapters, a Fusion for each target, and the baselines of Tables 1, 3 and 4."""

from typing import Any

from peftlab.studies.job import Job, available
from peftlab.studies.scales import SMOKE, Scale

# Largest first, as in the paper. Argument is there only if the user has brought it.
PAPER_POOL = (
    "mnli", "qqp", "sst2", "winogrande", "imdb", "hellaswag", "socialiqa", "cosmosqa", "scitail", "argument",
    "csqa", "boolq", "mrpc", "sick", "rte", "cb",
)  # fmt: skip
LARGE, SMALL = ("mnli", "qqp", "sst2", "csqa", "imdb", "boolq"), ("sick", "mrpc", "rte", "cb")
QUICK_POOL = ("sst2", "stsb", "qqp", "mrpc")  # the tasks that MiniLM learns from 1,000 rows
ROBERTA = "FacebookAI/roberta-base"

TRIED = {
    "head": (1e-3, 1e-2), "full": (2e-5, 5e-5), "pfeiffer": (3e-4, 1e-3), "houlsby": (3e-4, 1e-3),
    "fusion": (5e-5, 2e-4),
}  # fmt: skip
# The best of TRIED on the validation rows of `trials`.
RATES = {"head": 1e-2, "full": 5e-5, "pfeiffer": 1e-3, "houlsby": 1e-3, "fusion": 5e-5}
PAPER_RATES = {"head": 1e-4, "full": 2e-5, "pfeiffer": 1e-4, "houlsby": 1e-4, "fusion": 5e-5}
EPOCHS = dict.fromkeys(SMALL, (5, 3)) | {"cb": (30, 15)}  # of the two stages; the larger tasks get 3 and 2
INSIDE = ("attention", "muting", "pruning", "dropping")


def _epochs(scale: Scale, task: str, method: str) -> int:
    first, second = (30, 10) if scale.name == "paper" else EPOCHS.get(task, (3, 2))
    return second if method == "fusion" else first


def _job(scale: Scale, method: str, task: Any, seed: int, **options: Any) -> Job:
    epochs = options.get("epochs") or _epochs(scale, task, method)
    settings = {"backbone": scale.backbone, **scale.sizes, "metric": "accuracy", "batch_size": 32, "epochs": epochs}
    if scale.name == "paper":
        settings |= {"lr": PAPER_RATES[method], "evaluations": epochs}
    else:
        settings |= {"lr": RATES[method], "train_size": None, "train_limit": 9000, "validation_size": 500}
    return Job(method, task, seed=seed, **settings | options)


def _pool(scale: Scale, seed: int) -> dict[str, Job]:
    """The large tasks' adapters are trained once, for all seeds."""
    return {task: _job(scale, "pfeiffer", task, seed if task in SMALL else 0) for task in LARGE + SMALL}


def _compared(scale: Scale, task: str, seed: int, pool: dict[str, Job], **shared: Any) -> list[Job]:
    """Table 1's single-task columns, Table 3, and a control that trains for as long as both of Fusion's stages."""
    longer = _epochs(scale, task, "pfeiffer") + _epochs(scale, task, "fusion")
    arms: list[tuple[str, str, dict[str, Any]]] = [
        ("Head only", "head", {}),
        ("Full fine-tuning", "full", {}),
        ("Houlsby adapter", "houlsby", {}),
        ("Adapter", "pfeiffer", {}),
        ("Adapter, trained longer", "pfeiffer", {"epochs": longer}),
        ("Fusion", "fusion", {"adapters": pool, "probes": INSIDE}),
        *((f"Adapter, reduction {768 // m}", "pfeiffer", {"bottleneck": m}) for m in (384, 48, 12)),
    ]
    suffix = " (RoBERTa)" if shared else ""
    return [_job(scale, method, task, seed, label=label + suffix, **own, **shared) for label, method, own in arms]


def _multi_task(scale: Scale, tasks: tuple[str, ...], targets: tuple[str, ...], seed: int) -> list[Job]:
    recipe = {"lr": 2e-5, "epochs": 25} if scale.name == "paper" else {"lr": RATES["full"], "epochs": 3}
    joint = _job(scale, "pfeiffer", tasks, seed, **recipe)
    over_joint = {"adapters": dict.fromkeys(tasks, joint), "label": "Fusion, multi-task", "probes": ("attention",)}
    return [joint, *(_job(scale, "fusion", task, seed, **over_joint) for task in targets)]


def _reference(scale: Scale) -> list[Job]:
    grid = []
    for seed in range(scale.seeds):
        pool = _pool(scale, seed)
        for task in SMALL:
            grid += _compared(scale, task, seed, pool)
        grid += _multi_task(scale, ("mnli", *SMALL), SMALL, seed)
        for method, label in {"full": "Full fine-tuning, then MNLI", "pfeiffer": "Adapter, then MNLI"}.items():
            grid.append(
                _job(scale, method, "sst2", seed, train_size=2000, epochs=2, label=label, probes=("forgetting",))
            )
    pool = _pool(scale, 0)
    for task in LARGE:
        grid += [_job(scale, "full", task, 0), pool[task], _job(scale, "fusion", task, 0, adapters=pool, probes=INSIDE)]
    return grid


def _paper(scale: Scale) -> list[Job]:
    tasks, grid = available(PAPER_POOL), []
    for seed in range(scale.seeds):
        for shared in ({}, {"backbone": ROBERTA}):
            pool = {task: _job(scale, "pfeiffer", task, seed, **shared) for task in tasks}
            grid += [job for task in tasks for job in _compared(scale, task, seed, pool, **shared)]
        grid += _multi_task(scale, tasks, tasks, seed)
    return grid


def _small(scale: Scale) -> list[Job]:
    targets = QUICK_POOL[:3]

    def job(method: str, task: str, seed: int, **options: Any) -> Job:
        return Job(method, scale.task(task), seed=seed, **scale.settings(method, scale.backbone), **options)

    grid: list[Job] = []
    for seed in range(scale.seeds):
        # An adapter that is only ever a source is trained once, for all seeds.
        adapters = {scale.task(task): job("pfeiffer", task, seed if task in targets else 0) for task in QUICK_POOL}
        grid += adapters.values()
        grid += [job("fusion", task, seed, adapters=adapters, probes=("attention",)) for task in targets]
        grid += [job(method, targets[0], seed) for method in ("head", "full", "houlsby")]
    return grid


def jobs(scale: Scale) -> list[Job]:
    return {"reference": _reference, "paper": _paper}.get(scale.name, _small)(scale)


def trials(scale: Scale) -> list[Job]:
    """Two learning rates for every method, on two small tasks and one seed."""
    return [
        _job(
            scale,
            method,
            task,
            0,
            lr=lr,
            **({"adapters": _pool(scale, 0), "probes": INSIDE} if method == "fusion" else {}),
        )
        for method, rates in TRIED.items()
        for task in ("mrpc", "rte")
        for lr in rates
    ]


def planted(scale: Scale) -> list[Job]:
    """Built-in tasks, where the answer is known: similarity needs the skill of toy-paraphrase, and no other."""

    def job(method: str, task: str, seed: int, **options: Any) -> Job:
        settings: dict[str, Any] = scale.settings(method, scale.backbone) | SMOKE | options
        return Job(method, f"toy-{task}", seed=seed, **settings)

    grid = []
    for seed in range(scale.seeds):
        pool = {skill: job("pfeiffer", skill, seed) for skill in ("sentiment", "choice")}
        pool["paraphrase"] = job("pfeiffer", "paraphrase", seed, train_size=1200)  # 480 rows leave it half learned
        pool["untrained"] = job("pfeiffer", "sentiment", seed, lr=0, train_size=8)
        rest, few = {name: pool[name] for name in pool if name != "paraphrase"}, {"train_size": 160, "epochs": 2}
        grid += [
            job("pfeiffer", "similarity", seed, **few),
            job("fusion", "similarity", seed, adapters=rest, label="Fusion, without paraphrase", **few),
            job("fusion", "similarity", seed, adapters=pool, probes=("attention", "muting"), **few),
        ]
    return grid
