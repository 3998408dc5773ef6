"""Default p-values keep the false-alarm rate, agree with exact tests, and have power."""

import math

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer, load_digits

import ssvm_cvx as sv
from ssvm_cvx.detection.betting import _saddlepoint, gaffke
from ssvm_cvx.features import kernel, linear, polynomial

UNIT = sv.Interval(0, 1)


def assert_level(pvalues):
    """Within three standard errors at 5%; and at 50%, where few trials say more, neither liberal nor powerless."""
    pvalues = np.array(pvalues)
    assert (pvalues <= 0.05).mean() <= 0.05 + 3 * math.sqrt(0.05 * 0.95 / len(pvalues))
    assert (pvalues <= 0.5).mean() == pytest.approx(0.5, abs=1.5 / math.sqrt(len(pvalues)))


def test_zipf():
    zipf = 1 / np.arange(1, 1001)
    zipf /= zipf.sum()
    test = sv.UniversalTest(sv.pmf(zipf), random_state=0)
    assert_level([test.test(batch).pvalue for batch in np.random.default_rng(0).choice(1000, (600, 100), p=zipf)])


@pytest.mark.parametrize(
    ("load", "m", "n", "trials"), [(load_digits, 600, 100, 60), (load_breast_cancer, 225, 50, 150)]
)
def test_real_rows(load, m, n, trials):
    rows, rng = load().data, np.random.default_rng(1)
    splits = [np.split(rng.permutation(rows)[: m + n], [m]) for _ in range(trials)]
    assert_level([sv.UniversalTest(sv.samples(a), random_state=rng).test(b).pvalue for a, b in splits])


@pytest.mark.parametrize("features", [kernel(), kernel(landmarks=4), polynomial(3)])
def test_features_that_often_make_u_infinite(features):
    rng = np.random.default_rng(2)

    def pvalue(shift):
        test = sv.UniversalTest(sv.samples(rng.normal(size=(20, 2))), features, random_state=rng, resamples=39)
        return test.test(rng.normal(shift, 1, (10, 2))).pvalue

    assert_level([pvalue(0) for _ in range(50)])
    assert pvalue(4) <= 0.05


def test_new_digits_are_found():
    (images, digits), rng = load_digits(return_X_y=True), np.random.default_rng(3)
    found = 0
    for _ in range(25):
        usual, eights = rng.permutation(images[digits != 8]), rng.permutation(images[digits == 8])
        test = sv.UniversalTest(sv.samples(usual[:800]), random_state=rng)
        found += test.test(np.vstack([usual[800:880], eights[:20]])).reject
    assert found >= 18


def test_monte_carlo_counts_ties_as_the_binomial_test_does():
    result = sv.UniversalTest(sv.pmf([0.5, 0.5]), linear(), random_state=0).test(sv.counts([14, 6]))
    assert result.pvalue == pytest.approx(stats.binomtest(6, 20).pvalue, abs=0.01)


def test_an_estimated_null_is_not_taken_for_exact():
    result = sv.UniversalTest(sv.counts([6, 4]), random_state=0).test(sv.counts([400, 600]))
    assert not result.reject and 0.15 < result.pvalue < 0.45
    assert result.resamples < 999  # it stopped early


def test_permutation_matches_fishers_exact_test():
    result = sv.UniversalTest(sv.counts([15, 5]), alpha=0.1, random_state=0, resamples=9999).test(sv.counts([8, 12]))
    assert result.pvalue == pytest.approx(stats.fisher_exact([[15, 5], [8, 12]]).pvalue, abs=0.008)


def test_a_bound_on_a_mean_gives_the_binomial_test_at_the_ends():
    test = sv.UniversalTest(sv.MomentClass(linear(), upper=[0.3], support=UNIT))
    for ones in (35, 45, 90):
        assert test.test(sv.counts([100 - ones, ones])).pvalue == pytest.approx(stats.binom.sf(ones - 1, 100, 0.3))


def test_gaffkes_probability():
    rng = np.random.default_rng(4)
    gains, seen = rng.uniform(-1, 1.6, 12), rng.integers(1, 4, 12)
    simulated = (rng.gamma(seen, size=(200_000, 12)) @ gains <= rng.exponential(size=200_000)).mean()
    assert gaffke(gains, seen) == pytest.approx(simulated, abs=0.003)
    assert _saddlepoint(gains, 300 * seen) == pytest.approx(gaffke(gains, 300 * seen), rel=1e-3)
    assert gaffke(np.array([-1.0, 1.0]), np.array([49_500, 50_500])) == pytest.approx(
        stats.binom.sf(50_499, 100_000, 0.5), rel=1e-3
    )


@pytest.mark.parametrize(
    ("moments", "points", "n"),
    [
        ([0.3], (0, 1), 100),
        ([0.3], (0.28, 1), 100),
        ([0.3], (0, 0.31), 100),
        ([0.3], (0, 0.25, 1), 14),
        ([0.3, 0.11], (0.3 - 0.02 / 0.7, 1), 60),
        ([0.3, 0.11], (0, 0.11 / 0.3), 60),
        ([0.3, 0.11], (0, 0.3, 1), 12),
    ],
)
def test_exact_level_for_members_of_a_class(moments, points, n):
    powers = np.vander(points, len(moments) + 1, increasing=True).T
    weights = np.linalg.lstsq(powers, [1, *moments])[0]
    assert powers @ weights == pytest.approx([1, *moments])
    test = sv.UniversalTest(sv.MomentClass(polynomial(len(moments)), moments, support=UNIT), random_state=0)
    member = sv.pmf(weights, points)
    curve = sv.roc_curve(test, member, member, n)
    assert curve.exact
    # P(p ≤ x) ≤ x, at every p-value x that can occur.
    assert (curve.false_alarm[1:] <= -curve.thresholds[:-1] + 1e-9).all()


def test_a_class_has_power_in_every_direction():
    rng = np.random.default_rng(5)
    test = sv.UniversalTest(sv.MomentClass(polynomial(2), [0.5, 0.3], support=UNIT), random_state=0)  # Beta(2, 2)
    assert all(test.test(rng.beta(a, b, 200)).reject for a, b in [(2, 3), (3, 2), (5, 5), (1, 1)])
    table = rng.normal(size=(200, 12))
    null = sv.MomentClass.of(sv.pmf(np.full(200, 1 / 200)), table)
    tilted = np.exp(0.12 * table.sum(axis=1))
    assert sv.UniversalTest(null, random_state=0).test(rng.choice(200, 500, p=tilted / tilted.sum())).pvalue < 1e-3


def test_a_class_with_one_member_is_an_exact_null():
    result = sv.UniversalTest(sv.MomentClass(linear(), [0.5], support=[0, 1]), random_state=0).test(sv.counts([14, 6]))
    assert result.calibration == "Monte Carlo"
    assert result.pvalue == pytest.approx(stats.binomtest(6, 20).pvalue, abs=0.01)


@pytest.mark.filterwarnings("ignore:DescStatUV:FutureWarning")
def test_empirical_likelihood_matches_statsmodels():
    from statsmodels.emplike.descriptive import DescStatUV

    sample = np.random.default_rng(6).exponential(size=50)
    result = sv.UniversalTest(sv.MomentClass(linear(), [0.8], support="observed")).test(sample)
    assert (100 * result.statistic, result.pvalue) == pytest.approx(DescStatUV(sample).test_mean(0.8), rel=1e-5)
    assert result.approximate
