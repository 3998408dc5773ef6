"""The matrix of inner products k(xᵢ, xⱼ) of some rows. It is computed tile by tile, and never held whole."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from .floats import EPS, ROUNDING, Array
from .threads import in_parallel, one_thread

WIDE = 32  # columns
FAR = 64.0  # γ‖x − centre‖², beyond which a distance is not taken from dot products
OWN_ROUNDING = 64 * EPS  # of √(k(x, x)·k(z, z)): how far a user's function is taken to be from a true kernel


class Gram(ABC):
    tile = 256, 256  # its columns and rows. It stays in the cache
    dtype: type = float
    is_wide = False  # a tile takes long enough, outside Python, for threads to help
    tables: tuple[Any, ...]  # the rows, and then whatever else is kept for each of them

    @abstractmethod
    def block(self, other: Self) -> Array:
        """k(x, z), for each x here and each z of the other."""

    @abstractmethod
    def lengths(self) -> Array:
        """√k(x, x)."""

    @abstractmethod
    def rounding(self) -> Array | float:
        """A bound, for each x, on the error of k(z, x) over the product of the two lengths."""

    def rough(self) -> Self:
        """The same in single precision, where that is quicker and keeps about six digits."""
        return self

    def __len__(self) -> int:
        return self.tables[0].shape[0]

    def __getitem__(self, rows: Any) -> Self:
        part = copy(self)
        part.tables = tuple(table[rows] for table in self.tables)
        return part

    def _pieces(self, size: int) -> list[tuple[slice, Self]]:
        return [(where := slice(start, start + size), self[where]) for start in range(0, len(self), size)]

    @one_thread()
    def matrix(self, other: Self | None, out: Array | None = None) -> Array:
        """The same as `block`, for more than a tile. With no other, it fills only its own upper triangle."""
        columns = self if other is None else other
        out = np.empty((len(self), len(columns))) if out is None else out
        for across, some in columns._pieces(2 * self.tile[1]):
            for down, part in self._pieces(max(math.prod(self.tile) // (2 * len(some)), 1)):
                if other is not None or down.start < across.stop:
                    out[down, across] = part.block(some)
        return out

    @one_thread()
    def times(self, coef: Array, at: Self | None = None) -> Array:
        """Σⱼ coefⱼ k(xⱼ, z) at these rows z, or at its own. Only the rows with a coefficient are computed."""
        used, at = np.flatnonzero(coef), self if at is None else at
        sums, coef, terms = np.zeros(len(at)), coef[used].astype(self.dtype), self[used]._pieces(self.tile[0])

        def add(piece: tuple[slice, Self]) -> None:
            for some, term in terms:
                sums[piece[0]] += coef[some] @ term.block(piece[1])

        pieces = at._pieces(math.prod(self.tile) // min(max(len(used), 16), self.tile[0]))
        if self.is_wide and len(pieces) * len(terms) > 16:
            in_parallel(add, pieces)
        else:
            for piece in pieces:
                add(piece)
        return sums

    def doubt(self, coef: Array) -> Array:
        """A bound on the error of `times` at each row."""
        count, lengths = int(np.count_nonzero(coef)), self.lengths()
        summing = (min(count, self.tile[0]) + count / self.tile[0] + 8) * EPS / 2
        return (self.rounding() + summing) * lengths * (abs(coef) @ lengths)


class Gaussian(Gram):
    """exp(−γ‖x − z‖²). With the squared lengths as two more columns, one matrix product gives the exponents."""

    def __init__(self, rows: Array, gamma: float, centre: Array) -> None:
        scaled = (rows - centre) * math.sqrt(gamma / math.log(2))  # exp2 is the quicker in double, and exp in single
        squares, ones = np.einsum("ij,ij->i", scaled, scaled), np.ones(len(rows))
        left, right = np.column_stack([2 * scaled, -squares, -ones]), np.column_stack([scaled, ones, squares])
        self.gamma, self.tables = gamma, (rows, left, right, squares * math.log(2))
        self.is_wide = rows.shape[1] >= WIDE
        self.reach = np.nan_to_num(self.tables[3].max(initial=0.0), nan=np.inf)

    def block(self, other: Self) -> Array:
        powers = self.tables[1] @ other.tables[2].T
        if other.reach > FAR and (far := ~(other.tables[3] <= FAR)).any():
            from scipy.spatial.distance import cdist

            powers[:, far] = cdist(self.tables[0], other.tables[0][far], "sqeuclidean") * (-self.gamma / math.log(2))
        if self.reach + other.reach > FAR / 2:
            np.maximum(powers, -70.0, out=powers)  # arithmetic that underflows is slow, and 2⁻⁷⁰ is within `rounding`
        return np.exp2(powers, out=powers) if self.dtype is float else np.exp(powers, out=powers)

    def rough(self) -> Self:
        if self.reach > FAR:
            return self
        other, (rows, left, right, squares) = copy(self), self.tables
        other.dtype, other.tables = (
            np.float32,
            (rows, (left * math.log(2)).astype(np.float32), right.astype(np.float32), squares),
        )
        return other

    def lengths(self) -> Array:
        return np.ones(len(self))

    def rounding(self) -> Array:
        # With a = √γ‖x − centre‖ and t = √γ‖x − z‖, the exponent is off by (d + 6)·EPS·(2a + t)² at most, and
        # exp(−t²)(2a + t)² ≤ 4a² + 2.
        squares = np.where(self.tables[3] <= FAR, self.tables[3], 0.0)
        return (self.tables[0].shape[1] + 6) * EPS * (4 * squares + 2) + 2 * ROUNDING


class Power(Gram):
    """(γ x·z + coef0)^degree, with coef0 ≥ 0."""

    def __init__(self, rows: Array, gamma: float, coef0: float, degree: int) -> None:
        extended = np.column_stack([rows * math.sqrt(gamma), np.full(len(rows), math.sqrt(coef0))])
        self.degree, self.tables, self.is_wide = degree, (rows, extended), rows.shape[1] >= WIDE

    def block(self, other: Self) -> Array:
        base = self.tables[1] @ other.tables[1].T
        if not 1 < self.degree <= 16:
            return base**self.degree
        out = base * base
        for _ in range(self.degree - 2):  # for a low degree, a power is many times slower
            out *= base
        return out

    def lengths(self) -> Array:
        return np.einsum("ij,ij->i", self.tables[1], self.tables[1]) ** (self.degree / 2)

    def rounding(self) -> float:
        return 2 * self.degree * (self.tables[1].shape[1] + 6) * EPS


class Own(Gram):
    """The user's function k(X, Y). Its values are data, as a feature function's are."""

    tile = 256, 1024  # a call may cost more than a small tile's arithmetic

    def __init__(self, rows: Array, function: Callable[[Array, Array], Array], lengths: Array | None = None) -> None:
        if lengths is None:
            diagonal = [function(part, part).diagonal() for part in np.array_split(rows, len(rows) // 128 + 1)]
            lengths = np.sqrt(abs(np.concatenate(diagonal, dtype=float)))
        self.function, self.tables = function, (rows, lengths)

    def block(self, other: Self) -> Array:
        return self.function(self.tables[0], other.tables[0]).astype(float, copy=False)

    def lengths(self) -> Array:
        return self.tables[1]

    def rounding(self) -> float:
        return 2 * OWN_ROUNDING


class Sparse(Gram):
    """x·z, for sparse rows. A product goes through the features, and so costs only two passes over the rows."""

    tile = 1024, 1024

    def __init__(self, rows: Any) -> None:
        self.tables = (rows,)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.tables[0][rows])

    @cached_property
    def _columns(self) -> Any:
        return self.tables[0].T.tocsr()

    def block(self, other: Self) -> Array:
        return (self.tables[0] @ other._columns).toarray()

    def times(self, coef: Array, at: Self | None = None) -> Array:
        return (self if at is None else at).tables[0] @ (coef @ self.tables[0])

    def lengths(self) -> Array:
        return np.sqrt(self.tables[0].power(2).sum(axis=1))

    def rounding(self) -> Array:
        return (np.diff(self.tables[0].indptr) + 8) * EPS / 2

    def doubt(self, coef: Array) -> Array:
        rows, used = abs(self.tables[0]), np.flatnonzero(coef)
        sizes, terms = abs(coef) @ rows, np.bincount(rows[used].indices, minlength=rows.shape[1])
        return rows @ ((terms + 8) * EPS / 2 * sizes) + self.rounding() * (rows @ sizes)
