import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_wine, make_circles
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import ssvm_cvx as sv
from ssvm_cvx.estimators import MaxMarginClassifier, SSVMClassifier

X, Y = load_breast_cancer(return_X_y=True)
WINE, CULTIVAR = load_wine(return_X_y=True)
WINE = StandardScaler().fit_transform(WINE)
KINDS = pytest.mark.parametrize("kind", [MaxMarginClassifier, SSVMClassifier])


@pytest.mark.filterwarnings("ignore:alpha=0.05 needs")
@parametrize_with_checks([MaxMarginClassifier(), SSVMClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_margin_classifier_is_libsvms():
    rows = StandardScaler().fit_transform(X)
    ours, theirs = MaxMarginClassifier(C=0.1).fit(rows, Y), SVC(kernel="linear", C=0.1, tol=1e-8).fit(rows, Y)
    assert ours.decision_function(rows) == pytest.approx(theirs.decision_function(rows), abs=1e-4)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-5)
    assert set(ours.support_) == set(theirs.support_) and ours.solution_.certificate.verify()


@pytest.mark.parametrize(
    ("estimator", "grid", "accuracy"), [(MaxMarginClassifier(), "C", 0.96), (SSVMClassifier(), "ridge", 0.9)]
)
def test_pipeline_and_grid_search(estimator, grid, accuracy):
    pipeline = make_pipeline(StandardScaler(), estimator)
    search = GridSearchCV(pipeline, {f"{pipeline.steps[-1][0]}__{grid}": [0.1, 1]}, cv=3, error_score="raise")
    assert search.fit(X, Y).best_score_ > accuracy


@KINDS
def test_kernels_and_named_columns(kind):
    rows, y = make_circles(300, factor=0.4, noise=0.08, random_state=0)
    assert kind(features=sv.features.kernel()).fit(rows[:200], y[:200]).score(rows[200:], y[200:]) > 0.95
    table = pd.DataFrame({"x": rows[:, 0], "kind": np.where(y, "in", "out")})
    model = kind(features=make_column_transformer((OneHotEncoder(), ["kind"]))).fit(table, np.where(y, "yes", "no"))
    assert (model.predict(table[["kind", "x"]]) == np.where(y, "yes", "no")).all()


def test_false_alarms_are_kept_although_the_fit_is_optimistic():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [130, 60])
    single, batch, found = [], [], []
    for seed in range(60):
        model = SSVMClassifier(random_state=seed).fit(rng.normal(size=(190, 50)) + 0.15 * y[:, None], y)
        single.append(model.predict(rng.normal(size=(200, 50))).mean())
        batch += [model.decide(rng.normal(size=(20, 50))) for _ in range(4)]
        found.append(model.decide(rng.normal(0.15, 1, (40, 50))))
    assert np.mean(single) == pytest.approx(0.05, abs=0.015)
    assert np.mean(batch) < 0.1 and np.mean(found) > 0.7


@pytest.mark.parametrize("options", [{}, {"ridge": 0}, {"eta": 0.1, "ridge": 0}, {"eta": 50}])
def test_separable_classes(options):
    rng, y = np.random.default_rng(1), np.tile([0, 1], 300)
    rows = rng.uniform(size=(600, 2)) + 3 * y[:, None]
    model = SSVMClassifier(**options).fit(rows[:200], y[:200])
    assert model.score(rows[200:], y[200:]) == 1
    assert (model.decide(rows[200::2]), model.decide(sv.samples(rows[201::2]))) == (0, 1)


def test_an_eta_beyond_reach_still_gives_a_direction():
    rng, y = np.random.default_rng(2), np.tile([0, 1], 300)
    rows = rng.normal(size=(600, 2)) + y[:, None]
    assert SSVMClassifier(eta=50).fit(rows, y).score(rows, y) > 0.6


def test_what_cannot_be_done_is_said():
    with pytest.raises(sv.InputError, match="finite C"):
        MaxMarginClassifier(C=np.inf).fit([[0], [1], [2]], [0, 1, 0])
    with pytest.warns(UserWarning, match="needs 19 held-out rows"):
        model = SSVMClassifier().fit(np.arange(16)[:, None], np.arange(16) > 7)
    assert model.false_alarm_ == 0.2


def test_the_conventions_are_checked_for_sparse_rows_and_many_classes():
    assert get_tags(MaxMarginClassifier()).classifier_tags.multi_class
    assert get_tags(MaxMarginClassifier()).input_tags.sparse and get_tags(SSVMClassifier()).input_tags.sparse


