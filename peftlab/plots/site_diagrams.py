"""Diagrams of the places where a method joins a block: those of an adapter, and those that any method can use."""

from matplotlib.figure import Figure

from peftlab.plots.diagrams import Sheet
from peftlab.plots.theme import GREY, colour, themed


def _end_of_block(sheet: Sheet, y: float, heading: str, formula: str) -> None:
    """Draw the feed-forward sublayer, the sum and the norm along the height y, and an adapter that feeds the sum."""
    sheet.ax.text(0, y + 2, heading, va="center", size=10, weight="bold")
    sheet.text(0.2, y, "x")
    sheet.arrow((0.5, y), (1.8, y))
    sheet.box(2.8, y, "feed-\nforward", h=1.1)
    sheet.text(4.2, y + 0.35, "f")
    sheet.arrow((3.8, y), (12.03, y))
    sheet.arrow((1.1, y), (1.1, y - 1), (12.3, y - 1), (12.3, y - 0.27))
    sheet.box(10.4, y + 1.4, "Adapter\nd → m → d", "pfeiffer", w=2.4, h=1.1)
    sheet.arrow((11.6, y + 1.4), (12.3, y + 1.4), (12.3, y + 0.27), method="pfeiffer")
    sheet.dot(12.3, y)
    sheet.arrow((12.57, y), (13.2, y))
    sheet.box(13.9, y, "norm", w=1.4)
    sheet.arrow((14.6, y), (15.2, y))
    sheet.text(15.3, y, formula, align="left")


@themed
def adapter_diagram() -> Figure:
    """Draw the end of a BERT block with Houlsby's adapter, and with Pfeiffer's."""
    s = Sheet("At the end of a block, the two designs differ in what the adapter reads", 19, 8.2)

    y = 5.9
    _end_of_block(s, y, "Houlsby", "norm(x + f +\nAdapter(f))")
    s.arrow((4.9, y), (4.9, y + 1.4), (9.2, y + 1.4), method="pfeiffer")
    s.text(8.5, y + 1.75, "f")

    y = 1.4
    _end_of_block(s, y, "Pfeiffer", "norm(x + f +\nAdapter(u))")
    s.arrow((4.9, y), (4.9, y + 1.13))
    s.arrow((1.1, y), (1.1, y + 1.4), (4.63, y + 1.4))
    s.dot(4.9, y + 1.4)
    s.arrow((5.17, y + 1.4), (6.2, y + 1.4))
    s.box(6.9, y + 1.4, "norm", w=1.4)
    s.text(6.9, y + 2.2, "the same norm as on the right", GREY)
    s.arrow((7.6, y + 1.4), (9.2, y + 1.4), method="pfeiffer")
    s.text(8.5, y + 1.75, "u")
    return s.figure


@themed
def sites_diagram() -> Figure:
    """Draw the sites of a projection and of the feed-forward sublayer, with the call that puts a function at each."""
    s, shade = Sheet("Where a method's own functions go (in colour)", 19, 8.4), colour("own")

    y = 5.6
    s.text(0, y + 2.3, 'attention.projections["key"], and likewise "query" and "value"', GREY, "left")
    s.text(0.2, y, "h")
    s.arrow((0.5, y), (2.4, y))
    s.box(3.8, y, "the matrix", w=2.8)
    s.arrow((1.3, y), (1.3, y + 1.3), (2.4, y + 1.3), method="own")
    s.box(3.8, y + 1.3, "add(delta)", "own", w=2.8)
    s.arrow((5.2, y + 1.3), (6.3, y + 1.3), (6.3, y + 0.27), method="own")
    s.arrow((5.2, y), (6.03, y))
    s.dot(6.3, y)
    s.arrow((6.57, y), (7.5, y))
    s.box(9.4, y, "change_output(f)", "own", w=3.8)
    s.text(9.4, y - 0.9, "IA³ scales the keys and values here", shade)
    s.arrow((11.3, y), (12.3, y))
    s.text(12.5, y, "to attention", align="left")

    y = 1.4
    s.text(0, y + 2.1, 'sublayers["ffn"]', GREY, "left")
    s.text(0.2, y, "h")
    s.arrow((0.5, y), (1.3, y))
    s.box(2.7, y, "first matrix,\nnon-linearity", w=2.8, h=1.1)
    s.arrow((4.1, y), (4.8, y))
    s.box(6.7, y, "change_hidden(f)", "own", w=3.8)
    s.text(6.7, y - 0.9, "IA³ scales the hidden layer here", shade)
    s.arrow((8.6, y), (9.3, y))
    s.box(10.6, y, "last matrix,\ndropout", w=2.6, h=1.1)
    s.arrow((11.9, y), (16.33, y))
    s.arrow((12.4, y), (12.4, y + 1.4), (12.9, y + 1.4), method="own")
    s.box(14.55, y + 1.4, 'add(delta,\n"after_dropout")', "own", w=3.3, h=1.1)
    s.arrow((16.2, y + 1.4), (16.6, y + 1.4), (16.6, y + 0.27), method="own")
    s.dot(16.6, y)
    s.arrow((16.87, y), (17.5, y))
    s.text(17.6, y, "output", align="left")
    return s.figure
