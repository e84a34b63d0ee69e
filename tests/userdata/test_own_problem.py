"""From a user's rows to predictions, a comparison, and a method of their own."""

import csv

import openpyxl
import pandas as pd
import pytest
import torch
from tiny import MINILM, QUICK, every_method

import peftlab
from peftlab import PeftlabError, plots, widgets
from peftlab.backbones.families import FAMILIES
from peftlab.methods.registry import METHODS
from peftlab.plots.theme import png
from peftlab.results.advice import advise
from peftlab.studies import estimate
from peftlab.workbook import lab

NAMES = ["=good", "$\\bad{$"]
ROWS = pd.DataFrame({"Review": [f"review number {i}" for i in range(60)], "Mood": NAMES * 30})


@pytest.fixture(scope="module")
def run(backbones):
    return peftlab.train("lora", ROWS, backbone=backbones["roberta"], **QUICK)


def test_predictions_keep_every_row_and_column_and_text_stays_text(run, tmp_path):
    (tmp_path / "new.csv").write_text('Sheet 1\nid;REVIEW;@note\n007;=SUM(A1);-5\n8;;+x\n9;" two\r\nlines ";NA\n')
    with pytest.warns(UserWarning, match="1 rows have no text"):
        for suffix in (".csv", ".xlsx", ".jsonl", ".parquet"):
            table = run.predict_table(tmp_path / "new.csv", out=tmp_path / f"out{suffix}")
    assert table["id"].tolist() == ["007", "8", "9"] and table["prediction"].isna().tolist() == [False, True, False]
    assert table.iloc[[0, 2], 4:].to_numpy() == pytest.approx(run.probabilities(["=SUM(A1)", "two\nlines"]).to_numpy())
    assert table["prediction"][0] == run.predict(["=SUM(A1)"])[0] in NAMES

    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert [header[2], rows[0][:3], rows[1][2]] == ["'@note", ["007", "'=SUM(A1)", "-5"], "'+x"]
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert sheet["B2"].value == "=SUM(A1)" and not any(cell.data_type == "f" for row in sheet for cell in row)
    assert pd.read_parquet(tmp_path / "out.parquet")["REVIEW"][0] == "=SUM(A1)"
    with pytest.raises(PeftlabError, match="exists already"):
        run.predict_table(tmp_path / "new.csv", out=tmp_path / "new.csv")


def test_predictions_line_up_with_blank_lines_unnamed_columns_and_broken_characters(run, tmp_path):
    (tmp_path / "lines.txt").write_text("fine\n\nbad\n")
    with pytest.warns(UserWarning, match="1 rows have no text"):
        assert run.predict_table(tmp_path / "lines.txt")["prediction"].isna().tolist() == [False, True, False]
    (tmp_path / "ids.csv").write_text(",review\n17,fine \uffff\n4,bad\n", encoding="utf-8")
    table = run.predict_table(tmp_path / "ids.csv", out=tmp_path / "ids.xlsx")
    assert table.iloc[:, 0].tolist() == ["17", "4"] and len(pd.read_excel(tmp_path / "ids.xlsx")) == 2
    (tmp_path / "cut.jsonl").write_text('{"review": "fine \\ud83d"}\n{"review": "bad"}\n')
    assert run.predict_table(tmp_path / "cut.jsonl", out=tmp_path / "cut.csv")["prediction"].notna().all()


def test_other_names_files_and_no_rows(run, tmp_path):
    (tmp_path / "one.csv").write_text("review\nfine, really\nbad, sadly\n")
    assert run.predict(tmp_path / "one.csv") == run.predict(["fine, really", "bad, sadly"])
    assert len(run.predict_table(pd.DataFrame({"body": ["a", 42]}), text="body")) == 2
    assert "prediction" in run.predict_table(pd.DataFrame({"review": []}))


def test_prices_are_learned_in_their_own_units(tmp_path):
    prices = {"a shabby hut": 20_000, "a family house": 300_000, "a royal palace": 900_000}
    rows = pd.DataFrame(
        [(f"{name}, lot {i}", p + i) for i in range(30) for name, p in prices.items()], columns=["text", "y"]
    )
    peftlab.train("head", rows, backbone=MINILM, lr=0.1, epochs=30, evaluations=1).save(tmp_path / "run")
    assert peftlab.load(tmp_path / "run").predict([f"{name}, lot 99" for name in prices]) == pytest.approx(
        list(prices.values()), abs=120_000
    )


@pytest.fixture(scope="module")
def contest(backbones):
    methods = {"Head only": "head", "LoRA": peftlab.LoRAConfig(rank=2)}
    return peftlab.compare(methods, ROWS, backbone=backbones["bert"], seeds=2, max_steps=2, lr_factors=[1, 3, 1e30])


