"""From a file of prompts and replies to a model that writes them."""

import json
import re
import shutil

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from transformers import AutoModelForCausalLM, AutoTokenizer

import peftlab
from peftlab import PeftlabError
from peftlab.training.codecs.base import TruncationNotice
from peftlab.training.plan import make_plan

PAIRS = [(f"Name {n} things.\nPlease", f"Here are {n}.") for n in range(20)]
CHATML = (
    "<|im_start|>system\nBe kind.<|im_end|>\n{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>"
    "{{ '\n' }}{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant{{ '\n' }}{% endif %}"
)


def chat(*contents):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(contents)]


LAYOUTS = {
    "prompt": lambda p, r: {"prompt": p, "completion": r},
    "alpaca": lambda p, r: {"Instruction": p, "input": "", "output": r},
    "messages": lambda p, r: {"id": 1, "messages": chat(p, r)},
    "sharegpt": lambda p, r: {"conversations": [{"from": "human", "value": p}, {"from": "gpt", "value": r}]},
    "turns": lambda p, r: {"prompt": chat(p), "completion": chat(p, r)[1:]},
}


def write(path, rows):
    table = pd.DataFrame(rows)
    if path.suffix == ".csv":
        table.map(lambda cell: json.dumps(cell) if isinstance(cell, list) else cell).to_csv(path, index=False)
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_json(path, orient="records", lines=True)
    return path


@pytest.fixture(scope="module")
def rows():
    return pd.DataFrame(PAIRS, columns=["prompt", "completion"])


@pytest.fixture(scope="module")
def chatting(backbones, tmp_path_factory):
    folder = shutil.copytree(backbones["llama"], tmp_path_factory.mktemp("chat") / "model")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.chat_template = CHATML
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_prompts_and_replies(tmp_path, layout, suffix):
    reading = peftlab.inspect(write(tmp_path / f"rows{suffix}", [LAYOUTS[layout](*pair) for pair in PAIRS]))
    assert reading.kind == "generation" and "for generation" in repr(reading)
    assert list(zip(reading.texts["prompt"], reading.answers, strict=True)) == PAIRS


def test_an_input_follows_its_instruction_and_a_row_without_a_reply_is_counted():
    table = pd.DataFrame({"instruction": ["Add", "Sing", "Wait"], "input": ["1, 2", None, ""], "output": [3, "La", ""]})
    reading = peftlab.inspect(table, kind="generation")
    assert (reading.texts["prompt"].tolist(), reading.answers.tolist()) == (["Add\n\n1, 2", "Sing"], ["3", "La"])
    assert reading.skipped == {"no prompt": 0, "no reply": 1}


def test_replies_that_repeat_stay_classes_unless_generation_is_asked_for():
    table = pd.DataFrame({"prompt": [f"this is text number {n}" for n in range(20)], "completion": ["yes", "no"] * 10})
    assert (peftlab.inspect(table).kind, peftlab.inspect(table, kind="generation").kind) == (
        "classification",
        "generation",
    )


def test_a_message_that_cannot_be_read_is_named_by_its_row():
    table = pd.DataFrame({"messages": [chat("a", "b"), [{"role": "tool", "content": "x"}]]})
    with pytest.raises(PeftlabError, match="Row 2 has a message"):
        peftlab.inspect(table)


def test_the_loss_is_on_the_reply_and_its_end_in_the_chat_template(chatting, rows):
    codec = make_plan("lora", rows, backbone=chatting).codec()
    turns = chat("Hi", "Hello", "Name <|im_end|> it", "A <|im_end|> b")
    reading = peftlab.inspect(pd.DataFrame({"messages": [turns]}))
    (example,) = codec.encode(reading.texts.assign(label=reading.answers))
    batch, decode = codec.collate([example], "cpu"), codec.tokenizer.decode
    assert decode(batch["input_ids"][0]) + "\n" == codec.tokenizer.apply_chat_template(turns, tokenize=False)
    scored = batch["labels"][batch["labels"] != -100].tolist()
    assert decode(scored) == "A <|im_end|> b<|im_end|>" and scored.count(codec.end) == 1


