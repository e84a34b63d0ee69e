"""AdaMix's random routing for stacked runs. Each run gets the experts that it would have drawn if it trained alone."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from peftlab.methods.adamix import BlockRouter

PASSES = 2  # AdaMix makes this many forward passes for one loss.


class Routes:
    """A replacement for the routers' random draws, which under `vmap` would come from one generator for all runs.

    Each run's next draws wait in a queue. `states` holds the state of each run's random generator before training.
    """

    def __init__(self, model: Any, states: list[Tensor]) -> None:
        routers = [module for module in model.peftlab.modules() if isinstance(module, BlockRouter)]
        for router in routers:
            callbacks = router.block.on_entry
            callbacks[callbacks.index(router.draw)] = partial(self._take, router, router.mix.float().to(model.device))
        self.experts = max((router.M for router in routers), default=1)
        self.generators = [torch.Generator().set_state(state) for state in states]
        self.queues = torch.empty(len(states), PASSES * len(routers), dtype=torch.long)
        self.used = self.queues.shape[1]
        self.advance(list(range(len(states))))

    def upcoming(self, members: list[int]) -> Tensor:
        """Return the weight of each expert in these runs' next draws, in the shape (runs, draws, experts)."""
        return torch.eye(self.experts)[self.queues[members]]

    def begin(self, mixes: Tensor) -> None:
        """Start the computation of one loss. `mixes` is one run's part of what `upcoming` returned."""
        self.mixes, self.used = mixes, 0

    def advance(self, members: list[int]) -> None:
        """Remove the draws that the last loss used from these runs' queues, and add as many new ones."""
        if self.used:
            fresh = [torch.randint(self.experts, (self.used,), generator=self.generators[n]) for n in members]
            self.queues[members] = torch.cat([self.queues[members, self.used :], torch.stack(fresh)], dim=1)

    def _take(self, router: BlockRouter, merged: Tensor) -> None:
        # A shared projection has only one expert, but in training it still uses up a draw, as it does in a single run.
        router.mix = self.mixes[self.used] if router.training and router.M > 1 else merged
        self.used += router.training
