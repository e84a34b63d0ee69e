"""What a run on a user's prompts and replies reports beside its score: its held-out loss, and the untuned model."""

import math
from typing import Any

import torch

from peftlab.backbones.loading import load_model
from peftlab.backbones.outputs import IGNORE, forward
from peftlab.results.metrics import score_rows
from peftlab.training.codecs.base import Example, by_length
from peftlab.training.run import Run

SHOWN_REPLIES = 3
_LAST_UNTUNED: dict[str, tuple[dict[str, float], list[str]]] = {}  # The runs of a comparison all ask for the same one.


@torch.no_grad()
def reply_loss(run: Run, examples: list[Example]) -> float:
    """Return the cross-entropy of the replies, as the mean over all their tokens."""
    total = tokens = 0.0
    run.model.eval()
    for positions in by_length(run.codec, examples, run.hardware.device, tokens=1024):
        batch = run.codec.collate([examples[i] for i in positions], run.hardware.device)
        count = int((batch["labels"] != IGNORE).sum())
        with run.hardware.autocast():
            total, tokens = total + count * forward(run.model, batch).loss.item(), tokens + count
    return total / tokens


def likelihood(run: Run, examples: list[Example]) -> float:
    """Return the loss as a score that rises to 100. It is the geometric mean of the right tokens' probabilities."""
    return 100 * math.exp(-reply_loss(run, examples))


def record_against_untuned(run: Run, test_examples: list[Example]) -> None:
    """Record the held-out loss, the untuned backbone's scores on the same rows, and a few replies of both."""
    assert run.task is not None
    record, rows = run.record, run.task.test
    record.metrics["loss"] = reply_loss(run, test_examples)
    record.untuned, before = _untuned(run, test_examples)
    replies: dict[str, Any] = {"prompt": rows["prompt"], "reference": rows["label"], "before": before}
    replies["after"] = record.predictions
    record.probes["replies"] = {name: list(texts)[:SHOWN_REPLIES] for name, texts in replies.items()}


def _untuned(run: Run, examples: list[Example]) -> tuple[dict[str, float], list[str]]:
    assert run.task is not None
    settings, recipe = run.record.settings, run.codec.recipe
    decoding = recipe.model_dump(include={"max_new_tokens", "beams", "length_penalty", "no_repeat"})
    key = repr([settings["backbone"], settings["backbone_files"], decoding, run.hardware, examples])
    if key not in _LAST_UNTUNED:
        with torch.random.fork_rng(devices=[]):
            model = load_model(settings["backbone"], None).to(run.hardware.device)
        untuned = Run(model, run.codec, run.hardware, run.record)
        replies = untuned.answers(examples)
        scores = {metric: score_rows(metric, run.task.test, replies) for metric in run.info.metrics}
        _LAST_UNTUNED.clear()
        _LAST_UNTUNED[key] = scores | {"loss": reply_loss(untuned, examples)}, replies
    return dict(_LAST_UNTUNED[key][0]), _LAST_UNTUNED[key][1]
