"""Runs where `adapters` is installed: loads each export as its README says, and saves a Pfeiffer adapter of its own."""

import re
import sys
from pathlib import Path

import adapters
import torch
import transformers
from safetensors.torch import load_file, save_file

root, backbone = Path(sys.argv[1]), sys.argv[2]
for folder in root.glob("*/export"):
    code = re.search(r"```python\n.*?\n(.*?)```", (folder / "README.md").read_text("utf-8"), re.S)[1]
    scope = {"folder": str(folder)}
    exec(code, scope)
    logits = scope["model"](**load_file(folder.parent / "batch")).logits
    save_file({"logits": logits.detach().contiguous()}, folder.parent / "logits")

model = transformers.AutoModel.from_pretrained(backbone)
adapters.init(model)
for name, config in {"pfeiffer": adapters.SeqBnConfig, "houlsby": adapters.DoubleSeqBnConfig}.items():
    model.add_adapter(name, config(reduction_factor=4))
    for key, p in model.named_parameters():
        if f".{name}." in key:
            p.data.normal_(std=0.3)
    model.save_adapter(str(root / name), name, use_safetensors=True)
model.save_adapter(str(root / "pickled"), "pfeiffer")
model.set_active_adapters("pfeiffer")
ids = torch.arange(5, 11)[None]
save_file({"ids": ids, "states": model.eval()(ids).last_hidden_state.detach()}, root / "expected")
