"""Loading a saved run, so that it is ready to predict."""

import torch

from peftlab import checkpoint
from peftlab.backbones.families import family_of
from peftlab.backbones.loading import load_config, load_model
from peftlab.errors import PeftlabError
from peftlab.files import PathLike
from peftlab.results.record import Record
from peftlab.tasks.task import TaskInfo
from peftlab.training.codecs import choose_codec
from peftlab.training.device import choose_hardware
from peftlab.training.recipe import Recipe
from peftlab.training.run import Run
from peftlab.training.weights import restore_weights


def load(
    folder: PathLike, *, backbone: PathLike | None = None, device: str = "auto", precision: str | None = None
) -> Run:
    """Return the run saved in `folder`. `backbone` says where its backbone is, if that has moved.

    The precision is by default the one that was requested for training, which is usually "auto".
    """
    description, tensors = checkpoint.read(folder)
    if description.run is None:
        raise PeftlabError(f"{folder} holds a model without a task. Open it with peftlab.restore(model, folder).")
    try:
        record, info = Record.model_validate(description.run["record"]), TaskInfo(**description.run["task"])
        recipe, asked, fast = Recipe(**record.settings["recipe"]), record.settings["precision"], record.settings["fast"]
    except (ValueError, KeyError, TypeError) as error:
        raise checkpoint.damaged(folder, error) from None
    name = str(backbone or description.backbone)
    config = load_config(name)
    hardware = choose_hardware(device, precision or ("auto" if asked == "fp16" else asked), family_of(config))
    codec = choose_codec(info, name, recipe)
    with torch.random.fork_rng(devices=[]):
        model = restore_weights(load_model(name, codec.outputs), description, tensors, fast)
    hardware.place(model)
    return Run(model, codec, hardware, record)
