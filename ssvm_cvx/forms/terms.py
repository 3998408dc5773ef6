"""Penalties and constraints, as sums of terms φ(Lr + a) whose conjugates are known.

Subtracting Σ φₖ(Lₖr + aₖ) from a primal turns the dual's equality of moments into

    difference of moments = Σ Lₖᵀyₖ,     at the cost Σ φₖ*(yₖ) − aₖ·yₖ.

A constraint is a φ that is 0 or ∞.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..numerics.floats import Array
from ..proof import claim
from .atoms import dot, half_square, norm, scaled
from .expressions import PRODUCT, Expression, constant, number, operand, variable

DUAL_ORDER = {1.0: math.inf, 2.0: 2.0, math.inf: 1.0}


class Measured(NamedTuple):
    """A function's value at a point that may be slightly outside its domain."""

    value: float = 0.0
    violation: float = 0.0


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """φ(v) at v = Lr + a."""

    matrix: Any  # L, sparse. None is the identity
    offset: Array  # a
    size: float = 0.0  # a radius or a price
    order: float = 2.0  # of a norm
    tag: str = ""  # ends the names of its variables

    kind: ClassVar[str]  # its name in the exact checker
    is_constraint: ClassVar[bool] = False
    is_homogeneous: ClassVar[bool] = False  # φ(tv) = tφ(v) for t > 0

    @abstractmethod
    def function(self, v: Expression) -> Expression:
        """φ(v)."""

    @abstractmethod
    def conjugate(self, y: Expression) -> Expression:
        """φ*(y)."""

    @abstractmethod
    def at(self, v: Array, points: Mapping[str, Array]) -> Measured: ...

    @abstractmethod
    def conjugate_at(self, y: Array, points: Mapping[str, Array]) -> Measured: ...

    def recession(self) -> Term:
        """The limit of φ(tv)/t, which says along which directions the coefficients may run off."""
        if self.is_homogeneous:
            return replace(self, offset=0 * self.offset)
        return Zero(self.matrix, 0 * self.offset, tag=self.tag)

    @property
    def multiplier(self) -> str:
        return f"y{self.tag}"

    @property
    def is_plain(self) -> bool:
        return self.matrix is None and not self.offset.any()

    def image(self, r: Array) -> Array:
        return (r if self.matrix is None else self.matrix @ r) + self.offset

    def adjoint(self, y: Array) -> Array:
        return y if self.matrix is None else self.matrix.T @ y

    def _symbol(self, letter: str) -> str:
        return f"{letter}_{{{self.tag}}}"

    def argument(self, r: Expression) -> Expression:
        v = r if self.matrix is None else constant(self._symbol("L"), self.matrix) @ r
        return v + constant(self._symbol("a"), self.offset) if self.offset.any() else v

    def primal(self, r: Expression) -> Expression:
        """v is a variable of its own, so that y is a multiplier."""
        v = variable(f"v{self.tag}", self._symbol("v"), len(self.offset))
        return self.function(v).given((self.argument(r) == v).named(f"term{self.tag}", self.multiplier))

    def dual(self) -> tuple[Expression, Expression]:
        """Lᵀy, and its cost."""
        y = variable(self.multiplier, self._symbol("d"), len(self.offset))  # on paper, y is a label or a state
        cost = self.conjugate(y)
        return (
            y if self.matrix is None else constant(self._symbol("L"), self.matrix).T @ y,
            cost - dot(constant(self._symbol("a"), self.offset), y) if self.offset.any() else cost,
        )

    def for_checker(self) -> claim.Term:
        entries = None if self.matrix is None else ((listed := self.matrix.tocoo()).row, listed.col, listed.data)
        return claim.Term(self.kind, self.multiplier, entries, self.offset, self.size, self.order)


class Nonnegative(Term):
    kind, is_constraint, is_homogeneous = "nonnegative", True, True

    def function(self, v: Expression) -> Expression:
        return operand(0.0).given((v >= 0).named(f"restriction{self.tag}", self.multiplier, -1))

    def conjugate(self, y: Expression) -> Expression:
        return operand(0.0).given((y <= 0).named(f"sign{self.tag}"))

    def primal(self, r: Expression) -> Expression:
        return self.function(self.argument(r))

    def at(self, v: Array, points: Mapping[str, Array]) -> Measured:
        return Measured(0.0, max(-v.min(), 0.0))

    def conjugate_at(self, y: Array, points: Mapping[str, Array]) -> Measured:
        return self.at(-y, points)


