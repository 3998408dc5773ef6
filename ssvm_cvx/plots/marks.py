"""The marks that several figures share. Each artist has a `gid`, by which it can be found and restyled."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from ..numerics.floats import Array
from .geometry import ROUND_OFF, hull
from .scene import Side
from .style import ALTERNATIVE, DASHES, INK, MARKERS, NULL, RIVAL, Look, legend, number
from .views import Plane

SIDES = (NULL, ALTERNATIVE)
MAX_DOTS = 2_000
RIVAL_LOOK: Look = {"color": RIVAL, "linewidth": 2, "linestyle": "-.", "zorder": 4}


def thinned(rows: Array, most: int = MAX_DOTS) -> Array:
    return rows if len(rows) <= most else rows[np.random.default_rng(0).choice(len(rows), most, replace=False)]


def region(
    ax: Axes, outline: Array, side: int, gid: str, label: str | None, shade: float = 0.22, **style: object
) -> None:
    look: Look = {"edgecolor": SIDES[side], "linestyle": DASHES[side], "linewidth": 1.5} | style
    ax.fill(*outline.T, facecolor=to_rgba(SIDES[side], shade), gid=f"{gid}{side}", label=label, **look)


def ball_label(name: str, radius: float, divergence: str = "D") -> str:
    return f"{divergence}(·‖{name}) ≤ {number(radius)}"


def centre(ax: Axes, point: Array, side: int, label: str) -> None:
    look: Look = {"color": SIDES[side], "markeredgecolor": "white", "markersize": 9, "zorder": 5, "clip_on": False}
    ax.plot(*point, MARKERS[side], gid=f"centre{side}", label=label, linestyle="none", **look)


def law_set(ax: Axes, corners: Array, side: Side, size: Array | float = 1.0) -> None:
    """A set of laws, which may be as thin as a line or a point in a figure of this size."""
    k, corners = side.index, hull(corners)
    is_flat = len(corners) == 2
    look: Look = {"color": SIDES[k], "linewidth": 3.5 if is_flat else 2, "solid_capstyle": "round", "zorder": 3}
    marker = "o" if (np.ptp(corners, axis=0) < 0.01 * size).all() else None
    ax.plot(*np.vstack([corners, corners[:1]]).T, marker=marker, gid=f"class{k}", label=side.name, **look)
    if not is_flat:
        region(ax, corners, k, "members", None, 0.4, linewidth=0)


def member(ax: Axes, point: Array, side: Side) -> None:
    """A set's least favourable member."""
    look: Look = {"color": SIDES[side.index], "markeredgecolor": INK, "markersize": 7, "zorder": 7, "clip_on": False}
    ax.plot(*point, "D", gid=f"member{side.index}", label=side.member_name, **look)


def witness(ax: Axes, point: Array, side: int, label: str | None) -> None:
    """Two witnesses often coincide, and their triangles then make a star."""
    look: Look = {"color": INK, "markerfacecolor": "none", "markersize": 10, "markeredgewidth": 1.3, "clip_on": False}
    ax.plot(*point, "^v"[side], gid=f"witness{side}", label=label, zorder=6, **look)


def frame(ax: Axes, points: Array, room: float = 0.08) -> None:
    """Fix the limits around these points."""
    low, high = points.min(axis=0), points.max(axis=0)
    pad = np.where(high - low > ROUND_OFF * abs(high), room * (high - low), np.where(high, abs(high) / 10, 1.0))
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


def rival(ax: Axes, ends: Array) -> None:
    ax.plot(*ends.T, gid="audited", label="your hyperplane", scalex=False, scaley=False, **RIVAL_LOOK)


def hyperplanes(ax: Axes, view: Plane, label: str = "hyperplane") -> None:
    """The optimum, and any audited hyperplane, across Axes whose limits are fixed."""
    if view.normal is not None:
        hyperplane(ax, level_ends(ax, view, 0.0), label)
    if view.rival is not None:
        rival(ax, level_ends(ax, view.rival, 0.0))


def finish(ax: Axes, heading: str, names: list[str] | None = None, columns: int = 2) -> Axes:
    if names:
        ax.set(xlabel=names[0], ylabel=names[1])
    ax.set_title(heading, fontsize=11)
    # In two columns, each side gets its own. In more, the two sides come first.
    places, parts = {"0": -2, "1": 1 if columns == 2 else -1}, ax.findobj(Axes)[::-1]
    handles = [handle for part in parts for handle in part.get_legend_handles_labels()[0]]
    handles.sort(key=lambda handle: places.get(str(handle.get_gid())[-1], 0))
    legend(ax, columns, handles)
    return ax
