"""AdaMix: GLUE (Tables 1, 2 and 7), ablations (Tables 8 to 11), generation (Tables 3 to 5) and few-shot (Table 6)."""

from typing import Any

from peftlab.studies.job import Arms, Job
from peftlab.studies.scales import BERT, MINILM, Scale

ROBERTA, ROBERTA_LARGE = "FacebookAI/roberta-base", "FacebookAI/roberta-large"
SMALL_GPT2, GPT2_MEDIUM = "distilbert/distilgpt2", "openai-community/gpt2-medium"
AS_MERGED = {"position": "before_dropout", "activation": "gelu"}  # the adapter that AdaMix leaves

MAIN: Arms = {
    "Head only": ("head", {}),
    "Full fine-tuning": ("full", {}),
    "Adapter": ("pfeiffer", {}),
    "AdaMix": ("adamix", {"probes": ("routes",)}),
    "AdaMix, one expert": ("adamix", {"experts": 1}),  # two passes but no mixture: which of them helps?
}
UNDONE: Arms = {
    "AdaMix, no consistency": ("adamix", {"consistency": 0}),
    "AdaMix, no sharing": ("adamix", {"share": "none"}),
}
ABLATIONS: Arms = {
    "AdaMix": ("adamix", {"probes": ("routes", "routes-course", "landscape")}),
    "AdaMix, no consistency": ("adamix", {"consistency": 0, "probes": ("routes", "landscape")}),
    "Adapter": ("pfeiffer", AS_MERGED | {"probes": ("landscape-apart",)}),
    "AdaMix, one expert": MAIN["AdaMix, one expert"],
    "AdaMix, no sharing": UNDONE["AdaMix, no sharing"],
    "AdaMix, sharing down": ("adamix", {"share": "down"}),
    **{f"AdaMix, experts={M}": ("adamix", {"experts": M}) for M in (2, 8)},
}
GLUE = {"reference": ("sst2", "cola", "stsb"), "paper": ("mnli", "qnli", "sst2", "qqp", "mrpc", "cola", "rte", "stsb")}

# The last step is scored. Batches are small because a mixture needs steps: in 126 it learned nothing of CoLA.
REFERENCE = {"train_size": 1000, "batch_size": 8, "evaluations": 1, "validation_size": 32, "test_size": 500}
EPOCHS = {"sst2": 2, "cola": 3, "stsb": 1}
ON_MINILM = {"train_size": 1000, "epochs": 4, "evaluations": 4, "validation_size": 200, "test_size": 872}
# Those that validated best for BERT-base in the trials of UniPELT. AdaMix takes the adapter's.
RATES = {"head": 1e-2, "full": 2e-5, "pfeiffer": 1e-3, "adamix": 1e-3}
# The authors' scripts for MNLI, the only ones that they released.
PUBLISHED = {"patience": None, "batch_size": 64, "warmup": 0.06, "weight_decay": 0.1}
PUBLISHED_ON = {
    BERT: {"lr": 4e-4, "epochs": 40, "evaluations": 40, "bottleneck": 48},
    ROBERTA_LARGE: {"lr": 3e-4, "epochs": 20, "evaluations": 20, "bottleneck": 16},
}


def _glue(scale: Scale, backbone: str, arms: Arms, task: str) -> list[Job]:
    grid = []
    for label, (method, options) in arms.items():
        settings, adapter = scale.settings(method, backbone), method in ("adamix", "pfeiffer")
        if scale.name == "reference":
            settings |= ON_MINILM if backbone == MINILM else REFERENCE | {"lr": RATES[method], "epochs": EPOCHS[task]}
            if (task, method) == ("cola", "pfeiffer"):  # at 1e-3 its training loss never fell
                settings["lr"] = PUBLISHED_ON[BERT]["lr"]
        if scale.name == "paper" and adapter:
            settings |= PUBLISHED | PUBLISHED_ON[backbone]
        if scale.name in GLUE and method == "pfeiffer":
            settings |= AS_MERGED
        settings |= options
        if task == "stsb":  # one number is no distribution: it has no routes to compare, and no consistency loss
            settings.pop("probes", None)
            if settings.get("experts") == 1:
                continue
        label += " (RoBERTa)" * (backbone == ROBERTA_LARGE and arms is MAIN)
        grid += [Job(method, scale.task(task), label=label, seed=seed, **settings) for seed in range(scale.seeds)]
    return grid


