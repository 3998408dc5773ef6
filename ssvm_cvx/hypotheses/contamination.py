"""Huber's contamination model."""

from typing import Any

import numpy as np

from ..forms.atoms import largest, mean
from ..forms.expressions import Constraint, Expression
from ..forms.form import Points
from ..model.distributions import Distribution
from ..numerics.floats import Array, as_pmf
from ..numerics.plans import Plan
from .ball import Ball, Round
from .law_set import Space
from .regions import DOUBT, MARGIN, Planned


class Contamination(Round, Planned):
    def holds(self, p: Expression) -> list[Constraint]:
        kept = (1 - self.symbol(r"\epsilon", self.radius)) * self.symbol("q", self.q)
        return [(p >= kept).named(f"contamination{self.tag}")]

    def support(self, u: Expression) -> Expression:
        epsilon = self.symbol(r"\epsilon", self.radius)
        return (1 - epsilon) * mean(self.symbol("q", self.q), u) + epsilon * largest(u)

    def inside(self) -> tuple[Array, Points]:
        return (1 - self.radius) * self.q + self.radius / len(self.q), {}

    def nearest(self, p: Array, points: Points) -> Array:
        kept = (1 - self.radius) * self.q
        return kept + self.radius * as_pmf(np.maximum(p - kept, 0.0))

    def plan(self, shape: Array) -> Plan | None:
        kept = (1 - self.radius) * (1 + MARGIN) * self.q
        return Plan.of_layers(kept, [(1 - kept.sum(), shape, None)])

    def highest(self, u: Array, price: float) -> float:
        return (1 - self.radius) * (self.q * u).sum() + self.radius * u.max()

    def contains(self, p: Array, points: Points) -> bool:
        return bool((p >= (1 - self.radius) * (1 + 2 * DOUBT) * self.q).all())


class contamination(Ball):
    """(1 − ε)·law + ε·anything."""

    largest_radius, radius_name = 1.0, "epsilon"

    def __init__(self, law: Distribution, epsilon: float, *, support: Any = None) -> None:
        super().__init__(law, epsilon, support=support)

    def region(self, labels: Array, q: Array, space: Space) -> Contamination:
        return Contamination(labels, q, self.radius, self.law.n)
