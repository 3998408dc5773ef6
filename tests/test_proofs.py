"""The exact checker: what it proves, what it refuses to, and the answers that double precision alone gets wrong."""

import ast
from dataclasses import replace
from fractions import Fraction
from math import inf, log, sqrt
from pathlib import Path

import mpmath
import numpy as np
import pytest
import ugly_problems
from known import EVERY, REGULAR, TILTED, UNIFORM
from tampering import false_claims

import ssvm_cvx as sv
from ssvm_cvx.features import indicators, kernel, linear, polynomial

# Each is on the edge of its regime only because 0.09 is not 0.3², or log(2) not the log of 2.
CONVENTIONS = {
    "exponent, at the jump",
    "two classes, at a jump",
    "robust, no variance, on it",
    "robust, no variance, off it",
}


def proven(program):
    solution = program.solve()
    verdict = sv.check(solution)
    assert verdict.verdict == "proven", verdict.reason
    assert solution.lower <= verdict.lower <= verdict.upper <= solution.upper
    assert solution.certificate.verify()
    return solution


def worst(x, moments, a, b):
    return sv.robust_divergence(
        sv.samples([x]), sv.MomentClass(polynomial(len(moments)), moments, support=sv.Interval(a, b))
    )


@pytest.mark.parametrize("name", EVERY)
def test_every_regime_is_proven_unless_it_rests_on_a_convention(name):
    if name not in CONVENTIONS:
        assert proven(EVERY[name].build()).value == pytest.approx(EVERY[name].value, rel=1e-7, abs=1e-12)
        return
    solution = EVERY[name].build().solve()
    verdict = sv.check(solution)
    assert verdict.verdict == "unproven" and not verdict and verdict.reason
    assert "to within rounding" in solution.certificate.convention


def test_the_checker_imports_nothing_else_of_ours():
    for path in (Path(sv.__file__).parent / "proof").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert node.level <= 1 and "ssvm_cvx" not in (node.module or ""), path


def test_a_sentinel_value():
    mu, pi = sv.samples([0, 2, 6]), sv.samples([0, 2, 3, 5, 6, 6, 8, 99999])
    assert proven(sv.mismatched_divergence(mu, pi, polynomial(3))).value == pytest.approx(0.345522, abs=1e-6)


@pytest.mark.parametrize("rows", [1000, 20_000])
def test_a_sentinel_among_many_rows(rows):
    """The sentinel lets the cube's mean rise for nothing, so its coefficient cannot be positive."""
    rng = np.random.default_rng(0)
    mu, pi = rng.normal(0.2, size=rows), np.append(rng.normal(size=rows - 1), 99999)
    solution = proven(sv.mismatched_divergence(sv.samples(mu), sv.samples(pi), polynomial(3)))
    clean = [sv.mismatched_divergence(sv.samples(mu), sv.samples(pi[:-1]), polynomial(k)).solve().value for k in (2, 3)]
    assert (
        clean[0] <= solution.value + log(1 - 1 / rows) + 1e-4 and solution.value + log(1 - 1 / rows) <= clean[1] + 1e-9
    )


@pytest.mark.parametrize("b", [1e5, 1e9, inf])
def test_four_moments_on_a_wide_support(b):
    assert proven(worst(6, (1, 2, 6, 24), 0, b)).value == pytest.approx(log(75), rel=1e-6)


@pytest.mark.parametrize(("a", "b"), [(0, 1e15), (0, inf), (-1e15, 1e15), (-inf, inf)])
def test_cantelli_on_a_wide_support(a, b):
    assert proven(worst(4, (1, 2), a, b)).value == pytest.approx(log(10), rel=1e-6)


def test_markov_on_a_half_line():
    assert proven(worst(7, (2,), 0, inf)).value == pytest.approx(log(3.5), rel=1e-6)


def test_a_mean_alone_says_nothing_on_the_whole_line():
    assert worst(7, (2,), -inf, inf).solve().value == pytest.approx(0, abs=1e-12)


def test_a_narrow_interval_far_from_zero():
    """Cantelli's bound, with a mean and a variance that doubles hold exactly."""
    mean, variance = 2**16 + 0.25, 2.0**-6
    solution = proven(worst(mean + 0.5, (mean, mean**2 + variance), 2**16, 2**16 + 1))
    assert solution.value == pytest.approx(log(1 + 0.25 / variance), rel=1e-6)


