"""The loop, on every kind of task."""

import copy
import warnings

import pytest
import torch
import transformers
from tiny import MINILM, QUICK, TOKENIZERS, attached, batch_for, close, differ, every_family, gradients

import peftlab
from peftlab import PeftlabError
from peftlab.backbones.families import FAMILIES
from peftlab.training import device
from peftlab.training.codecs.base import TruncationNotice
from peftlab.training.loop import Learner, fit
from peftlab.training.recipe import Recipe
from peftlab.training.stepper import Stepper

CPU = device.Hardware(torch.device("cpu"), "fp32")


def weights(run):
    return {name: p.detach().clone() for name, p in run.model.named_parameters() if p.requires_grad}


@pytest.mark.parametrize(
    ("family", "task"),
    [(f, t) for f in TOKENIZERS for t in ("toy-entailment", "toy-similarity", "toy-choice")]
    + [("t5", "toy-describe"), ("gpt2", "toy-describe")],
)
def test_every_kind_of_task_lowers_its_loss(backbones, family, task):
    def trained(**settings):
        sizes = {"train_size": 4, "test_size": 2, "validation_size": 2}
        run = peftlab.train("houlsby", task, backbone=backbones[family], **QUICK | sizes | settings)
        batch = run.codec.collate(run.codec.encode(run.task.train), run.model.device)
        with run.hardware.autocast():
            return run, run.model.peftlab.loss(run.model, batch).item()

    (_, before), (run, after) = trained(lr=0), trained(lr=1e-2, epochs=120 if task == "toy-choice" else 30)
    assert after < 0.95 * before
    assert run.evaluate() == run.score


def test_an_encoder_refuses_to_generate(backbones):
    with pytest.raises(PeftlabError, match="Use T5 or GPT-2"):
        peftlab.train("lora", "toy-describe", backbone=backbones["bert"], **QUICK)


def test_a_pretrained_model_learns_what_a_head_alone_cannot():
    settings = {
        "backbone": MINILM,
        "train_size": 480,
        "epochs": 2,
        "test_size": 200,
        "evaluations": 1,
        "head_lr": 2e-2,
    }
    head, adapter = (peftlab.train(m, "toy-sentiment", lr=3e-3, **settings) for m in ("head", "pfeiffer"))
    assert adapter.score > max(head.score, adapter.record.constant_score) + 15
    assert adapter.predict(["The meal was wonderful.", "The meal was not wonderful."]) == [
        "positive",
        "negative",
    ]


def test_the_seed_alone_decides_the_run(backbones):
    def run(seed, noise):
        torch.manual_seed(noise)
        state = torch.get_rng_state()
        trained = peftlab.train("adamix", "toy-sentiment", backbone=backbones["bert"], seed=seed, **QUICK,
                                callbacks=[lambda run, step: torch.rand(noise)])  # fmt: skip
        assert torch.equal(torch.get_rng_state(), state)
        return weights(trained)

    first = run(0, noise=1)
    close(run(0, noise=2), first, 0)
    assert differ(run(1, noise=1)["classifier.weight"], first["classifier.weight"])


@pytest.mark.parametrize(("method", "family"), [("pfeiffer", "bert"), ("fusion", "bert"), ("lora", "gpt2")])
def test_accumulation_equals_one_large_batch(method, family):
    grads = []
    for parts in ([slice(3)], [slice(2), slice(2, 3)]):
        model = attached(method, family)
        stepper, batch = Stepper(model, Recipe(lr=0.1, clip=None), CPU, 1), batch_for(model)
        stepper.optimizer.register_step_pre_hook(
            lambda *_, s=stepper: grads.append([p.grad.clone() for p in s.trained])
        )
        stepper.step([{name: x[part] for name, x in batch.items()} for part in parts])
    close(*grads)


def test_steps_equal_plain_adamw_with_clipping_warmup_and_decay():
    model = attached("pfeiffer", "bert")
    twin = copy.deepcopy(model)
    stepper = Stepper(model, Recipe(lr=0.01, head_lr=0.03, warmup=0.4, weight_decay=0.5, clip=0.1), CPU, 5)
    trained = {name: p for name, p in twin.named_parameters() if p.requires_grad}
    groups = [{"params": [p], "weight_decay": 0.5 * name.endswith("weight")} for name, p in trained.items()]
    optimizer = torch.optim.AdamW(groups)
    for share in (0.5, 1, 0.75, 0.5, 0.25):
        stepper.step([batch_for(model)])
        gradients(twin)
        torch.nn.utils.clip_grad_norm_(trained.values(), 0.1)
        for name, group in zip(trained, optimizer.param_groups, strict=True):
            group["lr"] = share * (0.03 if name.startswith("classifier") else 0.01)
        optimizer.step()
    close(model.state_dict(), twin.state_dict(), 1e-4)


def test_early_stopping_restores_the_best_checkpoint(backbones):
    run = peftlab.train("lora", "toy-sentiment", backbone=backbones["bert"], **QUICK)
    scores, seen = iter([50, 70, 60, 65, 99]), []

    def validate(step):
        seen.append(weights(run))
        return next(scores)

    recipe = Recipe(epochs=5, lr=0.01, evaluations=5, patience=2)
    history = fit([Learner(run.model, run.codec, run.codec.encode(run.task.train))], validate, recipe, CPU, 0, None)
    assert history.curve["validation_score"] == [50, 70, 60, 65] and history.best_score == 70
    close(weights(run), seen[1], 0)
    assert differ(seen[1]["classifier.weight"], seen[3]["classifier.weight"]) and not run.model.training


