"""The codec for a model with a classification head."""

from typing import Any

import pandas as pd
import torch
from torch import Tensor

from peftlab.backbones.outputs import Batch, logits_of
from peftlab.tasks.task import TaskInfo
from peftlab.training.codecs.base import Codec, Example, to_device
from peftlab.training.recipe import Recipe


class HeadCodec(Codec):
    """A codec for classification, regression and multiple choice, which takes its predictions from a new task head.

    An example is one sequence, or in multiple choice one sequence for each option.
    """

    def __init__(self, info: TaskInfo, tokenizer: Any, recipe: Recipe) -> None:
        super().__init__(info, tokenizer, recipe)
        self.outputs = len(info.labels) if info.kind == "classification" else 1

    def encode(self, rows: pd.DataFrame) -> list[Example]:
        first, *others = (rows[column].tolist() for column in self.info.text_columns)
        if self.tokenizer.sep_token is None:  # GPT-2 has no separator token, so the two texts would run together.
            others = [[f"\n{text}" for text in column] for column in others]
        if self.info.kind != "choice" and len(others) > 1:  # A tokenizer takes two texts at most.
            others = [[(self.tokenizer.sep_token or "").join(texts) for texts in zip(*others, strict=True)]]
        inputs = [(first, option) for option in others] if self.info.kind == "choice" else [(first, *others)]
        examples: list[Example] = [{"sequences": s} for s in zip(*(self._tokenize(*i) for i in inputs), strict=True)]
        for example, label in zip(examples, rows.get("label", []), strict=False):
            example["labels"] = self.info.to_model(float(label)) if self.info.kind == "regression" else int(label)
        return examples

    def collate(self, examples: list[Example], device: torch.device) -> Batch:
        batch = self._pad([sequence for example in examples for sequence in example["sequences"]])
        if self.info.kind == "choice":
            batch = {name: tensor.unflatten(0, (len(examples), -1)) for name, tensor in batch.items()}
        if "labels" in examples[0]:
            batch["labels"] = torch.tensor([example["labels"] for example in examples])
            if self.recipe.class_weights:
                batch["weights"] = torch.tensor(self.recipe.class_weights)[batch["labels"]]
        return to_device(batch, device)

    def logits(self, model: Any, examples: list[Example]) -> Tensor:
        return logits_of(model, self.collate(examples, model.device)).float()

    def predict(self, model: Any, examples: list[Example]) -> list[Any]:
        return self.answers_from(self.logits(model, examples))

    def answers_from(self, logits: Tensor) -> list[Any]:
        if self.info.kind == "regression":
            return [self.info.from_model(value) for value in logits[:, 0].tolist()]
        return logits.argmax(-1).tolist()

    def length(self, example: Example) -> int:
        return sum(len(sequence["input_ids"]) for sequence in example["sequences"])
