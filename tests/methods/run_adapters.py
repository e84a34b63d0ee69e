"""Runs where `adapters` is installed: saves its weights, logits and gradients for each case."""

import sys
from pathlib import Path

import adapters
import torch
import transformers
from safetensors.torch import load_file, save_file

folder = Path(sys.argv[1])
PREFIX = adapters.PrefixTuningConfig(prefix_length=3, bottleneck_size=12)
PFEIFFER = adapters.SeqBnConfig(reduction_factor=2)
CONFIGS = {
    "pfeiffer": PFEIFFER,
    "houlsby": adapters.DoubleSeqBnConfig(reduction_factor=2),
    "compacter": adapters.CompacterConfig(reduction_factor=2, phm_dim=4),
    "compacter++": adapters.CompacterPlusPlusConfig(reduction_factor=2, phm_dim=4),
    "prefix": PREFIX,
    "lora": adapters.LoRAConfig(r=8, alpha=16),
    "unipelt": adapters.UniPELTConfig(prefix_tuning=PREFIX, adapter=PFEIFFER),
}

for case in sys.argv[2:]:
    family, method = case.split(":")
    t5 = family == "t5"
    loader = transformers.AutoModelForSeq2SeqLM if t5 else transformers.AutoModelForSequenceClassification
    model = loader.from_pretrained(folder / family, attn_implementation="eager")
    stock = {name for name, _ in model.named_parameters()}
    adapters.init(model)
    if method == "fusion":
        for name, factor in {"a": 4, "b": 2}.items():
            model.add_adapter(name, adapters.SeqBnConfig(reduction_factor=factor))
        model.add_adapter_fusion(adapters.Fuse("a", "b"), set_active=True)
    else:
        model.add_adapter("a", CONFIGS[method], set_active=True)
    torch.manual_seed(0)
    added = {name: p for name, p in model.named_parameters() if name not in stock}
    for p in added.values():
        p.data.normal_(std=0.2)
    output = model.eval()(**load_file(folder / f"{family}-{'unpadded' if method == 'unipelt' else 'padded'}"))
    output.loss.backward()
    tensors = {"logits": output.logits.detach()}
    tensors |= {f"weight/{name}": p.detach() for name, p in added.items()}
    tensors |= {f"gradient/{name}": p.grad for name, p in added.items()}
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, folder / f"{family}-{method}")
