"""Export to a plain transformers folder, for methods that leave nothing outside the backbone's own tensors."""

import copy
from pathlib import Path

import torch

from peftlab.backbones.loading import load_model, no_bars
from peftlab.exchange.common import head_of, label_names, refusal, write_chat_format
from peftlab.training.codecs.replies import ReplyCodec
from peftlab.training.run import Run


def write(run: Run, folder: Path) -> str:
    """Write the run's model and tokenizer to `folder`, and return Python code that loads the model."""
    method, writes = run.model.peftlab, run.codec.outputs is None
    if list(method.parameters()) and not method.absorbed:
        raise refusal(run, "transformers", "it adds modules that no matrix of the backbone can absorb, as LoRA's can")
    if writes and method.backbone.head:
        raise refusal(run, "transformers", "its output layer is no longer tied to the embeddings")
    with torch.random.fork_rng(devices=[]):
        plain = load_model(method.backbone.name, run.codec.outputs)
    weights = {name: tensor for name, tensor in run.model.state_dict().items() if not name.startswith("peftlab.")}
    plain.load_state_dict(weights | head_of(run, "transformers"))
    if not writes:
        plain.config.id2label = label_names(run)
        plain.config.label2id = {name: number for number, name in label_names(run).items()}
        plain.config.problem_type = "single_label_classification" if run.info.kind == "classification" else "regression"
    tokenizer = copy.deepcopy(run.codec.tokenizer)
    tokenizer.model_max_length = run.codec.max_length
    if isinstance(run.codec, ReplyCodec):
        plain.generation_config.eos_token_id = run.codec.stop_tokens
    with no_bars():
        plain.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    if run.model.config.is_encoder_decoder:  # transformers has no pipeline for an encoder-decoder model.
        return "import transformers\n\nmodel = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)"
    task = "'text-generation', folder" if writes else "'text-classification', folder, truncation=True"
    return f"import transformers\n\npipe = transformers.pipeline({task})\nmodel = pipe.model" + write_chat_format(
        run, folder
    )
