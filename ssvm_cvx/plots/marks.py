"""The marks that several figures share. Each artist has a `gid`, by which it can be found and restyled."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from ..numerics.floats import Array
from .style import ALTERNATIVE, DASHES, INK, MARKERS, NULL, Look, legend
from .views import Plane, number

SIDES = (NULL, ALTERNATIVE)
MAX_DOTS = 2_000


def thinned(rows: Array, most: int = MAX_DOTS) -> Array:
    return rows if len(rows) <= most else rows[np.random.default_rng(0).choice(len(rows), most, replace=False)]


def region(ax: Axes, outline: Array, side: int, gid: str, label: str | None, shade: float = 0.22, **style: Any) -> None:
    look: Look = {"edgecolor": SIDES[side], "linestyle": DASHES[side], "linewidth": 1.5} | style
    ax.fill(*outline.T, facecolor=to_rgba(SIDES[side], shade), gid=f"{gid}{side}", label=label, **look)


def ball_label(name: str, radius: float, divergence: str = "D") -> str:
    return f"{divergence}(·‖{name}) ≤ {number(radius)}"


def centre(ax: Axes, point: Array, side: int, label: str) -> None:
    look: Look = {"color": SIDES[side], "markeredgecolor": "white", "markersize": 9, "zorder": 5, "clip_on": False}
    ax.plot(*point, MARKERS[side], gid=f"centre{side}", label=label, linestyle="none", **look)


def witness(ax: Axes, point: Array, side: int, label: str | None) -> None:
    """Two witnesses often coincide, and their triangles then make a star."""
    look: Look = {"color": INK, "markerfacecolor": "none", "markersize": 10, "markeredgewidth": 1.3, "clip_on": False}
    ax.plot(*point, "^v"[side], gid=f"witness{side}", label=label, zorder=6, **look)


def frame(ax: Axes, points: Array, room: float = 0.08) -> None:
    """Fix the limits around these points."""
    low, high = points.min(axis=0), points.max(axis=0)
    pad = np.where(high - low > 1e-12 * abs(high), room * (high - low), np.where(high, abs(high) / 10, 1.0))
    ax.set(xlim=(low[0] - pad[0], high[0] + pad[0]), ylim=(low[1] - pad[1], high[1] + pad[1]))


def level_ends(ax: Axes, view: Plane, level: float) -> Array:
    """Two points with h = level, far enough apart that the line between them crosses the whole Axes."""
    assert view.normal is not None
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    middle, size = limits.mean(axis=1), np.ptp(limits, axis=1)
    length = np.hypot(*(view.normal * size))
    normal = view.normal * size / length
    # A line far out of sight is brought nearer, since Matplotlib would draw every dash on the way to it.
    foot = middle + size * normal * np.clip((level - view.h(middle)) / length, -3, 3)
    return foot + np.outer([-3, 3], size * normal[::-1] * [1, -1])


def hyperplane(ax: Axes, ends: Array, label: str = "hyperplane") -> None:
    ax.plot(*ends.T, color=INK, linewidth=1.8, gid="hyperplane", label=label, zorder=4, scalex=False, scaley=False)


def finish(ax: Axes, heading: str, names: list[str] | None = None, columns: int = 2) -> Axes:
    if names:
        ax.set(xlabel=names[0], ylabel=names[1])
    ax.set_title(heading, fontsize=11)
    # In two columns, each side gets its own. In more, the two sides come first.
    places, handles = {"0": -2, "1": 1 if columns == 2 else -1}, ax.get_legend_handles_labels()[0]
    legend(ax, columns, sorted(handles, key=lambda handle: places.get(str(handle.get_gid())[-1], 0)))
    return ax
