"""Convex terms with a logarithmic barrier of weight τ. Each is a function of one number at each row.

Each returns its slope, which is the row's dual weight. Only the relative accuracy of that number matters, so the terms
are evaluated in double precision.
"""

from typing import NamedTuple

import numpy as np

from ..floats import Array, log_mgf, smooth_minimum


class OutsideError(Exception):
    """The point is beyond a barrier."""


class Affine(NamedTuple):
    """A function of the unknowns at each row: its values, and its gradients."""

    value: Array
    slope: Array

    def at(self, index: slice | Array) -> "Affine":
        return Affine(self.value[index], self.slope[index])


class Terms:
    """A sum to minimise: its value without the barriers, its gradient, and rows whose Gram matrix is its Hessian."""

    def __init__(self, width: int, tau: float) -> None:
        self.tau, self.value, self.barriers = tau, 0.0, 0.0
        self.gradient, self.roots = np.zeros(width), [np.zeros((0, width))]

    def bend(self, slope: Array, root: Array | float) -> None:
        self.roots.append(slope * np.reshape(root, (-1, 1)))

    def linear(self, x: Affine, weight: float = 1.0) -> None:
        self.value += weight * x.value.sum()
        self.gradient += weight * x.slope.sum(axis=0)

    def square(self, x: Affine, weight: float = 1.0) -> None:
        """½·weight·‖x‖²."""
        self.value += weight * (x.value @ x.value) / 2
        self.gradient += weight * (x.value @ x.slope)
        self.bend(x.slope, np.sqrt(weight))

    def wall(self, x: Affine, mass: Array | float = 0.0, barrier: float = 1.0) -> Array:
        """−Σ mass·log x, with x kept positive."""
        if not (x.value > 0).all():
            raise OutsideError
        weight = mass + barrier * self.tau
        self.value -= (mass * np.log(x.value)).sum()
        self.barriers += barrier * len(x.value)
        self.gradient -= (weight / x.value) @ x.slope
        self.bend(x.slope, np.sqrt(weight) / x.value)
        return weight / x.value

    def hinge(self, x: Affine, caps: Array) -> Array:
        """Σ caps·max(x, 0). The slope α solves τ/(cap − α) − τ/α = x."""
        q = abs(x.value) * caps / (2 * self.tau)
        small = caps * (1 + 1 / (np.hypot(1, q) + q)) / (2 + 2 * np.hypot(1, q))
        alpha = np.where(x.value > 0, caps - small, small)
        self.value += caps @ np.maximum(x.value, 0.0)
        self.barriers += 2 * len(caps)
        self.gradient += alpha @ x.slope
        self.bend(x.slope, small / np.hypot(1, small / (caps - small)) / np.sqrt(self.tau))
        return alpha

    def entropy(self, x: Affine, pi: Array, rho: Affine | None = None) -> Array:
        """Σ ρπ(exp(x/ρ) − 1). The slope ν solves ρ log(ν/π) − τ/ν = x, so a far row is never quite silent."""
        from scipy.special import wrightomega

        scale = 1.0 if rho is None else rho.value[0]
        level = np.log(self.tau / scale) - np.log(pi)
        omega = wrightomega(level - x.value / scale)  # τ/(ρν)
        log_ratio = np.where(omega < 1, x.value / scale + omega, level - np.log(omega))
        near = abs(log_ratio) < 1
        nu = np.where(omega < 1, np.where(log_ratio < 700, pi * np.exp(log_ratio), np.exp(np.log(pi) + log_ratio)), 0.0)
        nu = np.where(omega < 1, nu, self.tau / scale / omega)
        if not nu.max(initial=0.0) < 1e100:
            raise OutsideError
        spent = (nu * log_ratio - np.where(near, pi * np.expm1(log_ratio), nu - pi)).sum()
        self.value += nu @ x.value - scale * spent
        self.barriers += len(pi)
        self.gradient += nu @ x.slope - (0.0 if rho is None else spent * rho.slope[0])
        slope = x.slope if rho is None else x.slope - log_ratio[:, None] * rho.slope
        self.bend(slope, np.sqrt(nu) / np.sqrt(scale * (1 + omega)))
        return nu

    def least(self, x: Affine) -> Array:
        """−min x, through a barrier on each xᵢ − t. Solving for t at once keeps the steps off the curved walls."""
        _, mu = smooth_minimum(x.value, self.tau)
        self.value -= x.value.min()
        self.barriers += len(mu)
        self.gradient -= mu @ x.slope
        self.bend(x.slope - mu**2 @ x.slope / (mu @ mu), mu / np.sqrt(self.tau))
        return mu

    def soft_least(self, x: Affine, law: Array, rest: float, rho: Affine | None = None) -> Array:
        """ρ log Σ law·exp(−x/ρ), for a law that has the mass `rest` elsewhere."""
        scale, mass = 1.0 if rho is None else rho.value[0], law.sum()
        value, mu = log_mgf(-x.value / scale, law / mass, np.log(law / mass))
        value += np.log1p(-rest) if rest < 0.5 else np.log(mass)
        slope = x.slope if rho is None else x.slope - (x.value / scale)[:, None] * rho.slope
        self.value += scale * value
        self.gradient += (0.0 if rho is None else value * rho.slope[0]) - mu @ slope
        self.bend(slope - mu @ slope, np.sqrt(mu / scale))
        return mu
