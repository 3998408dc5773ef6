"""Polynomials with rational coefficients, on an interval that may be unbounded."""

import math

import numpy as np
from flint import ctx, fmpq_poly

from ...proof.verdict import PRECISION
from ..floats import Array

Ends = tuple[float, float]


def real_roots(polynomial: fmpq_poly, ends: Ends) -> Array:
    with PRECISION, ctx.workprec(64):
        roots = np.array([float(root.real) for root, _ in polynomial.complex_roots() if root.imag.contains(0)])
    return np.sort(roots[(ends[0] <= roots) & (roots <= ends[1])])


def turning_points(slope: fmpq_poly, ends: Ends) -> Array:
    """The finite ends, and every root of the slope: a function that is bounded below is least at one of these."""
    return np.unique(np.append(real_roots(slope, ends), [end for end in ends if math.isfinite(end)]))


def falls_forever(polynomial: fmpq_poly, ends: Ends) -> bool:
    degree = polynomial.degree()
    return degree > 0 and any(math.isinf(z) and polynomial[degree] * (1 if z > 0 else -1) ** degree < 0 for z in ends)
