"""The site before a model's first layer, where a prompt joins the embeddings of the tokens."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.cache_utils import Cache

from peftlab.backbones.families import max_tokens
from peftlab.backbones.tokens import by_name
from peftlab.errors import PeftlabError


class PromptSite:
    """Lengthens every input of the first stack by a prompt. The model's caller never sees the extra positions.

    A decoder that attends to that stack reads them too. Without a decoder, they are cut from the stack's output.
    """

    def __init__(self, stack: Any, decoder: Any = None) -> None:
        self.stack = stack
        self.prompt: Callable[[Tensor], Tensor] | None = None
        self.length = 0
        self.added = 0  # The forward pass that is under way has this many extra positions.
        stack.register_forward_pre_hook(self._prepend, with_kwargs=True, prepend=True)
        if decoder is not None:
            decoder.register_forward_pre_hook(self._widen_cross_mask, with_kwargs=True)
            return
        stack.register_forward_hook(self._cut_output)
        if getattr(stack, "pooler", None) is not None:
            stack.pooler.register_forward_pre_hook(self._cut_input)

    def add(self, prompt: Callable[[Tensor], Tensor], length: int) -> None:
        """From now on, the first layer reads prompt(X), which puts `length` vectors before the embeddings X."""
        self.prompt, self.length = prompt, length

    def clear(self) -> None:
        self.prompt, self.length = None, 0

    @property
    def embeddings(self) -> Tensor:
        """Return the table of token embeddings, which is (vocabulary, d)."""
        return self.stack.get_input_embeddings().weight

    def _prepend(self, stack: Any, args: tuple, kwargs: dict) -> tuple[tuple, dict] | None:
        self.added = 0
        if self.prompt is None:
            return None
        given = by_name(stack, args, kwargs)
        ids, x = given.get("input_ids"), given.get("inputs_embeds")
        if ids is None and x is None:
            return None
        x = stack.get_input_embeddings()(ids) if x is None else x
        T, p, limit = x.shape[1], self.length, max_tokens(stack.config)
        limit = getattr(stack.config, "sliding_window", None) or limit  # A token sees no further back than its window.
        cached = max([0, *(v.get_seq_length() for v in given.values() if isinstance(v, Cache))])
        if limit and limit < (length := max(p, cached) + T):
            raise PeftlabError(
                f"A prompt of {p} and {length - p} tokens exceed the {limit} that this model takes. "
                "Shorten one, or generate fewer."
            )
        if (mask := given.get("attention_mask")) is not None:
            if mask.ndim != 2:
                raise PeftlabError("A prompt needs an attention mask of shape (examples, tokens). Pass such a mask.")
            given["attention_mask"] = F.pad(mask, (p, 0), value=1)

        # After the first step of generation, the prompt is in the cache already.
        self.added = 0 if cached else p
        given |= {"input_ids": None, "inputs_embeds": x if cached else self.prompt(x)}
        if (types := given.get("token_type_ids")) is not None:
            given["token_type_ids"] = F.pad(types, (self.added, 0))
        if (positions := given.get("position_ids")) is not None:
            own = torch.arange(self.added, device=x.device).expand(len(positions), -1)
            given["position_ids"] = torch.cat([own, positions + p], dim=1)
        return (), given

    def _widen_cross_mask(self, _: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        mask, states = kwargs.get("encoder_attention_mask"), kwargs.get("encoder_hidden_states")
        if self.prompt is not None and mask is not None and states is not None:
            kwargs = {**kwargs, "encoder_attention_mask": F.pad(mask, (states.shape[1] - mask.shape[1], 0), value=1)}
        return args, kwargs

    def _cut_input(self, _: nn.Module, args: tuple) -> tuple:
        return (args[0][:, self.added :], *args[1:])

    def _cut_output(self, _: nn.Module, args: tuple, output: Any) -> Any:
        if self.added and isinstance(output, tuple):
            return (output[0][:, self.added :], *output[1:])
        if self.added:
            output.last_hidden_state = output.last_hidden_state[:, self.added :]
        return output
