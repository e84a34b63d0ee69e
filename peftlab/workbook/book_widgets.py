"""Widgets that work without a kernel: every setting of their controls is drawn beforehand, by the notebook's own code.

The cells that are tagged "book" hold such widgets, and all that those need. They run here, in order.
"""

import html
import io
import itertools
import json
from typing import Any

import ipywidgets as w
from PIL import Image

from peftlab.errors import PeftlabError
from peftlab.widgets.explorer import Explorer
from peftlab.workbook.cells import has_tag, out_of_sight, run_cell

MAX_PICTURES = 200  # A widget has one for each combination of its controls' values.


def working_widgets(notebook: Any, name: str, files: dict[str, bytes]) -> dict[int, str]:
    """Return the HTML of each widget by the number of its cell, and add its pictures to `files`."""
    cells = [(n, cell) for n, cell in enumerate(notebook.cells) if has_tag(cell, "parameters", "book")]
    names: dict[str, Any] = {}
    found = {}
    with out_of_sight():
        for number, cell in cells if len(cells) > 1 else ():
            shown = run_cell(cell.source, names)
            if has_tag(cell, "parameters"):
                names |= {"scale": "quick", "device": "cpu"}
            if isinstance(shown, Explorer):
                found[number] = _widget(shown, f"_pictures/{name}-{number}", files)
    return found


def in_256_colours(png: bytes) -> bytes:
    """Return a picture at about a third of its size in bytes."""
    picture, smaller = Image.open(io.BytesIO(png)).convert("RGB"), io.BytesIO()
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(smaller, "png")
    return smaller.getvalue()


def _widget(explorer: Explorer, folder: str, files: dict[str, bytes]) -> str:
    controls = explorer.controls
    options = {name: (False, True) if isinstance(c, w.Checkbox) else c.options for name, c in controls.items()}
    settings = list(itertools.product(*(enumerate(values) for values in options.values())))
    if len(settings) > MAX_PICTURES:
        raise PeftlabError(f"The widget {folder} would need {len(settings):,} pictures. Give it fewer values.")
    descriptions = {}
    for setting in settings:
        positions, values = zip(*setting, strict=True)
        picture, key = explorer.picture_for(dict(zip(controls, values, strict=True))), "-".join(map(str, positions))
        files[f"{folder}/{key}.png"], descriptions[key] = in_256_colours(picture.data), picture.metadata["alt"]
    first = "-".join(str(options[name].index(control.value)) for name, control in controls.items())
    return (
        f'<form class="widget" data-folder="{folder}" data-descriptions="{html.escape(json.dumps(descriptions))}">'
        f'<div class="controls">{"".join(map(_control, controls.values()))}</div>'
        f'<img class="figure" src="{folder}/{first}.png" alt="{html.escape(descriptions[first])}"></form>'
    )


def _control(control: Any) -> str:
    """Return an input whose value is the position of the chosen option. static/peftlab-book.js reads it."""
    label = html.escape(control.description)
    if isinstance(control, w.Checkbox):
        return f'<label><input type="checkbox"{" checked" * control.value}> {label}</label>'
    texts = [str(option) for option in control.options]
    if isinstance(control, w.SelectionSlider):
        slider = f'<input type="range" max="{len(texts) - 1}" value="{control.index}"'
        return f'<label>{label} {slider} data-texts="{html.escape(json.dumps(texts))}"><output></output></label>'
    chosen = (" selected" * (n == control.index) for n in range(len(texts)))
    entries = "".join(f"<option{mark}>{html.escape(text)}</option>" for mark, text in zip(chosen, texts, strict=True))
    return f"<label>{label} <select>{entries}</select></label>"
