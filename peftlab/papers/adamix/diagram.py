"""A diagram of AdaMix."""

from matplotlib.figure import Figure

from peftlab.plots.diagrams import Sheet
from peftlab.plots.theme import GREY, themed


@themed
def adamix_diagram() -> Figure:
    """Draw the two randomly routed forward passes of training, and the merged adapter that inference uses."""
    s = Sheet("AdaMix: route at random in training, average for inference", 19, 8.4)
    for y, chosen, name in ((5.9, 0, "p₁"), (1.9, 2, "p₂")):
        s.text(0.75, y, f"pass {1 + (chosen > 0)}")
        for e in range(4):
            s.box(3.4, y + 1.2 - 0.8 * e, f"down {e + 1}", "adamix", w=1.8, h=0.62, faint=e != chosen)
        row = y + 1.2 - 0.8 * chosen
        s.arrow((1.4, y), (1.9, y), (1.9, row), (2.5, row))
        s.arrow((4.3, row), (4.9, row), (4.9, y), (5.5, y))
        s.box(6.4, y, "up\n(shared)", "adamix", w=1.8, h=1.1)
        s.arrow((7.3, y), (7.8, y))
        s.box(9.1, y, "later blocks,\nwith draws\nof their own", w=2.6, h=1.5)
        s.arrow((10.4, y), (11, y))
        s.text(11.35, y, name)
    s.arrow((11.35, 6.25), (11.35, 6.95))
    s.box(11.35, 7.3, "task loss", h=0.7)
    s.arrow((11.35, 5.55), (11.35, 4.45))
    s.arrow((11.35, 2.25), (11.35, 3.35))
    s.box(10.8, 3.9, "consistency loss:\nthe two should agree", w=3.8, h=1.1)
    s.ax.axvline(13, color=GREY, lw=0.8, ls="--")
    s.text(6.4, 8.0, "TRAINING: each pass draws one expert in each block", GREY)
    s.text(16, 8.0, "INFERENCE: one ordinary adapter", GREY)
    for e in range(4):
        s.box(13.9 + 1.4 * e, 6.5, f"down {e + 1}", "adamix", w=1.3, h=0.62, faint=True)
        s.arrow((13.9 + 1.4 * e, 6.19), (15.4 + 0.4 * e, 4.85), method="adamix")
    s.box(16, 4.3, "down = the mean\nof their weights", "adamix", w=3.2, h=1.1)
    s.arrow((16, 3.75), (16, 2.45))
    s.box(16, 1.9, "up", "adamix", w=1.8, h=1.1)
    return s.figure
