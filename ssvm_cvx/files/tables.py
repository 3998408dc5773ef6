"""The kinds for points: tables, their columns, and the cells that JSON has no type for."""

import datetime as dt
import math
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np
import pandas as pd
from flint import fmpq, fmpz
from scipy.sparse import csr_array

from ..model.points import Alphabet, Layout, Points, as_points
from .codec import As, Fields, Loading, Saving, all_of, attributes, numbers, register, require

Table: TypeAlias = np.ndarray | pd.DataFrame
Rows: TypeAlias = Table | csr_array  # the points of a sample
MAX_DIGITS = 20_000
MAX_COLUMNS = 5_000_000


def checked(loading: Loading, points: Points, missing: bool = False, sparse: bool = False) -> Points:
    loading.spend(points.size if sparse else math.prod(points.shape))
    return as_points(points, "a table in it", copy=False, missing=missing, sparse=sparse)


def _as_text(name: str, show: Any, parse: Any, *types: type) -> None:
    def build(_: Loading, text: str) -> Any:
        require(len(text) <= MAX_DIGITS, f"a {name} has at most {MAX_DIGITS:,} characters")
        return parse(text)

    register(name, lambda value, _: {"text": show(value)}, build, *types, is_shared=False)


def _rational(text: str) -> Any:
    numerator, denominator = text.split("/")
    return fmpq(fmpz(numerator), fmpz(denominator))


def _ratio(value: Any) -> str:
    return f"{fmpz(value.numerator)}/{fmpz(value.denominator)}"


def _zone(zone: Any) -> str | None:
    return None if zone is None else getattr(zone, "key", None) or getattr(zone, "zone", None) or _offset(zone)


def _offset(zone: dt.tzinfo) -> str:
    """A zone with no name keeps its instants, though not its summer time."""
    return str(dt.timezone(dt.datetime(2000, 1, 1, tzinfo=zone).utcoffset() or dt.timedelta()))


def _in_zone(times: Any, zone: str | None) -> Any:
    require(zone is None or not zone.startswith("dateutil/"), "a zone is named as in the IANA database")  # or a path
    return times if zone is None else times.tz_localize("UTC").tz_convert(zone)


def _instant(_: Loading, utc: str, zone: str | None) -> Any:
    return _in_zone(pd.Timestamp(utc), zone)


_as_text("float", repr, float, float)
_as_text("integer", str, int, int)
_as_text("rational", _ratio, _rational, fmpq, fmpz)
_as_text("fraction", _ratio, lambda text: Fraction(*map(int, text.split("/"))), Fraction)
_as_text("decimal", str, Decimal, Decimal)
_as_text("uuid", str, UUID, UUID)
_as_text("bytes", bytes.hex, bytes.fromhex, bytes, np.bytes_)
_as_text("date", dt.date.isoformat, dt.date.fromisoformat, dt.date)
_as_text("time", dt.time.isoformat, dt.time.fromisoformat, dt.time)
_as_text("duration", lambda span: str(pd.Timedelta(span)), pd.Timedelta, pd.Timedelta, dt.timedelta, np.timedelta64)
_as_text("period", lambda cell: f"{cell}|{cell.freqstr}", lambda text: pd.Period(*text.split("|")), pd.Period)
register("missing", attributes(), lambda _: None, type(pd.NA), type(pd.NaT), is_shared=False)
register(
    "instant",
    lambda cell, _: {"utc": str(pd.Timestamp(cell).asm8), "zone": _zone(pd.Timestamp(cell).tzinfo)},
    _instant,
    *(pd.Timestamp, dt.datetime, np.datetime64),
    is_shared=False,
)
register("bin", attributes("left", "right", "closed"), lambda _, **ends: pd.Interval(**ends), pd.Interval)
for _type in (tuple, frozenset):
    register(
        _type.__name__,
        lambda cell, _: {"items": list(cell)},
        lambda _, items, type_=_type: type_(items),
        subclasses_of=_type,
        is_shared=False,
    )


def _cell_fields(array: Any, _: Saving) -> Fields:
    """Each distinct cell is written once. 1 and True are equal, and must stay apart."""
    seen: dict[tuple[type, Any], int] = {}
    codes = [seen.setdefault((type(cell), cell), len(seen)) for cell in array.astype(object).flat]
    codes = np.array(codes, np.min_scalar_type(len(seen))).reshape(array.shape)  # type: ignore[assignment]
    return {"values": [cell for _, cell in seen], "codes": codes}


