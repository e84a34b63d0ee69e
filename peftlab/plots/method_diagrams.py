"""Diagrams of the matrices inside LoRA and inside attention with a prefix, drawn as grids of their entries."""

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from peftlab.plots.diagrams import Sheet
from peftlab.plots.theme import GREY, PALE, colour, themed

ENTRY = 0.4  # This is the side of the square that stands for one entry of a matrix.


def _matrix(sheet: Sheet, left: float, top: float, rows: int, columns: int, method: str = "") -> None:
    """Draw a matrix in the colour of the method that it belongs to, or in grey if it has none."""
    face, edge = ((colour(method), 0.3), colour(method)) if method else (PALE, GREY)
    for row in range(rows):
        for column in range(columns):
            corner = left + column * ENTRY, top - (row + 1) * ENTRY
            sheet.ax.add_patch(Rectangle(corner, ENTRY, ENTRY, fc=face, ec=edge, lw=0.5, zorder=2))


@themed
def lora_diagram() -> Figure:
    """Draw the two paths of a state through a frozen matrix and LoRA, with a width of 8 and a rank of 2."""
    s = Sheet("LoRA puts two thin matrices beside a square one (d = 8, r = 2)", 19, 9.2)
    middle, frozen, trained = 4.7, 6.9, 2.5
    for left, name in ((0.3, "h"), (18.3, "y")):
        _matrix(s, left, middle + 1.6, 8, 1)
        s.text(left + 0.2, middle + 2, name)

    s.arrow((0.7, middle), (1.8, middle), (1.8, frozen), (6.9, frozen))
    _matrix(s, 6.9, frozen + 1.6, 8, 8)
    s.text(8.5, frozen + 2, "W is frozen: d × d = 64 numbers")
    s.arrow((10.1, frozen), (16.9, frozen), (16.9, middle + 0.27))
    s.text(13.5, frozen + 0.35, "W h")

    s.arrow((1.8, middle), (1.8, trained), (3.2, trained), method="lora")
    _matrix(s, 3.2, trained + 0.4, 2, 8, "lora")
    s.text(4.8, trained - 1.1, "A starts random:\nr × d = 16 numbers")
    s.arrow((6.4, trained), (10.6, trained), method="lora")
    s.text(8.5, trained + 0.6, "A h has only\nr = 2 numbers")
    _matrix(s, 10.6, trained + 1.6, 8, 2, "lora")
    s.text(11, trained - 2.1, "B starts at zero: d × r = 16 numbers")
    s.arrow((11.4, trained), (14, trained), method="lora")
    s.text(12.7, trained + 0.35, "B A h")
    s.box(14.9, trained, "times\nα / r", w=1.8, h=1.1)
    s.arrow((15.8, trained), (16.9, trained), (16.9, middle - 0.27), method="lora")
    s.dot(16.9, middle)
    s.arrow((17.17, middle), (18.3, middle))
    return s.figure


@themed
def prefix_diagram() -> Figure:
    """Draw the attention weights and the values of five tokens with a prefix of two, and their product."""
    s = Sheet("A prefix adds keys and values, but no queries (p = 2, T = 5, d = 8)", 19, 5.4)
    middle = 2.7
    s.text(3.1, middle, "a row for each\ntoken's query", align="right")
    _matrix(s, 3.3, middle + 1, 5, 2, "prefix")
    _matrix(s, 4.1, middle + 1, 5, 5)
    s.text(4.0, middle + 1.7, "on the\nprefix's keys", colour("prefix"), "right")
    s.text(4.25, middle + 1.7, "on the\ntokens' keys", align="left")
    s.text(4.7, 0.5, "attention weights, T × (p + T);\neach row adds up to 1")

    s.text(7, middle, "times")
    _matrix(s, 7.9, middle + 1.4, 2, 8, "prefix")
    _matrix(s, 7.9, middle + 0.6, 5, 8)
    s.text(11.3, middle + 1, "the prefix's", colour("prefix"), "left")
    s.text(11.3, middle - 0.4, "the tokens'", align="left")
    s.text(9.5, 0.5, "values,\n(p + T) × d")

    s.text(14.2, middle, "gives")
    _matrix(s, 15.2, middle + 1, 5, 8)
    s.text(16.8, 0.5, "output, T × d: the same\nshape as with no prefix")
    return s.figure
