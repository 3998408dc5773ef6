"""Monomials, measured from the middle of the data where powers of the raw values would lose it."""

import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations_with_replacement, product

import numpy as np

from ..errors import InputError
from ..numerics.floats import Array
from .checks import MAX_DIMENSION, check_size
from .maps import FeatureMap, columns
from .points import Layout, Points

Term = tuple[int, ...]  # the columns to multiply, with repeats


class Polynomial(FeatureMap):
    """The monomials of degree 1 to `degree` in (z − shift), in scikit-learn's order."""

    def __init__(self, layout: Layout, degree: int, shift: Array | None = None) -> None:
        super().__init__(layout)
        self.degree, self.shift = degree, shift
        self.description = f"polynomial({degree})"
        inputs = range(layout.width or 1)
        self.terms = [term for power in range(1, degree + 1) for term in combinations_with_replacement(inputs, power)]

    @staticmethod
    def check(layout: Layout, degree: int, rows: int) -> None:
        width = math.comb((layout.width or 1) + min(degree, 10**6), layout.width or 1) - 1
        what = f"polynomial({degree}) on {layout.width or 1} columns"
        mend = "lower the degree, use fewer columns, or use features.kernel('poly')"
        if width > MAX_DIMENSION:
            raise InputError(f"{what} has {width:,} features, and the limit is {MAX_DIMENSION:,}: {mend}.")
        check_size(rows, width, what, mend)

    def recentred(self, parts: list[Points]) -> "Polynomial":
        """A basis of the same span (with the constants) that is well conditioned on these points."""
        tables = [columns(part, "the points") for part in parts]
        low, high = np.min([t.min(axis=0) for t in tables], axis=0), np.max([t.max(axis=0) for t in tables], axis=0)
        middle = np.median(np.concatenate([t[:: len(t) // 256 + 1] for t in tables]), axis=0)
        # The digits that raw powers lose, beyond those that centred ones do.
        lost = (self.degree - 1) * np.log10(1 + 4 * abs(middle) / np.where(high > low, high - low, np.inf))
        return Polynomial(self.layout, self.degree, np.where(lost > 3, middle, 0.0)) if (lost > 3).any() else self

    def evaluate(self, points: Points, name: str) -> Array:
        check_size(len(points), len(self.terms), self.description, "lower the degree, or use fewer columns")
        inputs = columns(points, name) - (0.0 if self.shift is None else self.shift)
        rows = np.empty((len(inputs), len(self.terms)), order="F")
        position = {term: column for column, term in enumerate(self.terms)}
        for column, term in enumerate(self.terms):
            rows[:, column] = inputs[:, term[-1]] * (rows[:, position[term[:-1]]] if len(term) > 1 else 1.0)
        return rows

    def names(self, width: int) -> list[str]:
        inputs = self.layout.names
        return [
            " ".join(inputs[i] + (f"^{n}" if n > 1 else "") for i, n in Counter(term).items()) for term in self.terms
        ]

    @property
    def stated(self) -> FeatureMap:
        return self if self.shift is None else Polynomial(self.layout, self.degree)

    def restate(self, coef: Array, intercept: float) -> tuple[Array, float]:
        if self.shift is None:
            return coef, intercept
        *stated, constant = self.rebased(coef, 1)
        return np.array(stated, float), float(constant + Fraction(intercept))

    def rebased(self, coef: Array, direction: int) -> list[Fraction]:
        """Exactly the same function in the stated basis (direction 1) or from it (−1), with its constant last."""
        found = dict.fromkeys([*self.terms, ()], Fraction(0))
        for term, weight in zip(self.terms, coef, strict=True):
            for raw, factor in [(term, Fraction(1))] if self.shift is None else self._expand(term, direction):
                found[raw] += factor * Fraction(weight)
        return list(found.values())

    def translate(self, moments: Array) -> tuple[Array, Array]:
        """The moments of this basis from those of the stated one, and the magnitudes that went into each."""
        given = dict(zip(self.terms, map(Fraction, moments), strict=True)) | {(): Fraction(1)}
        sums = [[factor * given[raw] for raw, factor in self._expand(term)] for term in self.terms]
        return np.array([float(sum(parts)) for parts in sums]), np.array(
            [float(sum(map(abs, parts))) for parts in sums]
        )

    def _expand(self, term: Term, direction: int = 1) -> Iterator[tuple[Term, Fraction]]:
        """The binomial expansion of one shifted monomial, exactly."""
        assert self.shift is not None
        powers = Counter(term)
        for kept in product(*(range(power + 1) for power in powers.values())):
            raw: Term = ()
            factor = Fraction(1)
            for (column, power), keep in zip(powers.items(), kept, strict=True):
                raw += (column,) * keep
                factor *= math.comb(power, keep) * Fraction(-direction * self.shift[column]) ** (power - keep)
            yield raw, factor


def degree_of(features: FeatureMap) -> int:
    return features.degree if isinstance(features, Polynomial) else 1


def exactly_stated(features: FeatureMap, coef: Array) -> Array:
    """Coefficients of these features, as those of the stated ones."""
    return coef if features.stated is features else np.array(features.rebased(coef, 1)[:-1])  # type: ignore[attr-defined]


def from_stated(features: FeatureMap, coef: Array, unit: bool = False) -> Array:
    """The other way, from rationals to doubles. A direction is scaled to `unit` size first, lest it overflow."""
    exact = np.array([Fraction(int(c.numerator), int(c.denominator)) for c in coef])
    exact = exact if features.stated is features else np.array(features.rebased(exact, -1)[:-1])  # type: ignore[attr-defined]
    return (exact / ((unit and abs(exact).max()) or 1)).astype(float)
