"""BitFit: train the biases of the pretrained model, and none of its matrices.

Ben Zaken et al. (2022), https://arxiv.org/abs/2106.10199

    y = W₀h + b

    W₀   (outputs, inputs)   frozen
    b    (outputs)           trained, starting from its pretrained value; the same holds for a layer norm's bias

Some models, such as T5, are built without biases. Their layers are given one that starts at zero, as in the Compacter
paper's experiments.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.methods.base import Config, Method


class AddedBias(nn.Module):
    """y + b, for the output y of a layer that has no bias of its own."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.b = nn.Parameter(torch.zeros(outputs))

    def forward(self, y: Tensor) -> Tensor:
        # An output layer can have spare rows that stand for no token. Those get no bias.
        b = F.pad(self.b, (0, y.shape[-1] - len(self.b)))
        return y + b.to(y.dtype)

    def as_hook(self, layer: nn.Module, inputs: tuple, y: Tensor) -> Tensor:
        return self(y)


# Attaching


class BitFit(Method):
    def __init__(self, config: Config, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        for bias in backbone.biases():
            bias.requires_grad_(True)
        self.added = nn.ModuleList()
        for layer, outputs in backbone.missing_biases():
            added = AddedBias(outputs)
            layer.register_forward_hook(added.as_hook, prepend=True)
            self.added.append(added)
