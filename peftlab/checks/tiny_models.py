"""Tiny random models of every family, with a method whose weights are far from their initial values.

At its initial values a broken method passes most checks, since it does next to nothing.
"""

import copy
from functools import cache
from typing import Any

import torch
import transformers as tf
from torch import Tensor

from peftlab.backbones.families import FAMILIES
from peftlab.backbones.loading import dropout_settings
from peftlab.backbones.outputs import IGNORE, Batch
from peftlab.methods.registry import METHODS
from peftlab.speed.apply import is_fast
from peftlab.training.attach import attach

PAD = 1
SMALL = {"bottleneck": 8, "hidden": 12, "length": 3, "drop": 1, "dimension": 200}


def tiny_config(family: str, dropout: float = 0.1, positions: int = 40, **changes: Any) -> Any:
    """Return the config of a model with two layers of width 16. Most families know these sizes by the same names."""
    default = tf.AutoConfig.for_model(family)
    settings = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 50}
    settings |= {"pad_token_id": PAD, "bos_token_id": 2, "eos_token_id": 2} | dict(FAMILIES[family].tiny) | changes
    if default.is_encoder_decoder:
        settings["decoder_start_token_id"] = settings["pad_token_id"]
    else:
        settings |= {"max_position_embeddings": positions, "initializer_range": 0.2}  # type: ignore[dict-item]
    rates = {name: dropout for name in dropout_settings(default) if getattr(default, name)}
    return tf.AutoConfig.for_model(family, **settings, **rates)


def stock(family: str, dropout: float = 0.1, seed: int = 0, classifier: bool | None = None) -> Any:
    """Return a model without a method. It is a language model if it can generate text, unless `classifier` is set."""
    model, random_state = _built(family, dropout, seed, bool(classifier))
    torch.set_rng_state(random_state)  # A method that is attached next then starts from the same weights each time.
    return copy.deepcopy(model)


@cache  # Copying a model is several times faster than building it.
def _built(family: str, dropout: float, seed: int, classifier: bool) -> tuple[Any, Tensor]:
    config, loader = tiny_config(family, dropout, num_labels=3), tf.AutoModelForSequenceClassification
    if FAMILIES[family].generates and not classifier:
        loader = tf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else tf.AutoModelForCausalLM
    torch.manual_seed(seed)
    return loader.from_config(config).eval(), torch.get_rng_state()


def small_options(method: str) -> dict[str, Any]:
    return {name: value for name, value in SMALL.items() if name in METHODS[method].config.model_fields}


def randomise(model: Any, seed: int = 1) -> Any:
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for p in model.parameters():
            if p.requires_grad:
                p.add_(0.2 * torch.randn(p.shape, generator=generator))
    return model


def pool(family: str) -> dict[str, Any]:
    sizes = {"a": 4, "b": 8, "c": 6}
    return {n: randomise(attach(stock(family), "pfeiffer", bottleneck=m), m) for n, m in sizes.items()}


def untrained(method: str, family: str, dropout: float = 0.1, classifier: bool | None = None, **options: Any) -> Any:
    options = small_options(method) | ({"adapters": pool(family)} if method == "fusion" else {}) | options
    return attach(stock(family, dropout, classifier=classifier), method, **options)


def attached(method: str, family: str, dropout: float = 0.1, classifier: bool | None = None, **options: Any) -> Any:
    """Return a tiny model with the method, whose trainable weights are far from their start."""
    return randomise(packing_as_in_training(untrained(method, family, dropout, classifier, **options)))


def packing_as_in_training(model: Any) -> Any:
    """peftlab's training loop packs batches under any head, so the checks do too."""
    if is_fast(model):
        model.peftlab_packing.padding_is_unread = True
    return model


def batch_for(model: Any, lengths: tuple[int, ...] = (7, 3, 5), left: bool = False) -> Batch:
    generator = torch.Generator().manual_seed(2)
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    ids = torch.randint(3, 50, mask.shape, generator=generator).masked_fill(mask == 0, PAD)
    if left:
        ids, mask = (torch.stack([row.roll(-n) for row, n in zip(x, lengths, strict=True)]) for x in (ids, mask))
    if model.config.is_encoder_decoder:
        labels = torch.randint(3, 50, (len(lengths), 4), generator=generator)
    elif model.get_output_embeddings() is not None:
        labels = ids.masked_fill(mask == 0, IGNORE)
    else:
        labels = torch.arange(len(lengths)) % 3
    return {"input_ids": ids, "attention_mask": mask, "labels": labels}


@torch.no_grad()
def logits(model: Any, batch: Batch | None = None) -> Tensor:
    """Return the model's logits for a batch, leaving out those at padding positions."""
    batch = batch or batch_for(model)
    out = model(**batch, use_cache=False).logits
    return out[batch["attention_mask"].bool()] if out.ndim == 3 and not model.config.is_encoder_decoder else out


def gradients(model: Any, batch: Batch | None = None, seed: int = 3) -> dict[str, Tensor]:
    model.zero_grad()
    torch.manual_seed(seed)
    model.peftlab.loss(model, batch or batch_for(model)).backward()
    return {name: p.grad.clone() for name, p in model.named_parameters() if p.grad is not None}
