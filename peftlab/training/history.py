"""What the training loop keeps track of: the losses, the validation scores, and what training has cost."""

import math
from dataclasses import dataclass, field

from peftlab.errors import PeftlabError
from peftlab.training.recipe import Recipe


class Diverged(PeftlabError):
    """The loss is no longer a finite number."""


@dataclass
class History:
    recipe: Recipe
    steps: int  # This many are planned. An early stop leaves the curve shorter.
    curve: dict[str, list[float | None]] = field(default_factory=lambda: {"loss": [], "validation_score": []})
    best_score: float = -math.inf
    validations_since_best: int = 0
    seconds: float = 0.0  # This counts the training steps, and not the validations.
    tokens: int = 0
    peak_memory_mb: float = 0.0
    interrupted: bool = False

    def add_loss(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise Diverged(
                f"The loss became {loss} at step {len(self.curve['loss']) + 1} of {self.steps}. "
                f"Try a learning rate below {self.recipe.lr:g}, or precision fp32."
            )
        self.curve["loss"].append(round(loss, 5))

    def add_cost(self, seconds: float, memory_mb: float) -> None:
        self.seconds += seconds
        self.peak_memory_mb = max(self.peak_memory_mb, memory_mb)

    def is_best(self, score: float) -> bool:
        """Record a validation score and tell whether it is the best so far.

        Small validation sets often give a tie. The later score then counts as the best.
        """
        self.validations_since_best = 0 if score > self.best_score else self.validations_since_best + 1
        self.best_score = max(self.best_score, score)
        return score == self.best_score

    def out_of_patience(self) -> bool:
        return bool(self.recipe.patience and self.validations_since_best >= self.recipe.patience)

    def check_validated(self) -> None:
        if self.best_score == -math.inf:
            raise Diverged("The model's outputs are not numbers. Try a lower learning rate, or precision fp32.")
