"""Run notebooks through papermill, and write them out clean, with HTML beside them."""

import ast
import logging
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbconvert import HTMLExporter
from traitlets.config import Config

from peftlab.errors import PeftlabError, unknown
from peftlab.files import write_atomically
from peftlab.results.names import SCALES
from peftlab.workbook.copies import series

WIDGET = "application/vnd.jupyter.widget-view+json"
WIDGET_NOTE = "*Run the notebook to use this widget.*"


class NotebookFailed(Exception):
    """A cell raised. The notebook is written out as far as it got."""


def find_notebooks(names: list[str]) -> list[Path]:
    """Paths, or the series' notebooks by number ("03"), by name ("unipelt") or in full. None means all."""
    known = {key: path for path in series() for key in (path.stem, path.name, *path.stem.split("_", 1))}
    for name in names:
        if name not in known and not (name.endswith(".ipynb") and Path(name).is_file()):
            raise unknown("notebook", name, [path.stem for path in series()])
    return [Path(name) if Path(name).is_file() else known[name] for name in names] or series()


def parameters_for(path: Path, out: Path, given: dict[str, str]) -> dict[str, Any]:
    """`given` as Python values. papermill would only warn of a name that the notebook does not have."""
    if (out / path.name).resolve() == path.resolve():
        raise PeftlabError(f"Running into {out} would overwrite {path.name}. Choose another --out.")
    if given.get("scale", SCALES[0]) not in SCALES:
        raise unknown("scale", given["scale"], SCALES)
    try:
        declared = papermill.inspect_notebook(str(path))
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise PeftlabError(f"{path} is not a notebook that Jupyter can open. Check the file.") from None
    for name in given.keys() - declared.keys():
        raise unknown(f"parameter of {path.stem}", name, declared)
    values = {name: _literal(text) for name, text in given.items()}
    return ({"out_dir": str(out)} if "out_dir" in declared else {}) | values


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def run_notebook(path: Path, out: Path, parameters: dict[str, Any]) -> None:
    os.environ["PEFTLAB_PROGRESS"] = "0"  # the kernel inherits it; a stored progress bar is only noise
    logging.getLogger("papermill").setLevel(logging.ERROR)
    error = None
    with tempfile.TemporaryDirectory() as scratch:
        executed = Path(scratch, path.name)
        # Unix sockets in a private folder, where the default is unencrypted TCP.
        sockets = {"transport": "ipc", "ip": f"{scratch}/kernel"} if os.name == "posix" else {}
        try:
            papermill.execute_notebook(
                path,
                executed,
                parameters,
                kernel_name="python3",
                progress_bar=os.isatty(2),
                request_save_on_cell_execute=False,
                config=Config({"KernelManager": sockets}),
            )
        except papermill.PapermillExecutionError as failed:
            error = failed
        notebook = tidy(nbformat.read(executed, as_version=4))
    write_atomically(out / path.name, nbformat.writes(notebook) + "\n")
    page, _ = HTMLExporter().from_notebook_node(notebook, resources={"metadata": {"name": path.stem}})
    write_atomically(out / f"{path.stem}.html", page)
    if error:
        reason = re.sub(r"\x1b\[[0-9;]*m", "", error.evalue)
        message = f"{path.stem} stopped in cell {error.exec_count} with {error.ename}: {reason}\nSee {out / path.name}."
        raise (PeftlabError if error.ename == "PeftlabError" else NotebookFailed)(message)


def tidy(notebook: Any) -> Any:
    """Drop timestamps, paths and widget state, which breaks rendering on GitHub."""
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook.metadata = nbformat.from_dict({"kernelspec": kernel, "language_info": {"name": "python"}})
    for cell in notebook.cells:
        cell.metadata = nbformat.from_dict({"tags": cell.metadata.tags} if cell.metadata.get("tags") else {})
        for output in cell.get("outputs", []):
            if WIDGET in output.get("data", {}):
                output.data = nbformat.from_dict({"text/markdown": WIDGET_NOTE})
    return notebook
