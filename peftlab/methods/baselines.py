"""Three baselines that add no module. They differ only in which of the model's own weights they train."""

from peftlab.backbones.backbone import Backbone
from peftlab.methods.base import Config, Method


class Full(Method):
    """Full fine-tuning trains every weight."""

    def __init__(self, config: Config, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        backbone.model.requires_grad_(True)


class Head(Method):
    """Only the task head trains, as it does under every other method too.

    A language model has no new head. Its output layer trains instead, as a copy that no longer shares its matrix
    with the input embeddings.
    """

    def __init__(self, config: Config, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        backbone.untie_output_layer()


class Norms(Method):
    """Only the layer norms and the head train. Compacter trains the norms too, so this shows what its adapters add."""

    def __init__(self, config: Config, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        for norm in backbone.norms():
            norm.requires_grad_(True)
