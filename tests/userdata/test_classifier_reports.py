"""Class weights, scores by class, and the interval of a score over its test rows."""

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import classification_report
from sklearn.utils.class_weight import compute_class_weight

import peftlab
from peftlab import PeftlabError
from peftlab.results.record import Record
from peftlab.results.statistics import interval_over_rows
from peftlab.training.plan import make_plan

ROWS = pd.DataFrame({"text": [f"text number {n}" for n in range(50)], "label": ["rare", *["usual"] * 4] * 10})


@pytest.fixture(scope="module")
def run(backbones):
    return peftlab.train("lora", ROWS, backbone=backbones["bert"], class_weights="balanced", epochs=1, precision="fp32")


def test_balanced_weights_are_scikit_learns_and_weigh_each_rows_loss(run):
    weights = compute_class_weight("balanced", classes=np.arange(2), y=run.task.train["label"])
    assert run.codec.recipe.class_weights == pytest.approx(weights) and run.codec.recipe.select_on == ("macro_f1",)
    batch = run.codec.collate(run.codec.encode(run.task.train), "cpu")
    # Over all the training rows, balanced weights have a mean of 1, as torch's weighted mean makes them.
    expected = F.cross_entropy(run.logits(run.task.train), batch["labels"], torch.tensor(weights).float())
    assert run.model.peftlab.loss(run.model, batch).item() == pytest.approx(expected.item(), rel=1e-5)


def test_weights_are_given_by_label_and_wrong_ones_are_refused():
    assert make_plan("lora", ROWS, class_weights={"rare": 3}).recipe.class_weights == (3, 1)
    for wrong, words in [({"rar": 3}, "Did you mean 'rare'"), ([1], "a weight for each"), ([-1, 1], "not valid")]:
        with pytest.raises(PeftlabError, match=words):
            make_plan("lora", ROWS, class_weights=wrong)
    with pytest.raises(PeftlabError, match="for one classification task"):
        make_plan("lora", "toy-similarity", class_weights="balanced")


def test_the_scores_by_class_are_scikit_learns_and_are_saved(run, tmp_path):
    truth = [run.info.labels[n] for n in run.task.test["label"]]
    expected = classification_report(truth, run.predict(run.task.test), output_dict=True, zero_division=0)
    run.save(tmp_path / "run")
    loaded = peftlab.load(tmp_path / "run")
    for label, row in loaded.per_class().iterrows():
        theirs = [100 * expected[label][name] for name in ("precision", "recall", "f1-score")]
        assert row.tolist() == pytest.approx([*theirs, expected[label]["support"]], abs=0.01)
    assert loaded.interval == run.interval and run.interval[0] < run.score < run.interval[1]


def test_forty_right_answers_do_not_pass_for_certainty():
    for metric in ("accuracy", "macro_f1"):
        record = Record(id="", settings={}, metric=metric, score=100, labels=[0, 1] * 20, predictions=[0, 1] * 20)
        assert interval_over_rows(record) == pytest.approx((100 * 40 / (40 + 1.96**2), 100), abs=0.01)


def test_a_users_rows_are_scored_by_the_metric_that_they_name():
    assert peftlab.load_task(ROWS, metric="macro_f1").info.metrics[0] == "macro_f1"
    with pytest.raises(PeftlabError, match="Unknown metric"):
        peftlab.load_task(ROWS, metric="macro")
