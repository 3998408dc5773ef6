"""A ball in total variation."""

from ..forms.atoms import half, largest, maximum, mean, norm
from ..forms.expressions import Constraint, Expression
from ..numerics.floats import Array
from .ball import Ball, Round
from .law_set import Space


class TotalVariation(Round):
    def holds(self, p: Expression) -> list[Constraint]:
        distance = half(norm(p - self.symbol("q", self.q), 1))
        return [(distance <= self.symbol(r"\delta", self.radius)).named(f"variation{self.tag}")]

    def support(self, u: Expression) -> Expression:
        """The mass at which u is below θ moves to where u is largest."""
        theta = self.variable("theta", r"\theta")
        moved = self.symbol(r"\delta", self.radius) * maximum(largest(u) - theta, 0.0)
        return mean(self.symbol("q", self.q), maximum(u, theta)) + moved


class total_variation(Ball):
    """The laws p with ½‖p − law‖₁ ≤ radius."""

    largest_radius = 1.0

    def region(self, labels: Array, q: Array, space: Space) -> TotalVariation:
        return TotalVariation(labels, q, self.radius, self.law.n)
