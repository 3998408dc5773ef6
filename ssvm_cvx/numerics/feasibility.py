"""Proof that an exactly feasible dual point lies near a nearly feasible one.

Let weights w leave a residual of at most e in the equations Σ ±wᵢ·rowᵢ = target, and let B = diag(room)·rows. Changing
each weight by tᵢ·roomᵢ, with t = B(BᵀB)⁻¹·residual, meets the equations exactly, and ‖t‖ ≤ ‖e‖/σ_min(B). That holds for
any subset of the rows and any scaling of the columns. No multiplier is used, so a wrong one cannot hide a residual.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .dependence import Weighed, triangle
from .floats import EPS, Array, largest, norm, smallest

Slope = Callable[[Array, Array], Array]  # from the room and the cloud's own weights: d objective / dt

DEPENDENT = "features that are dependent to within rounding, on the rows that have mass, are taken as dependent"
SMALL_MOVE = 1e-10  # of the weights' total: no other choice of rows need be tried
LEAST_SCALE = 1e-140  # of a column, and of its inverse: its square is then far from underflow
CLEAR = 1e-9  # an eigenvalue of the scaled Gram matrix, below which an SVD gives the better bound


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
        system = _System(parts, slope, slack, count, len(residual))
        room, size, convention = system.room, system.length(residual), ""  # Σ|t|·room ≤ ‖t‖‖room‖
        if not size * room <= 100 * SMALL_MOVE * total and implying is not None:
            if (kept := implying(count)) is not None and len(kept) < len(residual):
                if (fewer := system.length(residual, kept)) < size:
                    size, convention = fewer, DEPENDENT
        if size < 0.5 and not best.mass <= size * room:
            best = Move(size, size * room, [size * length for length in system.slopes], convention)
        if best.mass <= SMALL_MOVE * total:
            break
    return best


class _System:
    """B, on about `count` rows of each part, or on all. Its Gram matrix serves unless it is nearly singular."""

    def __init__(
        self, parts: Sequence[Weighed], slope: Slope, slack: Array | None, count: int | None, width: int
    ) -> None:
        self.parts, self.count, self.slack = parts, count, np.zeros((0, width)) if slack is None else slack
        # With fewer rows than columns it would be singular, and far larger than they are.
        is_tall = len(self.slack) + sum(len(part.cloud) for part in parts) >= width
        gram = self.slack.T.dot(self.slack) if is_tall else 0.0
        self.slopes, squares, longest, self.terms = [], 0.0, len(self.slack), 1
        for part in parts:
            grams, lengths, rooms, slopes = zip(*part.each(partial(_of_block, slope, is_tall), count), strict=True)
            gram = sum(grams, gram)
            self.slopes.append(math.sqrt(sum(slopes)))
            squares, longest, self.terms = squares + sum(rooms), max(longest, *lengths), self.terms + len(grams)
        self.gram, self.room = gram if isinstance(gram, np.ndarray) else None, math.sqrt(squares)
        self.terms += longest  # the most additions that a term of the Gram matrix went through

    @cached_property
    def rows(self) -> Array:
        reduced = partial(_reduced, self.count is None)
        return np.concatenate([*(block for part in self.parts for block in part.each(reduced, self.count)), self.slack])

    def length(self, residual: Array, kept: Array | None = None) -> float:
        """‖e‖/σ_min(B) with B's columns scaled to length 1, allowing for the backward error of each factorisation."""
        residual = residual if kept is None else residual[kept]
        if not (width := len(residual)):
            return 0.0
        if self.gram is not None:
            gram = self.gram if kept is None else self.gram[np.ix_(kept, kept)]
            scale = np.sqrt(gram.diagonal())
            if LEAST_SCALE < smallest(scale) and largest(scale) < 1 / LEAST_SCALE:
                rounding = EPS * width * (self.terms + 1024 + width)
                if (least := np.linalg.eigvalsh(gram / (scale[:, None] * scale))[0] - rounding) > CLEAR:
                    return norm(residual / scale) / math.sqrt(least)
        rows = self.rows if kept is None else self.rows[:, kept]
        if len(rows) < width or not 0 < (scale := abs(rows).max(axis=0)).min() <= scale.max() < math.inf:
            return math.inf
        singular = np.linalg.svd(rows / scale, compute_uv=False)
        least = singular[-1] - EPS * width * (len(rows) + 16) * singular[0]
        return norm(residual / scale) / least if least > 0 else math.inf


def _of_block(slope: Slope, gram: bool, rows: Array, room: Array, own: Array) -> tuple[Any, int, float, float]:
    rows, slopes = rows * room[:, None], slope(room, own)
    return rows.T.dot(rows) if gram else 0.0, len(rows), float(room.dot(room)), float(slopes.dot(slopes))


def _reduced(reduce: bool, rows: Array, room: Array, _: Array) -> Array:
    rows = rows * room[:, None]
    return triangle(rows) if reduce and len(rows) > 1024 else rows
