"""Diagrams of where the methods sit in a Transformer block. Frozen parts are grey, and trained parts are coloured."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyBboxPatch

from peftlab.plots.theme import GREY, INK, PALE, canvas, colour, themed

Point = tuple[float, float]


class Sheet:
    def __init__(self, title: str, width: float, height: float) -> None:
        self.figure, (self.ax,) = canvas(title, width * 0.5, height * 0.5 + 0.45)
        self.ax.set(xlim=(0, width), ylim=(0, height), aspect="equal")
        self.ax.axis("off")

    def box(
        self,
        x: float,
        y: float,
        text: str,
        method: str = "",
        w: float = 2,
        h: float = 0.9,
        faint: bool = False,
    ) -> None:
        """Draw a box centred at (x, y), in the colour of the method that trains it, or in grey if it is frozen."""
        face: Any = ("white" if faint else (colour(method), 0.16)) if method else PALE
        shape = (x - w / 2, y - h / 2), w, h
        style = "round,pad=0,rounding_size=0.12"
        self.ax.add_patch(FancyBboxPatch(*shape, boxstyle=style, fc="white", lw=0, zorder=2))
        edge: dict[str, Any] = {"ec": colour(method) if method else GREY, "lw": 1.5 if method and not faint else 0.8}
        self.ax.add_patch(FancyBboxPatch(*shape, boxstyle=style, fc=face, ls=":" if faint else "-", zorder=2, **edge))
        self.text(x, y, text, GREY if faint else INK)

    def dot(self, x: float, y: float, text: str = "+", method: str = "") -> None:
        self.ax.add_patch(Circle((x, y), 0.27, fc=colour(method) if method else "white", ec=INK, lw=0.8, zorder=2))
        self.text(x, y - 0.02, text)

    def text(self, x: float, y: float, text: str, shade: str = INK, align: str = "center") -> None:
        self.ax.text(x, y, text, ha=align, va="center", size=9, color=shade, zorder=3)

    def arrow(self, *points: Point, method: str = "", head: bool = True) -> None:
        shade = colour(method) if method else INK
        self.ax.plot(*zip(*(points[:-1] if head else points), strict=True), color=shade, lw=1, zorder=1)
        if head:
            style = {"arrowstyle": "-|>", "color": shade, "lw": 1, "shrinkA": 0, "shrinkB": 0}
            self.ax.annotate("", points[-1], points[-2], arrowprops=style, zorder=1)


@themed
def block_diagram(*, gated: bool = False) -> Figure:
    """Draw one BERT block with LoRA, a prefix, an adapter and BitFit. With `gated`, draw UniPELT's block instead."""
    s = Sheet(
        "One UniPELT block: three methods behind four gates" if gated else "Where four methods sit in one block",
        19,
        9,
    )
    y = 4.2
    s.text(0.25, y, "h")
    for name, row in {"query": 5.5, "key": y, "value": 2.9}.items():
        s.arrow((0.5, y), (1.1, y), (1.1, row), (1.7, row))
        s.box(2.6, row, name, w=1.8)
        s.arrow((3.5, row), (5.2, row))
    for row, side in ((5.5, 6.8), (2.9, 1.6)):
        s.arrow((1.1, row), (1.1, side), (1.7, side), method="lora")
        s.box(2.6, side, "LoRA\nB A h", "lora", w=1.8)
        s.arrow((3.5, side), (4.3, side), (4.3, row + (0.27 if side > row else -0.27)), method="lora")
        s.dot(4.3, row)
    s.box(6.3, y, "attention", w=2.2, h=3.5)
    s.box(6.3, 7.7, "Prefix: p extra\nkeys and values", "prefix", w=2.9, h=1.1)
    s.arrow((6.3, 7.15), (6.3, 5.95), method="prefix")
    s.arrow((7.4, y), (8.0, y))
    s.box(8.7, y, "add,\nnorm", w=1.4, h=1.1)
    s.arrow((0.75, y), (0.75, 0.6), (8.7, 0.6), (8.7, 3.65))
    s.arrow((9.4, y), (10.4, y))
    s.box(11.3, y, "feed-\nforward", w=1.8, h=1.1)
    s.arrow((12.2, y), (16.03, y))
    s.text(9.72, 4.55, "x")
    s.text(12.55, 4.55, "f")
    s.arrow((12.9, y), (12.9, 5.65))
    s.arrow((10.1, y), (10.1, 6.2), (12.2, 6.2))
    s.box(12.9, 6.2, "add,\nnorm", w=1.4, h=1.1, faint=True)
    s.text(12.9, 7.15, "the last norm, used twice", GREY)
    s.arrow((13.6, 6.2), (15.1, 6.2), method="pfeiffer")
    s.text(14.3, 6.55, "u")
    s.box(16.3, 6.2, "Adapter\nd → m → d", "pfeiffer", w=2.4, h=1.1)
    s.arrow((16.3, 5.65), (16.3, 4.47), method="pfeiffer")
    s.dot(16.3, y)
    s.arrow((16.57, y), (17.0, y))
    s.box(17.7, y, "add,\nnorm", w=1.4, h=1.1)
    s.arrow((9.85, y), (9.85, 2.6), (17.7, 2.6), (17.7, 3.65))
    s.arrow((18.4, y), (19, y))
    if gated:
        for x, row in ((4.3, 6.8), (4.3, 1.6), (6.3, 6.65), (16.3, 5.15)):
            s.dot(x, row, "G", "unipelt")
        for x, row, state in ((4.1, 7.45, "h"), (5.3, 1.6, "h"), (7.3, 6.65, "h"), (15.3, 5.15, "u")):
            s.text(x, row, f"× G({state})")
        s.dot(10.4, 1.3, "G", "unipelt")
        s.text(
            10.9,
            1.3,
            "multiplies a part's output by a number in (0, 1),\nwhich it computes from h or from u",
            align="left",
        )
    else:
        biases = (
            (3.5, 5.95),
            (3.5, 4.65),
            (3.5, 3.35),
            (7.4, 5.95),
            (9.4, 4.75),
            (12.2, 4.75),
            (18.4, 4.75),
            (10.4, 1.3),
        )
        s.ax.scatter(*zip(*biases, strict=True), marker="P", s=70, color=colour("bitfit"), zorder=4)
        s.text(
            10.9,
            1.3,
            "BitFit adds nothing: it trains the biases\nthat the frozen layers already have",
            align="left",
        )
    s.text(18.9, 8.2, "grey is frozen, colour is trained", GREY, "right")
    return s.figure