@pytest.mark.parametrize(
    ("given", "expected"), [({}, (8, 10)), ({"epochs": 20}, (8, 20)), ({"batch_size": 16, "epochs": 1}, (16, 1))]
)
def test_replies_default_to_smaller_batches_and_fewer_epochs(chatting, rows, given, expected):
    recipe = make_plan("lora", rows, backbone=chatting, **given).recipe
    assert (recipe.batch_size, recipe.epochs) == expected


def test_a_long_row_is_cut_from_the_prompt_with_a_count(chatting, rows):
    codec = make_plan("lora", rows, backbone=chatting, max_length=40).codec()
    table = pd.DataFrame({"prompt": ["old " * 60 + "new", "short"], "label": ["The whole reply.", "Yes."]})
    with pytest.warns(TruncationNotice, match="1 of 2 prompts were cut"):
        long, _ = codec.encode(table)
    text = codec.tokenizer.decode(long["input_ids"] + long["labels"])
    assert codec.length(long) == 40 and text.startswith("<|im_start|>system\nBe kind.")
    assert text.endswith("new<|im_end|>\n<|im_start|>assistant\nThe whole reply.<|im_end|>")


@pytest.mark.parametrize("templated", [True, False])
def test_a_model_learns_to_reply_and_stop_and_its_exports_write_the_same(backbones, chatting, tmp_path, templated):
    backbone = chatting if templated else backbones["llama"]
    table = pd.DataFrame({"instruction": [prompt for prompt, _ in PAIRS], "output": "Yes, at once."})
    how = {"kind": "generation", "backbone": backbone, "precision": "fp32", "evaluations": 2}
    run = peftlab.train("lora", table, targets="all-linear", max_steps=3, **how)
    assert run.record.metrics.keys() == run.record.untuned.keys() == {"loss", "exact_match", "rouge_l"}
    assert list(run.replies()) == ["prompt", "reference", "before", "after"]

    batch = run.codec.collate(run.codec.encode(run.task.test), "cpu")
    stock = AutoModelForCausalLM.from_pretrained(backbone)(batch["input_ids"], batch["attention_mask"]).logits
    expected = F.cross_entropy(stock[:, :-1].flatten(0, 1), batch["labels"][:, 1:].flatten()).item()
    assert run.record.untuned["loss"] == pytest.approx(expected, rel=1e-4) and run.record.metrics["loss"] < expected

    for library in ("peft", "transformers"):
        page = (peftlab.export(run, library, tmp_path / library) / "README.md").read_text()
        code, scope = re.search(r"```python\n(.*?)```", page, re.S)[1], {}
        exec(code.replace('"."', repr(str(tmp_path / library)), 1), scope)
        assert [scope["reply"]("Name it")] == run.predict("Name it") != [""]

    peftlab.train("full", table, max_steps=40, lr=0.03, **how).save(tmp_path / "run")
    loaded = peftlab.load(tmp_path / "run")
    assert loaded.predict([PAIRS[0][0], chat(PAIRS[1][0], "ignored")]) == ["Yes, at once."] * 2
    found = loaded.predict_table(pd.DataFrame({"id": [1, 2], "instruction": [None, PAIRS[0][0]]}))
    assert found["prediction"].isna().tolist() == [True, False]


def test_gradient_checkpointing_changes_no_loss(backbones, rows):
    how = {"backbone": backbones["llama"], "max_steps": 3, "evaluations": 1, "precision": "fp32"}
    plain, replayed = (peftlab.train("lora", rows, gradient_checkpointing=on, **how) for on in (False, True))
    assert replayed.model.model.layers[0].gradient_checkpointing
    torch.testing.assert_close(replayed.record.curve["loss"], plain.record.curve["loss"])


@pytest.mark.parametrize("family", ["llama", "t5"])
def test_methods_are_compared_on_replies_at_once(backbones, rows, family):
    contest = peftlab.compare(["lora", "adamix"], rows, backbone=backbones[family], max_steps=2, seeds=2, at_once=2)
    assert contest.table()["low"].notna().all() and {r.at_once for _, r in contest.results.records} == {2}
    assert contest.predictions()["miss"].between(0, 1).all()
