"""NEWTON for two chains: minimise w₀Λ₀(g/w₀) + w₁Λ₁(−g/w₁) + w₀η, where Λ is the log of a spectral radius.

Λ's gradient is the features' mean under the tilted chain, and its Hessian their long-run covariance.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..numerics.floats import NEGLIGIBLE, ROUNDING, Array
from ..numerics.markov import perron, poisson, tilt
from ..numerics.newton import Local, minimise
from ..numerics.pair import SIGNS

ROUGHLY = 0.02  # of the value: a step that promises less lets the weights move too
REACH = 4.0  # the longest first step


class TiltedChain:
    """A chain's log-probabilities of moves, and a table of each feature. It remembers its last tilt."""

    def __init__(self, logs: Array, features: Array) -> None:
        self.logs, self.features, self.v = logs, features, np.zeros(len(logs))
        self.tilt(np.zeros(len(features)))

    def tilt(self, exponent: Array) -> None:
        from scipy.linalg import lapack

        size, flat = len(self.logs), self.features.reshape(len(exponent), -1)
        logs = self.logs + (exponent @ flat).reshape(size, size)
        self.v = perron(logs, self.v if np.isfinite(self.v).all() else np.zeros(size))
        sums, self.chain = tilt(logs, self.v)
        factors = lapack.dgetrf(poisson(self.chain))[:2]
        states = lapack.dgetrs(*factors, np.full(size, 1 / size), trans=1)[0]
        pairs = (abs(states / states.sum())[:, None] * self.chain).ravel()
        self.log_mgf, self.mean = sums.max(), flat @ pairs
        # What a state promises for the future is counted on arrival, which makes the steps uncorrelated.
        promise = lapack.dgetrs(*factors, np.vecdot(self.features, self.chain).T - self.mean)[0].T
        steps = self.features + promise[:, None, :] - (promise + self.mean[:, None])[:, :, None]
        self.covariance = (steps := steps.reshape(flat.shape)) * pairs @ steps.T


def solve(
    sides: Sequence[TiltedChain], fixed: int | None, eta: float, max_steps: int
) -> tuple[Array, tuple[float, float], int]:
    """The coefficients, the weights and the steps. The sides are left at the optimal tilts."""
    width, means = len(sides[0].mean), [side.mean for side in sides]
    first = (1.0, 1.0) if eta or fixed is not None else (0.5, 0.5)
    rates = (1.0, 0.0 if eta else -1.0)

    def weights(point: Array) -> tuple[float, float]:
        return first[0] + rates[0] * point[width:].sum(), first[1] + rates[1] * point[width:].sum()

    def local(point: Array) -> Local:
        w, size = weights(point), len(point)
        gradient, hessian = np.append(np.zeros(width), eta), np.zeros((width + 1, width + 1))
        if min(w) <= 0:
            return Local(math.inf, gradient[:size], hessian[:size, :size], 0.0, False)
        value = noise = w[0] * eta
        for k, side in enumerate(sides):
            f = SIGNS[k] * point[:width] / w[k]
            if k == fixed:
                value, gradient[:width] = value + f @ means[k], gradient[:width] + SIGNS[k] * means[k]
                continue
            side.tilt(f)
            slopes = np.vstack([SIGNS[k] * np.eye(width), -rates[k] * f])
            value, noise = value + w[k] * side.log_mgf, noise + w[k] * (8 + abs(f).sum() + abs(side.v).max())
            gradient += slopes @ side.mean + np.append(np.zeros(width), rates[k] * side.log_mgf)
            hessian += slopes @ side.covariance @ slopes.T / w[k]
        is_done = abs(gradient[:size]).max() < NEGLIGIBLE
        return Local(value, gradient[:size], hessian[:size, :size], ROUNDING * noise, is_done)

    point, steps = np.zeros(width), 0
    if fixed is None:
        point, _, steps, _ = minimise(local, point, max_steps, ROUGHLY, reach=REACH)
        point = np.append(point, 0.0)
    point, _, more, _ = minimise(local, point, max_steps - steps, reach=REACH)
    local(point)
    return point[:width], weights(point), steps + more
