"""NEWTON for the linear class.

For fixed weights ρ₀ and ρ₁, every linear-class quantity minimises the smooth convex function

    ρ₀Λ₀(g/ρ₀) + ρ₁Λ₁(−g/ρ₁) + ½λ‖g‖²,

whose minimiser tilts the two laws until their moments agree. The divergence is the case in which
cloud 1 is a single point. The exponent and Chernoff information also move the weights, along one
parameter t = log(ρ₀/ρ₁), until the two tilts' divergences balance.
"""

import math

import numpy as np

from ..numerics.cloud import Cloud
from ..numerics.floats import Array
from ..numerics.newton import damped_solve, minimise
from ..numerics.pair import Pair
from ..numerics.symbols import SymbolPair
from .tilt_objective import Objective, Tilted, Weights
from .tilt_path import Balance, follow_path, search_path

SUBSAMPLE = 1 << 14
NUDGED_CELLS = 1 << 22
COOLING = 5.0
REUSED_CELLS = 20_000
USUAL, FINEST = 1e-10, 1e-14  # precisions: the relative duality gap at which two divergences count as balanced
BEFORE_REPAIR = 1e-11  # of the value: a step that promises less is left to the repair of the dual point
COLD = 1e-10  # of the ridge's cost: a heat that no longer shows in the value


def solve_regular(
    pair: Pair, balance: Balance | None, max_steps: int, precision: float = USUAL, start: Tilted | None = None
) -> Tilted:
    """The quick way, for a problem whose optimum is attained. The answer says if it did not settle."""
    if isinstance(pair, SymbolPair):
        return _solve_symbols(pair, balance, max_steps, precision)
    clouds = pair.conditioned
    objective, longest = Objective(clouds, pair.penalty, precision, REUSED_CELLS), max(clouds, key=len)
    few = max(SUBSAMPLE, 100 * pair.frame.rank, min(len(longest) // 24, 4 * SUBSAMPLE))
    if start is None and len(longest) > 4 * few:
        thinned = Objective(tuple(cloud.thinned(few) for cloud in clouds), pair.penalty, USUAL, REUSED_CELLS)
        guess = _quickly(thinned, pair.log_masses, balance, max_steps, None)
        if guess.settled:
            start = guess._replace(curvatures=[kept and kept._replace(mean=None) for kept in guess.curvatures])
            # Each pass is dear now, and the last few only serve the dual point, which is cheaper to repair.
            dear = type(longest) is Cloud and longest.cells > NUDGED_CELLS
            if dear and balance is None and precision >= USUAL and _is_well_curved(guess):
                objective.goal = BEFORE_REPAIR
    return _quickly(objective, pair.log_masses, balance, max_steps, start)


def solve_any(pair: Pair, balance: Balance | None, max_steps: int, precision: float = USUAL) -> Tilted:
    """The guarded way, which also finds the limits in which a weight vanishes."""
    if isinstance(pair, SymbolPair):
        return _solve_symbols(pair, balance, max_steps, precision)
    objective = Objective(pair.conditioned, pair.penalty, precision)
    if objective.ridged:
        return _anneal(objective, pair.log_masses, balance, max_steps)
    return _settle(objective, pair.log_masses, balance, np.zeros(len(pair.penalty)), 0.0, max_steps)


def _is_well_curved(found: Tilted) -> bool:
    return np.linalg.eigvalsh(sum(kept.covariance for kept in found.curvatures if kept)).min(initial=1.0) > 1e-2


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
        g, t, objective.kept = start.g, math.log(start.rhos[0] / start.rhos[1]), list(start.curvatures)
    if balance is None:
        found = _at_one_weight(objective, g, min(max_steps, 40), objective.precision / 10)
    else:
        found = follow_path(objective, log_masses, balance, g, t, min(max_steps, 40))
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
    g, local, steps, _ = minimise(
        objective, g, max_steps, objective.goal, reach=64 * objective.heat, arrival=arrival, order=order
    )
    shortfall = (local.gradient, damped_solve(local.hessian, -local.gradient)) if objective.goal else None
    return Tilted(g, objective.rhos, steps, objective.is_regular(local), shortfall=shortfall)


def _anneal(objective: Objective, log_masses: Weights, balance: Balance | None, max_steps: int) -> Tilted:
    """A weak ridge on separable laws gives scores so large that Λ is all but a maximum, and Newton's method stumbles.

    So start with weights as large as the scores, and cool them. Stopping at heat T costs about T·log n.
    """
    g = before = np.zeros(len(objective.penalty))
    objective.heat = max(float(objective(g).gradient ** 2 @ (1 / objective.penalty)), 1.0)
    t, drift, steps = math.log(objective.heat) if balance and balance.eta is not None else 0.0, 0.0, 0
    while True:
        last = objective.heat <= max(1.0, COLD * float(g @ (objective.penalty * g)))
        found = _settle(
            objective, log_masses, balance, g + (g - before) / COOLING, t + drift, max_steps - steps, rough=not last
        )
        before, g, steps = g if g.any() else found.g, found.g, steps + found.steps
        if last or steps >= max_steps:
            return found._replace(steps=steps)
        if balance and balance.eta is not None:  # ρ₀ either stays as it is, or cools too
            drift = min(max(math.log(found.rhos[0]) - t, -math.log(COOLING)), 0.0)
        t = math.log(found.rhos[0] / (1.0 if balance and balance.eta is not None else found.rhos[1]))
        objective.heat = max(objective.heat / COOLING, 1.0)
