"""The quick solvers and brackets for sets and chains, against the exact checker and the general solver."""

import numpy as np
import planned_problems
import pytest
from scipy.stats import wasserstein_distance

import ssvm_cvx as sv
from ssvm_cvx import sets
from ssvm_cvx.features import indicators, linear, polynomial
from ssvm_cvx.methods.shortcut import IN_DOUBLES

Z = np.linspace(-5, 6, 200)
Q0, Q1 = (mass / mass.sum() for mass in np.exp(-((Z - [[0], [1]]) ** 2) / 2))
KINDS = list(planned_problems.SETS)[1:]


def quick(program):
    solution = program.solve()
    assert IN_DOUBLES in solution.certificate.primal and solution.certificate.verify()
    assert (verdict := sv.check(solution)), verdict.reason
    return solution


def between(kind, features, z=Z, laws=(Q0, Q1)):
    return sv.error_exponent(
        *(planned_problems.SETS[kind](q, z, 0.002 if kind == "transport" else 0.02) for q in laws), features, 0.02
    )


@pytest.mark.parametrize("features", [indicators(), polynomial(2)], ids=repr)
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_set_takes_the_shortcut_and_is_proven(kind, features):
    solution = quick(between(kind, features))
    assert 0 < solution.value < sv.error_exponent(sv.pmf(Q0, Z), sv.pmf(Q1, Z), features, 0.02).solve().value
    hardest = sv.error_exponent(*solution.least_favourable, features, 0.02).solve()
    assert hardest.value == pytest.approx(solution.value, rel=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_an_ugly_program_s_quick_bracket_holds_the_exact_one(seed):
    solution = planned_problems.draw(seed, sizes=(8, 30))[1].solve()
    verdict = sv.check(solution)
    assert verdict or (verdict.verdict == "unproven" and solution.certificate.convention), verdict.reason


@pytest.mark.parametrize("kind", KINDS)
def test_a_member_just_outside_its_set_gives_no_upper_bound(kind):
    laws = [q[::10] / q[::10].sum() for q in (Q0, Q1)]
    solution = quick(between(kind, indicators(), Z[::10], laws))
    evidence = solution.certificate.evidence
    outside = (1 - 1e-5) * evidence.dual["pi0"] + 1e-5 * evidence.dual["pi1"]
    assert solution.quantity.check(evidence._replace(dual={**evidence.dual, "pi0": outside})).upper == np.inf


def test_huber_s_test_is_clipped_far_into_the_tails():
    z = np.linspace(-20, 21, 10_000)
    balls = (sets.contamination(sv.pmf((m := np.exp(-((z - mean) ** 2) / 2)) / m.sum(), z), 0.05) for mean in (0, 1))
    scores = sv.error_exponent(*balls, indicators(), 0.02).solve().hyperplane(z)
    assert np.ptp(scores[z > 3]) < 1e-9 and np.ptp(scores[z < -2]) < 1e-9 and np.diff(scores).min() > -1e-9


def test_a_ball_on_a_line_needs_no_table_of_costs():
    x, y = np.random.default_rng(0).normal([[0], [1]], size=(2, 2500))
    solution = quick(sv.mismatched_divergence(sv.samples(y), sets.wasserstein(sv.samples(x), 0.1), linear()))
    member = solution.least_favourable[1]
    assert wasserstein_distance(x, member.points.ravel(), None, member.weights) == pytest.approx(0.1, rel=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_an_ugly_pair_of_chains_has_a_quick_bracket_that_holds_the_exact_one(seed):
    solution = planned_problems.draw_chains(seed, sizes=(3, 6))[1].solve()
    verdict = sv.check(solution)
    assert verdict or (verdict.verdict == "unproven" and solution.certificate.convention), verdict.reason


@pytest.mark.parametrize("features", [indicators(), polynomial(2)], ids=repr)
def test_a_law_of_pairs_that_is_not_balanced_gives_no_tight_bound(features):
    chains = map(sv.markov, np.random.default_rng(0).dirichlet(np.ones(20), (2, 20)))
    solution = quick(sv.chernoff_information(*chains, features))
    evidence = solution.certificate.evidence
    skewed = {name: law * (1 + 1e-3 * (np.arange(400) == 1)) for name, law in evidence.dual.items()}
    assert solution.quantity.check(evidence._replace(dual=skewed)).upper > solution.upper * (1 + 1e-5)


def test_the_plateau_of_two_chains_has_modest_coefficients():
    h0, h1 = sv.markov([[0.5, 0.5], [0.5, 0.5]]), sv.markov([[0, 1], [0.2, 0.8]])
    for solver in ("NEWTON", "CLARABEL"):
        solution = sv.error_exponent(h0, h1, indicators(), 1.0).solve(solver, "dual")
        assert solution.rho == 0 and sv.check(solution) and abs(solution.hyperplane.coef).max() < 1e3


@pytest.mark.parametrize("draw", [planned_problems.draw, planned_problems.draw_chains])
@pytest.mark.parametrize("seed", range(12))
def test_no_points_give_a_quick_bracket_that_misses_the_value(draw, seed):
    solution, rng = draw(seed, sizes=(6,))[1].solve(), np.random.default_rng(seed)
    evidence, truth = solution.certificate.evidence, sv.check(solution)

    def shaken(points, size):
        return {
            name: value * (1 + size * rng.normal(size=np.shape(value))) if np.asarray(value).dtype == float else value
            for name, value in points.items()
        }

    for size in (1e-15, 1e-12, 1e-9, 1e-6, 1e-3, 1.0):
        dual = shaken(evidence.dual, size)
        dual |= {
            name: dual[name] / dual[name].sum()
            for name in ("nu", "nu0", "nu1", "pi", "mu", "pi0", "pi1")
            if name in dual
        }
        found = solution.quantity.check(evidence._replace(primal=shaken(evidence.primal, size), dual=dual))
        assert found.lower <= truth.upper and truth.lower <= found.upper


def test_a_ball_round_many_repeated_points_is_proven():
    x = np.random.default_rng(0).integers(5, size=300_001)
    ball = sets.contamination(sv.samples(x), 0.05)
    assert sv.check(sv.mismatched_divergence(sv.pmf([0.5, 0.2, 0.1, 0.1, 0.1]), ball, indicators()).solve())
