"""What a column holds, whatever type it is stored in."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.floats import Array
from .checks import NUMBER_TYPES, is_pandas, place, plain, reads_as_number

NUMBERS, DURATIONS, WORDS, BYTES = "numbers", "durations", "text", "bytes"
DATES, UTC_DATES, ZONED_DATES = "dates with no time zone", "dates in UTC", "dates in a time zone"
MIXED, EMPTY = "values of several types", "missing values"
MEASURED = (NUMBERS, DURATIONS, DATES, UTC_DATES, ZONED_DATES)  # the kinds that lie on a line

NONE = np.array(None)

FEWEST_NAMES = 10  # fewer words may all differ by chance
DISTINCT_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Column:
    """One column of some points."""

    label: Any  # its name or position, or None for 1-D points
    kind: str
    values: Array  # numeric, datetime64 in UTC, timedelta64, or objects with None for a missing value
    declared: bool = False  # the user made it categorical

    @staticmethod
    def of(cells: Any, label: Any = None) -> "Column":
        """From a 1-D array or a Series."""
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
            values = np.asarray(cells)
            return Column(label, EMPTY if _is_blank(values) else NUMBERS, values)
        declared = cells.dtype.name == "category"
        if is_text(cells.dtype):
            absent = cells.array.isna()
            return Column(label, EMPTY if absent.all() else WORDS, np.where(absent, NONE, np.asarray(cells)), declared)
        series = standard(cells.astype(object) if declared else cells, f"column {label!r}")
        if series.dtype.kind == "M":
            zone = series.dt.tz
            kind = DATES if zone is None else UTC_DATES if zone.utcoffset(None) == dt.timedelta(0) else ZONED_DATES
            values = (series if zone is None else series.dt.tz_convert(None)).to_numpy()
        elif series.dtype.kind in "biufm":
            kind, values = DURATIONS if series.dtype.kind == "m" else NUMBERS, series.to_numpy()
        else:
            values = np.where(series.isna(), NONE, series.to_numpy(dtype=object))
            kinds = _kinds_among(values) - {EMPTY}
            kind = MIXED if len(kinds) > 1 else next(iter(kinds), EMPTY)
        return Column(label, EMPTY if _is_blank(values) else kind, values, declared)

    @cached_property
    def missing(self) -> Array:
        return self.values == NONE if self.values.dtype.kind == "O" else self.values != self.values

    def numbers(self, name: str) -> Array:
        """Floats, with NaN where a value is missing. Dates are days since 1970, and durations are days."""
        if self.values.dtype.kind in "biuf":
            return self.values.astype(float, copy=False)
        if self.kind == EMPTY:
            return np.full(len(self.values), np.nan)
        if self.values.dtype.kind == "O":
            raise InputError(self._stray(name, "correct that cell"))
        # Whole days and the rest are both exact, so that the unit of storage leaves no trace in the rounding.
        span, day = self.values - np.zeros((), self.values.dtype), np.timedelta64(1, "D")
        whole = span.astype("m8[D]")
        return whole / day + (span - whole) / day

    def cells(self) -> list[Any]:
        """Python values that are equal where the values are, with None for a missing one."""
        self.check_hashable()
        values = as_typed(self.values) if self.values.dtype.kind == "f" else self.values
        return np.where(self.missing, NONE, as_objects(values)).tolist()

    @cached_property
    def tally(self) -> tuple[Array, Array]:
        """The distinct values that are present, and how often each is."""
        import pandas as pd

        self.check_hashable()
        codes, distinct = pd.factorize(self.values)
        return distinct, np.bincount(codes[codes >= 0], minlength=len(distinct))

    def check_hashable(self) -> None:
        try:
            set(self.values if self.values.dtype.kind == "O" else ())
        except TypeError as error:
            raise InputError(
                f"{self.title} has cells that cannot be compared ({error}): give one number or word in each cell."
            ) from None

    @property
    def is_nearly_distinct(self) -> bool:
        """Whether these are names, notes or IDs, which would tell any two samples apart."""
        distinct, times = self.tally
        return self.kind not in MEASURED and len(distinct) >= max(DISTINCT_SHARE * times.sum(), FEWEST_NAMES)

    @property
    def numeral_share(self) -> float:
        """The share of the cells that are numbers, or text that reads as one. Among many NA, of the distinct values."""
        distinct, times = self.tally
        numerals = np.array([reads_as_number(cell) for cell in distinct], float)
        return float(max(times @ numerals / times.sum(), numerals.mean())) if len(times) else 0.0

    def check_no_stray(self, name: str) -> None:
        """Refuse a column of numbers or dates that a few words have turned into text."""
        if self.kind not in MEASURED and not self.declared and (self.kind == MIXED or 0.5 <= self.numeral_share < 1):
            raise InputError(self._stray(name, "correct that cell or, for codes, use a categorical DataFrame column"))

    def check_not_names(self, name: str) -> None:
        if self.is_nearly_distinct:
            distinct, times = self.tally
            raise InputError(
                f"{self.title} of {name} has {len(distinct):,} different words in {times.sum():,} rows, such as "
                f"{distinct[0]!r:.60}, so it is no category and would tell any two samples apart: drop it, or convert "
                "it if it holds dates or numbers. For free text, use features such as TfidfVectorizer()."
            )

    @property
    def title(self) -> str:
        return "the column" if self.label is None else f"column {self.label!r}"

    def example(self) -> str:
        """The cell that looks least like a number, and where it is."""
        rows = np.flatnonzero(~self.missing)
        if self.values.dtype.kind == "O":
            odd = (row for row in rows if not reads_as_number(self.values[row]))
            text = (row for row in rows if _kind_of(type(self.values[row])) not in MEASURED)
            row = next((row for row in odd if _kind_of(type(self.values[row])) not in MEASURED), next(text, rows[0]))
        else:
            row = rows[0]
        where = place(row) if self.label is None else place((row, 0), [self.label])
        cell = plain(self.values[row])
        return f"{cell if self.kind in MEASURED else repr(cell)!s:.60} at {where}"

    def _stray(self, name: str, mend: str) -> str:
        return f"{name} has text where a number is needed, {self.example()}: {mend}."


def columns_of(points: Any) -> list[Column]:
    if is_pandas(points, "DataFrame"):
        return [Column.of(cells, plain(label)) for label, cells in points.items()]
    if points.ndim == 1:
        return [Column.of(points)]
    return [Column.of(cells, index) for index, cells in enumerate(points.T)]


def is_numeric(points: Any) -> bool:
    """Whether every column is stored as numbers."""
    if isinstance(points, np.ndarray) or not is_pandas(points, "DataFrame"):
        return points.dtype.kind in "biuf"
    return all(dtype.kind in "biuf" for dtype in set(points.dtypes))


def comparable(first: str, second: str) -> bool:
    """A date with no zone is taken for UTC, as NumPy takes it, but not beside one in another zone."""
    kinds = {first, second}
    return len(kinds) == 1 or bool(kinds & {MIXED, EMPTY}) or kinds in ({DATES, UTC_DATES}, {ZONED_DATES, UTC_DATES})


def merged(first: str, second: str) -> str:
    """The kind of a column that two samples share. Where they cannot be compared it is the first's."""
    if second == MIXED or (first in (EMPTY, UTC_DATES) and second != EMPTY and comparable(first, second)):
        return second
    return first


