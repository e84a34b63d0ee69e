"""Measuring how the score on one task changes when the same backbone goes on to learn another."""

import copy
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.tasks.task import Task
from peftlab.training.plan import make_plan
from peftlab.training.run import Run
from peftlab.training.train import train_plan


def forgetting(run: Run, task: str | Task, rows: pd.DataFrame | None = None, **settings: Any) -> pd.DataFrame:
    """Train the run's method on a second `task`, in the backbone as the run left it, and track the first task's score.

    The second task gets a new head and new modules, so the tasks share only the backbone. `run` itself is not changed.
    The training settings are the run's, except for those in `settings`. The table has a row for step 0 and for each
    validation. `first` is the score on `rows` (by default the run's test rows), and `second` is the score on the new
    task's validation rows.
    """
    if not isinstance(run, Run) or run.model.peftlab.backbone.tuned or run.model.peftlab.name == "fusion":
        raise PeftlabError("forgetting takes the run of one method on one task, not Fusion or a multi-task run.")
    rows, first, known = run.labelled(rows), copy.deepcopy(run), run.record.settings
    inherited = {name: known[name] for name in ("backbone", "seed", "precision", "fast")}
    plan = make_plan(known["method"], task, **inherited | known["recipe"] | known["options"] | settings)
    table = []

    def watch(second: Run, step: int) -> None:
        table.append({"step": step, "first": first.evaluate(rows), "second": second.evaluate(plan.task.validation)})

    train_plan(plan, str(run.hardware.device), callbacks=[watch], at_start=[watch], backbone_from=first)
    return pd.DataFrame(table)
