"""One run of a study. All that goes in and out is a value, so the worker needs no access to the store."""

import tempfile
import threading
from dataclasses import replace
from pathlib import Path

from peftlab.analysis.probes import Recorder
from peftlab.errors import PeftlabError
from peftlab.results.record import Record
from peftlab.training.plan import Plan
from peftlab.training.train import execute_group

Files = dict[str, bytes]  # a checkpoint's folder, by file name

_ONE_AT_A_TIME = threading.Lock()  # threads would share torch's random stream


def work(
    plan: Plan, adapters: dict[str, Files], probes: list[str], keep: set[str], device: str, progress: bool
) -> list[tuple[Record, Files]]:
    """The record of each run of the plan's group, with weights for the ids in `keep`. A failure is a record too."""
    try:
        with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as scratch:
            folders = {
                name: write_files(Path(scratch, str(i)), files) for i, (name, files) in enumerate(adapters.items())
            }
            here = replace(plan, config=plan.config.replace(adapters=folders) if folders else plan.config)
            if here.id != plan.id:
                raise PeftlabError(
                    f"{plan.backbone} or peftlab itself differs on this worker. Install the same on all."
                )
            recorder = Recorder(probes)
            runs = execute_group(here, device, progress, [recorder.watch], [recorder.watch])
            for run in runs:
                run.record.probes = recorder.tables(run)
                if run.record.id in keep:
                    run.save(Path(scratch, run.record.id))
            return [(run.record, read_files(Path(scratch, run.record.id))) for run in runs]
    except Exception as error:
        return [(failure(one, f"{type(error).__name__}: {error}"), {}) for one in plan.group]


def failure(plan: Plan, reason: str) -> Record:
    return Record(id=plan.id, settings=plan.settings, status="failed", error=reason)


def read_files(folder: Path) -> Files:
    return {path.name: path.read_bytes() for path in folder.glob("*")}


def write_files(folder: Path, files: Files) -> Path:
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder
