"""How a user's rows are understood, and all that they should know about that before training."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.tasks.inputs import clean_texts
from peftlab.tasks.own.columns import choose_columns, find_column, need_column, split_column
from peftlab.tasks.own.hints import SPLIT_NAMES, USUAL_NAMES, Hints, key, option, shown
from peftlab.tasks.own.labels import NUMBER, read_labels, spelled
from peftlab.tasks.own.sources import open_source, open_table
from peftlab.tasks.task import SPLITS


@dataclass(repr=False, eq=False)
class Reading:
    """What `inspect` returns. `summary()` has it all as plain values."""

    name: str
    origin: str
    text_columns: tuple[str, ...]
    label_column: str
    classes: tuple[str, ...]  # none for a number
    texts: pd.DataFrame  # the usable rows. These three share an index
    answers: pd.Series  # a class number or a value
    splits: pd.Series  # "train" for all, unless the user split them
    skipped: dict[str, int]
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return len(self.texts)

    @property
    def kind(self) -> str:
        return "classification" if self.classes else "regression"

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
        """A number for each row, the same where texts differ only in case and spaces."""
        texts = zip(*(self.texts[column].tolist() for column in self.texts), strict=True)
        numbers: dict[str, int] = {}
        keys = (" ".join(" \0 ".join(row).casefold().split()) for row in texts)
        return pd.Series([numbers.setdefault(text, len(numbers)) for text in keys], self.texts.index)

    @cached_property
    def words(self) -> pd.Series:
        """Each row's length."""
        return sum(self.texts[column].map(lambda text: len(text.split())) for column in self.texts)

    def tokens(self, backbone: str) -> pd.Series:
        """Each row's length for a backbone's tokenizer."""
        from peftlab.backbones.loading import load_tokenizer  # here, so that reading a file needs no torch

        tokenizer, lengths = load_tokenizer(str(backbone)), list[int]()
        for start in range(0, self.rows, 10_000):
            columns = self.texts[start : start + 10_000].to_dict("list").values()
            lengths += map(len, tokenizer(*columns, verbose=False)["input_ids"])
        return pd.Series(lengths, self.texts.index)

    @property
    def duplicates(self) -> int:
        return int(self.copies.duplicated().sum())

    @property
    def conflicts(self) -> int:
        """Texts that occur with different labels."""
        return int((self.answers.groupby(self.copies).nunique() > 1).sum())

    @property
    def overlap(self) -> dict[str, int]:
        """For each two of the user's splits, the rows of the second whose text is also in the first."""
        parts = {split: self.copies[self.splits == split] for split in SPLITS if (self.splits == split).any()}
        return {f"{a} and {b}": int(parts[b].isin(parts[a]).sum()) for a, b in combinations(parts, 2)}

    def summary(self) -> dict[str, Any]:
        names = "rows kind text_columns label_column labels examples skipped duplicates conflicts overlap notes"
        lengths = {"median": float(self.words.median()), "longest": int(self.words.max())}
        splits = {split: int(count) for split, count in self.splits.value_counts().items()}
        return {name: getattr(self, name) for name in names.split()} | {"words": lengths, "splits": splits}

    def __repr__(self) -> str:
        span = f"numbers from {self.answers.min():g} to {self.answers.max():g}"
        counts = ", ".join(f"{name!r} {count:,}" for name, count in list(self.labels.items())[:20])
        lines = {
            "rows": f"{self.rows:,}, for {self.kind}",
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

    `validation` and `test` are further sources, for a user's own splits. `hints` are those of docs/your-data.md.
    """
    given = Hints(**hints)
    name, origin, tables = open_source(source, given)
    for split, more in {"validation": validation, "test": test}.items():
        if more is not None:
            tables[split] = open_table(more, given).tables["train"]
    first = next(iter(tables.values()))
    if first.empty:
        raise PeftlabError(f"{name} has no rows. It needs a header, and a row for each example.")
    _refuse_a_row_as_header(name, first, given)
    texts, label = choose_columns(first, given)
    notes = [note for table in tables.values() for note in table.attrs.get("notes", [])]
    if (column := split_column(first)) and len(tables) == 1:
        splits = _splits_from(first[column])
    else:
        splits = pd.Series([split for split, table in tables.items() for _ in range(len(table))])

    text_table = pd.concat([clean_texts(t[[need_column(t, c, "text") for c in texts]], texts) for t in tables.values()])
    cells = pd.concat([t.get(find_column(t, label), pd.Series("", t.index)).astype(object) for t in tables.values()])
    names = first.attrs.get("class_names", {}).get(label) if given.kind != "regression" else None
    answers, classes = read_labels(cells.rename(label), given, names, first.attrs.get("semicolons", False))
    text_table, answers, splits = (part.reset_index(drop=True) for part in (text_table, answers, splits))

    no_text = (text_table == "").any(axis=1)
    skipped = {"no text": int(no_text.sum()), "no label": int((answers.isna() & ~no_text).sum())}
    usable = ~no_text & answers.notna()
    if not usable.any():
        raise PeftlabError(f"No row of {name} has both a text in {shown(texts)} and a label in {label!r}. Check them.")
    answers = answers[usable]
    if classes:  # less those that only skipped rows had
        numbers, present = pd.factorize(answers.astype(int), sort=True)
        answers, classes = pd.Series(numbers, answers.index), tuple(classes[n] for n in present)
    if answers.nunique() < 2:
        only = shown(classes or answers[:1])
        raise PeftlabError(f"Every row has the single class {only} in {label!r}. A task needs at least two labels.")
    reading = Reading(name, origin, texts, label, classes, text_table[usable], answers, splits[usable], skipped, notes)
    notes += [f"Skipped {count:,} row{'s' * (count > 1)} with {why}." for why, count in skipped.items() if count]
    notes += [
        f"{both} share the texts of {n:,} rows, which flatters the scores." for both, n in reading.overlap.items() if n
    ]
    if rare := [name for name, count in reading.labels.items() if count < 3]:
        notes.append(f"Fewer than three rows have the class {shown(rare, 5)}. Is it misspelt?")
    return reading


def _refuse_a_row_as_header(name: str, table: pd.DataFrame, hints: Hints) -> None:
    if hints.header is not None or hints.label or "semicolons" not in table.attrs or USUAL_NAMES & {*map(key, table)}:
        return
    for column in table.columns:
        like_its_cells = spelled(column).casefold() in {spelled(cell).casefold() for cell in table[column][:1000]}
        if like_its_cells or (
            NUMBER.fullmatch(column) and list(table.columns) != [str(n) for n in range(table.shape[1])]
        ):
            raise PeftlabError(
                f"{name} seems to have no header: its first line holds {shown(table.columns, 3)}. "
                f"Give {option('header', '0')}, or the number of the header's line."
            )


def _splits_from(cells: pd.Series) -> pd.Series:
    names = cells.map(spelled)
    splits = names.map(lambda name: SPLIT_NAMES.get(key(name)))
    if len(strange := names[splits.isna()]):
        raise PeftlabError(
            f"Row {strange.index[0]} has {shown(strange[:1])} in {cells.name!r}. Write train, validation or test."
        )
    return splits
