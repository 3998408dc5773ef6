"""True error probabilities, against binomial sums, exact enumeration and the paper's bounds."""

import math

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import ssvm_cvx as sv
from ssvm_cvx.features import linear, polynomial

LOW, HIGH = sv.pmf([0.75, 0.25]), sv.pmf([0.25, 0.75])
PI0, PI1 = sv.pmf([0.5, 0.3, 0.2]), sv.pmf([0.1, 0.3, 0.6])


@pytest.fixture(scope="module")
def majority():
    return sv.max_margin([0, 1], [0, 1]).solve()


def test_binomial_tails_with_ties_going_to_the_null(majority):
    n = np.array([1, 2, 10, 11, 500])
    rates = sv.error_rates(majority, LOW, HIGH, n)
    assert rates.exact.all()
    assert rates.false_alarm == pytest.approx(stats.binom.sf(n // 2, n, 0.25), rel=1e-9, abs=0)
    assert rates.miss == pytest.approx(stats.binom.cdf(n // 2, n, 0.75), rel=1e-9, abs=0)


@pytest.mark.parametrize("eta", [0.02, 0.1, 0.3])
def test_the_exponents_bound_every_n_and_are_tight(eta):
    solution, n = sv.error_exponent(PI0, PI1, linear(), eta).solve(), np.array([1, 2, 3, 5, 10, 50, 500])
    rates = sv.error_rates(solution.hyperplane, PI0, PI1, n)
    assert (rates.false_alarm <= np.exp(-n * eta)).all() and (rates.miss <= np.exp(-n * solution.lower)).all()
    assert -np.log([rates.false_alarm[-1], rates.miss[-1]]) / 500 == pytest.approx([eta, solution.value], abs=0.01)


@pytest.mark.parametrize(
    ("make", "n"),
    [
        (lambda: sv.error_exponent(PI0, PI1, linear(), 0.2).solve(), 340),
        (lambda: sv.robust_exponent(sv.MomentClass.of(PI0, linear()), PI1, 0.2).solve(), 340),
        (lambda: sv.UniversalTest(PI0, eta=0.2), 340),
        (lambda: sv.UniversalTest(PI0, linear(), eta=0.2), 340),
        (lambda: sv.UniversalTest(PI0, polynomial(2), eta=0.1, ridge=1), 100),
        (lambda: sv.UniversalTest(sv.MomentClass.of(PI0, linear()), eta=0.1), 100),
    ],
)
def test_importance_sampling_finds_the_exact_rates(make, n):
    test = make()
    exact, drawn = sv.error_rates(test, PI0, PI1, n), sv.error_rates(test, PI0, PI1, n, draws=8000)
    assert exact.exact and not drawn.exact and exact.false_alarm < (1e-29 if n > 100 else 1e-4)
    for name in ("false_alarm", "miss"):
        assert abs(getattr(drawn, name) - getattr(exact, name)) < 4 * getattr(drawn, f"{name}_error")
        assert getattr(drawn, f"{name}_error") < 0.25 * getattr(exact, name)


def test_rare_false_alarms_in_many_directions():
    null, n = sv.pmf(np.full(60, 1 / 60)), 100_000
    test = sv.UniversalTest(null, np.random.default_rng(0).normal(size=(60, 8)), eta=80 / n)
    assert sv.error_rates(test, null, null, n).false_alarm == pytest.approx(stats.chi2.sf(160, 8), rel=0.3, abs=0)


def test_a_rare_forbidden_symbol_dominates_the_false_alarms():
    test, law = sv.UniversalTest(sv.pmf([0.5, 0.5]), eta=0.5), sv.pmf([0.5, 0.5, 1e-20])
    assert sv.error_rates(test, law, law, 1000, draws=5000).false_alarm == pytest.approx(1e-17, rel=0.1, abs=0)


def test_rates_of_a_calibrated_test_are_those_of_its_decisions():
    for null in (LOW, sv.counts([30, 10])):
        test = sv.UniversalTest(null, random_state=0)
        rejects = np.array([test.test(sv.counts([20 - k, k])).reject for k in range(21)])
        rates = sv.error_rates(test, LOW, HIGH, 20)
        assert rates.false_alarm == pytest.approx(stats.binom.pmf(np.arange(21), 20, 0.25) @ rejects)
        assert rates.miss == pytest.approx(stats.binom.pmf(np.arange(21), 20, 0.75) @ ~rejects)


def test_roc_curve(majority):
    curve, above = sv.roc_curve(majority, LOW, HIGH, 4), np.arange(4, -2, -1)
    assert curve.false_alarm == pytest.approx(stats.binom.sf(above, 4, 0.25))
    assert curve.power == pytest.approx(stats.binom.sf(above, 4, 0.75))
    assert curve.operating_point == pytest.approx(stats.binom.sf(2, 4, [0.25, 0.75]))
    assert sv.roc_curve(majority, LOW, HIGH, 4, draws=20_000).auc == pytest.approx(curve.auc, abs=0.005)


@pytest.mark.parametrize("level", [0.1, 1e-3, 1e-12])
def test_sample_size(majority, level):
    n = np.arange(1, 500)
    enough = (stats.binom.sf(n // 2, n, 0.25) <= level) & (stats.binom.cdf(n // 2, n, 0.75) <= level)
    assert sv.sample_size(majority, LOW, HIGH, level, level) == n[enough][0]


def test_sample_size_of_a_universal_test_is_near_the_textbook_figure():
    n = sv.sample_size(
        sv.UniversalTest(sv.pmf([0.5, 0.5]), random_state=0), sv.pmf([0.5, 0.5]), sv.pmf([0.4, 0.6]), miss=0.2
    )
    assert n == pytest.approx(((1.96 * 0.5 + 0.8416 * math.sqrt(0.24)) / 0.1) ** 2, rel=0.06)


def test_bad_input(majority):
    with pytest.raises(sv.InputError, match="no n up to"):
        sv.sample_size(majority, HIGH, LOW)
    with pytest.raises(sv.InputError, match="that alpha"):
        sv.sample_size(sv.UniversalTest(LOW), LOW, HIGH, false_alarm=0.01)
    with pytest.raises(sv.InputError, match="n must be"):
        sv.error_rates(majority, LOW, HIGH, 0)
    with pytest.raises(sv.InputError, match="test must be"):
        sv.error_rates("plane", LOW, HIGH, 3)


def test_plots_show_the_numbers(majority):
    left, right = Figure().subplots(1, 2)
    rates = sv.error_rates(majority, LOW, HIGH, [5, 50])
    assert rates.plot(left, eta=0.14).lines[0].get_ydata() == pytest.approx(rates.false_alarm)
    assert left.get_ylim()[0] < rates.false_alarm[-1]
    sv.roc_curve(majority, LOW, HIGH, 4).plot(right, label="$_^ plane").figure.draw_without_rendering()
    assert "plane" in right.get_legend().get_texts()[0].get_text()
