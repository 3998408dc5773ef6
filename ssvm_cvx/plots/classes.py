"""Two classes of points and the boundary between them: the notes' Fig. 1, and its kernel and statistical kin."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap

from ..errors import InputError
from ..model.maps import Linear
from ..numerics.floats import Array
from ..results.hyperplane import Hyperplane
from ..results.solution import Solution
from . import marks, views
from .geometry import hull, spread
from .style import ACCENT, ALTERNATIVE, GREY, INK, MARKERS, NULL, Look, axes, escape

MAX_SLACKS = 200
GRID = 70


def plot_classes(solution: Solution, ax: Axes | None = None, labels: Sequence[Any] | None = None) -> Axes:
    """The points of both classes, or both laws, with the boundary h = 0. `labels` names them, H₀ first.

    A margin also shows its support vectors, its slack, and the nearest points of the hulls. Points with two
    columns are drawn as they are, so a kernel's boundary is curved. Others are drawn in their features, and
    more than two features are projected so that the hyperplane is seen edge-on.
    """
    views.require(solution, views.MARGINS + views.TWO_LAWS, "plot_classes")
    if labels is not None and (isinstance(labels, str) or len(labels) != 2):
        raise InputError(f"labels is {labels!r}: give two names, H0's and then H1's.")
    names = list(views.hypotheses(solution)) if labels is None else [escape(label, 20) for label in labels]
    ax, is_margin = axes(ax), solution.name in views.MARGINS
    # h is ±M on a hard margin's edges, where the normal has length 1, and ±1 on a soft margin's.
    edge = (solution.value if solution.name == "max_margin" else 1.0) if is_margin else 0.0
    rows, axis_names = _draw_curved(ax, solution, edge) or _draw_flat(ax, solution, edge, names)
    size = 28 if sum(map(len, rows)) <= 150 else 12
    for side, (points, law) in enumerate(zip(rows, solution.quantity.laws, strict=True)):
        weights, colour = views.masses(law), marks.SIDES[side]
        dots = marks.thinned(np.column_stack([points, size * np.clip(weights * len(weights), 0.15, 8)]))
        look: Look = {"edgecolors": colour, "facecolors": "none" if side else colour, "linewidths": 0.9}
        ax.scatter(*dots.T, marker=MARKERS[side], gid=f"points{side}", label=names[side], zorder=3, **look)
    if is_margin and solution.hyperplane is not None and solution.witnesses:
        held = np.vstack([points[w.weights > 0] for points, w in zip(rows, solution.witnesses, strict=True)])
        look = {"facecolors": "none", "edgecolors": INK, "linewidths": 0.7, "zorder": 3}
        x, y = marks.thinned(held).T
        ax.scatter(x, y, 4 * size, gid="support", label=f"support vectors ({len(held):,})", **look)
    return marks.finish(ax, views.title(solution), axis_names, 3)


def _draw_curved(ax: Axes, solution: Solution, edge: float) -> tuple[list[Array], list[str]] | None:
    """Contours of h among the points themselves, or the graph of h if they have one column."""
    features, hyperplane = solution.quantity.features, solution.hyperplane
    width = features.layout.width or 1
    if isinstance(features, Linear) or width > 2 or hyperplane is None or not hyperplane.normal.any():
        return None
    if width == 1 and solution.quantity.shape[1] == 2:  # the features themselves make the better plane
        return None
    points = [features.layout.conform(law.support, "points") for law in solution.quantity.laws]
    rows = [found for part in points if (found := views.numbers(part)) is not None]
    if len(rows) < 2:
        return None
    pooled, names = np.vstack(rows), [escape(name) for name in features.layout.names]
    for room in (0.08 * spread(pooled), 0.0):  # a feature such as a logarithm may end where the data do
        ticks = np.linspace(pooled.min(axis=0) - room, pooled.max(axis=0) + room, GRID if width == 2 else 400).T
        mesh = np.meshgrid(*ticks)
        if (h := views.between_points(solution, np.column_stack([part.ravel() for part in mesh]))) is not None:
            break
    if h is None:
        return None
    if width == 1:
        ax.plot(ticks[0], h, color=GREY, gid="function", label="h")
        ax.axhline(0, color=INK, gid="hyperplane", label="boundary")
        if edge:
            ax.axhspan(-edge, edge, facecolor="0.93", edgecolor=GREY, linestyle="--", zorder=0, label="margin")
        return [np.column_stack([x, hyperplane(z)]) for x, z in zip(rows, points, strict=True)], [*names, "h"]
    h = h.reshape(GRID, GRID)
    if edge:
        ax.contourf(*mesh, h, [-edge, edge], colors=["0.93"], zorder=0)
        ax.contour(*mesh, h, [-edge, edge], colors=GREY, linestyles="--", linewidths=1).set_gid("margin")
        ax.fill([], [], facecolor="0.93", edgecolor=GREY, linestyle="--", label="margin")
    ax.contour(*mesh, h, [0.0], colors=INK, linewidths=1.8).set_gid("hyperplane")
    ax.plot([], [], color=INK, linewidth=1.8, label="boundary")
    return rows, names


def _draw_flat(ax: Axes, solution: Solution, edge: float, names: list[str]) -> tuple[list[Array], list[str]]:
    view = views.plane(solution)
    if is_line := len(view.names) == 1:  # each class gets a row of its own
        view = replace(
            view,
            rows=[np.column_stack([rows, np.full(len(rows), side)]) for side, rows in enumerate(view.rows)],
            names=[*view.names, ""],
            normal=None if view.normal is None else np.append(view.normal, 0.0),
            anchor=np.append(view.anchor, 0.0),
        )
        ax.set_yticks([0, 1], names)
    pooled = np.vstack(view.rows)
    marks.frame(ax, pooled)
    if is_line:
        ax.set_ylim(-1, 2)
    elif solution.name in views.MARGINS and not view.is_projection and 0.2 < np.divide(*spread(pooled)) < 5:
        ax.set_aspect("equal")  # so that right angles look right
    if view.normal is not None:
        marks.hyperplane(ax, marks.level_ends(ax, view, 0.0), "boundary")
        if edge:
            band = np.vstack([marks.level_ends(ax, view, -edge), marks.level_ends(ax, view, edge)[::-1]])
            ax.fill(*band.T, facecolor="0.93", edgecolor=GREY, linestyle="--", zorder=0, gid="margin", label="margin")
            _draw_slack(ax, view, edge)
    if solution.name in views.MARGINS and solution.witnesses:
        _draw_hulls(ax, solution, view)
    return view.rows, view.names


def _draw_slack(ax: Axes, view: views.Plane, edge: float) -> None:
    """From each point that is short of its side of the margin, straight to it."""
    assert view.normal is not None
    # The way that looks straight depends on the axes' units.
    units = np.ones(2) if ax.get_aspect() == 1 else spread(np.vstack(view.rows))
    length, segments = np.hypot(*(view.normal * units)), []
    for sign, rows in zip((-1, 1), view.rows, strict=True):
        slack = edge - sign * view.h(rows)
        short = slack > 1e-5 * edge
        ends = rows[short] + np.outer(sign * slack[short] / length, units * (view.normal * units / length))
        segments.append(np.stack([rows[short], ends], axis=1))
    if len(drawn := marks.thinned(np.concatenate(segments), MAX_SLACKS)):
        ax.add_collection(LineCollection(list(drawn), colors=GREY, linewidths=0.8, gid="slack", label="slack"), False)


def _draw_hulls(ax: Axes, solution: Solution, view: views.Plane) -> None:
    laws = zip(solution.quantity.laws, solution.witnesses, strict=True)
    nearest = np.array([view.mean(side, law, witness) for side, (law, witness) in enumerate(laws)])
    if solution.name == "max_margin" or solution.quantity.C == np.inf:
        label = "a point in both hulls" if solution.status == "inseparable" else "hulls' nearest points"
        for side, rows in enumerate(view.rows):
            marks.region(ax, hull(rows), side, "hull", None, 0.1, linewidth=0.8)
    else:
        label = "reduced hulls' nearest points"
    look: Look = {"color": ACCENT, "markeredgecolor": INK, "markeredgewidth": 0.6, "markersize": 11, "linewidth": 2}
    ax.plot(*nearest.T, "*-" if view.names[1] else "*", gid="nearest", label=label, zorder=5, **look)


def plot_coefficient_image(hyperplane: Hyperplane, shape: tuple[int, int], ax: Axes | None = None) -> Axes:
    """The coefficients as an image of this shape, filled row by row. Positive pixels speak for H₁."""
    if not isinstance(hyperplane, Hyperplane):
        raise InputError(
            f"hyperplane must be a Hyperplane, not {type(hyperplane).__name__}: pass solution.hyperplane, "
            "which is None only if the classes are inseparable."
        )
    try:
        image = hyperplane.coef.reshape(shape)
    except (TypeError, ValueError):
        image = hyperplane.coef
    if image.ndim != 2:
        raise InputError(f"shape is {shape!r}: give (rows, columns) that multiply to the {image.size} coefficients.")
    ax, largest = axes(ax), float(abs(image).max()) or 1.0
    colours = LinearSegmentedColormap.from_list("sides", [NULL, "white", ALTERNATIVE])
    shown = ax.imshow(image, cmap=colours, vmin=-largest, vmax=largest, interpolation="nearest")
    ax.figure.colorbar(shown, cax=ax.inset_axes((1.04, 0.0, 0.05, 1.0)), label="coefficient")
    labels = ("H₀", "H₁") if hyperplane.labels.dtype == bool else [escape(x, 20) for x in hyperplane.labels.tolist()]
    if image.size <= 1024:  # in grey, both signs look alike
        for sign, marker in ((-1, "_"), (1, "+")):
            rows, columns = np.nonzero(sign * image > largest / 4)
            ax.scatter(columns, rows, 300 / max(image.shape), INK, marker=marker, linewidths=0.9)
    ax.set(xticks=[], yticks=[], xlabel=f"− speaks for {labels[0]}, + for {labels[1]}")
    ax.spines[:].set(visible=True, color=GREY)
    ax.set_title("The hyperplane's coefficients", fontsize=11)
    return ax
