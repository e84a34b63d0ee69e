"""Interpreting a user's rows, and reporting what the user should know about them before training."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.tasks.task import SPLITS
from peftlab.userdata.columns import choose_columns, find_column, need_column, split_column
from peftlab.userdata.doubts import label_notes, one_label_each, refuse_a_row_as_header
from peftlab.userdata.hints import SPLIT_NAMES, Hints, key, shown
from peftlab.userdata.inputs import clean_texts
from peftlab.userdata.labels import normalised_label, read_labels
from peftlab.userdata.replies import holds_replies, prompt_columns, prompts_in, replies_in, reply_column
from peftlab.userdata.sources import Opened, open_source, open_table


@dataclass(repr=False, eq=False)
class Reading:
    """A user's rows as `inspect` interpreted them. `summary()` returns the findings as plain values."""

    name: str
    origin: str
    text_columns: tuple[str, ...]
    label_column: str
    classes: tuple[str, ...]  # This is empty for regression and for generation.
    texts: pd.DataFrame  # These are the usable rows. `texts`, `answers` and `splits` share an index.
    answers: pd.Series  # Each row's answer is a class number, a value or a reply.
    splits: pd.Series  # Every row is in "train", unless the user gave splits.
    skipped: dict[str, int]
    notes: list[str] = field(default_factory=list)
    encoding: str | None = None  # Only a text file has an encoding.
    has_replies: bool = False  # `texts` then has the one column "prompt".

    @property
    def rows(self) -> int:
        return len(self.texts)

    @property
    def kind(self) -> str:
        return "generation" if self.has_replies else "classification" if self.classes else "regression"

    @property
    def labels(self) -> dict[str, int]:
        counts = self.answers.value_counts()
        return {name: int(counts.get(number, 0)) for number, name in enumerate(self.classes)}

    @property
    def examples(self) -> list[dict[str, Any]]:
        pairs = zip(self.texts[:5].to_numpy().tolist(), self.answers[:5].tolist(), strict=True)
        return [{"text": text, "label": self.classes[answer] if self.classes else answer} for text, answer in pairs]

    @cached_property
    def copies(self) -> pd.Series:
        """Return an id for each row. Rows share an id if their texts differ only in case and spaces."""
        texts = zip(*(self.texts[column].tolist() for column in self.texts), strict=True)
        numbers: dict[str, int] = {}
        keys = (" ".join(" \0 ".join(row).casefold().split()) for row in texts)
        return pd.Series([numbers.setdefault(text, len(numbers)) for text in keys], self.texts.index)

    @cached_property
    def words(self) -> pd.Series:
        """Return each row's length in words."""
        return sum(self.texts[column].map(lambda text: len(text.split())) for column in self.texts)

    def tokens(self, backbone: str) -> pd.Series:
        """Return each row's length in tokens, as counted by a backbone's tokenizer."""
        # The import is here so that reading a file does not need torch.
        from peftlab.backbones.loading import load_tokenizer

        tokenizer, lengths = load_tokenizer(str(backbone)), list[int]()
        for start in range(0, self.rows, 10_000):
            columns = self.texts[start : start + 10_000].to_dict("list").values()
            if self.has_replies:
                columns = [*columns, self.answers[start : start + 10_000].tolist()]
            lengths += map(len, tokenizer(*columns, verbose=False)["input_ids"])
        return pd.Series(lengths, self.texts.index)

    @property
    def duplicates(self) -> int:
        return int(self.copies.duplicated().sum())

    @property
    def conflicts(self) -> int:
        """Count the texts that occur with more than one label."""
        return int((self.answers.groupby(self.copies).nunique() > 1).sum())

    @property
    def overlap(self) -> dict[str, int]:
        """Count, for each pair of the user's splits, the rows of the second whose text is also in the first."""
        parts = {split: self.copies[self.splits == split] for split in SPLITS if (self.splits == split).any()}
        return {f"{a} and {b}": int(parts[b].isin(parts[a]).sum()) for a, b in combinations(parts, 2)}

    def summary(self) -> dict[str, Any]:
        names = (
            "rows kind text_columns label_column labels examples skipped duplicates conflicts overlap notes encoding"
        )
        lengths = {"median": float(self.words.median()), "longest": int(self.words.max())}
        splits = {split: int(count) for split, count in self.splits.value_counts().items()}
        return {name: getattr(self, name) for name in names.split()} | {"words": lengths, "splits": splits}

    def __repr__(self) -> str:
        span = "replies" if self.has_replies else f"numbers from {self.answers.min():g} to {self.answers.max():g}"
        counts = ", ".join(f"{name!r} {count:,}" for name, count in list(self.labels.items())[:20])
        lines = {
            "rows": f"{self.rows:,}, for {self.kind}" + f", read as {self.encoding}" * bool(self.encoding),
            "text": f"{shown(self.text_columns)}: typically {self.words.median():.0f} words, up to {self.words.max()}",
            "label": f"{self.label_column!r}: {counts or span}" + ", ..." * (len(self.classes) > 20),
            "duplicates": f"{self.duplicates:,} rows repeat a text; {self.conflicts:,} texts have conflicting labels",
            "splits": ", ".join(f"{split} {count:,}" for split, count in self.splits.value_counts().items())
            if self.overlap
            else "none given, so they will be drawn, with the copies of a text kept together",
        }
        examples = [f"  {shown([row['label']])}: {shown(row['text'], width=70)}" for row in self.examples]
        return "\n".join([*(f"{k:12}{v}" for k, v in lines.items()), "first rows", *examples, *self.notes])


