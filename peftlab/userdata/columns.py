"""Finding the columns that hold the text, the label and the split, by their names or else by their contents."""

import re
from collections.abc import Iterable

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.userdata.hints import LABEL_NAMES, PAIRS, SPLIT_NAMES, TEXT_NAMES, Hints, key, option, shown
from peftlab.userdata.labels import NUMBER, normalised_label

IDENTIFIER = re.compile(r"(.* )?(id|idx|index|no|nr|row)")


def find_column(table: pd.DataFrame, name: str) -> str | None:
    """Return the column with that name, or else one whose name differs only in case and spaces."""
    matches = [name] if name in table else [c for c in table.columns if _squashed(c) == _squashed(name)]
    if len(matches) > 1:
        raise PeftlabError(f"{name!r} could be any of the columns {shown(matches)}. Spell it exactly.")
    return next(iter(matches), None)


def need_column(table: pd.DataFrame, name: str, role: str) -> str:
    if (found := find_column(table, name)) is None:
        raise PeftlabError(f"There is no column {name!r}, only {shown(table.columns)}. Name one with {option(role)}.")
    return found


def split_column(table: pd.DataFrame) -> str | None:
    named = (c for c in table.columns if key(c) in ("split", "set", "subset", "partition"))
    return next((c for c in named if "train" in {SPLIT_NAMES.get(key(x)) for x in table[c].astype(str).unique()}), None)


def choose_columns(table: pd.DataFrame, hints: Hints) -> tuple[tuple[str, ...], str]:
    """Return the names of the one or two text columns, and the name of the label column."""
    texts = tuple(need_column(table, name, "text") for name in hints.text)
    label = need_column(table, hints.label, "label") if hints.label else None
    if len(texts) > 2 or label in texts:
        raise PeftlabError("A task has one text column or two, and another column for its label. Name them so.")
    taken = {*texts, label, split_column(table)}
    free = [c for c in table.columns if c not in taken]
    samples = {c: _sample(table[c]) for c in free}
    if label is None:
        by_content = [c for c in free if not IDENTIFIER.fullmatch(key(c)) and _like_labels(samples[c])]
        if not by_content and len(free) + len(texts) == 2:  # In a very small file, few labels repeat.
            by_content = [c for c in free if not _like_prose(samples[c])]
        label = _one(_named(free, LABEL_NAMES) or by_content, "label", table)
        free.remove(label)
    if not texts:
        prose = [c for c in free if _like_prose(samples[c])]
        rest = [c for c in free if not IDENTIFIER.fullmatch(key(c))]
        texts = _pair(rest) or (_one(_named(free, TEXT_NAMES) or prose or rest, "text", table),)
    return texts, label


def _squashed(name: str) -> str:
    return key(name).replace(" ", "")


def _named(columns: list[str], tiers: Iterable[set[str]]) -> list[str]:
    return next(filter(None, ([c for c in columns if key(c) in tier] for tier in tiers)), [])


def _pair(columns: list[str]) -> tuple[str, ...]:
    by_key = {key(c): c for c in columns}
    # Look for paired names, such as sentence1 and sentence2, or text_a and text_b.
    twins = [(k, k[:-1] + {"1": "2", "a": "b"}[k[-1]]) for k in by_key if re.fullmatch(r"\D*(1| a)", k)]
    worded = [pair for pair in twins if re.match("sent|text|question|s1|q1", pair[0])]
    found = [(by_key[a], by_key[b]) for a, b in [*worded, *PAIRS] if a in by_key and b in by_key]
    return found[0] if found and "text" not in by_key else ()


def _one(candidates: list[str], role: str, table: pd.DataFrame) -> str:
    if len(candidates) == 1:
        return candidates[0]
    among = f"It could be {shown(candidates)}" if candidates else f"The columns are {shown(table.columns)}"
    twice = ", twice for a pair" if role == "text" else ""
    raise PeftlabError(f"Which column holds the {role}? {among}. Name it with {option(role)}{twice}.")


def _sample(cells: pd.Series) -> list[str]:
    spread = cells.iloc[:: len(cells) // 500 + 1]
    return [text for cell in spread if pd.api.types.is_scalar(cell) and (text := normalised_label(cell).casefold())]


def _like_labels(sample: list[str]) -> bool:
    counting = (
        sample == [str(int(sample[0]) + n) for n in range(len(sample))] if sample and sample[0].isdecimal() else False
    )
    numbers = sum(bool(NUMBER.fullmatch(text)) for text in sample) > 0.9 * len(sample) and not counting
    return len(set(sample)) > 1 and (numbers or (len(set(sample)) <= len(sample) / 2 and not _like_prose(sample)))


def _like_prose(sample: list[str]) -> bool:
    wordy = sum(len(text.split()) > 2 or len(text) > 40 for text in sample)
    return wordy > len(sample) / 2 and len(set(sample)) > min(20, len(sample) / 2)
