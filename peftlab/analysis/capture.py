"""Recording AdapterFusion's attention weights or UniPELT's gate values in a table with one value in each row."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from peftlab.errors import PeftlabError, unknown
from peftlab.speed.packing import as_padded
from peftlab.training.codecs.base import by_length
from peftlab.training.run import Run

KEYS = {"token": ["example", "position"], "example": ["example"], "layer": []}


def capture(run: Run, inputs: Any = None, *, per: str = "example") -> pd.DataFrame:
    """Return Fusion's attention weight on each adapter, or each UniPELT gate's value, on `inputs` or the test rows.

    The columns are `stack`, `layer`, `part` and `value`. per="token" adds `example`, `position` and `token`.
    per="example" averages over each example's tokens, and per="layer" averages over the examples as well. Padding is
    always left out. T5's decoder is recorded at its first decoding step.
    """
    if per not in KEYS:
        raise unknown("level", per, KEYS)
    if not isinstance(run, Run):
        raise PeftlabError("capture needs a run, which knows how to tokenise. Pass what train or load returned.")
    watched = [part for part in run.model.peftlab.parts() if part.kind in ("fusion", "gate")]
    if not watched:
        raise PeftlabError(f"{run.model.peftlab.name} has no attention over adapters and no gates to capture.")
    examples = run.encode(run.labelled(None) if inputs is None else inputs)
    if not examples:
        raise PeftlabError("There is nothing to capture on. Pass at least one text.")

    tables = []
    for positions in by_length(run.codec, examples, run.hardware.device):
        batch = run.codec.collate([examples[i] for i in positions], run.model.device)
        ids = batch["input_ids"].flatten(0, -2)
        # A multiple-choice example has one sequence for each option.
        owners = np.repeat(positions, len(ids) // len(positions))
        for part, (values, mask) in _watch(run, watched, batch).items():
            names = part.names if part.kind == "fusion" else [part.controls]
            rows, columns = mask.nonzero(as_tuple=True)
            table = pd.DataFrame(values[mask].numpy(), columns=pd.Index(names, name="part"))
            index = {"example": owners[rows.numpy()]}
            if per == "token":
                is_input = part.block.stack == run.model.peftlab.backbone.blocks[0].stack
                words = run.codec.tokenizer.convert_ids_to_tokens(ids.cpu()[rows, columns].tolist())
                index |= {
                    "position": columns.numpy(),
                    "token": np.array(words if is_input else ["<start>"] * len(rows)),
                }
            table.index = pd.MultiIndex.from_arrays(list(index.values()), names=list(index))
            table = table if per == "token" else table.groupby("example").mean()
            tidy = table.melt(ignore_index=False).reset_index()
            tables.append(tidy.assign(stack=part.block.stack, layer=part.block.layer))

    table = pd.concat(tables)
    if per == "layer":
        return table.groupby(["stack", "layer", "part"], sort=False, as_index=False)["value"].mean()
    order = [*KEYS[per], *(["token"] if per == "token" else []), "stack", "layer", "part", "value"]
    return table.sort_values(KEYS[per], kind="stable", ignore_index=True)[order]


def _watch(run: Run, parts: list[Any], batch: dict[str, Tensor]) -> dict[Any, tuple[Tensor, Tensor]]:
    """Run one forward pass, and return each part's values and the mask of the tokens that are not padding.

    The values have the shape (batch, tokens, k), where k is the number of values that a part gives for each token.
    """
    seen = {}

    def note(part: Any, _module: Any, _inputs: Any, output: Tensor) -> None:
        seen[part] = as_padded(part.block.tokens, output), part.block.tokens.mask

    inputs = {name: tensor.flatten(0, -2) for name, tensor in batch.items() if tensor.ndim > 1}
    if run.model.config.is_encoder_decoder:
        start = run.model.config.decoder_start_token_id
        inputs["decoder_input_ids"] = torch.full_like(inputs["input_ids"][:, :1], start)
    modules = [part.softmax if part.kind == "fusion" else part for part in parts]
    hooks = [module.register_forward_hook(partial(note, part)) for module, part in zip(modules, parts, strict=True)]
    try:
        with torch.no_grad(), run.hardware.autocast():
            # The model is called without its head, so that every layer computes every token.
            run.model.eval().base_model(**inputs, use_cache=False)
    finally:
        for hook in hooks:
            hook.remove()
    return {part: (values.cpu().double(), mask.cpu()) for part, (values, mask) in seen.items()}
