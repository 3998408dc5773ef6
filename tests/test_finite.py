"""Tests of a finite number of observations: Neyman and Pearson's, the minimax one and the sequential one."""

import itertools
import math
import pickle
import time
from dataclasses import replace
from fractions import Fraction

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linprog

import ssvm_cvx as sv

A, B = sv.pmf([0.3, 0.25, 0.2, 0.12, 0.08, 0.05]), sv.pmf([0.05, 0.25, 0.05, 0.2, 0.15, 0.3])
NOISY = sv.sets.contamination(A, 0.05), sv.sets.contamination(B, 0.05)
COINS = sv.pmf([0.75, 0.25]), sv.pmf([0.25, 0.75])
SETS = {
    "variation": sv.sets.total_variation(A, 0.05),
    "entropy": sv.sets.relative_entropy(A, 0.02),
    "transport": sv.sets.wasserstein(A, 0.1),
    "band": sv.sets.band(0.8 * A.weights, 1.2 * A.weights),
    "hull": sv.sets.hull([A, sv.pmf([0.2, 0.2, 0.3, 0.1, 0.1, 0.1])]),
    "where": sv.sets.where(lambda p: [cp.norm(p - A.weights) <= 0.05], range(6)),
    "moments": sv.MomentClass(sv.features.linear(), [1.0], support=range(6)),
    "both": sv.sets.total_variation(A, 0.05) & sv.sets.relative_entropy(A, 0.01),
}


@pytest.mark.parametrize(
    ("arguments", "value"), [((A, B, 0.1), 0.60625), ((*NOISY, 0.1), 0.7103125), ((*COINS, 0.05, 10), 0.04785461)]
)
def test_known_miss_probabilities(arguments, value):
    program = sv.neyman_pearson(*arguments)
    for solver, form in [(None, "primal"), *itertools.product(["CLARABEL", "HIGHS"], ["primal", "dual"])]:
        solution = program.solve(solver, form)
        assert solution.value == pytest.approx(value, abs=1e-8) and solution.certificate.verify()
        assert sv.check(solution).verdict == "proven"
    assert [program.primal.solve("CLARABEL"), program.dual.solve("CLARABEL")] == pytest.approx([value] * 2, abs=1e-7)
    assert "lambda" in repr(program) and r"\varphi" in program._repr_html_() and "slackness" in solution._repr_html_()


def test_the_test_is_the_likelihood_ratio_with_a_coin():
    solution = sv.neyman_pearson(A, B, 0.1).solve()
    assert solution.phi == pytest.approx([0, 0, 0, 0, 0.625, 1]) and solution.threshold == pytest.approx(0.15 / 0.08)
    assert [solution.hyperplane.decide([z]) for z in range(6)] == [False] * 5 + [True]
    assert np.mean([solution.decide(4, seed) for seed in range(400)]) == pytest.approx(0.625, abs=0.08)
    assert np.interp(0.1, *solution.roc()) == pytest.approx(1 - 0.60625)
    assert sv.neyman_pearson(A, B, 0.1).audit(solution.hyperplane).achieved == pytest.approx(0.7)
    solution = sv.neyman_pearson(*COINS, 0.05, 10).solve()
    coin = (0.05 - stats.binom.sf(5, 10, 0.25)) / stats.binom.pmf(5, 10, 0.25)
    assert [solution.chance([1] * k + [0] * (10 - k)) for k in (4, 5, 6)] == pytest.approx([0, coin, 1])
    assert solution.chance(sv.counts([5, 5])) == pytest.approx(coin) and solution.threshold == pytest.approx(1)
    assert sv.error_rates(solution, *COINS, 10).false_alarm == pytest.approx(stats.binom.sf(5, 10, 0.25))


@pytest.mark.parametrize("seed", range(30))
def test_ugly_laws_against_every_sequence_in_fractions(seed):
    rng = np.random.default_rng(seed)
    size, n, alpha = rng.integers(1, 5), int(rng.integers(1, 5)), rng.choice([0, 1e-12, 0.05, 0.25, 0.5, 1])
    weights = rng.choice([0, 1e-14, 1, 1, 2, 3], (2, size)) + np.eye(size)[rng.integers(size, size=2)]
    laws = [sv.pmf(w / w.sum()) for w in weights]
    exact = [[Fraction(w) / sum(map(Fraction, law.weights)) for w in law.weights] for law in laws]
    pairs = [[math.prod(p[z] for z in zs) for p in exact] for zs in itertools.product(range(size), repeat=n)]
    left, miss = Fraction(alpha), Fraction(1)
    for p0, p1 in sorted(pairs, key=lambda p: -p[1] / p[0] if p[0] else -math.inf):
        share = min(left / p0, 1) if p0 else 1
        left, miss = left - share * p0, miss - share * p1
    solution = sv.neyman_pearson(*laws, alpha, n).solve()
    assert solution.lower <= miss <= solution.upper and sv.check(solution)


