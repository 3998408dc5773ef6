"""The one conditioning step: centre, scale, and drop the directions that hold only rounding."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from .cloud import SMALL_CELLS, Cloud, is_near_zero
from .coordinates import Frame
from .dependence import triangle
from .floats import EPS, Array, every, some
from .linear import exceeds
from .tolerances import TINY

CLEAR_OF_ROUNDING = 1e-9  # relative: variation above this is real, and needs no closer look
NEARLY_DEPENDENT = 1e-6  # an independence below which the columns need axes of their own
PILED_UP = 1e3  # on many equal rows, a factorisation can round this much more than the rows were
SHORTEST_AXIS = 1e-12  # of the longest


def span_frame(clouds: Sequence[Cloud], centre: Array, floor: Array | float = 0.0) -> Frame:
    """A frame for programs that depend only on the span of the features.

    Variation of a column below a few ulps of its centre, plus `floor`, counts as rounding.
    """
    few = max(256, min(16 * len(centre), 4 * len(centre) + 1000))
    sample = [cloud.thinned(few).centred(centre) for cloud in clouds]
    rows = np.concatenate([cloud.points() for cloud in sample])
    scale = _column_scale(rows)
    grain = abs(centre) + floor
    far = grain > 1e3 * scale
    if some(far):  # whole numbers are exact, however far from zero
        whole = (rows == np.round(rows)).all(axis=0) & (centre == np.round(centre)) & (grain < 2**53)
        grain = np.where(whole, floor, grain)
    blur = sum(cloud.blur for cloud in clouds)
    if 0 < len(centre) <= len(rows) and every(CLEAR_OF_ROUNDING * (grain + blur) < scale):
        if _are_independent(rows, scale, 0.01):
            return Frame(_cheap_centre(clouds, centre), 1 / scale, scale, scale, grain)
    basis, inverse, weakest = _whiten(sample, grain)
    if len(rows) < sum(map(len, clouds)) and (basis.shape[1] < len(centre) or weakest < CLEAR_OF_ROUNDING):
        basis, inverse, _ = _whiten([cloud.centred(centre) for cloud in clouds], grain)
    if basis.shape[1] == len(centre):  # otherwise the centre must stay in the rows' affine hull
        centre = _cheap_centre(clouds, centre)
    return Frame(centre, basis, inverse, scale, grain)


def metric_frame(clouds: Sequence[Cloud], centre: Array, least_scale: float = 0.0) -> Frame:
    """A frame for programs that measure ‖coef‖, as margins and ridges do: its axes are orthogonal."""
    wide = sum(map(len, clouds)) < len(centre)
    rows = np.concatenate([(cloud if wide else cloud.thinned(1024)).centred(centre).points() for cloud in clouds])
    scale, axes = _column_scale(rows), None
    if wide:
        axes = np.linalg.qr(rows.T)[0]
    elif len(centre) <= 200 and not _are_independent(rows[:, scale > 0], scale[scale > 0], NEARLY_DEPENDENT):
        axes = np.linalg.svd(rows, full_matrices=False)[2].T
    length = np.hypot(scale if axes is None else _column_scale(rows @ axes), least_scale)
    length = length if axes is None else np.maximum(length, SHORTEST_AXIS * length.max())
    length[length == 0] = length.max() or 1.0
    if axes is None:
        return Frame(_cheap_centre(clouds, centre), 1 / length, length, scale, abs(centre))
    return Frame(centre, axes / length, (axes * length).T, scale, abs(centre))


def _column_scale(rows: Array) -> Array:
    top = np.maximum.reduce(abs(rows))
    scaled = rows / (top if every(top > 0) else top + (top == 0))
    return top * np.sqrt(np.vecdot(scaled.T, scaled.T) / len(rows))


def _are_independent(rows: Array, scale: Array, least: float) -> bool:
    """Independence is 1 for orthogonal columns, and 0 for dependent ones."""
    scaled = rows / scale
    return exceeds(scaled.T.dot(scaled), least * len(rows))


def _cheap_centre(clouds: Sequence[Cloud], centre: Array) -> Array:
    """Zero, if the rows are too many to copy and already lie around it."""
    largest = max(clouds, key=len)
    if largest.cells > SMALL_CELLS and centre.any() and is_near_zero(centre, largest.thinned(64).points()):
        return np.zeros_like(centre)
    return centre


def _whiten(clouds: Sequence[Cloud], grain: Array) -> tuple[Array, Array, float]:
    """An SVD basis of centred rows, scaled first so that every entry carries the same rounding."""
    reach = np.max([part for cloud in clouds for part in cloud.map(_reach)], axis=0) + grain
    reach[reach == 0] = 1.0
    root, rounding = math.sqrt(sum(map(len, clouds))), 4 * EPS * math.sqrt(len(grain))

    def decomposed(axes: Array | None) -> tuple[Array, Array]:
        triangles = [part for cloud in clouds for part in cloud.map(partial(_triangle, grain, reach, axes))]
        _, singular, found = np.linalg.svd(np.concatenate(triangles) / root, full_matrices=False)
        return singular, found if axes is None else found @ axes

    singular, axes = decomposed(None)
    if some((rounding < singular) & (singular < PILED_UP * rounding)):  # along its own axis, each keeps its digits
        singular, axes = decomposed(axes)
    keep = singular > rounding
    singular, axes = singular[keep], axes[keep]
    basis, inverse = axes.T / singular / reach[:, None], singular[:, None] * axes * reach
    weakest = singular.min(initial=1.0)
    rows = np.concatenate([cloud.thinned(1024).points() for cloud in clouds]) @ basis
    lengths = np.linalg.norm(rows, axis=1)
    if len(rows) >= len(singular) > 1 and np.median(lengths) < 1e-2 * lengths.max():
        # Give each outlier an axis of its own.
        _, singular, axes = np.linalg.svd(rows / math.sqrt(len(rows)), full_matrices=False)
        singular = np.maximum(singular, min(np.median(lengths), singular[0]) / 8 or singular[0])
        basis, inverse = basis @ axes.T / singular, (singular[:, None] * axes) @ inverse
    return basis, inverse, weakest


def _reach(cloud: Cloud) -> Array:
    return np.max(cloud.each(lambda _, rows: abs(rows).max(axis=0)), axis=0) + 8 * cloud.blur


def _triangle(grain: Array, reach: Array, axes: Array | None, cloud: Cloud) -> Array:
    def of_block(_: slice, rows: Array) -> Array:
        # Each row is judged at its own size, so that an outlier does not drown the others.
        size = ((abs(rows) + (grain + 8 * cloud.blur)) / reach).max(axis=1, keepdims=True, initial=TINY)
        return triangle(rows / reach / size if axes is None else rows / reach / size @ axes.T)

    return triangle(np.concatenate(cloud.each(of_block)))
