"""`peftlab run --baseline` on a user's own notebook."""

import json
import subprocess
import sys

import nbformat
import pytest

from peftlab import PeftlabError
from peftlab.workbook.baseline import differences, read_baseline, update_baseline


def test_moves_gaps_nan_and_new_numbers_all_count():
    baseline = {name: {"value": 80, "tolerance": 5} for name in ("same", "moved", "nan", "gone")}
    found = {"same": 84, "moved": 74, "nan": float("nan"), "new": 1}
    rows = differences(baseline, {name: {"value": value, "tolerance": 100} for name, value in found.items()})
    assert {row["name"] for row in rows} == {"moved", "nan", "gone", "new"}


def test_an_update_replaces_one_notebooks_numbers_and_keeps_the_others(tmp_path):
    path, one = tmp_path / "baseline.json", {"value": 1.0, "tolerance": 0.0}
    update_baseline(path, {"a: x": one, "a: y": one, "ab: x": one}, ["a", "ab"])
    update_baseline(path, {"a: z": one}, ["a"])
    assert read_baseline(path) == {"a: z": one, "ab: x": one}


@pytest.mark.parametrize("content", ["", "[1]", '{"name": "my project"}', "label,text\n"])
def test_another_file_is_neither_taken_for_a_baseline_nor_overwritten(tmp_path, content):
    (path := tmp_path / "mine.json").write_text(content)
    with pytest.raises(PeftlabError, match="not a baseline"):
        update_baseline(path, {}, [])
    assert path.read_text() == content


def test_the_command_prints_what_moved_with_both_values_and_exits_with_1(tmp_path):
    def run(numbers, *flags):
        source = f"import peftlab\npeftlab.Lab('any name', scale='smoke').record({numbers}, tolerance=0.5)"
        nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)]), tmp_path / "mine.ipynb")
        command = [sys.executable, "-m", "peftlab", "run", "mine.ipynb", "--baseline", "numbers.json", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run({"near": 1, "far": 81.25, "gone": 3}, "--update-baseline").returncode == 0
    assert json.loads((tmp_path / "numbers.json").read_text())["mine: far"] == {"value": 81.25, "tolerance": 0.5}
    done = run({"near": 1.4, "far": 70.5})
    assert done.returncode == 1 and "near" not in done.stdout
    assert "far: 70.5, and was 81.25" in done.stdout and "gone: vanished, and was 3" in done.stdout
