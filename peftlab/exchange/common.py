"""What every export needs: the task head in the user's units, file writers, and the error for an unsupported run."""

import copy
import json
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from torch import Tensor

from peftlab.errors import PeftlabError
from peftlab.training.codecs.replies import ReplyCodec
from peftlab.training.run import Run


def refusal(run: Run, library: str, reason: str) -> PeftlabError:
    return PeftlabError(f"Cannot export this {run.record.settings['method']} run to {library}: {reason}.")


def head_of(run: Run, library: str) -> dict[str, Tensor]:
    """Return the head's tensors. If regression targets were rescaled for training, these undo that rescaling."""
    head, info = {name: p.detach().clone() for name, p in run.model.peftlab.backbone.head.items()}, run.info
    if (info.origin, info.unit) != (0, 1):
        last = next((name for name, p in head.items() if name.endswith(".bias") and p.numel() == 1), None)
        if last is None:
            raise refusal(run, library, "its numbers are rescaled, and it has no output bias to undo that. Use BERT")
        head[last] = info.origin + info.unit * head[last]
        head[last.removesuffix("bias") + "weight"] *= info.unit
    return head


def label_names(run: Run) -> dict[int, str]:
    """Return a name for each of the head's outputs. A regression or multiple-choice head has one output."""
    if run.codec.outputs is None:
        return {}
    return dict(enumerate(run.info.labels if run.info.kind == "classification" else ["value"]))


def loading_code(run: Run) -> str:
    """Return Python code that loads the backbone with the right kind of head."""
    loader = "AutoModelForSeq2SeqLM" if run.model.config.is_encoder_decoder else "AutoModelForCausalLM"
    arguments = [repr(run.model.peftlab.backbone.name)]
    if run.codec.outputs is not None:
        loader = "AutoModelForSequenceClassification"
        arguments += [f"id2label={label_names(run)!r}", f"pad_token_id={run.model.config.pad_token_id}"]
        arguments += ["ignore_mismatched_sizes=True"]
    arguments += ['dtype="float32"']  # Newer models are otherwise loaded in the 16 bits that they are stored in.
    return f"model = transformers.{loader}.from_pretrained(\n    {', '.join(arguments)}\n)"


def write_chat_format(run: Run, folder: Path) -> str:
    """Save the tokenizer with the chat template that the replies were learned in, and return code that uses it."""
    codec = run.codec
    if not isinstance(codec, ReplyCodec):
        return ""
    tokenizer = copy.deepcopy(codec.tokenizer)
    tokenizer.chat_template = codec.template
    tokenizer.save_pretrained(folder)
    return f"""
tokenizer = transformers.AutoTokenizer.from_pretrained(folder)


def reply(prompt):
    chat = [{{"role": "user", "content": prompt}}]
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    how = {{"max_new_tokens": {codec.recipe.max_new_tokens}, "do_sample": False, "repetition_penalty": 1.0}}
    how |= {{"eos_token_id": {codec.stop_tokens}, "pad_token_id": {tokenizer.pad_token_id}}}
    tokens = model.generate(**inputs.to(model.device), **how)
    return tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()"""


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=1), encoding="utf-8")


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    save_file({name: tensor.detach().clone().contiguous() for name, tensor in tensors.items()}, path, {"format": "pt"})
