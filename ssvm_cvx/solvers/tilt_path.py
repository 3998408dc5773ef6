"""Moving the weights along t = log(ρ₀/ρ₁) until the two tilts' divergences balance."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..numerics.floats import ROUNDING, Array, norm
from ..numerics.newton import Minimum, damped_solve, minimise
from ..numerics.pair import SIGNS
from ..numerics.rounding import soft_max
from .tilt_objective import Objective, Tilted, Weights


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


class _Station:
    """The inner problem's solution at one t, and how it and the two divergences move with t."""

    def __init__(self, objective: Objective, log_masses: Weights, balance: Balance, t: float, found: Minimum) -> None:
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
        hessian = self.local.hessian
        right = np.array([-self.local.gradient, growth[0] * pulls[0] - growth[1] * pulls[1]])
        self.correction, self.velocity = damped_solve(hessian, right.T, 1e-14 * hessian.diagonal().max(initial=0.0)).T
        self.shifts = [SIGNS[k] * pulls[k] @ self.correction / rhos[k] for k in (0, 1)]
        self.slopes = [pulls[k] @ (SIGNS[k] * self.velocity / rhos[k] - growth[k] * exponents[k]) for k in (0, 1)]
        self.goal: float = self.divergences[1] if balance.eta is None else balance.eta
        self.upper: float = max(self.divergences) if balance.eta is None else self.divergences[1]
        self.upper += 0.5 * self.g @ (objective.penalty * self.g)
        self.tolerance: float = objective.precision * abs(self.upper) + 1e-17 + 10 * (objective.heat - 1)
        # The D₀ that are good enough span this much.
        self.width: float = self.tolerance / (objective.heat if balance.eta is None else rhos[0])

    def is_balanced(self) -> bool:
        slack, most = self.goal - self.divergences[0], self.width + 2 * sum(self.rounding)
        return (-most if self.balance.eta is None else self.reserve / 4 - 2 * self.rounding[0]) <= slack <= most

    @property
    def reserve(self) -> float:
        """The part of η to leave unspent, so that ν₀ stays feasible when its moments are made exact."""
        return min(self.width / 4, self.goal * 1e-7)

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
            goal, goal_slope = self.goal - self.reserve, 0.0
        if first > 0 and goal > 1e-9 * first and (slope := self.slopes[0] / first - goal_slope / goal) < 0:
            return math.log1p((goal - first) / first) / slope
        return math.inf if first > goal else -math.inf

    def predict(self, rho: float) -> Array:
        """g when the smaller weight is ρ. Towards either end of the path it is linear in that."""
        return self.g + self.correction + self.velocity * (rho / self.rhos[self.small] - 1) / self.growth[self.small]


def follow_path(
    objective: Objective, log_masses: Weights, balance: Balance, g: Array, t: float, max_steps: int, rough: bool
) -> Tilted:
    """Move t until the divergences balance. In the patient mode, bisection and a stride guard each move."""
    low, high, stride, steps, patient = -math.inf, math.inf, 3.0, 0, objective.patient
    here: _Station | None = None
    exact = patient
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
            here = _Station(objective, log_masses, balance, t, found)
            stride = min(stride * (2 if found.steps < 16 else 1), 3.0)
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
                objective, log_masses, here.predict(0.0), small, here.upper * (1 - 1e-12) - here.tolerance - 1e-15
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
    objective: Objective, log_masses: Weights, guess: Array, side: int, enough: float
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
