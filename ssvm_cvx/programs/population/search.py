"""The largest value of a function of one or two positive scales."""

import math
from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np

COARSE, FINE = 1.5, 0.01  # steps in the logarithm of a scale
GAIN = 1e-7  # relative: a move that gains less makes the step finer


def largest(function: Callable[..., float], *ranges: tuple[float, float]) -> float:
    """A coarse grid, and then a pattern search. Grid points share coordinates, so callers can cache by scale."""
    limits = np.log(ranges)

    @cache
    def at(point: tuple[float, ...]) -> float:
        value = function(*map(math.exp, point))
        return -math.inf if math.isnan(value) else value

    best = max(product(*(np.append(np.arange(low, high, COARSE), high) for low, high in limits)), key=at)
    step = COARSE / 2
    while step > FINE:
        around = (np.clip([x, x - step, x + step], *limit) for x, limit in zip(best, limits, strict=True))
        found = max(product(*around), key=at)
        if not at(found) > at(best) + GAIN * abs(at(best)):
            step /= 2
        best = found
    return at(best)
