"""What happens to a task once the same backbone goes on to learn another."""

import copy
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.tasks.task import Task
from peftlab.training.plan import make_plan
from peftlab.training.run import Run
from peftlab.training.train import execute_group


def forgetting(run: Run, task: str | Task, rows: pd.DataFrame | None = None, **settings: Any) -> pd.DataFrame:
    """Train the run's method on a second `task`, in the backbone as the run left it, and watch the first.

    The second task gets a new head and new modules, so only the backbone is common to both. `run` itself
    is not changed. The recipe is the run's, except for `settings`. There is a row for step 0 and for each
    validation: `first` is the score on `rows` (the run's test rows), `second` on the new validation rows.
    """
    if not isinstance(run, Run) or run.model.peftlab.backbone.tuned or run.model.peftlab.name == "fusion":
        raise PeftlabError("forgetting takes the run of one method on one task, not Fusion or a multi-task run.")
    rows, first, known = run.labelled(rows), copy.deepcopy(run), run.record.settings
    inherited = {name: known[name] for name in ("backbone", "seed", "precision", "fast")}
    plan = make_plan(known["method"], task, **inherited | known["recipe"] | known["options"] | settings)
    table = []

    def watch(second: Run, step: int) -> None:
        table.append({"step": step, "first": first.evaluate(rows), "second": second.evaluate(plan.task.validation)})

    execute_group(plan, str(run.hardware.device), callbacks=[watch], at_start=[watch], lender=first)
    return pd.DataFrame(table)
