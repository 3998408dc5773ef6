"""A set of laws, once its points are known, and the hypothesis that some such sets make together."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..forms.atoms import entries, spread, total
from ..forms.expressions import Constraint, Expression, constant, operand, variable
from ..forms.form import Points
from ..forms.terms import Doubt
from ..numerics.floats import MEAN_ERROR, Array
from ..numerics.plans import Plan
from ..proof.claim import Part
from .base import Hypothesis, Role

DOUBT = 2 * MEAN_ERROR  # relative: the rounding of a pmf, and of a sum of positive terms
MARGIN = 4 * DOUBT


@dataclass(frozen=True, eq=False)
class Region(ABC):
    """A closed convex set of pmfs. Its members are one form's constraints, and its σ the other's."""

    labels: Array  # its points, as positions in the alphabet of both hypotheses
    tag: str = field(default="", kw_only=True)  # ends the names of its variables

    @abstractmethod
    def holds(self, p: Expression) -> list[Constraint]:
        """Put a pmf in the set."""

    @abstractmethod
    def support(self, u: Expression) -> Expression:
        """σ(u), the largest mean of u. Its own variables are the multipliers of `holds`."""

    @abstractmethod
    def data(self) -> dict[str, Any]:
        """For the exact checker's kind of the same name."""

    @property
    def reach(self) -> Array:
        """The labels at which a member may have mass."""
        return self.labels

    def inside(self) -> tuple[Array, Points] | None:
        """If one is known: a member that meets each inequality with room to spare, and the variables of `holds`."""
        return None

    def shrunk(self, factor: float) -> Region:
        """With a smaller radius, if it has one."""
        return self

    def nearest(self, p: Array, points: Points) -> Array:
        """A cheap repair of a solver's member."""
        return p

    def mixed(self, points: Points, inside: Points, share: float) -> Points:
        """The variables of `holds`, this share of the way to those of a member inside."""
        return {}

    def hints(self, points: Points, p: Array) -> dict[str, Any]:
        """Points for the exact checker, beyond the variables themselves. p is the claimed member."""
        return {}

    def listing(self, listed: Array | None) -> Region:
        """For a solver: the region with only some of its variables. None is all of them."""
        return self

    def failing(self, points: Points) -> Array:
        """The variables that should be listed too."""
        return np.zeros(0, int)

    def for_checker(self) -> Part:
        return Part(type(self).__name__, self.tag, self.labels.tolist(), self.data())

    def assumed(self, p: Array, points: Points) -> tuple[Part, Points, Doubt] | None:
        """For a set that the user wrote: one that the checker can prove in its place, and the doubt in that."""
        return None

    def symbol(self, letter: str, value: Any = None) -> Expression:
        return constant(f"{letter}_{{{self.tag}}}", value)

    def variable(self, name: str, letter: str, size: int | None = None, *, nonneg: bool = False) -> Expression:
        return variable(f"{name}{self.tag}", f"{letter}_{{{self.tag}}}", size, nonneg=nonneg)


@dataclass(frozen=True, eq=False)
class Planned(Region):
    """A region that NEWTON and the bracket can work on in NumPy, which is far quicker than through its forms."""

    if TYPE_CHECKING:

        @property
        def q(self) -> Array:
            """The member at its centre."""

    @abstractmethod
    def plan(self, shape: Array) -> Plan | None:
        """A start for NEWTON, in the region less a `MARGIN`. None if that leaves no room.

        `shape` is a positive pmf, for the mass that is free to go anywhere.
        """

    @abstractmethod
    def highest(self, u: Array, price: float) -> float:
        """For u ≥ 0 and any price ≥ 0 of the radius: a bound on σ(u), to within a relative `DOUBT`."""

    @abstractmethod
    def contains(self, p: Array, points: Points) -> bool:
        """Whether the pmf p is a member, even with each mass off by a relative `DOUBT`."""

    def summing(self, p: Array) -> Array:
        """The member, with as exact a total as `contains` needs."""
        return p

    def recorded(self, plan: Any) -> Points:
        """The dual's own variables."""
        return {}


def threshold(u: Array, weights: Array, mass: float) -> float:
    """About the value of u above which the weights add up to the mass."""
    order = np.argsort(-u)
    return u[order[min(int(np.searchsorted(np.cumsum(weights[order]), mass)), len(u) - 1)]]


def places(labels: Array, among: Array) -> Array:
    if np.array_equal(labels, among):
        return np.arange(len(labels))
    order = np.argsort(among)
    return order[np.searchsorted(among, labels, sorter=order)]


class SetOfLaws(Hypothesis):
    """The laws on some labels that are in every region. σ(u) is the least Σ σₖ(uₖ) over Σ uₖ ≥ u."""

    def __init__(self, role: Role, labels: Array, rows: Any, regions: Sequence[Region]) -> None:
        super().__init__(role, len(labels), rows)
        self.regions, self.places = regions, [places(labels, region.labels) for region in regions]
        self.is_simple = len(regions) == 1 and np.array_equal(labels, regions[0].labels)

    @cached_property
    def member(self) -> Expression:
        p = variable(self.role.name, self.role.tex, self.size, nonneg=True)
        needs = [(total(p) == 1).named(f"mass{self.role.side}")]
        for region, at in zip(self.regions, self.places, strict=True):
            own = p if self.is_simple else region.variable("p", "p", len(region.labels))
            if own is not p:
                needs.append((spread(p, at, len(region.labels)) == own).named(f"same{region.tag}", f"u{region.tag}"))
            needs += region.holds(own)
        return p.given(*needs)

    def mean(self, f: Expression) -> Expression:
        shares = [region.variable("u", "u", len(region.labels)) for region in self.regions]
        ceiling = sum(map(entries, shares, self.places), operand(0.0))
        bound = sum((region.support(u) for region, u in zip(self.regions, shares, strict=True)), operand(0.0))
        return bound.given((f <= ceiling).named(f"ceiling{self.role.side}", self.role.name))

    @property
    def notation(self) -> list[str]:
        side = self.role.side
        return [rf"{self.role.tex} \text{{ ranges over its set, and }} \Lambda_{side} \text{{ is the largest there}}"]