@pytest.mark.parametrize("b", [1e5, inf])
def test_a_true_null_on_a_wide_support_is_kept(b):
    test = sv.UniversalTest(sv.MomentClass(polynomial(4), (1, 2, 6, 24), support=sv.Interval(0, b)))
    rng = np.random.default_rng(0)
    assert sum(test.test(rng.exponential(size=50)).reject for _ in range(10)) <= 1
    assert test.test(rng.exponential(4, size=100)).reject


def test_a_long_sum():
    solution = sv.max_margin([np.zeros(5000), np.full(5000, 2.2)], [0, 1]).solve()
    assert Fraction(solution.lower) ** 2 <= Fraction(2.2) ** 2 * 1250 <= Fraction(solution.upper) ** 2
    assert solution.value == pytest.approx(1.1 * sqrt(5000)) and sv.check(solution)


def test_a_residual_is_not_priced_at_the_claimed_multiplier():
    z = np.arange(3.0)
    true = proven(sv.mismatched_divergence(TILTED, UNIFORM, np.column_stack([z, z + 2.0**-40 * z**2])))
    assert true.value == pytest.approx(0.200667, abs=1e-6)
    other = sv.mismatched_divergence(TILTED, UNIFORM, linear()).solve()
    forged = replace(
        other.certificate, quantity=true.quantity, primal={"r": np.append(other.certificate.primal["r"], 0.0)}
    )
    assert not forged.verify()
    assert not sv.check(replace(other, certificate=forged))


def test_a_tiny_mass():
    null = sv.MomentClass.of(sv.pmf([0.5, 1e-12, 0.5 - 1e-12]), indicators())
    assert proven(sv.robust_divergence(sv.pmf([0.25, 0.5, 0.25]), null)).value == pytest.approx(13.1223634, abs=1e-7)


def test_a_tiny_ridge():
    """Outside the hull, with ψ on {0, 1} and a mean of 2, the value is all but 1/(2λ) + log 2."""
    solution = proven(sv.mismatched_divergence(sv.samples([2.0]), sv.pmf([0.5, 0.5]), linear(), ridge=1e-14))
    assert solution.value == pytest.approx(0.5e14 + log(2), rel=1e-9)


def test_a_kernel_margin_near_rounding():
    """Alternate labels on a line, under a kernel that is all but flat: the margin is 1/√(yᵀK⁻¹y)."""
    x, y = np.arange(6.0), np.array([1, -1] * 3)
    with mpmath.workdps(60):
        gram = mpmath.matrix([[mpmath.exp(-0.03 * (a - b) ** 2) for a in x] for b in x])
        expected = float(1 / mpmath.sqrt(mpmath.fdot(y.tolist(), mpmath.lu_solve(gram, y.tolist()))))
    assert proven(sv.max_margin(x, y, kernel(gamma=0.03))).value == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("seed", range(0, 800, 5))
def test_ugly_problems_are_never_refuted(seed):
    solution = ugly_problems.draw(seed)[2].solve()
    verdict = sv.check(solution)
    assert verdict.verdict == "proven" or (verdict.verdict == "unproven" and solution.certificate.convention)


def test_no_false_claim_is_proven():
    verdicts = [sv.check(forged).verdict for forged in false_claims(REGULAR, 250)]
    assert "proven" not in verdicts and verdicts.count("refuted") > 100


def test_a_loose_bracket_is_not_proven():
    solution = REGULAR["exponent"].build().solve()
    blunt = {name: 0.9 * value for name, value in solution.certificate.primal.items()}
    verdict = sv.check(replace(solution, certificate=replace(solution.certificate, primal=blunt, lower=0.0)))
    assert verdict.verdict == "unproven" and verdict.lower < solution.value < verdict.upper


@pytest.mark.parametrize("support", [range(3), [0, 1, 2]])
def test_an_empty_class_is_refused_however_its_support_is_written(support):
    with pytest.raises(sv.InputError, match="class is empty: moment 0"):
        sv.MomentClass(np.array([0.0, 1, 2]), [3], support=support)


def test_check_needs_a_solution():
    with pytest.raises(sv.InputError, match="solve"):
        sv.check(REGULAR["exponent"].build())


@pytest.mark.parametrize("eta", [0.02, 0.1])
def test_an_exponent_of_many_features_leaves_enough_of_eta_for_its_proof(eta):
    rng = np.random.default_rng(2)
    null, other = (sv.samples(rng.gamma(9.0, 1 / 3, (2000, 400)) + shift) for shift in (0.0, 0.04))
    solution = sv.error_exponent(null, other, sv.features.linear(), eta).solve("NEWTON")
    assert solution.status == "optimal" and solution.certificate.verify()
