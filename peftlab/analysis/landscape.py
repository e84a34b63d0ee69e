"""The loss between sets of weights: can they be averaged?"""

import copy
import itertools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import pandas as pd
import torch
import torch.nn.functional as F

from peftlab.analysis.interventions import intervene
from peftlab.errors import PeftlabError
from peftlab.methods.attach import parts
from peftlab.results.metrics import score_rows
from peftlab.training.plan import make_plan
from peftlab.training.run import Run
from peftlab.training.train import execute_group
from peftlab.training.weights import own_tensors

CORNERS = ["first", "second", "third"]


def landscape(subject: Run | Sequence[Run], rows: pd.DataFrame | None = None, *, steps: int = 6) -> pd.DataFrame:
    """Score and log-loss of weighted averages of an AdaMix run's first three experts, or of two or three runs.

    Of runs, all that trained is averaged, the head too. The weights `first`, `second` and `third` are
    multiples of 1 / steps that sum to 1: a triangle, or with two corners a line.
    """
    if not isinstance(steps, int) or steps < 1:
        raise PeftlabError("steps must be a whole number of at least 1.")
    mixed = _Experts(subject) if isinstance(subject, Run) else _Runs(list(subject))
    rows, table = mixed.run.labelled(rows), []
    labels = torch.tensor(rows["label"].tolist())
    for counts in itertools.product(range(steps, -1, -1), repeat=mixed.corners):
        if sum(counts) == steps:
            weights = [count / steps for count in counts]
            with mixed.at(weights):
                z = mixed.run.logits(rows).double()
            score, loss = score_rows(mixed.run.metric, rows, z.argmax(-1).tolist()), float(F.cross_entropy(z, labels))
            table.append(dict(zip(CORNERS, [*weights, 0.0], strict=False)) | {"score": score, "log_loss": loss})
    return pd.DataFrame(table)


class _Experts:
    def __init__(self, run: Run) -> None:
        self.run, self.M = run, max(router.M for router in parts(run, "router"))
        self.corners = min(self.M, 3)
        if self.M < 2:
            raise PeftlabError("One expert has nothing to be averaged with. Train with experts=2 or more.")

    def at(self, weights: list[float]) -> AbstractContextManager:
        return intervene(self.run, route=weights + [0.0] * (self.M - self.corners))


class _Runs:
    def __init__(self, runs: list[Run]) -> None:
        if len(runs) not in (2, 3) or not all(isinstance(run, Run) for run in runs):
            raise PeftlabError("Pass one run of AdaMix, or a list of two or three runs.")
        self.tensors = [own_tensors(run.model) for run in runs]
        kinds = [
            ([run.record.settings[key] for key in ("method", "options", "backbone")], run.info, list(tensors))
            for run, tensors in zip(runs, self.tensors, strict=True)
        ]
        if any(kind != kinds[0] for kind in kinds):
            raise PeftlabError("These runs cannot be averaged. Give them one method, its options, backbone and task.")
        self.run, self.corners = copy.deepcopy(runs[0]), len(runs)

    @contextmanager
    def at(self, weights: list[float]) -> Iterator[None]:
        with torch.no_grad():
            for name, p in own_tensors(self.run.model).items():
                shares = [w * corner[name].to(p) for w, corner in zip(weights, self.tensors, strict=True)]
                p.copy_(torch.stack(shares).sum(dim=0))
        yield


def landscape_of_reruns(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """The landscape between a run and two more that train on its rows, from other seeds."""
    known, runs = run.record.settings, [run]
    same = {name: known[name] for name in ("backbone", "precision", "fast")} | known["recipe"] | known["options"]
    for offset in (100, 200):  # clear of a study's own seeds
        plan = make_plan(known["method"], run.task, seed=known["seed"] + offset, **same)
        runs += execute_group(plan, str(run.hardware.device), progress=False)
    return landscape(runs, rows)
