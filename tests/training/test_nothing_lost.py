"""Whatever a user does between `attach` and `save`, and whenever a writer is stopped, no work is lost."""

import json
import os
import stat
from pathlib import Path

import nbformat
import openpyxl
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny import QUICK, attached, close, logits, randomise, stock

import peftlab
from peftlab import PeftlabError, files
from peftlab.cli import main
from peftlab.results import Store
from peftlab.studies import Job, run_study
from peftlab.training import stepper
from peftlab.training.attach import MethodNotSaved
from peftlab.workbook import headless


def train_embeddings(model):
    model.get_input_embeddings().requires_grad_(True)
    return randomise(model, 5)


def change_and_refreeze(model):
    with torch.no_grad():
        next(p for name, p in model.named_parameters() if name.endswith(("query.weight", "q.weight", "c_attn.weight")))[
            0
        ] += 1
    return model


def add_tokens(model):
    model.resize_token_embeddings(54, mean_resizing=False)
    return model


def replace_head(model):
    model.classifier = torch.nn.Linear(16, 3)
    return model


def compile_a_part(model):
    model.bert.encoder = torch.compile(model.bert.encoder, backend="eager")
    return model


DONE = {
    "compiled": lambda model: torch.compile(model, backend="eager"),
    "wrapped": torch.nn.DataParallel,
    "frozen": lambda model: model.requires_grad_(False),
    "embeddings trained": train_embeddings,
    "changed and frozen again": change_and_refreeze,
    "changed, then merged": lambda model: peftlab.merge(change_and_refreeze(model)),
    "tokens added": add_tokens,
    "head replaced": replace_head,
    "a part compiled": compile_a_part,
}


@pytest.mark.parametrize("family", ["bert", "t5", "gpt2"])
@pytest.mark.parametrize("method", ["lora", "bitfit"])
@pytest.mark.parametrize("what", DONE)
def test_it_comes_back_whole(what, method, family, tmp_path):
    if family != "bert" and what in ("head replaced", "a part compiled"):
        pytest.skip("these name BERT's modules")
    model = DONE[what](attached(method, family))
    peftlab.save(model, tmp_path / "saved")
    restored = peftlab.restore(stock(family), tmp_path / "saved")
    with torch.compiler.set_stance("force_eager"):
        close(logits(restored), logits(peftlab.training.attach.model_of(model)))
    peftlab.save(restored, tmp_path / "again")
    close(logits(peftlab.restore(stock(family), tmp_path / "again")), logits(restored))


def test_a_head_with_more_classes_comes_back(tmp_path):
    model, ids = attached("lora", "bert"), torch.tensor([[5, 9, 3]])
    model.classifier = torch.nn.Linear(16, 7)
    peftlab.save(model, tmp_path / "saved")
    restored = peftlab.restore(stock("bert"), tmp_path / "saved")
    close(restored(ids, labels=torch.tensor([6])).logits, model(ids).logits)


@pytest.mark.parametrize("cast", [torch.float16, torch.bfloat16])
def test_a_cast_adds_nothing_to_the_checkpoint(cast, tmp_path):
    model = attached("lora", "bert")
    peftlab.save(model, tmp_path / "before")
    peftlab.save(model.to(cast), tmp_path / "after")
    assert (
        load_file(tmp_path / "after/weights.safetensors").keys()
        == load_file(tmp_path / "before/weights.safetensors").keys()
    )
    close(logits(peftlab.restore(stock("bert"), tmp_path / "after")), logits(model.float()), 0.05)
    close(logits(peftlab.restore(stock("bert").to(cast), tmp_path / "before")).float(), logits(model), 0.1)


def test_what_could_not_come_back_is_refused(tmp_path):
    model = attached("lora", "bert")
    with pytest.raises(PeftlabError, match="1.weight belongs to what wraps"):
        peftlab.save(torch.nn.Sequential(model, torch.nn.Linear(3, 3)), tmp_path / "saved")
    model.classifier = torch.nn.Sequential(torch.nn.Linear(16, 4), torch.nn.Linear(4, 3))
    with pytest.raises(PeftlabError, match="classifier was added, removed or replaced"):
        peftlab.save(model, tmp_path / "saved")
    assert not any(tmp_path.iterdir())


def test_save_pretrained_says_that_it_leaves_the_method_out(tmp_path):
    with pytest.warns(MethodNotSaved, match="Use peftlab.save"):
        attached("pfeiffer", "bert").save_pretrained(tmp_path)


def test_a_backbone_that_differs_in_one_value_is_noticed(tmp_path):
    peftlab.save(adapter := attached("pfeiffer", "bert"), tmp_path / "saved")
    other = stock("bert")
    other.get_input_embeddings().weight.data[17, 1] += 0.5
    with pytest.raises(PeftlabError, match="has other weights"):
        peftlab.restore(other, tmp_path / "saved")
    for source in (adapter, tmp_path / "saved"):
        with pytest.raises(PeftlabError, match="another backbone"):
            peftlab.attach(other, "fusion", adapters=[source])


