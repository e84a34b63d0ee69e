"""Validation of stacked runs. Runs that have the same validation rows share their forward passes."""

from collections import defaultdict

import torch

from peftlab.speed.at_once.member import Member
from peftlab.speed.at_once.stacked import StackedModels
from peftlab.training import recording
from peftlab.training.codecs.base import by_length
from peftlab.training.codecs.head import HeadCodec
from peftlab.training.recording import validation_score


def validate(members: dict[int, Member], stacked: StackedModels) -> dict[int, float]:
    """Return the validation score of each member, keyed by its row in the stacked weights."""
    sharing: dict[int, list[int]] = defaultdict(list)
    for n, member in members.items():
        sharing[id(member.examples["validation"])].append(n)
    scores: dict[int, float] = {}
    for rows in sharing.values():
        first = members[rows[0]]
        if isinstance(first.run.codec, HeadCodec) and len(rows) > 1:
            answers = _answers(first.run.codec, first, rows, stacked)
            scores |= {n: validation_score(members[n].run, said) for n, said in zip(rows, answers, strict=True)}
        else:  # Generation stops at a point that depends on the data, which `vmap` cannot map.
            scores |= {n: recording.validate(members[n].run, first.examples["validation"]) for n in rows}
    return scores


def _answers(codec: HeadCodec, member: Member, rows: list[int], stacked: StackedModels) -> list[list]:
    examples, device = member.examples["validation"], stacked.hardware.device
    # Without gradients, a batch with twice the tokens of a training step needs less memory than that step.
    tokens = 2 * codec.recipe.batch_size * codec.max_length if device.type == "cuda" else 8192 // len(rows)
    batches = list(by_length(codec, examples, device, tokens))
    logits = [stacked.logits(rows, codec.collate([examples[i] for i in batch], device)) for batch in batches]
    original_order = torch.tensor([i for batch in batches for i in batch]).argsort()
    return [codec.answers_from(own) for own in torch.cat(logits, dim=1).float().cpu()[:, original_order]]
