"""The command line, as a user meets it."""

import json
import subprocess
import sys

import nbformat
import pytest
from tiny import QUICK

import peftlab
from peftlab.cli import main
from peftlab.papers.compacter import grids
from peftlab.studies.arm import Arm
from peftlab.studies.table import Row, Setup

SMALL = ["--train-size", "16", "--epochs", "1", "--set", "test_size=8", "--set", "validation_size=4"]


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return stopped.value.code, json.loads(out) if "--json" in arguments else out, err

    return call


def test_train_then_predict_then_fuse(cli, backbones, tmp_path):
    common = ["--backbone", backbones["bert"], *SMALL, "--json"]
    status, trained, _ = cli("train", "pfeiffer", "toy-sentiment", *common, "--out", tmp_path / "a")
    assert (status, trained["metric"], trained["data_source"]) == (0, "accuracy", "synthetic")
    assert 0 <= trained["score"] <= 100 and trained["seconds"] > 0

    (tmp_path / "new.csv").write_text('id,sentence\n007,"fine, really"\n8,NA\n')
    _, rows, _ = cli("predict", tmp_path / "a", tmp_path / "new.csv", "--json")
    assert [(row["id"], row["sentence"]) for row in rows] == [("007", "fine, really"), ("8", "NA")]
    assert [row["prediction"] for row in rows] == peftlab.load(tmp_path / "a").predict(["fine, really", "NA"])
    assert all(max(row["probabilities"], key=row["probabilities"].get) == row["prediction"] for row in rows)

    cli("train", "pfeiffer", "toy-similarity", *common, "--set", "bottleneck=4", "--out", tmp_path / "b")
    _, fused, _ = cli("train", "fusion", "toy-sentiment", *common, "--set", f"adapters={tmp_path}/a,{tmp_path}/b")
    assert [adapter["bottleneck"] for adapter in fused["settings"]["options"]["adapters"]] == [48, 4]


def test_inspect_train_predict_and_export_a_users_file(cli, backbones, tmp_path):
    lines = [f"{i};first {i};second {i} {'long ' * 200 * (i == 3)};{['Yes', 'no'][i % 2]}" for i in range(30)]
    (tmp_path / "mine.csv").write_text("\n".join(["id;A;B;same", *lines, "30;a;b;", "31;;b;no"]))
    columns = [tmp_path / "mine.csv", "--text", "a", "--text", "b", "--backbone", backbones["bert"], "--json"]
    _, found, _ = cli("inspect", *columns)
    assert (found["rows"], found["kind"], found["label_column"]) == (30, "classification", "same")
    assert (found["labels"], found["truncated"], found["text_columns"]) == ({"no": 15, "Yes": 15}, 1, ["A", "B"])
    assert found["examples"][0] == {"text": ["first 0", "second 0"], "label": "Yes"} and len(found["examples"]) == 5

    status, trained, err = cli("train", "lora", *columns, "--epochs", "1", "--out", tmp_path / "run")
    assert (status, trained["data_source"], sum(trained["rows"].values())) == (0, "file", 30)
    assert "1 row with no text" in err and "1 row with no label" in err and "were cut" in err
    _, rows, _ = cli("predict", tmp_path / "run", tmp_path / "mine.csv", "--json", "--out", tmp_path / "out.xlsx")
    assert [row["id"] for row in rows] == [str(i) for i in range(32)] and rows[-1]["prediction"] is None
    assert set(rows[0]) == {"id", "A", "B", "same", "prediction", "probabilities"}
    assert set(rows[0]["probabilities"]) == {"Yes", "no"}
    assert cli("predict", tmp_path / "run", tmp_path / "mine.csv", "--out", tmp_path / "mine.csv")[0] == 2
    _, written, _ = cli("export", tmp_path / "run", "--to", "peft", "--out", tmp_path / "peft", "--json")
    assert "adapter_model.safetensors" in written["files"]


