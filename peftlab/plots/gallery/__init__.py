"""Every figure that stored runs can give, with no model and no network. A file for each paper says which."""

from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from peftlab.errors import PeftlabError, unknown
from peftlab.files import PathLike, write_atomically
from peftlab.plots.effects import verdicts
from peftlab.plots.gallery import adamix, adapterfusion, compacter, unipelt
from peftlab.plots.gallery.shelf import Drawing, MissingRuns, Shelf
from peftlab.plots.theme import FORMATS, render, stamp
from peftlab.results.verdicts import claims

PAPERS = {"adapterfusion": adapterfusion, "compacter": compacter, "unipelt": unipelt, "adamix": adamix}


def _verdicts(shelf: Shelf) -> tuple[Figure, str]:
    table, caption = claims(shelf.paper, scale=shelf.scale, store=shelf.store), shelf.runs.caption
    backbones = dict.fromkeys(runs.split(" · ")[1] for runs in table["runs"] if runs)
    others = ", ".join(name for name in backbones if name not in caption)
    return verdicts(table), caption + (f". Some rows: {others}" if others else "")


def _drawings(shelf: Shelf) -> dict[str, Drawing]:
    own = PAPERS[shelf.paper].figures(shelf) | {"verdicts": _verdicts}
    return {f"{shelf.paper}-{name}": drawing for name, drawing in own.items()}


def stored_figure(name: str, *, scale: str | None = None, store: PathLike | None = None) -> Figure:
    """One of the figures that `redraw` writes, such as "unipelt-table-1", with its source beneath it."""
    paper = name.partition("-")[0]
    if paper not in PAPERS:
        raise unknown("paper", paper, PAPERS)
    shelf = Shelf(paper, scale, store)
    if not shelf.runs:
        raise MissingRuns(f"There are no stored runs of {paper} there. Run `peftlab study {paper}` first.")
    drawings = _drawings(shelf)
    if name not in drawings:
        raise unknown("figure", name, drawings)
    return stamp(*drawings[name](shelf))


def redraw(
    out: PathLike, *, scale: str | None = None, store: PathLike | None = None, format: str = "png"
) -> list[Path]:
    """Write `PAPER-NAME.png` (or "pdf" or "svg") into `out` for every figure whose runs are stored."""
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    pictures = {}
    for shelf in map(partial(Shelf, scale=scale, store=store), PAPERS):
        for name, draw in _drawings(shelf).items() if shelf.runs else ():
            try:
                pictures[Path(out, f"{name}.{format}")] = render(stamp(*draw(shelf)), format, dpi=120)
            except MissingRuns:  # a smaller scale leaves the side studies out
                continue
    if not pictures:
        raise PeftlabError("No paper has stored runs there at that scale. Run `peftlab study NAME --scale S` first.")
    for path, content in pictures.items():
        write_atomically(path, content)
    return list(pictures)
