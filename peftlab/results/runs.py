"""A labelled set of runs, either just trained ("live") or read from a store, presented as tidy tables."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from peftlab.errors import PeftlabError, unknown
from peftlab.results import statistics
from peftlab.results.metrics import INVALID
from peftlab.results.names import label_of
from peftlab.results.record import Record

KEYS = ["label", "method", "task", "train_size", "seed"]
SCORES = ("id", "data_source", "metric", "score", "validation_score", "constant_score")


class Results:
    """Runs to be shown together: a list of them, or a mapping of labels to a run or a list of runs.

    Every table starts with `label`, `method`, `task`, `train_size` and `seed`.
    """

    def __init__(self, runs: Iterable[Any] | Mapping[str, Any], origin: str = "Live") -> None:
        groups = runs.items() if isinstance(runs, Mapping) else [(None, list(runs))]
        self.origin = origin
        self.records: list[tuple[str, Record]] = []
        for label, group in groups:
            for run in group if isinstance(group, list | tuple) else [group]:
                record: Record = run if isinstance(run, Record) else run.record
                if record.status == "finished":
                    self.records.append((label or label_of(record.settings), record))

    def __len__(self) -> int:
        return len(self.records)

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(label for label, _ in self.records))

    def only(
        self, *labels: str, task: str | Collection[str] | None = None, train_size: int | Collection[int] | None = None
    ) -> "Results":
        """Return the runs with these labels, in this order, and with one of these tasks and training sizes."""
        for label in set(labels) - set(self.labels):
            raise unknown("label", label, self.labels)

        def among(value: Any, wanted: Any) -> bool:
            return wanted is None or (value in wanted if not np.isscalar(wanted) else value == wanted)

        kept = [
            (x, r) for x, r in self.records if among(r.settings["task"], task) and among(r.rows["train"], train_size)
        ]
        return Results({want: [r for label, r in kept if label == want] for want in labels or self.labels}, self.origin)

    @property
    def caption(self) -> str:
        """Return a caption that says whether the runs are live or stored, and gives their backbone, data and seeds."""

        def listed(value: Callable[[Record], str]) -> str:
            return ", ".join(dict.fromkeys(value(record) for _, record in self.records))

        def span(values: Iterable[int]) -> str:
            found = [f"{value:,}" for value in sorted(set(values))]
            return f"{found[0]} to {found[-1]}" if len(found) > 2 else " or ".join(found)

        seeds: dict[tuple[str, str], set[int]] = {}
        for label, r in self.records:
            seeds.setdefault((label, r.settings["task"]), set()).add(r.settings["seed"])
        data = listed(lambda r: r.settings["task"])
        synthetic = " (synthetic)" if any(r.data_source == "synthetic" for _, r in self.records) else ""
        backbones = listed(lambda r: PurePath(r.settings["backbone"]).name)
        rows, count = span(r.rows["train"] for _, r in self.records), span(map(len, seeds.values()))
        seeded = f"{count} seed{'s' * (count != '1')}"
        return f"{self.origin} · {backbones} · {data}{synthetic} · {rows} training rows · {seeded}"

    def table(self, beside: str | None = None) -> pd.DataFrame:
        """Return a row for each run, with its scores, size, cost and the method's options.

        `beside` names a paper, whose score for the same method and task is added as `published`.
        """

        def row(label: str, r: Record) -> dict[str, Any]:
            scores = {name: getattr(r, name) for name in SCORES}
            costs = {name: getattr(r, name) for name in ("seconds", "training_seconds", "peak_memory_mb")}
            options = {name: value for name, value in r.settings["options"].items() if not isinstance(value, list)}
            beats = {"beats_constant": (r.score or 0.0) > (r.constant_score or 0.0)}
            written = r.predictions if r.labels else []  # T5 can write an answer that matches no label.
            scores["invalid_percent"] = 100 * written.count(INVALID) / max(1, len(written))
            others = {"backbone": r.settings["backbone"], "lr": r.settings["recipe"]["lr"]}
            return _identity(label, r) | scores | beats | r.parameters | costs | others | options

        table = pd.DataFrame([row(*run) for run in self.records]) if self.records else pd.DataFrame(columns=KEYS)
        if not beside or not self.records:
            return table
        from peftlab.papers.published import with_published  # The papers are built on this package.

        return with_published(table, beside)

    def curves(self) -> pd.DataFrame:
        """Return a row for each training step, with `loss`, and with `validation_score` where it was measured."""
        return self._gather(lambda r: {"step": range(1, len(r.curve["loss"]) + 1), **r.curve})

    def predictions(self) -> pd.DataFrame:
        """Return a row for each test example, with `truth` and `prediction`."""
        return self._gather(
            lambda r: {
                "example": range(len(r.predictions)),
                "truth": r.labels or None,
                "prediction": r.predictions,
            }
        )

    def probe(self, name: str) -> pd.DataFrame:
        """Return the tables that a probe (an extra measurement of a model) recorded, from the runs that have one."""
        return self._gather(lambda r: r.probes.get(name, {}))

    def compare(self, a: str, b: str | Sequence[str], *, per_task: bool = False) -> statistics.Comparison:
        """Return a's score minus b's, paired by task, training size and seed.

        Of several labels `b`, the one with the best validation score counts: overall, or with `per_task` on each task.
        """
        rivals = [b] if isinstance(b, str) else list(b)
        cells: dict[tuple[str, int], dict[int, dict[str, Record]]] = {}
        for label, r in self.only(a, *rivals).records:
            cell = cells.setdefault((r.settings["task"], r.rows["train"]), {}).setdefault(r.settings["seed"], {})
            if cell.setdefault(label, r) is not r:
                raise PeftlabError(f"{label!r} names two runs of one task and seed. Give them different labels.")
        whole = [
            {s: cell for s, cell in by_seed.items() if len(cell) == len({a, *rivals})} for by_seed in cells.values()
        ]
        whole = [by_seed for by_seed in whole if by_seed]
        seeds = sorted(set.intersection(*map(set, whole))) if whole else []
        if not seeds:
            raise PeftlabError(f"{a!r} and {b!r} share no task and seed. Run them on the same ones.")
        if any(len({r.settings["data"] for r in by_seed[s].values()}) > 1 for by_seed in whole for s in seeds):
            raise PeftlabError(f"{a!r} and {b!r} saw different rows. Give them the same data.")

        def best(among: list[dict[int, dict[str, Record]]]) -> str:
            return max(rivals, key=lambda x: np.mean([c[s][x].validation_score or 0.0 for c in among for s in seeds]))

        chosen = [best([condition] if per_task else whole) for condition in whole]
        return statistics.compare(
            [[(c[s][a], c[s][rival]) for s in seeds] for c, rival in zip(whole, chosen, strict=True)]
        )

    def _gather(self, columns: Callable[[Record], Mapping[str, Any]]) -> pd.DataFrame:
        found = [(label, r, columns(r)) for label, r in self.records]
        tables = [pd.DataFrame(_identity(label, r) | dict(values)) for label, r, values in found if values]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=KEYS)


def with_several_seeds(table: pd.DataFrame, column: str) -> list[str]:
    """Return the tasks or labels in `column` that have more than one seed. If none of them has, return them all."""
    seeds = table.groupby(column, sort=False)["seed"].nunique()
    return list(seeds.index[seeds > 1] if seeds.max() > 1 else seeds.index)


def _identity(label: str, r: Record) -> dict[str, Any]:
    values = label, r.settings["method"], r.settings["task"], r.rows["train"], r.settings["seed"]
    return dict(zip(KEYS, values, strict=True))
