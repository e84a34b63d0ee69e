"""The options that say how to read a user's rows, the usual names of columns, and the size limits."""

import codecs
import re
import unicodedata
from typing import Any, ClassVar, Literal

from pydantic import NonNegativeInt, field_validator

from peftlab.errors import PeftlabError
from peftlab.options import Options

MAX_BYTES, MAX_ROWS, MAX_CELLS = 500 * 10**6, 2_000_000, 50_000_000
MAX_CHARACTERS = 1_000_000  # This is the limit for one text. A long novel has about as many characters.

# The names are listed in order of preference, and are compared after `key` has normalised them.
LABEL_NAMES = [
    {"label", "labels"},
    {"gold label", "target", "class", "y"},
    {"category", "sentiment", "intent", "quality", "is duplicate", "polarity", "score", "rating", "stars",
     "similarity"},
]  # fmt: skip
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
    """Options that settle what a file leaves ambiguous. An option left at None is inferred, or the user is asked."""

    text: tuple[str, ...] = ()  # This names one text column or a pair of them.
    label: str | None = None
    kind: Literal["classification", "regression", "generation"] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quotes: bool | None = None  # This is True if quotation marks enclose cells, and False if they are text.
    decimal: Literal["point", "comma"] | None = None
    # This is the header's line number. With 0 there is no header, and the columns are named 1, 2, and so on.
    header: NonNegativeInt | None = None
    sheet: str | None = None
    subset: str | None = None  # This names a subset of a data set on the Hugging Face Hub.

    whole: ClassVar[bool] = False  # If True, every row and column is kept, even empty rows and a saved index.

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
        return str(name) if isinstance(name, int | float) else name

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


class PredictionHints(Hints):
    """Hints that keep every row and column, because predictions must line up with the rows of the input."""

    whole: ClassVar[bool] = True


def tidy(value: Any) -> str:
    """Return a name or label without stray spaces, and with its accents in one Unicode form (NFC)."""
    return " ".join(unicodedata.normalize("NFC", str(value)).replace("\ufeff", "").replace("\u200b", "").split())


def encodable(cell: Any) -> Any:
    """Replace each unpaired surrogate with U+FFFD, because a tokenizer or a file writer would fail on it.

    An unpaired surrogate is half of a character such as an emoji. A truncated JSON string can hold one.
    """
    if isinstance(cell, list):
        return [encodable(item) for item in cell]
    if isinstance(cell, dict):
        return {encodable(name): encodable(item) for name, item in cell.items()}
    return re.sub("[\ud800-\udfff]", "\ufffd", cell) if isinstance(cell, str) else cell


def key(name: Any) -> str:
    """Normalise a column name, so that names that differ only in case, spaces or underscores become equal."""
    return re.sub(r"[ _]+", " ", tidy(name).casefold()).strip()


def option(name: str, value: str = "NAME") -> str:
    """Return an option as it is written on the command line. In Python, it is the argument with that name."""
    return f"--{name} {value}" if name in ("text", "label", "kind") else f"--set {name}={value}"


def shown(values: Any, limit: int = 8, width: int = 40) -> str:
    """Format a few of a user's names or values briefly enough for a message."""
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
