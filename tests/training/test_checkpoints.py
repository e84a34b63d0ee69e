"""Saving and loading."""

import json
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny import FAMILIES, QUICK, attached, close, logits, randomise, small_options, stock

import peftlab
from peftlab import PeftlabError, checkpoint
from peftlab.methods.registry import METHODS

# What a run computes before any decision, so that a lost tensor cannot hide behind an argmax.
OUTPUTS = """
def outputs(run):
    rows = peftlab.load_task(run.info.name, test_size=2).test
    with torch.no_grad(), run.hardware.autocast():
        return forward(run.model, run.codec.collate(run.codec.encode(rows), run.model.device)).logits[:, :99].clone()
"""
IMPORTS = "import sys, torch, peftlab, safetensors.torch\nfrom peftlab.backbones.outputs import forward\n"
LOADER = """
torch.manual_seed(99)
runs = {folder: peftlab.load(folder) for folder in sys.argv[2:]}
assert not any(module.training for run in runs.values() for module in run.model.modules())
safetensors.torch.save_file({folder: outputs(run) for folder, run in runs.items()}, sys.argv[1])
"""


def test_every_method_and_head_loads_in_a_new_process(backbones, tmp_path):
    scope, expected = {}, {}
    exec(IMPORTS + OUTPUTS, scope)
    tiny = QUICK | {"train_size": 2, "validation_size": 1, "test_size": 1}
    for offset, family in enumerate(FAMILIES):
        kinds = ["toy-sentiment", "toy-similarity", "toy-choice"] + ["toy-describe"] * (family in ("t5", "gpt2"))
        for number, method in enumerate(METHODS):
            pool = {"adapters": [tmp_path / f"{family}-pfeiffer"]} if method == "fusion" else {}
            task = kinds[(number + offset) % len(kinds)]
            run = peftlab.train(method, task, backbone=backbones[family], **tiny, **small_options(method), **pool)
            randomise(run.model)
            run.save(tmp_path / f"{family}-{method}")
            expected[str(tmp_path / f"{family}-{method}")] = scope["outputs"](run)
    subprocess.run([sys.executable, "-c", IMPORTS + OUTPUTS + LOADER, tmp_path / "outputs", *expected], check=True)
    close(load_file(tmp_path / "outputs"), expected, 1e-6)


@pytest.fixture
def saved(backbones, tmp_path):
    run = peftlab.train("lora", "toy-sentiment", backbone=backbones["bert"], **QUICK)
    run.save(tmp_path / "run")
    return run, tmp_path / "run"


def test_a_checkpoint_holds_only_what_differs_and_knows_its_task(saved):
    run, folder = saved
    names = set(load_file(folder / "weights.safetensors"))
    assert names == {"classifier.weight", "classifier.bias"} | {
        f"peftlab.updates.{i}.{x}" for i in range(4) for x in "AB"
    }
    loaded = peftlab.load(folder)
    assert (loaded.score, loaded.evaluate(run.task.test)) == (run.score, run.score)
    assert list(loaded.probabilities(["fine"])) == ["negative", "positive"]


def test_a_merged_run_saves_and_loads(saved):
    run, folder = saved
    randomise(run.model)
    peftlab.merge(run).save(folder, overwrite=True)
    close(peftlab.load(folder).logits(["a fine film"]), run.logits(["a fine film"]), 2e-2)


def test_a_pooler_that_the_backbone_lacks_is_saved(tmp_path):
    model = attached("lora", "bert")
    randomise(model.bert.pooler.requires_grad_()).requires_grad_(False)
    peftlab.save(model, tmp_path / "model")
    close(logits(peftlab.restore(stock("bert"), tmp_path / "model")), logits(model))


def test_the_wrong_backbone_is_refused_and_left_as_it_was(tmp_path):
    peftlab.save(attached("pfeiffer", "bert"), tmp_path / "model")
    other = stock("bert", seed=7)
    with pytest.raises(PeftlabError, match="has other weights"):
        peftlab.restore(other, tmp_path / "model")
    close(logits(other), logits(stock("bert", seed=7)))


@pytest.mark.parametrize("damage", ["lacks", "has an extra", "has another shape", "damaged", "Upgrade peftlab"])
def test_a_damaged_checkpoint_is_refused(saved, damage):
    _, folder = saved
    weights, description = folder / "weights.safetensors", folder / "peftlab.json"
    tensors = {name: tensor.clone() for name, tensor in load_file(weights).items()}
    if damage == "lacks":
        del tensors["peftlab.updates.1.B"]
    tensors |= {
        "has an extra": {"stray": torch.ones(1)},
        "has another shape": {"classifier.bias": torch.ones(5)},
    }.get(damage, {})
    save_file(tensors, weights)
    if damage == "damaged":
        weights.write_bytes(weights.read_bytes()[:-9])
    if damage == "Upgrade peftlab":
        description.write_text(json.dumps(json.loads(description.read_text()) | {"format": 2}))
    with pytest.raises(PeftlabError, match=damage):
        peftlab.load(folder)


def test_saving_destroys_nothing(saved, tmp_path, monkeypatch):
    run, folder = saved
    before = (folder / "weights.safetensors").read_bytes()
    with pytest.raises(PeftlabError, match="already holds"):
        run.save(folder)
    with pytest.raises(PeftlabError, match="not a peftlab checkpoint"):
        run.save(tmp_path, overwrite=True)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run.save(folder, overwrite=True)
    assert (folder / "weights.safetensors").read_bytes() == before
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
