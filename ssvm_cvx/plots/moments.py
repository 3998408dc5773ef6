"""The same geometry on any alphabet: the balls as sets of moments."""

import math
from functools import partial
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.path import Path

from ..hypotheses.law_set import LawSet, Space
from ..numerics.floats import Array
from . import marks, views
from .geometry import ROUND_OFF, ball, hull, rank, rate_function
from .outlines import outline
from .scene import Drawn, Scene, Side
from .style import DASHES, Look, axes, number


def plot_moment_space(solution: Drawn, ax: Axes | None = None) -> Axes:
    """The mismatched balls in the plane of two features' means, and the hyperplane that touches them.

    A set of laws is drawn as the means of all its members, and its ball is round the least favourable one.
    With more features, or two that nearly coincide, the picture is a shadow that keeps the hyperplane edge-on,
    so the balls still touch it. With only one, it is `plot_rates`.
    """
    scene = _with_means(solution, "plot_moment_space")
    view = views.plane(scene)
    if not view.is_projection and views.is_sliver(view):
        view = views.plane(scene, project=True)
    if rank(np.vstack(view.rows)) < 2:
        return plot_rates(solution, ax)
    ax, radii, seen = axes(ax), scene.radii, []
    outlines = {k: _outline(side, view) for k, side in enumerate(scene.sides) if side.is_set}
    for k, side in enumerate(scene.sides):
        seen.append(_draw_laws(ax, side, view))
        if k < len(radii) and side.member is not None:
            seen.append(ball(view.rows[k], view.weights[k], radii[k], view.normal))
            label = marks.ball_label(_centre(side), radii[k], "Dᴹᴹ")
            marks.region(ax, seen[-1], k, "ball", label, 0.12 if side.is_set else 0.22)
    for side, name, witness in scene.witnesses if radii else ():
        seen.append(view.mean(side, witness))
        marks.witness(ax, seen[-1], side.index, name)
    is_spread = outlines or max(radii, default=0.0) > ROUND_OFF
    marks.frame(ax, np.vstack([*seen, *outlines.values()] if is_spread else view.rows), 0.2)
    for k, corners in outlines.items():
        marks.law_set(ax, corners, scene.sides[k], np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1))
    in_sight = list(product(ax.get_xlim(), ax.get_ylim()))
    for k, side in enumerate(scene.sides[: len(radii)]):
        if not side.is_set and not Path(corners := hull(view.rows[k])).contains_points(in_sight).all():
            marks.region(ax, corners, k, "hull", f"hull of {side.symbol}'s support", 0.0, linewidth=0.9, linestyle=":")
    marks.hyperplanes(ax, view)
    return marks.finish(ax, scene.title, [f"mean of {name}" for name in view.names])


def _with_means(solution: Drawn, figure: str) -> Scene:
    scene = Scene(solution)
    has_regions = scene.balls > 0 or scene.has_sets
    scene.require(scene.is_linear and has_regions, figure, "divergence balls or sets in the means of a linear class")
    return scene


def _centre(side: Side) -> str:
    """The law that a ball is round. A star marks a set's least favourable member."""
    return f"{side.symbol}*" if side.is_set else side.symbol


def _outline(side: Side, view: views.Plane) -> Array:
    assert isinstance(side.given, LawSet) and side.reach is not None
    return outline(side.given, side.reach, view.rows[side.index], view.normal)


def _draw_laws(ax: Axes, side: Side, view: views.Plane) -> Array:
    """The mean under a law, or under a set's nominal and least favourable ones. A second coordinate is 0 by default."""
    k, rows = side.index, view.rows[side.index]
    rows = np.pad(rows, ((0, 0), (0, 2 - rows.shape[1])))
    seen = [view.weights[k] @ rows]
    if not side.is_set:
        marks.centre(ax, seen[0], k, f"mean of {side.symbol}")
        return seen[0]
    if side.member is not None:
        marks.member(ax, seen[0], side)
    if side.nominal is not None and side.reach is not None:
        space = Space([side.reach.points])
        if (weights := space.masses(side.nominal)[space.locate(side.reach.support)]).sum() > 1 - ROUND_OFF:
            seen.append(weights @ rows)
            marks.centre(ax, seen[-1], k, f"nominal {side.symbol}")
    return np.array(seen)


def plot_rates(solution: Drawn, ax: Axes | None = None) -> Axes:
    """Cramér's rate function of the test's statistic under each law. At the threshold they are its two exponents."""
    scene = _with_means(solution, "plot_rates")
    view, radii, ax = views.plane(scene, most=1), scene.radii, axes(ax)
    top = 1.6 * max([radius for radius in radii if radius < math.inf], default=0.0) or 1.0
    seen = [np.array([[view.anchor[0], top]])]
    for k, side in enumerate(scene.sides):
        values, weights, colour = view.rows[k][:, 0], view.weights[k], marks.SIDES[k]
        seen.append(_draw_laws(ax, side, view))
        if side.is_set:
            seen.append(np.column_stack([_outline(side, view), [0.0, 0.0]]))
            look: Look = {"color": colour, "linewidth": 7, "alpha": 0.5, "solid_capstyle": "butt", "clip_on": False}
            ax.plot(*seen[-1].T, gid=f"class{k}", label=side.name, **look)
        if k < len(radii) and side.member is not None:
            seen.append(rate_function(values, weights, top))
            ax.plot(*seen[-1].T, DASHES[k], color=colour, gid=f"rate{k}", label=f"rate under {_centre(side)}")
            for x, y in seen[-1][[0, -1]]:
                if y < top:  # the rate jumps to infinity beyond the support
                    ax.plot([x, x], [y, top], ":", color=colour, linewidth=1)
            if radii[k] < math.inf:
                label = f"exponent {number(radii[k])}"
                ax.axhline(radii[k], color=colour, linestyle="-.", linewidth=0.8, gid=f"radius{k}", label=label)
    for line, draw in ((view, partial(marks.hyperplane, label="threshold")), (view.rival, marks.rival)):
        if line is not None and line.normal is not None:
            threshold = line.anchor[0] - line.height / line.normal[0]
            seen.append(np.array([[threshold, 0.0], [threshold, top]]))
            draw(ax, seen[-1])
    marks.frame(ax, np.vstack(seen))
    ax.set_ylim(0, top)
    names = [f"mean of {view.names[0]}", "rate (nats per observation)"]
    return marks.finish(ax, scene.title, names, 3 if scene.has_sets else 2)
