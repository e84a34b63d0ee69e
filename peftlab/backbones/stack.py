"""An encoder or decoder: tells its blocks which tokens are real, and packs them when that is safe."""

import inspect
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers.cache_utils import Cache

from peftlab.backbones.families import max_tokens
from peftlab.backbones.sites import Block
from peftlab.backbones.tokens import Tokens
from peftlab.errors import PeftlabError

GPU_PACKS_FROM = 8192  # tokens. A GPU waits on launches below that, and packing adds launches.


@dataclass
class Shortcuts:
    """The speed tricks in force. A method or a probe that would notice one switches it off."""

    fast: bool  # the one switch for all of them
    pack: bool = True  # leave padding out
    trim: bool = True  # finish the last block only for the token that a classifier reads


class Stack:
    def __init__(self, module: Any, blocks: list[Block], shortcuts: Shortcuts) -> None:
        self.blocks, self.shortcuts = blocks, shortcuts
        self.causal = blocks[0].stack == "decoder"
        self.argument_names = list(inspect.signature(module.forward).parameters)
        first, last = blocks[0], blocks[-1]
        module.register_forward_pre_hook(self._describe_tokens, with_kwargs=True)
        first.module.register_forward_pre_hook(self._pack, with_kwargs=True, prepend=True)
        first.attention.module.register_forward_pre_hook(self._position_bias, with_kwargs=True)
        self.normalised = last.sublayers["attention"].norm is not None
        if self.normalised:  # BERT's layout: `entry` comes after the tokens have mixed
            last.sublayers["attention"].entry.register_forward_pre_hook(self._trim, prepend=True)
        last.module.register_forward_hook(self._unpack, prepend=True)

    def _describe_tokens(self, module: Any, args: tuple, kwargs: dict) -> tuple[tuple, dict] | None:
        given = dict(zip(self.argument_names, args, strict=False)) | kwargs
        inputs = given.get("input_ids") if given.get("input_ids") is not None else given.get("inputs_embeds")
        if inputs is None:
            return None  # the model itself says what is missing
        B, T = inputs.shape[:2]
        limit = max_tokens(module.config)
        if limit and limit < T:
            raise PeftlabError(f"The input has {T} tokens and this model takes {limit}. Truncate it.")

        mask = given.get("attention_mask")
        plain_mask = mask is None or mask.ndim == 2
        if mask is None:
            real = torch.ones(B, T, dtype=torch.bool, device=inputs.device)
        elif plain_mask:
            real = mask[:, -T:].bool()  # a cached step has one token, but the mask of all so far
        else:
            visible = mask if mask.dtype == torch.bool else mask == 0
            real = visible[:, 0].any(dim=1)[:, -T:].expand(B, T)

        index, pooled = None, False
        worthwhile = not real.is_meta and (not real.is_cuda or B * T >= GPU_PACKS_FROM)
        if plain_mask and worthwhile and self._may_pack(module.config, given):
            index = real.flatten().nonzero().flatten()
            pooled = bool(given.get("peftlab_pooled") and self.shortcuts.trim and real[:, 0].all())
        tokens = Tokens(real, self.causal, index, pooled)
        return args, {**kwargs, "peftlab_tokens": tokens, "peftlab_fast": self.shortcuts.fast}

    def _may_pack(self, config: Any, given: dict) -> bool:
        def asked(name: str) -> bool:
            return bool(getattr(config, name, False) if given.get(name) is None else given[name])

        caching = self.causal and (asked("use_cache") or any(isinstance(v, Cache) for v in given.values()))
        inspected = asked("output_hidden_states") or asked("output_attentions")
        two_sequences = self.blocks[0].cross_attention is not None
        return self.shortcuts.fast and self.shortcuts.pack and not (caching or inspected or two_sequences)

    def _pack(self, _: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        x = kwargs["peftlab_tokens"].pack(args[0])
        if self.shortcuts.fast and self.normalised and x.is_cpu and torch.is_autocast_enabled("cpu"):
            # Otherwise each product casts its input anew. Only a stream that is normalised after every
            # sublayer is safe in 16 bits: the others grow until small updates are rounded away.
            x = x.to(torch.get_autocast_dtype("cpu"))
        return (x, *args[1:]), kwargs

    def _position_bias(self, attention: Any, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        # T5 would size its relative positions by the packed row.
        tokens = kwargs["peftlab_tokens"]
        if tokens.index is not None and hasattr(attention, "compute_bias"):
            T = tokens.mask.shape[1]
            kwargs = {**kwargs, "position_bias": attention.compute_bias(T, T)}
        return args, kwargs

    def _trim(self, _: nn.Module, args: tuple) -> tuple:
        last = self.blocks[-1]
        tokens = last.tokens
        if not tokens.pooled:
            return args
        last.tokens = tokens.first_only()
        return tuple(last.tokens.pack(tokens.unpack(x)) for x in args)

    def _unpack(self, _: nn.Module, args: tuple, output: Tensor | tuple) -> Tensor | tuple:
        unpack = self.blocks[-1].tokens.unpack
        return (unpack(output[0]), *output[1:]) if isinstance(output, tuple) else unpack(output)