@pytest.mark.parametrize("name, features", [("linear", None), ("rbf", sv.features.kernel())])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 5, 1: 0.2, 2: 1}])
@pytest.mark.parametrize("classes", [2, 3])
def test_classes_and_weights_are_svcs(name, features, class_weight, classes):
    rows, y = WINE[CULTIVAR < classes, :4], CULTIVAR[CULTIVAR < classes]
    weights = np.where(rows[:, 1] > 1, 9.0, 0.5) * (np.arange(len(y)) % 7 > 0)  # they would change a weighted γ
    ours = MaxMarginClassifier(0.5, features, class_weight).fit(rows, y, weights)
    theirs = SVC(C=0.5, kernel=name, class_weight=class_weight, tol=1e-9, break_ties=True).fit(rows, y, weights)
    new = np.random.default_rng(0).normal(size=(200, 4))
    assert ours.decision_function(new) == pytest.approx(theirs.decision_function(new), abs=1e-4)
    assert (ours.predict(new) == theirs.predict(new)).all()
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-4)
    if features is None:
        assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-4)


@KINDS
def test_nested_parameters(kind):
    rows, y = make_circles(200, factor=0.4, noise=0.08, random_state=0)
    shared = sv.features.kernel(landmarks=30)
    search = GridSearchCV(kind(features=shared), {"features__gamma": [1e-6, 2]}, cv=2, error_score="raise")
    assert search.fit(rows, y).best_estimator_.get_params()["features__gamma"] == 2 and search.best_score_ > 0.9
    assert shared.gamma is None is search.best_estimator_.set_params(features__gamma="scale").features.gamma
    assert kind().set_params(features=sv.features.polynomial(1), features__degree=2).fit(rows, y).score(rows, y) > 0.9
    with pytest.raises(sv.InputError, match="features__width"):
        kind(features=shared).set_params(features__width=1)


def reviews(count, seed):
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    moods = [["dull", "slow", "awful"], ["sharp", "warm", "superb"]]
    return [" ".join([*rng.choice(moods[k], 2), *(f"w{i}" for i in rng.integers(40, size=4))]) for k in y], y


@KINDS
@pytest.mark.parametrize("vectoriser", [TfidfVectorizer(), HashingVectorizer()])
def test_sparse_rows(kind, vectoriser):
    (texts, y), (new, truth) = reviews(120, 0), reviews(60, 1)
    model = make_pipeline(vectoriser, kind()).fit(texts, y)
    assert model.score(new, truth) > 0.9
    if kind is MaxMarginClassifier:
        theirs = make_pipeline(vectoriser, SVC(kernel="linear", tol=1e-9)).fit(texts, y)
        assert model.decision_function(new) == pytest.approx(theirs.decision_function(new), abs=1e-4)
        assert abs(sparse.csr_array(model[-1].coef_) - theirs[-1].coef_).max() < 1e-4
    else:
        assert model[-1].decide(model[0].transform(new[1::2])) == 1


def wide_rows(classes):
    """Sparse rows with more used columns than rows, some of them repeated or empty."""
    rng, y = np.random.default_rng(0), np.arange(150) % classes
    cells = np.repeat(np.arange(150), 300), rng.integers(80_000, size=45_000)
    rows = sparse.hstack([sparse.csr_matrix((rng.uniform(size=45_000) / 9, cells)), np.eye(classes)[y]]).tolil()
    rows[6], rows[7] = rows[0], 0
    return rows.tocsr(), y


@pytest.mark.parametrize("classes", [2, 3])
def test_wide_sparse_rows_are_svcs_and_are_not_made_dense(classes, monkeypatch):
    rows, y = wide_rows(classes)
    monkeypatch.setattr("ssvm_cvx.model.checks.MAX_CELLS", 1_000_000)
    ours = MaxMarginClassifier(class_weight={0: 0.01, 1: 2}).fit(rows, y)
    theirs = SVC(kernel="linear", class_weight={0: 0.01, 1: 2}, tol=1e-9).fit(rows, y)
    assert ours.coef_ == pytest.approx(theirs.coef_.toarray(), abs=1e-5)
    assert ours.decision_function(rows[:9].toarray()) == pytest.approx(theirs.decision_function(rows[:9]), abs=1e-4)


def test_wide_sparse_rows_give_the_exponent_of_dense_ones():
    rows, y = wide_rows(2)
    rows = rows[:, -400:]
    ours, theirs = (SSVMClassifier().fit(table, y) for table in (rows, rows.toarray()))
    assert ours.solution_.value == pytest.approx(theirs.solution_.value, rel=1e-6)
    assert ours.decision_function(rows) == pytest.approx(theirs.decision_function(rows), abs=1e-4)


