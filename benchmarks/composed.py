"""Sets of laws and restrictions: our whole call, with its proof, against Clarabel on the same dual form, with none."""

import math
import time
import warnings

import cvxpy as cp
import numpy as np

import ssvm_cvx as sv
from ssvm_cvx import sets
from ssvm_cvx.features import indicators, linear

from .timing import show, two_samples

POINTS = 10_000


def programs():
    z = np.linspace(-8, 9, POINTS)
    pi0, pi1 = (sv.pmf((mass := np.exp(-((z - mean) ** 2) / 2)) / mass.sum(), z) for mean in (0, 1))
    X0, X1 = two_samples(POINTS // 2, 5)

    def between(ball, first, second, radius, features):
        return lambda: sv.error_exponent(ball(first, radius), ball(second, radius), features, 0.02)

    def sparse():
        plain = sv.mismatched_divergence(sv.samples(X1), sv.samples(X0), linear())
        return plain.with_penalty(lambda r: 0.1 * cp.norm1(r))

    return {
        "Contamination, 10⁴ points": between(sets.contamination, pi0, pi1, 0.05, indicators()),
        "Total variation, 10⁴ points": between(sets.total_variation, pi0, pi1, 0.05, indicators()),
        "Relative entropy, 10⁴ points": between(sets.relative_entropy, pi0, pi1, 0.02, indicators()),
        "Wasserstein, 2 × 200 × 5": between(sets.wasserstein, *(sv.samples(X[:200]) for X in (X0, X1)), 0.05, linear()),
        "ℓ₁ penalty, 2 × 5,000 × 5": sparse,
    }


def direct(program, value):
    started, dual = time.perf_counter(), program.dual
    try:
        with warnings.catch_warnings(action="ignore"):
            dual.solve("CLARABEL", time_limit=20)
    except cp.SolverError:
        return f"fails in {show(time.perf_counter() - started)}"
    is_right = dual.value is not None and math.isclose(dual.value, value, rel_tol=1e-4)
    return f"{'right' if is_right else 'wrong'} in {show(time.perf_counter() - started)}"


def main():
    print("| Work | Ours | Clarabel |\n|---|---|---|")
    for name, build in programs().items():
        started = time.perf_counter()
        value = build().solve().value
        print(f"| {name} | {show(time.perf_counter() - started)} | {direct(build(), value)} |", flush=True)
