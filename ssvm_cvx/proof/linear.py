"""The six programs over a linear class. Each yields bounds (lower, upper), of which either may be None.

Weak duality is the only theorem used: the primal objective at any point is on one side of the value, and the dual
objective at any exactly feasible point is on the other.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from flint import arb, fmpq

from .claim import Law, Problem, Term
from .exact import (
    INFINITE,
    Bounds,
    NoProofError,
    Points,
    Side,
    Symbols,
    Vector,
    divergence,
    dyadic,
    moved,
    normalised,
    rational,
    rationals,
    weights_of,
)
from .sets import Laws
from .terms import Penalty, norm

SIGNS = (-1, 1)
MAX_NEARER = 300  # features: beyond this, looking for a better dual point would take minutes


def read(problem: Problem, points: Points) -> tuple[list[Side], Penalty]:
    sides = [Side(given) if isinstance(given, Law) else Laws(given, points) for given in problem.hypotheses]
    ridge = [Term("square", "", None, np.zeros(sides[0].rows.size), problem.ridge)] * bool(problem.ridge)
    return sides, Penalty([*ridge, *problem.terms], sides[0].rows.size)


def _difference(sides: list[Side], weights: list[Vector]) -> Vector:
    return sides[1].rows.moments(weights[1]) - sides[0].rows.moments(weights[0])


def _claimed(sides: list[Side], points: Points) -> list[Vector]:
    return [weights_of(points[f"nu{k}"], len(side.law)) for k, side in enumerate(sides)]


def _agreeing(
    sides: list[Side], nus: list[Vector], fixed: int | None, penalty: Penalty, ys: list[Vector]
) -> tuple[list[Vector], list[Vector]]:
    """Two laws near these, and multipliers, with ν₁(ψ) − ν₀(ψ) = Σ Lᵀy exactly. The fixed law does not move."""
    if isinstance(sides[0].rows, Symbols):
        return _agreeing_symbols(sides, nus, fixed, penalty, ys)
    free = [k for k in (0, 1) if k != fixed]
    blocks = [sides[k].block(SIGNS[k], *(int(j == k) for j in free)) for k in free]
    moments = (
        np.full(penalty.width, fmpq(0)) if fixed is None else -SIGNS[fixed] * sides[fixed].rows.moments(nus[fixed])
    )
    target = np.append(moments, [fmpq(1)] * len(free))
    weights, ys = penalty.matched(blocks, np.concatenate([nus[k] for k in free]), ys, target)
    found = dict(zip(free, np.split(weights, [len(nus[free[0]])]), strict=False))
    return [found.get(k, nus[k]) for k in (0, 1)], ys


def _agreeing_symbols(
    sides: list[Side], nus: list[Vector], fixed: int | None, penalty: Penalty, ys: list[Vector]
) -> tuple[list[Vector], list[Vector]]:
    """Moments are masses here, so the two laws are a common part, plus either sign of the difference."""
    ys, difference = _balanced(penalty, ys)
    masses, rooms = (
        [side.rows.moments(w) for side, w in zip(sides, laws, strict=True)] for laws in (nus, [s.law for s in sides])
    )
    if fixed is None:
        own = [np.maximum(sign * difference, 0) for sign in SIGNS]
        common = np.where((rooms[0] > 0) & (rooms[1] > 0), np.maximum(masses[0] - own[0], 0), fmpq(0))
        common = normalised(common) * (1 - own[0].sum()) if own[0].sum() < 1 else 0 * common
        masses = [common + part for part in own]
    else:
        masses[1 - fixed] = masses[fixed] - SIGNS[fixed] * difference
    found = [nus[k] if k == fixed else side.rows.scores(masses[k]) for k, side in enumerate(sides)]
    if any(
        min(masses[k]) < 0 or (sides[k].rows.moments(nu) != masses[k]).any() or nu.sum() != 1
        for k, nu in enumerate(found)
    ):
        raise NoProofError("the dual point has mass on a symbol that one law lacks")
    return found, ys


def _balanced(penalty: Penalty, ys: list[Vector]) -> tuple[list[Vector], Vector]:
    """Multipliers whose Σ Lᵀy adds up to 0, as a difference of two laws' masses does."""
    if penalty.terms:
        _, ys = penalty.matched([], np.zeros(0, object), ys, through=np.full(penalty.width, fmpq(1)))
    return ys, penalty.pull(ys)


def _nearer(sides: list[Side], weights: list[Vector], room: list[Vector], wanted: Vector, ridge: Any) -> list[Vector]:
    """Weights whose difference of moments is nearer to the one wanted. They are only another candidate."""
    if len(wanted) > MAX_NEARER or isinstance(sides[0].rows, Symbols):
        return weights
    residual = np.append(wanted - _difference(sides, weights), weights[0].sum() - weights[1].sum())
    blocks = [side.block(sign, sign) for side, sign in zip(sides, SIGNS, strict=True)]
    both, _ = moved(blocks, np.concatenate(weights), np.concatenate(room), residual, ridge * max(map(max, room)))
    return np.split(np.array([max(dyadic(weight), fmpq(0)) for weight in both]), [len(weights[0])])


