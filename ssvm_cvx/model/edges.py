"""Whether moments on an interval lie on the edge of those possible, or beyond it, in exact arithmetic.

They do when some polynomial w·q² has a mean of zero or less, where w is 1 or vanishes at an end (Karlin and Studden,
Tchebycheff Systems). On the edge the class has one member, whose atoms are the roots.
"""

import math
from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_poly

from ..numerics.floats import EPS, Array
from ..numerics.precise.polynomials import real_roots
from ..proof.exact import rational
from .interval import Interval

MAX_CORNERS = 256


class Edge(NamedTuple):
    coef: Array  # rationals: those of z, z², ... in w·q²
    atoms: Array
    is_beyond: bool


def edge(lower: Array, upper: Array, interval: Interval) -> Edge | None:
    """Moments inside by less than their own rounding count as on the edge, and so do those a few ulps beyond it."""
    for polynomial in _candidates(lower, upper, interval):
        coef = [polynomial[power] for power in range(1, len(lower) + 1)]
        ends = [up if c > 0 else low if c else 0.0 for c, low, up in zip(coef, lower, upper, strict=True)]
        if np.isfinite(ends).all():
            terms = [c * rational(float(end)) for c, end in zip(coef, ends, strict=True)]
            mean, rounding = polynomial[0] + sum(terms), rational(EPS) * sum(map(abs, terms))
            if mean <= rounding:
                return Edge(
                    np.array(coef),
                    np.clip(real_roots(polynomial, (-math.inf, math.inf)), *interval.ends),
                    mean < -8 * rounding,
                )
    return None


def _candidates(lower: Array, upper: Array, interval: Interval) -> Iterator[fmpq_poly]:
    """For each degree and each w, the monic q for which w·q² has the least mean, with each moment at a bound."""
    z, (a, b) = fmpq_poly([0, 1]), interval.ends
    sides = [sign * (z - rational(end)) for sign, end in ((1, a), (-1, b)) if math.isfinite(end)]
    choices = [
        sorted({rational(float(end)) for end in ends if math.isfinite(end)}) for ends in zip(lower, upper, strict=True)
    ]
    for degree in range(1, len(lower) + 1):
        weights = sides if degree % 2 else [fmpq_poly(1)] + ([sides[0] * sides[1]] if len(sides) == 2 else [])
        for w, corner in product(
            weights, islice(product(*(ends or [fmpq(0)] for ends in choices[: degree - 1])), MAX_CORNERS)
        ):
            moments, size = [fmpq(1), *corner], (degree - w.degree()) // 2
            means = [sum(c * moments[k + j] for j, c in enumerate(w.coeffs())) for k in range(2 * size)]
            hankel = fmpq_mat(size, size, [means[i + j] for i in range(size) for j in range(size)])
            if hankel.det():
                yield w * fmpq_poly([*(-hankel.solve(fmpq_mat(size, 1, means[size:]))).entries(), 1]) ** 2
