"""Sums that keep their digits, and the rounding that they are allowed."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EPS = float(np.finfo(float).eps)
# Each is relative to the sum of the magnitudes that went into a result.
ROUNDING = 4 * EPS  # what up to eight operations in a row can lose
NEGLIGIBLE = 64 * EPS  # where a solver takes a residual or a distance for zero

NEAR_ZERO = 0.05  # below this a log-MGF is computed to relative, not absolute, accuracy

MOST_RESERVED = 1e-7  # of η: what a dual point may leave unspent and still give a tight bracket

_RUN = 128
_BLOCK = 1 << 15


# On a short vector NumPy's own reductions take three times as long as these, and a small solve makes a hundred.


def largest(vector: Array) -> Any:
    return vector[vector.argmax()]


def smallest(vector: Array) -> Any:
    return vector[vector.argmin()]


def every(mask: NDArray[np.bool_]) -> bool:
    return 0 not in mask.tobytes()


def some(array: Array) -> bool:
    return 1 in array.astype(bool).tobytes()


# A sum in which no term goes through more than k operations is off by at most k·EPS/2 of its terms' magnitudes, to
# first order (Higham, Accuracy and Stability of Numerical Algorithms, chapter 4). The constants cover the rest.


def dot_error(length: int) -> float:
    """For a dot product in any order, whose factors may be centred monomials of degree up to its length."""
    return (3 * length + 8) * EPS / 2


def pairwise_error(length: int) -> float:
    """For NumPy's sum of a contiguous array: eight running sums over at most 128 terms, and halving above that."""
    return (min(length, 32) + 2 * math.log2(length) + 8) * EPS / 2


def sum_error(length: int) -> float:
    """For `weighted_sum`, and pairwise totals of its results."""
    return min(length, 2 * _RUN) * EPS / 2 + pairwise_error(length)


MEAN_ERROR = sum_error(2**40)


def weighted_sum(weights: Array, rows: Any) -> Array:
    """weights @ rows, in short runs that are added pairwise: BLAS alone loses up to n ulps."""
    if len(weights) <= 2 * _RUN or not isinstance(rows, np.ndarray):
        return weights.dot(rows) if isinstance(rows, np.ndarray) else weights @ rows
    runs = len(weights) // _RUN
    whole = runs * _RUN
    parts = weights[:whole].reshape(runs, 1, _RUN) @ rows[:whole].reshape(runs, _RUN, rows.shape[1])
    return total(parts[:, 0]) + weights[whole:] @ rows[whole:]


def total(vectors: Any) -> Array:
    """The pairwise sum of a stack of vectors."""
    return vectors[0] if len(vectors) == 1 else np.ascontiguousarray(np.transpose(vectors)).sum(axis=-1)


def tilt_in_place(logs: Array) -> tuple[Array, Any]:
    """Turn log weights into a pmf along the last axis. Also returns the log of their sum."""
    top = largest(logs) if logs.ndim == 1 else logs.max(axis=-1, keepdims=True)
    logs -= top
    np.exp(logs, logs)
    mass = np.add.reduce(logs) if logs.ndim == 1 else logs.sum(axis=-1, keepdims=True)
    logs *= 1 / mass
    return logs, top + np.log(mass) if logs.ndim == 1 else (top + np.log(mass))[..., 0]


def log_mgf(scores: Array, weights: Array | float, log_weights: Array | float) -> tuple[Any, Array]:
    """Λ = log Σ weights·exp(scores) and the tilted weights, along the last axis. The weights sum to 1."""
    tilted, value = tilt_in_place(scores + log_weights)
    small = abs(value) < NEAR_ZERO
    # Near zero only expm1 and log1p keep the relative accuracy that ρΛ(g/ρ) needs.
    if small.any() if small.ndim else small:
        with np.errstate(all="ignore"):
            fine = np.log1p((weights * np.expm1(scores)).sum(axis=-1))
        if small.ndim:
            value = np.where(small & np.isfinite(fine), fine, value)
        elif math.isfinite(fine):
            value = fine
    return value, tilted


def smooth_minimum(scores: Array, tau: float) -> tuple[float, Array]:
    """max over t of t + τ Σ log(score − t), and its gradient μ = τ/(score − t)."""
    least = scores.min()
    gaps, depth = (scores - least) / tau, 1.0
    for _ in range(50):
        mu = 1 / (gaps + depth)
        if (mass := mu.sum()) < 1 + 1e-13:
            break
        depth += mass * (mass - 1) / (mu @ mu)
    return least - tau * (depth + np.log(mu).sum()), mu


def relative_entropy(p: Array, q: Array) -> tuple[float, float]:
    """D(p‖q) for two pmfs, and its rounding. Each term p log(p/q) − p + q is non-negative."""
    divergence = change = 0.0
    for start in range(0, len(p), _BLOCK):
        a, b = p[start : start + _BLOCK], q[start : start + _BLOCK]
        with np.errstate(all="ignore"):
            excess = a - b
            log_ratio = np.log1p(excess / b)
            if not -8 < smallest(log_ratio) <= largest(log_ratio) < 8:
                far = (~(abs(log_ratio) < 8)).nonzero()[0]
                (top, high), (bottom, low) = np.frexp(a[far]), np.frexp(b[far])  # their ratio could overflow
                log_ratio[far] = np.where(a[far] > 0, np.log(top / bottom) + (high - low) * math.log(2), 0.0)
        divergence += float(np.add.reduce(a * log_ratio - excess))
        change += float(np.add.reduce(abs(excess)))
    between_blocks = len(p) / _BLOCK * EPS * abs(divergence)
    return max(divergence, 0.0), 2 * pairwise_error(len(p)) * (2 * change + abs(divergence)) + between_blocks


def is_pmf(weights: Array, length: int) -> bool:
    return weights.shape == (length,) and smallest(weights) >= 0 and abs(np.add.reduce(weights) - 1) <= NEGLIGIBLE


def as_pmf(weights: Array) -> Array:
    """The nearest thing to a pmf in a solver's output."""
    weights = np.fmax(weights, 0.0)
    mass = weights.sum()
    return np.divide(weights, mass, out=weights) if 0 < mass < math.inf else np.full(len(weights), 1 / len(weights))


def norm(vector: Array) -> float:
    """The Euclidean norm, safe from overflow and underflow."""
    return np.float64(math.hypot(*vector.tolist()))  # unlike a float, its square can overflow to inf


def reserve(eta: float, width: float = 1) -> float:
    """The part of η that a dual point leaves unspent, so that it stays feasible when its moments are made exact.

    That costs more when there are many of them, and the growth here is several times what was measured.
    """
    least = 1e-11 * eta + 1e-12 * math.sqrt(eta)
    return min(max(least, min(least * (width / 8) ** 1.25, MOST_RESERVED * eta)), eta / 2)