class Zero(Term):
    kind, is_constraint = "zero", True

    def function(self, v: Expression) -> Expression:
        return operand(0.0).given((v == 0).named(f"restriction{self.tag}", self.multiplier))

    def conjugate(self, y: Expression) -> Expression:
        return operand(0.0)

    def primal(self, r: Expression) -> Expression:
        return self.function(self.argument(r))

    def at(self, v: Array, points: Mapping[str, Array]) -> Measured:
        return Measured(0.0, abs(v).max())

    def conjugate_at(self, y: Array, points: Mapping[str, Array]) -> Measured:
        return Measured()


class Ball(Term):
    """‖v‖ ≤ size, which costs size times the dual norm."""

    kind, is_constraint = "ball", True

    def function(self, v: Expression) -> Expression:
        return operand(0.0).given((norm(v, self.order) <= self.size).named(f"restriction{self.tag}"))

    def conjugate(self, y: Expression) -> Expression:
        length = norm(y, DUAL_ORDER[self.order])
        return length if self.size == 1 else operand(self.size) * length

    def at(self, v: Array, points: Mapping[str, Array]) -> Measured:
        return Measured(0.0, max(float(np.linalg.norm(v, self.order)) - self.size, 0.0))

    def conjugate_at(self, y: Array, points: Mapping[str, Array]) -> Measured:
        return Measured(self.size * float(np.linalg.norm(y, DUAL_ORDER[self.order])))


class Norm(Term):
    """size · ‖v‖, which is the conjugate of a ball in the dual norm."""

    kind, is_homogeneous = "norm", True

    @property
    def _ball(self) -> Ball:
        return Ball(self.matrix, self.offset, self.size, DUAL_ORDER[self.order], self.tag)

    def function(self, v: Expression) -> Expression:
        return self._ball.conjugate(v)

    def conjugate(self, y: Expression) -> Expression:
        return self._ball.function(y)

    def at(self, v: Array, points: Mapping[str, Array]) -> Measured:
        return self._ball.conjugate_at(v, points)

    def conjugate_at(self, y: Array, points: Mapping[str, Array]) -> Measured:
        return self._ball.at(y, points)


class Square(Term):
    """½ size · ‖v‖²."""

    kind = "square"

    def function(self, v: Expression) -> Expression:
        return half_square(scaled(math.sqrt(self.size), v)).written(
            rf"\tfrac{{{number(self.size)}}}{{2}}\|{v.tex}\|^2", PRODUCT
        )

    def conjugate(self, y: Expression) -> Expression:
        return half_square(scaled(1 / math.sqrt(self.size), y)).written(
            rf"\tfrac{{1}}{{2 \cdot {number(self.size)}}}\|{y.tex}\|^2", PRODUCT
        )

    def at(self, v: Array, points: Mapping[str, Array]) -> Measured:
        return Measured(self.size * float(v @ v) / 2)

    def conjugate_at(self, y: Array, points: Mapping[str, Array]) -> Measured:
        return Measured(float(y @ y) / (2 * self.size))


@dataclass(frozen=True, eq=False)
class Ridge(Square):
    """½λ‖r‖², with y written √λ·slack, which stays well scaled as λ falls."""

    units: Array | float = 1.0  # on conditioned rows, ‖r‖ is ‖units · r‖

    def function(self, v: Expression) -> Expression:
        square = half_square(scaled(math.sqrt(self.size) * self.units, v))
        return square.written(rf"\tfrac{{\lambda}}{{2}}\|{v.tex}\|^2", PRODUCT)

    def conjugate(self, y: Expression) -> Expression:
        return super().conjugate(y).written(rf"\tfrac{{1}}{{2\lambda}}\|{y.tex}\|^2", PRODUCT)

    def primal(self, r: Expression) -> Expression:
        return self.function(r)

    def dual(self) -> tuple[Expression, Expression]:
        slack = variable("slack", "u", len(self.offset))
        return constant(r"\sqrt{\lambda}", math.sqrt(self.size) * self.units) * slack, half_square(slack)


class Affine(Term):
    """v itself, which has one entry."""

    kind, is_homogeneous = "affine", True

    def function(self, v: Expression) -> Expression:
        return Expression(v.tex, lambda cp, a: cp.sum(a), v)

    def conjugate(self, y: Expression) -> Expression:
        return operand(0.0).given((y == 1).named(f"slope{self.tag}"))

    def at(self, v: Array, points: Mapping[str, Array]) -> Measured:
        return Measured(float(v[0]))

    def conjugate_at(self, y: Array, points: Mapping[str, Array]) -> Measured:
        return Measured(0.0, abs(y[0] - 1))


