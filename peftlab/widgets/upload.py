"""A button that brings a reader's file to where the notebook runs."""

import html
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

import ipywidgets as w

from peftlab.files import PathLike, write_atomically
from peftlab.tasks.own.formats import SUFFIXES


class Upload:
    """Saves each file in `folder`, under a name that no other there has. `path` is the latest, or None."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.path: Path | None = None
        self.button, self.message = w.FileUpload(accept=",".join(SUFFIXES), multiple=False), w.HTML()
        self.button.observe(self._receive, "value")

    def _receive(self, change: Any) -> None:
        files = change["new"]  # a dict by name in ipywidgets 7, and a tuple in 8
        for name, file in files.items() if isinstance(files, dict) else ((file["name"], file) for file in files):
            base = Path(PureWindowsPath(name).name)  # which drops folders written with either slash
            names = (self.folder / f"{base.stem}{f'-{n}' if n > 1 else ''}{base.suffix}" for n in count(1))
            path = next(path for path in names if not path.exists())
            write_atomically(path, bytes(file["content"]))
            self.path, self.message.value = path, f"Saved as {html.escape(str(path))}. Run the cells below."

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(w.HBox([self.button, self.message]))