def test_a_comparison_is_fair_and_adds_up(contest):
    records = [record for _, record in contest.results.records]
    assert [record.settings["seed"] for record in records] == [0, 1, 0, 1]
    assert len({(r.settings["data"], len(r.curve["loss"])) for r in records}) == 1
    assert records[2].settings["recipe"] == records[3].settings["recipe"]
    table = contest.table().set_index("label")
    assert table.score["LoRA"] == pytest.approx((records[2].score + records[3].score) / 2)
    assert (table.low <= table.score).all() and table.gap.iloc[0] == 0
    assert table.checkpoint_mb["LoRA"] > table.checkpoint_mb["Head only"] > 0
    assert contest.recommended is None and "cannot tell them apart" in contest.advice
    rows = contest.predictions("LoRA")
    assert 100 * (rows.truth == rows.prediction).mean() == pytest.approx(contest.run("LoRA").score)
    assert rows.miss.is_monotonic_decreasing and ((rows.miss > 0.5) == (rows.truth != rows.prediction)).all()


def test_figures_and_tables_keep_text_as_text(contest, backbones, monkeypatch):
    reading = peftlab.inspect(ROWS)
    overview, matrix = (
        plots.data_overview(reading, reading.tokens(backbones["bert"])),
        plots.confusion(contest.predictions()),
    )
    for figure in (overview, matrix, plots.standings(contest.table().assign(label=NAMES))):
        png(figure)  # the second name is no valid formula
    assert {text.get_text() for text in matrix.axes[0].get_yticklabels()} == set(NAMES)
    shown = []
    monkeypatch.setattr(lab, "display", shown.append)
    peftlab.Lab.table(pd.DataFrame({"<b>": ["<script>$x$" + "long " * 30 + "end"]}))
    assert "<script>" not in shown[0].data and "<b>" not in shown[0].data and "$x" not in shown[0].data
    assert "end" in shown[0].data


@pytest.fixture
def a_second_a_step(monkeypatch):
    monkeypatch.setattr(estimate, "_seconds_per_token", lambda *_: (1 / 16, 0))
    monkeypatch.setattr(estimate, "_tokens_per_row", lambda _: dict.fromkeys(["train", "validation", "test"], 1))
    monkeypatch.setattr(peftlab.studies.contest.Contest, "add", lambda *_: None)


def test_the_budget_sets_the_steps(backbones, a_second_a_step):
    def steps(minutes):  # a second a step, and one to load, for each of six runs
        return peftlab.compare(["head", "lora"], ROWS, backbone=backbones["bert"], minutes=minutes).steps

    assert [steps(minutes) for minutes in (2.25, 4.55, 100)] == [21, 44, 60]
    with pytest.raises(PeftlabError, match="Allow 3 times as many"):
        steps(1)


def test_a_lesson_overruns_a_small_budget_with_a_notice(backbones, a_second_a_step, monkeypatch, tmp_path):
    said = []
    monkeypatch.setattr(peftlab.Lab, "say", staticmethod(said.append))
    slow = peftlab.Lab("mine", scale="quick", backbone=backbones["bert"], out_dir=tmp_path)
    assert slow.compare(["head", "lora"], ROWS, minutes=1).steps == 20 and "2.1 times" in said.pop()
    assert slow.compare(["head", "lora"], ROWS, minutes=1, max_steps=None).steps == 20
    with pytest.raises(PeftlabError, match="Allow 6 times as many"):
        slow.compare(["head", "lora"], ROWS, minutes=0.5)


@pytest.mark.parametrize(
    ("others", "choice", "words"),
    [
        ([(10, 80, -9, -2), (5, 70, -20, -9)], "a", "Use a. b and c are clearly behind."),
        (
            [(10, 80, -3, 1), (5, 70, -20, -9)],
            "b",
            "cannot tell a and b apart. Take b, .* up to 3.0 points against a. c is",
        ),
        ([(10, 60, -29, 1), (5, 70, -20, -9)], "b", "too early to choose. b is .* up to 29.0 points against a.* c is"),
        ([(200, 80, -3, 1), (5, 40, -60, 9)], "a", "cannot tell a, b and c apart. Take a"),
    ],
)
def test_advice(others, choice, words):
    table = pd.DataFrame([(100, 85, 0, 0), *others], columns=["stored", "low", "gap_low", "gap_high"])
    found = advise(table.assign(label=[*"abc"], constant_score=50))
    assert found[0] == choice and pd.Series(found[1]).str.contains(words).all()