class Doubt(NamedTuple):
    """How far a solver's points miss a penalty's constraints, and what that costs at their own multipliers."""

    residual: float
    price: float


class Conjugate(NamedTuple):
    difference: Expression  # by which the moments may differ
    cost: Expression


class Textbook(NamedTuple):
    """What a penalty adds to a program as a textbook writes it: a condition under the max or min, and a summand."""

    condition: str
    summand: str


@dataclass(frozen=True, eq=False)
class Penalty:
    """h(r), the sum of some terms. With none it is 0, and its conjugate makes the moments equal."""

    terms: tuple[Term, ...] = ()
    inside: Mapping[str, Array] = field(default_factory=dict)  # a point well inside its constraints, if it has any

    @staticmethod
    def of_ridge(ridge: float, width: int, units: Array | float = 1.0) -> Penalty:
        return Penalty((Ridge(None, np.zeros(width), ridge, tag="0", units=units),) if ridge else ())

    def __iter__(self) -> Iterator[Term]:
        return iter(self.terms)

    def __bool__(self) -> bool:
        return bool(self.terms)

    @property
    def binds(self) -> bool:
        """Whether it may be infinite somewhere."""
        return any(term.is_constraint or term.kind == "conic" for term in self)

    def __add__(self, other: Penalty) -> Penalty:
        return Penalty(self.terms + other.terms, self.inside or other.inside)

    def along(self, coef: Array) -> list[Term]:
        """Its terms, as functions of one multiple of these coefficients."""
        from scipy.sparse import csr_array

        terms = [Square(None, term.offset, term.size) if isinstance(term, Ridge) else term for term in self]
        return [replace(term, matrix=csr_array((term.image(coef) - term.offset)[:, None])) for term in terms]

    def __call__(self, r: Expression) -> Expression:
        return sum((term.primal(r) for term in self), operand(0.0))

    def conjugate(self) -> Conjugate:
        parts = [term.dual() for term in self]
        return Conjugate(*(sum((part[k] for part in parts), operand(0.0)) for k in (0, 1)))

    def at(self, r: Array, points: Mapping[str, Array]) -> Measured:
        parts = [term.at(term.image(r), points) for term in self]
        return Measured(sum(part.value for part in parts), max((part.violation for part in parts), default=0.0))

    def conjugate_at(self, points: Mapping[str, Array]) -> tuple[Array | float, Measured]:
        """Σ Lᵀy, and its cost."""
        pairs = [(term, points.get(term.multiplier, 0 * term.offset)) for term in self]
        parts = [term.conjugate_at(y, points) for term, y in pairs]
        cost = sum(part.value for part in parts) - sum(term.offset @ y for term, y in pairs)
        violation = max((part.violation for part in parts), default=0.0)
        return sum(term.adjoint(y) for term, y in pairs), Measured(float(cost), violation)

    def doubt(self, r: Array, points: Mapping[str, Array]) -> Doubt:
        def size(letters: str) -> float:
            return sum(abs(points.get(letter + term.tag, np.zeros(0))).sum() for letter in letters for term in self)

        primal, dual = self.at(r, points).violation, self.conjugate_at(points)[1].violation
        return Doubt(max(primal, dual), 2 * (primal * size("yz") + dual * (abs(r).sum() + size("x"))))

    def notation(self) -> list[str]:
        notes = {
            r"\lambda \text{ is the ridge}": any(isinstance(term, Ridge) for term in self),
            r"L_k r + a_k \text{ is the argument of your } k\text{th term}": not all(term.is_plain for term in self),
        }
        return [note for note, is_needed in notes.items() if is_needed]

    def textbook_primal(self, r: str, sign: str = "-") -> Textbook:
        return _textbook([term.function(term.argument(constant(r, None))) for term in self], sign)

    def textbook_dual(self, difference: str, sign: str = "+") -> Textbook:
        """With one term in r itself, y is the difference of moments. Otherwise the terms share it."""
        if not self.terms:
            return Textbook(f"{difference} = 0", "")
        if len(self.terms) == 1 and self.terms[0].is_plain:
            return _textbook([self.terms[0].conjugate(constant(difference, None))], sign)
        shared, cost = self.conjugate()
        condition, summand = _textbook([cost], sign)
        return Textbook(r" \\ ".join(filter(None, [f"{difference} = {shared.tex}", condition])), summand)


def _textbook(parts: list[Expression], sign: str) -> Textbook:
    whole = sum(parts, operand(0.0))
    conditions = [need.tex for node in whole.walk() for need in node.needs]
    return Textbook(r" \\ ".join(conditions), "" if whole.tex == "0" else f" {sign} {whole.bound(PRODUCT)}")
