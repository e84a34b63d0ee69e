"""AdaMix over LoRA: the experts are M versions of LoRA's matrix A, and they share one B.

Wang et al. (2022), https://arxiv.org/abs/2205.12410. The routing and the loss are those of adamix.py.

    y = W₀h + b + (α/r) B A Dropout(h)        with A = Σₑ mixₑ Aₑ

    h     (..., inputs)
    W₀    (outputs, inputs)   a frozen pretrained matrix, with its bias b
    Aₑ    (r, inputs)         all M start as one matrix, uniformly distributed between −1/√inputs and +1/√inputs
    B     (outputs, r)        starts at zero
    mix   (M)                 in training, 1 for one expert drawn at random and 0 for the others; afterwards 1/M each
    α/r                       LoRA's fixed multiplier, where r is the rank; with `rslora` it is α/√r
"""

import torch
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.methods.adamix import BlockRouter, Experts, Mixture, MixtureConfig, Router
from peftlab.methods.base import Config, Part
from peftlab.methods.lora import LoRAConfig
from peftlab.methods.targets import targets_in


class MixedUpdate(Part):
    """(α/r) B A Dropout(h). An adapted layer computes `layer(h) + update(h)`."""

    kind = "lora"

    def __init__(
        self,
        inputs: int,
        outputs: int,
        rank: int,
        alpha: float,
        router: Router,
        dropout: float = 0,
        rslora: bool = False,
    ) -> None:
        super().__init__()
        bound = inputs**-0.5
        A = torch.empty(rank, inputs).uniform_(-bound, bound)
        self.experts = Experts(router, nn.Parameter(A.repeat(router.M, 1, 1)), bias=False)
        self.B = nn.Parameter(torch.zeros(outputs, rank))
        self.dropout = nn.Dropout(dropout)
        self.multiplier = alpha / rank**0.5 if rslora else alpha / rank

    def forward(self, h: Tensor) -> Tensor:
        z = self.experts(self.dropout(h))  # (..., r)
        z = self.multiplier * z  # (..., r)
        return z @ self.B.T  # (..., outputs)


# Attaching


class AdaMixLoRAConfig(MixtureConfig, LoRAConfig):
    """The options of the mixture, together with those of LoRA."""


class AdaMixLoRA(Mixture):
    """Adds an update to each target matrix of each block. All updates in one block follow the same draw."""

    def __init__(self, config: AdaMixLoRAConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        self.updates = nn.ModuleList()
        for block in backbone.blocks:
            router = BlockRouter(config.experts, block)
            for name, layer in targets_in(block, config.targets, backbone).items():
                # A matrix outside the blocks, such as BERT's pooler, has no block's draw to follow, and one expert.
                own = BlockRouter(1, block) if name in backbone.family.outer_matrices else router
                update = MixedUpdate(
                    layer.inputs, layer.outputs, config.rank, config.alpha, own, config.dropout, config.rslora
                )
                layer.add(update)  # From now on, that layer computes W₀h + b + update(h).
                self.updates.append(update.located_in(block))

    def for_inference(self) -> tuple[str, Config, dict[str, Tensor]]:
        """Average the experts, which leaves an ordinary LoRA."""
        config = LoRAConfig(**{name: getattr(self.config, name) for name in LoRAConfig.model_fields})
        weights = {name: w if name.endswith(".B") else w.mean(dim=0) for name, w in self.state_dict().items()}
        return "lora", config, {name.replace("experts.W", "A"): w for name, w in weights.items()}
