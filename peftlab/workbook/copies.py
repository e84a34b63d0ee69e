"""The series' notebooks, copied out of the package for a reader to run and change."""

import json
from pathlib import Path

from peftlab.errors import PeftlabError
from peftlab.files import shipped, write_atomically


def series() -> list[Path]:
    """In reading order: each lesson, then its appendices."""
    return sorted(shipped("notebooks").glob("*.ipynb"))


def _in_json(source: str) -> bytes:
    """The install cell's setting, as it stands in a notebook's file."""
    return json.dumps(f"source = {json.dumps(source)}  #")[1:-1].encode()


def copy_notebooks(folder: Path, overwrite: bool, source: str = "") -> list[Path]:
    """`source` is where the copies' first cell installs peftlab from, on a machine that lacks it."""
    if set(source) & set('"`$\\\n'):  # that cell hands it to a shell, in double quotes
        raise PeftlabError("The source may not hold quotes, backslashes or $. Give a git+URL or a wheel's path.")
    contents = {folder / path.name: path.read_bytes().replace(_in_json(""), _in_json(source)) for path in series()}
    changed = [path.name for path, content in contents.items() if path.exists() and path.read_bytes() != content]
    if changed and not overwrite:
        raise PeftlabError(
            f"{folder} holds another version of {changed[0]}. Name a new folder, or ask to overwrite it."
        )
    for path, content in contents.items():
        write_atomically(path, content)
    return list(contents)
