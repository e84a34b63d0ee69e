"""A stock transformers model as a method sees it: its blocks, its norms, its biases and its task head."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from peftlab.backbones.attention import attend, use_attention
from peftlab.backbones.families import family_of, max_tokens
from peftlab.backbones.identity import Origin
from peftlab.backbones.prompt_site import PromptSite
from peftlab.backbones.shifts import Shift
from peftlab.backbones.sites import Projection
from peftlab.backbones.tokens import TokenReader

T5_EMBEDDINGS, T5_TOKENS = 32_128, 32_100  # T5's table of embeddings is padded with rows that no token uses.


class Backbone:
    """Opens the sites in `model`. It computes what it did before, until a method adds something to one of them."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.family = family_of(model.config)
        self.name: str = model.name_or_path
        self.width: int = model.config.hidden_size
        self.loaded_in_16_bits = model.dtype.itemsize == 2

        use_attention(model, attend, "peftlab")
        self.stacks = self.family.stacks(model.base_model)
        self.blocks = [block for _, blocks in self.stacks for block in blocks]
        for stack, blocks in self.stacks:
            TokenReader(stack, blocks[0].stack == "decoder", max_tokens(model.config), self.family.rotary)
        self.prompt_site = PromptSite(*(stack for stack, _ in self.stacks))
        self.shifts: list[Shift] = []

        # These are the stock parameters, listed before a method adds its own.
        self.parameters = dict(model.named_parameters())
        self.head = {name: p for name, p in self.parameters.items() if self._is_head(name)}
        self._open_outer_matrices()
        self.origin = Origin(model)  # Saving compares the model with this, to find out what has changed.
        self.trained: set[str] = set()  # These are the names of the stock parameters that the method trains.
        self.tuned: str | None = None  # If multi-task training has changed the weights, this is their fingerprint.

    @property
    def body(self) -> dict[str, nn.Parameter]:
        """Return the stock parameters without the task head."""
        return {name: p for name, p in self.parameters.items() if name not in self.head}

    @property
    def has_weights(self) -> bool:
        """A model that was built only to count its parameters has their shapes, but no values."""
        return self.model.device.type != "meta"

    def norms(self) -> list[nn.Module]:
        return [module for module in self.model.base_model.modules() if _is_norm(module)]

    def biases(self) -> list[nn.Parameter]:
        # The name has to end in "bias", since T5's relative_attention_bias.weight is a table and not a bias.
        return [p for name, p in self.parameters.items() if name.endswith(".bias")]

    def missing_biases(self) -> list[tuple[nn.Module, int]]:
        """In a family that is built without biases, list the layers that lack one, each with its number of outputs."""
        if self.family.has_biases:
            return []
        inside = [module for block in self.blocks for module in block.module.modules()]
        layers: list[Any] = [
            m for m in [*inside, self.model.get_output_embeddings()] if isinstance(m, nn.Linear) or _is_norm(m)
        ]
        lacking = [m for m in layers if getattr(m, "bias", None) is None]  # Qwen2 has a few.
        return [(m, T5_TOKENS if len(m.weight) == T5_EMBEDDINGS else len(m.weight)) for m in lacking]

    def shift(self, W0: nn.Parameter, source: nn.Module, delta: Callable[[], Tensor]) -> None:
        """From now on, the layers that read W0 read W0 + delta(), which is a function of `source`'s parameters."""
        self.shifts.append(Shift(self.model, W0, source, delta))

    def clear(self) -> None:
        """Take every method off the sites."""
        self.prompt_site.clear()
        for shift in self.shifts:
            shift.delta = None
        for block in self.blocks:
            block.clear()

    def share_body_with(self, model: Any) -> None:
        """Make another stock model of this backbone compute with these very tensors, under its own head."""
        body = set(self.body.values())
        for name, p in self.model.named_parameters(remove_duplicate=False):
            if p in body:
                owner, _, attribute = name.rpartition(".")
                setattr(model.get_submodule(owner), attribute, p)

    def untie_output_layer(self) -> bool:
        """Make a copy of a language model's output layer its task head. Return False if it has no such layer."""
        output = self.model.get_output_embeddings()
        if output is not None:
            output.weight = nn.Parameter(output.weight.detach().clone())
            name = next(name for name, p in self.model.named_parameters() if p is output.weight)
            self.parameters[name] = self.head[name] = output.weight
        return output is not None

    def start_output_at(self, value: float) -> None:
        """Set a regression head's bias, which would otherwise spend many steps on climbing to the mean label."""
        for name, p in self.head.items():
            if name.endswith(".bias") and p.numel() == 1:
                p.data.fill_(value)

    def _open_outer_matrices(self) -> None:
        """A pretrained linear layer outside the blocks, such as BERT's pooler, is listed with the last block."""
        layers, head = dict(self.model.base_model.named_modules()), set(self.head.values())
        for name, path in self.family.outer_matrices.items():
            if path in layers and layers[path].weight not in head:
                self.blocks[-1].matrices[name] = Projection(layers[path])

    def _is_head(self, name: str) -> bool:
        if name in getattr(self.model, "peftlab_new_weights", ()):  # The pretrained checkpoint did not have it.
            return True
        if self.model.base_model is self.model or self.model.get_output_embeddings() is not None:
            return False  # The model has no head, or a pretrained one.
        new_pooler = "pooler." in name and not self.family.pretrained_pooler
        return new_pooler or not name.startswith(self.model.base_model_prefix + ".")


def _is_norm(module: Any) -> bool:
    """Most families define a class of their own for their norm."""
    return type(module).__name__.endswith(("LayerNorm", "RMSNorm"))
