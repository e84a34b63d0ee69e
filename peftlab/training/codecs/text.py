"""Tasks for a model that writes its answer."""

import math
from functools import cached_property
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from transformers import LogitsProcessorList, NoRepeatNGramLogitsProcessor

from peftlab.backbones.loading import quiet
from peftlab.backbones.outputs import IGNORE, Batch
from peftlab.results.metrics import INVALID
from peftlab.training.codecs.base import Codec, Example, stack, to_device
from peftlab.training.recipe import Recipe

MAX_NEW_TOKENS = 64


class TextToTextCodec(Codec):
    """T5 reads "column: text" and writes its answer. The recipe's `text_format` is one of:

    plain: a class is its digit. The Compacter paper's adapters read this.
    named: the task's name comes first. Its other methods read this.
    t5: the name, the columns in alphabetical order, and classes as words. T5 was pretrained on this.
    """

    @cached_property
    def class_texts(self) -> list[str]:
        if self.recipe.text_format != "t5":
            return [str(number) for number in range(len(self.info.labels))]
        return ["False", "True"] if self.info.name == "copa" else list(self.info.labels)

    def encode(self, rows: pd.DataFrame) -> list[Example]:
        form = self.recipe.text_format
        columns = sorted(self.info.text_columns) if form == "t5" else list(self.info.text_columns)
        name = [] if form == "plain" else [self.info.name]
        fields = ([f"{c}: {t}" for c, t in zip(columns, row, strict=True)] for row in rows[columns].to_numpy())
        examples = self._tokenize([" ".join(name + row) for row in fields])
        for example, label in zip(examples, rows.get("label", []), strict=False):
            example["labels"] = self._target(self._written(label))
        return examples

    def _written(self, label: Any) -> str:
        if self.info.kind == "regression":
            return f"{self.info.to_model(label):.1f}"
        return self.class_texts[int(label)] if self.info.labels else str(label)

    def _target(self, text: str) -> list[int]:
        return self.tokenizer(text_target=text, truncation=True, max_length=MAX_NEW_TOKENS)["input_ids"]

    def collate(self, examples: list[Example], device: torch.device) -> Batch:
        batch = self._pad(examples)
        if "labels" in examples[0]:
            batch["labels"] = stack([example["labels"] for example in examples], IGNORE)
            batch["decoder_attention_mask"] = (batch["labels"] != IGNORE).long()
        return to_device(batch, device)

    def predict(self, model: Any, examples: list[Example]) -> list[Any]:
        longest = max([5, *(len(self._target(text)) for text in self.class_texts)])
        limit = MAX_NEW_TOKENS if self.info.kind == "generation" else longest
        tokens = _write(model, to_device(self._pad(examples), model.device), limit, self.recipe)
        return [self._parse(text.strip()) for text in self.tokenizer.batch_decode(tokens, skip_special_tokens=True)]

    def _parse(self, text: str) -> Any:
        if self.info.kind == "generation":
            return text
        if self.info.kind == "regression":
            try:
                return self.info.from_model(float(text)) if math.isfinite(float(text)) else INVALID
            except ValueError:
                return INVALID
        if self.recipe.text_format == "t5" and text in self.info.labels:  # untuned, it answers COPA with "choice1"
            return self.info.labels.index(text)
        return self.class_texts.index(text) if text in self.class_texts else INVALID

    def logits(self, model: Any, examples: list[Example]) -> Tensor:
        """The log-probability of writing each class."""
        batch = to_device(self._pad(examples), model.device)
        encoded = {"encoder_outputs": model.get_encoder()(**batch), "attention_mask": batch["attention_mask"]}
        scores = []
        for text in self.class_texts:
            target = torch.tensor(self._target(text), device=model.device).repeat(len(examples), 1)
            log_p = model(**encoded, labels=target, use_cache=False).logits.float().log_softmax(-1)
            scores.append(log_p.gather(-1, target[..., None]).sum(dim=(1, 2)))
        return torch.stack(scores, dim=1)


class CausalCodec(Codec):
    """GPT-2 continues "source, end-of-text" with " target, end-of-text". Only the target is scored."""

    def encode(self, rows: pd.DataFrame) -> list[Example]:
        end = [self.tokenizer.eos_token_id]
        sources = self._tokenize(rows[self.info.text_columns[0]].tolist())
        examples = [{"input_ids": source["input_ids"] + end} for source in sources]
        for example, target in zip(examples, rows.get("label", []), strict=False):
            example["labels"] = self.tokenizer(f" {target}")["input_ids"][: MAX_NEW_TOKENS - 1] + end
        return examples

    def collate(self, examples: list[Example], device: torch.device) -> Batch:
        batch = self._pad([{"input_ids": e["input_ids"] + e.get("labels", [])} for e in examples])
        if "labels" in examples[0]:
            labels = [[IGNORE] * len(e["input_ids"]) + e["labels"] for e in examples]
            batch["labels"] = stack(labels, IGNORE, least=batch["input_ids"].shape[1])
        return to_device(batch, device)

    def predict(self, model: Any, examples: list[Example]) -> list[Any]:
        batch = to_device(self._pad(examples, side="left"), model.device)
        tokens = _write(model, batch, MAX_NEW_TOKENS, self.recipe)
        return [text.strip() for text in self.tokenizer.batch_decode(tokens, skip_special_tokens=True)]

    def length(self, example: Example) -> int:
        return len(example["input_ids"]) + len(example.get("labels", []))


def _write(model: Any, batch: Batch, limit: int, recipe: Recipe) -> Tensor:
    """The new tokens, by greedy or beam search."""
    start = 1 if model.config.is_encoder_decoder else batch["input_ids"].shape[1]
    search: dict[str, Any] = {"num_beams": recipe.beams}
    if recipe.beams > 1:
        search["length_penalty"] = recipe.length_penalty
    if recipe.no_repeat:  # the stock option would also forbid copying a name from the source
        forbid = NoRepeatNGramLogitsProcessor(recipe.no_repeat)
        search["logits_processor"] = LogitsProcessorList([lambda ids, scores: forbid(ids[:, start:], scores)])
    pad = model.config.pad_token_id
    with quiet():  # an input that ends in end-of-text draws a warning about padding
        return model.generate(**batch, max_new_tokens=limit, do_sample=False, pad_token_id=pad, **search)[:, start:]
