"""Where a population's values end, for the quantities that depend on its support."""

import math

import numpy as np

from ...numerics.floats import Array

ATOM = 5  # a largest value that is seen this often is taken for the end of the support
TIED = 1e-9  # of the values' range
SHORT_TAIL = -0.25  # a normal sample looks like a Pareto tail of shape −0.15, so only well below that is an end trusted


def upper_end(values: Array, repeats: Array, fitted_ties: int) -> float:
    """A generous estimate of the end of the support, which is infinite unless the sample shows one.

    Fitting the function may itself have made `fitted_ties` of the largest values equal.
    """
    order = np.argsort(-values)
    values, ranks = values[order], np.cumsum(repeats[order])
    tied = values >= values[0] - TIED * (values[0] - values[-1])
    if repeats[order][tied].sum() >= ATOM + min(fitted_ties, tied.sum() - 1):
        return float(values[0])
    count = min(int(3 * math.sqrt(ranks[-1])), int(ranks[-1]) // 2, 10_000)
    tail = values[np.searchsorted(ranks, np.arange(count + 1), side="right")]
    excess = tail[:-1] - tail[-1]
    if count < 2 * ATOM or not excess.var() > 0:
        return math.inf
    # The shape of a generalised Pareto law, by its moments, plus two standard errors.
    shape = (1 - excess.mean() ** 2 / excess.var()) / 2
    shape += 2 * max(1.0, 0.5 - shape) / math.sqrt(count)
    if shape > SHORT_TAIL:
        return math.inf
    return float(max(values[0], tail[-1] + excess.mean() * (1 - 1 / shape)))