def test_an_upload_overwrites_nothing_and_stays_in_its_folder(tmp_path):
    upload = widgets.Upload(tmp_path / "in")
    upload._receive({"new": ({"name": "../a&b.csv", "content": memoryview(b"8")},)})
    upload._receive({"new": {"a&b.csv": {"content": b"7"}}})
    assert {p.name: p.read_text() for p in tmp_path.rglob("*.csv")} == {"a&b.csv": "8", "a&b-2.csv": "7"}
    assert upload.path == tmp_path / "in" / "a&b-2.csv" and "a&amp;b" in upload.message.value


@every_method
def test_the_public_check_passes_our_own_methods(method):
    assert peftlab.check(method, families=["bert", "gpt2"]), peftlab.check(method)


class Options(peftlab.MethodConfig):
    strength: float = 1.0


def own_method(fault):
    class Scale(torch.nn.Module):
        def __init__(self, width, strength):
            super().__init__()
            self.v, self.strength = torch.nn.Parameter(torch.zeros(width)), 1 if fault == "option" else strength
            self.mask = torch.rand(width)
            self.unused = torch.nn.Parameter(torch.zeros(1)) if fault == "unused" else None

        def forward(self, y):
            faults = {
                "pools": lambda: y.mean(1, keepdim=True),
                "unsaved": lambda: self.mask.to(y),
                "noisy": lambda: torch.rand_like(y),
            }
            return y * (1 + self.strength * self.v) + self.v * faults.get(fault, int)()

    class Own(peftlab.Method):
        def __init__(self, config, backbone):
            super().__init__(config, backbone)
            self.scales = torch.nn.ModuleList()
            for block in backbone.blocks:
                value, ffn = block.attention.projections["value"], block.sublayers["ffn"]
                self.scales += [Scale(value.outputs, config.strength), Scale(ffn.hidden_width, config.strength)]
                if fault != "unattached":
                    value.change_output(self.scales[-2])
                    ffn.change_hidden(self.scales[-1])

    return Own


@pytest.fixture
def register():
    yield lambda fault: peftlab.register("own", own_method(fault), config=Options)
    METHODS.pop("own", None)


@pytest.mark.parametrize(
    ("fault", "finding"),
    [("pools", "its batch"), ("pools", "later one"), ("unsaved", "another seed"), ("noisy", "twice"),
     ("unused", "trainable moves"), ("unattached", "changes the model"), ("option", "Every option")],
)  # fmt: skip
def test_the_check_finds_a_planted_fault(register, fault, finding):
    register(fault)
    checks = peftlab.check("own", families=["bert", "gpt2"])
    assert not checks and any(finding in line and "FAILS" in line for line in repr(checks).splitlines())


def test_reading_the_padding_is_not_reported_as_a_fault_in_saving(register):
    register("pools")
    failed = peftlab.check("own", families=["gpt2"]).table.query("not passed")["invariant"]
    assert failed.str.contains("its batch").any() and not failed.str.contains("Saved|Merged|copy").any()


def test_a_method_for_the_first_four_families_passes_the_default_check():
    class ShiftedValues(peftlab.Method):
        """This takes the values to be as wide as the queries, which they are not under grouped queries."""

        def __init__(self, config, backbone):
            super().__init__(config, backbone)
            width = backbone.blocks[0].attention.projections["query"].outputs
            self.shifts = torch.nn.ModuleList(torch.nn.Linear(width, width) for _ in backbone.blocks)
            for block, shift in zip(backbone.blocks, self.shifts, strict=True):
                block.attention.projections["value"].change_output(shift)

    peftlab.register("as-wide", ShiftedValues)
    try:
        assert peftlab.check("as-wide")
        assert not peftlab.check("as-wide", families="llama")
    finally:
        del METHODS["as-wide"]


def test_an_own_method_passes_trains_and_reloads_and_an_edit_is_a_new_run(register, backbones, tmp_path):
    register(None)
    checks = peftlab.check("own", families="all")
    assert checks and set(checks.table.family) == set(FAMILIES)
    run = peftlab.train("own", ROWS, backbone=backbones["bert"], strength=2, **QUICK)
    run.save(tmp_path / "run")
    assert peftlab.load(tmp_path / "run").logits(["hi"]).equal(run.logits(["hi"]))
    register(None)
    assert peftlab.train("own", ROWS, backbone=backbones["bert"], strength=2, **QUICK).record.id != run.record.id
    del METHODS["own"]
    with pytest.raises(PeftlabError, match="peftlab.register first"):
        peftlab.load(tmp_path / "run")
    with pytest.raises(PeftlabError, match="peftlab's own"):
        peftlab.register("lora", own_method(None))