def as_typed(values: Array, sums: bool = True) -> Array:
    """Floats as the decimals that they stand for: 0.1 + 0.2, and 0.3 in single precision, are both 0.3."""
    with np.errstate(all="ignore"):
        single = (values.astype(np.float32) == values) & (values != np.round(values))
        for digits in (6, 7) if single.any() else ():
            short = _rounded(values, digits)
            fits = single & (short.astype(np.float32) == values)
            values, single = np.where(fits, short, values), single & ~fits
        if sums:
            short = _rounded(values, 12)
            values = np.where(abs(short - values) <= 8 * abs(np.spacing(values)), short, values)
    return values + 0.0  # which turns −0 into 0


def _rounded(values: Array, digits: int) -> Array:
    """To this many significant digits, or NaN if those end before the decimal point."""
    unit = 10.0 ** np.clip(digits - 1 - np.floor(np.log10(abs(values))), 0, 22)
    return np.where(unit > 1, np.round(values * unit) / unit, np.nan)


def as_objects(values: Array) -> Array:
    """NumPy itself would turn nanoseconds into plain integers."""
    if values.dtype.kind not in "mM":
        return values.astype(object)
    import pandas as pd

    return pd.Series(values.ravel()).to_numpy(dtype=object).reshape(values.shape)


def standard(cells: Any, name: str) -> Any:
    """A Series of bool, 64-bit numbers, dates, durations, categories or other objects. Numbers with gaps are floats."""
    import pandas as pd

    series = cells if is_pandas(cells, "Series") else pd.Series(cells, dtype=object if cells.dtype == object else None)
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype | pd.StringDtype | pd.DatetimeTZDtype):
        return series
    if dtype.kind == "c":
        raise InputError(f"{name} is complex: pass the real and imaginary parts as separate columns.")
    if isinstance(dtype, np.dtype) and dtype.kind in "mM":
        return series
    if dtype.kind in "biuf":
        gaps = dtype.kind == "f" or series.hasnans
        values = series.to_numpy(dtype=float, na_value=np.nan) if gaps else widened(series.to_numpy())
        return pd.Series(values, series.index)
    series = series.astype(object)
    present = series.notna().to_numpy()
    given = series.to_numpy()[present]
    kinds = _kinds_among(given)
    if kinds == {NUMBERS}:
        values = np.array(given.tolist())
        if present.all() and values.dtype.kind != "O":
            return pd.Series(widened(values), series.index)
        return series.where(present, np.nan).astype(float)
    if kinds not in ({DATES}, {DURATIONS}):
        return series
    try:
        times = (_dates if kinds == {DATES} else _durations)(given.tolist())
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} has {kinds.pop().split()[0]} that cannot be compared: {error}") from None
    return pd.Series(times.array.take(np.where(present, np.cumsum(present) - 1, -1), allow_fill=True), series.index)


