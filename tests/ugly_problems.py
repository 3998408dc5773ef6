"""Random problems of the kinds that fool double precision, for every factory. `benchmarks.soundness` runs 20,000."""

from math import inf

import numpy as np
from random_problems import FACTORIES

import ssvm_cvx as sv
from ssvm_cvx.features import indicators, kernel, linear, polynomial

KINDS = ("outliers", "heavy tails", "near-dependent", "tiny masses", "unscaled", "ties", "wide support")


def points(rng, kind, size, width):
    rows = rng.normal(size=(size, width))
    if kind == "outliers":
        for _ in range(rng.integers(1, 3)):
            rows[rng.integers(size), rng.integers(width)] = rng.choice([-1, 1]) * (10.0 ** rng.integers(2, 10) - 1)
    elif kind == "heavy tails":
        rows = [rng.standard_t(rng.uniform(0.4, 1.5), rows.shape), np.exp(rng.uniform(2, 5) * rows)][rng.integers(2)]
    elif kind == "unscaled":
        rows = (rows + rng.choice([0, 1e2, 1e4, 1e6], width)) * 10.0 ** rng.integers(-6, 7, width)
    elif kind == "ties":
        rows = np.round(rows * 2)
        rows[rng.integers(size)] = rng.choice([3, 999, 99999])
    return rows


def masses(rng, kind, size):
    weights = rng.dirichlet(np.full(size, rng.choice([0.5, 3.0])))
    if kind == "tiny masses" or rng.random() < 0.1:
        tiny = rng.random(size) < 0.3
        weights[tiny] = 10.0 ** -rng.uniform(6, rng.choice([13, 30]), tiny.sum())
    if rng.random() < 0.2:
        weights[rng.permutation(size)[: size // 4]] = 0.0
    return weights / weights.sum()


def features(rng, kind, rows):
    if kind == "near-dependent":
        mix, gap = rng.normal(size=rows.shape[1]), 10.0 ** -rng.uniform(3, 13)
        return lambda z: np.column_stack([z, (z * mix).sum(axis=1) + gap * z[:, 0] ** 2])
    if kind == "tiny masses" and len(rows) < 15 and rng.random() < 0.4:
        return indicators()
    return polynomial(rng.integers(2, 5 if rows.shape[1] == 1 else 3)) if rng.random() < 0.65 else linear()


def wide_class(rng, sample):
    """Moments of a law that is much narrower than its interval."""
    degree, far = rng.integers(1, 5), 10.0 ** rng.integers(1, 16)
    support = sv.Interval(*[(0, far), (-far, far), (0, inf), (-inf, inf)][rng.integers(4)])
    moments = np.mean(np.minimum(sample, far / 2)[:, None] ** np.arange(1, degree + 1), axis=0)
    if rng.random() < 0.75:
        return sv.MomentClass(polynomial(degree), moments, support=support)
    return sv.MomentClass(polynomial(degree), lower=0.98 * moments, upper=1.02 * moments, support=support)


def narrow_class(rng, sample, offset):
    moments = np.mean((offset + sample / (1 + sample))[:, None] ** np.array([1, 2]), axis=0)
    return sv.MomentClass(polynomial(2), moments, support=sv.Interval(offset, offset + 1))


def on_an_interval(rng, factory, eta):
    first, second = rng.gamma(2, size=30), rng.gamma(2, size=30) * rng.uniform(1, 3)
    seen = second[: rng.integers(1, 30)]
    if rng.random() < 0.25:
        offset = 10.0 ** rng.integers(1, 7)
        classes, seen = [narrow_class(rng, part, offset) for part in (first, second)], offset + seen / (1 + seen)
    else:
        classes = [wide_class(rng, part) for part in (first, second)]
    if factory == "robust_divergence":
        return sv.robust_divergence(sv.samples(np.minimum(seen, classes[0].support.b)), classes[0])
    if rng.random() < 0.4:
        classes[rng.integers(2)] = sv.samples(seen)
    return sv.robust_exponent(*classes, eta)


def draw(seed):
    """The factory's name, the kind of trouble, and the program."""
    rng, factory = np.random.default_rng(seed), FACTORIES[seed % len(FACTORIES)]
    kind = KINDS[rng.integers(len(KINDS) - (not factory.startswith("robust")))]
    eta = rng.choice([0.0, 1e-6, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0])
    if kind == "wide support":
        return factory, kind, on_an_interval(rng, factory, eta)
    size, width = rng.choice([rng.integers(4, 12), rng.integers(12, 40), rng.integers(40, 120)]), rng.integers(1, 4)
    rows = points(rng, kind, size, width)
    psi = features(rng, kind, rows)
    if factory.endswith("margin"):
        score = np.argsort(np.argsort(rows[:, 0])) + rng.choice([0, 0, size / 4]) * rng.normal(size=size)
        y = score > np.median(score)
        psi = kernel(gamma=10.0 ** rng.uniform(-3, 0)) if size < 40 and rng.random() < 0.2 else psi
        if factory == "max_margin":
            return factory, kind, sv.max_margin(rows, y, psi)
        weights = masses(rng, kind, size) + 1e-30 if kind == "tiny masses" else None
        return factory, kind, sv.soft_margin(rows, y, rng.choice([1e-3, 1.0, 1.0, 1e3, 1e6, inf]), psi, weights)
    if kind != "tiny masses" and rng.random() < 0.4:  # two samples, which may share their odd rows
        other = (
            rows[rng.integers(size, size=size)] if rng.random() < 0.5 else np.median(rows, axis=0) * 0.3 + 0.7 * rows
        )
        other = other if rng.random() < 0.5 else other[np.argsort(abs(other).max(axis=1))[:-2]]
        first, second = sv.samples(rows), sv.samples(other)
    else:
        first, second = (sv.samples(rows, masses(rng, kind, size)) for _ in range(2))
    if factory.startswith("robust"):
        everywhere = np.vstack([first.points, second.points])
        null, alternative = (
            sv.MomentClass.of(
                sv.samples(everywhere, np.concatenate([first.weights * k, second.weights * (1 - k)])), psi
            )
            for k in (1, 0)
        )
        if factory == "robust_divergence":
            return factory, kind, sv.robust_divergence(second, null)
        sides = [(null, alternative), (null, alternative), (first, alternative), (null, second)][rng.integers(4)]
        return factory, kind, sv.robust_exponent(*sides, eta)
    if factory == "mismatched_variation":
        return factory, kind, sv.mismatched_variation(second, first, psi)
    ridge = rng.choice([0, 0, 0, 10.0 ** rng.integers(-14, 1)])
    if factory == "mismatched_divergence":
        return factory, kind, sv.mismatched_divergence(second, first, psi, ridge)
    extra = [eta] * (factory == "error_exponent")
    return factory, kind, getattr(sv, factory)(first, second, psi, *extra, ridge=ridge)
