"""Hoeffding's problem for two laws that are listed only on the points that they share."""

import math
from collections.abc import Sequence

import numpy as np

from .floats import ROUNDING, Array, as_pmf, log_mgf, relative_entropy, reserve
from .tolerances import NARROWEST, TINY


def hoeffding_law(laws: Sequence[tuple[Array, float]], eta: float) -> Array:
    """The law nearest to π¹ within η of π⁰. It is a geometric mixture of the two."""
    (pi0, rest), (pi1, _) = laws
    both = (pi0 > 0) & (pi1 > 0)
    if not eta or not both.any():
        return as_pmf(pi0)
    null, rest = pi0[both], rest + pi0[~both].sum()
    law, ratio = null / null.sum(), np.log(pi1[both]) - np.log(null)
    low, high, share, log_law = 0.0, 1.0, 1.0, np.log(law)
    mu, room = np.zeros(len(pi0)), reserve(eta) / 16
    mu[both], least = law, partial_divergence(law, null, rest)[0]
    for _ in range(60 if least < eta else 0):
        mixture = log_mgf(share * ratio, law, log_law)[1]
        if (spent := partial_divergence(mixture, null, rest)[0]) <= eta:
            mu[both], low = mixture, share
        else:
            high = share
        if eta - room <= spent <= eta or high - low <= NARROWEST * high:
            break
        # Newton's step, on the root of what is spent, which is nearly linear in the share.
        slope, extra = share * (mixture @ (ratio - mixture @ ratio) ** 2), max(spent - least, 0.0)
        share += 2 * (math.sqrt(extra * max(eta - room / 2 - least, 0.0)) - extra) / max(slope, TINY)
        share = share if low < share < high else (low + high) / 2
    return mu


def partial_divergence(mu: Array, pi: Array, rest: float) -> tuple[float, float]:
    """D(μ‖π), where π also has the mass `rest` on points that are not listed."""
    value, rounding = relative_entropy(mu, pi)
    return value + rest, rounding + ROUNDING * rest
