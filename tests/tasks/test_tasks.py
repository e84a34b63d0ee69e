"""Loading, splitting and scoring."""

import dataclasses
import os
import re
from pathlib import Path

import datasets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import peftlab
from peftlab import PeftlabError
from peftlab.results.metrics import INVALID, constant_score, score
from peftlab.tasks import toy
from peftlab.tasks.load import SOURCES
from peftlab.userdata.formats import read_table
from peftlab.userdata.inputs import text_table


def fake_rows(name, count, tag):
    info = SOURCES[name].info
    rows = {column: [f"{tag} {column} {i}" for i in range(count)] for column in info.text_columns}
    return pd.DataFrame(rows | {"label": [i % 2 for i in range(count)], "idx": range(count)})


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A folder laid out as the Hub's repository is, which the real `datasets` library loads."""
    card = ["---", "configs:"]
    for name, dev in {"sst2": "validation", "mnli": "validation_matched"}.items():
        (tmp_path / "glue" / name).mkdir(parents=True)
        card += [f"- config_name: {name}", "  data_files:"]
        for split in ("train", dev):
            fake_rows(name, 50, f"hub {split}").to_parquet(tmp_path / "glue" / name / f"{split}.parquet")
            card += [f"  - split: {split}", f"    path: {name}/{split}.parquet"]
    (tmp_path / "glue" / "README.md").write_text("\n".join([*card, "---", ""]))
    for name in ("sst2", "mnli", "rte"):
        monkeypatch.setitem(SOURCES, name, dataclasses.replace(SOURCES[name], hub=str(tmp_path / "glue")))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.delenv("PEFTLAB_DATA", raising=False)


@pytest.mark.parametrize("name", ["sst2", "mnli"])
def test_the_hub_path(hub, name):
    task = peftlab.load_task(name)
    assert (task.source, len(task.train), len(task.validation), len(task.test)) == ("hub", 40, 10, 50)
    assert task.test.iloc[0, 0].startswith("hub validation")


def test_the_folder_comes_before_the_hub_and_an_error_names_both(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("PEFTLAB_DATA", str(tmp_path / "mine"))
    (tmp_path / "mine" / "sst2").mkdir(parents=True)
    for split in ("train", "validation"):
        fake_rows("sst2", 30, split).to_parquet(tmp_path / "mine" / "sst2" / f"{split}.parquet")
    assert peftlab.load_task("sst2").source == "folder"
    with pytest.raises(PeftlabError, match=r"no .*mine/rte/train.parquet, and the Hub's .*glue"):
        peftlab.load_task("rte")
    (tmp_path / "mine" / "sst2" / "train.parquet").write_text("not parquet")
    with pytest.raises(PeftlabError, match="must be Parquet"):
        peftlab.load_task("sst2")


def test_every_hub_id_has_an_owner():
    assert all(re.fullmatch(r"[\w-]+/[\w-]+", source.hub) for source in SOURCES.values() if source.hub)


def needs_rows(name, *splits):
    folder = Path(os.environ.get("PEFTLAB_DATA", "nowhere"), name)
    if not all((folder / f"{split}.parquet").exists() for split in splits):
        pytest.skip(f"needs {name}'s {' and '.join(splits)} rows under PEFTLAB_DATA")
    return folder


RIGHT_ANSWER = {
    "winogrande": lambda row: row[f"option{row.answer}"] + row.sentence.split("_", 1)[1],
    "hellaswag": lambda row: row.endings[int(row.label)],
    "socialiqa": lambda row: row["answer" + " ABC"[int(row.label)]],
    "cosmosqa": lambda row: row[f"answer{row.label}"],
    "csqa": lambda row: dict(zip(row.choices["label"], row.choices["text"], strict=True))[row.answerKey],
}


@pytest.mark.parametrize("name", RIGHT_ANSWER)
def test_a_multiple_choice_label_points_at_the_right_answer(name):
    raw = pd.read_parquet(needs_rows(name, "validation") / "validation.parquet")
    rows, _ = SOURCES[name].read("test")
    assert [row[f"choice{row.label + 1}"] for _, row in rows.iterrows()] == raw.apply(
        RIGHT_ANSWER[name], axis=1
    ).tolist()
    assert all(isinstance(text, str) for column in SOURCES[name].info.text_columns for text in rows[column])


def test_labels_written_as_words_get_their_numbers():
    raw = pd.read_parquet(needs_rows("scitail", "test") / "test.parquet")
    assert [SOURCES["scitail"].info.labels[n] for n in SOURCES["scitail"].read("test")[0].label] == raw.label.tolist()


def test_sicks_official_test_set_changes_the_test_rows_alone():
    needs_rows("sick", "test")
    usual, official = (peftlab.load_task("sick", test_size=None, official_test=choice) for choice in (False, True))
    assert (len(usual.test), len(official.test)) == (495, 4906)
    assert official.train.equals(usual.train) and official.validation.equals(usual.validation)


@pytest.mark.parametrize(
    "task, options, message",
    [
        ("toy-sentiment", {}, "applies to .*sick.*, and not to toy-sentiment"),
        ("sick", {"validate_on": "dev"}, "would validate on half of the official test set"),
        (pd.DataFrame({"text": ["a"], "label": ["b"]}), {}, "pass them as test"),
    ],
)
def test_an_official_test_set_is_refused_where_there_is_none_or_it_would_choose_the_checkpoint(task, options, message):
    with pytest.raises(PeftlabError, match=message):
        peftlab.load_task(task, official_test=True, **options)


def test_argument_is_brought_by_the_user_and_a_missing_split_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PEFTLAB_DATA", str(tmp_path))
    (tmp_path / "argument").mkdir()
    stances = ["Argument_against", "NoArgument", "Argument_for"] * 4
    rows = pd.DataFrame({"topic": "cloning", "sentence": [f"s{i}" for i in range(12)], "annotation": stances})
    rows.to_parquet(tmp_path / "argument/train.parquet")
    with pytest.raises(PeftlabError, match="No validation split for 'argument'.*cannot be redistributed"):
        peftlab.load_task("argument")
    rows.to_parquet(tmp_path / "argument/validation.parquet")
    task = peftlab.load_task("argument")
    assert [task.info.labels[n] for n in task.test.label] == stances
    rows.assign(annotation="pro").to_parquet(tmp_path / "argument/train.parquet")
    with pytest.raises(PeftlabError, match="the label 'pro' is none of"):
        peftlab.load_task("argument")


def test_a_limit_is_no_demand_and_a_metric_can_be_chosen():
    assert len(peftlab.load_task("toy-sentiment", train_limit=7).train) == 7
    assert peftlab.load_task("toy-sentiment", train_limit=10**6).train.equals(peftlab.load_task("toy-sentiment").train)
    assert peftlab.load_task("toy-sentiment", metric="matthews").info.metrics == ("matthews", "accuracy")
    with pytest.raises(PeftlabError, match="Choose from: spearman, pearson"):
        peftlab.load_task("toy-similarity", metric="accuracy")


@pytest.mark.parametrize("name", [*toy.TASKS, *SOURCES])
def test_splits_are_apart_and_only_training_rows_follow_the_seed(name):
    if name in SOURCES:
        needs_rows(name, "train", SOURCES[name].test)
    task, other = peftlab.load_task(name), peftlab.load_task(name, train_size=100, seed=1)
    train, validation = (
        set(rows.drop(columns="label").itertuples(index=False)) for rows in (task.train, task.validation)
    )
    assert train and validation and not train & validation
    assert other.validation.equals(task.validation) and other.test.equals(task.test)
    assert not other.train.equals(task.train[:100])
    assert other.train[:10].equals(peftlab.load_task(name, train_size=10, seed=1).train)
    if task.info.labels:
        assert set(task.test.label) == set(range(len(task.info.labels)))
    if name == "mrpc":
        assert constant_score("f1", task.test) == pytest.approx(81.22, abs=0.005)


@pytest.mark.parametrize("name", toy.TASKS)
def test_built_in_test_rows_hold_words_that_training_lacks(name):
    task = peftlab.load_task(name)
    train, test = (set(re.findall(r"\w+", " ".join(rows.iloc[:, 0]))) for rows in (task.train, task.test))
    assert len(test - train) >= 5
    assert not set(task.train.itertuples(index=False)) & set(task.test.itertuples(index=False))


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1)), min_size=1, max_size=30))
def test_binary_metrics_follow_their_formulas(pairs):
    tn, fp, fn, tp = (pairs.count(cell) for cell in [(0, 0), (0, 1), (1, 0), (1, 1)])
    labels, predictions = zip(*pairs, strict=True)
    spread = ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5
    assert score("accuracy", labels, predictions) == pytest.approx(100 * (tp + tn) / len(pairs))
    assert score("f1", labels, predictions) == pytest.approx(200 * tp / max(1, 2 * tp + fp + fn))
    assert score("matthews", labels, predictions) == pytest.approx(100 * (tp * tn - fp * fn) / (spread or 1), abs=1e-9)


