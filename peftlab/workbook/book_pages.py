"""A notebook with its stored outputs as a page for Sphinx: its headings as sections, and the rest as HTML."""

import html
import re
import textwrap
from typing import Any

from latex2mathml.converter import convert
from nbconvert.filters import markdown2html_mistune
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from peftlab.workbook.headless import WIDGET_NOTE, tidy

CODE_OR_MATHS = re.compile(r"```.*?```|`[^`\n]*`|\\\$|\$\$(.+?)\$\$|\$([^$\n]+)\$", re.S)
CODE_OR_HEADING = re.compile(r"```.*?```|^(#{1,3}) ([^\n]+)$", re.S | re.M)
INTRODUCTION = (
    "<p>These lessons teach <strong>parameter-efficient fine-tuning</strong>: adapting a pretrained transformer by "
    "training a small fraction of its size. In each you read a paper's idea, build its method, train it, look inside "
    "it, and weigh the evidence. To run one yourself, download its notebook from the top of its page.</p>"
)
NEEDS_A_MODEL = (
    "<p class='needs-model'>This widget needs a live model. To use it, download the notebook from the top of this page "
    "and run it in JupyterLab or Colab. Any pictures here are worked examples.</p>"
)


def contents_page(names: list[str]) -> str:
    contents = ".. toctree::\n   :maxdepth: 1\n\n" + textwrap.indent("\n".join(names), "   ")
    return f"{_heading('peftlab', 1)}{_raw(INTRODUCTION)}{contents}\n"


def notebook_page(notebook: Any, name: str, widgets: dict[int, str]) -> str:
    """Return the page's source. `widgets` has the HTML that takes the place of some cells' outputs."""
    parts = []
    for number, cell in enumerate(tidy(notebook).cells):
        if cell.cell_type == "code":
            outputs = widgets.get(number) or "".join(map(_output, cell.outputs))
            parts.append(_raw(_code(cell.source) + outputs))
        else:
            parts += _sections(cell.source)
    link = f'<p><a href="_notebooks/{name}.ipynb" download>Download this notebook</a></p>'
    return "".join([parts[0], _raw(link), *parts[1:]])


def _sections(source: str) -> list[str]:
    parts, start = [], 0
    for found in CODE_OR_HEADING.finditer(source):
        if found[1]:
            parts += [_raw(_markdown(source[start : found.start()])), _heading(found[2], len(found[1]))]
            start = found.end()
    return [part for part in [*parts, _raw(_markdown(source[start:]))] if part]


def _heading(text: str, level: int) -> str:
    escaped = re.sub(r"([\\_|.:])", r"\\\1", text.replace("*", "").replace("`", ""))
    return f"{escaped}\n{'=-~'[level - 1] * 2 * len(escaped)}\n\n"


def _raw(page: str) -> str:
    # A wide table scrolls by itself, and so does not widen the page.
    page = page.replace("<table", '<div class="table-wrapper" tabindex="0"><table').replace(
        "</table>", "</table></div>"
    )
    return f".. raw:: html\n\n{textwrap.indent(page.strip(), '   ')}\n\n" if page.strip() else ""


def _code(source: str) -> str:
    page = highlight(source, get_lexer_by_name("python"), HtmlFormatter(cssclass="highlight"))
    return page.replace('class="err"', "")  # A %pip line is not Python, and should not be marked as an error.


def _output(output: Any) -> str:
    data = output.get("data", {"text/plain": output.get("text", "")})
    if "image/png" in data:
        alt = html.escape(output.metadata.get("image/png", {}).get("alt", ""))
        return f'<img class="figure" alt="{alt}" src="data:image/png;base64,{data["image/png"].strip()}">'
    if "text/markdown" in data:
        return NEEDS_A_MODEL if data["text/markdown"] == WIDGET_NOTE else _markdown(data["text/markdown"])
    return data.get("text/html") or f'<pre class="output">{html.escape(data.get("text/plain", ""))}</pre>'


def _markdown(source: str) -> str:
    """Convert Markdown to HTML. Equations become MathML, which a browser typesets without a script."""
    equations: list[str] = []

    def put_aside(found: re.Match) -> str:
        if not (found[1] or found[2]):
            return found[0]
        equations.append(convert(found[1] or found[2], display="block" if found[1] else "inline"))
        return f"⟦{len(equations) - 1}⟧"

    page = markdown2html_mistune(CODE_OR_MATHS.sub(put_aside, source))
    page = re.sub(r'href="(\w+)\.ipynb', r'href="\1.html', page).replace('class="highlight hl-', 'class="highlight ')
    return re.sub(r"⟦(\d+)⟧", lambda found: equations[int(found[1])], page)
