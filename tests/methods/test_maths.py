"""Each method against its formula, written out again."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import attached, batch_for, close, differ, every_family, gradients, logits, pool, stock
from transformers import DynamicCache

import peftlab
from peftlab.backbones.tokens import Tokens
from peftlab.methods.adamix import consistency_loss
from peftlab.methods.compacter import KroneckerLinear
from peftlab.speed.dropout import dropout
from peftlab.speed.packing import PackedTokens, as_in_block, as_padded

small = st.integers(1, 4)


@given(n=small, rows=small, columns=small, rank=st.none() | small)
def test_kronecker_layer_is_a_sum_of_kronecker_products(n, rows, columns, rank):
    layer = KroneckerLinear(n * rows, n * columns, n, rank, None)
    B = layer.B if rank is None else [layer.s[i] @ layer.t[i].T for i in range(n)]
    close(layer.W, sum(torch.kron(layer.A[i], B[i]) for i in range(n)), 1e-6)


@given(lengths=st.lists(st.integers(1, 6), min_size=1, max_size=4), causal=st.booleans(), packed=st.booleans())
def test_token_means_leave_out_padding_and_the_future(lengths, causal, packed):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    tokens = PackedTokens(mask, causal, index=mask.flatten().nonzero().flatten()) if packed else Tokens(mask, causal)
    x = torch.randn(*mask.shape, 1, generator=torch.Generator().manual_seed(0))
    means = as_padded(tokens, tokens.mean(as_in_block(tokens, x), owner=None))
    for b, n in enumerate(lengths):
        for t in range(n):
            close(means[b, t], x[b, : t + 1 if causal else n].mean(0))


@pytest.mark.parametrize("p", [0.01, 0.1, 0.5, 0.9])
def test_fast_dropout_is_unbiased_independent_and_seeded(p):
    n = 400_000
    torch.manual_seed(0)
    x = torch.ones(n + 1, requires_grad=True)
    y = dropout(x, p)
    dropped = (y[:n] == 0).double()
    assert abs(y.mean() - 1) < 4 * (p / (1 - p) / n) ** 0.5
    lanes = dropped.view(-1, 4)  # the four elements that share a 64-bit draw
    assert (lanes.mean(0) - p).abs().max() < 4 * (p * (1 - p) * 4 / n) ** 0.5
    assert (lanes.T.corrcoef() - torch.eye(4)).abs().max() < 4 * (4 / n) ** 0.5
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
    assert not torch.equal(dropout(x, p), y)
    torch.manual_seed(0)
    assert torch.equal(dropout(x, p), y)


def test_consistency_loss_and_its_detached_gradient():
    z1, z2 = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0)).requires_grad_()
    p1, p2 = z1.softmax(-1), z2.softmax(-1)
    loss = consistency_loss(z1, z2)
    close(loss, ((p1 - p2) * (p1 / p2).log()).sum(-1).mean() / 2)
    close(torch.autograd.grad(loss, z1)[0], (p1 - p2) / 2 / 5)


@every_family
@pytest.mark.parametrize("method", ["adamix", "adamix-lora"])
def test_adamix_loss_is_the_first_pass_plus_consistency(method, family):
    model = attached(method, family, consistency=3).train()
    batch = batch_for(model)
    torch.manual_seed(0)
    first, second = model(**batch, use_cache=False), model(**batch, use_cache=False)
    rows = (slice(None), slice(-1)) if family == "gpt2" else ...
    keep = batch["labels"][:, 1:] != -100 if family == "gpt2" else batch["labels"] != -100
    expected = first.loss + 3 * consistency_loss(first.logits[rows][keep], second.logits[rows][keep])
    torch.manual_seed(0)
    close(model.peftlab.loss(model, batch), expected)


def test_a_training_pass_uses_one_expert_a_layer_and_all_get_their_turn():
    model, used = attached("adamix", "bert", consistency=0).train(), []
    for seed in range(24):
        grads = gradients(model, seed=seed)
        experts = [grads[f"peftlab.adapters.{i}.down.W"].flatten(1).any(1).nonzero().item() for i in range(2)]
        used.append(tuple(experts))
    assert {first for first, _ in used} == {0, 1, 2, 3}
    assert any(first != second for first, second in used)


def test_adamix_starts_with_independent_adapters_but_identical_lora_experts():
    down = peftlab.parts(peftlab.attach(stock("bert"), "adamix"), "adapter")[0].down.W
    A = peftlab.parts(peftlab.attach(stock("bert"), "adamix-lora"), "lora")[0].experts.W
    assert differ(down[0], down[1]) and torch.equal(A[0], A[3])


@pytest.mark.parametrize(("method", "plain"), [("adamix", "pfeiffer"), ("adamix-lora", "lora")])
def test_a_merged_mixture_is_a_plain_method_with_the_mean_weights(method, plain):
    model = attached(method, "gpt2")
    merged = peftlab.merge(model)
    assert merged.peftlab.name == plain
    if method == "adamix":
        experts, adapter = peftlab.parts(model, "adapter")[1].down, peftlab.parts(merged, "adapter")[1].down
        close((adapter.weight, adapter.bias), (sum(experts.W) / 4, sum(experts.b) / 4))
    else:
        q, v = (2 * u.B @ (sum(u.experts.W) / 4) for u in peftlab.parts(model, "lora")[:2])
        change = merged.transformer.h[0].attn.c_attn.weight - model.transformer.h[0].attn.c_attn.weight
        close(change, torch.cat([q, torch.zeros_like(q), v]).T)


@every_family
def test_fusing_one_adapter_starts_as_that_adapter(family):
    adapter = pool(family)["a"]
    fused = peftlab.attach(stock(family), "fusion", adapters=[adapter])
    fused.load_state_dict(adapter.peftlab.backbone.head, strict=False)
    close(logits(fused), logits(adapter), 1e-3)


def test_fusions_regulariser_is_summed_over_layers_and_pulls_towards_the_identity():
    model = attached("fusion", "bert")
    penalty = sum(((layer.V - torch.eye(16)) ** 2).sum() for layer in peftlab.parts(model, "fusion"))
    close(model.peftlab.loss(model, batch_for(model)), model(**batch_for(model)).loss + 0.01 * penalty)


def test_fast_fusion_equals_the_equation_in_fp64_with_dropout_on():
    layer = peftlab.parts(attached("fusion", "bert").double().train(), "fusion")[0]
    u, outputs = torch.randn(2, 5, 16, dtype=torch.float64), []
    for layer.fast in (True, False):
        torch.manual_seed(0)
        outputs.append(layer(u))
    close(*outputs, 1e-12)


@every_family
@pytest.mark.parametrize("method", ["lora", "adamix-lora", "bitfit"])
def test_these_start_as_the_backbone(method, family):
    close(logits(peftlab.attach(stock(family), method)), logits(stock(family)))


def test_the_authors_gates_depend_on_padding():
    model = attached("unipelt", "bert", gate_padding=True)
    batch = batch_for(model)
    alone = {"input_ids": batch["input_ids"][1:2, :3], "attention_mask": batch["attention_mask"][1:2, :3]}
    assert differ(logits(model, batch)[1], logits(model, alone)[0])


def test_a_prefix_in_gpt2_is_a_stock_cache_that_takes_no_positions():
    model, cache = attached("prefix", "gpt2"), DynamicCache()
    for layer, prefix in enumerate(peftlab.parts(model, "prefix")):
        keys, values = (P.view(1, 3, 2, 8).transpose(1, 2) for P in prefix.P.chunk(2, dim=-1))
        cache.update(keys, values, layer)
    ids = batch_for(model, (6,))["input_ids"]
    expected = stock("gpt2")(ids, cache, attention_mask=torch.ones(1, 9), position_ids=torch.arange(6)[None])
    close(model(ids).logits, expected.logits)
