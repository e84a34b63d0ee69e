"""Packing, which skips the padding, and trimming, which finishes the last block only for the token a classifier reads.

A batch is normally (B, T, d): B examples, padded to the longest length T, with hidden states of width d. Packed, it is
(1, N, d): the N real tokens in a single row. Everything in a block but attention treats each token on its own, so only
attention is affected.
"""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from transformers.cache_utils import Cache

from peftlab.backbones.sites import Block
from peftlab.backbones.tokens import Tokens, by_name

# Below this many tokens a GPU waits for kernel launches and not for arithmetic, and packing adds launches.
GPU_PACKS_FROM = 8192


@dataclass(frozen=True, kw_only=True)
class PackedTokens(Tokens):
    index: Tensor  # This gives the index of each of the N tokens among the B·T positions.
    trimmed: bool = False  # If True, only the first token of each example is read from the last block.

    def pack(self, x: Tensor) -> Tensor:
        """Turn (B, T, ...) into (1, N, ...)."""
        return x.flatten(0, 1).index_select(0, self.index)[None]

    def unpack(self, x: Tensor) -> Tensor:
        """Turn (1, N, ...) into (B, T, ...), with zeros as the padding."""
        padded = x.new_zeros(self.mask.numel(), *x.shape[2:])
        return padded.index_copy_(0, self.index, x.squeeze(0)).unflatten(0, self.mask.shape)

    def unpack_heads(self, x: Tensor) -> Tensor:
        """Turn (1, heads, N, d_head) into (B, heads, T, d_head), contiguous as matrix multiplication wants it."""
        (B, T), (_, heads, _, d_head) = self.mask.shape, x.shape
        padded = x.new_zeros(B * heads * T, d_head)
        padded.index_copy_(0, self._head_indices(heads), x.transpose(1, 2).reshape(-1, d_head))
        return padded.view(B, heads, T, d_head)

    def pack_heads(self, x: Tensor) -> Tensor:
        """Turn (B, heads, T, d_head) into (1, N, heads, d_head)."""
        _, heads, _, d_head = x.shape
        return x.reshape(-1, d_head).index_select(0, self._head_indices(heads)).view(1, -1, heads, d_head)

    def _head_indices(self, heads: int) -> Tensor:
        """Return the row of each head of each packed token in a padded tensor of the shape (B·heads·T, d_head)."""
        T = self.mask.shape[1]
        first_head = self.index // T * heads * T + self.index % T
        return (first_head[:, None] + T * torch.arange(heads, device=self.index.device)).flatten()

    def mean(self, x: Tensor, owner: object, with_padding: bool = False) -> Tensor:
        return self.pack(super().mean(self.unpack(x), owner, with_padding))


def as_padded(tokens: Tokens, x: Tensor) -> Tensor:
    """Return a tensor from inside a block as (B, T, ...), whether or not the batch is packed."""
    return tokens.unpack(x) if isinstance(tokens, PackedTokens) else x


def as_in_block(tokens: Tokens, x: Tensor) -> Tensor:
    """Return a (B, T, ...) tensor in the layout that the block's own tensors have."""
    return tokens.pack(x) if isinstance(tokens, PackedTokens) else x


