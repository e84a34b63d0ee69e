"""AdaMix's stored figures."""

from functools import partial

from peftlab.plots.adamix import merge_against_ensemble
from peftlab.plots.gallery.shelf import Drawing, Drawn, Shelf, all_scores


def _routes(shelf: Shelf, task: str) -> Drawn:
    runs = shelf.any_of("AdaMix", task=task)
    return merge_against_ensemble(runs.probe("routes"), ("score", "log_loss")), runs.caption


def figures(shelf: Shelf) -> dict[str, Drawing]:
    tasks = shelf.runs.table()["task"].unique()
    return {f"merge-against-ensemble-{task}": partial(_routes, task=task) for task in tasks} | {"scores": all_scores}
