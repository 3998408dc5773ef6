"""Two kinds of Newton step on the dual's weights: a bold one, and an interior-point one for when that stalls.

For the exponent and Chernoff information each step also moves t = log(ρ₀/ρ₁), until the divergences balance.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ...numerics.floats import NEGLIGIBLE, Array, reserve
from ...numerics.tolerances import TO_THE_WALL
from .descent import descend
from .dual import Answer, Dual, Point
from .hessian import Hessian

FEW = 2  # iterations: so few show that the preconditioner is as good as exact
NEAR = 0.1  # a move of t that leaves dν/dt much as it was
STIFF = 4.0  # a mean of Kᵢᵢν/λρ beyond which the tilts no longer follow a change of ρ
STALLS = 8, 25  # the steps of each kind in which the gap must halve
INTERIOR_FORCING = 1e-4

Steps = Iterator[tuple[Point, Array, Array]]  # dual points, each with its scores and its objective's downhill gradient


def solve_wide(
    dual: Dual, goal: float, enough: float, max_steps: int, max_passes: float, start: tuple[float, Array] | None
) -> Answer:
    """The best points found. A relative gap that is `enough` is narrowed towards the `goal` while that comes easily."""
    at = dual.point(*(start or (0.0, np.zeros(len(dual.pi)))))
    scores, best, count = dual.scores(at.g), None, -1
    if start is None:
        if dual.eta:  # a faint tilt's divergence is half its variance
            at = at._replace(t=math.log(dual.variances(at.nu, scores)[0] / (2 * dual.eta) or 1.0) / 2)
        if (best := descend(dual, at, scores, goal, max_steps)) and best.is_within(goal):
            return best
        if best and dual.objective(best.point, best.point.t) < dual.objective(at, best.point.t):
            at, scores, count = best.point, dual.scores(best.point.g), best.steps - 1
    hessian = Hessian(dual)
    for steps, stall in zip((_bold(hessian, at, scores, goal), _interior(hessian)), STALLS, strict=True):
        mark, patience = math.inf, stall
        with suppress(np.linalg.LinAlgError):
            for at, scores, residual in steps:
                here, count = dual.judged(at, *hessian.refitted(at, scores, residual)), count + 1
                best, is_quick = here if best is None else best.merged(here), here.gap < mark / 2
                if best.is_within(goal if is_quick else enough) or count >= max_steps or dual.passes > max_passes:
                    return best._replace(steps=count)
                mark, patience = (here.gap, stall) if is_quick else (mark, patience - 1)
                if not patience:
                    break
    assert best is not None
    return best._replace(steps=count)


def _bold(hessian: Hessian, at: Point, scores: Array, goal: float) -> Steps:
    """Whole steps along a curve that keeps the weights positive, for as long as they go downhill."""
    dual, kept = hessian.dual, None
    while True:
        rho = dual.by_row(rhos := dual.weights(at.t))
        yield at, scores, (residual := dual.centred(scores - rho * at.u, at.nu))
        hessian.factor(rho / at.nu)
        x, spare = hessian.solve(residual), goal * dual.upper(at) / 2
        trials = [(at.t, x / share) for share in (1, 2, 4, 8)]
        if dual.balance:
            growth, small = dual.balance.growth(rhos), dual.lighter(at.t)
            u, weight = (at.u, 1.0) if at.u.any() else (x / at.nu, 0.5)  # from π, the divergences grow as squares
            if kept and abs(at.t - kept[0]) < NEAR:
                tangent, kept = kept[1], None
            else:
                is_exact = hessian.iterations <= FEW
                tangent = (hessian.roughly if is_exact else hessian.solve)(-dual.by_row(growth) * rho * u)
                kept = None if is_exact else (at.t, tangent)
            move = dual.move(at.t, at.divergences + weight * dual.dots(u, x), dual.dots(u, tangent), spare)
            for t in (at.t + move / 4, at.t + move / 2, at.t + move):  # ν is nearly linear in the smaller weight
                trials.insert(0, (t, x + tangent * (dual.weights(t)[small] / rhos[small] - 1) / growth[small]))
        for t, x in trials:
            follows = t != at.t and (at.nu**2 / dual.by_row(dual.weights(t))) @ hessian.norms < STIFF
            to = dual.point(t, _curved(hessian, at, x, t), spare if follows else None)
            if dual.objective(to, to.t) <= dual.objective(at, to.t) * (1 + NEGLIGIBLE):
                break
        else:
            return
        at, scores = to, dual.scores(to.g)


def _curved(hessian: Hessian, at: Point, x: Array, t: float) -> Array:
    """The log ratios of ν + x, to first order. ρu + Kᵢᵢν/λ moves in a line: a heavy row steps, a light one tilts."""
    dual, k = hessian.dual, hessian.norms
    rho, change = dual.by_row(dual.weights(t)), (hessian.theta + k) * x
    target = rho * at.u + k * at.nu + change
    u = np.minimum(at.u + change / (rho + k * at.nu), target / rho)  # Newton's method then comes down from above
    u = np.fmin(u, np.log(at.nu + np.maximum(change, 0) / k) - dual.log_pi)
    for _ in range(2):
        own = k * np.exp(u + dual.log_pi)
        u -= (rho * u + own - target) / (rho + own)
    return u


def _interior(hessian: Hessian) -> Steps:
    """A primal-dual barrier method. Each ν has a multiplier z, and each weight that may vanish has a slack."""
    dual = hessian.dual
    share = 1 / dual.by_row(list(map(len, dual.sides)))  # of the barrier
    at = dual.point(0.0, np.log((dual.pi + share) / 2) - dual.log_pi)
    mu, length = dual.upper(at), 0.0
    eta = dual.eta and dual.eta - 1.5 * reserve(dual.eta)
    direction = np.array([1.0] if eta else [1.0, -1.0] if dual.balance else [])  # in which those weights move
    weights = np.full(len(direction), mu / eta if eta else 0.5)
    z, slacks = mu * share / at.nu, mu / weights
    while True:
        t = float(direction @ np.log(weights))
        at, scores, rho = at._replace(t=t), dual.scores(at.g), dual.by_row(dual.weights(t))
        yield at, scores, dual.centred(scores - rho * at.u + z, at.nu)
        mu = (at.nu @ z + weights @ slacks) / (len(dual.sides) + len(weights)) * max(0.1, (1 - length) ** 2)
        hessian.factor((rho + z) / at.nu)
        x = hessian.solve(dual.centred(scores - rho * at.u + mu * share / at.nu, at.nu), INTERIOR_FORCING)
        change = np.zeros(0)
        if dual.balance:
            slope = dual.by_row([1.0, 0.0 if eta else -1.0]) * at.u
            tangent = hessian.solve(-slope, INTERIOR_FORCING)
            excess = at.divergences[0] - (eta or at.divergences[1]) + slope @ x + direction @ (mu / weights)
            change = direction * excess / ((slacks / weights).sum() - slope @ tangent)
            x += change[0] * tangent
        moves = x, (mu * share - z * (at.nu + x)) / at.nu, change, (mu - slacks * (weights + change)) / weights
        now = at.nu, z, weights, slacks
        length = TO_THE_WALL / max(TO_THE_WALL, *((-m / v).max(initial=0) for v, m in zip(now, moves, strict=True)))
        nu, z, weights, slacks = (v + length * m for v, m in zip(now, moves, strict=True))
        if not np.isfinite(nu).all():
            return
        at = dual.point(t, np.log(nu / dual.pi))
