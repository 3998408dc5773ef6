"""Handing a solution to the exact checker. Only the data are taken on trust: the rows, weights and moments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..model.distributions import Distribution, check_distribution
from ..model.maps import FeatureMap, columns
from ..model.members import Members
from ..model.moment_class import MomentClass
from ..model.points import Points
from ..model.polynomial import Polynomial, exactly_stated, from_stated
from ..model.sides import Side
from ..numerics.floats import Array
from ..numerics.stored import StoredCloud
from ..proof.claim import Claim, Class, Features, Law
from ..results.solution import Solution

if TYPE_CHECKING:
    from ..proof.verdict import Verdict

MAX_CHECKED_CELLS = 10_000_000


def check(solution: Solution) -> Verdict:
    """Prove a solution's value again, in exact and ball arithmetic, by code that shares nothing with the solvers.

    The verdict is "proven", "unproven" (with a `reason`) or "refuted".
    """
    from ..proof.verdict import Verdict, examine

    if not isinstance(solution, Solution):
        raise InputError(f"check needs a Solution, not {type(solution).__name__}: pass the result of solve().")
    certificate, quantity = solution.certificate, solution.quantity
    if quantity.cells > MAX_CHECKED_CELLS:
        reason = f"the problem has {quantity.cells:,} cells, and exact checking is limited to {MAX_CHECKED_CELLS:,}"
        return Verdict("unproven", 0.0, np.inf, reason)
    claimed = solution.status, solution.value, certificate.lower, certificate.upper, certificate.tol
    problem, points = quantity.for_checker(certificate.evidence)
    return examine(Claim(problem, points, *claimed))


def features_at(features: FeatureMap, points: Points, rows: Any = None) -> Features:
    """The features as stated. Monomials are left for the checker to multiply out, with no rounding."""
    if isinstance(stated := features.stated, Polynomial):
        points = stated.layout.conform(points, "points")
        inputs = stated.inputs.rows(points) if hasattr(stated, "inputs") else columns(points, "points")
        return Features(inputs, stated.terms)
    rows = features.rows(points) if rows is None else rows
    return Features(rows) if isinstance(rows, np.ndarray) else Features(rows.indices, symbols=rows.shape[1])


def exact_weights(weights: Array, n: int | None) -> Array:
    """The counts, if these are counts over n, since dividing rounded them."""
    counts = np.round(weights * (n or 0))
    return counts if (abs(counts - weights * (n or 0)) < 1e-14 * counts).all() else np.array(weights)


def law_of(side: Side, features: FeatureMap) -> Law:
    if isinstance(side.cloud, StoredCloud):
        side = Side.of(check_distribution(side.law, "the samples"), features, "the samples")
    return Law(features_at(features, side.law.support, side.cloud.rows), exact_weights(side.cloud.weights, side.law.n))


def class_of(given: MomentClass, members: Members, labels: Sequence[Any] | None = None) -> Class:
    features, interval = members.limits.features, members.interval.ends if members.interval else None
    rows = features_at(features, members.points)
    labels = members.points.tolist() if interval else range(len(members)) if labels is None else labels
    if (law := given.law) is not None:
        return Class(rows, labels, like=Law(features_at(features, law.support), masses_of(law)))
    lower, upper = given.bounds(features.stated, members.limits.width)
    return Class(rows, labels, lower, upper, interval=interval)


def masses_of(law: Distribution) -> Array:
    return exact_weights(law.weights[law.weights > 0], law.n)


def class_points(k: int, given: MomentClass, members: Members, face: Array | None, multipliers: Any, pi: Any) -> dict:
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


def multipliers_of(members: Members, coef: Any, unit: bool = False) -> Array:
    """From the checker's coefficients."""
    return members.limits.multipliers(from_stated(members.limits.features, coef, unit))
