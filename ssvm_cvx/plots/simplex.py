"""The paper's Figs. 1 and 2: every law on three symbols, the divergence balls, and the hyperplane between them."""

import numpy as np
from matplotlib.axes import Axes

from ..errors import InputError
from ..hypotheses.law_set import LawSet
from ..model.checks import is_sparse, plain
from ..model.distributions import Distribution
from ..model.points import Alphabet, join, take
from ..numerics.floats import Array
from ..results.hyperplane import Hyperplane
from . import marks
from .geometry import INVISIBLE, ball, corners, furthest, hull, rank
from .outlines import outline
from .scene import Drawn, Scene, Side, exponent, masses, tamed
from .style import GREY, Look, axes, escape

TRIANGLE = np.array([[0.0, 0.0], [0.5, np.sqrt(3) / 2], [1.0, 0.0]])  # a pmf p is drawn at p @ TRIANGLE
OVERHANG = 0.04  # how far the hyperplane sticks out, so that it shows even when it only grazes the simplex


def three_symbols(scene: Scene) -> Alphabet | None:
    """The alphabet of a problem that fits on the triangle."""
    parts = [side.reach.points for side in scene.sides if side.reach is not None and not side.on_interval]
    if len(parts) < 2:
        return None
    layout = scene.features.layout
    if any(is_sparse(part) or len(Alphabet(take(part, slice(1000)))) > 3 for part in parts):
        return None
    alphabet = Alphabet(join([layout.conform(part, "points") for part in parts]))
    try:
        return alphabet if len(alphabet) == 3 and len(_heights(scene.hyperplane, alphabet)) else None
    except InputError:  # the features need not be defined at a symbol that has no mass
        return None


def plot_simplex(solution: Drawn, ax: Axes | None = None) -> Axes:
    """A problem on three symbols: the true balls, the mismatched ones where they differ, and the hyperplane.

    With indicators this is the paper's Fig. 1, and with one feature its Fig. 2. A set of laws is drawn with
    the laws within a divergence of it, and its least favourable member.
    """
    scene = Scene(solution)
    scene.require(not scene.is_margin, "plot_simplex", "two hypotheses")
    if (alphabet := three_symbols(scene)) is None:
        raise InputError("solution is not on exactly three symbols, so it has no triangle: use solution.plot().")
    ax, layout = axes(ax), scene.features.layout

    def places(law: Distribution) -> Array:
        return alphabet.locate(layout.conform(law.support, "points"))

    def pmf(law: Distribution) -> Array:
        return np.bincount(places(law), masses(law), 3)

    heights = _heights(scene.hyperplane, alphabet)
    normal = np.linalg.solve(TRIANGLE[1:], heights[1:] - heights[0])
    for k, side in enumerate(scene.sides):
        laws = np.zeros((0, 3)) if side.member is None else pmf(side.member)[None]
        if side.nominal is not None:
            marks.centre(ax, pmf(side.nominal) @ TRIANGLE, k, f"nominal {side.symbol}" if side.is_set else side.symbol)
        if isinstance(side.given, LawSet) and side.reach is not None:
            edge = outline(side.given, side.reach, TRIANGLE[places(side.reach)], normal)
            marks.law_set(ax, edge, side)
            if len(laws):
                marks.member(ax, laws[0] @ TRIANGLE, side)
            # A restricted class's witness has paid to leave it.
            is_inside = scene.is_linear or not scene.is_penalised
            laws = np.vstack([_along(hull(edge)), laws]) if is_inside else _along(hull(edge))
        if k < len(scene.radii):
            radius = min(exponent(heights, law, k) for law in laws) if scene.is_penalised else scene.radii[k]
            _draw_balls(ax, scene, side, alphabet, laws, radius, normal)
    for side, name, witness in scene.witnesses:
        marks.witness(ax, pmf(witness) @ TRIANGLE, side.index, name)
    _draw_triangle(ax, alphabet)
    wider = (1 + 3 * OVERHANG) * np.eye(3) - OVERHANG
    for h, draw in ((heights, marks.hyperplane), (_heights(scene.rival, alphabet), marks.rival)):
        if np.ptp(h) and len(ends := corners(np.outer([1, -1], wider @ h))):
            draw(ax, hull(ends @ wider @ TRIANGLE))
    return marks.finish(ax, scene.title)


def _heights(hyperplane: Hyperplane | None, alphabet: Alphabet) -> Array:
    return np.zeros(3) if hyperplane is None else tamed(hyperplane(alphabet.symbols))


def _along(edge: Array) -> Array:
    """Laws all along an outline, closer together than a figure can tell."""
    ends = np.roll(edge, 1, axis=0)
    counts = 2 + (40 * np.hypot(*(ends - edge).T)).astype(int)
    shares = np.vstack(list(map(np.linspace, edge, ends, counts))) @ np.linalg.inv(TRIANGLE[1:])
    laws = np.column_stack([1 - shares.sum(axis=1), shares])
    laws = np.where(laws > INVISIBLE, laws, 0.0)
    return laws / laws.sum(axis=1, keepdims=True)


def _draw_balls(
    ax: Axes, scene: Scene, side: Side, alphabet: Alphabet, laws: Array, radius: float, normal: Array
) -> None:
    """With one feature, D^MM sees only its mean, so its ball is a strip. With more it is the true ball."""
    k = side.index
    marks.region(ax, ball(TRIANGLE, laws, radius, normal), k, "ball", marks.ball_label(side.name, radius))
    if not scene.is_linear or rank(psi := scene.features(alphabet.symbols)) != 1:
        return
    feature = psi[:, np.ptp(psi, axis=0).argmax()]
    feature = (feature - feature.min()) / np.ptp(feature)
    means = furthest(np.array([-feature, feature]), laws[:, None], radius) @ feature
    strip = hull(corners(np.array([feature - means.min(), means.max() - feature])) @ TRIANGLE)
    hatch: Look = {"hatch": ("///", "\\\\\\")[k], "edgecolor": (marks.SIDES[k], 0.3), "linewidth": 0, "zorder": 0.5}
    marks.region(ax, strip, k, "mismatched", marks.ball_label(side.name, radius, "Dᴹᴹ"), 0.05, **hatch)


def _draw_triangle(ax: Axes, alphabet: Alphabet) -> None:
    ax.fill(*TRIANGLE.T, facecolor="none", edgecolor=GREY, linewidth=1, gid="simplex")
    places = ((-0.05, -0.055, "top"), (0.5, 0.945, "bottom"), (1.05, -0.055, "top"))
    for symbol, (x, y, edge) in zip(np.asarray(alphabet.symbols), places, strict=True):
        ax.text(x, y, f"z = {escape(plain(symbol), 16)}", ha="center", va=edge, color=GREY, fontsize=9)
    ax.set(xlim=(-0.15, 1.15), ylim=(-0.11, 1.01), aspect="equal")
    ax.set_axis_off()
