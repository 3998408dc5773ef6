"""Primal-dual interior-point methods for few unknowns y and many rows, with slacks s = rows @ y + offsets."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .blocks import gram
from .floats import EPS, Array
from .linear import cholesky, normal_solver
from .progress import tick
from .tolerances import DIAGONAL_SHIFT, TO_THE_WALL

Step = Callable[[Array, Array, bool], tuple[Array, Array]]
ACCURACY = 1e-13  # relative: what the method aims for, and so what a constraint that was left out may be missed by
NEARLY_DONE = 1e-7  # relative: beyond this error, steps that do not help are counted as stale
LIGHT = 1e-3  # of an even share: a row that needs a barrier
LAST_BARRIER = 1e-15  # its total weight


class Interior(NamedTuple):
    point: Array  # y
    multipliers: Array  # x, one for each row
    steps: int


class BothWays:
    """Some rows and then their negatives, as two-sided limits need, at the cost of one copy."""

    __array_ufunc__ = None  # so that NumPy leaves `vector @ self` to us

    def __init__(self, half: Array) -> None:
        self.half, self.shape = half, (2 * len(half), half.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __matmul__(self, y: Array) -> Array:
        return np.concatenate([scores := self.half @ y, -scores])

    def __rmatmul__(self, x: Array) -> Array:
        return (x[: len(self.half)] - x[len(self.half) :]) @ self.half


def quadratic_program(
    rows: Array | BothWays,
    offsets: Array,
    start: Array,
    *,
    curvature: Array | float = 0.0,
    cost: Array | float = 0.0,
    caps: Array | None = None,
    slacks: Array | None = None,
    max_steps: int = 150,
    accuracy: float = ACCURACY,
    least_size: float = 0.0,
) -> Interior:
    """Minimise ½ Σ curvature·y² + cost·y + Σ caps·max(0, −s), or with s ≥ 0 if there are no caps.

    `slacks` guesses s, and `start` guesses x·s.
    Each step is Mehrotra's predictor and corrector on x·s = 0 and (caps − x)·excess = 0.
    It stops at an error of `accuracy`, relative to the size of the objective plus `least_size`.
    """
    count = len(rows)
    s = np.ones(count) if slacks is None else slacks
    y, x, capped = np.zeros(rows.shape[1]), start / s, float(caps is not None)
    room, excess = np.ones(count) if caps is None else caps - x, np.full(count, capped)
    best, least, stale = (y, x), np.inf, 0
    factor = _step_solver(rows, np.broadcast_to(curvature, y.shape), caps)
    for steps in range(max_steps + 1):
        primal_residual = rows @ y + offsets + excess - s
        dual_residual = curvature * y + cost - x @ rows
        gap = x @ s + room @ excess
        error = gap + x @ abs(primal_residual) + abs(dual_residual) @ abs(y)
        size = abs(x @ offsets) + (curvature * y) @ y + least_size
        if steps and error < least:
            best, least, stale = (y, x), error, 0
        stale += bool(least < NEARLY_DONE * size or gap < 1e-3 * error)
        if (steps and error <= accuracy * size) or stale > 5 or steps == max_steps or not np.isfinite(error):
            break
        tick()
        s_ratio, excess_ratio = s / x, excess / room
        solve = factor(1 / (s_ratio + excess_ratio), x.max())
        s_goal, excess_goal = -s, -excess
        for predictor in (True, False):
            push = s_goal - excess_goal - primal_residual
            dy, dx = solve(push, dual_residual, not predictor)
            ds, d_excess = s_goal - s_ratio * dx, excess_goal + excess_ratio * dx
            shrink = max(-(dx / x).min(), -(ds / s).min())
            if capped:
                shrink = max(shrink, (dx / room).max(), -(d_excess / excess).min())
            if predictor:
                step = 1 / max(1.0, shrink)
                predicted = (1 - step) * gap + step**2 * (dx @ ds - dx @ d_excess)
                level = min(abs(predicted) / gap, 1.0) ** 3 * gap / ((1 + capped) * count)
                s_goal = (level - step * dx * ds) / x - s
                excess_goal = (capped * level + step * dx * d_excess) / room - excess
        step = 1 / max(1.0, shrink / TO_THE_WALL)
        y, x, s = y + step * dy, x + step * dx, s + step * ds
        if capped:
            room, excess = room - step * dx, excess + step * d_excess
    return Interior(*best, steps)


def _step_solver(rows: Any, curvature: Array, caps: Array | None) -> Callable[[Array, float], Step]:
    """For given weights, a solver of dx = weights·(push − rows @ dy) and curvature·dy − dx @ rows = −residual."""

    def through_columns(weights: Array, largest: float) -> Step:
        if isinstance(rows, BothWays):
            solve = normal_solver(rows.half, weights.reshape(2, -1).sum(axis=0), curvature)
        else:
            solve = normal_solver(rows, weights, curvature)
        magnified = weights.max() * EPS > 1e-12 * largest

        def step(push: Array, residual: Array, final: bool) -> tuple[Array, Array]:
            dy = solve((weights * push) @ rows - residual)
            dx = weights * (push - rows @ dy)
            if final and magnified:  # large weights magnify the rounding in dx: refine it
                more = solve(dx @ rows - curvature * dy - residual)
                dy, dx = dy + more, dx - weights * (rows @ more)
            return dy, dx

        return step

    if caps is None or rows.shape[1] < max(200, 0.6 * len(rows)):
        return through_columns
    # With about as many features as rows, as a kernel has, the rows' Gram matrix is worth forming once.
    free, inverse = curvature == 0, np.divide(1, curvature, out=np.zeros(len(curvature)), where=curvature > 0)
    kernel = gram(rows.T, inverse)

    def through_rows(weights: Array, largest: float) -> Step:
        from scipy.linalg import cho_solve

        if (triangle := cholesky(kernel + np.diag(1 / weights + DIAGONAL_SHIFT * kernel.diagonal()))) is None:
            return through_columns(weights, largest)
        solve = partial(cho_solve, (triangle, False), check_finite=False)
        border = np.column_stack([solve(column) for column in rows.T[free]])

        def step(push: Array, residual: Array, final: bool) -> tuple[Array, Array]:
            dx = solve(push + rows @ (inverse * residual))
            shift = np.linalg.solve(rows.T[free] @ border, rows.T[free] @ dx - residual[free])
            dx -= border @ shift
            dy = inverse * (dx @ rows - residual)
            dy[free] = shift
            return dy, dx

        return step

    return through_rows if (kernel.diagonal() * caps).max() < 1e6 else through_columns


def highest_mean(rows: Array, offsets: Array, scores: Array) -> tuple[float, Array]:
    """The largest mean of the scores over a class: min t with t + λ·row ≥ score. Returns t and λ."""
    unit = abs(scores).max() or 1.0
    padded = np.pad(scores / unit, (0, len(rows) - len(scores)))
    cost = np.append(np.zeros(rows.shape[1]), 1.0)
    start = np.full(len(rows), 1 / len(rows))
    y, _, _ = quadratic_program(
        np.column_stack([rows, offsets]), -padded, start, cost=cost, accuracy=1e-15, least_size=1e-3
    )
    return unit * y[-1], unit * y[:-1]


def strictly_inside(rows: Array, offsets: Array) -> Array:
    """A y at which s is near its offset, and is positive on the (independent) rows whose offset is 0."""
    walls = rows[offsets == 0]
    if not len(walls):
        return np.zeros(rows.shape[1])
    direction = np.linalg.lstsq(walls, np.ones(len(walls)))[0]
    return direction / (2 * abs(rows @ direction).max())


def weighted_centre(rows: Array, offsets: Array, weights: Array, max_steps: int) -> Interior:
    """Maximise Σ weights·log s over s ≥ 0, where the weights sum to 1. At the optimum x·s = weights and x @ rows = 0.

    Light rows, and those with no weight, count as heavier at first: that is their barrier.
    """
    count = len(rows)
    level = 0.0 if weights.min() > LIGHT / count else 1 / count
    y = strictly_inside(rows, offsets)
    s, targets = rows @ y + offsets, np.maximum(weights, level)
    x = found = targets / s
    steps, previous = 0, np.inf
    while steps < max_steps:
        steps += 1
        tick()
        centred, scaling = targets / s, x / s
        gradient = centred @ rows
        dy = normal_solver(rows, scaling)(gradient)
        ds, promised = rows @ dy, gradient @ dy
        found, change = centred - scaling * ds, ds / s
        step = 1 / max(1.0, -change.min() / 0.95)
        if max(-change.min(), change.max()) > 0.1:
            while step > EPS and not targets @ np.log1p(step * change) > 0.1 * step * promised - 4 * EPS:
                step /= 2
        y, s = y + step * dy, s + step * ds
        if not step > EPS:
            break
        if step < 1 or found.min() <= 0:
            centred = targets / s
            x = np.clip(found, centred / 30, centred * 30) if step > 0.5 else np.clip(x, centred / 3, centred * 30)
            continue
        x = found
        if level * count > LAST_BARRIER and level > weights.min():
            level /= 30
            targets = np.maximum(weights, level)
        elif promised < 1e-16 or previous <= promised < 1e-10:
            break
        previous = promised
    return Interior(y, np.maximum(found, 0.0), steps)
