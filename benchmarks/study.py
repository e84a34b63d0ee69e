"""A study on a GPU: 16 runs of BERT-base at once, against `peft` and `adapters` running them in turn. Needs GLUE."""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd
from scipy.stats import gmean
from speed import BERT, TASKS, WARM_UP, contestants, write_batches

from peftlab.backbones.families import family_of
from peftlab.backbones.loading import load_config
from peftlab.files import write_atomically
from peftlab.training.codecs.base import TruncationNotice
from peftlab.training.device import choose_hardware

OURS = "peftlab-at-once"
PEERS = {"lora": ["peft", "adapters"], "pfeiffer": ["adapters"], "unipelt": ["adapters"]}


def race(options, hardware):
    """A row for each library, method and timed step. In a step, every run trains on a batch of its own."""
    entries = [(library, method) for method in options.only for library in [OURS, *PEERS[method]]]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        batches = Path(scratch, "batches")
        write_batches(options.bert, options.runs * (WARM_UP + options.steps), batches)
        with contestants(entries, options.bert, hardware, batches, str(options.runs)) as trainers:
            for task in TASKS:
                for i in range(0 if task == TASKS[0] else WARM_UP, WARM_UP + options.steps):
                    names = [f"{task}/{i * options.runs + run}" for run in range(options.runs)]
                    for (library, method), train in list(trainers.items())[:: -1 if i % 2 else 1]:
                        measured = train(*names)
                        if i >= WARM_UP:
                            rows.append({"method": method, "library": library, "task": task, "step": i} | measured)
    return pd.DataFrame(rows)


def summary(steps, runs):
    """Run-steps a second, from the median step."""
    lines = ["| Method | Library | " + " | ".join(TASKS) + " | peftlab's speed-up | Peak MB |", "|---" * 7 + "|"]
    rates = runs / steps.groupby(["method", "library", "task"], sort=False).seconds.median().unstack(sort=False)
    for (method, library), rate in rates.iterrows():
        ratio = f"{gmean(rates.loc[method, OURS] / rate):.1f}×" * (library != OURS)
        peak = steps[(steps.method == method) & (steps.library == library)].peak_mb.max()
        cells = [method, library, *(f"{rate[task]:,.0f}" for task in TASKS), ratio, f"{peak:,.0f}"]
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--runs", type=int, default=16)
    parser.add_argument("--steps", type=int, default=4, help="timed steps for each task")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", help="for every library alike")
    parser.add_argument("--bert", default=BERT)
    parser.add_argument("--out", type=Path, default=Path("out/study.csv"), help="every timed step")
    options = parser.parse_args()
    warnings.simplefilter("ignore", TruncationNotice)
    hardware = choose_hardware(options.device, options.precision, family_of(load_config(options.bert)))
    if hardware.device.type != "cuda" and options.device == "auto":
        print("The study's benchmark is left out, as there is no GPU. --device cpu runs it anyway.", file=sys.stderr)
        sys.exit()
    steps = race(options, hardware)
    write_atomically(options.out, steps.round(4).to_csv(index=False))
    print(hardware.describe(), summary(steps, options.runs), sep="\n\n")
