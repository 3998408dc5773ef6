"""Objects that release 0.1.0 can build too. Run under that release, this pickles them and their answers."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ssvm_cvx as sv
from ssvm_cvx.estimators import MaxMarginClassifier, SSVMClassifier
from ssvm_cvx.features import indicators, kernel, linear, polynomial

Y = np.arange(80) % 2
X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)) + Y[:, None], columns=["a", "b"])
Z, GRID = np.arange(4), np.linspace(0.05, 0.95, 7)
P, Q = sv.pmf([0.4, 0.3, 0.2, 0.1]), sv.pmf([0.1, 0.2, 0.25, 0.45])
WORDS = np.array(["u", "v", "w"], object)
SINGLE = np.round(X.a, 1).to_numpy(np.float32)
WIDENED = SINGLE.astype(float)  # that release did not read these as decimals


def two(table):
    return sv.samples(table[Y == 0]), sv.samples(table[Y == 1])


def unit(*moments):
    return sv.MomentClass(polynomial(len(moments)), moments, support=sv.Interval(0, 1))


def watching():
    detector = sv.ChangeDetector(P, linear(), run_length=50, random_state=0)
    for z in [0, 1, 0, 2, 1]:
        detector.update(z)
    return detector


def mapped(rows):
    np.save(f"{len(rows)}.npy", rows)
    return sv.samples(np.load(f"{len(rows)}.npy", mmap_mode="r"))


# How each is built, and the points that it is asked about.
OBJECTS = {
    "program": (lambda: sv.error_exponent(*two(X), kernel(), 0.01, ridge=1), X),
    "exponent": (lambda: sv.error_exponent(P, Q, indicators(), 0.05).solve(), Z),
    "divergence": (lambda: sv.mismatched_divergence(*two(X), lambda t: t**2, 1).solve("CLARABEL"), X),
    "chernoff": (lambda: sv.chernoff_information(*two(X), StandardScaler()).solve(), X),
    "far variation": (lambda: sv.mismatched_variation(*two(X + 1000), polynomial(2)).solve(), X + 1000),
    "infinite": (lambda: sv.mismatched_divergence(*two(X), kernel()).solve(), X + 0.01),
    "table": (lambda: sv.mismatched_divergence(P, Q, [[0, 1], [1, 0], [2, 2], [5, 1]]).solve(), Z),
    "single": (lambda: sv.mismatched_variation(*two(SINGLE), indicators()).solve(), SINGLE),
    "widened": (lambda: sv.mismatched_variation(*two(WIDENED), indicators()).solve().hyperplane, WIDENED),
    "words": (lambda: sv.mismatched_variation(*two(WORDS[(X.a > 0) + Y]), indicators()).solve(), WORDS),
    "stored": (lambda: sv.mismatched_divergence(two(X.values)[0], mapped(X.values), linear()).solve(), X.values),
    "margin": (lambda: sv.max_margin(X + 9 * Y[:, None], np.array(["no", "yes"])[Y]).solve(), X),
    "inseparable": (lambda: sv.max_margin(X, Y).solve(), X),
    "weighted": (lambda: sv.soft_margin(X, Y, 2, kernel("poly"), weights=np.arange(80) % 3).solve(), X),
    "class of a law": (lambda: sv.robust_divergence(Q, sv.MomentClass.of(P, polynomial(2))).solve(), Z),
    "class of a sample": (
        lambda: sv.robust_exponent(sv.MomentClass.of(sv.samples([0, 0, 1, 2, 3]), linear()), Q, 0.01).solve(),
        Z,
    ),
    "observed": (
        lambda: sv.robust_divergence(
            sv.samples(X), sv.MomentClass(linear(), {"a": 0.3, "b": 0.4}, support="observed")
        ).solve(),
        X,
    ),
    "bounds": (lambda: sv.robust_divergence(Q, sv.MomentClass(linear(), lower=0.5, upper=1, support=Z)).solve(), Z),
    "empty class": (lambda: sv.robust_divergence(Q, sv.MomentClass(np.arange(4.0), [7], support=range(4))).solve(), Z),
    "interval": (lambda: sv.robust_divergence(sv.samples([0.5, 0.6]), unit(0.3, 0.1)).solve(), GRID),
    "intervals": (lambda: sv.robust_exponent(unit(0.25), unit(0.75), 0.05).solve(), GRID),
    "certificate": (lambda: sv.mismatched_variation(*two(X + 1000), polynomial(2)).solve().certificate, X),
    "curve": (lambda: sv.exponent_curve(P, Q, linear(), [0.01, 0.1]), Z),
    "hyperplane": (lambda: sv.soft_margin(X, Y, features=kernel(landmarks=9)).solve().hyperplane, X),
    "svc": (lambda: MaxMarginClassifier(features=kernel()).fit(X, Y), X),
    "ssvm": (lambda: SSVMClassifier(alpha=0.1).fit(X, Y), X),
    "universal": (lambda: sv.UniversalTest(P, linear(), random_state=0), np.array([0, 3, 3, 2, 1, 3])),
    "detector": (watching, np.full(30, 3)),
    "learner": (lambda: sv.StreamingExponent(linear(), 0.02).update(X[Y == 0], X[Y == 1]), X),
}


def answers(name, held):
    points = OBJECTS[name][1]
    if isinstance(held, sv.Program):
        held = held.solve()
    if isinstance(held, sv.ExponentCurve):
        held = held.solutions[1]
    if isinstance(held, sv.Solution):
        h = [] if held.hyperplane is None else held.hyperplane(points)
        means = [law.weights @ np.arange(len(law)) / len(law) for law in held.witnesses if "interval" not in name]
        return np.r_[held.value, held.lower, held.upper, len(held.status), len(held.witnesses), h, means]
    if isinstance(held, sv.Certificate):
        return np.r_[held.lower, held.upper, held.verify()]
    if isinstance(held, SSVMClassifier):
        return np.r_[held.decision_function(points), held.pvalue(points[:5]), held.decide(points[1::2])]
    if isinstance(held, MaxMarginClassifier):
        return np.r_[held.decision_function(points), held.support_, held.solution_.value, held.intercept_]
    if isinstance(held, sv.UniversalTest):
        return np.r_[held.test(points).statistic, held.test(points).reject]
    if isinstance(held, sv.ChangeDetector):
        return np.r_[held.threshold, [held.update(z) for z in points], held.seen]
    if isinstance(held, sv.StreamingExponent):
        return np.r_[held.update(points[Y == 0], points[Y == 1]).value, held.hyperplane(points)]
    return held(points)


def write(name, held, answer):
    Path(f"{name}.pkl").write_bytes(pickle.dumps(held))
    Path(f"{name}.answers").write_bytes(pickle.dumps(answer()))


if __name__ == "__main__":
    Path("source").write_text(str(Path(sv.__file__).resolve()))
    for name, (build, _) in OBJECTS.items():
        write(name, held := build(), lambda name=name, held=held: answers(name, held))
    wrong = sv.mismatched_divergence(
        sv.samples([0, 2, 6]), sv.samples([0, 2, 3, 5, 6, 6, 8, 99999]), polynomial(3)
    ).solve()
    write("wrong", wrong, lambda: [wrong.value])
    pipeline = make_pipeline(StandardScaler(), MaxMarginClassifier(features=polynomial(2))).fit(X, Y)
    write("pipeline", None, lambda: pipeline.decision_function(X))
    joblib.dump(pipeline, "pipeline.joblib", compress=3)
