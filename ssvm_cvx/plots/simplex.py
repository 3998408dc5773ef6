"""The paper's Figs. 1 and 2: every law on three symbols, the divergence balls, and the hyperplane between them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..errors import InputError
from ..hypotheses.moment_class import MomentClass
from ..model.checks import plain
from ..model.distributions import Distribution
from ..model.points import Alphabet, join, take
from ..numerics.floats import Array
from ..results.solution import Solution
from . import marks, views
from .geometry import ball, corners, furthest, hull, rank
from .style import GREY, Look, axes, escape

TRIANGLE = np.array([[0.0, 0.0], [0.5, np.sqrt(3) / 2], [1.0, 0.0]])  # a pmf p is drawn at p @ TRIANGLE
OVERHANG = 0.04  # how far the hyperplane sticks out, so that it shows even when it only grazes the simplex


def three_symbols(solution: Solution) -> Alphabet | None:
    """The alphabet of a problem that fits on the triangle."""
    parts = []
    for side in views.hypotheses(solution).values():
        if isinstance(side, Distribution):
            parts.append(side.points)
        elif side.members is None or side.members.interval is not None:
            return None
        else:
            parts.append(side.members.points)
    layout = solution.quantity.features.layout
    if any(len(Alphabet(take(part, slice(1000)))) > 3 for part in parts):
        return None
    alphabet = Alphabet(join([layout.conform(part, "points") for part in parts]))
    try:
        return alphabet if len(alphabet) == 3 and len(_heights(solution, alphabet)) else None
    except InputError:  # the features need not be defined at a symbol that has no mass
        return None


def plot_simplex(solution: Solution, ax: Axes | None = None) -> Axes:
    """A problem on three symbols: the true balls, the mismatched ones where they differ, and the hyperplane.

    With indicators this is the paper's Fig. 1, and with one feature its Fig. 2. A moment class is drawn with
    the laws within a divergence of it, and its worst-case law.
    """
    views.require(solution, views.TWO_LAWS + views.ROBUST, "plot_simplex")
    if (alphabet := three_symbols(solution)) is None:
        raise InputError("solution is not on exactly three symbols, so it has no triangle: use solution.plot().")
    ax, layout = axes(ax), solution.quantity.features.layout

    def pmf(law: Distribution) -> Array:
        return np.bincount(alphabet.locate(layout.conform(law.support, "points")), views.masses(law), 3)

    heights, radii = _heights(solution, alphabet), views.radii(solution)
    normal = np.linalg.solve(TRIANGLE[1:], heights[1:] - heights[0])
    found = [(name, pmf(law)) for name, law in views.witnesses(solution).items()]
    for side, (name, given) in enumerate(views.hypotheses(solution).items()):
        if isinstance(given, Distribution):
            laws = pmf(given)[None]
            marks.centre(ax, laws[0] @ TRIANGLE, side, name)
        else:
            laws = _draw_class(ax, given, alphabet, side, name)
            laws = np.vstack([laws, *(law for _, law in found[side : side + 1])])
        if side < len(radii) and len(laws):
            outline = ball(TRIANGLE, laws, radii[side], normal)
            marks.region(ax, outline, side, "ball", marks.ball_label(name, radii[side]))
            if (strip := _mismatched_ball(solution, alphabet, laws[0], radii[side])) is not None:
                label = marks.ball_label(name, radii[side], "Dᴹᴹ")
                hatch = {"hatch": ("///", "\\\\\\")[side], "edgecolor": (marks.SIDES[side], 0.3), "linewidth": 0}
                marks.region(ax, strip, side, "mismatched", label, 0.05, zorder=0.5, **hatch)
        if side < len(found) and (isinstance(given, MomentClass) or solution.name not in views.ROBUST):
            marks.witness(ax, found[side][1] @ TRIANGLE, side, found[side][0])
    _draw_triangle(ax, alphabet)
    wider = (1 + 3 * OVERHANG) * np.eye(3) - OVERHANG
    if np.ptp(heights) and len(ends := corners(np.outer([1, -1], wider @ heights))):
        marks.hyperplane(ax, hull(ends @ wider @ TRIANGLE))
    return marks.finish(ax, views.title(solution))


def _heights(solution: Solution, alphabet: Alphabet) -> Array:
    """h at each symbol. An infinite value makes the hyperplane an edge, as a huge one does."""
    heights = np.zeros(3) if solution.hyperplane is None else solution.hyperplane(alphabet.symbols)
    return np.clip(heights / (abs(heights[np.isfinite(heights)]).max(initial=0.0) or 1.0), -1e6, 1e6)


def _mismatched_ball(solution: Solution, alphabet: Alphabet, law: Array, radius: float) -> Array | None:
    """With one feature, D^MM sees only its mean, so the ball is a strip. With more it is the true ball."""
    if solution.name in views.ROBUST or rank(psi := solution.quantity.features(alphabet.symbols)) != 1:
        return None
    feature = psi[:, np.ptp(psi, axis=0).argmax()]
    feature = (feature - feature.min()) / np.ptp(feature)
    low, high = furthest(np.array([-feature, feature]), law, radius) @ feature
    return hull(corners(np.array([feature - low, high - feature])) @ TRIANGLE)


def _draw_class(ax: Axes, given: Any, alphabet: Alphabet, side: int, name: str) -> Array:
    """Draw a moment class, and return laws all along its boundary."""
    members = given.members
    at = alphabet.locate(members.points)
    excess = np.zeros((members.excess.shape[1], 3))
    excess[:, at] = members.excess.T
    unused = np.delete(np.eye(3), at, axis=0)
    laws = corners(np.vstack([-excess, excess[~members.limits.one_sided], -unused]))
    if not len(laws):
        return laws
    outline = hull(laws @ TRIANGLE)
    look: Look = {"color": marks.SIDES[side], "linewidth": 3.5, "gid": f"class{side}", "label": name, "zorder": 3}
    marker = "o" if np.ptp(outline, axis=0).max() < 0.01 else None
    ax.plot(*np.vstack([outline, outline[:1]]).T, marker=marker, solid_capstyle="round", **look)
    if len(outline) > 2:
        marks.region(ax, outline, side, "members", None, 0.4, linewidth=0)
    edges = np.linspace(outline, np.roll(outline, 1, axis=0), 33)[:, : 1 if len(outline) == 2 else None]
    shares = edges.reshape(-1, 2) @ np.linalg.inv(TRIANGLE[1:])
    laws = np.column_stack([1 - shares.sum(axis=1), shares])
    return np.where(laws > 1e-12, laws, 0.0)


def _draw_triangle(ax: Axes, alphabet: Alphabet) -> None:
    ax.fill(*TRIANGLE.T, facecolor="none", edgecolor=GREY, linewidth=1, gid="simplex")
    places = ((-0.05, -0.055, "top"), (0.5, 0.945, "bottom"), (1.05, -0.055, "top"))
    for symbol, (x, y, edge) in zip(np.asarray(alphabet.symbols), places, strict=True):
        ax.text(x, y, f"z = {escape(plain(symbol), 16)}", ha="center", va=edge, color=GREY, fontsize=9)
    ax.set(xlim=(-0.15, 1.15), ylim=(-0.11, 1.01), aspect="equal")
    ax.set_axis_off()