def test_a_tiny_miss_probability_keeps_its_digits():
    null, other = stats.binom(1000, 0.25), stats.binom(1000, 0.75)
    k = null.isf(0.05)
    miss = other.cdf(k) - other.pmf(k) * (0.05 - null.sf(k)) / null.pmf(k)
    solution = sv.neyman_pearson(*COINS, 0.05, 1000).solve()
    assert [solution.lower / miss, solution.upper / miss] == pytest.approx([1, 1], rel=1e-8)


@pytest.mark.parametrize("kind", SETS)
@pytest.mark.parametrize("side", [0, 1])
def test_a_set_is_as_hard_as_its_least_favourable_member(kind, side):
    program = sv.neyman_pearson(*[SETS[kind], B][:: 1 - 2 * side], 0.1)
    solution = program.solve()
    assert sv.check(solution)
    assert sv.neyman_pearson(*solution.least_favourable, 0.1).solve().value == pytest.approx(solution.value, abs=1e-6)
    for form in (program.primal, program.dual):
        assert form.solve("CLARABEL") == pytest.approx(solution.value, abs=1e-6)


def test_a_restricted_test_against_a_linear_program():
    rises = np.diff(np.eye(6), axis=0)
    best = linprog(-B.weights, np.vstack([A.weights, -rises]), [0.4, *[0] * 5], bounds=(0, 1))
    solution = sv.neyman_pearson(A, B, 0.4).subject_to(lambda phi: [cp.diff(phi) >= 0]).solve()
    assert solution.value == pytest.approx(1 + best.fun) and sv.check(solution)
    assert solution.value > sv.neyman_pearson(A, B, 0.4).solve().value + 0.01
    priced = sv.neyman_pearson(A, B, 0.4).with_penalty(lambda phi: 0.16 * cp.sum(phi)).solve()
    assert priced.value == pytest.approx(1 + linprog(0.16 - B.weights, [A.weights], [0.4], bounds=(0, 1)).fun)


def test_a_false_claim_is_refuted_and_a_test_too_large_proves_nothing():
    solution = sv.neyman_pearson(A, B, 0.1).solve()
    greedy = replace(solution.certificate, lower=0.55, upper=0.55, primal={"r": np.array([0, 0, 0, 0, 1, 1.0])})
    assert not greedy.verify() and sv.check(replace(solution, value=0.55, certificate=greedy)).verdict == "refuted"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sv.neyman_pearson(A, B, 0.1, 10**9), "too many types"),
        (lambda: sv.neyman_pearson(*[sv.pmf(np.full(500, 0.002))] * 2, 0.1, 500), "too many types"),
        (lambda: sv.neyman_pearson(*NOISY, 0.1, 2), "one observation"),
        (lambda: sv.neyman_pearson(A, B, 1.5), "probability"),
        (lambda: sv.neyman_pearson(A, B, 0.1, 0), "whole number"),
        (lambda: sv.neyman_pearson(A, B, 0.1).solve().chance([1, 2]), "n = 1"),
        (lambda: sv.neyman_pearson(A, B, 0.1).subject_to(lambda phi: [phi >= 0.5]), "level alpha"),
        (lambda: sv.MinimaxTest([A]), "two or more"),
        (lambda: sv.MinimaxTest({"a": A, "b": [0.5, 0.5]}), r"hypotheses\['b'\]"),
        (lambda: sv.MinimaxTest([A, B, A]).sample_size(0.1), "cannot tell 0 from 2"),
        (lambda: sv.MinimaxTest([A, B]).risk(0), "whole number"),
        (lambda: sv.SequentialTest(A, sv.sets.total_variation(B, 0.5)), "never stop"),
        (lambda: sv.SequentialTest(A, B, alpha=0), "alpha"),
        (lambda: sv.SequentialTest(A, B).update([1, 2]), "not one"),
    ],
)
def test_bad_input_is_refused_quickly(call, words):
    started = time.perf_counter()
    with pytest.raises(sv.InputError, match=words):
        call()
    assert time.perf_counter() - started < 5


