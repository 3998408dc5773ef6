"""What a detector believes about the law before the change, and the threshold that goes with it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..model.sketch import Sketch, thin_for_spread, whitening
from ..numerics.floats import Array
from .threshold import FEWEST_STREAMS, calibrate, longest_window
from .windows import Null

FIRST_STREAMS = 1000
KNOWN = 20  # a sample of this many run lengths is as good as the law itself
REACH = 4  # new rows are clipped at this many times the pool's largest deviation
WILD = 1e9  # and any row at this many
KNOWN_SPAN, POOLED_SPAN = 4096, 512  # the most observations between two renewals of a baseline
RECALIBRATE = 3  # the factor by which the pool grows between calibrations


@dataclass(frozen=True, eq=False)
class Baseline:
    """A sketch of the null's feature rows. Unless the null is `known`, the stream is pooled with it."""

    sketch: Sketch
    known: bool
    run_length: float
    seed: int
    centre: Array
    unit: Array
    whiten: Array  # of (rows − centre) / unit
    null: Null  # the sketch, whitened
    rank: int
    threshold: float = math.inf
    calibrated: tuple[float, int] = (0.0, 0)  # the count and the rank at the last calibration

    @staticmethod
    def calibrated_on(reference: Sketch, run_length: float, seed: int, exact: bool = False) -> "Baseline":
        whole = reference.sorted().merged()
        known = exact or round(whole.counts.sum()) >= KNOWN * max(run_length, 10 * whole.rows.shape[1])
        return Baseline.of(whole, known, run_length, seed).with_threshold(whole)

    @staticmethod
    def of(whole: Sketch, known: bool, run_length: float, seed: int) -> "Baseline":
        width = whole.rows.shape[1]
        rng = np.random.default_rng([seed, round(whole.counts.sum())])
        sketch = thin_for_spread(whole, max(min(128 * width, 1024), 16 * width), rng)
        centre, unit = sketch.location()
        centred = (sketch.rows - centre) / unit
        whiten = whitening(sketch.covariance(centred))
        null = Null(centred @ whiten, sketch.counts)
        rank = round(float(sketch.weights @ (null.rows**2).sum(axis=1)))
        return Baseline(sketch, known, run_length, seed, centre, unit, whiten, null, rank)

    @property
    def count(self) -> int:
        return round(self.sketch.counts.sum())

    @property
    def longest(self) -> int:
        return longest_window(self.run_length)

    @property
    def span(self) -> int:
        """How many observations may pass before the baseline is renewed."""
        return KNOWN_SPAN if self.known else min(max(self.count // 2, 4), POOLED_SPAN)

    @cached_property
    def _reach(self) -> Array:
        return np.where(np.ptp(self.sketch.rows, axis=0) > 0, REACH * self.unit, np.inf)

    @property
    def limits(self) -> tuple[Array, Array]:
        """Where a row is clipped, by the next two steps together."""
        with np.errstate(over="ignore"):
            reach = np.minimum(np.inf if self.known else self._reach, WILD * self.unit)
            return self.centre - reach, self.centre + reach

    def tamed(self, rows: Array) -> Array:
        """One glitch in the pool would swamp its variance, and hide every later change."""
        return rows if self.known else np.clip(rows, self.centre - self._reach, self.centre + self._reach)

    def standardise(self, rows: Array) -> Array:
        """A wild value is clipped where it can no longer swamp the running sums, and is still wild."""
        with np.errstate(over="ignore"):
            return np.clip((rows - self.centre) / self.unit, -WILD, WILD) @ self.whiten

    def with_threshold(self, source: Sketch, streams: int = FIRST_STREAMS) -> "Baseline":
        if not self.known and self.count < 2 * self.rank + 2:
            return self  # too few rows to show how the features vary: no alarm until there are more
        # The data join the seed, so that different streams do not share one simulation's error.
        pattern = np.argsort(np.diff(source.rows[-17:, 0]), kind="stable")
        rng = np.random.default_rng([self.seed, self.count, *pattern.tolist()])
        standard = Sketch(self.standardise(source.rows), source.counts)
        threshold = math.log(self.run_length)  # features that have not yet varied leave nothing to simulate
        if self.rank:
            pool = math.inf if self.known else self.count
            threshold = calibrate(self.null, standard, self.rank, self.run_length, pool, streams, rng)
        return replace(self, threshold=threshold, calibrated=(self.count, self.rank))

    def pooled(self, rows: Array) -> "Baseline":
        """After learning from rows that raised no alarm."""
        return self if self.known else self.revised(self.sketch.joined(rows))

    def revised(self, pool: Sketch) -> "Baseline":
        """For a larger pool, with the threshold simulated again only if that is due."""
        whole = pool.merged()
        new = Baseline.of(whole, False, self.run_length, self.seed)
        count, rank = self.calibrated
        if new.count >= RECALIBRATE * count or new.rank > 1.25 * rank:
            return new.with_threshold(whole, FEWEST_STREAMS)
        threshold = self.threshold + 0.7 * (new.rank - self.rank)  # what a degree of freedom adds to a χ²/2 quantile
        return replace(new, threshold=threshold, calibrated=self.calibrated)
