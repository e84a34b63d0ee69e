"""Whether the Hugging Face Hub can be reached. Its clients take half a minute of retries to find out."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import constants, get_session


def _answers() -> bool:
    try:
        get_session().head(constants.ENDPOINT, timeout=5)
    except Exception as error:  # by name, as the HTTP library differs between versions. A slow answer is an answer.
        return not type(error).__name__.startswith(("Connect", "Offline"))
    return True


@contextmanager
def if_reachable() -> Iterator[bool]:
    """Whether it can. If not, the clients use only their caches inside the block."""
    before, reachable = constants.HF_HUB_OFFLINE, _answers()
    constants.HF_HUB_OFFLINE = before or not reachable
    try:
        yield reachable
    finally:
        constants.HF_HUB_OFFLINE = before
