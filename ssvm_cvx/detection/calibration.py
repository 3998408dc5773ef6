"""P-values for a null that is one law: exact, or known through a sample."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.distributions import Distribution
from ..model.features import indicators
from ..model.points import Alphabet, join, take
from ..numerics.floats import Array
from ..numerics.progress import progress
from .default_features import DefaultFeatures
from .statistic import ChiSquare, LawStatistic, kl_divergences
from .tallies import BLOCK_CELLS, draw, generator, repeats

MAX_POOLED = 10**9 - 1  # NumPy's limit on hypergeometric draws
CACHED_SIZES = 64
ENOUGH = 50  # permutations at least as extreme as the sample: then p is known to about 14%


def tied_with(value: Any) -> Any:
    """The least number that counts as equal to a statistic, given rounding."""
    return value * (1 - 1e-9) - 1e-15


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
        self._cache: dict[int, Array] = {}

    def draws(self, n: int) -> Array:
        """In increasing order."""
        if (found := self._cache.get(n)) is None:
            statistic, parts = self.statistic, []
            with progress("simulating the null", self.resamples) as job:
                for tallies in draw(statistic.weights, n, self.resamples, generator(self.seed, "null", n)):
                    parts.append(statistic(statistic.points, tallies))
                    job.advance(len(parts[-1]))
            found = np.sort(np.concatenate(parts))
            self._cache = dict([*self._cache.items(), (n, found)][-CACHED_SIZES:])
        return found

    def pvalues(self, values: Any, n: int) -> Any:
        return (1 + self.resamples - np.searchsorted(self.draws(n), tied_with(values))) / (1 + self.resamples)


def deals(pooled: Array, n: int, count: int, rng: np.random.Generator) -> Iterator[Array]:
    """`count` ways to draw n of the pooled observations without replacement, as blocks of tallies that grow."""
    method: Any = "count" if pooled.sum() <= 20 * len(pooled) else "marginals"
    size = 100
    while count:
        size = min(size, count, max(BLOCK_CELLS // len(pooled), 1))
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

    def __init__(self, null: Distribution, sample: Distribution, features: Any, ridge: float, seed: int) -> None:
        own, other = repeats(sample, "sample"), repeats(null, "null")
        self.n, self.total, self.seed = int(own.sum()), int(own.sum() + other.sum()), seed
        if self.total > MAX_POOLED:
            raise InputError(
                f"null and sample hold {self.total:,} observations, and permutation is limited to {MAX_POOLED:,}: "
                "state so large a reference as a pmf(), or use calibration='chi2'."
            )
        rng = generator(seed, "features", self.n)
        points = join([null.support, sample.support])
        pooled, own = np.concatenate([other, own]), np.concatenate([0 * other, own])
        listed = null.on_alphabet or sample.on_alphabet
        # Rows that stand for several observations would otherwise show which side they came from.
        if listed or pooled.max() > 1 or isinstance(features, indicators):
            alphabet = Alphabet(points)
            points = alphabet.symbols
            pooled, own = (np.bincount(alphabet.codes, seen).astype(np.int64) for seen in (pooled, own))
        order = rng.permutation(len(pooled))
        self.pooled, self.own = pooled[order], own[order]
        law = Distribution(take(points, order), self.pooled / self.total, self.total, on_alphabet=False)
        features = DefaultFeatures(law, rng) if features is None else features
        self.statistic = LawStatistic(law, features, ridge, "sample")
        if 2 * len(law) > self.total and not isinstance(features, indicators) and _tells_all_apart(self.statistic):
            self.statistic = LawStatistic(law, features, 1.0, "sample")  # bound in a basis that a ridge can measure
            self.statistic.ridge = float(self.statistic.rows.var(axis=0).sum()) / 10
        self.observed = float(self.values(self.own[None])[0])

    def values(self, tallies: Array) -> Array:
        """On the scale of χ²."""
        statistic, rest = self.statistic, self.total - self.n
        if statistic.is_kl:
            masses = statistic.masses(statistic.points)
            return 2 * (self.n * kl_divergences(tallies, masses) + rest * kl_divergences(self.pooled - tallies, masses))
        return self._scale * statistic(statistic.points, tallies)

    @property
    def _scale(self) -> float:
        return 2 * self.n * self.total / (self.total - self.n)

    def shuffles(self, count: int) -> Iterator[Array]:
        return deals(self.pooled, self.n, count, generator(self.seed, "permutations", self.n))

    def pvalue(self, resamples: int, alpha: float) -> tuple[float, int]:
        """Besag and Clifford's sequential p-value, and the number of permutations that it took."""
        statistic, bar = self.statistic, tied_with(self.observed)
        enough = max(ENOUGH, math.ceil(alpha * (resamples + 1)))  # so that stopping never changes the decision
        done = extreme = 0
        with progress("permuting", resamples) as job:
            for tallies in self.shuffles(resamples):
                if statistic.is_kl:
                    reached = self.values(tallies) >= bar
                else:
                    means = statistic.means(statistic.points, tallies)
                    reached = statistic.solver.reaches(means, bar / self._scale - 1e-14, centred=True)
                if extreme + reached.sum() >= enough:
                    done += int(np.flatnonzero(reached)[enough - extreme - 1]) + 1
                    return enough / done, done
                done, extreme = done + len(reached), extreme + int(reached.sum())
                job.advance(len(reached))
        return (extreme + 1) / (done + 1), done
