"""Holding the key numbers that notebooks record to those of an earlier run, which are kept in a baseline file."""

import json
from collections.abc import Collection
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12.

from peftlab.errors import PeftlabError
from peftlab.files import write_atomically


class Number(TypedDict):
    value: float
    tolerance: float


Numbers = dict[str, Number]  # Each key is a notebook's name, a colon and a space, and the number's name.


def read_baseline(path: Path) -> Numbers:
    if not path.is_file():
        raise PeftlabError(f"There is no baseline {path}. Write it first, with --update-baseline.")
    try:
        return TypeAdapter(Numbers).validate_python(json.loads(path.read_bytes()))
    except (ValueError, ValidationError):
        raise PeftlabError(f"{path} is not a baseline of key numbers. Name another file.") from None


def of_notebooks(numbers: Numbers, notebooks: Collection[str]) -> Numbers:
    prefixes = tuple(f"{name}: " for name in notebooks)
    return {key: number for key, number in numbers.items() if key.startswith(prefixes)}


def differences(baseline: Numbers, found: Numbers) -> list[dict[str, object]]:
    """List each number that has moved beyond the baseline's tolerance, that has vanished, or that is new."""
    rows: list[dict[str, object]] = []
    for name in sorted(baseline.keys() | found.keys()):
        old, new = baseline.get(name), found.get(name)
        # This comparison is written so that NaN counts as a move.
        if not (old and new and abs(new["value"] - old["value"]) <= old["tolerance"]):
            was, now = (f"{number['value']:.10g}" if number else None for number in (old, new))
            said = f"{now}, and was {was} ± {old['tolerance']:g}" if old and new else ""
            said = said or (f"vanished, and was {was}" if old else f"{now}, and is not in the baseline")
            rows.append({"name": name, "problem": said})
    return rows


def update_baseline(path: Path, found: Numbers, notebooks: Collection[str]) -> None:
    """Replace the numbers of these notebooks, and keep those of any others."""
    earlier = read_baseline(path) if path.exists() else {}
    kept = {key: earlier[key] for key in earlier.keys() - of_notebooks(earlier, notebooks).keys()}
    write_atomically(path, json.dumps(dict(sorted((kept | found).items())), indent=1, ensure_ascii=False) + "\n")
