"""The six programs over a linear class. Each yields bounds (lower, upper), of which either may be None.

Weak duality is the only theorem used: the primal objective at any point is on one side of the value, and the dual
objective at any exactly feasible point is on the other.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from flint import arb, fmpq

from .claim import Law, Problem
from .exact import (
    NoProofError,
    Rows,
    Symbols,
    Vector,
    divergence,
    matched,
    moved,
    normalised,
    rational,
    rationals,
    soft_max,
    weights_of,
)

Bounds = Iterator[tuple[Any, Any]]
Points = Mapping[str, Any]
INFINITE = (math.inf, math.inf)
SIGNS = (-1, 1)
MAX_NEARER = 300  # features: beyond this, looking for a better dual point would take minutes


class Side:
    def __init__(self, law: Law) -> None:
        assert law.features is not None
        self.rows: Any = Rows(law.features) if law.features.symbols is None else Symbols(law.features)
        self.weights = rationals(law.weights)
        self.law = normalised(self.weights)

    def block(self, sign: int) -> tuple[Any, int]:
        """± (ψ, 1)."""
        ones = np.full(len(self.law), self.rows.scale, object)
        return sign * np.column_stack([self.rows.entries, ones]), self.rows.scale


def _difference(sides: list[Side], weights: list[Vector]) -> Vector:
    return sides[1].rows.moments(weights[1]) - sides[0].rows.moments(weights[0])


def _claimed(sides: list[Side], points: Points) -> list[Vector]:
    return [weights_of(points[f"nu{k}"], len(side.law)) for k, side in enumerate(sides)]


def _agreeing(sides: list[Side], nus: list[Vector], fixed: int | None) -> list[Vector]:
    """Two laws near these with exactly the same moments. The fixed one does not move."""
    leader = int(fixed == 1)
    mine, other = sides[1 - leader], sides[leader]
    if isinstance(mine.rows, Symbols):  # equal moments are equal masses
        masses = other.rows.moments(nus[leader])
        if (follower := mine.rows.scores(masses)).sum() != masses.sum() or len(set(mine.rows.codes)) < len(follower):
            raise NoProofError("the dual point has mass on a symbol that one law lacks")
        return [normalised(nus[k] if k == leader else follower) for k in (0, 1)]
    if fixed is None:
        both = matched([side.block(sign) for side, sign in zip(sides, SIGNS, strict=True)], np.concatenate(nus))
        return [normalised(part) for part in np.split(both, [len(nus[0])])]
    follower = matched([mine.block(1)], nus[1 - leader], np.append(other.rows.moments(other.law), 1))
    return [other.law if k == fixed else follower for k in (0, 1)]


def _nearer(sides: list[Side], weights: list[Vector], room: list[Vector], wanted: Vector, ridge: Any) -> list[Vector]:
    """Weights whose difference of moments is nearer to the one wanted. They are only another candidate."""
    if len(wanted) > MAX_NEARER:
        return weights
    residual = np.append(wanted - _difference(sides, weights), weights[0].sum() - weights[1].sum())
    blocks = [side.block(sign) for side, sign in zip(sides, SIGNS, strict=True)]
    both, _ = moved(blocks, np.concatenate(weights), np.concatenate(room), residual, ridge * max(map(max, room)))
    parts = (arb(weight).mid().man_exp() for weight in both)
    return np.split(np.array([max(fmpq(man) * fmpq(2) ** int(exp), fmpq(0)) for man, exp in parts]), [len(weights[0])])


def tilts(problem: Problem, points: Points) -> Bounds:
    """The divergence, the exponent and Chernoff information: max −ρ₀Λ₀(g/ρ₀) − ρ₁Λ₁(−g/ρ₁) − ρ₀η − ½λ‖r‖².

    The divergence has ρ = (1, ∞), the exponent (ρ, 1) and Chernoff information (s, 1 − s). A side with ρ = ∞ is fixed.
    """
    sides, eta, ridge = list(map(Side, problem.hypotheses)), rational(problem.eta), rational(problem.ridge)
    fixed = {"mismatched_divergence": 1, "error_exponent": None if eta else 0}.get(problem.name)

    def objective(coef: Any, rhos: tuple[Any, Any]) -> Any:
        if not all(rho is None or rho >= 0 for rho in rhos):
            raise NoProofError("a weight in the primal point is negative")
        r, used = rationals(coef), [None if k == fixed else rhos[k] for k in (0, 1)]
        terms = (soft_max(sides[k].rows.scores(-SIGNS[k] * r), sides[k].law, used[k]) for k in (0, 1))
        return -sum(terms) - rhos[0] * eta - ridge * (r @ r) / 2

    if "ray" in points:  # the objective grows in proportion along (g, ρ₀), once Λ₁ is bounded by a maximum
        ray, rho = rationals(points["ray"]), rational(points["rho"] if eta else 0)
        edge = max(sides[0].rows.scores(ray)) if fixed != 0 else sides[0].law @ sides[0].rows.scores(ray)
        other = min(sides[1].rows.scores(ray)) if fixed != 1 else sides[1].law @ sides[1].rows.scores(ray)
        if ridge or not (other > edge or (rho > 0 and objective(ray, (rho, 0)) > 0)):
            raise NoProofError("the separator does not separate in exact arithmetic")
        yield INFINITE
    if problem.name == "chernoff_information":
        rhos = rational(points["s"]), 1 - rational(points["s"])
    elif fixed is None and points["rho"] == math.inf:
        raise NoProofError("the answer takes eta to be at a jump of the exponent, which it is only to within rounding")
    else:
        rhos = rational(points["rho"] if fixed is None else 1), fmpq(1)
    yield objective(points["r"], rhos), None

    def dual(nus: list[Vector]) -> Any:
        spent = [arb(0) if k == fixed else divergence(nus[k], sides[k].law) for k in (0, 1)]
        if eta and not spent[0] <= eta:
            raise NoProofError("the dual point's false-alarm divergence is not below eta in exact arithmetic")
        gap = _difference(sides, nus) if ridge else np.zeros(0, object)
        return (spent[1] if eta else spent[0].max(spent[1])) + (gap @ gap / (2 * ridge) if ridge else 0)

    nus = [s.law if k == fixed else weights_of(points[f"nu{k}"], len(s.law)) for k, s in enumerate(sides)]
    if not ridge:
        yield None, dual(_agreeing(sides, nus, fixed))
        return
    yield None, dual(nus := list(map(normalised, nus)))
    room = [nu * (k != fixed) for k, nu in enumerate(nus)]
    yield None, dual(list(map(normalised, _nearer(sides, nus, room, ridge * rationals(points["r"]), ridge))))


def variation(problem: Problem, points: Points) -> Bounds:
    """max μ(f) − π(f) over f of span 1, and min ½‖σ‖₁ over σ with σ(ψ, 1) = (μ − π)(ψ, 1)."""
    pi, mu = sides = list(map(Side, problem.hypotheses))
    yield None, 1
    scores = [side.rows.scores(rationals(points["r"])) for side in sides]
    if span := max(map(max, scores)) - min(map(min, scores)):
        yield (mu.law @ scores[1] - pi.law @ scores[0]) / span, None
    target = _difference(sides, [pi.law, mu.law])
    if isinstance(pi.rows, Symbols):
        yield None, abs(target).sum() / 2
        return
    sigma = rationals(points["sigma"])
    residual = np.append(target - _difference(sides, [-sigma[: len(pi.law)], sigma[len(pi.law) :]]), -sigma.sum())
    room = abs(sigma) + (max(abs(sigma)) or 1) / fmpq(2**20)  # σ has no sign to keep, so any row may help
    yield None, abs(moved([pi.block(1), mu.block(1)], sigma, room, residual)[0]).sum() / 2


def max_margin(problem: Problem, points: Points) -> Bounds:
    """Half the gap between the classes along any unit vector, and half the distance between any two of their means."""
    sides = list(map(Side, problem.hypotheses))

    def dual(laws: list[Vector]) -> arb:
        between = _difference(sides, list(map(normalised, laws)))
        return arb(between @ between).sqrt() / 2

    laws = _claimed(sides, points)
    yield None, dual(laws)
    if "r" not in points:
        _agreeing(sides, laws, None)
        yield 0, 0
        return
    beta = rationals(points["r"])
    width = min(sides[1].rows.scores(beta)) - max(sides[0].rows.scores(beta))
    yield width / arb(beta @ beta).sqrt() / 2, None
    yield None, dual(_nearer(sides, laws, laws, beta * width / (beta @ beta), width**2 / (beta @ beta)))


def soft_margin(problem: Problem, points: Points) -> Bounds:
    """min ½‖w‖² + Σ Cᵢ·hinge, and max Σ α − ½‖Σ αᵢyᵢψᵢ‖² over 0 ≤ α ≤ C with the same total in each class."""
    sides, hard = list(map(Side, problem.hypotheses)), problem.C == math.inf
    alphas = _claimed(sides, points)
    if "r" not in points and hard:  # a point in both hulls, so no plane is feasible
        _agreeing(sides, alphas, None)
        yield INFINITE
    w = rationals(points["r"])
    scores = [side.rows.scores(w) for side in sides]
    caps = [
        alpha * 2 if hard else side.weights * rational(problem.C) for side, alpha in zip(sides, alphas, strict=True)
    ]
    if not hard:
        hinges = [np.maximum(1 - SIGNS[k] * (scores[k] + rational(points["b"])), 0) for k in (0, 1)]
        yield None, w @ w / 2 + caps[0] @ hinges[0] + caps[1] @ hinges[1]
    if (width := min(scores[1]) - max(scores[0])) > 0:  # stretched until no row has a loss
        yield None, 2 * (w @ w) / width**2

    def dual(alphas: list[Vector]) -> Any:
        alphas = list(map(np.minimum, alphas, caps))
        mass = min(alpha.sum() for alpha in alphas)
        normal = _difference(sides, [normalised(alpha) * mass for alpha in alphas])
        return 2 * mass - normal @ normal / 2

    yield dual(alphas), None
    room = [np.maximum(np.minimum(alpha, cap - alpha), 0) for alpha, cap in zip(alphas, caps, strict=True)]
    yield dual(_nearer(sides, alphas, room, w, 1)), None
