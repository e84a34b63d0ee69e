"""The invariants, which are the properties that every method must have.

Each is a function that takes a `Subject`, the method under test with its options and a model family. Its docstring
states the property and is the line that `check` reports. The function raises an error if the property does not hold.
"""

import copy
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import torch
from torch import Tensor

from peftlab.backbones.families import FAMILIES
from peftlab.checks.tiny_models import (
    PAD,
    attached,
    batch_for,
    gradients,
    logits,
    packing_as_in_training,
    pool,
    small_options,
    stock,
)
from peftlab.errors import PeftlabError
from peftlab.methods.registry import METHODS
from peftlab.training.attach import attach
from peftlab.training.inference import merge
from peftlab.training.weights import restore, save


class Broken(Exception):
    pass


@dataclass(frozen=True)
class Subject:
    method: str
    family: str
    options: dict[str, Any]

    def model(self, **changes: Any) -> Any:
        return attached(self.method, self.family, **self.options | changes)


def _gap(a: Tensor, b: Tensor) -> float:
    return float((a - b).abs().max()) if a.shape == b.shape else float("inf")


def _same(a: Tensor, b: Tensor, what: str = "the logits") -> None:
    if not _gap(a, b) <= 1e-4 * max(1, float(b.abs().max())):  # The negated comparison makes NaN fail too.
        raise Broken(f"{what} differ by {_gap(a, b):.2g}")


def changes_the_output(subject: Subject) -> None:
    """It changes the model's output"""
    model, bare = subject.model(), stock(subject.family)
    if subject.method != "head":  # With the same head in both models, any difference comes from the method.
        bare.load_state_dict(model.peftlab.backbone.head, strict=False)
    if not _gap(logits(model), logits(bare)) > 1e-4:
        raise Broken("the logits are the bare model's, or not numbers")


def is_deterministic(subject: Subject) -> None:
    """Evaluating twice gives the same"""
    model = subject.model()
    _same(logits(model), logits(model))


def ignores_its_batch(subject: Subject) -> None:
    """An example does not depend on its batch"""
    model = subject.model()
    batch, singly = batch_for(model), []
    for i, n in enumerate(batch["attention_mask"].sum(1)):
        padded = batch["input_ids"].shape
        singly.append(
            logits(model, {k: x[i : i + 1, :n] if x.shape == padded else x[i : i + 1] for k, x in batch.items()})
        )
    _same(logits(model, batch), torch.cat(singly))


def ignores_packing(subject: Subject) -> None:
    """Leaving padding out changes nothing"""
    _same(logits(subject.model()), logits(subject.model(fast=False)))


@torch.no_grad()
def causal(subject: Subject) -> None:
    """No position depends on a later one"""
    model = subject.model()
    batch, changed = batch_for(model, (6, 6)), batch_for(model, (6, 6))
    changed["labels" if model.config.is_encoder_decoder else "input_ids"][:, 2:] = 9
    _same(model(**batch).logits[:, :2], model(**changed).logits[:, :2])


def generates(subject: Subject) -> None:
    """Beam search is the same cached, uncached and alone"""
    model = subject.model()
    ids, mask, _ = batch_for(model, (6, 3), left=not model.config.is_encoder_decoder).values()
    how = {"max_new_tokens": 4, "min_new_tokens": 4, "num_beams": 2, "pad_token_id": PAD, "output_logits": True}

    def scores(ids: Tensor, mask: Tensor, use_cache: bool = True) -> Tensor:
        out = model.generate(ids, attention_mask=mask, use_cache=use_cache, return_dict_in_generate=True, **how)
        return torch.stack(out.logits, dim=1)

    _same(scores(ids, mask), scores(ids, mask, use_cache=False))
    _same(scores(ids, mask)[2:], scores(ids[1:, mask[1] == 1], mask[1:, mask[1] == 1]))


def trains(subject: Subject) -> None:
    """What is trainable moves, and nothing else"""
    adapters = {"adapters": pool(subject.family)} if subject.method == "fusion" else {}
    options: dict[str, Any] = small_options(subject.method) | adapters | subject.options
    # Unlike the other checks, this one starts from the method's real initial values.
    model = attach(stock(subject.family), subject.method, **options).train()
    before = copy.deepcopy(dict(model.named_parameters()))
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=1e-2)
    for step in range(4):
        gradients(model, seed=step)
        optimizer.step()
    for name, p in model.named_parameters():
        if torch.equal(p, before[name]) == p.requires_grad:
            raise Broken(f"{name} {'never moves' if p.requires_grad else 'is frozen, and moves'}")


def survives_gradient_checkpointing(subject: Subject) -> None:
    """Gradient checkpointing changes no gradient"""
    model = subject.model().train()
    expected = gradients(model)
    model.gradient_checkpointing_enable()
    found = gradients(model)
    for name in expected:
        _same(found[name], expected[name], f"the gradients of {name}")


@torch.no_grad()
def copies(subject: Subject) -> None:
    """A deep copy is its own model"""
    model = subject.model()
    expected, twin = logits(model), copy.deepcopy(model)
    for p in model.parameters():
        p.zero_()
    _same(logits(twin), expected)


def merges(subject: Subject) -> None:
    """Merged, it predicts the same"""
    model = subject.model()
    _same(logits(merge(model)), logits(model))


def saves(subject: Subject) -> None:
    """Saved and loaded under another seed, it predicts the same"""
    model, fresh = subject.model(), stock(subject.family)
    with tempfile.TemporaryDirectory() as scratch:
        save(model, Path(scratch, "saved"))
        torch.manual_seed(99)
        _same(logits(packing_as_in_training(restore(fresh, Path(scratch, "saved")))), logits(model))


def moves_between_devices(subject: Subject) -> None:
    """No tensor stays behind on the CPU"""
    model = subject.model().to("meta").train()
    model(**{name: x.to("meta") for name, x in batch_for(model).items()}).loss.backward()


def uses_every_option(subject: Subject) -> None:
    """Every option changes the loss, or is refused"""

    def loss(**changes: Any) -> Tensor:
        model = subject.model(**changes).train()
        torch.manual_seed(0)
        return model.peftlab.loss(model, batch_for(model)).detach()

    config = subject.model().peftlab.config
    for name, field in METHODS[subject.method].config.model_fields.items():
        value = getattr(config, name)
        others = (
            [x for x in get_args(field.annotation) if x != value] if get_origin(field.annotation) is Literal else []
        )
        if isinstance(value, int | float):
            others = [not value if isinstance(value, bool) else 2 * value or type(value)(0.5) or 1]
        try:
            if others and not any(_gap(loss(), loss(**{name: other})) > 1e-6 for other in others):
                raise Broken(f"{name}={others[0]!r} gives the loss of {name}={value!r}")
        except PeftlabError:
            continue


def invariants_for(family: str) -> list[Callable[[Subject], None]]:
    """Return the invariants to test on a family. Options act alike in all families, so only the first tests them."""
    everywhere: list[Any] = [
        changes_the_output,
        is_deterministic,
        ignores_its_batch,
        ignores_packing,
        trains,
        survives_gradient_checkpointing,
        copies,
        merges,
        saves,
        moves_between_devices,
    ]
    return (
        everywhere
        + [causal, generates] * FAMILIES[family].generates
        + [uses_every_option] * (family == next(iter(FAMILIES)))
    )
