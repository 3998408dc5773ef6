"""NEWTON for the divergence from a class, max Σ μ log ℓ over ℓ = 1 + λ·row, in a few passes over μ's points.

Where μ has no mass, ℓ ≥ 0 is a wall. Few walls matter, and each step is the best that they allow.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..numerics.blocks import gram
from ..numerics.cloud import Cloud
from ..numerics.conditioned import Conditioned
from ..numerics.coordinates import Frame
from ..numerics.exchange import lowest
from ..numerics.floats import NEGLIGIBLE, Array
from ..numerics.interior import ACCURACY, quadratic_program
from ..numerics.newton import damped_solve
from ..numerics.progress import tick

GOAL = 2e-8  # of the value: a generous bound on the gap that the last step may leave, where a pass is costly
FINE = 1e-14  # the same, where it is cheap
SMOOTH = 0.3  # a step that changes no ℓ by more than this share of itself is as good as its quadratic model
NEARBY = 1e-3  # the mean square of a change in ℓ, over which its log is so nearly quadratic that one step will do
RUNAWAY = 1e4  # in conditioned coordinates: multipliers that are on their way to a face
FAINT = 1e-10  # of the largest curvature: it bounds a step that the walls at hand do not
MOST_ROUNDS = 30


class Fitted(NamedTuple):
    multipliers: Array  # λ, in the user's units
    pi: Array | None  # at μ's points. None unless the problem proves regular
    at_walls: tuple[Array, Array]  # some of the walls, and the mass that π adds there
    steps: int


def solve_likelihood(excess: Cloud, frame: Frame, walls: Conditioned | None, max_steps: int, tol: float) -> Fitted:
    """`excess` has μ's points and masses. `walls` are all the class's rows, if those are more."""
    rows, stepper, mu = _Rows(excess, frame), _Stepper(walls), excess.weights
    point, hessian, pi, goal = np.zeros(frame.rank), None, None, FINE
    ell, change, steps = np.ones(len(mu)), np.empty(len(mu)), 0
    if len(excess) > 2_000 * (frame.rank + 1):
        guess, hessian = _guess(rows, rows.slopes(ell, None, with_hessian=False)[0], stepper, max_steps)
        share = 0.9 / max(0.9, -rows.times(guess, change).min())
        point, goal = share * guess, min(GOAL, tol / 30)
        ell += change if share == 1 else share * change
        hessian = hessian if share == 1 and guess @ hessian @ guess > NEARBY else None
    while (steps := steps + 1) <= max_steps:
        tick()
        is_exact = hessian is None and pi is None
        gradient, found = rows.slopes(ell, pi, with_hessian=hessian is None)
        step = stepper(point, gradient, hessian := found if hessian is None else hessian)
        if not abs(point + step).max(initial=0.0) < RUNAWAY:
            break
        np.divide(rows.times(step, change), ell, out=change)
        fall, size = -float(change.min()), min(float((point + step) @ hessian @ (point + step)), 0.01)
        reach = max(fall, change.max())
        # π = μ/ℓ, with the step applied to first order, meets the moments exactly. The gap is then about μ(change⁴).
        if is_exact and reach < SMOOTH and reach**2 * (step @ hessian @ step) <= goal * size + NEGLIGIBLE**2:
            pi = np.subtract(1.0, change, out=change)
            pi /= ell
            return Fitted(frame.coef(point + step), np.multiply(pi, mu, out=pi), stepper.masses, steps)
        length = 0.9 / max(0.9, fall)
        if reach < SMOOTH:
            pi = None
        else:  # after a rough step μ/ℓ overshoots π, which is then the better guide to the curvature
            pi = mu / ell if pi is None else pi
            pi = np.maximum(pi + length * (mu / ell - pi * (1 + change)), pi / 10)
            change *= length
        ell += np.multiply(change, ell, out=change)
        point, hessian = point + length * step, None
    return Fitted(frame.coef(point), None, stepper.masses, min(steps, max_steps))


def _guess(rows: _Rows, mean: Array, stepper: _Stepper, max_steps: int) -> tuple[Array, Array]:
    """The answer, and its Hessian, for a subsample whose gradient is shifted to be right at the origin."""
    few = _Rows(rows.excess.thinned(len(rows.excess) // 16), rows.frame)
    point, ell = np.zeros(len(mean)), np.ones(len(few.excess))
    gradient, hessian = few.slopes(ell, None)
    shift = mean - gradient
    for _ in range(min(max_steps, 4)):
        if not abs(step := stepper(point, gradient + shift, hessian)).max(initial=0.0) < RUNAWAY:
            break
        change = few.times(step, np.empty(len(ell)))
        length = 0.5 / max(0.5, -(change / ell).min())
        point, ell = point + length * step, ell + length * change
        if length < 1 or step @ hessian @ step < NEARBY:
            break
        gradient, hessian = few.slopes(ell, None)
    return point, hessian


class _Rows:
    """μ's conditioned rows. Where no digits are at stake, a pass reads them as given, and centres its result."""

    def __init__(self, excess: Cloud, frame: Frame) -> None:
        self.excess, self.frame, self.cloud, self.origin = excess, frame, excess, np.zeros(len(frame.centre))
        if frame.is_mild and excess.origin is not None and (abs(excess.origin) < 8 * frame.scale).all():
            self.cloud, self.origin = replace(excess, origin=None), excess.origin

    def times(self, y: Array, out: Array) -> Array:
        coef = self.frame.coef(y)
        self.cloud.each(lambda where, rows: np.matmul(rows, coef, out=out[where]), only_reads=True)
        return np.add(out, self.origin @ coef, out=out)

    def slopes(self, ell: Array, pi: Array | None, with_hessian: bool = True) -> tuple[Array, Array]:
        """The gradient, Σ μ·row/ℓ, and the Hessian, Σ π·row·rowᵀ/ℓ, in which π is μ/ℓ unless it is given."""
        frame, origin, gradients, hessians = self.frame, self.origin, list[Array](), list[Array]()

        def of_block(where: slice, rows: Array) -> None:
            rows, ratio = rows if frame.is_mild else frame.project(rows), self.cloud.weights[where] / ell[where]
            gradients.append(ratio @ rows + (ratio.sum() * origin if frame.is_mild else 0.0))
            if not with_hessian:
                return
            curvature = np.divide(ratio if pi is None else pi[where], ell[where], out=ratio)
            if rows.shape[1] < 12:  # NumPy is quicker along the columns, and a symmetric product saves nothing
                hessian = np.multiply(rows.T, curvature, order="C") @ rows
            else:
                hessian = gram(rows, curvature)
            if self.cloud is not self.excess:
                cross = origin[:, None] * (curvature @ rows + curvature.sum() / 2 * origin)
                hessian += cross + cross.T
            hessians[:] = [sum(hessians, hessian)]

        self.cloud.each(of_block, only_reads=not with_hessian)
        gradient, hessian = sum(gradients[1:], gradients[0]), hessians[0] if hessians else np.zeros((0, 0))
        if not frame.is_mild:
            return gradient, hessian
        return frame.project(gradient), frame.project(frame.project(hessian).T) if hessians else hessian


