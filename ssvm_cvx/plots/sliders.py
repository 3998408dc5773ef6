"""A figure with sliders, for notebooks."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ..errors import InputError, SolveError


class Explorer:
    """Controls above a picture. Where there is no kernel to redraw it, it shows as a still picture."""

    def __init__(self, draw: Callable[..., object], controls: dict[str, object]) -> None:
        try:
            import ipywidgets
        except ImportError as error:
            raise ImportError("sliders need ipywidgets: pip install ipywidgets.") from error

        self._draw, self.controls = draw, {}
        for name, given in controls.items():
            control = (
                given if isinstance(given, ipywidgets.Widget) else ipywidgets.interactive.widget_from_abbrev(given)
            )
            if control is None:
                raise InputError(f"{name} is {given!r}: give a widget, a range (low, high, step) or a list of choices.")
            control.description = control.description or name
            control.observe(self._redraw, "value")
            self.controls[name] = control
        self.image, self.message = ipywidgets.Image(value=self._render(), format="png"), ipywidgets.Label()
        self.widget = ipywidgets.VBox([*self.controls.values(), ipywidgets.Box([self.image]), self.message])

    def _render(self) -> bytes:
        # Fixed margins keep the Axes still as the labels change, and save half the time of a redraw.
        figure, png = Figure(figsize=(7, 5.6), dpi=90), BytesIO()
        values = {name: control.value for name, control in self.controls.items()}
        self._draw(figure.add_axes((0.12, 0.27, 0.78, 0.67)), **values)
        FigureCanvasAgg(figure).print_png(png, pil_kwargs={"compress_level": 1})
        return png.getvalue()

    def _redraw(self, _: object) -> None:
        try:
            self.image.value, self.message.value = self._render(), ""
        except (InputError, SolveError) as error:  # an exception in a callback would be lost in the log
            self.message.value = str(error)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        still = {"image/png": bytes(self.image.value), "text/plain": f"<Sliders for {', '.join(self.controls)}>"}
        return self.widget._repr_mimebundle_(**options) | still


def explore(draw: Callable[..., object], **controls: object) -> Explorer:
    """Call `draw(ax, **values)` again whenever a control moves.

    A control is a widget, a range (low, high, step) or a list of choices, as in `ipywidgets.interact`.
    """
    return Explorer(draw, controls)
