"""Samples that stay where they are: in a memory-mapped file, or in a Dask array."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.cloud import uniform
from ..numerics.floats import Array, log_mgf
from ..numerics.progress import tick
from ..numerics.stored import StoredCloud, StoredRows
from .checks import MAX_CELLS, MISSING, check_complete, fault
from .maps import FeatureMap

PART_CELLS = 1 << 22  # the features of one part take 32 MB
PREVIEW_ROWS = 1 << 15


def is_stored(X: object) -> bool:
    return isinstance(X, np.memmap) or ("dask.array" in sys.modules and isinstance(X, sys.modules["dask.array"].Array))


class Source:
    """A stored array, checked once and then read part by part."""

    gap: str | None = None  # the refusal of its first missing value, less the subject

    def __init__(self, array: Any) -> None:
        if not isinstance(array, np.memmap):
            array = array.copy()  # a new graph, so that the caller's later assignments do not reach it
            array = array.compute_chunk_sizes() if np.isnan(array.size) else array
            array = array.rechunk({1: -1}) if array.ndim == 2 else array
        if array.ndim not in (1, 2) or not array.size or array.dtype.kind not in "biuf":
            raise InputError(
                f"X is a stored array of {array.dtype} with shape {array.shape}: it must hold numbers, "
                "with one row for each point and at least one row."
            )
        self.array = array
        stride = len(array) // PREVIEW_ROWS | 1
        parts, gaps = zip(*self.map(partial(_check_and_thin, stride), array.size // len(array)), strict=True)
        self.preview, self.gap = np.concatenate(parts), next(filter(None, gaps), None)

    def map(self, function: Callable[[Array, int], Any], width: int) -> list[Any]:
        """The results of function(points, number of their first row). A Dask array uses the active client."""
        task = partial(_in_parts, function, max(PART_CELLS // width, 1))
        if isinstance(self.array, np.memmap):
            return task(self.array, 0)
        import dask

        tick()
        starts = np.cumsum([0, *self.array.chunks[0][:-1]]).tolist()
        chunks = zip(self.array.to_delayed().ravel(), starts, strict=True)
        results = dask.compute(*(dask.delayed(task)(chunk, start) for chunk, start in chunks))
        return [result for chunk in results for result in chunk]

    def cloud(self, features: FeatureMap, name: str) -> StoredCloud:
        preview = features.rows(self.preview, name)
        shape = len(self.array), preview.shape[1]
        return StoredCloud(
            StoredRows(shape, preview, partial(self._map_rows, features, name, shape[1])), uniform(shape[0])
        )

    def _map_rows(self, features: FeatureMap, name: str, width: int, function: Callable[[Array], Any]) -> list[Any]:
        return self.map(partial(_on_rows, features, name, function), max(width, self.preview[0].size))

    def load(self, name: str) -> Array:
        if self.array.size > MAX_CELLS:
            raise InputError(
                f"{name} is a stored array of {self.array.size:,} cells. Only the divergence, the exponent and "
                "Chernoff information read one block by block, and not with indicators(); otherwise the limit is "
                f"{MAX_CELLS:,} cells: pass a random subsample."
            )
        return np.asarray(self.array)


def _in_parts(function: Callable[[Array, int], Any], length: int, chunk: Array, start: int) -> list[Any]:
    results = []
    for at in range(0, len(chunk), length):
        tick()
        part = np.asarray(chunk[at : at + length])
        results.append(function(part.astype(float if part.dtype.kind == "f" else np.int64, copy=False), start + at))
    return results


def _check_and_thin(stride: int, points: Array, start: int) -> tuple[Array, str | None]:
    complete = check_complete(points, "X", first_row=start, missing=True)
    return points[-start % stride :: stride].copy(), None if complete else fault(np.isnan(points), MISSING, None, start)


def _on_rows(features: FeatureMap, name: str, function: Callable[[Array], Any], points: Array, start: int) -> Any:
    return function(features.rows(points, f"{name} (counting from row {start})"))


class TiltedWeights:
    """The weights of a tilted stored sample, computed if they are ever asked for."""

    def __init__(self, cloud: StoredCloud, coef: Array) -> None:
        self.cloud, self.coef = cloud.centred(cloud.typical_row()), coef

    @cached_property
    def values(self) -> Array:
        coef = self.coef
        scores = np.concatenate(self.cloud.map(lambda part: part.scores(coef)))
        return log_mgf(scores, self.cloud.weights, -np.log(len(scores)))[1]
