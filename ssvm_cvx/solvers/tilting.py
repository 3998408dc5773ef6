"""NEWTON for the linear class.

For fixed weights ρ₀ and ρ₁, every linear-class quantity minimises the smooth convex function

    ρ₀Λ₀(g/ρ₀) + ρ₁Λ₁(−g/ρ₁) + ½λ‖g‖²,

whose minimiser tilts the two laws until their moments agree. The divergence is the case in which
cloud 1 is a single point. The exponent and Chernoff information also move the weights, along one
parameter t = log(ρ₀/ρ₁), until the two tilts' divergences balance.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..numerics.cloud import Cloud, Tilt
from ..numerics.floats import EPS, ROUNDING, Array
from ..numerics.newton import Local, damped_solve, minimise
from ..numerics.pair import SIGNS, Pair, soft_max
from ..numerics.symbols import SymbolPair

Weights = tuple[float, float]
SUBSAMPLE = 1 << 14


@dataclass(frozen=True)
class Balance:
    """Ask for D(ν₀‖π⁰) = η with ρ₁ = 1 or, if there is no η, for equal divergences with ρ₀ + ρ₁ = 1."""

    eta: float | None = None

    def weights(self, t: float) -> Weights:
        return (math.exp(t), 1.0) if self.eta is not None else (1 / (1 + math.exp(-t)), 1 / (1 + math.exp(t)))

    def growth(self, rhos: Weights) -> Weights:
        """d log ρ / dt."""
        return (1.0, 0.0) if self.eta is not None else (rhos[1], -rhos[0])


class Curvature(NamedTuple):
    """A tilted law's covariance, or an estimate of it."""

    exponent: Array
    mean: Array | None  # None if it came from a subsample
    covariance: Array


class Tilted(NamedTuple):
    g: Array  # in the pair's conditioned coordinates; the dual point is the pair of tilts by ±g/ρ
    rhos: Weights
    steps: int
    settled: bool  # converged, with curvature enough to rule out a face
    limit: tuple[Array, Weights] | None = None  # a better primal point, at which one weight is zero
    unbounded: bool = False  # g/ρ₀ proves the exponent infinite
    curvatures: Sequence[Curvature | None] = (None, None)  # for a warm start


class _Objective:
    """The function to minimise. On many rows, a short step only updates the covariances (BFGS)."""

    def __init__(self, clouds: tuple[Cloud, ...], penalty: Array, patient: bool) -> None:
        self.clouds, self.penalty = clouds, penalty
        self.rhos: Weights = (1.0, 1.0)
        self.reuse = [not patient and cloud.cells > 20_000 for cloud in clouds]
        self.kept: list[Curvature | None] = [None, None]
        self.ridged = bool(penalty.any())

    def tilt(self, side: int, exponent: Array) -> Tilt:
        kept = self.kept[side]
        step = exponent - kept.exponent if kept else exponent
        if not kept or not step @ kept.covariance @ step < 0.04:
            tilt = self.clouds[side].tilt(exponent, covariance=True)
        else:
            tilt = self.clouds[side].tilt(exponent)
            tilt = tilt._replace(
                covariance=kept.covariance
                if kept.mean is None
                else _secant(kept.covariance, step, tilt.mean - kept.mean)
            )
        if self.reuse[side] and tilt.covariance is not None:
            self.kept[side] = Curvature(exponent, tilt.mean, tilt.covariance)
        return tilt

    def __call__(self, g: Array) -> Local:
        rho0, rho1 = self.rhos
        first, second = self.tilt(0, g / rho0), self.tilt(1, g / -rho1)
        assert first.covariance is not None and second.covariance is not None
        value, gradient = rho0 * first.log_mgf + rho1 * second.log_mgf, first.mean - second.mean
        hessian = first.covariance / rho0 + second.covariance / rho1
        if self.ridged:
            value, gradient = value + 0.5 * g @ (self.penalty * g), gradient + self.penalty * g
            hessian.flat[:: len(g) + 1] += self.penalty
        size = np.sqrt(first.covariance.diagonal() + second.covariance.diagonal()) + abs(first.mean) + abs(second.mean)
        noise = ROUNDING * (abs(g) @ size + rho0 * abs(first.log_mgf) + rho1 * abs(second.log_mgf) + 64 * abs(value))
        separated = not self.ridged and rho0 * first.peak + rho1 * second.peak < -1 - 1e3 * noise
        done = separated or (abs(gradient) <= 8 * EPS * size).all()
        return Local(value, gradient, hessian, noise, done, (first, second))

    def is_regular(self, local: Local) -> bool:
        """Laws that agree in their moments and vary in every direction cannot be confined to a face."""
        first, second = local.extra
        if not abs(local.gradient).max(initial=0.0) < 1e-9:
            return False
        return self.ridged or np.linalg.eigvalsh(first.covariance + second.covariance).min(initial=1.0) > 1e-6


