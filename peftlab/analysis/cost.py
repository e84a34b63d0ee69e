"""The time and memory that a method needs for training, measured in a separate process.

A shared process would distort the result: it reuses memory that an earlier model freed, and its peak never falls.
"""

import json
import subprocess
import sys
import time
from statistics import median
from typing import Any

import pandas as pd
import psutil
import torch

from peftlab.backbones.loading import load_model
from peftlab.errors import PeftlabError
from peftlab.tasks.task import TaskInfo
from peftlab.training.attach import attach
from peftlab.training.codecs import choose_codec
from peftlab.training.device import Hardware
from peftlab.training.recipe import Recipe
from peftlab.training.run import Run
from peftlab.training.stepper import Stepper

STEPS = 3  # The first step is left out of the timing.


def training_cost(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """Measure the cost of training on one batch of `rows`, and return it as a table with one row.

    `step_seconds` is the time of a step, and `memory_mb` is the peak memory that loading and training added.
    """
    request = {
        "settings": run.record.settings,
        "info": run.info.model_dump(),
        "examples": run.codec.encode(rows[: run.codec.recipe.batch_size]),
        "hardware": [str(run.hardware.device), run.hardware.precision, torch.get_num_threads()],
    }
    done = subprocess.run([sys.executable, "-m", __name__], input=json.dumps(request), capture_output=True, text=True)
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise PeftlabError(f"Measuring the cost failed ({reason}). Try a smaller batch_size.")
    return pd.DataFrame([json.loads(done.stdout.splitlines()[-1])])


def _measure(
    settings: dict[str, Any], info: dict[str, Any], examples: list[Any], hardware: list[Any]
) -> dict[str, Any]:
    where, recipe = Hardware(torch.device(hardware[0]), hardware[1]), Recipe(**settings["recipe"])
    torch.set_num_threads(hardware[2])
    codec = choose_codec(TaskInfo(**info), settings["backbone"], recipe)
    before = 0 if where.device.type == "cuda" else psutil.Process().memory_info().rss
    model = load_model(settings["backbone"], codec.outputs)
    where.place(attach(model, settings["method"], fast=settings["fast"], **settings["options"]))
    stepper, batch = Stepper(model.train(), recipe, where, STEPS), codec.collate(examples, where.device)
    seconds = []
    for _ in range(STEPS):
        started = time.perf_counter()
        stepper.step([batch]).item()
        seconds.append(time.perf_counter() - started)
    return {"step_seconds": median(seconds[1:]), "memory_mb": (_peak_bytes(where.device) - before) / 2**20}


def _peak_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # On Linux, getrusage would start from the parent process's peak.
        with open("/proc/self/status") as status:
            return 1024 * next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    print(json.dumps(_measure(**json.load(sys.stdin))))
