"""A frozen scipy.stats law goes wherever a pmf does. `python -m benchmarks course` runs the whole cross."""

import math
import pickle
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import integrate, stats
from scipy.optimize import minimize, minimize_scalar
from scipy.stats import expon, norm, poisson
from test_densities import EVERY, LINEAR, D, holds, polynomial

import ssvm_cvx as sv
from ssvm_cvx import sets

LINE, NP, log = sv.Interval(-math.inf, math.inf), sv.neyman_pearson, math.log


class chi_square(sets.Ball):
    keeps_support = True

    def constraints(self, p, q):
        return [cp.sum_squares(cp.multiply(p - q, q**-0.5)) <= self.radius]


class own_variation(sets.Ball):
    def constraints(self, p, q):
        return [cp.norm1(p - q) <= 2 * self.radius]


def bumps(z):
    return np.exp(-(np.subtract.outer(z, [1.0, 4.0]) ** 2) / 4)


HYPOTHESES = {  # each is made from a law, and from a second one that is near it
    "law": lambda law, near: law,
    "contamination": lambda law, near: sets.contamination(law, 0.02),
    "total_variation": lambda law, near: sets.total_variation(law, 0.02),
    "relative_entropy": lambda law, near: sets.relative_entropy(law, 0.01),
    "wasserstein": lambda law, near: sets.wasserstein(law, 0.02),
    "own ball": lambda law, near: chi_square(law, 0.01),
    "hull": lambda law, near: sets.hull([law, near]),
    "two balls": lambda law, near: sets.contamination(law, 0.05) & sets.total_variation(law, 0.02),
    "ball and class": lambda law, near: (
        sets.contamination(law, 0.05) & sv.MomentClass(bumps, upper=[None, 0.4], support="observed")
    ),
    "band": lambda law, near: sets.band(0.1, 0.5, range(4)),
    "where": lambda law, near: sets.where(lambda p: [p[0] >= 0.4], range(4)),
    "class": lambda law, near: sv.MomentClass(LINEAR, [1.0], support=range(4)),
    "ball round a pmf": lambda law, near: sets.total_variation(sv.pmf([0.5, 0.3, 0.2]), 0.1),
}
PROGRAMS = {
    "divergence": lambda h, law: D(law, h, bumps),
    "divergence, turned": lambda h, law: D(h, law, bumps, ridge=0.1),
    "exponent": lambda h, law: sv.error_exponent(h, law, bumps, 0.05),
    "restricted": lambda h, law: sv.chernoff_information(h, law, bumps).subject_to(lambda r: [cp.norm(r) <= 0.5]),
    "variation": lambda h, law: sv.mismatched_variation(law, h, bumps),
    "chernoff": lambda h, law: sv.chernoff_information(law, h, EVERY),
    "robust_divergence": lambda h, law: sv.robust_divergence(law, h if isinstance(h, sets.LawSet) else sets.hull([h])),
    "robust_exponent": lambda h, law: sv.robust_exponent(h, law, 0.05),
    "neyman_pearson": lambda h, law: NP(h, law, 0.1),
}
FAMILIES = {  # three laws; the points of an even grid, none of which is whole; and how near its answer is
    "lattice": ((poisson(2), poisson(2.5), poisson(5)), np.arange(32), 1e-6),
    "continuous": ((norm(1.5), norm(2), norm(3.5, 1.1)), np.arange(-6, 12, 0.04) + 0.013, 1e-3),
}


def agrees_with_a_grid(family, hypothesis, program):
    """The same calls, on pmfs that the test makes by itself."""
    laws, points, accuracy = FAMILIES[family]
    masses = [law.pmf(points) if family == "lattice" else law.pdf(points) for law in laws]

    def solved(law, near, other):
        try:
            return PROGRAMS[program](HYPOTHESES[hypothesis](law, near), other).solve()
        except sv.InputError as error:
            assert "outside the class's support" in str(error)

    solution, plain = solved(*laws), solved(*(sv.pmf(p / p.sum(), points) for p in masses))
    assert (solution and solution.value) == (plain and pytest.approx(plain.value, rel=accuracy, abs=1e-9))
    return solution


