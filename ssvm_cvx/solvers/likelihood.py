"""NEWTON for empirical likelihood: max Σ μ log ℓ over ℓ = 1 + λ·row, which is smooth when every row has weight."""

from functools import partial

import numpy as np

from ..numerics.cloud import Cloud
from ..numerics.coordinates import Frame
from ..numerics.floats import EPS, ROUNDING, Array, total, weighted_sum
from ..numerics.newton import Local, Minimum, damped_solve, minimise

GOAL = 1e-8  # of the value: a step that promises less is the last, and is taken to first order


def solve_likelihood(excess: Cloud, frame: Frame, max_steps: int) -> tuple[Array, Array | None, int]:
    """λ in the user's units, the law π, and the steps taken. π is None unless the problem proves regular."""
    point, local, steps, finished = _maximise(excess, frame, max_steps, goal=GOAL)
    last = damped_solve(local.hessian, -local.gradient)
    ell = 1 + excess.scores(frame.coef(point))
    # π = μ/ℓ, with the last step applied to first order, meets the moments exactly.
    change = excess.scores(frame.coef(last)) / ell
    pi = excess.weights * (1 - change) / ell
    regular = finished and abs(change).max() < 0.01 and abs(point).max(initial=0.0) < 1e4
    return frame.coef(point + last), pi / pi.sum() if regular else None, steps


def _maximise(excess: Cloud, frame: Frame, max_steps: int, goal: float) -> Minimum:
    objective, start = partial(_minus_objective, excess, frame), np.zeros(frame.rank)
    if len(excess) > 2_000 * (frame.rank + 1):
        guess = _maximise(excess.thinned(len(excess) // 16), frame, max_steps, goal=0.01).point
        start = guess if excess.scores(frame.coef(guess)).min() > -0.99 else start
    return minimise(objective, start, max_steps, goal, barrier=True)


def _minus_objective(excess: Cloud, frame: Frame, point: Array) -> Local:
    coef = frame.coef(point)

    def of_block(where: slice, rows: Array) -> tuple[float, Array, Array]:
        mu, ell = excess.weights[where], rows @ coef
        value = (mu * np.log1p(ell)).sum()
        ell += 1
        scaled = (rows if frame.is_mild else frame.project(rows)) * (
            np.sqrt(mu[:1] if excess.is_uniform else mu) / ell
        )[:, None]
        return value, weighted_sum(mu / ell, rows), scaled.T @ scaled

    values, gradients, hessians = zip(*excess.each(of_block), strict=True)
    if not np.isfinite(value := -sum(values)):
        return Local(np.inf, point, np.eye(len(point)), 0.0, False)
    gradient, hessian = -frame.project(total(gradients)), sum(hessians[1:], hessians[0])
    hessian = frame.project(frame.project(hessian).T) if frame.is_mild else hessian
    size = np.sqrt(abs(hessian.diagonal()))
    return Local(value, gradient, hessian, ROUNDING * (abs(point) @ size), (abs(gradient) <= 8 * EPS * size).all())
