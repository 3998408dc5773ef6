"""Moving the weights along t = log(ρ₀/ρ₁) until the two tilts' divergences balance."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..numerics.floats import MOST_RESERVED, ROUNDING, Array, norm
from ..numerics.newton import Minimum, damped_solve, minimise
from ..numerics.pair import SIGNS
from ..numerics.rounding import soft_max
from ..numerics.tolerances import DIAGONAL_SHIFT, NARROWEST, TINY
from .tilt_objective import Objective, Tilted, Weights

STRIDE, LAST_T = 3.0, 60.0  # the longest move of t, and where ρ₀ is as good as infinite
REACH = 64.0  # the longest first step of an exponent g/ρ
ARRIVED = 1e-5  # after a move of t this short, the next point is worth finding exactly
CLOSE = 0.1  # relative: after a step this short, the next starts from its prediction
ON_TRUST = 3e-3  # of the precision: if a step would leave less than this to do, no pass need confirm it
WIDEST = 1e3  # of the precision: the duality gap that leaving some of η spare may open
STALLED = 1e-12  # a move of t that is only rounding, if it is no shorter than the last
FALLING = 0.3  # a ρ₀ below which its limit can be foreseen
VANISHING, VANISHED = 1e-3, 1e-12  # a weight that may be on its way to 0, and one that has got there


@dataclass(frozen=True)
class Balance:
    """Ask for D(ν₀‖π⁰) = η with ρ₁ = 1 or, if there is no η, for equal divergences with ρ₀ + ρ₁ = 1."""

    eta: float | None = None
    spare: float = 0.0  # what of η to leave for the certificate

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
            pulls.append(tilt.covariance.dot(f))
            self.divergences.append(f.dot(tilt.mean) - tilt.log_mgf - mass)
            self.rounding.append(ROUNDING * (abs(f).dot(abs(tilt.mean)) + abs(tilt.log_mgf) - mass))
        # One solve gives both the step that finishes the inner problem and dg/dt.
        hessian = self.local.hessian
        right = np.array([-self.local.gradient, growth[0] * pulls[0] - growth[1] * pulls[1]])
        self.correction, self.velocity = damped_solve(
            hessian, right.T, DIAGONAL_SHIFT * hessian.diagonal().max(initial=0.0)
        ).T
        self.shifts = [SIGNS[k] * pulls[k].dot(self.correction) / rhos[k] for k in (0, 1)]
        self.slopes = [
            SIGNS[k] * pulls[k].dot(self.velocity) / rhos[k] - growth[k] * pulls[k].dot(exponents[k]) for k in (0, 1)
        ]
        self.upper: float = max(self.divergences) if balance.eta is None else self.divergences[1]
        self.upper += 0.5 * self.g.dot(objective.penalty * self.g)
        self.tolerance: float = objective.precision * abs(self.upper) + 1e-17 + 10 * (objective.heat - 1)
        # The D₀ that are good enough span this much.
        self.width: float = self.tolerance / (objective.heat if balance.eta is None else rhos[0])
        self.spare = min(balance.spare, WIDEST * self.width)
        self.goal: float = self.divergences[1] if balance.eta is None else balance.eta - self.spare

    def is_balanced(self) -> bool:
        slack, most = self.goal - self.divergences[0], self.width + 2 * sum(self.rounding)
        return (-most if self.balance.eta is None else self.reserve / 4 - 2 * self.rounding[0]) <= slack <= most

    @property
    def reserve(self) -> float:
        """The part of η to leave unspent, so that ν₀ stays feasible when its moments are made exact."""
        return min(self.width / 4, self.goal * MOST_RESERVED)

    def is_unbounded(self, log_mass: float) -> bool:
        """Whether f = g/ρ₀ is above Λ₀(f) + η on all of π¹'s support."""
        null, alternative = self.local.extra
        excess = -alternative.peak / self.rhos[0] - null.log_mgf - log_mass - self.goal - self.spare
        return self.balance.eta is not None and excess > 1e3 * self.rounding[0] + 1e-14 * self.goal

    def is_free(self) -> bool:
        """Whether η seems to pay for ν₀ to match π¹ itself, so that g and ρ₀ fall to zero together."""
        if self.balance.eta is None or self.rhos[0] > FALLING * self.rhos[1]:
            return False
        at_zero = self.divergences[0] + self.shifts[0] - self.slopes[0]
        return at_zero + abs(self.slopes[0]) / 2 < self.goal and norm(self.predict(0.0)) < FALLING * norm(self.g)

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


def first_guess(objective: Objective, eta: float, g: Array) -> tuple[Array, float]:
    """From g = 0: the g and t of the exponent if both laws were Gaussian, with t kept near 0 in case they are not."""
    local = objective(g)
    step = damped_solve(local.hessian, -local.gradient, norm(local.gradient) / REACH)
    first, second = (step.dot(tilt.covariance).dot(step) for tilt in local.extra)
    if not (eta > 0 and first > 0 and second > 0) or objective.ridged:
        return g, 0.0
    rho = min(max(((first + second) * math.sqrt(first / (2 * eta)) - first) / second, FALLING), 1 / FALLING)
    t, guess = math.log(rho), step * ((first + second) / (first / rho + second))
    objective.rhos = Balance(eta).weights(t)
    return (guess, t) if objective(guess).value < 0 else (g, 0.0)


