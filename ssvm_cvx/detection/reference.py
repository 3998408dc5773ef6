"""A sample against a reference: which units are permuted, and what ranks the permutations."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ..model.distributions import Distribution
from ..model.features import indicators
from ..numerics import serial
from .admission import check_rows_recur
from .calibration import CHI_SQUARE, Permutation, chi_square_tail
from .changes import Change
from .evidence import Evidence, Findings
from .order import Order
from .pool import Pool
from .result import NullDistribution, Outcome, Tester, UniversalResult, Verdicts
from .statistic import ChiSquare
from .units import Units, blocks, independent_rows, whole_groups


class Comparison:
    """With no `order` and no groups, the rows are taken as independent."""

    def __init__(self, pool: Pool, order: Order | None, resamples: int, alpha: float) -> None:
        self.pool, self.resamples, self.alpha = pool, resamples, alpha
        self.together: Units | None = None  # set if rows must stay together
        self.how = "permutation"
        if pool.has_groups:
            self.together = whole_groups(pool)
            self.how += f" of {len(self.together):,} groups"
        elif order is not None and order.alone is not None:
            # Blocks of the two sides would differ in variance, which a permutation cannot allow for.
            laws: list[Distribution] = list(pool.laws)
            laws[order.alone] = kept = order.thinned(laws[order.alone])
            self.pool = Pool(laws, pool.seed)
            self.how += f", with {kept.n:,} rows of the {('reference', 'sample')[order.alone]}: {order.reason}"
        elif order is not None:
            length, gap = serial.block_length(order.reach, int(pool.totals.sum()), order.width)
            self.together = blocks(pool, length, gap, order.period)
            self.how += f" of {len(self.together):,} blocks of {self.together.sizes[0]:,.0f} rows: {order.reason}"
        if self.together is not None and self.together.least_pvalue > alpha:
            self.how += "; these are too few to reject at this alpha, whatever changed"

    @cached_property
    def units(self) -> Units:
        return independent_rows(self.pool, self.resamples) if self.together is None else self.together

    def findings(self) -> Findings:
        return Evidence(self.pool, self.units).findings(self.resamples, self.alpha)

    def permutation(self, features: object, ridge: float) -> Permutation:
        return Permutation(self.pool, self.together, features, ridge)


class ReferenceNull:
    """P-values, null distributions and verdicts on columns, for a null that is known through a sample."""

    def __init__(self, test: Tester) -> None:
        self.test = test

    def _comparison(self, pool: Pool, order: Order | None) -> Comparison:
        return Comparison(pool, order, self.test.resamples, self.test.alpha)

    def can_reject(self, pool: Pool, order: Order) -> bool:
        return self._comparison(pool, order).units.least_pvalue <= self.test.alpha / 10

    def outcome(self, pool: Pool, value: float, order: Order | None) -> Outcome:
        test, features = self.test, self.test.pooled_features(pool.laws[1])
        if isinstance(features, indicators):
            check_rows_recur(pool)
        if test.calibration == "chi2" and math.isfinite(value) and order is None and not pool.has_groups:
            m, n = map(int, pool.counts.sum(axis=1))
            return Outcome(chi_square_tail(test.statistic.limit(), 2 * value * n * m / (n + m)), CHI_SQUARE)
        comparison = self._comparison(pool, order)
        if features is None:
            findings = comparison.findings()
            return Outcome(findings.pvalue, comparison.how, len(findings.evidence) - 1, order, findings)
        pvalue, resamples = comparison.permutation(features, test.ridge).pvalue(test.resamples, test.alpha)
        return Outcome(pvalue, comparison.how, resamples, order)

    def null_distribution(self, sample: Distribution, outcome: Outcome) -> NullDistribution:
        test, features = self.test, self.test.pooled_features(sample)
        if features is None:
            evidence = (outcome.findings or self._comparison(test.pool(sample), outcome.order).findings()).evidence
            name = "evidence of change: log₁₀ of the small tests' mean 1/p"
            return NullDistribution(evidence[1:], float(evidence[0]), 0, 1.0, "permutations", name)
        comparison = self._comparison(test.pool(sample), outcome.order)
        permutation = comparison.permutation(features, test.ridge)
        draws = np.concatenate([permutation.values(part) for part in permutation.shuffles(min(test.resamples, 499))])
        limit = permutation.statistic.limit() if comparison.together is None else ChiSquare(0)
        name = "divergence from the pooled rows, on the χ² scale"
        return NullDistribution(draws, permutation.observed, *limit, "permutations", name)

    def verdicts(self, result: UniversalResult) -> Verdicts:
        """The columns are judged by the default test's blocks, whatever features raised the alarm."""
        comparison = self._comparison(self.test.pool(result.sample), result.outcome.order)
        findings = result.outcome.findings or comparison.findings()
        pvalues = np.maximum(findings.columns if len(findings.columns) > 1 else np.zeros(1), result.pvalue)
        changed, what = (pvalues <= result.alpha) & result.reject, [""] * len(pvalues)
        for column in map(int, np.flatnonzero(changed)):
            what[column] = Change(comparison.pool, comparison.units, column).describe(findings.aspects[column])
        return Verdicts(pvalues, changed, what)
