"""Sets of laws, chains and restrictions: our whole call, with its certificate, against the dual typed into CVXPY."""

import sys

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

import ssvm_cvx as sv
from ssvm_cvx import sets
from ssvm_cvx.features import indicators, linear

from .timing import against_cvxpy, two_samples

ETA = 0.02


def exponent_dual(members, psi=None):
    """`members` gives a variable pmf of each hypothesis, and their constraints."""
    (p0, first), (p1, second) = members
    nu0 = cp.Variable(p0.shape)
    nu1 = nu0 if psi is None else cp.Variable(p1.shape)
    agree = [] if psi is None else [psi.T @ nu0 == psi.T @ nu1, cp.sum(nu1) == 1]
    needs = [cp.sum(cp.rel_entr(nu0, p0)) <= ETA, cp.sum(nu0) == 1, *agree, *first, *second]
    return cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(nu1, p1))), needs)


def laws_on_a_grid(size):
    """A skewed law and a heavier-tailed one."""
    z = np.linspace(0.01, 12, size)
    return z, [mass / mass.sum() for mass in (z * np.exp(-z), z**3 / (1 + z / 4) ** 9)]


BALLS = {
    "Contamination": (lambda q, z: sets.contamination(sv.pmf(q, z), 0.05), lambda p, q: [p >= 0.95 * q]),
    "Total variation": (lambda q, z: sets.total_variation(sv.pmf(q, z), 0.03), lambda p, q: [cp.norm1(p - q) <= 0.06]),
    "Relative entropy": (
        lambda q, z: sets.relative_entropy(sv.pmf(q, z), 0.01),
        lambda p, q: [cp.sum(cp.rel_entr(p, q)) <= 0.01],
    ),
    "Bands": (lambda q, z: sets.band(0.8 * q, 1.3 * q, z), lambda p, q: [p >= 0.8 * q, p <= 1.3 * q]),
}


def balls(kind, bounded_features):
    (ours, typed), (z, laws) = BALLS[kind], laws_on_a_grid(10_000)

    def psi(z):
        return np.tanh(np.reshape(z, (-1, 1)) - np.arange(1.0, 6.0))

    def member(q):
        p = cp.Variable(len(q), nonneg=True)
        return p, [cp.sum(p) == 1, *typed(p, q)]

    features = psi if bounded_features else indicators()
    return (
        lambda: sv.error_exponent(*(ours(q, z) for q in laws), features, ETA).solve().value,
        lambda: exponent_dual(map(member, laws), psi(z) if bounded_features else None),
    )


def wasserstein(points, laws, radius, is_linear=False):
    def member(q):
        plan, cost = cp.Variable((np.count_nonzero(q), len(q)), nonneg=True), cdist(points[q > 0], points)
        p = cp.Variable(len(q))
        spent = cp.sum(cp.multiply(plan, cost))
        return p, [p == cp.sum(plan, axis=0), cp.sum(plan, axis=1) == q[q > 0], spent <= radius]

    def ours():
        both = (sets.wasserstein(sv.pmf(q, points), radius) for q in laws)
        return sv.error_exponent(*both, linear() if is_linear else indicators(), ETA).solve().value

    return ours, lambda: exponent_dual(map(member, laws), points if is_linear else None)


def on_a_line():
    z, laws = laws_on_a_grid(500)
    return wasserstein(z[:, None], laws, 0.1)


def between_samples(is_linear):
    return wasserstein(np.vstack(two_samples(250, 5)), np.kron(np.eye(2), np.full(250, 1 / 250)), 0.05, is_linear)


def chains(width):
    rng, size = np.random.default_rng(0), 100
    table = rng.normal(size=(size, size, width or 4))
    first = rng.dirichlet(np.full(size, 2.0), size)
    second = first * np.exp(0.3 * table.sum(axis=2) + 0.3 * rng.normal(size=(size, size)))
    second /= second.sum(axis=1, keepdims=True)
    leaving, arriving = sparse.kron(sparse.eye(size), np.ones(size)), sparse.kron(np.ones(size), sparse.eye(size))

    def tilt(nu, moves):
        marginal = cp.Variable(size)
        divergence = cp.sum(cp.rel_entr(nu, cp.multiply(moves.ravel(), leaving.T @ marginal)))
        return divergence, [leaving @ nu == marginal, arriving @ nu == marginal, cp.sum(nu) == 1]

    def dual():
        nu0 = cp.Variable(size**2)
        nu1 = cp.Variable(size**2) if width else nu0
        (spent, null), (missed, other) = tilt(nu0, first), tilt(nu1, second)
        agree = [table.reshape(-1, width).T @ (nu0 - nu1) == 0] if width else []
        return cp.Problem(cp.Minimize(missed), [spent <= ETA, *null, *other, *agree])

    features = (lambda pairs: table[*np.asarray(pairs, int).T]) if width else indicators()
    return lambda: sv.error_exponent(sv.markov(first), sv.markov(second), features, ETA).solve().value, dual


def lasso():
    null, other = two_samples(5_000, 5)

    def ours():
        plain = sv.mismatched_divergence(sv.samples(other), sv.samples(null), linear())
        return plain.with_penalty(lambda r: 0.1 * cp.norm1(r)).solve().value

    def dual():
        nu = cp.Variable(len(null))
        near = cp.norm_inf(null.T @ nu - other.mean(axis=0)) <= 0.1
        return cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(nu, 1 / len(null)))), [near, cp.sum(nu) == 1])

    return ours, dual


ROWS = [
    *((f"{kind}, 10⁴ points, indicators", lambda kind=kind: balls(kind, False), 20) for kind in BALLS),
    *((f"{kind}, 10⁴ points, 5 features", lambda kind=kind: balls(kind, True), 20) for kind in BALLS),
    ("Wasserstein, 500 points on a line, indicators", on_a_line, 20),
    ("Wasserstein, 2 × 250 × 5, linear", lambda: between_samples(True), 20),
    ("Chains, 100 states, indicators", lambda: chains(0), 20),
    ("Chains, 100 states, 4 features", lambda: chains(4), 20),
    ("ℓ₁ penalty, 2 × 5,000 × 5", lasso, None),
]


def main(only=""):
    print("| Work | Ours | Direct CVXPY | Its time | Ratio | Goal |\n|---|---|---|---|---|---|")
    for name, build, goal in ROWS:
        if only in name:
            print(f"| {name} | {against_cvxpy(*build())} | {f'{goal}x' if goal else 'None'} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
