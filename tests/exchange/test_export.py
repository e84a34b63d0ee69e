"""Each export loads in the real library as its README says, and gives our logits within 1e-5 in fp32."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tiny import QUICK, differ, randomise

import peftlab
from peftlab import PeftlabError

ADAPTERS = Path(sys.prefix) / "adapters"
PRICES = pd.DataFrame(
    {"text": [f"a house with {n} rooms" for n in range(40)], "price": [2.5 + n * n / 400 for n in range(40)]}
)
TASKS = {"classes": "toy-tickets", "prices": PRICES, "writing": "toy-describe"}


def trained(backbones, case, **options):
    family, method, task = case.split(":")
    run = peftlab.train(
        method, TASKS[task], backbone=backbones[family], precision="fp32", **QUICK | {"test_size": 3} | options
    )
    randomise(run.model)
    return run


def batch_and_logits(run):
    batch = run.codec.collate(run.codec.encode(run.task.test), torch.device("cpu"))
    if not run.model.config.is_encoder_decoder:
        del batch["labels"]
    with torch.no_grad():
        return batch, run.info.from_model(run.model.eval()(**batch, use_cache=True).logits)


def equal(found, expected, batch):
    real = batch["attention_mask"].bool() if expected.shape[:-1] == batch["attention_mask"].shape else ...
    torch.testing.assert_close(found[real], expected[real], atol=1e-5, rtol=0)


def follow_readme(folder):
    scope = {"folder": str(folder)}
    exec(re.search(r"```python\n.*?\n(.*?)```", (folder / "README.md").read_text("utf-8"), re.S)[1], scope)
    return scope


LORAS = [
    f"{family}:{method}:classes" for family in ("bert", "roberta", "gpt2", "t5") for method in ("lora", "adamix-lora")
]


@pytest.mark.parametrize("to", ["peft", "transformers"])
@pytest.mark.parametrize("case", [*LORAS, "bert:lora:prices", "roberta:lora:prices", "gpt2:lora:writing"])
def test_lora(backbones, tmp_path, case, to):
    run = trained(backbones, case, rank=3, alpha=5, targets="query+key" if "adamix" in case else "query+value")
    batch, expected = batch_and_logits(run)
    scope = follow_readme(peftlab.export(run, to, tmp_path / "out"))
    equal(scope["model"](**batch).logits, expected, batch)
    if to == "transformers" and run.codec.outputs:
        texts = run.task.test.iloc[:, 0].tolist()
        found = [row["label" if run.info.labels else "score"] for row in scope["pipe"](texts)]
        assert found == (run.predict(texts) if run.info.labels else pytest.approx(run.predict(texts), abs=1e-4))


def test_a_new_pooler_goes_with_the_head(backbones, tmp_path):
    transformers.BertModel.from_pretrained(backbones["bert"], add_pooling_layer=False).save_pretrained(tmp_path / "b")
    transformers.AutoTokenizer.from_pretrained(backbones["bert"]).save_pretrained(tmp_path / "b")
    run = trained({"bert": tmp_path / "b"}, "bert:lora:classes")
    batch, expected = batch_and_logits(run)
    equal(follow_readme(peftlab.export(run, "peft", tmp_path / "out"))["model"](**batch).logits, expected, batch)
    with pytest.raises(PeftlabError, match="without a pooler"):
        peftlab.export(trained({"bert": tmp_path / "b"}, "bert:pfeiffer:classes"), "adapters", tmp_path / "other")


BOTTLENECKS = {
    **{
        f"{f}:{m}:classes": {"bottleneck": 6}
        for f in ("bert", "roberta", "gpt2", "t5")
        for m in ("houlsby", "pfeiffer", "adamix")
    },
    "bert:pfeiffer:prices": {"sites": "attention", "activation": "gelu_tanh"},
    "roberta:houlsby:prices": {"position": "after_residual", "bottleneck": 4},
}


@pytest.fixture(scope="module")
def theirs(backbones, tmp_path_factory):
    if not ADAPTERS.is_dir() and not os.environ.get("CI"):
        pytest.skip("`make setup` installs the adapters library")
    root, ours = tmp_path_factory.mktemp("exports"), {}
    for i, (case, options) in enumerate(BOTTLENECKS.items()):
        run = trained(backbones, case, **options)
        ours[case] = root / str(i), *batch_and_logits(run)
        peftlab.export(run, "adapters", root / str(i) / "export")
        save_file({name: x.contiguous() for name, x in ours[case][1].items()}, root / str(i) / "batch")
    script, env = Path(__file__).parent / "load_exports.py", os.environ | {"PYTHONPATH": str(ADAPTERS)}
    subprocess.run([sys.executable, script, root, backbones["bert"]], env=env, check=True)
    return root, ours


@pytest.mark.parametrize("case", BOTTLENECKS)
def test_adapters(theirs, case):
    folder, batch, expected = theirs[1][case]
    equal(load_file(folder / "logits")["logits"], expected, batch)


def test_their_pfeiffer_adapter_is_fused(theirs, backbones, tmp_path):
    root, saved = theirs[0], load_file(theirs[0] / "expected")
    model = transformers.AutoModel.from_pretrained(backbones["bert"])
    assert differ(model(saved["ids"]).last_hidden_state, saved["states"])
    peftlab.attach(model, "fusion", adapters=[root / "pfeiffer"])
    for layer in peftlab.parts(model, "fusion"):  # then fusing one adapter is that adapter
        layer.V.data = torch.eye(16)
    torch.testing.assert_close(model(saved["ids"]).last_hidden_state, saved["states"], atol=1e-5, rtol=0)

    run = trained(
        backbones, "bert:fusion:classes", adapters=[root / "pfeiffer", trained(backbones, "bert:pfeiffer:prices")]
    )
    run.save(tmp_path / "fused")
    assert peftlab.load(tmp_path / "fused").logits(["hi"]).equal(run.logits(["hi"]))


@pytest.mark.parametrize(
    ("name", "family", "message"),
    [
        ("houlsby", "bert", "mh_adapter"),
        ("pickled", "bert", "is a pickle"),
        ("pfeiffer", "roberta", "another backbone"),
    ],
)
def test_an_import_that_cannot_be_fused(theirs, backbones, name, family, message):
    with pytest.raises(PeftlabError, match=message):
        peftlab.attach(transformers.AutoModel.from_pretrained(backbones[family]), "fusion", adapters=[theirs[0] / name])


@pytest.mark.parametrize(
    ("case", "to", "message"),
    [
        ("bert:pfeiffer:classes", "peft", "only lora, dora and adamix-lora"),
        ("bert:lora:classes", "adapters", "LoRA goes to peft"),
        ("bert:compacter:classes", "adapters", "trained norms"),
        ("bert:prefix:classes", "transformers", "no matrix of the backbone can absorb"),
        ("t5:head:classes", "transformers", "no longer tied"),
        ("gpt2:lora:prices", "peft", "no output bias"),
        ("bert:lora:classes", "onnx", "Unknown library"),
    ],
)
def test_what_a_format_cannot_express_is_refused(backbones, tmp_path, case, to, message):
    with pytest.raises(PeftlabError, match=message):
        peftlab.export(trained(backbones, case), to, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_only_an_earlier_export_is_ever_replaced(backbones, tmp_path):
    trained(backbones, "bert:lora:classes").save(tmp_path / "run")
    out = peftlab.export(tmp_path / "run", "peft", tmp_path / "out")
    with pytest.raises(PeftlabError, match="already holds an export"):
        peftlab.export(tmp_path / "run", "peft", out)
    peftlab.export(tmp_path / "run", "transformers", out, overwrite=True)
    (out / "mine.txt").write_text("keep")
    for folder in (out, tmp_path / "run"):
        with pytest.raises(PeftlabError, match="not a peftlab export"):
            peftlab.export(tmp_path / "run", "peft", folder, overwrite=True)