def test_a_loss_that_is_no_number_stops_the_run(backbones):
    with pytest.raises(PeftlabError, match=r"loss became (nan|inf) at step"):
        peftlab.train("full", "toy-similarity", backbone=backbones["bert"], **QUICK | {"lr": 1e30, "epochs": 3})


def test_long_texts_are_cut_with_a_notice(backbones):
    run = peftlab.train("prefix", "toy-sentiment", backbone=backbones["roberta"], max_length=9999, **QUICK)
    with pytest.warns(TruncationNotice, match="1 of 2 texts were cut to max_length=128"):
        assert len(run.predict(["word " * 500, ""])) == 2
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        run.predict(["short"])


def test_fixed_length_pads_every_batch(backbones):
    run = peftlab.train("head", "toy-sentiment", backbone=backbones["bert"], max_length=40, fixed_length=True, **QUICK)
    assert run.codec.collate(run.encode(["hi"]), "cpu")["input_ids"].shape == (1, 40)


def test_only_the_target_is_scored_in_causal_generation(backbones):
    run = peftlab.train("lora", "toy-describe", backbone=backbones["gpt2"], **QUICK | {"test_size": 1})
    batch = run.codec.collate(run.codec.encode(run.task.train[:3]), "cpu")
    targets = [run.codec.tokenizer.decode(row[row != -100]) for row in batch["labels"]]
    assert targets == [f" {text}<|endoftext|>" for text in run.task.train.label[:3]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"lr": -1}, "lr=-1"),
        ({"train_size": 10**6}, "Ask for fewer"),
        ({"device": "gpu"}, "Unknown device"),
        ({"device": "cuda:99"}, "no cuda:99 device"),
        ({"precision": "fp16", "device": "cpu"}, "needs a CUDA device"),
    ],
)
def test_bad_settings_are_refused(backbones, settings, message):
    with pytest.raises(PeftlabError, match=message):
        peftlab.train("lora", "toy-sentiment", backbone=backbones["bert"], **settings)


@pytest.mark.parametrize(
    ("kind", "capability", "cpu_bf16", "family", "expected"),
    [
        ("cuda", (8, 0), False, "t5", "bf16"),
        ("cuda", (7, 5), False, "bert", "fp16"),
        ("cuda", (7, 5), True, "t5", "fp32"),
        ("mps", None, True, "bert", "fp32"),
        ("cpu", None, True, "bert", "bf16"),
        ("cpu", None, False, "bert", "fp32"),
    ],
)
def test_precision_suits_the_hardware(monkeypatch, kind, capability, cpu_bf16, family, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(device, "cpu_has_bf16", lambda: cpu_bf16)
    assert device.choose_precision("auto", torch.device(kind), FAMILIES[family]) == expected


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_best_device_is_chosen(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert device.choose_device().type == expected


def trainer_gradients(trainer_class, model, folder, accumulate=1):
    batch = batch_for(model, (7, 3, 5, 4))
    rows = [{name: x[i] for name, x in batch.items()} for i in range(4)]
    seen = {}

    class Spy(transformers.TrainerCallback):
        def on_step_begin(self, *args, **kwargs):
            torch.manual_seed(3)

        def on_pre_optimizer_step(self, *args, **kwargs):
            seen.update({name: p.grad.clone() for name, p in model.named_parameters() if p.grad is not None})

    arguments = transformers.TrainingArguments(
        folder, max_steps=1, learning_rate=0, max_grad_norm=0, use_cpu=True, report_to=[], disable_tqdm=True,
        per_device_train_batch_size=4 // accumulate, gradient_accumulation_steps=accumulate,
    )  # fmt: skip
    trainer = trainer_class(model, arguments, train_dataset=rows, callbacks=[Spy()])
    trainer.train()
    assert trainer.evaluate(rows)["eval_loss"] > 0
    return seen, gradients(model.train(), batch)


@pytest.mark.parametrize("family", ["bert", "t5", "gpt2"])
@pytest.mark.parametrize("method", ["adamix", "fusion", "compacter", "unipelt"])
def test_the_trainer_bridge_gives_our_gradients(method, family, tmp_path):
    model = attached(method, family, dropout=0.0)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0  # Trainer shuffles the rows, which would move the masks
    close(*trainer_gradients(peftlab.Trainer, model, tmp_path))


def test_the_bridge_accumulates_and_the_stock_trainer_would_drop_the_regulariser(tmp_path):
    model = attached("fusion", "bert", dropout=0.0)
    for layer in peftlab.parts(model, "fusion"):
        layer.dropout.p = 0.0
    close(*trainer_gradients(peftlab.Trainer, model, tmp_path, accumulate=2))
    stock, ours = trainer_gradients(transformers.Trainer, model, tmp_path)
    assert differ(stock["peftlab.layers.0.V"], ours["peftlab.layers.0.V"])


@pytest.mark.gpu
@every_family
@pytest.mark.parametrize("method", ["unipelt", "adamix", "compacter", "fusion", "bitfit"])
def test_cuda_gradients_equal_the_cpus(method, family):
    model = attached(method, family)
    expected, batch = gradients(model), {name: x.cuda() for name, x in batch_for(model).items()}
    close({name: g.cpu() for name, g in gradients(model.cuda(), batch).items()}, expected, 1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["auto", "fp32", "fp16"])
def test_cuda_training_learns_and_loads_on_the_cpu(precision, tmp_path):
    run = peftlab.train("unipelt", "toy-sentiment", backbone=MINILM, train_size=800, head_lr=2e-2, precision=precision)
    assert run.model.device.type == "cuda" and run.score > 75
    assert {w.dtype for w in weights(run).values()} == {torch.float32}
    run.save(tmp_path / "run")
    assert peftlab.load(tmp_path / "run", device="cpu").evaluate(run.task.test) == pytest.approx(run.score, abs=2)
