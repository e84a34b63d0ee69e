"""The codec for a user's prompts and replies, on a decoder-only language model."""

import os
import warnings
from functools import cached_property
from typing import Any

import pandas as pd
from jinja2 import TemplateError

from peftlab.errors import PeftlabError, first_line
from peftlab.training.codecs.base import Example, TruncationNotice, to_device
from peftlab.training.codecs.text import CausalCodec, generate
from peftlab.userdata.replies import as_messages

# A tokenizer without a chat template gets this one. A lone prompt is followed by a line break, and in a longer chat
# each message is a line that starts with its role.
PLAIN_TEMPLATE = (
    "{% if messages | length == 1 %}{{ messages[0]['content'] + '\n' }}{% else %}"
    "{% for message in messages %}{{ message['role'] + ': ' + message['content'] + '\n' }}{% endfor %}"
    "{{ 'assistant:\n' }}{% endif %}"
)


class ReplyCodec(CausalCodec):
    """The model reads a prompt in its chat template, and learns to write the reply and then the token that ends it."""

    @cached_property
    def template(self) -> str:
        if self.tokenizer.chat_template:
            return self.tokenizer.get_chat_template()
        adds_a_start = self.tokenizer("a")["input_ids"][0] == self.tokenizer.bos_token_id
        return "{{ bos_token }}" * adds_a_start + PLAIN_TEMPLATE

    @cached_property
    def end(self) -> int:
        """Return the token that ends a reply. It is the first special token that the chat template puts after one."""
        chat = [{"role": "user", "content": "Say it."}, {"role": "assistant", "content": "Done"}]
        after = self._render(chat, for_reply=False).rpartition("Done")[2]
        special = self.tokenizer.added_tokens_decoder
        ends = (token for token in self._ids(after) if token in special and special[token].special)
        return next(ends, self.tokenizer.eos_token_id)

    @property
    def stop_tokens(self) -> list[int]:
        """Return the tokens at which generation stops, which are those that end a reply or a whole text."""
        return sorted({self.end, self.tokenizer.eos_token_id})

    @cached_property
    def opening(self) -> list[int]:
        """Return the tokens that the template puts before every prompt, such as a default system message."""
        return list(os.path.commonprefix([self._prompt(text) for text in "ab"]))  # type: ignore[type-var]

    def encode(self, rows: pd.DataFrame) -> list[Example]:
        examples: list[Example] = []
        cut_prompts = cut_replies = 0
        for text, answer in zip(rows["prompt"], rows.get("label", [None] * len(rows)), strict=True):
            prompt = self._prompt(text)
            reply = [] if answer is None else [*self._ids(answer, split_special_tokens=True), self.end]
            # The prompt gives way first, but it keeps a quarter of the row. A reply that is cut gets no end token.
            room = max(self.max_length - len(reply), min(len(prompt), self.max_length // 4))
            cut_prompts += len(prompt) > room
            cut_replies += len(reply) > self.max_length - room
            # What the model writes must not depend on the right reply's length, so for that the prompt is cut anew.
            example = {"input_ids": self._cut(prompt, room), "prompt": self._cut(prompt, self.max_length)}
            examples.append(example | ({"labels": reply[: self.max_length - room]} if reply else {}))
        if cut_prompts or cut_replies:
            replies = f", and {cut_replies} replies lost their ends" * bool(cut_replies)
            message = f"{cut_prompts} of {len(rows)} prompts were cut to fit max_length={self.max_length}{replies}."
            warnings.warn(message, TruncationNotice, stacklevel=2)
        return examples

    def predict(self, model: Any, examples: list[Example]) -> list[Any]:
        batch = to_device(self._pad([{"input_ids": e["prompt"]} for e in examples], side="left"), model.device)
        limit = min(self.recipe.max_new_tokens or self.max_length, self.positions - batch["input_ids"].shape[1])
        tokens = generate(model, batch, limit, self.recipe, eos_token_id=self.stop_tokens)
        return [text.strip() for text in self.tokenizer.batch_decode(tokens, skip_special_tokens=True)]

    def _prompt(self, text: str) -> list[int]:
        return self._ids(self._render(as_messages(text), for_reply=True))

    def _cut(self, prompt: list[int], room: int) -> list[int]:
        """Drop a prompt's oldest tokens. The template's opening stays, unless it would take most of the room."""
        if len(prompt) <= room:
            return prompt
        kept = os.path.commonprefix([prompt, self.opening])[: room // 2]  # type: ignore[type-var]
        return [*kept, *prompt[len(kept) - room :]]

    def _render(self, messages: list[dict[str, str]], for_reply: bool) -> str:
        how = {"chat_template": self.template, "add_generation_prompt": for_reply, "tokenize": False}
        try:
            return self.tokenizer.apply_chat_template(messages, **how)
        except TemplateError as error:
            raise PeftlabError(f"This model's chat template refuses a row ({first_line(error)}). Mend it.") from None

    def _ids(self, text: str, **options: Any) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, verbose=False, **options)["input_ids"]
