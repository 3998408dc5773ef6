"""The vectorised solver agrees with the certified factory, on regular, boundary and infinite targets."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import ssvm_cvx as sv
from ssvm_cvx.numerics.cloud import Cloud
from ssvm_cvx.solvers.batches import BatchSolver


def certified(rows, weights, mixtures, ridge):
    pi = sv.pmf(np.pad(weights, (0, len(rows) - len(weights))))
    return [sv.mismatched_divergence(sv.pmf(mu), pi, rows, ridge).solve().value for mu in mixtures]


@pytest.mark.parametrize("ridge", [0.0, 0.3])
@pytest.mark.parametrize("kind", ["plain", "lattice", "dependent", "wide", "units", "offset", "rare"])
def test_agrees_with_the_factory(kind, ridge):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(12, 20 if kind == "wide" else 3))
    rows = {
        "lattice": np.round(rows),
        "dependent": np.column_stack([rows, rows[:, 0] - 2 * rows[:, 1], np.full(12, 7.0)]),
        "units": rows[:, :3] * [1e6, 1, 1e-6],
        "offset": rows + 1e4,
    }.get(kind, rows)
    weights = rng.dirichlet(np.ones(10)) ** (12 if kind == "rare" else 1)
    weights /= weights.sum()
    mixtures = np.concatenate([rng.multinomial(n, np.full(12, 1 / 12), 8) / n for n in (1, 2, 3, 30)])
    solver = BatchSolver(Cloud(rows[:10], weights), ridge)
    expected = certified(rows, weights, mixtures, ridge)
    found = solver.solve(mixtures @ rows)
    assert found.values == pytest.approx(expected, rel=1e-7, abs=1e-11)
    assert solver.solve(mixtures @ rows, found.coefs[::-1]).values == pytest.approx(expected, rel=1e-7, abs=1e-11)
    assert (solver.reaches(mixtures @ rows, 0.7) == (np.array(expected) >= 0.7)).all()


def test_constant_columns_do_not_make_it_infinite():
    rows = load_digits().data[:300]
    mixtures = np.random.default_rng(0).dirichlet(np.ones(300), 3)
    found = BatchSolver(Cloud(rows, np.full(300, 1 / 300))).solve(mixtures @ rows).values
    assert found == pytest.approx(certified(rows, np.full(300, 1 / 300), mixtures, 0.0), rel=1e-7)


def test_on_and_just_outside_the_hull():
    solver = BatchSolver(Cloud(np.arange(3.0)[:, None], np.full(3, 1 / 3)))
    found = solver.solve(np.array([[1.5], [2.0], [2 + 1e-6], [2 + 1e-10], [1.0]]))
    assert found.values == pytest.approx([0.1973775880, np.log(3), np.inf, np.inf, 0.0], abs=1e-10)
    assert found.coefs[0, 0] == pytest.approx(0.83411519, abs=1e-6)


@pytest.mark.parametrize(("ridge", "moved"), [(0.0, np.inf), (2.0, 0.25)])
def test_a_law_on_one_point(ridge, moved):
    solver = BatchSolver(Cloud(np.ones((1, 2)), np.ones(1)), ridge)
    assert solver.solve(np.array([[1.0, 1.0], [1.0, 2.0]])).values == pytest.approx([0.0, moved])
