"""An attached model behaves as the stock one: in 16 bits, under every head, padded on either side, and in `Trainer`."""

import copy

import pandas as pd
import pytest
import torch
import transformers as tf
from tiny import (
    QUICK,
    attached,
    batch_for,
    close,
    every_family,
    every_method,
    gradients,
    logits,
    pool,
    randomise,
    small_options,
    stock,
    tiny_config,
)  # fmt: skip

import peftlab
from peftlab import PeftlabError, plots, results
from peftlab.backbones import attention
from peftlab.results.metrics import score_rows
from peftlab.tasks.task import TaskInfo
from peftlab.training import device, train
from peftlab.training.codecs import choose_codec
from peftlab.training.recipe import Recipe
from peftlab.training.stepper import matrices


@pytest.mark.parametrize(
    ("family", "dtype"),
    [("bert", torch.float16), ("gpt2", torch.float16), ("t5", torch.bfloat16), ("roberta", torch.bfloat16)],
)
@every_method
def test_in_a_model_loaded_in_16_bits_all_that_trains_is_fp32(method, family, dtype, tmp_path):
    options = small_options(method) | ({"adapters": pool(family)} if method == "fusion" else {})
    model = randomise(peftlab.attach(stock(family).to(dtype), method, **options))
    trained = [p for p in model.parameters() if p.requires_grad]
    assert {p.dtype for p in trained} == {torch.float32}
    assert {p.dtype for p in model.peftlab.backbone.body.values() if not p.requires_grad} <= {dtype}

    peftlab.save(model, tmp_path)
    wide = logits(peftlab.restore(stock(family), tmp_path))
    for form in (model, peftlab.merge(model)):
        assert (logits(form).float() - wide).norm() < 0.15 * wide.norm()
    optimizer = torch.optim.AdamW(trained)
    for seed in range(2):
        assert gradients(model.train(), seed=seed)
        optimizer.step()
    assert all(p.isfinite().all() for p in trained)


HEADS = [
    "BertModel", "BertForSequenceClassification", "BertForTokenClassification", "BertForQuestionAnswering",
    "BertForMaskedLM", "LlamaForCausalLM", "LlamaForSequenceClassification", "DistilBertForSequenceClassification",
    "RobertaForSequenceClassification", "GPT2LMHeadModel", "GPT2ForSequenceClassification", "GPT2ForQuestionAnswering",
    "T5EncoderModel", "T5ForTokenClassification", "T5ForConditionalGeneration",
]  # fmt: skip


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("name", HEADS)
def test_an_untrained_lora_changes_no_output_of_any_head(name, left):
    family = next(
        family for family in ("bert", "roberta", "gpt2", "t5", "llama", "distilbert") if name.lower().startswith(family)
    )
    torch.manual_seed(0)
    bare = getattr(tf, name)(tiny_config(family)).eval()
    batch = batch_for(stock(family), left=left)
    batch = {key: x for key, x in batch.items() if key != "labels" or name == "T5ForConditionalGeneration"}
    model = peftlab.attach(copy.deepcopy(bare), "lora")
    ours, theirs = (one(**batch, use_cache=False)[0] for one in (model, bare))
    # In a decoder, padding on the left attends to nothing, and every attention function answers that in its own way.
    compared = (
        batch["attention_mask"].bool() if left and family in ("gpt2", "llama") and "Sequence" not in name else ...
    )
    close(ours[compared], theirs[compared])


def trainer_gradients(trainer_class, model, rows, folder, **how):
    seen, loss = {}, how.pop("compute_loss_func", None)

    class Spy(tf.TrainerCallback):
        def on_pre_optimizer_step(self, *args, **kwargs):
            seen.update({name: p.grad.clone() for name, p in model.named_parameters() if p.grad is not None})

    quiet = {"use_cpu": True, "report_to": [], "disable_tqdm": True}
    how = {"per_device_train_batch_size": 2} | how
    arguments = tf.TrainingArguments(folder, max_steps=1, learning_rate=0, max_grad_norm=0, **quiet, **how)
    trainer_class(model, arguments, train_dataset=rows, callbacks=[Spy()], compute_loss_func=loss).train()
    assert seen
    return seen


def weighted(output, labels, num_items_in_batch=None):
    weights = torch.tensor([1.0, 9.0, 3.0])
    return torch.nn.functional.cross_entropy(output.logits, labels, weights, reduction="sum") / num_items_in_batch


