"""The programs with a ridge on sparse and wide rows, against the factored method, CVXPY and the exact checker."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import ssvm_cvx as sv
from ssvm_cvx.estimators import SSVMClassifier
from ssvm_cvx.methods import wide

LINEAR = sv.features.linear()
FACTORIES = {
    "divergence": lambda h0, h1, ridge, features=LINEAR: sv.mismatched_divergence(h1, h0, features, ridge),
    "chernoff": lambda h0, h1, ridge, features=LINEAR: sv.chernoff_information(h0, h1, features, ridge),
} | {
    f"eta {eta}": lambda h0, h1, ridge, features=LINEAR, eta=eta: sv.error_exponent(h0, h1, features, eta, ridge)
    for eta in (0, 1e-5, 0.05, 20)
}


def words(rows, width, length=20, seed=0):
    """Two classes of word counts, whose entries are unsorted and repeat."""
    rng, found = np.random.default_rng(seed), []
    for _ in range(2):
        law = np.exp(0.4 * rng.normal(size=width)) / np.arange(2, width + 2)
        drawn = rng.choice(width, rows * length, p=law / law.sum())
        found.append(sparse.csr_array((np.ones(len(drawn)), drawn, np.arange(rows + 1) * length), (rows, width)))
    return found


def unaided(patch):
    """Rows of any size take the new path, and nothing else may come to its rescue."""
    patch.setattr(wide, "SMALL_CELLS", 0)
    patch.setattr(wide, "MAX_FILLED", 0)
    patch.setattr(wide.WideTilts, "can_be_precise", False)
    patch.setattr(wide.WideTilts, "max_fallback_cells", 0)


def ugly(seed):
    rng = np.random.default_rng(seed)
    rows, width = rng.integers(2, 60), rng.integers(2, 80)
    X = np.vstack([part.toarray() for part in words(rows, width, rng.choice([1, 3, 20]), seed)])
    X = [
        X,
        X * rng.standard_t(2, X.shape),
        X * 10 ** rng.uniform(-3, 3, width),
        X[rng.integers(5, size=2 * rows) % rows],
    ][seed % 4]
    if seed % 5 == 0:  # a time stamp beside the words
        X[:, 0] = 1.7e9 + 10 ** rng.uniform(0, 4) * rng.normal(size=2 * rows)
    weights = [None if rng.random() < 0.5 else np.r_[1, rng.lognormal(0, 4, rows - 2), 0] for _ in range(2)]
    return np.split(X, 2), weights, 10 ** rng.uniform(-4, 2)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.sampled_from(sorted(FACTORIES)))
def test_ugly_rows_get_the_factored_answer_and_a_proof(seed, name):
    tables, weights, ridge = ugly(seed)
    factored = FACTORIES[name](*map(sv.samples, tables, weights), ridge).solve()
    with pytest.MonkeyPatch.context() as patch:
        unaided(patch)
        ours = FACTORIES[name](*map(sv.samples, map(sparse.csr_array, tables), weights), ridge).solve()
        assert isinstance(ours.quantity.method, wide.WideTilts) and ours.certificate.verify()
    assert ours.lower <= factored.upper and factored.lower <= ours.upper
    assert sv.check(ours).verdict == "proven"


@pytest.mark.parametrize("name, rows, width", [("divergence", 3_000, 10**5), ("eta 0.05", 10_000, 5_001)])
def test_text_is_never_made_dense(name, rows, width, tmp_path):
    A, B = words(rows, width, 8)
    tracemalloc.start()
    solution = FACTORIES[name](sv.samples(A), sv.samples(B), 1e-3).solve()
    assert solution.hyperplane.decide(A) is False and repr(solution)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * rows * width / 10
    solution.save(path := tmp_path / "text.ssvm")
    assert sv.check(path).verdict == "proven" and pickle.loads(pickle.dumps(solution)).certificate.verify()


def test_the_test_keeps_its_promises(monkeypatch):
    unaided(monkeypatch)
    A, B = (sparse.hstack([1e6 + np.arange(80.0)[:, None], X]) for X in words(80, 300))
    solution = sv.error_exponent(sv.samples(A), sv.samples(B), LINEAR, 0.05, 0.1).solve()
    h0, h1 = solution.hyperplane(A), solution.hyperplane(B)
    assert np.log(np.exp(h0).mean()) == pytest.approx(-0.05, abs=1e-8)
    assert np.log(np.exp(-solution.rho * h1).mean()) < -solution.lower


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize("name", ["divergence", "chernoff", "eta 0", "eta 0.05"])
def test_the_cvxpy_forms_are_sparse_and_agree(name, form, monkeypatch):
    unaided(monkeypatch)
    program = FACTORIES[name](*map(sv.samples, words(30, 90)), 0.5)
    assert any(sparse.issparse(constant.value) for constant in getattr(program, form).constants())
    assert program.solve("CLARABEL", form).value == pytest.approx(program.solve().value, rel=1e-6)


def test_a_changed_certificate_fails(monkeypatch):
    unaided(monkeypatch)
    certificate = FACTORIES["eta 0.05"](*map(sv.samples, words(30, 90)), 0.5).solve().certificate
    greedy = certificate.dual["nu0"] ** 1.01
    assert (
        certificate.quantity.check(
            replace(certificate, dual={**certificate.dual, "nu0": greedy / greedy.sum()}).evidence
        ).upper
        == np.inf
    )
    assert not replace(certificate, primal={**certificate.primal, "r": 1.01 * certificate.primal["r"]}).verify()
    assert not replace(certificate, dual={**certificate.dual, "nu1": 0.9 * certificate.dual["nu1"]}).verify()


def test_the_curve_is_that_of_dense_rows(monkeypatch):
    tables = words(40, 100)
    dense = sv.exponent_curve(*(sv.samples(X.toarray()) for X in tables), LINEAR, ridge=0.1)
    unaided(monkeypatch)
    ours = sv.exponent_curve(*map(sv.samples, tables), LINEAR, dense.eta, 0.1)
    assert ours.beta == pytest.approx(dense.beta, rel=1e-6) and ours.rho[-1] == 0


def test_wide_dense_rows(monkeypatch):
    rng = np.random.default_rng(0)
    laws = [sv.samples(1e5 + shift + rng.normal(size=(100, 700))) for shift in (0, 0.05)]
    ours = FACTORIES["eta 0.05"](*laws, 0.1).solve()
    monkeypatch.setattr(wide, "SMALL_CELLS", np.inf)
    factored = FACTORIES["eta 0.05"](*laws, 0.1).solve()
    assert type(ours.quantity.method) is not type(factored.quantity.method)
    assert ours.hyperplane(laws[1].points) == pytest.approx(factored.hyperplane(laws[1].points), abs=1e-4)


def test_many_symbols_with_a_vanishing_ridge_give_kullback_and_leibler():
    p, q = np.random.default_rng(0).dirichlet(np.full(20_000, 5.0), 2)
    solution = sv.mismatched_divergence(sv.pmf(p), sv.pmf(q), sv.features.indicators(), ridge=1e-11).solve()
    assert solution.value == pytest.approx(p @ np.log(p / q), rel=2e-6)


def texts(rows, width):
    tables = words(rows, width, 12)
    return [[" ".join(f"w{word}" for word in row) for row in X.indices.reshape(rows, -1)] for X in tables]


def test_a_vectoriser_as_features(tmp_path):
    null, other = texts(200, 3_000)
    vectoriser = TfidfVectorizer().fit(null + other)
    ours = FACTORIES["chernoff"](sv.samples(null), sv.samples(other), 0.01, vectoriser).solve()
    plain = FACTORIES["chernoff"](*(sv.samples(vectoriser.transform(part)) for part in (null, other)), 0.01).solve()
    ours.save(path := tmp_path / "own.ssvm")
    assert ours.value == plain.value and sv.check(path).verdict == "proven"
    for loaded in (sv.load(path), sv.load(path, features=vectoriser)):
        assert loaded.hyperplane(null[5:9]) == pytest.approx(ours.hyperplane(null[5:9]))


def test_the_estimator_in_a_pipeline():
    null, other = texts(4_000, 12_000)
    model = make_pipeline(TfidfVectorizer(), SSVMClassifier()).fit(null[500:] + other[500:], np.repeat([0, 1], 3_500))
    assert min(model[-1].solution_.quantity.shape) > 5_000
    assert model.predict(null[:500]).mean() < 0.08 and model.predict(other[:500]).mean() > 0.15
    assert [model[-1].decide(model[0].transform(part[:100])) for part in (null, other)] == [0, 1]


def test_an_interval_an_audit_and_a_plot_of_rows_too_large_to_be_dense(monkeypatch):
    laws = list(map(sv.samples, words(300, 20_000)))
    monkeypatch.setattr("ssvm_cvx.model.checks.MAX_CELLS", 1_000_000)
    solution = (program := FACTORIES["eta 0.05"](*laws, 0.1)).solve()
    low, high = solution.interval()
    assert 0 <= low < solution.value <= high and solution.plot().has_data()
    own = sv.Hyperplane.from_coefficients(solution.hyperplane.coef, solution.hyperplane.intercept)
    assert program.audit(own).achieved == pytest.approx(solution.value, rel=1e-5)
