"""Several tasks in one backbone: together, one after another, and under Fusion."""

from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import QUICK, close, differ, every_family

import peftlab
from peftlab import PeftlabError
from peftlab.backbones.loading import load_model
from peftlab.training.recipe import Recipe
from peftlab.training.sampling import draw_steps, task_probabilities

TASKS = ["toy-sentiment", "toy-similarity"]
TEXTS = ["a fine film", "the plot was not at all good"]


def together(backbone, **settings):
    return peftlab.train("pfeiffer", TASKS, backbone=backbone, precision="fp32", **QUICK | {"lr": 1e-2} | settings)


def test_sampling_anneals_from_the_sizes_to_their_fifth_root():
    assert task_probabilities([3200, 100], 0, 5).tolist() == pytest.approx([32 / 33, 1 / 33])
    assert task_probabilities([3200, 100], 2, 5).tolist() == pytest.approx([8 / 9, 1 / 9])
    drawn = [task for task, _ in draw_steps([3200, 100], Recipe(epochs=2, batch_size=1), seed=0)]
    assert [sum(drawn[:3300]), sum(drawn[3300:])] == pytest.approx([100, 1100], rel=0.2)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=3), st.integers(1, 9), st.integers(1, 4))
def test_no_row_comes_twice_before_every_row_of_its_task_has_come_once(sizes, batch_size, epochs):
    seen = [Counter(dict.fromkeys(range(size), 0)) for size in sizes]
    for task, rows in draw_steps(sizes, Recipe(epochs=epochs, batch_size=batch_size), seed=1):
        seen[task].update(rows)
        assert len(seen[task]) == sizes[task] and max(seen[task].values()) - min(seen[task].values()) <= 1
    if len(sizes) == 1:
        assert set(seen[0].values()) == {epochs}


@every_family
def test_tasks_share_a_trained_backbone_and_each_saves_whole(backbones, family, tmp_path):
    first, second = together(backbones[family], epochs=2).values()
    bodies = [run.model.peftlab.backbone.body for run in (first, second)]
    pretrained = dict(load_model(backbones[family], first.codec.outputs).named_parameters())
    assert all(p is bodies[1][name] for name, p in bodies[0].items())
    assert all(differ(p, pretrained[name]) for name, p in bodies[0].items() if p.ndim == 2)
    assert not set(first.model.peftlab.parameters()) & set(second.model.peftlab.parameters())
    assert all(peftlab.parts(run, "adapter")[0].up.bias.any() for run in (first, second))
    assert first.record.parameters["percent"] > 100 and second.evaluate() == second.score

    first.save(tmp_path / "first")
    loaded = peftlab.load(tmp_path / "first")
    close(loaded.logits(TEXTS), first.logits(TEXTS))
    loaded.save(tmp_path / "again")
    close(peftlab.load(tmp_path / "again").logits(TEXTS), first.logits(TEXTS))


@pytest.mark.parametrize("saved", [False, True])
def test_fusion_freezes_the_tuned_backbone_with_its_adapters(backbones, saved, tmp_path):
    runs = together(backbones["bert"])
    for name, run in runs.items():
        run.save(tmp_path / name)
    pool = {name: tmp_path / name for name in runs} if saved else runs
    fused = peftlab.train("fusion", TASKS[0], adapters=pool, backbone=backbones["bert"], precision="fp32", **QUICK)
    close(fused.model.bert.state_dict(), runs[TASKS[0]].model.bert.state_dict(), 0)
    for n, run in enumerate(runs.values()):
        for layer, adapter in zip(peftlab.parts(fused, "fusion"), peftlab.parts(run, "adapter"), strict=True):
            close(layer.pool[n].state_dict(), adapter.state_dict(), 0)
    fused.save(tmp_path / "fused")
    close(peftlab.load(tmp_path / "fused").logits(TEXTS), fused.logits(TEXTS))


def test_adapters_of_differently_tuned_backbones_are_not_fused(backbones):
    joint = together(backbones["bert"])
    alone = peftlab.train("pfeiffer", "toy-choice", backbone=backbones["bert"], **QUICK)
    for stranger in (alone, together(backbones["bert"], seed=1)[TASKS[1]]):
        with pytest.raises(PeftlabError, match="need different backbones"):
            peftlab.train("fusion", TASKS[0], adapters=[joint[TASKS[0]], stranger], backbone=backbones["bert"], **QUICK)


@pytest.mark.parametrize(
    ("method", "tasks"), [("lora", []), ("lora", TASKS[:1]), ("lora", TASKS[:1] * 2), ("fusion", TASKS)]
)
def test_what_is_no_multi_task_training_is_refused(method, tasks):
    with pytest.raises(PeftlabError, match="two or more different tasks"):
        peftlab.train(method, tasks)


@pytest.mark.parametrize(
    ("method", "forgets"), [("full", True), ("bitfit", True), ("pfeiffer", False), ("lora", False)]
)
def test_only_a_method_that_moves_the_backbone_forgets(backbones, method, forgets):
    settings = QUICK | {"test_size": 40, "lr": 3e-2, "precision": "fp32"}
    run = peftlab.train(method, "toy-similarity", backbone=backbones["bert"], **settings)
    before = {name: p.clone() for name, p in run.model.state_dict().items()}
    table = peftlab.forgetting(run, "toy-sentiment", train_size=16, test_size=1, evaluations=2)
    assert table.step.tolist() == [0, 1, 2] and table["first"][0] == run.score
    assert (table["first"].nunique() > 1) == forgets
    assert all(torch.equal(p, before[name]) for name, p in run.model.state_dict().items())
