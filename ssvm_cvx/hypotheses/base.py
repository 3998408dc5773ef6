"""A hypothesis enters a program only through its log-MGF, Λ(f) = log of the largest mean of e^f, which is convex."""

from __future__ import annotations

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from ..forms.atoms import exponential_cone, largest, log_sum_exp, mean, relative_entropy, total
from ..forms.expressions import Constraint, Expression, constant, operand, variable
from ..forms.terms import Penalty
from ..numerics.floats import Array
from ..numerics.tolerances import TINY


class Role(NamedTuple):
    """What a quantity calls one of its two hypotheses."""

    name: str  # of its member, in CVXPY and in the certificate
    tex: str
    side: int  # 0 for H₀
    legend: str


class Tilt(NamedTuple):
    """A law ν on a hypothesis' points, which is a variable of the dual."""

    divergence: Expression  # from the nearest member
    moments: Expression


def floored(law: Expression, floor: float) -> Expression:
    return law + floor if floor else law


class Hypothesis(ABC):
    """Some laws on `size` points. `rows` has the points' features, or is a function that gives them."""

    floor = 0.0  # as in `Setting`

    def __init__(self, role: Role, size: int, rows: Any = None) -> None:
        self.role, self.size, self.psi = role, size, constant(rf"\Psi_{role.side}", rows)

    @property
    @abstractmethod
    def member(self) -> Expression:
        """Any one of the laws."""

    @abstractmethod
    def mean(self, f: Expression) -> Expression:
        """σ(f), the largest mean of f."""

    def least_mean(self, f: Expression) -> Expression:
        return -self.mean(-f)

    @property
    def notation(self) -> list[str]:
        return []

    def log_mgf(self, f: Expression, rho: Expression | None = None, name: str = "") -> Expression:
        """ρΛ(f/ρ), which is jointly convex, and is the maximum of f at ρ = 0.

        It is at most c when some v has ρe^((f − c)/ρ) ≤ v and σ(v) ≤ ρ.
        """
        name, side, scale = name or f"level{self.role.side}", self.role.side, operand(1.0) if rho is None else rho
        level, terms = variable(name, f"c_{side}"), variable(f"{name}_terms", f"w_{side}", self.size)
        cone, bound = self._perspective(f - level, scale, terms)
        return level.given(cone.named(f"{name}_cone"), bound.named(f"{name}_total"))

    def _perspective(self, f: Expression, rho: Expression, terms: Expression) -> tuple[Constraint, Constraint]:
        return exponential_cone(f, rho, terms, self.size), self.mean(terms) <= rho

    def values(self, r: Expression, name: str, tex: str, label: str, partner: str) -> Expression:
        """The function r·ψ at each point, as a variable, so that its multiplier is the tilted law."""
        f, sign = variable(name, tex, self.size), 1 - 2 * self.role.side
        return f.given((self.psi @ r == f if sign > 0 else f == self.psi @ r).named(label, partner))

    def tilt(self, name: str, tex: str, label: str) -> Tilt:
        nu = variable(name, tex, self.size, nonneg=bool(self.floor))
        law = nu.given((total(nu) == 1).named(label))
        return Tilt(relative_entropy(law, floored(self.member, self.floor), self.size), self.psi.T @ law)

    @property
    def moments(self) -> Expression:
        return self.psi.T @ self.member


class Law(Hypothesis):
    """A single law. On a face its weights add up to the face's mass."""

    def __init__(self, role: Role, size: int, rows: Any, weights: Any) -> None:
        super().__init__(role, size, rows)
        self.weights = weights

    @cached_property
    def member(self) -> Expression:
        return constant(self.role.tex, self.weights)

    def mean(self, f: Expression) -> Expression:
        return mean(self.member, f)

    least_mean = mean

    def log_mgf(self, f: Expression, rho: Expression | None = None, name: str = "") -> Expression:
        if rho is None:
            return log_sum_exp(rf"\Lambda_{self.role.side}({f.tex})", f, self.member, self.size)
        return super().log_mgf(f, rho, name)

    def _perspective(self, f: Expression, rho: Expression, terms: Expression) -> tuple[Constraint, Constraint]:
        return exponential_cone(f, rho, terms, self.size, self.member), total(terms) <= rho


class Support(Hypothesis):
    """The limit of a hypothesis as a function grows: Λ becomes a maximum. A separator is sought against this."""

    @property
    def member(self) -> Expression:
        raise NotImplementedError

    def mean(self, f: Expression) -> Expression:
        return largest(f)

    def log_mgf(self, f: Expression, rho: Expression | None = None, name: str = "") -> Expression:
        return largest(f)


@dataclass(frozen=True, eq=False, kw_only=True)
class Setting:
    """What a form is written against: the user's own data, or a conditioned copy for a solver."""

    width: int
    penalty: Penalty
    eta: Expression | None = None  # None also stands for the limit η → 0
    floor: float = 0.0  # is added to a mass under a log, and then a tilt's masses are declared non-negative

    def for_tiny_masses(self) -> Self:
        """CVXPY evaluates an objective at the solver's point, and one mass of −1e-13 or 0 would make it infinite."""
        return replace(self, floor=TINY)


@dataclass(frozen=True, eq=False, kw_only=True)
class Rivalry(Setting):
    h0: Hypothesis
    h1: Hypothesis

    def for_tiny_masses(self) -> Self:
        h0, h1 = copy(self.h0), copy(self.h1)
        h0.floor = h1.floor = TINY
        return replace(self, h0=h0, h1=h1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Labelled(Setting):
    """Feature rows with labels ±1, for a margin."""

    rows: Any  # an array, or a function that gives it
    y: Array
    caps: Array | None  # the price of each row's slack. None allows none
    units: Array | float = 1.0  # on conditioned rows, the norm is of units · coefficients

    def psi(self, tex: str = r"\Psi", where: Any = slice(None)) -> Expression:
        return constant(tex, lambda: (self.rows() if callable(self.rows) else self.rows)[where])
