"""Exact error rates, from far fewer tallies than there are.

The tallies that differ only in how the last two symbols share their observations form a line. A convex statistic
accepts one stretch of each line, whose chance is a binomial sum. So k symbols cost about what k − 1 would.
"""

from collections.abc import Callable

import numpy as np

from ..numerics.floats import Array
from .proposals import every_type

Stretches = tuple[Array, Array]  # on each line, the least and the greatest count of the last symbol that is accepted


def chance(weights: Array, n: int, accepted: Callable[[Array], Stretches], rejection: bool) -> float:
    """`accepted` gets the lines as tallies in which the last two symbols are one."""
    pair, total = weights[-2:].sum(), 0.0
    other, last = weights[-2:] / pair
    for lines, logs in every_type(np.append(weights[:-2], pair), n):
        masses = np.exp(logs)
        lines, masses = lines[masses > 0], masses[masses > 0]
        (low, high), shared = accepted(lines), lines[:, -1]
        high = np.maximum(high, low - 1)
        if rejection:
            inside = _at_least(high + 1, shared, last) + _at_least(shared - low + 1, shared, other)
        else:  # a difference of two tails keeps its digits if they are the small ones
            below = low <= shared * last
            low, high = np.where(below, shared - high, low), np.where(below, shared - low, high)
            share = np.where(below, other, last)
            inside = _at_least(low, shared, share) - _at_least(high + 1, shared, share)
        total += masses @ np.maximum(inside, 0.0)
    return total


def _at_least(count: Array, trials: Array, share: Array) -> Array:
    from scipy.special import betainc

    tails, unsure = 1.0 * (count <= 0), (count > 0) & (count <= trials)
    tails[unsure] = betainc(count[unsure], (trials - count + 1)[unsure], np.broadcast_to(share, unsure.shape)[unsure])
    return tails


def under_plane(values: Array, lines: Array) -> Stretches:
    """Where the sum of the values is not positive. The last value is the larger of its pair."""
    shared, rest = lines[:, -1], lines[:, :-1] @ values[:-2]
    with np.errstate(all="ignore"):
        root = np.nan_to_num(-(rest + shared * values[-2]) / (values[-1] - values[-2]), nan=np.inf)
    # One large value rounds the others out of that quotient, so the nearest count is judged by its own sum.
    nearest = np.round(np.clip(root, 0, shared)).astype(np.int64)
    is_above = rest + (shared - nearest) * values[-2] + nearest * values[-1] > 0
    return np.zeros_like(shared), nearest - is_above


def under_level(scores: Callable[[Array], Array], level: float, lines: Array) -> Stretches:
    """Where a finite convex function of the tallies is not above the level, by bisection."""

    def score(at: Array, counts: Array) -> Array:
        return scores(np.column_stack([lines[at, :-1], lines[at, -1] - counts, counts]))

    # Walk downhill until a point is accepted, or the chords show that none is.
    low, high, inside = 0 * lines[:, -1], lines[:, -1].copy(), np.full(len(lines), -1)
    at = np.arange(len(lines))
    while len(at):
        left = (low[at] + high[at]) // 2
        right = np.minimum(left + 1, high[at])
        first, second = score(np.tile(at, 2), np.append(left, right)).reshape(2, -1)
        falls, least = second < first, np.minimum(first, second)
        inside[at] = np.where(least <= level, np.where(falls, right, left), -1)
        low[at], high[at] = np.where(falls, right + 1, low[at]), np.where(falls, high[at], left - 1)
        room = high[at] - low[at] + 1
        at = at[(least > level) & (room > 0) & (least - abs(second - first) * room <= level)]
    # Then find both ends at once, each between a point that is accepted and one that is not.
    found = np.flatnonzero(inside >= 0)
    line, good, bad = np.tile(found, 2), np.tile(inside[found], 2), np.append(0 * found - 1, lines[found, -1] + 1)
    while len(at := np.flatnonzero(abs(good - bad) > 1)):
        middle = (good[at] + bad[at]) // 2
        passes = score(line[at], middle) <= level
        good[at[passes]], bad[at[~passes]] = middle[passes], middle[~passes]
    low, high = np.full(len(lines), 0), np.full(len(lines), -1)
    low[found], high[found] = good.reshape(2, -1)
    return low, high
