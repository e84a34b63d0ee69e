"""Whether a classifier's prediction for a text depends on how much padding follows it."""

import copy
import dataclasses

import pandas as pd

from peftlab.results.metrics import score
from peftlab.training.run import Run


def padding_effect(run: Run, rows: pd.DataFrame, lengths: tuple[int, ...] = (32, 64, 96, 128)) -> pd.DataFrame:
    """Score the texts at each of the padded `lengths`, as if a longer text were in the same batch.

    Only texts that fit the shortest length are used. `flipped` is the percentage of predictions that differ from those
    at the last length. `shift` is the largest change in an example's probabilities, averaged over the examples.
    """
    examples = run.encode(rows)
    short = [i for i, example in enumerate(examples) if run.codec.length(example) <= min(lengths)]
    labels, p = rows["label"].iloc[short].tolist(), {}
    for length in lengths:
        padded = dataclasses.replace(run, codec=copy.copy(run.codec))
        padded.codec.max_length, padded.codec.fixed_length = length, True
        p[length] = padded.logits_of([examples[i] for i in short]).softmax(-1)
    return pd.DataFrame(
        {
            "length": length,
            "score": score(run.metric, labels, p[length].argmax(-1).tolist()),
            "flipped": 100 * float((p[length].argmax(-1) != p[lengths[-1]].argmax(-1)).double().mean()),
            "shift": float((p[length] - p[lengths[-1]]).abs().amax(-1).mean()),
        }
        for length in lengths
    )
