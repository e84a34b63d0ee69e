"""Every method on the newer families: decoders of the Llama kind, XLM-R, DistilBERT and ELECTRA."""

import copy

import pytest
import torch
import transformers
from tiny import attached, batch_for, close, every_method, logits, stock, tiny_config

import peftlab
from peftlab import PeftlabError
from peftlab.backbones.backbone import Backbone

NEWER = ["llama", "mistral", "qwen2", "qwen3", "xlm-roberta", "distilbert", "electra"]


@every_method
@pytest.mark.parametrize("family", NEWER)
def test_every_method_passes_its_checks(method, family):
    found = peftlab.check(method, families=[family])
    assert found, found


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("family", NEWER)
def test_a_method_that_starts_at_zero_gives_the_stock_logits(family, fast):
    model = stock(family)
    expected = logits(model)
    peftlab.attach(model, "lora", targets="all-linear", fast=fast)
    if fast:
        model.peftlab_packing.padding_is_unread = True
    close(logits(model), expected)


@pytest.mark.parametrize("method", ["lora", "unipelt"])
def test_a_sliding_window_is_kept_in_training_and_in_cached_generation(method):
    torch.manual_seed(0)
    bare = transformers.AutoModelForCausalLM.from_config(tiny_config("mistral", sliding_window=3)).eval()
    model = peftlab.attach(copy.deepcopy(bare), method)
    model.peftlab_packing.padding_is_unread = True
    if method == "lora":
        close(logits(model), logits(bare))
    ids = batch_for(model, (7,))["input_ids"]
    how = {"max_new_tokens": 5, "min_new_tokens": 5, "return_dict_in_generate": True, "output_logits": True}
    cached, uncached = (torch.stack(model.generate(ids, use_cache=use, **how).logits) for use in (True, False))
    close(cached, uncached, 1e-4)


def test_a_prompt_that_would_leave_the_sliding_window_is_refused():
    model = transformers.AutoModelForCausalLM.from_config(tiny_config("mistral", sliding_window=8))
    with pytest.raises(PeftlabError, match="exceed the 8"):
        logits(peftlab.attach(model, "prompt", length=3))


def test_a_prefix_does_not_see_padding_on_the_left_under_rotary_positions():
    model = attached("prefix", "llama")
    close(logits(model, batch_for(model, left=True)), logits(model), 1e-4)


def test_grouped_queries_share_their_prefix():
    (first, _) = peftlab.parts(attached("prefix", "llama"), "prefix")
    assert first.P.shape == (3, 2 * 2 * 6)  # Two heads of keys and of values serve the four heads of queries.


def test_a_method_that_finds_nothing_to_train_is_an_error(monkeypatch):
    assert peftlab.attach(stock("qwen3"), "norms").model.layers[0].self_attn.q_norm.weight.requires_grad
    monkeypatch.setattr(Backbone, "norms", lambda _: [])
    with pytest.raises(PeftlabError, match="'norms' finds nothing to train"):
        peftlab.attach(stock("bert"), "norms")


def test_head_on_a_model_without_one_gives_the_frozen_backbone():
    model = peftlab.attach(transformers.AutoModel.from_config(tiny_config("bert")), "head")
    assert not any(p.requires_grad for p in model.parameters())


def test_an_unknown_family_is_told_the_known_ones():
    with pytest.raises(PeftlabError, match="'falcon' are not supported.*DistilBERT.*Llama.*Qwen3"):
        peftlab.attach(transformers.AutoModel.from_config(transformers.FalconConfig(
            hidden_size=8, num_attention_heads=2, num_hidden_layers=1, vocab_size=9)), "lora")  # fmt: skip
