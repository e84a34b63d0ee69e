"""One forward pass of any kind of head, reduced to a loss and the logits that it came from."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

Batch = dict[str, Tensor]
IGNORE = -100


class Outputs(NamedTuple):
    loss: Tensor
    all_logits: Tensor
    scored: Tensor | None = None  # which positions of `all_logits` have a target, if not all

    @property
    def logits(self) -> Tensor:
        """(examples, classes), or (target tokens, vocabulary). Selecting makes the CPU wait for a GPU."""
        return self.all_logits if self.scored is None else self.all_logits[self.scored]


def logits_of(model: Any, batch: Batch) -> Tensor:
    """The head's logits. Multiple choice, (B, choices, T), is scored one choice at a time."""
    inputs = {name: value for name, value in batch.items() if name != "labels"}
    if "gaps" in inputs:  # the vocabulary is the widest product by far, so only the gap's position gets it
        gaps, words = inputs.pop("gaps"), inputs.pop("label_words")
        states = model.base_model(**inputs).last_hidden_state[torch.arange(len(gaps), device=gaps.device), gaps]
        return (model.cls if hasattr(model, "cls") else model.lm_head)(states)[:, words]
    choices = batch["input_ids"].shape[1] if batch["input_ids"].ndim == 3 else None
    if choices and not type(model).__name__.endswith("ForMultipleChoice"):
        inputs = {name: value.flatten(0, 1) for name, value in inputs.items()}
    logits = model(**inputs, use_cache=False).logits
    return logits.view(-1, choices) if choices else logits


def forward(model: Any, batch: Batch) -> Outputs:
    """With `smoothing` ε in the batch, the target is (1 − ε) on the label and ε spread over all classes."""
    outputs = _plain(model, {name: value for name, value in batch.items() if name != "smoothing"})
    if "smoothing" not in batch:
        return outputs
    uniform = -outputs.logits.float().log_softmax(-1).mean()
    return outputs._replace(loss=(1 - batch["smoothing"]) * outputs.loss + batch["smoothing"] * uniform)


def _plain(model: Any, batch: Batch) -> Outputs:
    labels = batch["labels"]
    if "gaps" in batch or ("input_ids" in batch and batch["input_ids"].ndim == 3):
        logits = logits_of(model, batch)
        return Outputs(F.cross_entropy(logits.float(), labels), logits)

    if model.config.model_type == "gpt2" and model.get_output_embeddings() is not None:
        # The vocabulary is the widest product by far, so only positions that predict a target get it.
        inputs = {name: value for name, value in batch.items() if name != "labels"}
        states = model.base_model(**inputs, use_cache=False).last_hidden_state
        scored = labels[:, 1:] != IGNORE
        logits = model.get_output_embeddings()(states[:, :-1][scored])
        return Outputs(F.cross_entropy(logits.float(), labels[:, 1:][scored]), logits)

    output = model(**batch, use_cache=False)
    return Outputs(output.loss, output.logits, labels != IGNORE if output.logits.ndim == 3 else None)
