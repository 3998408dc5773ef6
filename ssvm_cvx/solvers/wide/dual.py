"""The dual of the ridged programs, as a function of the weights on the rows.

For fixed ρ it is Σ ρₖD(νₖ‖πₖ) + ½λ‖g‖², where λg = ν₁(ψ) − ν₀(ψ). A vector over the rows lists those of the sides that
can be tilted, one side after the other.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...numerics.floats import Array, log_mgf, reserve
from ...numerics.pair import SIGNS
from ...numerics.products import Products
from ...numerics.progress import tick
from ...numerics.tolerances import LEAST_GAP
from ..tilt_objective import Weights
from ..tilt_path import Balance

LEAST_LOG_RATIO = -200.0  # a row this far below its own weight no longer counts, and can still come back
LEAST_WEIGHT = 1e-290
MOST_SPARE = 1e-3  # of η
LAST_T = 300.0
STRIDE, NEARLY = 2.0, 0.003  # the longest move of t, and one that is only a touch


class Point(NamedTuple):
    t: float  # log ρ₀/ρ₁
    u: Array  # log ν/π
    nu: Array
    divergences: list[float]
    g: Array  # the one that ν gives


class Answer(NamedTuple):
    g: Array  # with `rhos`, the primal point
    rhos: Weights
    lower: float
    point: Point
    upper: float  # infinite if the dual point overspends η
    steps: int = 0

    @property
    def gap(self) -> float:
        return self.upper - self.lower

    def is_within(self, goal: float) -> bool:
        return self.gap <= goal * max(self.lower, 0.0) + LEAST_GAP

    def merged(self, later: Answer) -> Answer:
        """The better point of each form."""
        primal, dual = later if later.lower >= self.lower else self, later if later.upper <= self.upper else self
        return primal._replace(point=dual.point, upper=dual.upper)


class Dual:
    def __init__(self, sides: Sequence[Products], ridge: float, fixed: int | None, eta: float | None) -> None:
        free = [k for k in (0, 1) if k != fixed]
        self.ridge, self.eta, self.balance = ridge, eta, Balance(eta) if fixed is None else None
        self.sides, self.signs = [sides[k] for k in free], [SIGNS[k] for k in free]
        self.parts = [slice(len(self.sides[0])), slice(len(self.sides[0]), None)][: len(free)]
        self.pi = np.concatenate([side.weights for side in self.sides])
        self.log_pi = np.log(self.pi)
        self.width, self.entries, self.passes = sides[0].rows.shape[1], sum(s.rows.size for s in self.sides), 0
        self.offset = np.zeros(self.width) if fixed is None else -SIGNS[fixed] * sides[fixed].own_moments[0]

    def weights(self, t: float) -> Weights:
        return self.balance.weights(min(max(t, -LAST_T), LAST_T)) if self.balance else (1.0, 1.0)

    def lighter(self, t: float) -> int:
        """The side whose weight can vanish."""
        return 0 if self.eta or t < 0 else 1

    def by_row(self, values: Array | Sequence[float]) -> Array:
        return np.repeat(values[: len(self.sides)], list(map(len, self.sides)))

    def scores(self, g: Array) -> Array:
        """g on side 0, and −g on side 1."""
        tick()
        self.passes += 1
        return np.concatenate([sign * (side.rows @ g) for side, sign in zip(self.sides, self.signs, strict=True)])

    def pull(self, x: Array) -> Array:
        """The transpose of `scores`."""
        first, *others = (s.columns @ (k * x[p]) for s, k, p in zip(self.sides, self.signs, self.parts, strict=True))
        return sum(others, first)

    def squares(self, x: Array) -> Array:
        """Each column's weighted sum of squares."""
        return np.sum([x[part] @ side.squares for side, part in zip(self.sides, self.parts, strict=True)], axis=0)

    def tilts(self, u: Array) -> tuple[Array, Array, list[float]]:
        """The laws proportional to π·eᵘ: their log ratios, their weights and their divergences."""
        u, nu = u.copy(), np.empty(len(u))
        for part in self.parts:
            total, nu[part] = log_mgf(u[part], self.pi[part], self.log_pi[part])
            u[part] -= total
        return u, nu, [float(nu[part] @ u[part]) for part in self.parts]

    def tilted(self, t: float, u: Array, spare: float | None = None) -> tuple[float, Array, Array, list[float]]:
        """With `spare`, a nearly balanced pair of tilts is then balanced, by changing the weights and not ρu."""
        u, nu, divergences = self.tilts(u)
        if self.balance and spare is not None:
            slopes = -self.variances(nu, u) * self.balance.growth(self.weights(t))
            if abs(move := self.move(t, divergences, slopes, spare)) < NEARLY:
                u, nu, divergences = self.tilts(u * self.by_row(np.divide(self.weights(t), self.weights(t + move))))
                t += move
        return t, u, nu, divergences

    def point(self, t: float, u: Array, spare: float | None = None) -> Point:
        return self.pulled(*self.tilted(t, u, spare))

    def pulled(self, t: float, u: Array, nu: Array, divergences: list[float]) -> Point:
        if u.min() < LEAST_LOG_RATIO:
            u, nu = np.maximum(u, LEAST_LOG_RATIO), np.maximum(nu, self.pi * math.exp(LEAST_LOG_RATIO))
        return Point(t, u, np.maximum(nu, LEAST_WEIGHT), divergences, (self.offset - self.pull(nu)) / self.ridge)

    def objective(self, at: Point, t: float) -> float:
        return float(np.dot(self.weights(t)[: len(self.sides)], at.divergences) + self.ridge / 2 * (at.g @ at.g))

    def upper(self, at: Point) -> float:
        return self.ridge / 2 * float(at.g @ at.g) + (at.divergences[1] if self.eta else max(at.divergences))

    def is_feasible(self, at: Point) -> bool:
        return not self.eta or at.divergences[0] <= self.eta - reserve(self.eta)

    def dots(self, x: Array, y: Array) -> Array:
        return np.array([x[part] @ y[part] for part in self.parts])

    def centred(self, x: Array, nu: Array) -> Array:
        return x - self.by_row(self.dots(nu, x))

    def variances(self, nu: Array, x: Array) -> Array:
        return self.dots(nu, self.centred(x, nu) ** 2)

    def move(self, t: float, divergences: Array | list[float], slopes: Array, spare: float) -> float:
        """Newton's step in t on log(D₀ / its goal), which decreases. Leaving a little of η may cost `spare`."""
        (first, goal), goal_slope = divergences, slopes[1]
        if eta := self.eta:
            goal, goal_slope = eta - max(min(spare / self.weights(t)[0], MOST_SPARE * eta), 2 * reserve(eta)), 0.0
        if first > 0 and goal > 0 and (rate := slopes[0] / first - goal_slope / goal) < 0:
            return min(max(float(np.log(goal / first)) / rate, -STRIDE), STRIDE)
        return STRIDE if first > goal else -STRIDE

    def judged(self, at: Point, g: Array, scores: Array) -> Answer:
        """With the primal point g, at the point's weights. One whose side has divergence to spare is taken as 0."""
        eta, rhos, spent = self.eta, self.weights(at.t), at.divergences
        shared = float(self.offset @ g - self.ridge / 2 * (g @ g))

        def primal(weights: Weights) -> float:
            terms = (
                rho * log_mgf(scores[p] / rho, self.pi[p], self.log_pi[p])[0] if rho else scores[p].max()
                for p, rho in zip(self.parts, weights, strict=False)
            )
            return shared - float(sum(terms)) - weights[0] * (eta or 0.0)

        small = self.lighter(at.t)
        if self.balance and spent[small] < (1 - 2 * MOST_SPARE) * (eta or spent[1 - small]):
            rhos = float(small), float(1 - small)
        if not (lower := primal(rhos)) > 0 and 0 in rhos:
            lower, g = 0.0, 0 * g
        upper = self.upper(at) if self.is_feasible(at) else math.inf
        return Answer(g, rhos, lower if lower < math.inf else -math.inf, at, upper if upper > -math.inf else math.inf)
