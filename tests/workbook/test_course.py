"""The notebooks as they are copied out for a reader or a class."""

import re

import nbformat
import pytest

from peftlab import PeftlabError
from peftlab.workbook.cells import tagged
from peftlab.workbook.copies import copy_notebooks, series


def test_a_readers_changed_copy_is_kept(tmp_path):
    first, *_ = copy_notebooks(tmp_path, overwrite=False)
    assert len(copy_notebooks(tmp_path, overwrite=False)) == len(series())
    first.write_text("mine")
    with pytest.raises(PeftlabError, match=f"another version of {first.name}"):
        copy_notebooks(tmp_path, overwrite=False)
    assert first.read_text() == "mine"


@pytest.mark.parametrize("missing", [True, False])
def test_the_first_cell_installs_from_the_one_source_and_only_if_it_must(tmp_path, monkeypatch, missing):
    source, calls = "/content/my wheels/peftlab-é.whl", []
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None if missing else object())
    for path in copy_notebooks(tmp_path, overwrite=False, source=source):
        cell = next(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code")
        exec(re.sub(r"%pip (.*)", r"calls.append(f'\1')", cell), {"calls": calls})
    assert calls == [f'install --quiet "{source}"'] * len(series()) * missing
    with pytest.raises(PeftlabError, match="may not hold quotes"):
        copy_notebooks(tmp_path, overwrite=True, source='a"b')


def test_a_students_copy_has_the_exercises_and_neither_solutions_nor_outputs(tmp_path):
    for ours, theirs in zip(series(), copy_notebooks(tmp_path, overwrite=False, student=True), strict=True):
        original, copy = nbformat.read(ours, 4), nbformat.read(theirs, 4)
        nbformat.validate(copy)
        assert tagged(copy, "exercise", "check") == tagged(original, "exercise", "check")
        assert not any(cell.get("outputs") or "<summary>Solution" in cell.source for cell in copy.cells)
        assert len(copy.cells) == len(original.cells) - len(tagged(original, "solution"))
