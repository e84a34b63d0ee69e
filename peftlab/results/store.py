"""A folder of run records that several processes can share (docs/formats.md)."""

import gzip
import json
import re
import shutil
import warnings
import zlib
from pathlib import Path

from filelock import BaseFileLock, FileLock

from peftlab.errors import PeftlabError, TooNew, first_line, unknown
from peftlab.files import PathLike, shipped, write_atomically
from peftlab.results.joining import Membership
from peftlab.results.names import SCALES, SCALES_BY_DEFAULT
from peftlab.results.record import FORMAT, Record
from peftlab.results.runs import Results


class DamagedRecord(UserWarning):
    """A record could not be read. It counts as missing, so a study runs it again."""


class DamagedStudy(PeftlabError):
    """A study's list of runs could not be read."""


class Store:
    """A folder with each run's record in `runs/ID.json.gz` and its weights in `weights/ID/`.

    `studies/NAME.json` lists the runs of a study with their labels.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        if self.folder.is_file():
            raise PeftlabError(f"{self.folder} is a file. A store is a folder.")

    def get(self, run_id: str) -> Record | None:
        path = self.folder / "runs" / f"{run_id}.json.gz"
        if not path.exists():
            return None
        try:
            fields = json.loads(gzip.decompress(path.read_bytes()))  # gzip's checksum detects flipped bits.
            if fields["format"] <= FORMAT:
                record = Record.model_validate(fields)
                if record.id != run_id:
                    raise ValueError("it is another run's")
                return record
        except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError) as error:
            warnings.warn(
                f"{path} is damaged ({first_line(error)}) and counts as not run.", DamagedRecord, stacklevel=2
            )
            return None
        raise TooNew(path)

    def put(self, record: Record) -> None:
        content = gzip.compress(record.model_dump_json().encode(), mtime=0)
        write_atomically(self.folder / "runs" / f"{record.id}.json.gz", content)

    def weights(self, run_id: str) -> Path:
        return self.folder / "weights" / run_id

    def lock(self, run_id: str) -> BaseFileLock:
        """Return the lock that a process holds while it trains this run. It is released if that process dies."""
        (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "locks" / run_id)

    def sweep(self, run_id: str) -> None:
        """Remove the partial files that a killed writer of this run left. Call this only while holding its lock."""
        for path in self.folder.glob(f"*/.{run_id}*.part"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def put_study(self, name: str, runs: list[tuple[str, str]]) -> None:
        content = {"format": FORMAT, "runs": [{"label": label, "id": run_id} for label, run_id in runs]}
        write_atomically(self._study_path(name), json.dumps(content, indent=0) + "\n")

    def extend_study(self, name: str, runs: list[tuple[str, Record]]) -> int:
        """Add these runs to the study `name`. Only their ids, settings and rows are read.

        An earlier run is dropped from the study if a new one has the same label, task and size but other settings.
        Return how many were dropped. A listed run that has no record yet stays, because another process may be
        training it. `results` leaves such runs out.
        """
        path, membership, new = self._study_path(name), Membership(runs), {record.id for _, record in runs}
        with self.lock(f"study-{name}"):
            try:
                earlier = self.listed(name) if path.exists() else []
            except DamagedStudy:
                earlier = []
            others = [(label, run_id, self.get(run_id)) for label, run_id in earlier if run_id not in new]
            kept = [
                (label, run_id)
                for label, run_id, record in others
                if not record or record.status == "failed" or membership.admits(label, record)
            ]
            listed = [(label, record.id) for label, record in runs] + kept
            if set(listed) != set(earlier) or not kept:  # Running part of a study leaves its order as it is.
                self.put_study(name, listed)
        return len(others) - len(kept)

    def studies(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("studies/*.json"))

    def results(self, study: str | None = None) -> Results:
        """Return the finished runs of one study, under its labels, or those of the whole store."""
        if study is None:
            ids = sorted(path.name.removesuffix(".json.gz") for path in self.folder.glob("runs/*.json.gz"))
            return Results(filter(None, map(self.get, ids)), "Stored")
        return self.labelled(self.listed(study))

    def listed(self, study: str) -> list[tuple[str, str]]:
        """Return the label and id of each of a study's runs, finished or not."""
        if study not in self.studies():
            raise unknown("study", study, self.studies())
        path = self._study_path(study)
        try:
            content = json.loads(path.read_bytes())
            listed = [(run["label"], run["id"]) for run in content["runs"]] if content["format"] <= FORMAT else None
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedStudy(f"{path} is damaged ({first_line(error)}). Run the study again to rewrite it.") from None
        if listed is None:
            raise TooNew(path)
        return listed

    def labelled(self, listed: list[tuple[str, str]]) -> Results:
        """Return the finished runs among these pairs of a label and an id."""
        groups: dict[str, list[Record]] = {}
        for label, run_id in listed:
            groups.setdefault(label, []).extend(filter(None, [self.get(run_id)]))
        return Results(groups, "Stored")

    def _study_path(self, name: str) -> Path:
        if not re.fullmatch(r"\w[\w.+-]*", name):
            raise PeftlabError(f"{name!r} cannot name a study. Use letters, digits, '-' and '_'.")
        return self.folder / "studies" / f"{name}.json"


def shipped_store() -> Store:
    return Store(shipped("data") / "store")


def open_store(folder: PathLike | None) -> Store:
    """Return the user's store, which must hold a study. With no folder, return the store that ships with peftlab."""
    store = shipped_store() if folder is None else Store(folder)
    if folder is not None and not store.studies():
        raise PeftlabError(f"{folder} holds no studies. Name the folder that `peftlab study --store` wrote.")
    return store


def stored(study: str, *, scale: str | None = None, store: PathLike | None = None) -> Results:
    """Return a study's runs from the shipped store or your own, at `scale` or else at the largest scale that has any.

    Runs at the scale "thorough" have to be asked for, unless the study has no others.
    The result is empty if there are none.
    """
    return stored_with_scale(open_store(store), study, scale)[0]


def stored_with_scale(source: Store, study: str, scale: str | None) -> tuple[Results, str | None]:
    """Return the same runs as `stored`, and their scale. The scale of a user's own study is None."""
    if scale not in (None, *SCALES):
        raise unknown("scale", scale, SCALES)
    for size in [scale] if scale else SCALES_BY_DEFAULT:
        name = f"{study}-{size}" if size else study
        if name in source.studies() and (runs := source.results(name)):
            return runs, size
    return Results([], "Stored"), None
