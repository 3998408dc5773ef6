"""A table's columns as numbers: words are one-hot encoded, and dates and durations are counted in days."""

from collections.abc import Mapping

import numpy as np

from ..errors import InputError
from ..numerics.floats import Array
from .checks import check_size
from .columns import DURATIONS, EMPTY, MEASURED, NUMBERS, Column, columns_of, is_numeric
from .distributions import Distribution
from .maps import FeatureMap, Linear
from .points import Layout, Points, join
from .polynomial import Polynomial


def encoding(laws: Mapping[str, Distribution], layout: Layout, centre_dates: bool) -> Linear:
    """The map from these laws' points to numbers."""
    if all(law.complete and is_numeric(law.points) for law in laws.values()):
        return Linear(layout)
    return Encoding(laws, layout, centre_dates)


class Encoding(Linear):
    """A word that the laws lack has a row of zeros. Where they have gaps, being missing is a feature too."""

    is_finite = takes_sparse = False

    def __init__(self, laws: Mapping[str, Distribution], layout: Layout, centre_dates: bool) -> None:
        super().__init__(layout)
        tables = {name: layout.conform(law.points, name) for name, law in laws.items()}
        parts = {name: columns_of(table) for name, table in tables.items()}
        largest = max(tables, key=lambda name: len(tables[name]))
        # An alphabet or a tally lists each word once, however common it is.
        listed = len(parts[largest]) == 1 and any(law.on_alphabet or (law.n or 0) > len(law) for law in laws.values())
        self.words: list[list[object] | None] = []
        self.gaps: list[bool] = []
        self.origins = np.zeros(layout.width or 1)
        self.labels: list[str] = []
        for at, pooled in enumerate(columns_of(join(list(tables.values())))):
            title, words = layout.names[at], None
            if pooled.kind in (*MEASURED, EMPTY):
                unit = {NUMBERS: "", EMPTY: "", DURATIONS: " (days)"}.get(pooled.kind, " (days since 1970)")
                if centre_dates and pooled.values.dtype.kind == "M":
                    self.origins[at], unit = np.nanmean(pooled.numbers(largest)), " (days from the mean)"
                self.labels.append(title + unit)
            else:
                _check_category({name: part[at] for name, part in parts.items()}, pooled)
                for column in () if listed else (pooled, parts[largest][at]):
                    column.check_not_names(largest if len(laws) == 1 else "the samples")
                words = sorted(pooled.tally[0], key=repr)
                self.labels += [f"{title} = {word!r}" for word in words]
            self.words.append(words)
            self.gaps.append(bool(pooled.missing.any()))
            self.labels += [f"{title} is missing"] * self.gaps[-1]

    def evaluate(self, points: Points, name: str) -> Array:
        import pandas as pd

        check_size(len(points), len(self.labels), "the one-hot encoding", "group the rare words, or drop a column")
        blocks = []
        for column, words, gaps, origin in zip(columns_of(points), self.words, self.gaps, self.origins, strict=True):
            if words is None:
                blocks.append(np.where(gaps & column.missing, 0.0, column.numbers(name) - origin))
            else:
                column.check_hashable()
                codes = pd.Index(words, dtype=object, tupleize_cols=False).get_indexer(column.values)
                blocks.append(codes[:, None] == np.arange(len(words)))
            blocks += [column.missing] * gaps
        return np.column_stack(blocks).astype(float, copy=False)

    def names(self, width: int) -> list[str]:
        return self.labels


def _check_category(parts: dict[str, Column], pooled: Column) -> None:
    """Refuse numbers that have become text."""
    if any(part.declared for part in parts.values()):
        return
    for name, part in parts.items():
        part.check_no_stray(name)
    if pooled.numeral_share >= 0.5:
        name, part = min(parts.items(), key=lambda item: item[1].numeral_share + (item[1].kind == EMPTY))
        raise InputError(
            f"{name} has text where a number is needed, {part.example()}: convert that column to numbers or, for "
            "codes, use a categorical DataFrame column."
        )


class EncodedPolynomial(Polynomial):
    """Monomials in the encoded columns."""

    def __init__(self, inputs: Encoding, monomials: Polynomial) -> None:
        super().__init__(monomials.layout, monomials.degree, monomials.shift)
        self.layout, self.inputs, self.monomials = inputs.layout, inputs, monomials

    def evaluate(self, points: Points, name: str) -> Array:
        return self.monomials.evaluate(self.inputs.rows(points, name), name)

    def names(self, width: int) -> list[str]:
        return self.monomials.names(width)

    @property
    def stated(self) -> FeatureMap:
        if self.shift is None:
            return self
        return EncodedPolynomial(self.inputs, Polynomial(self.monomials.layout, self.degree))
