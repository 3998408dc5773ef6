import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, make_circles
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import ssvm_cvx as sv
from ssvm_cvx.estimators import MaxMarginClassifier, SSVMClassifier

X, Y = load_breast_cancer(return_X_y=True)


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


@pytest.mark.parametrize("kind", [MaxMarginClassifier, SSVMClassifier])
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
