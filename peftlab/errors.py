"""The errors that a user can fix. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class PeftlabError(ValueError):
    """A request that cannot be met. The message names the cause and the remedy."""


class DataUnavailable(PeftlabError):
    """The error for a task whose rows are neither in the data folder nor on the Hub."""


class TooNew(PeftlabError):
    """The error for a file that a newer version of peftlab wrote. Such a file is neither read nor replaced."""

    def __init__(self, path: object) -> None:
        super().__init__(f"{path} was written by a newer peftlab. Upgrade peftlab.")


def unknown(what: str, name: object, known: Iterable[str]) -> PeftlabError:
    """Return the error for a name that is not in `known`, which suggests the closest name that is."""
    known = list(known)
    nearest = get_close_matches(str(name).lower(), known, n=1, cutoff=0.5)
    guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = f"Choose from: {', '.join(known)}." if known else "There are none to choose from."
    return PeftlabError(f"Unknown {what} {name!r}.{guess} {choices}")


def first_line(error: BaseException) -> str:
    """Return the first line of another library's error, short enough to quote in a peftlab error."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
