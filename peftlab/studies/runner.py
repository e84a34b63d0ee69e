"""The study runner, which trains those of a list of jobs that a store does not hold yet."""

import math
import time
from collections.abc import Callable, Hashable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field

import pandas as pd
from filelock import BaseFileLock, Timeout

from peftlab import checkpoint
from peftlab.analysis.probes import PROBES
from peftlab.errors import PeftlabError, first_line
from peftlab.files import PathLike, atomic_folder, cache_folder, newest, refuse_newer
from peftlab.progress import note
from peftlab.results.record import Record
from peftlab.results.runs import Results
from peftlab.results.store import Store, shipped_store
from peftlab.speed.at_once.grouping import check_at_once, compatibility, group_sizes, notify_alone
from peftlab.speed.at_once.stacked import CannotStack
from peftlab.studies.cluster import Workers, connect
from peftlab.studies.estimate import estimate_seconds
from peftlab.studies.job import Job, Node, resolve_jobs
from peftlab.studies.worker import Files, Order, Outcome, failure, read_files, work, write_files
from peftlab.training.device import choose_device
from peftlab.training.plan import Plan
from peftlab.training.recording import blank_record


@dataclass
class Report:
    """What a study did. `planned` = `reused` + `ran` + `failed` + `left`, except in a dry run."""

    planned: int
    reused: int = 0
    ran: int = 0
    failed: int = 0
    errors: dict[str, str] = field(default_factory=dict)  # The keys are run ids.
    results: Results | None = field(default=None, repr=False)
    # A dry run lists its runs here, with `estimated_seconds`.
    plan: pd.DataFrame | None = field(default=None, repr=False)
    left: int = 0  # These runs were not started, because the time was up.


def run_study(
    name: str,
    jobs: list[Job],
    *,
    store: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    dry_run: bool = False,
    keep_weights: bool = False,
    at_once: int | None = None,
    minutes: float | None = None,
) -> Report:
    """Run `jobs` into `store`, reusing finished runs. With no store, use the cache and reuse peftlab's own runs too.

    `workers` starts a local Dask cluster and `scheduler` joins one. Weights are kept for the runs that
    others need, or with `keep_weights` for all. Up to `at_once` compatible runs train together: by default
    as many as fit on a GPU, and one elsewhere. After `minutes`, what is under way finishes and nothing more starts.
    """
    check_at_once(at_once)
    if minutes is not None and not minutes > 0:
        raise PeftlabError(f"minutes={minutes!r} is not valid. Give a number above zero.")
    deadline = time.monotonic() + 60 * (minutes or math.inf)
    if not scheduler:
        choose_device(device)
    nodes = resolve_jobs(jobs, **({} if precision == "auto" else {"precision": precision}))
    own = Store(cache_folder() / "store" if store is None else store)
    study = _Study(nodes, own, shipped_store() if store is None else None, keep_weights)
    if dry_run:
        plan = estimate_seconds(nodes, set(study.todo), device)
        return Report(len(nodes), reused=study.report.reused, plan=plan)

    listed = [(label, blank_record(node.plan)) for node in nodes.values() for label in node.labels]
    if replaced := own.extend_study(name, listed):
        note(f"{replaced} earlier runs of {name} had other settings under the same labels. These take their place.")
    study.copy_shipped_records()
    if study.todo:
        with connect(workers, scheduler, len(study.todo)) as pool:
            # This machine's GPU says nothing about those of a cluster.
            study.run(
                pool,
                device,
                group_sizes(at_once or (1 if scheduler else None), device, min(workers or 1, len(study.todo))),
                deadline,
            )
    study.report.results = own.labelled([(label, record.id) for label, record in listed])
    return study.report


