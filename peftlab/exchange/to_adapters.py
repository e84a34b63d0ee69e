"""Bottleneck adapters in the format of `adapters`."""

from pathlib import Path

from peftlab.exchange.common import head_of, label_names, loading_code, refusal, write_json, write_tensors
from peftlab.training.run import Run

NAME, VERSION = "task", "adapters.1.3.0"


def write(run: Run, folder: Path) -> str:
    """Write the run's adapters and head to `folder`, and return Python code that loads them."""
    model, method, head = run.model, run.model.peftlab, head_of(run, "adapters")
    options, family, d = method.config, model.config.model_type, method.backbone.width
    if getattr(options, "train_norms", False) or getattr(options, "train_output", False):
        raise refusal(run, "adapters", "that format has no place for the backbone's trained norms or output layer")
    if method.name not in ("houlsby", "pfeiffer"):
        raise refusal(run, "adapters", "only houlsby, pfeiffer and adamix go there. LoRA goes to peft")
    if not method.backbone.family.adapters_paths:
        raise refusal(run, "adapters", f"peftlab writes that format for no {method.backbone.family.name} model")
    if any("pooler." in name for name in head):
        raise refusal(run, "adapters", "its backbone came without a pooler, and that format cannot hold the new one")

    paths, tensors = {module: name for name, module in model.named_modules()}, {}
    for adapter in method.adapters:
        block = adapter.block
        site = next(site for site, sublayer in block.sublayers.items() if sublayer.delta is adapter)
        home = method.backbone.family.adapters_paths[site].format(last=2 if block.cross_attention else 1)
        for name, tensor in adapter.state_dict().items():
            theirs = name.replace("down.", "adapter_down.0.").replace("up.", "adapter_up.")
            tensors[f"{paths[block.module]}.{home}.adapters.{NAME}.{theirs}"] = tensor

    m = options.bottleneck
    config = {
        "mh_adapter": options.sites != "ffn",
        "output_adapter": options.sites != "attention",
        # `adapters` computes the bottleneck's width as d // reduction_factor, which must give m.
        "reduction_factor": d // m if d % m == 0 else d / (m + 0.5),
        "non_linearity": {"gelu_tanh": "gelu_new"}.get(options.activation, options.activation),
        # An adapter before the dropout and one after it compute the same in evaluation mode.
        "original_ln_before": options.position == "after_residual",
        "original_ln_after": True,
        "residual_before_ln": True,
    }
    about = {"model_type": family, "model_name": method.backbone.name, "hidden_size": d, "version": VERSION}
    about["model_class"] = type(model).__name__
    write_json(folder / "adapter_config.json", {"name": NAME, "config": config, **about})
    write_tensors(folder / "adapter.safetensors", tensors)
    if head:
        labels = {"num_labels": run.codec.outputs, "label2id": {name: n for n, name in label_names(run).items()}}
        write_json(folder / "head_config.json", {"name": None, "config": None, **labels, **about})
        write_tensors(folder / "model_head.safetensors", head)
    return (
        f"import adapters\nimport transformers\n\n{loading_code(run)}\nadapters.init(model)\n"
        "model.load_adapter(folder, set_active=True, use_safetensors=True)\nmodel.eval()"
    )
