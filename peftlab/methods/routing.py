"""AdaMix's stochastic routing: a layer with M experts, and the choice among them."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from peftlab.backbones.sites import Block
from peftlab.methods.base import Part


class Router(Part):
    """Chooses `mix`, the weight of each expert, afresh for every pass through its block. It learns nothing.

    Training picks one expert for the whole batch. Evaluation takes the mean, unless an intervention
    sets `route` to given weights, or to "random": an expert per example, so that mix is (B, M).
    """

    kind = "router"

    def __init__(self, block: Block, M: int) -> None:
        super().__init__(block)
        self.M = M
        self.route: Literal["merged", "random"] | Tensor = "merged"
        self.mix = self._uniform()
        block.on_entry.append(self.draw)

    def draw(self) -> None:
        if self.training or self.route == "random":
            examples = () if self.training else (len(self.block.tokens.mask),)
            # torch's generator, because that is the one which gradient checkpointing replays.
            self.mix = F.one_hot(torch.randint(self.M, examples), self.M)
        else:
            self.mix = self.route if isinstance(self.route, Tensor) else self._uniform()

    def _uniform(self) -> Tensor:
        return torch.full((self.M,), 1 / self.M, dtype=torch.float64, device="cpu")


class Experts(nn.Module):
    """y = (Σₑ mixₑ Wₑ) h + Σₑ mixₑ bₑ, with W (M, out, in) and b (M, out)."""

    def __init__(self, router: Router, W: nn.Parameter, bias: bool = True) -> None:
        super().__init__()
        self.router, self.W = router, W
        self.b = nn.Parameter(torch.zeros(W.shape[:2])) if bias else None

    def forward(self, h: Tensor) -> Tensor:
        mix = self.router.mix.to(self.W, non_blocking=self.W.is_cuda)
        if mix.ndim == 1:
            b = None if self.b is None else mix @ self.b
            return F.linear(h, torch.einsum("e,eoi->oi", mix, self.W), b)
        every_expert = torch.einsum("...i,eoi->...eo", h, self.W) + (0 if self.b is None else self.b)
        return (self.router.block.tokens.spread(mix)[..., None] * every_expert).sum(dim=-2)
