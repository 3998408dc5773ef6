"""NEWTON for the linear class.

For fixed weights ρ₀ and ρ₁, every linear-class quantity minimises the smooth convex function

    ρ₀Λ₀(g/ρ₀) + ρ₁Λ₁(−g/ρ₁) + ½λ‖g‖²,

whose minimiser tilts the two laws until their moments agree. The divergence is the case in which
cloud 1 is a single point. The exponent and Chernoff information also move the weights, along one
parameter t = log(ρ₀/ρ₁), until the two tilts' divergences balance.
"""

import math

import numpy as np

from ..numerics.cloud import NUDGED_ONE_IN, Cloud
from ..numerics.floats import Array, norm
from ..numerics.linear import exceeds
from ..numerics.newton import damped_solve, minimise
from ..numerics.pair import SIGNS, Pair
from ..numerics.symbols import SymbolPair
from .tilt_objective import ROUGH, USUAL, Objective, Tilted, Weights, precision_for
from .tilt_path import REACH, Balance, first_guess, follow_path, search_path

SUBSAMPLE = 1 << 14
NUDGED_CELLS = 1 << 22
QUICK_STEPS = 40
COOLING = 5.0
REUSED_CELLS = 20_000
NEARLY_THERE = 1e-3  # relative: an error in g that the next pass is likely to finish with
CURVED = 3e-3  # the least variance at which such a point still rules out a face
COLD = 1e-10  # of the ridge's cost: a heat that no longer shows in the value


