"""Upper bounds on what a primal point achieves, whatever the rounding did."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .blocks import BLOCK_CELLS, blocks, row_sizes
from .cloud import Cloud
from .floats import MEAN_ERROR, NEAR_ZERO, Array, dot_error, log_mgf, pairwise_error, sum_error, total, weighted_sum

Known = Sequence[tuple[Any, Any] | None]  # for each cloud, what a `survey` has already found


def scores_and_doubt(cloud: Cloud, g: Array, rows: Any, sizes: Array | None = None) -> tuple[Array, Array]:
    """rows @ g for some of the cloud's points, and a bound on the error of each. `sizes` is |rows| @ |g|."""
    terms = len(g) if isinstance(rows, np.ndarray) else 1  # sparse rows are indicators
    doubt = (row_sizes(rows, abs(g)) if sizes is None else sizes) * dot_error(terms)
    if isinstance(cloud.blur, np.ndarray):
        doubt += MEAN_ERROR * cloud.blur.dot(abs(g))
    return rows @ g, doubt


def soft_max(cloud: Cloud, g: Array, rho: float) -> tuple[float, float]:
    """ρΛ(g/ρ), which is the maximum of g at ρ = 0 and its mean at ρ = ∞, and how much larger it can truly be."""
    if rho == 0:
        return max(cloud.map(partial(_maximum, g))), 0.0
    if len(cloud) == 1 and isinstance(cloud.rows, np.ndarray):
        score, doubt = scores_and_doubt(cloud, g, cloud.points()[0])
        return float(score), float(doubt)
    if rho == math.inf:
        mean, size = cloud.own_moments()
        return float(g @ mean), (MEAN_ERROR + dot_error(len(g))) * float(abs(g) @ (size + cloud.blur))
    return _merged(rho, [block for part in cloud.map(partial(_blocks, g / rho)) for block in part])


class Survey(NamedTuple):
    soft_max: tuple[float, float] | None = None
    moments: tuple[Array, Array] | None = None


def survey(cloud: Cloud, g: Array, rho: float, weights: Array) -> Survey:
    """`soft_max` and `cloud.moments` in one pass, if there are rows enough in memory for that to save time."""
    is_many = isinstance(cloud.rows, np.ndarray) and len(cloud) > 1 and cloud.cells > BLOCK_CELLS
    if not (is_many and 0 < rho < math.inf and weights.shape == (len(cloud),)):
        return Survey()

    def of_block(where: slice, rows: Array) -> tuple[tuple[float, float, float], Array, Array]:
        part, sizes, size = np.ascontiguousarray(weights[where]), np.empty(len(rows)), np.zeros(len(g))
        for some in blocks(*rows.shape):
            magnitudes = abs(rows[some])
            sizes[some], size = magnitudes @ abs(f), size + part[some] @ magnitudes
        return _block(cloud, f, where, rows, sizes), weighted_sum(part, rows), size

    f = g / rho
    terms, means, sizes = zip(*cloud.each(of_block, only_reads=True), strict=True)
    return Survey(_merged(rho, terms), (total(means), total(sizes)))


def log_mgf_above(scores: Array, weights: Array | float, log_weights: Array | float) -> tuple[float, float, Array]:
    """An upper bound on Λ(scores), its distance from the computed Λ, and the tilted weights.

    Each term is off by a few ulps of its exponent, and their sum by `pairwise_error`. Near zero the terms are
    expm1(score), whose magnitudes add up to at most about twice the tilted mean of |score|.
    """
    value, tilted = log_mgf(scores, weights, log_weights)
    terms = 4 * float(tilted.dot(abs(scores))) + 4 * abs(float(value))
    error = pairwise_error(len(scores)) * (terms + 2 * bool(abs(value) >= 0.9 * NEAR_ZERO or scores.max() > 700))
    return float(value) + error, error, tilted


def _blocks(f: Array, cloud: Cloud) -> list[tuple[float, float, float]]:
    return cloud.each(partial(_block, cloud, f), only_reads=True)


def _block(cloud: Cloud, f: Array, where: slice, rows: Any, sizes: Array | None = None) -> tuple[float, float, float]:
    """Λ is monotone, so it is taken at the highest that each score can be. A silent row then cannot hide."""
    scores, doubt = scores_and_doubt(cloud, f, rows, sizes)
    scores += doubt
    mass, weights, log_weights = cloud.block_weights(where, len(scores))
    above, error, tilted = log_mgf_above(scores, weights, log_weights)
    return mass, above, error + float(tilted.dot(doubt))


def _merged(rho: float, terms: Sequence[tuple[float, float, float]]) -> tuple[float, float]:
    _, above, rounding = terms[0]
    if len(terms) > 1:
        masses, values, roundings = np.transpose(terms)
        masses /= masses.sum()
        above, error, shares = log_mgf_above(values, masses, np.log(masses))
        rounding = error + float(shares @ roundings)
    return rho * (above - rounding), rho * rounding


def _maximum(g: Array, cloud: Cloud) -> float:
    return float(max(cloud.each(lambda _, rows: np.add(*scores_and_doubt(cloud, g, rows)).max(), only_reads=True)))


def moments_and_doubt(
    cloud: Cloud, weights: Array, sizes: Array | None = None, known: tuple[Array, Array] | None = None
) -> tuple[Array, Array, Array]:
    """The weighted sum of the rows, a bound on its error, and the sum of their magnitudes."""
    mean, size = known or (cloud.moments(weights) if sizes is None else (cloud.mean(weights), cloud.moments(sizes)[1]))
    degree = len(mean) if isinstance(cloud.rows, np.ndarray) and len(cloud) > 1 else 1
    doubt = size * (sum_error(len(cloud)) + dot_error(degree))
    if isinstance(cloud.blur, np.ndarray):
        doubt += MEAN_ERROR * cloud.blur * max(cloud.mass(weights if sizes is None else sizes), 1.0)
    return mean, doubt, size
