"""Penalties and constraints Σ φ(Lr + a). The only theorem is Fenchel's: φ(v) ≥ y·v − φ*(y) for any v and y."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from flint import arb, fmpq

from .claim import Term
from .exact import Block, NoProofError, Points, Vector, dyadic, matched, moved, rational, rationals, whole_rows

DUAL_ORDER = {1.0: math.inf, 2.0: 2.0, math.inf: 1.0}
MAX_EQUATIONS = 400  # beyond this, exact elimination would take minutes


def norm(v: Vector, order: float) -> Any:
    if order == 2:
        return arb(v @ v).abs_upper().sqrt()
    return abs(v).sum() if order == 1 else max(x if isinstance(x, fmpq) else x.abs_upper() for x in abs(v))


def within(v: Vector, order: float, size: fmpq) -> bool:
    return bool(v @ v <= size**2 if order == 2 else norm(v, order) <= size)


class Function:
    """One term."""

    def __init__(self, term: Term, width: int) -> None:
        self.term, self.kind, self.width = term, term.kind, width
        self.is_finite = term.kind in ("norm", "square", "affine")  # a penalty, not a constraint
        self.offset, self.size = rationals(term.offset), rational(term.size)
        rows, columns, values = term.entries or (np.arange(width), np.arange(width), np.ones(width))
        self.rows, self.columns, self.values = np.asarray(rows), np.asarray(columns), rationals(values)

    def image(self, r: Vector) -> Vector:
        found = self.offset.copy()
        np.add.at(found, self.rows, self.values * r[self.columns])
        return found

    def adjoint(self, y: Vector) -> Vector:
        found = np.full(self.width, fmpq(0))
        np.add.at(found, self.columns, self.values * y[self.rows])
        return found

    def matrix(self, wanted: Any = None) -> Vector:
        """L, or some of its rows."""
        wanted = np.ones(len(self.offset), bool) if wanted is None else wanted
        found, used = np.full((wanted.sum(), self.width), fmpq(0)), wanted[self.rows]
        np.add.at(found, ((np.cumsum(wanted) - 1)[self.rows[used]], self.columns[used]), self.values[used])
        return found

    def allows(self, r: Vector) -> bool:
        if self.is_finite:
            return True
        v = self.image(r)
        return (
            within(v, self.term.order, self.size)
            if self.kind == "ball"
            else not any(v if self.kind == "zero" else v < 0)
        )

    def value(self, r: Vector) -> Any:
        if not self.is_finite:
            return 0 if self.allows(r) else arb.pos_inf()
        v = self.image(r)
        return (
            v[0]
            if self.kind == "affine"
            else self.size * (norm(v, self.term.order) if self.kind == "norm" else v @ v / 2)
        )

    def conjugate(self, y: Vector) -> Any:
        """φ*(y) − a·y."""
        order = DUAL_ORDER[self.term.order]
        allowed = {
            "nonnegative": lambda: all(entry <= 0 for entry in y),
            "norm": lambda: within(y, order, self.size),
            "affine": lambda: y[0] == 1,
        }.get(self.kind, lambda: True)
        if not allowed():
            raise NoProofError("a restriction's multiplier is outside its range")
        cost = self.size * norm(y, order) if self.kind == "ball" else 0
        return (y @ y / (2 * self.size) if self.kind == "square" else cost) - self.offset @ y

    def room(self, y: Vector) -> Any:
        """About half of how far each entry of y may move."""
        if self.kind != "norm":
            return max(abs(y)) * (self.kind != "affine")
        order = DUAL_ORDER[self.term.order]
        return (
            (self.size - abs(y)) / 2 if order == math.inf else max(dyadic(self.size - norm(y, order)), 0) / (2 * len(y))
        )

    def multiplier(self, claimed: Any) -> Vector:
        """The claimed y, brought into its range."""
        y, order = rationals(np.broadcast_to(claimed, len(self.offset))), DUAL_ORDER[self.term.order]
        if self.kind == "norm" and not within(y, order, self.size):
            return y * (self.size / dyadic(arb(norm(y, order)).upper()))
        return np.minimum(y, fmpq(0)) if self.kind == "nonnegative" else y * 0 + 1 if self.kind == "affine" else y


class Penalty:
    def __init__(self, terms: Sequence[Term], width: int) -> None:
        if unknown := {term.kind for term in terms} - {"nonnegative", "zero", "ball", "norm", "square", "affine"}:
            raise NoProofError(f"a {unknown.pop()} constraint or penalty of the user's own cannot be checked exactly")
        self.terms, self.width = [Function(term, width) for term in terms], width
        # Such a term's y can be anything, so it can take up whatever the moments differ by.
        self.absorbs = [k for k, term in enumerate(terms) if term.entries is None and term.kind in ("square", "ball")]

    def allows(self, r: Vector) -> bool:
        return all(term.allows(r) for term in self.terms)

    def value(self, r: Vector) -> Any:
        return sum(term.value(r) for term in self.terms)

    def recession(self) -> Penalty:
        """The limit of h(r₀ + t·r)/t."""
        kinds = {"ball": "zero", "square": "zero"}
        limits = [replace(f.term, kind=kinds.get(f.kind, f.kind), offset=np.zeros(len(f.offset))) for f in self.terms]
        return Penalty(limits, self.width)

    def feasible(self, claimed: Any) -> Vector:
        """The nearest coefficients that meet the linear equalities. Each inequality that they break becomes one."""
        r = start = rationals(claimed)
        linear = [term for term in self.terms if term.kind in ("zero", "nonnegative")]
        pinned = [np.full(len(term.offset), term.kind == "zero") for term in linear]
        while not all(term.allows(r) for term in linear):
            pinned = [mask | (term.image(r) < 0) for term, mask in zip(linear, pinned, strict=True)]
            if sum(map(np.sum, pinned)) > MAX_EQUATIONS:
                raise NoProofError("the primal point breaks too many of its constraints")
            rows = np.vstack([term.matrix(mask) for term, mask in zip(linear, pinned, strict=True)])
            residual = np.concatenate([-term.image(start)[mask] for term, mask in zip(linear, pinned, strict=True)])
            r, _ = moved([whole_rows(rows.T)], start, 0 * start + 1, residual, exactly=True)
        return r

    def multipliers(self, points: Points) -> list[Vector]:
        return [term.multiplier(points.get(term.term.multiplier, 0.0)) for term in self.terms]

    def pull(self, ys: Sequence[Vector]) -> Vector:
        """Σ Lᵀy."""
        return sum((term.adjoint(y) for term, y in zip(self.terms, ys, strict=True)), np.full(self.width, fmpq(0)))

    def cost(self, ys: Sequence[Vector]) -> Any:
        return sum(term.conjugate(y) for term, y in zip(self.terms, ys, strict=True))

    def absorbed(self, ys: Sequence[Vector], difference: Vector) -> list[Vector]:
        """Multipliers with Σ Lᵀy = difference."""
        return [y + (difference - self.pull(ys)) if k == self.absorbs[0] else y for k, y in enumerate(ys)]

    def matched(
        self, rows: list[Block], weights: Vector, ys: Sequence[Vector], target: Any = 0, through: Any = None
    ) -> tuple[Vector, list[Vector]]:
        """Weights and multipliers near these, with Σ weights·rows − Σ Lᵀy = target in the features' columns.

        Each y moves as weights do: its move is the difference of two such weights. If `through` is given,
        the only equation is through · Σ Lᵀy = 0.
        """
        width = rows[0][0].shape[1] if rows else 1
        if self.terms and width > MAX_EQUATIONS:
            raise NoProofError("the restricted test has too many features to be checked exactly")
        blocks, parts, target = list(rows), [weights], target + np.full(width, fmpq(0))
        for term, y in zip(self.terms, ys, strict=True):
            pulls = term.matrix() if through is None else (term.image(through) - term.offset)[:, None]
            pulls = np.column_stack([pulls, np.full((len(y), width - pulls.shape[1]), fmpq(0))])
            if term.kind == "nonnegative":
                plus, minus = 0 * y, -y
            else:
                plus = minus = 0 * y + term.room(y)
            blocks, target = [*blocks, whole_rows(-pulls), whole_rows(pulls)], target + (y - plus + minus) @ pulls
            parts += [plus, minus]
        found = matched(blocks, np.concatenate(parts), target, exactly=through is not None or width <= 8 and bool(ys))
        weights, *moves = np.split(
            found - np.concatenate([0 * weights, *parts[1:]]), np.cumsum(list(map(len, parts)))[:-1]
        )
        return weights, [y + plus - minus for y, plus, minus in zip(ys, moves[::2], moves[1::2], strict=True)]