def follow_path(
    objective: Objective, log_masses: Weights, balance: Balance, g: Array, t: float, max_steps: int
) -> Tilted:
    """Move t until the divergences balance, and give up at the first sign that the problem is not regular.

    Near the end g and t move together, one pass a step. Only if those steps stop shrinking is g found exactly.
    """
    steps, exact, last, moved = 0, False, math.inf, math.inf
    while True:
        reach, inner_steps = _weigh(objective, balance, t), max_steps - steps if exact or last > CLOSE else 0
        found = minimise(objective, g, inner_steps, goal=0.0 if exact else 0.02, reach=reach)
        steps += found.steps + 1
        here = _Station(objective, log_masses, balance, t, found)
        result, move = Tilted(here.g, here.rhos, steps, False), here.move()
        if not objective.ridged and here.is_unbounded(log_masses[0]):
            return result._replace(unbounded=True)
        if exact and (here.is_balanced() or moved / 2 < abs(move) < STALLED):
            return result._replace(settled=objective.is_regular(here.local))
        if steps < max_steps and here.is_free():
            result = _at_zero(objective, log_masses, here, max_steps - steps)
            return result._replace(steps=steps + result.steps)
        is_stuck = here.local.done and not objective.is_regular(here.local)
        if is_stuck or _vanishes(here, move, VANISHING * objective.heat) or steps >= max_steps or t > LAST_T:
            return result
        t += min(max(move, -STRIDE), STRIDE)
        g = here.predict((rhos := balance.weights(t, objective.heat))[here.small])
        length = abs(move) + norm(g - here.g) / (norm(g) + TINY)
        if 10 * length < last < CLOSE and not found.steps and length**2 / last < ON_TRUST * objective.precision:
            level = here.local._replace(gradient=here.local.gradient * (length / last))
            return Tilted(g, rhos, steps, True) if objective.is_regular(level) else result
        exact, last, moved = abs(move) < ARRIVED and not 2 * length < last, length, abs(move)


def _at_zero(objective: Objective, log_masses: Weights, near: _Station, max_steps: int) -> Tilted:
    """The end of the path, where ν₁ is π¹. The exponent is 0 if the ν₀ that matches it is within η."""
    t = math.log(VANISHED)
    reach, start = _weigh(objective, near.balance, t), near.g * (VANISHED / near.rhos[0])
    found = minimise(objective, start, max_steps, reach=reach, arrival=objective.precision / 10, order=1)
    here = _Station(objective, log_masses, near.balance, t, found._replace(local=objective(found.point)))
    settled = here.divergences[0] < here.goal and objective.is_regular(here.local)
    return Tilted(here.g, here.rhos, found.steps + 1, settled, (0 * here.g, (0.0, 1.0)) if settled else None)


def search_path(
    objective: Objective, log_masses: Weights, balance: Balance, g: Array, t: float, max_steps: int, rough: bool
) -> Tilted:
    """The same for any problem: bisection and a stride guard each move. A `rough` answer only serves as a start."""
    low, high, stride, steps = -math.inf, math.inf, STRIDE, 0
    here: _Station | None = None
    while True:
        reach = _weigh(objective, balance, t)
        if here is None:
            found = minimise(objective, g, max_steps - steps, reach=reach)
        else:
            # Where the path bends, or the Hessian is singular, the old point is the better start.
            g = min((g, here.g), key=lambda start: np.nan_to_num(objective(start).value, nan=np.inf))
            limit_steps = min(max_steps - steps, 40 if stride > 0.01 else 200)
            found = minimise(objective, g, limit_steps, reach=max(reach, norm(here.g) * abs(t - here.t)))
        steps += found.steps + 1
        if here is not None and not found.finished and stride > 0.01:
            stride = abs(t - here.t) / 3  # the prediction was too far out: go back, and less far
        else:
            here = _Station(objective, log_masses, balance, t, found)
            stride = min(stride * (2 if found.steps < 16 else 1), STRIDE)
        result, small, move = Tilted(here.g, here.rhos, steps, False), here.small, here.move()
        if not objective.ridged and here.is_unbounded(log_masses[0]):
            return result._replace(unbounded=True)
        vanishing = _vanishes(here, move, (0.1 if rough else VANISHING) * objective.heat)
        if rough and (vanishing or abs(move) < 0.2):
            return result
        if here.is_balanced():
            return result._replace(settled=objective.is_regular(here.local))
        if vanishing:
            enough = here.upper * (1 - 1e-12) - here.tolerance - 1e-15
            limit = _limit(objective, log_masses, here.predict(0.0), small, enough)
            if limit or here.rhos[small] < VANISHED:
                return result._replace(limit=limit)
        if steps >= max_steps or here.t > LAST_T + math.log(objective.heat):
            return result
        low, high = (here.t, high) if move > 0 else (low, here.t)
        t = here.t + min(max(move, -stride), stride)
        t = t if low < t < high else (low + high) / 2
        if high - low < NARROWEST or not math.isfinite(t):
            return result
        g = here.predict(balance.weights(t, objective.heat)[small])


def _weigh(objective: Objective, balance: Balance, t: float) -> float:
    """Give the objective the weights at t. Returns how far a first step may go."""
    objective.rhos = balance.weights(t, objective.heat)
    return REACH * min(*objective.rhos, objective.heat)


def _vanishes(here: _Station, move: float, below: float) -> bool:
    return (move < 0) == (here.small == 0) and here.rhos[here.small] < below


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