def test_count(cli):
    _, counted, _ = cli("count", "phm", "--backbone", "google-t5/t5-base", "--set", "n=12", "--json")
    assert (counted["trained"], counted["stored"], round(counted["percent"], 3)) == (398_976, 398_976, 0.179)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train lorra toy-sentiment", "Did you mean 'lora'"),
        ("train lora sst", "Did you mean 'sst2'"),
        ("train lora toy-sentiment --set rank", "NAME=VALUE"),
        ("train lora toy-sentiment --set rank=big", "valid integer"),
        ("train lora toy-sentiment --set seed=3", "cannot be given with --set"),
        ("train lora toy-sentiment --epochs many", "--epochs"),
        ("train lora toy-sentiment --out .", "not a peftlab checkpoint"),
        ("train lora toy-sentiment --out new --backbone .", "Cannot load the backbone"),
        ("train lora", "Missing argument"),
        ("predict . missing.csv", "no file"),
        ("predict . rows.txt", "not a peftlab checkpoint"),
        ("inspect missing.csv", "no file"),
        ("inspect rows.txt", "Which column holds the label"),
        ("train lora sst2 --text sentence", "for your own rows"),
        ("export . --to peft --out new", "not a peftlab checkpoint"),
        ("run 07", "Unknown notebook"),
        ("run 00 -p sead 1", "Did you mean 'seed'"),
        ("run --scale huge", "Unknown scale"),
        ("study unipelt --scale smoke --store rows.txt", "is a file"),
        ("study unipelts", "Did you mean 'unipelt'"),
        ("claims --store nowhere", "holds no studies"),
        ("figures --out new --scale paper", "No paper has stored runs"),
    ],
)
def test_a_mistake_gets_a_short_message_and_status_2(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.txt").write_text("a text\n")
    status, out, err = cli(*arguments.split())
    assert (status, out) == (2, "") and message in err and len(err.splitlines()) <= 2
    assert [path.name for path in tmp_path.iterdir()] == ["rows.txt"]


def test_study_claims_and_figures_on_a_users_store(cli, backbones, tmp_path, monkeypatch):
    setup = Setup({"backbone": backbones["bert"], **QUICK})
    table = [
        Row(["toy-sentiment"], [Arm("compacter"), Arm("full")], 2, setup),
        Row(["toy-describe"], [Arm("bitfit")], 1, setup),
    ]
    monkeypatch.setitem(grids.STUDIES, "compacter", {"smoke": table})
    where = ["--scale", "smoke", "--store", tmp_path / "store", "--json"]
    status, report, _ = cli("study", "compacter", *where)
    assert (status, report["planned"], report["reused"], report["ran"], report["failed"]) == (1, 5, 0, 4, 1)
    _, claims, _ = cli("claims", "compacter", *where)
    assert [claim["seeds"] for claim in claims] == [2] + [0] * 15 and claims[1]["verdict"] == "not tested"
    assert claims[0]["low"] <= claims[0]["effect"] <= claims[0]["high"]
    _, drawn, _ = cli("figures", "--out", tmp_path / "figures", *where)
    assert len(drawn) == len(list(tmp_path.glob("figures/compacter-*.png"))) == 5


def test_a_failing_notebook_exits_with_1_and_is_written_out(cli, tmp_path):
    cells = [nbformat.v4.new_code_cell("x = 1", metadata={"tags": ["parameters"]}), nbformat.v4.new_code_cell("1 / x")]
    kernel = {"kernelspec": {"name": "python3", "display_name": "", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "mine.ipynb")
    status, _, err = cli("run", tmp_path / "mine.ipynb", "--out", tmp_path / "out", "-p", "x", "0")
    assert status == 1 and "ZeroDivisionError" in err
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["mine.html", "mine.ipynb"]
    assert cli("run", tmp_path / "mine.ipynb", "--out", tmp_path)[0] == 2


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import peftlab.cli", ["torch", "pandas"]),
        ("from peftlab import attach, train, load", ["datasets", "ipywidgets", "dask", "matplotlib"]),
    ],
)
def test_imports_stay_light(code, absent):
    subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; assert not set({absent}) & set(sys.modules)"], check=True
    )
