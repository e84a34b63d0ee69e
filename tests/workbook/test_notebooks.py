"""The committed notebooks, their exercises and their plumbing. nbval and `make regress` run them whole."""

import ast
import importlib
import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from tiny import QUICK

import peftlab
from peftlab import plots, widgets
from peftlab.errors import DataUnavailable
from peftlab.tasks.source import Source
from peftlab.workbook.exercises import feedback
from peftlab.workbook.headless import WIDGET_NOTE

ROOT = Path(__file__).parents[2]
every_notebook = pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
WITH_EXERCISES = sorted([*ROOT.glob("notebooks/??_*.ipynb"), *ROOT.glob("notebooks/??b_*.ipynb")])
every_lesson = pytest.mark.parametrize("path", WITH_EXERCISES, ids=lambda path: path.stem)


def tagged(path, *tags):
    return [cell.source for cell in nbformat.read(path, 4).cells if set(tags) & set(cell.metadata.get("tags", []))]


@every_notebook
def test_a_committed_notebook_is_complete_and_clean(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert "widgets" not in notebook.metadata and path.stat().st_size < 1e6
    shown = [output.get("data", {}) for output in outputs]
    assert sum("image/png" in data or "<table" in data.get("text/html", "") for data in shown) >= 4
    assert not any(output.output_type == "error" or output.get("name") == "stderr" for output in outputs)
    assert not re.search(r"widget-view|/home/|/tmp/|/root/|Synthetic data\.", path.read_text(encoding="utf-8"))
    for cell in notebook.cells:  # The progress bar of a download would leave this note in a cell with no widget.
        notes = [x for x in cell.get("outputs", []) if x.get("data", {}).get("text/markdown") == WIDGET_NOTE]
        assert len(notes) <= len(re.findall(r"lab\.(explore|launch|upload)", cell.source))
    assert len(tagged(path, "parameters")) == 1 and ("appendix" in path.name or tagged(path, "nbval-check-output"))
    for link in re.findall(r"\]\(([^)]+)\)", "".join(c.source for c in notebook.cells if c.cell_type == "markdown")):
        assert link.startswith("https://") or (path.parent / link).exists()


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/0[0-4]_*.ipynb")), ids=lambda path: path.stem)
def test_a_lesson_links_to_its_paper_and_trains_in_a_loop_on_the_page(path):
    cells = nbformat.read(path, 4).cells
    assert "https://arxiv.org/abs/" in cells[0].source
    assert any(".backward()" in cell.source and "optimiser.step()" in cell.source for cell in cells)


@every_notebook
def test_no_numbered_section_is_missing(path):
    prose = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    numbers = [int(number) for number in re.findall(r"^## (\d+)\. ", prose, re.M)]
    assert numbers == list(range(1, len(numbers) + 1))


@every_notebook
def test_a_notebook_uses_only_public_names(path):
    code = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code")
    assert not re.search(r"(from|import) peftlab\.|\._[a-z]", code)
    for package, name in re.findall(r"(?<![\w.])(peftlab|plots|results|studies|widgets)\.(\w+)", code):
        assert name in importlib.import_module(package if package == "peftlab" else f"peftlab.{package}").__all__


def test_a_check_for_a_yes_or_no_gives_its_hint_and_no_numbers():
    assert feedback(False, True, "Try again.") == ("wrong", "❌ **Not yet.** Try again.")
    assert feedback(True, True, "Try again.").status == "right"


@every_lesson
def test_exercises_accept_their_solutions_and_refuse_wrong_answers(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said, scope = [], {}
    monkeypatch.setattr(peftlab.Lab, "say", staticmethod(said.append))
    for source in tagged(path, "parameters", "definitions"):
        exec(source, scope)
    exercises = list(zip(*(tagged(path, tag) for tag in ("exercise", "check", "solution")), strict=True))
    assert len(exercises) == 3
    for stub, check, solution in exercises:
        name = ast.parse(stub).body[0].name
        exec(stub + "\n" + check, scope)
        # An exercise in debugging starts from a wrong answer, and the others from none.
        assert ("Not answered" if "return None" in stub else "Not yet") in said.pop(), name
        exec(re.search(r"```python\n(.*?)```", solution, re.S)[1] + check, scope)
        assert "Correct" in said.pop(), name
        right = scope[name]
        for wrong in (plus_one, lambda _: "text", lambda _: {"a": [1]}, lambda _: [[1], 2], lambda _: 1 / 0):
            scope[name] = lambda *args, right=right, wrong=wrong, **kwargs: wrong(right(*args, **kwargs))
            exec(check, scope)
            assert "Not yet" in said.pop(), name
        scope[name] = right


def plus_one(answer):
    return [plus_one(item) for item in answer] if isinstance(answer, tuple | list) else answer + 1


def bar(height=1, name="a", log=False):
    table = pd.DataFrame({"label": [name], "method": ["lora"], "x": [10 / height]})
    return plots.bars(table, "x", title="", log=log)


def test_a_widget_redraws_and_a_broken_one_raises():
    widgets.Explorer(bar, height=[1, 2], name="a", log=False).try_every_control()
    widgets.Explorer(bar, height=[1], name=["a"]).try_every_control()
    broken = widgets.Explorer(bar, height=[1, 0])
    with pytest.raises(ZeroDivisionError):
        broken.try_every_control()
    with pytest.raises(ZeroDivisionError):
        broken.controls["height"].value = 0
    assert "division by zero" in broken.message.value
    with pytest.raises(RuntimeError, match="did not change the picture"):
        widgets.Explorer(lambda ignored: bar(), ignored=[1, 2]).try_every_control()


def test_only_the_button_starts_a_launcher():
    calls = []
    launcher = widgets.Launcher(lambda height: calls.append(height) or bar(height), height=[1, 2, 0])
    launcher.controls["height"].value = 2
    assert not calls and launcher.picture is None
    launcher.button.click()
    launcher.button.click()  # the second half of a double click
    assert calls == [2] and launcher.picture.data[1:4] == b"PNG"
    launcher.controls["height"].value = 0
    with pytest.raises(ZeroDivisionError):
        launcher.press()
    assert "division by zero" in launcher.message.value and not launcher.button.disabled


def test_a_widgets_message_keeps_text_as_text():
    explorer = widgets.Explorer(lambda text: bar(float(text)), text="1")
    with pytest.raises(ValueError):
        explorer.controls["text"].value = "<script>"
    assert "&lt;script&gt;" in explorer.message.value


def test_a_lab_falls_back_with_one_notice_and_reuses_finished_runs(backbones, tmp_path, monkeypatch):
    def offline(*_):
        raise DataUnavailable("offline")

    said, sizes = [], QUICK | {"lr": 0.01}
    monkeypatch.setattr(Source, "read", offline)
    monkeypatch.setattr(peftlab.Lab, "say", staticmethod(said.append))
    monkeypatch.setenv("PEFTLAB_CACHE", str(tmp_path))
    lab = peftlab.Lab("mine", scale="quick", backbone=backbones["bert"], out_dir=tmp_path)
    first = lab.train("lora", "sst2", **sizes)
    assert (first.info.name, lab.task("stsb")) == ("toy-sentiment", "toy-similarity")
    assert len(said) == 1 and "Synthetic" in said[0] and "(synthetic)" in lab.caption(first)

    again = lab.train("lora", "sst2", **sizes)
    assert again.record == first.record and again.logits(["hi"]).equal(first.logits(["hi"]))
    next(tmp_path.glob("store/weights/*/*.safetensors")).write_bytes(b"cut short")
    assert lab.train("lora", "sst2", **sizes).logits(["hi"]).equal(first.logits(["hi"]))


def test_a_readers_own_loop_gets_a_frozen_backbone_and_a_head_that_fits_the_task(backbones, tmp_path, monkeypatch):
    monkeypatch.setattr("peftlab.workbook.own_loop.MINILM", backbones["bert"])
    lab = peftlab.Lab("mine", scale="quick", out_dir=tmp_path)
    assert len(lab.frozen_model_and_batches("toy-tickets", rows=20, steps=1)[2]["labels"]) == 400
    for task, outputs in {"toy-tickets": 5, "toy-similarity": 1}.items():
        model, batches, test = lab.frozen_model_and_batches(task, rows=20, steps=3, batch_size=4, test_rows=30)
        assert [len(batch["labels"]) for batch in [*batches, test]] == [4, 4, 4, 30]
        output = model(**batches[0])
        output.loss.backward()
        assert output.logits.shape == (4, outputs)
        assert {name.split(".")[0] for name, p in model.named_parameters() if p.grad is not None} == {"classifier"}
