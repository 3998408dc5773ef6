"""Frozen scipy.stats laws, against closed forms."""

import math
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import special, stats
from scipy.optimize import brentq
from scipy.stats import norm

import ssvm_cvx as sv

LINEAR, EVERY, polynomial = sv.features.linear(), sv.features.indicators(), sv.features.polynomial
D, log = sv.mismatched_divergence, math.log
SIZES = (1e-6, 1.0, 1e6)


def holds(program, value):
    solution = program.solve()
    assert solution.lower <= value <= solution.upper, (solution, value)
    assert solution.value == pytest.approx(value, rel=1e-6, abs=1e-12)
    return solution


def families(loc, scale):
    """Programs, and their values. The shift is the one that doubles can hold at this location."""
    shift = ((loc + scale) - loc) / scale
    return {
        "normal": (
            sv.error_exponent(norm(loc, scale), norm(loc + scale, scale), LINEAR, 1 / 8),
            (shift - 0.5) ** 2 / 2,
        ),
        "normal variance": (D(norm(loc, 2 * scale), norm(loc, scale), polynomial(2)), 1.5 - log(2)),
        "exponential": (D(stats.expon(loc, 3 * scale), stats.expon(loc, scale), LINEAR), 2 - log(3)),
        "gamma": (D(stats.gamma(3, loc, scale / 2), stats.gamma(3, loc, scale), LINEAR), 3 * (log(2) - 0.5)),
        "laplace": (D(stats.laplace(loc, scale), norm(loc, scale), polynomial(4)), (1 - log(2)) / 2),
        "logistic": (
            D(stats.logistic(loc + scale, scale), stats.logistic(loc, scale), EVERY),
            shift / math.tanh(shift / 2) - 2,
        ),
        "cauchy": (D(stats.cauchy(loc, 2 * scale), stats.cauchy(loc, scale), EVERY), log(9 / 8)),
        "poisson": (D(stats.poisson(1.01 * scale), stats.poisson(scale), LINEAR), scale * (1.01 * log(1.01) - 0.01)),
    }


@pytest.mark.parametrize("loc", [0.0, -1e-6, 1e6])
@pytest.mark.parametrize("scale", SIZES)
def test_families_at_any_location_and_scale(loc, scale):
    for program, value in families(loc, scale).values():
        holds(program, value)


@pytest.mark.parametrize(
    ("make", "value"),
    [
        (lambda: sv.error_exponent(norm(0, 1), norm(1, 1), LINEAR, 1 / 8), 1 / 8),
        (lambda: D(stats.poisson(5), stats.poisson(3), LINEAR), 5 * log(5 / 3) - 2),
        (lambda: D(stats.laplace(0, 1), norm(0, 1), polynomial(2)), (1 - log(2)) / 2),
        (lambda: D(stats.laplace(0, 1), norm(0, 1), polynomial(4)), (1 - log(2)) / 2),
        (lambda: D(stats.laplace(), norm(), lambda z: np.column_stack([z**4, z**2])), (1 - log(2)) / 2),
        (lambda: D(norm(1, 1), stats.cauchy(), LINEAR), 0),  # any tilt diverges
        (lambda: D(stats.expon(scale=3), stats.lognorm(1), LINEAR), 0),  # and so does any tilt to the right
        (lambda: sv.chernoff_information(norm(), norm(1, 1), polynomial(4)), 1 / 8),
        (lambda: sv.chernoff_information(stats.expon(), stats.expon(1), EVERY), 1),
        (lambda: D(stats.uniform(0, 1), stats.uniform(0, 2), EVERY), log(2)),
        (lambda: D(stats.uniform(0, 2), stats.uniform(0, 1), EVERY), math.inf),
        (lambda: D(stats.triang(0.3), stats.uniform(), EVERY), log(2) - 0.5),
        (lambda: D(stats.gamma(0.5), stats.gamma(2), np.log), -1.5 * special.digamma(0.5) - math.lgamma(0.5)),
        (lambda: D(norm(7), norm(), lambda z: z > 7), -log(2) - (norm.logsf(7) + norm.logcdf(7)) / 2),
        (lambda: D(sv.samples([0.0, 1, 2]), norm(), LINEAR), 0.5),
        (lambda: D(sv.counts([1, 1]), stats.poisson(1), EVERY), 1 - log(2)),
        (lambda: D(sv.samples([0.0, 1]), norm(), EVERY), math.inf),
        (lambda: D(norm(1), norm(), LINEAR, ridge=1), 1 / 4),
        (lambda: D(norm(1), norm(), LINEAR).subject_to(lambda r: [r <= 0.5]), 3 / 8),
        (lambda: sv.mismatched_variation(norm(1), norm(), EVERY), 2 * norm.cdf(0.5) - 1),
        (lambda: sv.mismatched_variation(norm(1), norm(), LINEAR), 0),
        (lambda: sv.neyman_pearson(norm(), norm(1), 0.05), norm.cdf(norm.isf(0.05) - 1)),
        (lambda: sv.neyman_pearson(norm(), norm(0, 2), 0.05), 2 * norm.cdf(norm.isf(0.025) / 2) - 1),
        (lambda: sv.neyman_pearson(norm(1e6, 1e-3), norm(1e6, 2e-3), 0.05), 2 * norm.cdf(norm.isf(0.025) / 2) - 1),
        (lambda: sv.robust_exponent(norm(), norm(1), 1 / 8), 1 / 8),
        (lambda: sv.neyman_pearson(stats.laplace(), stats.laplace(1), 0.05), 1 - 0.05 * math.e),
        (
            lambda: sv.neyman_pearson(stats.poisson(3), stats.poisson(5), stats.poisson.sf(6, 3)),
            stats.poisson.cdf(6, 5),
        ),
    ],
)
def test_known_values_are_in_the_bracket_and_not_called_proven(make, value):
    solution = holds(make(), value)
    verdict = sv.check(solution)
    assert verdict.verdict == "unproven" and "quadrature" in verdict.reason and solution.certificate.verify()


