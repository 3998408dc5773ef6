"""Turning what users pass into clean arrays, or into an error that says where the fault is."""

import math
import numbers
import sys
from collections.abc import Mapping, Sized
from decimal import Decimal
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.blocks import is_finite
from ..numerics.floats import Array, largest, smallest
from .frames import from_any_library, is_pandas

MAX_DIMENSION = 5_000  # the smaller of rows and features: each step factors a square matrix of this size
MAX_CELLS = 250_000_000  # features that we generate: 2 GB
DENSE_CELLS = 1 << 22  # so many of sparse rows are cheap to make dense
MISSING = "a missing value (NaN)"
STAY_SPARSE = (
    "use fewer features. With linear features, the soft margin keeps sparse rows sparse, and so do the divergence, the "
    "exponent and Chernoff information of two single laws, if they have a ridge"
)
NUMBER_TYPES = numbers.Real | np.bool_ | Decimal


def is_number(value: Any) -> bool:
    return type(value) in (float, int) or (isinstance(value, NUMBER_TYPES) and not isinstance(value, np.timedelta64))


def plain(value: Any) -> Any:
    """A NumPy value as Python would print it."""
    if not isinstance(value, np.ndarray | np.generic):
        return value
    if value.dtype.name.endswith("64[ns]"):  # or it would be a bare integer
        value = value.astype(f"{value.dtype.kind}8[us]")
    return value.tolist()


def place(index: Any, columns: Any = None) -> str:
    row, *column = np.atleast_1d(index)
    if not column:
        return f"row {row}"
    return f"row {row}, column {column[0] if columns is None else repr(plain(columns[column[0]]))}"


def is_sparse(values: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(values)


def has_no_rows(values: Any) -> bool:
    """A sparse matrix has a shape but no length, and a single value has neither."""
    if hasattr(values, "shape"):
        return values.shape[:1] == (0,)
    return isinstance(values, Sized) and not len(values)


def as_array(values: Any, name: str) -> Array:
    """Numbers as a numeric array, and anything else as an array of objects. It may share memory."""
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        return values
    if is_sparse(values):
        check_size(values.shape[0], values.shape[-1], name, STAY_SPARSE)
        values = values.toarray()
    if "numpy.ma" in sys.modules and isinstance(values, list | tuple) and np.ma.MaskedArray in set(map(type, values)):
        values = [row.tolist() if np.ma.isMaskedArray(row) else row for row in values]  # NumPy would unmask the rows
    if "numpy.ma" in sys.modules and isinstance(values, np.ma.MaskedArray) and not values.dtype.names:
        if np.ma.is_masked(values):
            data = as_array(values.data, name)
            return np.where(values.mask, np.array(None).astype(float if data.dtype.kind in "biu" else data.dtype), data)
        values = values.data
    values = from_any_library(values)
    if isinstance(values, set | frozenset | Mapping):
        raise InputError(
            f"{name} is a {type(values).__name__}, which has no rows: pass a list, an array or a DataFrame with a row "
            "for each observation. A tally of symbols goes in counts()."
        )
    if hasattr(values, "__iter__") and not hasattr(values, "__getitem__"):
        values = list(values)
    try:
        # NumPy's own strings would each take the room of the longest.
        is_text = isinstance(values, list | tuple) and values and isinstance(values[0], str)
        array = np.asarray(values, dtype=object if is_text else None)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths: give each row the same columns.") from None
    if array.dtype.kind == "c":
        raise InputError(f"{name} is complex: pass the real and imaginary parts as separate columns.")
    if array.dtype.kind in "UST":
        return np.array(values, dtype=object)  # keeps a number among the text a number
    if array.dtype.kind == "O" and all(map(is_number, array.flat)):
        array = np.array(array.tolist())
        return array.astype(float) if array.dtype.kind == "O" else array
    return array


def check_complete(array: Array, name: str, columns: Any = None, first_row: int = 0, *, missing: bool = False) -> bool:
    """Refuse inf and, unless they are allowed, missing values. Says whether none is missing."""
    if array.dtype.kind in "biu" or (array.dtype.kind == "f" and is_finite(np.atleast_1d(array))):
        return True
    array = np.atleast_1d(array)
    if array.dtype.kind == "O":
        import pandas as pd

        absent = pd.isna(array)
        infinite = np.frompyfunc(_is_infinite, 1, 1)(array).astype(bool)
    else:
        absent, infinite = np.isnan(array), np.isinf(array)
    refuse_first(infinite, name, "an infinite value (inf)", columns, first_row)
    if not missing:
        refuse_first(absent, name, MISSING, columns, first_row)
    return not absent.any()


def _is_infinite(cell: Any) -> bool:
    return isinstance(cell, float | np.floating | Decimal) and math.isinf(cell)


def refuse_first(bad: Array, name: str, what: str, columns: Any = None, first_row: int = 0) -> None:
    if bad.any():
        raise InputError(f"{name} {fault(bad, what, columns, first_row)}")


def fault(bad: Array, what: str, columns: Any, first_row: int) -> str:
    row, *column = np.unravel_index(bad.argmax(), bad.shape)
    return f"has {what} at {place((first_row + row, *column), columns)}: fill it in, or drop its row or column."


def floats(values: Any, name: str, mend: str = "give numbers only") -> Array:
    """A float array that may share memory, and may hold NaN."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    values = from_any_library(values)
    columns = values.columns if is_pandas(values, "DataFrame") else None
    if columns is not None and all(dtype.kind in "biuf" for dtype in values.dtypes):
        return values.to_numpy(dtype=float, na_value=np.nan)
    array = as_array(values, name)
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False)
    array = np.atleast_1d(array)
    check_complete(array, name, columns)
    # In a column of text, blame the cell that does not even look like a number.
    text = [(index, cell) for index, cell in np.ndenumerate(array) if not is_number(cell)]
    index, cell = next((item for item in text if not reads_as_number(item[1])), text[0])
    kind = "text" if isinstance(cell, str) else type(cell).__name__
    raise InputError(f"{name} has {kind} where a number is needed, {plain(cell)!r} at {place(index, columns)}: {mend}.")


def reads_as_number(cell: Any) -> bool:
    try:
        return bool(np.isfinite(float(cell))) and "_" not in str(cell)
    except (TypeError, ValueError, OverflowError):
        return False


def flatten(array: Array, name: str) -> Array:
    """A row or column vector as a 1-D array."""
    if array.ndim > 1 and sum(length != 1 for length in array.shape) > 1:
        raise InputError(f"{name} has shape {array.shape}: it must be one-dimensional.")
    return array.reshape(-1)


def masses(values: Any, name: str) -> Array:
    """A private copy of non-negative numbers that are not all zero."""
    array = flatten(floats(values, name), name).copy()
    if not len(array):
        raise InputError(f"{name} is empty: give at least one value.")
    if not 0 <= smallest(array) <= (top := largest(array)) < math.inf:
        check_complete(array, name)
        raise InputError(f"{name} is negative at row {array.argmin()} ({array.min():g}): it must be zero or more.")
    if not top:
        raise InputError(f"{name} is zero everywhere: at least one entry must be positive.")
    return array


def scalar(value: Any, name: str, *, positive: bool = False, infinite: bool = False) -> float:
    """A non-negative number."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if (
        not is_number(value)
        or math.isnan(value)
        or value < 0
        or (positive and value == 0)
        or (math.isinf(value) and not infinite)
    ):
        kind = ("" if infinite else "finite ") + ("number above 0" if positive else "number, 0 or more")
        raise InputError(f"{name} must be a {kind}, not {plain(value)!r}.")
    return float(value)


