"""A button that uploads a reader's file to the machine where the notebook runs."""

import html
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

import ipywidgets as w

from peftlab.files import PathLike, write_atomically
from peftlab.userdata.formats import SUFFIXES
from peftlab.widgets import HIDE_DEAD_WIDGETS

# Running a notebook's cells again makes a new button, which must not forget the file.
_LATEST: dict[Path, Path] = {}
HINT = "A file over 10 MB cannot pass through this button. Give its path instead."


class Upload:
    """A button that saves each file in `folder`, under an unused name. `path` is the latest file, or None."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.path = _LATEST.get(self.folder.resolve())
        self.button, self.message = w.FileUpload(accept=",".join(SUFFIXES), multiple=False), w.HTML()
        self.message.value = f"Using {html.escape(self.path.name)}." if self.path else HINT
        self.button.observe(self._receive, "value")

    def _receive(self, change: Any) -> None:
        files = change["new"]  # This is a dict by file name in ipywidgets 7, and a tuple in ipywidgets 8.
        for name, file in files.items() if isinstance(files, dict) else ((file["name"], file) for file in files):
            base = Path(PureWindowsPath(name).name)  # A Windows path drops folders written with either kind of slash.
            names = (self.folder / f"{base.stem}{f'-{n}' if n > 1 else ''}{base.suffix}" for n in count(1))
            path = next(path for path in names if not path.exists())
            write_atomically(path, bytes(file["content"]))
            self.path = _LATEST[self.folder.resolve()] = path
            self.message.value = f"Saved as {html.escape(str(path))}. Run the cells below."

    def _ipython_display_(self) -> None:
        from IPython.display import HTML, display

        display(HTML(HIDE_DEAD_WIDGETS), w.HBox([self.button, self.message]))
