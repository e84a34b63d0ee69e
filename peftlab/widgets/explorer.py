"""Widgets for any function that returns a figure."""

import html
import inspect
from collections.abc import Callable
from numbers import Real
from typing import Any

import ipywidgets as w
from matplotlib.figure import Figure

from peftlab.plots.theme import png


class _Panel:
    """Controls above a picture. Not through an Output widget, which would swallow a callback's exceptions."""

    def __init__(self, draw: Callable[..., Figure], controls: dict[str, Any], *more: Any) -> None:
        self.draw = draw
        defaults = {name: p.default for name, p in inspect.signature(draw).parameters.items()}
        self.controls = {name: _control(name, given, defaults.get(name)) for name, given in controls.items()}
        self.image = w.Image(format="png", layout={"max_width": "100%", "align_self": "flex-start"})
        self.message = w.HTML()
        # The image joins once it has a picture: an empty one can hang Colab.
        self.box = w.VBox([w.HBox([*self.controls.values(), *more], layout={"flex_flow": "row wrap"}), self.message])

    def _redraw(self, _change: Any = None) -> None:
        try:
            figure = self.draw(**{name: control.value for name, control in self.controls.items()})
            self.image.value, self.message.value = png(figure), ""
            self.box.children = (*self.box.children[:2], self.image)
        except Exception as error:
            self.message.value = f"<b>Not redrawn:</b> {html.escape(str(error))}"  # a browser shows no traceback
            raise

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(self.box)


class Explorer(_Panel):
    """Redraws `draw(**values)` whenever a control moves.

    A control is given as a list of numbers (a slider), another list (a menu), a bool or a string.
    A list starts at the default of that argument of `draw`, if it has one, and else at its first item.
    """

    def __init__(self, draw: Callable[..., Figure], **controls: Any) -> None:
        super().__init__(draw, controls)
        self._redraw()
        for control in self.controls.values():
            control.observe(self._redraw, "value")

    def try_every_control(self) -> None:
        """Move each control and put it back. Raises if drawing fails, or if a control changes nothing."""
        for name, control in self.controls.items():
            value, before = control.value, bytes(self.image.value)
            if isinstance(control, w.Checkbox | w.Text):
                control.value = not value if isinstance(value, bool) else "a <b>$5$</b> film, not good"
            else:
                control.value = next(option for option in reversed(control.options) if option != value)
            if bytes(self.image.value) == before:
                raise RuntimeError(f"Moving the control {name!r} did not change the picture.")
            control.value = value


class Launcher(_Panel):
    """As `Explorer`, for a `draw` that trains: nothing happens until the button is pressed."""

    def __init__(self, draw: Callable[..., Figure], **controls: Any) -> None:
        self.button = w.Button(description="Train", button_style="primary")
        super().__init__(draw, controls, self.button)
        self.button.on_click(self.press)

    def press(self, _button: Any = None) -> None:
        self.button.disabled, self.message.value = True, "Training…"
        try:
            self._redraw()
        except KeyboardInterrupt:
            self.message.value = "Interrupted."
        finally:
            self.button.disabled = False


def _control(name: str, given: Any, default: Any) -> Any:
    look = {"description": name.replace("_", " "), "style": {"description_width": "initial"}}
    if isinstance(given, bool):
        return w.Checkbox(value=given, **look)
    if isinstance(given, str):
        return w.Text(value=given, continuous_update=False, layout={"width": "34em"}, **look)
    options = list(given)
    value = default if default in options else options[0]
    if all(isinstance(option, Real) for option in options):
        return w.SelectionSlider(options=options, value=value, continuous_update=False, **look)
    return w.Dropdown(options=options, value=value, **look)
