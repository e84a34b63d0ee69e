"""The codecs for models that generate their answer as text."""

import math
from functools import cache, cached_property
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from transformers import LogitsProcessorList, NoRepeatNGramLogitsProcessor

from peftlab.backbones.loading import quiet
from peftlab.backbones.outputs import IGNORE, Batch
from peftlab.errors import PeftlabError
from peftlab.results.metrics import INVALID
from peftlab.tasks.task import TaskInfo
from peftlab.training.codecs.base import Codec, Example, stack, to_device
from peftlab.training.recipe import Recipe
from peftlab.userdata.replies import as_messages

MAX_NEW_TOKENS = 64
# For each number of classes, this gives T5's input for a premise {0} and a hypothesis {1}, and its word for each class.
AS_ENTAILMENT = {
    2: ("rte sentence1: {0} sentence2: {1}", ["entailment", "not_entailment"]),
    3: ("mnli hypothesis: {1} premise: {0}", ["entailment", "neutral", "contradiction"]),
}


class TextToTextCodec(Codec):
    """The codec for T5, which reads "column: text" and generates its answer. The recipe's `text_format` is one of:

    plain: A class is written as its number. The Compacter paper uses this format for its adapters.
    named: The task's name is put before the input. That paper uses this format for its other methods.
    t5: The task's name precedes the columns in alphabetical order, and classes are words. T5 was pretrained on this.
    t5-entailment: Any entailment task is worded as MNLI (three classes) or RTE (two) was in T5's pretraining.
    """

    def __init__(self, info: TaskInfo, tokenizer: Any, recipe: Recipe) -> None:
        super().__init__(info, tokenizer, recipe)
        fits = len(info.text_columns) == 2 and len(info.labels) in AS_ENTAILMENT and info.labels[0].startswith("entail")
        if recipe.text_format == "t5-entailment" and not (fits and info.labels[2:] in [(), ("contradiction",)]):
            raise PeftlabError(
                "t5-entailment is for a premise and a hypothesis whose classes are entailment and one other, "
                "or entailment, neutral and contradiction in that order. Choose another text_format."
            )

    @cached_property
    def class_texts(self) -> list[str]:
        if self.recipe.text_format == "t5-entailment":
            return AS_ENTAILMENT[len(self.info.labels)][1]
        if self.recipe.text_format != "t5":
            return [str(number) for number in range(len(self.info.labels))]
        return ["False", "True"] if self.info.name == "copa" else list(self.info.labels)

    def encode(self, rows: pd.DataFrame) -> list[Example]:
        # The cache tokenizes each class only once.
        examples, target = self._tokenize(self._inputs(rows)), cache(self._target)
        for example, label in zip(examples, rows.get("label", []), strict=False):
            example["labels"] = target(self._target_text(label))
        return examples

    def _inputs(self, rows: pd.DataFrame) -> list[str]:
        form = self.recipe.text_format
        if self.info.has_replies:
            return [" ".join(message["content"] for message in as_messages(prompt)) for prompt in rows["prompt"]]
        columns = sorted(self.info.text_columns) if form == "t5" else list(self.info.text_columns)
        if form == "t5-entailment":
            return [AS_ENTAILMENT[len(self.info.labels)][0].format(*row) for row in rows[columns].to_numpy()]
        return [text if form == "plain" else f"{self.info.name} {text}" for text in _named_fields(rows, columns)]

    def _target_text(self, label: Any) -> str:
        if self.info.kind == "regression":
            return f"{self.info.to_model(label):.1f}"
        return self.class_texts[int(label)] if self.info.labels else str(label)

    def _target(self, text: str) -> list[int]:
        return self.tokenizer(text_target=text, truncation=True, max_length=self.positions)["input_ids"]

    def collate(self, examples: list[Example], device: torch.device) -> Batch:
        batch = self._pad(examples)
        if "labels" in examples[0]:
            batch["labels"] = stack([example["labels"] for example in examples], IGNORE)
            batch["decoder_attention_mask"] = (batch["labels"] != IGNORE).long()
        return to_device(batch, device)

    def predict(self, model: Any, examples: list[Example]) -> list[Any]:
        longest = max([5, *(len(self._target(text)) for text in self.class_texts)])
        limit = (self.recipe.max_new_tokens or MAX_NEW_TOKENS) if self.info.kind == "generation" else longest
        tokens = generate(model, to_device(self._pad(examples), model.device), limit, self.recipe)
        return [self._parse(text.strip()) for text in self.tokenizer.batch_decode(tokens, skip_special_tokens=True)]

    def _parse(self, text: str) -> Any:
        if self.info.kind == "generation":
            return text
        if self.info.kind == "regression":
            try:
                return self.info.from_model(float(text)) if math.isfinite(float(text)) else INVALID
            except ValueError:
                return INVALID
        # Before fine-tuning, T5 answers COPA with a label's name, such as "choice1".
        if self.recipe.text_format == "t5" and text in self.info.labels:
            return self.info.labels.index(text)
        return self.class_texts.index(text) if text in self.class_texts else INVALID

    def logits(self, model: Any, examples: list[Example]) -> Tensor:
        """Return the log-probability of generating each class's text."""
        batch = to_device(self._pad(examples), model.device)
        encoded = {"encoder_outputs": model.get_encoder()(**batch), "attention_mask": batch["attention_mask"]}
        scores = []
        for text in self.class_texts:
            target = torch.tensor(self._target(text), device=model.device).repeat(len(examples), 1)
            log_p = model(**encoded, labels=target, use_cache=False).logits.float().log_softmax(-1)
            scores.append(log_p.gather(-1, target[..., None]).sum(dim=(1, 2)))
        return torch.stack(scores, dim=1)


