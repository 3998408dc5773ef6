"""Points: a 1-D array of numbers or symbols, a 2-D array of rows, a DataFrame or, if asked for, sparse rows."""

import datetime as dt
import warnings
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.blocks import is_finite
from ..numerics.floats import Array, every
from .checks import MISSING, as_array, check_complete, is_number, is_pandas, is_sparse, plain, refuse_first
from .columns import (
    EMPTY,
    NUMBERS,
    as_objects,
    columns_of,
    comparable,
    is_numeric,
    is_text,
    merged,
    standard,
    widened,
)
from .frames import from_any_library
from .keys import Keys

Points = Any
TALLY_NAMES = {"count", "counts", "proportion"}  # as value_counts() names its column
FOR_A_TALLY = " For the number of times that each value was seen, use sv.counts()."
PLAIN_TYPES = {np.dtype(float), np.dtype(np.int64), np.dtype(bool)}


def as_points(values: Any, name: str, *, copy: bool = True, missing: bool = False, sparse: bool = False) -> Points:
    """Checked points. The copy is what makes later changes by the caller harmless."""
    points, complete = read_points(values, name, copy=copy, sparse=sparse)
    if not (complete or missing):
        refuse_missing(points, name)
    return points


def read_points(values: Any, name: str, *, copy: bool = True, sparse: bool = False) -> tuple[Points, bool]:
    """Points that may have missing values, and whether they have none."""
    values = from_any_library(values)
    if _is_tally(values):
        warnings.warn(
            f"{name} looks like the result of value_counts(), and each count is taken for one observation. For the "
            "values that were counted, use sv.counts(). If the counts are the observations, rename their column.",
            stacklevel=4,
        )
    if is_pandas(values, "MultiIndex"):  # named levels are columns
        values = values.tolist() if None in values.names else values.to_frame(index=False, allow_duplicates=True)
    if sparse and is_sparse(values) and values.ndim == 2:
        from .sparse import read_sparse

        points, complete = read_sparse(values, name, copy)
    else:
        points, complete = (_read_frame if is_pandas(values, "DataFrame") else _read_array)(values, name, copy)
    if 0 in points.shape:
        raise InputError(f"{name} is empty, with no {'columns' if len(points) else 'rows'}: give at least one point.")
    return points, complete


def _is_tally(values: Any) -> bool:
    if not (is_pandas(values, "Series") and values.name in TALLY_NAMES):
        return False
    return len(values) > 1 and values.dtype.kind in "iuf" and values.is_monotonic_decreasing


def refuse_missing(points: Points, name: str) -> None:
    if is_sparse(points):
        from .sparse import refuse_entry

        refuse_entry(points, np.isnan(points.data), name, MISSING)
    else:
        import pandas as pd

        refuse_first(np.asarray(pd.isna(points)), name, MISSING, getattr(points, "columns", None))


def _read_frame(frame: Any, name: str, copy: bool) -> tuple[Points, bool]:
    if frame.columns.has_duplicates:
        raise InputError(f"{name} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}: rename one.")
    frame = _standard_frame(frame, name)
    kinds = np.array(["T" if is_text(dtype) else dtype.kind for dtype in frame.dtypes])
    complete = True
    for kind in set(kinds) - set("biu"):
        part = frame if (kinds == kind).all() else frame.iloc[:, kinds == kind]
        if kind in "mMT":
            complete &= not part.isna().any(axis=None)
        else:
            cells = part.to_numpy(dtype=float if kind == "f" else object)
            complete &= check_complete(cells, name, part.columns, missing=True)
    return frame.copy() if copy else frame, complete


def _standard_frame(frame: Any, name: str) -> Any:
    if set(frame.dtypes) <= PLAIN_TYPES:
        return frame
    frame = frame.copy(deep=False)
    for at, dtype in enumerate(frame.dtypes):
        if dtype not in PLAIN_TYPES and not is_text(dtype):
            frame.isetitem(at, standard(frame.iloc[:, at], f"column {plain(frame.columns[at])!r} of {name}"))
    return frame


def _read_array(values: Any, name: str, copy: bool) -> tuple[Points, bool]:
    points = as_array(values, name)
    if points.ndim not in (1, 2):
        got = f"a single value, {values!r}" if points.ndim == 0 else f"an array of shape {points.shape}"
        raise InputError(f"{name} is {got}: give a sequence of symbols, or a table with one row for each point.")
    if points.dtype.kind == "O" and points.size:
        columns = columns_of(points)
        if all(column.kind in (NUMBERS, EMPTY) for column in columns):
            points = np.column_stack([column.numbers(name) for column in columns]).reshape(points.shape)
    if points.dtype.kind == "f" and copy:
        given, points = points, np.empty_like(points, dtype=float)
        if not (complete := is_finite(given, copy_to=points)):
            points[...] = given  # the copy stopped where the check did
            complete = check_complete(points, name, missing=True)
    else:
        complete, points = check_complete(points, name, missing=True), widened(points, copy)
    if copy:
        points.flags.writeable = False
    return points, complete