@pytest.fixture(scope="module")
def run(backbones):
    return peftlab.train("lora", "toy-sentiment", backbone=backbones["bert"], **QUICK)


def test_overwritten_weights_are_refused_and_those_without_a_checksum_open(run, tmp_path):
    run.save(tmp_path)
    weights = tmp_path / "weights.safetensors"
    whole, tensors = weights.read_bytes(), {name: x.clone() for name, x in load_file(weights).items()}
    weights.write_bytes(whole[:-40] + bytes(range(40)))
    with pytest.raises(PeftlabError, match="do not match their checksum"):
        peftlab.load(tmp_path)
    save_file(tensors, weights)
    assert peftlab.load(tmp_path).score == run.score


@pytest.mark.parametrize("lost", ["record", "task", "settings"])
def test_a_description_that_lacks_a_part_is_damaged(run, tmp_path, lost):
    run.save(tmp_path)
    description = json.loads((tmp_path / "peftlab.json").read_text())
    description["run"].pop(lost, None) or description["run"]["record"].pop(lost)
    (tmp_path / "peftlab.json").write_text(json.dumps(description))
    with pytest.raises(PeftlabError, match="is damaged"):
        peftlab.load(tmp_path)


def test_saving_into_the_working_folder_leaves_the_shell_in_it(run, tmp_path, monkeypatch):
    (tmp_path / "lost+found").mkdir()  # as a mount point has
    monkeypatch.chdir(tmp_path)
    for overwrite in (False, True):
        run.save(".", overwrite=overwrite)
        assert sorted(os.listdir()) == ["lost+found", "peftlab.json", "weights.safetensors"]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_kill_at_any_rename_leaves_the_old_checkpoint_or_the_new(tmp_path):
    models = {rank: attached("lora", "bert", rank=rank) for rank in (1, 2)}  # a mix of their files would not load
    found = []
    for fatal in range(1, 7):
        peftlab.save(models[1], tmp_path / "saved", overwrite=True)
        if (child := os.fork()) == 0:
            renames = iter(range(1, 99))
            for name in ("rename", "replace"):
                real = getattr(os, name)
                setattr(os, name, lambda *a, real=real, n=fatal, r=renames: os._exit(9) if next(r) == n else real(*a))
            try:
                peftlab.save(models[2], tmp_path / "saved", overwrite=True)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        restored = peftlab.restore(stock("bert"), tmp_path / "saved")
        found.append(restored.peftlab.config.rank)
        close(logits(restored), logits(models[found[-1]]))
    assert found == [1, 1, 1, 2, 2, 2]
    assert sorted(os.listdir(tmp_path / "saved")) == ["peftlab.json", "weights.safetensors"]


def command(capsys, *words):
    with pytest.raises(SystemExit) as exit:
        main([str(word) for word in words])
    return exit.value.code, capsys.readouterr().err


def test_a_folder_that_cannot_be_written_is_refused_before_training(tmp_path, monkeypatch, capsys):
    def read_only(**_):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr(files.tempfile, "TemporaryFile", read_only)
    status, said = command(capsys, "train", "lora", "toy-sentiment", "--backbone", "absent", "--out", tmp_path / "run")
    assert status == 2 and "Read-only file system" in said


def test_ctrl_c_keeps_the_best_checkpoint_so_far(backbones, tmp_path, monkeypatch, capsys):
    step = stepper.Stepper.step

    def interrupted_at_five(self, *arguments):
        if self.taken == 4:
            raise KeyboardInterrupt
        return step(self, *arguments)

    settings = QUICK | {"backbone": backbones["bert"], "max_steps": 9, "evaluations": 3}
    at_three = []
    whole = peftlab.train(
        "lora", "toy-sentiment", callbacks=[lambda run, _: at_three.append(run.logits(["a"]))], **settings
    )
    monkeypatch.setattr(stepper.Stepper, "step", interrupted_at_five)
    with pytest.raises(KeyboardInterrupt) as stopped:
        peftlab.train("lora", "toy-sentiment", **settings)
    close(stopped.value.run.logits(["a"]), at_three[0])

    flags = [word for name, value in settings.items() for word in ("--set", f"{name}={value}") if name != "backbone"]
    status, said = command(
        capsys, "train", "lora", "toy-sentiment", "--backbone", backbones["bert"], *flags, "--out", tmp_path
    )
    saved = peftlab.load(tmp_path)
    assert status == 130 and "is saved in" in said and saved.record.interrupted and saved.record.id != whole.record.id
    close(saved.logits(["a"]), at_three[0])


