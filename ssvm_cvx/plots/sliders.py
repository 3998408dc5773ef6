"""A figure with sliders, for notebooks."""

from base64 import b64encode
from collections.abc import Callable
from html import escape
from io import BytesIO
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ..errors import InputError, SolveError

# A widget dies with its kernel, so a still copy follows it as an ordinary output, which a saved notebook keeps.
# Each hides the other: a live widget hides the copy, and the copy hides JupyterLab's complaint about a dead one.
HIDE_STILL = "<style>.ssvm-still-{key} {{ display: none }}</style>"
HIDE_DEAD = (
    "<style>.jp-OutputArea-child:has(+ * .ssvm-still):not(:has(.ssvm-sliders, .jupyter-widgets-error-widget))"
    " { display: none }</style>"
)


class Explorer:
    """Controls above a picture. Where there is no kernel to redraw it, it shows as a still picture."""

    def __init__(self, draw: Callable[..., object], controls: dict[str, object]) -> None:
        try:
            import ipywidgets
        except ImportError as error:
            raise ImportError("sliders need ipywidgets: pip install ipywidgets.") from error

        self._draw, self.controls = draw, {}
        self._stills: list[Any] = []
        for name, given in controls.items():
            control = (
                given if isinstance(given, ipywidgets.Widget) else ipywidgets.interactive.widget_from_abbrev(given)
            )
            if control is None:
                raise InputError(f"{name} is {given!r}: give a widget, a range (low, high, step) or a list of choices.")
            control.description = control.description or name
            control.observe(self._redraw, "value")
            self.controls[name] = control
        self.image, self.message = ipywidgets.Image(value=self._render(), format="png"), ipywidgets.HTML()
        hider = ipywidgets.HTML(HIDE_STILL.format(key=self.image.model_id), layout={"display": "none"})
        self.widget = ipywidgets.VBox([*self.controls.values(), self.message, ipywidgets.Box([self.image]), hider])
        self.widget.add_class("ssvm-sliders")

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
        except Exception as error:  # an exception in a callback would be lost in the log
            said = str(error) if isinstance(error, InputError | SolveError) else f"{type(error).__name__}: {error}"
            self.message.value = f'<div role="alert" style="line-height:1.5"><b>No picture:</b> {escape(said)}</div>'
        self.image.layout.visibility = "hidden" if self.message.value else None
        for still in self._stills:
            still.update(self._still(), raw=True)

    def _still(self) -> dict[str, str]:
        png = b64encode(self.image.value).decode()
        picture = self.message.value or f'<img alt="The figure" src="data:image/png;base64,{png}">'
        caption = f"<div>{escape(self._settings())}. Run the cell to move the sliders.</div>"
        html = f'{HIDE_DEAD}<div class="ssvm-still ssvm-still-{self.image.model_id}">{caption}{picture}</div>'
        return {"text/html": html, "text/plain": repr(self)} | ({} if self.message.value else {"image/png": png})

    def _settings(self) -> str:
        values = {one.description: getattr(one, "label", one.value) for one in self.controls.values()}
        return ", ".join(f"{name} = {format(at, 'g') if isinstance(at, float) else at}" for name, at in values.items())

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(self.widget._repr_mimebundle_() | {"text/plain": ""}, raw=True)
        self._stills.append(display(self._still(), raw=True, display_id=True))

    def __repr__(self) -> str:
        return f"<Sliders at {self._settings()}>"


def explore(draw: Callable[..., object], **controls: object) -> Explorer:
    """Call `draw(ax, **values)` again whenever a control moves.

    A control is a widget, a range (low, high, step) or a list of choices, as in `ipywidgets.interact`.
    """
    return Explorer(draw, controls)
