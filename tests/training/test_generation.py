"""Writing text, and filling a gap: readers, metrics, search and losses."""

import itertools
import os
from pathlib import Path

import pandas as pd
import pytest
import sacrebleu
import torch
import torch.nn.functional as F
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tiny import MINILM, QUICK, attached, batch_for, close, differ, randomise

import peftlab
from peftlab import PeftlabError
from peftlab.analysis.ensemble import calibration_error
from peftlab.backbones.outputs import forward
from peftlab.results.metrics import score
from peftlab.results.text_metrics import _common_length
from peftlab.tasks.load import SOURCES, TASKS
from peftlab.training.codecs import choose_codec
from peftlab.training.codecs.text import generate
from peftlab.training.recipe import Recipe

DATA, CPU = Path(os.environ.get("PEFTLAB_DATA", "nowhere")), torch.device("cpu")


@pytest.mark.skipif(not (DATA / "e2e").is_dir(), reason="needs the data-to-text sets")
def test_the_readers_give_the_published_numbers_of_rows():
    e2e, webnlg = peftlab.load_task("e2e"), peftlab.load_task("webnlg")
    assert (len(e2e.test), e2e.test.references.map(len).sum(), len(webnlg.test)) == (630, 4693, 1862)
    assert e2e.test.facts.str.fullmatch(r"name : [^|\[]+( \| [\w ]+ : [^|\[]+)+").all()
    assert not set(e2e.train.facts) & set(e2e.validation.facts)
    assert len(SOURCES["dart"].read("test")[0]) == 12552


def test_several_references_of_unequal_number():
    said, right = (
        ["the cat sat on the mat", "a dog ran off"],
        [["a cat sat on a mat", "the cat sat on the rug"], ["a dog ran"]],
    )
    repeated = [[right[0][0], right[1][0]], [right[0][1], right[1][0]]]  # a reference given twice changes nothing
    assert score("bleu", right, said) == pytest.approx(sacrebleu.corpus_bleu(said, repeated).score)
    assert score("ter", right, said) == pytest.approx(100 * (1 + 1) / (6 + 3))
    assert score("rouge_l", right, said) == pytest.approx(100 * (5 / 6 + 2.44 * 0.75 / (1 + 1.44 * 0.75)) / 2)
    assert score("rouge_l", ["a b"], [""]) == 0


@given(*[st.lists(st.sampled_from("abc"), max_size=6)] * 2)
def test_the_longest_common_subsequence_by_brute_force(a, b):
    of_a, of_b = ({part for n in range(7) for part in itertools.combinations(x, n)} for x in (a, b))
    assert _common_length(a, b) == max(map(len, of_a & of_b))


def test_beams_are_the_same_batched_and_alone(backbones):
    settings = {"beams": 3, "length_penalty": 0.8, "no_repeat": 2, "test_size": 1, "validation_size": 1}
    settings["precision"] = "fp32"  # in bf16, rounding decides between the near ties of a random model
    run = peftlab.train("adamix-lora", "toy-describe", backbone=backbones["gpt2"], **QUICK | settings)
    texts = ["name: A", "name: The Old Mill | food: Thai"]
    assert run.predict(texts) == [run.predict([text])[0] for text in texts]


def test_no_repeat_binds_the_output_and_not_the_source():
    model = attached("lora", "gpt2")
    batch = {"input_ids": torch.arange(3, 33)[None], "attention_mask": torch.ones(1, 30, dtype=torch.long)}
    free, bound = (generate(model, batch, 9, Recipe(no_repeat=n))[0].tolist() for n in (0, 1))
    assert len(set(free)) < len(free) and len(set(bound)) == len(bound) and set(bound) & set(range(3, 33))


@pytest.mark.parametrize("family", ["bert", "t5", "gpt2"])
def test_label_smoothing_is_torchs(family):
    model = attached("lora", family)
    batch = batch_for(model)
    labels = batch["labels"][:, 1:] if family == "gpt2" else batch["labels"]
    found = forward(model, batch | {"smoothing": torch.tensor(0.1)})
    close(found.loss, F.cross_entropy(found.logits, labels[labels >= 0], label_smoothing=0.1))


