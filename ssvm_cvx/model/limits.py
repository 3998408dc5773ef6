"""The constraints of a moment class, apart from its support."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..numerics.floats import MEAN_ERROR, Array, dot_error
from .maps import FeatureMap
from .points import Points
from .polynomial import degree_of


@dataclass(frozen=True, eq=False)
class Limits:
    """One constraint for each entry: sign · (π(ψ[column]) − centre − shift) is zero, or at most zero if one-sided."""

    features: FeatureMap
    width: int
    column: Array
    sign: Array
    centre: Array
    shift: Array  # the digits of the moment that `centre` cannot hold
    one_sided: Array
    blur: Array  # the magnitudes whose rounding the moment inherits

    def excess(self, points: Points, rows: Array | None = None) -> Array:
        rows = self.features.rows(points, "support") if rows is None else rows
        excess = np.subtract(rows if self.is_plain else rows[:, self.column], self.centre, order="F")
        if self.shift.any():
            excess -= self.shift
        return excess if self.is_plain else excess * self.sign

    @property
    def is_plain(self) -> bool:
        return len(self.column) == self.width and not self.one_sided.any()

    def affine(self, multipliers: Array) -> tuple[Array, Array, float]:
        """multipliers · excess as normal · (ψ − centre) + constant."""
        centre = np.zeros(self.width)
        centre[self.column] = self.centre
        constant = (self.sign * multipliers) @ (centre[self.column] - self.centre - self.shift)
        return np.bincount(self.column, self.sign * multipliers, self.width), centre, float(constant)

    def multipliers(self, normal: Array) -> Array:
        """The inverse of `affine`. Of a moment's two bounds, the one that the sign points to takes it."""
        signed = self.sign * normal[self.column]
        return np.where(self.one_sided, np.maximum(signed, 0.0), signed)

    @property
    def doubt(self) -> Array:
        """A bound on the error that every row of excess shares: that of the moments, and of our own monomials."""
        degree = degree_of(self.features)
        return MEAN_ERROR * self.blur + (dot_error(degree) * abs(self.centre) if degree > 1 else 0.0)
