"""Reading notebooks, and running a few of their cells without a kernel."""

import ast
import contextlib
import io
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat

from peftlab.errors import PeftlabError


def read_notebook(path: Path) -> Any:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, TypeError, KeyError, nbformat.ValidationError):
        raise PeftlabError(f"{path} is not a notebook that Jupyter can open. Check the file.") from None


def has_tag(cell: Any, *tags: str) -> bool:
    return bool(set(tags) & set(cell.metadata.get("tags", [])))


def tagged(notebook: Any, *tags: str) -> list[str]:
    """Return the source of each cell that has one of these tags."""
    return [cell.source for cell in notebook.cells if has_tag(cell, *tags)]


def parse(source: str) -> ast.Module:
    """Parse a cell without IPython's % and ! commands."""
    return ast.parse(re.sub(r"(?m)^([ \t]*)(%%?[a-z]|![^=]).*", r"\1pass", source))


def run_cell(source: str, names: dict[str, Any]) -> Any:
    """Run a cell with these global names, and return the value of its last line if that is an expression."""
    statements = parse(source).body
    last = statements.pop() if statements and isinstance(statements[-1], ast.Expr) else None
    exec(compile(ast.Module(statements, []), "<cell>", "exec"), names)
    return eval(compile(ast.Expression(last.value), "<cell>", "eval"), names) if isinstance(last, ast.Expr) else None


@contextlib.contextmanager
def out_of_sight() -> Iterator[None]:
    """Inside the block, what cells print is dropped, and what they write goes to a temporary folder."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), contextlib.redirect_stdout(io.StringIO()):
        yield
