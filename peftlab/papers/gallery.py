"""Every figure that stored runs can give, with no model and no network."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from matplotlib.figure import Figure

from peftlab.errors import PeftlabError, unknown
from peftlab.files import PathLike, check_writable, write_atomically
from peftlab.papers.figure_data import csv_files, latex_table
from peftlab.papers.paper import all_papers, paper_named
from peftlab.papers.paper_runs import Drawing, Drawn, MissingRuns, PaperRuns
from peftlab.papers.rule_figures import FIGURES_OF_THE_RULES
from peftlab.papers.shared_figures import all_verdicts
from peftlab.plots.theme import FORMATS, render, stamp

BESIDE_THOROUGH = "-reference"  # Where a thorough figure takes a name, the one that had it gets this suffix.


def drawings_of(stored: PaperRuns) -> dict[str, Drawing]:
    own = paper_named(stored.paper).file("figures").figures(stored) | {"verdicts": all_verdicts}
    own |= FIGURES_OF_THE_RULES if stored.scale == "thorough" else {}
    return {f"{stored.paper}-{name}": drawing for name, drawing in own.items()}


def stamped(drawn: Drawn) -> Figure:
    return stamp(drawn.figure, drawn.source or drawn.runs.caption)


def stored_figure(name: str, *, scale: str | None = None, store: PathLike | None = None) -> Figure:
    """Return one of the figures that `redraw` writes, such as "unipelt-table-1", with its source beneath it."""
    paper = paper_named(name.partition("-")[0]).name
    stored = PaperRuns(paper, scale, store)
    if not stored.main:
        raise MissingRuns(f"There are no stored runs of {paper} there. Run `peftlab study {paper}` first.")
    drawings = drawings_of(stored)
    if name not in drawings:
        raise unknown("figure", name, drawings)
    return stamped(drawings[name](stored))


def _at_scale(scale: str | None, store: PathLike | None, names: Collection[str] | None) -> Iterator[tuple[str, Drawn]]:
    """Yield each figure whose runs are stored, or only those named."""
    for paper in all_papers():
        if names is None or any(name.startswith(f"{paper.name}-") for name in names):
            stored = PaperRuns(paper.name, scale, store)
            for name, draw in drawings_of(stored).items() if stored.main else ():
                with suppress(MissingRuns):  # A smaller scale leaves the further studies out.
                    yield from [(name, draw(stored))] if names is None or name in names else []


def draw_all(
    scale: str | None, store: PathLike | None, names: Collection[str] = (), thorough_first: bool = False
) -> dict[str, Drawn]:
    """Return the figures by name. With `thorough_first`, one that the thorough runs can give is drawn from those."""
    wanted = {name.removesuffix(BESIDE_THOROUGH) for name in names} or None
    found = dict(_at_scale(scale, store, wanted))
    for name, drawn in _at_scale("thorough", store, wanted) if thorough_first and scale is None else ():
        if name in found and found[name].runs.records != drawn.runs.records:
            found[name + BESIDE_THOROUGH] = found[name]
        found[name] = drawn
    for name in set(names) - found.keys():
        raise unknown("stored figure", name, draw_all(scale, store, thorough_first=thorough_first))
    if not found:
        raise PeftlabError("No paper has stored runs there at that scale. Run `peftlab study NAME --scale S` first.")
    return {name: drawn for name, drawn in found.items() if not names or name in names}


def redraw(
    out: PathLike,
    *,
    scale: str | None = None,
    store: PathLike | None = None,
    format: str = "png",
    names: Collection[str] = (),
    csv: bool = False,
    latex: bool = False,
    thorough_first: bool = False,
) -> list[Path]:
    """Write `PAPER-NAME.png` (or "pdf" or "svg") into `out`, for the figures in `names` or else for all.

    With `csv`, the plotted numbers and the ids of their runs are written too. With `latex`, so is each table.
    """
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    check_writable(Path(out))
    files: dict[str, bytes | str] = {}
    for name, drawn in draw_all(scale, store, [names] if isinstance(names, str) else names, thorough_first).items():
        files[f"{name}.{format}"] = render(stamped(drawn), format, dpi=120)
        if csv:
            files |= {f"{name}{suffix}.csv": content for suffix, content in csv_files(drawn).items()}
        if latex and hasattr(drawn.figure, "cells"):
            files[f"{name}.tex"] = latex_table(drawn)
    for name, content in files.items():
        write_atomically(Path(out, name), content)
    return [Path(out, name) for name in files]
