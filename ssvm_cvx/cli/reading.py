"""From a file's content to a grid of named cells. Anything that could be read two ways is refused, with the mend."""

import csv
import io
import re
import unicodedata
import warnings
from argparse import Namespace
from collections import Counter
from itertools import islice, zip_longest

import clevercsv
import pandas as pd

from ..errors import InputError
from ..model.columns import standard
from ..results.markup import counted
from .cells import NUMBER
from .files import Text

NAMED_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " "}
# Before version 3.1, pandas's default parser loses digits: it reads 0.000000000000000001 as 0.
EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
TITLE = "If a title stands above the header, give --skip-rows with the number of lines to skip"


def tidy(text: str) -> str:
    """Text as it looks: an accent is the same however it was typed, and spaces at the ends do not count."""
    return unicodedata.normalize("NFC", text).strip()


def read_grid(path: str, content: Text | pd.DataFrame, options: Namespace, as_text: bool = False) -> pd.DataFrame:
    """The rows under the header, indexed by row number in the file. A cell that is empty, or --missing, is NaN."""
    if isinstance(content, Text):
        return _tidied(path, *_parsed(path, content, options, as_text), options)
    table = content.reset_index(drop=not any(content.index.names), allow_duplicates=True)
    names = _distinct(path, [tidy(str(name)) for name in table.columns])
    columns = [standard(c.astype(object) if c.dtype == "category" else c, repr(name)) for name, c in table.items()]
    return _tidied(path, pd.DataFrame(dict(enumerate(columns))).set_axis(table.index + 1), names, options)


def _parsed(path: str, content: Text, options: Namespace, as_text: bool) -> tuple[pd.DataFrame, list[str]]:
    """The label's cells stay text, as do all cells if `as_text` is set."""
    text, skipped = content.content, options.skip_rows
    if skipped < 0:
        raise InputError(f"--skip-rows must be 0 or more, not {skipped}.")
    text = text.split("\n", skipped)[-1] if skipped <= text.count("\n") else ""
    if blank := re.match(r'(?:[ \t,;|"]*\n)+', text):
        skipped, text = skipped + blank.group().count("\n"), text[blank.end() :]
    if not text or text.isspace():
        raise InputError(f"{path} is empty{' below --skip-rows' if options.skip_rows else ''}: give a header and rows.")
    top = io.StringIO(text[:2_000_000]).readlines()[:50]
    separator = NAMED_SEPARATORS.get(content.separator or "", content.separator) or _separator(top, options.decimal)
    if len(separator) != 1 or not separator.isascii():
        raise InputError(f"--separator must be one ASCII character, 'tab' or 'space', not {separator!r}.")
    try:
        names = _names(path, rows := _split(top, separator), options.header, skipped)
        if content.separator is None:
            _check_split(path, rows)
        if separator != "," and options.decimal is None and options.features != "indicators" and not content.is_sheet:
            _check_points(path, names, rows[1:])
        labels = [tidy(name).casefold() for name in (getattr(options, "label", None), options.groups) if name]
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # it warns, and drops cells, if row 1 is too long
            grid = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if separator == " " else separator,
                decimal=options.decimal or ".",
                header=None if options.header is False else 0,
                names=range(len(names)),
                index_col=False,
                dtype={at: object for at, name in enumerate(names) if as_text or name.casefold() in labels},
                keep_default_na=False,
                na_values=["", *options.missing],
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                **EXACT,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        raise InputError(_misshapen(path, str(error), skipped)) from None
    grid.index += skipped + (1 if options.header is False else 2)
    return grid, names


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """The first rows that hold anything."""
    lines = [" ".join(line.split()) for line in lines] if separator == " " else lines
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return list(islice((row for row in rows if "".join(row).strip()), 20))