class _Stepper:
    """Newton's step, within the walls. It lists those that it has met."""

    def __init__(self, walls: Conditioned | None) -> None:
        self.walls, self.listed = walls, np.zeros(0, int) if walls is None else np.arange(walls.size, len(walls))
        self.masses = self.listed[:0], np.zeros(0)

    def __call__(self, point: Array, gradient: Array, hessian: Array) -> Array:
        if (walls := self.walls) is None:
            return damped_solve(hessian, gradient)
        curvatures, axes = np.linalg.eigh(hessian)
        curvatures = np.maximum(curvatures, FAINT * curvatures.max(initial=FAINT))
        for _ in range(MOST_ROUNDS):
            turned, rows = gradient @ axes / curvatures, walls[self.listed]
            if len(rows):
                offsets, start = rows @ point + (self.listed < walls.size), np.full(len(rows), 1 / len(rows))
                turned, masses, _ = quadratic_program(
                    rows @ axes, offsets, start, curvature=curvatures, cost=-gradient @ axes, least_size=1e-3
                )
                self.masses = self.listed, masses
            excess = walls.roughly_times(point + (step := axes @ turned))[: walls.size]
            failing = np.setdiff1d(np.flatnonzero(excess < -1 - ACCURACY), self.listed)
            if not len(failing):
                return step
            self.listed = np.union1d(self.listed, failing[lowest(excess[failing], 50 + 2 * len(point))])
        return np.full(len(point), np.nan)