def test_a_million_hashed_features():
    (texts, y), (new, _) = reviews(300, 0), reviews(300, 1)
    theirs = make_pipeline(HashingVectorizer(), SVC(kernel="linear", tol=1e-9)).fit(texts, y).decision_function(new)
    ours = MaxMarginClassifier(features=HashingVectorizer()).fit(texts, y)
    assert ours.decision_function(new) == pytest.approx(theirs, abs=1e-4)
    assert sv.soft_margin(texts, y, features=HashingVectorizer()).solve().hyperplane(new) == pytest.approx(
        theirs, abs=1e-4
    )


@pytest.mark.parametrize("odds, boundary", [(1, 1.0), (5, 1 + np.log(5) / 2), (0.001, 0.2533)])
def test_class_weights_move_the_threshold_within_alpha(odds, boundary):
    """Between N(0, 1) and N(2, 1): Bayes's boundary, or else the 60% point of the null."""
    rng, y = np.random.default_rng(0), np.arange(40_000) % 2
    model = SSVMClassifier(alpha=0.4, class_weight={0: odds, 1: 1}).fit((rng.normal(size=len(y)) + 2 * y)[:, None], y)
    assert list(model.predict([[boundary - 0.2], [boundary + 0.2]])) == [0, 1]
    assert [model.decide([[boundary + step]]) for step in (-0.2, 0.2)] == [0, 1]
    assert len(pickle.dumps(model)) < 12_000


@KINDS
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series, lambda t: pd.DataFrame({"text": t})])
def test_raw_text_reaches_the_features(kind, container):
    (texts, y), (new, truth) = reviews(120, 0), reviews(60, 1)
    model = kind(features=make_pipeline(TfidfVectorizer(), Normalizer())).fit(container(texts), y)
    assert model.score(container(new), truth) > 0.9


@KINDS
def test_a_target_encoder_does_not_learn_its_own_labels(kind):
    rng, y = np.random.default_rng(0), np.arange(1200) % 2
    town = np.where(rng.uniform(size=1200) < 0.9, y, 1 - y) + 2 * rng.integers(3, size=1200)
    table = pd.DataFrame({"town": town, "street": rng.integers(2000, size=1200)}).astype(str)
    model = kind(features=TargetEncoder(), **{"alpha": 0.2} if kind is SSVMClassifier else {}).fit(table[:800], y[:800])
    assert model.score(table[800:], y[800:]) > 0.8
    if kind is MaxMarginClassifier:
        assert abs(model.coef_[0, 1]) < 0.2 * model.coef_[0, 0]


@KINDS
def test_any_frame_is_matched_by_name(kind):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    table = pd.DataFrame({"x": rng.normal(size=200) + y, "z": rng.normal(size=200), "w": rng.choice(list("abc"), 200)})
    expected = kind().fit(pd.get_dummies(table), y).decision_function(pd.get_dummies(table))
    for fitted_on, given in [(pl.from_pandas, pa.table), (pa.table, pd.DataFrame), (pd.DataFrame, pl.from_pandas)]:
        model = kind().fit(fitted_on(table), y)
        assert model.decision_function(given(table[["w", "z", "x"]])) == pytest.approx(expected, abs=1e-6)
    with pytest.raises(sv.InputError, match="missing value.*row 3, column 'z'"):
        model.predict(pl.from_pandas(table.assign(z=table["z"].mask(table.index == 3))))


@pytest.mark.parametrize(
    "model, classes",
    [
        (MaxMarginClassifier(), 2),
        (MaxMarginClassifier(), 3),
        (MaxMarginClassifier(features=sv.features.kernel()), 2),
        (MaxMarginClassifier(C=1e4, features=sv.features.kernel()), 3),
        (SSVMClassifier(), 2),
        (SSVMClassifier(features=sv.features.linear()), 2),
    ],
)
def test_a_pickle_holds_only_the_rows_that_prediction_needs(model, classes):
    y = np.arange(300) % classes
    rows = np.random.default_rng(0).normal(1e3, size=(300, 4)) + 2 * y[:, None]
    saved = pickle.dumps(model.fit(rows, y))
    held = {row for row, cells in enumerate(rows) if any(cell.tobytes() in saved for cell in cells)}
    assert held == (set(model.support_) if isinstance(model.features, sv.features.kernel) else set())
    again = pickle.loads(pickle.dumps(pickle.loads(saved)))
    assert (again.decision_function(rows) == model.decision_function(rows)).all()
    before, after = (m.solution_ if classes == 2 else m.solutions_[0, 2] for m in (model, again))
    assert (after.value, after.lower, after.upper) == (before.value, before.lower, before.upper)
    assert before.certificate.verify() and not hasattr(after, "certificate")
    if isinstance(model, SSVMClassifier):
        assert again.pvalue(rows[:9]) == model.pvalue(rows[:9])
