"""Kernel and sparse margins against LIBSVM, which gets the loosest tolerance at which its dual objective agrees."""

import time
import tracemalloc
import warnings

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import SVC, LinearSVC

import ssvm_cvx as sv
from ssvm_cvx.estimators import MaxMarginClassifier

from .timing import labelled, show, timed

AGREEMENT = 1e-6  # relative, as our own bracket is
TOLERANCES = (1e-3, 1e-4, 1e-5)  # from SVC's default down


def documents(rows, words, seed=0, length=100, tfidf=True):
    """Words by Zipf's law, a fifth of which lean to one class. One label in twenty is wrong."""
    rng = np.random.default_rng(seed)
    y, lengths = rng.integers(2, size=rows), rng.poisson(length * rng.lognormal(-0.125, 0.5, rows)) + 1
    laws = np.exp(0.5 * rng.normal(size=(2, words)) * (rng.random(words) < 0.2)) / np.arange(10, words + 10)
    row = np.repeat(np.arange(rows), lengths)
    drawn = [rng.choice(words, len(row), p=law / law.sum()) for law in laws]
    where = row.astype(np.int32), np.where(y[row], *drawn).astype(np.int32)
    counts = sparse.csr_matrix((np.ones(len(row)), where), (rows, words))
    return TfidfTransformer().fit_transform(counts) if tfidf else counts, y ^ (rng.random(rows) < 0.05)


def clusters(rows, width, seed=0):
    return make_classification(rows, width, n_informative=width // 2, flip_y=0.05, random_state=seed)


def sphere(rows, width, seed=0):
    """No noise, so the classes are all but separable, and few rows are support vectors."""
    X = np.random.default_rng(seed).normal(size=(rows, width))
    return X, (X**2).sum(axis=1) > width


# The work, its data, the kernel, C, and the goal.
ROWS = [
    ("RBF, 2,000 × 10", lambda: labelled(2_000, 10, 0.5, 1), "rbf", 1, 0.5),
    ("RBF, 2,000 × 20, clusters", lambda: clusters(2_000, 20, 1), "rbf", 1, 0.5),
    ("RBF, 10,000 × 10", lambda: labelled(10_000, 10, 0.5, 2), "rbf", 1, 2),
    ("RBF, 10,000 × 100, clusters", lambda: clusters(10_000, 100, 2), "rbf", 1, 2),
    ("RBF, 20,000 × 6, a sphere", lambda: sphere(20_000, 6, 3), "rbf", 1, 2),
    ("RBF, 50,000 × 20, clusters", lambda: clusters(50_000, 20, 4), "rbf", 1, 2),
    ("RBF, 10,000 × 10, C = 10", lambda: labelled(10_000, 10, 0.5, 5), "rbf", 10, 2),
    ("Cubic kernel, 10,000 × 10", lambda: labelled(10_000, 10, 0.5, 6), "poly", 1, None),
    ("Text, 6,000 × 10,000", lambda: documents(6_000, 10_000, 7), "linear", 1, 5),
    ("Text, 3,000 × 200,000", lambda: documents(3_000, 200_000, 8), "linear", 1, 5),
    ("Text, 12,000 × 2,000", lambda: documents(12_000, 2_000, 9, length=50), "linear", 1, 5),
]


def libsvm(X, y, kind, C, value):
    """Its seconds, and its tolerance."""
    for tol in TOLERANCES:
        fit = SVC(C=C, kernel=kind, coef0=1, tol=tol, cache_size=1000).fit
        seconds, found = (
            timed(lambda fit=fit: fit(X, y)) if X.shape[0] < 20_000 and kind != "linear" else once(fit, X, y)
        )
        coef, rows = np.ravel(sparse.csr_array(found.dual_coef_).toarray()), X[found.support_]
        if kind == "linear":
            square = np.linalg.norm(coef @ rows) ** 2
        else:
            square = coef @ (found.decision_function(rows) - found.intercept_)
        if abs((abs(coef).sum() - square / 2) / value - 1) <= AGREEMENT:
            return seconds, tol
    raise AssertionError("LIBSVM's value is not ours")


def once(call, *arguments):
    started = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - started, result


def liblinear(X, y, C, value):
    """It charges for the intercept, so it solves a nearby problem."""
    seconds, fit = timed(lambda: LinearSVC(C=C, loss="hinge", max_iter=100_000, random_state=0).fit(X, y), 0.3)
    objective = (fit.coef_**2).sum() / 2 + C * np.maximum(1 - (2 * y - 1) * fit.decision_function(X), 0).sum()
    return f"{show(seconds)}, off by {objective / value - 1:.0e}"


def measured(build, kind, C):
    X, y = build()
    features = None if kind == "linear" else sv.features.kernel(kind)
    tracemalloc.start()
    solution = sv.soft_margin(X, y, C, features).solve()
    memory = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    calls = (lambda: sv.soft_margin(X, y, C, features).solve(), lambda: MaxMarginClassifier(C, features).fit(X, y))
    ours, fitting = (timed(call, 0.3)[0] for call in calls)
    theirs, tol = libsvm(X, y, kind, C, solution.value)
    checking, verdict = once(sv.check, solution)
    assert verdict, verdict.reason
    other = liblinear(X, y, C, solution.value) if kind == "linear" else ""
    cells = show(ours), show(fitting), f"{show(theirs)}, tol={tol:g}", f"{theirs / max(ours, fitting):.3g}x"
    return cells, (f"{memory / 1e6:.0f} MB", show(checking), other)


def main():
    warnings.simplefilter("ignore")
    titles = "Work", "Ours", "The estimator", "`SVC`", "Ratio", "Goal", "Memory", "`sv.check`", "`LinearSVC`"
    print(f"| {' | '.join(titles)} |\n|{'---|' * len(titles)}")
    for title, build, kind, C, goal in ROWS:
        cells, more = measured(build, kind, C)
        print(f"| {' | '.join([title, *cells, f'{goal}x' if goal else '', *more])} |", flush=True)


if __name__ == "__main__":
    main()
