"""Rational numbers, balls, and feature rows in whole numbers.

A ball is a midpoint and a radius that are proven to enclose a real number. A comparison of balls is true only if it
holds for every number in them, so each test in this package is written to be true when the proof goes through.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat, fmpz_mat

from .claim import Features, Law

Vector = Any  # a NumPy array of rationals or balls
Block = tuple[Any, int]  # rows of whole numbers, and their denominator
Bounds = Iterator[tuple[Any, Any]]  # a lower and an upper bound, of which either may be None
Points = Mapping[str, Any]
INFINITE = (math.inf, math.inf)
PIECE = 1 << 16  # products held at once
MAX_FILLED = 25_000_000  # cells of sparse rows, with their zeros


class NoProofError(Exception):
    """The claim's points do not lead to a bound. The message says why."""


def rational(value: Any) -> fmpq:
    return value if isinstance(value, fmpq) else fmpq(*value.as_integer_ratio())


def vector(values: Iterable[Any]) -> Vector:
    return np.fromiter(values, object)


def rationals(values: Any) -> Vector:
    return vector(map(rational, np.ravel(values).tolist()))


def weights_of(values: Any, length: int) -> Vector:
    """Claimed weights, with the negative ones raised to zero."""
    if len(values) != length:
        raise NoProofError("the dual point does not have one weight for each row")
    return rationals(np.maximum(values, 0))


def normalised(weights: Vector) -> Vector:
    if not (mass := weights.sum()) > 0:
        raise NoProofError("a law in the dual point has no mass")
    return weights / mass


def least(values: Iterable[Any]) -> arb:
    """A number that is at most each of them."""
    ends = [ball.lower() if ball.is_finite() else arb.neg_inf() for ball in map(arb, values)]
    return min(ends, default=arb.pos_inf())


def rounded(value: Any, towards: float) -> float:
    """The nearest double on one side of a ball."""
    ball = arb(value)
    end = float(ball.upper() if towards > 0 else ball.lower())
    if math.isnan(end):
        return towards
    return end if (ball <= end if towards > 0 else ball >= end) else math.nextafter(end, towards)


def dyadic(ball: Any) -> fmpq:
    """A ball's midpoint."""
    mantissa, exponent = arb(ball).mid().man_exp()
    return fmpq(mantissa) * fmpq(2) ** int(exponent)


def soft_max(scores: Vector, law: Vector, rho: Any) -> Any:
    """ρΛ(scores/ρ): the maximum at ρ = 0, and the mean at ρ = ∞, which is written None."""
    if rho is None:
        return law @ scores
    top = -least(-scores)
    return top + rho * (law @ vector(((s - top) / rho).exp() for s in scores)).log() if rho else top


def divergence(p: Vector, q: Vector) -> arb:
    """D(p‖q). A weight is exactly zero, or proven positive."""
    if not all(b > 0 for a, b in zip(p, q, strict=True) if not a == 0):
        raise NoProofError("the dual point has mass where its reference law has none")
    return sum((a * arb(a / b).log() for a, b in zip(p, q, strict=True) if not a == 0), arb(0))


def whole(values: Vector) -> tuple[Any, int]:
    """Rationals as whole numbers over one denominator."""
    numerators, denominator = fmpq_mat(1, len(values), values.tolist()).numer_denom()
    return vector(map(int, numerators.entries())), int(denominator)


def whole_rows(rows: Vector) -> Block:
    numerators, denominator = whole(rows.ravel())
    return numerators.reshape(rows.shape), denominator


def shifted(values: Any) -> tuple[Any, int]:
    """Doubles as whole numbers, and the binary places that they were shifted by."""
    if not np.isfinite(values).all():
        raise NoProofError("a feature is not finite")
    fraction, exponent = np.frexp(np.asarray(values, float))
    places = 53 - int(exponent.min(initial=53))
    return (fraction * 2.0**53).astype(np.int64).astype(object) << (exponent - 53 + places).astype(object), places


class Rows:
    """ψ = entries / scale, exactly."""

    def __init__(self, features: Features) -> None:
        self.entries, places = shifted(features.values)
        self.scale = 1 << places
        if features.terms is not None:
            degree = max(map(len, features.terms))
            monomials = [self.entries[:, t].prod(axis=1) << places * (degree - len(t)) for t in features.terms]
            self.entries, self.scale = np.column_stack(monomials), 1 << places * degree
        self.matrix, self.size = fmpz_mat(self.entries.tolist()), self.entries.shape[1]

    def scores(self, coef: Vector) -> Vector:
        return vector((self.matrix * fmpq_mat(len(coef), 1, (coef / self.scale).tolist())).entries())

    def moments(self, weights: Vector) -> Vector:
        kind = arb_mat if any(isinstance(weight, arb) for weight in weights) else fmpq_mat
        return vector((kind([weights.tolist()]) * kind(self.matrix)).entries()) / self.scale


