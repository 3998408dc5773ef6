"""What a permutation moves as a whole: a row, a random bundle of rows, a group, or a block of neighbouring rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.floats import Array
from ..numerics.tolerances import FLAT
from .pool import Pool
from .tallies import BLOCK_CELLS, block_sizes, random_marks

MOST_UNITS = 1_500  # more rows are bundled, which costs no power to speak of
FEWEST_BUNDLES = 200  # in the smaller sample
LARGER_SIDE = 20, 10_000  # it is cut to this multiple of the smaller, or this many rows, beyond which little is learnt
MOST_LISTED = 2_000_000  # observations


@dataclass(frozen=True, eq=False)
class Units:
    """Row u of the sparse `members` counts the pool's points in unit u. The last `count` units are the sample's."""

    members: Any
    count: int

    @staticmethod
    def of(pool: Pool, sides: list[tuple[Array, Array, Array]]) -> "Units":
        """From each side's unit numbers, points and repeats."""
        from scipy.sparse import csr_array, vstack

        shapes = [(units.max() + 1, len(pool.ranks)) for units, _, _ in sides]
        parts = [csr_array((seen, (u, at)), shape) for (u, at, seen), shape in zip(sides, shapes, strict=True)]
        return Units(vstack(parts, format="csr"), shapes[-1][0])

    def __len__(self) -> int:
        return self.members.shape[0]

    @cached_property
    def sizes(self) -> Array:
        return self.members.sum(axis=1)

    @property
    def least_pvalue(self) -> float:
        """One over the number of ways to deal the units. Sides of one size can also be swapped."""
        fewer = min(self.count, len(self) - self.count)
        return (2 if 2 * fewer == len(self) else 1) / math.comb(len(self), min(fewer, 20))

    def marks(self, count: int, rng: np.random.Generator, width: int = 0) -> Iterator[Array]:
        """Blocks of rows, each of which marks the units of one random sample, and will be this wide."""
        for size in block_sizes(count, min(BLOCK_CELLS // max(len(self), width), 200)):
            yield random_marks(size, self.count, len(self), rng)

    @property
    def observed(self) -> Array:
        return np.arange(len(self))[None] >= len(self) - self.count


def independent_rows(pool: Pool, resamples: int) -> Units:
    """Bundles of one size, dealt at random within each sample, are as exchangeable as their rows."""
    rng, sizes = pool.generator("bundles"), pool.counts.sum(axis=1)
    sizes = np.minimum(sizes, max(LARGER_SIDE[0] * sizes.min(), LARGER_SIDE[1], resamples))
    bundle = max(min(math.ceil(sizes.sum() / MOST_UNITS), sizes.min() // FEWEST_BUNDLES), 1)
    if sizes.sum() > MOST_LISTED:
        bundle = max(sizes.min() // FEWEST_BUNDLES, 1)
    return Units.of(
        pool, [_deal(seen, size // bundle, bundle, rng) for seen, size in zip(pool.counts, sizes, strict=True)]
    )


def _deal(seen: Array, count: int, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    if count * size <= MOST_LISTED:
        drawn = rng.choice(seen.sum(), count * size, replace=False)
        return np.arange(count * size) // size, np.searchsorted(np.cumsum(seen), drawn, "right"), np.ones(len(drawn))
    left, parts = seen.copy(), []
    for unit in range(count):
        taken = rng.multivariate_hypergeometric(left, size)
        left, at = left - taken, np.flatnonzero(taken)
        parts.append((np.full(len(at), unit), at, taken[at].astype(float)))
    units, points, times = map(np.concatenate, zip(*parts, strict=True))
    return units, points, times


def whole_groups(pool: Pool) -> Units:
    """Larger groups vary more, so where one sample's groups are larger they are thinned to the other's sizes."""
    labels = []
    for law in pool.laws:
        if law.groups is None:
            has, lacks = ("the null", "the sample") if law is pool.laws[-1] else ("the sample", "the null")
            raise InputError(
                f"{has} has groups but {lacks} has none: give both as samples(X, groups=...). "
                "Only if no two of its rows belong together, use groups=range(len(X))."
            )
        labels.append(np.unique(law.groups[law.weights > 0], return_inverse=True)[1])
    sides = list(zip(labels, pool.rows, pool.repeats, strict=True))
    sizes = [np.bincount(groups, seen).astype(np.int64) for groups, _, seen in sides]
    if len(sides) == 2 and _differ(*sizes):
        rng = pool.generator("thinning")
        sides = [_thinned(*side, own, other, rng) for side, own, other in zip(sides, sizes, sizes[::-1], strict=True)]
    return Units.of(pool, [(groups, rows, seen.astype(float)) for groups, rows, seen in sides])


def _differ(first: Array, second: Array) -> bool:
    logs = np.log(first), np.log(second)
    variance = sum(len(part) * part.var() for part in logs) / max(len(first) + len(second) - 2, 1)
    return bool(
        abs(logs[0].mean() - logs[1].mean()) > 2 * math.sqrt(variance * (1 / len(first) + 1 / len(second))) + FLAT
    )


def _thinned(
    groups: Array, rows: Array, seen: Array, own: Array, other: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Each group keeps as many rows as the other sample's group of the same rank has."""
    matched = np.sort(other)[((np.argsort(np.argsort(own)) + 0.5) * len(other) / len(own)).astype(int)]
    order = np.lexsort((rows, groups))
    parts = zip(
        np.split(seen[order], np.flatnonzero(np.diff(groups[order])) + 1), np.minimum(own, matched), strict=True
    )
    return groups[order], rows[order], np.concatenate([rng.multivariate_hypergeometric(*part) for part in parts])


def blocks(pool: Pool, length: int, gap: int, period: int) -> Units:
    """Blocks of one length, near the one asked for, that tile the shorter series. The rows between are left out."""
    shortest = min(map(len, pool.rows))
    if 1 < period <= shortest:  # whole cycles, whatever their phase
        length = period * min(math.ceil(length / period), shortest // period)
    elif period > 1:  # a part of a cycle is compared with the same length at every phase
        length = shortest
        gap = next(wider for wider in range(gap, gap + period + 1) if math.gcd(length + wider, period) == 1)
    else:
        length = (shortest + gap) // max(round((shortest + gap) / (length + gap)), 1) - gap
    sides = []
    for rows, seen in zip(pool.rows, pool.repeats, strict=True):
        count = (len(rows) + gap) // (length + gap)
        stride = length + gap if period > shortest or count == 1 else (len(rows) - length) / (count - 1)
        at = ((np.arange(count) * stride + 1e-6).astype(int)[:, None] + np.arange(length)).ravel()
        sides.append((np.arange(len(at)) // length, rows[at], seen[at].astype(float)))
    return Units.of(pool, sides)
