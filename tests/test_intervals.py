"""A value on samples promises nothing about new data, and its interval covers the populations' value."""

import math

import numpy as np
import pytest
from scipy.stats import beta

import ssvm_cvx as sv
from benchmarks.intervals import LINEAR, SYMBOLS, cases, chernoff, divergence, exponent, gaussians, intervals, variation

CASES = cases()
LOW_MEAN = sv.MomentClass(LINEAR, upper=[0.5], support=range(3))
BUILDERS = {
    "divergence": divergence,
    "exponent": exponent,
    "chernoff": chernoff,
    "variation": variation,
    "robust divergence": lambda _, mu: sv.robust_divergence(mu, LOW_MEAN),
    "robust exponent": lambda _, h1: sv.robust_exponent(LOW_MEAN, h1, 0.05),
}
FIRST, SECOND = np.array([60, 30, 10]), np.array([10, 30, 60])
every_quantity = pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)


@every_quantity
def test_only_exact_laws_get_a_promise(build):
    sampled = build(sv.pmf(FIRST / 100), sv.counts(SECOND)).solve()
    for shown in (sampled.message, repr(sampled), sampled._repr_html_()):
        assert "in-sample" in shown and "exp(-" not in shown
    exact = build(sv.pmf(FIRST / 100), sv.pmf(SECOND / 100)).solve()
    assert "in-sample" not in exact._repr_html_() and ("exp(-" in exact.message) == hasattr(exact, "rho")
    assert exact.interval() == (exact.lower, exact.upper)


def test_noise_in_many_columns_promises_nothing():
    solution = exponent(*gaussians(0, 100, 30)(np.random.default_rng(0))).solve()
    assert solution.value > 0.1 and solution.interval()[0] == 0
    assert "in-sample" in repr(solution) and "exp(-" not in repr(solution)


@every_quantity
def test_an_interval_narrows_with_the_counts_and_widens_with_the_level(build):
    few, many = (build(sv.counts(k * FIRST), sv.counts(k * SECOND)).solve() for k in (10, 100_000))
    (low, high), (inner_low, inner_high) = few.interval(), few.interval(0.5)
    assert 0 < low < inner_low < few.value < inner_high < high
    assert few.interval(1 - 1e-16)[1] > high
    assert np.ptp(many.interval()) == pytest.approx((high - low) / 100, rel=0.2)


@pytest.mark.parametrize(
    "name",
    [
        "divergence, Gaussian",
        "exponent, skewed",
        "divergence, one law",
        "divergence, groups",
        "divergence, series of one law",
        "divergence, weights",
        "variation, uniform",
        "robust divergence, near a bound",
    ],
)
def test_coverage(name):
    case = CASES[name]
    low, high = intervals(case, 20, np.random.default_rng(0))
    assert np.sum((low <= case.truth) & (case.truth <= high)) >= 18
    assert np.median(high - low) < (0.6 if "groups" in name else 0.3 if "series" in name else 0.15)


def test_the_moments_of_a_sample_are_estimates():
    first, second = (sv.MomentClass.of(sv.counts(seen), LINEAR) for seen in (FIRST, SECOND))
    solution = sv.robust_exponent(first, second, 0.05).solve()
    low, high = solution.interval()
    assert "in-sample" in solution.message and 0 < low < 0.8 * solution.value < 1.2 * solution.value < high
    estimated, stated = (sv.robust_divergence(sv.counts(SECOND), null).solve().interval() for null in (first, LOW_MEAN))
    assert np.ptp(estimated) > 1.2 * np.ptp(stated)


def test_a_proportion_gets_nearly_jeffreys_interval():
    low, high = variation(sv.pmf([0.99, 0.01]), sv.counts([180, 20]), SYMBOLS).solve().interval()
    # Each end allows for half an observation on its own side, at a normal quantile of 1.1 × 1.96.
    ends = beta([20, 20.5], [180.5, 180]).ppf([0.0156, 0.9844])
    np.testing.assert_allclose([low, high], ends - 0.01, atol=0.002)


def test_copies_of_a_row_are_no_evidence_once_they_are_a_group():
    rng = np.random.default_rng(0)
    tables, order = [rng.normal(shift, size=200) for shift in (0, 0.7)], rng.permutation(4000) // 20
    plain = divergence(*map(sv.samples, tables)).solve().interval()
    grouped = divergence(*(sv.samples(rows[order], groups=order) for rows in tables)).solve().interval()
    repeated = divergence(*(sv.samples(rows, np.full(200, 9)) for rows in tables)).solve().interval()
    assert grouped == pytest.approx(plain, abs=0.03) and np.ptp(repeated) < np.ptp(plain) / 2.5