def whole_number(value: Any, name: str) -> int:
    if not is_number(value) or not 1 <= value < math.inf or value != int(value):
        raise InputError(f"{name} must be a whole number, 1 or more, not {plain(value)!r}.")
    return int(value)


def optional_flag(value: Any, name: str) -> bool | None:
    if value is not None and not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True, False or None, not {plain(value)!r}.")
    return None if value is None else bool(value)


def random_generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be None, a whole number 0 or more, or a NumPy generator, not {random_state!r}."
        ) from None


def check_rows_match(values: Any, table: Any, name: str) -> None:
    """Refuse a column whose length differs from the table's, or whose index pairs the rows otherwise."""
    if len(values) != len(table):
        raise InputError(f"{name} has {len(values)} entries but X has {len(table)} rows: the lengths must be equal.")
    if all(is_pandas(item, "Series") or is_pandas(item, "DataFrame") for item in (values, table)):
        if not values.index.equals(table.index) and set(values.index) == set(table.index):
            raise InputError(
                f"{name} has the index of X in another order, so its rows could be paired two ways: "
                f"pass {name}.loc[X.index] to pair by label, or {name}.to_numpy() to pair by position."
            )


def check_width(width: int, expected: int, name: str) -> None:
    if width != expected:
        raise InputError(
            f"features gave {width} columns for {name} and {expected} before: give the same for any points."
        )


def check_size(rows: int, columns: int, what: str, mend: str = "use fewer features") -> None:
    if rows * columns > MAX_CELLS or min(rows, columns) > MAX_DIMENSION:
        raise InputError(
            f"{what} would be a dense table of {rows:,} rows by {columns:,} features. The limits are {MAX_CELLS:,} "
            f"cells, and {MAX_DIMENSION:,} for the smaller side: {mend}."
        )


def check_dimension(rows: int, columns: int, what: str) -> None:
    """For rows that the user already holds, and that so cannot be too many."""
    if min(rows, columns) > MAX_DIMENSION:
        check_size(rows, columns, what)
