"""Everything that needs a GPU, in order of worth. If it is cut off, the same command goes on where it stopped.

Each step writes a log under --out, and a finished one is not repeated. A study resumes run by run.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TESTS = ("tests/training/test_training.py", "tests/speed/test_at_once.py")  # those with tests marked gpu
LESSONS = ("00", "01", "02", "03", "04", "04b", "05", "05b")  # the appendices train nothing
STUDIES = ("unipelt-base", "adamix-base", "adapterfusion-base", "compacter-base")


def stages(out, workers, rehearse):
    """For each stage, its steps' commands by name."""
    peftlab, device = ["-m", "peftlab"], ["--device", "cpu" if rehearse else "cuda"]
    tiny = ["--only", "lora", "--steps", "1", "--bert", MINILM] * rehearse
    scale = "smoke" if rehearse else "gpu"
    store = ["--store", out / "store", *device, *["--workers", workers] * (workers > 1)]
    if rehearse:  # the real grids are only planned, and a tiny one is trained
        studies = {name: [name, "--scale", "thorough", "--minutes", "1e-9"] for name in STUDIES}
        studies["tiny"] = ["adamix", "--scale", "smoke", "--method", "pfeiffer", "--at-once", "2"]
    else:
        studies = {name: [name, "--scale", "thorough"] for name in STUDIES}
    return {
        "tests": {"tests": ["-m", "pytest", "--quiet", "-m", "gpu", "--numprocesses", workers, *TESTS]},
        "benchmarks": {
            "study": ["benchmarks/study.py", *device, *tiny, *["--runs", "2"] * rehearse, "--out", out / "study.csv"],
            "speed": ["benchmarks/speed.py", *device, *tiny, "--out", out / "speed.csv"],
        },
        "notebooks": {
            f"notebook-{lesson}": [*peftlab, "run", lesson, "--scale", scale, *device, "--out", out / "notebooks"]
            for lesson in (LESSONS[:1] if rehearse else LESSONS)
        },
        "studies": {name: [*peftlab, "study", *arguments, *store] for name, arguments in studies.items()},
    }


def run_step(name, arguments, out, deadline):
    """True if the step is finished, now or before."""
    done, started = out / f"{name}.done", time.monotonic()
    if done.exists() or started >= deadline:
        return done.exists()
    env = {"PEFTLAB_CACHE": str(out / "cache"), "PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1"} | os.environ
    limit = None if math.isinf(deadline) else deadline - started
    with (out / f"{name}.log").open("w") as log:
        try:
            command = [sys.executable, *map(str, arguments)]
            status = subprocess.run(command, cwd=ROOT, env=env, stdout=log, stderr=log, timeout=limit).returncode
            outcome = "finished" if status == 0 else f"failed, see {log.name}"
        except subprocess.TimeoutExpired:
            outcome = "stopped, as the time is up"
    print(f"{name}: {outcome} ({time.monotonic() - started:.0f} s)", flush=True)
    if outcome == "finished":
        done.touch()
    return done.exists()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/gpu"))
    parser.add_argument("--only", nargs="+", choices=["tests", "benchmarks", "notebooks", "studies"])
    parser.add_argument("--workers", type=int, default=1, help="processes that share the GPU; allow 8 GB for each")
    parser.add_argument("--minutes", type=float, default=math.inf)
    parser.add_argument("--rehearse", action="store_true", help="every stage on the CPU, at a tiny size")
    options = parser.parse_args()
    out = (options.out / "rehearsal" if options.rehearse else options.out).resolve()
    out.mkdir(parents=True, exist_ok=True)
    deadline, finished = time.monotonic() + 60 * options.minutes, []
    for stage, steps in stages(out, options.workers, options.rehearse).items():
        if stage in (options.only or [stage]):
            # Only notebooks run side by side: a benchmark needs the GPU alone, and the rest have their own workers.
            with ThreadPoolExecutor(options.workers if stage == "notebooks" else 1) as pool:
                finished += pool.map(lambda step: run_step(*step, out, deadline), steps.items())
    sys.exit(0 if all(finished) else 1)
