"""What every export needs: the task head in the user's units, files, and a way to refuse."""

import json
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from torch import Tensor

from peftlab.errors import PeftlabError
from peftlab.training.run import Run


def refusal(run: Run, library: str, reason: str) -> PeftlabError:
    return PeftlabError(f"Cannot export this {run.record.settings['method']} run to {library}: {reason}.")


def head_of(run: Run, library: str) -> dict[str, Tensor]:
    """The head's tensors. A value that was rescaled for training comes out of them in the user's own units."""
    head, info = {name: p.detach().clone() for name, p in run.model.peftlab.backbone.head.items()}, run.info
    if (info.origin, info.unit) != (0, 1):
        last = next((name for name, p in head.items() if name.endswith(".bias") and p.numel() == 1), None)
        if last is None:
            raise refusal(run, library, "its numbers are rescaled, and it has no output bias to undo that. Use BERT")
        head[last] = info.origin + info.unit * head[last]
        head[last.removesuffix("bias") + "weight"] *= info.unit
    return head


def label_names(run: Run) -> dict[int, str]:
    """A name for each of the head's outputs. A value, or a choice's score, is one output."""
    if run.codec.outputs is None:
        return {}
    return dict(enumerate(run.info.labels if run.info.kind == "classification" else ["value"]))


def loading_line(run: Run) -> str:
    """Python that loads the backbone under the right kind of head."""
    loader = "AutoModelForSeq2SeqLM" if run.model.config.is_encoder_decoder else "AutoModelForCausalLM"
    arguments = [repr(run.model.peftlab.backbone.name)]
    if run.codec.outputs is not None:
        loader = "AutoModelForSequenceClassification"
        arguments += [f"id2label={label_names(run)!r}", f"pad_token_id={run.model.config.pad_token_id}"]
        arguments += ["ignore_mismatched_sizes=True"]
    return f"model = transformers.{loader}.from_pretrained(\n    {', '.join(arguments)}\n)"


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=1), encoding="utf-8")


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    save_file({name: tensor.detach().clone().contiguous() for name, tensor in tensors.items()}, path, {"format": "pt"})
