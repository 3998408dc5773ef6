"""A continuous support, on which polynomials are judged by their roots."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.polynomial.chebyshev import chebroots, chebvander

from ..errors import InputError
from ..numerics.floats import Array
from .checks import is_number
from .limits import Limits


@dataclass(frozen=True)
class Interval:
    """Every real number from a to b, as the support of a moment class."""

    a: float
    b: float

    def __post_init__(self) -> None:
        if not (is_number(self.a) and is_number(self.b) and -math.inf < self.a < self.b < math.inf):
            raise InputError(f"Interval needs finite ends with a < b, not ({self.a!r}, {self.b!r}).")

    def contains(self, points: Array) -> Array:
        return (self.a <= points) & (points <= self.b)

    def grid(self, size: int = 65) -> Array:
        """Chebyshev points, on which a polynomial cannot hide."""
        share = (1 - np.cos(np.linspace(0, np.pi, size))) / 2
        return np.clip(self.a * (1 - share) + self.b * share, self.a, self.b)

    def turning_points(self, slope: Chebyshev) -> Array:
        """The ends, and every root of the slope: a function has its minimum at one of these."""
        slope = slope.trim(1e-14 * np.abs(slope.coef).max())
        roots = slope.roots().real if np.isfinite(slope.coef).all() else np.zeros(0)
        with np.errstate(all="ignore"):
            polished = np.nan_to_num(roots - slope(roots) / slope.deriv()(roots))
            roots = np.where(abs(slope(polished)) < abs(slope(roots)), polished, roots)
        return np.unique(np.clip(np.append(roots, [self.a, self.b]), self.a, self.b))

    def edges(self, limits: Limits) -> Iterator[tuple[Array, Array]]:
        """Ways in which the moments may be on the edge of those possible: the one member's atoms, and the face.

        That is when some w·q² has mean zero, where w is 1 or vanishes at an end: a Hankel matrix is singular.
        Each of the first moments is tried at each of its bounds.
        """
        a, b, column = self.a, self.b, limits.column
        for order in range(1, min(limits.width, 10) + 1):
            nodes = self.grid(order + 1)
            x, excess = (2 * nodes - a - b) / (b - a), limits.excess(nodes)
            for chosen in map(list, product(*(np.flatnonzero(column == power) for power in range(order)))):
                scale = abs(excess[:, chosen]).max(axis=0)
                inverse = np.linalg.pinv(np.column_stack([excess[:, chosen] / scale, np.ones(order + 1)]), rcond=0.0)
                for ends in ([], [-1.0, 1.0]) if order % 2 == 0 else ([-1.0], [1.0]):
                    w, basis = abs(np.prod(x[:, None] - ends, axis=1)), chebvander(x, (order - len(ends)) // 2)
                    values, vectors = np.linalg.eigh(basis.T * (inverse[-1] * w) @ basis)  # the last row takes means
                    if abs(values[0]) < 1e-9:
                        roots, face = np.append(chebroots(vectors[:, 0]).real, ends), np.zeros(len(column))
                        face[chosen] = (inverse @ (w * (basis @ vectors[:, 0]) ** 2))[:-1] / scale
                        yield np.clip((a + b + roots * (b - a)) / 2, a, b), face
