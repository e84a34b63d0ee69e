"""A job asks for one run of a study. It is resolved into a plan, which fixes every setting of that run."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from peftlab.analysis.probes import PROBES
from peftlab.errors import DataUnavailable, PeftlabError, unknown
from peftlab.methods.fusion_pool import PoolAdapter
from peftlab.results.names import label_of
from peftlab.tasks.load import TASKS, load_task
from peftlab.tasks.task import Sizes, Task
from peftlab.training.plan import Plan, make_plan


class Job:
    """The arguments of `peftlab.train`, a `label` for tables, and `probes`, which are measurements to record.

    Fusion's `adapters` maps names to other jobs, which then run first. From a multi-task job, Fusion
    takes the adapter of the task with that name.
    """

    def __init__(
        self,
        method: Any,
        task: str | Task | Sequence[str | Task],
        *,
        label: str | None = None,
        probes: tuple[str, ...] = (),
        **settings: Any,
    ) -> None:
        for probe in set(probes) - set(PROBES):
            raise unknown("probe", probe, PROBES)
        self.method, self.task, self.label, self.probes = method, task, label, probes
        self.adapters: dict[str, Job] = settings.pop("adapters", {})
        self.settings = settings
        if not isinstance(self.adapters, dict) or not all(isinstance(job, Job) for job in self.adapters.values()):
            raise PeftlabError("In a study, adapters is a dict of names to the jobs that train them.")


def available(tasks: tuple[str, ...]) -> tuple[str, ...]:
    """Return the tasks whose data is available, and warn about the others. Raise an error if fewer than two are."""
    missing = {}
    for task in tasks:
        try:
            load_task(task)
        except DataUnavailable as error:
            missing[task] = error
    if len(tasks) - len(missing) < 2:
        raise next(iter(missing.values()))
    if missing:
        warnings.warn(f"The study goes without {', '.join(missing)}, whose rows cannot be had here.", stacklevel=1)
    return tuple(task for task in tasks if task not in missing)


@dataclass
class Node:
    """A distinct run, however many jobs ask for it."""

    plan: Plan
    needs: dict[str, str]  # This maps each adapter's name to the id of the run that trains it.
    group: list[str]  # These are the ids of the runs that come out of the same training, including this one.
    probes: set[str] = field(default_factory=set)
    labels: list[str] = field(default_factory=list)


def resolve_jobs(jobs: list[Job], **overrides: Any) -> dict[str, Node]:
    """Return the runs by id, each after those that it needs. A wrong setting is refused here, before any training."""
    nodes: dict[str, Node] = {}
    loaded = cache(load_task)

    @cache
    def add(job: Job) -> list[Node]:
        parents = {name: _named(name, add(parent)).plan for name, parent in job.adapters.items()}
        settings, task = job.settings | overrides, job.task
        several = isinstance(task, list | tuple)
        given: Any = task if several else [task]
        if all(isinstance(one, str) and one in TASKS for one in given):
            sizes = Sizes(**{name: settings.pop(name) for name in Sizes.model_fields if name in settings})
            given, settings["seed"] = [loaded(name, **dict(sizes)) for name in given], sizes.seed
        if any(parent.method != "pfeiffer" for parent in parents.values()):
            raise PeftlabError("Fusion mixes 'pfeiffer' adapters. Give it jobs of that method.")
        if parents:
            sized = {name: (p.id, p.settings["options"]["bottleneck"]) for name, p in parents.items()}
            settings["adapters"] = [PoolAdapter(name=name, run=i, bottleneck=m) for name, (i, m) in sized.items()]
        plans = make_plan(job.method, given if several else given[0], **settings).group
        needs, group = {name: parent.id for name, parent in parents.items()}, [plan.id for plan in plans]
        for plan in plans:
            nodes.setdefault(plan.id, Node(plan, needs, group)).probes |= set(job.probes)
        return [nodes[run_id] for run_id in group]

    for job in jobs:
        for node in add(job):
            if (label := job.label or label_of(node.plan.settings)) not in node.labels:
                node.labels.append(label)
    return nodes


def _named(name: str, group: list[Node]) -> Node:
    by_task = {node.plan.task.name: node for node in group}
    if len(group) > 1 and name not in by_task:
        raise unknown("task of the multi-task job", name, by_task)
    return by_task.get(name, group[0])
