"""Prompt tuning: a few trained vectors go before the embeddings of the input, and nothing else is added.

Lester et al. (2021), https://arxiv.org/abs/2104.08691

    X′ = [P; X]

    X    (B, T, d)       the embeddings of the input's tokens
    P    (p, d)          the prompt, which is the same for every example
    X′   (B, p + T, d)   what the first layer reads

P starts as the embeddings of the first p tokens of the vocabulary, or uniformly distributed between −½ and ½. It has
pd parameters. Unlike a prefix, it enters the model once, and takes up positions as tokens do.
"""

from typing import Literal

import torch
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.errors import PeftlabError
from peftlab.methods.base import Config, Method
from peftlab.options import Width


def with_prompt(P: Tensor, X: Tensor) -> Tensor:
    """Return [P; X]."""
    for_every_example = P.to(X).expand(len(X), -1, -1)  # (B, p, d)
    return torch.cat([for_every_example, X], dim=1)  # (B, p + T, d)


# Attaching


class PromptConfig(Config):
    length: Width = 100  # p
    init: Literal["vocabulary", "random"] = "vocabulary"


class PromptTuning(Method):
    """Puts the prompt before every input. In a model with an encoder and a decoder, only the encoder gets it."""

    def __init__(self, config: PromptConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        p, embeddings = config.length, backbone.prompt_site.embeddings  # (vocabulary, d)
        if config.init == "random":
            self.P = nn.Parameter(torch.rand(p, embeddings.shape[1]) - 0.5)
        elif p <= len(embeddings):
            self.P = nn.Parameter(embeddings[:p].detach().clone())
        else:
            raise PeftlabError(
                f"length={p} exceeds the vocabulary of {len(embeddings)}. Shorten it, or set init='random'."
            )
        backbone.prompt_site.add(self.forward, p)

    def forward(self, X: Tensor) -> Tensor:
        return with_prompt(self.P, X)
