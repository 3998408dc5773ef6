"""Passes over tall arrays in blocks, which need no large temporaries and can run on several cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from .floats import Array

T = TypeVar("T")

BLOCK_CELLS = 1 << 16  # a block and its temporaries stay in the cache
THREADED_CELLS = 1 << 22
THREADED_BLOCK_CELLS = 1 << 18  # longer, so that threads seldom wait for the interpreter


def over_blocks(function: Callable[[slice], T], length: int, width: int) -> list[T]:
    """The function's result on each slice of rows, in order. It does not depend on the number of cores."""
    large = length * width > THREADED_CELLS
    step = max((THREADED_BLOCK_CELLS if large else BLOCK_CELLS) // max(width, 1), 8 * width) // 64 * 64 or 64
    if length <= 4 * step:
        return [function(slice(None))]
    blocks = [slice(start, start + step) for start in range(0, length, step)]
    if not large or width > 100:  # wide blocks already keep BLAS's own threads busy
        return list(map(function, blocks))

    def run(share: int) -> list[T]:
        with np.errstate(all="ignore"):
            return list(map(function, blocks[share * len(blocks) // threads : (share + 1) * len(blocks) // threads]))

    threads = min(os.cpu_count() or 1, 4)
    with ThreadPoolExecutor(threads) as pool:
        return [result for results in pool.map(run, range(threads)) for result in results]


def gram(rows: Array, weights: Array) -> Array:
    """rowsᵀ·diag(weights)·rows."""

    def of_block(where: slice) -> Array:
        scaled = rows[where] * np.sqrt(weights[where])[:, None]
        return scaled.T @ scaled

    first, *rest = over_blocks(of_block, *rows.shape)
    return sum(rest, first)


def is_finite(array: Array, copy_to: Array | None = None) -> bool:
    """Whether the floats have a finite sum. Copying them on the way saves a pass."""

    def of_block(where: slice) -> bool:
        if copy_to is not None:
            copy_to[where] = array[where]
        return bool(np.isfinite(np.einsum("i->", (array if copy_to is None else copy_to)[where].ravel(order="K"))))

    return all(over_blocks(of_block, len(array), array.size // max(len(array), 1)))
