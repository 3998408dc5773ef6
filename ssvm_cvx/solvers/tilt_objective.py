"""The smooth function behind every linear-class quantity, ρ₀Λ₀(g/ρ₀) + ρ₁Λ₁(−g/ρ₁) + ½λ‖g‖², and its minimisers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..numerics.cloud import Cloud, Tilt
from ..numerics.floats import EPS, ROUNDING, Array
from ..numerics.newton import Local

Weights = tuple[float, float]
REGULAR, REGULAR_IF_STOPPED = (1e-9, 1e-6), (1e-5, 3e-3)  # the largest gradient, and the least variance


class Curvature(NamedTuple):
    """A tilted law's covariance, or an estimate of it."""

    exponent: Array
    mean: Array | None  # None if it came from a subsample
    covariance: Array
    anchor: Array  # the exponent at which it was last computed in full


class Tilted(NamedTuple):
    g: Array  # in the pair's conditioned coordinates; the dual point is the pair of tilts by ±g/ρ
    rhos: Weights
    steps: int
    settled: bool  # converged, with curvature enough to rule out a face
    limit: tuple[Array, Weights] | None = None  # a better primal point, at which one weight is zero
    unbounded: bool = False  # g/ρ₀ proves the exponent infinite
    shortfall: tuple[Array, Array] | None = None  # if it stopped early: the gradient, and the step that was left
    curvatures: Sequence[Curvature | None] = (None, None)  # for a warm start


class Objective:
    """The function to minimise. Beyond `reused_cells`, a short step only updates the covariances (BFGS)."""

    def __init__(
        self, clouds: tuple[Cloud, ...], penalty: Array, precision: float, reused_cells: float = math.inf
    ) -> None:
        self.clouds, self.penalty = clouds, penalty
        self.rhos: Weights = (1.0, 1.0)
        self.goal = 0.0  # stop once a step promises less than this share of the value
        self.precision = precision  # the relative duality gap at which the divergences count as balanced
        self.heat = 1.0  # stands in for the weight 1 while annealing
        self.reuse = [cloud.cells > reused_cells for cloud in clouds]
        self.kept: list[Curvature | None] = [None, None]
        self.ridged, self.is_divergence = bool(penalty.any()), len(clouds[1]) == 1

    def tilt(self, side: int, exponent: Array) -> Tilt:
        cloud, kept = self.clouds[side], self.kept[side]
        if kept and (drift := exponent - kept.anchor) @ kept.covariance @ drift < 0.04:
            tilt, anchor, covariance = cloud.tilt(exponent), kept.anchor, kept.covariance
            if kept.mean is not None:
                covariance = _secant(covariance, exponent - kept.exponent, tilt.mean - kept.mean)
            tilt = Tilt(tilt.log_mgf, tilt.peak, tilt.mean, covariance)
        else:
            tilt, anchor = cloud.tilt(exponent, covariance=True), exponent
        if self.reuse[side] and tilt.covariance is not None:
            self.kept[side] = Curvature(exponent, tilt.mean, tilt.covariance, anchor)
        return tilt

    def __call__(self, g: Array) -> Local:
        rho0, rho1 = self.rhos
        first, second = self.tilt(0, g / rho0), self.tilt(1, g / -rho1)
        assert first.covariance is not None and second.covariance is not None
        value, gradient = rho0 * first.log_mgf + rho1 * second.log_mgf, first.mean - second.mean
        if self.is_divergence:
            hessian, variances = first.covariance / rho0, first.covariance.diagonal()
        else:
            hessian = first.covariance / rho0 + second.covariance / rho1
            variances = first.covariance.diagonal() + second.covariance.diagonal()
        if self.ridged:
            value, gradient = value + 0.5 * g @ (self.penalty * g), gradient + self.penalty * g
            hessian.flat[:: len(g) + 1] += self.penalty
        size = np.sqrt(abs(variances) + first.mean**2 + second.mean**2)
        noise = ROUNDING * (abs(g) @ size + rho0 * abs(first.log_mgf) + rho1 * abs(second.log_mgf) + 64 * abs(value))
        separated = not self.ridged and rho0 * first.peak + rho1 * second.peak < -1 - 1e3 * noise
        done = separated or (abs(gradient) <= 32 * EPS * size).all()
        return Local(value, gradient, hessian, noise, done, (first, second))

    def is_regular(self, local: Local) -> bool:
        """Laws that agree in their moments and vary in every direction cannot be confined to a face."""
        first, second = local.extra
        slope, curvature = REGULAR_IF_STOPPED if self.goal else REGULAR
        if not abs(local.gradient).max(initial=0.0) < slope:
            return False
        return self.ridged or np.linalg.eigvalsh(first.covariance + second.covariance).min(initial=1.0) > curvature


def _secant(covariance: Array, step: Array, change: Array) -> Array:
    """The nearest covariance that explains how the mean changed over a step, unless the change is mostly rounding."""
    expected = covariance @ step
    if not step @ change > 0.25 * (step @ expected) > 1e-22:
        return covariance
    return covariance + np.outer(change, change / (step @ change)) - np.outer(expected, expected / (step @ expected))
