"""A grid as a table. Each row says which arms train on which tasks, with how many seeds and at what size."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from peftlab.methods.catalogue import CATALOGUE
from peftlab.studies.arm import Arm
from peftlab.studies.job import Job
from peftlab.studies.scales import SCALES, Scale

TaskName = str | tuple[str, ...]  # Several names stand for one multi-task training.
Seeds = int | tuple[int, ...]  # A user may overrule a number of seeds, but not the seeds that a tuple names.
ONCE = (0,)
PILOT_SEEDS = (1000, 1001)  # These choose the learning rates, and no result is reported on them.


@dataclass(frozen=True)
class Setup:
    """Arguments of `Job` that several rows share: some for every run, and some for the runs of one method."""

    every_run: Mapping[str, Any]
    by_method: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def using(self, **settings: Any) -> "Setup":
        return Setup({**self.every_run, **settings}, self.by_method)


def learning_rates(rates: Mapping[str, float]) -> dict[str, dict[str, Any]]:
    """Turn a rate for each method into a `Setup`'s settings by method."""
    return {method: {"lr": rate} for method, rate in rates.items()}


def setup_of(scale: Scale, backbone: str | None = None) -> Setup:
    """Return the settings with which a notebook trains at this scale, so that a study can share its runs."""
    backbone = backbone or scale.backbone
    return Setup({}, {method: scale.settings(method, backbone) for method in CATALOGUE})


class Row:
    """Every arm, on every task, with every seed.

    A row's own settings overrule those of its setup, and an arm's options overrule both. A setting that depends on
    the run, such as the adapters that Fusion mixes, is given as a function of the task and the seed.
    """

    def __init__(
        self, tasks: Sequence[TaskName], arms: Sequence[Arm], seeds: Seeds, setup: Setup, **settings: Any
    ) -> None:
        self.tasks, self.arms, self.seeds, self.setup, self.settings = tasks, arms, seeds, setup, settings

    def jobs(self, seeds: int | None = None) -> list[Job]:
        """Return the row's jobs. `seeds` takes the place of the row's own number of seeds."""
        chosen = self.seeds if isinstance(self.seeds, tuple) else range(seeds or self.seeds)
        return [self.job(arm, task, seed) for task in self.tasks for arm in self.arms for seed in chosen]

    def job(self, arm: Arm, task: TaskName, seed: int) -> Job:
        given = {**self.setup.every_run, **self.setup.by_method.get(arm.method, {}), **self.settings, **arm.options}
        settings = {name: value(task, seed) if callable(value) else value for name, value in given.items()}
        return Job(arm.method, task, label=str(arm), seed=seed, **settings)


# A table is given as a function if it depends on which tasks' rows can be had.
Table = Sequence[Row] | Callable[[], Sequence[Row]]
Study = Mapping[str, Table]  # A study has a table for each scale that it can run at.

LIVE = ("smoke", "quick", "gpu")  # Notebooks train at these scales.


def at_scales(names: Iterable[str], table: Callable[[Scale], Sequence[Row]]) -> dict[str, Table]:
    """Return the same table at each of these scales, with that scale's backbone, sizes and seeds."""
    return {name: table(SCALES[name]) for name in names}
