"""A stock transformers model as a method sees it: blocks, norms, biases and a head."""

import hashlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers.models.t5.modeling_t5 import T5LayerNorm
from transformers.pytorch_utils import Conv1D

from peftlab.backbones.attention import use_our_attention
from peftlab.backbones.dropout import use_fast_dropout
from peftlab.backbones.entrance import Entrance
from peftlab.backbones.families import family_of
from peftlab.backbones.products import use_fast_products
from peftlab.backbones.shifts import Shift
from peftlab.backbones.stack import Shortcuts, Stack

T5_EMBEDDINGS, T5_TOKENS = 32_128, 32_100  # the table is padded with rows that no token uses


class Backbone:
    """Hooks `model`, which computes what it did before until a method adds something to a site."""

    def __init__(self, model: Any, fast: bool) -> None:
        self.model = model
        self.family = family_of(model.config)
        self.name: str = model.name_or_path
        self.width: int = model.config.hidden_size
        self.fingerprint = self.fingerprint_now()
        self.tuned: str | None = None  # the new fingerprint, once multi-task training has changed the weights
        self.shortcuts = Shortcuts(fast)
        use_our_attention(model)
        if fast:
            use_fast_dropout(model)
            use_fast_products(model)
        stacks = self.family.stacks(model.base_model)
        self.stacks = [Stack(module, blocks, self.shortcuts) for module, blocks in stacks]
        self.blocks = [block for stack in self.stacks for block in stack.blocks]
        self.entrance = Entrance(*(module for module, _ in stacks))
        self.shifts: list[Shift] = []
        if type(model).__name__.endswith(("ForSequenceClassification", "ForMultipleChoice")):
            model.register_forward_pre_hook(self._announce_pooling, with_kwargs=True)
        # The stock parameters, listed before a method adds its own.
        self.parameters = dict(model.named_parameters())
        self.head = {name: p for name, p in self.parameters.items() if self._is_head(name)}

    @property
    def body(self) -> dict[str, nn.Parameter]:
        """The stock parameters without the task head."""
        return {name: p for name, p in self.parameters.items() if name not in self.head}

    def shift(self, W0: nn.Parameter, source: nn.Module, delta: Callable[[], Tensor]) -> None:
        """From now on, the layers that read W0 read W0 + delta(), a function of `source`'s parameters."""
        self.shifts.append(Shift(self.model, W0, source, delta))

    def clear(self) -> None:
        """Take every method off the sites."""
        self.entrance.prompt = None
        for shift in self.shifts:
            shift.delta = None
        for block in self.blocks:
            block.clear()

    def lend_body_to(self, model: Any) -> None:
        """Make another stock model of this backbone compute with these very tensors, under its own head."""
        body = set(self.body.values())
        for name, p in self.model.named_parameters(remove_duplicate=False):
            if p in body:
                owner, _, attribute = name.rpartition(".")
                setattr(model.get_submodule(owner), attribute, p)

    def norms(self) -> list[nn.Module]:
        return [m for m in self.model.base_model.modules() if isinstance(m, nn.LayerNorm | T5LayerNorm)]

    def biases(self) -> list[nn.Parameter]:
        # By the whole last name: T5's relative_attention_bias.weight is a table, not a bias.
        return [p for name, p in self.parameters.items() if name.endswith(".bias")]

    def missing_biases(self) -> list[tuple[nn.Module, int]]:
        """The layers that T5 builds without a bias, each with the size that one would have."""
        if not isinstance(self.norms()[0], T5LayerNorm):
            return []
        inside = [m for block in self.blocks for m in block.module.modules()]
        layers = [m for m in [*inside, self.model.get_output_embeddings()] if isinstance(m, nn.Linear | T5LayerNorm)]
        return [(m, T5_TOKENS if len(m.weight) == T5_EMBEDDINGS else len(m.weight)) for m in layers]

    def untie_output_layer(self) -> bool:
        """Make a language model's output layer its task head, apart from the input embeddings. False if it has none."""
        output = self.model.get_output_embeddings()
        if output is not None:
            output.weight = nn.Parameter(output.weight.detach().clone())
            name = next(name for name, p in self.model.named_parameters() if p is output.weight)
            self.parameters[name] = self.head[name] = output.weight
        return output is not None

    def start_output_at(self, value: float) -> None:
        """Set a regression head's bias, which would otherwise spend many steps climbing to the mean."""
        for name, p in self.head.items():
            if name.endswith(".bias") and p.numel() == 1:
                p.data.fill_(value)

    def maybe_random(self) -> dict[str, nn.Parameter]:
        """Frozen weights that a fresh load of the backbone might not reproduce."""
        known = hasattr(self.model, "peftlab_new_weights")
        return {} if known else {name: p for name, p in self.parameters.items() if "pooler." in name}

    def store_frozen_weights_as(self, dtype: torch.dtype) -> None:
        """Cast the blocks' frozen matrices once, so that autocast need not do it at every step."""
        for block in self.blocks:
            for module in block.module.modules():
                if isinstance(module, nn.Linear | Conv1D) and not module.weight.requires_grad:
                    module.weight.data = module.weight.data.to(dtype)
        for p in self.parameters.values():
            if p.dtype != dtype:
                p.data = p.data.clone()  # while one weight maps the file, all its fp32 pages stay resident

    def _is_head(self, name: str) -> bool:
        if name in getattr(self.model, "peftlab_new_weights", ()):
            return True
        if self.model.base_model is self.model or self.model.get_output_embeddings() is not None:
            return False  # no head, or a pretrained one
        new_pooler = "pooler." in name and not self.family.pretrained_pooler
        return new_pooler or not name.startswith(self.model.base_model_prefix + ".")

    def fingerprint_now(self) -> str:
        """A hash of a sample of every matrix, rounded so that a copy loaded in bf16 is recognised."""
        sha = hashlib.sha256()
        for name, p in self.model.base_model.named_parameters():
            if p.ndim == 2 and not p.is_meta and not name.startswith(("pooler.", "lm_head.", "peftlab.")):
                sample = p.detach().flatten()[:: p.numel() // 256 + 1]
                sha.update(sample.bfloat16().float().cpu().numpy().tobytes())
        return sha.hexdigest()[:16]

    def _announce_pooling(self, _: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        return args, {**kwargs, "peftlab_pooled": not self.family.generates}
