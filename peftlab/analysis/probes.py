"""Probes: measurements whose tables a study can store with a run's record, so that figures need no model weights."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from peftlab.analysis import removal
from peftlab.analysis.capture import capture
from peftlab.analysis.cost import training_cost
from peftlab.analysis.ensemble import compare_routes
from peftlab.analysis.forgetting import forgetting
from peftlab.analysis.landscape import landscape, landscape_of_reruns
from peftlab.analysis.padding import padding_effect
from peftlab.training.inference import merge
from peftlab.training.run import Run

ROWS = 500  # A probe that makes many forward passes reads at most this many test rows.


class Probe(NamedTuple):
    measure: Callable[[Run, pd.DataFrame], pd.DataFrame]
    passes: int  # This is roughly how many passes the probe makes over its rows. The time estimate uses it.
    rows: int | None = ROWS
    # If True, the probe runs on validation rows before training and at every validation, and adds a column `step`.
    during: bool = False
    timed: bool = False  # If True, the run is being timed, so it never trains at the same time as others.


def _by_layer(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    return capture(run, rows, per="layer")


def _spread(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    values = capture(run, rows).groupby(["layer", "part"], sort=False)["value"]
    columns = {"value": values.mean(), "std": values.std(), "low": values.quantile(0.05), "high": values.quantile(0.95)}
    return pd.DataFrame(columns).reset_index()


def _inference(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the time of the fastest of three passes, for the model as trained and after `merge`."""
    examples, forms, table = run.encode(rows), {"trained": run, "merged": merge(run)}, []
    for form in [*forms] * 3:
        started = time.perf_counter()
        forms[form].answers(examples)
        table.append({"form": form, "seconds": time.perf_counter() - started})
    return pd.DataFrame(table).groupby("form", sort=False, as_index=False).min()


def _forgetting(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    return forgetting(run, "mnli", rows, train_size=3000, test_size=1, epochs=2, evaluations=8)


# A stored table is looked up by its probe's name, so a probe that changes what it measures needs a new name.
PROBES = {
    "inference": Probe(_inference, 6, timed=True),
    "cost": Probe(training_cost, 9, timed=True),
    "forgetting": Probe(_forgetting, 70),
    "attention": Probe(_by_layer, 1, rows=None),
    "muting": Probe(removal.mute_adapters, 12),
    "pruning": Probe(removal.keep_top_adapters, 12),
    "dropping": Probe(removal.drop_fusion_layers, 13),
    "gates": Probe(_by_layer, 1, rows=None),
    "gate-spread": Probe(_spread, 1),
    "gate-course": Probe(_by_layer, 9, rows=100, during=True),
    "removal": Probe(removal.remove_submodules, 41),
    "clamping": Probe(removal.clamp_gates, 7),
    "padding": Probe(padding_effect, 12, rows=None),
    "routes": Probe(compare_routes, 14, rows=None),
    "routes-course": Probe(partial(compare_routes, passes=4, repeats=4), 50, rows=200, during=True),
    "landscape": Probe(landscape, 28, rows=200),
    "landscape-apart": Probe(landscape_of_reruns, 130, rows=200),
}


class Recorder:
    """A recorder that applies the named probes to the runs being trained. `watch` is the training loop's callback."""

    def __init__(self, names: list[str]) -> None:
        self.probes = {name: PROBES[name] for name in names}
        self.course: dict[tuple[Run, str], list[pd.DataFrame]] = defaultdict(list)

    def watch(self, run: Run, step: int) -> None:
        assert run.task is not None
        for name, probe in self.probes.items():
            if probe.during:
                self.course[run, name].append(probe.measure(run, run.task.validation[: probe.rows]).assign(step=step))

    def tables(self, run: Run) -> dict[str, dict[str, list[Any]]]:
        test, found = run.labelled(None), {}
        for name, probe in self.probes.items():
            table = pd.concat(self.course[run, name]) if probe.during else probe.measure(run, test[: probe.rows])
            found[name] = {str(column): values for column, values in table.round(5).to_dict("list").items()}
        return found
