"""AdapterFusion's studies: a pool of adapters, a Fusion for each target, and the baselines of Tables 1, 3 and 4."""

from collections.abc import Callable
from functools import partial

from peftlab.papers.adapterfusion import thorough
from peftlab.papers.adapterfusion.arms import (
    ADAPTER_THEN_MNLI,
    FULL_THEN_MNLI,
    FUSION,
    FUSION_MULTI_TASK,
    LONGER,
    MULTI_TASK,
    REDUCTIONS,
    WITHOUT_SKILL,
)
from peftlab.papers.baselines import ADAPTER, FULL, HEAD, HOULSBY, on_roberta
from peftlab.studies.arm import Arm
from peftlab.studies.job import Job, available
from peftlab.studies.scales import BERT, PAPER, REFERENCE, ROBERTA, SCALES, SMOKE, Scale
from peftlab.studies.table import LIVE, ONCE, Row, Setup, Study, at_scales, learning_rates, setup_of

Pool = Callable[[str, int], dict[str, Job]]  # This gives the adapters that Fusion mixes, for a target task and a seed.
LOOK_INSIDE = ("attention", "muting", "pruning", "dropping")


def _pool(*rows: Row) -> Pool:
    """Pool these rows' adapters. Those of a row that runs once serve every seed, and the others have Fusion's seed."""
    return lambda _target, seed: {
        str(task): row.job(ADAPTER, task, 0 if row.seeds == ONCE else seed) for row in rows for task in row.tasks
    }


def _compared(pool: Pool, first_stage: dict[str, int], second_stage: dict[str, int]) -> list[Arm]:
    """Return the single-task arms of Tables 1 and 3, given the settings for the length of Fusion's two stages."""
    both_stages = {name: first_stage[name] + second_stage[name] for name in first_stage}
    return [
        *(arm.using(**first_stage) for arm in (HEAD, FULL, HOULSBY, ADAPTER)),
        LONGER.using(**both_stages),
        FUSION.using(adapters=pool, probes=LOOK_INSIDE, **second_stage),
        *(arm.using(**first_stage) for arm in REDUCTIONS.values()),
    ]


def _over_multi_task(joint: Row) -> Arm:
    """Return Fusion over the adapters of this row's one multi-task training."""
    (tasks,) = joint.tasks
    return FUSION_MULTI_TASK.using(
        adapters=lambda _target, seed: dict.fromkeys(tasks, joint.job(MULTI_TASK, tasks, seed)), probes=("attention",)
    )


# The scales at which a notebook trains


def _live(scale: Scale) -> list[Row]:
    """MiniLM can learn these four tasks from 1,000 rows."""
    setup, targets = setup_of(scale), [scale.task(task) for task in ("sst2", "stsb", "qqp")]
    adapters = [Row(targets, [ADAPTER], scale.seeds, setup), Row([scale.task("mrpc")], [ADAPTER], ONCE, setup)]
    return [
        *adapters,
        Row(targets, [FUSION], scale.seeds, setup, adapters=_pool(*adapters), probes=("attention",)),
        Row(targets[:1], [HEAD, FULL, HOULSBY], scale.seeds, setup),
    ]


def _planted(scale: Scale) -> list[Row]:
    """On these built-in tasks the answer is known: similarity needs the skill of toy-paraphrase, and no other."""
    row = Row(["toy-similarity"], [], scale.seeds, setup_of(scale), **SMOKE)
    skills = {
        "sentiment": ("toy-sentiment", ADAPTER),
        "choice": ("toy-choice", ADAPTER),
        "paraphrase": ("toy-paraphrase", ADAPTER.using(train_size=1200)),  # 480 rows would leave it half learned.
        "untrained": ("toy-sentiment", ADAPTER.using(lr=0, train_size=8)),
    }

    def pool(_target: str, seed: int, without: str = "") -> dict[str, Job]:
        return {name: row.job(arm, task, seed) for name, (task, arm) in skills.items() if name != without}

    arms = [
        ADAPTER,
        WITHOUT_SKILL.using(adapters=partial(pool, without="paraphrase")),
        FUSION.using(adapters=pool, probes=("attention", "muting")),
    ]
    return [Row(row.tasks, arms, row.seeds, row.setup, **SMOKE | {"train_size": 160, "epochs": 2})]


# The scale "reference"

