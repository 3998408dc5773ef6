"""Two classes of points and the boundary between them: the notes' Fig. 1, and its kernel and statistical kin."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ..errors import InputError
from ..model.maps import Linear
from ..numerics.floats import Array
from ..results.hyperplane import Hyperplane
from . import marks, views
from .geometry import hull, spread
from .scene import Drawn, Scene
from .style import ACCENT, GREY, INK, MARKERS, RIVAL, SIDES_SCALE, Look, axes, escape

MAX_SLACKS = 200
GRID = 70
TRACE_OF_MASS = 1e-6  # of the heaviest point
ON_THE_MARGIN = 1e-5  # of its width: a slack that is too short to draw
BAND: Look = {"facecolor": "0.93", "edgecolor": GREY, "linestyle": "--", "zorder": 0}


def plot_classes(solution: Drawn, ax: Axes | None = None, labels: Sequence[object] | None = None) -> Axes:
    """The points of both classes, or both laws, with the boundary h = 0. `labels` names them, H₀ first.

    A margin also shows its support vectors, its slack, and the nearest points of the hulls. Points with two
    columns are drawn as they are, so a kernel's boundary is curved. Others are drawn in their features, and
    more than two features are projected so that the hyperplane is seen edge-on. A set of laws is drawn as its
    least favourable member.
    """
    scene = Scene(solution)
    scene.require(scene.is_linear, "plot_classes", "two lists of points")
    if labels is not None and (isinstance(labels, str) or len(labels) != 2):
        raise InputError(f"labels is {labels!r}: give two names, H0's and then H1's.")
    names = [side.member_name if side.member else side.name for side in scene.sides]
    names = names if labels is None else [escape(label, 20) for label in labels]
    ax, edge, witnesses = axes(ax), _edge(scene), scene.solution.witnesses
    rows, axis_names = _draw_curved(ax, scene, edge) or _draw_flat(ax, scene, edge, names)
    size = 28 if sum(map(len, rows)) <= 150 else 12
    for side, points in enumerate(rows):
        weights, colour = scene.sides[side].weights, marks.SIDES[side]
        if scene.sides[side].is_set:  # a solver leaves a trace of mass at every point
            seen = weights > TRACE_OF_MASS * weights.max()
            points, weights = points[seen], weights[seen]
        dots = marks.thinned(np.column_stack([points, size * np.clip(weights * len(weights), 0.15, 8)]))
        look: Look = {"edgecolors": colour, "facecolors": "none" if side else colour, "linewidths": 0.9}
        ax.scatter(*dots.T, marker=MARKERS[side], gid=f"points{side}", label=names[side], zorder=3, **look)
    if scene.is_margin and scene.hyperplane is not None and witnesses:
        dust = TRACE_OF_MASS if scene.is_penalised else 0.0  # which only our own solver clears away
        held = np.vstack(
            [points[w.weights > dust * w.weights.max()] for points, w in zip(rows, witnesses, strict=True)]
        )
        look = {"facecolors": "none", "edgecolors": INK, "linewidths": 0.7, "zorder": 3}
        x, y = marks.thinned(held).T
        ax.scatter(x, y, 4 * size, gid="support", label=f"support vectors ({len(held):,})", **look)
    return marks.finish(ax, scene.title, axis_names, 3)


def _edge(scene: Scene) -> float:
    """h on the margin's edge: 1 where slack has a price, and otherwise the least that any point has."""
    if not scene.is_margin or scene.hyperplane is None:
        return 0.0
    if "C" in scene.quantity.parameters:
        return 1.0
    return max(0.0, min(margins.min() for margins in scene.quantity.margins_of(scene.hyperplane)))


