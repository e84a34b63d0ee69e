"""Training through a cache. A run whose record and weights are in the cache is loaded and not trained again."""

from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from peftlab import checkpoint
from peftlab.errors import PeftlabError, TooNew
from peftlab.files import cache_folder
from peftlab.results.record import Record
from peftlab.results.store import Store
from peftlab.speed.at_once.grouping import compatibility, group_sizes, in_halves_if_needed, notify_alone
from peftlab.speed.at_once.stacked import CannotStack
from peftlab.speed.at_once.train import train_at_once
from peftlab.training.history import Diverged
from peftlab.training.load import load
from peftlab.training.plan import Plan
from peftlab.training.run import Run
from peftlab.training.train import train_plan


def _store() -> Store:
    return Store(cache_folder() / "store")


def saved_in(plan: Plan) -> Path:
    return _store().weights(plan.id)


def train_or_reuse(plan: Plan, device: str) -> Run:
    with _store().lock(plan.id):
        if earlier := _finished(plan):
            try:
                run = load(saved_in(plan), device=device)
                run.record, run.task = earlier, plan.task
                return run
            except PeftlabError:  # The weights no longer fit the backbone, so the run is trained again.
                pass
        (run,) = train_plan(plan, device)
        _keep(plan, run)
        return run


def records_of(plans: list[Plan], device: str, at_once: int | None) -> list[Record | Diverged]:
    """Return each plan's record, or a `Diverged` error if its loss was not finite.

    Plans that the cache lacks are trained, and compatible ones are trained together.
    """
    outcomes: dict[str, Record | Diverged] = {}
    alike: dict[Hashable, dict[str, Plan]] = {}
    for plan in plans:
        if record := _finished(plan):
            outcomes[plan.id] = record
        else:
            alike.setdefault(compatibility(plan), {})[plan.id] = plan
    for waiting in (list(by_id.values()) for by_id in alike.values()):
        size = group_sizes(at_once, device)(waiting[0])
        while waiting:
            group = waiting[:size]
            try:
                found = in_halves_if_needed(partial(_train, device=device), group)
            except CannotStack as reason:
                notify_alone(group[0].method, str(reason))
                size = 1
                continue
            outcomes |= {plan.id: outcome for plan, outcome in zip(group, found, strict=True)}
            waiting = waiting[size:]
    return [outcomes[plan.id] for plan in plans]


def all_finished(outcomes: list[Record | Diverged]) -> list[Record]:
    """Return the records, or raise the first error among the outcomes."""
    for outcome in outcomes:
        if isinstance(outcome, Diverged):
            raise outcome
    return [outcome for outcome in outcomes if isinstance(outcome, Record)]


def _train(plans: Sequence[Plan], device: str) -> list[Record | Diverged]:
    if len(plans) == 1:
        try:
            return [train_or_reuse(plans[0], device).record]
        except Diverged as error:
            return [error]
    with ExitStack() as locks:
        # The locks are taken in sorted order, so that two processes cannot deadlock.
        for run_id in sorted(plan.id for plan in plans):
            locks.enter_context(_store().lock(run_id))
        runs = train_at_once(list(plans), device)
        return [_keep(plan, run) if isinstance(run, Run) else run for plan, run in zip(plans, runs, strict=True)]


def _finished(plan: Plan) -> Record | None:
    """Return the cache's record of this run, if its weights are there too and are undamaged."""
    record = _store().get(plan.id)
    try:
        checkpoint.read(saved_in(plan))
    except TooNew:
        raise
    except PeftlabError:
        return None
    return record if record and record.status == "finished" else None


def _keep(plan: Plan, run: Run) -> Record:
    earlier = _store().get(plan.id)
    run.record.probes = (earlier.probes if earlier else {}) | run.record.probes
    run.save(saved_in(plan), overwrite=True)
    _store().put(run.record)
    return run.record