def _secant(covariance: Array, step: Array, change: Array) -> Array:
    """The nearest covariance that explains how the mean changed over a step, unless the change is mostly rounding."""
    expected = covariance @ step
    if not step @ change > 0.25 * (step @ expected) > 1e-22:
        return covariance
    return covariance + np.outer(change, change / (step @ change)) - np.outer(expected, expected / (step @ expected))


def solve_tilts(
    pair: Pair, balance: Balance | None, *, patient: bool, max_steps: int, start: Tilted | None = None
) -> Tilted:
    """Solve on a pair. The quick mode is for regular problems, and says if it did not settle."""
    if isinstance(pair, SymbolPair):
        return _solve_symbols(pair, balance, max_steps)
    clouds = pair.conditioned
    if start is None and not patient and max(map(len, clouds)) > 4 * max(SUBSAMPLE, 100 * pair.frame.rank):
        few = tuple(cloud.thinned(max(SUBSAMPLE, 100 * pair.frame.rank)) for cloud in clouds)
        guess = _solve(_Objective(few, pair.penalty, False), pair.log_masses, balance, False, max_steps, None)
        if guess.settled:
            start = guess._replace(curvatures=[kept and kept._replace(mean=None) for kept in guess.curvatures])
    return _solve(_Objective(clouds, pair.penalty, patient), pair.log_masses, balance, patient, max_steps, start)


def _solve_symbols(pair: SymbolPair, balance: Balance | None, max_steps: int) -> Tilted:
    """With every function allowed, the log-likelihood ratio is the only feature that matters."""
    ratio = pair.log_ratio
    if balance is None:
        return Tilted(ratio, (1.0, 1.0), 0, pair.face is None)
    line = Pair([Cloud(cloud.scores(ratio)[:, None], cloud.weights) for cloud in pair.given])
    line.log_masses = pair.log_masses
    found = solve_tilts(line, balance, patient=True, max_steps=max_steps)
    limit = found.limit and (line.frame.coef(found.limit[0]) * ratio, found.limit[1])
    return found._replace(g=line.frame.coef(found.g) * ratio, limit=limit, settled=pair.face is None)


def _solve(
    objective: _Objective,
    log_masses: Weights,
    balance: Balance | None,
    patient: bool,
    max_steps: int,
    start: Tilted | None,
) -> Tilted:
    g = np.zeros(len(objective.penalty)) if start is None else start.g
    if not patient:
        max_steps, objective.kept = min(max_steps, 40), list(start.curvatures) if start else [None, None]
    if balance is None:
        g, local, steps, _ = minimise(objective, g, max_steps)
        found = Tilted(g, (1.0, 1.0), steps, objective.is_regular(local))
    else:
        t = 0.0 if start is None else math.log(start.rhos[0] / start.rhos[1])
        found = _follow_path(objective, log_masses, balance, g, t, patient, max_steps)
    return found._replace(curvatures=objective.kept)


