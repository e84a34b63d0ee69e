"""Compacter's stored figures."""

from peftlab.plots.comparisons import score_against_parameters
from peftlab.plots.gallery.shelf import Drawing, Drawn, Shelf, all_scores


def _figure_1(shelf: Shelf) -> Drawn:
    return score_against_parameters(shelf.runs.table()), shelf.runs.caption


def figures(shelf: Shelf) -> dict[str, Drawing]:
    return {"score-against-parameters": _figure_1, "scores": all_scores}
