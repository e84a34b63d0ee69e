"""Prompt tuning (Lester et al., 2021): trained vectors before the input's embeddings, and nothing else."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.errors import PeftlabError
from peftlab.methods.base import Config, Method


class PromptConfig(Config):
    length: PositiveInt = 100
    init: Literal["vocabulary", "random"] = "vocabulary"  # the first rows of the embeddings, or U(−½, ½)


class PromptTuning(Method):
    """The first layer reads [P; E(x)], with P (p, d). In T5 only the encoder does."""

    def __init__(self, config: PromptConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        p, E = config.length, backbone.entrance.embeddings
        if config.init == "vocabulary" and p > len(E):
            raise PeftlabError(f"length={p} exceeds the vocabulary of {len(E)}. Shorten it, or set init='random'.")
        start = E[:p].detach().clone() if config.init == "vocabulary" else torch.rand(p, E.shape[1]) - 0.5
        self.P = nn.Parameter(start)
        backbone.entrance.prompt = self.forward
        backbone.shortcuts.trim = False  # the token that a classifier reads is no longer the first

    def forward(self) -> Tensor:
        return self.P
