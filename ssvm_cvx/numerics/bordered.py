"""A positive definite system whose many unknowns have a sparse block, and whose few have a dense one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .floats import EPS, Array
from .tolerances import TINY

Link = tuple[Any, int, int]  # a sparse block, and its first row and column. One off the diagonal is mirrored


def bordered_solver(
    diagonal: Array, links: Sequence[Link], border: Array, corner: Array
) -> Callable[[Array, Array], tuple[Array, Array]]:
    """For [[S, borderᵀ], [border, corner]], where S is the links plus the start of a diagonal.

    Only the corner's upper triangle is read.
    """
    from scipy.linalg import lapack

    inner = _sparse_solver(diagonal, links, border.shape[1])
    eliminated = inner(border)
    matrix = np.triu(corner) + np.triu(corner, 1).T - eliminated @ border.T
    scale = 1 / np.sqrt(abs(matrix.diagonal()) + TINY)
    matrix = matrix * scale * scale[:, None] + EPS * np.eye(len(matrix))
    factors, pivots, _ = lapack.dgetrf(matrix)

    def solve(many: Array, few: Array) -> tuple[Array, Array]:
        few = scale * lapack.dgetrs(factors, pivots, scale * (few - eliminated @ many))[0]
        return inner(many) - few @ eliminated, few

    return solve


def _sparse_solver(diagonal: Array, links: Sequence[Link], size: int) -> Callable[[Array], Array]:
    """It solves along the last axis."""
    if not links:
        inverse = 1 / (diagonal + TINY)
        return lambda right: right * inverse
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import splu

    entries = [(diagonal + TINY, *[np.arange(len(diagonal))] * 2)]
    for block, top, left in links:
        rows, columns = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr)) + top, block.indices + left
        entries.append((block.data, rows, columns))
        if top != left:
            entries.append((block.data, columns, rows))
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    matrix = csc_array((values * (1 + 4 * EPS * (rows == columns)), (rows, columns)), shape=(size, size))
    try:
        factors = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
    except RuntimeError as error:
        raise np.linalg.LinAlgError(str(error)) from error
    return lambda right: factors.solve(right.T).T
