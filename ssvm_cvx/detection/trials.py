"""A test, run on the samples that one law can produce."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np

from ..errors import InputError, SolveError
from ..model.distributions import Distribution
from ..model.points import Alphabet, take
from ..numerics.cloud import Cloud
from ..numerics.floats import Array, log_mgf
from ..quantities.exponent import error_exponent
from ..quantities.robust_exponent import robust_exponent
from ..results.hyperplane import Hyperplane
from ..solvers.batches import BatchSolver
from .calibration import tied_with
from .proposals import Weighted, from_any_law, from_any_tilt, from_law
from .statistic import LawStatistic, PooledStatistic, uses
from .tallies import Tallies, sample_of
from .universal import UniversalTest


class Trial(ABC):
    weights: Array  # the law, on the symbols that the tallies count
    draws = 20_000
    max_types = 300_000

    def plain(self, n: int, draws: int, rng: np.random.Generator) -> Weighted:
        return from_law(self.weights, self.weights, n, draws, rng)

    @abstractmethod
    def scores(self, tallies: Tallies, n: int) -> Array:
        """The test's statistic for each sample. H₁ is decided strictly above the threshold."""

    @abstractmethod
    def threshold(self, n: int) -> float: ...

    @abstractmethod
    def can_win(self, is_null: bool) -> bool:
        """Whether an endless sample from this law could be decided rightly."""

    @abstractmethod
    def towards(self, rejection: bool, n: int, draws: int, rng: np.random.Generator) -> Weighted | None:
        """Samples among which a rare rejection, or a rare acceptance, is common. None if we know of none."""


class HyperplaneTrial(Trial):
    """Eq. 3. Only the law of h(Z) matters, so points with equal values are one symbol."""

    def __init__(self, hyperplane: Hyperplane, law: Distribution) -> None:
        values, rounding = hyperplane._evaluate(law.support)
        self.values, first, codes = np.unique(values, return_index=True, return_inverse=True)
        self.rounding, self.weights = rounding[first], np.bincount(codes, law.weights[law.weights > 0])
        self.finite = np.isfinite(self.values)

    def scores(self, tallies: Tallies, n: int) -> Array:
        sums = tallies @ np.where(self.finite, self.values, 0.0)
        means = np.where(abs(sums) <= 4 * (tallies @ self.rounding), 0.0, sums / n)
        means[uses(tallies, self.values == -np.inf)] = -np.inf
        means[uses(tallies, self.values == np.inf)] = np.inf
        return means

    def threshold(self, n: int) -> float:
        return 0.0

    def can_win(self, is_null: bool) -> bool:
        return bool(self.scores(self.weights[None], 1)[0] > 0) != is_null

    def towards(self, rejection: bool, n: int, draws: int, rng: np.random.Generator) -> Weighted | None:
        """The tilt whose mean lies on the hyperplane. For an optimal hyperplane, this is the witness."""
        proposal, deciding = np.zeros(len(self.weights)), self.values == (np.inf if rejection else -np.inf)
        if self.finite.any():
            cloud = Cloud(self.values[self.finite, None], self.weights[self.finite] / self.weights[self.finite].sum())
            slope = BatchSolver(cloud).solve(np.zeros((1, 1))).coefs[0]
            proposal[self.finite] = cloud.tilted_weights(np.maximum(slope, 0.0) if rejection else np.minimum(slope, 0))
        return _either_way(self.weights, proposal if proposal.any() else self.weights, deciding, n, draws, rng)