def tilts(problem: Problem, points: Points) -> Bounds:
    """The divergence, the exponent and Chernoff information: max −ρ₀Λ₀(g/ρ₀) − ρ₁Λ₁(−g/ρ₁) − ρ₀η − h(r).

    The divergence has ρ = (1, ∞), the exponent (ρ, 1) and Chernoff information (s, 1 − s). A side with ρ = ∞ is fixed.
    """
    (sides, penalty), eta = read(problem, points), rational(problem.eta)
    fixed = {"mismatched_divergence": 1, "error_exponent": None if eta else 0}.get(problem.name)

    def objective(coef: Any, rhos: tuple[Any, Any]) -> Any:
        if not all(rho >= 0 for rho in rhos):
            raise NoProofError("a weight in the primal point is negative")
        r, used = penalty.feasible(coef), [None if k == fixed else rhos[k] for k in (0, 1)]
        terms = (sides[k].soft_max(sides[k].rows.scores(-SIGNS[k] * r), used[k]) for k in (0, 1))
        return -sum(terms, arb(0)) - rhos[0] * eta - penalty.value(r)

    if "ray" in points:  # the objective grows in proportion along (g, ρ₀), once Λ₁ is bounded by a maximum
        weights = [0, rational(points["rho"])] if eta else [0]
        if not any(_grows(sides, penalty.recession(), points["ray"], fixed, rho, eta) for rho in weights):
            raise NoProofError("the separator does not separate in exact arithmetic")
        if problem.terms and not penalty.allows(penalty.feasible(points["r"])):
            raise NoProofError("no function is shown to meet the restriction")
        yield INFINITE
    if problem.name == "chernoff_information":
        rhos = rational(points["s"]), 1 - rational(points["s"])
    elif fixed is None and points["rho"] == math.inf:
        raise NoProofError("the answer takes eta to be at a jump of the exponent, which it is only to within rounding")
    else:
        rhos = rational(points["rho"] if fixed is None else 1), fmpq(1)
    yield -penalty.value(np.full(penalty.width, fmpq(0))), None
    yield objective(points["r"], rhos), None

    def dual(nus: list[Vector], ys: list[Vector]) -> Any:
        spent = [arb(0) if k == fixed else divergence(nus[k], sides[k].law) for k in (0, 1)]
        if eta and not spent[0] <= eta:
            raise NoProofError("the dual point's false-alarm divergence is not below eta in exact arithmetic")
        return (spent[1] if eta else spent[0].max(spent[1])) + penalty.cost(ys)

    laws, ys = [side.law for side in sides], penalty.multipliers(points)
    nus = [p if k == fixed else normalised(weights_of(points[f"nu{k}"], len(p)) * (p > 0)) for k, p in enumerate(laws)]
    if not penalty.absorbs:
        yield None, dual(*_agreeing(sides, nus, fixed, penalty, ys))
        return
    yield None, dual(nus, penalty.absorbed(ys, _difference(sides, nus)))
    if not problem.ridge:
        yield None, dual(*_agreeing(sides, nus, fixed, penalty, ys))
        return
    room, ridge = [nu * (k != fixed) for k, nu in enumerate(nus)], rational(problem.ridge)
    wanted = ridge * rationals(points["r"]) + penalty.pull(ys)
    nus = list(map(normalised, _nearer(sides, nus, room, wanted, ridge)))
    yield None, dual(nus, penalty.absorbed(ys, _difference(sides, nus)))


def _grows(sides: list[Side], recession: Penalty, ray: Any, fixed: int | None, rho: Any, eta: fmpq) -> bool:
    """Rationals are compared as they are, since the gain may be far below what a ball resolves."""
    r = recession.feasible(ray)
    first, second = (side.rows.scores(-sign * r) for side, sign in zip(sides, SIGNS, strict=True))
    top = sides[0].soft_max(first, None if fixed == 0 else rho) if rho or fixed == 0 else max(first)
    bottom = -sides[1].soft_max(second, None) if fixed == 1 else -max(second)
    return bool(rho >= 0 and bottom - top - rho * eta > recession.value(r))