@pytest.mark.parametrize("draw", ["normal", "poisson"])
def test_survey_weights_are_not_taken_for_repeats(draw):
    rng = np.random.default_rng(0)
    tables = [(getattr(rng, draw)(3, size=300), rng.integers(500, 3000, 300)) for _ in range(2)]
    whole, scaled = (divergence(*(sv.samples(z, w / unit) for z, w in tables)).solve() for unit in (1, 1234.5))
    assert whole.interval()[0] == 0 and whole.interval() == pytest.approx(scaled.interval())


def test_a_histogram_is_a_tally():
    centres, heights = np.linspace(-2, 2, 25), [np.arange(100, 125), np.arange(300, 50, -10)]
    binned = divergence(*(sv.samples(centres, height) for height in heights)).solve()
    counted = divergence(*(sv.counts(height, centres) for height in heights)).solve()
    assert binned.interval() == pytest.approx(counted.interval())


def test_rows_written_out_in_turn_are_no_surer_than_their_counts():
    tiled = divergence(sv.samples([0, 0, 0, 1, 2] * 40), sv.samples([0, 1, 2] * 60), SYMBOLS).solve()
    counted = divergence(sv.counts([120, 40, 40]), sv.counts([60, 60, 60]), SYMBOLS).solve()
    assert tiled.interval() == pytest.approx(counted.interval(), abs=0.03)


def test_neither_units_nor_sorting_matter_and_the_seed_repeats():
    tables = [law.points for law in gaussians(1, 500, 2)(np.random.default_rng(0))]
    plain = exponent(*map(sv.samples, tables)).solve()
    assert plain.interval() == plain.interval() != plain.interval(random_state=1)
    moved = exponent(*(sv.samples(1e9 * rows + 1e12) for rows in tables)).solve()
    ordered = exponent(*(sv.samples(rows[rows[:, 0].argsort()]) for rows in tables)).solve()
    assert moved.interval() == pytest.approx(plain.interval(), rel=1e-3)
    assert ordered.interval() == pytest.approx(plain.interval(), abs=0.02)


def test_a_ridge_is_part_of_the_value():
    low, high = divergence(*gaussians(1, 5000, 2)(np.random.default_rng(0)), ridge=3.0).solve().interval()
    assert 0.1 < low < 1 / 8 < high < 0.15  # δ²/2(1 + ridge)


def test_an_infinite_value_is_certain_only_if_an_exact_law_rules_the_sample_out():
    seen = sv.counts([70, 20, 10])
    assert divergence(sv.pmf([0.5, 0.5, 0]), seen, SYMBOLS).solve().interval() == (math.inf, math.inf)
    assert sv.robust_divergence(seen, sv.MomentClass(LINEAR, [0], support=range(3))).solve().interval()[0] == math.inf
    low, high = divergence(sv.counts([50, 50, 0]), seen, SYMBOLS).solve().interval()
    assert 0 < low < 0.3 and high == math.inf
    low, high = chernoff(*gaussians(9, 100, 1)(np.random.default_rng(0))).solve().interval()
    assert 0 < low < 81 / 8 and high == math.inf


def test_equal_samples_leave_room_for_a_difference():
    low, high = divergence(sv.counts([50, 50]), sv.counts([50, 50])).solve().interval()
    assert low == 0 and high == pytest.approx((1.1 * 1.96) ** 2 / 100, rel=0.2)  # z²/2 · (1/n + 1/m)
    assert divergence(sv.samples([1.0, 3.0]), sv.samples([2.0])).solve().interval() == (0, math.inf)


def test_unbounded_features_have_no_variation_however_the_samples_look():
    solution = variation(*gaussians(2, 2000, 1)(np.random.default_rng(0))).solve()
    assert solution.value > 0.15 and solution.interval()[0] == 0


def test_bad_input():
    solution = divergence(sv.counts(FIRST), sv.counts(SECOND)).solve()
    for options in ({"level": 95}, {"level": math.nan}, {"level": "high"}, {"random_state": "x"}):
        with pytest.raises(sv.InputError, match=next(iter(options))):
            solution.interval(**options)
    margin = sv.max_margin([0, 1, 3, 5], [0, 0, 1, 1]).solve()
    assert "in-sample" in margin.message
    with pytest.raises(sv.InputError, match="max_margin has no interval"):
        margin.interval()


def test_a_large_sample_whose_class_needs_new_atoms():
    """Beyond a thousand points the bracket is in doubles. The atoms lie between the grid's points, so rounds differ."""
    mu = sv.samples(np.random.default_rng(0).standard_t(4, size=1500))
    stated = sv.MomentClass(sv.features.polynomial(2), [0, 2], support=sv.Interval(-99, 99))
    assert sv.check(sv.robust_divergence(mu, stated).solve()).verdict == "proven"
