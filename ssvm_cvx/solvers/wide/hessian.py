"""The dual's Hessian, diag(θ) + K/λ with K the rows' Gram matrix, on the moves that keep each side's total.

Wide rows are nearly orthogonal but for a few heavy columns, such as the commonest words. So a diagonal plus those
columns preconditions conjugate gradients, however weak the ridge. Rows of one entry are inverted exactly.
"""

import math
from typing import Any

import numpy as np

from ...numerics.floats import NEGLIGIBLE, Array
from .dual import Dual, Point

FORCING = 0.02  # conjugate gradients stop when the residual's energy has fallen to this share
MOST_ITERATIONS = 400
FIRST_HEAVY, HEAVY_CELLS = 24, 1 << 23
SINGLE_FLOOR = 1e-12  # of a row's square: so much on the diagonal keeps that inverse from cancelling to nothing
FAINT = 8.0  # a trace of K/λθ below which no column is worth taking


class Hessian:
    def __init__(self, dual: Dual) -> None:
        self.dual = dual
        self.norms = self.diagonal = self._squares(np.ones(dual.width))
        self.heavy = np.array([dual.by_row(unit) for unit in np.eye(len(dual.sides)).tolist()])  # then the columns
        self.top, self.iterations = np.zeros(0, int), 0.0  # those columns, and what the last step took
        self.means: Any = []  # of those columns on each side, which `heavy` has had taken off
        self.is_single = all(not side.is_dense and np.diff(side.rows.indptr).max() <= 1 for side in dual.sides)
        if self.is_single:
            self.diagonal = self.norms * SINGLE_FLOOR

    def _squares(self, columns: Array) -> Array:
        return np.concatenate([side.squares @ columns for side in self.dual.sides]) / self.dual.ridge

    def _widen(self) -> None:
        """Take more columns as heavy, if there is room and a step would then cost less than the last one did."""
        dual, totals = self.dual, len(self.dual.sides)
        rows, entries, taken = len(dual.pi), dual.entries, len(self.heavy) - totals
        count = min(max(4 * taken, FIRST_HEAVY), max(HEAVY_CELLS, entries) // rows, dual.width, rows)
        before, after = (entries + rows * columns / 2 for columns in (taken, count))
        factoring = rows * count**2 / 50  # BLAS is that much faster
        if self.is_single or count <= taken or self.iterations * before < 4 * after + factoring:
            return
        energy = dual.squares(dual.pi)
        self.top = top = np.argpartition(energy, -count)[-count:]
        light, self.means = np.ones(dual.width), []
        self.heavy, light[top] = np.vstack([self.heavy[:totals], np.empty((count, rows))]), 0.0
        for side, sign, part in zip(dual.sides, dual.signs, dual.parts, strict=True):
            block = side.rows[:, top] if side.is_dense else side.rows[:, top].toarray()
            mean, unit = side.weights @ block, sign / math.sqrt(dual.ridge)
            self.heavy[totals:, part] = (block - mean).T * unit
            self.means.append(mean * unit)
        self.diagonal = self._squares(light)

    def factor(self, theta: Array) -> None:
        """The preconditioner is inverted by Woodbury's identity."""
        if not len(self.top) and self.norms @ (1 / theta) > FAINT:
            self.iterations = math.inf
        self._widen()
        self.theta, self.room, self.iterations = theta, 1 / (theta + self.diagonal), 0.0
        if self.is_single:
            self.columns = self.dual.ridge + self.dual.squares(self.room)
            gram = self.heavy @ np.transpose(list(map(self._light, self.heavy)))
        else:
            scaled = self.heavy * np.sqrt(self.room)
            gram = scaled @ scaled.T + np.diag(np.arange(len(scaled)) >= len(self.dual.sides))
        unit = gram.diagonal() ** -0.5
        self.root = np.linalg.inv(np.linalg.cholesky(gram * np.outer(unit, unit) + NEGLIGIBLE * np.eye(len(unit))))
        self.root *= unit

    def _light(self, right: Array) -> Array:
        """The inverse, leaving out the totals and the heavy columns."""
        x = self.room * right
        return x - self.room * self.dual.scores(self.dual.pull(x) / self.columns) if self.is_single else x

    def _fitted(self, right: Array) -> Array:
        return (self.root @ (self.heavy @ self._light(right))) @ self.root

    def refitted(self, at: Point, scores: Array, residual: Array) -> tuple[Array, Array]:
        """A better primal point than the dual point's own g, which magnifies its error along the heavy columns."""
        if not len(self.top):
            return at.g, scores
        g, change = at.g.copy(), self._fitted(residual)[-len(self.top) :]
        g[self.top] -= change / math.sqrt(self.dual.ridge)
        return g, scores - np.append(self.means @ change, change) @ self.heavy

    def roughly(self, right: Array) -> Array:
        x = self._light(right - self._fitted(right) @ self.heavy)
        for part in self.dual.parts:  # what rounding left
            x[part] -= self.room[part] * (x[part].sum() / self.room[part].sum())
        return x

    def solve(self, right: Array, forcing: float = FORCING) -> Array:
        dual, x, shortest = self.dual, np.zeros(len(right)), 1.0
        direction = better = self.roughly(right)
        energy = first = right @ better
        while energy > forcing * first > 0 and self.iterations < MOST_ITERATIONS:
            image = self.theta * direction + dual.scores(dual.pull(direction)) / dual.ridge
            length = energy / (direction @ image)
            x, right = x + length * direction, right - length * image
            better, shortest = self.roughly(right), min(shortest, length)
            energy, last = right @ better, energy
            direction = better + energy / last * direction
            self.iterations += 1
        # One step more needs no product. It is exact for the rows that are too light for the iterations to notice.
        return x + better * np.maximum(shortest, self.theta / (self.theta + len(x) * self.norms))
