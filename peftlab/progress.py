"""A progress bar that suits a terminal, a notebook or a log."""

import html
import os
import sys
from typing import Any


class _NotebookLine:
    """One output of a notebook that is rewritten. A widget would leave an error behind in the saved notebook."""

    def __init__(self) -> None:
        from IPython.display import display

        self.output = display({"text/html": ""}, raw=True, display_id=True)

    def write(self, text: str) -> None:
        if line := text.replace("\x1b[A", "").strip("\r\n"):  # The bar ends by writing a line of spaces.
            self.output.update({"text/html": f"<pre>{html.escape(line)}</pre>" if line.strip() else ""}, raw=True)

    def flush(self) -> None:
        pass


def progress_bar(title: str | None, total: int) -> Any:
    """Return a progress bar on standard error, or in a notebook's output.

    It is hidden if `title` is None or if PEFTLAB_PROGRESS=0 is set.
    """
    from tqdm import tqdm

    if title is None or os.environ.get("PEFTLAB_PROGRESS") == "0":
        return tqdm(total=total, disable=True)
    if "ipykernel" in sys.modules:
        return tqdm(total=total, desc=title, leave=False, file=_NotebookLine(), mininterval=0.5, ncols=100, ascii=False)
    live = sys.stderr.isatty()
    return tqdm(total=total, desc=title, leave=False, mininterval=0.2 if live else 30, dynamic_ncols=live)


def note(message: str) -> None:
    """Print a progress message on standard error."""
    print(message, file=sys.stderr, flush=True)
