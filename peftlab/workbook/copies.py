"""The series' notebooks, copied out of the package for a reader to run and change."""

from pathlib import Path

from peftlab.errors import PeftlabError
from peftlab.files import shipped, write_atomically


def series() -> list[Path]:
    """In reading order: each lesson, then its appendices."""
    return sorted(shipped("notebooks").glob("*.ipynb"))


def copy_notebooks(folder: Path, overwrite: bool) -> list[Path]:
    contents = {folder / path.name: path.read_bytes() for path in series()}
    changed = [path.name for path, content in contents.items() if path.exists() and path.read_bytes() != content]
    if changed and not overwrite:
        raise PeftlabError(
            f"{folder} holds another version of {changed[0]}. Name a new folder, or ask to overwrite it."
        )
    for path, content in contents.items():
        write_atomically(path, content)
    return list(contents)
