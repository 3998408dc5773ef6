"""Each quantity in 50-digit arithmetic, by methods that the package does not use. For small integer problems."""

from itertools import combinations, product

import mpmath as mp
import numpy as np
from scipy.optimize import linprog

mp.mp.dps = 50


def _usable(rows):
    """Which rows can have positive weight in a non-negative combination that is zero."""
    n = len(rows)
    capped = linprog(
        np.r_[-np.ones(n), np.zeros(n)],
        A_eq=np.hstack([rows.T] * 2),
        b_eq=np.zeros(rows.shape[1]),
        bounds=[(0, 1)] * n + [(0, None)] * n,
    )
    return capped.x[:n] > 0.5


def _pmf(counts):
    return [mp.mpf(int(c)) / int(counts.sum()) for c in counts]


def _descend(terms, width, start=None):
    """Minimise a convex function, given as (value, gradient, Hessian), by Newton's method with halving."""
    x = mp.zeros(width, 1) if start is None else start
    for _ in range(300):
        value, gradient, hessian = terms(x)
        step = mp.lu_solve(hessian + mp.eye(width) * (mp.mpf("1e-35") + mp.norm(gradient) / 100), gradient)
        if (gradient.T * step)[0] < mp.mpf("1e-28"):
            return value, x
        while not terms(x - step)[0] < value:
            step /= 2
        x -= step
    raise AssertionError("the oracle did not converge")


def _log_mgf(rows, weights, r):
    rows = [mp.matrix(list(row)) for row in rows]
    terms = [w * mp.exp((row.T * r)[0]) for row, w in zip(rows, weights, strict=True)]
    total = sum(terms)
    mean = sum((t * row for t, row in zip(terms, rows, strict=True)), 0 * r) / total
    second = sum((t * row * row.T for t, row in zip(terms, rows, strict=True)), 0 * r * r.T) / total
    return mp.log(total), mean, second - mean * mean.T


def _excess(psi, counts):
    """ψ − its mean, scaled so that it is exact."""
    return counts.sum() * psi - counts @ psi


def mismatched_divergence(problem):
    rows, weights = _excess(problem.psi, problem.second)[problem.first > 0], _pmf(problem.first[problem.first > 0])
    face = _usable(rows)
    if not face.any():
        return mp.inf
    return -_descend(lambda r: _log_mgf(rows[face] / 64, np.array(weights)[face], r), rows.shape[1])[0]


def _weighted_exponents(problem):
    """s ↦ min over the class of sΛ₀(g/s) + (1−s)Λ₁(−g/(1−s)), negated; None if the hulls are disjoint."""
    rows = np.column_stack([problem.psi, np.ones(len(problem.psi))])
    sides = [(counts > 0, np.array(_pmf(counts))) for counts in (problem.first, problem.second)]
    face = np.split(_usable(np.vstack([rows[sides[0][0]], -rows[sides[1][0]]])), [sides[0][0].sum()])
    if not face[0].any():
        return None
    (psi0, pi0), (psi1, pi1) = (
        (problem.psi[has][on], pmf[has][on]) for (has, pmf), on in zip(sides, face, strict=True)
    )

    def at(s):
        def terms(g):
            first, second = _log_mgf(psi0, pi0, g / s), _log_mgf(psi1, pi1, g / (s - 1))
            return s * first[0] + (1 - s) * second[0], first[1] - second[1], first[2] / s + second[2] / (1 - s)

        value, g = _descend(terms, problem.psi.shape[1])
        log_mgf, mean, _ = _log_mgf(psi0, pi0, g / s)
        return -value, (g.T * mean)[0] / s - log_mgf

    return at


def exponent_pair(problem, s=0.4):
    """A point (η, β) of the curve, found from its slope rather than from η."""
    if (at := _weighted_exponents(problem)) is None:
        return mp.mpf(problem.eta), mp.inf
    s = mp.mpf(s)
    value, eta = at(s)
    return eta, (value - s * eta) / (1 - s)


def chernoff_information(problem):
    """None where the best s is at an end, which this method cannot reach."""
    if (at := _weighted_exponents(problem)) is None:
        return mp.inf

    def slope(s):
        value, first = at(s)
        return first - (value - s * first) / (1 - s)

    ends = mp.mpf("0.1"), mp.mpf("0.9")
    return (
        at(mp.findroot(slope, ends, solver="anderson", tol=1e-16, verify=False))[0]
        if slope(ends[0]) > 1e-9 and slope(ends[1]) < -1e-9
        else None
    )


def robust_divergence(problem):
    rows, mu = _excess(problem.psi, problem.first) / 64, np.array(_pmf(problem.second))
    face = _usable(rows)
    if problem.second[~face].any():
        return mp.inf
    rows, mu, x = [mp.matrix(list(row)) for row in rows[face]], mu[face], None
    for barrier in (mp.mpf(10) ** -power for power in (range(1, 18, 2) if not all(mu) else [30])):

        def terms(r, barrier=barrier):
            ells = [1 + (row.T * r)[0] for row in rows]
            if min(ells) <= 0:
                return (mp.inf,)
            parts = [(m or barrier, row / ell, ell) for m, row, ell in zip(mu, rows, ells, strict=True)]
            return (
                -sum(m * mp.log(ell) for m, _, ell in parts),
                -sum((m * row for m, row, _ in parts), 0 * r),
                sum((m * row * row.T for m, row, _ in parts), 0 * r * r.T),
            )

        value, x = _descend(terms, problem.psi.shape[1], x)
    return -value


def max_margin(problem):
    """The nearest point to 0 among the differences lies in the hull of at most d + 1 of them."""
    differences = {tuple(b - a) for a, b in product(problem.psi[problem.first > 0], problem.psi[problem.second > 0])}
    distances = []
    for size in range(1, problem.psi.shape[1] + 2):
        for chosen in combinations(differences, size):
            rows = np.array(chosen)
            system = np.block([[rows @ rows.T, np.ones((size, 1))], [np.ones(size), 0]])
            if (
                np.linalg.matrix_rank(system) > size
                and (weights := np.linalg.solve(system, np.eye(size + 1)[-1])[:-1]).min() > -1e-12
            ):
                distances.append((np.linalg.norm(weights @ rows), system.tolist()))
    system = min(distances)[1]
    return mp.sqrt(abs(mp.lu_solve(mp.matrix(system), mp.eye(len(system))[:, len(system) - 1])[len(system) - 1])) / 2
