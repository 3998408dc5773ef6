"""A user's CVXPY expression is read into terms that have its value, and whose conjugates are true."""

import cvxpy as cp
import numpy as np
import pytest

from ssvm_cvx.forms.expressions import constant
from ssvm_cvx.forms.form import minimise
from ssvm_cvx.forms.reading import constraint_terms, evaluated, penalty_terms, tagged
from ssvm_cvx.forms.terms import Penalty

L, A = np.array([[1.0, 2, 0], [0, -1, 3]]), np.array([0.3, -0.2])
POINTS = np.random.default_rng(0).normal(size=(40, 3)) * np.geomspace(0.02, 2, 40)[:, None]
PENALTIES = {
    "norm": lambda r: 3 * cp.norm1(L @ r + A) / 2,
    "norm norm": lambda r: cp.max(cp.abs(r)) * 0.5 + cp.norm2(L @ r),
    "square": lambda r: 0.7 * cp.quad_over_lin(r - 1, 4),
    "square affine affine": lambda r: cp.sum(cp.square(L @ r)) - 2 * (r[0] + 1),
    "norm conic": lambda r: cp.sum(cp.abs(r)) + 2 * cp.log_sum_exp(r),
}
CONSTRAINTS = {
    "nonnegative": lambda r: L @ r >= A - 0.5,
    "ball": lambda r: 4 * cp.norm2(L @ r + A) <= 3,
    "ball (of a square)": lambda r: cp.sum_squares(r) / 3 <= 0.1,
    "ball (a box)": lambda r: cp.abs(r - 0.1) <= 0.4,
    "nonnegative nonnegative": lambda r: cp.abs(r) <= np.array([0.1, 1, 2]),
    "conic": lambda r: cp.norm1(r) + cp.norm2(r) <= 1,
}


def at(function, point):
    r = cp.Variable(3, value=point)
    return function(r)


@pytest.mark.parametrize("kinds", PENALTIES)
def test_a_penalty_keeps_its_value_and_meets_its_conjugate(kinds):
    function = PENALTIES[kinds]
    penalty = Penalty(tagged(penalty_terms(function, 3)))
    assert " ".join(term.kind for term in penalty) == kinds
    for point in POINTS[::13]:
        assert evaluated(penalty, point).value == pytest.approx(at(function, point).value, abs=1e-6)
    there = at(function, point := POINTS[-1])
    assert minimise(penalty(constant("r", point))).problem().solve("CLARABEL") == pytest.approx(there.value, abs=1e-5)
    # At a gradient y, Fenchel's inequality is an equality.
    y = np.ravel(next(iter(there.grad.values())).toarray())
    difference, cost = penalty.conjugate()
    conjugate = minimise(cost, (difference == constant("y", y)).named("moments")).problem().solve("CLARABEL")
    assert conjugate == pytest.approx(y @ point - there.value, abs=1e-5)


@pytest.mark.parametrize("kinds", CONSTRAINTS)
def test_a_constraint_keeps_its_members(kinds):
    function = CONSTRAINTS[kinds]
    penalty = Penalty(tagged(constraint_terms(function, "r", 3, "subject_to")))
    assert " ".join(term.kind for term in penalty) == kinds.split(" (")[0]
    members = [bool(at(function, point).value()) for point in POINTS]
    assert [evaluated(penalty, point).violation < 1e-7 for point in POINTS] == members and 0 < sum(members) < 40


def test_only_cones_and_norms_let_coefficients_run_off():
    functions = [*PENALTIES.values()][:4]
    terms = [term for function in functions for term in penalty_terms(function, 3)]
    terms += constraint_terms(lambda r: [r >= 1, cp.norm2(r) <= 9], "r", 3, "subject_to")
    limits = {term.kind: term.recession().kind for term in terms}
    assert limits == {
        "norm": "norm",
        "affine": "affine",
        "nonnegative": "nonnegative",
        "square": "zero",
        "ball": "zero",
    }
    assert not any(term.recession().offset.any() for term in terms)
