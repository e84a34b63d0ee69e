"""The training that a worker does for a study. Inputs and outputs are passed by value, so it needs no store."""

import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from peftlab import checkpoint
from peftlab.analysis.probes import Recorder
from peftlab.errors import PeftlabError
from peftlab.files import newest
from peftlab.results.record import Record
from peftlab.speed.at_once.grouping import in_halves_if_needed
from peftlab.speed.at_once.stacked import CannotStack
from peftlab.speed.at_once.train import train_at_once
from peftlab.training.plan import Plan
from peftlab.training.run import Run
from peftlab.training.train import train_plan

Files = dict[str, bytes]  # These are the contents of a checkpoint's folder, by file name.
Outcome = tuple[Record, Files]

_ONE_AT_A_TIME = threading.Lock()  # Threads that trained at the same time would share torch's random generator.


class Order(NamedTuple):
    """What a worker needs for one run, or for the runs of one multi-task training."""

    plan: Plan
    adapters: dict[str, Files]  # These are the checkpoints of the adapters that Fusion mixes.
    probes: list[str]
    keep: set[str]  # These are the ids of the runs whose weights are to be returned.


def work(orders: list[Order], device: str, progress: bool) -> list[Outcome] | CannotStack:
    """Train the orders together, and return each run's record with its weights. A failed run has a record too.

    The result is `CannotStack` if the orders cannot train together and have to be sent one at a time.
    """
    with _ONE_AT_A_TIME:
        try:
            return in_halves_if_needed(partial(_train, device=device, progress=progress), orders)
        except CannotStack as reason:
            return CannotStack(str(reason))  # A new error has no traceback, which would keep tensors in memory.
        except Exception as error:
            return [failed for order in orders for failed in _failures(order, error)]


def _train(orders: Sequence[Order], device: str, progress: bool) -> list[Outcome]:
    if len(orders) == 1:
        return _train_alone(orders[0], device, progress)
    plans = [_with_adapters(order) for order in orders]
    recorders = {order.plan.id: Recorder(order.probes) for order in orders}
    runs = train_at_once(plans, device, progress, lambda run, step: recorders[run.record.id].watch(run, step))
    outcomes = []
    for order, run in zip(orders, runs, strict=True):
        try:
            if isinstance(run, Exception):
                raise run
            outcomes.append(_outcome(run, recorders[run.record.id], order.keep))
        except Exception as error:
            outcomes += _failures(order, error)
    return outcomes


def _train_alone(order: Order, device: str, progress: bool) -> list[Outcome]:
    try:
        recorder = Recorder(order.probes)
        runs = train_plan(_with_adapters(order), device, progress, [recorder.watch], [recorder.watch])
        return [_outcome(run, recorder, order.keep) for run in runs]
    except Exception as error:
        return _failures(order, error)


def _with_adapters(order: Order) -> Plan:
    """Return the order's plan, with the weights of the adapters that Fusion mixes loaded into it."""
    plan = order.plan
    with tempfile.TemporaryDirectory() as scratch:
        folders = {
            name: write_files(Path(scratch, str(i)), files) for i, (name, files) in enumerate(order.adapters.items())
        }
        here = replace(plan, config=plan.config.replace(adapters=folders) if folders else plan.config)
    if here.id != plan.id:
        raise PeftlabError(f"{plan.backbone} or peftlab itself differs on this worker. Install the same on all.")
    return here


def _outcome(run: Run, recorder: Recorder, keep: set[str]) -> Outcome:
    run.record.probes |= recorder.tables(run)
    if run.record.id not in keep:
        return run.record, {}
    with tempfile.TemporaryDirectory() as scratch:
        run.save(Path(scratch, "run"))
        return run.record, read_files(Path(scratch, "run"))


def _failures(order: Order, error: Exception) -> list[Outcome]:
    return [(failure(plan, f"{type(error).__name__}: {error}"), {}) for plan in order.plan.group]


def failure(plan: Plan, reason: str) -> Record:
    return Record(id=plan.id, settings=plan.settings, status="failed", error=reason)


def read_files(folder: Path) -> Files:
    return {name: newest(folder, name).read_bytes() for name in (checkpoint.DESCRIPTION, checkpoint.WEIGHTS)}


def write_files(folder: Path, files: Files) -> Path:
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder
