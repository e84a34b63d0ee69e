"""The Compacter paper's baselines, each against something independent."""

import copy

import numpy as np
import peft
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg
from tiny import QUICK, attached, batch_for, close, differ, every_family, gradients, logits, stock

import peftlab
from peftlab import PeftlabError
from peftlab.methods.said import Fastfood, hadamard
from peftlab.studies import Job, run_study


@pytest.mark.parametrize("k", [0, 1, 4, 5, 6, 11])
def test_the_fast_transform_is_the_hadamard_matrix(k):
    x = torch.randn(2**k, dtype=torch.float64)
    close(hadamard(x), torch.tensor(linalg.hadamard(2**k), dtype=torch.float64) @ x, 1e-9)


@given(D=st.integers(1, 150), size=st.integers(1, 70), seed=st.integers(0, 9))
def test_fastfood_is_the_dense_projection_with_its_true_gradient(D, size, seed):
    N, layer = 2 ** int(np.ceil(np.log2(D))), Fastfood(D, size, [seed]).double()
    random = np.random.RandomState([seed])
    B = np.diag(np.resize(2 * random.randint(2, size=len(layer.S)) - 1, N))
    Pi, G, H = np.eye(N)[random.permutation(N)], np.diag(random.standard_normal(N)), linalg.hadamard(N)
    dense = (H @ G @ Pi @ H @ B @ np.eye(N, size))[:D] / np.sqrt(D * (G**2).sum())
    theta = torch.randn(size, dtype=torch.float64, requires_grad=True)
    close(layer(theta), torch.tensor(dense) @ theta, 1e-5)
    assert torch.autograd.gradcheck(layer, theta, fast_mode=True)


def test_a_projection_never_changes_since_checkpoints_do_not_hold_it():
    close(Fastfood(6, 3, [0, 1])(torch.tensor([1.0, 2.0, 3.0]))[:3], torch.tensor([-0.6203, -2.5386, -2.744]), 1e-4)


@every_family
def test_said_is_the_stock_model_with_shifted_weights_and_the_chain_rule(family):
    model, bare = attached("said", family), stock(family)
    said = model.peftlab
    bare.load_state_dict(said.backbone.head, strict=False)
    weights = [dict(bare.named_parameters())[name] for name in said.backbone.body]
    shifts = [said.delta(j, W.shape) for j, W in enumerate(weights)]
    for W, shift in zip(weights, shifts, strict=True):
        W.data += shift.detach()
    close(logits(model), logits(bare))
    bare(**batch_for(bare)).loss.backward()
    (expected,) = torch.autograd.grad(shifts, said.theta, [W.grad for W in weights])
    close(gradients(model)["peftlab.theta"], expected, 1e-4)


def test_said_never_predicts_with_stale_weights():
    model = attached("said", "t5")
    before = logits(model)
    model.peftlab.theta.data.mul_(2)
    assert differ(logits(model), before)
    model(**batch_for(model))  # a graph that no backward pass frees
    close(logits(copy.deepcopy(model)), logits(model))
    close(gradients(model), gradients(model))


@pytest.mark.parametrize("family", ["t5", "gpt2"])
def test_prompt_tuning_equals_peft(family):
    ours, kind = attached("prompt", family), {"t5": "SEQ_2_SEQ_LM", "gpt2": "CAUSAL_LM"}[family]
    config = peft.PromptTuningConfig(task_type=kind, num_virtual_tokens=3, num_transformer_submodules=1)
    theirs = peft.get_peft_model(stock(family), config).eval()
    P = theirs.prompt_encoder.default.embedding.weight
    P.data = ours.peftlab.P.data.clone()
    batch = batch_for(ours, (5, 5) if family == "gpt2" else (7, 3))
    a, b = ours(**batch).logits, theirs(**batch).logits
    b = b[:, -a.shape[1] :]
    close(a, b)
    close(*(torch.autograd.grad(z.square().mean(), x) for z, x in [(a, ours.peftlab.P), (b, P)]))


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_vocabulary_prompt_starts_as_those_tokens_and_the_head_still_reads_cls(family):
    model, bare = peftlab.attach(stock(family), "prompt", length=1), stock(family)
    ids = batch_for(model, (5, 5))["input_ids"]
    states = bare.base_model(torch.cat([torch.zeros(2, 1, dtype=torch.long), ids], dim=1)).last_hidden_state[:, 1:]
    close(model(ids).logits, bare.classifier(bare.bert.pooler(states) if family == "bert" else states))


def test_a_prompt_that_leaves_no_room_is_a_plain_error():
    model = attached("prompt", "bert", length=30)
    assert logits(model, batch_for(model, (10,))).isfinite().all()
    with pytest.raises(PeftlabError, match="prompt of 30 and 11 tokens exceed the 40"):
        logits(model, batch_for(model, (11,)))


def test_adapterdrop_spares_the_first_layers_of_each_stack():
    blocks = [adapter.block for adapter in peftlab.parts(attached("adapterdrop", "t5"), "adapter")]
    assert [(block.stack, block.layer) for block in blocks] == [("encoder", 2)] * 2 + [("decoder", 2)] * 2


def test_the_low_rank_adapter_is_compacter_at_n_1():
    low, kronecker = attached("lowrank-adapter", "t5"), attached("compacter", "t5", n=1)
    weights = {name: w[None] if w.ndim == 2 and "peftlab" in name else w for name, w in low.state_dict().items()}
    kronecker.load_state_dict(weights | {"peftlab.A": torch.ones(1, 1, 1)})
    close(logits(low), logits(kronecker))


def test_a_trained_output_layer_is_saved(tmp_path):
    model = attached("compacter++", "t5", train_output=True)
    peftlab.save(model, tmp_path / "run")
    close(logits(peftlab.restore(stock("t5"), tmp_path / "run")), logits(model))


def test_memory_is_measured_in_a_process_of_its_own(backbones, tmp_path):
    ballast = torch.ones(2**27)  # 512 MB here, which must not be counted there
    job = Job("bitfit", "toy-sentiment", backbone=backbones["t5"], probes=("cost",), **QUICK)
    cost = run_study("cost", [job], store=tmp_path).results.probe("cost").iloc[0]
    assert cost.step_seconds > 0 and 2 < cost.memory_mb < ballast.nbytes / 2**20