class _Study:
    def __init__(self, nodes: dict[str, Node], store: Store, shipped: Store | None, keep_weights: bool) -> None:
        self.nodes, self.store = nodes, store
        self.keep = (
            set(nodes) if keep_weights else {run_id for node in nodes.values() for run_id in node.needs.values()}
        )
        self.weights_needed = set(nodes) if keep_weights else set()
        self.from_shipped: list[Record] = []
        self.todo: list[str] = []
        for run_id in reversed(nodes):  # Dependent runs come first, since only an unfinished run needs others' weights.
            if self._finished(run_id, store):
                continue
            if shipped and (record := self._finished(run_id, shipped)):
                self.from_shipped.append(record)
                continue
            self.todo.insert(0, run_id)
            self.weights_needed |= set(nodes[run_id].needs.values())
        # One seed runs after another, so a study that is stopped early can already compare all its methods.
        self.todo.sort(key=lambda run_id: nodes[run_id].plan.settings["seed"])
        self.report = Report(len(nodes), reused=len(nodes) - len(self.todo))
        self.kinds = {run_id: self._kind(run_id) for run_id in self.todo}  # Runs of the same kind can train together.
        self.sizes: dict[Hashable, int] = {}  # This is the group size for each kind.
        self.running: dict[Future, list[str]] = {}
        self.locks: dict[str, BaseFileLock] = {}
        self.notified: set[str] = set()  # These methods have had their notice that they train one run at a time.

    def copy_shipped_records(self) -> None:
        for record in self.from_shipped:
            self.store.put(record)

    def run(self, pool: Workers, device: str, size_for: Callable[[Plan], int], deadline: float) -> None:
        try:
            while self.running or (self.todo and time.monotonic() < deadline):
                while len(self.running) < pool.capacity() and time.monotonic() < deadline:
                    if not (group := self._next_group(size_for)):
                        break
                    self.running[pool.submit(work, list(map(self._order, group)), device, pool.local)] = group
                if self.todo and not self.running:
                    time.sleep(0.5)  # Another process has locked every run that could start.
                for future in wait(self.running, timeout=2, return_when=FIRST_COMPLETED).done:
                    self._collect(future, self.running.pop(future))
        finally:
            for lock in self.locks.values():
                lock.release()
        self.report.left = len(self.todo)

    def _kind(self, run_id: str) -> Hashable:
        node = self.nodes[run_id]
        if node.plan.together or any(PROBES[name].timed for name in node.probes):
            return run_id
        # Adapters from multi-task training come with their own fine-tuned backbone.
        tuned = {self.nodes[parent].group[0] for parent in node.needs.values() if self.nodes[parent].plan.together}
        return compatibility(node.plan), frozenset(tuned)

    def _next_group(self, size_for: Callable[[Plan], int]) -> list[str]:
        """Lock and return the first run that can start, and others that can train together with it."""
        unfinished = {*self.todo, *self.locks}
        ready = [run_id for run_id in self.todo if not unfinished & set(self.nodes[run_id].needs.values())]
        first = next(filter(self._claim, ready), None)
        if first is None:
            return []
        plan, group = self.nodes[first].plan, [first]
        alike = [run_id for run_id in ready if run_id in self.todo and self.kinds[run_id] == self.kinds[first]]
        if plan.together and size_for(plan) > 1:
            self._notify(f"{plan.method}, multi-task", "each step draws its own task")
        if alike and self.kinds[first] not in self.sizes:
            self.sizes[self.kinds[first]] = size_for(plan)
        # Runs of the same task come first, since batches of similar length need less padding.
        for run_id in sorted(alike, key=lambda other: self.nodes[other].plan.task.name != plan.task.name):
            if len(group) < self.sizes[self.kinds[first]] and self._claim(run_id):
                group.append(run_id)
        return group

    def _claim(self, run_id: str) -> bool:
        """Lock a run and take it off the list, if no other process has it. Return True if it still needs training."""
        node = self.nodes[run_id]
        lock = self.store.lock(node.group[0])
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return False
        self.locks[run_id] = lock
        self.todo.remove(run_id)
        self.store.sweep(run_id)
        if self._finished(run_id, self.store):  # Another process has finished it in the meantime.
            self.report.reused += 1
        elif lost := [name for name, parent in node.needs.items() if parent in self.report.errors]:
            self._finish(failure(node.plan, f"The adapter {lost[0]!r} that it needs failed."), {})
        else:
            return True
        self.locks.pop(run_id).release()
        return False

    def _order(self, run_id: str) -> Order:
        node = self.nodes[run_id]
        earlier = filter(None, map(self.store.get, node.group))
        probes = sorted(node.probes.union(*(record.probes for record in earlier)) & PROBES.keys())
        adapters = {name: read_files(self.store.weights(parent)) for name, parent in node.needs.items()}
        return Order(node.plan, adapters, probes, self.keep & set(node.group))

    def _collect(self, future: Future, group: list[str]) -> None:
        error = future.exception()  # There is one if, for example, a run has killed several workers.
        outcomes: list[Outcome] | CannotStack
        if error and len(group) == 1:
            outcomes = [(failure(self.nodes[group[0]].plan, repr(error)), {})]
        else:
            outcomes = CannotStack(first_line(error)) if error else future.result()
        if isinstance(outcomes, CannotStack):
            self._notify(self.nodes[group[0]].plan.method, str(outcomes))
            kind = self.kinds[group[0]]
            self.kinds |= {run_id: run_id for run_id, other in self.kinds.items() if other == kind}
            self.todo[:0], outcomes = group, []
        for record, weights in outcomes:
            if record.id in self.todo:  # This is another task of the same multi-task training.
                self.todo.remove(record.id)
            elif record.id not in group:
                self.report.reused -= 1
            self._finish(record, weights)
        for run_id in group:
            self.locks.pop(run_id).release()

    def _notify(self, method: str, reason: str) -> None:
        if method not in self.notified:
            self.notified.add(method)
            notify_alone(method, reason)

    def _finish(self, record: Record, weights: Files) -> None:
        if weights:  # The weights are written before the record, so that a finished record always has them.
            with atomic_folder(self.store.weights(record.id)) as scratch:
                write_files(scratch, weights)
        earlier = self.store.get(record.id)
        if record.status == "finished" or not earlier or earlier.status == "failed":
            self.store.put(record)  # A failed retraining must not overwrite a finished record.
        report, settings = self.report, record.settings
        if record.error:
            report.failed, report.errors[record.id] = report.failed + 1, record.error
            outcome = f"failed: {first_line(Exception(record.error))}"
        else:
            report.ran += 1
            score = f"{record.metric} {record.score:.1f}"
            if len(record.predictions) == 1:  # A pilot is tested on a single row, whose score says nothing.
                score = f"validation score {record.validation_score:.1f}"
            outcome = f"{score} in {record.seconds:.0f} s"
        done = report.reused + report.ran + report.failed
        title = next(iter(self.nodes[record.id].labels), settings["method"])
        note(f"[{done}/{report.planned}] {title} on {settings['task']}, seed {settings['seed']}: {outcome}")

    def _finished(self, run_id: str, store: Store) -> Record | None:
        record = store.get(run_id)
        if run_id in self.keep:
            refuse_newer(newest(store.weights(run_id), checkpoint.DESCRIPTION), checkpoint.FORMAT)
        if not record or record.status != "finished" or not self.nodes[run_id].probes <= set(record.probes):
            return None
        if run_id in self.weights_needed:
            try:
                checkpoint.read(store.weights(run_id))
            except PeftlabError:
                return None
        return record