def test_edge_cases_of_metrics():
    assert score("accuracy", [0, 1, 2, 1], [INVALID, INVALID, INVALID, 1]) == 25
    assert score("spearman", [1, 2, 3], [1, 10, 100]) == pytest.approx(100) != score("pearson", [1, 2, 3], [1, 10, 100])
    assert score("spearman", [1, 2, 3], [2, 2, 2]) == 0
    assert score("bleu", ["a b c d e"], ["a b c d e"]) == pytest.approx(100)
    assert score("macro_f1", [0, 0, 1, 2], [0, 1, 1, 2]) == pytest.approx(100 * (2 / 3 + 2 / 3 + 1) / 3)
    assert constant_score("accuracy", pd.DataFrame({"label": [0, 1, 1, 1]})) == 75


texts = st.lists(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"), min_size=1) | st.just("NA"),
    min_size=1,
    max_size=4,
)


@given(texts=texts, form=st.sampled_from(["csv", "jsonl", "json", "parquet"]))
def test_texts_survive_a_file(tmp_path_factory, texts, form):
    path, rows = tmp_path_factory.mktemp("rows") / f"rows.{form}", pd.DataFrame({"Sentence ": texts})
    if form == "csv":
        rows.to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\r\n")
    elif form == "parquet":
        rows.to_parquet(path)
    else:
        rows.to_json(path, orient="records", lines=form == "jsonl", force_ascii=False)
    assert text_table(read_table(path), ("sentence",)).sentence.tolist() == texts


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["one"], "needs 2 text"),
        ([("a", None)], "Row 1 has None"),
        (pd.DataFrame({"a": ["x"]}), "the rows have: a"),
    ],
)
def test_rows_that_do_not_fit_the_task_are_refused(inputs, message):
    with pytest.raises(PeftlabError, match=message):
        text_table(inputs, ("premise", "hypothesis"))


@pytest.mark.parametrize("separator", ",;\t")
def test_a_csv_files_header_tells_its_separator(tmp_path, separator):
    path = tmp_path / "rows.csv"
    path.write_text('id|text\n1|"fine, ""warm""; long"\n  \n2|NA\n'.replace("|", separator))
    assert read_table(path).text.tolist() == ['fine, "warm"; long', "NA"]
