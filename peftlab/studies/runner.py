"""Runs whatever a store still lacks of a list of jobs."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from filelock import BaseFileLock, Timeout

from peftlab import checkpoint
from peftlab.errors import PeftlabError, first_line
from peftlab.files import PathLike, atomic_folder, cache_folder
from peftlab.progress import note
from peftlab.results.record import Record
from peftlab.results.runs import Results
from peftlab.results.store import Store, shipped_store
from peftlab.studies.cluster import Workers, connect
from peftlab.studies.estimate import estimate_seconds
from peftlab.studies.job import Job, Node, resolve_jobs
from peftlab.studies.worker import Files, failure, read_files, work, write_files
from peftlab.training.device import choose_device


@dataclass
class Report:
    """What a study did. `planned` = `reused` + `ran` + `failed`, except in a dry run."""

    planned: int
    reused: int = 0
    ran: int = 0
    failed: int = 0
    errors: dict[str, str] = field(default_factory=dict)  # by run id
    results: Results | None = field(default=None, repr=False)
    plan: pd.DataFrame | None = field(default=None, repr=False)  # of a dry run, with `estimated_seconds`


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
) -> Report:
    """Run `jobs` into `store`, reusing finished runs. Without a store: into the cache, reusing shipped runs too.

    `workers` starts a local Dask cluster and `scheduler` joins one. Weights are kept for the runs that
    others need, or with `keep_weights` for all.
    """
    if not scheduler:
        choose_device(device)
    nodes = resolve_jobs(jobs, **({} if precision == "auto" else {"precision": precision}))
    own = Store(cache_folder() / "store" if store is None else store)
    study = _Study(nodes, own, shipped_store() if store is None else None, keep_weights)
    if dry_run:
        plan = estimate_seconds(nodes, set(study.todo), device)
        return Report(len(nodes), reused=study.report.reused, plan=plan)

    own.put_study(name, [(label, run_id) for run_id, node in nodes.items() for label in node.labels])
    study.copy_shipped_records()
    if study.todo:
        with connect(workers, scheduler) as pool:
            study.run(pool, device)
    study.report.results = own.results(name)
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
        for run_id in reversed(nodes):  # dependents first: only an unfinished run needs others' weights
            if self._finished(run_id, store):
                continue
            if shipped and (record := self._finished(run_id, shipped)):
                self.from_shipped.append(record)
                continue
            self.todo.insert(0, run_id)
            self.weights_needed |= set(nodes[run_id].needs.values())
        self.report = Report(len(nodes), reused=len(nodes) - len(self.todo))

    def copy_shipped_records(self) -> None:
        for record in self.from_shipped:
            self.store.put(record)

    def run(self, pool: Workers, device: str) -> None:
        running: dict[Future, str] = {}
        locks: dict[str, BaseFileLock] = {}
        try:
            while self.todo or running:
                for run_id in list(self.todo):
                    unfinished = {*self.todo, *running.values()}
                    if len(running) >= pool.capacity():
                        break
                    if not unfinished & set(self.nodes[run_id].needs.values()) and self._claim(run_id, locks):
                        if future := self._start(run_id, pool.submit, device, pool.local):
                            running[future] = run_id
                        else:
                            locks.pop(run_id).release()
                if self.todo and not running:
                    time.sleep(0.5)  # another process holds all that could start
                for future in wait(running, timeout=2, return_when=FIRST_COMPLETED).done:
                    run_id = running.pop(future)
                    error = future.exception()  # as when a run has killed several workers
                    outcomes = [(failure(self.nodes[run_id].plan, repr(error)), {})] if error else future.result()
                    for record, weights in outcomes:
                        if record.id in self.todo:  # trained together with this one
                            self.todo.remove(record.id)
                        elif record.id != run_id:
                            self.report.reused -= 1
                        self._finish(record, weights)
                    locks.pop(run_id).release()
        finally:
            for lock in locks.values():
                lock.release()

    def _claim(self, run_id: str, locks: dict[str, BaseFileLock]) -> bool:
        lock = self.store.lock(self.nodes[run_id].group[0])
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return False
        locks[run_id] = lock
        self.todo.remove(run_id)
        self.store.sweep(run_id)
        return True

    def _start(self, run_id: str, submit: Callable[..., Future], device: str, progress: bool) -> Any:
        node = self.nodes[run_id]
        if self._finished(run_id, self.store):  # by another process, meanwhile
            self.report.reused += 1
            return None
        if lost := [name for name, parent in node.needs.items() if parent in self.report.errors]:
            return self._finish(failure(node.plan, f"The adapter {lost[0]!r} that it needs failed."), {})
        earlier = filter(None, map(self.store.get, node.group))
        probes = sorted(node.probes.union(*(record.probes for record in earlier)))
        adapters = {name: read_files(self.store.weights(parent)) for name, parent in node.needs.items()}
        return submit(work, node.plan, adapters, probes, self.keep & set(node.group), device, progress)

    def _finish(self, record: Record, weights: Files) -> None:
        if weights:  # before the record, so that a finished record has its weights
            with atomic_folder(self.store.weights(record.id)) as scratch:
                write_files(scratch, weights)
        earlier = self.store.get(record.id)
        if record.status == "finished" or not earlier or earlier.status == "failed":
            self.store.put(record)  # a failed retraining must not destroy a finished record
        report, settings = self.report, record.settings
        if record.error:
            report.failed, report.errors[record.id] = report.failed + 1, record.error
            outcome = f"failed: {first_line(Exception(record.error))}"
        else:
            report.ran += 1
            outcome = f"{record.metric} {record.score:.1f} in {record.seconds:.0f} s"
        done = report.reused + report.ran + report.failed
        title = next(iter(self.nodes[record.id].labels), settings["method"])
        note(f"[{done}/{report.planned}] {title} on {settings['task']}, seed {settings['seed']}: {outcome}")

    def _finished(self, run_id: str, store: Store) -> Record | None:
        record = store.get(run_id)
        if not record or record.status != "finished" or not self.nodes[run_id].probes <= set(record.probes):
            return None
        if run_id in self.weights_needed:
            try:
                checkpoint.read(store.weights(run_id))
            except PeftlabError:
                return None
        return record
