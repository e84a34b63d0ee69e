"""Loading from the Hugging Face Hub without minutes of retries when it is down, slow or limiting requests."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from huggingface_hub import constants, get_session

Loaded = TypeVar("Loaded")

TIMEOUT_SECONDS = 3  # The Hub counts as slow if it does not answer within this many seconds.
SLOW = "is slow to answer"


class HubUnavailable(OSError):
    """The error for something that is not cached and that the Hub cannot supply now. The message says why."""


def trouble() -> str | None:
    """Send one request, and return what is wrong with the Hub as a phrase such as "is down (503)", or None."""
    try:
        status = get_session().head(constants.ENDPOINT, timeout=TIMEOUT_SECONDS).status_code
    except Exception as error:  # The error is recognised by its name, since versions use different HTTP libraries.
        name = type(error).__name__
        return "cannot be reached" if name.startswith(("Connect", "Offline")) else SLOW
    return (
        "is limiting requests (429)" if status == 429 else f"is down ({status})" if status in range(500, 505) else None
    )


@contextmanager
def cache_only() -> Iterator[None]:
    """Stop the Hub's client libraries from making requests inside the `with` block."""
    before, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = before


def fetch(load: Callable[[], Loaded]) -> Loaded:
    """Call `load` and return its result. If the Hub has a problem, try the client library's cache first."""
    if wrong := trouble():
        with suppress(OSError, ValueError), cache_only():  # These errors mean that it is not cached.
            return load()
    if wrong not in (None, SLOW):
        raise HubUnavailable(f"it is not on this machine, and the Hugging Face Hub {wrong}")
    return load()
