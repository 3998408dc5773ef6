"""The divergence, the exponent and Chernoff information between Markov chains. The points are the allowed moves.

For any v, Λ(f) is at most the largest over x of log Σ_y P(x, y)·exp(f(x, y) + v(y) − v(x)) (Collatz and Wielandt). It
is at least ν(f) − D(ν‖P) for any law of pairs ν with equal marginals, so weak duality holds as it does in `linear`.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpq_mat

from .claim import Chain, Law, Problem, Term
from .exact import (
    INFINITE,
    Block,
    Bounds,
    NoProofError,
    Points,
    Side,
    Symbols,
    Vector,
    divergence,
    least,
    matched,
    normalised,
    rational,
    rationals,
    soft_max,
    vector,
    weights_of,
)
from .linear import SIGNS
from .terms import MAX_EQUATIONS, Penalty


class Moves:
    def __init__(self, given: Chain, v: Any) -> None:
        self.rows, self.rates = Side(Law(given.features, [1.0])).rows, rationals(given.rates)
        self.sources, self.targets = np.asarray(given.sources), np.asarray(given.targets)
        self.states = int(max(self.sources.max(), self.targets.max())) + 1
        self.totals = self.summed(self.rates, self.sources)
        if not (min(self.rates) > 0 and min(self.totals) > 0):
            raise NoProofError("the chain has a state that it never leaves")
        self.moves, self.v = self.rates / self.totals[self.sources], rationals(np.broadcast_to(v, self.states))

    def summed(self, weights: Vector, ends: Any) -> Vector:
        found = np.full(self.states, fmpq(0))
        np.add.at(found, ends, weights)
        return found

    @cached_property
    def law(self) -> Vector:
        """The stationary law of pairs, which is the rates times some x(source)."""
        if (self.summed(self.rates, self.targets) == self.totals).all():
            return normalised(self.rates)
        flows = np.full((self.states, self.states), fmpq(0))
        np.add.at(flows, (self.targets, self.sources), self.rates)
        flows[np.diag_indices(self.states)] -= self.totals
        flows[0] = self.totals
        x = fmpq_mat(flows.tolist()).solve(fmpq_mat([[int(not k)] for k in range(self.states)]))
        return vector(x.entries())[self.sources] * self.rates

    def soft_max(self, scores: Vector, rho: Any) -> Any:
        """At least ρΛ(scores/ρ). At ρ = ∞, which is written None, it is the stationary mean."""
        if rho is None:
            return self.law @ scores
        scores, rows = scores + self.v[self.targets] - self.v[self.sources], range(self.states)
        return -least(-soft_max(scores[self.sources == x], self.moves[self.sources == x], rho) for x in rows)

    def divergence(self, nu: Vector) -> arb:
        return divergence(nu, self.summed(nu, self.sources)[self.sources] * self.moves)

    @cached_property
    def conditions(self) -> Any:
        """Columns whose sums are (1, 0, ..., 0) under a law with equal marginals."""
        states = np.arange(self.states)
        found = 1 * (self.targets[:, None] == states) - (self.sources[:, None] == states)
        found[:, 0] = 1  # the other states' balance implies this one's
        return found.astype(object)

    @property
    def wanted(self) -> Vector:
        return vector(fmpq(int(not k)) for k in range(self.states))

    def balanced(self, nu: Vector) -> Vector:
        return matched([(self.conditions, 1)], normalised(nu), self.wanted)

    def block(self, sign: int, free: list["Moves"]) -> Block:
        """±ψ, and then each free side's conditions."""
        if isinstance(self.rows, Symbols):
            if self.rows.size > MAX_EQUATIONS:
                raise NoProofError("the restricted test has too many features to be checked exactly")
            entries, scale = np.eye(self.rows.size, dtype=int)[self.rows.codes].astype(object), 1
        else:
            entries, scale = self.rows.entries, self.rows.scale
        parts = [self.conditions * scale if s is self else np.zeros((len(entries), s.states), object) for s in free]
        return np.column_stack([sign * entries, *parts]), scale


def read(problem: Problem, points: Points) -> list[Moves]:
    return [Moves(given, points.get(f"v{k}", 0.0)) for k, given in enumerate(problem.hypotheses)]


