"""From a grid of cells to points and labels. A column is used as it stands, or refused: never dropped or guessed at."""

import re
import shlex
import warnings
from argparse import Namespace
from collections.abc import Iterable
from decimal import Decimal

import numpy as np
import pandas as pd

from ..errors import InputError
from ..results.markup import counted
from .reading import NUMBER, TITLE, read_grid, tidy

ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|(row|record|serial)[\W_]?(no\.?|num|number|id)?|index|idx|no\.)"
    r"|.*[a-z]I[dD]|#\d*|Unnamed: \d+"
)
COUNTER_ROWS = 20  # in a shorter table, a run of whole numbers may well be a measurement


def listed(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    return ", ".join(map(repr, names[:most])) + f" and {len(names) - most:,} more" * (len(names) > most)


class Table:
    def __init__(self, path: str, options: Namespace) -> None:
        self.path, self.options = path, options
        self.grid = read_grid(path, options, as_text=options.features == "indicators")

    def find(self, name: str) -> str | None:
        """The column of this name or, failing that, the only one that differs from it just in case."""
        if (name := tidy(name)) in self.grid:
            return name
        alike = [column for column in self.grid if column.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str, option: str = "") -> str:
        if (found := self.find(name)) is None:
            mend = "use one of those names" if option else "give both files the same columns, or choose with --columns"
            raise InputError(
                f"{self.path} has no column {name!r}{f' for {option}' * bool(option)}. Its header has "
                f"{listed(self.grid, 20)}: {mend}. {TITLE}. If the columns are not split, give --separator."
            )
        return found

    def _listed_in(self, words: list[str] | None) -> list[str]:
        """Names may be separate words, or joined by commas."""
        return [name for word in words or [] for name in ([word] if self.find(word) else word.split(","))]

    def chosen(self, label: str | None = None, other: "Table | None" = None) -> list[str]:
        """The feature columns. --drop may also name a column that only the other table has."""
        wanted = [self.column(name, "--columns") for name in self._listed_in(self.options.columns)]
        drops = [
            name for name in self._listed_in(self.options.drop) if self.find(name) or not (other and other.find(name))
        ]
        dropped = {self.column(name, "--drop") for name in drops}
        if label in wanted:
            raise InputError(f"--columns has {label!r}, which is the label: leave it out.")
        names = [name for name in dict.fromkeys(wanted or self.grid) if name != label and name not in dropped]
        if not names:
            raise InputError(f"{self.path} has no column left to use as a feature: add one, or drop fewer.")
        for name in [] if wanted else names:
            if why := self._why_an_id(name, alone=len(names) == 1):
                raise InputError(
                    f"{self.path}: column {name!r} looks like an ID, since {why}: leave it out with "
                    f"--drop {shlex.quote(name)}, or list it in --columns if it is a measurement."
                )
        return names

    def _why_an_id(self, name: str, alone: bool) -> str | None:
        cells = self.grid[name]
        fractional = cells.dtype.kind == "f" and (cells.dropna() % 1).any()
        if ID_NAME.fullmatch(name) and not fractional:
            return "it has no name" if re.fullmatch(r"#\d+", name) else "it is named like one"
        if alone or fractional or len(cells) < COUNTER_ROWS or not cells.is_unique:
            return None
        if cells.dtype.kind not in "iuf":
            return "no two rows share a value" if self.options.features == "indicators" else None
        return "it counts the rows" if cells.max() - cells.min() == len(cells) - 1 else None

    def symbolic(self, names: list[str], may_mix: bool) -> list[str]:
        """The columns to read as symbols. Unless that was asked for, they must be plain words.

        A cell with a digit may be a mistyped number or a date, and words among numbers may be a stray column.
        """
        if self.options.features is not None:
            return names if self.options.features == "indicators" else []
        text = [name for name in names if self.grid[name].dtype.kind == "O"]
        words = [name for name in text if not re.search(r"\d", "".join(map(str, self.grid[name].unique())))]
        return words if words == names or (may_mix and self.options.columns) else []

    def points(self, names: list[str], symbolic: list[str]) -> pd.DataFrame:
        if symbolic and self.options.header is None and (repeats := (self.grid[names] == names).all(axis=1)).any():
            raise InputError(
                f"{self.path}, row {repeats.idxmax()} repeats the header: remove it, "
                "or give --no-header if the first row is data, or --header if both are right."
            )
        return pd.DataFrame({name: self.symbols(name) if name in symbolic else self.numbers(name) for name in names})

    def _filled(self, name: str) -> pd.Series:
        cells = self.grid[name]
        if (empty := cells.isna()).any():
            others = f", as are {empty.sum() - 1:,} more in that column" * int(empty.sum() > 1)
            raise InputError(
                f"{self.path}, row {empty.idxmax()}, column {name!r} is empty{others}: "
                f"fill the missing value in, or remove the row{self._or_drop(name)}."
            )
        return cells

    def _or_drop(self, name: str) -> str:
        is_label = name == self.find(getattr(self.options, "label", ""))
        return "" if is_label else f", or leave the column out with --drop {shlex.quote(name)}"

    def _number(self, cell: str) -> str | None:
        """The cell as Python would write the number, if it is one."""
        if self.options.decimal == ",":
            cell = cell.translate(str.maketrans(".,", ",."))
        cell = cell.replace("\N{MINUS SIGN}", "-")
        return cell if NUMBER.fullmatch(cell) else None

    def numbers(self, name: str) -> pd.Series:
        cells = self._filled(name)
        if cells.dtype.kind == "b":
            warnings.warn(f"{self.path}: in column {name!r}, true is read as 1 and false as 0.", stacklevel=1)
        elif cells.dtype.kind == "O":
            numbers = cells.astype(str).map(self._number)
            if (text := numbers.isna()).any():
                raise InputError(self._not_a_number(name, text))
            cells = numbers.map(float)
        cells = cells.astype(float)
        if (infinite := np.isinf(cells)).any():
            raise InputError(
                f"{self.path}, row {infinite.idxmax()}, column {name!r} is infinite: give a finite number."
            )
        return cells

    def _not_a_number(self, name: str, text: pd.Series) -> str:
        row = text.idxmax()
        cell = str(self.grid.at[row, name])
        if self.options.decimal != "," and NUMBER.fullmatch(cell.replace(",", ".")):
            mend = "if that is a decimal comma, give --decimal ','; if it groups thousands, remove it"
        elif re.fullmatch(r"[+-]?\d[\d.,'\s]*", cell):
            mend = "write numbers with no thousands separator, and with the decimal mark that --decimal gives"
        elif text.all():
            mend = f"leave the column out with --drop {shlex.quote(name)}, or give --features indicators for symbols"
        else:
            mend = f"write a plain number, or remove the row{self._or_drop(name)}"
        return f"{self.path}, row {row}, column {name!r} has the text {cell[:60]!r} where a number is needed: {mend}."

    def symbol(self, cell: str) -> str:
        """1, 1.0 and 1e0 are one symbol. A code with leading zeros, such as 007, stays as it is."""
        number = self._number(cell)
        if number is None or re.match(r"[+-]?0\d", number) or abs(Decimal(number).adjusted()) > 30:
            return cell
        digits = f"{Decimal(number):zf}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits

    def symbols(self, name: str) -> pd.Series:
        cells = self._filled(name).astype(str)
        return cells.map({cell: self.symbol(cell) for cell in cells.unique()})

    def two_classes(self, label: str) -> tuple[list[str], np.ndarray]:
        """The labels of H₀ and H₁, and which rows are H₁'s. Rows of a class that --classes omits are removed."""
        cells = self.symbols(label)
        found = sorted(cells.unique())
        if all(map(NUMBER.fullmatch, found)):
            found.sort(key=float)
        classes = [self.symbol(tidy(word)) for word in self.options.classes or []] or found
        has = f"{self.path}: column {label!r} has {counted(len(found), 'label')} ({listed(found)})"
        if len(classes) != 2:
            rarest = cells.value_counts().index[-1]
            mend = f"choose two with --classes H0 H1, or correct rows such as {(cells == rarest).idxmax()} ({rarest!r})"
            raise InputError(f"{has}, but two classes are needed: {mend if len(found) > 2 else 'add rows of another'}.")
        if classes[0] == classes[1] or not set(classes) <= set(found):
            raise InputError(f"{has}: give --classes two of them, not {listed(classes)}.")
        if not (kept := cells.isin(classes)).all():
            warnings.warn(f"{self.path}: --classes leaves out {(~kept).sum():,} of {len(kept):,} rows.", stacklevel=1)
            self.grid, cells = self.grid[kept], cells[kept]
        return classes, (cells == classes[1]).to_numpy()
