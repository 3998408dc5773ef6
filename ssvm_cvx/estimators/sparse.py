"""Wide sparse rows, as dense rows with the same dot products and no more columns than rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.sparse import csr_array, issparse

from ..errors import InputError
from ..model.checks import MAX_DIMENSION
from ..model.maps import FeatureMap
from ..numerics.floats import Array
from ..results.hyperplane import Hyperplane

DENSE_CELLS = 1 << 22  # up to this many, sparse rows are simply made dense


def is_wide(rows: Any) -> bool:
    return issparse(rows) and rows.shape[1] > min(rows.shape[0], MAX_DIMENSION) and np.prod(rows.shape) > DENSE_CELLS


def compressed(
    rows: Any, features: FeatureMap, weights: Array | None = None, scale: Array | float = 1.0
) -> tuple[Array, Callable[[Hyperplane], Hyperplane]]:
    """Rows that stand in for these features' rows over `scale`, and the way back for a hyperplane on them."""
    if not issparse(rows):
        return rows, lambda plane: replace(plane, features=features)
    counted = np.arange(rows.shape[0]) if weights is None else np.flatnonzero(weights)
    if len(counted) > MAX_DIMENSION:
        raise InputError(
            f"two classes have {len(counted):,} sparse rows of {rows.shape[1]:,} features, and one of those numbers "
            f"must be at most {MAX_DIMENSION:,}: use fewer features, as with TfidfVectorizer(max_features=2000)."
        )
    part = csr_array(rows, dtype=float)[counted]
    part.data /= np.broadcast_to(scale, part.shape[1])[part.indices]
    factor, order, rank, _ = lapack.dpstrf((part @ part.T).toarray(), lower=1)
    factor, dense = np.tril(factor[:, :rank]), np.zeros((rows.shape[0], max(rank, 1)))
    dense[counted[order - 1], :rank] = factor

    def restored(plane: Hyperplane) -> Hyperplane:
        shares = solve_triangular(factor[:rank], plane.coef[:rank], lower=True, trans="T")
        normal = part[order[:rank] - 1].T @ shares / scale
        return Hyperplane(features, normal, np.zeros(len(normal)), -plane.intercept, plane.labels)

    return dense, restored
