"""Widgets for any function that returns a figure."""

import html
import inspect
import os
import time
from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import ipywidgets as w
from IPython.display import HTML, DisplayHandle, Image, display
from matplotlib.figure import Figure

from peftlab.plots.theme import describe, png
from peftlab.widgets import HIDE_DEAD_WIDGETS

DOUBLE_CLICK_SECONDS = 1.0


class _Panel:
    """A row of controls above a picture.

    The picture is an ordinary output and no widget, so it is saved with the notebook. No Output widget is used, since
    that would swallow a callback's exceptions.
    """

    busy = "Drawing…"

    def __init__(self, draw: Callable[..., Figure], controls: dict[str, Any], *more: Any) -> None:
        self.draw = draw
        defaults = {name: p.default for name, p in inspect.signature(draw).parameters.items()}
        self.controls = {name: _control(name, given, defaults.get(name)) for name, given in controls.items()}
        self.picture: Image | None = None
        self.message = w.HTML()
        self.box = w.VBox([w.HBox([*self.controls.values(), *more], layout={"flex_flow": "row wrap"}), self.message])
        self._examples: tuple[dict[str, Any], ...] = ()
        self._outputs: list[DisplayHandle] = []

    @property
    def values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def examples(self, *settings: dict[str, Any]) -> Self:
        """Name some settings of the controls. A run without a browser draws them, for readers who have no kernel."""
        self._examples = settings
        return self

    def picture_for(self, values: dict[str, Any]) -> Image:
        figure = self.draw(**values)
        return Image(png(figure), metadata={"alt": describe(figure)})

    def _redraw(self, _change: Any = None) -> None:
        self.message.value = self.busy
        try:
            self.picture = self.picture_for(self.values)
        except Exception as error:
            # The error is shown here, because a browser shows no traceback.
            self.message.value = f"<b>Not redrawn:</b> {html.escape(str(error))}"
            raise
        self.message.value = ""
        for output in self._outputs:
            output.update(self.picture)

    def _ipython_display_(self) -> None:
        display(HTML(HIDE_DEAD_WIDGETS), self.box)
        self._outputs.append(DisplayHandle())
        self._outputs[-1].display(self.picture or HTML(""))
        for settings in self._examples if os.environ.get("PEFTLAB_HEADLESS") == "1" else ():
            display(self.picture_for(self.values | settings))


class Explorer(_Panel):
    """A panel that redraws `draw(**values)` whenever a control changes.

    A control is given as a list of numbers (a slider), another list (a menu), a bool (a checkbox) or a string.
    A list starts at the default of that argument of `draw`, if it has one, and else at its first item.
    """

    def __init__(self, draw: Callable[..., Figure], **controls: Any) -> None:
        super().__init__(draw, controls)
        self._redraw()
        for control in self.controls.values():
            control.observe(self._redraw, "value")

    def try_every_control(self) -> None:
        """Draw with each control moved. Raise an error if drawing fails, or if a control changes nothing."""
        assert self.picture is not None
        for name, control in self.controls.items():
            if isinstance(control, w.Checkbox | w.Text):
                other = not control.value if isinstance(control, w.Checkbox) else "a <b>$5$</b> film, not good"
            elif others := [option for option in control.options if option != control.value]:
                other = others[-1]
            else:
                continue  # A control with a single option cannot be moved.
            if self.picture_for(self.values | {name: other}).data == self.picture.data:
                raise RuntimeError(f"Moving the control {name!r} did not change the picture.")


class Launcher(_Panel):
    """A panel like `Explorer`, for a `draw` that trains a model. Nothing happens until the button is pressed."""

    busy = "Training…"

    def __init__(self, draw: Callable[..., Figure], **controls: Any) -> None:
        self.button = w.Button(description="Train", button_style="primary")
        super().__init__(draw, controls, self.button)
        self.button.on_click(self._clicked)
        self._finished_at = -DOUBLE_CLICK_SECONDS

    def press(self, _button: Any = None) -> None:
        self.button.disabled = True
        try:
            self._redraw()
        except KeyboardInterrupt:
            self.message.value = "Interrupted."
        finally:
            self.button.disabled, self._finished_at = False, time.monotonic()

    def _clicked(self, _button: Any) -> None:
        # The second half of a double click waits until training ends, and must not start it again.
        if time.monotonic() - self._finished_at >= DOUBLE_CLICK_SECONDS:
            self.press()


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
