"""Several runs' models as one. The tensors that differ are stacked, and `torch.func.vmap` maps the loss over them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from peftlab.backbones.outputs import Batch, logits_of
from peftlab.errors import PeftlabError
from peftlab.methods.adamix import Router
from peftlab.speed.apply import is_fast, store_frozen_weights_as
from peftlab.speed.at_once.dropout import use_mapped_dropout
from peftlab.speed.at_once.routes import Routes
from peftlab.speed.fusion import use_fast_fusion
from peftlab.training.codecs.base import to_device
from peftlab.training.device import DTYPES, Hardware
from peftlab.training.stepper import matrices

# A row of the stacked weights is padded to a multiple of this, because GPU kernels are slower on unaligned rows.
ALIGNMENT = 16
SAME_FOR_ALL = ("label_words", "smoothing")  # These entries apply to a whole batch, and not to one example.


class CannotStack(PeftlabError):
    """Training together would change these runs' results, so they have to train one at a time."""


class Slot(NamedTuple):
    """The place where a module keeps one value: in its parameters, its buffers or its plain attributes."""

    table: dict[str, Any]
    name: str

    @property
    def value(self) -> Any:
        return self.table[self.name]

    def put(self, value: Any) -> None:
        self.table[self.name] = value


class Span(NamedTuple):
    """Neighbouring columns of the stacked weights that share a learning rate and a weight decay."""

    columns: slice
    is_matrix: bool
    in_head: bool


class StackedModels:
    """Several runs' models, whose trainable parameters are stacked in `weights`, with one row for each run.

    Each run's parameters become views of its row, so its model stays usable for testing and probes. The passes under
    `vmap` go through `template`, one more model of the same method. It is attached with `fast=False`, since packing
    gives tensors shapes that depend on the data, which `vmap` cannot map. All the models share its frozen tensors.
    """

    def __init__(self, template: Any, models: list[Any], random_states: list[Tensor], hardware: Hardware) -> None:
        self.template, self.hardware = template.train(), hardware
        fast = is_fast(models[0])
        if fast and hardware.precision != "fp32":
            store_frozen_weights_as(template, DTYPES[hardware.precision])
        self._stack_weights(models)
        self._share_frozen(models)
        self._stack_untrained(models)
        self.routes = Routes(template, random_states)
        _prepare_template(template, hardware, fast)

    def losses(self, members: list[int], batch: Batch) -> Tensor:
        """Return the loss of each run in `members`. The batch holds equally many examples of each, run after run."""
        common = {name: batch[name] for name in SAME_FOR_ALL if name in batch}
        own = {name: value.unflatten(0, (len(members), -1)) for name, value in batch.items() if name not in common}

        def loss(own: Batch, mixes: Tensor) -> Tensor:
            self.routes.begin(mixes)
            return self.template.peftlab.loss(self.template, own | common)

        if not self.template.training:
            self.template.train()
        losses = self._map(loss, members, own, self.to_device(self.routes.upcoming(members)))
        self.routes.advance(members)
        return losses

    @torch.no_grad()
    def logits(self, members: list[int], batch: Batch) -> Tensor:
        """Return each run's logits for the same batch in eval mode, in the shape (runs, examples, classes)."""
        if self.template.training:
            self.template.eval()
        return self._map(lambda: logits_of(self.template, batch), members)

    def to_device(self, tensor: Tensor) -> Tensor:
        return to_device({"": tensor}, self.weights.device)[""]

    def _map(self, compute: Callable[..., Tensor], members: list[int], *arguments: Any) -> Tensor:
        """Map `compute` over the members, giving it each one's values in the template and its part of the arguments."""

        def for_one_run(trained: list[Tensor], others: list[Tensor], *own_arguments: Any) -> Tensor:
            for slot, position in self.trained_slots:
                slot.put(trained[position])
            for position, value in zip(self.others, others, strict=True):
                self.other_slots[position].put(value)
            before = [slot.value for slot in self.other_slots]
            result = compute(*own_arguments)
            for slot, value in zip(self.other_slots, before, strict=True):
                if slot.value is not value:
                    raise CannotStack(f"it changes its own {slot.name!r} as it trains")
            return result

        weights, others = self.weights, list(self.others.values())
        rows = None if members == list(range(len(weights))) else self.to_device(torch.tensor(members))
        if rows is not None:
            weights, *others = (stack.index_select(0, rows) for stack in (weights, *others))
        *pieces, _padding = weights.split(self.widths, dim=1)
        trained = [piece.view(len(members), *shape) for piece, shape in zip(pieces, self.shapes, strict=True)]
        with self.hardware.autocast():
            results = torch.func.vmap(for_one_run, randomness="different")(trained, others, *arguments)
        if rows is not None:  # The forward pass may have updated a buffer, such as a running mean.
            for stack, updated in zip(self.others.values(), others, strict=True):
                stack.index_copy_(0, rows, updated)
        return results

    def _stack_weights(self, models: list[Any]) -> None:
        head, decaying = set(self.template.peftlab.backbone.head.values()), matrices(self.template)
        trained = {name: p for name, p in self.template.named_parameters() if p.requires_grad}
        names: list[str] = []
        self.spans: list[Span] = []
        for kind in [(True, False), (True, True), (False, False), (False, True)]:
            start = sum(trained[name].numel() for name in names)
            names += [name for name, p in trained.items() if (p in decaying, p in head) == kind]
            end = sum(trained[name].numel() for name in names)
            if end > start:
                self.spans.append(Span(slice(start, end), *kind))
        self.shapes = [trained[name].shape for name in names]
        self.widths = [*(shape.numel() for shape in self.shapes), -end % ALIGNMENT]

        weights = torch.zeros(len(models), sum(self.widths), device=self.hardware.device)
        for model, row in zip([*models, self.template], [*weights, None], strict=True):
            own = dict(model.named_parameters())
            for name, piece in zip(names, (weights[0] if row is None else row).split(self.widths), strict=False):
                view = piece.view(trained[name].shape)
                own[name].data = view if row is None else view.copy_(own[name].data)
        self.weights = weights.requires_grad_()
        positions = {trained[name]: position for position, name in enumerate(names)}
        self.trained_slots = [  # A tied tensor has several slots.
            (Slot(module._parameters, name), positions[p])
            for module in self.template.modules()
            for name, p in module._parameters.items()
            if p in positions
        ]

    def _share_frozen(self, models: list[Any]) -> None:
        self.template.to(self.hardware.device)
        frozen = {name: p for name, p in self.template.peftlab.backbone.parameters.items() if not p.requires_grad}
        for model in models:
            for name, p in frozen.items():
                model.peftlab.backbone.parameters[name].data = p.data
            model.to(self.hardware.device)

    def _stack_untrained(self, models: list[Any]) -> None:
        """Stack the untrained values that may differ, such as Fusion's adapters, LoRA's multiplier or running means."""
        self.other_slots = list(_untrained_slots(self.template))
        self.others: dict[int, Tensor] = {}  # The keys are indices into `other_slots`.
        saved = {id(tensor) for tensor in self.template.peftlab.state_dict(keep_vars=True).values()}
        for position, slots in enumerate(zip(*map(_untrained_slots, models), strict=True)):
            values, first = [slot.value for slot in slots], self.other_slots[position].value
            if isinstance(first, Tensor):
                may_change = id(first) in saved and not isinstance(first, nn.Parameter)
                if may_change or not all(torch.equal(value, first) for value in values):
                    self.others[position] = torch.stack([value.detach() for value in values])
                for n, value in enumerate(values):
                    value.data = self.others[position][n] if position in self.others else first.data
            elif any(value != first for value in values):
                self.others[position] = torch.tensor(values, device=self.hardware.device)