class SparseRows:
    """The same, from the entries that are not zero."""

    def __init__(self, features: Features) -> None:
        given = features.values.tocoo()
        (self.values, places), self.rows, self.columns = shifted(given.data), given.row, given.col
        self.scale, (self.length, self.size) = 1 << places, given.shape

    def scores(self, coef: Vector) -> Vector:
        return self._product(coef, self.columns, self.rows, self.length)

    def moments(self, weights: Vector) -> Vector:
        return self._product(weights, self.rows, self.columns, self.size)

    def _product(self, factors: Vector, sources: Any, targets: Any, length: int) -> Vector:
        numbers, unit = (factors, 1) if any(isinstance(factor, arb) for factor in factors) else whole(factors)
        sums = np.zeros(length, object)
        for part in (slice(at, at + PIECE) for at in range(0, len(sources), PIECE)):
            np.add.at(sums, targets[part], self.values[part] * numbers[sources[part]])
        return sums * fmpq(1, unit * self.scale)

    @property
    def entries(self) -> Any:
        """Only elimination needs these."""
        if self.length * self.size > MAX_FILLED:
            raise NoProofError("the sparse rows are too many and too wide to be eliminated exactly")
        found = np.zeros((self.length, self.size), object)
        np.add.at(found, (self.rows, self.columns), self.values)
        return found


class Symbols:
    """Indicators, whose rows are never formed."""

    def __init__(self, features: Features) -> None:
        self.codes, self.size = np.asarray(features.values), features.symbols or 0

    def scores(self, coef: Vector) -> Vector:
        return coef[self.codes]

    def moments(self, weights: Vector) -> Vector:
        masses = np.full(self.size, fmpq(0))
        np.add.at(masses, self.codes, weights)
        return masses


class Side:
    """A single law, and its feature rows."""

    def __init__(self, law: Law) -> None:
        assert law.features is not None
        kind = SparseRows if hasattr(law.features.values, "tocoo") else Rows
        self.rows: Any = (kind if law.features.symbols is None else Symbols)(law.features)
        self.weights = rationals(law.weights)
        self.law = normalised(self.weights)

    def soft_max(self, scores: Vector, rho: Any) -> Any:
        return soft_max(scores, self.law, rho)

    def block(self, sign: int, *totals: int) -> Block:
        """±ψ, and then constant columns, which make an equation of the weights' total."""
        entries = self.rows.entries
        constants = np.full((len(entries), 1), self.rows.scale, object) * np.array(totals, object)
        return np.column_stack([sign * entries, constants]), self.rows.scale


def moved(
    rows: Sequence[Block], weights: Vector, room: Vector, residual: Vector, give: Any = 0, exactly: bool = False
) -> tuple[Vector, Vector]:
    """Weights whose sum over the rows has changed by exactly `residual`, and each one's change over its room.

    With B = diag(room)·rows, the changes are B(BᵀB)⁻¹·residual: balls, unless they are wanted `exactly`.
    A ridge leaves the moments free, so there any weights will do: `give` is added to the diagonal of BᵀB, in all
    but the last column, and lets them move part of the way.
    """
    if not any(residual):
        return weights, 0 * room
    scale, (sizes, unit) = math.lcm(*(denominator for _, denominator in rows)), whole(room)
    stacked = np.vstack([block * (scale // denominator) for block, denominator in rows]) * sizes[:, None]
    b = [fmpz_mat(stacked[at : at + 200].tolist()) for at in range(0, len(stacked), 200)]  # short pieces stay in cache
    width, unit = len(residual), unit * scale
    gram = fmpq_mat(sum((piece.transpose() * piece for piece in b), fmpz_mat(width, width)))
    right = fmpq_mat(width, 1, (residual * unit).tolist())
    for j in range(width - 1):
        gram[j, j] += give * unit**2
    changes = vector(_times_solution(b, gram, right, exactly))
    return vector(w + r * t if r else w for w, r, t in zip(weights, room, changes, strict=True)), changes


def _times_solution(b: list[fmpz_mat], gram: fmpq_mat, right: fmpq_mat, exactly: bool) -> list[Any]:
    """b·x, for some x with gram·x = right."""
    width = gram.ncols()
    if width > 24 and not exactly:  # elimination is slow here, and balls succeed unless the matrix is singular
        balls = arb_mat(gram).solve(arb_mat(right), nonstop=True)
        changes = [entry for piece in b for entry in (arb_mat(piece) * balls).entries()]
        if all(change.rad() < 2.0**-100 for change in changes):
            return changes
    reduced, rank = fmpq_mat([row + end for row, end in zip(gram.tolist(), right.tolist(), strict=True)]).rref()
    solution = fmpq_mat(width, 1)
    for row in reduced.tolist()[:rank]:
        if (pivot := next(j for j, entry in enumerate(row) if entry)) == width:
            raise NoProofError(
                "in exact arithmetic no weights on the dual point's rows have the required moments: "
                "the answer treats features as dependent, or a point as on a face, to within rounding"
            )
        solution[pivot, 0] = row[-1]
    numerators, denominator = solution.numer_denom()
    return [(fmpq if exactly else arb)(entry) / denominator for piece in b for entry in (piece * numerators).entries()]


def matched(rows: Sequence[Block], weights: Vector, target: Any = 0, exactly: bool = False) -> Vector:
    """Non-negative weights near these, whose sum over the rows is exactly the target."""
    for _ in range(64 if exactly else 8):
        ends = np.cumsum([len(block) for block, _ in rows])[:-1]
        parts = zip(rows, map(whole, np.split(weights, ends)), strict=True)
        residual = target - sum((sizes @ block) * fmpq(1, unit * scale) for (block, scale), (sizes, unit) in parts)
        room = weights if exactly else rationals(weights.astype(float))  # any will do, and short numbers are quick
        found, changes = moved(rows, weights, room, residual, exactly=exactly)
        if all(weight > 0 or weight == 0 for weight in found):
            return found
        weights = np.where([2 * change > -1 for change in changes], weights, fmpq(0))  # such rows lie off a face
    raise NoProofError("the dual point is too far from meeting its constraints to be repaired")