@themed
def decoder_diagram() -> Figure:
    """Draw one block of SmolLM2, a decoder like Llama, with the seven matrices that LoRA can change."""
    s = Sheet("One block of SmolLM2 has seven matrices", 19, 9.6)
    for y, name, output in ((6.9, "h", "x"), (2.2, "x", "to the\nnext block")):
        s.text(0.3, y, name)
        s.arrow((0.6, y), (1.6, y))
        s.box(2.3, y, "norm", w=1.4)
        s.arrow((14.9, y), (15.83, y))
        s.dot(16.1, y)
        s.arrow((16.37, y), (17.1, y))
        s.text(17.25, y, output, align="left")
        s.arrow((1, y), (1, y - 2), (16.1, y - 2), (16.1, y - 0.27))

    for name, y, heads in (("q_proj", 8.1, 9), ("k_proj", 6.9, 3), ("v_proj", 5.7, 3)):
        s.arrow((3, 6.9), (3.5, 6.9), (3.5, y), (4.1, y))
        s.box(5.1, y, f"{name}\n{heads} heads", "lora", h=1)
        s.arrow((6.1, y), (9.8, y))
        if name != "v_proj":
            s.box(7.9, y, "rotate", w=1.8)
    s.box(11, 6.9, "attention,\nnever to\nlater tokens", w=2.4, h=3.2)
    s.arrow((12.2, 6.9), (12.9, 6.9))
    s.box(13.9, 6.9, "o_proj", "lora")

    for name, y, side in (("gate_proj", 3.1, 0.27), ("up_proj", 1.3, -0.27)):
        s.arrow((3, 2.2), (3.5, 2.2), (3.5, y), (4.1, y))
        s.box(5.1, y, name, "lora")
        s.arrow((6.1, y), (11, y), (11, 2.2 + side))
    s.box(7.9, 3.1, "SiLU", w=1.8)
    s.dot(11, 2.2, "•")
    s.arrow((11.27, 2.2), (12.7, 2.2))
    s.box(13.8, 2.2, "down_proj", "lora", w=2.2)
    s.text(0.1, 9.1, "The attention sublayer", GREY, "left")
    s.text(0.1, 4.1, "The feed-forward sublayer", GREY, "left")
    return s.figure
