"""Load a backbone, its config or its tokenizer from the Hub or a folder, quietly and with clear errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import torch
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
from peftlab.hub import if_reachable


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
            with no_bars():
                return loader.from_pretrained(name, local_files_only=True, **kwargs)
        except (OSError, ValueError):
            pass
        return _download(loader, name, **kwargs)


def _download(loader: Any, name: str, **kwargs: Any) -> Any:
    with if_reachable() as online:
        try:
            return loader.from_pretrained(name, **kwargs)
        except (OSError, ValueError) as error:
            if not online and not os.path.isdir(name):
                raise PeftlabError(
                    f"The backbone {name!r} is not on this machine, and the Hugging Face Hub cannot be reached. "
                    "Connect once to download it, or give a folder with its weights."
                ) from None
            raise PeftlabError(
                f"Cannot load the backbone {name!r} ({first_line(error)}). "
                "Give a Hub id such as google-bert/bert-base-uncased, or a folder with safetensors weights."
            ) from None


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
        for setting, value in config.to_dict().items():
            if isinstance(value, float) and ("dropout" in setting or "pdrop" in setting):
                setattr(config, setting, 0.0)
    if masked:
        loader = AutoModelForMaskedLM
    elif outputs is None:
        loader = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    else:
        loader = AutoModelForSequenceClassification
        config.num_labels, config.problem_type = outputs, None
    config.pad_token_id = load_tokenizer(name).pad_token_id
    if not pretrained:
        return loader.from_config(config, dtype=torch.float32)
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


def empty_model(name: str) -> Any:
    """The model's shapes without its weights or a task head: enough to count parameters."""
    config = load_config(name)
    with torch.device("meta"), quiet():
        return (AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModel).from_config(config)
