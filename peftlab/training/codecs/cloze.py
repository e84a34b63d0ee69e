"""Cloze classification, in which a masked language model predicts a word that stands for the class.

For example, it fills the mask in "a fine film It was <mask>." with "great".
"""

import string
from typing import Any, NamedTuple

import pandas as pd
import torch

from peftlab.backbones.outputs import Batch
from peftlab.errors import PeftlabError
from peftlab.tasks.task import TaskInfo
from peftlab.training.codecs.base import Example
from peftlab.training.codecs.head import HeadCodec
from peftlab.training.recipe import Recipe


class Pattern(NamedTuple):
    template: str  # {a} and {b} stand for the input texts, and {mask} for the mask token.
    words: tuple[str, ...]  # These are the label words of classes 0, 1, and so on.
    names: tuple[str, ...] = ()  # These name the classes, since a user's file may list them in another order.


SENTIMENT = Pattern("{a} It was {mask}.", ("terrible", "great"), ("negative", "positive"))
PATTERNS = {
    "sst2": SENTIMENT,
    "mpqa": SENTIMENT,
    "subj": Pattern("{a} This is {mask}.", ("subjective", "objective"), ("subjective", "objective")),
    "mnli": Pattern("{a}? {mask}, {b}", ("Yes", "Maybe", "No"), ("entailment", "neutral", "contradiction")),
    "rte": Pattern("{a}? {mask}, {b}", ("Yes", "No"), ("entailment", "not_entailment")),
    "qqp": Pattern("{a} {mask}, {b}", ("No", "Yes"), ("not_duplicate", "duplicate")),
}


class ClozeCodec(HeadCodec):
    """A codec in which a class's logit is the logit of its label word at the mask token.

    No new weights are needed, so even 30 rows are enough to learn from.
    """

    def __init__(self, info: TaskInfo, tokenizer: Any, recipe: Recipe) -> None:
        super().__init__(info, tokenizer, recipe)
        self.outputs = None  # The pretrained language-model head is used, so there is no new head.
        pattern = PATTERNS.get(recipe.template, Pattern(recipe.template, ()))
        self.template, wanted = pattern.template, [*"ab"[: len(info.text_columns)], "mask"]
        try:
            fields = sorted(part[1] for part in string.Formatter().parse(self.template) if part[1] is not None)
        except ValueError:
            fields = []
        if fields != wanted or len(info.text_columns) > 2:
            gaps = " and ".join(f"{{{name}}}" for name in wanted)
            raise PeftlabError(
                f"The template needs {gaps}, once each. Write one, or name one of: {', '.join(PATTERNS)}."
            )
        self.words = [self._token(word) for word in recipe.label_words or _words_for(info.labels, pattern)]
        if len(set(self.words)) != len(info.labels):
            raise PeftlabError(
                f"Give label_words: a different word for each of {', '.join(info.labels)}, in that order."
            )

    def _token(self, word: str) -> int:
        ids = self.tokenizer(f" {word}", add_special_tokens=False)["input_ids"]
        if len(ids) != 1 or ids[0] == self.tokenizer.unk_token_id:
            raise PeftlabError(f"The label word {word!r} is not one token of this backbone. Choose a commoner word.")
        return ids[0]

    def encode(self, rows: pd.DataFrame) -> list[Example]:
        filled = [self._fill(list(texts)) for texts in rows[list(self.info.text_columns)].to_numpy()]
        self._warn_truncated(sum(was_cut for _, was_cut in filled), len(rows))
        examples: list[Example] = [{"sequences": [{"input_ids": ids}]} for ids, _ in filled]
        for example, label in zip(examples, rows.get("label", []), strict=False):
            example["labels"] = int(label)
        return examples

    def _fill(self, texts: list[str]) -> tuple[list[int], bool]:
        """Return the token ids of the filled template, and whether a text was truncated.

        Truncation shortens the longer text, and never removes the mask token.
        """
        mask, cut = self.tokenizer.mask_token, False
        texts = [text.replace(mask, "mask").strip() for text in texts]
        if "{a}?" in self.template:
            texts[0] = texts[0].rstrip(".!?;, ")
        if ", {b}" in self.template:
            texts[1] = texts[1][:1].lower() + texts[1][1:]
        while True:
            whole = self.template.format(mask=mask, **dict(zip("ab", texts, strict=False)))
            ids = self.tokenizer(whole, verbose=False)["input_ids"]
            if len(ids) <= self.max_length:
                return ids, cut
            if not any(texts):
                raise PeftlabError(f"The template alone is longer than max_length={self.max_length}. Raise that.")
            i, cut = texts.index(max(texts, key=len)), True
            texts[i] = texts[i][: int(len(texts[i]) * max(0.5, self.max_length / len(ids)))]

    def collate(self, examples: list[Example], device: torch.device) -> Batch:
        batch = super().collate(examples, device)
        gaps = (batch["input_ids"] == self.tokenizer.mask_token_id).long().argmax(dim=1)
        return batch | {"gaps": gaps, "label_words": torch.tensor(self.words, device=device)}


def _words_for(labels: tuple[str, ...], pattern: Pattern) -> list[str]:
    by_name = dict(zip(pattern.names, pattern.words, strict=False)) | {str(n): w for n, w in enumerate(pattern.words)}
    return [by_name[name] for name in map(str.casefold, labels) if name in by_name]
