"""Solutions of every kind that a file can hold, and ways to change a file."""

import datetime as dt
import hashlib
import io
import json
import zipfile
from decimal import Decimal

import cvxpy as cp
import numpy as np
import pandas as pd
from composed_problems import HYPOTHESES, RESTRICTIONS
from scipy import sparse, stats
from sklearn.preprocessing import StandardScaler

import ssvm_cvx as sv
from ssvm_cvx import sets
from ssvm_cvx.estimators import SSVMClassifier
from ssvm_cvx.features import indicators, kernel, linear, polynomial

Y = np.arange(24) % 2
X = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 2)) + 0.7 * Y[:, None], columns=["a", "b"])
MIXED = X.assign(
    word=np.array(["u", "v", "é"])[np.arange(24) % 3],
    size=pd.Categorical(np.where(X.a > 0, "big", "small"), ["small", "big"], ordered=True),
    day=pd.date_range("2024-03-20", periods=24, tz="Europe/Paris"),
    wait=pd.to_timedelta(np.arange(24) % 5, "h"),
    flag=X.b > 0,
).set_axis([f"row {k}" for k in range(24)])
MANY_Y = np.arange(310) % 2  # enough rows for a margin to be solved from inner products
MANY = np.random.default_rng(1).normal(size=(310, 2)) + 3 * MANY_Y[:, None]
SPARSE = sparse.csr_array(sparse.hstack([sparse.random(310, 500, 0.01, random_state=0), MANY.clip(2) - 2]))
Z, P, Q = np.array([0.0, 1, 2, 4]), np.array([0.4, 0.3, 0.2, 0.1]), np.array([0.1, 0.2, 0.25, 0.45])
STICKY = sv.markov([[0.9, 0.1], [0.3, 0.7]], "ab")
SYMBOLS = ["a", 1, 2.5, (1, "b"), b"\0", 2**70, dt.date(2024, 1, 2), Decimal("0.1"), pd.Interval(0, 1), frozenset("a")]


def two(table):
    return sv.samples(table[Y == 0]), sv.samples(table[Y == 1])


def squares(points):
    return np.column_stack([points, points**2])


def laplace(left, right):
    return np.exp(-abs(left[:, None] - right).sum(axis=2))


class ChiSquare(sets.Ball):
    keeps_support = True

    def constraints(self, p, q):
        return [cp.norm2((p - q) / np.sqrt(q)) <= self.radius]


def between(h0, h1=None):
    return sv.error_exponent(h0, h1 or sv.pmf(Q, Z), polynomial(2), 0.02)


def on_symbols():
    symbols, shares = np.fromiter(SYMBOLS, object), np.arange(1, 11) / 55
    return sv.chernoff_information(sv.pmf(shares, symbols), sv.pmf(shares[::-1], symbols), indicators())


def wide_band(shape):
    return sv.MomentClass(indicators(), upper=1.05 * shape / shape.sum(), support=range(len(shape)))


def unit(*moments, end=1):
    return sv.MomentClass(polynomial(len(moments)), moments, support=sv.Interval(0, end))


