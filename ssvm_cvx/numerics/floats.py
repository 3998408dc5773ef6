"""Sums that keep their digits, and the rounding that they are allowed."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EPS = float(np.finfo(float).eps)
# Each is relative to the sum of the magnitudes that went into a result.
ROUNDING = 4 * EPS  # what a dot product may lose; brackets are widened by it
NEGLIGIBLE = 64 * EPS  # a residual or a distance below this counts as zero

NEAR_ZERO = 0.05  # below this a log-MGF is computed to relative, not absolute, accuracy

_RUN = 128


def weighted_sum(weights: Array, rows: Any) -> Array:
    """weights @ rows, in short runs that are added pairwise: BLAS alone loses up to n ulps."""
    if len(weights) <= 2 * _RUN or not isinstance(rows, np.ndarray):
        return weights @ rows
    runs = len(weights) // _RUN
    whole = runs * _RUN
    parts = weights[:whole].reshape(runs, 1, _RUN) @ rows[:whole].reshape(runs, _RUN, rows.shape[1])
    return total(parts[:, 0]) + weights[whole:] @ rows[whole:]


def total(vectors: Any) -> Array:
    """The pairwise sum of a stack of vectors."""
    return vectors[0] if len(vectors) == 1 else np.ascontiguousarray(np.transpose(vectors)).sum(axis=-1)


def tilt_in_place(logs: Array) -> tuple[Array, Any]:
    """Turn log weights into a pmf along the last axis. Also returns the log of their sum."""
    keep = logs.ndim > 1
    top = logs.max(axis=-1, keepdims=keep)
    logs -= top
    np.exp(logs, out=logs)
    mass = logs.sum(axis=-1, keepdims=keep)
    logs *= 1 / mass
    return logs, (top + np.log(mass))[..., 0] if keep else top + np.log(mass)


def log_mgf(scores: Array, weights: Array | float, log_weights: Array | float) -> tuple[Any, Array]:
    """Λ = log Σ weights·exp(scores) and the tilted weights, along the last axis. The weights sum to 1."""
    tilted, value = tilt_in_place(scores + log_weights)
    small = abs(value) < NEAR_ZERO
    if (
        small.any() if small.ndim else small
    ):  # near zero only expm1 and log1p keep the relative accuracy that ρΛ(g/ρ) needs
        with np.errstate(all="ignore"):
            fine = np.log1p((weights * np.expm1(scores)).sum(axis=-1))
        value = np.where(small & np.isfinite(fine), fine, value)
    return value, tilted


def relative_entropy(p: Array, q: Array) -> tuple[float, float]:
    """D(p‖q) for two pmfs, and its rounding. Each term p log(p/q) − p + q is non-negative."""
    divergence = change = 0.0
    for start in range(0, len(p), 1 << 15):
        a, b = p[start : start + (1 << 15)], q[start : start + (1 << 15)]
        with np.errstate(all="ignore"):
            excess = a - b
            log_ratio = np.log1p(excess / b)
            if len(far := (~(abs(log_ratio) < 8)).nonzero()[0]):
                log_ratio[far] = np.where(a[far] > 0, np.log(a[far]) - np.log(b[far]), 0.0)
        divergence += float((a * log_ratio - excess).sum())
        change += float(abs(excess).sum())
    return max(divergence, 0.0), ROUNDING * (2 * change + abs(divergence))


def is_pmf(weights: Array, length: int) -> bool:
    return weights.shape == (length,) and weights.min() >= 0 and abs(weights.sum() - 1) <= NEGLIGIBLE


def as_pmf(weights: Array) -> Array:
    """The nearest thing to a pmf in a solver's output."""
    weights = np.fmax(weights, 0.0)
    mass = weights.sum()
    return np.divide(weights, mass, out=weights) if 0 < mass < math.inf else np.full(len(weights), 1 / len(weights))


def norm(vector: Array) -> float:
    """The Euclidean norm, safe from overflow and underflow."""
    return np.float64(math.hypot(*vector.tolist()))  # unlike a float, its square can overflow to inf
