"""The AdapterFusion paper's tasks beyond GLUE and SuperGLUE. Five of them are multiple choice."""

from collections.abc import Sequence

import pandas as pd

from peftlab.tasks.source import CONVERTED, Source, classes, numbered
from peftlab.tasks.task import TaskInfo

STANCES = ["NoArgument", "Argument_for", "Argument_against"]


def _choice(name: str, options: int) -> TaskInfo:
    columns = tuple(f"choice{n}" for n in range(1, options + 1))
    return TaskInfo(name=name, kind="choice", text_columns=("context", *columns), labels=columns, metrics=("accuracy",))


def _rows(context: pd.Series, options: Sequence[pd.Series], label: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"context": context, **{f"choice{n}": o for n, o in enumerate(options, 1)}, "label": label})


def _winogrande(raw: pd.DataFrame) -> pd.DataFrame:
    # The sentence is cut at its blank, and the rest of it is appended to each option.
    before, _, after = (part for _, part in raw["sentence"].str.partition("_").items())
    return _rows(before.str.strip(), [raw[f"option{n}"] + after for n in "12"], numbered(raw["answer"], [*"12"]))


def _hellaswag(raw: pd.DataFrame) -> pd.DataFrame:
    return _rows(raw["ctx"], [raw["endings"].str[n] for n in range(4)], numbered(raw["label"], [*"0123"]))


def _socialiqa(raw: pd.DataFrame) -> pd.DataFrame:
    options = [raw[f"answer{letter}"] for letter in "ABC"]
    return _rows(raw["context"] + " " + raw["question"], options, numbered(raw["label"], [*"123"]))


def _cosmosqa(raw: pd.DataFrame) -> pd.DataFrame:
    # The question comes first, since a long input is truncated at its end.
    return _rows(raw["question"] + " " + raw["context"], [raw[f"answer{n}"] for n in range(4)], raw["label"])


def _csqa(raw: pd.DataFrame) -> pd.DataFrame:
    texts = raw["choices"].str["text"]
    return _rows(raw["question"], [texts.str[n] for n in range(5)], numbered(raw["answerKey"], [*"ABCDE"]))


SOURCES = [
    Source(_choice("winogrande", 2), "allenai/winogrande", "winogrande_xl", _winogrande),
    Source(_choice("hellaswag", 4), "Rowan/hellaswag", None, _hellaswag),
    Source(_choice("socialiqa", 3), "lighteval/siqa", None, _socialiqa),
    Source(_choice("cosmosqa", 4), "allenai/cosmos_qa", None, _cosmosqa, revision=CONVERTED),
    Source(_choice("csqa", 5), "tau/commonsense_qa", None, _csqa),
    Source(classes("imdb", "text", "neg pos"), "stanfordnlp/imdb", "plain_text", test="test"),
    Source(
        classes("sick", "sentence1 sentence2", "entailment neutral contradiction"),
        "RobZamp/sick",
        tidy=lambda raw: raw.assign(sentence1=raw["sentence_A"], sentence2=raw["sentence_B"]),
        revision=CONVERTED,
        public_test=True,
    ),
    Source(
        classes("scitail", "premise hypothesis", "entails neutral"),
        "allenai/scitail",
        "tsv_format",
        lambda raw: raw.assign(label=numbered(raw["label"], ["entails", "neutral"])),
        test="test",
    ),
    Source(
        classes("argument", "topic sentence", " ".join(STANCES)),
        hub=None,
        tidy=lambda raw: raw.assign(label=numbered(raw["annotation"], STANCES)),
    ),
]