def _untrained_slots(model: Any) -> Iterator[Slot]:
    """Yield the slots of the method's plain numbers and frozen tensors. `Routes` handles those of AdaMix's routers."""
    for module in model.peftlab.modules():
        if isinstance(module, Router):
            continue
        for table in (module._parameters, module._buffers, vars(module)):
            for name, value in table.items():
                if type(value) in (int, float) or (isinstance(value, Tensor) and not value.requires_grad):
                    yield Slot(table, name)


def _prepare_template(template: Any, hardware: Hardware, fast: bool) -> None:
    """Give the template the speed optimisations that work under `vmap`, and the precision that a single run has."""
    if fast:
        use_fast_fusion(template.peftlab)
        if hardware.device.type == "cpu":  # A GPU's own dropout is one kernel, and so is faster.
            use_mapped_dropout(template)
    if hardware.precision == "fp32":
        return
    # `vmap` splits an operation into simpler ones before autocast sees it. A bias in 32 bits would then widen
    # a linear layer's output, and a softmax over the vocabulary would stay in 16.
    for block in template.peftlab.backbone.blocks:
        for layer in block.module.modules():
            if isinstance(layer, nn.Linear) and layer.bias is not None and not layer.bias.requires_grad:
                layer.bias = nn.Parameter(layer.bias.to(DTYPES[hardware.precision]), requires_grad=False)
    if (output := template.get_output_embeddings()) is not None:
        output.register_forward_hook(lambda _layer, _inputs, logits: logits.float())
