"""AdapterFusion at the scale "thorough": small target tasks, and adapters that were well trained on large ones."""

from collections.abc import Callable, Sequence
from typing import Any

from peftlab.papers.adapterfusion.arms import FUSION, LONGER, SOURCE
from peftlab.papers.baselines import ADAPTER, HEAD
from peftlab.papers.thorough import BASELINES_500, K_500, ON_BERT, ON_MINILM, TASKS_500, on_first_seeds, search_row
from peftlab.studies.arm import Arm, Search, at_chosen_rates
from peftlab.studies.job import Job
from peftlab.studies.table import ONCE, Row, Setup

SOURCES, SOURCE_SIZE = ("mnli", "qqp", "sst2"), {"train_limit": 9000, "max_steps": 1700}
TARGETS, TARGET_SIZE = TASKS_500, K_500
TWICE_AS_LONG = LONGER.using(max_steps=800)
PROBED_FUSION = FUSION.using(probes=on_first_seeds("muting", always=("attention",)))

SOURCE_SEARCH = {SOURCE: Search(5e-4, 5e-3, chosen=1e-3)}
SEARCHES = {**BASELINES_500, TWICE_AS_LONG: Search(5e-4, 5e-3, chosen=1e-3)}
FUSION_SEARCH = {PROBED_FUSION: Search(1e-5, 1e-3, chosen=2e-5)}


def _pool(setup: Setup, source: Arm, own: Arm, **settings: Any) -> Callable[[str, int], dict[str, Job]]:
    """Fusion mixes the source adapters, which serve every seed, with the target's own adapter of the same seed."""
    sources = {str(job.task): job for job in Row(SOURCES, [source], ONCE, setup, **SOURCE_SIZE).jobs()}
    targets = Row(TARGETS, [own], ONCE, setup, **TARGET_SIZE, **settings)
    return lambda task, seed: {**sources, task: targets.job(own, task, seed)}


def _table(
    setup: Setup, sources: Sequence[Arm], baselines: Sequence[Arm], fusion: Sequence[Arm], seeds: int
) -> list[Row]:
    rows = [Row(SOURCES, sources, ONCE, setup, **SOURCE_SIZE), Row(TARGETS, baselines, seeds, setup, **TARGET_SIZE)]
    if fusion:
        pool = _pool(setup, sources[0], baselines[baselines.index(ADAPTER)])
        rows.append(Row(TARGETS, fusion, seeds, setup, adapters=pool, **TARGET_SIZE))
    return rows


def _trials() -> list[Row]:
    """Fusion's rate can only be searched for once the adapters that it mixes have theirs."""
    rows = [
        search_row(["mnli"], SOURCE_SEARCH, ON_MINILM, **SOURCE_SIZE),
        search_row(TARGETS, SEARCHES, ON_MINILM, **TARGET_SIZE),
    ]
    mixed = at_chosen_rates({**SOURCE_SEARCH, ADAPTER: SEARCHES[ADAPTER]})
    if len(mixed) == 2:
        pool = _pool(ON_MINILM, *mixed, test_size=1)
        rows.append(search_row(TARGETS, FUSION_SEARCH, ON_MINILM, adapters=pool, **TARGET_SIZE))
    return rows


MAIN = _table(
    ON_MINILM, at_chosen_rates(SOURCE_SEARCH), at_chosen_rates(SEARCHES), at_chosen_rates(FUSION_SEARCH), seeds=24
)
TRIALS = _trials()
# These rates were not searched for here. They are those that the trials at the scale "reference" chose on BERT-base.
BASE = _table(
    ON_BERT,
    sources=[SOURCE.using(lr=1e-3)],
    baselines=[HEAD.using(lr=1e-2), ADAPTER.using(lr=1e-3), TWICE_AS_LONG.using(lr=1e-3)],
    fusion=[PROBED_FUSION.using(lr=5e-5)],
    seeds=8,
)