def take(points: Points, index: Any) -> Points:
    if is_pandas(points, "DataFrame"):
        return points.iloc[index]
    is_mask = getattr(index, "dtype", None) == np.dtype(bool)
    return np.compress(index, points, axis=0) if is_mask and not is_sparse(points) else points[index]


def show(points: Points, row: Any) -> str:
    """One point, for a message."""
    return repr(plain(np.asarray(take(points, slice(row, row + 1))).squeeze()))


def join(parts: list[Points]) -> Points:
    """Stack points of one layout."""
    if len(parts) == 1:
        return parts[0]
    if any(map(is_sparse, parts)):
        from scipy.sparse import csr_array, vstack

        return next(map(type, filter(is_sparse, parts)))(vstack(list(map(csr_array, parts))))
    if is_pandas(parts[0], "DataFrame"):
        import pandas as pd

        types = zip(parts[0].columns, *(part.dtypes for part in parts), strict=True)
        unlike = {label: object for label, *dtypes in types if len(set(dtypes)) > 1 and set(dtypes) - PLAIN_TYPES}
        parts = [part.astype(unlike) for part in parts] if unlike else parts
        return _standard_frame(pd.concat(parts, ignore_index=True), "the pooled points")
    if not all(map(is_numeric, parts)) and len({part.dtype for part in parts}) > 1:
        parts = [as_objects(part) for part in parts]
    return np.concatenate(parts)


@dataclass(frozen=True)
class Layout:
    """The shape and the column names that a set of features expects."""

    width: int | None  # None for 1-D points
    columns: tuple[Any, ...] | None
    kinds: tuple[str, ...] | None = field(default=None, compare=False)  # what each column holds, if that is known

    @staticmethod
    def of(*tables: Points) -> "Layout":
        first = next((table for table in tables if is_pandas(table, "DataFrame")), tables[0])
        width, columns = first.shape[1] if first.ndim == 2 else None, getattr(first, "columns", None)
        shape = Layout(width, None if columns is None else tuple(columns))
        if any(map(is_sparse, tables)):  # there may be millions of columns
            return shape
        if columns is None and all(map(is_numeric, tables)):
            return Layout(width, None, (NUMBERS,) * (width or 1))
        kinds = _kinds(first)
        for table in tables:
            if table is not first and shape._fits(table):
                kinds = list(map(merged, kinds, _kinds(shape.conform(table, "points"))))
        return Layout(width, shape.columns, tuple(kinds))

    def _fits(self, points: Points) -> bool:
        if self.columns is not None and is_pandas(points, "DataFrame"):
            return set(points.columns) == set(self.columns)
        return points.size == len(points) * (self.width or 1)

    @cached_property
    def is_numeric(self) -> bool:
        return set(self.kinds or ()) <= {NUMBERS}

    @property
    def names(self) -> list[str]:
        if self.columns is not None:
            return [str(column) for column in self.columns]
        return ["z"] if self.width in (None, 1) else [f"z{column}" for column in range(self.width or 0)]

    def read(self, values: Any, name: str, *, missing: bool = False, sparse: bool = False) -> Points:
        """Points for one use. A single point is accepted too."""
        if self.columns is not None:
            values = _from_records(values, self.columns)
        if np.isscalar(values) or getattr(values, "ndim", None) == 0 or isinstance(values, dt.date | dt.timedelta):
            values = [plain(values)]
        points = as_points(values, name, copy=False, missing=missing, sparse=sparse)
        if points.ndim == 1 and len(points) == self.width:
            points = points[None]
        return self.conform(points, name, sparse=sparse)

    def conform(self, points: Points, name: str, *, sparse: bool = False) -> Points:
        """The same points in this layout. Named columns are matched by name, and must hold comparable values."""
        if is_sparse(points) and not (sparse and self.width and self.columns is None and self.is_numeric):
            points = as_array(points, name)
        points = self._reshaped(points, name)
        if self.kinds is None or (self.is_numeric and is_numeric(points)):
            return points
        for kind, column in zip(self.kinds, columns_of(points), strict=True):
            if not comparable(kind, column.kind):
                hint = FOR_A_TALLY if column.kind == NUMBERS and self.width is None else ""
                raise InputError(
                    f"{name} has {column.kind}, such as {column.example()}, where the other points have {kind}. "
                    "These types cannot be compared: correct that cell, or store the column in one way on both sides. "
                    "Convert text to numbers or dates and not the reverse, and give dates the zone they were taken in."
                    + hint
                )
        return points

    def _reshaped(self, points: Points, name: str) -> Points:
        labels = ()
        if is_pandas(points, "DataFrame"):
            labels = points.columns
            if self.columns is not None:
                if tuple(points.columns) == self.columns:
                    return points
                if odd := set(points.columns) ^ set(self.columns):
                    raise InputError(
                        f"{name} has the columns {list(points.columns)}, but {list(self.columns)} are expected: "
                        f"add, drop or rename {sorted(odd, key=str)}.{FOR_A_TALLY * bool(odd & TALLY_NAMES)}"
                    )
                return points[list(self.columns)]
            points = as_array(points, name)
        width = points.shape[1] if points.ndim == 2 else 1
        if width != (self.width or 1):
            raise InputError(
                f"{name} has {width} columns, but {self.width or 1} are expected: use the same columns throughout."
                + FOR_A_TALLY * bool({*labels, *(self.columns or ())} & TALLY_NAMES)
            )
        points = points.reshape(-1) if self.width is None else points.reshape(-1, width)
        if self.columns is None:
            return points
        import pandas as pd

        return _standard_frame(pd.DataFrame(points, columns=list(self.columns)), name)


