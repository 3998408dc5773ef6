"""Which columns the others reproduce, judged row by row.

A combination c vanishes at a row only if |c·row| is within `LEVEL` of Σ|cⱼ|(|rowⱼ| + grainⱼ), where the grain is the
magnitude at which a column was rounded before it was centred. No row is ever measured against a larger one.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .cloud import Cloud
from .floats import EPS, Array, smallest
from .tolerances import TINY

LEVEL = 16 * EPS


class Weighed(NamedTuple):
    """The rows of a cloud that have positive weight, with or without a last column of ones."""

    cloud: Cloud
    weights: Array
    ones: bool = True

    def each(self, function: Callable[[Array, Array, Array], Any], few: int | None = None) -> list[Any]:
        """function(rows, weights, the cloud's own weights) on each block, or on about `few` of the rows."""
        return self.cloud.weighed(self.weights, partial(_on_block, function, self.ones), few)


def _on_block(function: Callable[..., Any], ones: bool, rows: Array, weights: Array, own: Array) -> Any:
    if not smallest(weights) > 0:
        rows, weights, own = (array[weights > 0] for array in (rows, weights, own))
    if ones:
        given, rows = rows, np.empty((len(rows), rows.shape[1] + 1), order="F")
        rows[:, :-1], rows[:, -1] = given, 1.0
    return function(rows, weights, own)


def grain_of(centre: Array, clouds: Sequence[Cloud]) -> Array:
    """For clouds measured from this centre, and the column of ones. Whole numbers were never rounded."""
    rows = np.concatenate([centre[None], *(cloud.thinned(256).points() for cloud in clouds)])
    whole = (rows == np.round(rows)).all(axis=0) & (abs(centre) < 2**53)
    return np.append(np.where(whole, 0.0, abs(centre)), 0.0)


def triangle(rows: Array) -> Array:
    """Fewer rows with the same Gram matrix."""
    return np.asarray(np.linalg.qr(rows, mode="r")) if len(rows) > 2 * rows.shape[1] > 0 else rows


class Dependences(NamedTuple):
    """The dropped columns are the kept ones times `shares`."""

    kept: Array
    dropped: Array
    shares: Array

    def heights(self, grain: Array, rows: Array) -> tuple[Array, Array]:
        """What is left of each dropped column at each row, and how much rounding could leave."""
        sizes = abs(rows) + grain
        left = rows[:, self.dropped] - rows[:, self.kept] @ self.shares
        return left, LEVEL * (sizes[:, self.dropped] + sizes[:, self.kept] @ abs(self.shares))


def dependences(
    parts: Sequence[Weighed], grain: Array, target: Weighed | None = None, few: int | None = None
) -> Dependences | None:
    """Independent columns, which reproduce the others at every row. None if they fail at some row.

    With `few`, the shares are proposed from that many rows. They are always checked on all, and on the mean of the
    `target`.
    """
    from scipy.linalg import qr, solve_triangular

    seen = [block for part in parts for block in part.each(_magnitudes, few or 4096) if len(block)]
    sizes = np.sort(np.concatenate([*seen, np.zeros((1, len(grain)))]), axis=0)
    middle = len(sizes) - (np.count_nonzero(sizes, axis=0) + 2) // 2  # the median of those that are not zero
    scale = np.ldexp(1.0, np.frexp(sizes[middle, np.arange(len(grain))] + grain)[1])
    blocks = [block for part in parts for block in part.each(partial(_equalised, scale), few)]
    first = np.append(np.ones(len(grain) - 1), 64.0)  # so that the ones are kept, and a feature is dropped
    factor, order = qr(np.concatenate([*blocks, np.zeros((1, len(grain)))]) * first, mode="r", pivoting=True)
    factor /= first[order]
    count = max(sum(map(len, seen)) if few else sum(len(part.cloud) for part in parts), 1)
    rank = int((abs(factor.diagonal()) > 2 * LEVEL * np.sqrt(count)).sum())
    found = Dependences(order[:rank], order[rank:], np.zeros((rank, len(grain) - rank)))
    if rank == len(grain):
        return found
    shares = solve_triangular(factor[:rank, :rank], factor[:rank, rank:], check_finite=False)
    # A share that should be 0 or 1 is neither, and would stand out at a row where the others are zero.
    tidy = np.where(abs(shares) > 1e-11 * abs(shares).max(axis=0, initial=1.0), shares, 0.0)
    failing = np.ones(len(found.dropped), bool)
    for candidate in (np.round(tidy, 11), tidy, shares):
        found.shares[:, failing] = (candidate * scale[found.dropped] / scale[found.kept, None])[:, failing]
        failing = ~np.all([ok for part in parts for ok in part.each(partial(_vanishes, found, grain))], axis=0)
        failing = np.broadcast_to(failing, len(found.dropped))
        if not failing.any():
            return found if target is None or _vanishes_in_the_mean(target, found, grain) else None
    return None


def _magnitudes(rows: Array, *_: Array) -> Array:
    return abs(rows)


def _equalised(scale: Array, rows: Array, *_: Array) -> Array:
    rows = rows / scale
    return triangle(rows / abs(rows).max(axis=1, keepdims=True, initial=TINY))


def _vanishes(found: Dependences, grain: Array, rows: Array, *_: Array) -> Array:
    heights, doubt = found.heights(grain, rows)
    return np.asarray((abs(heights) <= doubt).all(axis=0))


def _vanishes_in_the_mean(part: Weighed, found: Dependences, grain: Array) -> bool:
    """Rows at which it vanishes are left out, so that a large one cannot cover for the others."""
    height, doubt = np.sum(
        part.each(partial(_off_sums, found, grain + np.append(4 * part.cloud.blur + 0 * grain[1:], 0.0))), axis=0
    )
    return bool((abs(height) <= doubt).all())


def _off_sums(found: Dependences, grain: Array, rows: Array, weights: Array, _: Array) -> list[Array]:
    heights, doubt = found.heights(grain, rows)
    shares = (weights[:, None] * ~(abs(heights) <= doubt)).T
    return [np.multiply(shares, terms.T, order="C").sum(axis=1) for terms in (heights, doubt)]


def exposed(
    face: Array, parts: Sequence[Weighed], signs: Sequence[float], grain: Array, target: Weighed | None = None
) -> Array | None:
    """A function like this one that vanishes at the rows with weight and at the target, and has the given sign at
    all the other rows. None if there is none."""
    if (found := dependences(parts, grain, target)) is None:
        return None
    level = face.copy()
    level[found.kept] = -found.shares @ face[found.dropped]
    for part, sign in zip(parts, signs, strict=True):
        if not all(part._replace(weights=1.0 * (part.weights <= 0)).each(partial(_is_above, sign * level, grain))):
            return None
    return level


def _is_above(function: Array, grain: Array, rows: Array, *_: Array) -> bool:
    return bool((rows @ function > LEVEL * ((abs(rows) + grain) @ abs(function))).all())
