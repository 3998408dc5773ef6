"""Passes over tall arrays in blocks. Memory is the bottleneck, so the aim is to need no large temporaries."""

import math

import numpy as np

from .floats import Array

BLOCK_CELLS = 1 << 16  # a block and its temporaries stay in the cache
READING_CELLS = 1 << 18  # a pass that only reads the rows can take longer blocks


def blocks(length: int, width: int, cells: int = BLOCK_CELLS) -> list[slice]:
    step = max(cells // max(width, 1), 8 * width) // 128 * 128 or 128
    return [slice(start, start + step) for start in range(0, length, step)] if length > step else [slice(None)]


def gram(rows: Array, weights: Array) -> Array:
    """rowsᵀ·diag(weights)·rows."""
    result = np.zeros((rows.shape[1],) * 2)
    for where in blocks(*rows.shape):
        scaled = rows[where] * np.sqrt(weights[where])[:, None]
        result += scaled.T @ scaled
    return result


def is_finite(array: Array, copy_to: Array | None = None) -> bool:
    """True only if all the floats are finite. Copying them on the way saves a pass."""
    if array.size < 4096 and copy_to is None:
        return bool(np.isfinite(array).all())
    for where in blocks(len(array), array.size // max(len(array), 1)):
        if copy_to is not None:
            copy_to[where] = array[where]
        block = (array if copy_to is None else copy_to)[where].ravel(order="K")
        if not math.isfinite(np.einsum("i->", block)):
            return False
    return True
