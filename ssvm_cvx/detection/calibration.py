"""P-values for a null that is one law: exact, or known through a sample."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..model.distributions import Distribution
from ..model.features import indicators
from ..model.points import Points, take
from ..model.sketch import Sketch, thin_for_tilt
from ..numerics.floats import Array
from ..numerics.progress import progress
from ..numerics.tolerances import NO_GAP, TIE
from ..solvers.batches import BatchSolver
from .pool import Pool
from .statistic import ChiSquare, LawStatistic, kl_divergences
from .tallies import BLOCK_CELLS, Tallies, draw, generator, random_marks, tally
from .units import Units

CHI_SQUARE = "chi2 limit (approximate)"
NOISE = 1e-15  # a statistic that is 0 but for rounding
CACHED_SIZES = 64
SKETCH_ROWS = 3000
ENOUGH = 50  # permutations at least as extreme as the sample: then p is known to about 14%


def tied_with(value: float | Array) -> Any:
    """The least number that counts as equal to a statistic, given rounding."""
    return value * (1 - TIE) - NOISE


def least_above(level: float) -> float:
    """The statistic at which `tied_with` reaches a level."""
    return (level + NOISE) / (1 - TIE)


def simulated_pvalue(draws: Array, value: float) -> float:
    """The draws are in increasing order. The sample counts as one more."""
    return float(1 + len(draws) - np.searchsorted(draws, tied_with(value))) / (1 + len(draws))


def critical_draw(draws: Array, alpha: float) -> float:
    """The draw above which `simulated_pvalue` is at most alpha."""
    return float(draws[-np.count_nonzero(np.arange(1, len(draws) + 1) / (len(draws) + 1) <= alpha)])


def chi_square_tail(limit: ChiSquare, value: float) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(limit.degrees_of_freedom, value / limit.scale)) if limit.degrees_of_freedom else 1.0


def hull_misses_centre(n: int, dimension: int) -> float:
    """Wendel's formula: how often n points from a symmetric law leave its centre outside their hull."""
    from scipy.special import bdtr

    return 1.0 if n <= dimension else max(float(bdtr(max(dimension, 1) - 1, n - 1, 0.5)), math.ulp(0.0))