@pytest.mark.parametrize(
    ("make", "tail"),
    [
        (lambda: D(stats.cauchy(), norm(), LINEAR), r"tail of mu, cauchy\(\)"),
        (lambda: D(norm(50), norm(), LINEAR), r"right tail of pi, norm\(\)"),
        (lambda: D(sv.samples([1, 300]), stats.poisson(1), EVERY), "right tail of pi"),
        (lambda: D(sv.samples([0, -50.5]), norm(), lambda z: abs(z + 50.5) < 0.1), "left tail of pi"),
    ],
)
def test_a_tail_that_cannot_be_settled_is_named(make, tail):
    program = make()
    with pytest.raises(sv.SolveError, match=tail):
        program.solve()


def test_the_solution_is_about_the_real_line():
    solution = D(stats.laplace(), norm(), polynomial(4)).solve()
    assert solution.hyperplane.coef == pytest.approx([0, 0.25, 0, 0], abs=1e-7)
    program = sv.error_exponent(norm(), norm(1), LINEAR, 1 / 8)
    solution = pickle.loads(pickle.dumps(program.solve()))
    assert solution.hyperplane([0.5]) == pytest.approx(0, abs=1e-7) and "quadrature" in solution._repr_html_()
    assert program.solve("CLARABEL").value == pytest.approx(1 / 8) and solution.plot().get_title().endswith("0.125")
    assert program.audit(([1.0], -0.25)).achieved == pytest.approx(0.75**2 / 2)
    curve = sv.exponent_curve(norm(), norm(1), EVERY, [0, 0.02, 0.32, 1])
    assert curve.beta == pytest.approx([0.5, 0.32, 0.02, 0], abs=1e-9)
    test = sv.neyman_pearson(norm(), norm(1), 0.05).solve()
    assert [test.chance(z) for z in (-99, 1.644, 1.646, 99)] == [0, 0, 1, 1]
    assert test.hyperplane.predict([1.644, 1.646]).tolist() == [False, True]
    assert test.threshold == pytest.approx(math.exp(norm.isf(0.05) - 0.5), rel=1e-4)
    plt.close("all")


def test_hubers_contaminated_normals():
    """The least favourable likelihood ratio is the normal one, clipped at k and 1 − k."""
    k = brentq(lambda k: 0.95 * (norm.cdf(k) + norm.sf(k - 1) * math.exp(0.5 - k)) - 1, 0.5, 9)
    overlap = 2 * norm.sf(k - 1) * math.exp(0.25 - k / 2) + math.exp(-1 / 8) * (2 * norm.cdf(k - 0.5) - 1)
    noisy = [sv.sets.contamination(norm(mean), 0.05) for mean in (0, 1)]
    solution = holds(sv.chernoff_information(*noisy, EVERY), -log(0.95 * overlap))
    assert 2 * solution.hyperplane([-2, 0.75, 3]) == pytest.approx([0.5 - k, 0.25, k - 0.5], abs=5e-3)
    assert sv.check(solution).verdict == "unproven"


@pytest.mark.parametrize("listed", [False, True])
def test_a_vast_coefficient_on_the_first_symbol_leaves_the_threshold_its_digits(listed):
    laws = [stats.poisson(3), stats.poisson(6)]
    if listed:
        laws = [sv.pmf(law.pmf(range(-1, 32)), range(-1, 32)) for law in laws]
    solution = D(sv.sets.contamination(laws[0], 0.05), laws[1], EVERY).solve()
    mean = stats.poisson.pmf(range(32), 6) @ np.exp(solution.hyperplane(np.arange(32)))
    assert log(mean) == pytest.approx(-solution.value) and solution.plot().figure
    plt.close("all")


