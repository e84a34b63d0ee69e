"""The Compacter paper's protocol: what T5 reads and writes, the splits, and SuperGLUE's metrics."""

import os
from pathlib import Path

import pandas as pd
import pytest
import transformers
from tiny import QUICK

import peftlab
from peftlab import PeftlabError, results
from peftlab.results.metrics import score, score_rows
from peftlab.tasks.load import TASKS
from peftlab.training.codecs import choose_codec
from peftlab.training.recipe import Recipe


@pytest.mark.parametrize(
    ("task", "form", "label", "source", "target"),
    [
        ("sst2", "plain", 1, "sentence: a", "1"),
        ("sst2", "named", 0, "sst2 sentence: a", "0"),
        ("mnli", "t5", 2, "mnli hypothesis: b premise: a", "contradiction"),
        ("stsb", "plain", 3.26, "sentence1: a sentence2: b", "3.3"),
        ("copa", "plain", 1, "premise: a choice1: b choice2: c", "1"),
        ("copa", "t5", 1, "copa choice1: b choice2: c premise: a", "True"),
        ("wic", "plain", 0, "sentence1: a sentence2: b word: c", "0"),
        ("multirc", "plain", 1, "question: a answer: b paragraph: c", "1"),
        ("record", "plain", "Paris", "query: a entities: b passage: c", "Paris"),
    ],
)
def test_what_t5_reads_and_writes(backbones, task, form, label, source, target):
    codec = choose_codec(TASKS[task], backbones["t5"], Recipe(text_format=form))
    (example,) = codec.encode(pd.DataFrame([dict(zip(TASKS[task].text_columns, "abc", strict=False), label=label)]))
    decoded = codec.tokenizer.batch_decode([example["input_ids"], example["labels"]], skip_special_tokens=True)
    assert decoded == [source, target]


def test_untuned_t5s_own_answers_to_copa_count():
    codec = choose_codec(TASKS["copa"], "google-t5/t5-small", Recipe(text_format="t5"))
    rows = pd.DataFrame([{"premise": "The floor was wet.", "choice1": "He fell.", "choice2": "He sang."}])
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
    assert codec.predict(model, codec.encode(rows)) in ([0], [1])


def test_a_head_reads_all_three_texts_and_has_no_text_format(backbones):
    codec = choose_codec(TASKS["wic"], backbones["bert"], Recipe())
    (example,) = codec.encode(pd.DataFrame([{"sentence1": "a", "sentence2": "b", "word": "c"}]))
    assert codec.tokenizer.decode(example["sequences"][0]["input_ids"]) == "[CLS] a [SEP] b [SEP] c [SEP]"
    with pytest.raises(PeftlabError, match="how T5 reads"):
        choose_codec(TASKS["wic"], backbones["bert"], Recipe(text_format="named"))


def test_an_invalid_answer_is_wrong_and_counted():
    settings = QUICK | {"backbone": "google-t5/t5-small", "lr": 0, "max_steps": 1, "test_size": 40}
    digits, words = (peftlab.train("norms", "toy-sentiment", text_format=form, **settings) for form in ("plain", "t5"))
    table = results.Results({"digits": digits, "words": words}).table().set_index("label")
    assert table.loc["digits", ["score", "invalid_percent"]].tolist() == [0, 100]
    assert table.loc["words", "invalid_percent"] == 100 * words.predict(words.task.test).count(None) / 40


def test_superglue_metrics_by_hand():
    rows = pd.DataFrame({"label": [1, 0, 1, 1, 0], "group": [*"aabbc"]})
    assert score_rows("question_match", rows, [1, 0, 1, 0, -1]) == pytest.approx(100 / 3)
    references, guesses = [("The Red Sox", "Boston"), ("New York City",)], ["red sox!", "York York"]
    assert score("exact_match", references, guesses) == 50
    assert score("token_f1", references, guesses) == pytest.approx(
        100 * (1 + 2 * (1 / 2 * 1 / 3) / (1 / 2 + 1 / 3)) / 2
    )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    def put(task, split, rows):
        (tmp_path / task).mkdir(exist_ok=True)
        pd.DataFrame(rows).to_parquet(tmp_path / task / f"{split}.parquet")

    monkeypatch.setenv("PEFTLAB_DATA", str(tmp_path))
    return put


