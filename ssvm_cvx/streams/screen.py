"""A quick proof that one more row raises no alarm, so that the watch can take such rows later, in a batch.

Each window's sum must stay within a radius. The radii are worked out once, for the pool as it stands. New rows can
only add to a pool's scatter, and by Jensen's inequality to its count times its Λ. So the radii still hold later, once
they are shrunk by the share of the pool that was there at the start.
"""

from typing import NamedTuple

import numpy as np

from ..numerics.floats import Array
from .baseline import Baseline
from .windows import Null, cap_radii, tie_break

MARGIN = 0.999  # of the threshold: rounding must not let a row through that the watch would stop
HIGHEST = 1e100  # stands for the infinite threshold of a pool that is still too small

Row = list[float]


class Pool(NamedTuple):
    """The law that windows are compared with, in the baseline's standard coordinates."""

    null: Null
    mean: Array
    whiten: Array
    size: float  # infinite for a known null


class Screen:
    """Good for the next `horizon` rows, after those with these running `totals`."""

    def __init__(self, baseline: Baseline, pool: Pool, lengths: Array, totals: Array, horizon: int) -> None:
        longest, held, width = baseline.longest, len(totals) - 1, totals.shape[1]
        self.taken, self.horizon, self.count = 0, horizon, pool.size
        self.low, self.high = baseline.limits
        self.centre, self.unit = baseline.centre, baseline.unit
        self.whiten, self.mean = baseline.whiten @ pool.whiten, pool.mean @ pool.whiten

        # Totals are measured from the present. A window that is not yet full is taken to start with the stream.
        ages = np.minimum(np.arange(longest, -1, -1), held)
        self.totals = np.zeros((longest + 1 + horizon, width))
        self.totals[: longest + 1] = (totals[held - ages] - totals[held] + ages[:, None] * pool.mean) @ pool.whiten
        # The windows' sums are one matrix times: the total at each start, the latest, and that again for the drift.
        self.places = np.append(longest - lengths, [longest, longest])
        sums = np.column_stack([-np.eye(len(lengths)), np.ones(len(lengths)), -lengths / pool.size])
        if baseline.known:
            sums += tie_break(sums[-1], lengths, longest)
        sums[lengths > held + horizon] = 0.0

        others, level = pool.size - np.minimum(lengths - 1, held), MARGIN * min(baseline.threshold, HIGHEST)
        radii = cap_radii(level, lengths, others, width)
        if width > 1:
            self.gauge = sums / radii[:, None]
        else:  # the cap is loose on one feature, but there the statistic itself is easy to invert
            null = Null((pool.null.rows - pool.mean) @ pool.whiten, pool.null.counts)
            up, down = np.maximum(null.radii(level, lengths, others, horizon), radii)
            self.gauge = np.asfortranarray(np.vstack([sums / up[:, None], -sums / down[:, None]]))
            self.totals = self.totals[:, 0]
            self.numbers = [one.item() for one in (self.low, self.high, self.centre, self.unit, self.whiten, self.mean)]
        self.longest = longest

    def passes(self, row: Row) -> bool:
        """Take the next row, and say whether it is sure to raise no alarm."""
        self.taken = taken = self.taken + 1
        totals, now, share = self.totals, self.longest + taken, 1 / (1 + taken / self.count)
        if len(row) == 1:  # plain floats are much quicker than arrays of one
            (low, high, centre, unit, whiten, mean), z = self.numbers, row[0]
            z = low if z < low else high if z > high else z
            totals[now] = total = totals.item(now - 1) + (z - centre) / unit * whiten - mean
            ends = totals[taken:][self.places]
            ends[-1] = total * share
            sizes = self.gauge.dot(ends)
        else:
            tamed = np.minimum(np.maximum(row, self.low), self.high)
            totals[now] = totals[now - 1] + ((tamed - self.centre) / self.unit).dot(self.whiten) - self.mean
            ends = totals[taken:].take(self.places, axis=0)
            if share < 1:
                ends[-1] *= share
            sums = self.gauge.dot(ends)
            sizes = np.vecdot(sums, sums)
        return sizes.item(sizes.argmax()) < share
