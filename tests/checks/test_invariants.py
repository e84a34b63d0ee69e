"""What must hold for every method on every family, at weights far from the initial ones."""

import copy

import pytest
import torch
from tiny import (
    PAD,
    attached,
    batch_for,
    close,
    differ,
    every_family,
    every_method,
    gradients,
    logits,
    pool,
    small_options,
    stock,
)
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import peftlab

decoders = pytest.mark.parametrize("family", ["t5", "gpt2"])


@every_family
@pytest.mark.parametrize("fast", [True, False])
def test_hooks_and_our_attention_leave_the_backbone_as_it_was(family, fast):
    close(logits(peftlab.attach(stock(family), "head", fast=fast)), logits(stock(family)))


@every_method
@every_family
def test_the_model_stays_stock_and_the_method_acts(method, family):
    model = attached(method, family)
    assert type(model) is type(stock(family))
    bare = stock(family)
    if method != "head":  # with the same head, any difference is the method's
        bare.load_state_dict(model.peftlab.backbone.head, strict=False)
    assert differ(logits(model), logits(bare))
    assert torch.equal(logits(model), logits(model))


@every_method
@pytest.mark.parametrize("family", ["bert", "roberta", "t5", "gpt2", "gpt2-classifier"])
def test_an_example_does_not_depend_on_its_batch(method, family):
    model = attached(method, family.split("-")[0], classifier="-" in family)
    batch, alone = batch_for(model), []
    for i, n in enumerate(batch["attention_mask"].sum(1)):
        row = {name: x[i : i + 1, :n] if x.shape == (3, 7) else x[i : i + 1] for name, x in batch.items()}
        alone.append(logits(model, row))
    close(logits(model, batch), torch.cat(alone))


@every_method
@every_family
def test_the_tuned_path_equals_the_plain_one(method, family):
    tuned, plain = attached(method, family), attached(method, family, fast=False)
    close(logits(tuned), logits(plain))
    close(gradients(tuned), gradients(plain))


@every_family
def test_the_tuned_path_does_leave_padding_out(family):
    shapes = {}
    for fast in (True, False):
        model = attached("pfeiffer", family, fast=fast)
        first = peftlab.parts(model, "adapter")[0]
        first.register_forward_hook(lambda _, args, out, fast=fast: shapes.update({fast: out.shape[:2]}))
        logits(model)
    assert shapes == {True: (1, 15), False: (3, 7)}


@every_family
def test_hidden_states_come_back_padded_and_adapted(family):
    tuned, plain = attached("pfeiffer", family), attached("pfeiffer", family, fast=False)
    name = "encoder_hidden_states" if family == "t5" else "hidden_states"
    states = [m(**batch_for(m), output_hidden_states=True)[name] for m in (tuned, plain, stock(family))]
    close(states[0], states[1])
    assert differ(states[0][1], states[2][1])


@every_method
@decoders
def test_no_position_depends_on_a_later_one(method, family):
    model = attached(method, family)
    batch = batch_for(model, (6, 6))
    changed = copy.deepcopy(batch)
    changed["labels" if family == "t5" else "input_ids"][:, 2:] = 9
    with torch.no_grad():
        a, b = model(**batch).logits, model(**changed).logits
    close(a[:, :2], b[:, :2])
    assert differ(a[:, 3], b[:, 3])


@every_method
@decoders
@pytest.mark.parametrize("beams", [1, 3])
def test_generation_is_the_same_cached_uncached_batched_and_alone(method, family, beams):
    def generate(model, ids, mask, use_cache=True):
        out = model.generate(
            input_ids=ids,
            attention_mask=mask,
            max_new_tokens=4,
            min_new_tokens=4,
            num_beams=beams,
            use_cache=use_cache,
            pad_token_id=PAD,
            output_logits=True,
            return_dict_in_generate=True,
        )
        return out.sequences[:, -4:], torch.stack(out.logits, dim=1)

    model = attached(method, family)
    ids, mask, _ = batch_for(model, (6, 3), left=family == "gpt2").values()
    tokens, scores = generate(model, ids, mask)
    close((tokens, scores), generate(model, ids, mask, use_cache=False), 1e-4)
    real = mask[1].bool()
    close((tokens[1:], scores[beams:]), generate(model, ids[1:, real], mask[1:, real]), 1e-4)
    assert differ(scores, generate(stock(family), ids, mask)[1])