class CausalCodec(Codec):
    """The codec for a decoder such as GPT-2, which continues a source text with a space and the target text.

    Each of the two texts ends in the end-of-text token. The loss is computed on the target only.
    """

    def encode(self, rows: pd.DataFrame) -> list[Example]:
        end = [self.tokenizer.eos_token_id]
        columns = list(self.info.text_columns)
        sources = self._tokenize(_named_fields(rows, columns) if len(columns) > 1 else rows[columns[0]].tolist())
        examples = [{"input_ids": source["input_ids"] + end} for source in sources]
        for example, target in zip(examples, rows.get("label", []), strict=False):
            # MAX_NEW_TOKENS limits generation only, and not the training targets.
            room = self.positions - len(example["input_ids"]) - 1
            example["labels"] = self.tokenizer(f" {target}", verbose=False)["input_ids"][:room] + end
        return examples

    def collate(self, examples: list[Example], device: torch.device) -> Batch:
        batch = self._pad([{"input_ids": e["input_ids"] + e.get("labels", [])} for e in examples])
        if "labels" in examples[0]:
            labels = [[IGNORE] * len(e["input_ids"]) + e["labels"] for e in examples]
            batch["labels"] = stack(labels, IGNORE, least=batch["input_ids"].shape[1])
        return to_device(batch, device)

    def predict(self, model: Any, examples: list[Example]) -> list[Any]:
        batch = to_device(self._pad(examples, side="left"), model.device)
        tokens = generate(
            model,
            batch,
            min(self.recipe.max_new_tokens or MAX_NEW_TOKENS, self.positions - batch["input_ids"].shape[1]),
            self.recipe,
        )
        return [text.strip() for text in self.tokenizer.batch_decode(tokens, skip_special_tokens=True)]

    def length(self, example: Example) -> int:
        return len(example["input_ids"]) + len(example.get("labels", []))


def _named_fields(rows: pd.DataFrame, columns: list[str]) -> list[str]:
    return [" ".join(f"{c}: {t}" for c, t in zip(columns, row, strict=True)) for row in rows[columns].to_numpy()]


def generate(model: Any, batch: Batch, limit: int, recipe: Recipe, **search: Any) -> Tensor:
    """Generate by greedy or beam search, and return only the new tokens."""
    start = 1 if model.config.is_encoder_decoder else batch["input_ids"].shape[1]
    search |= {"num_beams": recipe.beams, "repetition_penalty": 1.0}  # Some models ship with a penalty of their own.
    if recipe.beams > 1:
        search["length_penalty"] = recipe.length_penalty
    if recipe.no_repeat:  # transformers' own `no_repeat_ngram_size` would also forbid copying a name from the source.
        forbid = NoRepeatNGramLogitsProcessor(recipe.no_repeat)
        search["logits_processor"] = LogitsProcessorList([lambda ids, scores: forbid(ids[:, start:], scores)])
    pad = model.config.pad_token_id
    with quiet():  # An input that ends in the end-of-text token causes a warning about padding.
        return model.generate(**batch, max_new_tokens=limit, do_sample=False, pad_token_id=pad, **search)[:, start:]
