"""Hoeffding's problem for two laws that are listed only on the points that they share."""

from collections.abc import Sequence

import numpy as np

from .floats import ROUNDING, Array, as_pmf, log_mgf, relative_entropy

NARROWEST = 1e-14  # relative: a bracket that is not worth halving


def hoeffding_law(laws: Sequence[tuple[Array, float]], eta: float) -> Array:
    """The law nearest to π¹ within η of π⁰. It is a geometric mixture of the two, found by bisection."""
    (pi0, rest), (pi1, _) = laws
    both = (pi0 > 0) & (pi1 > 0)
    if not eta or not both.any():
        return as_pmf(pi0)
    null, rest = pi0[both], rest + pi0[~both].sum()
    law, ratio = null / null.sum(), np.log(pi1[both]) - np.log(null)

    def mixture(share: float) -> Array:
        return log_mgf(share * ratio, law, np.log(law))[1]

    low, high, share = 0.0, 1.0, 1.0
    for _ in range(60):
        low, high = (share, high) if partial_divergence(mixture(share), null, rest)[0] <= eta else (low, share)
        if (share := (low + high) / 2) - low <= NARROWEST * high:
            break
    mu = np.zeros(len(pi0))
    mu[both] = mixture(low)
    return mu


def partial_divergence(mu: Array, pi: Array, rest: float) -> tuple[float, float]:
    """D(μ‖π), where π also has the mass `rest` on points that are not listed."""
    value, rounding = relative_entropy(mu, pi)
    return value + rest, rounding + ROUNDING * rest
