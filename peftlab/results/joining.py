"""The rule for which runs may belong to one study, so that a study can grow by seeds, tasks and methods."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from peftlab.files import digest
from peftlab.results.record import Record


class Membership:
    """A study's labelled runs. On one task and training size, a label has one set of settings and one run per seed."""

    def __init__(self, runs: Iterable[tuple[str, Record]]) -> None:
        self.ids: dict[tuple[str, str, Any], dict[str, dict[int, set[str]]]] = defaultdict(dict)
        for label, record in runs:
            self.add(label, record)

    def add(self, label: str, record: Record) -> None:
        by_seed = self.ids[_cell(label, record)].setdefault(_without_seed(record), {})
        by_seed.setdefault(record.settings["seed"], set()).add(record.id)

    def admits(self, label: str, record: Record) -> bool:
        """Return True for a new label, task or size, and for another seed of settings that the study already has."""
        by_settings = self.ids.get(_cell(label, record))
        if not by_settings:
            return True
        by_seed = by_settings.get(_without_seed(record))
        return by_seed is not None and record.id in by_seed.get(record.settings["seed"], {record.id})


def _cell(label: str, record: Record) -> tuple[str, str, Any]:
    return label, record.settings["task"], record.rows.get("train")


def _without_seed(record: Record) -> str:
    """Hash the settings without the seed and what depends on it: the sampled rows and the runs of Fusion's adapters."""
    settings = {name: value for name, value in record.settings.items() if name not in ("seed", "data", "together")}
    pool = [adapter["name"] for adapter in settings["options"].get("adapters", [])]
    return digest([settings | {"options": settings["options"] | {"adapters": pool}}, record.rows, record.metric])
