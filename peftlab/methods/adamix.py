"""AdaMix: a mixture of experts that routes at random in training, and is averaged into one adapter afterwards.

Wang et al. (2022), https://arxiv.org/abs/2205.12410

The experts are M versions of an adapter's down-projection (adapter.py). They share one up-projection.

    A(h) = W_up GELU(W h + b) + b_up        with W = Σₑ mixₑ Wₑ and b = Σₑ mixₑ bₑ

    h      (..., d)
    Wₑ     (m, d)   expert e's matrix, where m is the width of the bottleneck
    W_up   (d, m)
    mix    (M)      in training, 1 for one expert that is drawn for the whole batch, and 0 for the others;
                    in evaluation, 1/M for every expert, which is called merging them

Every matrix starts normal with a standard deviation of 0.02, each drawn on its own, and the biases start at zero.

Each batch passes through the model twice, with new draws in every layer. That gives the logits z₁ and z₂, and the
class probabilities p₁ and p₂. The consistency loss makes the two passes agree:

    loss = task loss(z₁) + w · ½ [KL(p̄₂ ‖ p₁) + KL(p̄₁ ‖ p₂)]

KL is the Kullback–Leibler divergence, w is a fixed weight, and no gradient flows through a probability with a bar.
A regression task has no class probabilities, so there a batch passes through once, and the loss is the task's.
"""

from typing import Literal, Self

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, model_validator
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.outputs import Batch, forward, mean_over_targets
from peftlab.backbones.sites import Block
from peftlab.methods.adapter import PfeifferConfig
from peftlab.methods.base import Config, Method, Part, normal
from peftlab.options import SmallCount, Width


class Router(Part):
    """Returns `mix`. It has no parameters, and it never looks at the input."""

    kind = "router"

    def __init__(self, M: int) -> None:
        super().__init__()
        self.M = M

    def forward(self) -> Tensor:
        if self.training:
            expert = torch.randint(self.M, ())
            return F.one_hot(expert, self.M)  # (M)
        # This is in 64 bits, so that 1/M is rounded only once, to the precision of the experts.
        return torch.full((self.M,), 1 / self.M, dtype=torch.float64, device="cpu")  # (M)


class Experts(nn.Module):
    """A linear layer in M versions, which computes Wh + b for the router's mix of them."""

    biases = ("b",)  # This tells the optimiser that b takes no weight decay, although it has two axes.

    def __init__(self, router: Router, W: nn.Parameter, bias: bool = True) -> None:
        super().__init__()
        self.router = router
        self.W = W  # (M, outputs, inputs)
        self.b = nn.Parameter(torch.zeros(W.shape[:2])) if bias else None  # (M, outputs)

    def forward(self, h: Tensor) -> Tensor:
        mix = self.router().to(self.W, non_blocking=self.W.is_cuda)  # (M)
        W = torch.einsum("e,eoi->oi", mix, self.W)  # (outputs, inputs)
        b = None if self.b is None else mix @ self.b  # (outputs)
        return F.linear(h, W, b)


class MixtureAdapter(Part):
    """A(h), with a router for each projection. A shared projection is one whose router has M = 1."""

    kind = "adapter"

    def __init__(self, d: int, m: int, down: Router, up: Router) -> None:
        super().__init__()
        self.down = Experts(down, normal(down.M, m, d))
        self.up = Experts(up, normal(up.M, d, m))

    def forward(self, h: Tensor) -> Tensor:
        z = F.gelu(self.down(h))  # (..., m)
        return self.up(z)  # (..., d)


def consistency_loss(z1: Tensor, z2: Tensor, scored: Tensor | None = None) -> Tensor:
    """Return ½ [KL(p̄₂ ‖ p₁) + KL(p̄₁ ‖ p₂)], for logits of the shape (..., classes).

    The result is the mean over the examples. For written text, it is the mean over the positions that are `scored`.
    """
    log_p1, log_p2 = z1.float().log_softmax(-1), z2.float().log_softmax(-1)

    def KL(log_q: Tensor, log_p: Tensor) -> Tensor:
        return (log_q.exp() * (log_q - log_p)).sum(-1)

    return mean_over_targets(KL(log_p2.detach(), log_p1) + KL(log_p1.detach(), log_p2), scored) / 2


# Attaching

MAX_EXPERT_UNITS = 32_768  # This limits experts times width, so that a typo cannot fill the memory.


class MixtureConfig(Config):
    experts: SmallCount = 4  # M
    consistency: NonNegativeFloat = 1.0  # w; the authors use 100 for generation.

    @model_validator(mode="after")
    def _experts_fit(self) -> Self:
        if self.experts * (getattr(self, "bottleneck", 0) or getattr(self, "rank", 0)) > MAX_EXPERT_UNITS:
            raise ValueError(
                f"The experts are together wider than the limit of {MAX_EXPERT_UNITS:,}. Take fewer or narrower."
            )
        return self


class AdaMixConfig(MixtureConfig):
    bottleneck: Width = 48  # m
    share: Literal["up", "down", "none"] = "up"  # Which projection do all experts share?


class BlockRouter(Router):
    """A router inside a model. It draws once, as a batch enters its block, so several layers can share one draw."""

    def __init__(self, M: int, block: Block) -> None:
        super().__init__(M)
        self.block = block
        self.mix = torch.full((M,), 1 / M, dtype=torch.float64, device="cpu")
        block.on_entry.append(self.draw)  # The block calls this whenever a batch enters it.

    def draw(self) -> None:
        self.mix = super().forward()

    def forward(self) -> Tensor:
        return self.mix


class Mixture(Method):
    """The loss that AdaMix trains with, whether its experts are adapters or LoRA's matrices (adamix_lora.py)."""

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        first = forward(model, batch)
        is_regression = first.all_logits.shape[-1] == 1  # A single output gives no probabilities to compare.
        if is_regression or not self.config.consistency:
            return first.loss
        second = forward(model, batch)
        disagreement = consistency_loss(first.all_logits, second.all_logits, first.scored)
        return first.loss + self.config.consistency * disagreement


class AdaMix(Mixture):
    """Adds a mixture of adapters to each block, after the feed-forward sublayer."""

    def __init__(self, config: AdaMixConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        self.adapters = nn.ModuleList()
        for block in backbone.blocks:
            down = BlockRouter(1 if config.share == "down" else config.experts, block)
            up = BlockRouter(1 if config.share == "up" else config.experts, block)
            adapter = MixtureAdapter(backbone.width, config.bottleneck, down, up)
            block.sublayers["ffn"].add(adapter, "before_dropout")
            self.adapters.append(adapter.located_in(block))

    def for_inference(self) -> tuple[str, Config, dict[str, Tensor]]:
        """Average the experts' weights and biases, which leaves one ordinary adapter in each block."""
        config = PfeifferConfig(bottleneck=self.config.bottleneck, position="before_dropout", activation="gelu")
        merged = {}
        for name, experts in self.state_dict().items():
            layer, _, tensor = name.rpartition(".")
            merged[f"{layer}.{'weight' if tensor == 'W' else 'bias'}"] = experts.mean(dim=0)
        return "pfeiffer", config, merged
