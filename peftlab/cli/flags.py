"""The flags that the commands share, and the function that prints a result as text or as JSON."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from peftlab.errors import PeftlabError

BERT = "google-bert/bert-base-uncased"
AsJson = Annotated[bool, Option("--json", help="Print one JSON value.")]
Method = Annotated[str, Argument(help="Such as lora, pfeiffer, compacter, unipelt or adamix.")]
Backbone = Annotated[str, Option(help="A Hub id or a folder.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, Option(help="auto, fp32, bf16 or fp16.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any other option; repeatable.")]
Scale = Annotated[str | None, Option(help="smoke, quick, gpu, thorough, reference or paper.")]
Store = Annotated[Path | None, Option(help="Your own store of runs.")]
Text = Annotated[list[str] | None, Option(metavar="COLUMN", help="Your text column; twice for a pair.")]
Label = Annotated[str | None, Option(metavar="COLUMN", help="Your label column.")]
Kind = Annotated[str | None, Option(help="classification, regression, or generation for prompts and replies.")]
Split = Annotated[str | None, Option(metavar="FILE", help="Your own rows for this split.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result there.")]
MovedBackbone = Annotated[str | None, Option(help="Where the run's backbone is, if it has moved.")]
ROWS = "A CSV, TSV, JSON, JSON Lines, Parquet or xlsx file, a folder of splits, or a data set on the Hub."


def given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def pairs(items: list[str] | None) -> dict[str, str]:
    for item in items or []:
        if "=" not in item:
            raise PeftlabError(f"{item!r} has no value. Write --set NAME=VALUE, or -p NAME VALUE.")
    return dict(item.split("=", 1) for item in items or [])


def options(items: list[str] | None, taken: list[str]) -> dict[str, Any]:
    found = {name.replace("-", "_"): None if value == "None" else value for name, value in pairs(items).items()}
    if clash := found.keys() & {*taken, "method", "task", "backbone"}:
        raise PeftlabError(f"{clash.pop()} cannot be given with --set here. See --help for the flags.")
    return found


def report(as_json: bool, value: Any, text: str) -> None:
    print(json.dumps(value, indent=1) if as_json else text)
