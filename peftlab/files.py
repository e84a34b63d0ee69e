"""Atomic writes, content hashes, and the location of the files that ship with the package."""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from peftlab.errors import PeftlabError, TooNew

PathLike = str | os.PathLike[str]

COMMITTED = ".peftlab-new"  # This subfolder holds a folder's complete new files while they are being moved into place.
NOT_CONTENT = (".peftlab-", "lost+found", ".DS_Store")  # Names with these prefixes do not count as a folder's content.


def _scratch_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write a file so that a reader finds the old file or the whole new one, even if the writer is killed.

    An existing file keeps its permissions.
    """
    path = path.resolve()
    scratch = _scratch_beside(path)
    try:
        with scratch.open("wb") as file:
            if path.exists():
                shutil.copymode(path, scratch)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder whose files replace those in `path` once the `with` block has succeeded.

    An existing folder stays where it is, since it may be a mount point or someone's working directory. A single rename
    first turns the new files into its subfolder `COMMITTED`. If the process is killed, `newest` therefore finds either
    all the old files or all the new ones.
    """
    path = path.resolve()
    in_place = path.exists()
    if in_place:
        _move_committed_files(path)  # Finish the work of an earlier writer that was killed.
        for abandoned in path.glob(".peftlab-*.part"):
            shutil.rmtree(abandoned)
    scratch = _scratch_beside(path / "peftlab-files" if in_place else path)
    scratch.mkdir()
    try:
        yield scratch
        new = {child.name for child in scratch.iterdir()}
        for name in new & _names_in(path):
            shutil.copymode(path / name, scratch / name)
        scratch.rename(path / COMMITTED if in_place else path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    for name in _names_in(path) - new:
        (path / name).unlink()
    _move_committed_files(path)


def newest(folder: Path, name: str) -> Path:
    """Return the path of the newest version of a file in a folder that `atomic_folder` wrote."""
    return folder / COMMITTED / name if (folder / COMMITTED / name).exists() else folder / name


def _move_committed_files(folder: Path) -> None:
    if (folder / COMMITTED).is_dir():
        for file in list((folder / COMMITTED).iterdir()):
            file.replace(folder / file.name)
        (folder / COMMITTED).rmdir()


def _names_in(folder: Path) -> set[str]:
    return {child.name for child in folder.glob("*") if not child.name.startswith(NOT_CONTENT)}


def check_folder(path: Path, ours: set[str], what: str, overwrite: bool) -> None:
    """Refuse a path where writing a folder would fail or destroy something.

    `what` names the kind of folder, such as "checkpoint", and `ours` holds the file names that such a folder has.
    """
    check_writable(path)
    names = _names_in(path) | _names_in(path / COMMITTED)
    if names - ours:
        raise PeftlabError(f"{path} holds files that are not a peftlab {what}. Name a new folder.")
    if names and not overwrite:
        article = "an" if what[0] in "aeiou" else "a"
        raise PeftlabError(f"{path} already holds {article} {what}. Name a new folder, or ask to overwrite it.")


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be written or created, before the work whose results it will hold.

    The only reliable check is to try writing a file.
    """
    try:
        nearest = next(place for place in (folder.resolve(), *folder.resolve().parents) if place.exists())
        if not nearest.is_dir():
            raise PeftlabError(f"{nearest} is a file. Name a new folder.")
        tempfile.TemporaryFile(dir=nearest, prefix=".peftlab-").close()
    except OSError as error:
        raise PeftlabError(f"Cannot write in {folder} ({error.strerror}). Name another folder.") from None


def refuse_newer(path: Path, known_format: int) -> None:
    """Raise an error if this JSON file states a newer format version. A missing or damaged file passes."""
    try:
        newer = json.loads(path.read_bytes())["format"] > known_format
    except (OSError, ValueError, KeyError, TypeError):
        return
    if newer:
        raise TooNew(path)


def digest(value: Any) -> str:
    """Return a short, stable hash of any value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest_files(paths: list[Path]) -> str:
    """Return a short hash of the files' contents."""
    hashes = []
    for path in sorted(paths):
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(hashes)


def shipped(name: str) -> Path:
    """Return the `notebooks` or `data` folder, which is beside the package in a checkout and inside it in a wheel."""
    package = Path(__file__).parent
    return package.parent / name if (package.parent / "pyproject.toml").exists() else package / "_shipped" / name


def cache_folder() -> Path:
    """Return the folder in which finished runs and their weights are kept, unless the user names another."""
    return Path(os.environ.get("PEFTLAB_CACHE") or Path.home() / ".cache" / "peftlab")
