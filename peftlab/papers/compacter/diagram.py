"""A diagram of Compacter."""

from matplotlib.figure import Figure

from peftlab.plots.diagrams import Sheet
from peftlab.plots.theme import themed


@themed
def compacter_diagram() -> Figure:
    """Draw two of Compacter's adapters, whose four matrices are all built from the same shared factors Aᵢ."""
    s = Sheet("Every matrix is built from the shared Aᵢ and its own Bᵢ", 19, 7.6)
    y, own, shared = 6.2, 3.6, 0.8
    s.box(9.5, shared, "A₁ … Aₙ: one set for the whole model", "compacter++", w=7.4)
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
            s.box(x, own, "Bᵢ =\nsᵢ tᵢᵀ", "compacter", w=1.4, h=1.1)
            s.arrow((x, own + 0.55), (x, 4.63), method="compacter")
            s.arrow(
                (9.5, shared + 0.45), (9.5, 2.1), (x - 1.2, 2.1), (x - 1.2, 4.9), (x - 0.27, 4.9), method="compacter++"
            )
    return s.figure
