"""The short cuts that make error rates quick at a large n, against sums over every sample and exact convolutions."""

import itertools
import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ssvm_cvx as sv
from ssvm_cvx.detection import effort, lines
from ssvm_cvx.detection.path_counts import simulated
from ssvm_cvx.model.points import Alphabet
from ssvm_cvx.numerics.cloud import Cloud
from ssvm_cvx.solvers.batches import BatchSolver

LINEAR = sv.features.linear()
PI0, PI1 = sv.pmf([0.5, 0.3, 0.2]), sv.pmf([0.1, 0.3, 0.6])


def tallies_of(n, symbols):
    heads = np.array([head for head in itertools.product(range(n + 1), repeat=symbols - 1) if sum(head) <= n])
    return np.column_stack([heads, n - heads.sum(axis=1)])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(-4, 4), min_size=2, max_size=5, unique=True), st.integers(1, 9), st.integers(-3, 3))
def test_a_plane_on_a_lattice_with_ties(tenths, n, level):
    p = np.random.default_rng(n).dirichlet(np.full(len(tenths), 0.4))
    law, tallies = sv.pmf(p, np.array(tenths) / 10), tallies_of(n, len(p))
    masses, above = stats.multinomial.pmf(tallies, n, p), tallies @ tenths > n * level
    rates = sv.error_rates(sv.Hyperplane.from_coefficients([1.0], -level / 10), law, law, n)
    assert (rates.false_alarm, rates.miss) == pytest.approx((masses @ above, masses @ ~above), rel=1e-6, abs=0)


