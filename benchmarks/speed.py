"""Training speed and peak memory of peftlab, `adapters` and `peft`. Needs GLUE; docs/performance.md has the method."""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import save_file
from scipy.stats import gmean

from peftlab.backbones.families import family_of
from peftlab.backbones.loading import load_config
from peftlab.files import write_atomically
from peftlab.training.codecs.base import TruncationNotice
from peftlab.training.device import DTYPES, choose_hardware
from peftlab.training.plan import make_plan

BERT, T5 = "google-bert/bert-base-uncased", "google-t5/t5-small"
ADAPTERS = os.environ.get("ADAPTERS_FOLDER", str(Path(sys.prefix, "adapters")))  # that library, with its transformers 4
TASKS, BATCH, WARM_UP = ("cola", "mrpc", "rte"), 16, 3
RACES = {  # (library, method) pairs that take turns; the first is the one that the others are compared with
    "pfeiffer": [("peftlab", "pfeiffer"), ("adapters", "pfeiffer")],
    "lora": [("peftlab", "lora"), ("adapters", "lora"), ("peft", "lora")],
    "unipelt": [("peftlab", "unipelt"), ("adapters", "unipelt")],
    "compacter": [("peftlab", "compacter"), ("adapters", "compacter")],
    "fusion": [("peftlab", "fusion-16"), ("adapters", "fusion-16"), ("peftlab", "fusion-2")],
}


def write_batches(backbone, count, path):
    """Randomly drawn batches, padded to their longest row. Returns each one's real input tokens."""
    tensors, tokens = {}, {}
    for task in TASKS:
        plan = make_plan("head", task, backbone=backbone, train_limit=BATCH * count)
        codec = plan.codec()
        examples = itertools.cycle(codec.encode(plan.task.train))
        for i in range(count):
            batch = codec.collate(list(itertools.islice(examples, BATCH)), "cpu")
            tensors |= {f"{task}/{i}/{name}": tensor.contiguous() for name, tensor in batch.items()}
            tokens[task, i] = int(batch["attention_mask"].sum())
    save_file(tensors, path)
    return tokens


@contextmanager
def contestants(entries, backbone, hardware, *arguments):
    """For each library and method, a function that has its process train on the batches with the given names."""

    def start(library, method):
        env = os.environ | ({"PYTHONPATH": ADAPTERS} if library == "adapters" else {})
        command = [sys.executable, Path(__file__).with_name("contestant.py"), library, method, backbone]
        command += [hardware.precision, hardware.device.type, *arguments]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env)

    def train(process, *names):
        if hardware.device.type == "cpu":
            time.sleep(0.05)  # let the last contestant's threads stop spinning
        print(*names, file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    with ExitStack() as stack:
        processes = {entry: stack.enter_context(start(*entry)) for entry in entries}
        for process in processes.values():
            json.loads(process.stdout.readline())  # it is ready
        yield {entry: partial(train, process) for entry, process in processes.items()}


def product_rate(hardware):
    """GFLOP/s of one product of the size of BERT's feed-forward layer."""
    x, w = (torch.randn(n, 768, device=hardware.device, dtype=DTYPES[hardware.precision]) for n in (1024, 3072))
    times = []
    for _ in range(7):
        started = time.perf_counter()
        (x @ w.T)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * 1024 * 768 * 3072 / np.median(times) / 1e9


def race(name, options):
    backbone = options.t5 if name == "compacter" else options.bert
    hardware = choose_hardware(options.device, options.precision, family_of(load_config(backbone)))
    rows = []
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        batches = Path(scratch, "batches")
        tokens = write_batches(backbone, WARM_UP + options.steps, batches)
        steps = stack.enter_context(contestants(RACES[name], backbone, hardware, batches))
        for task in TASKS:
            # The warm-up is at the start, on the cheapest task; after it, no batch is run twice.
            for i in range(0 if task == TASKS[0] else WARM_UP, WARM_UP + options.steps):
                rate = product_rate(hardware)
                for (library, method), step in list(steps.items())[:: -1 if i % 2 else 1]:
                    measured = step(f"{task}/{i}")
                    if i >= WARM_UP:
                        identity = {"race": name, "library": library, "method": method, "task": task, "batch": i}
                        rows.append(identity | measured | {"tokens": tokens[task, i], "gflops": rate})
    return pd.DataFrame(rows), hardware


def summary(steps):
    lines = ["| Method | Library | " + " | ".join(TASKS) + " | peftlab's speed-up | Peak MB | peftlab's share |"]
    lines.append("|---" * 8 + "|")
    steps = steps.assign(rate=steps.tokens / steps.seconds)
    for name, rows in steps.groupby("race", sort=False):
        runs = {entry: rows[(rows.library == entry[0]) & (rows.method == entry[1])] for entry in RACES[name]}
        ours = runs[RACES[name][0]].set_index(["task", "batch"])
        for (library, method), run in runs.items():
            rates = run.groupby("task").rate.quantile([0.5, 0.25, 0.75])
            cells = ["{:,.0f} ({:,.0f}–{:,.0f})".format(*rates[task]) for task in TASKS]
            ratio = gmean((run.set_index(["task", "batch"]).seconds / ours.seconds).groupby("task").median())
            peak, other = run.peak_mb.max(), (library, method) != RACES[name][0]
            cells += [f"{ratio:.2f}×" * other, f"{peak:,.0f}", f"{ours.peak_mb.max() / peak:.2f}×" * other]
            lines.append(f"| {method} | {library} | " + " | ".join(cells) + " |")
    if len(lora := steps.query("race == 'lora' and library == 'peftlab'")):
        # 12d² weights a layer, two operations each, forwards and backwards. The last layer's output
        # and feed-forward matrices (9d²) see one token an example, and the first has no input gradient (3d²).
        flops = 768**2 * (lora.tokens * (4 * (144 - 9) - 2 * 3) + BATCH * 4 * 9)
        share = gmean((flops / lora.seconds / 1e9 / lora.gflops).groupby(lora.task).median())
        lines.append(
            f"\nLoRA's frozen products run at {share:.0%} of the machine's {lora.gflops.median():.0f} GFLOP/s."
        )
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=RACES, default=list(RACES))
    parser.add_argument("--steps", type=int, default=8, help="timed steps for each task")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", help="for every library alike")
    parser.add_argument("--bert", default=BERT)
    parser.add_argument("--t5", default=T5)
    parser.add_argument("--out", type=Path, default=Path("out/speed.csv"), help="every timed step")
    options = parser.parse_args()
    warnings.simplefilter("ignore", TruncationNotice)
    tables = []
    for name in options.only:
        print(f"Timing {name}", file=sys.stderr, flush=True)
        table, hardware = race(name, options)
        tables.append(table)
        write_atomically(options.out, pd.concat(tables).round(4).to_csv(index=False))
    print(hardware.describe(), summary(pd.concat(tables)), sep="\n\n")