@every_method
@every_family
def test_what_trains_moves_and_what_is_frozen_does_not(method, family):
    options = small_options(method) | ({"adapters": pool(family)} if method == "fusion" else {})
    model = peftlab.attach(stock(family), method, **options).train()  # from the real initial values
    before = copy.deepcopy(dict(model.named_parameters()))
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=1e-2)
    for step in range(4):
        gradients(model, seed=step)
        optimizer.step()
    moved = {name for name, p in model.named_parameters() if not torch.equal(p, before[name])}
    assert moved and moved == {name for name, p in model.named_parameters() if p.requires_grad}


@every_method
@every_family
def test_gradient_checkpointing_changes_no_gradient(method, family):
    model = attached(method, family).train()
    expected = gradients(model)
    model.gradient_checkpointing_enable()
    close(gradients(model), expected)


@every_method
@every_family
def test_a_deep_copy_is_its_own_model(method, family):
    model = attached(method, family)
    gradients(model)
    expected, twin = logits(model), copy.deepcopy(model)
    with torch.no_grad():
        for p in model.parameters():
            p.zero_()
    assert torch.equal(logits(twin), expected)


@every_method
@every_family
def test_merged_equals_unmerged_and_survives_saving(method, family, tmp_path):
    model = attached(method, family)
    expected, merged = logits(model), peftlab.merge(model)
    close(logits(merged), expected)
    close(logits(peftlab.merge(merged)), expected)
    assert torch.equal(logits(model), expected)
    for name, version in {"trained": model, "merged": merged}.items():
        peftlab.save(version, tmp_path / name)
        close(logits(peftlab.restore(stock(family), tmp_path / name)), expected)


class OneDevice(TorchDispatchMode):
    """`meta` lets some CPU operands through that CUDA would refuse."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        devices = {x.device.type for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor) and x.ndim}
        assert len(devices) < 2, f"{func} mixes {devices}"
        return func(*args, **(kwargs or {}))


def step_on_meta(model):
    batch = {name: x.to("meta") for name, x in batch_for(model).items()}
    model.to("meta").train()
    with OneDevice():
        model(**batch).loss.backward()


@every_method
@every_family
@pytest.mark.parametrize("fast", [True, False])
def test_no_tensor_stays_behind_on_the_cpu(method, family, fast):
    model = attached(method, family, fast=fast)
    step_on_meta(model)
    assert any(p.grad is not None and p.grad.is_meta for p in model.parameters())


def test_a_planted_cpu_tensor_is_caught():
    model = attached("lora", "bert")
    peftlab.parts(model, "lora")[0].dropout.forward = lambda h: h * torch.ones(16)
    with pytest.raises(AssertionError, match="mixes"):
        step_on_meta(model)


@every_family
@pytest.mark.parametrize("method", ["pfeiffer", "unipelt", "fusion", "compacter", "adamix", "bitfit"])
def test_bf16_is_close_and_keeps_trained_weights_in_fp32(method, family):
    from peftlab.training.device import Hardware

    model, hardware = attached(method, family), Hardware(torch.device("cpu"), "bf16")
    expected = logits(model)
    hardware.place(model)
    with hardware.autocast():
        actual, grads = logits(model), gradients(model)
    assert (actual - expected).norm() < 0.1 * expected.norm()
    assert {g.dtype for g in grads.values()} == {torch.float32}
    assert any(p.dtype == torch.bfloat16 for p in model.parameters())


@pytest.mark.parametrize(("method", "expected"), [("lora", True), ("dora", True), ("bitfit", True), ("prefix", False)])
def test_check_says_whether_a_method_starts_at_the_pretrained_model(method, expected):
    found = peftlab.check(method, families=["bert"])
    assert found.passed and found.starts_at_backbone is expected and ("note" in repr(found)) != expected
