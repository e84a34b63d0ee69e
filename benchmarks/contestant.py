"""One library training one method, in a process of its own. It is sent the names of batches, a line at a time.

It takes a step on each batch of a line, or as "peftlab-at-once" one step of as many runs. Each answer is a line of
JSON: the seconds that this took, and the process's peak memory so far.
"""

import json
import resource
import sys
import time
import warnings
from collections import defaultdict

import torch
from safetensors.torch import load_file
from torch.nn.utils.rnn import pad_sequence

library, method, backbone, precision, device, batch_file, *runs_at_once = sys.argv[1:]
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
    if name == "decoder":  # LoRA on all the matrices of a language model
        return transformers.AutoModelForCausalLM.from_pretrained(backbone, dtype=torch.float32)
    if name == "compacter":
        return transformers.AutoModelForSeq2SeqLM.from_pretrained(backbone)
    return transformers.AutoModelForSequenceClassification.from_pretrained(backbone, num_labels=2)


def peftlab_model(fast=True):
    import peftlab
    from peftlab.methods.fusion_pool import PoolAdapter

    if name == "decoder":
        return peftlab.attach(stock_model(), "lora", targets="all-linear")
    options = {"adapters": [PoolAdapter(name=n, bottleneck=48) for n in names]} if names else {}
    return peftlab.attach(stock_model(), name, fast=fast, **options)


def peftlab_step():
    from peftlab.training.device import Hardware
    from peftlab.training.recipe import Recipe
    from peftlab.training.stepper import Stepper

    model, hardware = peftlab_model(), Hardware(torch.device(device), precision)
    hardware.place(model)
    stepper = Stepper(model.train(), Recipe(lr=1e-5), hardware, steps=1000)
    return lambda batch: stepper.step([batch])


def at_once_step():
    from peftlab.speed.at_once.stacked import StackedModels
    from peftlab.speed.at_once.stepper import StackedStepper
    from peftlab.training.device import Hardware
    from peftlab.training.recipe import Recipe

    runs = list(range(int(runs_at_once[0])))
    models, states = [peftlab_model() for _ in runs], [torch.manual_seed(seed).get_state() for seed in runs]
    stacked = StackedModels(peftlab_model(fast=False), models, states, Hardware(torch.device(device), precision))
    stepper = StackedStepper(stacked, [Recipe(lr=1e-5)] * len(runs), steps=1000)
    return lambda batch: stepper.step([(runs, batch)])


def joined(batches):
    """One batch, padded to the longest row of them all. BERT pads with zeros."""
    rows = {key: [row for batch in batches for row in batch[key]] for key in batches[0]}
    return {key: pad_sequence(own, batch_first=True) if own[0].ndim else torch.stack(own) for key, own in rows.items()}


def peft_model():
    import peft

    task, targets = ("CAUSAL_LM", "all-linear") if name == "decoder" else ("SEQ_CLS", ["query", "value"])
    config = peft.LoraConfig(task_type=task, r=8, lora_alpha=16, target_modules=targets)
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

    return step


def peak_mb():
    if device == "cuda":
        return torch.cuda.max_memory_allocated() / 2**20
    if sys.platform == "linux":  # ru_maxrss would start from the parent's size
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


step = {"peftlab": peftlab_step, "peftlab-at-once": at_once_step}.get(library, peer_step)()
wait_for_device = torch.cuda.synchronize if device == "cuda" else lambda: None
by_batch = defaultdict(dict)
for path, tensor in load_file(batch_file, device=device).items():
    batch_name, _, key = path.rpartition("/")
    by_batch[batch_name][key] = tensor
print("{}", file=answers, flush=True)
for line in sys.stdin:
    batches = [by_batch[batch_name] for batch_name in line.split()]
    batches = [joined(batches)] if library == "peftlab-at-once" else batches
    wait_for_device()
    started = time.perf_counter()
    for batch in batches:
        step(batch)
    wait_for_device()
    print(json.dumps({"seconds": time.perf_counter() - started, "peak_mb": peak_mb()}), file=answers, flush=True)