@pytest.mark.parametrize(
    ("family", "hypothesis", "program"),
    [
        *(("lattice", *pair) for pair in zip(HYPOTHESES, cycle(list(PROGRAMS)[::-1]), strict=False)),
        *(
            ("continuous", *pair)
            for pair in zip(["hull", "two balls", "band", "where", "class"], PROGRAMS, strict=False)
        ),
    ],
)
def test_every_kind_of_hypothesis_and_every_program(family, hypothesis, program):
    agrees_with_a_grid(family, hypothesis, program)


def best(objective):
    return -minimize_scalar(lambda t: -objective(t), bounds=(0, 9), options={"xatol": 1e-10}).fun


def contaminated_parabola():
    """Only f = −a(z − b)² is bounded above. The outliers sit at b."""

    def loss(x):
        a, b = math.exp(x[0]), x[1]
        return a * (1 + (2 - b) ** 2) + log(0.95 * math.exp(-a * b**2 / (1 + 2 * a)) / math.sqrt(1 + 2 * a) + 0.05)

    return -minimize(loss, [-2, 4], method="Nelder-Mead", options={"xatol": 1e-10, "fatol": 1e-15}).fun


def mean_log(t):
    """Of ℓ = 1 + t(z − 1)/10, under the exponential law of mean 3."""
    return integrate.quad(lambda z: log(1 + t * (z - 1) / 10) * math.exp(-z / 3) / 3, 0, math.inf, epsabs=1e-13)[0]


def coins(p, q):
    return stats.entropy([p, 1 - p], [q, 1 - q])


