"""Weighted least squares on tall rows: the step of the interior-point method, and of repairs."""

from collections.abc import Callable

import numpy as np

from .blocks import gram
from .floats import EPS, NEGLIGIBLE, Array, every, weighted_sum
from .tolerances import TINY_DAMPING

WEAK_PIVOT = 1e-6  # of its column's size: below this a Cholesky factor has lost too many digits
SLIGHT_RIDGE = 1e-19  # of each column's mean square


def normal_solver(rows: Array, weights: Array, diagonal: Array | float = 0.0) -> Callable[[Array], Array]:
    """Factor rowsᵀ·diag(weights)·rows + diag(diagonal), and return the function that solves with it."""
    from scipy.linalg import lapack

    width = rows.shape[1]
    if not width:
        return lambda right: right
    normal = gram(rows, weights)
    normal.flat[:: width + 1] += diagonal
    if (triangle := firm_cholesky(normal, WEAK_PIVOT)) is None:  # QR copes with twice the digits of conditioning
        floor = np.diag(np.sqrt(diagonal) + 16 * EPS * np.sqrt(normal.diagonal()) + TINY_DAMPING)
        triangle = np.asfortranarray(np.linalg.qr(np.concatenate([rows * np.sqrt(weights)[:, None], floor]), mode="r"))
    return lambda right: lapack.dpotrs(triangle, right)[0]


def cholesky(matrix: Array) -> Array | None:
    """The upper factor. NumPy's, because SciPy has a second pool of BLAS threads, and the two slow each other."""
    try:
        return np.linalg.cholesky(matrix).T
    except np.linalg.LinAlgError:
        return None


def firm_cholesky(matrix: Array, least: float) -> Array | None:
    """The same, if each pivot is above this share of its column's size."""
    triangle = cholesky(matrix)
    is_firm = triangle is not None and every(triangle.diagonal() > least * np.sqrt(matrix.diagonal()))
    return triangle if is_firm else None


def exceeds(matrix: Array, least: float) -> bool:
    """Whether all of a symmetric matrix's eigenvalues are above `least`. Factoring it is quicker than finding them."""
    if every(2 * matrix.diagonal() - np.add.reduce(abs(matrix)) > least):  # Gershgorin's test is quicker still
        return True
    shifted = matrix.copy()
    shifted.ravel()[:: len(matrix) + 1] -= least
    return (factor := cholesky(shifted)) is not None and factor[-1, -1] > 0


def project(weights: Array, rows: Array, target: Array | float = 0.0, caps: Array | None = None) -> Array:
    """Move weights within [0, caps], each in proportion to its room, until weights @ rows = target."""
    magnitudes = abs(rows)
    best, least, stalls = weights, np.inf, 0
    for _ in range(12):
        residual = target - weighted_sum(weights, rows)
        size, error = weights @ magnitudes, abs(residual).max(initial=0.0)
        if (abs(residual) <= 2 * EPS * size).all():
            return weights
        stalls += not error < 0.9 * least
        if error < least:
            best, least = weights, error
        if stalls > (0 if least < NEGLIGIBLE * size.max() else 2) or not np.isfinite(error):
            break
        room = weights if caps is None else np.minimum(weights, caps - weights)
        # The slight ridge keeps a residual of rounding size, in a direction that no row has, from counting.
        step = normal_solver(rows, room, SLIGHT_RIDGE * (room @ magnitudes**2))(residual)
        weights = np.clip(weights + room * (rows @ step), 0.0, caps)
    return best
