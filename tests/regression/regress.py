"""Run the notebooks at smoke scale with `peftlab run --baseline`, two at a time, against baseline.json.

Then run one with its learning rates at zero, to show that this check can fail. --update rewrites the baseline.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from peftlab.files import write_atomically

BASELINE = Path(__file__).with_name("baseline.json")
# The two halves take about equally long.
HALVES = [["00", "01", "03", "04", "01a", "03a"], ["05", "04b", "02", "05b", "02a", "04a"]]


def run(scratch, baseline, *arguments):
    command = [sys.executable, "-m", "peftlab", "run", "--scale", "smoke", "--out", scratch, "--baseline", baseline]
    env = {"PEFTLAB_CACHE": os.environ.get("PEFTLAB_TEST_CACHE", scratch), "OMP_NUM_THREADS": "1"}
    done = subprocess.run([*command, *arguments], env=os.environ | env, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="", flush=True)
    return done


def run_untrained(scratch):
    print("With every learning rate at zero, the key numbers of 04 have to move.", flush=True)
    return run(str(Path(scratch, "untrained")), BASELINE, "04", "-p", "lr_factor", "0")


def main(scratch, update):
    numbers = {path.name.partition("_")[0] for path in Path(__file__).parents[2].glob("notebooks/*.ipynb")}
    assert numbers == {number for half in HALVES for number in half}, "HALVES has to list every notebook"
    baselines = [Path(scratch, f"{n}.json") if update else BASELINE for n in range(len(HALVES))]
    flags = ["--update-baseline"] * update
    with ThreadPoolExecutor(2) as pool:
        done = pool.map(lambda baseline, half: run(scratch, baseline, *half, *flags), baselines, HALVES)
        at_rate_zero = None if update else pool.submit(run_untrained, scratch)
    if any(process.returncode for process in done):
        sys.exit(1)
    if update:
        found = sorted(item for path in baselines for item in json.loads(path.read_bytes()).items())
        return write_atomically(BASELINE, json.dumps(dict(found), indent=1, ensure_ascii=False) + "\n")

    untrained = at_rate_zero.result()
    if untrained.returncode != 1 or "Key numbers have moved" not in untrained.stdout:
        sys.exit("A run with the learning rate at zero was not caught, so the tolerances are too wide.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, "--update" in sys.argv)
