"""`peftlab grade` on submissions as students hand them in."""

import json
import re
import subprocess
import sys

import nbformat
import pandas as pd

from peftlab.workbook.cells import has_tag, tagged
from peftlab.workbook.copies import series
from peftlab.workbook.grading import grade

LESSONS = {path.stem[:2]: path for path in series() if path.stem[2] == "_"}


def solutions(lesson):
    return [re.search(r"```python\n(.*?)```", text, re.S)[1] for text in tagged(nbformat.read(lesson, 4), "solution")]


def submit(path, lesson, answers, checks=None, extra=()):
    """Write a copy of the lesson with these answers. None leaves an exercise as it was handed out."""
    notebook = nbformat.read(lesson, 4)
    for cell, answer in zip((cell for cell in notebook.cells if has_tag(cell, "exercise")), answers, strict=True):
        cell.source = answer or cell.source
    for cell in notebook.cells:
        cell.source = checks if checks and has_tag(cell, "check") else cell.source
    notebook.cells += map(nbformat.v4.new_code_cell, extra)
    nbformat.write(notebook, path)
    return path


def test_every_lessons_solutions_are_right(tmp_path):
    paths = [submit(tmp_path / f"{number}.ipynb", lesson, solutions(lesson)) for number, lesson in LESSONS.items()]
    rows = list(grade(paths, seconds=120))
    assert len(rows) == 3 * len(LESSONS) and [row for row in rows if row["status"] != "right"] == []


def test_a_class_with_every_kind_of_trouble_is_graded_whole(tmp_path):
    lesson, marker = LESSONS["00"], tmp_path / "trained"
    right = solutions(lesson)
    wrong = "def merged_matrix(W, A, B, alpha):\n    return W"
    hangs = "def starting_matrices(d, r):\n    while True:\n        pass"
    exits = "def output_with_zero_prefix(T, p):\n    import os\n    os._exit(0)"
    with_helper = "def output_with_zero_prefix(T, p):\n    return share(T, T + p)"
    helper = f"def share(a, b):\n    return a / b\n\nopen({str(marker)!r}, 'w')"
    submit(tmp_path / "troubled.ipynb", lesson, [wrong, hangs, exits], checks="lab.check(1, 1, hint='')")
    submit(tmp_path / "=1+1.ipynb", lesson, [None, "def starting_matrices(d, r:", with_helper], extra=[helper])
    submit(tmp_path / "partly.ipynb", lesson, [right[0], None, None], extra=["raise SystemExit"])
    nbformat.write(nbformat.v4.new_notebook(), tmp_path / "blank.ipynb")
    (tmp_path / "broken.ipynb").write_text('{"cells": [')
    expected = {
        "troubled.ipynb": ["wrong", "timed out", "error"],
        "=1+1.ipynb": ["not attempted", "error", "right"],
        "partly.ipynb": ["right", "not attempted", "not attempted"],
        "blank.ipynb": ["not attempted"],
        "broken.ipynb": ["error"],
    }

    flags = ["--json", "--out", "grades.csv", "--timeout", "5"]
    output = subprocess.check_output([sys.executable, "-m", "peftlab", "grade", *expected, *flags], cwd=tmp_path)
    rows = pd.DataFrame(json.loads(output))
    assert rows.groupby("file").status.agg(list).to_dict() == expected
    assert not marker.exists(), "code that no check needs was run"
    sheet = pd.read_csv(tmp_path / "grades.csv")
    assert sheet.status.tolist() == rows.status.tolist() and "'=1+1.ipynb" in set(sheet.file)
