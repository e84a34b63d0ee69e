"""The notebooks away from Jupyter: copied out, and as a book."""

import re

import nbformat
import pytest
from bs4 import BeautifulSoup

from peftlab import PeftlabError, plots
from peftlab.plots import gallery
from peftlab.workbook.book import write_book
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


def test_the_book_is_linked_and_complete_without_a_network(tmp_path):
    paths = write_book(tmp_path)
    assert len(paths) == len(series()) + 1
    for path in paths:
        page = BeautifulSoup(path.read_text("utf-8"), "html.parser")
        assert all((tmp_path / a["href"]).exists() for a in page("a") if not a["href"].startswith("#")), path.name
        assert not page("script") and all(img["alt"] and img["src"].startswith("data:") for img in page("img"))
        if re.match(r"\d\d_", path.name):
            assert page("math") and page("img")
        for code in page(["pre", "code", "td"]):
            code.extract()
        assert not re.search(r"[$⟦]|\\[a-z]", page.main.text), path.name
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(PeftlabError, match="not a page of an earlier book"):
        write_book(tmp_path)


@pytest.mark.parametrize(("form", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_figures_export_as_vectors(tmp_path, monkeypatch, form, start):
    monkeypatch.setattr(gallery, "PAPERS", {"adamix": gallery.adamix})
    paths = plots.redraw(tmp_path, scale="quick", format=form)
    assert paths and all(path.suffix == f".{form}" and path.read_bytes().startswith(start) for path in paths)
