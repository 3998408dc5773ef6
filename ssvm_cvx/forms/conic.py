"""Any other DCP penalty or constraint, in the conic form that CVXPY gives it. One dualisation serves them all.

φ(v) = min c·(v, x)   over   b − A(v, x) in K
φ*(y) = min b·z       over   z in K*,  c + Aᵀz = (y, 0)
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..numerics.floats import Array
from ..numerics.tolerances import TINY
from .atoms import dot, entries
from .expressions import Constraint, Expression, constant, variable
from .terms import Measured, Term

Cone = tuple[str, int, float]  # its kind, its number of rows, and a power cone's exponent


@dataclass(frozen=True, eq=False)
class ConicTerm(Term):
    A: Any = None  # sparse, with v's columns first
    b: Array = field(default_factory=lambda: np.zeros(0))
    c: Array = field(default_factory=lambda: np.zeros(0))
    cones: tuple[Cone, ...] = ()

    kind = "conic"

    @property
    def is_constraint(self) -> bool:  # type: ignore[override]
        return not self.c.any()

    def _data(self, letter: str, value: Any) -> Expression:
        return constant(self._symbol(letter), value)

    def function(self, v: Expression) -> Expression:
        width = len(self.offset)
        s = variable(f"s{self.tag}", self._symbol("s"), len(self.b))
        used = self._data("A", self.A[:, :width]) @ v
        value = dot(self._data("c", self.c[:width]), v)
        value = value if self.c[:width].any() else value.written("0")
        if len(self.c) > width:
            x = variable(f"x{self.tag}", self._symbol("x"), len(self.c) - width)
            used += self._data("B", self.A[:, width:]) @ x
            value += dot(self._data("e", self.c[width:]), x) if self.c[width:].any() else 0.0
        slack = (used + s == self._data("b", self.b)).named(f"restriction{self.tag}", f"z{self.tag}")
        return value.given(slack, *self._within(s, dual=False))

    def conjugate(self, y: Expression) -> Expression:
        width, z = len(self.offset), variable(f"z{self.tag}", self._symbol("z"), len(self.b))
        slope = self._data("A", self.A[:, :width]).T @ z + self._data("c", self.c[:width])
        needs = [(slope == y).named(f"slope{self.tag}")]
        if len(self.c) > width:
            level = self._data("B", self.A[:, width:]).T @ z + self._data("e", self.c[width:])
            needs.append((level == 0).named(f"level{self.tag}", f"x{self.tag}", -1))
        return dot(self._data("b", self.b), z).given(*needs, *self._within(z, dual=True))

    def _blocks(self) -> Iterator[tuple[Cone, slice]]:
        start = 0
        for cone in self.cones:
            yield cone, slice(start, start + cone[1])
            start += cone[1]

    def _within(self, s: Expression, dual: bool) -> Iterator[Constraint]:
        for index, ((kind, rows, power), where) in enumerate(self._blocks()):
            if kind == "zero" and dual:
                continue
            counts = {"exp": {"exponential": rows // 3}, "soc": {"second_order": 1}, "zero": {}, "nonneg": {}}
            yield Constraint(
                rf"{s.tex}[{where.start}{{:}}{where.stop}] \in K_\mathrm{{{kind}}}{'^*' if dual else ''}",
                lambda cp, part, kind=kind, power=power: _constraint(cp, kind, power, part, dual),
                entries(s, where),
                **counts.get(kind, {"other": 1}),
            ).named(f"cone{self.tag}_{index}")

    def _violation(self, s: Array, dual: bool) -> float:
        parts = [_violation(kind, power, s[where], dual) for (kind, _, power), where in self._blocks()]
        return float(np.nan_to_num(max(*parts, 0.0), nan=math.inf))

    def at(self, v: Array, points: Mapping[str, Array]) -> Measured:
        whole = np.append(v, points.get(f"x{self.tag}", np.zeros(len(self.c) - len(v))))
        return Measured(float(self.c @ whole), self._violation(self.b - self.A @ whole, dual=False))

    def conjugate_at(self, y: Array, points: Mapping[str, Array]) -> Measured:
        z = points.get(f"z{self.tag}", 0 * self.b)
        residual = self.A.T @ z + self.c - np.pad(y, (0, len(self.c) - len(y)))
        return Measured(float(self.b @ z), max(abs(residual).max(), self._violation(z, dual=True)))

    def recession(self) -> Term:
        return replace(self, b=0 * self.b, offset=0 * self.offset)


def _triple(kind: str, power: float, s: Any, dual: bool) -> tuple[Any, Any, Any]:
    """A point of the dual of an exponential or a power cone, as one of the cone itself."""
    x, y, z = s[0::3], s[1::3], s[2::3]
    if not dual:
        return x, y, z
    return (x - y, -x, z) if kind == "exp" else (x / power, y / (1 - power), z)


def _symmetric(rows: int) -> tuple[Any, int]:
    """From the scaled lower triangle of a matrix to all its entries, and its order."""
    from scipy.sparse import coo_array

    order = math.isqrt(2 * rows)
    i, j = np.triu_indices(order)
    shares, at = np.where(i == j, 0.5, math.sqrt(0.5)), np.arange(rows)
    places = np.append(i * order + j, j * order + i), np.append(at, at)
    return coo_array((np.append(shares, shares), places)).tocsr(), order


def _constraint(cp: Any, kind: str, power: float, s: Any, dual: bool) -> Any:
    if kind in ("zero", "nonneg"):
        return s == 0 if kind == "zero" else s >= 0
    if kind == "soc":
        return cp.SOC(s[0], s[1:])
    if kind == "psd":
        spread, order = _symmetric(s.size)
        return cp.reshape(spread @ s, (order, order), "F") >> 0
    triple = _triple(kind, power, s, dual)
    return cp.ExpCone(*triple) if kind == "exp" else cp.PowCone3D(*triple, power)


def _violation(kind: str, power: float, s: Array, dual: bool) -> float:
    """The largest change that one entry needs."""
    if kind == "zero":
        return 0.0 if dual else abs(s).max()
    if kind == "nonneg":
        return -s.min()
    if kind == "soc":
        return float(np.linalg.norm(s[1:])) - s[0]
    if kind == "psd":
        spread, order = _symmetric(len(s))
        return -np.linalg.eigvalsh((spread @ s).reshape(order, order))[0]
    x, y, z = _triple(kind, power, s, dual)
    if kind == "pow":
        return max(-x[0], -y[0], abs(z[0]) - max(x[0], 0.0) ** power * max(y[0], 0.0) ** (1 - power))
    low, high = np.maximum(y, TINY), np.maximum(z, TINY)
    return np.max([-y, -z, np.minimum(x - low * np.log(high / low), low * np.exp(np.minimum(x / low, 700)) - high)])
