"""The pmfs that meet the user's own CVXPY constraints."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..forms.atoms import largest
from ..forms.expressions import Constraint, Expression
from ..forms.form import Points as Values
from ..forms.reading import constraint_terms, tagged
from ..forms.terms import Doubt, Nonnegative, Penalty, Term, Zero
from ..model.interval import Interval
from ..model.points import Alphabet, Points
from ..numerics.floats import NEGLIGIBLE, Array
from ..proof.claim import Part
from .base import Role
from .law_set import LawSet, Space, listed_support, place
from .regions import Region


@dataclass(frozen=True, eq=False)
class Where(Region):
    """The constraints are a penalty h(p) that is 0 or ∞, so σ(u) is the least max(u − Σ Lᵀy) + h*."""

    terms: tuple[Term, ...]

    @cached_property
    def penalty(self) -> Penalty:
        return Penalty(tagged(self.terms, f"{self.tag}c"))

    def holds(self, p: Expression) -> list[Constraint]:
        return list(self.penalty(p).without_value().needs)

    def support(self, u: Expression) -> Expression:
        pull, cost = self.penalty.conjugate()
        return largest(u - pull) + cost

    def data(self) -> dict[str, Any]:
        return {"terms": [term.for_checker() for term in self.penalty]}

    @property
    def reach(self) -> Array:
        """A mean of values that are at most 0 is at least 0 only if it avoids the negative ones."""
        from scipy.sparse import eye_array

        allowed = np.ones(len(self.labels), bool)
        for term in self.terms:
            for sign in {Nonnegative: (1,), Zero: (1, -1)}.get(type(term), ()):
                rows = sign * (eye_array(len(allowed), format="csr") if term.matrix is None else term.matrix)
                allowed &= ((term.offset == 0) & ((rows > 0).sum(axis=1) == 0)) @ (rows < 0) == 0
        return self.labels[allowed]

    def assumed(self, p: Array, points: Values) -> tuple[Part, Values, Doubt]:
        """The half-space that the multipliers show to hold the set."""
        from scipy.sparse import csr_array, eye_array

        pull, cost = self.penalty.conjugate_at(points)
        slope, banned = np.broadcast_to(pull, len(p)), ~np.isin(self.labels, self.reach)
        bound = max(cost.value, slope @ p + NEGLIGIBLE * abs(slope).max())
        terms: list[Term] = [Nonnegative(csr_array(-slope[None]), np.array([bound]), tag=f"{self.tag}half")]
        terms += [Zero(eye_array(len(p), format="csr")[banned], np.zeros(banned.sum()), tag="none")] * int(banned.any())
        part = Part("Where", self.tag, self.labels.tolist(), {"terms": [term.for_checker() for term in terms]})
        return part, {terms[0].multiplier: -np.ones(1)}, self.penalty.doubt(p, points)


class where(LawSet):
    """The pmfs p on `support` that meet `constraints(p)`, a list of CVXPY constraints."""

    def __init__(self, constraints: Callable[[Any], Any], support: Any) -> None:
        if isinstance(support, Interval | str):
            raise InputError(f"support is {support!r}, but p needs one entry for each point: list the points.")
        self.support = listed_support(support)
        if len(Alphabet(self.support)) < len(self.support):
            raise InputError("support repeats a point, so p would have two entries for it: list each point once.")
        self.terms = tuple(constraint_terms(constraints, "p", len(self.support), "where"))
        place(self, Space(self.tables()), Role("p", "p", 0, ""))

    def tables(self) -> list[Points]:
        return [self.support]

    def regions(self, space: Space) -> Iterator[Region]:
        yield Where(space.locate(self.support), self.terms)

    def __repr__(self) -> str:
        return f"where(constraints on {len(self.support):,} points)"
