"""Proof that an exactly feasible dual point lies near a nearly feasible one.

Let weights w leave a residual of at most e in the equations Σ ±wᵢ·rowᵢ = target, and let B = diag(room)·rows. Changing
each weight by tᵢ·roomᵢ, with t = B(BᵀB)⁻¹·residual, meets the equations exactly, and ‖t‖ ≤ ‖e‖/σ_min(B). That holds for
any subset of the rows and any scaling of the columns. No multiplier is used, so a wrong one cannot hide a residual.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .dependence import Weighed, triangle
from .floats import EPS, Array, norm

Slope = Callable[[Array, Array], Array]  # from the room and the cloud's own weights: d objective / dt

DEPENDENT = "features that are dependent to within rounding, on the rows that have mass, are taken as dependent"
SMALL_MOVE = 1e-10  # of the weights' total: no other choice of rows need be tried


class Move(NamedTuple):
    size: float = math.inf  # ‖t‖
    mass: float = math.inf  # the most that the weights change in all
    costs: Sequence[float] = (math.inf, math.inf)  # for each part, the most that its objective rises to first order
    convention: str = ""


def entropy_slope(nu: Array, pi: Array) -> Array:
    return nu * (np.log(nu) - np.log(pi))


def plain_slope(room: Array, _: Array) -> Array:
    return room


def smallest_move(
    parts: Sequence[Weighed],
    residual: Array,
    slope: Slope,
    *,
    slack: Array | None = None,
    implying: Callable[[int | None], Array | None] | None = None,
    total: float = 1.0,
) -> Move:
    """`slack` holds more rows of B. `implying` gives, from so many rows, the equations that imply the others."""
    best, few = Move(), max(128, 4 * len(residual))
    for count in (few, None) if max((len(part.cloud) for part in parts), default=0) > 2 * few else (None,):
        blocks = [part.each(partial(_of_block, slope, count is None), count) for part in parts]
        stacked = [block[0] for part in blocks for block in part] + ([] if slack is None else [slack])
        rows = stacked[0] if len(stacked) == 1 else np.concatenate([*stacked, np.zeros((0, len(residual)))])
        room = math.sqrt(sum(block[1] for part in blocks for block in part))  # Σ|t|·room ≤ ‖t‖‖room‖
        slopes = [math.sqrt(sum(block[2] for block in part)) for part in blocks]
        size, convention = _length(rows, residual), ""
        if not size * room <= 100 * SMALL_MOVE * total and implying is not None:
            if (kept := implying(count)) is not None:
                if (fewer := _length(rows[:, kept], residual[kept])) < size:
                    size, convention = fewer, DEPENDENT
        if size < 0.5 and not best.mass <= size * room:
            best = Move(size, size * room, [size * length for length in slopes], convention)
        if best.mass <= SMALL_MOVE * total:
            break
    return best


def _of_block(slope: Slope, reduce: bool, rows: Array, room: Array, own: Array) -> tuple[Array, float, float]:
    rows, slopes = rows * room[:, None], slope(room, own)
    return triangle(rows) if reduce and len(rows) > 1024 else rows, float(room @ room), float(slopes @ slopes)


def _length(rows: Array, residual: Array) -> float:
    """‖e‖/σ_min(B) with B's columns scaled to length 1, allowing for the backward error of each factorisation."""
    count, width = rows.shape
    if not width or count < width:
        return math.inf if width else 0.0
    gram = rows.T @ rows
    scale = np.sqrt(gram.diagonal())
    if 1e-140 < scale.min() and scale.max() < 1e140:
        least = np.linalg.eigvalsh(gram / (scale[:, None] * scale))[0] - EPS * width * (count + 1024 + width)
        if least > 1e-9:
            return norm(residual / scale) / math.sqrt(least)
    scale = abs(rows).max(axis=0)
    if not 0 < scale.min() <= scale.max() < math.inf:
        return math.inf
    singular = np.linalg.svd(rows / scale, compute_uv=False)
    least = singular[-1] - EPS * width * (count + 16) * singular[0]
    return norm(residual / scale) / least if least > 0 else math.inf