# Beside each, the function of the user's own that deciding needs.
OWN = {"function": squares, "own kernel": laplace, "transformer": StandardScaler().fit(X), "own class": squares}
OWN |= {"own observed": squares, "chain and law": squares, "own span": laplace}
PROGRAMS = {
    "linear": lambda: sv.mismatched_divergence(*two(X), linear(), 0.1),
    "encoded": lambda: sv.chernoff_information(*two(MIXED), linear(), 0.5),
    "encoded polynomial": lambda: sv.soft_margin(MIXED[["a", "word"]], Y, features=polynomial(2)),
    "far polynomial": lambda: sv.mismatched_variation(*two(X + 1e4), polynomial(2)),
    "sentinel": lambda: sv.mismatched_divergence(*map(sv.samples, ([0, 2, 6], [0, 2, 3, 5, 6, 99999])), polynomial(3)),
    "symbols": on_symbols,
    "rows as symbols": lambda: sv.mismatched_variation(*two(MIXED[["word", "size", "flag"]]), indicators()),
    "table": lambda: sv.error_exponent(sv.pmf(P), sv.counts([1, 2, 2, 5]), pd.DataFrame({"f": Z, "g": Z**2}), 0.02),
    "rbf": lambda: sv.error_exponent(*two(X), kernel(), 0.01, ridge=0.1),
    "rbf, no norm": lambda: sv.mismatched_divergence(*two(X), kernel()),
    "landmarks": lambda: sv.soft_margin(MIXED, Y, features=kernel(landmarks=5), weights=np.arange(24) % 3),
    "poly kernel": lambda: sv.max_margin(X.values + 4 * Y[:, None], np.array(["no", "yes"])[Y], kernel("poly")),
    "span": lambda: sv.soft_margin(MANY, MANY_Y, features=kernel()),
    "own span": lambda: sv.soft_margin(MANY, MANY_Y, features=kernel(laplace)),
    "sparse margin": lambda: sv.soft_margin(SPARSE, MANY_Y),
    "sparse ridge": lambda: sv.chernoff_information(*two(SPARSE[:24]), linear(), 1),
    "inseparable": lambda: sv.max_margin(X, Y),
    "groups": lambda: sv.mismatched_variation(sv.samples(X, groups=np.arange(24) // 2), two(X)[0], linear()),
    "function": lambda: sv.mismatched_divergence(*two(X), squares, 0.1),
    "own kernel": lambda: sv.soft_margin(X, Y, features=kernel(laplace)),
    "transformer": lambda: sv.chernoff_information(*two(X), OWN["transformer"], 0.1),
    "own class": lambda: sv.robust_exponent(*(sv.MomentClass.of(sv.pmf(p, Z), squares) for p in (P, Q)), 0.02),
    "own observed": lambda: sv.robust_divergence(
        sv.samples(X.a), sv.MomentClass(squares, [0.3, 1], support="observed")
    ),
    "bounds": lambda: sv.robust_divergence(sv.pmf(Q, Z), sv.MomentClass(linear(), upper={"z": 1}, support=Z)),
    "interval": lambda: sv.robust_divergence(sv.samples([0.6]), unit(0.3, 0.1)),
    "half line": lambda: sv.robust_exponent(unit(1, 2, end=np.inf), sv.pmf(Q, Z), 0.02),
    "restricted class": lambda: RESTRICTIONS["box"](sv.robust_divergence(sv.samples([0.6]), unit(0.3, 0.1))),
    "restricted margin": lambda: RESTRICTIONS["lasso"](sv.soft_margin(X, Y)),
    "from a set": lambda: sv.robust_divergence(sv.pmf(Q, Z), HYPOTHESES["band"](P, Z)),
    "between sets": lambda: sv.robust_exponent(HYPOTHESES["hull"](P, Z), HYPOTHESES["class"](Q, Z), 0.02),
    "bands": lambda: sv.robust_exponent(*(wide_band(np.linspace(*ends, 60)) for ends in ((1, 2), (2, 1))), 0.001),
    "own cost": lambda: between(sets.wasserstein(sv.pmf(P[:3] / 0.9, Z[:3]), 0.1, lambda x, y: abs(x - y) ** 0.5)),
    "cost matrix": lambda: between(sets.wasserstein(sv.pmf(P, Z), 0.05, 1 - np.eye(4))),
    "own ball": lambda: between(
        ChiSquare(sv.pmf(P, Z), 0.1) & sv.MomentClass(squares, upper=[2, 9], support="observed")
    ),
    "chains": lambda: sv.error_exponent(STICKY, sv.markov([[0.5, 0.5], [0.6, 0.4]], "ab"), indicators(), 0.02),
    "path": lambda: sv.mismatched_divergence(sv.transitions("abbabaabbb"), STICKY, indicators(), 0.1),
    "chain and law": lambda: sv.chernoff_information(sv.markov([[0.9, 0.1], [0.3, 0.7]]), sv.pmf([0.5, 0.5]), squares),
    "densities": lambda: sv.error_exponent(stats.norm(), stats.norm(loc=1, scale=0.8), polynomial(2), 0.02),
    "density ratio": lambda: sv.chernoff_information(stats.expon(), stats.gamma(2), indicators()),
    "sample and density": lambda: sv.mismatched_divergence(sv.samples(X.a), stats.norm(), kernel(landmarks=3), 0.1),
    "density ball": lambda: sv.mismatched_divergence(
        stats.norm(1), sets.contamination(stats.norm(), 0.1), indicators()
    ),
    "lattices": lambda: sv.mismatched_variation(stats.poisson(2), stats.binom(5, 0.5), indicators()),
    "cells": lambda: sv.neyman_pearson(stats.norm(), stats.norm(1), 0.05),
    "types": lambda: sv.neyman_pearson(sv.pmf(P), sv.pmf(Q), 0.05, n=3),
    "robust lemma": lambda: sv.neyman_pearson(HYPOTHESES["contamination"](P, Z), sv.pmf(Q, Z), 0.2),
    **{f"set: {name}": lambda make=make: between(make(P, Z)) for name, make in HYPOTHESES.items()},
    **{f"term: {name}": lambda limit=limit: limit(between(sv.pmf(P, Z))) for name, limit in RESTRICTIONS.items()},
}


def standardised():
    return SSVMClassifier(alpha=0.3).fit(MIXED, Y).solution_


def opened(path):
    """A file's document and its arrays, read as docs/files.md says."""
    with np.load(path) as archive:
        arrays = {f"{name}.npy": archive[name] for name in archive.files if not name.startswith("ssvm")}
        return json.loads(archive["ssvm.json"]), arrays


def add(arrays, array):
    """A node for a new array, or for raw bytes in its place."""
    if not isinstance(data := array, bytes):
        np.save(stream := io.BytesIO(), array)
        data = stream.getvalue()
    arrays[name := f"{hashlib.sha256(data).hexdigest()[:16]}.npy"] = data
    return {"kind": "array", "file": name}


def seal(path, document, arrays, compression=zipfile.ZIP_STORED):
    """Write them with digests that match, as a forger would."""
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("ssvm.json", text)
        archive.writestr("ssvm.json.sha256", hashlib.sha256(text).hexdigest())
        for name, array in arrays.items():
            with archive.open(name, "w") as member:
                member.write(array) if isinstance(array, bytes) else np.save(member, array)
    return path
