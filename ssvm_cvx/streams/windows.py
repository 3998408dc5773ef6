"""The statistic of a window of w observations: w·D^MM(window ‖ null), tempered in three ways.

    T = w/(w + 1) · min( max_r [r·S − wΛ(r·ψ) − ½·RIDGE·Var(r·ψ)],  q + SLACK·√q/d )

S is the window's sum of centred features, and q is the same maximum for a Gaussian null. The ridge keeps
a short window finite when it leaves the null's hull. The cap makes q a screen: few windows need solving.
The factor keeps false alarms from resting on the law's far tails, which a sample shows worst.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..numerics.floats import Array, log_mgf
from ..numerics.moments import outer_products, second_moments
from ..numerics.newton import Local, minimise
from ..numerics.tolerances import SUMMED

RIDGE = 0.5
SLACK = 2.5
ROUNDS = (1, 2, 3, 60)  # Newton steps; after each round the settled windows are dropped
CHUNK_CELLS = 1 << 16
PRODUCT_CELLS = 1 << 22  # up to here, every Hessian comes from one product with the rows' outer products
TILTS = np.append(0.0, np.geomspace(0.03, 12, 27))  # at which the statistic of one feature is tabulated
GOAL = 1e-4  # of the value: a step that promises less is not taken


def window_grid(longest: int, width: int) -> tuple[Array, Array]:
    """Lengths that grow geometrically, and how often each is looked at: a long window changes slowly."""
    per_octave = 7 if width == 1 else 2  # with one feature, calibration solves only two windows of each length
    lengths = np.unique(np.geomspace(1, longest, 1 + round(per_octave * np.log2(longest))).round().astype(int))
    return lengths, 1 + lengths // 24


def tie_break(longest_sums: Array, lengths: Array | int, longest: int) -> Array:
    """A trace of the longest window, added to each sum under a known null.

    A discrete statistic takes few values, which can leave no threshold near the run length asked for.
    """
    return 0.03 * np.sqrt(np.divide(lengths, longest))[..., None] * longest_sums


def ceiling(sums: Array, lengths: Array | int, others: Array | float = np.inf) -> Array:
    """The cap, from whitened sums. `others` counts the observations outside the window."""
    q = np.einsum("...i,...i->...", sums, sums) * (0.5 / (lengths + RIDGE) + 0.5 / (others + RIDGE))
    return _trust(lengths) * (q + SLACK * np.sqrt(q) / sums.shape[-1])


def cap_radii(level: float, lengths: Array, others: Array, width: int) -> Array:
    """The size of a whitened sum at which the cap reaches this level."""
    half = SLACK / width / 2
    root = np.sqrt(half**2 + level / _trust(lengths)) - half
    return root / np.sqrt(0.5 / (lengths + RIDGE) + 0.5 / (others + RIDGE))


def _trust(lengths: Array | int) -> Array | float:
    return lengths / (lengths + 1)


class Pools(NamedTuple):
    """For each window, the law that it is part of: the first `present` rows, and their moments."""

    present: Array
    means: Array
    whiten: Array


@dataclass(frozen=True, eq=False)
class Null:
    """Weighted rows to tilt. A statistic that is sure to stay below its `floor` is left as a lower bound."""

    rows: Array
    counts: Array

    def __getstate__(self) -> dict[str, Array]:
        return {"rows": self.rows, "counts": self.counts}

    @cached_property
    def _products(self) -> Array | None:
        return outer_products(self.rows, PRODUCT_CELLS)

    def statistics(self, sums: Array, lengths: Array, floor: Array | float = 0.0) -> tuple[Array, Array]:
        """T and r for each window, if the rows are centred and whitened."""
        values, exponents = self._maximise(sums, lengths, floor / _trust(lengths), None)
        return np.minimum(_trust(lengths) * values, ceiling(sums, lengths)), exponents

    def pooled_statistics(self, sums: Array, lengths: Array, pools: Pools, floor: float = 0.0) -> tuple[Array, Array]:
        """The two-sample T and r, from sums that are centred and whitened by their pools' moments.

        The smaller of the window and the rest of its pool is tilted, and the larger adds its Gaussian term.
        """
        others = np.cumsum(self.counts)[pools.present - 1] - lengths
        signs = np.where(lengths <= others, 1.0, -1.0)[:, None]
        pulls = sums / (np.maximum(lengths, others) + RIDGE)[:, None]
        larger, smaller = (pulls * sums).sum(axis=1) / 2, np.minimum(lengths, others)
        ratio = (smaller + RIDGE) / (np.maximum(lengths, others) + RIDGE)
        values, exponents = self._maximise(signs * sums, smaller, floor / _trust(lengths) / (1 + ratio), pools)
        values += np.minimum(larger, values * ratio)  # in proportion, where one outlier makes all of the sum
        return np.minimum(_trust(lengths) * values, ceiling(sums, lengths, others)), signs * exponents + pulls

    def radii(self, level: float, lengths: Array, others: Array, horizon: int) -> Array:
        """For one whitened feature, how far up and how far down a sum can go with T sure to stay below the level.

        Each tilt is the best one for some sum. The statistic is convex in the sum, so it lies below their chords.
        """
        weights, exponents = self.counts / self.counts.sum(), np.array([TILTS, -TILTS])
        values, tilted = log_mgf(exponents[..., None] * self.rows[:, 0] + 1, weights, np.log(weights))
        means, values = abs(tilted @ self.rows[:, 0])[:, None], values[:, None] - 1

        def radii(smaller: Array, larger: Array, level: Array) -> Array:
            sums = smaller[:, None] * means + RIDGE * TILTS
            heights = TILTS * (sums - RIDGE * TILTS / 2) - smaller[:, None] * values
            heights += sums**2 / (2 * (larger[:, None] + RIDGE))
            below = np.clip((heights <= level[:, None]).sum(axis=2) - 1, 0, len(TILTS) - 2).ravel()
            at = below + len(TILTS) * np.arange(len(below))
            low, high = (heights.take(end).reshape(2, -1) for end in (at, at + 1))
            near, far = (sums.take(end).reshape(2, -1) for end in (at, at + 1))
            return near + (far - near) * np.minimum((level - low) / (high - low), 1.0)

        levels = np.divide(level, _trust(lengths))
        found = radii(lengths, others, levels)
        if (turned := lengths > others).any():  # the rest of the pool is tilted instead, the other way
            rest = radii(others[turned], lengths[turned], levels[turned])[::-1]
            lasting = lengths[turned] > others[turned] + horizon
            found[:, turned] = np.where(lasting, rest, np.minimum(rest, found[:, turned]))
        return found

    def _maximise(self, sums: Array, lengths: Array, floor: Array | float, pools: Pools | None) -> tuple[Array, Array]:
        values, exponents = np.empty(len(sums)), sums / (lengths + RIDGE)[:, None]
        exponents /= np.sqrt(1 + (exponents**2).sum(axis=1, keepdims=True) / 2)  # the Gaussian guess overshoots
        step = max(CHUNK_CELLS // max(len(self.rows), sums.shape[1] ** 2), 8) if self._products is not None else 8
        pending, bounds = np.arange(len(sums)), np.empty(len(sums))
        for steps in ROUNDS if len(sums) > 16 else ROUNDS[-1:]:
            for at in (pending[start : start + step] for start in range(0, len(pending), step)):
                found = minimise(self._objective(sums[at], lengths[at], pools, at), exponents[at], steps, goal=GOAL)
                values[at], exponents[at] = -lengths[at] * found.local.value, found.point
                # The tilted law is a dual point, whose gap is the ridge's price for the gradient.
                gaps = lengths[at] ** 2 * (found.local.gradient**2).sum(axis=1) / (2 * RIDGE)
                bounds[at] = np.where(found.finished, -np.inf, values[at] + gaps)
            pending = np.flatnonzero(bounds > floor)
        return values, exponents

    def _objective(self, sums: Array, lengths: Array, pools: Pools | None, at: Array) -> Callable[[Array], Local]:
        counts, frame = self.counts, None
        if pools is not None:
            counts = counts * (np.arange(len(counts)) < pools.present[at, None])
            frame = pools.means[at], pools.whiten[at]
        weights = counts / counts.sum(axis=-1, keepdims=True)
        with np.errstate(divide="ignore"):
            return partial(self._local, sums / lengths[:, None], RIDGE / lengths, weights, np.log(weights), frame)

    def _local(
        self,
        targets: Array,
        ridges: Array,
        weights: Array,
        log_weights: Array,
        frame: tuple[Array, Array] | None,
        exponents: Array,
    ) -> Local:
        coefs = exponents if frame is None else np.einsum("bij,bj->bi", frame[1], exponents)
        # Raising Λ by 1 keeps log_mgf off its slower path for values near zero.
        scores = coefs @ self.rows.T + (1.0 if frame is None else 1.0 - (coefs * frame[0]).sum(axis=1, keepdims=True))
        raised, tilted = log_mgf(scores, weights, log_weights)
        mean, width = tilted @ self.rows, self.rows.shape[1]
        hessian = second_moments(tilted, self.rows, self._products) - mean[:, :, None] * mean[:, None, :]
        if frame is not None:
            mean, hessian = np.einsum("bi,bij->bj", mean - frame[0], frame[1]), frame[1].mT @ hessian @ frame[1]
        pull = ridges[:, None] * exponents
        value = raised - 1 + (exponents * (pull / 2 - targets)).sum(axis=1)
        hessian += ridges[:, None, None] * np.eye(width)
        return Local(value, mean + pull - targets, hessian, SUMMED * (1 + abs(value)), np.zeros(len(value), bool))
