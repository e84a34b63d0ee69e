"""Options, refusals and counts."""

import pytest
import torch
import transformers as tf
from tiny import attached, batch_for, close, differ, every_family, gradients, logits, pool, stock

import peftlab
from peftlab import PeftlabError
from peftlab.methods.registry import METHODS

BERT, T5 = "google-bert/bert-base-uncased", "google-t5/t5-base"
ROBERTA_LARGE, GPT2_MEDIUM = "FacebookAI/roberta-large", "openai-community/gpt2-medium"


@pytest.mark.parametrize(
    ("method", "backbone", "options", "trained", "stored"),
    [
        ("full", BERT, {}, 109_482_240, None),
        ("head", BERT, {}, 0, None),
        ("head", T5, {}, 0, None),
        ("bitfit", BERT, {}, 102_912, None),
        ("bitfit", T5, {}, 280_932, None),
        ("pfeiffer", BERT, {}, 894_528, None),
        ("houlsby", BERT, {}, 2 * 894_528, None),
        ("houlsby", T5, {"bottleneck": 24, "train_norms": True}, 1_855_104, None),
        ("pfeiffer", T5, {"bottleneck": 24, "train_norms": True, "sites": "attention"}, 951_360, None),
        ("adapterdrop", T5, {}, 1_101_984, None),
        ("lowrank-adapter", T5, {}, 161_664, None),
        ("prompt", T5, {}, 76_800, None),
        ("said", T5, {}, 20_000, None),
        ("norms", T5, {}, 47_616, None),
        ("compacter++", T5, {"train_output": True}, 104_704, None),
        ("phm", T5, {"n": 12}, 398_976, None),
        ("compacter", T5, {}, 161_728, None),
        ("compacter++", T5, {}, 104_704, None),
        ("lora", BERT, {}, 294_912, None),
        ("lora", GPT2_MEDIUM, {"rank": 4}, 393_216, None),
        ("prefix", BERT, {}, 9_857_024, 184_320),
        ("fusion", BERT, {}, 21_252_096, None),
        ("unipelt", BERT, {}, 11_083_376, 1_373_760 + 48 * 769),
        ("unipelt", BERT, {"gated": False}, 11_083_376 - 48 * 769, 1_373_760),
        ("unipelt-ap", BERT, {"gated": False}, 894_528 + 9_857_024, 1_078_848),
        ("adamix", BERT, {}, 2_223_360, 894_528),
        ("adamix", ROBERTA_LARGE, {"bottleneck": 16}, 1_992_192, 811_392),
        ("adamix-lora", GPT2_MEDIUM, {"rank": 4, "experts": 8}, 1_769_472, 393_216),
    ],
)
def test_counts_are_the_published_ones(method, backbone, options, trained, stored):
    counted = peftlab.count(method, backbone, **options)
    assert (counted["trained"], counted["stored"]) == (trained, stored or trained)


OTHER_VALUES = {
    "bottleneck": [4], "sites": ["attention"], "position": ["before_dropout", "after_residual"],
    "activation": ["gelu"], "train_norms": [True, False], "init_std": [0.5], "n": [2], "shared": [True, False],
    "rank": [2], "alpha": [3], "dropout": [0.5], "targets": ["query+key"], "length": [5], "hidden": [0],
    "regulariser": [1.0], "gated": [False], "gate_padding": [True], "experts": [2], "consistency": [0],
    "share": ["none"], "drop": [0], "init": ["random"], "dimension": [100], "subspace": [1], "train_output": [True],
    "rslora": [True],
}  # fmt: skip


