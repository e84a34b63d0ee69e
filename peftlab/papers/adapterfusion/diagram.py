"""A diagram of AdapterFusion."""

from matplotlib.figure import Figure

from peftlab.plots.diagrams import Sheet
from peftlab.plots.theme import GREY, themed


@themed
def fusion_diagram() -> Figure:
    """Draw the path of one token through a Fusion layer."""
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
    s.text(16.4, 4.9, "x + f, from the\nfrozen block")
    s.arrow((16.4, 4.35), (16.4, 3.25))
    s.text(5.6, 1.85, "each zₙ gets its own key and value", GREY, "left")
    s.text(17.9, 0.9, "purple is trained", GREY, "right")
    s.text(
        0.1,
        0.9,
        "Stage 1 trains each adapter on its own task.\n"
        "Stage 2 freezes them all, and trains Q, K, V and a new head on the target task.",
        align="left",
    )
    return s.figure
