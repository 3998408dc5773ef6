"""What the two robust quantities share: the functions ℓ = 1 + λ·(ψ − moments) of a moment class."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..model.distributions import Distribution
from ..model.limits import Limits
from ..model.members import TWINS, Members, Working
from ..model.rivals import support_of
from ..numerics.floats import Array
from ..results.hyperplane import LogHyperplane
from .atoms import nonempty

ON_A_FACE = "a class that is on a face of its support to within rounding is taken to be on it"


class ClassRows(NamedTuple):
    """A class as CVXPY sees it: its members have excessᵀπ + boundsᵀ·slack = 0 for some slack ≥ 0."""

    excess: Array  # ψ − moments, at each point
    bounds: Array  # one row for each moment that is only bounded

    @staticmethod
    def stated(limits: Limits, members: Members) -> ClassRows:
        return ClassRows(limits.excess(members.points), np.eye(len(limits.column))[limits.one_sided])

    @staticmethod
    def conditioned(working: Working) -> ClassRows:
        return ClassRows(*np.split(nonempty(working.conditioned), [working.size]))

    def signs(self, multipliers: Any, suffix: str = "") -> dict[str, Any]:
        """The multiplier of a bound is non-negative."""
        return {f"signs{suffix}": self.bounds @ multipliers >= 0} if len(self.bounds) else {}

    def holds(self, pi: Any, suffix: str = "") -> dict[str, Any]:
        """The constraints that put π in the class."""
        import cvxpy as cp

        slack = (
            self.bounds.T @ cp.Variable(len(self.bounds), name=f"slack{suffix}", nonneg=True)
            if len(self.bounds)
            else 0.0
        )
        return {f"moments{suffix}": self.excess.T @ pi + slack == 0, f"total{suffix}": cp.sum(pi) == 1}


def log_hyperplane(
    working: Working, multipliers: Array, cutoff: float, power: float = 1.0, **sides: Any
) -> LogHyperplane:
    """power · log ℓ − cutoff. It is +∞ where the `null` side has no mass, and −∞ where the `alternative` has none."""
    limits = working.members.limits
    normal, centre, constant = limits.affine(working.lift(multipliers))
    supports: dict[str, Any] = {name: support_of(side) for name, side in sides.items()}
    return LogHyperplane(limits.features, normal, centre, -constant, cutoff=cutoff, power=power, **supports)


def member_law(members: Members, weights: Array, on_alphabet: bool = True) -> Distribution:
    """A witness. On an interval it lists its atoms, in order."""
    if members.interval is None:
        return Distribution(members.points, weights.view(), None, on_alphabet)
    atoms, codes = np.unique(members.points[weights > 0], return_inverse=True)
    near = np.cumsum(np.diff(atoms, prepend=atoms[0]) > 2 * TWINS * np.ptp(members.points))
    masses = np.bincount(codes, weights[weights > 0])
    heaviest = np.lexsort((-masses, near))[np.unique(near, return_index=True)[1]]
    return Distribution(atoms[heaviest], np.bincount(near, masses))


def likelihood_slope(pi: Array, mu: Array) -> Array:
    """Changing π by t·π, with |t| ≤ ½, raises Σ μ log(μ/π) − μ + π by at most Σ t(π − μ) + Σ t²μ."""
    return pi - mu
