import gc
import os

import pytest
import torch
from hypothesis import settings
from tiny import TOKENIZERS, tiny_config
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["PEFTLAB_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["PEFTLAB_PROGRESS"] = "0"
    os.environ["MPLBACKEND"] = "agg"
    # Tiny models run faster on one thread, and subprocesses must round alike.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    gc.freeze()  # every training collects garbage first, and need not search all that was imported


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    """For each family, a folder with a tiny random model and the real tokenizer."""
    folders = {}
    for family in TOKENIZERS:
        tokenizer = AutoTokenizer.from_pretrained(TOKENIZERS[family])
        ids = {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id}
        config = tiny_config(family, **ids, pad_token_id=tokenizer.pad_token_id, positions=130)
        torch.manual_seed(0)
        model = {"t5": AutoModelForSeq2SeqLM, "llama": AutoModelForCausalLM}.get(family, AutoModel).from_config(config)
        folders[family] = str(tmp_path_factory.mktemp(family))
        model.save_pretrained(folders[family])
        tokenizer.save_pretrained(folders[family])
    return folders


def pytest_collection_modifyitems(items):
    """Start with the folders whose tests are slow, so that no worker is left alone with them at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("speed", "studies", "training", "workbook"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
