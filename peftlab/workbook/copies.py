"""Copies of the package's notebooks, for a reader to run and change."""

import json
from pathlib import Path

from peftlab.errors import PeftlabError
from peftlab.files import shipped, write_atomically


def series() -> list[Path]:
    """Return the notebooks in reading order: each lesson, then its appendices."""
    return sorted(shipped("notebooks").glob("*.ipynb"))


def _in_json(source: str) -> bytes:
    """Return the install cell's `install_from = ...` line as it is encoded in a notebook's JSON file."""
    return json.dumps(f"install_from = {json.dumps(source)}  #")[1:-1].encode()


def _for_students(content: bytes) -> bytes:
    """Return a notebook without its solutions and its outputs."""
    notebook = json.loads(content)
    notebook["cells"] = [cell for cell in notebook["cells"] if "solution" not in cell["metadata"].get("tags", [])]
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell |= {"outputs": [], "execution_count": None}
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode() + b"\n"


def copy_notebooks(folder: Path, overwrite: bool, source: str = "", student: bool = False) -> list[Path]:
    """Copy the notebooks into `folder`. Where peftlab is missing, their first cell installs it from `source`."""
    if set(source) & set('"`$\\\n'):  # That cell passes the source to a shell, in double quotes.
        raise PeftlabError("The source may not hold quotes, backslashes or $. Give a git+URL or a wheel's path.")
    contents = {folder / path.name: path.read_bytes().replace(_in_json(""), _in_json(source)) for path in series()}
    contents = {path: _for_students(content) if student else content for path, content in contents.items()}
    changed = [path.name for path, content in contents.items() if path.exists() and path.read_bytes() != content]
    if changed and not overwrite:
        raise PeftlabError(
            f"{folder} holds another version of {changed[0]}. Name a new folder, or ask to overwrite it."
        )
    for path, content in contents.items():
        write_atomically(path, content)
    return list(contents)
