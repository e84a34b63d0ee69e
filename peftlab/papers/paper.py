"""What a paper's folder declares, and how the folders are found. Adding a folder adds a paper.

The folder's `__init__.py` defines `PAPER`, and these files define the rest:

- `grids.py` has `STUDIES`, the tables of each study by scale. The main study has the paper's name.
- `claims.py` has `CLAIMS`, a list of comparisons between the studies' arms.
- `figures.py` has `figures(runs)`, which returns the functions that draw its figures, by name.
- `published.py` has `counterpart(label, train_size)`, which names the cells of `data/published/NAME.csv` that
  stand beside one of our runs. A paper without a table of numbers leaves this file out.
"""

import pkgutil
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from peftlab import papers
from peftlab.errors import unknown


@dataclass(frozen=True)
class Paper:
    package: str  # This is the `__name__` of the paper's folder.
    arxiv: str
    on_t5: bool = False  # The paper works on T5, and its notebook then does too where the scale allows.

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]

    def has(self, file: str) -> bool:
        return find_spec(f"{self.package}.{file}") is not None

    def file(self, name: str) -> Any:
        """Import one of the folder's files. Only `grids` needs torch, so none is imported before it is used."""
        return import_module(f"{self.package}.{name}")


def all_papers() -> list[Paper]:
    """Return the papers in the order of their publication."""
    folders = [module.name for module in pkgutil.iter_modules(papers.__path__) if module.ispkg]
    return sorted((import_module(f"{papers.__name__}.{name}").PAPER for name in folders), key=lambda paper: paper.arxiv)


def paper_named(name: str) -> Paper:
    by_name = {paper.name: paper for paper in all_papers()}
    if name not in by_name:
        raise unknown("paper", name, by_name)
    return by_name[name]
