"""The recipe, which holds the hyperparameters of training and decoding."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from peftlab.options import Options, SmallCount, added

# This number is hashed into every run's id. Raise it with any change that alters a run's result.
RECIPE_VERSION = 1


class Recipe(Options):
    epochs: PositiveInt | None = None  # None chooses by the number of rows, from 20 for a handful down to 3.
    lr: NonNegativeFloat | None = None  # None means the method's default learning rate.
    head_lr: NonNegativeFloat | None = None  # This is the task head's learning rate. None means the same as `lr`.
    batch_size: PositiveInt = 16
    accumulate: PositiveInt = 1  # Each step accumulates the gradients of this many batches.
    # The learning rate rises for this fraction of the steps, and then decays linearly to zero.
    warmup: Annotated[float, Field(ge=0, lt=1)] = 0.1
    weight_decay: NonNegativeFloat = 0.0  # It applies to matrices only.
    clip: PositiveFloat | None = 1.0  # The gradient's norm is clipped to this value.
    # The model is validated this many times, evenly spaced, and the last time is at the end of training.
    evaluations: Annotated[int, Field(gt=0, le=100_000)] = 5
    patience: PositiveInt | None = 10  # Training stops after this many validations without improvement.
    max_length: Annotated[int, Field(ge=8, le=2**20)] = 128
    fixed_length: bool = False  # If True, every batch is padded to `max_length`.
    max_steps: PositiveInt | None = added(None)  # This overrides `epochs`. The rows are repeated if necessary.
    # The mean of these metrics selects the best checkpoint. By default, the task's own metric does.
    select_on: tuple[str, ...] = added(())
    # `TextToTextCodec` describes these formats of T5's inputs and targets.
    text_format: Literal["plain", "named", "t5", "t5-entailment"] = added("plain")
    # A template makes a masked language model classify by predicting a masked word. Give the name of a built-in
    # template, or a text with {a} for the input and {mask} for that word.
    template: str = added("")
    label_words: tuple[str, ...] = added(())  # For each class, this gives the word to predict at the mask.
    beams: SmallCount = added(1)
    length_penalty: float = added(1.0)  # A beam's log-probability is divided by its length to this power.
    no_repeat: NonNegativeInt = added(0)  # No n-gram of this many tokens is generated twice.
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = added(0.0)
    backbone_dropout: bool = added(True)
    # A generated text ends after this many tokens. For a user's replies, the default follows from the longest of them.
    max_new_tokens: Annotated[int, Field(gt=0, le=2**15)] | None = added(None)
    # Each block's activations are then computed again in the backward pass, which saves memory and costs time.
    gradient_checkpointing: bool = added(False)
    # The loss of a row is multiplied by the weight of its class. `make_plan` turns "balanced" or a dict into these.
    class_weights: tuple[NonNegativeFloat, ...] = added(())

    @field_validator("select_on", "label_words", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) else value  # `--set` gives one string with commas.

    def filled_in(self, rows: int, lr: float) -> Self:
        epochs = self.epochs or min(20, max(3, math.ceil(1500 / rows)))
        return self.replace(epochs=epochs, lr=lr if self.lr is None else self.lr)
