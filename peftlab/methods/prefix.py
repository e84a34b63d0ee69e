"""Prefix tuning: every attention layer gets a few trained keys and values, which every token can attend to.

Li and Liang (2021), https://arxiv.org/abs/2101.00190

    output = softmax(Q [P_k; K]ᵀ) [P_v; V]

    Q, K, V    (B, heads, T, d_head)   the layer's queries (divided by √d_head), keys and values, for B rows of T tokens
    P_k, P_v   (heads, p, d_head)      the p keys and values of the prefix, which are the same for every example
    [a; b]                             a and b joined along the axis of the tokens

The authors found it unstable to train the prefix directly, so a two-layer network produces it:

    P = [P_k | P_v] = tanh(E W₁ᵀ + b₁) W₂ᵀ + b₂

    E    (p, d)         shared by all layers of an encoder or a decoder, as are W₁ and b₁
    W₁   (hidden, d)
    W₂   (2d, hidden)   one for each layer
    P    (p, 2d)        keys and values side by side, each then split into the heads

E, W₁ and W₂ start as normal values with a standard deviation of 0.02, and the biases start at zero. The network never
sees the input, so after training only its output P is kept, which is 2pd numbers for each layer.
"""

from collections.abc import Callable, Iterator
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from peftlab.backbones.attention import for_each_head
from peftlab.backbones.backbone import Backbone
from peftlab.methods.base import Config, Method, Part, linear, normal
from peftlab.options import Width


class PrefixNetwork(nn.Module):
    """tanh(E W₁ᵀ + b₁), which is the half of the network that all layers share."""

    def __init__(self, p: int, d: int, hidden: int) -> None:
        super().__init__()
        self.E = normal(p, d)
        self.W1 = linear(d, hidden)

    def forward(self) -> Tensor:
        return torch.tanh(self.W1(self.E))  # (p, hidden)


class Prefix(Part):
    """One layer's prefix, and attention over it. Without an `encoder`, P itself is the parameter."""

    kind = "prefix"

    def __init__(self, p: int, d: int, encoder: PrefixNetwork | None = None) -> None:
        super().__init__()
        # Holding the encoder's function, and not the module, keeps it from being saved once for every layer.
        self.encode = encoder.forward if encoder else None
        if encoder:
            self.W2 = linear(encoder.W1.out_features, 2 * d)
        else:
            self.table = normal(p, 2 * d)

    @property
    def P(self) -> Tensor:
        return self.W2(self.encode()) if self.encode else self.table  # (p, 2d)

    def forward(
        self,
        Q: Tensor,
        K: Tensor,
        V: Tensor,
        bias: Tensor | float = 0.0,
        dropout: Callable[[Tensor], Tensor] = lambda weights: weights,
        gate: Tensor | float = 1.0,
    ) -> tuple[Tensor, Tensor]:
        """Return the attention's output and its weights.

        `bias` is the layer's own attention mask, which never hides the prefix. `gate` multiplies P_k and P_v, and
        only UniPELT gives one.
        """
        heads, d_head = Q.shape[1], Q.shape[3]
        P_k, P_v = (half.unflatten(1, (-1, d_head)).transpose(0, 1).to(Q) for half in self.P.chunk(2, dim=-1))
        P_k, P_v = for_each_head(P_k, heads), for_each_head(P_v, heads)  # In some models, heads share their keys.

        prefix_scores = gate * torch.einsum("bhtd,hpd->bhtp", Q, P_k)  # (B, heads, T, p)
        token_scores = Q @ K.mT + bias  # (B, heads, T, T)
        weights = torch.cat([prefix_scores, token_scores], dim=-1).softmax(dim=-1)  # (B, heads, T, p + T)
        weights = dropout(weights.to(V.dtype))

        p = P_k.shape[1]
        output = weights[..., p:] @ V + gate * torch.einsum("bhtp,hpd->bhtd", weights[..., :p], P_v)
        return output, weights  # The output is (B, heads, T, d_head).


# Attaching

HiddenWidth = Annotated[int, Field(ge=0, le=8192)]


class PrefixConfig(Config):
    length: Width = 10  # p
    hidden: HiddenWidth = 512  # With 0 there is no network, and P is trained directly.


class PrefixTuning(Method):
    """Adds a prefix to every attention layer. An encoder, a decoder and cross-attention get one network each."""

    def __init__(self, config: PrefixConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        self.encoders = nn.ModuleDict()
        self.prefixes = nn.ModuleList()
        for block in backbone.blocks:
            # A block's self-attention belongs to the group "encoder" or "decoder". T5's decoder also has "cross".
            for group, attention in {block.stack: block.attention, "cross": block.cross_attention}.items():
                if attention is not None:
                    prefix = Prefix(config.length, attention.width, self._encoder(group))
                    attention.prefix = prefix  # From now on, the layer attends through this module.
                    self.prefixes.append(prefix.located_in(block))

    def _encoder(self, group: str) -> PrefixNetwork | None:
        if not self.config.hidden:
            return None
        if group not in self.encoders:
            self.encoders[group] = PrefixNetwork(self.config.length, self.backbone.width, self.config.hidden)
        return self.encoders.get_submodule(group)  # type: ignore[return-value]

    def tables(self) -> Iterator[tuple[str, Tensor]]:
        """Yield each layer's P, under the name that it has as a parameter when there is no network."""
        return ((f"prefixes.{i}.table", prefix.P) for i, prefix in enumerate(self.prefixes))  # type: ignore[misc]

    def for_inference(self) -> tuple[str, Config, dict[str, Tensor]]:
        """Replace the network with its output."""
        return self.name, self.config.replace(hidden=0), dict(self.tables())
