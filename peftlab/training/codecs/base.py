"""The base class of codecs, with what they share: tokenizing, warning of truncation, padding and batching by length."""

import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from peftlab.backbones.outputs import Batch
from peftlab.tasks.task import TaskInfo
from peftlab.training.recipe import Recipe

Example = dict[str, Any]


class TruncationNotice(UserWarning):
    """Some texts were longer than `max_length` tokens and lost their ends."""


class Codec:
    outputs: int | None = None  # This is the number of logits of a new task head, or None for a language model.
    positions = 512  # A target text has at most this many tokens. For GPT-2, the source text counts too.

    def __init__(self, info: TaskInfo, tokenizer: Any, recipe: Recipe) -> None:
        self.info, self.tokenizer, self.recipe = info, tokenizer, recipe
        self.max_length, self.fixed_length = recipe.max_length, recipe.fixed_length

    def encode(self, rows: pd.DataFrame) -> list[Example]:
        """Return the token ids of each row, with `labels` if the rows have a label column."""
        raise NotImplementedError

    def collate(self, examples: list[Example], device: torch.device) -> Batch:
        raise NotImplementedError

    def predict(self, model: Any, examples: list[Example]) -> list[Any]:
        """Return a class number, a regression value or a text for each example."""
        raise NotImplementedError

    def logits(self, model: Any, examples: list[Example]) -> Tensor:
        """Return logits of the shape (examples, classes), whose softmax gives the class probabilities."""
        raise NotImplementedError

    def length(self, example: Example) -> int:
        return len(example["input_ids"])

    def _tokenize(self, *columns: list[str]) -> list[Example]:
        if not columns[0]:
            return []
        encoded = self.tokenizer(*columns, truncation=True, max_length=self.max_length, return_attention_mask=False)
        full = [i for i, ids in enumerate(encoded["input_ids"]) if len(ids) == self.max_length]
        whole = (self.tokenizer(*(column[i] for column in columns), verbose=False)["input_ids"] for i in full)
        self._warn_truncated(sum(len(ids) > self.max_length for ids in whole), len(columns[0]))
        examples = [dict(zip(encoded, values, strict=True)) for values in zip(*encoded.values(), strict=True)]
        # GPT-2 adds no special tokens, so an empty text would have none at all.
        return [
            example if example["input_ids"] else {"input_ids": [self.tokenizer.eos_token_id]} for example in examples
        ]

    def _warn_truncated(self, cut: int, total: int) -> None:
        if cut:
            message = f"{cut} of {total} texts were cut to max_length={self.max_length} tokens."
            warnings.warn(message, TruncationNotice, stacklevel=3)

    def _pad(self, examples: list[Example], side: str = "right") -> Batch:
        sequences = {name: [e[name] for e in examples] for name in examples[0] if name != "labels"}
        sequences["attention_mask"] = [[1] * len(ids) for ids in sequences["input_ids"]]
        least = self.max_length if self.fixed_length else 0
        fill = {"input_ids": self.tokenizer.pad_token_id}
        return {name: stack(rows, fill.get(name, 0), side, least) for name, rows in sequences.items()}


def stack(rows: list[list[int]], fill: int, side: str = "right", least: int = 0) -> Tensor:
    """Return the rows as one tensor, padded on `side` to the longest row's length, or to `least` if that is more."""
    lengths = np.array([len(row) for row in rows])
    real = np.arange(max(least, lengths.max())) < lengths[:, None]
    table = np.full(real.shape, fill, dtype=np.int64)
    table[real if side == "right" else real[:, ::-1]] = np.fromiter(itertools.chain.from_iterable(rows), np.int64)
    return torch.from_numpy(table)


def to_device(batch: Batch, device: torch.device) -> Batch:
    if torch.device(device).type == "cuda":  # A copy from pinned memory does not wait for the previous step to finish.
        return {name: tensor.pin_memory().to(device, non_blocking=True) for name, tensor in batch.items()}
    return {name: tensor.to(device) for name, tensor in batch.items()}


def by_length(codec: Codec, examples: list[Example], device: torch.device, tokens: int = 0) -> Iterator[list[int]]:
    """Yield batches of the indices of examples that have similar lengths.

    A batch has up to `tokens` tokens. The default for that limit depends on the device.
    """
    tokens = tokens or (16_384 if device.type == "cuda" else 2048)
    batch: list[int] = []
    for i in sorted(range(len(examples)), key=lambda i: codec.length(examples[i])):
        length = max(codec.length(examples[i]), codec.max_length * codec.fixed_length)
        if batch and (len(batch) + 1) * codec.recipe.beams * length > tokens:
            yield batch
            batch = []
        batch.append(i)
    if batch:
        yield batch
