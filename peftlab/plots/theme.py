"""The look that every figure shares."""

import io
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from peftlab.results.metrics import TITLES

P = ParamSpec("P")

INK, GREY, PALE = "#222222", "#777777", "#e9e9e9"
# From the colour-blind-safe sets of Okabe and Ito and of Paul Tol. Relatives share a hue and differ in marker.
STYLES = {
    "full": (INK, "s"), "head": ("#999999", "X"), "bitfit": ("#999933", "P"),
    "pfeiffer": ("#0072B2", "o"), "houlsby": ("#56B4E9", "o"), "fusion": ("#332288", "D"),
    "lora": ("#D55E00", "^"), "prefix": ("#009E73", "v"),
    "phm": ("#CC79A7", "p"), "compacter": ("#AA4499", "D"), "compacter++": ("#882255", "d"),
    "unipelt": ("#E69F00", "h"), "unipelt-ap": ("#B8860B", "H"), "adamix": ("#117733", "D"),
    "adamix-lora": ("#44AA99", "d"), "norms": ("#DDCC77", "*"), "adapterdrop": ("#88CCEE", "<"),
    "lowrank-adapter": ("#6699CC", ">"), "prompt": ("#44AA99", "v"), "said": ("#661100", "8"),
    "untuned": ("#555555", "_"),
    "own": ("#EE3377", "*"),  # a method of the reader's
}  # fmt: skip
# For lines and points that stand for something else than a method, such as a task.
CATEGORIES = list(zip(["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"], "o^vsDP", strict=True))
# With no date or version in it, a figure that has not changed is the same file.
FORMATS: dict[str, Any] = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
LINES = ["-", "--", ":", "-."]
THEME: dict[Any, Any] = {
    "font.size": 10, "axes.titlesize": 10.5, "figure.titlesize": 12, "figure.titleweight": "bold",
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": GREY, "axes.axisbelow": True,
    "axes.grid": True, "grid.color": PALE, "legend.frameon": False, "legend.fontsize": 9,
    "figure.facecolor": "white", "axes.facecolor": "white",
    "text.parse_math": False,  # a "$" in someone's text is a dollar sign
}  # fmt: skip


class Picture(Figure):
    """A figure that shows itself in a notebook without pyplot, which would keep it alive."""

    def _repr_png_(self) -> bytes:
        return png(self)


def colour(method: str) -> str:
    return STYLES.get(method, (GREY, "o"))[0]


def marker(method: str) -> str:
    return STYLES.get(method, (GREY, "o"))[1]


def metric_title(table: Any) -> str:
    metrics = table["metric"].unique() if "metric" in table else []
    return TITLES[metrics[0]] if len(metrics) == 1 else "score"


def plain_log_ticks(axis: Any, suffix: str = "") -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}{suffix}"))
    axis.set_minor_formatter(NullFormatter())


def themed(draw: Callable[P, Figure]) -> Callable[P, Figure]:
    @wraps(draw)
    def in_theme(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with matplotlib.rc_context(THEME):
            return draw(*args, **kwargs)

    return in_theme


def canvas(
    title: str, width: float, height: float, rows: int = 1, columns: int = 1, **kwargs: Any
) -> tuple[Figure, Any]:
    """A titled figure and its axes, as a flat array."""
    figure = Picture(figsize=(width, height), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False, **kwargs).flatten()


def stamp(figure: Figure, source: str) -> Figure:
    """Write where a figure's numbers come from beneath it."""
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
    """Alt text: the title, what the axes measure, what the legends name, and the source."""
    against = (
        f"{ax.get_ylabel()} against {ax.get_xlabel()}".removeprefix(" against ")
        for ax in figure.axes
        if ax.get_xlabel()
    )
    legends = filter(None, [*figure.legends, *(ax.get_legend() for ax in figure.axes)])
    named = ", ".join(dict.fromkeys(text.get_text() for legend in legends for text in legend.get_texts()))
    parts = [figure.get_suptitle(), "; ".join(dict.fromkeys(against)), named, figure.get_supxlabel()]
    return ". ".join(" ".join(part.split()) for part in parts if part)
