"""A moment class in the forms: its members have Eᵀπ = 0, or ≤ 0 for a bound, where E has a row ψ − moments a point.

Its multipliers λ give the functions ℓ = 1 + Eλ, whose mean is at most 1 under every member.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..forms.atoms import largest, total
from ..forms.expressions import Constraint, Expression, constant, operand, variable
from ..forms.form import Points
from ..forms.terms import Penalty
from ..model.limits import Limits
from ..model.members import Members, Working
from ..model.polynomial import exactly_stated
from ..numerics.floats import Array
from ..proof.claim import Class
from .base import Role, Setting
from .regions import Region


@dataclass(frozen=True, eq=False)
class ClassRows:
    size: int
    excess: Callable[[], Array]
    bounds: Array  # one row for each moment that is only bounded
    coefficients: Array | None = None  # from λ to the coefficients of ψ
    suffix: str = ""

    @staticmethod
    def stated(limits: Limits, members: Members, suffix: str = "") -> ClassRows:
        count = len(limits.column)
        signs = np.zeros((limits.width, count))
        signs[limits.column, np.arange(count)] = limits.sign
        return ClassRows(
            len(members), lambda: limits.excess(members.points), np.eye(count)[limits.one_sided], signs, suffix
        )

    @staticmethod
    def conditioned(working: Working, suffix: str = "") -> ClassRows:
        rows = working.conditioned if working.conditioned.shape[1] else np.zeros((len(working.conditioned), 1))
        return ClassRows(working.size, lambda: rows[: working.size], rows[working.size :], None, suffix)

    def _symbol(self, letter: str, value: Any) -> Expression:
        return constant(f"{letter}_{{{self.suffix}}}" if self.suffix else letter, value)

    def gain(self, name: str, tex: str) -> tuple[Expression, Expression]:
        """Eλ, whose mean is at most 0 under every member, and its coefficients."""
        multipliers: Expression = variable(name, tex, self.bounds.shape[1])
        if len(self.bounds):
            signs = self._symbol("B", self.bounds) @ multipliers >= 0
            multipliers = multipliers.given(signs.named(f"signs{self.suffix}", f"slack{self.suffix}"))
        return self._symbol("E", self.excess) @ multipliers, self._symbol("S", self.coefficients) @ multipliers

    def balance(self, pi: Expression, partner: str, pull: Expression | None = None) -> Constraint:
        """The moments of π meet their limits, or miss them by a penalty's Σ Lᵀy."""
        excess = self._symbol("E", self.excess).T @ pi
        if len(self.bounds):
            slack = variable(f"slack{self.suffix}", f"u_{{{self.suffix}}}", len(self.bounds), nonneg=True)
            excess += self._symbol("B", self.bounds).T @ slack
        allowed = operand(0.0) if pull is None else self._symbol("S", self.coefficients).T @ pull
        return (excess == allowed).named(f"moments{self.suffix}", partner)

    def member(self, role: Role, partner: str, penalty: Penalty) -> tuple[Expression, Expression, Expression]:
        """π, what a divergence from it gains because a penalty frees its mass from being 1, and the penalty's cost."""
        pi, (pull, cost) = variable(role.name, role.tex, self.size, nonneg=True), penalty.conjugate()
        if penalty:
            return pi.given(self.balance(pi, partner, pull)), total(pi) - 1, cost
        return pi.given(self.balance(pi, partner), (total(pi) == 1).named(f"total{self.suffix}")), operand(0.0), cost


@dataclass(frozen=True, eq=False, kw_only=True)
class Classes(Setting):
    """Each side is a moment class or a single law."""

    sides: Sequence[Any]
    shared: Sequence[Array]  # the positions, on each side, of the points that both have

    def spread(self, side: int, masses: Array) -> Array:
        """From the shared points to one side's own."""
        return np.bincount(self.shared[side], masses, self.sides[side].size)


def notation(on: Classes, on_an_interval: bool) -> list[str]:
    bounded = any(isinstance(side, ClassRows) and len(side.bounds) for side in on.sides)
    return [
        r"E \text{ has one row } \psi(z) - \text{moments for each point}",
        *[r"B \text{ picks the bounds, and a lower bound's column of } E \text{ is negated}"] * bounded,
        *[r"S \text{ gives the coefficients of } \psi"] * bool(on.penalty),
        *[r"\text{an interval's points are a grid, to which the worst-case atoms are added}"] * on_an_interval,
    ]


@dataclass(frozen=True, eq=False)
class Moments(Region):
    """σ(u) is the least max(u − Eλ)."""

    members: Members
    given: Class

    @cached_property
    def _units(self) -> Array:
        """The typical size of each column of E, which is divided out so that a solver's tolerance means something."""
        sizes = abs(self.members.excess).mean(axis=0)
        return np.where(sizes > 0, sizes, 1.0)

    @property
    def _rows(self) -> ClassRows:
        rows = ClassRows.stated(self.members.limits, self.members, self.tag)
        return replace(rows, excess=lambda: self.members.excess / self._units)

    def holds(self, p: Expression) -> list[Constraint]:
        return [self._rows.balance(p, f"lambda{self.tag}")]

    def support(self, u: Expression) -> Expression:
        return largest(u - self._rows.gain(f"lambda{self.tag}", rf"\lambda_{{{self.tag}}}")[0])

    def data(self) -> dict[str, Any]:
        return {"class": self.given}

    @property
    def reach(self) -> Array:
        return self.labels[self.members.on(self.members.face).inside]

    def hints(self, points: Points, p: Array) -> dict[str, Any]:
        limits, multipliers = self.members.limits, points.get(f"lambda{self.tag}", 0.0) / self._units
        found = {"r": np.where(limits.one_sided, np.maximum(multipliers, 0.0), multipliers), "face": self.members.face}
        return {
            name + self.tag: exactly_stated(limits.features, limits.affine(values)[0])
            for name, values in found.items()
            if values is not None
        }