def _draw_curved(ax: Axes, scene: Scene, edge: float) -> tuple[list[Array], list[str]] | None:
    """Contours of h among the points themselves, or the graph of h if they have one column."""
    features, hyperplane = scene.quantity.features, scene.hyperplane
    width = features.layout.width or 1
    if isinstance(features, Linear) or width > 2 or hyperplane is None or not hyperplane.normal.any():
        return None
    if width == 1 and scene.quantity.shape[1] == 2:  # the features themselves make the better plane
        return None
    points = [features.layout.conform(law.support, "points") for law in scene.quantity.laws]
    rows = [found for part in points if (found := views.numbers(part)) is not None]
    if len(rows) < 2:
        return None
    pooled, names = np.vstack(rows), [escape(name) for name in features.layout.names]
    for room in (0.08 * spread(pooled), 0.0):  # a feature such as a logarithm may end where the data do
        ticks = np.linspace(pooled.min(axis=0) - room, pooled.max(axis=0) + room, GRID if width == 2 else 400).T
        mesh = np.meshgrid(*ticks)
        grid = np.column_stack([part.ravel() for part in mesh])
        if (h := scene.between_points(hyperplane, grid)) is not None:
            break
    yours = scene.between_points(scene.rival, grid)
    if h is None or (yours is None and scene.rival is not None):
        return None
    if width == 1:
        if yours is not None:
            marks.rival(ax, np.column_stack([ticks[0], yours * np.ptp(h) / (np.ptp(yours) or 1.0)]))
        ax.plot(ticks[0], h, color=GREY, gid="function", label="h")
        ax.axhline(0, color=INK, gid="hyperplane", label="boundary")
        if edge:
            ax.axhspan(-edge, edge, label="margin", **BAND)
        return [np.column_stack([x, hyperplane(z)]) for x, z in zip(rows, points, strict=True)], [*names, "h"]
    h = h.reshape(GRID, GRID)
    if edge:
        ax.contourf(*mesh, h, [-edge, edge], colors=[BAND["facecolor"]], zorder=0)
        ax.contour(*mesh, h, [-edge, edge], colors=GREY, linestyles="--", linewidths=1).set_gid("margin")
        ax.fill([], [], label="margin", **BAND)
    ax.contour(*mesh, h, [0.0], colors=INK, linewidths=1.8).set_gid("hyperplane")
    ax.plot([], [], color=INK, linewidth=1.8, label="boundary")
    if yours is not None:
        ax.contour(*mesh, yours.reshape(h.shape), [0.0], colors=RIVAL, linestyles="-.").set_gid("audited")
        ax.plot([], [], label="your hyperplane", **marks.RIVAL_LOOK)
    return rows, names


def _draw_flat(ax: Axes, scene: Scene, edge: float, names: list[str]) -> tuple[list[Array], list[str]]:
    view = views.plane(scene)
    if is_line := len(view.names) == 1:  # each class gets a row of its own
        view = view.widened()
        ax.set_yticks([0, 1], names)
    pooled = np.vstack(view.rows)
    marks.frame(ax, pooled)
    if is_line:
        ax.set_ylim(-1, 2)
    elif scene.is_margin and not view.is_projection and 0.2 < np.divide(*spread(pooled)) < 5:
        ax.set_aspect("equal")  # so that right angles look right
    marks.hyperplanes(ax, view, "boundary")
    if view.normal is not None and edge:
        band = np.vstack([marks.level_ends(ax, view, -edge), marks.level_ends(ax, view, edge)[::-1]])
        ax.fill(*band.T, gid="margin", label="margin", **BAND)
        _draw_slack(ax, view, edge)
    if scene.is_margin and scene.solution.witnesses:
        _draw_hulls(ax, scene, view)
    return view.rows, view.names


def _draw_slack(ax: Axes, view: views.Plane, edge: float) -> None:
    """From each point that is short of its side of the margin, straight to it."""
    assert view.normal is not None
    # The way that looks straight depends on the axes' units.
    units = np.ones(2) if ax.get_aspect() == 1 else spread(np.vstack(view.rows))
    length, segments = np.hypot(*(view.normal * units)), []
    for sign, rows in zip((-1, 1), view.rows, strict=True):
        slack = edge - sign * view.h(rows)
        short = slack > ON_THE_MARGIN * edge
        ends = rows[short] + np.outer(sign * slack[short] / length, units * (view.normal * units / length))
        segments.append(np.stack([rows[short], ends], axis=1))
    if len(drawn := marks.thinned(np.concatenate(segments), MAX_SLACKS)):
        ax.add_collection(LineCollection(list(drawn), colors=GREY, linewidths=0.8, gid="slack", label="slack"), False)


def _draw_hulls(ax: Axes, scene: Scene, view: views.Plane) -> None:
    nearest = np.array(list(map(view.mean, scene.sides, scene.solution.witnesses)))
    if scene.quantity.facts().get("C", np.inf) == np.inf:
        label = "a point in both hulls" if scene.solution.status == "inseparable" else "hulls' nearest points"
        for side, rows in enumerate(view.rows):
            marks.region(ax, hull(rows), side, "hull", None, 0.1, linewidth=0.8)
    else:
        label = "reduced hulls' nearest points"
    label = "the witnesses' means" if scene.is_penalised else label  # they are nearest only once a penalty is paid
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
    shown = ax.imshow(image, cmap=SIDES_SCALE, vmin=-largest, vmax=largest, interpolation="nearest")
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