def inspect(source: Any, *, validation: Any = None, test: Any = None, **hints: Any) -> Reading:
    """Read a file, a folder of splits, a table, a data set or a Hub id as `train` would.

    `validation` and `test` are further sources, which hold the user's own splits. `hints` are the options that
    docs/your-data.md describes.
    """
    given = Hints(**hints)
    opened = open_source(source, given)
    for split, more in {"validation": validation, "test": test}.items():
        if more is not None:
            opened.tables[split] = open_table(more, given).tables["train"]
    causes = [table.attrs["cause"] for table in opened.tables.values() if "cause" in table.attrs]
    try:
        reading = _read(opened, given)
    except PeftlabError as error:
        raise PeftlabError(" ".join([*causes, str(error)])) from None
    reading.notes += causes
    return reading


def _read(opened: Opened, given: Hints) -> Reading:
    name, origin, tables = opened
    first = next(iter(tables.values()))
    if first.empty:
        raise PeftlabError(f"{name} has no rows. It needs a header, and a row for each example.")
    notes = [note for table in tables.values() for note in table.attrs.get("notes", [])]
    if (column := split_column(first)) and len(tables) == 1:
        splits = _splits_from(first[column])
    else:
        splits = pd.Series([split for split, table in tables.items() for _ in range(len(table))])
    if holds_replies(first, given):
        return _read_replies(opened, given, splits.reset_index(drop=True), notes)

    refuse_a_row_as_header(name, first, given)
    texts, label = choose_columns(first, given)
    text_table = pd.concat([clean_texts(t[[need_column(t, c, "text") for c in texts]], texts) for t in tables.values()])
    cells = pd.concat([t.get(find_column(t, label), pd.Series("", t.index)).astype(object) for t in tables.values()])
    names = first.attrs.get("class_names", {}).get(label) if given.kind != "regression" else None
    cells = one_label_each(cells.rename(label), given)
    answers, classes = read_labels(cells, given, names, first.attrs.get("semicolons", False))
    notes += [] if names else label_notes(cells, answers, classes, given)
    text_table, answers, splits = (part.reset_index(drop=True) for part in (text_table, answers, splits))

    no_text = (text_table == "").any(axis=1)
    skipped = {"no text": int(no_text.sum()), "no label": int((answers.isna() & ~no_text).sum())}
    usable = ~no_text & answers.notna()
    if not usable.any():
        raise PeftlabError(f"No row of {name} has both a text in {shown(texts)} and a label in {label!r}. Check them.")
    answers = answers[usable]
    if classes:  # Drop the classes that occurred only in skipped rows.
        numbers, present = pd.factorize(answers.astype(int), sort=True)
        answers, classes = pd.Series(numbers, answers.index), tuple(classes[n] for n in present)
    if answers.nunique() < 2:
        only = shown(classes or answers[:1])
        raise PeftlabError(f"Every row has the single class {only} in {label!r}. A task needs at least two labels.")
    reading = Reading(name, origin, texts, label, classes, text_table[usable], answers, splits[usable], skipped, notes)
    _describe(reading, first)
    if rare := [name for name, count in reading.labels.items() if count < 3]:
        notes.append(f"Fewer than three rows have the class {shown(rare, 5)}. Is it misspelt?")
    return reading


def _read_replies(opened: Opened, given: Hints, splits: pd.Series, notes: list[str]) -> Reading:
    first = next(iter(opened.tables.values()))
    columns = prompt_columns(first, given.text)
    reply = reply_column(first, columns, given.label)
    parts = [
        pd.DataFrame({
            "prompt": prompts_in(table, prompt_columns(table, given.text, preferred=columns)),
            "reply": replies_in(table, need_column(table, reply, "label")),
        })
        for table in opened.tables.values()
    ]  # fmt: skip
    rows = clean_texts(pd.concat(parts, ignore_index=True), ["prompt", "reply"])
    no_prompt, no_reply = rows["prompt"] == "", rows["reply"] == ""
    skipped = {"no prompt": int(no_prompt.sum()), "no reply": int((no_reply & ~no_prompt).sum())}
    rows = rows[~no_prompt & ~no_reply]
    if rows.empty:
        raise PeftlabError(f"No row of {opened.name} has both a prompt in {shown(columns)} and a reply in {reply!r}.")
    usable = rows[["prompt"]], rows["reply"], splits[rows.index]
    reading = Reading(opened.name, opened.origin, columns, reply, (), *usable, skipped, notes, has_replies=True)
    _describe(reading, first)
    return reading


def _describe(reading: Reading, first: pd.DataFrame) -> None:
    """Add the file's encoding, and notes on the rows that were skipped or that two splits share."""
    reading.encoding = first.attrs.get("encoding")
    reading.notes += [f"Skipped {n:,} row{'s' * (n > 1)} with {why}." for why, n in reading.skipped.items() if n]
    reading.notes += [
        f"{both} share the texts of {n:,} rows, which flatters the scores." for both, n in reading.overlap.items() if n
    ]


def _splits_from(cells: pd.Series) -> pd.Series:
    names = cells.map(normalised_label)
    splits = names.map(lambda name: SPLIT_NAMES.get(key(name)))
    if len(strange := names[splits.isna()]):
        raise PeftlabError(
            f"Row {strange.index[0]} has {shown(strange[:1])} in {cells.name!r}. Write train, validation or test."
        )
    return splits
