"""With equal weights, logits and gradients equal those of `peft` and `adapters` within 1e-5 in fp32."""

import os
import re
import subprocess
import sys
from pathlib import Path

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny import batch_for, every_family, logits, randomise, small_options, stock

import peftlab

ADAPTERS = Path(sys.prefix) / "adapters"  # where `make setup` puts that library, with its transformers 4
METHODS = ["houlsby", "pfeiffer", "compacter", "compacter++", "prefix", "fusion", "unipelt", "lora"]
CASES = [f"{family}:{method}" for family in ("bert", "roberta") for method in METHODS]
CASES += [f"{family}:{method}" for family in ("gpt2", "t5") for method in ("houlsby", "pfeiffer", "fusion")]
CASES += ["gpt2:prefix", "t5:compacter"]

# Our defaults follow the Compacter authors' code. These options give the `adapters` variants.
THEIR_COMPACTER = {"position": "after_dropout", "activation": "gelu", "train_norms": False}
OPTIONS = {"compacter": THEIR_COMPACTER, "compacter++": THEIR_COMPACTER | {"position": "after_residual"}}


def equal(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)


def backbone(family):
    return stock(family, classifier=family == "gpt2")


def batches(family):
    return {"padded": batch_for(backbone(family)), "unpadded": batch_for(backbone(family), (6, 6, 6))}


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    if not ADAPTERS.is_dir() and not os.environ.get("CI"):
        pytest.skip("`make setup` installs the adapters library")
    folder = tmp_path_factory.mktemp("adapters")
    for family in {case.split(":")[0] for case in CASES}:
        backbone(family).save_pretrained(folder / family)
        for name, batch in batches(family).items():
            save_file(batch, folder / f"{family}-{name}")
    script = Path(__file__).parent / "run_adapters.py"
    subprocess.run([sys.executable, script, folder, *CASES], env=os.environ | {"PYTHONPATH": str(ADAPTERS)}, check=True)
    return folder


def in_our_names(method, tensors):
    """Their tensors of one kind come in the order of the layers, as our parts do."""

    def each(pattern):
        return [tensor for name, tensor in sorted(tensors.items(), key=order) if re.search(pattern + "$", name)]

    def order(item):
        return item[0].startswith("decoder"), item[0]

    ours = {}

    def put(template, pattern, change=lambda tensor: tensor):
        ours.update({template.format(i): change(tensor) for i, tensor in enumerate(each(pattern))})

    adapter, prefix, lora = ("adapter.", "prefix.", "lora.") if method == "unipelt" else ("", "", "")
    for side, theirs in {"down": "adapter_down.0", "up": "adapter_up"}.items():
        for kind in ("weight", "bias"):
            if method == "fusion":
                put(f"layers.{{}}.pool.0.{side}.{kind}", f"a.{theirs}.{kind}")
                put(f"layers.{{}}.pool.1.{side}.{kind}", f"b.{theirs}.{kind}")
            else:
                put(f"{adapter}adapters.{{}}.{side}.{kind}", f"{theirs}.{kind}")
        put(f"adapters.{{}}.{side}.s", f"{theirs}.W_left")
        put(f"adapters.{{}}.{side}.t", f"{theirs}.W_right", lambda tensor: tensor.mT)
        put(f"adapters.{{}}.{side}.b", f"{theirs}.b")
    put("A", "phm_rule")
    put("layers.{}.V", "a,b.value.weight")
    put(lora + "updates.{}.A", "lora_A")
    put(lora + "updates.{}.B", "lora_B")
    encoder = f"{prefix}encoders.{'decoder' if 'transformer.' in ''.join(tensors) else 'encoder'}"
    put(f"{encoder}.E", "wte.weight")
    for kind in ("weight", "bias"):
        put(f"layers.{{}}.Q.{kind}", f"a,b.query.{kind}")
        put(f"layers.{{}}.K.{kind}", f"a,b.key.{kind}")
        put(f"{encoder}.W1.{kind}", f"control_trans.0.{kind}")
        for W2 in each(f"control_trans.2.{kind}"):
            ours |= {f"{prefix}prefixes.{i}.W2.{kind}": rows for i, rows in enumerate(W2.chunk(2))}
        for j, gate in enumerate(["query.loras.a.gate", "value.loras.a.gate", "prefix_gates.a", "adapters.a.gate"]):
            ours |= {f"gates.{4 * i + j}.w.{kind}": tensor for i, tensor in enumerate(each(f"{gate}.{kind}"))}
    return ours


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_equal_to_adapters(theirs, case, fast):
    family, method = case.split(":")
    saved = load_file(theirs / f"{family}-{method}")
    weights, grads = (
        in_our_names(method, {n.removeprefix(kind): t for n, t in saved.items() if n.startswith(kind)})
        for kind in ("weight/", "gradient/")
    )
    options = small_options(method) | OPTIONS.get(method, {})
    if method == "fusion":
        sizes = {"a": 4, "b": 8}
        options["adapters"] = {n: peftlab.attach(backbone(family), "pfeiffer", bottleneck=m) for n, m in sizes.items()}
    model = peftlab.attach(backbone(family), method, fast=fast, **options)
    model.peftlab.load_state_dict(weights)

    output = model(**batches(family)["unpadded" if method == "unipelt" else "padded"], use_cache=False)
    output.loss.backward()
    equal(output.logits, saved["logits"])
    trained = {name: p.grad for name, p in model.peftlab.named_parameters() if p.requires_grad}
    equal(trained, {name: grads[name] for name in trained})
    assert max(g.abs().max() for g in trained.values()) > 1e-3


@every_family
def test_lora_equals_peft(family):
    ours = peftlab.attach(stock(family), "lora", rank=4, alpha=12)
    randomise(ours.peftlab)
    updates = peftlab.parts(ours, "lora")
    targets = {"t5": r".*SelfAttention\.[qv]", "gpt2": ["c_attn"]}.get(family, ["query", "value"])
    fused = family == "gpt2"  # peft has one pair for q, k and v, so ours go into it as blocks
    config = peft.LoraConfig(
        r=4 * (1 + fused), lora_alpha=12 * (1 + fused), target_modules=targets, fan_in_fan_out=fused
    )
    theirs = peft.get_peft_model(stock(family), config).eval()
    layers = [m for m in theirs.modules() if isinstance(m, peft.tuners.lora.LoraLayer)]
    pairs = []  # our update, their layer, and where ours lies in their A and B
    for i, update in enumerate(updates):
        ranks, rows = (slice(4, 8), slice(32, 48)) if i % 2 else (slice(4), slice(16))
        pairs.append((update, layers[i // 2], ranks, rows) if fused else (update, layers[i], slice(None), slice(None)))
    for update, layer, ranks, rows in pairs:
        layer.lora_A.default.weight.data[ranks] = update.A.data
        layer.lora_B.default.weight.data[rows, ranks] = update.B.data

    batch = batch_for(ours)
    equal(logits(ours, batch), logits(theirs, batch))
    ours.peftlab.loss(ours, batch).backward()
    theirs(**batch).loss.backward()
    for update, layer, ranks, rows in pairs:
        equal(update.A.grad, layer.lora_A.default.weight.grad[ranks])
        equal(update.B.grad, layer.lora_B.default.weight.grad[rows, ranks])
