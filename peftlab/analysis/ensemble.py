"""A comparison of the ways in which AdaMix can predict with one trained mixture of experts."""

import time

import pandas as pd
import torch
import torch.nn.functional as F

from peftlab.analysis.interventions import intervene
from peftlab.errors import PeftlabError, unknown
from peftlab.results.metrics import score_rows
from peftlab.training.attach import parts
from peftlab.training.device import seeded
from peftlab.training.run import Run


def calibration_error(p: torch.Tensor, labels: torch.Tensor, bins: int = 10) -> float:
    """Return the expected calibration error of the probabilities `p`, in percentage points.

    Rows are put into equal-width bins by confidence. The error is the gap between a bin's mean confidence and its
    accuracy, averaged over the rows.
    """
    confidence, said = p.max(dim=-1)
    place = (confidence * bins).long().clamp(max=bins - 1)
    return 100 * float(torch.bincount(place, confidence - (said == labels).to(p.dtype)).abs().sum() / len(labels))


def compare_routes(
    run: Run,
    rows: pd.DataFrame | None = None,
    *,
    passes: int = 8,
    repeats: int = 10,
    seed: int = 0,
    average: str = "probabilities",
) -> pd.DataFrame:
    """Return the score, log-loss and calibration error of a mixture in each of three modes.

    The mode "merged" averages the experts' weights, and "fixed" uses one expert. An "ensemble" averages the
    probabilities of T forward passes with randomly chosen experts (Eq. 4 of the AdaMix paper), or their logits if
    `average="logits"`. T = 1 is random routing.

    In all, `passes` random passes are made. Each of the `repeats` draws its T passes from them without replacement, and
    the repeats start from each pass in turn. Repeats therefore overlap, and agree at T = passes. `seconds` is the time
    of the passes used.
    """
    if passes < 1 or repeats < 1:
        raise PeftlabError("passes and repeats must be at least 1.")
    if average not in ("probabilities", "logits"):
        raise unknown("average", average, ["probabilities", "logits"])
    rows = run.labelled(rows)
    if not run.info.labels:
        raise PeftlabError(f"{run.info.name} is a {run.info.kind} task, and has no classes to average over routes.")
    examples, labels = run.encode(rows), torch.tensor(rows["label"].tolist())
    experts = max(router.M for router in parts(run, "router"))

    def one_pass(route: str | int) -> tuple[torch.Tensor, float]:
        started = time.perf_counter()
        with intervene(run, route=route):
            return run.logits_of(examples).double(), time.perf_counter() - started

    def row(mode: str, repeat: int, used: list[tuple[torch.Tensor, float]]) -> dict[str, object]:
        z = torch.stack([logits for logits, _ in used])
        p = z.softmax(-1).mean(0) if average == "probabilities" else z.mean(0).softmax(-1)
        return {
            "mode": mode,
            "passes": len(used),
            "repeat": repeat,
            "score": score_rows(run.metric, rows, p.argmax(-1).tolist()),
            "log_loss": float(F.nll_loss(p.clamp(min=1e-12).log(), labels)),
            "calibration_error": calibration_error(p, labels),
            "seconds": sum(seconds for _, seconds in used),
        }

    one_pass("merged")  # This warms up, since the first pass over new tensor shapes is slower with any route.
    table = [row("merged", 0, [one_pass("merged")])]
    table += [row("fixed", expert, [one_pass(expert)]) for expert in range(experts)]
    with seeded(seed, run.hardware.device):
        pool = [one_pass("random") for _ in range(passes)]
        for repeat in range(repeats):
            shuffled = torch.randperm(passes).tolist()
            first = shuffled.index(repeat % passes)
            order = [pool[i] for i in shuffled[first:] + shuffled[:first]]
            table += [row("ensemble", repeat, order[:T]) for T in range(1, passes + 1)]
    return pd.DataFrame(table)
