"""A test, run on the samples that one law can produce."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from ..errors import InputError, SolveError
from ..model.distributions import Distribution
from ..model.points import Alphabet, take
from ..numerics.floats import Array, log_mgf
from ..numerics.ties import surplus, tallied_sums
from ..quantities.exponent import error_exponent
from ..quantities.robust_exponent import robust_exponent
from ..results.hyperplane import Hyperplane
from . import lines
from .calibration import least_above, tied_with
from .proposals import Weighted, count_types, every_type, from_any_law, from_any_tilt, from_law
from .rare_sums import Tilt, rare_sums
from .statistic import LawStatistic, PooledStatistic, uses
from .sums import draw_sums, work_per_sum
from .tallies import BLOCK_CELLS, Tallies, sample_of
from .universal import UniversalTest

MAX_TYPE_CELLS = 20_000_000
MAX_LINES = 20_000  # beyond what could be listed in full: then a simulation is quicker
RARE = 1 / 50  # plain draws measure a smaller chance poorly
NO_DIVERGENCE = 1e-12
WHOLE_TEST_CELLS = 500_000  # the least work that a test takes, when it is run in full

Outcomes = Iterator[tuple[Array, Array]]  # blocks of scores, with log weights that sum to an event's probability


class Trial(ABC):
    weights: Array  # the law, on the symbols that the tallies count
    draws = 20_000
    max_types = 300_000
    batch = BLOCK_CELLS  # the samples that are scored between two looks at the clock
    decisions_only = True  # a score need only be on the right side of the threshold
    passes = 2  # through the draws: plain, and towards a rare event

    def can_list(self, n: int) -> bool:
        return count_types(n, len(self.weights)) <= min(self.max_types, MAX_TYPE_CELLS // len(self.weights))

    def listed(self, n: int) -> Outcomes:
        return self.scored(every_type(self.weights, n), n)

    def plain(self, n: int, draws: int, rng: np.random.Generator) -> Outcomes:
        return self.scored(from_law(self.weights, self.weights, n, draws, rng), n)

    def scored(self, blocks: Weighted, n: int) -> Outcomes:
        for tallies, logs in blocks:
            for start in range(0, len(logs), self.batch):
                part = tallies if len(logs) <= self.batch else tallies[start : start + self.batch]
                yield self.scores(part, n), logs[start : start + self.batch]

    def work_by_lines(self, n: int) -> float:
        """In cells. It is infinite unless `by_lines` is the best way to an exact rate."""
        return math.inf

    def by_lines(self, rejection: bool, n: int) -> float:
        raise NotImplementedError

    def check_size(self, n: int, draws: int) -> None:  # noqa: B027
        """Refuse a simulation that is past a limit of its own."""

    def is_rare(self, rejection: bool, n: int) -> bool:
        """Whether the event is sure to be rare, and `towards` to find it."""
        return False

    @abstractmethod
    def work(self, n: int) -> float:
        """In cells, to draw and score one sample."""

    @abstractmethod
    def scores(self, tallies: Tallies, n: int) -> Array:
        """The test's statistic for each sample. H₁ is decided strictly above the threshold."""

    @abstractmethod
    def threshold(self, n: int) -> float: ...

    @abstractmethod
    def least_size(self, is_null: bool) -> float:
        """Roughly, the n from which samples of this law are mostly decided rightly. It is infinite if there is none."""

    @abstractmethod
    def towards(self, rejection: bool, n: int, draws: int, rng: np.random.Generator) -> Outcomes | None:
        """Samples among which a rare rejection, or a rare acceptance, is common. None if we know of none."""


def size_for_mean(values: Array, weights: Array, mean: float, is_null: bool) -> float:
    """The n at which a mean is one standard error from zero, if it is on the right side."""
    if (mean > 0) == is_null:
        return math.inf
    with np.errstate(over="ignore"):
        return min(float(weights @ (values / mean - 1) ** 2), 1e300) if 0 < abs(mean) < math.inf else 0.0


def size_for_divergence(value: float, eta: float | None, is_null: bool) -> float:
    """The same for a statistic whose limit is this value. With no eta, the test is calibrated."""
    if eta is None:
        if is_null:
            return 0.0
        return 0.5 / value if value > NO_DIVERGENCE else math.inf
    if (value > eta) == is_null:
        return math.inf
    return 0.5 / ((math.sqrt(value) - math.sqrt(eta)) ** 2 or math.inf)


def _decided(weights: Array, rejecting: Array, accepting: Array, rejection: bool, n: int) -> tuple[float, float]:
    """The chance that single points decide for the event, and the log of the chance that none decides either way."""
    with np.errstate(divide="ignore"):
        some, either = (n * np.log1p(-min(weights[mask].sum(), 1.0)) for mask in (rejecting, rejecting | accepting))
    if rejection:
        return -math.expm1(some), either
    return -math.exp(some) * math.expm1(either - some) if some > -math.inf else 0.0, either


