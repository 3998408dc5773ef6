"""A ball in relative entropy."""

import math

import numpy as np

from ..forms import atoms
from ..forms.expressions import Constraint, Expression
from ..forms.form import Points
from ..numerics.floats import Array
from ..numerics.floats import relative_entropy as divergence
from ..numerics.plans import Plan, Reweighting
from ..numerics.rounding import log_mgf_above
from .ball import Ball, Round
from .law_set import Space
from .regions import DOUBT, MARGIN, Planned


class RelativeEntropy(Round, Planned):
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

    @property
    def _sway(self) -> float:
        """Of the divergence of a member, for each relative change in its masses or the centre's (by Pinsker)."""
        return 2 * (self.radius + math.sqrt(2 * self.radius)) + DOUBT

    def plan(self, shape: Array) -> Plan | None:
        budget = self.radius - MARGIN * self._sway
        return Reweighting(self.q, budget) if budget > 0 else None

    def highest(self, u: Array, price: float) -> float:
        return price * (self.radius + log_mgf_above(u / price, self.q, np.log(self.q))[0]) if price else u.max()

    def contains(self, p: Array, points: Points) -> bool:
        return sum(divergence(p, self.q)) + DOUBT * self._sway <= self.radius


class relative_entropy(Ball):
    """The laws p with D(p‖law) ≤ radius."""

    keeps_support = True

    def region(self, labels: Array, q: Array, space: Space) -> RelativeEntropy:
        return RelativeEntropy(labels, q, self.radius, self.law.n)
