"""Sparse rows as points: every call gives what it gives on the same rows, dense."""

import pickle

import numpy as np
import pytest
from flint import fmpq
from scipy import sparse

import ssvm_cvx as sv
from ssvm_cvx.proof.claim import Features
from ssvm_cvx.proof.exact import Rows, SparseRows, rationals

LINEAR = sv.features.linear()


def tables(rows=60, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.poisson(mean, (rows, columns)).astype(float) for mean in (0.7, 0.9)]


def labelled(A, B):
    return (sparse.vstack if sparse.issparse(A) else np.vstack)([A, B]), np.repeat([0, 1], [A.shape[0], B.shape[0]])


PROGRAMS = {
    "divergence": lambda A, B: sv.mismatched_divergence(sv.samples(B), sv.samples(A), LINEAR),
    "ridge": lambda A, B: sv.error_exponent(sv.samples(A), sv.samples(B), LINEAR, 0.01, 0.1),
    "polynomial": lambda A, B: sv.chernoff_information(sv.samples(A), sv.samples(B), sv.features.polynomial(2), 1),
    "kernel": lambda A, B: sv.chernoff_information(sv.samples(A), sv.samples(B), sv.features.kernel(), 1),
    "indicators": lambda A, B: sv.chernoff_information(sv.samples(A), sv.samples(B), sv.features.indicators(), 1),
    "own": lambda A, B: sv.chernoff_information(sv.samples(A), sv.samples(B), np.sqrt, 1),
    "variation": lambda A, B: sv.mismatched_variation(sv.samples(B), sv.samples(A), LINEAR),
    "set": lambda A, B: sv.mismatched_divergence(sv.samples(B), sv.sets.contamination(sv.samples(A), 0.01), LINEAR),
    "class": lambda A, B: sv.robust_divergence(sv.samples(A, range(60)), sv.MomentClass.of(sv.samples(A), LINEAR)),
    "margin": lambda A, B: sv.soft_margin(*labelled(A, B)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_sparse_rows_give_the_answer_of_dense_ones(name, tmp_path):
    A, B = tables()
    ours, dense = PROGRAMS[name](sparse.csr_matrix(A), sparse.coo_array(B)).solve(), PROGRAMS[name](A, B).solve()
    assert ours.value == pytest.approx(dense.value, rel=1e-6) and repr(ours) and ours._repr_html_()
    assert np.allclose(ours.hyperplane(sparse.csc_array(A)), dense.hyperplane(A), atol=1e-4)
    assert ours.hyperplane.decide(sv.samples(sparse.csr_array(A))) == dense.hyperplane.decide(A)
    ours.save(path := tmp_path / "saved.ssvm")
    assert sv.load(path).value == pickle.loads(pickle.dumps(ours)).value == ours.value
    assert sv.check(path).verdict == "proven"


def test_tests_take_sparse_rows():
    A, B = tables()
    ours = sv.UniversalTest(sv.samples(sparse.csr_array(A)), random_state=0).test(sparse.csr_array(B))
    assert ours.pvalue == sv.UniversalTest(sv.samples(A), random_state=0).test(B).pvalue


def test_a_sample_keeps_its_own_sparse_copy():
    given = sparse.csr_array((np.array([1, 2, 3]), [5, 5, 2], [0, 3, 3]), shape=(2, 10**6))
    law = sv.samples(given, weights=[1, 3])
    given.data[:] = 0
    assert len(law) == 2 and sparse.issparse(law.points) and law.points[0, 5] == 3


@pytest.mark.parametrize("cell, words", [(np.nan, "missing"), (np.inf, "infinite")])
def test_a_bad_entry_is_named(cell, words):
    A, B = tables()
    A[7, 2] = cell
    with pytest.raises(sv.InputError, match=f"{words}.* row 7, column 2"):
        PROGRAMS["ridge"](sparse.csr_array(A), B)


def test_rows_that_cannot_be_dense_are_refused_with_the_way_out():
    law = sv.samples(sparse.eye_array(20_000))
    with pytest.raises(sv.InputError, match="20,000 rows by 20,000 features.*ridge"):
        sv.mismatched_divergence(law, law, LINEAR)


def test_a_hyperplane_scores_vast_sparse_rows():
    X = sparse.random_array((20_000, 50_000), density=1e-4, format="csr", random_state=np.random.default_rng(0))
    coef = np.random.default_rng(0).normal(size=X.shape[1])
    plane = sv.Hyperplane.from_coefficients(coef, 0.5, like=X)
    assert np.allclose(plane(X), X @ coef + 0.5) and plane.decide(X)


def test_the_checkers_sparse_products_are_its_dense_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9, 7)) * 10.0 ** rng.integers(-200, 200, (9, 7)) * (rng.random((9, 7)) < 0.3)
    ours, dense = SparseRows(Features(sparse.csr_array(X))), Rows(Features(X))
    coef, weights = rationals(rng.normal(size=7)) / 3, rationals(rng.random(9)) / 7
    assert (ours.scores(coef) == dense.scores(coef)).all() and (ours.moments(weights) == dense.moments(weights)).all()
    assert (ours.entries * fmpq(1, ours.scale) == dense.entries * fmpq(1, dense.scale)).all()