@pytest.mark.parametrize("outlier", [-1e3, -1e6, -1e17, 1e6])
def test_a_rare_outlier_leaves_the_ties_of_the_others_alone(outlier):
    law, n = sv.pmf([1e-12, 0.5, 0.5 - 1e-12], [outlier, -0.1, 0.1]), np.arange(1, 40)
    rates = sv.error_rates(sv.Hyperplane.from_coefficients([1.0], 0.0), law, law, n)
    assert rates.exact.all() and rates.false_alarm == pytest.approx(stats.binom.sf(n // 2, n, 0.5), abs=1e-9)


@pytest.mark.parametrize("draws", [None, 20_000])
@pytest.mark.parametrize("stray", [0.02, 1e-9])
def test_points_that_decide_by_themselves(stray, draws):
    plane = sv.Hyperplane.from_coefficients([1.0], -23 / 12, like=[0, 1])
    plane = replace(plane, null=Alphabet(np.array([0, 1, 2])), alternative=Alphabet(np.array([1, 2, 3])))
    p, tallies = np.array([stray, 0.6 - stray, 0.4 - stray, stray]), tallies_of(12, 4)
    above = (tallies[:, 3] > 0) | ((tallies[:, 0] == 0) & (tallies[:, 2] > 11))
    masses, rates = stats.multinomial.pmf(tallies, 12, p), sv.error_rates(plane, sv.pmf(p), sv.pmf(p), 12, draws=draws)
    assert rates.false_alarm == pytest.approx(masses @ above, rel=1e-9, abs=4 * rates.false_alarm_error)
    assert rates.miss == pytest.approx(masses @ ~above, rel=1e-9, abs=4 * rates.miss_error)


@pytest.mark.parametrize("eta", [1e-7, 0.01, 0.3, 1.2, 5])
@pytest.mark.parametrize("stray", [0.0, 1e-4])
def test_hoeffdings_test_by_lines(eta, stray, monkeypatch):
    calls, chance = [], lines.chance
    monkeypatch.setattr(lines, "chance", lambda *given: calls.append(1) or chance(*given))
    n, p = 250, np.array([0.1, 0.3, 0.6 - stray, stray])
    tallies = tallies_of(n, 3)
    passes = stats.entropy(tallies, PI0.weights, axis=1) <= eta
    rates = sv.error_rates(sv.UniversalTest(PI0, eta=eta), PI0, sv.pmf(p), n)
    miss = (1 - stray) ** n * stats.multinomial.pmf(tallies, n, p[:3] / p[:3].sum()) @ passes
    alarm = stats.multinomial.pmf(tallies, n, PI0.weights) @ ~passes
    assert (rates.false_alarm, rates.miss) == pytest.approx((alarm, miss), rel=1e-9, abs=0) and len(calls) == 2


SHAPES = {
    "bell": np.exp(-(((np.arange(600) - 300) / 80) ** 2)),
    "heavy": (1 + np.arange(600.0)) ** -2.5,
    "an atom and a spread": np.append(6000.0, np.ones(599)),
}


@pytest.mark.parametrize("n", [50, 401, 800])
@pytest.mark.parametrize("shape", SHAPES)
def test_many_values_against_their_convolution(shape, n):
    p, values = SHAPES[shape] / SHAPES[shape].sum(), np.arange(600)
    law, size = sv.pmf(p, values), 1 << math.ceil(math.log2(600 * n))
    tails = np.fft.irfft(np.fft.rfft(p, size) ** n, size)[::-1].cumsum()[::-1]
    for chance in (0.3, 1e-7):
        level = int(np.argmax(tails < chance))
        rates = sv.error_rates(sv.Hyperplane.from_coefficients([1.0], -level / n), law, law, n, draws=6000)
        assert abs(rates.false_alarm - tails[level + 1]) < 4 * rates.false_alarm_error < 0.5 * chance


WILD = {
    "one outlier": lambda rng: np.append(rng.normal(size=3000), 1e7),
    "whole numbers and an outlier": lambda rng: np.append(rng.geometric(0.01, 3000), -1e9),
    "a tail beyond a tail": lambda rng: np.append(rng.standard_cauchy(3000), [1e12, 3.3e12]),
    "many scales": lambda rng: rng.lognormal(0, 10, 3000),
    "spikes": lambda rng: np.where(rng.random(30_000) < 0.999, rng.normal(0, 1e-3, 30_000), rng.pareto(0.5, 30_000)),
    "mostly zero": lambda rng: np.where(rng.random(60_000) < 0.995, 0.0, rng.lognormal(0, 3, 60_000)),
}


@pytest.mark.parametrize("shape", WILD)
def test_long_sums_of_wild_values_against_plain_draws(shape):
    rng, n = np.random.default_rng(0), 401
    values = WILD[shape](rng)
    law, means = sv.samples(values), rng.choice(values, (6000, n)).mean(axis=1)
    for level in np.quantile(means, [0.02, 0.3, 0.8], method="lower"):
        rates = sv.error_rates(sv.Hyperplane.from_coefficients([1.0], -level), law, law, n, draws=6000)
        share = np.mean(means > level)
        assert abs(rates.false_alarm - share) < 4 * math.sqrt(2 * share * (1 - share) / 6000)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("law", "level"), [(stats.lognorm(1), 6), (stats.pareto(3), 4), (stats.t(3), 3)])
def test_a_heavy_tail_errs_in_one_jump(law, level, sign):
    """Against Asmussen and Kroese's estimator: n times the chance that the last draw is the largest, and is enough."""
    others = law.rvs((4000, 99), random_state=0)
    expected = 100 * law.sf(np.maximum(others.max(axis=1), 100 * level - others.sum(axis=1))).mean()
    rates = sv.error_rates(sv.Hyperplane.from_coefficients([sign], -sign * level), law, law, 100, draws=10_000)
    assert (rates.false_alarm if sign > 0 else rates.miss) == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize("mass", [1e-8, 1e-12, 1e-16])
@pytest.mark.parametrize("jump", [450, 10**9])
def test_small_steps_and_a_jump_are_both_counted(jump, mass):
    """A jump of 450 only brings the sum to the level, where it may tie."""
    law, n = sv.pmf(np.append(stats.binom.pmf(range(21), 20, 0.5) * (1 - mass), mass), [*range(21), jump]), 1000
    expected = stats.binom.sf(10_440, 20 * n, 0.5) + n * mass * stats.binom.sf(10_440 - jump, 20 * n - 20, 0.5)
    rates = sv.error_rates(sv.Hyperplane.from_coefficients([1.0], -10.44), law, law, n, draws=10_000)
    assert abs(rates.false_alarm - expected) < 4 * rates.false_alarm_error < 0.25 * expected


def test_whole_numbers_still_tie_when_they_are_binned():
    p, n = SHAPES["heavy"] / SHAPES["heavy"].sum(), 401
    below = np.fft.irfft(np.fft.rfft(p, 1 << 18) ** n).cumsum()
    law, level = sv.pmf(p, np.arange(600) / 10), int(np.argmax(below > 1e-5))
    rates = sv.error_rates(sv.Hyperplane.from_coefficients([1.0], -level / n / 10), law, law, n, draws=150_000)
    assert abs(rates.miss - below[level]) < 3 * rates.miss_error < 0.016 * below[level]


def test_a_threshold_on_many_rows_has_its_chi_square_rates():
    law, n = sv.samples(np.random.default_rng(0).uniform(size=(1500, 2))), 1000
    rates = sv.error_rates(sv.UniversalTest(law, LINEAR, eta=12 / n), law, law, n, draws=3000)
    assert rates.false_alarm == pytest.approx(math.exp(-12), rel=0.3)


@pytest.mark.parametrize("ridge", [0.0, 0.3])
@pytest.mark.parametrize("law", ["normal", "exponential", "standard_cauchy"])
def test_the_bounds_near_the_mean_decide_as_newton_does(law, ridge):
    rng = np.random.default_rng(0)
    rows = getattr(rng, law)(size=(300, 2)) @ [[1, 1], [0, 0.01]]
    solver = BatchSolver(Cloud(rows, np.full(300, 1 / 300)), ridge)
    for spread in (1, 30):
        targets = rng.dirichlet(np.full(300, spread), 400) @ rows
        values = solver.solve(targets).values
        for bar in np.quantile(values, [0.1, 0.5, 0.9]):
            assert (solver.reaches(targets, bar) == (values >= bar)).all()


def test_long_paths_are_counted_with_their_exact_law():
    table, n = np.array([[0.0, 1.0, 0.0], [0.3, 0.6, 0.1], [0.02, 0.0, 0.98]]), 1234
    ((counts, firsts, lasts),) = simulated(table, np.zeros(4000, int), n, np.random.default_rng(0))
    assert (counts.sum(axis=(1, 2)) == n).all() and not counts[:, table == 0].any()
    assert (counts.sum(axis=2) - counts.sum(axis=1) == np.eye(3)[firsts] - np.eye(3)[lasts]).all()
    law = np.outer(np.eye(n + 1)[0], [1, 0, 0])  # of the number of steps that start in the last state, and of the state
    for _ in range(n):
        law = np.column_stack([law[:, :2], np.roll(law[:, 2], 1)]) @ table
    seen = np.bincount(counts[:, 2].sum(axis=1).astype(int), minlength=n + 1) / 4000
    assert abs(np.cumsum(seen - law.sum(axis=1))).max() < 0.025


def test_paths_past_the_limit_are_refused():
    chain, near = sv.markov(np.full((60, 60), 1 / 60)), sv.markov((1 - 1e-4) / 60 + 1e-4 * np.eye(60))
    with pytest.raises(sv.InputError, match="simulated steps"):
        sv.sample_size(sv.UniversalTest(chain, resamples=99), chain, near, draws=1000)


def test_sizes_keep_their_order_and_their_own_draws():
    plane = sv.Hyperplane.from_coefficients([1.0], -0.9)
    rates = sv.error_rates(plane, PI0, PI1, [30, 5, 30, 12], draws=500)
    assert rates.miss.tolist() == [sv.error_rates(plane, PI0, PI1, n, draws=500).miss for n in (30, 5, 30, 12)]


def test_hours_of_work_are_refused_before_they_start():
    rng = np.random.default_rng(0)
    null, other = sv.samples(rng.normal(size=300)), sv.samples(rng.normal(size=300))
    for call in (
        lambda: sv.error_rates(sv.UniversalTest(null), null, other, range(1, 2000)),
        lambda: sv.roc_curve(sv.UniversalTest(null), null, other, 100, draws=10**7),
        lambda: sv.sample_size(sv.UniversalTest(null), null, other, draws=10**6),
    ):
        with pytest.raises(sv.InputError, match="hours"):
            call()


def test_a_pace_that_would_take_hours_is_refused(monkeypatch):
    clock = itertools.count(step=0.5).__next__  # each test now seems to take a second
    monkeypatch.setattr(effort, "time", SimpleNamespace(monotonic=clock, process_time=clock))
    null = sv.counts([30, 20, 10])
    with pytest.raises(sv.InputError, match=r"about 2\.\d hours"):
        sv.error_rates(sv.UniversalTest(null), null, null, 100, draws=4000)