def _separator(lines: list[str], decimal: str | None) -> str:
    """A table of one column has none, and any will do."""
    lines = [line for line in lines if line.strip()][: max(30_000 // max(map(len, lines)), 3)]
    sample, offered = "".join(lines), ["\t", ";", "|"]
    if decimal != "," or '"' in sample:
        offered.append(",")
    if all(" " in line.strip() for line in lines):
        offered.append(" ")
    return getattr(clevercsv.Detector().detect(sample, delimiters=offered), "delimiter", None) or ";"


def _check_split(path: str, rows: list[list[str]]) -> None:
    for other, option in (("\t", "tab"), (";", "';'")):
        if len(rows[0]) > 1 and all(any(other in cell.strip() for cell in row) for row in rows):
            raise InputError(f"{path} could be split in two ways: give --separator {option}, or the other separator.")


def _names(path: str, rows: list[list[str]], header: bool | None, skipped: int) -> list[str]:
    if not rows:
        raise InputError(f"{path} is empty: give a header and rows.")
    names = [tidy(cell) for cell in rows[0]]
    if header is False:
        return [str(at + 1) for at in range(len(names))]
    filled = [max(at + 1 for at, cell in enumerate(row) if cell.strip()) for row in rows]
    if max(filled) > len(names) or (max(filled) > 2 and filled[0] == 1):
        raise InputError(
            f"{path}, row {skipped + 1}: the header has {counted(filled[0], 'cell')}, but a row below has "
            f"{max(filled)}. {TITLE}. Otherwise name every column, and quote cells that hold the separator. "
            "For decimal commas give --decimal ',', with semicolons between the columns."
        )
    if header is None and all(NUMBER.fullmatch(name.replace(",", ".")) for name in names if name):
        raise InputError(
            f"{path}, row {skipped + 1} has only numbers, so there seems to be no header: "
            "give --no-header if that row is data, or --header if it names the columns."
        )
    return _distinct(path, names)


def _distinct(path: str, names: list[str]) -> list[str]:
    for name, times in Counter(filter(None, names)).items():
        if times > 1:
            raise InputError(
                f"{path} has {times} columns named {name!r}: rename them, or give --no-header if that row is data."
            )
    return names


def _check_points(path: str, names: list[str], rows: list[list[str]]) -> None:
    """Where commas are free to be decimal marks, a column of 850 and 1.234 may be grouping its thousands."""
    for name, cells in zip(names, zip_longest(*rows, fillvalue=""), strict=False):
        pointed = [cell.strip() for cell in cells if "." in cell]
        if 0 < len(pointed) < len(cells) and all(re.fullmatch(r"\s*-?[1-9]\d{0,2}(\.\d{3})?\s*", c) for c in cells):
            raise InputError(
                f"{path}, column {name!r} has {pointed[0]}, whose point could be a decimal mark or could group "
                "thousands: give --decimal . for the first, or remove the thousands separators."
            )


def _misshapen(path: str, complaint: str, skipped: int) -> str:
    if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", complaint):
        expected, line, seen = map(int, found.groups())
        cause = f"{path}, row {line + skipped} has {seen} cells, but the rows above have {expected}"
    elif "EOF inside string" in complaint or "field limit" in complaint:
        return f"{path} has a quotation mark that is never closed: close it, or remove it."
    else:
        cause = f"{path} has a row with more cells than the header"
    return f"{cause}: remove the extra cells, and quote any cell that holds the separator or a decimal comma."


def _tidied(path: str, grid: pd.DataFrame, names: list[str], options: Namespace) -> pd.DataFrame:
    """Empty columns with no name hold no data."""
    blank = {"", *map(tidy, options.missing)}
    for at in [at for at, dtype in grid.dtypes.items() if dtype.kind == "O"]:
        cells = grid[at].astype(object).map(str, na_action="ignore")
        tidied = {cell: tidy(cell) for cell in cells.dropna().unique()}
        grid[at] = cells.map({cell: word for cell, word in tidied.items() if word not in blank}).astype(object)
    empty = grid.isna()
    if empty.all(axis=None):
        raise InputError(f"{path} has a header but no rows: add some.")
    kept = [at for at, name in enumerate(names) if name or not empty[at].all()]
    return grid[kept].set_axis([names[at] or f"#{at + 1}" for at in kept], axis=1)
