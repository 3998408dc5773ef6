"""Markov chains, against spectral radii and sums over every path."""

import itertools
import math
import pickle
from dataclasses import replace

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar

import ssvm_cvx as sv

EVERY = sv.features.indicators()
COIN, STICKY = sv.pmf([0.5, 0.5]), sv.markov([[0.9, 0.1], [0.1, 0.9]])
RING = sv.markov([[0, 0.7, 0.3], [0.2, 0.3, 0.5], [1, 0, 0]], "abc")
OTHER = sv.markov([[0, 0.3, 0.7], [0.6, 0.2, 0.2], [1, 0, 0]], "abc")


def log_radius(matrix):
    return math.log(abs(np.linalg.eigvals(matrix)).max())


def highest(function, low, high):
    found = minimize_scalar(lambda x: -function(x), bounds=(low, high), method="bounded", options={"xatol": 1e-11})
    return max(-found.fun, function(low), function(high))


def pair_law(P):
    law = np.linalg.lstsq(np.vstack([P.T - np.eye(len(P)), np.ones(len(P))]), np.eye(len(P) + 1)[-1])[0]
    return law[:, None] * P


def random_chains(seed):
    """With one pattern of forbidden moves. Every fifth is periodic, and every third has rates of many sizes."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 7)) if seed % 5 else int(rng.choice([4, 6]))
    allowed = (rng.random((size, size)) < 0.7) | np.roll(np.eye(size, dtype=bool), 1, axis=1)
    if not seed % 5:
        allowed &= np.add.outer(range(size), range(size)) % 2 == 1
    rates = allowed * rng.uniform(0.05, 1, (2, size, size)) ** (1 if seed % 3 else 4)
    return rates / rates.sum(axis=2, keepdims=True), rng


def between(P0, P1, s):
    return log_radius(np.where(P0 > 0, P0 ** (1 - s) * P1**s, 0.0))


def against_spectral_radii(seed):
    (P0, P1), rng = random_chains(seed)
    h0, h1, kind = sv.markov(P0), sv.markov(P1), seed % 4
    rate = (pair_law(P1) * np.log(np.where(P0 > 0, P1, 1) / np.where(P0 > 0, P0, 1))).sum()
    if kind == 0:
        program, value = sv.mismatched_divergence(h1, h0, EVERY), rate
    elif kind == 1:
        program, value = sv.chernoff_information(h0, h1, EVERY), highest(lambda s: -between(P0, P1, s), 0, 1)
    elif kind == 2:
        eta = rng.uniform(0.05, 0.9) * rate + 1e-4
        program = sv.error_exponent(h0, h1, EVERY, eta)
        value = highest(lambda s: (-between(P0, P1, s) - (1 - s) * eta) / s, 1e-6, 1)
    else:
        psi = rng.integers(-8, 9, P0.shape) / 8
        program = sv.mismatched_divergence(h1, h0, lambda pairs: psi[pairs[:, 0], pairs[:, 1]])
        value = highest(lambda r: r * (pair_law(P1) * psi).sum() - log_radius(P0 * np.exp(r * psi)), -60, 60)
    solution = program.solve()
    assert solution.value == pytest.approx(value, rel=2e-6, abs=1e-9), seed
    return solution


def test_random_chains_agree_with_spectral_radii():
    """benchmarks/course.py runs 200."""
    for seed in range(24):
        solution = against_spectral_radii(seed)
        assert sv.check(solution), seed


@pytest.mark.parametrize(
    ("program", "value"),
    [
        (sv.mismatched_divergence(STICKY, COIN, EVERY), 0.36806421),
        (sv.chernoff_information(COIN, STICKY, EVERY), 0.11237745),
        (sv.error_exponent(COIN, STICKY, EVERY, 0.1), 0.12788747),
    ],
)
def test_a_coin_against_a_sticky_chain(program, value):
    for solver, form in [(None, "primal"), *itertools.product(["CLARABEL", "SCS"], ["primal", "dual"])]:
        solution = program.solve(solver, form)
        assert solution.value == pytest.approx(value, rel=1e-6) and solution.certificate.verify() and sv.check(solution)
    assert [program.primal.solve("CLARABEL"), program.dual.solve("CLARABEL")] == pytest.approx([value] * 2, abs=1e-6)
    assert "spectral radius" in program._repr_html_() and "Witnesses" in solution._repr_html_()
    assert program.audit(solution.hyperplane).shortfall < 1e-5
    assert solution.plot().images[0].get_array()[0, 0] == pytest.approx(solution.hyperplane([[0, 0]])[0])
    plt.close("all")


def test_the_next_state_alone_shows_nothing():
    def following(pairs):
        return pairs[:, 1]

    assert sv.mismatched_divergence(STICKY, COIN, following).solve().value == pytest.approx(0, abs=1e-12)
    assert sv.chernoff_information(COIN, STICKY, following).solve().value == pytest.approx(0, abs=1e-12)
    assert sv.error_exponent(COIN, STICKY, following, 0.1).solve().value == pytest.approx(0, abs=1e-12)


def test_witnesses_are_chains_and_the_curve_runs_between_the_divergences():
    solution = sv.error_exponent(RING, OTHER, EVERY, 0.02).solve()
    witness = solution.witnesses[0]
    assert sv.markov(witness.matrix, witness.states).weights == pytest.approx(witness.weights, abs=1e-7)
    assert sv.mismatched_divergence(witness, RING, EVERY).solve().value == pytest.approx(0.02, rel=1e-5)
    assert sv.mismatched_divergence(witness, OTHER, EVERY).solve().value == pytest.approx(solution.value, rel=1e-5)
    curve = sv.exponent_curve(COIN, STICKY, EVERY, [0, 0.1, 0.4])
    assert curve.beta == pytest.approx([-math.log(0.6), 0.12788747, 0], abs=1e-7)


def test_moves_that_only_one_chain_makes():
    full, loop = sv.markov([[0.5, 0.5], [0.5, 0.5]]), sv.markov([[0.2, 0.8], [1, 0]])
    flip, stay = sv.markov([[0, 1], [1, 0]]), sv.markov([[1]])
    shared = highest(lambda s: -log_radius(0.5 ** (1 - s) * np.array([[0.2**s, 0.8**s], [1, 0]])), 0, 1)
    for program, value in [
        (sv.mismatched_divergence(full, loop, EVERY), math.inf),
        (sv.mismatched_divergence(flip, full, EVERY), math.log(2)),
        (sv.mismatched_divergence(full, flip, lambda pairs: pairs[:, 0] * pairs[:, 1]), math.inf),
        (sv.chernoff_information(full, loop, EVERY), shared),
        (sv.chernoff_information(flip, stay, EVERY), math.inf),
        (sv.error_exponent(full, flip, EVERY, 0.5), math.inf),
        (sv.error_exponent(flip, full, EVERY, 0.5), math.log(2)),
    ]:
        solution = program.solve()
        assert solution.value == pytest.approx(value, rel=1e-6) and sv.check(solution)


def test_restrictions_and_a_ridge():
    def repeats(pairs):
        return 1.0 * (pairs[:, 0] == pairs[:, 1])

    def gain(r):
        return 0.9 * r - math.log((1 + math.exp(r)) / 2)

    plain = sv.mismatched_divergence(STICKY, COIN, repeats)
    for program, value in [
        (plain.subject_to(lambda r: [r <= 1]), gain(1)),
        (plain.with_penalty(lambda r: 0.1 * cp.norm1(r)), highest(lambda r: gain(r) - 0.1 * r, 0, 9)),
        (sv.mismatched_divergence(STICKY, COIN, repeats, ridge=0.5), highest(lambda r: gain(r) - r * r / 4, 0, 9)),
        (sv.mismatched_divergence(STICKY, COIN, EVERY).subject_to(lambda r: [r >= 0, r <= 1]), gain(1)),
    ]:
        solution = program.solve()
        assert solution.value == pytest.approx(value, rel=1e-6) and sv.check(solution)


@pytest.mark.parametrize("width", [1, 2])
def test_an_increment_that_was_rounded_is_still_no_evidence(width):
    h0, h1 = (sv.markov(0.9 * chain.matrix[::-1] + 0.1 / 3, [0.1, 0.2, 0.7]) for chain in (RING, OTHER))

    def features(pairs):
        return np.column_stack([np.sin(pairs[:, 1]) - np.sin(pairs[:, 0]), pairs.prod(axis=1)])[:, :width]

    for make in (sv.chernoff_information, sv.mismatched_divergence):
        solution = make(h0, h1, features).solve()
        assert solution.value == pytest.approx(make(h0, h1, lambda p: p.prod(axis=1) * (width - 1)).solve().value)
    assert log_radius(h1.matrix * np.exp(solution.hyperplane(h1.points)).reshape(3, 3)) == pytest.approx(
        -solution.value
    )


def test_no_potential_proves_a_false_bound():
    solution = sv.mismatched_divergence(OTHER, RING, EVERY).solve()
    for v in np.random.default_rng(0).normal(size=(5, 3)):
        forged = replace(solution.certificate, primal={**solution.certificate.primal, "v0": v})
        assert sv.check(replace(solution, certificate=forged)).lower < solution.lower and not forged.verify()
    false = replace(solution.certificate, lower=1.0, upper=1.0)
    assert sv.check(replace(solution, value=1.0, certificate=false)).verdict == "refuted"


def test_the_bounds_hold_on_every_path_from_every_start():
    (P0, P1), n = random_chains(11)[0], 6
    h0, h1 = sv.markov(P0), sv.markov(P1)
    solution = sv.error_exponent(h0, h1, sv.features.polynomial(2), 0.02).solve()
    paths = np.array(list(itertools.product(range(len(P0)), repeat=n + 1)))
    plane, steps = solution.hyperplane, (paths[:, :-1], paths[:, 1:])
    alarms = plane(h0.points).reshape(P0.shape)[steps].sum(axis=1) > 0
    errors = [np.bincount(paths[:, 0], P[steps].prod(axis=1) * wrong) for P, wrong in ((P0, alarms), (P1, ~alarms))]
    assert errors[0].max() <= plane.factors[0] * math.exp(-0.02 * n)
    assert errors[1].max() <= plane.factors[1] * math.exp(-solution.lower * n)
    assert [plane.decide(path) for path in paths[::17]] == list(alarms[::17])
    rates = sv.error_rates(solution, h0, h1, n)
    assert rates.false_alarm == pytest.approx(h0.stationary @ errors[0], abs=4 * rates.false_alarm_error)
    assert rates.miss == pytest.approx(h1.stationary @ errors[1], abs=4 * rates.miss_error)


def test_rare_errors_are_binomial_tails():
    from scipy.stats import binom

    solution = sv.chernoff_information(COIN, STICKY, EVERY).solve()
    same, change = solution.hyperplane([[0, 0], [0, 1]])
    most = math.floor(150 * change / (change - same))
    rates = sv.error_rates(solution, COIN, STICKY, 150)
    assert [rates.false_alarm / binom.sf(most, 150, 0.5), rates.miss / binom.cdf(most, 150, 0.9)] == pytest.approx(
        [1, 1], rel=0.1
    )


def test_a_path_is_closed_by_moves_that_the_chain_allows():
    path = sv.transitions("abbc")
    assert path.n == 3 and path.table.tolist() == [[0, 1, 0], [0, 1, 1], [0, 0, 0]]
    expected = (-math.log(0.7) + math.log(0.5 / 0.3) + 0 + 0) / 4
    assert sv.mismatched_divergence(path, RING, EVERY).solve().value == pytest.approx(expected)
    assert sv.mismatched_divergence(sv.transitions("bc"), RING, EVERY).solve().value < math.inf  # back by way of a
    assert sv.mismatched_divergence(sv.transitions("abcb"), RING, EVERY).solve().value == math.inf
    frame = pd.DataFrame(RING.matrix, list("abc"), list("abc"))[["c", "a", "b"]]
    assert (sv.markov(frame).matrix == RING.matrix).all()
    assert sv.markov({"a": {"b": 1}, "b": {"a": 0.5, "b": 0.5}}).stationary == pytest.approx([1 / 3, 2 / 3])


@pytest.mark.parametrize(
    ("features", "ridge"), [(None, 0), (lambda p: 1.0 * (p == "b"), 0), (lambda p: p[:, 0] < p[:, 1], 0), (EVERY, 0.1)]
)
def test_universal_test_of_a_path(features, ridge):
    test = sv.UniversalTest(RING, features, 0.1, random_state=0, ridge=ridge, resamples=499)
    pvalues = [test.test(RING.sample(60, seed)).pvalue for seed in range(150)]
    assert 0.03 < np.mean(np.array(pvalues) <= 0.1) < 0.17
    result = pickle.loads(pickle.dumps(test)).test(OTHER.sample(300, 0))
    assert result.reject and result.statistic == pytest.approx(result.solution.value, rel=1e-5)
    assert "the chances of the moves" in result.summary() and len(result.null_distribution.draws) == 499
    assert test.test("abcb").forbidden == (("c", "b"),) and test.test("abz").pvalue == 0


def test_error_rates_and_the_limit_of_a_universal_test():
    test = sv.UniversalTest(RING, random_state=0, calibration="chi2")
    assert test.test(RING.sample(500, 0)).degrees_of_freedom == 3
    for one in (test, sv.UniversalTest(RING, random_state=0)):
        rates = sv.error_rates(one, RING, OTHER, 300)
        assert rates.false_alarm == pytest.approx(0.05, abs=0.02) and rates.miss < 0.01


def test_minimax_and_sequential_tests_take_paths():
    minimax = sv.MinimaxTest({"coin": COIN, "sticky": STICKY})
    assert minimax.risk(50) == pytest.approx(math.exp(-50 * 0.11237745), rel=1e-4)
    assert minimax.decide(STICKY.sample(100, 0)) == "sticky"
    test, path = sv.SequentialTest(RING, OTHER, alpha=0.1, beta=0.1), OTHER.sample(200, 0)
    for chain, wrong in ((RING, True), (OTHER, False)):
        assert 0 < np.mean([test.run(chain.sample(100, seed)).decision is wrong for seed in range(150)]) < 0.14
    assert [test.update(z) for z in path].index(True) + 1 == test.run(path).n


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sv.markov([[1, 0], [0.5, 0.5]], "xy"), "reducible: it never gets from 'x' to 'y'"),
        (lambda: sv.markov([[0.9, 0.5], [0.1, 0.5]]), "transpose"),
        (lambda: sv.markov([[0.5, 0.5]]), "square"),
        (lambda: sv.markov([[1.5, -0.5], [0.5, 0.5]]), "negative"),
        (lambda: sv.markov([[np.nan, 1], [0.5, 0.5]]), "missing"),
        (lambda: sv.transitions([1]), "2 or more"),
        (lambda: sv.transitions(np.arange(10**5) / 7), "limited to 128"),
        (lambda: sv.mismatched_variation(STICKY, COIN, EVERY), "is a Markov chain"),
        (lambda: sv.neyman_pearson(COIN, STICKY, 0.1), "is a Markov chain"),
        (lambda: sv.chernoff_information(sv.sets.contamination(COIN, 0.1), STICKY, EVERY), "set of laws"),
        (lambda: sv.UniversalTest(sv.transitions("abab")), "known exactly"),
        (lambda: sv.UniversalTest(STICKY).test(sv.counts([3, 4])), "no order"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(sv.InputError, match=words):
        call()
