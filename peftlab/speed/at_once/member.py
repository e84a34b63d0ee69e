"""A member, which is one of the runs that train together, with its own examples, batch order and history."""

from collections.abc import Iterator
from dataclasses import dataclass

from peftlab.training.codecs.base import Example
from peftlab.training.history import Diverged, History
from peftlab.training.plan import Plan
from peftlab.training.run import Run
from peftlab.training.sampling import draw_steps


@dataclass(eq=False)
class Member:
    plan: Plan
    run: Run
    examples: dict[str, list[Example]]  # The keys are the names of the splits.
    history: History
    error: Diverged | None = None

    def steps(self) -> Iterator[list[Example]]:
        """Yield the examples of each step, in the same order as if this run trained alone."""
        train = self.examples["train"]
        for _, rows in draw_steps([len(train)], self.plan.recipe, self.plan.seed):
            examples = [train[i] for i in rows]
            self.history.tokens += sum(map(self.run.codec.length, examples))
            yield examples
