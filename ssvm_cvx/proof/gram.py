"""Margins that are stated by a kernel, for the function h = scale·Σ αᵢyᵢ k(xᵢ, ·) + b.

A ball for each of a billion kernel values would take hours. So each sum Σⱼ cⱼ k(xⱼ, xᵢ) is computed in doubles, by
+, − and × alone, and is then made a ball whose radius bounds every rounding. That rests on IEEE 754 arithmetic, and on
no library's exp. Sparse rows are multiplied exactly.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from flint import arb

from .claim import Features, Kernel, Problem
from .exact import INFINITE, Bounds, NoProofError, Points, SparseRows, Vector, least, rational, rationals, vector

UNIT = 2.0**-53  # the most that one operation is off by, relative to its result
UNDERFLOW = 1e-280  # more than all that can be lost near zero, for each kernel value
OWN_ROUNDING = 128 * UNIT  # of √(k(x, x)·k(z, z)): how far a user's function is taken to be from a true kernel
TILE, MOST_TILES = 256, 4096  # so that a term goes through at most 8 + 12 additions
STEPS, LAST = 256, 45  # exp(−t) has a table at the multiples of 1/256, and beyond t = 45 is below UNIT/1000
MAX_WORK = 2e11  # rows × support vectors × (columns + 20): over a minute


def margin(problem: Problem, points: Points) -> Bounds:
    """As in `linear`, with ‖Σ αᵢyᵢψᵢ‖² = cᵀKc for c = yα. `hypotheses` holds all the rows, and their labels."""
    (law, y), given, hard = problem.hypotheses, np.asarray(points["alpha"], float), problem.C == math.inf
    if problem.kernel is None or given.shape != y.shape or not given.min() >= 0:
        raise NoProofError("the dual point does not have a weight of at least 0 for each row")
    rows, used = law.features.values, np.flatnonzero(given)
    if "scale" not in points:  # one row has both labels
        if hard and len(used) == 2 and not y[used].sum() and not (rows[used[:1]] != rows[used[1:]]).sum():
            yield (0, 0) if problem.name == "max_margin" else INFINITE
        return
    scores, lengths = _sums(problem.kernel, rows, y * given)
    alpha, scale, signs = rationals(given[used]), rational(points["scale"]), y.astype(int).astype(object)
    square = arb(((alpha * signs[used]) @ scores[used]).upper())
    margins = signs * (scale * scores + rational(points["b"]))

    # A feasible α: C times a weight may have been rounded up, and the two classes' totals must be equal.
    caps = None if hard else rationals(law.weights) * rational(problem.C)
    boxed = alpha if caps is None else np.minimum(alpha, caps[used])
    totals = {sign: boxed[y[used] == sign].sum() for sign in (-1, 1)}
    mass = min(totals.values())
    feasible = boxed * vector(mass / totals[sign] for sign in signs[used])
    length = square.sqrt() + (alpha - feasible) @ rationals(lengths[used])  # by the triangle inequality
    if caps is not None:
        losses = vector((1 - margin).max(0) for margin in margins)
        yield 2 * mass - length**2 / 2, scale**2 * square / 2 + caps @ losses
        return
    narrowest, widest = least(margins) / (abs(scale) * square.sqrt()), length / (2 * mass)
    if problem.name == "max_margin":
        yield narrowest, widest
    else:
        yield 1 / (2 * widest**2), 1 / (2 * narrowest**2) if narrowest > 0 else None


def _sums(kernel: Kernel, rows: Any, coef: Any) -> tuple[Vector, Any]:
    """Balls round Kc, and doubles that are at least √k(x, x)."""
    used, width = np.flatnonzero(coef), rows.shape[1]
    above = 1 + 4 * (width + 4) * kernel.degree * UNIT  # covers the rounding of a length
    if kernel.kind == "linear":
        exact = SparseRows(Features(rows))
        lengths = np.sqrt(rows.multiply(rows).sum(axis=1) + UNDERFLOW) * above
        return vector(map(arb, exact.scores(exact.moments(rationals(coef))))), lengths
    if len(coef) * len(used) * (width + 20) > MAX_WORK or len(used) > TILE * MOST_TILES:
        raise NoProofError(f"rows × support vectors × (columns + 20) is over {MAX_WORK:.0e}, too much to check")
    if not 1e-200 < kernel.gamma < 1e200 or not 0 <= kernel.coef0 < 1e200 or kernel.degree > 100 or width > 1e7:
        raise NoProofError("the kernel's parameters are too extreme for its rounding to be bounded")
    values: Callable[[Any, Any], Any]
    if kernel.kind == "rbf":  # t is off by (width + 3)·UNIT of itself, and t·exp(−t) < 0.37
        values, lengths, error = _gaussian(rows, kernel.gamma), np.ones(len(coef)), (0.38 * (width + 3) + 6) * UNIT
    elif kernel.kind == "poly":  # each factor is off by (width + 2)·UNIT of its bound, by Cauchy and Schwarz
        lengths = (kernel.gamma * (rows * rows).sum(axis=1) + kernel.coef0 + UNDERFLOW * kernel.gamma) ** (
            kernel.degree / 2
        ) * above
        values, error = _power(rows, kernel), 1.01 * kernel.degree * (width + 3) * UNIT
    else:
        values, lengths, error = kernel.values, kernel.lengths * above, OWN_ROUNDING
    tiles, sums = [used[at : at + TILE] for at in range(0, len(used), TILE)], []
    for start in range(0, len(coef), TILE):
        at = np.arange(start, min(start + TILE, len(coef)))
        sums.append(_halved(np.array([_halved(coef[tile, None] * values(tile, at)) for tile in tiles])))
    radii = 1.01 * (error + 21 * UNIT) * lengths * (abs(coef) @ lengths) + UNDERFLOW * (abs(coef).sum() + len(used))
    if not np.isfinite([middles := np.concatenate(sums), radii]).all():
        raise NoProofError("a value of the kernel is not finite")
    return vector(map(arb, middles.tolist(), radii.tolist())), lengths


def _halved(terms: Any) -> Any:
    """The sum of n rows, each of which goes through at most ⌈log₂ n⌉ additions. They are overwritten."""
    while (count := len(terms)) > 1:
        terms[: count // 2] += terms[count - count // 2 :]
        terms = terms[: count - count // 2]
    return terms[0]


def _gaussian(rows: Any, gamma: float) -> Callable[[Any, Any], Any]:
    from scipy.spatial.distance import cdist  # it sums the squares of the differences themselves

    def values(some: Any, others: Any) -> Any:
        """exp(−t) is the table's entry times six terms of Taylor's series, to within 5·UNIT."""
        steps = np.minimum(cdist(rows[some], rows[others], "sqeuclidean") * (gamma * STEPS), LAST * STEPS)
        whole = steps.astype(np.intp)
        steps -= whole  # exactly
        series = np.full(steps.shape, (-1 / STEPS) ** 5 / 120)
        for power in range(4, -1, -1):
            series *= steps
            series += (-1 / STEPS) ** power / math.factorial(power)
        return series * _table().take(whole)

    return values


@cache
def _table() -> Any:
    """Each entry is within 2·UNIT of a ball that holds its true value."""
    return np.array([float((-arb(step) / STEPS).exp().mid()) for step in range(LAST * STEPS + 1)])


def _power(rows: Any, kernel: Kernel) -> Callable[[Any, Any], Any]:
    def values(some: Any, others: Any) -> Any:
        return math.prod([kernel.gamma * (rows[some] @ rows[others].T) + kernel.coef0] * kernel.degree)

    return values
