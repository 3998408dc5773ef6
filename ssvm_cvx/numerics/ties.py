"""The one tie rule: H₁ only when a sample's sum of h is above zero by more than its rounding."""

from typing import Any

import numpy as np

from .floats import Array

SLACK = 4  # times the rounding of the terms, to cover that of their sum


def surplus(values: Array, rounding: Array) -> Array:
    """Finite values whose sum is positive just where H₁ is decided."""
    return values - SLACK * rounding


def untied(sums: Array, rounding: Array) -> Array:
    return np.where(abs(sums) <= SLACK * rounding, 0.0, sums)


def tallied_sums(tallies: Any, values: Array, rounding: Array) -> Array:
    """Each row's sum of h, which is 0 at a tie. A point that H₀ rules out decides the matter."""
    sums = untied(tallies @ np.where(np.isfinite(values), values, 0.0), tallies @ rounding)
    for end in (-np.inf, np.inf):
        if (values == end).any():
            sums[tallies @ (1.0 * (values == end)) > 0] = end
    return sums
