"""The same geometry on any alphabet: the balls as sets of moments."""

import math
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.path import Path

from ..results.solution import Solution
from . import marks, views
from .geometry import ball, hull, rank, rate_function
from .style import DASHES, axes


def plot_moment_space(solution: Solution, ax: Axes | None = None) -> Axes:
    """The mismatched balls in the plane of two features' means, and the hyperplane that touches them.

    With more features, or two that nearly coincide, the picture is a shadow that keeps the hyperplane edge-on,
    so the balls still touch it. With only one, it is `plot_rates`.
    """
    views.require(solution, views.BALLS, "plot_moment_space")
    view = views.plane(solution)
    if not view.is_projection and views.is_sliver(view):
        view = views.plane(solution, project=True)
    if rank(np.vstack(view.rows)) < 2:
        return plot_rates(solution, ax)
    ax, radii, sides, seen = axes(ax), views.radii(solution), views.hypotheses(solution), []
    for side, name in enumerate(sides):
        rows, weights = view.rows[side], view.weights[side]
        seen.append(weights @ rows)
        marks.centre(ax, seen[-1], side, f"mean of {name}")
        if side < len(radii):
            seen.append(ball(rows, weights, radii[side], view.normal))
            marks.region(ax, seen[-1], side, "ball", marks.ball_label(name, radii[side], "Dᴹᴹ"))
    for side, ((name, witness), law) in enumerate(zip(views.witnesses(solution).items(), sides.values(), strict=False)):
        marks.witness(ax, view.mean(side, law, witness), side, name)
    marks.frame(ax, np.vstack(seen if max(radii) > 1e-12 else view.rows), 0.2)
    in_sight = list(product(ax.get_xlim(), ax.get_ylim()))
    for side, name in enumerate(list(sides)[: len(radii)]):
        if not Path(outline := hull(view.rows[side])).contains_points(in_sight).all():
            marks.region(ax, outline, side, "hull", f"hull of {name}'s support", 0.0, linewidth=0.9, linestyle=":")
    if view.normal is not None:
        marks.hyperplane(ax, marks.level_ends(ax, view, 0.0))
    names = [f"mean of {name}" for name in view.names]
    return marks.finish(ax, views.title(solution), names)


def plot_rates(solution: Solution, ax: Axes | None = None) -> Axes:
    """Cramér's rate function of the test's statistic under each law. At the threshold they are its two exponents."""
    views.require(solution, views.BALLS, "plot_rates")
    ax, view, radii = axes(ax), views.plane(solution, most=1), views.radii(solution)
    top = 1.6 * max([radius for radius in radii if radius < math.inf], default=0.0) or 1.0
    seen = [np.array([[view.anchor[0], top]])]
    for side, name in enumerate(views.hypotheses(solution)):
        values, weights, colour = view.rows[side][:, 0], view.weights[side], marks.SIDES[side]
        seen.append(np.array([[weights @ values, 0.0]]))
        marks.centre(ax, seen[-1][0], side, f"mean of {name}")
        if side < len(radii):
            seen.append(rate_function(values, weights, top))
            ax.plot(*seen[-1].T, DASHES[side], color=colour, gid=f"rate{side}", label=f"rate under {name}")
            for x, y in seen[-1][[0, -1]]:
                if y < top:  # the rate jumps to infinity beyond the support
                    ax.plot([x, x], [y, top], ":", color=colour, linewidth=1)
            if radii[side] < math.inf:
                label = f"exponent {views.number(radii[side])}"
                ax.axhline(radii[side], color=colour, linestyle="-.", linewidth=0.8, gid=f"radius{side}", label=label)
    if view.normal is not None:
        threshold = view.anchor[0] - view.height / view.normal[0]
        seen.append(np.array([[threshold, 0.0], [threshold, top]]))
        marks.hyperplane(ax, seen[-1], "threshold")
    marks.frame(ax, np.vstack(seen))
    ax.set_ylim(0, top)
    return marks.finish(ax, views.title(solution), [f"mean of {view.names[0]}", "rate (nats per observation)"])