def widened(values: Array, copy: bool = False) -> Array:
    """Narrow types would overflow, or round, inside the user's own feature functions."""
    wide = {"f": float, "i": np.int64, "u": np.int64 if values.itemsize < 8 else None}.get(values.dtype.kind)
    return values.astype(wide or values.dtype, copy=copy)


def _dates(cells: list[Any]) -> Any:
    import pandas as pd

    stamps = [cell.start_time if isinstance(cell, pd.Period) else pd.Timestamp(cell) for cell in cells]
    zones = {stamp.tzinfo for stamp in stamps}
    if None in zones and any(stamp.utcoffset() for stamp in stamps):
        raise ValueError("some have a time zone and some have none. Give them all one.")
    unit = "ns" if any(stamp.nanosecond for stamp in stamps) else "us"
    instants = pd.Series(np.array([stamp.as_unit(unit).asm8 for stamp in stamps]))
    zone = next(filter(None, (stamp.tzinfo for stamp in stamps)), None)
    return instants if zone is None else instants.dt.tz_localize("UTC").dt.tz_convert(zone)


def _durations(cells: list[Any]) -> Any:
    """A time of day is the time since midnight."""
    import pandas as pd

    return pd.Series(pd.to_timedelta([str(c.replace(tzinfo=None)) if isinstance(c, dt.time) else c for c in cells]))


def _kinds_among(cells: Array) -> set[str]:
    return {_kind_of(kind) for kind in set(map(type, cells))}


def _kind_of(kind: type) -> str:
    import pandas as pd

    if issubclass(kind, dt.date | np.datetime64 | pd.Period):
        return DATES
    if issubclass(kind, dt.timedelta | np.timedelta64 | dt.time):
        return DURATIONS
    if issubclass(kind, NUMBER_TYPES):
        return NUMBERS
    return EMPTY if kind is type(None) else BYTES if issubclass(kind, bytes) else WORDS


def is_text(dtype: Any) -> bool:
    """Whether a pandas type can hold nothing but text, so that its cells need no look."""
    return dtype.name in ("str", "string") or (dtype.name == "category" and dtype.categories.inferred_type == "string")


def _is_blank(values: Array) -> bool:
    return values.dtype.kind in "fmM" and bool((values[:1] != values[:1]).all() and (values != values).all())
