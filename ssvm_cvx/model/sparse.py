"""Sparse rows as points. Only code that asks for them meets them: elsewhere they are made dense, or refused."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..errors import InputError
from ..numerics.floats import Array
from .checks import DENSE_CELLS, MAX_DIMENSION, MISSING, as_array, place

GLIMPSED = 64


class SparseRows(csr_array):
    """Floats, which like other points have a length. They are not sorted: that can take longer than a solve."""

    def __len__(self) -> int:
        return int(self.shape[0])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(as_array(self, "the points"), dtype)


def read_sparse(matrix: Any, name: str, copy: bool) -> tuple[SparseRows, bool]:
    """Any of SciPy's formats, and whether no value is missing."""
    if matrix.dtype.kind == "c":
        raise InputError(f"{name} is complex: pass the real and imaginary parts as separate columns.")
    rows = SparseRows(matrix, dtype=float, copy=copy)
    if np.isfinite(rows.data).all():
        return rows, True
    refuse_entry(rows, np.isinf(rows.data), name, "an infinite value (inf)")
    return rows, False


def refuse_entry(rows: Any, bad: Array, name: str, what: str) -> None:
    """`bad` has one flag for each stored entry."""
    if bad.any():
        where = np.searchsorted(rows.indptr, bad.argmax(), "right") - 1, rows.indices[bad.argmax()]
        raise InputError(f"{name} has {what} at {place(where)}: fill it in, or drop its row or column.")


def dense_parts(matrix: Any) -> Iterator[Array]:
    """Checked rows, a few at a time."""
    rows, _ = read_sparse(matrix, "points", copy=False)
    refuse_entry(rows, np.isnan(rows.data), "points", MISSING)
    step = min(DENSE_CELLS // max(rows.shape[1], 1) + 1, MAX_DIMENSION)
    return (rows[at : at + step].toarray() for at in range(0, max(len(rows), 1), step))


def glimpse(rows: Any) -> Array:
    """Dense rows to look at: of large sparse ones, only the columns that hold the most."""
    if math.prod(rows.shape) > DENSE_CELLS:
        rows = rows[:, np.argsort(-np.bincount(rows.indices, rows.data**2, rows.shape[1]))[:GLIMPSED]]
    return rows.toarray()
