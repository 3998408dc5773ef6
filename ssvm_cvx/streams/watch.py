"""One pass over a stream of feature rows, up to its first alarm."""

from typing import Any, NamedTuple

import numpy as np

from ..model.sketch import whitening
from ..numerics.floats import Array
from .baseline import POOLED_SPAN, Baseline
from .screen import Pool, Row, Screen
from .windows import Null, Pools, ceiling, tie_break, window_grid

CHUNK_CELLS = 1 << 18
STALE = 0.02  # once the pool has grown by this share, a screen that fails is made afresh


class Windows(NamedTuple):
    """Those whose cap is above some level, with their statistics."""

    ends: Array
    lengths: Array
    values: Array
    exponents: Array  # in the baseline's standard coordinates


class Finding(NamedTuple):
    """What raised an alarm."""

    rows: Array  # the latest feature rows, up to the alarm
    length: int  # how many of them came after the change
    statistic: float
    coef: Array  # of the function that shows the change
    before: Array  # the features' mean before it, measured from the baseline's centre


class Watch:
    """The recent rows and their running sums, in arrays of fixed size. Positions are counts of rows held."""

    _screen: Screen | None = None
    _waiting: list[Row]  # the rows that have passed the screen, and are not yet held

    def __init__(self, baseline: Baseline) -> None:
        self.lengths, self.strides = window_grid(baseline.longest, len(baseline.centre))
        width, room = len(baseline.centre), baseline.longest + (baseline.span if baseline.known else POOLED_SPAN)
        self.rows, self.totals = np.zeros((room, width)), np.zeros((room + 1, width))
        self.observed = np.zeros((room, width))  # the rows before they were tamed
        self.held = self.seen = 0
        self._adopt(baseline)

    def _adopt(self, baseline: Baseline) -> None:
        kept = min(self.held, baseline.longest)
        for rows in (self.rows, self.observed):
            rows[:kept] = rows[self.held - kept : self.held]
        self.totals[1 : kept + 1] = baseline.standardise(self.rows[:kept]).cumsum(axis=0)
        self.baseline, self.count, self.room = baseline, baseline.count, kept + baseline.span
        self.held = self.first_new = kept
        self.second = baseline.count * baseline.sketch.covariance(baseline.null.rows)

    def __getstate__(self) -> dict[str, Any]:
        self._catch_up()
        return vars(self) | {"_screen": None}

    def step(self, row: Row) -> bool:
        """Whether one more row raises an alarm. It does what `feed` would, which it is not to be mixed with."""
        screen = self._screen
        if screen is None or screen.taken == screen.horizon:
            screen = self._screened()
        if screen.passes(self._watched(row)):
            self._waiting.append(row)
            return False
        self._catch_up()
        if screen.taken > STALE * screen.count:
            self._screen = None
        return self._advance(np.array([row])) is not None

    def _watched(self, row: Row) -> Row:
        """What the windows will sum, for the next row."""
        return row

    def _catch_up(self) -> None:
        if self._screen is not None and self._waiting:
            self._advance(np.array(self._waiting), quiet=True)
            self._waiting = []

    def _screened(self) -> Screen:
        self._catch_up()
        if self.held == self.room:
            self._adopt(self._renewed())
        baseline, width = self.baseline, self.rows.shape[1]
        if baseline.known:
            pool = Pool(baseline.null, np.zeros(width), np.eye(width), np.inf)
        else:
            counts, means, whiten = self._moments(self.held - 1, self.second[None])
            pool = Pool(self._pool(self.held), means[0], whiten[0], int(counts[0]))
        totals = self.totals[max(self.held - baseline.longest, 0) : self.held + 1]
        self._screen, self._waiting = Screen(baseline, pool, self.lengths, totals, self.room - self.held), []
        return self._screen

    def feed(self, rows: Array) -> int | None:
        """The index of the row that raises an alarm, if one does. That row is then the last one held."""
        width, done = rows.shape[1], 0
        while done < len(rows):
            if self.held == self.room:
                self._adopt(self._renewed())
            # Chunks start small, since the work beyond an alarm is wasted.
            step = min(self.room - self.held, 128 + self.seen // 2, CHUNK_CELLS // (width * (width + 24)) + 1)
            if (at := self._advance(rows[done : done + step])) is not None:
                return done + at
            done += step
        return None

    def _renewed(self) -> Baseline:
        return self.baseline.pooled(self.rows[self.first_new : self.held])

    def _advance(self, rows: Array, quiet: bool = False) -> int | None:
        """`quiet` rows are known to raise no alarm."""
        start, stop, baseline = self.held, self.held + len(rows), self.baseline
        self.observed[start:stop], self.rows[start:stop] = rows, baseline.tamed(rows)
        standard = baseline.standardise(self.rows[start:stop])
        self.totals[start + 1 : stop + 1] = self.totals[start] + standard.cumsum(axis=0)
        if quiet:
            self.held, self.seen, self.second = stop, self.seen + len(rows), self.second + standard.T @ standard
            return None
        times = np.arange(self.seen + 1, self.seen + len(rows) + 1)[:, None]
        which, window = np.nonzero((times % self.strides == 0) & (times >= self.lengths))
        seconds = None if baseline.known else self.second + (standard[:, :, None] * standard[:, None, :]).cumsum(axis=0)
        found = self._scan(start, which, self.lengths[window], seconds, baseline.threshold, stop_early=True)
        hits = which[:0] if found is None else found.ends[found.values > baseline.threshold]
        self.held = int(hits[0]) if len(hits) else stop
        self.seen += self.held - start
        if seconds is not None:
            self.second = seconds[self.held - start - 1]
        return self.held - start - 1 if len(hits) else None

    def finding(self) -> Finding:
        """The best window of any length that ends now."""
        lengths = np.arange(1, min(self.seen, self.baseline.longest) + 1)
        seconds = None if self.baseline.known else self.second[None]
        found = self._scan(self.held - 1, 0 * lengths, lengths, seconds, self.baseline.threshold / 1.01)
        assert found is not None
        best = found.values.argmax()
        coef = self.baseline.whiten @ found.exponents[best] / self.baseline.unit
        length = int(found.lengths[best])
        return Finding(self.observed[: self.held], length, float(found.values[best]), coef, self._mean_before(length))

    def ruled_out(self, row: Array) -> Finding:
        """For one more row, which an exact null does not allow."""
        self._catch_up()
        coef = self.baseline.whiten @ self.baseline.standardise(row)[0] / self.baseline.unit
        return Finding(np.vstack([self.observed[: self.held], row]), 1, np.inf, coef, self._mean_before(1))

    def _mean_before(self, length: int) -> Array:
        if self.baseline.known:
            return 0 * self.baseline.centre
        new, window = (
            self.rows[start : self.held] - self.baseline.centre for start in (self.first_new, self.held - length)
        )
        return (new.sum(axis=0) - window.sum(axis=0)) / (self.count + len(new) - length)

    def _pool(self, end: int) -> Null:
        null, new = self.baseline.null, self.baseline.standardise(self.rows[self.first_new : end])
        return Null(np.concatenate([null.rows, new]), np.concatenate([null.counts, np.ones(len(new))]))

    def _moments(self, start: int, seconds: Array) -> tuple[Array, Array, Array]:
        """The pool's count, mean and whitening after each row from `start` on."""
        counts = self.count + np.arange(start + 1, start + 1 + len(seconds)) - self.first_new
        means = (self.totals[start + 1 : start + 1 + len(seconds)] - self.totals[self.first_new]) / counts[:, None]
        return counts, means, whitening(seconds / counts[:, None, None] - means[:, :, None] * means[:, None, :])

    def _scan(
        self, start: int, which: Array, lengths: Array, seconds: Array | None, level: float, stop_early: bool = False
    ) -> Windows | None:
        """Solve the windows that might be above the level. Window i ends with row start + which[i]."""
        ends, null = start + 1 + which, self.baseline.null
        sums = self.totals[ends] - self.totals[ends - lengths]
        others: Array | float = np.inf
        if seconds is None:
            longest = self.baseline.longest
            sums += tie_break(self.totals[ends] - self.totals[np.maximum(ends - longest, 0)], lengths, longest)
        else:
            counts, means, whiten = self._moments(start, seconds)
            sums = np.einsum("bi,bij->bj", sums - lengths[:, None] * means[which], whiten[which])
            others = counts[which] - lengths
        suspects = np.flatnonzero(ceiling(sums, lengths, others) > level)
        if not len(suspects):
            return None
        if seconds is not None:
            pool = self._pool(ends[suspects[-1]])
        for at in np.split(suspects, range(96, len(suspects), 96)) if stop_early else [suspects]:
            if seconds is None:
                values, exponents = null.statistics(sums[at], lengths[at], level)
            else:
                pools = Pools(len(null.rows) + ends[at] - self.first_new, means[which[at]], whiten[which[at]])
                values, exponents = pool.pooled_statistics(sums[at], lengths[at], pools, level)
                exponents = np.einsum("bij,bj->bi", pools.whiten, exponents)
            if values.max() > level:
                break
        return Windows(ends[at], lengths[at], values, exponents)
