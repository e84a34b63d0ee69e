"""A language model's logits at only those positions that predict a target.

The output layer is by far the widest matrix, and in a prompt with a reply most positions have no target.
"""

from functools import partial
from typing import Any

import torch.nn.functional as F

from peftlab.backbones.outputs import IGNORE, Batch, Outputs, predicts_next_token, task_loss


def use_target_logits(model: Any) -> None:
    if predicts_next_token(model) and type(model).__name__.endswith(("LMHeadModel", "ForCausalLM")):
        model.peftlab_pass = partial(_loss_at_targets, model)


def _loss_at_targets(model: Any, batch: Batch) -> Outputs:
    if "labels" not in batch:
        return task_loss(model, batch)
    inputs = {name: value for name, value in batch.items() if name != "labels"}
    states = model.base_model(**inputs, use_cache=False).last_hidden_state[:, :-1]
    targets = batch["labels"][:, 1:]
    scored = targets != IGNORE
    logits = model.get_output_embeddings()(states[scored])
    return Outputs(F.cross_entropy(logits.float(), targets[scored]), logits)
