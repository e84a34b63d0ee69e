"""The book's pages and its refusals. tests/browser/read_book.py builds all of it, and works its widgets."""

import re

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from peftlab import PeftlabError
from peftlab.workbook.book import write_book
from peftlab.workbook.book_pages import notebook_page
from peftlab.workbook.cells import has_tag
from peftlab.workbook.copies import series

WIDGET = """
import pandas as pd
from peftlab import plots, widgets

def bar(height, log):
    return plots.bars(pd.DataFrame({"label": ["a"], "method": ["lora"], "x": [height]}), "x", title="<b>", log=log)

widgets.Explorer(bar, height=[1, 2, 3], log=False)
"""


@pytest.mark.parametrize("path", series(), ids=lambda path: path.stem)
def test_a_page_has_its_equations_typeset_its_pictures_described_and_its_links_whole(path):
    notebook = nbformat.read(path, 4)
    page = BeautifulSoup(notebook_page(notebook, path.stem, {}), "html.parser")
    targets = {f"{other.stem}.html" for other in series()} | {f"_notebooks/{path.name}"}
    assert {a["href"] for a in page("a") if not a["href"].startswith("https://")} <= targets
    assert not page("script") and all(img["alt"] and img["src"].startswith("data:") for img in page("img"))
    if re.match(r"0[0-4]_", path.name):
        assert page("math") and page("img") and len(page("details")) >= 3
        assert any(has_tag(cell, "book") and "lab.explore(" in cell.source for cell in notebook.cells)
    for code in page(["pre", "code", "td"]):
        code.extract()
    assert not re.search(r"[$⟦]|\\[a-z]", page.text)


def test_a_widget_gets_a_picture_for_each_setting_and_only_a_book_is_overwritten(tmp_path):
    cells = [new_markdown_cell("# Mine"), new_code_cell("", metadata={"tags": ["parameters"]})]
    cells.append(new_code_cell(WIDGET, metadata={"tags": ["book"]}))
    nbformat.write(new_notebook(cells=cells), source := tmp_path / "mine.ipynb")
    index, mine = write_book(tmp_path / "book", [source])
    assert len({path.read_bytes() for path in tmp_path.glob("book/_pictures/*/*.png")}) == 3 * 2
    form = BeautifulSoup(mine.read_text("utf-8"), "html.parser").form
    assert [field["type"] for field in form.find_next(class_="widget")("input")] == ["range", "checkbox"]

    index.write_text("mine")
    with pytest.raises(PeftlabError, match="not a page of an earlier book"):
        write_book(tmp_path / "book", [source])
    assert index.read_text() == "mine"
