"""A sample against a null that is stated: a pmf or a moment class."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..model.distributions import Distribution
from ..model.features import indicators
from ..model.points import Alphabet, take
from ..numerics.cloud import uniform
from .calibration import CHI_SQUARE, MonteCarlo, chi_square_tail, hull_misses_centre
from .changes import percent
from .marginals import marginal, one_column
from .order import Order, design_effect
from .pool import Pool
from .result import NullDistribution, Outcome, Tester, UniversalResult, Verdicts
from .statistic import ClassStatistic, LawStatistic
from .tallies import draw, generator

FEWEST_THINNED = 10  # rows, for a dependence that may be chance to be worth testing


def simulation(statistic: LawStatistic | ClassStatistic, resamples: int, alpha: float, seed: int) -> MonteCarlo | None:
    """For a pmf, or a class whose moments leave it one member."""
    if isinstance(statistic, LawStatistic):
        return MonteCarlo(statistic, resamples, seed)
    working = statistic.working
    if working is None or working.loose.any() or working.part.frame.rank != working.size - 1:
        return None
    if (working.members.interval is not None and working.face is None) or alpha * (resamples + 1) < 1:
        return None
    spread = Distribution(take(working.members.points, working.inside), uniform(working.size))
    member = statistic.program(spread).solve().witnesses[0]
    return MonteCarlo(LawStatistic(member, indicators(), 0.0), resamples, seed)


class ExactNull:
    """Nothing can be permuted, so a dependent series is thinned, and groups count for fewer observations."""

    def __init__(self, test: Tester) -> None:
        self.test, self.statistic, self.seed = test, test.statistic, test._seed

    def can_reject(self, pool: Pool, order: Order) -> bool:
        return len(pool.rows[0]) >= FEWEST_THINNED * order.stride

    def outcome(self, pool: Pool, value: float, order: Order | None) -> Outcome:
        sample, n = pool.laws[0], int(pool.totals.sum())
        if order is not None:
            sample = order.thinned(sample)
            found = self._outcome(sample, self.test.value(sample), sample.n or 1)
            return found._replace(calibration=f"{found.calibration}, on {sample.n:,} rows: {order.reason}", order=order)
        if (effective := self._effective(pool)) == n:
            return self._outcome(sample, value, n)
        found = self._outcome(sample, value, effective)
        how = f"{found.calibration.removesuffix(' (approximate)')}, with the groups worth {effective:,} rows"
        return found._replace(calibration=f"{how} (approximate)")

    def _effective(self, pool: Pool) -> int:
        n = int(pool.totals.sum())
        return max(round(n / design_effect(pool, self.test.alpha)), 1) if pool.has_groups else n

    def _outcome(self, sample: Distribution, value: float, n: int) -> Outcome:
        """For a sample that is worth n independent observations."""
        statistic = self.statistic
        if isinstance(statistic, ClassStatistic) and statistic.members is None:
            limit = statistic.limit(sample)
            pvalue = max(chi_square_tail(limit, 2 * n * value), hull_misses_centre(n, int(limit.degrees_of_freedom)))
            return Outcome(pvalue, f"empirical likelihood, {CHI_SQUARE}")
        if self.test.calibration == "chi2" and math.isfinite(value):
            return Outcome(chi_square_tail(statistic.limit(), 2 * n * value), CHI_SQUARE)
        if self.test.monte_carlo is not None:
            pvalue, resamples = self.test.monte_carlo.pvalue(value, n, self.test.alpha)
            return Outcome(pvalue, "Monte Carlo", resamples)
        return Outcome(self.test.betting.pvalue(sample, value, (sample.n or n) / n), "bound over the whole class")

    def null_distribution(self, sample: Distribution, outcome: Outcome) -> NullDistribution:
        sample = sample if outcome.order is None else outcome.order.thinned(sample)
        n, value = self._effective(self.test.pool(sample)), self.test.value(sample)
        limit = self.statistic.limit(sample)
        if self.test.monte_carlo is not None:
            simulated = self.test.monte_carlo.draws(n, outcome.resamples or self.test.monte_carlo.first_look)
            return NullDistribution(2 * n * simulated, 2 * n * value, *limit, "simulated null")
        draws = [np.zeros(0)]
        if math.isfinite(value):
            worst = self.statistic.program(sample).solve().witnesses[0]
            alphabet = Alphabet(worst.points)
            blocks = draw(np.bincount(alphabet.codes, worst.weights), n, 299, generator(self.seed, "worst case", n))
            draws = [self.statistic(alphabet.symbols, tallies) for tallies in blocks]
        return NullDistribution(2 * n * np.concatenate(draws), 2 * n * value, *limit, "worst-case member")

    def verdicts(self, result: UniversalResult) -> Verdicts:
        """Each column against what the null says of it alone, with Bonferroni's adjustment."""
        test, sample = self.test, result.sample
        if (width := sample.points.size // len(sample)) == 1:
            return Verdicts(np.array([result.pvalue]), np.array([result.reject]), [self._what(result) * result.reject])
        pvalues, what = np.ones(width), [""] * width
        for column in range(width):
            if (null := marginal(test.null, sample, column)) is not None:
                alone = type(test)(null, None, max(test.alpha / width, 1e-5), self.seed, independent=test.independent)
                found = alone.test(replace(sample, points=one_column(sample.points, column)))
                pvalues[column] = min(max(width * found.pvalue, result.pvalue), 1.0)
                what[column] = found.columns["what"].iloc[0]
        changed = (pvalues <= test.alpha) & result.reject
        return Verdicts(pvalues, changed, [text * bool(flag) for text, flag in zip(what, changed, strict=True)])

    def _what(self, result: UniversalResult) -> str:
        if result.forbidden or not result.reject or result.shifts.empty:
            return "values that the null forbids"
        name, (before, after, _) = result.shifts.index[0], result.shifts.iloc[0]
        if isinstance(self.statistic, LawStatistic) and self.statistic.is_kl:
            return (
                f"shares, most of all that of {name.removeprefix('z = ')[:60]}, {percent(before)} -> {percent(after)}"
            )
        return f"level (mean of {name[:60]} {before:.4g} -> {after:.4g})"
