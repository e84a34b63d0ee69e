"""What a user can say about their rows, the names that columns usually have, and the limits."""

import codecs
import re
import unicodedata
from typing import Any, Literal

from pydantic import NonNegativeInt, field_validator

from peftlab.errors import PeftlabError
from peftlab.options import Options

MAX_BYTES, MAX_ROWS, MAX_CELLS = 500 * 10**6, 2_000_000, 50_000_000

# In order of preference. Names are compared by `key`.
LABEL_NAMES = [
    {"label", "labels"},
    {"gold label", "target", "class", "y"},
    {
        "category",
        "sentiment",
        "intent",
        "quality",
        "is duplicate",
        "polarity",
        "score",
        "rating",
        "stars",
        "similarity",
    },
]
TEXT_NAMES = [
    {"text", "sentence"},
    {"review", "tweet", "message", "comment", "content", "body", "document", "utterance", "review text"},
]
PAIRS = [("premise", "hypothesis"), ("question", "sentence"), ("question", "passage"), ("question", "answer"),
         ("#1 string", "#2 string")]  # fmt: skip
SPLIT_NAMES = {"train": "train", "training": "train", "validation": "validation", "valid": "validation",
               "val": "validation", "dev": "validation", "test": "test"}  # fmt: skip
USUAL_NAMES = {"id", "idx", "index", "sentence1", "sentence2", "question1", "question2"}.union(
    *LABEL_NAMES, *TEXT_NAMES, *PAIRS
)


class Hints(Options):
    """Each settles something that a file can leave open. None means: work it out, or ask."""

    text: tuple[str, ...] = ()  # one column, or a pair
    label: str | None = None
    kind: Literal["classification", "regression"] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quotes: bool | None = None  # whether quotation marks enclose cells, or are part of the text
    decimal: Literal["point", "comma"] | None = None
    header: NonNegativeInt | None = None  # the line that names the columns; 0 for none, and they are 1, 2, ...
    sheet: str | None = None
    subset: str | None = None  # of a data set on the Hub

    @field_validator("text", mode="before")
    @classmethod
    def _one_or_two(cls, names: Any) -> tuple[str, ...]:
        names = () if names is None else names if isinstance(names, list | tuple) else (names,)
        if len({key(name) for name in names}) < len(names):
            raise ValueError("text names one column twice. Name each once.")
        return tuple(map(str, names))

    @field_validator("label", "sheet", mode="before")
    @classmethod
    def _as_name(cls, name: Any) -> Any:
        return str(name) if isinstance(name, int) else name

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ValueError(f"{delimiter!r} cannot separate cells. Give one character, or 'tab'.")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            return encoding and ("".encode(encoding), codecs.lookup(encoding).name)[1]
        except (LookupError, UnicodeError):
            raise ValueError(f"Unknown encoding {encoding!r}. Give one such as utf-8 or windows-1250.") from None


def tidy(value: Any) -> str:
    """A name or label without its stray spaces, and with each accent written one way."""
    return " ".join(unicodedata.normalize("NFC", str(value)).replace("\ufeff", "").replace("\u200b", "").split())


def key(name: Any) -> str:
    """Equal for column names that differ only in case, spaces or underscores."""
    return re.sub(r"[ _]+", " ", tidy(name).casefold()).strip()


def option(name: str, value: str = "NAME") -> str:
    """An option as the command line writes it. In Python it is the argument of that name."""
    return f"--{name} {value}" if name in ("text", "label", "kind") else f"--set {name}={value}"


def shown(values: Any, limit: int = 8, width: int = 40) -> str:
    """A few of a user's names or values, short enough for a message."""
    values = list(values)
    return ", ".join(
        repr(str(value)[:width] + "..." * (len(str(value)) > width)) for value in values[:limit]
    ) + ", ..." * (len(values) > limit)


def check_size(name: str, size: int = 0, rows: int = 0, columns: int = 0) -> None:
    limits = [(size, MAX_BYTES, f"{MAX_BYTES // 10**6} MB"), (rows, MAX_ROWS, f"{MAX_ROWS:,} rows"),
              (rows * columns, MAX_CELLS, f"{MAX_CELLS:,} cells")]  # fmt: skip
    for found, limit, words in limits:
        if found > limit:
            raise PeftlabError(f"{name} holds more than the limit of {words}. Take a sample, or fewer columns.")
