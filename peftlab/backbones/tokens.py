"""Which positions of a batch hold real tokens, and a mean over them that leaves out padding and the future."""

import inspect
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers.cache_utils import Cache, DynamicLayer

from peftlab.errors import PeftlabError


@dataclass(frozen=True)
class Tokens:
    """Describes the batch during one forward pass of one encoder or decoder."""

    mask: Tensor  # This is (B, T), and True at the real tokens.
    causal: bool  # In a decoder, a token may depend only on the tokens before it.
    cache: Cache | None = None  # During generation, this holds the keys and values of the earlier tokens.

    def mean(self, x: Tensor, owner: object, with_padding: bool = False) -> Tensor:
        """Give each token the mean of x, (B, T, k), over its example. In a decoder, it is over the tokens so far.

        `owner` is any object that identifies the caller, whose earlier values are kept during generation.
        """
        x = x.float() if x.dtype.itemsize < 4 else x
        weight = torch.ones_like(x) if with_padding else self.mask[..., None].to(x.dtype)
        T = x.shape[1]
        if not self.causal:
            return ((x * weight).sum(1) / weight.sum(1).clamp(min=1))[:, None].expand(-1, T, -1)
        x, weight = self._with_history(x, weight, owner)
        return ((x * weight).cumsum(1) / weight.cumsum(1).clamp(min=1))[:, -T:]

    def _with_history(self, x: Tensor, weight: Tensor, owner: object) -> tuple[Tensor, Tensor]:
        # Generation with a cache shows the model one token at each step. The values of the earlier tokens are kept
        # as one more layer of that cache, so that beam search reorders them together with the keys.
        if self.cache is None:
            return x, weight
        cache: Any = getattr(self.cache, "self_attention_cache", self.cache)
        histories = vars(cache).setdefault("peftlab_histories", {})
        if id(owner) not in histories:
            histories[id(owner)] = DynamicLayer()
            cache.layers.append(histories[id(owner)])
        x, weight = histories[id(owner)].update(x[:, None], weight[:, None])
        return x[:, 0], weight[:, 0]


class TokenReader:
    """A hook on an encoder or decoder, which describes each batch in one more keyword argument of its forward pass.

    That argument travels to every block. Gradient checkpointing replays a block with its arguments, so the block
    sees the right batch even when two forward passes come before one backward pass, as they do in AdaMix.
    """

    def __init__(self, stack: nn.Module, causal: bool, most_tokens: int | None, rotary: bool) -> None:
        self.causal, self.most_tokens, self.rotary = causal, most_tokens, rotary
        stack.register_forward_pre_hook(self._describe, with_kwargs=True)

    def _describe(self, stack: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict] | None:
        given = by_name(stack, args, kwargs)
        inputs = given.get("input_ids") if given.get("input_ids") is not None else given.get("inputs_embeds")
        if inputs is None:
            return None  # The model itself will say what is missing.
        B, T = inputs.shape[:2]
        if self.most_tokens and self.most_tokens < T:
            raise PeftlabError(f"The input has {T} tokens and this model takes {self.most_tokens}. Truncate it.")

        mask = given.get("attention_mask")
        if mask is None:
            real = torch.ones(B, T, dtype=torch.bool, device=inputs.device)
        elif mask.ndim == 2:
            real = mask[:, -T:].bool()  # A step of generation has one token, but the mask of all tokens so far.
            if self.rotary and given.get("position_ids") is None:
                # The stock model only sees the distances between tokens, but a prefix would see padding on the left.
                # Padding on the right keeps the positions that the stock model gives it.
                counted = mask.bool() | (mask.flip(1).cumsum(1).flip(1) == 0)
                args, kwargs = (), given | {"position_ids": (counted.cumsum(1) - 1).clamp(min=0)[:, -T:]}
        else:  # The caller made a mask for each pair of tokens. A real token is one that some token can see.
            visible = mask if mask.dtype == torch.bool else mask == 0
            real = visible[:, 0].any(dim=1)[:, -T:].expand(B, T)
        return args, {**kwargs, "peftlab_tokens": Tokens(real, self.causal)}


def by_name(module: nn.Module, args: tuple, kwargs: dict) -> dict[str, Any]:
    """Return all arguments of a forward pass by name, including those that were given by position."""
    names = inspect.signature(module.forward).parameters if args else ()
    return dict(zip(names, args, strict=False)) | kwargs