@pytest.mark.parametrize("family", ["bert", "t5", "gpt2"])
def test_the_backbones_dropout_can_be_turned_off(backbones, family):
    for dropout in (True, False):
        run = peftlab.train("lora", "toy-sentiment", backbone=backbones[family], backbone_dropout=dropout, **QUICK)
        batch = run.codec.collate(run.codec.encode(run.task.test), CPU)
        assert differ(*(forward(run.model.train(), batch).logits for _ in "ab")) == dropout


@pytest.fixture(scope="module")
def masked(backbones, tmp_path_factory):
    folders = {family: tmp_path_factory.mktemp("masked") for family in ("bert", "roberta")}
    for family, folder in folders.items():
        transformers.AutoModelForMaskedLM.from_pretrained(backbones[family]).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(backbones[family]).save_pretrained(folder)
    return folders


@pytest.mark.parametrize(
    ("task", "texts", "filled", "words"),
    [
        ("sst2", ["a <mask> film "], "a mask film It was<mask>.", " terrible great"),
        ("mnli", ["It rains.", "The street is wet."], "It rains?<mask>, the street is wet.", " Yes Maybe No"),
        ("qqp", ["Why?", "How so?"], "Why?<mask>, how so?", " No Yes"),
    ],
)
def test_templates(backbones, task, texts, filled, words):
    codec = choose_codec(TASKS[task], backbones["roberta"], Recipe(template=task))
    (example,) = codec.encode(pd.DataFrame([texts], columns=TASKS[task].text_columns))
    assert codec.tokenizer.decode(example["sequences"][0]["input_ids"][1:-1]).replace(" <", "<") == filled
    assert codec.tokenizer.decode(codec.words) == words


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_class_logit_is_its_words_in_the_gap_and_survives_cutting_and_saving(masked, family, tmp_path):
    rows = pd.DataFrame({"text": [f"line {n}" for n in range(40)], "label": ["Objective", "subjective"] * 20})
    run = peftlab.train("adamix", rows, backbone=masked[family], template="subj", precision="fp32", **QUICK)
    randomise(run.model)
    tokenizer = run.codec.tokenizer
    ids = tokenizer(f"short This is {tokenizer.mask_token}.", return_tensors="pt")["input_ids"]
    words = tokenizer(" objective subjective", add_special_tokens=False)["input_ids"]
    with pytest.warns(UserWarning, match="1 of 2 texts were cut"):
        found, long = (
            run.logits(["short", "word " * 900])[:1],
            run.encode(["word " * 900, ""])[0]["sequences"][0]["input_ids"],
        )
    close(found, run.model(ids).logits[ids == tokenizer.mask_token_id][:, words])
    assert 110 < len(long) <= 128 and long[-3] == tokenizer.mask_token_id and not run.model.peftlab.backbone.head
    run.save(tmp_path / "run")
    close(peftlab.load(tmp_path / "run").logits(["short"]), found)


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("bert", {"template": "{a} and so on"}, "needs {a} and {mask}"),
        ("bert", {"template": "{a} {mask}"}, "Give label_words"),
        ("bert", {"template": "sst2", "label_words": "bad,unfathomably"}, "not one token"),
        ("t5", {"template": "sst2"}, "for an encoder such as BERT"),
        ("t5", {"beams": 4}, "answer is a text"),
        ("minilm", {"template": "sst2"}, "no pretrained head"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(backbones, family, settings, message):
    with pytest.raises(PeftlabError, match=message):
        peftlab.train("lora", "toy-sentiment", backbone=backbones.get(family, MINILM), **QUICK | settings)


def test_calibration_and_the_two_averages(backbones):
    p = torch.tensor([[0.95, 0.05], [0.91, 0.09], [0.35, 0.65], [0.0, 1.0]])
    assert calibration_error(p, torch.tensor([0, 1, 1, 1])) == pytest.approx(100 * (0.86 + 0.35) / 4)
    run = peftlab.train("adamix", "toy-sentiment", backbone=backbones["bert"], **QUICK)
    randomise(run.model)
    a, b = (peftlab.compare_routes(run, passes=3, repeats=1, average=x) for x in ("probabilities", "logits"))
    assert ((a.log_loss - b.log_loss).abs() > 1e-9).tolist() == (a.passes > 1).tolist()