class HyperplaneTrial(Trial):
    """Eq. 3. Only the law of h(Z) matters, so points with equal values are one symbol."""

    def __init__(self, hyperplane: Hyperplane, law: Distribution) -> None:
        values, rounding = hyperplane._evaluate(law.support)
        self.values, first, codes = np.unique(values, return_index=True, return_inverse=True)
        self.rounding, self.weights = rounding[first], np.bincount(codes, law.weights[law.weights > 0])
        finite = np.isfinite(self.values)
        # The law, given that no point decides the test by itself.
        self.finite = self.values[finite], self.rounding[finite], self.weights[finite] / self.weights[finite].sum()

    def scores(self, tallies: Tallies, n: int) -> Array:
        return tallied_sums(tallies, self.values, self.rounding) / n

    def threshold(self, n: int) -> float:
        return 0.0

    def work(self, n: int) -> float:
        return work_per_sum(len(self.values), n)

    def least_size(self, is_null: bool) -> float:
        return size_for_mean(self.values, self.weights, self.scores(self.weights[None], 1)[0], is_null)

    def _decided(self, rejection: bool, n: int) -> tuple[float, float]:
        return _decided(self.weights, self.values == np.inf, self.values == -np.inf, rejection, n)

    def work_by_lines(self, n: int) -> float:
        if (symbols := len(self.finite[0])) < 2 or not self.max_types:
            return math.inf
        count = count_types(n, symbols - 1)
        is_best = count <= min(MAX_LINES, MAX_TYPE_CELLS // symbols) or self.can_list(n)
        return count * (symbols + 50) if is_best else math.inf

    def by_lines(self, rejection: bool, n: int) -> float:
        (values, rounding, weights), (sure, rest) = self.finite, self._decided(rejection, n)
        values = surplus(values, rounding)
        least, *between, greatest = np.argsort(values)
        order = [*between, least, greatest]  # so that no line is nearly level
        accepted = partial(lines.under_plane, values[order])
        return sure + math.exp(rest) * lines.chance(weights[order], n, accepted, rejection)

    def plain(self, n: int, draws: int, rng: np.random.Generator) -> Outcomes:
        chances = np.cumsum([self._decided(rejection, n)[0] for rejection in (True, False)])
        for sums in draw_sums(*self.finite, n, draws, rng) if len(self.finite[0]) else [np.zeros(draws)]:
            kinds = np.searchsorted(chances, rng.random(len(sums)), side="right")
            yield np.choose(kinds, [np.inf, -np.inf, sums / n]), np.full(len(sums), -math.log(draws))

    @cached_property
    def _tilt(self) -> Tilt:
        values, _, weights = self.finite
        return Tilt.to_zero(values, weights)

    def is_rare(self, rejection: bool, n: int) -> bool:
        """By Chernoff's bound."""
        if not len(values := self.finite[0]) or not values[0] < 0 < values[-1] or (self._tilt.slope > 0) != rejection:
            return False
        return self._decided(rejection, n)[0] + math.exp(n * min(self._tilt.log_mgf, 0.0)) < RARE

    def towards(self, rejection: bool, n: int, draws: int, rng: np.random.Generator) -> Outcomes:
        sure, rest = self._decided(rejection, n)
        if sure:
            yield np.full(draws, np.inf if rejection else -np.inf), np.full(draws, math.log(sure) - math.log(draws))
        if len(self.finite[0]):
            for sums, log_ratios in rare_sums(self.finite, self._tilt, rejection, n, draws, rng):
                yield sums / n, rest - log_ratios - math.log(draws)


class UniversalTrial(Trial):
    def __init__(self, test: UniversalTest, law: Distribution, name: str) -> None:
        self.test, layout = test, test.statistic.layout
        alphabet = Alphabet(law.support if layout is None else layout.conform(law.support, name))
        self.points, self.weights = alphabet.symbols, np.bincount(alphabet.codes, law.weights[law.weights > 0])
        self.impossible = test.impossible(self.points)
        self.runs_whole_tests = not test.has_critical_value or isinstance(test.statistic, PooledStatistic)
        if self.runs_whole_tests:
            self.draws, self.max_types, self.batch = 500, 2_000, 1
            self.passes = 2 if test.has_critical_value else 1
        elif not isinstance(test.statistic, LawStatistic):
            self.draws, self.max_types, self.batch = 4_000, 10_000, 500
        elif not test.statistic.is_kl:
            self.batch = 32 * BLOCK_CELLS // test.statistic.rows.size + 2

    def work(self, n: int) -> float:
        statistic, seen = self.test.statistic, min(n, len(self.weights))
        if not isinstance(statistic, LawStatistic):
            return 50 * seen + (WHOLE_TEST_CELLS if self.runs_whole_tests else 0)
        if self.runs_whole_tests:
            return WHOLE_TEST_CELLS + 100 * (seen + len(statistic.points))
        return 5 * seen + (0 if statistic.is_kl else 100 + 2 * statistic.rows.size)

    @cached_property
    def _possible(self) -> Array:
        """The symbols that lines run through. There are none unless U is convex, and finite on their mixtures."""
        possible = np.flatnonzero(~self.impossible)
        if self.runs_whole_tests or len(possible) < 2:
            return possible[:0]
        corners = np.eye(len(self.weights), dtype=int)[possible]
        return possible if np.isfinite(self.test.statistic(self.points, corners)).all() else possible[:0]

    def work_by_lines(self, n: int) -> float:
        if not self.max_types or (symbols := np.count_nonzero(~self.impossible)) < 2:
            return math.inf
        looks = count_types(n, int(symbols) - 1) * 3 * math.log2(n + 1)
        is_best = looks <= self.max_types and 3 * looks + self.max_types / 100 < count_types(n, len(self.weights))
        return looks * self.work(n) if is_best and len(self._possible) else math.inf

    def by_lines(self, rejection: bool, n: int) -> float:
        points, weights = take(self.points, self._possible), self.weights[self._possible]
        statistic = self.test.statistic.at(points)
        accepted = partial(lines.under_level, lambda tallies: tied_with(statistic(tallies)), self.threshold(n))
        sure, rest = _decided(self.weights, self.impossible, self.impossible, rejection, n)
        return sure + math.exp(rest) * lines.chance(weights / weights.sum(), n, accepted, rejection)

    def scores(self, tallies: Tallies, n: int) -> Array:
        """U, or minus the p-value where the decision rests on more than U."""
        statistic = self.test.statistic
        if self.test.has_critical_value:
            is_plain = self.decisions_only and not self.impossible.any() and (level := self.threshold(n)) < math.inf
            if is_plain and type(statistic) is LawStatistic and not statistic.is_kl:
                means = statistic.means(self.points, tallies)
                return np.where(statistic.solver.reaches(means, least_above(level), centred=True), np.inf, -np.inf)
            values = statistic(self.points, tallies)
            return np.where(uses(tallies, self.impossible), np.inf, tied_with(values))
        results = (
            self.test.run(sample_of(self.points, tallies, row), independent=True) for row in range(tallies.shape[0])
        )
        return -np.array([result.pvalue for result in results])

    def threshold(self, n: int) -> float:
        level = self.test.critical_value(n)
        return math.nextafter(-self.test.alpha, -1.0) if level is None else level

    def least_size(self, is_null: bool) -> float:
        if is_null and self.test.eta is None:
            return 0.0
        value = math.inf if self.impossible.any() else self.test.statistic(self.points, self.weights[None])[0]
        return size_for_divergence(value, self.test.eta, is_null)

    def towards(self, rejection: bool, n: int, draws: int, rng: np.random.Generator) -> Outcomes | None:
        blocks = self._proposal(rejection, n, draws, rng)
        return None if blocks is None else self.scored(blocks, n)

    def _proposal(self, rejection: bool, n: int, draws: int, rng: np.random.Generator) -> Weighted | None:
        level, statistic = self.test.critical_value(n), self.test.statistic
        if level is None:
            return None
        if rejection and self.impossible.any():
            return _either_way(self.weights, self.impossible, n, draws, rng)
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
        spread = np.sqrt(np.cov(scores, aweights=weights, ddof=0)) or 1.0
        slopes = np.append(0.0, np.geomspace(1e-3, 30, 200)) / spread
        laws = log_mgf(-slopes[:, None] * scores, weights, np.log(weights))[1]
        values = statistic(points, laws)
        witness = np.zeros(len(allowed))
        witness[allowed] = laws[np.argmax(values <= max(level, values.min()))] + 1e-9 * weights
        return witness / witness.sum()


def _either_way(weights: Array, deciding: Array, n: int, draws: int, rng: np.random.Generator) -> Weighted:
    """A point that decides the test by itself is a second way to the event, so it gets a proposal of its own."""
    for tallies, logs in from_law(weights, weights, n, draws, rng):
        yield tallies, np.where(uses(tallies, deciding), -np.inf, logs)
    boosted = np.where(deciding, weights * max(1 / (n * weights[deciding].sum()), 1.0), weights)
    for tallies, logs in from_law(weights, boosted / boosted.sum(), n, draws, rng):
        yield tallies, np.where(uses(tallies, deciding), logs, -np.inf)
