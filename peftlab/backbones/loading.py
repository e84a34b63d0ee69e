"""Load a backbone, its config or its tokenizer from the Hub or a folder, quietly and with clear errors."""

import contextlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from unittest import mock

import torch
from huggingface_hub import try_to_load_from_cache
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)
from transformers.utils import logging

from peftlab.backbones.families import family_of
from peftlab.errors import PeftlabError, first_line
from peftlab.hub import SLOW, cache_only, trouble

NO_SAFETENSORS = (
    "{name!r} has no safetensors weights, and peftlab never opens pickled ones. If you trust it, load it with "
    "transformers, save it with save_pretrained, and give that folder."
)


@contextmanager
def quiet() -> Iterator[None]:
    # A new head is the point here, so the report of newly initialised weights is only noise.
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)


@contextmanager
def no_bars() -> Iterator[None]:
    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()


def _fetch(loader: Any, name: str, **kwargs: Any) -> Any:
    """From the cache without touching the network if it is there, else by download."""
    with quiet():
        try:
            with no_bars(), cache_only():
                return loader.from_pretrained(name, local_files_only=True, trust_remote_code=False, **kwargs)
        except (OSError, ValueError, ImportError):
            pass
        return _download(loader, name, **kwargs)


def _download(loader: Any, name: str, **kwargs: Any) -> Any:
    if not os.path.isdir(name) and (wrong := trouble()) not in (None, SLOW):
        raise PeftlabError(
            _lacking_safetensors(name)
            or f"The backbone {name!r} is not on this machine, and the Hugging Face Hub {wrong}. "
            "Try again later, or give a folder with its weights."
        )
    try:
        # Left alone, transformers asks a service to convert pickled weights, and that opens a pull request.
        with mock.patch.dict(os.environ, DISABLE_SAFETENSORS_CONVERSION="1"):
            return loader.from_pretrained(name, trust_remote_code=False, **kwargs)
    except (OSError, ValueError, ImportError) as error:
        raise PeftlabError(_advice(name, error)) from None


def _lacking_safetensors(name: str) -> str | None:
    """The Hub's client remembers that a repository has no such file."""
    with contextlib.suppress(ValueError):  # no valid id
        found = [try_to_load_from_cache(name, file) for file in ("model.safetensors", "model.safetensors.index.json")]
        if all(place is not None and not isinstance(place, str) for place in found):
            return NO_SAFETENSORS.format(name=name)
    return None


def _advice(name: str, error: Exception) -> str:
    said = str(error)
    if "model.safetensors" in said and re.search("no file named|have a file named", said):
        return NO_SAFETENSORS.format(name=name)
    if "trust_remote_code" in said:
        return f"{name!r} needs code from its repository, which peftlab never runs. Use a stock model."
    if re.search("tiktoken|sentencepiece", said, re.IGNORECASE):
        return (
            f"The tokenizer of {name!r} is only a SentencePiece model. To read it: pip install sentencepiece protobuf"
        )
    if status := re.search(r"\b(429|50[0-4]) [A-Z]", f"{said} {error.__cause__}"):
        return f"The Hugging Face Hub answered {status[1]} for {name!r}. Try again later, or give a folder."
    return (
        f"Cannot load the backbone {name!r} ({first_line(error)}). "
        "Give a Hub id such as google-bert/bert-base-uncased, or a folder with safetensors weights."
    )


def load_config(name: str) -> Any:
    config = _fetch(AutoConfig, name)
    family_of(config)
    return config


@lru_cache(maxsize=8)
def load_tokenizer(name: str) -> Any:
    tokenizer = _fetch(AutoTokenizer, name)
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        # With only the config cached, transformers builds an empty tokenizer instead of failing.
        with quiet():
            tokenizer = _download(AutoTokenizer, name)
        if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
            raise PeftlabError(f"The backbone {name!r} has no tokenizer. Save one beside its weights.")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def load_model(name: str, outputs: int | None, pretrained: bool = True, dropout: bool = True) -> Any:
    """The model in fp32, under a new head with `outputs` logits, or as a language model if None."""
    config = load_config(name)
    masked = outputs is None and not family_of(config).generates
    if not dropout:
        config.update(dict.fromkeys(dropout_settings(config), 0.0))
    if masked:
        loader = AutoModelForMaskedLM
    elif outputs is None:
        loader = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    else:
        loader = AutoModelForSequenceClassification
        config.num_labels, config.problem_type = outputs, None
    config.pad_token_id = load_tokenizer(name).pad_token_id
    if not pretrained:
        return loader.from_config(config, dtype=torch.float32, trust_remote_code=False)
    model, report = _fetch(
        loader,
        name,
        config=config,
        dtype=torch.float32,
        use_safetensors=True,  # the older format is a pickle
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    if masked and report["missing_keys"]:
        raise PeftlabError(f"{name} has no pretrained head for filling a gap. Use one such as FacebookAI/roberta-base.")
    model.peftlab_new_weights = frozenset(report["missing_keys"])
    return model


def dropout_settings(config: Any) -> list[str]:
    """Return the names of a config's dropout rates, which differ between families."""
    rates = (name for name, value in config.to_dict().items() if isinstance(value, float))
    return [name for name in rates if "dropout" in name or "pdrop" in name]


def empty_model(name: str) -> Any:
    """The model's shapes without its weights or a task head: enough to count parameters."""
    config = load_config(name)
    with torch.device("meta"), quiet():
        return (AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModel).from_config(
            config, trust_remote_code=False
        )
