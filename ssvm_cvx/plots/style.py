"""What every figure shares: colours, an Axes, and users' text."""

import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.legend import Legend
from matplotlib.transforms import ScaledTranslation

# Okabe and Ito's colours. Colour never stands alone: pair it with a marker or a dash, for print.
NULL = "#0072B2"  # blue: H₀
ALTERNATIVE = "#D55E00"  # vermilion: H₁
ACCENT = "#009E73"  # green: witnesses and other answers
INK = "#1A1A1A"  # hyperplanes and thresholds
RIVAL = "#CC79A7"  # purple: the hyperplane that is audited
GREY = "#777777"  # references
COLOURS = (NULL, ALTERNATIVE, ACCENT, RIVAL, "#E69F00", "#56B4E9", INK)
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DASHES = ("-", "--", "-.", ":")
SIDES_SCALE = LinearSegmentedColormap.from_list("sides", [NULL, "white", ALTERNATIVE])  # for values of either sign

Look = dict[str, Any]  # an artist's keyword arguments


def axes(ax: Axes | None = None) -> Axes:
    """The given Axes, or that of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(6.4, 4.8), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def number(value: float) -> str:
    return "∞" if value == math.inf else f"{value + 0.0:.4g}"


def escape(text: object, width: int = 40) -> str:
    """A user's name or label as one line of literal text, cut to `width` characters."""
    line = " ".join(str(text).split())
    if len(line) > width:
        line = line[: width - 1] + "…"
    # Matplotlib reads dollars as mathematics, and leaves a label that starts with "_" out of legends.
    return (" " if line.startswith("_") else "") + line.replace("$", r"\$")


def legend(ax: Axes, columns: int = 2, handles: list[Artist] | None = None) -> Legend:
    """A legend below the Axes and its labels, where it cannot cover the data. A narrow Axes gets fewer columns."""
    handles = handles or ax.get_legend_handles_labels()[0]
    room = 1.25 * ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi
    lengths = np.array([len(str(handle.get_label())) for handle in handles], int)
    while columns > 1 and sum(0.55 + 0.06 * part.max(initial=0) for part in np.array_split(lengths, columns)) > room:
        columns -= 1
    inches = 0.0
    if ax.axison:  # turned or enlarged tick labels need more than the usual room
        axis = ax.xaxis.get_tightbbox() or ax.bbox
        inches = max(0.5, (ax.bbox.y0 - axis.y0) / ax.figure.dpi + 0.03)
    below = ax.transAxes + ScaledTranslation(0, -inches, ax.figure.dpi_scale_trans)
    place: Look = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    return ax.legend(handles=handles, ncols=columns, frameon=False, fontsize=9, columnspacing=1.5, **place)