def variation(problem: Problem, points: Points) -> Bounds:
    """max μ(f) − π(f) − h(r) over f of span 1, and min ½‖σ‖₁ + h* over σ of total 0 with (μ − π − σ)(ψ) = Σ Lᵀy."""
    sides, penalty = read(problem, points)
    (pi, mu), r = sides, penalty.feasible(points["r"])
    yield -penalty.value(0 * r), None if problem.terms else 1
    scores = [side.rows.scores(r) for side in sides]
    span = max(map(max, scores)) - min(map(min, scores))
    scale = max(span, fmpq(1)) if problem.terms or isinstance(pi, Laws) or isinstance(mu, Laws) else span or fmpq(1)
    gap = -mu.soft_max(-scores[1] / scale, None) - pi.soft_max(scores[0] / scale, None)
    yield gap - penalty.value(r / scale), None
    target, ys = _difference(sides, [pi.law, mu.law]), penalty.multipliers(points)
    if isinstance(pi.rows, Symbols):  # the span ignores a symbol that has no row, and so σ cannot use it
        ys, difference = _balanced(penalty, ys)
        if not np.delete(difference, np.append(pi.rows.codes, mu.rows.codes)).any():
            yield None, abs(target - difference).sum() / 2 + penalty.cost(ys)
        return
    sigma = rationals(points["sigma"])
    room = abs(sigma) + (max(abs(sigma)) or 1) / fmpq(2**20)  # σ has no sign to keep, so any row may help
    blocks = [side.block(sign, sign) for sign in (1, -1) for side in sides]
    if problem.terms:
        halves = np.append(np.maximum(sigma, 0) + room, np.maximum(-sigma, 0) + room)
        halves, ys = penalty.matched([(-rows, unit) for rows, unit in blocks], halves, ys, -np.append(target, fmpq(0)))
        yield None, abs(halves[: len(sigma)] - halves[len(sigma) :]).sum() / 2 + penalty.cost(ys)
        return
    residual = np.append(target - _difference(sides, [-sigma[: len(pi.law)], sigma[len(pi.law) :]]), -sigma.sum())
    yield None, abs(moved(blocks[:2], sigma, room, residual)[0]).sum() / 2


def max_margin(problem: Problem, points: Points) -> Bounds:
    """Half the gap between the classes along any β of length at most 1, less h(β); and for any two of their means,
    ‖half their difference − Σ Lᵀy‖ + h*."""
    sides, penalty = read(problem, points)
    laws, ys = list(map(normalised, _claimed(sides, points))), penalty.multipliers(points)

    def dual(laws: list[Vector]) -> arb:
        return norm(_difference(sides, laws) / 2 - penalty.pull(ys), 2) + penalty.cost(ys)

    yield -penalty.value(np.full(penalty.width, fmpq(0))), dual(laws)
    if "r" not in points:
        wider = Penalty([replace(term, size=2 * term.size) for term in problem.terms], penalty.width)  # room for 2y
        _, doubled = _agreeing(sides, laws, None, wider, [2 * y for y in ys])
        yield None, penalty.cost([y / 2 for y in doubled])
        return
    beta = penalty.feasible(points["r"])
    width, length = min(sides[1].rows.scores(beta)) - max(sides[0].rows.scores(beta)), norm(beta, 2)
    if problem.terms:
        scale = max(dyadic(length.upper()), fmpq(1))
        yield width / scale / 2 - penalty.value(beta / scale), None
        return
    yield width / length / 2, None
    nearer = _nearer(sides, laws, laws, beta * width / (beta @ beta), width**2 / (beta @ beta))
    yield None, dual(list(map(normalised, nearer)))


def soft_margin(problem: Problem, points: Points) -> Bounds:
    """min ½‖w‖² + Σ Cᵢ·hinge + h(w), and max Σ α − ½‖Σ αᵢyᵢψᵢ − Σ Lᵀy‖² − h* over 0 ≤ α ≤ C with the same total in each
    class."""
    (sides, penalty), hard = read(problem, points), problem.C == math.inf
    alphas, ys = _claimed(sides, points), penalty.multipliers(points)
    if "r" not in points and hard:  # the dual objective grows without end along α, so no plane is feasible
        walls = Penalty([term.term for term in penalty.terms if not term.is_finite], penalty.width)
        ys = [y / alphas[0].sum() for y in walls.multipliers(points)]
        if walls.cost(_agreeing(sides, list(map(normalised, alphas)), None, walls, ys)[1]) < 2:
            yield INFINITE
        return
    w = penalty.feasible(points["r"])
    scores = [side.rows.scores(w) for side in sides]
    caps = [a * 2 if hard else side.weights * rational(problem.C) for side, a in zip(sides, alphas, strict=True)]
    if not hard:
        hinges = [np.maximum(1 - SIGNS[k] * (scores[k] + rational(points["b"])), 0) for k in (0, 1)]
        yield None, w @ w / 2 + caps[0] @ hinges[0] + caps[1] @ hinges[1] + penalty.value(w)
    if (width := min(scores[1]) - max(scores[0])) > 0:  # stretched until no row has a loss
        stretched = w if problem.terms and width >= 2 else 2 * w / width
        yield None, stretched @ stretched / 2 + penalty.value(stretched)

    def dual(alphas: list[Vector]) -> Any:
        alphas = list(map(np.minimum, alphas, caps))
        mass = min(alpha.sum() for alpha in alphas)
        normal = _difference(sides, [normalised(alpha) * mass for alpha in alphas]) - penalty.pull(ys)
        return 2 * mass - normal @ normal / 2 - penalty.cost(ys)

    yield dual(alphas), None
    room = [np.maximum(np.minimum(alpha, cap - alpha), 0) for alpha, cap in zip(alphas, caps, strict=True)]
    yield dual(_nearer(sides, alphas, room, w + penalty.pull(ys), 1)), None