def test_minimax_risk_is_the_sum_of_chernoff_bounds_and_holds_exactly():
    biases = {"low": 0.2, "fair": 0.5, "high": 0.8}
    test = sv.MinimaxTest({name: sv.pmf([1 - p, p]) for name, p in biases.items()})
    s = np.linspace(0, 1, 100_001)
    near = -np.log(0.2**s * 0.5 ** (1 - s) + 0.8**s * 0.5 ** (1 - s)).min()
    assert test.risk(50) == pytest.approx(2 * math.exp(-50 * near))
    assert test.sample_size(0.01) == math.ceil(math.log(200) / near)
    for n in (1, 7, 30, 100):
        chosen = np.array([test.decide(sv.counts([n - k, k])) for k in range(n + 1)])
        assert all(stats.binom.pmf(range(n + 1), n, p) @ (chosen != name) <= test.risk(n) for name, p in biases.items())


def test_minimax_keeps_its_risk_at_the_least_favourable_members():
    third = sv.sets.total_variation(sv.pmf({0: 0.05, 2: 0.6, 6: 0.35}), 0.05)
    test, rng = sv.MinimaxTest([*NOISY, third]), np.random.default_rng(0)
    n = test.sample_size(0.2)
    for pair, match in test.matches.items():
        for truth, law in zip(pair, match.least_favourable, strict=True):
            assert len(law) == 7  # a set is the same in each of its matches
            wrong = [test.decide(rng.choice(law.points, n, p=law.weights)) != truth for _ in range(100)]
            assert np.mean(wrong) <= 0.2


@pytest.mark.parametrize("hypotheses", [(A, B), NOISY, COINS, (SETS["transport"], B)])
def test_sequential_keeps_its_rates_and_stops_in_time(hypotheses):
    rng = np.random.default_rng(0)

    def runs(test, law, count):
        return [test.run(row) for row in rng.choice(law.points, (count, 400), p=law.weights)]

    loose = sv.SequentialTest(*hypotheses, alpha=0.2, beta=0.1)
    for solution, wrong, level in zip(loose.solutions, (True, False), (0.2, 0.1), strict=True):
        errors = np.mean([run.decision is wrong for run in runs(loose, solution.least_favourable[1], 400)])
        assert 0 < errors <= level + 2 * math.sqrt(level / 400)
    strict = sv.SequentialTest(*hypotheses, alpha=0.001, beta=0.001)
    stops = runs(strict, strict.solutions[0].least_favourable[0], 300)
    assert 0.9 < np.mean([run.n for run in stops]) * strict.solutions[0].value / math.log(1000) < 1.3


def test_sequential_is_walds_test_between_two_laws():
    stream = np.random.default_rng(1).choice(6, 300, p=B.weights)
    ratios = np.cumsum(np.log(B.weights / A.weights)[stream])
    test, source = sv.SequentialTest(A, B, alpha=1e-30), iter(stream)
    result = test.run(stream)
    assert (result.decision, result.n) == (True, np.argmax(ratios >= 30 * math.log(10)) + 1)
    assert test.run(source).n == result.n == 300 - len(list(source))
    assert [test.update(z) for z in stream[: result.n + 1]] == [None] * (result.n - 1) + [True] * 2
    assert pickle.loads(pickle.dumps(test)).n == result.n
    assert [(run.decision, run.n) for run in map(test.run, ([], stream[:3]))] == [(None, 0), (None, 3)]


def test_sequential_where_a_symbol_rules_a_hypothesis_out():
    test = sv.SequentialTest(sv.pmf([0.8, 0.2, 0]), sv.pmf([0.2, 0.799, 0.001]))
    assert [test.run(s).decision for s in ([2], [1] * 20, [0] * 20, [9] * 20)] == [True, True, False, None]
    apart = sv.SequentialTest(sv.pmf([1, 0]), sv.pmf([0, 1]))
    assert [apart.run([z]).decision for z in (0, 1)] == [False, True]


def test_samples_promise_nothing():
    rng = np.random.default_rng(0)
    first, second = (sv.samples(rng.normal(shift, size=(200, 2))) for shift in (0, 1))
    minimax, sequential = sv.MinimaxTest([first, second]), sv.SequentialTest(first, second)
    result = sequential.run(rng.normal(1, size=(100, 2)))
    assert result.decision and all("promise nothing" in repr(x) for x in (minimax, sequential, result))
    with pytest.warns(UserWarning, match="promise nothing"):
        minimax.risk(10)
    assert "promise nothing" not in repr(sv.MinimaxTest([A, B]))


def test_plots_show_the_numbers():
    solution = sv.neyman_pearson(*NOISY, 0.1).solve()
    assert solution.plot().lines[-1].get_xydata()[0] == pytest.approx([0.1, 1 - 0.7103125], abs=1e-4)
    n, bound = (test := sv.MinimaxTest([A, B])).plot().lines[0].get_data()
    assert bound == pytest.approx(test.risk(n))
    result = sv.SequentialTest(A, B).run([5] * 9)
    assert result.plot().lines[0].get_ydata() == pytest.approx(np.log(6) * np.arange(3))
    plt.close("all")
