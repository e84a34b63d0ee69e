"""The notebooks with their stored outputs as linked pages, which need no script and no network."""

import html
import re
from pathlib import Path
from typing import Any

import nbformat
from latex2mathml.converter import convert
from nbconvert.filters import markdown2html_mistune
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from peftlab.errors import PeftlabError
from peftlab.files import write_atomically
from peftlab.workbook.copies import series

MARK = '<meta name="generator" content="peftlab book">'
CODE_OR_MATHS = re.compile(r"```.*?```|`[^`\n]*`|\\\$|\$\$(.+?)\$\$|\$([^$\n]+)\$", re.S)
STYLE = """
body { max-width: 58rem; margin: 0 auto; padding: 1rem; font: 17px/1.55 system-ui, sans-serif; color: #222; }
nav { display: flex; justify-content: space-between; gap: 1rem; padding: .6rem 0; }
img { max-width: 100%; } a { color: #0062a0; } .anchor-link { display: none; } li { margin: .3rem 0; }
pre { overflow-x: auto; margin: .6rem 0; padding: .6rem; font-size: 13px; line-height: 1.35; }
math[display=block] { margin: 1rem 0; overflow-x: auto; }
blockquote { margin: 1rem 0; padding: .1rem 1rem; border-left: 4px solid #0072b2; background: #f2f7fb; }
table { border-collapse: collapse; margin: 1rem 0; font-size: 15px; }
td, th { padding: .3rem .7rem; border-bottom: 1px solid #ddd; text-align: left; }
"""
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">{mark}
<title>{title}</title><style>{style}</style></head>
<body>{navigation}<main>{body}</main>{navigation}</body></html>
"""


def write_book(out: Path, notebooks: list[Path] | None = None) -> list[Path]:
    """A page for each notebook, and index.html. Only the pages of an earlier book are replaced."""
    read = {f"{path.stem}.html": nbformat.read(path, as_version=4) for path in notebooks or series()}
    titles = {name: html.escape(nb.cells[0].source.partition("\n")[0].lstrip("# ")) for name, nb in read.items()}
    links = [f'<a href="{name}">{title}</a>' for name, title in titles.items()]
    contents = "".join(f"<li>{link}</li>" for link in links)
    pages = {
        "index.html": _page("peftlab", f"<h1>peftlab: parameter-efficient fine-tuning</h1><ul>{contents}</ul>", "")
    }
    for i, (name, notebook) in enumerate(read.items()):
        around = [
            f"← {links[i - 1]}" * (i > 0),
            '<a href="index.html">Contents</a>',
            *(f"{x} →" for x in links[i + 1 : i + 2]),
        ]
        navigation = "<nav>" + "".join(f"<span>{part}</span>" for part in around) + "</nav>"
        pages[name] = _page(titles[name], "\n".join(map(_cell, notebook.cells)), navigation)
    for name in pages:
        if (out / name).exists() and MARK.encode() not in (out / name).read_bytes():
            raise PeftlabError(f"{out / name} is not a page of an earlier book. Name a new folder.")
    for name, page in pages.items():
        write_atomically(out / name, page)
    return [out / name for name in pages]


def _page(title: str, body: str, navigation: str) -> str:
    style = STYLE + HtmlFormatter().get_style_defs([".highlight", ".hl-python"])
    return PAGE.format(mark=MARK, title=title, style=style, navigation=navigation, body=body)


def _cell(cell: Any) -> str:
    if cell.cell_type != "code":
        return _markdown(cell.source)
    return highlight(cell.source, get_lexer_by_name("python"), HtmlFormatter(cssclass="highlight")).replace(
        'class="err"',
        "",  # a %pip line is not Python
    ) + "".join(map(_output, cell.outputs))


def _output(output: Any) -> str:
    data = output.get("data", {"text/plain": output.get("text", "")})
    if "image/png" in data:
        alt = html.escape(output.metadata.get("image/png", {}).get("alt", ""))
        return f'<img alt="{alt}" src="data:image/png;base64,{data["image/png"].strip()}">'
    if "text/markdown" in data:
        return _markdown(data["text/markdown"])
    return data.get("text/html") or f"<pre>{html.escape(data.get('text/plain', ''))}</pre>"


def _markdown(source: str) -> str:
    """Equations become MathML, which a browser sets by itself."""
    equations: list[str] = []

    def put_aside(found: re.Match) -> str:
        if not (found[1] or found[2]):
            return found[0]
        equations.append(convert(found[1] or found[2], display="block" if found[1] else "inline"))
        return f"⟦{len(equations) - 1}⟧"

    page = markdown2html_mistune(CODE_OR_MATHS.sub(put_aside, source))
    page = re.sub(r'href="(\w+)\.ipynb', r'href="\1.html', page)
    return re.sub(r"⟦(\d+)⟧", lambda found: equations[int(found[1])], page)
