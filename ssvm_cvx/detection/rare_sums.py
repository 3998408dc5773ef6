"""Importance sampling for a sum of n draws that seldom lands on one side of zero.

With light tails it gets there by many small steps, which a tilt finds. With heavy tails or outliers it gets there in
one jump, which a tilt all but misses. So where a value could be such a jump, the draws come from a mixture of three
laws: the tilt, the tilt of the other values alone, and the law itself with one jump forced.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..numerics.cloud import Cloud
from ..numerics.floats import Array, log_mgf
from ..numerics.ties import untied
from ..solvers.batches import BatchSolver
from .sums import draw_sums

JUMP = 2 / 3  # of the way from a typical sum to zero


class Tilt(NamedTuple):
    slope: float
    log_mgf: float
    weights: Array

    @staticmethod
    def to_zero(values: Array, weights: Array) -> "Tilt":
        """The one whose mean is zero. For an optimal hyperplane, it is the witness."""
        slope = BatchSolver(Cloud(values[:, None], weights)).solve(np.zeros((1, 1))).coefs[0, 0]
        return Tilt(slope, *log_mgf(slope * values, weights, np.log(weights)))

    def towards(self, is_up: bool, weights: Array) -> "Tilt":
        """No tilt at all, if this one goes the other way."""
        return self if (self.slope > 0) == is_up else Tilt(0.0, 0.0, weights)

    def log_ratio(self, sums: Array, n: int) -> Array:
        return self.slope * sums - n * self.log_mgf


def rare_sums(
    law: tuple[Array, Array, Array], tilt: Tilt, is_up: bool, n: int, count: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Blocks of sums, and the log of how much likelier each was made. The law is as `draw_sums` takes it."""
    values, rounding, weights = law
    tilt, far = tilt.towards(is_up, weights), _jumps(values, weights, is_up, n)
    if not far.any():
        for sums in draw_sums(values, rounding, tilt.weights, n, count, rng):
            yield sums, tilt.log_ratio(sums, n)
        return
    near_mass, far_mass = weights[~far].sum(), weights[far].sum()
    near = weights[~far] / near_mass
    near_tilt, without_jumps = Tilt.to_zero(values[~far], near).towards(is_up, near), np.zeros(len(values))
    without_jumps[~far] = near_tilt.weights
    sizes = rng.multinomial(count, np.full(3, 1 / 3))
    for proposal, jumps in (
        (tilt.weights, rng.binomial(n, min(tilt.weights[far].sum(), 1.0), sizes[0])),
        (without_jumps, np.zeros(sizes[1], int)),
        (weights, 1 + rng.binomial(n - 1, min(far_mass, 1.0), sizes[2])),
    ):
        for number, size in zip(*np.unique(jumps, return_counts=True), strict=True):
            sums = _with_jumps((values, rounding, proposal), far, int(number), n, int(size), rng)
            if number:
                other = np.full(size, math.log(number / n) - math.log(far_mass))
            else:
                other = near_tilt.log_ratio(sums, n) - n * math.log(near_mass)
            yield sums, np.logaddexp(tilt.log_ratio(sums, n), other) - math.log(3)


def _jumps(values: Array, weights: Array, is_up: bool, n: int) -> Array:
    """The values that would alone undo most of a sum of n lesser ones."""
    if not is_up:
        return _jumps(-values[::-1], weights[::-1], True, n)[::-1]
    means = np.cumsum(weights * values) / np.cumsum(weights)
    is_far = values[1:] / n > JUMP * np.maximum(-means[:-1], 0.0)
    return np.logical_or.accumulate(np.append(False, is_far))


def _with_jumps(
    law: tuple[Array, Array, Array], far: Array, jumps: int, n: int, count: int, rng: np.random.Generator
) -> Array:
    """Sums in which just this many of the n values are far."""
    values, rounding, weights = law
    sums, doubt = np.zeros(count), np.zeros(count)
    for kept, length in ((far, jumps), (~far, n - jumps)):
        if length:
            shares = weights[kept] / weights[kept].sum()
            part = np.concatenate(list(draw_sums(values[kept], rounding[kept], shares, length, count, rng)))
            sums += part
            doubt += length * np.interp(part / length, values, rounding)
    return untied(sums, doubt)
