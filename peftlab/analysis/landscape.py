"""The loss at weighted averages of several sets of parameters, which shows whether they can be averaged."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import pandas as pd
import torch
import torch.nn.functional as F

from peftlab.analysis.interventions import intervene
from peftlab.errors import PeftlabError
from peftlab.results.metrics import score_rows
from peftlab.training.attach import parts
from peftlab.training.plan import make_plan
from peftlab.training.run import Run
from peftlab.training.train import train_plan

CORNERS = ["first", "second", "third"]


def landscape(subject: Run | Sequence[Run], rows: pd.DataFrame | None = None, *, steps: int = 6) -> pd.DataFrame:
    """Return the score and log-loss of weighted averages of an AdaMix run's first three experts, or of several runs.

    Two or three runs can be given. All their trained parameters are averaged, including the head. The weights `first`,
    `second` and `third` are multiples of 1 / steps that sum to 1. They cover a triangle, or a line if only two experts
    or runs are averaged.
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
        self.tensors = [_trained_tensors(run) for run in runs]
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
            for name, p in _trained_tensors(self.run).items():
                shares = [w * corner[name].to(p) for w, corner in zip(weights, self.tensors, strict=True)]
                p.copy_(torch.stack(shares).sum(dim=0))
        yield


def _trained_tensors(run: Run) -> dict[str, torch.Tensor]:
    """Return the method's tensors, and those of the backbone and the head that training changed."""
    tuned = run.model.peftlab.backbone.tuned
    return {n: p for n, p in run.model.named_parameters() if p.requires_grad or tuned or n.startswith("peftlab.")}


def landscape_of_reruns(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """Train two more runs on the same rows with other seeds, and return the `landscape` of the three runs."""
    known, runs = run.record.settings, [run]
    same = {name: known[name] for name in ("backbone", "precision", "fast")} | known["recipe"] | known["options"]
    for offset in (100, 200):  # These offsets avoid the seeds that a study itself uses.
        plan = make_plan(known["method"], run.task, seed=known["seed"] + offset, **same)
        runs += train_plan(plan, str(run.hardware.device), progress=False)
    return landscape(runs, rows)
