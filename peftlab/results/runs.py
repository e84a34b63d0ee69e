"""A labelled set of runs, live or stored, as tidy tables."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from peftlab.errors import PeftlabError, unknown
from peftlab.results import statistics
from peftlab.results.names import label_of
from peftlab.results.record import Record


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

    def only(self, *labels: str, task: str | Collection[str] | None = None) -> "Results":
        """The runs with these labels, in this order, and on this task or these tasks."""
        for label in set(labels) - set(self.labels):
            raise unknown("label", label, self.labels)
        tasks = [task] if isinstance(task, str) else task
        kept = [(label, r) for label, r in self.records if tasks is None or r.settings["task"] in tasks]
        return Results({want: [r for label, r in kept if label == want] for want in labels or self.labels}, self.origin)

    @property
    def caption(self) -> str:
        """Whether the runs are live or stored, and their backbone, data and seeds."""

        def listed(value: Callable[[Record], str]) -> str:
            return ", ".join(dict.fromkeys(value(record) for _, record in self.records))

        seeds = len({record.settings["seed"] for _, record in self.records})
        data = listed(lambda r: r.settings["task"])
        synthetic = " (synthetic)" if any(r.data_source == "synthetic" for _, r in self.records) else ""
        backbones = listed(lambda r: PurePath(r.settings["backbone"]).name)
        rows = listed(lambda r: f"{r.rows['train']:,}")
        return (
            f"{self.origin} · {backbones} · {data}{synthetic} · {rows} training rows · {seeds} seed{'s' * (seeds != 1)}"
        )

    def table(self) -> pd.DataFrame:
        """A row for each run, with its scores, size, cost and the method's options."""

        def row(r: Record) -> dict[str, list[Any]]:
            fields = r.model_dump(
                include={"id", "metric", "score", "validation_score", "constant_score", "data_source"}
            )
            costs = {
                "seconds": r.seconds,
                "training_seconds": r.training_seconds,
                "peak_memory_mb": r.peak_memory_mb,
            }
            options = {name: value for name, value in r.settings["options"].items() if not isinstance(value, list)}
            beats = {"beats_constant": (r.score or 0.0) > (r.constant_score or 0.0)}
            others = {"backbone": r.settings["backbone"], "lr": r.settings["recipe"]["lr"]}
            return {name: [value] for name, value in (fields | beats | r.parameters | costs | others | options).items()}

        return self._gather(row)

    def curves(self) -> pd.DataFrame:
        """A row for each step: `loss`, and `validation_score` where it was measured."""
        return self._gather(lambda r: {"step": range(1, len(r.curve["loss"]) + 1), **r.curve})

    def predictions(self) -> pd.DataFrame:
        """A row for each test row: `truth` and `prediction`."""
        return self._gather(
            lambda r: {
                "example": range(len(r.predictions)),
                "truth": r.labels or None,
                "prediction": r.predictions,
            }
        )

    def probe(self, name: str) -> pd.DataFrame:
        """The tables that a study's probe recorded, from the runs that have one."""
        return self._gather(lambda r: r.probes.get(name, {}))

    def compare(self, a: str, b: str | Sequence[str], *, per_task: bool = False) -> statistics.Comparison:
        """a's score minus b's, paired by task, training size and seed.

        Given several b, the rival is the one with the best validation score: overall, or on each task.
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
        keys, tables = ["label", "method", "task", "train_size", "seed"], []
        for label, r in self.records:
            if values := columns(r):
                identity = (
                    label,
                    r.settings["method"],
                    r.settings["task"],
                    r.rows["train"],
                    r.settings["seed"],
                )
                tables.append(pd.DataFrame(dict(zip(keys, identity, strict=True)) | dict(values)))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=keys)
