"""From a file to a grid of named cells. Anything that could be read two ways is refused, with the mend."""

import csv
import io
import re
import sys
import unicodedata
import warnings
from argparse import Namespace
from collections import Counter
from itertools import islice, zip_longest
from pathlib import Path

import pandas as pd

from ..errors import InputError
from ..results.markup import counted

SEPARATORS = ("\t", ";", "|", ",")  # a comma is last, because it may also be a decimal mark
NAMED_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " "}
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
# Before version 3.1, pandas's default parser loses digits: it reads 0.000000000000000001 as 0.
EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
TITLE = "If a title stands above the header, give --skip-rows with the number of lines to skip"


def tidy(text: str) -> str:
    """Text as it looks: an accent is the same however it was typed, and spaces at the ends do not count."""
    return unicodedata.normalize("NFC", text).strip()


def read_grid(path: str, options: Namespace, as_text: bool) -> pd.DataFrame:
    """The rows under the header, indexed by row number in the file. An empty cell is NaN, and nothing else is.

    The label's cells stay text, as do all cells if `as_text` is set.
    """
    text, skipped = _text(path, options.encoding), options.skip_rows
    if skipped < 0:
        raise InputError(f"--skip-rows must be 0 or more, not {skipped}.")
    text = text.split("\n", skipped)[-1] if skipped <= text.count("\n") else ""
    blank = re.match(r'(?:[ \t,;|"]*\n)*', text)
    assert blank is not None
    skipped, text = skipped + blank.group().count("\n"), text[blank.end() :]
    if not text or text.isspace():
        raise InputError(f"{path} is empty{' below --skip-rows' * bool(options.skip_rows)}: give a header and rows.")
    top = io.StringIO(text[:2_000_000]).readlines()[:50]
    separator = NAMED_SEPARATORS.get(options.separator, options.separator) or _separator(top, options.decimal)
    if len(separator) != 1 or not separator.isascii():
        raise InputError(f"--separator must be one ASCII character, 'tab' or 'space', not {separator!r}.")
    try:
        names = _names(path, rows := _split(top, separator), options.header, skipped)
        if separator != "," and options.decimal is None and not as_text:
            _check_points(path, names, rows[1:])
        above = skipped + (options.header is not False)
        label = tidy(getattr(options, "label", "")).casefold()
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # it warns, and drops cells, if row 1 is too long
            grid = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if separator == " " else separator,
                decimal=options.decimal or ".",
                header=None if options.header is False else 0,
                names=range(len(names)),
                index_col=False,
                dtype={at: object for at, name in enumerate(names) if as_text or name.casefold() == label},
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                **EXACT,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        raise InputError(_misshapen(path, str(error), skipped)) from None
    if len(names) == 1 and (gap := re.search(r'^""$', text, re.MULTILINE)):  # a blank line is an empty row instead
        row = skipped + 1 + text.count("\n", 0, gap.start())
        raise InputError(f"{path}, row {row} has an empty cell: fill the missing value in, or remove the row.")
    grid.index += above + 1
    return _without_blanks(path, grid, names)


def _text(path: str, encoding: str) -> str:
    mend = "give its encoding, such as --encoding cp1252 or --encoding utf-16, or save it as CSV in UTF-8"
    try:
        text = (sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()).decode(encoding)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}): check the path.") from None
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown: use a name such as cp1252 or utf-16.") from None
    except UnicodeError:
        raise InputError(f"{path} is not {encoding} text: {mend}.") from None
    if "\0" in text:
        raise InputError(f"{path} is not {encoding} text, for it has zero bytes: {mend}.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """The first rows that hold anything."""
    lines = [" ".join(line.split()) for line in lines] if separator == " " else lines
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return list(islice((row for row in rows if "".join(row).strip()), 20))


def _separator(lines: list[str], decimal: str | None) -> str:
    """The one that gives the first rows the same number of cells, or else the one that most of them have."""

    def fit(separator: str) -> tuple[bool, bool, int]:
        try:
            widths = [len(row) for row in _split(lines, separator)] or [1]
        except csv.Error:
            widths = [1]
        return min(widths) == max(widths) > 1, widths[0] > 1 and min(widths) > 1, sum(width > 1 for width in widths)

    best = max(SEPARATORS, key=fit)
    if fit(best)[2] and (best != decimal or "," in lines[0]):
        return best
    # One column of phrases also splits at its spaces, but not into numbers.
    return " " if fit(" ")[0] and any(map(NUMBER.fullmatch, _split(lines, " ")[-1])) else ";"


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
    for name, times in Counter(filter(None, names)).items():
        if times > 1:
            raise InputError(f"{path} has {times} columns named {name!r}: rename them, or give --no-header.")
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


def _without_blanks(path: str, grid: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Empty rows hold no data, and nor do empty columns with no name."""
    for at in grid.select_dtypes(exclude=["number", "bool"]):
        cells = grid[at].astype(object)
        grid[at] = cells.map({c: (tidy(c) or None) if isinstance(c, str) else c for c in cells.dropna().unique()})
    empty = grid.isna()
    rows = empty.all(axis=1)
    if rows.all():
        raise InputError(f"{path} has a header but no rows: add some.")
    if inside := int(rows.loc[: rows.index[~rows][-1]].sum()):
        warnings.warn(f"{path}: skipped {counted(inside, 'empty row')}, from row {rows.idxmax()}.", stacklevel=1)
    kept = [at for at, name in enumerate(names) if name or not empty[at].all()]
    return grid.loc[~rows, kept].infer_objects().set_axis([names[at] or f"#{at + 1}" for at in kept], axis=1)