def _agreeing(
    sides: list[Moves], nus: list[Vector], fixed: int | None, penalty: Penalty, ys: list[Vector]
) -> tuple[list[Vector], list[Vector]]:
    """Laws with equal marginals near these, and multipliers, with ν₁(ψ) − ν₀(ψ) = Σ Lᵀy exactly."""
    free = [k for k in (0, 1) if k != fixed]
    if isinstance(sides[0].rows, Symbols) and not penalty.terms:  # then the two laws are one
        own, other = (sides[k] for k in ((1, 0) if fixed == 1 else (0, 1)))
        shared = np.isin(own.rows.codes, other.rows.codes)
        if fixed is not None and not shared.all():
            raise NoProofError("the dual point has mass on a move that one chain forbids")
        masses = own.rows.moments(own.balanced(nus[0] * shared) if fixed is None else nus[fixed])
        return [side.rows.scores(masses) for side in sides], ys
    moments = (
        np.full(penalty.width, fmpq(0)) if fixed is None else -SIGNS[fixed] * sides[fixed].rows.moments(nus[fixed])
    )
    blocks = [sides[k].block(SIGNS[k], [sides[j] for j in free]) for k in free]
    target = np.concatenate([moments, *(sides[k].wanted for k in free)])
    weights, ys = penalty.matched(blocks, np.concatenate([nus[k] for k in free]), ys, target)
    found = dict(zip(free, np.split(weights, [len(nus[free[0]])]), strict=False))
    return [found.get(k, nus[k]) for k in (0, 1)], ys


def tilts(problem: Problem, points: Points) -> Bounds:
    """max −ρ₀Λ₀(g/ρ₀) − ρ₁Λ₁(−g/ρ₁) − ρ₀η − h(r), with the weights ρ of `linear.tilts`."""
    sides, eta = read(problem, points), rational(problem.eta)
    ridge = [Term("square", "", None, np.zeros(sides[0].rows.size), problem.ridge)] * bool(problem.ridge)
    penalty = Penalty([*ridge, *problem.terms], sides[0].rows.size)
    fixed = {"mismatched_divergence": 1, "error_exponent": None if eta else 0}.get(problem.name)

    def objective(charge: Penalty, coef: Any, rhos: tuple[Any, Any]) -> Any:
        if not all(rho >= 0 for rho in rhos):
            raise NoProofError("a weight in the primal point is negative")
        r, used = charge.feasible(coef), [None if k == fixed else rhos[k] for k in (0, 1)]
        terms = (sides[k].soft_max(sides[k].rows.scores(-SIGNS[k] * r), used[k]) for k in (0, 1))
        return -sum(terms, arb(0)) - rhos[0] * eta - charge.value(r)

    if "ray" in points:  # the objective grows in proportion along (g, v, ρ₀)
        weights = [0, rational(points["rho"])] if eta else [0]
        if not any(objective(penalty.recession(), points["ray"], (rho, 0)) > 0 for rho in weights):
            raise NoProofError("the separator does not separate in exact arithmetic")
        if problem.terms and not penalty.allows(penalty.feasible(points["r"])):
            raise NoProofError("no function is shown to meet the restriction")
        yield INFINITE
    if problem.name == "chernoff_information":
        rhos = rational(points["s"]), 1 - rational(points["s"])
    else:
        rhos = rational(points["rho"] if fixed is None and points["rho"] < math.inf else 1), fmpq(1)
    yield -penalty.value(np.full(penalty.width, fmpq(0))), None
    yield objective(penalty, points["r"], rhos), None

    def dual(nus: list[Vector], ys: list[Vector]) -> Any:
        spent = [arb(0) if k == fixed else sides[k].divergence(nus[k]) for k in (0, 1)]
        if eta and not spent[0] <= eta:
            raise NoProofError("the dual point's false-alarm divergence is not below eta in exact arithmetic")
        return (spent[1] if eta else spent[0].max(spent[1])) + penalty.cost(ys)

    ys = penalty.multipliers(points)
    nus = [s.law if k == fixed else normalised(weights_of(points[f"nu{k}"], len(s.rates))) for k, s in enumerate(sides)]
    if penalty.absorbs:
        laws = [nus[k] if k == fixed else side.balanced(nus[k]) for k, side in enumerate(sides)]
        difference = sides[1].rows.moments(laws[1]) - sides[0].rows.moments(laws[0])
        yield None, dual(laws, penalty.absorbed(ys, difference))
    if not problem.ridge:
        yield None, dual(*_agreeing(sides, nus, fixed, penalty, ys))