def _follow_path(
    objective: _Objective, log_masses: Weights, balance: Balance, g: Array, t: float, patient: bool, max_steps: int
) -> Tilted:
    """Newton's method in t on log(D₀ / its goal), which decreases. Bisection guards it when `patient`."""
    low, high, steps, exact = -math.inf, math.inf, 0, patient
    while True:
        rhos = objective.rhos = balance.weights(t)
        g, local, taken, _ = minimise(objective, g, max_steps - steps, goal=0.0 if exact else 0.02)
        steps += taken + 1
        tilts, growth = local.extra, balance.growth(rhos)
        exponents = [sign * g / rho for sign, rho in zip(SIGNS, rhos, strict=True)]
        pulls = [tilt.covariance @ f for tilt, f in zip(tilts, exponents, strict=True)]
        divergences = [
            f @ tilt.mean - tilt.log_mgf - mass for f, tilt, mass in zip(exponents, tilts, log_masses, strict=True)
        ]
        rounding = [
            ROUNDING * (abs(f) @ abs(tilt.mean) + abs(tilt.log_mgf) - mass)
            for f, tilt, mass in zip(exponents, tilts, log_masses, strict=True)
        ]
        first, goal = divergences[0], divergences[1] if balance.eta is None else balance.eta
        upper = (max(divergences) if balance.eta is None else divergences[1]) + 0.5 * g @ (objective.penalty * g)
        here = Tilted(g, rhos, steps, False)

        if balance.eta is not None and not objective.ridged:
            if -tilts[1].peak / rhos[0] - tilts[0].log_mgf - log_masses[0] > goal + 1e3 * rounding[0] + 1e-14 * goal:
                return here._replace(unbounded=True)
        # One solve gives both the step that finishes the inner problem and dg/dt.
        right = np.column_stack([-local.gradient, growth[0] * pulls[0] - growth[1] * pulls[1]])
        correction, velocity = damped_solve(local.hessian, right, 1e-14 * local.hessian.diagonal().max(initial=0.0)).T
        small = 0 if t <= 0 or balance.eta is not None else 1
        tolerance = 1e-11 * abs(upper) + 1e-17
        width = tolerance / (rhos[0] if balance.eta is not None else 1.0)
        if exact and -2 * rounding[0] - (
            width + 2 * rounding[1] if balance.eta is None else 0.0
        ) <= goal - first <= width + 2 * sum(rounding):
            return here._replace(settled=objective.is_regular(local))
        if rhos[small] < 1e-3 and (first < goal) == (small == 0):
            if not patient:
                return here
            limit = _limit(
                objective, log_masses, balance, g - velocity / growth[small], small, upper - 10 * tolerance - 1e-15
            )
            if limit or rhos[small] < 1e-12:
                return here._replace(limit=limit)
        if steps >= max_steps or t > 60 or (not patient and local.done and not objective.is_regular(local)):
            return here

        shifts = [sign * pull @ correction / rho for sign, pull, rho in zip(SIGNS, pulls, rhos, strict=True)]
        slopes = [pulls[k] @ (SIGNS[k] * velocity / rhos[k] - growth[k] * exponents[k]) for k in (0, 1)]
        first += shifts[0]
        goal, goal_slope = (
            (goal + shifts[1], slopes[1]) if balance.eta is None else (goal - min(width / 2, goal * 1e-9), 0.0)
        )
        move = 3.0 if first > goal else -3.0
        if first > 0 and goal > 0 and (slope := slopes[0] / first - goal_slope / goal) < 0:
            move = min(max(math.log1p((goal - first) / first) / slope if goal > 1e-9 * first else 3.0, -3.0), 3.0)
        if patient:
            low, high = (t, high) if move > 0 else (low, t)
            if not low < t + move < high:
                move = (low + high) / 2 - t
            if high - low < 1e-14 or not math.isfinite(move):
                return here
        exact = patient or abs(move) < 1e-5
        t += move
        g = g + correction + velocity * (balance.weights(t)[small] / rhos[small] - 1) / growth[small]


def _limit(
    objective: _Objective, log_masses: Weights, balance: Balance, guess: Array, side: int, enough: float
) -> tuple[Array, Weights] | None:
    """A primal point with no weight on one side, where Λ becomes a maximum, if it achieves `enough`."""
    other = 1 - side
    for g in (0 * guess, guess):
        cloud = objective.clouds[side]
        coef = SIGNS[side] * (g if cloud.frame is None else cloud.frame.coef(g))
        value = -soft_max(replace(cloud, frame=None), coef, 0.0)[0] - 0.5 * g @ (objective.penalty * g)
        if value - objective.clouds[other].tilt(SIGNS[other] * g).log_mgf - log_masses[other] >= enough:
            return g, (float(side), float(other))
    return None
