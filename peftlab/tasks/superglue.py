"""SuperGLUE (Wang et al., 2019), with the columns that the Compacter paper reads."""

import pandas as pd

from peftlab.tasks.source import Source, classes
from peftlab.tasks.task import TaskInfo

HUB, OPTIONS = "aps/super_glue", ("choice1", "choice2")
COPA = TaskInfo(name="copa", kind="choice", text_columns=("premise", *OPTIONS), labels=OPTIONS, metrics=("accuracy",))
RECORD = TaskInfo(
    name="record", kind="generation", text_columns=("query", "entities", "passage"), metrics=("token_f1", "exact_match")
)


def _multirc(raw: pd.DataFrame) -> pd.DataFrame:
    return raw.assign(group=[f"{idx['paragraph']}/{idx['question']}" for idx in raw["idx"]])


def _record(raw: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each correct answer. The highlights of the passage become ordinary sentences."""
    passage = raw["passage"].str.replace(r"(?<=[.?!\"'])\n@highlight\n", " ", regex=True)
    passage = passage.str.replace("\n@highlight\n", ". ")
    rows = raw.assign(passage=passage, entities=raw["entities"].map(", ".join), group=range(len(raw)))
    return rows.explode("answers").rename(columns={"answers": "label"})


SOURCES = [
    Source(classes("boolq", "question passage", "False True"), HUB, "boolq"),
    Source(
        classes("cb", "premise hypothesis", "entailment contradiction neutral", ("accuracy", "macro_f1")), HUB, "cb"
    ),
    Source(COPA, HUB, "copa"),
    Source(classes("wic", "sentence1 sentence2 word", "False True"), HUB, "wic"),
    Source(
        classes("multirc", "question answer paragraph", "False True", ("f1", "question_match")),
        HUB,
        "multirc",
        _multirc,
    ),
    Source(RECORD, HUB, "record", _record),
]