@pytest.mark.parametrize(
    ("method", "option"),
    [(m, option) for m, entry in METHODS.items() for option in entry.config.model_fields if option != "adapters"],
)
def test_every_option_changes_the_loss_or_is_refused(method, option):
    def loss(**options):
        model = attached(method, "bert", **options).train()
        torch.manual_seed(0)
        return model.peftlab.loss(model, batch_for(model))

    value = next(v for v in OTHER_VALUES[option] if v != getattr(METHODS[method].config(), option))
    if (method, option) == ("unipelt", "alpha"):
        with pytest.raises(PeftlabError, match="gate replaces"):
            loss(alpha=value)
        assert differ(loss(gated=False), loss(gated=False, alpha=value))
    elif option == "train_output":
        with pytest.raises(PeftlabError, match="head trains anyway"):
            loss(train_output=True)
        plain, trained = (attached(method, "t5", train_output=flag) for flag in (False, True))
        assert trained.lm_head.weight.requires_grad and not plain.lm_head.weight.requires_grad
        assert torch.equal(trained.shared.weight, plain.shared.weight)
    else:
        assert abs(loss() - loss(**{option: value})) > 1e-6


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("lorra", {}, "Did you mean 'lora'"),
        ("lora", {"rnak": 4}, "Did you mean 'rank'"),
        ("lora", {"rank": 0}, "rank=0 is not valid"),
        ("lora", {"alpha": float("nan")}, "alpha=nan is not valid"),
        ("bitfit", {"rank": 4}, "Unknown option 'rank'"),
        ("unipelt-ap", {"rank": 4}, "Unknown option 'rank'"),
        ("unipelt", {"gated": False, "gate_padding": True}, "no effect without gates"),
        ("compacter", {"n": 3}, "Choose n from 1, 2, 4, 8"),
        ("adapterdrop", {}, "leaves no adapter in 2 layers"),
        ("prompt", {}, "exceeds the vocabulary"),
        ("said", {"dimension": 5}, "no room"),
        ("fusion", {}, "needs adapters"),
        ("fusion", {"adapters": [3]}, "Cannot fuse a int"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_the_model_usable(method, options, message):
    model = stock("bert")
    with pytest.raises(PeftlabError, match=message):
        peftlab.attach(model, method, **options)
    assert all(p.requires_grad for p in model.parameters())
    close(logits(peftlab.attach(model, "lora")), logits(stock("bert")))


def test_a_second_attach_is_refused():
    model = attached("lora", "bert")
    expected = logits(model)
    with pytest.raises(PeftlabError, match="already has 'lora'"):
        peftlab.attach(model, "pfeiffer")
    assert torch.equal(logits(model), expected)


def test_an_unsupported_model_is_told_the_supported_ones():
    model = tf.BloomModel(tf.BloomConfig(hidden_size=8, n_head=2, n_layer=1, vocab_size=10))
    with pytest.raises(PeftlabError, match="BERT.*T5.*Llama"):
        peftlab.attach(model, "lora")


def test_a_typed_config_stands_in_for_a_name():
    model = peftlab.attach(stock("bert"), peftlab.HoulsbyConfig(bottleneck=4), activation="relu")
    assert model.peftlab.name == "houlsby"
    assert [(a.down.out_features, a.activation) for a in peftlab.parts(model, "adapter")] == [
        (4, torch.nn.functional.relu)
    ] * 4


@pytest.mark.parametrize(("family", "limit"), [("bert", 40), ("roberta", 38), ("gpt2", 40)])
def test_a_prefix_uses_no_positions_and_too_long_a_text_is_a_plain_error(family, limit):
    model = attached("prefix", family, length=30)
    assert logits(model, batch_for(model, (limit,))).isfinite().all()
    with pytest.raises(PeftlabError, match=f"takes {limit}"):
        logits(model, batch_for(model, (limit + 1,)))


@every_family
def test_fusion_refuses_adapters_of_another_backbone(family):
    with pytest.raises(PeftlabError, match="another backbone"):
        peftlab.attach(stock(family, seed=5), "fusion", adapters=pool(family))


def test_fusion_refuses_other_methods():
    with pytest.raises(PeftlabError, match="this is 'houlsby'"):
        peftlab.attach(stock("bert"), "fusion", adapters=[attached("houlsby", "bert")])


@pytest.mark.parametrize("head", ["MultipleChoice", "TokenClassification", "MaskedLM"])
def test_other_stock_heads_train(head):
    model = getattr(tf, f"BertFor{head}")(stock("bert").config)
    batch = batch_for(stock("bert"), (5, 3, 4, 5))
    if head == "MultipleChoice":
        batch = {**{name: x.view(2, 2, -1) for name, x in batch.items()}, "labels": torch.tensor([0, 1])}
    else:
        batch["labels"] = batch["attention_mask"].masked_fill(batch["attention_mask"] == 0, -100)
    expected = model.eval()(**batch).loss
    peftlab.attach(model, "adamix-lora")
    close(model.peftlab.loss(model, batch), expected)
    assert any(g.abs().sum() > 0 for name, g in gradients(model, batch).items() if name.endswith(".B"))
