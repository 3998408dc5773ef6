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
from ..numerics.floats import EPS, ROUNDING, Array, norm
from ..numerics.newton import Local, Minimum, damped_solve, minimise
from ..numerics.pair import SIGNS, Pair, soft_max
from ..numerics.symbols import SymbolPair

Weights = tuple[float, float]
SUBSAMPLE = 1 << 14
NUDGED_CELLS = 1 << 22
COOLING = 5.0


@dataclass(frozen=True)
class Balance:
    """Ask for D(ν₀‖π⁰) = η with ρ₁ = 1 or, if there is no η, for equal divergences with ρ₀ + ρ₁ = 1."""

    eta: float | None = None

    def weights(self, t: float, heat: float = 1.0) -> Weights:
        if self.eta is not None:
            return math.exp(t), heat
        return heat / (1 + math.exp(-t)), heat / (1 + math.exp(t))

    def growth(self, rhos: Weights) -> Weights:
        """d log ρ / dt."""
        return (1.0, 0.0) if self.eta is not None else (rhos[1] / sum(rhos), -rhos[0] / sum(rhos))


class Curvature(NamedTuple):
    """A tilted law's covariance, or an estimate of it."""

    exponent: Array
    mean: Array | None  # None if it came from a subsample
    covariance: Array
    anchor: Array  # the exponent at which it was last computed in full


class Tilted(NamedTuple):
    g: Array  # in the pair's conditioned coordinates; the dual point is the pair of tilts by ±g/ρ
    rhos: Weights
    steps: int
    settled: bool  # converged, with curvature enough to rule out a face
    limit: tuple[Array, Weights] | None = None  # a better primal point, at which one weight is zero
    unbounded: bool = False  # g/ρ₀ proves the exponent infinite
    shortfall: tuple[Array, Array] | None = None  # if it stopped early: the gradient, and the step that was left
    curvatures: Sequence[Curvature | None] = (None, None)  # for a warm start


