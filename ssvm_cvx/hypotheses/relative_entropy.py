"""A ball in relative entropy."""

from ..forms import atoms
from ..forms.expressions import Constraint, Expression
from ..numerics.floats import Array
from .ball import Ball, Round
from .law_set import Space


class RelativeEntropy(Round):
    def holds(self, p: Expression) -> list[Constraint]:
        distance = atoms.relative_entropy(p, self.symbol("q", self.q), len(self.q))
        return [(distance <= self.symbol(r"\delta", self.radius)).named(f"entropy{self.tag}", f"price{self.tag}")]

    def support(self, u: Expression) -> Expression:
        """λδ + λ log q(e^(u/λ))."""
        price, top = self.variable("price", r"\lambda", nonneg=True), self.variable("top", "t")
        terms = self.variable("top_terms", "e", len(self.q))
        cone = atoms.exponential_cone(u - top, price, terms, len(self.q), self.symbol("q", self.q)).named(
            f"top_cone{self.tag}"
        )
        bound = (atoms.total(terms) <= price).named(f"top_total{self.tag}")
        return price * self.symbol(r"\delta", self.radius) + top.given(cone, bound)


class relative_entropy(Ball):
    """The laws p with D(p‖law) ≤ radius."""

    keeps_support = True

    def region(self, labels: Array, q: Array, space: Space) -> RelativeEntropy:
        return RelativeEntropy(labels, q, self.radius, self.law.n)
