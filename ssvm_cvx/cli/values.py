"""From a column's cells to values. Files that are compared read each column in one way."""

import re
import shlex
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from ..errors import InputError
from ..model.columns import NUMBERS, Column
from . import cells
from .reading import TITLE
from .table import Table


def read_columns(tables: list[Table], names: list[str]) -> list[pd.DataFrame]:
    """For each table: floats, dates, durations and categories, with their gaps. Names and notes are left out."""
    options = tables[0].options
    declared = names if options.features == "indicators" else tables[0].named(options.categories, "--categories")
    columns = {name: _read(tables, name, name in declared) for name in names}
    for name in names:
        if (why := _why_no_category(columns[name])) is None:
            for table in [] if options.columns or name in tables[0].named(options.categories) else tables:
                table.refuse_id(name, alone=len(names) == 1)
        elif options.columns or len(columns) == 1:
            raise InputError(
                f"{tables[0].path}: column {name!r} {why}, so it would tell any two samples apart: use other columns. "
                f"If the columns are not split, give --separator. {TITLE}."
            )
        else:
            warnings.warn(f"{tables[0].path}: left out column {name!r}, which {why}.", stacklevel=1)
            del columns[name]
    frames = [pd.DataFrame({name: parts[at] for name, parts in columns.items()}) for at in range(len(tables))]
    for table, frame in zip(tables, frames, strict=True):
        table.refuse_repeated_header(frame)
    return frames


def read_column(table: Table, name: str, kind: str | None) -> pd.Series:
    """One that should hold values of this kind, if that is known."""
    return _numbers(table, name) if kind == NUMBERS else _read([table], name, False)[0]


def _why_no_category(parts: list[pd.Series]) -> str | None:
    if parts[0].dtype != "category":
        return None
    for words in (pd.concat([part.astype(object) for part in parts]), max(parts, key=len), parts[0]):
        if (column := Column.of(words)).is_nearly_distinct:
            return f"has {words.nunique():,} different values in {column.tally[1].sum():,} rows and is no category"
    return None


def _read(tables: list[Table], name: str, declared: bool) -> list[pd.Series]:
    stored = [table.grid[name] for table in tables]
    text = [column.dropna() for column in stored if column.dtype.kind == "O"]
    times = pd.concat(text).astype(str).value_counts() if text else pd.Series()
    numbers = sum(column.count() for column in stored if column.dtype.kind in "iuf")
    read = _reader(tables[0], name, times) if len(times) and not declared else None
    if read is None and not declared and numbers >= times.sum():
        read = _numbers
    if read is None:
        return [table.symbols(name).astype("category") for table in tables]
    return [
        column if column.dtype.kind in "mM" else read(table, name) for table, column in zip(tables, stored, strict=True)
    ]


def _reader(table: Table, name: str, times: pd.Series) -> Callable[[Table, str], pd.Series] | None:
    """How to read a column that has this text, or None if it is words."""
    formats = cells.date_formats(times, table.options.date_format)
    if len(formats) == 1:
        zoned = times.index.map(lambda cell: bool(cells.ZONED.fullmatch(cell))).to_numpy(dtype=bool)
        if zoned.any() and (bare := [cell for cell in times.index[~zoned] if cell[0].isdigit()]):
            raise InputError(
                f"column {name!r} has dates with a time zone, such as {times.index[zoned][0]!r}, and without, such "
                f"as {bare[0]!r}. They cannot be compared: give them all one{table.or_drop(name)}."
            )
        return partial(_times, "a date", lambda text: _dates(text, formats[0], zoned.any()))
    if formats or cells.mostly(cells.DATE, times):
        either = " or ".join(f"--date-format {shlex.quote(form)}" for form in formats or ["%d/%m/%y"])
        raise InputError(
            f"{table.path}, column {name!r} has dates such as {times.index[0]!r}, whose order of day, month and year "
            f"is not certain: give it, as in {either}{table.or_drop(name)}{_or_categories(name)}."
        )
    if cells.mostly(cells.DURATION, times):
        return partial(_times, "a time", cells.durations)
    truths = set(times.index.str.lower()) <= set(cells.TRUTH)
    is_numeric = truths or cells.mostly(cells.DRESSED_NUMBER, times) or cells.mostly(cells.NUMBER, times)
    return _numbers if is_numeric else None


def _dates(text: pd.Series, form: str, zoned: bool) -> pd.Series:
    found = cells.dates(text, form)
    return found if zoned else found.dt.tz_localize(None)


def _times(what: str, parse: Callable[[pd.Series], pd.Series], table: Table, name: str) -> pd.Series:
    text = table.text(name).dropna()
    values = parse(text) if len(text) else text.astype(float)
    if (stray := values.isna()).any():
        raise InputError(_stray(table, name, stray.idxmax(), what, None))
    return values.reindex(table.grid.index)


def _numbers(table: Table, name: str) -> pd.Series:
    column, decimal = table.grid[name], table.options.decimal
    truths = column.dtype.kind == "b"
    if column.dtype.kind == "O":
        text = column.dropna().astype(str)
        truths = bool(len(text)) and set(map(str.lower, text.unique())) <= set(cells.TRUTH)
        numbers = text.str.lower().map(cells.TRUTH) if truths else text.map(lambda cell: cells.number(cell, decimal))
        if (stray := numbers.isna()).any():
            row = stray.idxmax()
            raise InputError(_stray(table, name, row, "a number", _number_mend(text[row], decimal)))
        column = numbers.map(float).reindex(column.index)
    if truths:
        warnings.warn(f"{table.path}: in column {name!r}, true is read as 1 and false as 0.", stacklevel=1)
    column = column.astype(float)
    if (infinite := np.isinf(column)).any():
        raise InputError(f"{table.path}, row {infinite.idxmax()}, column {name!r} is infinite: give a finite number.")
    return column


def _number_mend(cell: str, decimal: str | None) -> str | None:
    if decimal != "," and cells.NUMBER.fullmatch(cell.replace(",", ".")):
        return "if that is a decimal comma, give --decimal ','; if it groups thousands, remove it"
    if cells.DRESSED_NUMBER.fullmatch(cell):
        return "write numbers with no unit or thousands separator, and with the decimal mark that --decimal gives"
    return None


def _stray(table: Table, name: str, row: int, what: str, mend: str | None) -> str:
    cell = str(table.grid.at[row, name])
    if mend is None:
        marks_a_gap = f", or give --missing={shlex.quote(cell)} if it marks a missing value"
        mend = "correct it" if re.search(r"\d", cell) or len(cell) >= 60 else f"correct it{marks_a_gap}"
    may_be_a_code = what == "a number" and not cells.NUMBER.fullmatch(cell.replace(",", "."))
    mend += table.or_drop(name) + (_or_categories(name) if may_be_a_code else "")
    return f"{table.path}, row {row}, column {name!r} has the text {cell[:60]!r} where {what} is needed: {mend}."


def _or_categories(name: str) -> str:
    return f". Only if the column holds codes, give --categories {shlex.quote(name)}"
