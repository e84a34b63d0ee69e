"""Where a study's runs are computed: in this process, or on Dask workers."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch

from peftlab.errors import PeftlabError, first_line

MAX_WORKERS = 256  # This is the limit on one machine, where each worker is a process of a gigabyte or more.


class Workers(NamedTuple):
    submit: Callable[..., Future]
    capacity: Callable[[], int]  # This returns how many runs to have under way, since a cluster can grow and shrink.
    local: bool


@contextmanager
def connect(workers: int | None, scheduler: str | None, runs: int) -> Iterator[Workers]:
    """Yield the workers to compute on: this process, a new local cluster, or the cluster at `scheduler`.

    No more workers start than there are `runs`.
    """
    if workers is not None and (scheduler or not 1 <= workers <= MAX_WORKERS):
        raise PeftlabError(f"Give a number of workers from 1 to {MAX_WORKERS}, or a scheduler's address, but not both.")
    if workers is None and not scheduler:
        yield Workers(_run_in_process, lambda: 1, local=True)
        return
    try:
        import distributed
    except ImportError:
        raise PeftlabError("Workers need Dask. Install peftlab with its 'cluster' extra.") from None

    with ExitStack() as stack:
        workers = min(workers or 1, runs)
        address = scheduler or stack.enter_context(distributed.SpecCluster(**local_cluster(workers)))
        try:
            client = stack.enter_context(distributed.Client(address, timeout=15, set_as_default=False))
        except (OSError, ValueError) as error:
            raise PeftlabError(
                f"No Dask scheduler answers at {scheduler} ({first_line(error)}). Check the address."
            ) from None
        submit = client.get_executor(pure=False).submit
        if not scheduler:
            submit = partial(submit, _with_threads, max(1, torch.get_num_threads() // workers))
        yield Workers(submit, lambda: max(1, len(client.nthreads())), local=False)


def local_cluster(workers: int) -> dict[str, Any]:
    """Return the specification of a cluster on the loopback address, whose workers are assigned the GPUs in turn."""
    from distributed import Nanny, Scheduler

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",") if visible else [str(i) for i in range(torch.cuda.device_count())]
    loopback = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}

    def worker(i: int) -> dict[str, Any]:
        env = {"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} if gpus else {}
        options = {"nthreads": 1, "memory_limit": 0, "env": env, "silence_logs": logging.ERROR}
        return {"cls": Nanny, "options": loopback | options}

    return {
        "scheduler": {"cls": Scheduler, "options": loopback},
        "workers": {i: worker(i) for i in range(workers)},
        "silence_logs": logging.ERROR,
    }


def _with_threads(threads: int, function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` with this many torch threads. Dask sets a worker's environment only after torch has read it."""
    torch.set_num_threads(threads)
    return function(*args)


def _run_in_process(function: Callable[..., Any], *args: Any) -> Future:
    future: Future = Future()
    future.set_result(function(*args))
    return future