class UniversalTrial(Trial):
    def __init__(self, test: UniversalTest, law: Distribution, name: str) -> None:
        self.test, layout = test, test.statistic.layout
        alphabet = Alphabet(law.support if layout is None else layout.conform(law.support, name))
        self.points, self.weights = alphabet.symbols, np.bincount(alphabet.codes, law.weights[law.weights > 0])
        self.impossible = test.impossible(self.points)
        if not test.has_critical_value or isinstance(test.statistic, PooledStatistic):
            self.draws, self.max_types = 500, 2_000  # every sample is a separate test
        elif not isinstance(test.statistic, LawStatistic):
            self.draws, self.max_types = 4_000, 10_000

    def scores(self, tallies: Tallies, n: int) -> Array:
        """U, or minus the p-value where the decision rests on more than U."""
        if self.test.has_critical_value:
            values = self.test.statistic(self.points, tallies)
            return np.where(uses(tallies, self.impossible), np.inf, tied_with(values))
        results = (
            self.test.run(sample_of(self.points, tallies, row), independent=True) for row in range(tallies.shape[0])
        )
        return -np.array([result.pvalue for result in results])

    def threshold(self, n: int) -> float:
        level = self.test.critical_value(n)
        return math.nextafter(-self.test.alpha, -1.0) if level is None else level

    def can_win(self, is_null: bool) -> bool:
        value = math.inf if self.impossible.any() else self.test.statistic(self.points, self.weights[None])[0]
        if self.test.eta is None:
            return is_null or value > 1e-12
        return bool(value > self.test.eta) != is_null

    def towards(self, rejection: bool, n: int, draws: int, rng: np.random.Generator) -> Weighted | None:
        level, statistic = self.test.critical_value(n), self.test.statistic
        if level is None:
            return None
        if rejection and self.impossible.any():
            return _either_way(self.weights, self.weights, self.impossible, n, draws, rng)
        if rejection:

            def rejects(tallies: Tallies) -> Array:
                return self.scores(tallies, n) > level

            if (rows := statistic.directions(self.points)) is None:
                return from_any_law(self.weights, rejects, n, draws, rng)
            return from_any_tilt(self.weights, rows, rejects, n, draws, rng)
        witness = self._witness(level)
        return None if witness is None else from_law(self.weights, witness, n, draws, rng)

    def _witness(self, level: float) -> Array | None:
        """The samples that pass are a convex set: tilt the law along the best hyperplane until it gets there."""
        statistic, allowed = self.test.statistic, ~self.impossible
        if not allowed.any():
            return None
        points, weights = take(self.points, allowed), self.weights[allowed] / self.weights[allowed].sum()
        law = Distribution(points, weights)
        try:
            if isinstance(statistic, LawStatistic):
                program = error_exponent(statistic.law, law, statistic.stated, level, statistic.ridge)
            else:
                program = robust_exponent(statistic.moment_class, law, level)
            plane = program.solve().hyperplane
        except (InputError, SolveError):
            return None
        assert plane is not None
        scores = np.nan_to_num(plane(points), posinf=1e3, neginf=-1e3)
        slopes = np.append(0.0, np.geomspace(1e-3, 30, 200)) / (
            np.sqrt(np.cov(scores, aweights=weights, ddof=0)) or 1.0
        )
        laws = log_mgf(-slopes[:, None] * scores, weights, np.log(weights))[1]
        values = statistic(points, laws)
        witness = np.zeros(len(allowed))
        witness[allowed] = laws[np.argmax(values <= max(level, values.min()))] + 1e-9 * weights
        return witness / witness.sum()


def _either_way(
    weights: Array, proposal: Array, deciding: Array, n: int, draws: int, rng: np.random.Generator
) -> Weighted:
    """A point that decides the test by itself is a second way to the event, so it gets a proposal of its own."""
    for tallies, logs in from_law(weights, proposal, n, draws, rng):
        yield tallies, np.where(uses(tallies, deciding), -np.inf, logs)
    if deciding.any():
        boosted = np.where(deciding, weights * max(1 / (n * weights[deciding].sum()), 1.0), weights)
        for tallies, logs in from_law(weights, boosted / boosted.sum(), n, draws, rng):
            yield tallies, np.where(uses(tallies, deciding), logs, -np.inf)