def solve_regular(
    pair: Pair, balance: Balance | None, max_steps: int, tol: float, start: Tilted | None = None
) -> Tilted:
    """The quick way, for a problem whose optimum is attained. The answer says if it did not settle."""
    if isinstance(pair, SymbolPair):
        return _solve_symbols(pair, balance, max_steps, precision_for(tol))
    clouds = pair.conditioned
    objective, longest = Objective(clouds, pair.penalty, precision_for(tol), REUSED_CELLS), max(clouds, key=len)
    few = max(SUBSAMPLE, 100 * pair.frame.rank, min(len(longest) // 18, 4 * SUBSAMPLE))
    if start is None and len(longest) > 4 * few and (start := _from_a_subsample(pair, balance, max_steps, few)):
        # Each pass is dear now, and the last few only serve the dual point, which is cheaper to repair.
        if balance is None and objective.precision == USUAL and type(longest) is Cloud and longest.cells > NUDGED_CELLS:
            if (start := _roughly(objective, start, max_steps, tol)).settled:
                return start
    return _quickly(objective, pair.log_masses, balance, max_steps, start)


def _from_a_subsample(pair: Pair, balance: Balance | None, max_steps: int, few: int) -> Tilted | None:
    objective = Objective(tuple(cloud.thinned(few) for cloud in pair.conditioned), pair.penalty, ROUGH, REUSED_CELLS)
    guess = _quickly(objective, pair.log_masses, balance, max_steps, None)
    # Tilting makes the rows unequal, so allow several times a plain mean's standard error.
    curvatures = [c and c._replace(sampling=6 * math.sqrt(abs(c.covariance.trace()) / few)) for c in guess.curvatures]
    return guess._replace(curvatures=curvatures) if guess.settled else None


def _roughly(objective: Objective, start: Tilted, max_steps: int, tol: float) -> Tilted:
    """A divergence whose dual point is a nearly optimal tilt, made exact by reweighting a few rows."""
    side = int(not objective.is_divergence)
    cloud, target, sign = objective.clouds[side], objective.clouds[1 - side].points()[0], SIGNS[side]
    found = minimise(objective, _warm(objective, start), min(max_steps, QUICK_STEPS), arrival=NEARLY_THERE, order=1)
    g, steps, kept, budget = found.point, found.steps, objective.kept[side], tol / 2 * abs(found.local.value)
    while kept and found.finished and steps < min(found.steps + 4, max_steps):
        nu, mean = cloud.tilted(sign * g)
        if not (kept := kept.updated(sign * g, mean)):
            break
        gradient = sign * (mean - target) + objective.penalty * g
        step = damped_solve(kept.covariance + np.diag(objective.penalty), -gradient)
        g, steps, change = g + step, steps + 1, -sign * (gradient + objective.penalty * step)
        is_near = -NUDGED_ONE_IN * (gradient @ step) / 2 < budget and norm(step) < NEARLY_THERE * norm(g)
        if (
            is_near
            and cloud.nudge(nu, change) < budget
            and exceeds(kept.covariance + np.diag(objective.penalty), CURVED)
        ):
            return Tilted(g, (1.0, 1.0), steps, True, laws=(None, nu) if side else (nu, None))
    return Tilted(found.point, (1.0, 1.0), steps, False, curvatures=objective.kept)


def _warm(objective: Objective, start: Tilted) -> Array:
    """Take over an earlier solve. A far row that a subsample missed can make its solution much worse than none."""
    objective.rhos, objective.kept = start.rhos, list(start.curvatures)
    return next((g for g in (start.g, start.g / 2) if objective(g).value <= 0), 0 * start.g)


def solve_any(pair: Pair, balance: Balance | None, max_steps: int, precision: float = USUAL) -> Tilted:
    """The guarded way, which also finds the limits in which a weight vanishes."""
    if isinstance(pair, SymbolPair):
        return _solve_symbols(pair, balance, max_steps, precision)
    objective = Objective(pair.conditioned, pair.penalty, precision)
    if objective.ridged:
        return _anneal(objective, pair.log_masses, balance, max_steps)
    return _settle(objective, pair.log_masses, balance, np.zeros(len(pair.penalty)), 0.0, max_steps)


def _solve_symbols(pair: SymbolPair, balance: Balance | None, max_steps: int, precision: float) -> Tilted:
    """With every function allowed, the log-likelihood ratio is the only feature that matters."""
    ratio = pair.log_ratio
    if balance is None:
        return Tilted(ratio, (1.0, 1.0), 0, pair.face is None)
    line = Pair([Cloud(cloud.scores(ratio)[:, None], cloud.weights) for cloud in pair.given])
    line.log_masses = pair.log_masses
    found = solve_any(line, balance, max_steps, precision)
    limit = found.limit and (line.frame.coef(found.limit[0]) * ratio, found.limit[1])
    return found._replace(g=line.frame.coef(found.g) * ratio, limit=limit, settled=pair.face is None)


def _quickly(
    objective: Objective, log_masses: Weights, balance: Balance | None, max_steps: int, start: Tilted | None
) -> Tilted:
    g, t = np.zeros(len(objective.penalty)), 0.0
    if start is not None:
        t = math.log(start.rhos[0] / start.rhos[1])
        g = _warm(objective, start if balance is None else start._replace(rhos=balance.weights(t)))
    elif balance is not None and balance.eta is not None:
        g, t = first_guess(objective, balance.eta + log_masses[0], g)
    if balance is None:
        found = _at_one_weight(objective, g, min(max_steps, QUICK_STEPS), objective.precision / 10)
    else:
        found = follow_path(objective, log_masses, balance, g, t, min(max_steps, QUICK_STEPS))
    return found._replace(curvatures=objective.kept)


def _settle(
    objective: Objective,
    log_masses: Weights,
    balance: Balance | None,
    g: Array,
    t: float,
    max_steps: int,
    rough: bool = False,
) -> Tilted:
    if balance is not None:
        return search_path(objective, log_masses, balance, g, t, max_steps, rough)
    return _at_one_weight(objective, g, max_steps)


def _at_one_weight(objective: Objective, g: Array, max_steps: int, arrival: float = 0.0) -> Tilted:
    objective.rhos = objective.heat, objective.heat
    order = 1 if any(objective.reuse) else 2  # with estimated covariances, convergence is not quadratic
    reach = REACH * objective.heat
    g, local, steps, _ = minimise(objective, g, max_steps, reach=reach, arrival=arrival, order=order)
    return Tilted(g, objective.rhos, steps, objective.is_regular(local))


def _anneal(objective: Objective, log_masses: Weights, balance: Balance | None, max_steps: int) -> Tilted:
    """A weak ridge on separable laws gives scores so large that Λ is all but a maximum, and Newton's method stumbles.

    So start with weights as large as the scores, and cool them. Stopping at heat T costs about T·log n.
    """
    g = before = np.zeros(len(objective.penalty))
    objective.heat = max(float(objective(g).gradient ** 2 @ (1 / objective.penalty)), 1.0)
    has_eta = balance is not None and balance.eta is not None
    t = math.log(objective.heat) if has_eta else 0.0
    drift, steps = 0.0, 0
    while True:
        last = objective.heat <= max(1.0, COLD * float(g @ (objective.penalty * g)))
        found = _settle(
            objective, log_masses, balance, g + (g - before) / COOLING, t + drift, max_steps - steps, rough=not last
        )
        before, g, steps = g if g.any() else found.g, found.g, steps + found.steps
        if last or steps >= max_steps:
            return found._replace(steps=steps)
        if has_eta:  # ρ₀ either stays as it is, or cools too
            drift = min(max(math.log(found.rhos[0]) - t, -math.log(COOLING)), 0.0)
        t = math.log(found.rhos[0] / (1.0 if has_eta else found.rhos[1]))
        objective.heat = max(objective.heat / COOLING, 1.0)
