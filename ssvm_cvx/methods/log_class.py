"""What the two robust quantities share: the functions ℓ = 1 + λ·(ψ − moments) of a moment class."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..hypotheses.moment_class import MomentClass
from ..hypotheses.rivals import support_of
from ..model.distributions import Distribution
from ..model.members import TWINS, Members, Working
from ..model.polynomial import exactly_stated, from_stated
from ..numerics.floats import Array
from ..numerics.tolerances import CONIC_ACCURACY, NO_GAP
from ..results.certificate import Bounds
from ..results.hyperplane import LogHyperplane

ON_A_FACE = "a class that is on a face of its support to within rounding is taken to be on it"
MANY_POINTS = 1_000  # beyond this, the exact checker takes longer than the solver


def on_an_interval(size: int, in_floats: Callable[[], Bounds], exactly: Callable[[], Bounds]) -> Bounds:
    """The exact checker's bracket, unless the points are many and floats are enough for all but ℓ's least value."""
    if size > MANY_POINTS and not (found := in_floats()).convention:
        if found.upper - found.lower <= CONIC_ACCURACY * found.value + NO_GAP:
            return found
    return exactly()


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


def class_points(
    k: int, given: MomentClass, members: Members, face: Array | None, multipliers: Array | None, pi: Array | None
) -> dict:
    """One class's share of the checker's points."""
    limits, points = members.limits, {f"nu{k}": pi}
    if multipliers is not None:
        points[f"r{k}"] = exactly_stated(limits.features, limits.affine(multipliers)[0])
    if face is not None and members.interval is None:
        points[f"face{k}"] = exactly_stated(limits.features, limits.affine(face)[0])
    elif face is not None and members.interval:
        from ..model.edges import edge

        found = edge(*given.bounds(limits.features.stated, limits.width), members.interval)
        points[f"face{k}"] = found and found.coef
    return points


def multipliers_of(members: Members, coef: Array, unit: bool = False) -> Array:
    """From the checker's coefficients."""
    return members.limits.multipliers(from_stated(members.limits.features, coef, unit))