def test_a_law_with_few_points_is_a_pmf():
    die = stats.rv_discrete(values=([1, 2, 6], [0.5, 0.25, 0.25]))
    assert sv.check(D(die, stats.randint(1, 7), EVERY).solve())
    assert D(die, stats.randint(1, 7), EVERY).solve().value == pytest.approx(log(6) - 1.5 * log(2))
    coins = stats.bernoulli(0.25), stats.bernoulli(0.75)
    assert sv.neyman_pearson(*coins, 0.05, 10).solve().value == pytest.approx(0.04785461)
    assert sv.UniversalTest(coins[0]).test([0, 2]).forbidden == (2,)
    assert sv.chernoff_information(sv.sets.contamination(coins[0], 0.25), coins[1], EVERY).solve().value > 0


@pytest.mark.parametrize(
    ("null", "other", "features", "n"),
    [
        (norm(1e6, 1e-3), norm(1e6, 3e-3), None, 20),
        (stats.cauchy(), stats.cauchy(1), None, 120),
        (stats.expon(), stats.expon(scale=3), LINEAR, 30),
        (stats.poisson(4), stats.poisson(7), EVERY, 30),
    ],
)
def test_universal_test_keeps_its_level_and_has_power(null, other, features, n):
    test, rng = sv.UniversalTest(null, features, 0.1, random_state=0, resamples=999), np.random.default_rng(0)
    alarms = test.statistics(null.rvs((1000, n), random_state=rng)) > test.critical_value(n)
    assert alarms.mean() == pytest.approx(0.1, abs=0.04)
    result = pickle.loads(pickle.dumps(test)).test(other.rvs(n, random_state=rng))
    assert result.reject and not result.forbidden and "Reject" in result.summary()


def test_a_null_forbids_only_what_its_density_does():
    assert sv.UniversalTest(stats.expon(), resamples=99).test([1.0, -0.5]).forbidden == (-0.5,)
    assert sv.UniversalTest(stats.poisson(2), resamples=99).test([1, 0.5]).forbidden == (0.5,)
    rng = np.random.default_rng(0)
    detector = sv.ChangeDetector(stats.expon(), LINEAR, run_length=200, random_state=0)
    quiet = [detector.run(rng.exponential(size=4000)).time for _ in range(40)]
    assert 130 < np.mean(quiet) < 350 and detector.run(rng.exponential(6, 50)).time < 10
    assert "rules out" in detector.run([1.0, -1.0]).cause


def test_error_rates_and_tests_of_a_finite_n():
    laws = norm(), norm(1)
    rates = sv.error_rates(sv.chernoff_information(*laws, LINEAR).solve(), *laws, [1, 64], draws=4000)
    assert (abs(rates.miss - norm.cdf(-np.sqrt([1, 64]) / 2)) < 4 * rates.miss_error).all() and not rates.exact.any()
    minimax = sv.MinimaxTest([*laws, norm(3)])
    assert minimax.risk(40) == pytest.approx(math.exp(-5) + math.exp(-20)) and minimax.decide([2.4, 1.9]) == 2
    assert sv.SequentialTest(*laws).run([1.5] * 9).n == math.ceil(log(20))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: D(norm, norm(), LINEAR), "family of laws"),
        (lambda: D(norm(0, -1), norm(), LINEAR), "parameters scipy rejects"),
        (lambda: D(norm([0, 1]), norm(), LINEAR), "several laws"),
        (lambda: D(norm(1e9, 1e-9), norm(), LINEAR), "subtract its location"),
        (lambda: D(stats.multivariate_normal([0, 0]), norm(), LINEAR), "must be a distribution"),
        (lambda: D(sv.samples(np.eye(2)), norm(), LINEAR), "2 columns"),
        (lambda: D(norm(1), norm(), EVERY, ridge=1), "no coefficients"),
        (lambda: sv.neyman_pearson(norm(), norm(1), 0.05, 10**6), "the limit is 20,000"),
        (lambda: sv.neyman_pearson(sv.sets.hull([norm()]), norm(1), 0.05, 2), "one observation"),
        (lambda: D(norm(1), sv.sets.wasserstein(norm(), 0.1, np.eye(2)), EVERY), "cost as a function"),
        (lambda: sv.robust_divergence(norm(), sv.MomentClass(LINEAR, [1], support=[0, 2])), "outside the class"),
        (lambda: D(norm(1), sv.sets.band(0, 1, [0, 1]) & sv.sets.contamination(norm(), 0.1), EVERY), "is empty"),
        (lambda: sv.MomentClass.of(norm(), np.tanh), r"sv.pmf\(law\)"),
        (lambda: sv.MomentClass.of(stats.cauchy(), LINEAR), "has no mean"),
        (lambda: sv.MomentClass.of(norm(1e3, 1e-3), polynomial(2)), "lose its width"),
        (lambda: sv.UniversalTest(norm(), EVERY), "no value recurs"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(sv.InputError, match=words):
        call()
