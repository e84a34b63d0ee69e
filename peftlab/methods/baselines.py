"""Methods that add nothing: train everything, only the task head, or only the norms."""

from peftlab.backbones.backbone import Backbone
from peftlab.methods.base import Config, Method


class Full(Method):
    def __init__(self, config: Config, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        backbone.model.requires_grad_(True)


class Head(Method):
    """A language model has no new head, so its output layer trains, untied from the embeddings."""

    def __init__(self, config: Config, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        backbone.untie_output_layer()


class Norms(Method):
    """The layer norms alone. Compacter trains them beside its adapters, so this is its control."""

    def __init__(self, config: Config, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        for norm in backbone.norms():
            norm.requires_grad_(True)
