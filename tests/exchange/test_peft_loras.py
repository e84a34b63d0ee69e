"""LoRA on any matrices, rank-stabilised LoRA and DoRA equal `peft`'s, and go to it and come from it."""

import json

import peft
import pytest
import torch
from tiny import QUICK, batch_for, close, differ, gradients, logits, randomise, stock
from transformers import AutoModelForCausalLM

import peftlab
from peftlab import PeftlabError

VARIANTS = [{}, {"use_rslora": True}, {"use_dora": True}]
pytestmark = pytest.mark.filterwarnings("ignore:fan_in_fan_out", "ignore:Could not find a config")


def saved_by_peft(family, folder, **options):
    task = "SEQ_CLS" if stock(family).get_output_embeddings() is None else None
    config = peft.LoraConfig(**{"r": 4, "lora_alpha": 6, "target_modules": "all-linear", "task_type": task} | options)
    theirs = randomise(peft.get_peft_model(stock(family), config)).eval()
    theirs.save_pretrained(folder, save_embedding_layers=False)
    return theirs


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("family", ["llama", "qwen2", "bert", "gpt2", "t5"])
def test_counts_logits_gradients_and_merged_weights_equal_pefts(family, variant, tmp_path):
    theirs = saved_by_peft(family, tmp_path, **variant)
    ours = peftlab.from_peft(tmp_path, stock(family))
    method, options = "dora" if "use_dora" in variant else "lora", {"rslora": "use_rslora" in variant}
    fresh = peftlab.attach(stock(family), method, rank=4, targets="all-linear", **options)
    in_peft = {name: p for name, p in theirs.named_parameters() if "lora_" in name}
    assert sum(p.numel() for p in fresh.peftlab.parameters()) == sum(p.numel() for p in in_peft.values())
    close(logits(ours), logits(theirs, batch_for(ours)), 1e-4)

    theirs(**batch_for(ours)).loss.backward()
    found = [g.norm() for name, g in gradients(ours).items() if name.startswith("peftlab.")]
    close(torch.stack(found).sort().values, torch.stack([p.grad.norm() for p in in_peft.values()]).sort().values, 1e-3)

    merged = peftlab.merge(ours).state_dict()
    for name, expected in theirs.merge_and_unload().state_dict().items():
        close(merged[name], expected, 1e-5)


def test_layers_with_other_ranks_or_none_are_imported_too(tmp_path):
    patterns = {"rank_pattern": {"v_proj": 2}, "alpha_pattern": {"down_proj": 20}, "layers_to_transform": [1]}
    theirs = saved_by_peft("llama", tmp_path, target_modules=["q_proj", "v_proj", "down_proj"], **patterns)
    ours = peftlab.from_peft(tmp_path, stock("llama"))
    assert ours.peftlab.config.targets == "query+value+down"
    close(logits(ours), logits(theirs, batch_for(ours)))
    with peftlab.intervene(ours, mute="lora", layers=1):  # peft left that layer out.
        close(logits(ours), logits(theirs, batch_for(ours)))
    with peftlab.intervene(ours, scale=0):
        close(logits(ours), logits(stock("llama")))


def test_a_muted_dora_is_the_backbone(tmp_path):
    saved_by_peft("llama", tmp_path, use_dora=True)
    ours = peftlab.from_peft(tmp_path, stock("llama"))
    assert differ(logits(ours), logits(stock("llama")))
    with peftlab.intervene(ours, mute="lora"):
        close(logits(ours), logits(stock("llama")))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"peft_type": "IA3"}, "Only LORA"),
        ({"init_lora_weights": "pissa"}, "init_lora"),
        ({"lora_bias": True}, "lora_bias"),
    ],
)
def test_what_cannot_be_imported_is_refused(tmp_path, change, words):
    saved_by_peft("llama", tmp_path)
    path = tmp_path / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(PeftlabError, match=words):
        peftlab.from_peft(tmp_path, stock("llama"))


def test_an_adapter_for_another_model_is_refused_and_leaves_the_model_as_it_was(tmp_path):
    saved_by_peft("llama", tmp_path)
    model = stock("gpt2")
    expected = logits(model)
    with pytest.raises(PeftlabError, match="no matrix of this model"):
        peftlab.from_peft(tmp_path, model)
    close(logits(model), expected)


@pytest.mark.parametrize(
    ("family", "method", "options"),
    [
        ("llama", "dora", {"targets": "all-linear"}),
        ("llama", "lora", {"targets": ["o_proj", "up"], "rslora": True}),
        ("gpt2", "dora", {"targets": "query,value,down", "rslora": True}),
    ],
)
def test_an_export_gives_our_logits_in_peft_and_comes_back(backbones, tmp_path, family, method, options):
    run = peftlab.train(method, "toy-describe", backbone=backbones[family], precision="fp32", **QUICK, **options)
    randomise(run.model)
    peftlab.export(run, "peft", tmp_path / "out")
    theirs = peft.PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(backbones[family]), tmp_path / "out")
    close(logits(theirs, batch_for(run.model)), logits(run.model), 1e-4)
    close(logits(peftlab.from_peft(tmp_path / "out")), logits(run.model), 1e-4)


def test_targets_have_one_spelling_and_an_absent_one_is_refused():
    spellings = [["value", "query"], "q_proj,v_proj", "query+value"]
    assert {peftlab.LoRAConfig(targets=targets).targets for targets in spellings} == {"query+value"}
    with pytest.raises(PeftlabError, match="BERT has no 'gate' matrix"):
        peftlab.attach(stock("bert"), "lora", targets=["gate"])
    with pytest.raises(PeftlabError, match="Give 'all-linear', or some of"):
        peftlab.LoRAConfig(targets="everything")
