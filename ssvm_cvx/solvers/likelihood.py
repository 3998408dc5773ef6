"""NEWTON for empirical likelihood: max Σ μ log(1 + λ·row), which is smooth when every row has weight."""

import numpy as np

from ..numerics.cloud import Cloud
from ..numerics.floats import EPS, ROUNDING, Array, total, weighted_sum
from ..numerics.frame import Frame
from ..numerics.newton import Local, minimise


def solve_likelihood(excess: Cloud, frame: Frame, max_steps: int) -> tuple[Array | None, int]:
    """λ in the frame's coordinates, and the steps taken. None unless the problem proves regular."""
    start = np.zeros(frame.rank)
    if len(excess) > 2_000 * (frame.rank + 1):
        guess, _ = solve_likelihood(excess.thinned(len(excess) // 16), frame, max_steps)
        start = start if guess is None else guess
    objective = _Objective(excess, frame)
    if not np.isfinite((first := objective(start)).value):  # the subsample missed a row at which ℓ is negative
        start, first = 0 * start, objective(0 * start)
    point, local, steps, _ = minimise(lambda x: first if x is start else objective(x), start, max_steps, barrier=True)
    regular = abs(local.gradient).max(initial=0.0) < 1e-12 and abs(point).max(initial=0.0) < 1e4
    return point if regular else None, steps


class _Objective:
    """Minus the objective. Close to the optimum it keeps its last Hessian, which is the dearest part of a pass."""

    def __init__(self, excess: Cloud, frame: Frame) -> None:
        self.excess, self.frame = excess, frame
        self.kept: tuple[Array, Array] | None = None

    def __call__(self, point: Array) -> Local:
        frame, coef = self.frame, self.frame.coef(point)
        fresh = self.kept is None or not (step := point - self.kept[0]) @ self.kept[1] @ step < 1e-10

        def of_block(where: slice, rows: Array) -> tuple[float, Array, Array | float]:
            mu, ell = self.excess.weights[where], rows @ coef
            value = (mu * np.log1p(ell)).sum()
            ell += 1
            gradient = weighted_sum(mu / ell, rows)
            if not fresh:
                return value, gradient, 0.0
            scaled = (rows if frame.is_mild else frame.project(rows)) * (np.sqrt(mu) / ell)[:, None]
            return value, gradient, scaled.T @ scaled

        values, gradients, hessians = zip(*self.excess.each(of_block), strict=True)
        if not np.isfinite(value := -sum(values)):
            return Local(np.inf, point, np.eye(len(point)), 0.0, False)
        if fresh:
            hessian = np.sum(hessians, axis=0)
            self.kept = point, frame.project(frame.project(hessian).T) if frame.is_mild else hessian
        assert self.kept is not None
        gradient, size = -frame.project(total(gradients)), np.sqrt(self.kept[1].diagonal())
        return Local(
            value, gradient, self.kept[1], ROUNDING * (abs(point) @ size), (abs(gradient) <= 8 * EPS * size).all()
        )
