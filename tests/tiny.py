"""What the tests share: the library's miniature models, and small settings."""

import pytest
import torch

from peftlab.checks.tiny_models import (  # noqa: F401
    PAD,
    attached,
    batch_for,
    gradients,
    logits,
    pool,
    randomise,
    small_options,
    stock,
    tiny_config,
)
from peftlab.methods.registry import METHODS

FAMILIES = ["bert", "roberta", "t5", "gpt2"]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TOKENIZERS = {"bert": MINILM, "roberta": "FacebookAI/roberta-base", "t5": "google-t5/t5-small",
              "gpt2": "distilbert/distilgpt2", "llama": "HuggingFaceTB/SmolLM2-135M"}  # fmt: skip
QUICK = {
    "train_size": 16,
    "validation_size": 4,
    "test_size": 6,
    "epochs": 1,
    "batch_size": 8,
    "evaluations": 1,
}

every_method = pytest.mark.parametrize("method", METHODS)
every_family = pytest.mark.parametrize("family", FAMILIES)


def close(a, b, tolerance=2e-5):
    torch.testing.assert_close(a, b, atol=tolerance, rtol=tolerance)


def differ(a, b):
    return (a - b).abs().max() > 1e-4
