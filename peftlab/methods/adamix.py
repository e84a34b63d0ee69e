"""AdaMix (Wang et al., 2022): train several experts by routing at random, then average them into one."""

from typing import Literal

import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from peftlab.backbones.backbone import Backbone
from peftlab.backbones.outputs import Batch, forward
from peftlab.methods.adapter import Adapter, PfeifferConfig
from peftlab.methods.base import Config, Method, normal
from peftlab.methods.lora import LoRAConfig, LowRankUpdate
from peftlab.methods.routing import Experts, Router


class MixtureConfig(Config):
    experts: PositiveInt = 4
    consistency: NonNegativeFloat = 1.0  # w; the authors use 100 for generation


class AdaMixConfig(MixtureConfig):
    bottleneck: PositiveInt = 48
    share: Literal["up", "down", "none"] = "up"


class AdaMixLoRAConfig(MixtureConfig, LoRAConfig):
    pass


def consistency_loss(z1: Tensor, z2: Tensor) -> Tensor:
    """½ [KL(p̄₂ ‖ p₁) + KL(p̄₁ ‖ p₂)] for logits (rows, classes), where the bar stops the gradient."""
    log_p1, log_p2 = z1.float().log_softmax(-1), z2.float().log_softmax(-1)

    def KL(log_target: Tensor, log_p: Tensor) -> Tensor:
        return F.kl_div(log_p, log_target.detach(), reduction="batchmean", log_target=True)

    return (KL(log_p2, log_p1) + KL(log_p1, log_p2)) / 2


class Mixture(Method):
    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """task(z₁) + w · consistency(z₁, z₂), from two passes with fresh routes and dropout (Eq. 2)."""
        first = forward(model, batch)
        if not self.config.consistency or first.all_logits.shape[-1] == 1:  # one logit is no distribution
            return first.loss
        second = forward(model, batch)
        return first.loss + self.config.consistency * consistency_loss(first.logits, second.logits)


class AdaMix(Mixture):
    """An adapter after the feed-forward sublayer, with M down-projections and one shared up-projection."""

    def __init__(self, config: AdaMixConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        d, m = backbone.width, config.bottleneck
        M_down, M_up = (1 if config.share == side else config.experts for side in ("down", "up"))
        self.adapters = nn.ModuleList()
        for block in backbone.blocks:
            down = Experts(Router(block, M_down), normal(M_down, m, d))
            up = Experts(Router(block, M_up), normal(M_up, d, m))
            self.adapters.append(Adapter(block, down, up, "gelu"))
            block.sublayers["ffn"].add(self.adapters[-1], "before_dropout")

    def for_inference(self) -> tuple[str, Config, dict[str, Tensor]]:
        """Weights and biases are averaged before the activation, which leaves one ordinary adapter."""
        config = PfeifferConfig(bottleneck=self.config.bottleneck, position="before_dropout", activation="gelu")
        names = {name: name[:-1] + {"W": "weight", "b": "bias"}[name[-1]] for name in self.state_dict()}
        return "pfeiffer", config, {names[name]: w.mean(dim=0) for name, w in self.state_dict().items()}


class MixedUpdate(LowRankUpdate):
    """LoRA's update with M copies of A, identical at first, and one shared B."""

    def __init__(self, router: Router, target: str, config: LoRAConfig) -> None:
        super().__init__(router.block, target, config)
        self.experts = Experts(router, nn.Parameter(self.A.data.repeat(router.M, 1, 1)), bias=False)
        del self.A

    def down(self, h: Tensor) -> Tensor:
        return self.experts(h)


class AdaMixLoRA(Mixture):
    def __init__(self, config: AdaMixLoRAConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        routers = [Router(block, config.experts) for block in backbone.blocks]  # one for query and value
        updates = [MixedUpdate(router, target, config) for router in routers for target in config.targets.split("+")]
        for update in updates:
            update.projection.add(update)
        self.updates = nn.ModuleList(updates)

    def for_inference(self) -> tuple[str, Config, dict[str, Tensor]]:
        config = LoRAConfig(**{name: getattr(self.config, name) for name in LoRAConfig.model_fields})
        weights = {name: w if name.endswith(".B") else w.mean(dim=0) for name, w in self.state_dict().items()}
        return "lora", config, {name.replace("experts.W", "A"): w for name, w in weights.items()}
