"""The robust quantities' objectives, along ℓ = 1 + t·x with x ≥ −1 on the class's support and 0 < t ≤ 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ...model.distributions import Distribution
from ...model.interval import Interval, chebyshev_points
from ...model.points import take
from ...numerics.floats import Array
from ...results.hyperplane import Hyperplane
from .objectives import ENDLESS, WIDEST, Direction, Objective, affine, combined, seen
from .search import largest
from .tails import upper_end
from .units import Estimate, Scores, Units

ODDS = (1e-9, 1e4)  # of t, which matters both near 0 and near 1


class RobustObjective(Objective):
    """One sample against one class. If the class's moments are estimates, the sample behind them is a second side."""

    def __init__(self, quantity: Any, laws: Sequence[Distribution], units: Sequence[Units]) -> None:
        super().__init__(quantity, laws, units)
        self.class_is_null = not isinstance(quantity.hypotheses[0], Distribution)
        self.moment_class = quantity.hypotheses[0 if self.class_is_null else 1]
        self.sample = len(laws) - 1 if self.class_is_null else 0  # its place among the laws

    def direction(self, solution: Any, trained: Sequence[Array], held_out: bool) -> Direction | None:
        plane = solution.hyperplane
        allowed = plane.null if self.class_is_null else plane.alternative
        if solution.status == "infinite" and allowed is None:  # a separator, which is no ℓ
            return None
        values = [np.zeros(len(law)) for law in self.laws]
        for part, law in zip(values, self.laws, strict=True):
            points = plane.features.layout.conform(law.support, "points")
            inside = np.ones(len(points), bool) if allowed is None else allowed.contains(points)
            found = np.full(len(points), math.inf)
            if inside.any():
                found[inside] = affine(plane, take(points, inside))
            part[law.weights > 0] = found
        depth = self._depth(plane, values[self.sample], held_out)
        if depth == math.inf or not any(part.any() for part in values):
            return None
        return Direction([np.maximum(part / (depth if depth > 0 else 1 / WIDEST), -1.0) for part in values])

    def _depth(self, plane: Hyperplane, values: Array, held_out: bool) -> float:
        """How far ℓ falls below 1 on the support."""
        support = self.moment_class.support
        if not isinstance(support, str):
            if isinstance(support, Interval):
                members = self.moment_class.members
                fine = chebyshev_points(members.points.min(), members.points.max(), 4097)
                support = np.append(fine, members.far_points)
            return float(-affine(plane, support).min())
        law, units = self.laws[self.sample], self.units[self.sample]
        kept = law.weights > 0
        if not held_out or (law.on_alphabet and kept.all()):
            return float(-values[kept].min())
        return upper_end(-values[kept], seen(units)[kept].astype(int), 0)

    def scores(self, units: Sequence[Units], values: Sequence[Array]) -> list[Scores]:
        return [Scores(one, part, -1.0, max(part.max(), 0.0)) for one, part in zip(units, values, strict=True)]

    def gap(self, sides: Sequence[Scores], z: float) -> float:
        side = sides[self.sample]
        # A bounded function of ℓ that is below x, so that it has a mean even where the class rules a point out.
        cap = max(float(np.max(side.values, where=np.isfinite(side.values), initial=0.0)), 1.0)
        capped = Scores(side.units, np.minimum(side.values, cap), side.values.min(initial=0.0), cap)
        moments = [(-1.0, other.mean(-z)) for other in sides if other is not side]
        return combined(z, 0.0, (1.0, capped.mean(z)), *moments)

    def _logs(self, sides: Sequence[Scores], odds: float) -> Scores:
        """log ℓ on the sample."""
        side, t = sides[self.sample], odds / (1 + odds)
        return Scores(side.units, np.log1p(t * side.values), math.log1p(-t), math.log1p(t * side.highest))

    def _log_mean(self, sides: Sequence[Scores], odds: float, z: float) -> Estimate:
        """log of the mean of ℓ across the class, which is 0 unless its moments are estimates."""
        if len(sides) == 1:
            return Estimate(0.0, 0.0)
        (mean, error), t = sides[1 - self.sample].mean(z), odds / (1 + odds)
        value = math.log1p(t * mean)
        return Estimate(value, abs(math.log1p(t * (mean + math.copysign(error, z))) - value))


class RobustDivergenceObjective(RobustObjective):
    def best(self, sides: Sequence[Scores], square_norm: float, z: float) -> float:
        def bound(odds: float) -> float:
            return combined(z, 0.0, (1.0, self._logs(sides, odds).mean(z)), (-1.0, self._log_mean(sides, odds, -z)))

        return largest(bound, ODDS)

    def is_surely_infinite(self) -> bool:
        """A point was seen that no member of a stated class allows."""
        return not isinstance(self.moment_class.support, str) and len(self.laws) == 1


class RobustExponentObjective(RobustObjective):
    def best(self, sides: Sequence[Scores], square_norm: float, z: float) -> float:
        @cache
        def parts(odds: float) -> tuple[Scores, Estimate]:
            return self._logs(sides, odds), self._log_mean(sides, odds, -z)

        def bound(odds: float, rho: float) -> float:
            logs, log_mean = parts(odds)
            on_class, on_sample = (rho, 1.0) if self.class_is_null else (1.0, rho)
            tilted = logs.log_mgf(-on_class / on_sample, -z)
            return combined(z, -rho * self.quantity.eta, (-on_sample, tilted), (-on_class, log_mean))

        value = largest(bound, ODDS, (1 / WIDEST, WIDEST))
        return math.inf if value > ENDLESS else value