LARGE, SMALL = ("mnli", "qqp", "sst2", "csqa", "imdb", "boolq"), ("sick", "mrpc", "rte", "cb")
TRIED = {HEAD: (1e-3, 1e-2), FULL: (2e-5, 5e-5), ADAPTER: (3e-4, 1e-3), HOULSBY: (3e-4, 1e-3), FUSION: (5e-5, 2e-4)}
CHOSEN = {"head": 1e-2, "full": 5e-5, "pfeiffer": 1e-3, "houlsby": 1e-3, "fusion": 5e-5}  # These validated best.
ON_BERT = Setup({"backbone": BERT, "metric": "accuracy", "batch_size": 32})
SHORT = Setup(
    {**ON_BERT.every_run, **REFERENCE, "train_size": None, "train_limit": 9000, "validation_size": 500},
    learning_rates(CHOSEN),
)
POOL = _pool(
    Row(LARGE, [ADAPTER], ONCE, SHORT, epochs=3),
    Row(SMALL[:3], [ADAPTER], 3, SHORT, epochs=5),
    Row(["cb"], [ADAPTER], 3, SHORT, epochs=30),
)
JOINT = Row([("mnli", *SMALL)], [MULTI_TASK], 3, SHORT, lr=CHOSEN["full"], epochs=3)
AT_REFERENCE = [
    Row(SMALL[:3], _compared(POOL, {"epochs": 5}, {"epochs": 3}), 3, SHORT),
    Row(["cb"], _compared(POOL, {"epochs": 30}, {"epochs": 15}), 3, SHORT),
    JOINT,
    Row(SMALL[:3], [_over_multi_task(JOINT)], 3, SHORT, epochs=3),
    Row(["cb"], [_over_multi_task(JOINT)], 3, SHORT, epochs=15),
    Row(["sst2"], [FULL_THEN_MNLI, ADAPTER_THEN_MNLI], 3, SHORT, train_size=2000, epochs=2),
    Row(LARGE, [FULL, ADAPTER, FUSION.using(adapters=POOL, probes=LOOK_INSIDE, epochs=2)], ONCE, SHORT, epochs=3),
]
TRIALS = [
    Row(
        ["mrpc", "rte"],
        [arm.using(lr=lr) for arm in _compared(POOL, {"epochs": 5}, {"epochs": 3}) for lr in TRIED.get(arm, ())],
        ONCE,
        SHORT,
    )
]

# The scale "paper"

# The tasks are listed from the largest to the smallest, as in the paper. A user has to bring the rows of Argument.
ALL_TASKS = (
    "mnli", "qqp", "sst2", "winogrande", "imdb", "hellaswag", "socialiqa", "cosmosqa", "scitail", "argument",
    "csqa", "boolq", "mrpc", "sick", "rte", "cb",
)  # fmt: skip
PUBLISHED_RATES = {"head": 1e-4, "full": 2e-5, "pfeiffer": 1e-4, "houlsby": 1e-4, "fusion": 5e-5}
AS_PUBLISHED = Setup({**ON_BERT.every_run, **PAPER}, learning_rates(PUBLISHED_RATES))


def _at_paper() -> list[Row]:
    tasks, roberta = available(ALL_TASKS), AS_PUBLISHED.using(backbone=ROBERTA)
    first, second = {"epochs": 30, "evaluations": 30}, {"epochs": 10, "evaluations": 10}
    bert_pool, roberta_pool = (_pool(Row(tasks, [ADAPTER], 5, setup, **first)) for setup in (AS_PUBLISHED, roberta))
    joint = Row([tasks], [MULTI_TASK], 5, AS_PUBLISHED, lr=2e-5, epochs=25, evaluations=25)
    return [
        Row(tasks, _compared(bert_pool, first, second), 5, AS_PUBLISHED),
        Row(tasks, [on_roberta(arm) for arm in _compared(roberta_pool, first, second)], 5, roberta),
        joint,
        Row(tasks, [_over_multi_task(joint)], 5, AS_PUBLISHED, **second),
    ]


STUDIES: dict[str, Study] = {
    "adapterfusion": at_scales(LIVE, _live)
    | {"thorough": thorough.MAIN, "reference": AT_REFERENCE, "paper": _at_paper},
    "adapterfusion-trials": {"reference": TRIALS, "thorough": thorough.TRIALS},
    "adapterfusion-base": {"thorough": thorough.BASE},
    "adapterfusion-planted": at_scales(SCALES, _planted),
}
