"""The settings of the training loop."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from peftlab.options import Options, added

# Part of every run's identity. Raise it with any change that moves a run's result.
RECIPE_VERSION = 1


class Recipe(Options):
    epochs: PositiveInt | None = None  # None: by the number of rows, from 20 for a handful down to 3
    lr: NonNegativeFloat | None = None  # None: the method's own
    head_lr: NonNegativeFloat | None = None  # of the task head; None: the same as lr
    batch_size: PositiveInt = 16
    accumulate: PositiveInt = 1  # batches to a step
    warmup: Annotated[float, Field(ge=0, lt=1)] = 0.1  # share of the steps; then a linear decay to zero
    weight_decay: NonNegativeFloat = 0.0  # on matrices only
    clip: PositiveFloat | None = 1.0  # of the gradient's norm
    evaluations: PositiveInt = 5  # on the validation rows, evenly spaced, the last at the end
    patience: PositiveInt | None = 10  # evaluations without improvement before stopping
    max_length: Annotated[int, Field(ge=8)] = 128
    fixed_length: bool = False  # pad every batch to max_length
    max_steps: PositiveInt | None = added(None)  # stop here, or repeat the rows until here, whatever `epochs` says
    select_on: tuple[str, ...] = added(())  # the metrics whose mean picks the checkpoint; by default the score
    text_format: Literal["plain", "named", "t5"] = added("plain")  # of T5's inputs and targets: see its codec
    template: str = added("")  # makes a masked language model fill a gap: a name, or a text with {a} and {mask}
    label_words: tuple[str, ...] = added(())  # what goes in that gap, for each class
    beams: PositiveInt = added(1)
    length_penalty: float = added(1.0)  # a beam's log-probability is divided by its length to this power
    no_repeat: NonNegativeInt = added(0)  # no run of this many tokens is written twice
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = added(0.0)
    backbone_dropout: bool = added(True)

    @field_validator("select_on", "label_words", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) else value  # as --set gives it

    def filled_in(self, rows: int, lr: float) -> Self:
        epochs = self.epochs or min(20, max(3, math.ceil(1500 / rows)))
        return self.replace(epochs=epochs, lr=lr if self.lr is None else self.lr)
