"""Atomic writes, content hashes, and where the files shipped with the package are."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from peftlab.errors import PeftlabError

PathLike = str | os.PathLike[str]


def _scratch_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")


def write_atomically(path: Path, content: bytes | str) -> None:
    """A reader finds the old file or the whole new one, whenever the writer is killed."""
    scratch = _scratch_beside(path)
    try:
        with scratch.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that takes the place of `path` once the block has succeeded."""
    path = path.resolve()
    scratch, old = _scratch_beside(path), _scratch_beside(path)
    scratch.mkdir()
    try:
        yield scratch
        if path.exists():
            path.rename(old)
        scratch.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def check_folder(path: Path, ours: set[str], what: str, overwrite: bool) -> None:
    """Refuse a place where writing a folder would destroy something. `ours` are the files of an earlier `what`."""
    blocker = next((p for p in (path, *path.parents) if p.exists() and not p.is_dir()), None)
    if blocker:
        raise PeftlabError(f"{blocker} is a file. Name a new folder.")
    names = {child.name for child in path.iterdir()} if path.exists() else set()
    if names - ours:
        raise PeftlabError(f"{path} holds files that are not a peftlab {what}. Name a new folder.")
    if names and not overwrite:
        article = "an" if what[0] in "aeiou" else "a"
        raise PeftlabError(f"{path} already holds {article} {what}. Name a new folder, or ask to overwrite it.")


def digest(value: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest_files(paths: list[Path]) -> str:
    """A short hash of the files' contents."""
    hashes = []
    for path in sorted(paths):
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(hashes)


def shipped(name: str) -> Path:
    """The `notebooks` or `data` folder: beside the package in a checkout, inside it in a wheel."""
    package = Path(__file__).parent
    return package.parent / name if (package.parent / "pyproject.toml").exists() else package / "_shipped" / name


def cache_folder() -> Path:
    """Where finished runs and their weights are kept unless the user names a place."""
    return Path(os.environ.get("PEFTLAB_CACHE") or Path.home() / ".cache" / "peftlab")
