"""One forward pass of a model with any kind of head, reduced to the task's loss and the logits behind it."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from peftlab.backbones.families import family_of
from peftlab.errors import PeftlabError

Batch = dict[str, Tensor]
IGNORE = -100  # A position with this label has no target, as in transformers.


class Outputs(NamedTuple):
    loss: Tensor
    all_logits: Tensor  # These are (examples, classes), (targets, vocabulary) or (examples, positions, vocabulary).
    scored: Tensor | None = None  # In the last case, this marks the positions that have a target.

    @property
    def logits(self) -> Tensor:
        """Return the logits as (examples, classes), or for written text as (targets, vocabulary)."""
        return self.all_logits if self.scored is None else self.all_logits[self.scored]


def forward(model: Any, batch: Batch) -> Outputs:
    """Run the model on a batch, and return the task's loss with the logits.

    If the batch has a `smoothing` ε, the target puts 1 − ε on the label and spreads ε evenly over all classes.
    If it has `weights`, the loss of each example is multiplied by its weight.
    """
    inputs = {name: value for name, value in batch.items() if name not in ("smoothing", "weights")}
    # Normally `task_loss` runs. Only `peftlab.Trainer` and speed/target_logits.py make the pass in their own way.
    outputs = model.peftlab_pass(inputs) if hasattr(model, "peftlab_pass") else task_loss(model, inputs)
    if "weights" in batch:
        log_p, epsilon = outputs.logits.float().log_softmax(-1), batch.get("smoothing", 0.0)
        losses = (1 - epsilon) * F.nll_loss(log_p, batch["labels"], reduction="none") - epsilon * log_p.mean(-1)
        return outputs._replace(loss=(batch["weights"] * losses).mean())
    if "smoothing" not in batch:
        return outputs
    uniform = mean_over_targets(-outputs.all_logits.float().log_softmax(-1).mean(-1), outputs.scored)
    return outputs._replace(loss=(1 - batch["smoothing"]) * outputs.loss + batch["smoothing"] * uniform)


def task_loss(model: Any, batch: Batch) -> Outputs:
    """Compute the task's loss: the cross-entropy for classes and for text, or the squared error for a number.

    A stock `transformers` head computes that itself when it is given `labels`. Two losses have no stock head, and
    are computed here: that of predicting a masked word which stands for the class, and that of choosing among texts.
    """
    has_choices = "input_ids" in batch and batch["input_ids"].ndim == 3
    if "labels" in batch and ("gaps" in batch or has_choices):
        logits = logits_of(model, batch)
        return Outputs(F.cross_entropy(logits.float(), batch["labels"]), logits)
    output = model(**batch, use_cache=False)
    return read_output(model, output, batch, output.get("loss"))


def logits_of(model: Any, batch: Batch) -> Tensor:
    """Return a classifier's logits. In multiple choice the input is (B, choices, T), and each choice gets one."""
    inputs = {name: value for name, value in batch.items() if name not in ("labels", "weights")}
    if "gaps" in inputs:  # A class's logit is that of its label word, at the position of the gap.
        gaps, words = inputs.pop("gaps"), inputs.pop("label_words")
        states = model.base_model(**inputs).last_hidden_state[torch.arange(len(gaps), device=gaps.device), gaps]
        for name in family_of(model.config).masked_lm_head:
            states = getattr(model, name)(states)
        return states[:, words]
    choices = batch["input_ids"].shape[1] if batch["input_ids"].ndim == 3 else None
    if choices and not type(model).__name__.endswith("ForMultipleChoice"):
        inputs = {name: value.flatten(0, 1) for name, value in inputs.items()}
    logits = model(**inputs, use_cache=False).logits
    return logits.view(-1, choices) if choices else logits


def read_output(model: Any, output: Any, batch: Batch, loss: Tensor | None) -> Outputs:
    """Find the logits in the output of any stock head, and which of their positions have a target."""
    if loss is None:
        raise PeftlabError(f"{type(model).__name__} gave no loss. Use a model with a head, and give the batch labels.")
    if "start_logits" in output:  # Question answering has two distributions over the positions.
        return Outputs(loss, torch.stack([output.start_logits, output.end_logits], dim=1))
    logits, labels = next(value for name, value in output.items() if name.endswith("logits")), batch.get("labels")
    if labels is None or logits.ndim < 3:
        return Outputs(loss, logits)
    if predicts_next_token(model):
        return Outputs(loss, logits[..., :-1, :], labels[..., 1:] != IGNORE)
    return Outputs(loss, logits, labels != IGNORE)


def predicts_next_token(model: Any) -> bool:
    """Tell whether this is a decoder-only language model, in which each position predicts the label of the next."""
    decoder_only = family_of(model.config).generates and not model.config.is_encoder_decoder
    return decoder_only and model.get_output_embeddings() is not None


def mean_over_targets(values: Tensor, scored: Tensor | None) -> Tensor:
    """Average one value for each example or position, leaving out the positions that have no target."""
    return values.mean() if scored is None else (values * scored).sum() / scored.sum()
