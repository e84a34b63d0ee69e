"""The families of models that peftlab supports. Each is one `Family`, which says where its sites are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from peftlab.backbones.sites import Attention, Block, Projection, Sublayer
from peftlab.errors import PeftlabError

Stacks = list[tuple[nn.Module, list[Block]]]  # A stack is an encoder or a decoder. Each comes with its blocks.


@dataclass(frozen=True)
class Family:
    name: str
    stacks: Callable[[Any], Stacks]  # This finds the sites, given the model without its head.
    generates: bool = False  # Can it write text?
    unused_positions: int = 0  # RoBERTa numbers its positions from 2.
    pretrained_pooler: bool = False
    has_biases: bool = True
    fp16_overflows: bool = False
    rotary: bool = False  # Positions then enter by rotating the queries and keys.
    masked_lm_head: tuple[str, ...] = ()  # These modules of a masked language model turn hidden states into logits.
    outer_matrices: Mapping[str, str] = field(default_factory=dict)  # These linear layers lie outside the blocks.
    # The `adapters` library keeps a sublayer's adapter at this path within the block.
    adapters_paths: Mapping[str, str] = field(default_factory=dict)
    # `check` builds a tiny model with the sizes in checks/tiny_models.py. These config settings complete it.
    tiny: Mapping[str, Any] = field(default_factory=dict)


def _sites(**layers: Any) -> dict[str, Projection]:
    return {name.replace("_", "-"): Projection(layer) for name, layer in layers.items()}


def _bert_stacks(base: Any) -> Stacks:
    def sublayer(end: Any) -> Sublayer:
        return Sublayer(end, end.dense, end.dropout, argument=1, norm=end.LayerNorm)

    blocks = []
    for number, block in enumerate(base.encoder.layer, 1):
        a = block.attention.self
        attention = Attention(a, Projection(a.query), Projection(a.key), Projection(a.value))
        matrices = _sites(output=block.attention.output.dense, up=block.intermediate.dense, down=block.output.dense)
        sublayers = {"attention": sublayer(block.attention.output), "ffn": sublayer(block.output)}
        blocks.append(Block(block, "encoder", number, attention, matrices, sublayers))
    return [(base, blocks)]


def _distilbert_stacks(base: Any) -> Stacks:
    blocks = []
    for number, block in enumerate(base.transformer.layer, 1):
        a, ffn = block.attention, block.ffn
        attention = Attention(a, Projection(a.q_lin), Projection(a.k_lin), Projection(a.v_lin))
        matrices = _sites(output=a.out_lin, up=ffn.lin1, down=ffn.lin2)
        sublayers = {
            "attention": Sublayer(a, a.out_lin, None, norm=block.sa_layer_norm),
            "ffn": Sublayer(ffn, ffn.lin2, ffn.dropout, norm=block.output_layer_norm),
        }
        blocks.append(Block(block, "encoder", number, attention, matrices, sublayers))
    return [(base, blocks)]


def _llama_stacks(base: Any) -> Stacks:
    blocks = []
    for number, block in enumerate(base.layers, 1):
        a, mlp = block.self_attn, block.mlp
        attention = Attention(a, Projection(a.q_proj), Projection(a.k_proj), Projection(a.v_proj))
        matrices = _sites(output=a.o_proj, gate=mlp.gate_proj, up=mlp.up_proj, down=mlp.down_proj)
        sublayers = {
            "attention": Sublayer(block.input_layernorm, a.o_proj, None),
            "ffn": Sublayer(block.post_attention_layernorm, mlp.down_proj, None),
        }
        blocks.append(Block(block, "decoder", number, attention, matrices, sublayers))
    return [(base, blocks)]


def _gpt2_stacks(base: Any) -> Stacks:
    blocks = []
    for number, block in enumerate(base.h, 1):
        a = block.attn
        attention = Attention(a, *(Projection(a.c_attn, third) for third in range(3)))
        matrices = _sites(query_key_value=a.c_attn, output=a.c_proj, up=block.mlp.c_fc, down=block.mlp.c_proj)
        sublayers = {
            "attention": Sublayer(block.ln_1, a.c_proj, a.resid_dropout),
            "ffn": Sublayer(block.ln_2, block.mlp.c_proj, block.mlp.dropout),
        }
        blocks.append(Block(block, "decoder", number, attention, matrices, sublayers))
    return [(base, blocks)]


def _t5_stacks(base: Any) -> Stacks:
    def attention(a: Any) -> Attention:
        return Attention(a, Projection(a.q), Projection(a.k), Projection(a.v))

    def block(module: Any, stack: str, number: int) -> Block:
        first, last = module.layer[0], module.layer[-1]
        ffn = last.DenseReluDense
        widening = {"up": ffn.wi} if hasattr(ffn, "wi") else {"gate": ffn.wi_0, "up": ffn.wi_1}
        matrices = _sites(output=first.SelfAttention.o, **widening, down=ffn.wo)
        sublayers = {
            "attention": Sublayer(first, first.SelfAttention.o, first.dropout),
            "ffn": Sublayer(last, ffn.wo, last.dropout),
        }
        cross = attention(module.layer[1].EncDecAttention) if stack == "decoder" else None
        matrices |= _sites(cross_output=cross.module.o) if cross else {}
        return Block(module, stack, number, attention(first.SelfAttention), matrices, sublayers, cross)

    stacks = {name: getattr(base, name) for name in ("encoder", "decoder") if hasattr(base, name)}
    return [(s, [block(m, name, i) for i, m in enumerate(s.block, 1)]) for name, s in stacks.items()]


LIKE_BERT: dict[str, Any] = {
    "stacks": _bert_stacks,
    "adapters_paths": {"attention": "attention.output", "ffn": "output"},
    "tiny": {"intermediate_size": 24},
}
LIKE_LLAMA: dict[str, Any] = {
    "stacks": _llama_stacks,
    "generates": True,
    "has_biases": False,
    "rotary": True,
    "tiny": {"intermediate_size": 24, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 6},
}
# The keys are the values of `model_type` in a model's config.
FAMILIES = {
    "bert": Family(
        "BERT", **LIKE_BERT, pretrained_pooler=True, masked_lm_head=("cls",), outer_matrices={"pooler": "pooler.dense"}
    ),
    "roberta": Family("RoBERTa", **LIKE_BERT, unused_positions=2, masked_lm_head=("lm_head",)),
    "xlm-roberta": Family("XLM-R", **LIKE_BERT, unused_positions=2, masked_lm_head=("lm_head",)),
    "electra": Family(
        "ELECTRA",
        stacks=_bert_stacks,
        adapters_paths=LIKE_BERT["adapters_paths"],
        tiny={"intermediate_size": 24, "embedding_size": 12},
        masked_lm_head=("generator_predictions", "generator_lm_head"),
        outer_matrices={"embeddings": "embeddings_project"},
    ),
    "distilbert": Family(
        "DistilBERT",
        _distilbert_stacks,
        masked_lm_head=("vocab_transform", "activation", "vocab_layer_norm", "vocab_projector"),
        tiny={"hidden_dim": 24},
    ),
    "t5": Family(
        "T5",
        _t5_stacks,
        generates=True,
        has_biases=False,
        fp16_overflows=True,
        adapters_paths={"attention": "layer.0", "ffn": "layer.{last}"},
        tiny={"d_kv": 6, "d_ff": 24, "num_decoder_layers": 2},
    ),
    "gpt2": Family(
        "GPT-2",
        _gpt2_stacks,
        generates=True,
        adapters_paths={"attention": "attention_adapters", "ffn": "output_adapters"},
    ),
    "llama": Family("Llama", **LIKE_LLAMA),
    "mistral": Family("Mistral", **LIKE_LLAMA),
    "qwen2": Family("Qwen2", **LIKE_LLAMA),
    "qwen3": Family("Qwen3", **LIKE_LLAMA),
}


def family_of(config: Any) -> Family:
    kind = getattr(config, "model_type", type(config).__name__)
    supported = ", ".join(family.name for family in FAMILIES.values())
    if kind not in FAMILIES:
        raise PeftlabError(f"Models of type {kind!r} are not supported. Use one of these families: {supported}.")
    family = FAMILIES[kind]
    if getattr(config, "add_cross_attention", False) or (not family.generates and getattr(config, "is_decoder", False)):
        raise PeftlabError(f"{family.name} rebuilt as a decoder is not supported. Use a stock {supported}.")
    return family


def max_tokens(config: Any) -> int | None:
    """Return the longest input that the position embeddings allow. T5 has no such limit."""
    positions = getattr(config, "max_position_embeddings", None)
    return positions and positions - family_of(config).unused_positions
