"""What every codec does: tokenise with a notice of truncation, pad, and batch by length."""

import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from peftlab.backbones.outputs import Batch
from peftlab.tasks.task import TaskInfo
from peftlab.training.recipe import Recipe

Example = dict[str, Any]


class TruncationNotice(UserWarning):
    """Some texts were longer than `max_length` tokens and lost their ends."""


class Codec:
    outputs: int | None = None  # logits of a new head, or None for a language model

    def __init__(self, info: TaskInfo, tokenizer: Any, recipe: Recipe) -> None:
        self.info, self.tokenizer, self.recipe = info, tokenizer, recipe
        self.max_length, self.fixed_length = recipe.max_length, recipe.fixed_length

    def encode(self, rows: pd.DataFrame) -> list[Example]:
        """Token ids for each row, with `labels` if the rows have a label column."""
        raise NotImplementedError

    def collate(self, examples: list[Example], device: torch.device) -> Batch:
        raise NotImplementedError

    def predict(self, model: Any, examples: list[Example]) -> list[Any]:
        """For each example a class number, a value or a text."""
        raise NotImplementedError

    def logits(self, model: Any, examples: list[Example]) -> Tensor:
        """(examples, classes), whose softmax gives the class probabilities."""
        raise NotImplementedError

    def length(self, example: Example) -> int:
        return len(example["input_ids"])

    def _tokenize(self, *columns: list[str]) -> list[Example]:
        if not columns[0]:
            return []
        encoded = self.tokenizer(*columns, truncation=True, max_length=self.max_length, return_attention_mask=False)
        full = [i for i, ids in enumerate(encoded["input_ids"]) if len(ids) == self.max_length]
        whole = (self.tokenizer(*(column[i] for column in columns), verbose=False)["input_ids"] for i in full)
        self._report_cuts(sum(len(ids) > self.max_length for ids in whole), len(columns[0]))
        examples = [dict(zip(encoded, values, strict=True)) for values in zip(*encoded.values(), strict=True)]
        # GPT-2 adds no special tokens, so an empty text would have none at all.
        return [
            example if example["input_ids"] else {"input_ids": [self.tokenizer.eos_token_id]} for example in examples
        ]

    def _report_cuts(self, cut: int, total: int) -> None:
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
    tensors = [torch.tensor(row, dtype=torch.long) for row in [*rows, [fill] * least]]
    return pad_sequence(tensors, batch_first=True, padding_value=fill, padding_side=side)[:-1]


def to_device(batch: Batch, device: torch.device) -> Batch:
    if torch.device(device).type == "cuda":  # without waiting for the last step to finish
        return {name: tensor.pin_memory().to(device, non_blocking=True) for name, tensor in batch.items()}
    return {name: tensor.to(device) for name, tensor in batch.items()}


def by_length(codec: Codec, examples: list[Example], device: torch.device) -> Iterator[list[int]]:
    """The examples' positions, in batches of similar length with as many tokens as suit the device."""
    tokens = 16_384 if device.type == "cuda" else 2048
    batch: list[int] = []
    for i in sorted(range(len(examples)), key=lambda i: codec.length(examples[i])):
        if batch and (len(batch) + 1) * codec.recipe.beams * codec.length(examples[i]) > tokens:
            yield batch
            batch = []
        batch.append(i)
    if batch:
        yield batch