@pytest.mark.filterwarnings("ignore::peftlab.training.attach.MethodNotSaved")
@pytest.mark.parametrize("accumulate", [1, 2])
@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("BertForSequenceClassification", {"label_smoothing_factor": 0.3}),
        ("BertForSequenceClassification", {"compute_loss_func": weighted}),
        ("BertForQuestionAnswering", {}),
        ("GPT2LMHeadModel", {}),
    ],
)
def test_the_trainer_honours_the_stock_ones_arguments(name, how, accumulate, tmp_path):
    """Without dropout, one expert's two passes agree, so AdaMix's loss is the stock one."""
    family = "gpt2" if "GPT2" in name else "bert"
    model = getattr(tf, name)(tiny_config(family, dropout=0.0, num_labels=2 if "Question" in name else 3))
    model = randomise(peftlab.attach(model, "adamix", experts=1, bottleneck=4))
    answers = {
        "BertForSequenceClassification": lambda n: {"labels": n % 3},
        "BertForQuestionAnswering": lambda n: {"start_positions": n, "end_positions": n + 1},
        "GPT2LMHeadModel": lambda n: {"labels": [-100] * (n + 1) + [7] * (4 - n)},
    }[name]
    rows = [{"input_ids": [5 + n, 9, 3, 7, 4], **answers(n)} for n in range(4)]
    in_parts = {"gradient_accumulation_steps": accumulate, "per_device_train_batch_size": 4 // accumulate}
    expected = trainer_gradients(tf.Trainer, model, rows, tmp_path, per_device_train_batch_size=4, **how)
    close(trainer_gradients(peftlab.Trainer, model, rows, tmp_path, **in_parts, **how), expected)


def under_ddp(rank, folder):
    import os

    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    os.environ.update(GLOO_SOCKET_IFNAME="lo", MASTER_ADDR="127.0.0.1", MASTER_PORT="0")  # they meet through a file
    torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    found = trainer_gradients(peftlab.Trainer, *fusion_and_rows(), f"{folder}/{rank}", ddp_backend="gloo")
    torch.save(found, f"{folder}/gradients-{rank}")


def fusion_and_rows():
    model = attached("fusion", "bert", dropout=0.0)
    for layer in peftlab.parts(model, "fusion"):
        layer.dropout.p = 0.0
    return model, [{"input_ids": [5 + n, 9, 3], "labels": n % 3} for n in range(4)]


def test_two_processes_take_the_step_of_one_with_twice_the_rows(tmp_path):
    import sys

    if sys.platform != "linux":
        pytest.skip("it names Linux's loopback interface")
    torch.multiprocessing.spawn(under_ddp, (str(tmp_path),), nprocs=2)
    expected = trainer_gradients(peftlab.Trainer, *fusion_and_rows(), tmp_path, gradient_accumulation_steps=2)
    for rank in (0, 1):
        close(torch.load(tmp_path / f"gradients-{rank}", weights_only=True), expected)


@pytest.mark.parametrize("names", [(1, 2, 3), ("b", "A", "c"), (2, 0, 1), (True, False)])
def test_labels_mean_the_same_in_training_evaluating_and_predicting(backbones, names):
    rows = pd.DataFrame({"text": [f"line {n}" for n in range(30)], "label": [names[n % len(names)] for n in range(30)]})
    run = peftlab.train("lora", rows, backbone=backbones["bert"], **QUICK)
    said = pd.Series(run.predict(rows))
    assert run.evaluate(rows) == pytest.approx(100 * (said == rows.label.astype(str)).mean())
    assert run.evaluate(rows.assign(label=said.map({str(name): name for name in names}))) == 100
    assert run.evaluate(run.task.test[:]) == run.evaluate() == run.score
    assert list(run.model.config.id2label.values()) == list(run.info.labels)
    with pytest.raises(PeftlabError, match="has the label '9'"):
        run.evaluate(rows.assign(label=9))


def test_gpt2_reads_every_column_and_learns_a_long_target_whole(backbones):
    info = TaskInfo(name="mine", kind="generation", text_columns=("query", "passage"), metrics=("bleu",))
    rows = pd.DataFrame({"query": ["who"], "passage": ["the cat"], "label": [" ".join(["cat"] * 90)]})
    for family in ("gpt2", "t5"):
        codec = choose_codec(info, backbones[family], Recipe())
        (example,) = codec.encode(rows)
        assert codec.tokenizer.decode(example["input_ids"], skip_special_tokens=True) == "query: who passage: the cat"
        assert len(example["labels"]) == 91


def test_webnlg_is_scored_in_lower_case(tmp_path, monkeypatch):
    text = "Aarhus Airport serves the city of Aarhus"
    raw = pd.DataFrame(
        {"test_category": "", "modified_triple_sets": {"mtriple_set": [[f"a{n} | is | b"]]}, "lex": {"text": [text]}}
        for n in range(10)
    )
    (tmp_path / "webnlg").mkdir()
    for split in ("train", "test"):
        raw.to_parquet(tmp_path / "webnlg" / f"{split}.parquet")
    monkeypatch.setenv("PEFTLAB_DATA", str(tmp_path))
    assert score_rows("bleu", peftlab.load_task("webnlg").test[:2], [text.upper()] * 2) == pytest.approx(100)


def test_adamixs_biases_take_no_weight_decay():
    model = attached("adamix", "bert")
    decaying = {name.rpartition(".")[2] for name, p in model.peftlab.named_parameters() if p in matrices(model)}
    assert decaying == {"W"}


def test_runs_at_two_rates_are_not_pooled_into_one_band():
    runs = results.stored("unipelt").only("LoRA ×2", "LoRA, rate for ×1")
    with pytest.raises(PeftlabError, match="differ in their learning rate"):
        plots.alpha_sensitivity(runs.table(), runs.curves())


def test_generating_past_what_a_prompt_leaves_is_refused():
    model, start = attached("prompt", "gpt2"), torch.full((1, 35), 5)
    assert model.generate(start, max_new_tokens=3, min_new_tokens=3).shape[1] == 38
    with pytest.raises(PeftlabError, match="A prompt of 3 and 38 tokens exceed the 40"):
        model.generate(start, max_new_tokens=4, min_new_tokens=4)


@pytest.mark.parametrize(
    "settings",
    [{"rank": 10**9}, {"experts": 10**6}, {"experts": 200, "rank": 8000}, {"evaluations": 10**9}, {"seed": 2**32}],
)
def test_a_size_past_its_limit_is_refused(backbones, settings):
    with pytest.raises(PeftlabError, match="less than|limit of"):
        peftlab.train("adamix-lora", "toy-sentiment", backbone=backbones["bert"], **settings)


def test_what_was_a_traceback(backbones):
    import numpy as np

    rows = pd.DataFrame({"text": [f"line {n}" for n in range(30)], "label": ["a", "b"] * 15})
    run = peftlab.train("lora", rows, backbone=backbones["bert"], seed=2**32 - 1, **QUICK)
    with peftlab.intervene(run, scale=3, layers=np.int64(1)):
        assert [bool(update._forward_hooks) for update in peftlab.parts(run, "lora")] == [True, True, False, False]
    with pytest.raises(PeftlabError, match="the limit is 1,000,000"):
        run.predict(["word " * 300_000])
    assert peftlab.compare(["lora"], rows, backbone=backbones["bert"], seeds=2, max_steps=1).table().gap[0] == 0


# Machines that are not here. `meta` stands for MPS, as a device that is neither the CPU nor CUDA.


@every_family
def test_off_the_cpu_and_cuda_nothing_is_packed_and_no_fused_attention_gets_dropout(family, monkeypatch):
    fused = attention.F.scaled_dot_product_attention

    def as_on_mps(query, key, value, mask, dropout, **how):
        assert not dropout, "MPS does not implement this"
        return fused(query, key, value, mask, dropout, **how)

    monkeypatch.setattr(attention.F, "scaled_dot_product_attention", as_on_mps)
    model = attached("pfeiffer", family).to("meta").train()
    model(**{name: x.to("meta") for name, x in batch_for(model).items()}).loss.backward()
    assert model.peftlab.backbone.blocks[0].tokens.__class__.__name__ == "Tokens"  # and not PackedTokens


def test_validation_gives_mps_its_random_stream_back(monkeypatch):
    restored = []
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda: "before")
    monkeypatch.setattr(torch.mps, "set_rng_state", restored.append)
    with train.seeded(0, torch.device("mps")):
        assert restored == []
    assert restored == ["before"]


@pytest.mark.parametrize(
    ("available", "cuda", "cause"),
    [(True, "13.0", "no kernels for this GPU"), (False, "13.0", "too old a driver"), (False, None, "without CUDA")],
)
def test_a_gpu_that_torch_cannot_use_gets_a_message(monkeypatch, available, cuda, cause):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(device.shutil, "which", lambda _: "nvidia-smi")
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90", "sm_100", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
    with pytest.warns(UserWarning, match=cause):
        assert device.choose_device("auto").type == "cpu"
    with pytest.raises(PeftlabError, match=cause):
        device.choose_device("cuda")


def test_every_locked_package_installs_on_the_oldest_python():
    from importlib.metadata import distributions
    from pathlib import Path

    from packaging.specifiers import SpecifierSet

    locked = set((Path(__file__).parents[2] / "requirements/lock.txt").read_text().split())
    installed = [package for package in distributions() if f"{package.name}=={package.version}" in locked]
    needs = {package.name: package.metadata.get("Requires-Python", "") for package in installed}
    assert needs and not {name: need for name, need in needs.items() if "3.11.0" not in SpecifierSet(need)}
