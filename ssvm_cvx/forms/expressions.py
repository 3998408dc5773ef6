"""Expressions that know their notation at once, and become CVXPY's only when asked.

So a program of any size can be shown without importing CVXPY or reading a row.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

SUM, PRODUCT, ATOM = range(3)  # how tightly the notation binds


class Cones(NamedTuple):
    exponential: int = 0
    second_order: int = 0
    other: int = 0
    quadratic: int = 0  # terms in the objective

    @staticmethod
    def of(nodes: Iterable[Node]) -> Cones:
        """Those of all these nodes, each counted once."""
        return Cones(*map(sum, zip(*(node.cones for node in dict.fromkeys(nodes)), strict=True)))


class Node:
    """`make` is given the module cvxpy, and then each part as it was built."""

    needs: Sequence[Constraint] = ()  # without these it does not mean what its notation says

    def __init__(self, tex: str, make: Callable[..., Any], *parts: Node, **cones: int) -> None:
        self.tex, self.make, self.parts, self.cones = tex, make, parts, Cones(**cones)

    @cached_property
    def built(self) -> Any:
        import cvxpy

        return self.make(cvxpy, *(part.built for part in self.parts))

    def walk(self) -> Iterator[Node]:
        yield self
        for node in (*self.parts, *self.needs):
            yield from node.walk()


class Constraint(Node):
    label = ""
    partner = ""  # its multiplier, times `sign`, in the other form's variables
    sign = 1.0

    def named(self, label: str, partner: str = "", sign: float = 1.0) -> Constraint:
        self.label, self.partner, self.sign = label, partner, sign
        return self


class Expression(Node):
    binding = ATOM

    def given(self, *needs: Constraint) -> Expression:
        """The same expression, which brings these constraints into any form that uses it."""
        same = self.written(self.tex, self.binding)
        same.needs = needs
        return same

    def without_value(self) -> Expression:
        """Zero, with the constraints that this expression brings."""
        return operand(0.0).given(*(node for node in self.walk() if isinstance(node, Constraint)))

    def written(self, tex: str, binding: int = ATOM) -> Expression:
        return _compound(tex, binding, lambda _, value: value, self)

    def bound(self, binding: int) -> str:
        return self.tex if self.binding >= binding else f"({self.tex})"

    def __add__(self, other: Operand) -> Expression:
        other = operand(other)
        if other.tex == "0":
            tex, binding = self.tex, self.binding
        elif self.tex == "0":
            tex, binding = other.tex, other.binding
        else:
            tex, binding = self.tex + (" " if other.tex.startswith("-") else " + ") + other.tex, SUM
        return _compound(tex, binding, lambda _, a, b: a + b, self, other)

    def __neg__(self) -> Expression:
        tex = "0" if self.tex == "0" else f"- {self.bound(PRODUCT)}"
        return _compound(tex, SUM, lambda _, a: -a, self)

    def __sub__(self, other: Operand) -> Expression:
        return self + -operand(other)

    def __rsub__(self, other: float) -> Expression:
        return operand(other) - self

    def __mul__(self, other: Expression) -> Expression:
        """Entry by entry."""
        tex = rf"{self.bound(PRODUCT)}\,{other.bound(PRODUCT)}"
        return _compound(tex, PRODUCT, lambda cp, a, b: cp.multiply(a, b), self, other)

    def __matmul__(self, other: Expression) -> Expression:
        tex = f"{self.bound(PRODUCT)} {other.bound(PRODUCT)}".strip()
        return _compound(tex, PRODUCT, lambda _, a, b: a @ b, self, other)

    @property
    def T(self) -> Expression:
        return _compound(self.tex and rf"{{{self.bound(ATOM)}}}^\top", ATOM, lambda _, a: a.T, self)

    def __le__(self, other: Operand) -> Constraint:
        return _relation(self, r"\le", operand(other), lambda cp, a, b: cp.constraints.Inequality(a, b))

    def __ge__(self, other: Operand) -> Constraint:
        return _relation(self, r"\ge", operand(other), lambda cp, a, b: cp.constraints.Inequality(b, a))

    def __eq__(self, other: Operand) -> Constraint:  # type: ignore[override]
        """The Lagrangian of the minimisation gains multiplier · (left − right)."""
        return _relation(self, "=", operand(other), lambda cp, a, b: cp.constraints.Equality(a, b))

    __hash__ = Node.__hash__


Operand = Expression | float


class Variable(Node):
    def __init__(self, name: str, tex: str, size: int | None, nonneg: bool) -> None:
        super().__init__(tex, lambda cp: cp.Variable(() if size is None else size, name=name, nonneg=nonneg))
        self.name, self.size, self.nonneg = name, size, nonneg


def variable(name: str, tex: str, size: int | None = None, *, nonneg: bool = False) -> Expression:
    """It is no subclass of Expression, or Python would swap the sides of an equality that has it on the right."""
    return Expression(tex, lambda _, declared: declared, Variable(name, tex, size, nonneg))


def constant(tex: str, value: Any) -> Expression:
    """A number, an array, a CVXPY parameter, or a function that gives one when it is needed."""
    return Expression(tex, lambda _: value() if callable(value) else value)


def number(value: float) -> str:
    """In TeX."""
    digits, _, power = f"{value:.6g}".partition("e")
    return rf"{digits} \cdot 10^{{{int(power)}}}" if power else digits


def operand(value: Operand) -> Expression:
    return value if isinstance(value, Expression) else constant(number(value), value)


def _compound(tex: str, binding: int, make: Callable[..., Any], *parts: Node) -> Expression:
    found = Expression(tex, make, *parts)
    found.binding = binding
    return found


def _relation(left: Expression, symbol: str, right: Expression, make: Callable[..., Any]) -> Constraint:
    def relate(cp: Any, *sides: Any) -> Any:
        return make(cp, *(side if isinstance(side, cp.Expression) else cp.Constant(side) for side in sides))

    return Constraint(f"{left.tex} {symbol} {right.tex}", relate, left, right)