class _Objective:
    """The function to minimise. On many rows, a short step only updates the covariances (BFGS)."""

    def __init__(self, clouds: tuple[Cloud, ...], penalty: Array, patient: bool) -> None:
        self.clouds, self.penalty, self.patient = clouds, penalty, patient
        self.rhos: Weights = (1.0, 1.0)
        self.goal = 0.0  # stop once a step promises less than this share of the value
        self.heat = 1.0  # stands in for the weight 1 while annealing
        self.reuse = [not patient and cloud.cells > 20_000 for cloud in clouds]
        self.kept: list[Curvature | None] = [None, None]
        self.ridged = bool(penalty.any())

    def tilt(self, side: int, exponent: Array) -> Tilt:
        cloud, kept = self.clouds[side], self.kept[side]
        if kept and (drift := exponent - kept.anchor) @ kept.covariance @ drift < 0.04:
            tilt, anchor, covariance = cloud.tilt(exponent), kept.anchor, kept.covariance
            if kept.mean is not None:
                covariance = _secant(covariance, exponent - kept.exponent, tilt.mean - kept.mean)
            tilt = Tilt(tilt.log_mgf, tilt.peak, tilt.mean, covariance)
        else:
            tilt, anchor = cloud.tilt(exponent, covariance=True), exponent
        if self.reuse[side] and tilt.covariance is not None:
            self.kept[side] = Curvature(exponent, tilt.mean, tilt.covariance, anchor)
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
        size = np.sqrt(abs(first.covariance.diagonal() + second.covariance.diagonal()) + first.mean**2 + second.mean**2)
        noise = ROUNDING * (abs(g) @ size + rho0 * abs(first.log_mgf) + rho1 * abs(second.log_mgf) + 64 * abs(value))
        separated = not self.ridged and rho0 * first.peak + rho1 * second.peak < -1 - 1e3 * noise
        done = separated or (abs(gradient) <= 32 * EPS * size).all()
        return Local(value, gradient, hessian, noise, done, (first, second))

    def is_regular(self, local: Local) -> bool:
        """Laws that agree in their moments and vary in every direction cannot be confined to a face."""
        first, second = local.extra
        if not abs(local.gradient).max(initial=0.0) < (1e-5 if self.goal else 1e-9):
            return False
        return self.ridged or np.linalg.eigvalsh(first.covariance + second.covariance).min(initial=1.0) > (
            3e-3 if self.goal else 1e-6
        )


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
    objective, longest = _Objective(clouds, pair.penalty, patient), max(clouds, key=len)
    few = max(SUBSAMPLE, 100 * pair.frame.rank, min(len(longest) // 24, 4 * SUBSAMPLE))
    if start is None and not patient and len(longest) > 4 * few:
        thinned = _Objective(tuple(cloud.thinned(few) for cloud in clouds), pair.penalty, False)
        guess = _solve(thinned, pair.log_masses, balance, False, max_steps, None)
        if guess.settled:
            start = guess._replace(curvatures=[kept and kept._replace(mean=None) for kept in guess.curvatures])
            # Each pass is dear now, and the last few only serve the dual point, which is cheaper to repair.
            if balance is None and type(longest) is Cloud and longest.cells > NUDGED_CELLS and _is_well_curved(guess):
                objective.goal = 1e-11
    return _solve(objective, pair.log_masses, balance, patient, max_steps, start)


def _is_well_curved(found: Tilted) -> bool:
    return np.linalg.eigvalsh(sum(kept.covariance for kept in found.curvatures if kept)).min(initial=1.0) > 1e-2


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
    t = 0.0 if start is None else math.log(start.rhos[0] / start.rhos[1])
    if patient and objective.ridged:
        return _anneal(objective, log_masses, balance, max_steps)
    found = _settle(objective, log_masses, balance, g, t, max_steps)
    return found._replace(curvatures=objective.kept)


def _settle(
    objective: _Objective,
    log_masses: Weights,
    balance: Balance | None,
    g: Array,
    t: float,
    max_steps: int,
    rough: bool = False,
) -> Tilted:
    if balance is not None:
        return _follow_path(objective, log_masses, balance, g, t, max_steps, rough)
    objective.rhos = objective.heat, objective.heat
    g, local, steps, _ = minimise(objective, g, max_steps, objective.goal, reach=64 * objective.heat)
    shortfall = (local.gradient, damped_solve(local.hessian, -local.gradient)) if objective.goal else None
    return Tilted(g, objective.rhos, steps, objective.is_regular(local), shortfall=shortfall)


def _anneal(objective: _Objective, log_masses: Weights, balance: Balance | None, max_steps: int) -> Tilted:
    """A weak ridge on separable laws gives scores so large that Λ is all but a maximum, and Newton's method stumbles.

    So start with weights as large as the scores, and cool them. Stopping at heat T costs about T·log n.
    """
    g = before = np.zeros(len(objective.penalty))
    objective.heat = max(float(objective(g).gradient ** 2 @ (1 / objective.penalty)), 1.0)
    t, drift, steps = math.log(objective.heat) if balance and balance.eta is not None else 0.0, 0.0, 0
    while True:
        last = objective.heat <= max(1.0, 1e-10 * g @ (objective.penalty * g))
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


class _Station:
    """The inner problem's solution at one t, and how it and the two divergences move with t."""

    def __init__(self, objective: _Objective, log_masses: Weights, balance: Balance, t: float, found: Minimum) -> None:
        self.balance, self.t, self.g, self.local = balance, t, found.point, found.local
        self.rhos = rhos = objective.rhos
        self.growth = growth = balance.growth(rhos)
        self.small = 0 if t <= 0 or balance.eta is not None else 1  # the side whose weight can vanish
        self.divergences: list[float] = []
        self.rounding: list[float] = []
        exponents, pulls = [], []
        for tilt, sign, rho, mass in zip(self.local.extra, SIGNS, rhos, log_masses, strict=True):
            exponents.append(f := sign * self.g / rho)
            pulls.append(tilt.covariance @ f)
            self.divergences.append(f @ tilt.mean - tilt.log_mgf - mass)
            self.rounding.append(ROUNDING * (abs(f) @ abs(tilt.mean) + abs(tilt.log_mgf) - mass))
        # One solve gives both the step that finishes the inner problem and dg/dt.
        right, hessian = (
            np.array([-self.local.gradient, growth[0] * pulls[0] - growth[1] * pulls[1]]),
            self.local.hessian,
        )
        self.correction, self.velocity = damped_solve(hessian, right.T, 1e-14 * hessian.diagonal().max(initial=0.0)).T
        self.shifts = [SIGNS[k] * pulls[k] @ self.correction / rhos[k] for k in (0, 1)]
        self.slopes = [pulls[k] @ (SIGNS[k] * self.velocity / rhos[k] - growth[k] * exponents[k]) for k in (0, 1)]
        self.goal = self.divergences[1] if balance.eta is None else balance.eta
        self.upper: float = max(self.divergences) if balance.eta is None else self.divergences[1]
        self.upper += 0.5 * self.g @ (objective.penalty * self.g)
        self.tolerance: float = 1e-10 * abs(self.upper) + 1e-17 + 10 * (objective.heat - 1)
        self.width = self.tolerance / (
            objective.heat if balance.eta is None else rhos[0]
        )  # of the D₀ that are good enough

    def is_balanced(self) -> bool:
        slack, most = self.goal - self.divergences[0], self.width + 2 * sum(self.rounding)
        return (-most if self.balance.eta is None else -2 * self.rounding[0]) <= slack <= most

    def is_unbounded(self, log_mass: float) -> bool:
        """Whether f = g/ρ₀ is above Λ₀(f) + η on all of π¹'s support."""
        null, alternative = self.local.extra
        excess = -alternative.peak / self.rhos[0] - null.log_mgf - log_mass - self.goal
        return self.balance.eta is not None and excess > 1e3 * self.rounding[0] + 1e-14 * self.goal

    def move(self) -> float:
        """Newton's step in t on log(D₀ / its goal), which decreases."""
        first = self.divergences[0] + self.shifts[0]
        goal, goal_slope = self.goal + self.shifts[1], self.slopes[1]
        if self.balance.eta is not None:
            goal, goal_slope = self.goal - min(self.width / 4, self.goal * 1e-9), 0.0
        if first > 0 and goal > 1e-9 * first and (slope := self.slopes[0] / first - goal_slope / goal) < 0:
            return math.log1p((goal - first) / first) / slope
        return math.inf if first > goal else -math.inf

    def predict(self, rho: float) -> Array:
        """g when the smaller weight is ρ. Towards either end of the path it is linear in that."""
        return self.g + self.correction + self.velocity * (rho / self.rhos[self.small] - 1) / self.growth[self.small]


def _follow_path(
    objective: _Objective, log_masses: Weights, balance: Balance, g: Array, t: float, max_steps: int, rough: bool
) -> Tilted:
    """Move t until the divergences balance. In the patient mode, bisection and a stride guard each move."""
    low, high, stride, steps, patient = -math.inf, math.inf, 3.0, 0, objective.patient
    here, exact = None, patient
    while True:
        objective.rhos = balance.weights(t, objective.heat)
        reach = 64 * min(*objective.rhos, objective.heat)
        if here is None or not patient:
            found = minimise(objective, g, max_steps - steps, goal=0.0 if exact else 0.02, reach=reach)
        else:
            # Where the path bends, or the Hessian is singular, the old point is the better start.
            g = min((g, here.g), key=lambda start: np.nan_to_num(objective(start).value, nan=np.inf))
            limit_steps = min(max_steps - steps, 40 if stride > 0.01 else 200)
            found = minimise(objective, g, limit_steps, reach=max(reach, norm(here.g) * abs(t - here.t)))
        steps += found.steps + 1
        if here is not None and patient and not found.finished and stride > 0.01:
            stride = abs(t - here.t) / 3  # the prediction was too far out: go back, and less far
        else:
            here, stride = (
                _Station(objective, log_masses, balance, t, found),
                min(stride * (2 if found.steps < 16 else 1), 3.0),
            )
        result, small, move = Tilted(here.g, here.rhos, steps, False), here.small, here.move()
        if not objective.ridged and here.is_unbounded(log_masses[0]):
            return result._replace(unbounded=True)
        vanishing = (move < 0) == (small == 0) and here.rhos[small] < (0.1 if rough else 1e-3) * objective.heat
        if rough and (vanishing or abs(move) < 0.2):
            return result
        if exact and here.is_balanced():
            return result._replace(settled=objective.is_regular(here.local))
        if vanishing:
            limit = patient and _limit(
                objective, log_masses, here.predict(0.0), small, here.upper - here.tolerance - 1e-15
            )
            if limit or not patient or here.rhos[small] < 1e-12:
                return result._replace(limit=limit or None)
        if (
            steps >= max_steps
            or here.t > 60 + math.log(objective.heat)
            or (not patient and here.local.done and not objective.is_regular(here.local))
        ):
            return result
        t = here.t + min(max(move, -stride), stride)
        if patient:
            low, high = (here.t, high) if move > 0 else (low, here.t)
            t = t if low < t < high else (low + high) / 2
            if high - low < 1e-14 or not math.isfinite(t):
                return result
        exact, g = patient or abs(move) < 1e-5, here.predict(balance.weights(t, objective.heat)[small])


def _limit(
    objective: _Objective, log_masses: Weights, guess: Array, side: int, enough: float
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
