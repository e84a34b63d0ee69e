"""The notebooks as a static site, which Sphinx builds. It needs no kernel and no network to be read."""

import io
import tempfile
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace

from peftlab.errors import PeftlabError
from peftlab.files import check_writable, write_atomically
from peftlab.workbook.book_pages import contents_page, notebook_page
from peftlab.workbook.book_widgets import working_widgets
from peftlab.workbook.cells import read_notebook
from peftlab.workbook.copies import series

# Every page of a book holds one of these. The second is that of the first release's books.
MARKS = (b"peftlab-book.css", b'<meta name="generator" content="peftlab book">')
SETTINGS = {
    "project": "peftlab",
    "html_title": "peftlab",
    "html_theme": "furo",
    "html_static_path": [str(Path(__file__).with_name("static"))],
    "html_css_files": ["peftlab-book.css"],
    "html_js_files": [("peftlab-book.js", {"defer": "defer"})],
    "html_copy_source": False,
    "html_use_index": False,
    "html_show_copyright": False,
    "smartquotes": False,
}


def write_book(out: Path, notebooks: list[Path] | None = None) -> list[Path]:
    """Write the site into `out`, and return its pages, index.html first. Only an earlier book may be overwritten."""
    paths = notebooks or series()
    pages = [out / "index.html", *(out / f"{path.stem}.html" for path in paths)]
    check_writable(out)
    for page in [*pages, out / "search.html"]:
        if page.exists() and not any(mark in page.read_bytes() for mark in MARKS):
            raise PeftlabError(f"{page} is not a page of an earlier book. Name a new folder.")
    # The copies to download have a folder of their own, so that they cannot replace a reader's notebooks.
    files = {f"_notebooks/{path.name}": path.read_bytes() for path in paths}

    with tempfile.TemporaryDirectory() as scratch:
        source, site = Path(scratch, "source"), Path(scratch, "site")
        write_atomically(source / "index.rst", contents_page([path.stem for path in paths]))
        for path in paths:
            notebook = read_notebook(path)
            widgets = working_widgets(notebook, path.stem, files)
            write_atomically(source / f"{path.stem}.rst", notebook_page(notebook, path.stem, widgets))
        with docutils_namespace():
            Sphinx(source, None, site, Path(scratch, "cache"), "html", SETTINGS, None, io.StringIO()).build()
        files |= {str(file.relative_to(site)): file.read_bytes() for file in site.rglob("*") if file.is_file()}
    for name, content in files.items():
        write_atomically(out / name, content)
    return pages
