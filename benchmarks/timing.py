"""Timing, and the data that the benchmarks share."""

import math
import time
import warnings

import numpy as np


def timed(call, budget=1.0):
    """The median seconds over the calls that fit the budget, and the last result. Of several, the first is dropped."""
    times = []
    while (sum(times) < budget and len(times) < 300) or (len(times) < 4 and sum(times) < 4 * budget + 1):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return float(np.median(times[1:] or times)), result


def race(ours, peer, rounds=3):
    """Both times, taken in turns so that a change in the machine's speed meets both."""
    pairs = [(timed(ours, 0.5)[0], timed(peer, 0.5)[0]) for _ in range(rounds)]
    return sorted(pairs, key=lambda pair: pair[1] / pair[0])[rounds // 2]


def against_cvxpy(ours, problem, limit=10.0):
    """Cells of a table: our time, and the fastest of Clarabel, ECOS and SCS whose value is within 1e-4 of ours.

    If none is, the ratio is only a floor: it is against the quickest of their failures.
    """
    import cvxpy as cp

    seconds, value = timed(ours)
    options = {"CLARABEL": {"time_limit": limit}, "ECOS": {}, "SCS": {"eps": 1e-6, "time_limit_secs": limit}}
    runs = []
    for solver in filter(cp.installed_solvers().__contains__, options):
        if runs and not min(runs)[0] and solver == "SCS":  # it need only be given as long as the one to beat
            options[solver]["time_limit_secs"] = min(runs)[1]
        started = time.perf_counter()
        try:
            with warnings.catch_warnings(action="ignore"):
                found = problem().solve(solver, **options[solver])
        except cp.SolverError:
            found = None
        is_wrong = found is None or not math.isclose(found, value, rel_tol=1e-4)
        runs.append((is_wrong, time.perf_counter() - started, solver))
    is_wrong, theirs, solver = min(runs)
    peer = "None agrees" if is_wrong else solver
    return f"{show(seconds)} | {peer} | {show(theirs)} | {'over ' * is_wrong}{theirs / seconds:.3g}x"


def two_samples(rows, width, seed=0):
    """Skewed, correlated samples about 0.3 nat apart, with `rows` rows each."""
    rng = np.random.default_rng(seed)
    mix = np.eye(width) + rng.normal(size=(width, width)) * (0.4 / np.sqrt(width))
    null, other = (rng.gamma(9.0, 1 / 3, (rows, width)) - 3 for _ in range(2))
    other += 0.8 / np.sqrt(width)
    return null @ mix, other @ mix


def labelled(rows, width, noise, seed=0):
    """Gaussian rows, labelled by a noisy linear rule. With no noise, a gap of 0.1 separates the classes."""
    rng = np.random.default_rng(seed)
    X, normal = rng.normal(size=(rows, width)), rng.normal(size=width)
    normal /= np.linalg.norm(normal)
    y = np.where(X @ normal + noise * rng.normal(size=rows) > 0.2, 1.0, -1.0)
    return X if noise else X + 0.05 * y[:, None] * normal, y


def show(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"
