"""Execution of notebooks through papermill. Each is written out without incidental metadata, and also as HTML."""

import ast
import json
import logging
import os
import re
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import nbformat
import papermill
from nbconvert import HTMLExporter
from traitlets.config import Config

from peftlab.errors import PeftlabError, unknown
from peftlab.files import check_writable, digest, write_atomically
from peftlab.results.names import SCALES
from peftlab.widgets import HIDE_DEAD_WIDGETS
from peftlab.workbook.cells import parse, read_notebook, tagged
from peftlab.workbook.copies import series

WIDGET = "application/vnd.jupyter.widget-view+json"
WIDGET_NOTE = "*Run the notebook to use this widget.*"


class NotebookFailed(Exception):
    """A cell raised an exception. The notebook is written out as far as it got."""


def find_notebooks(names: list[str]) -> list[Path]:
    """Find notebooks by path, or the package's by number ("03"), name ("unipelt") or full name. No names means all."""
    known = {key: path for path in series() for key in (path.stem, path.name, *path.stem.split("_", 1))}
    for name in names:
        if name not in known and not (name.endswith(".ipynb") and Path(name).is_file()):
            raise unknown("notebook", name, [path.stem for path in series()])
    return [Path(name) if Path(name).is_file() else known[name] for name in names] or series()


def check_outputs(paths: list[Path], out: Path, overwrite: bool) -> None:
    """Refuse, before anything runs, to write over a notebook that is not an earlier run's untouched output."""
    check_writable(out)
    if len({path.name for path in paths}) < len({path.resolve() for path in paths}):
        raise PeftlabError("Two of these notebooks have one name, and would share their output. Run them apart.")
    for path in paths:
        if (out / path.name).resolve() == path.resolve():
            raise PeftlabError(f"Running into {out} would overwrite {path.name}. Choose another --out.")
        if (out / path.name).exists() and not overwrite and not _is_unedited(out / path.name, path):
            raise PeftlabError(
                f"{out / path.name} has been edited, and running would replace it. "
                "To run that copy, give its path. Otherwise choose another --out, or give --overwrite."
            )


def _is_unedited(output: Path, source: Path) -> bool:
    notebook = read_notebook(output)
    if "peftlab" in notebook.metadata:
        return notebook.metadata.peftlab.get("cells") == _cells_digest(notebook)
    # The first release wrote no digest into its output, but it wrote an HTML page beside the notebook afterwards.
    page = output.with_suffix(".html")
    unmarked_output = page.exists() and page.stat().st_mtime >= output.stat().st_mtime
    return unmarked_output or _cells_digest(notebook) == _cells_digest(read_notebook(source))


def _cells_digest(notebook: Any) -> str:
    return digest([cell.source for cell in notebook.cells])


def parameters_for(path: Path, out: Path, given: dict[str, str]) -> dict[str, Any]:
    """Return `given` as Python values. Refuse a name that the notebook lacks, of which papermill would only warn."""
    if given.get("scale", SCALES[0]) not in SCALES:
        raise unknown("scale", given["scale"], SCALES)
    notebook = read_notebook(path)
    defaults = _defaults(notebook)
    for name in given.keys() - defaults.keys():
        raise unknown(f"parameter of {path.stem}", name, defaults)
    values = {name: _value(text, defaults[name]) for name, text in given.items()}
    # A notebook writes into a folder named after its Lab, so a renamed copy needs its own `out_dir` not to share it.
    named_alike = any(re.search(f"[\"']{re.escape(path.stem)}[\"']", cell.source) for cell in notebook.cells)
    copied = not named_alike and any("Lab(" in cell.source for cell in notebook.cells)
    return ({"out_dir": str(out / path.stem if copied else out)} if "out_dir" in defaults else {}) | values


def _defaults(notebook: Any) -> dict[str, ast.expr | None]:
    """Return the assignments in the cell tagged "parameters"."""
    defaults: dict[str, Any] = {}
    for source in tagged(notebook, "parameters"):
        try:
            statements = parse(source).body
        except SyntaxError as error:
            raise PeftlabError(f"Line {error.lineno} of the parameters cell is not Python. Mend it.") from None
        for statement in statements:
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
                defaults |= {target.id: statement.value for target in targets if isinstance(target, ast.Name)}
    return defaults


def _value(text: str, default: ast.expr | None) -> Any:
    """Parse `text` as a Python literal if it is one.

    Text such as 1.10 is a number only where the default is a number. Otherwise it is a name and stays a string.
    """
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
    if type(value) not in (int, float):
        return value
    if isinstance(default, ast.Constant) and isinstance(default.value, str):
        return text
    could_be_a_name = isinstance(default, ast.Constant) and default.value is None and re.fullmatch(r"[\d._]+", text)
    return text if could_be_a_name and repr(value) != text else value


def run_notebook(path: Path, out: Path, parameters: dict[str, Any]) -> dict[str, Any]:
    """Run a notebook into `out`, and return the key numbers that it recorded."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    error = None
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ):
        executed, recorded = Path(scratch, path.name), Path(scratch, "numbers.json")
        # The kernel inherits these. A progress bar in stored output is only noise.
        os.environ.update(PEFTLAB_PROGRESS="0", HF_HUB_DISABLE_PROGRESS_BARS="1")
        os.environ.update(PEFTLAB_HEADLESS="1", PEFTLAB_NUMBERS=str(recorded))
        # The kernel uses Unix sockets in a private folder, because the default is unencrypted TCP.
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
                # Jupyter interrupts a kernel to shut it down, which the kernel would sometimes log as an error.
                extra_arguments=["--log-level=CRITICAL"],
            )
        except papermill.PapermillExecutionError as failed:
            error = failed
        notebook = tidy(nbformat.read(executed, as_version=4))
        numbers = json.loads(recorded.read_bytes()) if recorded.exists() else {}
    # This shows later whether the notebook was edited.
    notebook.metadata["peftlab"] = {"cells": _cells_digest(notebook)}
    write_atomically(out / path.name, nbformat.writes(notebook) + "\n")
    page, _ = HTMLExporter().from_notebook_node(notebook, resources={"metadata": {"name": path.stem}})
    write_atomically(out / f"{path.stem}.html", page)
    if error:
        reason = re.sub(r"\x1b\[[0-9;]*m", "", error.evalue)
        message = f"{path.stem} stopped in cell {error.exec_count} with {error.ename}: {reason}\nSee {out / path.name}."
        raise (PeftlabError if error.ename == "PeftlabError" else NotebookFailed)(message)
    return {f"{path.stem}: {name}": number for name, number in numbers.items()}


def tidy(notebook: Any) -> Any:
    """Drop timestamps, paths and widget state. Widget state breaks rendering on GitHub."""
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook.metadata = nbformat.from_dict({"kernelspec": kernel, "language_info": {"name": "python"}})
    for cell in notebook.cells:
        cell.metadata = nbformat.from_dict({"tags": cell.metadata.tags} if cell.metadata.get("tags") else {})
        if "outputs" in cell:
            cell.outputs = [
                x for x in cell.outputs if x.get("data", {}).get("text/html") not in ("", HIDE_DEAD_WIDGETS)
            ]
        for output in cell.get("outputs", []):
            if WIDGET in output.get("data", {}):
                output.data = nbformat.from_dict({"text/markdown": WIDGET_NOTE})
    return notebook