NOISY = sets.contamination(norm(), 0.05)
KNOWN = {
    "no line is bounded": (lambda: D(norm(2), NOISY, LINEAR), 0),
    "nor for a ball of one's own": (lambda: D(norm(2), own_variation(norm(), 0.05), LINEAR), 0),
    "parabola": (lambda: D(norm(2), NOISY, polynomial(2)), contaminated_parabola()),
    "restricted cubic": (
        lambda: D(norm(2), NOISY, polynomial(3)).subject_to(lambda r: [cp.norm(r) <= 10]),
        contaminated_parabola(),
    ),
    "support": (
        lambda: D(stats.beta(5, 1), sets.contamination(stats.uniform(), 0.05, support=[1.2]), LINEAR),
        best(lambda t: t * 5 / 6 - log(0.95 * math.expm1(t) / t + 0.05 * math.exp(1.2 * t))),
    ),
    "transport moves a mean": (lambda: D(sets.wasserstein(norm(1), 0.1), norm(), LINEAR), 0.9**2 / 2),
    "so does entropy": (lambda: D(sets.relative_entropy(norm(2), 1 / 8), norm(), EVERY), 1.5**2 / 2),
    "and chi-square": (lambda: D(chi_square(norm(2), 0.01), norm(), LINEAR), 1.9**2 / 2),
    "hull": (lambda: D(poisson(5), sets.hull([poisson(2), poisson(3)]), EVERY), 5 * log(5 / 3) - 2),
    "a narrow hull": (lambda: D(norm(0, 3), sets.hull([norm(), norm(0, 0.2)]), EVERY), 4 - log(3)),
    "two hulls": (
        lambda: sv.error_exponent(sets.hull([norm(-1), norm()]), sets.hull([norm(1), norm(2)]), LINEAR, 1 / 8),
        1 / 8,
    ),
    "outliers explain it all": (lambda: D(norm(), sets.contamination(sv.pmf([0.5, 0.5]), 0.05), EVERY), -log(0.05)),
    "atoms": (lambda: D(sets.band([0.2, 0.5], [0.5, 0.8]), norm(), EVERY), math.inf),
    "a mean on a half-line": (
        lambda: sv.robust_divergence(expon(0, 3), sv.MomentClass(LINEAR, [1], support=sv.Interval(0, math.inf))),
        best(mean_log),
    ),
    "a mean on the line": (lambda: sv.robust_divergence(norm(1), sv.MomentClass(LINEAR, [0], support="observed")), 0),
    "a quantile": (
        lambda: sv.robust_divergence(norm(), sv.MomentClass(lambda z: z > 0, [0.2], support="observed")),
        coins(0.5, 0.2),
    ),
    "monotone": (
        lambda: D(poisson(5), poisson(3), EVERY).subject_to(lambda r: [cp.diff(r) >= 0]),
        5 * log(5 / 3) - 2,
    ),
    "ten normals": (lambda: NP(norm(), norm(1), 0.05, 10), norm.cdf(norm.isf(0.05) - 10**0.5)),
    "a tiny level": (lambda: NP(norm(), norm(1), 1e-15, 60), norm.cdf(norm.isf(1e-15) - 60**0.5)),
    "a tiny miss": (lambda: NP(norm(), norm(2), 0.05, 25), norm.cdf(norm.isf(0.05) - 10)),
    "variances": (lambda: NP(norm(), norm(0, 2), 0.01, 5), stats.chi2.cdf(stats.chi2.isf(0.01, 5) / 4, 5)),
    "gamma": (lambda: NP(expon(), expon(0, 2), 0.05, 7), stats.gamma.cdf(stats.gamma.isf(0.05, 7) / 2, 7)),
    "a wider support": (lambda: NP(stats.uniform(), stats.uniform(0, 1.2), 0.05, 7), 0.95 / 1.2**7),
    "a narrower one": (lambda: NP(stats.uniform(0, 1.2), stats.uniform(), 0.05, 7), 1 - 0.05 * 1.2**7),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_values(name):
    make, value = KNOWN[name]
    solution = holds(make(), value)
    assert sv.check(solution).verdict == "unproven" and solution.certificate.verify()


def test_the_test_of_ten_normals_is_a_threshold_on_their_mean():
    solution, bar = NP(norm(), norm(1), 0.05, 10).solve(), norm.isf(0.05) / 10**0.5
    spread = np.linspace(-2, 2, 10)
    for shift in (-50, -0.003, 0.003, 5):
        assert solution.decide(spread + bar + shift) == solution.hyperplane.decide(spread + bar + shift) == (shift > 0)
    levels, powers = solution.roc()
    assert powers == pytest.approx(norm.sf(norm.isf(levels) - 10**0.5), abs=1e-4)
    assert solution.threshold == pytest.approx(math.exp(10 * (bar - 0.5)), rel=1e-2)


def test_the_test_of_ten_counts_tosses_its_coin_on_their_total():
    solution = NP(poisson(3), poisson(4), poisson.sf(38, 30) + poisson.pmf(38, 30) / 4, 10).solve()
    samples = [37] + [0] * 9, [38] + [0] * 9, [4] * 9 + [2], [4] * 9 + [3]
    assert [solution.chance(sample) for sample in samples] == pytest.approx([0, 0.25, 0.25, 1])


def test_an_audit_finds_where_another_test_jumps():
    audit = NP(norm(), norm(1), 0.05).audit(sv.Hyperplane.from_coefficients([1.0], -1.777, like=norm()))
    assert audit.achieved == pytest.approx(norm.cdf(0.777))


def test_a_restricted_test_is_about_fixed_outcomes():
    monotone = NP(norm(), norm(0, 2), 0.05).subject_to(lambda r: [cp.diff(r) >= 0]).solve()
    assert monotone.value == pytest.approx(norm.cdf(norm.isf(0.05) / 2)) and "constant on each" in monotone.message
    assert [monotone.chance(-9), monotone.chance(1.7)] == pytest.approx([0, 1], abs=1e-5)
    shy = NP(norm(), norm(1), 0.05, 10).subject_to(lambda r: [r <= 0.5]).solve()
    assert shy.power == pytest.approx(norm.sf(norm.isf(0.1) - 10**0.5) / 2)
    assert "does not cover" in monotone.message and "does not cover" in shy.message


def test_a_class_on_the_line_gives_one_value_by_two_methods():
    standard = sv.MomentClass.of(norm(), polynomial(2))
    assert standard.support == LINE and standard.moments == pytest.approx([0, 1])
    by_roots, on_nodes = sv.robust_divergence(norm(1), standard).solve(), D(norm(1), standard, EVERY).solve()
    assert by_roots.value == pytest.approx(on_nodes.value)
    solution = sv.robust_exponent(norm(1), standard, 0).solve()
    assert solution.value == pytest.approx(by_roots.value) and np.isfinite(solution.hyperplane([0.123, 50])).all()


def test_a_class_that_escapes_along_a_tail_says_so():
    with pytest.raises(sv.SolveError, match="right tail of mu"):
        sv.robust_divergence(poisson(3), sv.MomentClass(LINEAR, [5], support="observed")).solve()
    with pytest.raises(sv.SolveError, match="left tail of class1"):
        sv.robust_exponent(sv.MomentClass(polynomial(2), [0, 1], support=LINE), norm(100), 0.1).solve()


def test_tests_rates_and_audits_take_sets_round_densities():
    noisy = [sets.contamination(norm(mean), 0.05) for mean in (0, 2, 4)]
    assert sv.MinimaxTest(noisy).decide([1.9, 2.2, 2.0, 1e6]) == 1
    assert sv.SequentialTest(*noisy[:2]).run([1e6] + [-0.2] * 20).decision is False  # one outlier does not decide
    curve = sv.exponent_curve(sets.hull([norm(-1), norm()]), norm(1), LINEAR, [0.02, 0.32])
    assert curve.beta == pytest.approx([0.32, 0.02])
    program = sv.chernoff_information(*noisy[:2], EVERY)
    solution = program.solve()
    assert program.audit(solution.hyperplane).achieved == pytest.approx(solution.value, rel=1e-4)
    assert sv.error_rates(solution, norm(), norm(2), 5, draws=500).miss < math.exp(-5 * solution.value)
    assert sv.UniversalTest(sv.MomentClass.of(expon(), LINEAR)).test(np.linspace(2, 9, 40)).reject


@pytest.mark.parametrize("name", ["parabola", "hull", "ten normals", "monotone"])
def test_solutions_are_saved_pickled_and_drawn(name, tmp_path):
    solution, points = KNOWN[name][0]().solve(), [0, 1, 5]
    solution.save(path := tmp_path / "density.ssvm")
    for again in (sv.load(path), pickle.loads(pickle.dumps(solution))):
        assert again.value == solution.value and (again.hyperplane(points) == solution.hyperplane(points)).all()
    assert sv.check(path).verdict == "unproven" and solution.plot().get_title()
    plt.close("all")


@pytest.mark.parametrize(
    "make", [lambda: sv.error_exponent(norm(), norm(1), LINEAR, 1 / 8), lambda: D(norm(2), NOISY, polynomial(2))]
)
def test_cvxpy_solves_the_dual_whose_masses_are_tiny(make):
    program = make()
    assert program.dual.solve("CLARABEL") == pytest.approx(program.solve().value, rel=1e-4)


def test_a_file_whose_nodes_were_chosen_by_an_earlier_release_still_verifies():
    solution = sv.load(Path(__file__).parent / "data" / "density.ssvm")
    assert solution.value == pytest.approx((1 - 0.2**0.5) ** 2 / 2) and solution.certificate.verify()
    assert not replace(solution.certificate, lower=0.16, upper=0.17).verify()
