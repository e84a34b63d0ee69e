"""Each stored probe against the same experiment made with the public calls."""

import dataclasses

import pandas as pd
import pytest
from analysis.test_analysis import trained
from tiny import QUICK

import peftlab
from peftlab.analysis.probes import PROBES
from peftlab.studies import Job, run_study


def probe(name, run, rows):
    return PROBES[name].measure(run, rows)


def effect(run, rows, **change):
    p, whole = run.probabilities(rows), run.evaluate(rows)
    with peftlab.intervene(run, **change):
        return pytest.approx(
            [whole - run.evaluate(rows), (run.probabilities(rows) - p).abs().max(axis=1).mean()], abs=1e-6
        )


@pytest.fixture(scope="module")
def rows():
    return peftlab.load_task("toy-sentiment").test[:30]


def test_unipelts_probes(backbones, rows):
    run = trained("unipelt", backbones["bert"])
    gates, removal = peftlab.capture(run, rows), probe("removal", run, rows).set_index(["part", "layer"])
    assert len(removal) == 3 * 3 and (removal["shift"] > 0).all()
    assert removal.loc[("lora", 2), ["lost", "shift"]].tolist() == effect(run, rows, mute="lora", layers=2)
    assert removal.loc[("prefix", 0), ["lost", "shift"]].tolist() == effect(run, rows, mute="prefix")
    assert removal.weight["lora", 2] == pytest.approx(
        gates.query("layer == 2 and part > 'l' and part < 'm'").value.mean()
    )

    spread = probe("gate-spread", run, rows).set_index(["layer", "part"])
    assert spread["std"][1, "adapter"] == pytest.approx(gates.query("layer == 1 and part == 'adapter'").value.std())

    clamping = probe("clamping", run, rows).set_index("change")
    assert clamping.loc["prefix gates at 0"].tolist() == effect(run, rows, gate={"prefix": 0})
    assert clamping["shift"]["each gate at its own mean"] > 1e-5
    run.task = dataclasses.replace(run.task, validation=rows[:1])  # the mean over one row is its own gate
    assert probe("clamping", run, run.task.validation)["shift"][0] < 1e-6


@pytest.mark.parametrize("gate_padding", [False, True])
def test_padding_moves_a_prediction_only_if_the_gates_count_it(backbones, rows, gate_padding):
    run = trained("unipelt", backbones["bert"], gate_padding=gate_padding)
    shift = probe("padding", run, rows).set_index("length")["shift"]
    assert (shift[32] > 1e-4) == gate_padding and shift[128] == 0 and not run.codec.fixed_length


def test_fusions_probes(backbones, rows):
    run = trained("fusion", backbones["bert"])
    muting, pruning = probe("muting", run, rows).set_index("part"), probe("pruning", run, rows)
    assert muting.weight.sum() == pytest.approx(1)
    assert muting.loc["toy-choice", ["lost", "shift"]].tolist() == effect(run, rows, mute="toy-choice")
    attention = peftlab.capture(run, run.task.validation).groupby("part").value.mean()
    assert pruning.added[0] == attention.idxmax() and pruning["shift"][1] == 0
    assert pruning.loc[0, ["lost", "shift"]].tolist() == effect(run, rows, mute=attention.idxmin())
    assert probe("dropping", run, rows).loc[1, ["lost", "shift"]].tolist() == effect(run, rows, mute="fusion", layers=2)


def test_a_probe_during_training_starts_at_step_0_and_disturbs_nothing(backbones, tmp_path):
    settings = {"backbone": backbones["bert"], **QUICK, "evaluations": 2, "lr": 0.1}
    job = Job("unipelt", "toy-sentiment", probes=("gate-course", "inference"), **settings)
    runs, seen = run_study("mine", [job], store=tmp_path).results, []
    plain = peftlab.train("unipelt", "toy-sentiment", **settings)
    assert runs.records[0][1].curve == plain.record.curve

    def watch(run, step):
        seen.append(peftlab.capture(run, run.task.validation, per="layer"))

    peftlab.train("unipelt", "toy-sentiment", callbacks=[watch], **settings)
    course = runs.probe("gate-course")
    assert course.step.unique().tolist() == [0, 1, 2]
    assert course.query("step > 0").value.tolist() == pytest.approx(pd.concat(seen).value.tolist(), abs=1e-5)
    assert runs.probe("inference").form.tolist() == ["trained", "merged"]
