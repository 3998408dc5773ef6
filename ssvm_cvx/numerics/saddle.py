"""The sparse Newton system of an interior-point method, [H Bᵀ; B −D], whose entries span dozens of orders."""

import numpy as np
from numpy.linalg import norm
from scipy import sparse
from scipy.sparse.linalg import splu

from .floats import Array

REGULARISATION = 1e-15  # of the equilibrated matrix, so that dependent equations do no harm
LONG = 40  # a row with more entries is eliminated last, and is no pivot unless it must be: it would fill the factors
SHUNNED, BANNED = 2.0**-30, 2.0**-200
LARGE = 15_000  # unknowns: beyond this one long pivot can take a minute
FILLED = 20  # times the matrix's entries: factors that are too dense to go on with
MAX_REFINEMENTS = 10
ENOUGH = 1e-13  # a relative residual
OPTIONS = {"SymmetricMode": True, "Equil": False}


class Saddle:
    """The pattern stays the same from step to step, so the order of elimination is found once."""

    order: Array | None = None
    is_filling = False
    is_frugal = False  # it gives up some accuracy to keep the factors sparse

    def factor(self, square: sparse.csr_array, rows: sparse.csr_array, stiffness: Array, bends: int) -> None:
        """`stiffness` is 1/D, which is infinite for an equation. The last `bends` rows are curvature, not walls.

        A row with one entry is folded into H.
        """
        self.stiffness, self.single = stiffness, (np.diff(rows.indptr) <= 1) & np.isfinite(stiffness)
        self.bounds, others = rows[self.single], rows[~self.single]
        hessian = square + sparse.diags_array(stiffness[self.single] @ self.bounds.power(2))
        give = sparse.diags_array(-1 / stiffness[~self.single])
        self.matrix = sparse.block_array([[hessian, others.T], [others, give]], format="csr")
        soft = slice(len(stiffness) - bends, None)
        self.scale = _equilibrated(self.matrix, hessian.diagonal() + stiffness[soft] @ rows[soft].power(2))
        balanced = self.matrix.copy()
        balanced.data *= np.repeat(self.scale, np.diff(balanced.indptr)) * self.scale[balanced.indices]
        signs = sparse.diags_array(np.repeat([1.0, -1.0], [square.shape[0], others.shape[0]]))
        try:
            self._factor(balanced + REGULARISATION * signs)
        except RuntimeError:  # a long sum rounded the regularisation away, and left a pivot of exactly zero
            self._factor(balanced + REGULARISATION * len(self.scale) * signs)

    def _factor(self, balanced: sparse.csr_array) -> None:
        if self.order is None or len(self.order) != len(self.scale) or self.is_filling:
            is_long = np.diff(balanced.indptr) > LONG
            self.is_frugal |= self.is_filling or len(is_long) > LARGE
            self.order = _order(balanced, is_long, "COLAMD" if self.is_frugal else "MMD_AT_PLUS_A")
            self.shun = np.where(is_long, BANNED if self.is_frugal else SHUNNED, 1.0)
        balanced.data *= np.repeat(self.shun, np.diff(balanced.indptr))
        self.factors = splu(balanced[self.order].tocsc()[:, self.order], "NATURAL", 0.01, 1, 1, options=OPTIONS)
        self.is_filling = not self.is_frugal and self.factors.nnz > FILLED * max(balanced.nnz, LARGE)

    def solve(self, top: Array, bottom: Array) -> tuple[Array, Array]:
        """dx and v with H dx + Bᵀv = top and B dx − D v = bottom."""
        pushed = self.stiffness[self.single] * bottom[self.single]
        right = np.append(top + self.bounds.T @ pushed, bottom[~self.single])
        found = self.scale * self._refined(self.scale * right)
        dx, v = found[: len(top)], np.empty(len(bottom))
        v[~self.single], v[self.single] = found[len(top) :], self.stiffness[self.single] * (self.bounds @ dx) - pushed
        return dx, v

    def _refined(self, right: Array) -> Array:
        """Conjugate residuals, which soon undo the regularisation in the few directions where it matters."""
        found, left, size = np.zeros(len(right)), right, norm(right)
        steps: list[tuple[Array, Array]] = []
        while len(steps) < MAX_REFINEMENTS and size > ENOUGH * norm(right):
            step = np.empty(len(right))
            step[self.order] = self.factors.solve((self.shun * left)[self.order])
            image = self.scale * (self.matrix @ (self.scale * step))
            for earlier, its_image in steps:
                step, image = step - (share := image @ its_image) * earlier, image - share * its_image
            steps.append((step / (length := norm(image)), image / length))
            better = found + (left @ steps[-1][1]) * steps[-1][0]
            left = right - self.scale * (self.matrix @ (self.scale * better))
            if not norm(left) < 0.95 * size:
                break
            found, size = better, norm(left)
        return found


def _equilibrated(matrix: sparse.csr_array, curvatures: Array) -> Array:
    """Ruiz's symmetric scaling, started from the variables' own curvatures."""
    scale, lengths = np.ones(matrix.shape[0]), np.diff(matrix.indptr)
    scale[: len(curvatures)] = np.where(curvatures > 0, curvatures, 1.0) ** -0.5
    sizes, starts = abs(matrix.data), matrix.indptr[:-1][lengths > 0]
    for sweep in range(4):
        tops = np.ones(len(scale))
        tops[lengths > 0] = np.maximum.reduceat(sizes * scale[matrix.indices], starts) * scale[lengths > 0]
        if not sweep:
            tops[: len(curvatures)], tops[len(curvatures) :] = 1.0, tops[len(curvatures) :] ** 2
        scale /= np.sqrt(np.where(tops > 0, tops, 1.0))
    return scale


def _order(matrix: sparse.csr_array, is_long: Array, rule: str) -> Array:
    """An order that SuperLU gives with a factorisation, and then the long rows. COLAMD's allows for any pivots."""
    short = np.flatnonzero(~is_long)
    pattern = 1.0 * (matrix[short][:, short] != 0) + sparse.diags_array(np.full(len(short), 2.0 * LONG))
    order = np.argsort(splu(pattern.tocsc(), rule, 0.0, options=OPTIONS).perm_c) if len(short) else short
    return np.append(short[order], np.flatnonzero(is_long))
