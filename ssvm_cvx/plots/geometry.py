"""Divergence balls and polygons, as arrays to draw."""

from itertools import combinations

import numpy as np

from ..numerics.floats import Array, log_mgf
from ..numerics.tolerances import TINY

MAX_ROWS = 3_000  # beyond this, rows that a figure could not tell apart are merged
INVISIBLE = 1e-7  # of a figure's size
ROUND_OFF = 1e-12  # of a size: what is smaller is left over from arithmetic
PARALLEL = 1e-9  # the sine of an angle at which two edges have no corner


def tilt(scores: Array, weights: Array) -> tuple[Array, Array]:
    """The laws proportional to weights·exp(scores), and their divergences from the weights."""
    with np.errstate(all="ignore"):
        value, tilted = log_mgf(scores, weights, np.log(weights))
    return tilted, np.maximum((tilted * scores).sum(axis=-1) - value, 0.0)


def furthest(scores: Array, weights: Array, radius: Array | float) -> Array:
    """The law with the highest mean score within a divergence of `radius`: a tilt, found by bisection."""
    scores = np.where(weights > 0, scores, scores.min(axis=-1, keepdims=True))
    scores = scores - scores.max(axis=-1, keepdims=True)
    span = -scores.min(axis=-1, keepdims=True)
    scores = scores / np.where(span > 0, span, 1.0)
    log_steepness, step = np.full(span.shape, 5.0), 12.5
    for _ in range(26):
        inside = tilt(np.exp(log_steepness) * scores, weights)[1] < radius
        log_steepness = log_steepness + np.where(inside, step, -step)[..., None]
        step /= 2
    return tilt(np.exp(log_steepness) * scores, weights)[0]


def ball(rows: Array, weights: Array, radius: float, normal: Array | None = None) -> Array:
    """The outline of {ν(ψ): D(ν‖π) ≤ radius} for two features, with its extremes along `normal` as vertices.

    With several laws π, one in each row of `weights`, it is the hull of all their balls.
    """
    if weights.ndim == 1:
        rows, weights = merged(rows, weights)
    laws = np.atleast_2d(weights)
    centre = laws.mean(axis=0) @ rows
    scale = spread(rows - centre)
    unit = (rows - centre) / scale
    # Evenly spaced directions serve a round ball, so first make the law round.
    variances, axes = np.linalg.eigh(unit.T * laws.mean(axis=0) @ unit)
    stretch = axes * np.sqrt(np.maximum(variances, ROUND_OFF * variances[-1]) + TINY)
    round_rows = unit @ np.linalg.inv(stretch).T
    start = (1.0, 0.0) if normal is None else stretch.T @ (normal * scale)

    def extremes(angles: Array) -> Array:
        scores = np.column_stack([np.cos(angles), np.sin(angles)]) @ round_rows.T
        found = furthest(scores, laws[:, None], radius) @ round_rows
        reach = found[..., 0] * np.cos(angles) + found[..., 1] * np.sin(angles)
        return found[reach.argmax(axis=0), np.arange(len(angles))]

    angles = np.arctan2(start[1], start[0]) + np.linspace(0, 2 * np.pi, 73)
    outline = extremes(angles)
    for _ in range(2):  # a flat stretch is swept in a small angle
        long = np.flatnonzero(np.hypot(*np.diff(outline, axis=0).T) > 0.06 * np.ptp(outline, axis=0).max())
        if len(long):
            between = np.linspace(angles[long], angles[long + 1], 5)[1:-1].T.ravel()
            at = np.repeat(long + 1, 3)
            angles, outline = np.insert(angles, at, between), np.insert(outline, at, extremes(between), axis=0)
    return centre + outline @ stretch.T * scale


def rate_function(values: Array, weights: Array, top: float) -> Array:
    """Points (x, I(x)) of Cramér's rate function, as far as the height `top` or the ends of the support."""
    rows, weights = merged(values[:, None], weights)
    values, radii = rows[:, 0], top * np.linspace(0, 1, 61) ** 2
    branches = []
    for sign in (-1, 1):
        laws = furthest(np.tile(sign * values, (len(radii), 1)), weights, radii)
        end = -np.log(weights[sign * values == (sign * values).max()].sum())
        branches.append(np.column_stack([laws @ values, np.minimum(radii, end)])[::sign])
    return np.vstack(branches)


def merged(rows: Array, weights: Array) -> tuple[Array, Array]:
    """Many rows as the centres of mass of a fine grid's cells. The grid follows both the bulk and the tails."""
    if len(rows) <= MAX_ROWS:
        return rows, weights
    shares, cell = np.linspace(0, 1, 1000 if rows.shape[1] == 1 else 33), np.zeros(len(rows), int)
    for column in rows.T:
        edges = np.union1d(np.quantile(column, shares), column.min() + shares * np.ptp(column))
        cell = cell * (len(edges) + 1) + np.searchsorted(edges, column)
    cell = np.unique(cell, return_inverse=True)[1]
    masses = np.bincount(cell, weights)
    share = weights / masses[cell]
    return np.column_stack([np.bincount(cell, share * column) for column in rows.T]), masses


def spread(rows: Array) -> Array:
    """Each column's range, or 1 where it is constant."""
    span = np.ptp(rows, axis=0)
    return np.where(span > 0, span, 1.0)


def rank(rows: Array) -> int:
    """How many dimensions of the rows a figure could show."""
    sizes = np.linalg.svd((rows - rows[0]) / spread(rows), compute_uv=False)
    return int((sizes > INVISIBLE * sizes[0]).sum())


def hull(points: Array) -> Array:
    """The corners of the convex hull, in order. Points on a line give its two ends."""
    from scipy.spatial import ConvexHull

    unit = (points - points[0]) / spread(points)
    if rank(points) == 2:
        return points[ConvexHull(unit).vertices]
    along = unit[:, np.ptp(unit, axis=0).argmax()]
    return points[[along.argmin(), along.argmax()]]


def corners(at_least_zero: Array) -> Array:
    """The extreme pmfs on three symbols under which each row has a non-negative mean."""
    sizes = abs(at_least_zero).max(axis=1, keepdims=True)
    rows = np.unique(np.vstack([np.eye(3), at_least_zero / np.where(sizes > 0, sizes, 1.0)]), axis=0)
    first, second = np.array(list(combinations(range(len(rows)), 2))).T
    crossings = np.cross(rows[first], rows[second])
    crossings = crossings[abs(crossings.sum(axis=1)) > PARALLEL]
    laws = crossings / crossings.sum(axis=1, keepdims=True)
    return np.maximum(laws[(laws @ rows.T).min(axis=1) > -INVISIBLE], 0.0)
