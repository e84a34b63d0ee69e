"""The AdaMix paper's generation tasks: facts in, a description out. Each input has several right descriptions."""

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
    """name[Aromi], food[Thai] becomes name : Aromi | food : Thai."""
    facts = raw["meaning_representation"].str.findall(r"\s*([^,\[]+)\[([^\]]*)\]").map(_triples)
    return _rows(facts, raw["human_reference"])


def _webnlg(raw: pd.DataFrame) -> pd.DataFrame:
    raw = raw[raw["test_category"].isin(["", "testdata_with_lex"])]  # the test split's other parts repeat this one
    triples = raw["modified_triple_sets"].map(lambda sets: [text.split(" | ") for text in sets["mtriple_set"][0]])
    return _rows(triples.map(_triples), raw["lex"].str["text"])


def _dart(raw: pd.DataFrame) -> pd.DataFrame:
    return _rows(raw["tripleset"].map(_triples), raw["annotations"].str["text"])


SOURCES = [
    Source(_info("e2e"), "tuetschek/e2e_nlg", None, _e2e, test="test", revision=CONVERTED),
    Source(
        _info("webnlg"), "webnlg-challenge/web_nlg", "webnlg_challenge_2017", _webnlg, test="test", revision=CONVERTED
    ),
    Source(_info("dart"), "Yale-LILY/dart", None, _dart, test="test", revision=CONVERTED),
]
