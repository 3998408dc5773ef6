"""Each rounding allowance against the error that it stands for, worked out in 60 digits."""

import math

import mpmath
import numpy as np
import pytest
from scipy.sparse import csr_array

from ssvm_cvx.numerics.cloud import Cloud, uniform
from ssvm_cvx.numerics.dependence import Weighed
from ssvm_cvx.numerics.feasibility import plain_slope, smallest_move
from ssvm_cvx.numerics.floats import relative_entropy
from ssvm_cvx.numerics.gram import Gaussian, Power, Sparse
from ssvm_cvx.numerics.markov import mean_between, moves, row_log_sums
from ssvm_cvx.numerics.products import Products
from ssvm_cvx.numerics.rounding import soft_max

exact = np.vectorize(mpmath.mpf, otypes=[object])
exp, log = (np.vectorize(function, otypes=[object]) for function in (mpmath.exp, mpmath.log))


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(60):
        yield


@pytest.fixture(params=["plain", "far", "heavy", "clusters", "edge", "twins"])
def rows(request):
    rng = np.random.default_rng(0)
    plain = rng.normal(size=(24, 3))
    return {
        "plain": plain,
        "far": plain + 1e7,
        "heavy": plain * 10.0 ** rng.integers(-6, 7, (24, 1)),
        "clusters": plain / 10 + rng.choice([0.0, 4.0, 1e4], (24, 1)),
        "edge": plain / 99 + 5.4 * np.sign(np.arange(24))[:, None],  # as far from row 0 as dot products are trusted
        "twins": plain[:, :1] + 1e-7 * plain,
    }[request.param]


def uneven(count, seed=1):
    weights = np.exp(4 * np.random.default_rng(seed).normal(size=count))
    return weights / weights.sum()


@pytest.mark.parametrize("kind", ["gaussian", "power", "sparse"])
def test_a_kernels_scores_are_within_their_doubt(rows, kind):
    x, coef = exact(rows), uneven(len(rows)) * (-1) ** np.arange(len(rows))
    if kind == "gaussian":
        gram, matrix = Gaussian(rows, 0.7, rows[0]), exp(-0.7 * ((x[:, None] - x) ** 2).sum(axis=2))
    elif kind == "power":
        gram, matrix = Power(rows, 0.7, 0.3, 5), (0.7 * (x @ x.T) + 0.3) ** 5
    else:
        gram, matrix = Sparse(csr_array(rows)), x @ x.T
    doubt = gram.doubt(coef)
    assert (abs(gram.times(coef) - matrix @ coef) <= doubt).all()
    assert (doubt < 1e-11 * gram.lengths() * (abs(coef) @ gram.lengths())).all()


@pytest.mark.parametrize("rho", [0.0, 1e-3, 1.0, 1e9, math.inf])
def test_a_soft_maximum_is_at_most_its_bound(rows, rho):
    weights, g = uneven(len(rows)), np.array([0.3, -0.7, 0.4])  # it cancels on rows that are far out
    law, scores = exact(weights) / exact(weights).sum(), exact(rows) @ g
    if 0 < rho < math.inf:
        true = rho * mpmath.log(law @ exp(scores / rho))
    else:
        true = law @ scores if rho else scores.max()
    found = [Products(given, weights).soft_max(g, rho) for given in (rows, csr_array(rows))]
    for value, rounding in [*found, soft_max(Cloud(rows, weights), g, rho)]:
        assert 0 <= mpmath.mpf(value) + rounding - true < 1e-12 * abs(rows).max()


@pytest.mark.parametrize("spread", [1e-9, 1e-3, 1.0, 7.0, 100.0])
def test_a_relative_entropy_is_within_its_rounding(spread):
    q = uneven(50)
    p = q * np.exp(spread * np.random.default_rng(2).normal(size=50))
    p /= p.sum()
    value, rounding = relative_entropy(p, q)
    assert abs(value - (p * log(exact(p) / q) - p + q).sum()) <= rounding < 1e-12 * (1 + value)


@pytest.mark.parametrize("scale", [1e-160, 1.0, 1e160])
def test_the_smallest_move_is_no_shorter_than_one_that_meets_the_equations(rows, scale):
    rows, room = (rows - rows[0]) * scale, uneven(len(rows))
    matrix = exact(np.column_stack([rows, np.ones(len(rows))])) * room[:, None]
    units = abs(matrix).max(axis=0)
    matrix, signs = matrix / units, np.array([1, 1, -1, 1])
    shares = mpmath.lu_solve((matrix.T @ matrix).tolist(), (1e-14 * signs).tolist())
    needed = mpmath.norm(mpmath.matrix(matrix.tolist()) * shares)
    with np.errstate(all="ignore"):
        move = smallest_move([Weighed(Cloud(rows, uniform(len(rows))), room)], 1e-14 * units.astype(float), plain_slope)
    assert needed <= move.size < 0.5


@pytest.mark.parametrize("leak", [1.0, 1e-9])
def test_a_chains_bounds_hold_its_mean_and_its_row_sums(leak):
    rng = np.random.default_rng(3)
    chain, table = moves(np.eye(5) + leak * rng.random((5, 5))), 50 * rng.normal(size=(5, 5))
    steps = exact(chain) / exact(chain).sum(axis=1, keepdims=True)
    law = np.array(mpmath.lu_solve((np.eye(5) - steps.T + 1).tolist(), [1] * 5).tolist())[:, 0]
    (low,), (high,) = mean_between(chain, table[None])
    assert low <= law @ (steps * table).sum(axis=1) <= high < low + 1e-10 / leak
    excess = row_log_sums(chain, table) - log((steps * exp(exact(table))).sum(axis=1))
    assert 0 <= excess.min() <= excess.max() < 1e-11
