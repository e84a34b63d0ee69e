"""The AdaMix paper's generation tasks, which turn facts into a description. Each input has several correct ones."""

from collections.abc import Iterable, Sequence

import pandas as pd

from peftlab.tasks.source import CONVERTED, Source
from peftlab.tasks.task import TaskInfo


def _info(name: str) -> TaskInfo:
    return TaskInfo(name=name, kind="generation", text_columns=("facts",), metrics=("bleu", "rouge_l", "ter"))


def _rows(facts: pd.Series, descriptions: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"facts": facts, "label": descriptions, "group": facts}).explode("label")


def _triples(triples: Iterable[Sequence[str]]) -> str:
    return " | ".join(" : ".join(triple) for triple in triples)


def _e2e(raw: pd.DataFrame) -> pd.DataFrame:
    """Return E2E's rows, with facts such as "name[Aromi], food[Thai]" rewritten as "name : Aromi | food : Thai"."""
    facts = raw["meaning_representation"].str.findall(r"\s*([^,\[]+)\[([^\]]*)\]").map(_triples)
    return _rows(facts, raw["human_reference"])


def _webnlg(raw: pd.DataFrame) -> pd.DataFrame:
    # The other categories of the test split repeat the rows of "testdata_with_lex".
    raw = raw[raw["test_category"].isin(["", "testdata_with_lex"])]
    triples = raw["modified_triple_sets"].map(lambda sets: [text.split(" | ") for text in sets["mtriple_set"][0]])
    return _rows(triples.map(_triples), raw["lex"].str["text"])


def _dart(raw: pd.DataFrame) -> pd.DataFrame:
    return _rows(raw["tripleset"].map(_triples), raw["annotations"].str["text"])


SOURCES = [
    Source(_info("e2e"), "tuetschek/e2e_nlg", None, _e2e, test="test", revision=CONVERTED),
    Source(
        _info("webnlg"),
        "webnlg-challenge/web_nlg",
        None,
        _webnlg,
        test="test",
        revision=CONVERTED,
        folder="webnlg_challenge_2017",
    ),
    Source(_info("dart"), "Yale-LILY/dart", None, _dart, test="test", revision=CONVERTED),
]
