"""Ablations: the score that a trained model loses without each of its parts, and the weight that it gives each."""

from contextlib import ExitStack
from typing import Any

import pandas as pd
import torch

from peftlab.analysis.capture import capture
from peftlab.analysis.interventions import intervene
from peftlab.results.metrics import score
from peftlab.training.attach import parts
from peftlab.training.run import Run

EVERY_LAYER = 0


class Baseline:
    """A run's outputs on some rows, with which the outputs of changed models are compared."""

    def __init__(self, run: Run, rows: pd.DataFrame) -> None:
        self.run, self.labels, self.examples = run, rows["label"].tolist(), run.encode(rows)
        self.outputs, self.score = self._measure()

    def effect(self, **change: Any) -> dict[str, float]:
        """Return the score points `lost` under an intervention, and the mean `shift` of a probability or prediction."""
        with intervene(self.run, **change):
            outputs, changed = self._measure()
        return {"lost": self.score - changed, "shift": float((outputs - self.outputs).abs().amax(-1).mean())}

    def _measure(self) -> tuple[torch.Tensor, float]:
        run = self.run
        if not run.info.labels:
            values = run.answers(self.examples)
            return torch.tensor(values)[:, None], score(run.metric, self.labels, values)
        p = run.logits_of(self.examples).softmax(-1)
        return p, score(run.metric, self.labels, p.argmax(-1).tolist())


def remove_submodules(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """Remove each kind of UniPELT part, in one `layer` at a time and in all. `weight` is the mean value of its gate."""
    gates, whole = capture(run, rows, per="layer"), Baseline(run, rows)
    table = []
    for part, layers in gates.groupby(gates["part"].str.partition("-")[0], sort=False):
        weights = {EVERY_LAYER: layers["value"].mean(), **layers.groupby("layer")["value"].mean().to_dict()}
        for layer, weight in weights.items():
            table.append(
                {"part": part, "layer": layer, "weight": weight} | whole.effect(mute=part, layers=layer or None)
            )
    return pd.DataFrame(table)


def clamp_gates(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """Measure UniPELT with its gates held constant, with only its prefix gates at 0, and with its prefix removed."""
    whole = Baseline(run, rows)
    changes: dict[str, dict[str, Any]] = {
        "all gates at 0.5": {"gate": 0.5},
        "all gates at 1": {"gate": 1.0},
        "prefix gates at 0": {"gate": {"prefix": 0.0}},
        "prefix removed": {"mute": "prefix"},
    }
    table = [{"change": name} | whole.effect(**change) for name, change in changes.items()]
    assert run.task is not None
    with ExitStack() as clamps:
        for gate in capture(run, run.task.validation, per="layer").to_dict("records"):
            clamps.enter_context(intervene(run, gate={gate["part"]: gate["value"]}, layers=gate["layer"]))
        return pd.DataFrame([{"change": "each gate at its own mean"} | whole.effect(), *table])


def mute_adapters(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """Measure Fusion without each adapter in turn. `weight` is the mean attention on that adapter."""
    whole = Baseline(run, rows)
    attention = capture(run, rows, per="layer").groupby("part", sort=False)["value"].mean()
    return pd.DataFrame({"part": name, "weight": s} | whole.effect(mute=name) for name, s in attention.items())


def keep_top_adapters(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """Measure Fusion with only the k adapters that get most attention on the validation rows. `added` is the k-th."""
    assert run.task is not None
    whole = Baseline(run, rows)
    attention = capture(run, run.task.validation, per="layer").groupby("part")["value"].mean()
    order = attention.sort_values(ascending=False).index.tolist()
    return pd.DataFrame({"k": k, "added": name} | whole.effect(mute=order[k:]) for k, name in enumerate(order, 1))


def drop_fusion_layers(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """Remove Fusion from one `layer` at a time, which leaves that layer without any adapter, and measure the effect."""
    whole, layers = Baseline(run, rows), dict.fromkeys(part.block.layer for part in parts(run, "fusion"))
    return pd.DataFrame({"layer": layer} | whole.effect(mute="fusion", layers=layer) for layer in layers)
