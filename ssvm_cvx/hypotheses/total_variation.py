"""A ball in total variation."""

import numpy as np

from ..forms.atoms import half, largest, maximum, mean, norm
from ..forms.expressions import Constraint, Expression
from ..forms.form import Points
from ..numerics.floats import Array
from ..numerics.plans import Plan
from .ball import Ball, Round
from .law_set import Space
from .regions import DOUBT, MARGIN, Planned, threshold


class TotalVariation(Round, Planned):
    def holds(self, p: Expression) -> list[Constraint]:
        distance = half(norm(p - self.symbol("q", self.q), 1))
        return [(distance <= self.symbol(r"\delta", self.radius)).named(f"variation{self.tag}")]

    def support(self, u: Expression) -> Expression:
        """The mass at which u is below θ moves to where u is largest."""
        theta = self.variable("theta", r"\theta")
        moved = self.symbol(r"\delta", self.radius) * maximum(largest(u) - theta, 0.0)
        return mean(self.symbol("q", self.q), maximum(u, theta)) + moved

    def plan(self, shape: Array) -> Plan | None:
        """The radius goes anywhere, and the rest stays where it was."""
        moved, q = self.radius - MARGIN, self.q
        return Plan.of_layers(0 * q, [(moved, shape, np.ones(len(q))), (1 - moved, q, q)])

    def highest(self, u: Array, price: float) -> float:
        theta = -threshold(-u, self.q, self.radius)
        return (self.q * np.maximum(u, theta)).sum() + self.radius * (u.max() - theta)

    def contains(self, p: Array, points: Points) -> bool:
        return bool(abs(p - self.q).sum() / 2 + 2 * DOUBT <= self.radius)


class total_variation(Ball):
    """The laws p with ½‖p − law‖₁ ≤ radius."""

    largest_radius = 1.0

    def region(self, labels: Array, q: Array, space: Space) -> TotalVariation:
        return TotalVariation(labels, q, self.radius, self.law.n)
