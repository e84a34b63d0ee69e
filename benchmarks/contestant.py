"""One library training one method, in a process of its own. speed.py sends it a batch number a line.

Each answer is a line of JSON: the step's seconds, and the process's peak memory so far.
"""

import json
import resource
import sys
import time
import warnings

import torch
from safetensors.torch import load_file

library, method, backbone, precision, device, batch_file = sys.argv[1:]
answers, sys.stdout = sys.stdout, sys.stderr  # the libraries print too
name, _, pool = method.partition("-")  # "fusion-16" fuses 16 adapters
warnings.simplefilter("ignore", FutureWarning)
# It builds a kernel for each new length. peftlab never uses it, and the peers should not pay for it either.
torch.backends.cuda.enable_cudnn_sdp(False)
names = [f"a{n}" for n in range(int(pool or 0))]


def stock_model():
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if name == "compacter":
        return transformers.AutoModelForSeq2SeqLM.from_pretrained(backbone)
    return transformers.AutoModelForSequenceClassification.from_pretrained(backbone, num_labels=2)


def peftlab_step():
    import peftlab
    from peftlab.methods.pool import PoolAdapter
    from peftlab.training.device import Hardware
    from peftlab.training.recipe import Recipe
    from peftlab.training.stepper import Stepper

    options = {"adapters": [PoolAdapter(name=n, bottleneck=48) for n in names]} if names else {}
    model = peftlab.attach(stock_model(), name, fast=library == "peftlab", **options)
    hardware = Hardware(torch.device(device), precision)
    hardware.place(model)
    stepper = Stepper(model.train(), Recipe(lr=1e-5), hardware, steps=1000)
    return lambda batch: stepper.step([batch]).item()


def peft_model():
    import peft

    config = peft.LoraConfig(task_type="SEQ_CLS", r=8, lora_alpha=16, target_modules=["query", "value"])
    return peft.get_peft_model(stock_model(), config)


def adapters_model():
    import adapters

    model = stock_model()
    adapters.init(model)
    if names:
        for n in names:
            model.add_adapter(n, adapters.SeqBnConfig())
        model.add_adapter_fusion(adapters.Fuse(*names))
        model.train_adapter_fusion(adapters.Fuse(*names))
        return model
    configs = {
        "pfeiffer": adapters.SeqBnConfig(),
        "lora": adapters.LoRAConfig(r=8, alpha=16),
        "unipelt": adapters.UniPELTConfig(),
        "compacter": adapters.CompacterConfig(reduction_factor=21),  # a bottleneck of 24 on t5-small
    }
    model.add_adapter("a", configs[name])
    model.train_adapter("a")
    if name == "compacter":
        model.lm_head.requires_grad_(False)  # the paper freezes it, and training it would slow the peer
    return model


def peer_step():
    model = (peft_model() if library == "peft" else adapters_model()).to(device).train()
    trained = [p for p in model.parameters() if p.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=1e-5, fused=True)
    dtype = {"bf16": torch.bfloat16, "fp16": torch.float16}.get(precision)
    scaler = torch.amp.GradScaler("cuda", enabled=precision == "fp16")

    def step(batch):
        with torch.autocast(device, dtype, enabled=dtype is not None):
            loss = model(**batch).loss
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return loss.item()

    return step


def peak_mb():
    if device == "cuda":
        return torch.cuda.max_memory_allocated() / 2**20
    if sys.platform == "linux":  # ru_maxrss would start from the parent's size
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


step = peftlab_step() if library.startswith("peftlab") else peer_step()
tensors = load_file(batch_file, device=device)
print("{}", file=answers, flush=True)
for line in sys.stdin:
    prefix = line.strip() + "/"
    batch = {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
    started = time.perf_counter()
    step(batch)
    if device == "cuda":
        torch.cuda.synchronize()
    print(json.dumps({"seconds": time.perf_counter() - started, "peak_mb": peak_mb()}), file=answers, flush=True)