class MonteCarlo:
    """The law of U under an exact null, simulated once for each n."""

    def __init__(self, statistic: LawStatistic, resamples: int, seed: int) -> None:
        self.statistic, self.resamples, self.seed = statistic, resamples, seed
        self._cache: dict[tuple[int, int], Array] = {}

    def draws(self, n: int, count: int | None = None) -> Array:
        """In increasing order."""
        count = count or self.resamples
        if (found := self._cache.get((n, count))) is None:
            parts = []
            with progress("simulating the null", count) as job:
                for points, tallies in self._samples(n, count, generator(self.seed, "null", n)):
                    parts.append(self.statistic(points, tallies))
                    job.advance(len(parts[-1]))
            found = np.sort(np.concatenate(parts))
            self._cache = dict([*self._cache.items(), ((n, count), found)][-CACHED_SIZES:])
        return found

    def _samples(self, n: int, count: int, rng: np.random.Generator) -> Iterator[tuple[Points, Tallies]]:
        return ((self.statistic.points, tallies) for tallies in draw(self.statistic.weights, n, count, rng))

    @property
    def first_look(self) -> int:
        """The simulations that settle most samples. For a large null these are fewer than all."""
        cells = len(self.statistic.points) if self.statistic.is_kl else self.statistic.rows.size
        if cells <= 5_000:
            return self.resamples
        return max(self.resamples // (10 if cells > 50_000 else 5), min(self.resamples, 999))

    def pvalue(self, value: float, n: int, alpha: float) -> tuple[float, int]:
        """With the number of simulations behind it. Too few near alpha would give each seed a level of its own."""
        for count in (self.first_look, self.resamples):
            pvalue = simulated_pvalue(self.draws(n, count), value)
            if abs(pvalue - alpha) > 4 * math.sqrt(alpha / count):
                break
        return pvalue, count


def deals(pooled: Array, n: int, count: int, rng: np.random.Generator, sparse: bool = True) -> Iterator[Tallies]:
    """`count` ways to draw n of the pooled observations without replacement, as blocks of tallies that grow."""
    method: Literal["count", "marginals"] = "count" if pooled.sum() <= 20 * len(pooled) else "marginals"
    is_even = (pooled == 1).all() and len(pooled) < 6 * min(n, len(pooled) - n)
    ends = np.cumsum(pooled) if sparse and len(pooled) > max(20 * n, 2000) else None
    size = 100
    while count:
        size = min(size, count, max(BLOCK_CELLS // (len(pooled) if ends is None else n), 1))
        if ends is not None:  # a small sample need not pay for every pooled point
            drawn = np.sort([rng.choice(ends[-1], n, replace=False, shuffle=False) for _ in range(size)])
            yield tally(np.searchsorted(ends, drawn, "right"), len(pooled))
        elif is_even:  # distinct points, of which a good share are drawn
            yield random_marks(size, n, len(pooled), rng).astype(float)
        else:
            yield rng.multivariate_hypergeometric(pooled, n, size, method=method)
        count, size = count - size, 2 * size


def mean_shift_pvalue(reference: Array, scores: Array, seen: Array, resamples: int, rng: np.random.Generator) -> float:
    """The permutation p-value for a batch's mean score being above the reference's. `seen` counts each score."""
    if seen.sum() == 1:
        return float(1 + (reference >= scores[0]).sum()) / (1 + len(reference))
    values, codes = np.unique(np.concatenate([reference, scores]), return_inverse=True)
    pooled = np.bincount(codes, np.concatenate([np.ones(len(reference)), seen])).astype(np.int64)
    bar = seen @ scores - 1e-12 * (seen @ abs(scores))
    extreme = sum(int((tallies @ values >= bar).sum()) for tallies in deals(pooled, int(seen.sum()), resamples, rng))
    return (1 + extreme) / (1 + resamples)


def _tells_all_apart(statistic: LawStatistic) -> bool:
    """Whether the features hold every function of the points. Then, without a ridge, all permutations would tie."""
    return not statistic.ridge and 0 < statistic.limit().degrees_of_freedom >= len(statistic.points) - 1


class Permutation:
    """The sample against the reference and the sample together, which every permutation shares.

    This divergence, unlike U, is always finite, so ties at infinity cost no power. For indicators it is the
    G statistic of the two-row table. The features see only the pooled rows, in a random order.
    """

    def __init__(self, pool: Pool, units: Units | None, features: object, ridge: float) -> None:
        """Without `units`, single observations are dealt."""
        self.pool, self.units = pool, units
        pooled = pool.totals if units is None else units.members.sum(axis=0).astype(np.int64)
        self.order = pool.generator("features").permutation(np.flatnonzero(pooled))
        self.pooled, self.total = pooled[self.order], int(pooled.sum())
        own = pool.counts[-1:, self.order] if units is None else self._tallies(units.observed)
        self.n, complete = int(own.sum()), all(law.complete for law in pool.laws)
        law = Distribution(take(pool.points(), self.order), self.pooled / self.total, self.total, False, None, complete)
        self.statistic = LawStatistic(law, features, ridge, "sample")
        if 2 * len(law) > self.total and not isinstance(features, indicators) and _tells_all_apart(self.statistic):
            self.statistic = LawStatistic(law, features, 1.0, "sample")  # bound in a basis that a ridge can measure
            self.statistic.ridge = float(self.statistic.rows.var(axis=0).sum()) / 10
        self.observed = float(self.values(own)[0])

    @cached_property
    def sketch(self) -> BatchSolver | None:
        """Any function of the pooled rows gives an exact p-value, so a few of very many can stand for them."""
        solver = self.statistic.solver
        if not solver.rank or len(solver.rows) <= 3 * (size := max(SKETCH_ROWS, 50 * solver.rank)):
            return None
        whole = Sketch(solver.rows, self.pooled.astype(float))
        few = thin_for_tilt(whole, size, np.zeros(solver.rank), self.pool.generator("sketch"))
        return solver.standing_on(few.rows, few.weights)

    def _tallies(self, marks: Array) -> Array:
        assert self.units is not None
        return (marks @ self.units.members)[:, self.order]

    def values(self, tallies: Array) -> Array:
        """On the scale of χ²."""
        statistic, n = self.statistic, tallies.sum(axis=1)
        if statistic.is_kl:
            masses, rest = statistic.masses(statistic.points), self.pooled - tallies
            return 2 * (n * kl_divergences(tallies, masses) + (self.total - n) * kl_divergences(rest, masses))
        if self.sketch is None:
            return self._scale(n) * statistic(statistic.points, tallies)
        values = self.sketch.solve(means := statistic.means(statistic.points, tallies), centred=True).values
        if (outside := np.isinf(values)).any():  # of the sketch's hull
            values[outside] = statistic.solver.solve(means[outside], centred=True).values
        return self._scale(n) * values

    def _scale(self, n: int | Array) -> Any:
        return 2.0 * n * self.total / (self.total - n)

    def shuffles(self, count: int) -> Iterator[Array]:
        rng = self.pool.generator("permutations")
        if self.units is None:
            return deals(self.pooled, self.n, count, rng, not self.statistic.is_kl)
        return map(self._tallies, self.units.marks(count, rng, len(self.pool.ranks)))

    def pvalue(self, resamples: int, alpha: float) -> tuple[float, int]:
        """Besag and Clifford's sequential p-value, and the number of permutations that it took."""
        statistic, bar = self.statistic, tied_with(self.observed)
        enough = max(ENOUGH, math.ceil(alpha * (resamples + 1)))  # so that stopping never changes the decision
        done = extreme = 0
        with progress("permuting", resamples) as job:
            for tallies in self.shuffles(resamples):
                if statistic.is_kl or self.units is not None:
                    reached = self.values(tallies) >= bar
                else:
                    means = statistic.means(statistic.points, tallies)
                    solver = self.sketch or statistic.solver
                    reached = solver.reaches(means, bar / self._scale(self.n) - NO_GAP, centred=True)
                    if self.sketch is not None and reached.any():
                        reached[reached] = self.values(tallies[np.flatnonzero(reached)]) >= bar
                if extreme + reached.sum() >= enough:
                    done += int(np.flatnonzero(reached)[enough - extreme - 1]) + 1
                    return enough / done, done
                done, extreme = done + len(reached), extreme + int(reached.sum())
                job.advance(len(reached))
        return (extreme + 1) / (done + 1), done
