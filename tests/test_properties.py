"""What must hold for every factory on any input."""

from dataclasses import replace

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known import kl
from random_problems import FACTORIES, Problem

import ssvm_cvx as sv

seeds = st.integers(0, 10**6)
STATISTICAL = FACTORIES[2:]


def same(first, second):
    return first.status == second.status and first.value == pytest.approx(second.value, rel=1e-6, abs=1e-11)


def contains(solution, truth):
    return solution.lower - 1e-15 <= truth <= solution.upper + 1e-15


@pytest.mark.parametrize(
    "factory", ["mismatched_divergence", "robust_divergence", "chernoff_information", "max_margin"]
)
@given(seeds)
def test_the_bracket_contains_the_mpmath_value(factory, seed):
    problem = Problem.draw(seed, most=5)
    truth = getattr(oracle, factory)(problem)
    assert truth is None or contains(problem.program(factory).solve(), truth)


@given(seeds)
def test_the_exponent_s_bracket_contains_the_mpmath_value(seed):
    problem = Problem.draw(seed, most=5)
    eta, beta = oracle.exponent_pair(problem)
    solution = replace(problem, eta=max(float(eta), 0.0)).program("error_exponent").solve()
    assert solution.lower - 1e-14 <= beta <= solution.upper + 1e-14


@pytest.mark.parametrize("factory", FACTORIES)
@given(seeds)
def test_units_order_and_the_form_of_the_input_do_not_matter(factory, seed):
    problem = Problem.draw(seed)
    solution = problem.program(factory).solve()
    assert solution.certificate.verify()
    assert same(solution, problem.moved(factory, seed).program(factory).solve())
    assert same(solution, problem.shuffled(seed).program(factory).solve())
    assert same(solution, problem.program(factory, as_samples=True).solve())


@pytest.mark.filterwarnings("ignore::ssvm_cvx.InaccurateWarning")
@pytest.mark.parametrize("factory", FACTORIES)
@given(seeds, st.sampled_from(["primal", "dual"]))
def test_newton_agrees_with_the_cvxpy_definition(factory, seed, form):
    program = Problem.draw(seed).program(factory)
    ours, conic = program.solve(), program.solve("CLARABEL", form)
    assert max(ours.lower, conic.lower) <= min(ours.upper, conic.upper)
    if ours.status == "optimal" and conic.status == "optimal":
        assert conic.attempts[0].solver_value == pytest.approx(ours.value, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("factory", [f for f in FACTORIES if f != "soft_margin"])
@given(seeds)
def test_a_larger_class_never_lowers_a_value(factory, seed):
    problem = Problem.draw(seed)
    richer = replace(problem, psi=np.column_stack([problem.psi, problem.psi[:, 0] ** 2]))
    assert problem.program(factory).solve().lower <= richer.program(factory).solve().upper


@given(seeds)
def test_pinsker_is_below_the_mismatched_divergence_which_is_below_the_divergence(seed):
    problem = Problem.draw(seed)
    pi, mu = (law.weights for law in problem.laws())
    solution = problem.program("mismatched_divergence").solve()
    assert 0 <= problem.program("mismatched_variation").solve().pinsker_bound <= solution.upper
    assert solution.lower <= (np.inf if (mu[pi == 0] > 0).any() else kl(mu, pi) + 1e-15)


@pytest.mark.parametrize("factory", ["mismatched_divergence", "error_exponent", "chernoff_information"])
@given(seeds)
def test_a_ridge_keeps_the_value_finite_and_lowers_it(factory, seed):
    problem = Problem.draw(seed)
    plain, light, heavy = (problem.program(factory, ridge=ridge).solve() for ridge in (0, 0.01, 1))
    assert light.status == heavy.status == "optimal"
    assert heavy.lower <= light.upper and light.lower <= plain.upper


@settings(max_examples=15)
@given(seeds, st.sampled_from([0.0, 0.1]))
def test_the_exponent_is_convex_and_non_increasing_in_eta(seed, ridge):
    problem = Problem.draw(seed)
    curve = sv.exponent_curve(*problem.laws(), problem.psi, np.linspace(0, 1.2, 13), ridge=ridge)
    assert (curve.lower[1:] <= curve.upper[:-1]).all()
    assert (2 * curve.lower[1:-1] <= curve.upper[:-2] + curve.upper[2:] + 1e-14).all()
    assert same(curve.solutions[7], replace(problem, eta=curve.eta[7]).program("error_exponent", ridge=ridge).solve())


@pytest.mark.parametrize("factory", ["error_exponent", "chernoff_information", "robust_exponent"])
@settings(max_examples=60)
@given(seeds, st.integers(1, 3))
def test_the_hyperplane_keeps_both_guarantees_for_every_n(factory, seed, n):
    problem = Problem.draw(seed, most=6)
    solution = problem.program(factory).solve()
    null, alternative = problem.laws()
    symbols = np.flatnonzero(null.weights + alternative.weights)
    words = symbols[np.indices([len(symbols)] * n).reshape(n, -1).T]
    alarms = np.array([solution.hyperplane.decide(word) for word in words])
    eta = solution.lower if factory == "chernoff_information" else problem.eta
    assert null.weights[words].prod(axis=1) @ alarms <= np.exp(-n * eta) * (1 + 1e-6)
    assert alternative.weights[words].prod(axis=1) @ ~alarms <= np.exp(-n * solution.lower) * (1 + 1e-6)


@given(seeds)
def test_the_divergence_s_hyperplane_achieves_its_value_or_separates(seed):
    problem = Problem.draw(seed)
    (pi, mu), solution = problem.laws(), problem.program("mismatched_divergence").solve()
    h = solution.hyperplane(pi.support)
    if solution.status == "infinite":
        assert h.max() < 0 and solution.hyperplane.decide(mu)
    else:
        assert -np.log(pi.weights[pi.weights > 0] @ np.exp(h)) == pytest.approx(solution.value, abs=1e-9)
        assert solution.witnesses[0].weights @ problem.psi == pytest.approx(mu.weights @ problem.psi, abs=1e-10)
