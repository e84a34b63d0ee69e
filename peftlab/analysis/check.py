"""Hold a method to the invariants, on a tiny model of each family."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch

from peftlab.analysis.invariants import INVARIANTS, Broken, Subject
from peftlab.backbones.loading import quiet
from peftlab.errors import first_line, unknown
from peftlab.methods.base import Config
from peftlab.methods.registry import resolve


@dataclass(frozen=True, repr=False)
class Checks:
    """True if all passed. `table` has a row for each `invariant` and `family`, with `passed` and any `problem`."""

    method: str
    table: pd.DataFrame

    @property
    def passed(self) -> bool:
        return bool(self.table["passed"].all())

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = [f"{self.method}: {self.table['passed'].sum()} of {len(self.table)} checks pass"]
        for invariant, rows in self.table.groupby("invariant", sort=False):
            failed = rows[~rows["passed"]]
            problem = f" ({', '.join(failed['family'])}: {failed['problem'].iloc[0]})" if len(failed) else ""
            lines.append(f"{'FAILS' if problem else 'ok':>7}  {invariant}{problem}")
        return "\n".join(lines)


def check(method: str | Config, *, families: Sequence[str] = tuple(INVARIANTS), **options: Any) -> Checks:
    """Test a built-in or registered method for the faults that methods commonly have. Nothing is downloaded."""
    name, config = resolve(method, options)
    if isinstance(method, Config):
        options = {option: getattr(config, option) for option in method.model_fields_set} | options
    families = [families] if isinstance(families, str) else families
    for family in set(families) - set(INVARIANTS) if families else [None]:
        raise unknown("family", family, INVARIANTS)
    rows = []
    with torch.random.fork_rng(devices=[]), torch.enable_grad(), quiet(), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        for family in families:
            for invariant in INVARIANTS[family]:
                problem = ""
                try:
                    invariant(Subject(name, family, options))
                except Exception as error:  # whatever a broken method raises is the finding
                    problem = (
                        str(error) if isinstance(error, Broken) else f"{type(error).__name__}: {first_line(error)}"
                    )
                rows.append(
                    {"invariant": invariant.__doc__, "family": family, "passed": not problem, "problem": problem}
                )
    return Checks(name, pd.DataFrame(rows))