def _cells(_loading: Loading, values: list, codes: np.ndarray) -> Any:
    _loading.spend(codes.size)
    require(codes.dtype.kind == "u" and not any(isinstance(cell, list | dict) for cell in values), "cells are values")
    return np.fromiter(values, object, len(values))[codes]


def _column(cells: Any) -> Any:
    """Of a Series or an Index."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return As("categories", cells.array)
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        return As("zoned times", cells.array)
    return cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells.to_numpy(dtype=object, na_value=None)


def _categories(_loading: Loading, values: Any, codes: np.ndarray, ordered: bool) -> Any:
    _loading.spend(codes.size + len(values))
    return pd.Categorical.from_codes(codes, pd.Index(values, tupleize_cols=False), ordered)


def _zoned_times(_loading: Loading, utc: np.ndarray, zone: str) -> Any:
    _loading.spend(utc.size)
    return _in_zone(pd.DatetimeIndex(utc), zone).array


def _frame_fields(frame: Any, saving: Saving) -> Fields:
    is_plain = not saving.with_data or frame.index.equals(pd.RangeIndex(len(frame)))
    return {
        "names": frame.columns.tolist(),
        "columns": [_column(cells) for _, cells in frame.items()],
        "index": None if is_plain else _column(frame.index),
    }


def _frame(_loading: Loading, names: list, columns: list, index: Any) -> Any:
    all_of(np.ndarray | pd.api.extensions.ExtensionArray, columns)
    _loading.spend(sum(column.size + 100 for column in columns))
    frame = pd.DataFrame(dict(zip(names, columns, strict=True)))
    require(frame.shape[1] == len(names), "a table's names differ")
    return frame if index is None else frame.set_axis(pd.Index(index, tupleize_cols=False))


def _layout_fields(layout: Layout, _: Saving) -> Fields:
    names, kinds = (None if part is None else list(part) for part in (layout.columns, layout.kinds))
    return {"width": layout.width, "names": names, "types": kinds}


def _layout(_loading: Loading, width: int | None, names: list | None, types: list | None) -> Layout:
    require(width is None or 0 < width <= MAX_COLUMNS, f"points have 1 to {MAX_COLUMNS:,} columns")
    _loading.spend(8 * (width or 1))
    require(names is None or len(set(names)) == len(names) == width, "each column has one name")
    require(types is None or len(types) == (width or 1), "each column has one type")
    return Layout(width, None if names is None else tuple(names), None if types is None else all_of(str, types))


def _alphabet(_loading: Loading, symbols: Table) -> Alphabet:
    found = Alphabet(checked(_loading, symbols, missing=True))
    require(len(found) == len(symbols), "an alphabet's symbols all differ")
    return found


def _sparse_fields(matrix: Any, _: Saving) -> Fields:
    rows = csr_array(matrix)
    return {"width": rows.shape[1], "starts": rows.indptr, "columns": rows.indices, "values": rows.data}


def _sparse(_loading: Loading, width: int, starts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Any:
    _loading.spend(width + starts.size + 2 * values.size)
    require(starts.dtype.kind == columns.dtype.kind == "i", "a sparse matrix has whole indices")
    require(starts[-1] == len(values) and (np.diff(starts.astype(float)) >= 0).all(), "its rows are in order")
    matrix = csr_array((numbers(values, None), columns, starts), shape=(len(starts) - 1, width), copy=True)
    matrix.check_format()  # SciPy's own loops trust the indices
    return matrix


register("cells", _cell_fields, _cells, np.ndarray)
register(
    "categories",
    lambda cells, _: {"values": _column(cells.categories), "codes": cells.codes, "ordered": bool(cells.ordered)},
    _categories,
)
register("zoned times", lambda t, _: {"utc": t.tz_convert(None).to_numpy(), "zone": _zone(t.tz)}, _zoned_times)
register("table", _frame_fields, _frame, subclasses_of=pd.DataFrame)
register("layout", _layout_fields, _layout, Layout)
register("alphabet", attributes("symbols"), _alphabet, Alphabet)
register("sparse", _sparse_fields, _sparse, subclasses_of=csr_array)