def jobs(scale: Scale) -> list[Job]:
    backbones = list(PUBLISHED_ON) if scale.name == "paper" else [scale.backbone]
    tasks = GLUE.get(scale.name, ("sst2",))
    arms = MAIN if scale.name in GLUE else MAIN | UNDONE
    return [job for backbone in backbones for task in tasks for job in _glue(scale, backbone, arms, task)]


def ablations(scale: Scale) -> list[Job]:
    """Each of AdaMix's choices undone, and its size varied. The reference runs are on MiniLM."""
    paper = scale.name == "paper"
    backbone = ROBERTA_LARGE if paper else MINILM if scale.name == "reference" else scale.backbone
    widths = (8, 32, 48) if paper else (12, 192)
    arms = ABLATIONS | {f"AdaMix, bottleneck={m}": ("adamix", {"bottleneck": m}) for m in widths}
    tasks = ("mnli", "qnli", "sst2", "mrpc", "rte") if paper else ("sst2",)
    return [job for task in tasks for job in _glue(scale, backbone, arms, task)]


LORA = {"rank": 4, "alpha": 32, "dropout": 0.1}
MIXED = {"experts": 8, "consistency": 100}
WRITERS: Arms = {
    "LoRA": ("lora", LORA),
    "AdaMix (LoRA)": ("adamix-lora", LORA | MIXED),
    "AdaMix": ("adamix", {"bottleneck": 8} | MIXED),
}
WRITING = {"batch_size": 8, "label_smoothing": 0.1, "weight_decay": 0.01, "backbone_dropout": False, "clip": None,
           "evaluations": 1, "length_penalty": 0.8, "no_repeat": 4}  # fmt: skip


def generation(scale: Scale) -> list[Job]:
    """The authors' recipe, scored at its last step. Below `paper` it is cut short, on DistilGPT2 and E2E."""
    grid = []
    for task in ("e2e", "webnlg", "dart") if scale.name == "paper" else ("e2e",):
        for label, (method, options) in WRITERS.items():
            settings: dict[str, Any] = WRITING | options
            if scale.name == "paper":
                epochs = 25 if task == "webnlg" else 5 if (task, method) == ("e2e", "lora") else 20
                settings |= {"backbone": GPT2_MEDIUM, "lr": 2e-4, "epochs": epochs, "beams": 10, "max_length": 448}
                settings |= {"test_size": None, "warmup": 0.02}
                settings |= {"label_smoothing": 0.0, "weight_decay": 0.0} if task == "dart" else {}
                settings |= {"dropout": 0.0} if task == "dart" and "lora" in method else {}
            else:
                steps, inputs = {"smoke": (4, 4), "quick": (40, 24)}.get(scale.name, (160, 200))
                settings |= {"backbone": SMALL_GPT2, "lr": 3e-3, "max_steps": steps, "train_limit": 4000, "beams": 2}
                settings |= {"test_size": inputs, "validation_size": 1}
                settings |= {"consistency": 1} if method != "lora" else {}  # at this rate, 100 swamps the task
            seeds = 1 if scale.name == "paper" else scale.seeds
            grid += [Job(method, scale.task(task), label=label, seed=seed, **settings) for seed in range(seeds)]
    return grid


FEW_SHOT: Arms = {
    "Untuned": ("bitfit", {"lr": 0.0, "max_steps": 1}),  # one step at a rate of zero changes nothing
    "Full fine-tuning": ("full", {"lr": 1e-5}),
    "Adapter": ("pfeiffer", AS_MERGED | {"lr": 4e-4}),
    "AdaMix": ("adamix", {"lr": 4e-4}),
}


def few_shot(scale: Scale) -> list[Job]:
    """30 examples and a gap to fill. A seed is a split, and the last step is scored: there are no rows to choose on."""
    paper = scale.name == "paper"
    tasks = {"paper": ("mnli", "rte", "qqp", "sst2"), "reference": ("sst2", "mnli")}.get(scale.name, ("sst2",))
    sizes: dict[str, Any] = {"train_size": 30, "validation_size": 1, "evaluations": 1, "batch_size": 4}
    # In 6 epochs AdaMix has not yet fitted its thirty rows.
    epochs, rows = {"smoke": (1, 16), "reference": (20, 400), "paper": (50, None)}.get(scale.name, (6, 200))
    sizes |= {"backbone": ROBERTA_LARGE if paper else ROBERTA, "epochs": epochs, "test_size": rows}
    splits = 5 if scale.name in GLUE else scale.seeds
    return [
        Job(method, scale.task(task), label=label, seed=seed, template=task, **sizes | options)
        for task in tasks
        for label, (method, options) in FEW_SHOT.items()
        for seed in range(1 if label == "Untuned" else splits)
    ]
