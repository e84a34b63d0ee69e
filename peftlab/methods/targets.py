"""Which matrices of a block get a low-rank update: the option `targets` of LoRA and its relatives."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.sites import Block, Projection
from peftlab.errors import PeftlabError

ALL_LINEAR = "all-linear"
ATTENTION = ("query", "key", "value", "output")
NAMES = (
    *ATTENTION,
    "gate",  # Only a gated feed-forward layer has this second widening matrix.
    "up",
    "down",
    *(f"cross-{name}" for name in ATTENTION),  # T5's decoder attends to its encoder with these.
    "query-key-value",  # GPT-2 keeps those three in one matrix, which can also get one update as a whole.
    "pooler",
    "embeddings",  # ELECTRA widens its embeddings with this matrix.
)
# `peft`'s users know the matrices by the names that they have in Llama.
OTHER_NAMES = {"q_proj": "query", "k_proj": "key", "v_proj": "value", "o_proj": "output"}
OTHER_NAMES |= {"gate_proj": "gate", "up_proj": "up", "down_proj": "down"}


def _joined(targets: Any) -> str:
    """Write a list of names, or names joined by "+" or ",", in one form. Equal targets then give a run the same id."""
    listed = targets if isinstance(targets, list | tuple | set) else re.split("[+,]", str(targets))
    names = {OTHER_NAMES.get(name, name) for name in (str(name).strip() for name in listed)}
    if names == {ALL_LINEAR}:
        return ALL_LINEAR
    if not names or names - set(NAMES):
        raise ValueError(f"targets={targets!r} is not valid. Give {ALL_LINEAR!r}, or some of: {', '.join(NAMES)}.")
    return "+".join(name for name in NAMES if name in names)


Targets = Annotated[str, BeforeValidator(_joined)]


def targets_in(block: Block, targets: str, backbone: Backbone) -> dict[str, Projection]:
    """Return the sites of this block's target matrices, by name."""
    if targets == ALL_LINEAR:
        return {name: site for name, site in block.matrices.items() if site.third is None}
    names, present = targets.split("+"), {name: None for other in backbone.blocks for name in other.matrices}
    if absent := [name for name in names if name not in present]:
        raise PeftlabError(f"This {backbone.family.name} has no {absent[0]!r} matrix. It has: {', '.join(present)}.")
    if "query-key-value" in names and set(names) & set(ATTENTION[:3]):
        raise PeftlabError("query-key-value holds the query, key and value. Name it or its parts, but not both.")
    return {name: block.matrices[name] for name in names if name in block.matrices}
