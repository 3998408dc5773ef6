"""Upper bounds on what a primal point achieves, whatever the rounding did."""

import math
from functools import partial
from typing import Any

import numpy as np

from .blocks import row_sizes
from .cloud import Cloud
from .floats import MEAN_ERROR, NEAR_ZERO, Array, dot_error, log_mgf, pairwise_error, sum_error


def scores_and_doubt(cloud: Cloud, g: Array, rows: Any) -> tuple[Array, Array]:
    """rows @ g for some of the cloud's points, and a bound on the error of each."""
    size = abs(g)
    doubt = row_sizes(rows, size * dot_error(len(g) if isinstance(rows, np.ndarray) else 1))
    if isinstance(cloud.blur, np.ndarray):
        doubt += MEAN_ERROR * (cloud.blur @ size)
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
    _, above, rounding = _merged([block for part in cloud.map(partial(_blocks, g / rho)) for block in part])
    return rho * (above - rounding), rho * rounding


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
    """Λ is monotone, so it is taken at the highest that each score can be. A silent row then cannot hide."""

    def of_block(where: slice, rows: Any) -> tuple[float, float, float]:
        scores, doubt = scores_and_doubt(cloud, f, rows)
        scores += doubt
        above, error, tilted = log_mgf_above(scores, *(weights := cloud.block_weights(where, len(scores)))[1:])
        return weights[0], above, error + float(tilted.dot(doubt))

    return cloud.each(of_block, only_reads=True)


def _merged(blocks: list[tuple[float, float, float]]) -> tuple[float, float, float]:
    if len(blocks) == 1:
        return blocks[0]
    masses, values, roundings = np.transpose(blocks)
    masses /= masses.sum()
    above, error, shares = log_mgf_above(values, masses, np.log(masses))
    return 1.0, above, error + float(shares @ roundings)


def _maximum(g: Array, cloud: Cloud) -> float:
    return float(max(cloud.each(lambda _, rows: np.add(*scores_and_doubt(cloud, g, rows)).max(), only_reads=True)))


def moments_and_doubt(cloud: Cloud, weights: Array, sizes: Array | None = None) -> tuple[Array, Array, Array]:
    """The weighted sum of the rows, a bound on its error, and the sum of their magnitudes."""
    mean, size = cloud.moments(weights) if sizes is None else (cloud.mean(weights), cloud.moments(sizes)[1])
    doubt = size * (
        sum_error(len(cloud)) + dot_error(len(mean) if isinstance(cloud.rows, np.ndarray) and len(cloud) > 1 else 1)
    )
    if isinstance(cloud.blur, np.ndarray):
        doubt += MEAN_ERROR * cloud.blur * max(cloud.mass(weights if sizes is None else sizes), 1.0)
    return mean, doubt, size