def test_a_later_format_is_never_replaced(run, backbones, tmp_path, monkeypatch):
    def make_later(path):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))

    monkeypatch.setenv("PEFTLAB_CACHE", str(tmp_path / "cache"))
    lab = peftlab.Lab("mine", scale="quick", device="cpu", backbone=backbones["bert"])
    jobs = [Job("lora", "toy-sentiment", backbone=backbones["bert"], **QUICK)]
    writers = {
        "run/peftlab.json": lambda: run.save(tmp_path / "run", overwrite=True),
        "export/peftlab_task.json": lambda: peftlab.export(run, "peft", tmp_path / "export", overwrite=True),
        "cache/store/weights/*/peftlab.json": lambda: lab.train("lora", "toy-sentiment", **QUICK),
        "a/studies/mine.json": lambda: run_study("mine", jobs, store=tmp_path / "a"),
        "b/weights/*/peftlab.json": lambda: run_study("mine", jobs, store=tmp_path / "b", keep_weights=True),
    }
    for pattern, write in writers.items():
        write()
        (path,) = tmp_path.glob(pattern)
        make_later(path)
        with pytest.raises(PeftlabError, match="Upgrade peftlab"):
            write()
        assert json.loads(path.read_text())["format"] == 2


def test_a_study_keeps_further_seeds_and_says_what_it_replaces(backbones, tmp_path, capsys):
    def study(seeds, **changes):
        jobs = [Job("head", "toy-sentiment", backbone=backbones["bert"], seed=s, **QUICK | changes) for s in seeds]
        assert len(run_study("mine", jobs, store=tmp_path).results) == len(seeds)
        return Store(tmp_path).results("mine").table().seed.tolist()

    assert [study([0, 1]), study([0])] == [[0, 1], [0, 1]]
    assert study([0], lr=0.5) == [0] and "2 earlier runs of mine had other settings" in capsys.readouterr().err


def test_predictions_do_not_replace_a_workbooks_other_sheets_or_a_files_mode(run, tmp_path):
    rows, book = pd.DataFrame({"text": ["fine"]}), tmp_path / "in.xlsx"
    with pd.ExcelWriter(book) as writer:
        for sheet in ("old", "new"):
            rows.to_excel(writer, sheet_name=sheet, index=False)
    with pytest.raises(PeftlabError, match="several sheets, which overwriting it would lose"):
        run.predict_table(book, sheet="new", out=book, overwrite=True)
    assert openpyxl.load_workbook(book).sheetnames == ["old", "new"]

    (private := tmp_path / "private.csv").touch(0o600)
    run.predict_table(rows, out=private, overwrite=True)
    assert stat.S_IMODE(private.stat().st_mode) == 0o600


def notebook(path, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata["tags"] = ["parameters"]
    path.parent.mkdir(exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path


def test_running_replaces_its_own_output_and_never_an_edited_notebook(tmp_path, capsys):
    assert command(capsys, "init", tmp_path / "mine")[0] == 0
    copy = tmp_path / "mine" / "05_your_data.ipynb"
    copy.write_text(copy.read_text("utf-8").replace("minutes = 2", "minutes = 9"), "utf-8")
    assert "minutes = 9" in copy.read_text("utf-8")  # Otherwise the whole lesson would run.
    status, said = command(capsys, "run", "05", "--out", tmp_path / "mine")
    assert status == 2 and "has been edited" in said and "minutes = 9" in copy.read_text("utf-8")

    source, out = notebook(tmp_path / "own.ipynb", "x = 1"), tmp_path / "out"
    assert command(capsys, "run", source, "--out", out)[0] == 0
    headless.check_outputs([notebook(source, "x = 2")], out, overwrite=False)
    (out / "own.ipynb").write_text((out / "own.ipynb").read_text().replace("x = 1", "x = 3"))
    with pytest.raises(PeftlabError, match="has been edited"):
        headless.check_outputs([source], out, overwrite=False)


def test_copies_of_one_notebook_get_a_folder_each(tmp_path):
    cells = 'out_dir = "out"', 'lab = peftlab.Lab("00_foundations")'
    names = ("alice", "bob", "00_foundations")
    found = [
        headless.parameters_for(notebook(tmp_path / f"{name}.ipynb", *cells), Path("graded"), {}) for name in names
    ]
    assert [Path(one["out_dir"]) for one in found] == [Path("graded/alice"), Path("graded/bob"), Path("graded")]


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [("hints", "{}", {}), ("label", "1.10", "1.10"), ("label", "007", "007"), ("label", "3", 3), ("rate", "1.10", 1.1),
     ("folder", "2024", "2024"), ("label", "1e-3", 0.001), ("label", "['a']", ["a"])],
)  # fmt: skip
def test_a_notebooks_parameters(tmp_path, name, text, value):
    path = notebook(
        tmp_path / "own.ipynb", 'hints = dict(kind="regression")\nlabel = None\nrate: float = 1.0\nfolder = "a"'
    )
    assert headless.parameters_for(path, tmp_path, {name: text}) == {name: value}
