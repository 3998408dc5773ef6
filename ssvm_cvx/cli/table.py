"""One file's rows and columns: which of them are used, and its labels. Whatever is left out is said."""

import re
import shlex
import warnings
from argparse import Namespace
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import InputError
from ..results.markup import counted
from .cells import NUMBER, symbol
from .files import Text, load
from .reading import TITLE, read_grid, tidy

ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|(row|record|serial)[\W_]?(no\.?|num|number|id)?|index|idx|no\.)"
    r"|.*[a-z]I[dD]|#\d*|Unnamed: \d+"
)
COUNTER_ROWS = 20  # in a shorter table, a run of whole numbers may well be a measurement
MOST_SPACERS, SPACER_SHARE = 4, 0.05  # more empty rows than both of these are no mere layout


def listed(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


class Table:
    def __init__(self, path: str, options: Namespace) -> None:
        self.path, self.options = path, options
        self.content = load(path, options)
        self.grid = read_grid(path, self.content, options)
        self.dropped = 0  # by --drop-incomplete

    @cached_property
    def _empty(self) -> pd.Series:
        return self.grid.isna().all(axis=1)

    @cached_property
    def _inner_empty(self) -> pd.Index:
        """The empty rows above the last row that has anything."""
        empty = self._empty.loc[: self._empty.index[~self._empty][-1]]
        return empty.index[empty]

    @property
    def has_empty_observations(self) -> bool:
        """Whether its empty rows are observations with every value missing, and not layout."""
        if self._is_typed or (self.grid.shape[1] == 1 and re.search(r'(?m)^""$', self.content.content)):
            return True
        rows = self._inner_empty
        return len(rows) > max(MOST_SPACERS, SPACER_SHARE * len(self.grid)) and len(set(np.diff(rows))) > 1

    def settle_empty_rows(self, keep: bool) -> None:
        rows = self._inner_empty
        if len(rows):
            did = "took every value as missing in" if keep else "skipped"
            warnings.warn(f"{self.path}: {did} {counted(len(rows), 'empty row')}, from row {rows[0]}.", stacklevel=1)
        self.grid = self.grid[~self._empty | (keep & (self.grid.index.isin(rows) | self._is_typed))]

    @property
    def _is_typed(self) -> bool:
        return not isinstance(self.content, Text)

    @cached_property
    def _as_written(self) -> pd.DataFrame:
        return read_grid(self.path, self.content, self.options, as_text=True)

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
                f"{self.path} has no column {name!r}{option and f' for {option}'}. Its header has "
                f"{listed(self.grid, 20)}: {mend}. {TITLE}. If the columns are not split, give --separator."
            )
        return found

    def _listed_in(self, words: list[str] | None) -> list[str]:
        """Names may be separate words, or joined by commas."""
        return [name for word in words or [] for name in ([word] if self.find(word) else word.split(","))]

    def named(self, words: list[str] | None, option: str = "") -> list[str]:
        return [self.column(name, option) for name in self._listed_in(words)]

    def chosen(self, other: "Table | None" = None) -> list[str]:
        """The feature columns. --drop may also name a column that only the other table has."""
        wanted = self.named(self.options.columns, "--columns")
        drops = self._listed_in(self.options.drop)
        dropped = {self.column(name, "--drop") for name in drops if self.find(name) or not (other and other.find(name))}
        for role, name in self.roles.items():
            if name in wanted:
                raise InputError(f"--columns has {name!r}, which is the {role}: leave it out.")
        dropped.update(self.roles.values())
        names = [name for name in dict.fromkeys(wanted or self.grid) if name not in dropped]
        if not names:
            raise InputError(f"{self.path} has no column left to use as a feature: add one, or drop fewer.")
        return names

    @cached_property
    def roles(self) -> dict[str, str]:
        """The columns that are no features: the label and the groups."""
        given = {role: getattr(self.options, role, None) for role in ("label", "groups")}
        return {role: self.column(name, f"--{role}") for role, name in given.items() if name is not None}

    def refuse_id(self, name: str, alone: bool) -> None:
        if why := self._why_an_id(name, alone):
            repeats = "groups" not in self.roles and not self.grid[name].is_unique
            groups = f", or give --groups {shlex.quote(name)} if rows that share it belong together" if repeats else ""
            raise InputError(
                f"{self.path}: column {name!r} looks like an ID, since {why}: leave it out with "
                f"--drop {shlex.quote(name)}{groups}, or list it in --columns if it is a measurement."
            )

    def _why_an_id(self, name: str, alone: bool) -> str | None:
        cells = self.grid[name]
        fractional = cells.dtype.kind == "f" and (cells.dropna() % 1).any()
        if ID_NAME.fullmatch(name) and not fractional:
            return "it has no name" if re.fullmatch(r"#\d+", name) else "it is named like one"
        if alone or fractional or cells.dtype.kind not in "iuf" or len(cells) < COUNTER_ROWS or not cells.is_unique:
            return None
        return "it counts the rows" if cells.max() - cells.min() == len(cells) - 1 else None

    def refuse_repeated_header(self, points: pd.DataFrame) -> None:
        """Among numbers it would be a stray word, but among words nothing else would show it."""
        if self.options.header is None and all(points.dtypes == "category"):
            if (repeats := (points.astype(object) == list(points.columns)).all(axis=1)).any():
                raise InputError(
                    f"{self.path}, row {repeats.idxmax()} repeats the header: remove it, "
                    "or give --no-header if the first row is data, or --header if both are right."
                )

    def complete(self, points: pd.DataFrame) -> pd.DataFrame:
        """These columns of the table, with no gaps: --drop-incomplete removes their rows, or else they are refused."""
        empty = points.isna()
        if not (rows := empty.any(axis=1)).any():
            return points
        name = empty.sum().idxmax()
        if rows.all() or not self.options.drop_incomplete:
            count = int(empty[name].sum())
            others = f", as {'is' if count == 2 else 'are'} {count - 1:,} more in that column" if count > 1 else ""
            drop = (
                "" if rows.all() else f", or give --drop-incomplete to leave out {rows.sum():,} of {len(rows):,} rows"
            )
            raise InputError(
                f"{self.path}, row {empty[name].idxmax()}, column {name!r} is empty{others}: "
                f"fill the missing value in{drop}{self.or_drop(name)}."
            )
        self.dropped += int(rows.sum())
        self.grid = self.grid[~rows]
        return points[~rows]

    def note_dropped(self) -> None:
        if self.options.drop_incomplete:
            count = f"{self.dropped:,} of {self.dropped + len(self.grid):,} rows"
            warnings.warn(f"{self.path}: --drop-incomplete leaves out {count}.", stacklevel=1)

    def or_drop(self, name: str) -> str:
        return "" if name in self.roles.values() else f", or leave the column out with --drop {shlex.quote(name)}"

    def text(self, name: str) -> pd.Series:
        """The cells as they were written, with their gaps."""
        cells = self.grid[name]
        if cells.dtype.kind != "O" and not self._is_typed:
            cells = self._as_written.iloc[:, self.grid.columns.get_loc(name)].loc[cells.index]
        return cells.astype(object).map(str, na_action="ignore").astype(object)

    def symbols(self, name: str) -> pd.Series:
        cells, decimal = self.text(name), None if self._is_typed else self.options.decimal
        return cells.map({cell: symbol(cell, decimal) for cell in cells.dropna().unique()}).astype(object)

    def role(self, role: str) -> pd.Series:
        """The labels or the groups, which can have no gaps."""
        return self.complete(self.symbols(self.roles[role]).to_frame()).iloc[:, 0]

    def keep_two_classes(self) -> list[str]:
        """The labels of H₀ and H₁. Rows of a class that --classes omits are removed."""
        label, cells = self.roles["label"], self.role("label")
        found = sorted(cells.unique())
        if all(map(NUMBER.fullmatch, found)):
            found.sort(key=float)
        classes = [symbol(tidy(word), self.options.decimal) for word in self.options.classes or []] or found
        has = f"{self.path}: column {label!r} has {counted(len(found), 'label')} ({listed(found)})"
        if len(classes) != 2:
            rarest = cells.value_counts().index[-1]
            mend = f"choose two with --classes H0 H1, or correct rows such as {(cells == rarest).idxmax()} ({rarest!r})"
            raise InputError(f"{has}, but two classes are needed: {mend if len(found) > 2 else 'add rows of another'}.")
        if classes[0] == classes[1] or not set(classes) <= set(found):
            raise InputError(f"{has}: give --classes two of them, not {listed(classes)}.")
        if not (kept := cells.isin(classes)).all():
            warnings.warn(f"{self.path}: --classes leaves out {(~kept).sum():,} of {len(kept):,} rows.", stacklevel=1)
            self.grid = self.grid[kept]
        return classes