class Packing:
    """The hooks that decide for each batch whether to pack and trim it. They do so only if no used output changes."""

    def __init__(self, model: Any) -> None:
        self.model, backbone = model, model.peftlab.backbone
        classifies = type(model).__name__.endswith(("ForSequenceClassification", "ForMultipleChoice"))
        # Other heads give an output at every position, padding included. peftlab's own loop never reads those.
        self.padding_is_unread = classifies or len(backbone.stacks) > 1 or hasattr(model, "peftlab_new_weights")
        if classifies and not backbone.family.generates:
            model.register_forward_pre_hook(self._announce_classifier, with_kwargs=True)
        for stack, blocks in backbone.stacks:
            if blocks[0].cross_attention is None:  # Cross-attention would get two differently packed sequences.
                stack.register_forward_pre_hook(self._choose_layout, with_kwargs=True)
                PackedBlocks(blocks)

    def _announce_classifier(self, _: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        return args, {**kwargs, "peftlab_reads_first_token": True}

    def _choose_layout(self, stack: Any, args: tuple, kwargs: dict) -> tuple[tuple, dict] | None:
        given, method = by_name(stack, args, kwargs), self.model.peftlab
        tokens = given.get("peftlab_tokens")
        if (
            tokens is None
            or not self.padding_is_unread
            or method.reads_padding
            or not _should_pack(stack, tokens, given)
        ):
            return None
        # A prompt comes before the token that the classifier reads, and a mean needs the other tokens too.
        needs_others = method.backbone.prompt_site.length or method.averages_over_tokens
        trimmed = bool(given.get("peftlab_reads_first_token") and not needs_others)
        index = tokens.mask.flatten().nonzero().flatten()
        return args, {
            **kwargs,
            "peftlab_tokens": PackedTokens(tokens.mask, tokens.causal, index=index, trimmed=trimmed),
        }


def _should_pack(stack: Any, tokens: Tokens, given: dict[str, Any]) -> bool:
    """Tell whether this batch can be packed, and whether that is worth it on its device."""

    def asked(name: str) -> bool:
        return bool(getattr(stack.config, name, False) if given.get(name) is None else given[name])

    real, mask = tokens.mask, given.get("attention_mask")
    # On MPS, the operation that unpacks is missing or slow.
    worthwhile = real.is_cpu or (real.is_cuda and real.numel() >= GPU_PACKS_FROM)
    caching = tokens.causal and (asked("use_cache") or any(isinstance(value, Cache) for value in given.values()))
    inspected = asked("output_hidden_states") or asked("output_attentions")
    if not worthwhile or caching or inspected or (mask is not None and mask.ndim != 2):
        return False
    return bool(real[:, 0].all())  # With padding on the left, the position that a classifier reads is padding.


class PackedBlocks:
    """The hooks that pack a batch before the first block of a stack, trim it in the last, and unpack it after."""

    def __init__(self, blocks: list[Block]) -> None:
        first, self.last = blocks[0], blocks[-1]
        first.module.register_forward_pre_hook(self._pack, with_kwargs=True, prepend=True)
        first.attention.module.register_forward_pre_hook(self._position_bias, with_kwargs=True)
        for block in blocks:
            block.attention.module.register_forward_pre_hook(self._pack_rotations, with_kwargs=True)
        end_of_attention = self.last.sublayers["attention"]
        self.like_bert = end_of_attention.norm is not None  # Each of its sublayers ends in a norm.
        # In BERT, one module receives both the tokens that attention has mixed and, as its second argument, the
        # residual. Nothing mixes the tokens after that module in the last block.
        if end_of_attention.argument == 1:
            end_of_attention.entry.register_forward_pre_hook(self._trim, prepend=True)
        self.last.module.register_forward_hook(self._unpack, prepend=True)

    def _pack(self, _: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        x = as_in_block(kwargs["peftlab_tokens"], args[0])
        if self.like_bert and x.is_cpu and torch.is_autocast_enabled("cpu"):
            # Otherwise every matrix multiplication casts its input anew. Hidden states are safe in 16 bits only if
            # they are normalised after every sublayer, since otherwise they grow until small updates round away.
            x = x.to(torch.get_autocast_dtype("cpu"))
        return (x, *args[1:]), kwargs

    def _position_bias(self, attention: Any, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        """Give T5 its relative position bias, which it would otherwise compute for one long row."""
        tokens = kwargs["peftlab_tokens"]
        if isinstance(tokens, PackedTokens) and hasattr(attention, "compute_bias"):
            T = tokens.mask.shape[1]
            kwargs = {**kwargs, "position_bias": attention.compute_bias(T, T)}
        return args, kwargs

    def _pack_rotations(self, _: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        """With rotary positions, each token brings the cosines and sines of its own position."""
        tokens, rotations = kwargs["peftlab_tokens"], kwargs.get("position_embeddings")
        if isinstance(tokens, PackedTokens) and rotations is not None:
            packed = tuple(tokens.pack(x.expand(*tokens.mask.shape, -1)) for x in rotations)
            kwargs = {**kwargs, "position_embeddings": packed}
        return args, kwargs

    def _trim(self, _: nn.Module, args: tuple) -> tuple:
        tokens = self.last.tokens
        if not (isinstance(tokens, PackedTokens) and tokens.trimmed):
            return args
        B, T = tokens.mask.shape
        self.last.tokens = first_tokens = replace(tokens, index=torch.arange(B, device=tokens.mask.device) * T)
        return tuple(first_tokens.pack(tokens.unpack(x)) for x in args)

    def _unpack(self, _: nn.Module, args: tuple, output: Tensor | tuple) -> Tensor | tuple:
        if isinstance(output, tuple):
            return (as_padded(self.last.tokens, output[0]), *output[1:])
        return as_padded(self.last.tokens, output)
