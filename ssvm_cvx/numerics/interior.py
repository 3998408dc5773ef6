"""A primal-dual interior-point method for few unknowns and many rows."""

from typing import NamedTuple

import numpy as np

from .floats import EPS, Array
from .linear import normal_solver
from .progress import tick


class Interior(NamedTuple):
    point: Array  # y
    multipliers: Array  # one for each row
    slacks: Array  # s
    steps: int


def interior_point(
    rows: Array,
    offsets: Array,
    start: Array,
    *,
    curvature: Array | float = 0.0,
    cost: Array | float = 0.0,
    log_weights: Array | None = None,
    caps: Array | None = None,
    max_steps: int = 200,
    accuracy: float = 1e-13,
    least_size: float = 0.0,
) -> Interior:
    """Minimise ½ Σ curvature·y² + cost·y − Σ log_weights·log s + Σ caps·ξ, with s = rows @ y + offsets + ξ.

    Both s and ξ are non-negative, and ξ is zero if there are no caps. `start` guesses the multipliers x.
    Each step is Mehrotra's predictor and corrector on x·s = log_weights and (caps − x)·ξ = 0.
    It stops at an error of `accuracy`, relative to the size of the objective plus `least_size`.
    """
    count = len(rows)
    y, x, s = np.zeros(rows.shape[1]), start, np.ones(count)
    room, excess = (caps - x, np.ones(count)) if caps is not None else (np.ones(1), np.zeros(1))
    best, least, stale = Interior(y, x, s, 0), np.inf, 0
    for steps in range(max_steps + 1):
        reached = rows @ y + offsets
        primal_residual = reached + excess - s
        dual_residual = curvature * y + cost - x @ rows
        products = x * s if log_weights is None else x * s - log_weights
        gap = abs(products).sum() + room @ excess
        error = gap + x @ abs(primal_residual) + abs(dual_residual) @ abs(y)
        if steps and error < least:
            best, least, stale = Interior(y, x, s, steps), error, 0
        size = abs(x @ offsets) + (curvature * y) @ y + least_size
        stale += gap < 1e-3 * error or least < 1e-7 * size
        if (steps and error <= accuracy * size) or stale > 5 or steps == max_steps or not np.isfinite(error):
            break
        tick()
        weights = x / s if caps is None else 1 / (s / x + excess / room)
        solve = normal_solver(rows, weights, curvature)
        first, second = -products, -room * excess
        for corrector in (False, True):
            push = first / x - primal_residual if caps is None else first / x - second / room - primal_residual
            dy = solve((weights * push) @ rows - dual_residual)
            dx = weights * (push - rows @ dy)
            ds = (first - s * dx) / x
            worst = min((dx / x).min(), (ds / s).min())
            d_excess = np.zeros(1)
            if caps is not None:
                d_excess = (second + excess * dx) / room
                worst = min(worst, -(dx / room).max(), (d_excess / excess).min())
            if corrector or (log_weights is not None and worst > -0.9 and log_weights.min() > gap / count):
                break  # with weight on every row a full Newton step needs no correction
            step = 1 / max(1.0, -worst)
            cross = dx * ds
            predicted = abs((1 - step) * products + step**2 * cross).sum()
            if caps is not None:
                predicted += (room - step * dx) @ (excess + step * d_excess)
            level = max(min(predicted / gap, 1.0) ** 3 * gap, EPS * size / 8) / (count if caps is None else 2 * count)
            first = (level if log_weights is None else np.maximum(level - log_weights, 0.0)) - products - step * cross
            if caps is not None:
                second = level - room * excess + step * dx * d_excess
        step = 1 / max(1.0, -worst / 0.99)
        y, x, s = y + step * dy, x + step * dx, s + step * ds
        if caps is not None:
            room, excess = room - step * dx, excess + step * d_excess
    return best._replace(steps=steps)
