"""The look that every figure shares."""

import inspect
import io
import math
import textwrap
from collections.abc import Callable, Container, Sequence
from functools import cache, wraps
from typing import Any, ParamSpec

import matplotlib
import pandas as pd
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from peftlab.methods.catalogue import CATALOGUE
from peftlab.results.metrics import TITLES

P = ParamSpec("P")

INK, GREY, PALE = "#222222", "#777777", "#e9e9e9"
# Each method has one colour and one marker in every figure. "own" stands for a method that the reader has written.
STYLES = {name: (entry.colour, entry.marker) for name, entry in CATALOGUE.items()}
STYLES |= {"untuned": ("#555555", "h"), "own": ("#EE3377", "*")}
# These styles are for lines and points that stand for something other than a method, such as a task.
CATEGORIES = list(zip(["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"], "o^vsDP", strict=True))
# Dates and versions are left out of the metadata, so that an unchanged figure gives an identical file.
FORMATS: dict[str, Any] = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
LINES = ["solid", "dashed", "dotted", "dashdot"]
THEME: dict[Any, Any] = {
    "font.size": 10, "axes.titlesize": 10.5, "figure.titlesize": 12, "figure.titleweight": "bold",
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": GREY, "axes.axisbelow": True,
    "axes.grid": True, "grid.color": PALE, "legend.frameon": False, "legend.fontsize": 9,
    "figure.facecolor": "white", "axes.facecolor": "white",
    "text.parse_math": False,  # A "$" in a user's text is a dollar sign, not the start of a formula.
}  # fmt: skip


class Picture(Figure):
    """A figure that shows itself in a notebook without pyplot, which would keep it in memory."""

    def _repr_png_(self) -> bytes:
        return png(self)


def colour(method: str) -> str:
    return STYLES.get(method, (GREY, "o"))[0]


def marker(method: str) -> str:
    return STYLES.get(method, (GREY, "o"))[1]


def metric_title(table: Any) -> str:
    metrics = table["metric"].unique() if "metric" in table else []
    return TITLES[metrics[0]] if len(metrics) == 1 else "score"


class _LogTicks(LogLocator):
    """Ticks at the powers of ten. An axis that is too short to hold two of those gets ticks between them too."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        powers = super().tick_values(vmin, vmax)
        if sum(vmin <= power <= vmax for power in powers) >= 2:
            return powers
        return LogLocator(subs=(1, 2, 5), numticks=9).tick_values(vmin, vmax)


def plain_log_ticks(axis: Any, suffix: str = "") -> None:
    axis.set_major_locator(_LogTicks())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}{suffix}"))
    axis.set_minor_formatter(NullFormatter())


def themed(draw: Callable[P, Figure]) -> Callable[P, Figure]:
    @wraps(draw)
    def in_theme(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with matplotlib.rc_context(THEME):
            figure: Any = draw(*args, **kwargs)
        given = inspect.signature(draw).bind(*args, **kwargs).arguments
        # The figure keeps the tables that it was drawn from, so that they can be written out beside it.
        vars(figure).setdefault("plotted", {name: x for name, x in given.items() if isinstance(x, pd.DataFrame)})
        return figure

    return in_theme


def canvas(
    title: str, width: float, height: float, rows: int = 1, columns: int = 1, **kwargs: Any
) -> tuple[Figure, Any]:
    """Return a titled figure, and its axes as a flat array."""
    figure = Picture(figsize=(width, height), layout="constrained")
    figure.suptitle(drawable(title))
    return figure, figure.subplots(rows, columns, squeeze=False, **kwargs).flatten()


def panels(
    title: str, count: int, columns: int, *, width: float, margin: float, row_height: float, **kwargs: Any
) -> tuple[Figure, Any]:
    """Return a titled figure with `count` axes, in as many rows as they need. The sizes are in inches."""
    rows = math.ceil(count / columns)
    figure, axes = canvas(title, width, margin + rows * row_height, rows, columns, **kwargs)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend_beside(ax: Any, *entries: Any, **kwargs: Any) -> None:
    """Put a legend to the right of these axes, where it covers nothing."""
    ax.legend(*entries, loc="center left", bbox_to_anchor=(1, 0.5), **kwargs)


def drawable(text: str) -> str:
    """Write a letter that the font lacks as its code point, where matplotlib would draw an empty box."""
    return "".join(c if c == "\n" or ord(c) in _letters_of_the_font() else f"U+{ord(c):04X} " for c in str(text))


@cache
def _letters_of_the_font() -> Container[int]:
    return font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_charmap()


def stamp(figure: Figure, source: str) -> Figure:
    """Write a caption beneath a figure that says where its numbers come from."""
    lines = "\n".join(textwrap.fill(line, int(figure.get_figwidth() * 15)) for line in source.split("\n"))
    figure.supxlabel(lines, x=0.01, ha="left", fontsize=8, color="#555555", parse_math=False)
    return figure


def png(figure: Figure, dpi: int = 100) -> bytes:
    return render(figure, "png", dpi)


def render(figure: Figure, format: str, dpi: int) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=format, dpi=dpi, metadata=FORMATS[format])
    return buffer.getvalue()


def describe(figure: Figure) -> str:
    """Return a figure's alt text: the title, the axis labels, the legend entries and the source."""
    against = (
        f"{ax.get_ylabel()} against {ax.get_xlabel()}".removeprefix(" against ")
        for ax in figure.axes
        if ax.get_xlabel()
    )
    legends = filter(None, [*figure.legends, *(ax.get_legend() for ax in figure.axes)])
    named = ", ".join(dict.fromkeys(text.get_text() for legend in legends for text in legend.get_texts()))
    parts = [figure.get_suptitle(), "; ".join(dict.fromkeys(against)), named, figure.get_supxlabel()]
    return ". ".join(" ".join(part.split()) for part in parts if part)
