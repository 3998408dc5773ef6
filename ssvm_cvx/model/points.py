"""Points: a 1-D array of numbers or symbols, a 2-D array of rows, or a DataFrame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.blocks import is_finite
from ..numerics.floats import Array
from .checks import as_array, check_complete, is_pandas, plain

Points = Any


def as_points(values: Any, name: str, *, copy: bool = True) -> Points:
    """Checked points. The copy is what makes later changes by the caller harmless."""
    if is_pandas(values, "MultiIndex") and None not in values.names:  # named levels are columns
        values = values.to_frame(index=False, allow_duplicates=True)
    if is_pandas(values, "DataFrame"):
        if values.columns.has_duplicates:
            raise InputError(
                f"{name} has two columns named {values.columns[values.columns.duplicated()][0]!r}: rename one."
            )
        numeric = values.select_dtypes(["floating"])
        if values.isna().any(axis=None) or np.isinf(numeric).any(axis=None):
            check_complete(values.to_numpy(dtype=object), name, values.columns)
        points = values.copy() if copy else values
    else:
        points = as_array(values.tolist() if is_pandas(values, "MultiIndex") else values, name)
        if points.ndim not in (1, 2):
            got = f"a single value, {values!r}" if points.ndim == 0 else f"an array of shape {points.shape}"
            raise InputError(f"{name} is {got}: give a sequence of symbols, or a table with one row for each point.")
        # Narrow types would overflow, or round, inside the user's own feature functions.
        if points.dtype.kind == "f" and copy:
            given, points = points, np.empty_like(points, dtype=float)
            if not is_finite(given, copy_to=points):
                check_complete(points, name)
        else:
            check_complete(points, name)
            wide = {"f": float, "i": np.int64, "u": np.int64 if points.itemsize < 8 else None}.get(points.dtype.kind)
            points = points.astype(wide or points.dtype, copy=copy)
        if copy:
            points.flags.writeable = False
    if not points.size:
        raise InputError(f"{name} is empty, with no {'columns' if len(points) else 'rows'}: give at least one point.")
    return points


def take(points: Points, index: Any) -> Points:
    if is_pandas(points, "DataFrame"):
        return points.iloc[index]
    return np.compress(index, points, axis=0) if getattr(index, "dtype", None) == np.dtype(bool) else points[index]


def show(points: Points, row: Any) -> str:
    """One point, for a message."""
    return repr(plain(np.asarray(take(points, slice(row, row + 1))).squeeze()))


def join(parts: list[Points]) -> Points:
    """Stack points of one layout."""
    if len(parts) == 1:
        return parts[0]
    if is_pandas(parts[0], "DataFrame"):
        import pandas as pd

        return pd.concat(parts, ignore_index=True)
    return np.concatenate(parts)


@dataclass(frozen=True)
class Layout:
    """The shape and the column names that a set of features expects."""

    width: int | None  # None for 1-D points
    columns: tuple[Any, ...] | None

    @staticmethod
    def of(*tables: Points) -> "Layout":
        for table in tables:
            if is_pandas(table, "DataFrame"):
                return Layout(table.shape[1], tuple(table.columns))
        return Layout(tables[0].shape[1] if tables[0].ndim == 2 else None, None)

    @property
    def names(self) -> list[str]:
        if self.columns is not None:
            return [str(column) for column in self.columns]
        return ["z"] if self.width in (None, 1) else [f"z{column}" for column in range(self.width or 0)]

    def read(self, values: Any, name: str) -> Points:
        """Points for one use. A single point is accepted too."""
        if is_pandas(values, "Series") and self.columns is not None and set(values.index) == set(self.columns):
            values = values.to_frame().T.infer_objects()
        if np.isscalar(values) or getattr(values, "ndim", None) == 0:
            values = [plain(values)]
        points = as_points(values, name, copy=False)
        if points.ndim == 1 and len(points) == self.width:
            points = points[None]
        return self.conform(points, name)

    def conform(self, points: Points, name: str) -> Points:
        """The same points in this layout. Named columns are matched by name."""
        if is_pandas(points, "DataFrame"):
            if self.columns is not None:
                if tuple(points.columns) == self.columns:
                    return points
                if odd := set(points.columns) ^ set(self.columns):
                    raise InputError(
                        f"{name} has the columns {list(points.columns)}, but {list(self.columns)} are expected: "
                        f"add, drop or rename {sorted(odd, key=str)}."
                    )
                return points[list(self.columns)]
            points = as_array(points, name)
        width = points.shape[1] if points.ndim == 2 else 1
        if width != (self.width or 1):
            raise InputError(
                f"{name} has {width} columns, but {self.width or 1} are expected: use the same columns throughout."
            )
        points = points.reshape(-1) if self.width is None else points.reshape(-1, width)
        if self.columns is None:
            return points
        import pandas as pd

        return pd.DataFrame(points, columns=list(self.columns)).infer_objects()


class Alphabet:
    """The distinct values among some points, in the order in which they first appear."""

    def __init__(self, points: Points) -> None:
        self.is_numbered = _is_numbered(array := as_array(points, "points"))
        self.is_numeric = self.is_numbered or _is_numeric(array)
        if self.is_numbered:
            self.first = self.codes = self._codes = array
            self._sorted = array.astype(float)
        elif self.is_numeric:
            self._sorted, first, inverse = np.unique(_keys(array), return_index=True, return_inverse=True)
            order = np.argsort(first)
            self._codes = np.argsort(order)
            self.first, self.codes = first[order], self._codes[inverse]
        else:
            seen: dict[Any, int] = {}
            self.codes = np.array([seen.setdefault(key, len(seen)) for key in _hashable(array)])
            self.first = np.unique(self.codes, return_index=True)[1]
        self.symbols = take(points, self.first)

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def _lookup(self) -> dict[Any, int]:
        return {key: code for code, key in enumerate(_hashable(as_array(self.symbols, "points")))}

    def contains(self, points: Points) -> Array:
        return self.locate(points) >= 0

    def locate(self, points: Points) -> Array:
        """The position of each point in the alphabet, or −1."""
        array = as_array(points, "points")
        if self.is_numbered and array.ndim == 1 and array.dtype == np.int64:
            return np.where(array.view(np.uint64) < len(self), array, -1)  # a negative number reads as a huge one
        if self.is_numeric and _is_numeric(array):
            keys = _keys(array)
            if keys.dtype != self._sorted.dtype:
                return np.full(len(array), -1)
            at = np.minimum(np.searchsorted(self._sorted, keys), len(self) - 1)
            return np.where(self._sorted[at] == keys, self._codes[at], -1)
        return np.array([self._lookup.get(key, -1) for key in _hashable(array)], dtype=int)


def _is_numbered(array: Array) -> bool:
    """Whether the points are 0..N−1, the default alphabet, in which a symbol is its own position."""
    return (
        array.ndim == 1
        and array.dtype.kind == "i"
        and array[-1] == len(array) - 1
        and bool((array == np.arange(len(array))).all())
    )


def _is_numeric(array: Array) -> bool:
    """Whether floats can hold these values exactly."""
    return array.dtype.kind in "bf" or (array.dtype.kind in "iu" and -(2**53) < array.min() and array.max() < 2**53)


def _keys(array: Array) -> Array:
    rows = np.ascontiguousarray(array.reshape(len(array), -1) + 0.0, dtype=float)  # adding 0.0 turns −0 into 0
    if array.dtype.kind == "f" and rows.shape[1] <= 3:  # 0.1 + 0.2 on a grid is the symbol 0.3
        with np.errstate(all="ignore"):
            unit = 10.0 ** np.clip(11 - np.floor(np.log10(abs(rows))), 0, 22)
            short = np.round(rows * unit) / unit
        rows = np.where((abs(short - rows) <= 8 * abs(np.spacing(rows))) & (unit > 1), short + 0.0, rows)
    return rows[:, 0] if rows.shape[1] == 1 else rows.view(f"V{8 * rows.shape[1]}")[:, 0]


def _hashable(array: Array) -> Any:
    rows = array.reshape(len(array), -1)
    return rows[:, 0].tolist() if rows.shape[1] == 1 else map(tuple, rows.tolist())