def _from_records(values: Any, columns: tuple[Any, ...]) -> Any:
    """A frame, if these are one or more dicts, Series or named tuples with just these columns."""
    rows = []
    for row in values if isinstance(values, list) and values else [values]:
        row = row._asdict() if isinstance(row, tuple) and hasattr(row, "_asdict") else row
        if not (isinstance(row, Mapping) or is_pandas(row, "Series")) or set(row.keys()) != set(columns):
            return values
        rows.append(np.fromiter((row[label] for label in columns), object))
    import pandas as pd

    cells = np.stack(rows)
    if all(map(is_number, cells.flat)) and (cells == cells).all():  # a stream's rows are too many for frames
        return cells
    return pd.DataFrame(cells, columns=list(columns), dtype=object)


def _kinds(points: Points) -> list[str]:
    if is_numeric(points) and not np.isnan(np.asarray(take(points, slice(1)), dtype=float)).any():
        return [NUMBERS] * (points.shape[1] if points.ndim == 2 else 1)
    return [column.kind for column in columns_of(points)]


class Alphabet:
    """The distinct values among some points, in the order in which they first appear. Missing is one of them."""

    _last: Callable[[], "Alphabet | None"] = staticmethod(lambda: None)

    def __init__(self, points: Points) -> None:
        self.is_numbered = _is_numbered(array := _exact(points))
        self.is_numeric = self.is_numbered or _is_numeric(array)
        if self.is_numbered:
            self.first = self.codes = array
        elif self.is_numeric:
            self._keys = Keys(array)
            self.first, self.codes = self._keys.first, self._keys.codes
        else:
            seen: dict[Any, int] = {}
            self.codes = np.array([seen.setdefault(key, len(seen)) for key in _hashable(points)])
            self.first = np.unique(self.codes, return_index=True)[1]
        is_frozen = isinstance(points, np.ndarray) and points.flags.owndata and not points.flags.writeable
        self.symbols = points if is_frozen and len(self.first) == len(points) else take(points, self.first)

    @staticmethod
    def shared(points: Points) -> "Alphabet":
        """The last one asked for, if it is still in use and lists just these numbers. Rivals often have one support."""
        found = Alphabet._last()
        if found is None or not _is_same_array(found.symbols, points) or len(found.codes) != len(points):
            Alphabet._last = weakref.ref(found := Alphabet(points))
        return found

    @cached_property
    def _keys(self) -> Keys:
        return Keys(self.first)  # of numbered points: the others have theirs from the start

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {key: code for code, key in enumerate(_hashable(self.symbols))}

    def contains(self, points: Points) -> Array:
        return self.locate(points) >= 0

    def locate(self, points: Points) -> Array:
        """The position of each point in the alphabet, or −1."""
        array = _exact(points)
        if self.is_numbered and array.ndim == 1 and array.dtype == np.int64:
            is_known = array.view(np.uint64) < len(self.first)  # a negative number reads as a huge one
            return array.copy() if every(is_known) else np.where(is_known, array, -1)
        if self.is_numeric and _is_numeric(array):
            return self._keys.locate(array)
        return np.array([self._positions.get(key, -1) for key in _hashable(points)], dtype=int)


def _exact(points: Points) -> Array:
    """The points as one array. It is empty where floats would lose something, and the columns must be read apart."""
    if is_pandas(points, "DataFrame"):
        whole = (points.iloc[:, at].to_numpy() for at, dtype in enumerate(points.dtypes) if dtype.kind in "iu")
        if not is_numeric(points) or not all(map(_is_numeric, whole)):
            return np.empty(0, object)
    return as_array(points, "points")


def _is_numbered(array: Array) -> bool:
    """Whether the points are 0..N−1, the default alphabet, in which a symbol is its own position."""
    return (
        array.ndim == 1
        and array.dtype.kind == "i"
        and array[-1] == len(array) - 1
        and every(array == np.arange(len(array)))
    )


def _is_numeric(array: Array) -> bool:
    """Whether floats can hold these values exactly."""
    return array.dtype.kind in "bf" or (array.dtype.kind in "iu" and -(2**53) < array.min() and array.max() < 2**53)


def _is_same_array(first: Points, second: Points) -> bool:
    if not (isinstance(first, np.ndarray) and isinstance(second, np.ndarray) and first.dtype.kind in "biuf"):
        return False
    return first is second or (first.dtype == second.dtype and np.array_equal(first, second))


def _hashable(points: Points) -> Any:
    columns = columns_of(points)
    return columns[0].cells() if len(columns) == 1 else zip(*(column.cells() for column in columns), strict=True)
