"""A study of 16 runs, at once and in turn, on a BERT so narrow that only the number of operations counts.

That is what limits a GPU at these batch sizes, so this stands in for one on any machine.
"""

import argparse
import contextlib
import io
import tempfile
import time
from pathlib import Path

import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

from peftlab.backbones.loading import load_tokenizer, no_bars
from peftlab.speed.at_once.stepper import StackedStepper
from peftlab.studies import Job, run_study
from peftlab.studies.scales import MINILM
from peftlab.training.stepper import Stepper

OPTIONS = {"pfeiffer": {"bottleneck": 4}, "lora": {"rank": 2}, "unipelt": {"bottleneck": 4, "rank": 2, "hidden": 16}}


def save_narrow_bert(folder):
    tokenizer = load_tokenizer(MINILM)
    shape = {"hidden_size": 16, "intermediate_size": 64, "num_hidden_layers": 12, "num_attention_heads": 2}
    shape["vocab_size"] = len(tokenizer)
    with no_bars():
        transformers.AutoModel.from_config(transformers.BertConfig(**shape)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def study_seconds(method, runs, at_once, **settings):
    """The whole study: loading, training, five validations of 200 rows, 200 test rows, and writing the records."""
    settings |= OPTIONS.get(method, {}) | {"train_size": 480, "test_size": 200, "precision": "fp32"}
    jobs = [Job(method, "toy-sentiment", seed=seed, **settings) for seed in range(runs)]
    with tempfile.TemporaryDirectory() as store, contextlib.redirect_stderr(io.StringIO()):
        started = time.perf_counter()
        report = run_study("benchmark", jobs, store=store, at_once=at_once, device="cpu")
        seconds = time.perf_counter() - started
    assert [record.at_once for _, record in report.results.records] == [at_once] * runs, report.errors
    return seconds


class Counter(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += 1
        return operation(*args, **(kwargs or {}))


def step_operations(method, runs, **settings):
    """Of torch, views among them, in the second step: forward, backward, clipping and AdamW."""
    stepper, counts = StackedStepper if runs > 1 else Stepper, []
    step = stepper.step

    def counted(*arguments):
        with Counter() as counter:
            loss = step(*arguments)
        counts.append(counter.count)
        return loss

    stepper.step = counted
    try:
        study_seconds(method, runs, runs, max_steps=2, evaluations=1, **settings)
    finally:
        stepper.step = step
    return counts[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(OPTIONS))
    parser.add_argument("--runs", type=int, default=16)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--batch-size", type=int, default=16)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print("| Method | In turn | At once | Share | Operations of one run | Of all at once | Ratio |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        shared = {"backbone": Path(scratch), "batch_size": options.batch_size}
        save_narrow_bert(shared["backbone"])
        for method in options.only:
            one, together = (step_operations(method, runs, **shared) for runs in (1, options.runs))
            slow, quick = (
                study_seconds(method, options.runs, at_once, max_steps=options.steps, **shared)
                for at_once in (1, options.runs)
            )
            times = f"{slow:.1f} s | {quick:.1f} s | {quick / slow:.2f}"
            print(f"| {method} | {times} | {one:,} | {together:,} | {together / one:.2f} |", flush=True)
