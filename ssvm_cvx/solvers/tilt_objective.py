"""The smooth function behind every linear-class quantity, ρ₀Λ₀(g/ρ₀) + ρ₁Λ₁(−g/ρ₁) + ½λ‖g‖², and its minimisers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..numerics.cloud import Cloud, Tilt
from ..numerics.floats import EPS, ROUNDING, Array, every, largest, some
from ..numerics.linear import exceeds
from ..numerics.newton import Local

Weights = tuple[float, float]
# Precisions: the relative duality gap at which two divergences count as balanced.
ROUGH, USUAL, FINEST = 3e-5, 1e-10, 1e-14
REGULAR, REGULAR_IF_ROUGH = (1e-9, 1e-6), (1e-5, 3e-3)  # the largest gradient, and the least variance
NEARBY = 0.04  # the variance of a change of function, up to which a covariance is worth updating
SURPRISE = 0.15  # of the change of mean that a covariance predicts: if it misses by more, it is computed again
UNSEEN = 1e-10  # a miss that may be mostly rounding


def precision_for(tol: float) -> float:
    return FINEST if tol < 100 * USUAL else USUAL


class Curvature(NamedTuple):
    """A tilted law's covariance, or an estimate of it."""

    exponent: Array
    mean: Array
    covariance: Array
    anchor: Array  # the exponent at which it was last computed in full
    sampling: float = 0.0  # if it came from a subsample: how far off the mean may be

    def updated(self, exponent: Array, mean: Array) -> "Curvature | None":
        """The nearest covariance that explains a new mean (BFGS). None if a few far rows have changed it too much."""
        step, change = exponent - self.exponent, mean - self.mean
        expected, covariance = self.covariance.dot(step), self.covariance
        miss = change - expected
        if not miss.dot(miss) ** 0.5 <= SURPRISE * expected.dot(expected) ** 0.5 + self.sampling + UNSEEN:
            return None
        if not self.sampling and (seen := step.dot(change)) > 0.25 * (foreseen := step.dot(expected)) > 1e-22:
            covariance = covariance + np.array([change, expected]).T.dot([change / seen, expected / -foreseen])
        return Curvature(exponent, mean, covariance, self.anchor)


class Tilted(NamedTuple):
    g: Array  # in the pair's conditioned coordinates; the dual point is the pair of tilts by ±g/ρ
    rhos: Weights
    steps: int
    settled: bool  # converged, with curvature enough to rule out a face
    limit: tuple[Array, Weights] | None = None  # a better primal point, at which one weight is zero
    unbounded: bool = False  # g/ρ₀ proves the exponent infinite
    laws: Sequence[Array | None] = (None, None)  # where the dual point is not just that tilt
    curvatures: Sequence[Curvature | None] = (None, None)  # for a warm start


class Objective:
    """The function to minimise. Beyond `reused_cells`, a short step only updates the covariances (BFGS)."""

    def __init__(
        self, clouds: tuple[Cloud, ...], penalty: Array, precision: float, reused_cells: float = math.inf
    ) -> None:
        self.clouds, self.penalty = clouds, penalty
        self.rhos: Weights = (1.0, 1.0)
        self.precision = precision
        self.heat = 1.0  # stands in for the weight 1 while annealing
        self.reuse = [cloud.cells > reused_cells for cloud in clouds]
        self.kept: list[Curvature | None] = [None, None]
        self.ridged, self.is_divergence = some(penalty), len(clouds[1]) == 1
        self.point = clouds[1].tilt(0 * penalty, covariance=True) if self.is_divergence else None
        self._latest: tuple[Array, Weights, Local] | None = None

    def tilt(self, side: int, exponent: Array) -> Tilt:
        cloud, kept = self.clouds[side], self.kept[side]
        if kept and (drift := exponent - kept.anchor).dot(kept.covariance).dot(drift) < NEARBY:
            value, peak, mean, _ = cloud.tilt(exponent)
            if updated := kept.updated(exponent, mean):
                self.kept[side] = updated
                return Tilt(value, peak, mean, updated.covariance)
        tilt = cloud.tilt(exponent, covariance=True)
        if self.reuse[side] and tilt.covariance is not None:
            self.kept[side] = Curvature(exponent, tilt.mean, tilt.covariance, exponent)
        return tilt

    def __call__(self, g: Array) -> Local:
        if self._latest and self._latest[0] is g and self._latest[1] == self.rhos:
            return self._latest[2]
        rho0, rho1 = self.rhos
        first = self.tilt(0, g if rho0 == 1 else g / rho0)
        if self.point is None:
            second = self.tilt(1, g / -rho1)
        else:
            second = Tilt(score := float(self.point.mean.dot(g)) / -rho1, score, *self.point[2:])
        assert first.covariance is not None and second.covariance is not None
        value, gradient = rho0 * first.log_mgf + rho1 * second.log_mgf, first.mean - second.mean
        hessian, variances = first.covariance / rho0, first.covariance.diagonal()
        if not self.is_divergence:
            hessian, variances = hessian + second.covariance / rho1, variances + second.covariance.diagonal()
        if self.ridged:
            value, gradient = value + 0.5 * g @ (self.penalty * g), gradient + self.penalty * g
            hessian.flat[:: len(g) + 1] += self.penalty
        size = np.hypot(np.sqrt(abs(variances)), np.hypot(first.mean, second.mean))
        terms = float(abs(g).dot(size)) + rho0 * abs(first.log_mgf) + rho1 * abs(second.log_mgf) + 64 * abs(value)
        noise = ROUNDING * terms
        separated = not self.ridged and rho0 * first.peak + rho1 * second.peak < -1 - 1e3 * noise
        done = separated or every(abs(gradient) <= 32 * EPS * size)
        self._latest = g, self.rhos, Local(value, gradient, hessian, noise, done, (first, second))
        return self._latest[2]

    def is_regular(self, local: Local) -> bool:
        """Laws that agree in their moments and vary in every direction cannot be confined to a face."""
        first, second = local.extra
        slope = largest(abs(local.gradient)) if len(local.gradient) else 0.0
        most, least = REGULAR_IF_ROUGH if self.precision == ROUGH and slope >= REGULAR[0] else REGULAR
        return slope < most and (self.ridged or exceeds(first.covariance + second.covariance, least))
