"""Passes over tall arrays in blocks. Memory is the bottleneck, so the aim is to need no large temporaries."""

import math
from typing import Any

import numpy as np

from .floats import Array, every

BLOCK_CELLS = 1 << 16  # a block and its temporaries stay in the cache
READING_CELLS = 1 << 18  # a pass that only reads the rows can take longer blocks
NARROW = range(16, 65)  # widths
RUN = 128  # rows


def blocks(length: int, width: int, cells: int = BLOCK_CELLS) -> list[slice]:
    step = max(cells // max(width, 1), 8 * width) // 128 * 128 or 128
    return [slice(start, start + step) for start in range(0, length, step)] if length > step else [slice(None)]


def gram(rows: Array, weights: Array) -> Array:
    """rowsᵀ·diag(weights)·rows."""
    if rows.shape[1] in NARROW and len(rows) > 8 * RUN and rows.flags.c_contiguous:
        return _gram_in_runs(rows, weights)
    if weights.strides == (0,) and len(weights):  # they are equal
        return rows.T @ rows * weights[0]
    roots, result = np.sqrt(weights)[:, None], None
    for where in blocks(*rows.shape):
        scaled = rows[where] * roots[where]
        result = scaled.T @ scaled if result is None else np.add(result, scaled.T @ scaled, out=result)
    return result  # type: ignore[return-value]


def _gram_in_runs(rows: Array, weights: Array) -> Array:
    """Many small products stay in the cache, and on one thread, which at these widths is quicker than one large one."""
    width, is_uniform = rows.shape[1], weights.strides == (0,)
    result = np.zeros((width, width))
    for where in blocks(*rows.shape):
        scaled = rows[where] if is_uniform else rows[where] * np.sqrt(weights[where])[:, None]
        whole = len(scaled) // RUN * RUN
        runs = scaled[:whole].reshape(-1, RUN, width)
        result += np.add.reduce(runs.mT @ runs) + scaled[whole:].T.dot(scaled[whole:])
    return result * weights[0] if is_uniform else result


def row_sizes(rows: Any, sizes: Array) -> Array:
    """|rows| @ sizes."""
    if rows.size <= BLOCK_CELLS or not isinstance(rows, np.ndarray) or rows.ndim == 1:
        return abs(rows) @ sizes
    return np.concatenate([abs(rows[where]) @ sizes for where in blocks(*rows.shape)])


def column_sizes(weights: Array, rows: Any) -> Array:
    """weights @ |rows|."""
    if rows.size <= BLOCK_CELLS or not isinstance(rows, np.ndarray):
        return weights @ abs(rows)
    return np.sum([weights[where] @ abs(rows[where]) for where in blocks(*rows.shape)], axis=0)


def is_finite(array: Array, copy_to: Array | None = None) -> bool:
    """True only if all the floats are finite. Copying them on the way saves a pass."""
    if array.size < 4096 and copy_to is None:
        return every(np.isfinite(array))
    for where in blocks(len(array), array.size // max(len(array), 1)):
        if copy_to is not None:
            copy_to[where] = array[where]
        block = (array if copy_to is None else copy_to)[where].ravel(order="K")
        if not math.isfinite(np.einsum("i->", block)):
            return False
    return True
