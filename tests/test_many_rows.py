"""The short cuts that NEWTON takes on many rows or features, against answers that take none."""

import numpy as np
import pytest
from scipy.optimize import linprog

import ssvm_cvx as sv
from ssvm_cvx.features import linear
from ssvm_cvx.numerics.blocks import gram
from ssvm_cvx.numerics.cloud import Cloud, uniform
from ssvm_cvx.numerics.rounding import soft_max, survey
from ssvm_cvx.solvers import tilting

DRAWS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy": lambda rng, shape: rng.standard_t(2.5, shape),
    "counts": lambda rng, shape: 1.0 * rng.poisson(0.3, shape),
}


def two_samples(law, shape, seed=0):
    rng = np.random.default_rng(seed)
    null, other = DRAWS[law](rng, shape), DRAWS[law](rng, shape)
    other[: len(other) // 3] += 1.0 / np.sqrt(shape[1])
    return null, other


@pytest.mark.parametrize("law", DRAWS)
@pytest.mark.parametrize(("outlier", "ridge", "weighted"), [(0, 0, False), (1e3, 0, False), (-1e5, 0.01, True)])
def test_a_nudged_divergence_brackets_the_fully_converged_one(monkeypatch, law, outlier, ridge, weighted):
    monkeypatch.setattr(tilting, "NUDGED_CELLS", 0)
    null, other = two_samples(law, (80_000, 3))
    null[12_346, 0] += outlier
    weights = np.random.default_rng(1).exponential(size=len(null)) if weighted else None
    program = sv.mismatched_divergence(sv.samples(other), sv.samples(null, weights), linear(), ridge)
    rough, fine = program.solve(), program.solve(tol=1e-9)
    assert rough.lower <= fine.upper and fine.lower <= rough.upper and rough.certificate.verify()
    assert rough.value == pytest.approx(fine.value, rel=1e-8)
    assert rough.hyperplane.coef == pytest.approx(fine.hyperplane.coef, abs=1e-4)


def test_one_pass_finds_what_two_would():
    rng = np.random.default_rng(0)
    rows, g, nu = rng.standard_t(2, (100_003, 7)), rng.normal(size=7) / 100, rng.dirichlet(np.ones(100_003))
    cloud = Cloud(rows, uniform(len(rows)), origin=rng.normal(size=7))
    found = survey(cloud, g, 0.7, nu)
    assert found.soft_max == pytest.approx(soft_max(cloud, g, 0.7), rel=1e-12, abs=0)
    assert found.moments[0] == pytest.approx(nu @ (rows + cloud.origin), rel=1e-11)
    assert found.moments[1] == pytest.approx(nu @ abs(rows + cloud.origin), rel=1e-11)


@pytest.mark.parametrize("law", DRAWS)
def test_an_exponent_is_zero_just_past_the_divergence_and_positive_just_before(law):
    null, other = map(sv.samples, two_samples(law, (3_000, 8)))
    last = sv.mismatched_divergence(other, null, linear()).solve().value
    curve = sv.exponent_curve(null, other, linear(), last * np.array([0.5, 0.999, 1.001, 2, 50]))
    assert (curve.lower[:2] > 0).all() and (curve.upper[2:] < 1e-12).all()
    past = sv.error_exponent(null, other, linear(), 2 * last).solve()
    assert past.rho == 0 and past.attempts[-1].iterations < 25 and sv.check(past).verdict == "proven"


@pytest.mark.parametrize("shared", [0.0, 10.0])
def test_an_exponent_of_many_correlated_features_is_certified_in_double_precision(shared):
    null, other = (sv.samples(X + shared * X[:, :1] + 1e3) for X in two_samples("normal", (1_500, 150)))
    solution = sv.error_exponent(null, other, linear(), 0.02).solve()
    assert solution.status == "optimal" and solution.certificate.exact is None


@pytest.mark.parametrize("law", DRAWS)
def test_a_variation_on_a_working_set_is_the_linear_program_on_all_the_rows(law):
    null, other = two_samples(law, (2_000, 6))
    rows = np.insert(np.vstack([null, other]), 6, 1.0, axis=1)
    cost, limits = np.append(null.mean(axis=0) - other.mean(axis=0), 0.0), np.repeat([1.0, 0.0], len(rows))
    expected = -linprog(cost, np.vstack([rows, -rows]), limits, bounds=(None, None)).fun
    solution = sv.mismatched_variation(sv.samples(null), sv.samples(other), linear()).solve("NEWTON")
    assert solution.status == "optimal" and solution.value == pytest.approx(expected, rel=1e-7)


def test_a_nudge_moves_the_mean_as_asked_and_says_when_its_rows_cannot():
    rows = np.random.default_rng(0).normal(size=(60_000, 3))
    cloud, change = Cloud(rows, uniform(len(rows))), np.array([1e-4, -2e-4, 0.0])
    cost = cloud.nudge(weights := np.array(cloud.weights), change)
    assert (weights - cloud.weights) @ rows == pytest.approx(change, abs=1e-15)
    assert weights.sum() == pytest.approx(1, abs=1e-14) and cost == pytest.approx(
        cloud.divergence(weights)[0], rel=0.01
    )
    rows[:, 0] = np.arange(len(rows)) == 1
    assert cloud.nudge(np.array(cloud.weights), change) == np.inf


@pytest.mark.parametrize("seed", range(4))
def test_a_repeated_column_of_counts_changes_nothing(seed):
    tables = 1.0 * np.random.default_rng(seed).poisson([[[2.0]], [[2.2]]], (2, 75_000, 2))
    plain, repeated = (
        sv.chernoff_information(*map(sv.samples, tables[..., columns]), linear()).solve("NEWTON", max_iters=30)
        for columns in ([0, 1], [0, 1, 0])
    )
    assert repeated.quantity.method.pair.frame.rank == 2 and repeated.value == pytest.approx(plain.value, rel=1e-9)


@pytest.mark.parametrize("shape", [(1025, 16), (5000, 20), (3300, 64), (5000, 65)])
def test_a_weighted_gram_matrix_is_the_same_in_runs(shape):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=shape)
    for weights in (rng.random(len(rows)), uniform(len(rows))):
        assert np.allclose(gram(rows, weights), np.einsum("i,ij,ik", weights, rows, rows), rtol=0, atol=1e-10)
