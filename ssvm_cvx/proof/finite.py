"""Neyman and Pearson's program: min σ₁(1 − φ) + h(φ) over 0 ≤ φ ≤ 1 with σ₀(φ) ≤ α.

For any λ ≥ 0 and any members, the value is at least Σ min(p₁, λp₀ + Σ Lᵀy) − λα − h*.
"""

from itertools import accumulate, combinations
from typing import Any

import numpy as np
from flint import arb, fmpq

from .claim import Law, Problem
from .exact import Bounds, NoProofError, Points, Side, Vector, dyadic, rational, vector
from .sets import Laws
from .terms import Penalty

TRIM = fmpq(1, 2**400)  # leaves room that a ball can see


def _of_types(masses: Vector, n: int) -> Vector:
    """The chance of each tally of n observations, in the order of the dividers between its counts."""
    size = len(masses)
    dividers = np.array(list(combinations(range(n + size - 1), size - 1)), int)
    tallies, chances = np.diff(dividers, prepend=-1, append=n + size - 1, axis=1) - 1, arb.fac_ui(n)
    for mass, counts in zip(masses, tallies.T, strict=True):
        terms = accumulate((mass / count for count in range(1, n + 1)), lambda a, b: a * b, initial=arb(1))
        chances = vector(terms)[counts] * chances
    return chances


def neyman_pearson(problem: Problem, points: Points) -> Bounds:
    sides = [Side(given) if isinstance(given, Law) else Laws(given, points) for given in problem.hypotheses]
    types = [_of_types(side.rows.moments(side.law), problem.n) for side in sides] if problem.n > 1 else []
    alpha, penalty = rational(problem.alpha), Penalty(problem.terms, len(types[0]) if types else sides[0].rows.size)

    def highest(k: int, u: Vector) -> Any:
        return types[k] @ u if types else sides[k].soft_max(sides[k].rows.scores(u), None)

    phi = np.minimum(np.maximum(penalty.feasible(points["r"]), fmpq(0)), fmpq(1))
    if len(phi) != penalty.width:
        raise NoProofError("the test does not have one chance for each outcome")
    for part in (np.where(phi < 1, phi, fmpq(0)), None):  # give up any excess where the test is random, if that will do
        part = phi if part is None else part
        if not (size := highest(0, phi)) <= alpha and (room := highest(0, part)) > 0:
            phi = phi - part * min(dyadic(arb((size - alpha) / room).upper()) * fmpq(1025, 1024) + TRIM, fmpq(1))
    if alpha == 1 or highest(0, phi) <= alpha:
        yield None, highest(1, 1 - phi) + penalty.value(phi)
    p0, p1 = types or (side.rows.moments(side.law) for side in sides)
    ys = penalty.multipliers(points)
    price = arb(0) if points["log_lambda"] == -np.inf else arb(rational(points["log_lambda"])).exp()
    paid = p0 * price + penalty.pull(ys)
    yield sum((b.min(a) for a, b in zip(p1, paid, strict=True)), arb(0)) - price * alpha - penalty.cost(ys), None
