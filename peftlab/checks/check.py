"""The `check` function, which tests a method's invariants on tiny models."""

import contextlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch

from peftlab.backbones.families import FAMILIES
from peftlab.backbones.loading import quiet
from peftlab.checks.invariants import Broken, Subject, invariants_for
from peftlab.checks.tiny_models import logits, stock, untrained
from peftlab.errors import first_line, unknown
from peftlab.methods.base import Config
from peftlab.methods.registry import resolve

# This does not grow with FAMILIES, so that a user's method which passes today still passes when a family is added.
DEFAULT_FAMILIES = ("bert", "roberta", "t5", "gpt2")


@dataclass(frozen=True, repr=False)
class Checks:
    """The result of `check`, which counts as true if all checks passed.

    `table` has a row for each `invariant` and `family`, with `passed` and any `problem`.
    `starts_at_backbone` says whether the untrained method leaves the model's output as it was. LoRA does and a prefix
    does not, so this is reported and is no check. It is None if the method could not be run.
    """

    method: str
    table: pd.DataFrame
    starts_at_backbone: bool | None = None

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
        if self.starts_at_backbone is False:
            lines.append(f"{'note':>7}  Before any training it already changes the pretrained model's output")
        return "\n".join(lines)


def check(method: str | Config, *, families: Sequence[str] = DEFAULT_FAMILIES, **options: Any) -> Checks:
    """Test a built-in or registered method for the faults that methods commonly have. Nothing is downloaded."""
    name, config = resolve(method, options)
    if isinstance(method, Config):
        options = {option: getattr(config, option) for option in method.model_fields_set} | options
    if isinstance(families, str):
        families = list(FAMILIES) if families == "all" else [families]
    for family in set(families) - set(FAMILIES) if families else [None]:
        raise unknown("family", family, FAMILIES)
    rows, starts_at_backbone = [], None
    with torch.random.fork_rng(devices=[]), torch.enable_grad(), quiet(), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        for family in families:
            for invariant in invariants_for(family):
                problem = ""
                try:
                    invariant(Subject(name, family, options))
                except Exception as error:  # Any exception from a broken method is reported as a failed check.
                    problem = (
                        str(error) if isinstance(error, Broken) else f"{type(error).__name__}: {first_line(error)}"
                    )
                rows.append(
                    {"invariant": invariant.__doc__, "family": family, "passed": not problem, "problem": problem}
                )
        with contextlib.suppress(Exception):  # A method that cannot run has failed the checks above.
            start, bare = logits(untrained(name, families[0], **options)), logits(stock(families[0]))
            starts_at_backbone = start.shape == bare.shape and torch.allclose(start, bare, atol=1e-5)
    return Checks(name, pd.DataFrame(rows), starts_at_backbone)
