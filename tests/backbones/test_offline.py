"""With a Hub that refuses every connection."""

import socket

import pytest
from huggingface_hub import constants
from tiny import MINILM

import peftlab
from peftlab import PeftlabError


@pytest.fixture
def offline(monkeypatch):
    peftlab.count("lora", MINILM)  # so that it is cached
    with socket.socket() as closed:  # bound and not listening
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/{revision}/{filename}")
        monkeypatch.setattr("datasets.config.HF_ENDPOINT", address)
        monkeypatch.setattr("time.sleep", lambda _: pytest.fail("it waited to retry"))
        monkeypatch.delenv("PEFTLAB_DATA", raising=False)
        yield
    assert not constants.HF_HUB_OFFLINE


def test_a_cached_model_works_and_what_is_missing_is_named_at_once(offline):
    assert peftlab.count("lora", MINILM)["trained"] == 6 * 4 * 8 * 384
    with pytest.raises(PeftlabError, match="not on this machine, and the Hugging Face Hub cannot be reached"):
        peftlab.count("lora", "nobody/never-downloaded")
    with pytest.raises(PeftlabError, match="Connect to the Hub"):
        peftlab.load_task("cosmosqa")
