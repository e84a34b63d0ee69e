"""Training speed and peak memory of LoRA on all the matrices of SmolLM2-135M, in peftlab and in `peft`. Needs E2E."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from safetensors.torch import save_file
from speed import WARM_UP, contestants

from peftlab.backbones.families import family_of
from peftlab.backbones.loading import load_config
from peftlab.files import write_atomically
from peftlab.training.device import choose_hardware
from peftlab.training.plan import make_plan

LIBRARIES, BATCH = ("peftlab", "peft"), 8


def write_batches(backbone, count, path):
    """Write batches whose loss is on the reply alone, and return the real tokens of each."""
    plan = make_plan("lora", "e2e", backbone=backbone, train_limit=BATCH * count)
    codec = plan.codec()
    examples = codec.encode(plan.task.train)
    batches = [codec.collate(examples[i * BATCH : (i + 1) * BATCH], "cpu") for i in range(count)]
    save_file({f"{i}/{name}": x.contiguous() for i, batch in enumerate(batches) for name, x in batch.items()}, path)
    return [int(batch["attention_mask"].sum()) for batch in batches]


def race(options, hardware):
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        batches = Path(scratch, "batches")
        tokens = write_batches(options.backbone, WARM_UP + options.steps, batches)
        with contestants([(library, "decoder") for library in LIBRARIES], options.backbone, hardware, batches) as steps:
            for i, count in enumerate(tokens):
                for (library, _), step in list(steps.items())[:: -1 if i % 2 else 1]:
                    rows.append({"library": library, "batch": i, "tokens": count} | step(str(i)))
    return pd.DataFrame(rows).query("batch >= @WARM_UP")


def summary(steps):
    lines = ["| Library | Tokens a second | peftlab's speed-up | Peak MB |", "|---" * 4 + "|"]
    seconds = steps.pivot_table("seconds", "batch", "library")
    for library, rows in steps.groupby("library", sort=False):
        rate = "{:,.0f} ({:,.0f}–{:,.0f})".format(*(rows.tokens / rows.seconds).quantile([0.5, 0.25, 0.75]))
        ratio = f"{(seconds[library] / seconds.peftlab).median():.2f}×" * (library != "peftlab")
        lines.append(f"| {library} | {rate} | {ratio} | {rows.peak_mb.max():,.0f} |")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=16, help="timed steps")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", help="for both libraries alike")
    parser.add_argument("--backbone", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--out", type=Path, default=Path("out/decoder.csv"), help="every timed step")
    options = parser.parse_args()
    hardware = choose_hardware(options.device, options.precision, family_of(load_config(options.backbone)))
    steps = race(options, hardware)
    write_atomically(options.out, steps.round(4).to_csv(index=False))
    print(hardware.describe(), summary(steps), sep="\n\n")
