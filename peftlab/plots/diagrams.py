"""Diagrams of where the methods sit. Grey is frozen and colour is trained."""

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
        """Centred at (x, y): frozen, or in the colour of the method that trains it."""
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
    """One BERT block with LoRA, a prefix, an adapter and BitFit; or, `gated`, as UniPELT has it."""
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
    s.text(9.85, 4.55, "x")
    s.text(12.55, 4.55, "f")
    s.arrow((12.9, y), (12.9, 6.2), (13.4, 6.2), method="pfeiffer")
    s.text(12.75, 5.6, "u = norm(x + f)", colour("pfeiffer"), "right")
    s.box(14.6, 6.2, "Adapter\nd → m → d", "pfeiffer", w=2.4, h=1.1)
    s.arrow((15.8, 6.2), (16.3, 6.2), (16.3, 4.47), method="pfeiffer")
    s.dot(16.3, y)
    s.arrow((16.57, y), (17.0, y))
    s.box(17.7, y, "add,\nnorm", w=1.4, h=1.1)
    s.arrow((9.85, y), (9.85, 2.6), (17.7, 2.6), (17.7, 3.65))
    s.arrow((18.4, y), (19, y))
    if gated:
        for x, row in ((4.3, 6.8), (4.3, 1.6), (6.3, 6.65), (16.3, 5.4)):
            s.dot(x, row, "G", "unipelt")
        s.dot(10.4, 1.3, "G", "unipelt")
        s.text(
            10.9,
            1.3,
            "multiplies its branch by a number in (0, 1),\ncomputed from that branch's input",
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
def fusion_diagram() -> Figure:
    """One token's way through a Fusion layer."""
    s = Sheet("A Fusion layer: one token chooses among frozen adapters", 18, 7.6)
    s.text(0.6, 3.9, "token\nstate u")
    for n, y in enumerate((5.1, 3.9, 2.7)):
        s.arrow((1.3, 3.9), (1.8, 3.9), (1.8, y), (2.4, y))
        s.box(3.9, y, f"adapter {n + 1} (frozen)", w=3)
        s.arrow((5.4, y), (6.7, y), (6.7, 3.9), head=False)
        s.text(6.0, y + 0.3, f"z{'₁₂₃'[n]}")
    s.arrow((1.8, 5.1), (1.8, 6.6), (7.5, 6.6))
    s.arrow((6.7, 4.7), (7.5, 4.7))
    s.arrow((6.7, 2.7), (7.5, 2.7))
    for y, text in ((6.6, "query\nQ u"), (4.7, "keys\nK zₙ"), (2.7, "values\nV zₙ")):
        s.box(8.4, y, text, "fusion", w=1.8, h=1.1)
    s.arrow((9.3, 6.6), (10.3, 6.6))
    s.arrow((9.3, 4.7), (9.8, 4.7), (9.8, 5.6), (10.3, 5.6))
    s.box(12.2, 6.1, "sₙ = softmax over n\nof query · keyₙ", w=3.8, h=1.7)
    s.arrow((12.2, 5.25), (12.2, 3.25))
    s.text(12.4, 4.3, "one weight for\neach adapter", GREY, "left")
    s.arrow((9.3, 2.7), (10.9, 2.7))
    s.box(12.2, 2.7, "o = Σ sₙ V zₙ", w=2.6, h=1.1)
    s.arrow((13.5, 2.7), (14.9, 2.7))
    s.box(16.4, 2.7, "norm(x + f + o)", w=3, h=1.1)
    s.text(
        0.1,
        0.9,
        "Stage 1 trains each adapter on its own task.\n"
        "Stage 2 freezes them all, and trains Q, K, V and a new head on the target task.",
        align="left",
    )
    return s.figure


@themed
def compacter_diagram() -> Figure:
    """Two of Compacter's adapters, whose four matrices are built from one set of plans."""
    s = Sheet("Every matrix is built from the shared plans and its own tiles", 19, 7.6)
    y, tiles, plans = 6.2, 3.6, 0.8
    s.box(9.5, plans, "plans A₁ … Aₙ: one set for the whole model", "compacter++", w=7.4)
    for start, name in ((0.3, "attention"), (9.6, "feed-forward")):
        s.box(start + 1.1, y, name, w=2.2)
        s.arrow((start + 2.2, y), (start + 3.0, y))
        s.arrow((start + 2.5, y), (start + 2.5, 7.3), (start + 8.4, 7.3), (start + 8.4, y + 0.27))
        s.arrow((start + 4.6, y), (start + 6.1, y))
        s.text(start + 5.3, y + 0.3, "GELU")
        s.arrow((start + 7.7, y), (start + 8.13, y))
        s.dot(start + 8.4, y)
        s.arrow((start + 8.67, y), (start + 9.3, y))
        for x, side in ((start + 3.8, "down"), (start + 6.9, "up")):
            s.box(x, y, f"W {side}", "compacter", w=1.6, faint=True)
            s.dot(x, 4.9, "⊗")
            s.arrow((x, 5.17), (x, y - 0.45), method="compacter")
            s.box(x, tiles, "tiles\nsᵢ tᵢᵀ", "compacter", w=1.4, h=1.1)
            s.arrow((x, tiles + 0.55), (x, 4.63), method="compacter")
            s.arrow(
                (9.5, plans + 0.45), (9.5, 2.1), (x - 1.2, 2.1), (x - 1.2, 4.9), (x - 0.27, 4.9), method="compacter++"
            )
    return s.figure


@themed
def adamix_diagram() -> Figure:
    """Two routed passes in training, and the merged adapter afterwards."""
    s = Sheet("AdaMix: route at random in training, average for inference", 19, 8.4)
    for y, chosen, name in ((5.9, 0, "z₁"), (1.9, 2, "z₂")):
        s.text(0.75, y, f"pass {1 + (chosen > 0)}")
        for e in range(4):
            s.box(3.4, y + 1.2 - 0.8 * e, f"down {e + 1}", "adamix", w=1.8, h=0.62, faint=e != chosen)
        row = y + 1.2 - 0.8 * chosen
        s.arrow((1.4, y), (1.9, y), (1.9, row), (2.5, row))
        s.arrow((4.3, row), (4.9, row), (4.9, y), (5.5, y))
        s.box(6.4, y, "up\n(shared)", "adamix", w=1.8, h=1.1)
        s.arrow((7.3, y), (8.2, y))
        s.text(8.95, y, f"logits {name}")
    s.arrow((9.7, 5.9), (10.3, 5.9))
    s.box(11.3, 5.9, "task loss")
    s.arrow((8.95, 5.55), (8.95, 4.45))
    s.arrow((8.95, 2.25), (8.95, 3.35))
    s.box(8.95, 3.9, "consistency loss:\nthe two should agree", w=3.8, h=1.1)
    s.ax.axvline(13, color=GREY, lw=0.8, ls="--")
    s.text(6.4, 8.0, "TRAINING: every layer draws its own expert", GREY)
    s.text(16, 8.0, "INFERENCE: one ordinary adapter", GREY)
    for e in range(4):
        s.box(13.9 + 1.4 * e, 6.5, f"down {e + 1}", "adamix", w=1.3, h=0.62, faint=True)
        s.arrow((13.9 + 1.4 * e, 6.19), (15.4 + 0.4 * e, 4.85), method="adamix")
    s.box(16, 4.3, "down = the mean\nof their weights", "adamix", w=3.2, h=1.1)
    s.arrow((16, 3.75), (16, 2.45))
    s.box(16, 1.9, "up", "adamix", w=1.8, h=1.1)
    return s.figure
