"""Tiny random models of every family, with a method whose weights are far from their initial values.

At its initial values a broken method passes most checks, since it does next to nothing.
"""

from typing import Any

import torch
import transformers as tf
from torch import Tensor

from peftlab.backbones.outputs import IGNORE, Batch
from peftlab.methods.attach import attach
from peftlab.methods.registry import METHODS

PAD = 1
SMALL = {"bottleneck": 8, "hidden": 12, "length": 3, "drop": 1, "dimension": 200}


def tiny_config(family: str, dropout: float = 0.1, positions: int = 40, **changes: Any) -> Any:
    shared = {"vocab_size": 50, "pad_token_id": PAD, "bos_token_id": 2, "eos_token_id": 2, **changes}
    if family == "t5":
        return tf.T5Config(d_model=16, d_kv=6, d_ff=24, num_layers=2, num_heads=2, dropout_rate=dropout,
                           decoder_start_token_id=shared["pad_token_id"], **shared)  # fmt: skip
    shared["initializer_range"] = 0.2
    if family == "gpt2":
        return tf.GPT2Config(n_embd=16, n_layer=2, n_head=2, n_positions=positions, resid_pdrop=dropout,
                             embd_pdrop=dropout, attn_pdrop=dropout, **shared)  # fmt: skip
    config = tf.BertConfig if family == "bert" else tf.RobertaConfig
    return config(hidden_size=16, intermediate_size=24, num_hidden_layers=2, num_attention_heads=2,
                  max_position_embeddings=positions, hidden_dropout_prob=dropout,
                  attention_probs_dropout_prob=dropout, **shared)  # fmt: skip


def stock(family: str, dropout: float = 0.1, seed: int = 0, classifier: bool | None = None) -> Any:
    """Encoders classify; T5 and GPT-2 are language models unless `classifier`."""
    loader = {"t5": tf.AutoModelForSeq2SeqLM, "gpt2": tf.AutoModelForCausalLM}.get(family)
    if classifier or loader is None:
        loader = tf.AutoModelForSequenceClassification
    torch.manual_seed(seed)
    return loader.from_config(tiny_config(family, dropout, num_labels=3)).eval()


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


def attached(method: str, family: str, dropout: float = 0.1, classifier: bool | None = None, **options: Any) -> Any:
    options = small_options(method) | ({"adapters": pool(family)} if method == "fusion" else {}) | options
    return randomise(attach(stock(family, dropout, classifier=classifier), method, **options))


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
    """At real positions only."""
    batch = batch or batch_for(model)
    out = model(**batch, use_cache=False).logits
    return out[batch["attention_mask"].bool()] if out.ndim == 3 and not model.config.is_encoder_decoder else out


def gradients(model: Any, batch: Batch | None = None, seed: int = 3) -> dict[str, Tensor]:
    model.zero_grad()
    torch.manual_seed(seed)
    model.peftlab.loss(model, batch or batch_for(model)).backward()
    return {name: p.grad.clone() for name, p in model.named_parameters() if p.grad is not None}
