"""Coordinates in which feature rows are of order 1. `frame` chooses them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .floats import Array

SQUARABLE = 1e100  # a scale within this factor of 1 can be squared, and its square inverted


@dataclass(frozen=True, eq=False)
class Frame:
    """Coordinates z = (ψ − centre) @ basis in which the rows are of order 1."""

    centre: Array
    basis: Array  # d × k, or a vector for a diagonal matrix
    inverse: Array  # k × d, or a vector: from coefficients of ψ to coefficients of z
    scale: Array  # the typical size of each centred column
    grain: Array  # the magnitude at which each column was rounded before we saw it
    is_exact: bool = False  # the rows are indicators, which carry no rounding

    @property
    def rank(self) -> int:
        return self.basis.shape[-1]

    @cached_property
    def is_mild(self) -> bool:
        """Whether a covariance can be formed in the user's units, and only then be brought into this frame."""
        if not 1 / SQUARABLE < self.scale.min() <= self.scale.max() < SQUARABLE:
            return False
        if 2 * self.rank < len(self.centre):  # it would be far larger there
            return False
        return self.basis.ndim == 1 or bool(self.spread(self.scale).max(initial=0.0) < 100)

    def project(self, rows: Array) -> Array:
        """Centred rows in these coordinates."""
        return rows * self.basis if self.basis.ndim == 1 else (self.basis.T @ rows.T).T

    def spread(self, sizes: Array) -> Array:
        """A bound on |project(rows)|, given one on |rows|."""
        return sizes * self.basis if self.basis.ndim == 1 else sizes @ abs(self.basis)

    def coef(self, exponent: Array) -> Array:
        """The coefficients of ψ for the function exponent · z."""
        return exponent * self.basis if self.basis.ndim == 1 else self.basis @ exponent

    def exponent(self, coef: Array) -> Array:
        return coef * self.inverse if self.inverse.ndim == 1 else self.inverse @ coef

    @property
    def units(self) -> Array:
        """For a `metric_frame`: ‖coef(u)‖ = ‖units · u‖."""
        return self.basis if self.basis.ndim == 1 else np.linalg.norm(self.basis, axis=0)
