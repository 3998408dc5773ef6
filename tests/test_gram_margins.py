"""Margins that are solved from inner products: exact kernels on many rows, and sparse rows."""

import pickle
from dataclasses import replace

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.svm import SVC, LinearSVC

import ssvm_cvx as sv
from ssvm_cvx.estimators import MaxMarginClassifier
from ssvm_cvx.features import kernel
from ssvm_cvx.model.kernel import NamedKernel
from ssvm_cvx.proof import gram
from ssvm_cvx.proof.claim import Kernel
from ssvm_cvx.solvers import gram_margins


def curved(rows=400, width=3, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    score = X[:, 0] * X[:, 1] + 0.3 + noise * rng.normal(size=rows)
    return X, (score > 0).astype(int)


def text(rows=400, words=900, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((rows, words), density=12 / words, format="csr", rng=rng)
    return X, (X @ rng.normal(size=words) + rng.normal(size=rows) > 0).astype(int)


def laplace(left, right):
    return np.exp(-cdist(left, right, "cityblock") / 2)


def proven(program):
    solution = program.solve()
    assert len(solution.attempts) == 1 and solution.certificate.verify()
    assert sv.check(solution).verdict == "proven", sv.check(solution).reason
    return solution


X, Y = curved()
WORDS, TOPIC = text()
KINDS = {
    "rbf": (X, Y, kernel(), {}),
    "poly": (X, Y, kernel("poly"), {"kernel": "poly", "coef0": 1}),
    "own": (X, Y, kernel(laplace), {"kernel": laplace}),
    "sparse": (WORDS, TOPIC, None, {"kernel": "linear"}),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("C", [0.05, 20])
def test_soft_margins_are_those_of_libsvm(kind, C):
    rows, y, features, options = KINDS[kind]
    weights = np.arange(len(y)) % 5 / 2
    solution = proven(sv.soft_margin(rows, y, C, features, weights))
    dense, kept = rows.toarray() if kind == "sparse" else rows, weights > 0
    peer = SVC(C=C, tol=1e-8, gamma=1 / (3 * X.var()), **options).fit(dense[kept], y[kept], weights[kept])
    assert solution.hyperplane(rows) == pytest.approx(peer.decision_function(dense), abs=2e-3)
    assert solution.alpha.sum() == pytest.approx(abs(peer.dual_coef_).sum(), rel=1e-4)
    assert not solution.alpha[~kept].any() and "exact on 320 points" in repr(solution) or kind == "sparse"


@pytest.mark.parametrize("kind", KINDS)
def test_hard_margins_are_those_of_dense_rows(kind):
    rows, y, features, _ = KINDS[kind]
    y = curved(noise=0)[1] if kind != "sparse" else y
    program = sv.max_margin(rows, y, features)
    widest, hard = proven(program), proven(sv.soft_margin(rows, y, np.inf, features))
    on_rows = (
        sv.max_margin(rows.toarray(), y)
        if kind == "sparse"
        else sv.max_margin(rows, y, replace(features, landmarks=rows))
    )
    assert widest.value == pytest.approx(on_rows.solve().value, rel=1e-6) == (2 * hard.value) ** -0.5
    assert ((2 * y - 1) * widest.hyperplane(rows)).min() == pytest.approx(widest.value, rel=1e-6)
    assert widest.alpha.sum() == pytest.approx(2) and program.audit(widest.hyperplane).shortfall < 1e-6 * widest.value


@pytest.mark.parametrize("kind", ["rbf", "sparse"])
def test_a_row_with_both_labels_is_inseparable(kind):
    rows, y, features, _ = KINDS[kind]
    rows, y = rows[np.append(np.arange(400), 7)], np.append(y, 1 - y[7])
    for program, value in ((sv.max_margin(rows, y, features), 0), (sv.soft_margin(rows, y, np.inf, features), np.inf)):
        solution = proven(program)
        assert (solution.status, solution.value, solution.support.tolist()) == ("inseparable", value, [7, 400])


def test_a_low_rank_is_factored_when_the_dual_cannot_be_certified():
    rows, y = curved(3_200, 2)
    assert sv.max_margin(rows, y, kernel("poly", degree=2)).solve().status == "inseparable"


def test_many_rows_are_exact_unless_landmarks_are_asked_for():
    rows, y = curved(3_200, 8)
    program = sv.soft_margin(rows, y, features=kernel())
    exact, rough = program.solve(), sv.soft_margin(rows, y, features=kernel(landmarks=40)).solve()
    assert "exact on 3,200 points" in repr(exact) and "40 landmarks" in repr(rough) and exact.upper < rough.lower
    assert exact.hyperplane(rows[:99]) == pytest.approx(
        SVC(tol=1e-6).fit(rows, y).decision_function(rows[:99]), abs=1e-4
    )
    with pytest.raises(sv.InputError, match="give the kernel landmarks"):
        program.solve("CLARABEL")


@pytest.mark.parametrize("limits", [{"FEW_FREE": 60}, {"FEW_FREE": 60, "MOST_FACTORED": 0, "MOST_HELD": 200}])
def test_many_free_rows_need_no_factor(monkeypatch, limits):
    program = sv.soft_margin(*curved(width=10), 10, kernel(gamma=1))
    value = program.solve().value
    for name, limit in limits.items():
        monkeypatch.setattr(gram_margins, name, limit)
    assert proven(program).value == pytest.approx(value, rel=1e-6)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.integers(0, 999), st.sampled_from([1e-4, 1, 300]), st.sampled_from([None, 0.02, 30]), st.sampled_from(range(4))
)
def test_ugly_rows_are_proven(seed, C, gamma, fault):
    rows, y = curved(320, 2 + seed % 4, seed=seed)
    rows = [rows.round(), rows + 1e7, rows * np.where(np.arange(320) % 50, 1, 1e9)[:, None], rows**5][fault]
    solution = sv.soft_margin(rows, y, C, kernel(gamma=gamma)).solve()
    assert solution.status == "optimal" and sv.check(solution).verdict == "proven"


@pytest.mark.parametrize("kind, gamma", [("rbf", 0.1), ("rbf", 40.0), ("poly", 0.7)])
def test_both_bounds_on_rounding_hold_the_true_sums(kind, gamma):
    rng = np.random.default_rng(1)
    rows, coef = rng.normal(size=(30, 3)) + 5, rng.normal(size=30)
    rows[:2] = 99999 + rng.normal(size=(2, 3)) / 10
    fast = NamedKernel(kind, gamma, 3, 1.0).gram_of(rows, rows)
    balls = gram._sums(Kernel(kind, gamma, 3, 1.0), rows, coef)[0]
    with mpmath.workdps(80):
        points = [mpmath.matrix(row) for row in rows.tolist()]
        for x, value, doubt, ball in zip(points, fast.times(coef), fast.doubt(coef), balls, strict=True):
            terms = [
                mpmath.exp(-gamma * mpmath.norm(x - z) ** 2) if kind == "rbf" else (gamma * (x.T * z)[0] + 1) ** 3
                for z in points
            ]
            true = mpmath.fdot(coef.tolist(), terms)
            assert abs(true - value) <= doubt and abs(true - float(ball.mid())) <= float(ball.rad()) < doubt


@pytest.mark.parametrize("kind", KINDS)
def test_forged_claims_fail(kind):
    solution = sv.soft_margin(*KINDS[kind][:2], features=KINDS[kind][2]).solve()
    certificate, low = solution.certificate, 0.999 * solution.value
    assert (
        sv.check(replace(solution, value=low, certificate=replace(certificate, lower=low, upper=low))).verdict
        == "refuted"
    )
    heavier = certificate.dual["alpha"] * (1 + KINDS[kind][1])
    for change in ({"primal": certificate.primal | {"b": 9.0}}, {"dual": {"alpha": heavier}}, {"primal": {}}):
        forged = replace(solution, certificate=replace(certificate, **change))
        assert not forged.certificate.verify() and sv.check(forged).verdict == "unproven"


@pytest.mark.parametrize("kind", KINDS)
def test_they_save_pickle_print_and_plot(kind, tmp_path):
    from matplotlib.figure import Figure

    rows, y, features, _ = KINDS[kind]
    program = sv.soft_margin(rows, y, features=features)
    solution, own = program.solve(), {"features": laplace} if kind == "own" else {}
    solution.save(tmp_path / "solution"), solution.hyperplane.save(tmp_path / "plane")
    assert sv.check(tmp_path / "solution").verdict == "proven"
    for copy in (sv.load(tmp_path / "solution"), pickle.loads(pickle.dumps(solution))):
        assert copy.certificate.verify() and copy.hyperplane(rows) == pytest.approx(solution.hyperplane(rows))
    for plane in (sv.load(tmp_path / "plane", **own), sv.load(tmp_path / "solution", **own).hyperplane):
        assert plane(rows * 0.9) == pytest.approx(solution.hyperplane(rows * 0.9))
    assert "400 rows" in repr(program) and program._repr_html_() and solution._repr_html_()
    assert "support" in {artist.get_gid() for artist in copy.plot(Figure().subplots()).get_children()}


def test_a_file_needs_the_very_kernel(tmp_path):
    sv.soft_margin(X, Y, features=kernel(laplace)).solve().save(path := tmp_path / "solution")
    with pytest.raises(sv.InputError, match="do not have the values"):
        sv.load(path, features=lambda left, right: laplace(left, right) ** 2)
    with pytest.raises(sv.InputError, match="pass it again"):
        sv.load(path).hyperplane(X + 1)


@pytest.mark.parametrize("kind", ["poly", "sparse"])
@pytest.mark.parametrize("factory", [sv.soft_margin, sv.max_margin])
def test_cvxpy_agrees(kind, factory):
    rows, y, features, _ = KINDS[kind]
    program = factory(rows, curved(noise=0)[1] if kind == "poly" else y, features=features)
    value = pytest.approx(program.solve().value, rel=1e-5)
    assert program.primal.solve("CLARABEL") == value and program.dual.solve("CLARABEL") == value
    assert program.solve("CLARABEL", tol=1e-4).value == pytest.approx(program.solve().value, rel=1e-4)


def test_restrictions_and_audits(tmp_path):
    program = sv.soft_margin(X, Y, features=kernel("poly"))
    assert program.subject_to(lambda r: [r >= 0]).solve().value > program.solve().value
    fitted = MaxMarginClassifier(features=kernel("poly")).fit(X, Y)
    assert program.audit(fitted.hyperplane_).shortfall < 1e-4
    rows = sparse.csr_matrix(WORDS)
    assert 0 < sv.soft_margin(rows, TOPIC).audit(LinearSVC(loss="hinge", max_iter=10**5).fit(rows, TOPIC)).shortfall < 1


def test_functions_that_are_no_kernels_are_refused():
    with pytest.raises(sv.InputError, match="positive semi-definite"):
        sv.soft_margin(X, Y, features=kernel(lambda left, right: np.tanh(left @ right.T)))


def test_the_estimator_keeps_only_support_vectors():
    y = Y + (X[:, 2] > 1)
    ours, peer = MaxMarginClassifier(3, kernel(), "balanced"), SVC(C=3, class_weight="balanced", tol=1e-8)
    ours, peer = ours.fit(X, y), peer.fit(X, y)
    assert ours.decision_function(X / 2) == pytest.approx(peer.decision_function(X / 2), abs=1e-4)
    assert set(ours.support_) == set(peer.support_) and ours.coef_.shape == (3, len(peer.support_))
    assert np.array_equal(pickle.loads(pickle.dumps(ours)).hyperplanes_[0, 1].features.landmarks, X[ours.support_])


@pytest.mark.parametrize("C", [0.5, np.inf])
def test_equal_rows_count_as_weights(C):
    rows, y = curved(320, noise=0)
    repeats = np.arange(320) % 3 + 1
    weighted = sv.soft_margin(rows, y, C, kernel(gamma=1), repeats).solve()
    repeated = proven(sv.soft_margin(np.repeat(rows, repeats, axis=0), np.repeat(y, repeats), C, kernel(gamma=1)))
    assert repeated.value == pytest.approx(weighted.value, rel=1e-6)


@pytest.mark.parametrize("cut, spread", [(0.0, 0.0), (2.5, 0.0), (0.0, 2.0)])
def test_dense_rows_need_few_steps_when_unbalanced_or_unevenly_weighted(cut, spread):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(20_000, 8))
    y, weights = rows[:, 0] + rng.normal(size=20_000) / 2 > cut, rng.lognormal(0, spread, 20_000)
    assert sv.soft_margin(rows, y, weights=weights).solve().attempts[0].iterations < 110


def test_wide_dense_rows_agree_with_sparse_ones():
    rows = np.random.default_rng(0).normal(size=(20, 20_000))
    dense, wide = (sv.soft_margin(table, np.arange(20) % 2).solve() for table in (rows, sparse.csr_array(rows)))
    assert dense.value == pytest.approx(wide.value, rel=1e-6) and dense.status == "optimal"


def test_threads_change_nothing_and_their_limit_is_lifted():
    from threadpoolctl import threadpool_info, threadpool_limits

    program, values = sv.soft_margin(*curved(1_200, 40), features=kernel()), set()
    for count in (1, 3):
        with threadpool_limits(count):
            before = threadpool_info()
            values.add(program.solve().value)
            assert threadpool_info() == before
    assert len(values) == 1
