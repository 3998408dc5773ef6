"""A continuous support, on which polynomials are judged by their roots."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..numerics.floats import Array
from .checks import is_number


@dataclass(frozen=True)
class Interval:
    """Every real number from a to b, as the support of a moment class. Either end may be infinite."""

    a: float
    b: float

    def __post_init__(self) -> None:
        if not (is_number(self.a) and is_number(self.b) and self.a < self.b):
            raise InputError(f"Interval needs two numbers with a < b, not ({self.a!r}, {self.b!r}).")

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.a), float(self.b)

    def contains(self, points: Array) -> Array:
        return (self.a <= points) & (points <= self.b)

    def grid(self, middle: float, spread: float) -> Array:
        """Points for laws with about this mean and standard deviation, as far out as doubles can resolve them."""
        a, b = self.ends
        if b - a <= 64 * spread:
            return chebyshev_points(a, b)
        middle = min(max(middle, a), b)
        core = chebyshev_points(max(a, middle - 8 * spread), min(b, middle + 8 * spread))
        return np.unique(np.append(core, np.clip(middle + spread * np.outer([-1, 1], [11, 16, 23, 32]), a, b)))

    def beyond(self, points: Array, degree: int) -> Array:
        """Ever further points, out to each end. Towards infinity they stop where a mass no longer shows in a value."""
        middle, reach = np.median(points), 1e250 ** (1 / degree)
        steps = np.outer([-1, 1], np.ptp(points) * 4.0 ** np.arange(24))
        ends = [end for end in self.ends if abs(end) < reach]
        return np.setdiff1d(np.append(np.clip(np.clip(middle + steps, -reach, reach), *self.ends), ends), points)


def chebyshev_points(a: float, b: float, size: int = 65) -> Array:
    """Between these, a polynomial cannot hide."""
    share = (1 - np.cos(np.linspace(0, np.pi, size))) / 2
    return np.clip(a * (1 - share) + b * share, a, b)


def middle_and_spread(lower: Array, upper: Array, interval: Interval) -> tuple[float, float]:
    """A guess at the members' mean and standard deviation, from the bounds on their raw moments."""
    ends = [end for end in interval.ends if math.isfinite(end)]
    means = [end for end in (lower[0], upper[0]) if math.isfinite(end)]
    middle = float(np.mean(means or np.clip([0.0], *interval.ends)))
    for power, end in enumerate(upper, 1):
        if power % 2 == 0 and math.isfinite(end) and end > middle**power:
            return middle, max((end - middle**power) ** (1 / power), float(np.ptp(means or [0])))
    return middle, min((abs(middle - end) for end in ends if end != middle), default=max(abs(middle), 1.0))
