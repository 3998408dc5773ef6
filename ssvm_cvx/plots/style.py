"""What every figure shares: colours, an Axes, and users' text."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.legend import Legend

# Okabe and Ito's colours. Colour never stands alone: pair it with a marker or a dash, for print.
NULL = "#0072B2"  # blue: H₀
ALTERNATIVE = "#D55E00"  # vermilion: H₁
ACCENT = "#009E73"  # green: witnesses and other answers
INK = "#1A1A1A"  # hyperplanes and thresholds
GREY = "#777777"  # references
COLOURS = (NULL, ALTERNATIVE, ACCENT, "#CC79A7", "#E69F00", "#56B4E9", INK)
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DASHES = ("-", "--", "-.", ":")


def axes(ax: Axes | None = None) -> Axes:
    """The given Axes, or that of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(6.4, 4.8), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def escape(text: Any, width: int = 40) -> str:
    """A user's name or label as one line of literal text, cut to `width` characters."""
    line = " ".join(str(text).split())
    if len(line) > width:
        line = line[: width - 1] + "…"
    # Matplotlib reads dollars as mathematics, and leaves a label that starts with "_" out of legends.
    return (" " if line.startswith("_") else "") + line.replace("$", r"\$")


def legend(ax: Axes, columns: int = 2) -> Legend:
    """A legend below the Axes and its labels, where it cannot cover the data."""
    from matplotlib.transforms import ScaledTranslation

    inches = 0.5 if ax.axison else 0.05
    below = ax.transAxes + ScaledTranslation(0, -inches, ax.figure.dpi_scale_trans)
    return ax.legend(
        loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below, ncols=columns, frameon=False, fontsize=9
    )