def pairs(tag, count):
    return [{"premise": f"{tag} {i}", "hypothesis": "h", "label": i % 3} for i in range(count)]


def test_a_small_task_halves_its_dev_set_and_trains_on_every_row(folder):
    folder("cb", "train", pairs("train", 30))
    folder("cb", "validation", pairs("dev", 21))
    task = peftlab.load_task("cb", validate_on="dev")
    assert (len(task.train), len(task.validation), len(task.test)) == (30, 10, 11)
    assert {*task.validation.premise, *task.test.premise} == {f"dev {i}" for i in range(21)}


def test_mnli_validates_on_mismatched_rows_or_says_that_it_cannot(folder, monkeypatch):
    monkeypatch.setattr("peftlab.tasks.source.Source._from_hub", lambda *_: 1 / 0)
    folder("mnli", "train", pairs("train", 30))
    folder("mnli", "validation", pairs("matched", 9))
    with pytest.warns(UserWarning, match="training rows are held out"):
        task = peftlab.load_task("mnli", validate_on="dev")
    assert (len(task.train), len(task.test)) == (24, 9) and task.validation.premise.str.startswith("train").all()
    folder("mnli", "validation_mismatched", pairs("mismatched", 7))
    task = peftlab.load_task("mnli", validate_on="dev")
    assert (len(task.train), len(task.validation), len(task.test)) == (30, 7, 9)


def test_record_trains_on_each_answer_and_is_scored_against_all(folder, backbones):
    for split in ("train", "validation"):
        row = {
            "passage": "It rained.\n@highlight\nWet\n@highlight\nCold",
            "entities": ["A", "B"],
            "answers": ["A", "B"],
        }
        folder("record", split, [row | {"query": f"{split} {i} @placeholder"} for i in range(10)])
    task = peftlab.load_task("record")
    assert (len(task.train), len(task.validation), len(task.test)) == (16, 2, 10)
    assert task.test.iloc[0][["passage", "entities", "references"]].tolist() == [
        "It rained. Wet. Cold",
        "A, B",
        (*"AB",),
    ]
    assert score_rows("exact_match", task.test, ["B"] * 10) == 100
    assert set(peftlab.train("compacter++", task, backbone=backbones["t5"], max_steps=1).record.metrics) == {
        "token_f1",
        "exact_match",
    }


@pytest.mark.skipif(not Path(os.environ.get("PEFTLAB_DATA", "nowhere"), "multirc").is_dir(), reason="needs MultiRC")
@pytest.mark.parametrize("validate_on", ["train", "dev"])
def test_a_question_is_never_cut_in_two(validate_on):
    whole = peftlab.load_task("multirc", test_size=None).test.group.value_counts()
    task = peftlab.load_task("multirc", test_size=100, validate_on=validate_on)
    assert 80 < len(task.test) <= 100 and task.test.group.value_counts().eq(whole).reindex(task.test.group).all()


def test_steps_and_the_metrics_that_select(backbones):
    settings = QUICK | {"backbone": backbones["bert"], "validation_size": 30}
    run = peftlab.train("head", "toy-sentiment", max_steps=5, select_on=("accuracy", "matthews"), **settings)
    said = run.answers(run.encode(run.task.validation))
    both = [score_rows(metric, run.task.validation, said) for metric in ("accuracy", "matthews")]
    assert len(run.record.curve["loss"]) == 5 and run.record.validation_score == pytest.approx(sum(both) / 2)
    with pytest.raises(PeftlabError, match="Unknown metric of toy-sentiment"):
        peftlab.train("head", "toy-sentiment", select_on=("bleu",), **settings)
