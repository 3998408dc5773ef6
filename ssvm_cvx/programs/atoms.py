"""CVXPY expressions that several programs share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..numerics.floats import Array

if TYPE_CHECKING:
    import cvxpy as cp


def labelled(**constraints: Any) -> list[cp.Constraint]:
    return [constraint.set_label(label) for label, constraint in constraints.items()]


def nonempty(rows: Any) -> Any:
    """CVXPY has no empty variables, so features of rank 0 become a column of zeros."""
    return rows if rows.shape[1] else np.zeros((rows.shape[0], 1))


def relative_entropy(nu: Any, pi: Array) -> Any:
    """D(ν‖π). Solvers fare better with log π in the objective than with a tiny π inside a cone."""
    import cvxpy as cp

    return -cp.sum(cp.entr(nu)) - nu @ np.log(pi)


def scaled_log_mgf(name: str, f: Any, pi: Array, rho: Any) -> tuple[Any, dict[str, Any]]:
    """A variable that is at least ρΛ_π(f/ρ), with the constraints that make it so.

    The perspective is jointly convex in (f, ρ), and at ρ = 0 it is the maximum of f.
    """
    import cvxpy as cp

    level, terms = cp.Variable(name=name), cp.Variable(len(pi), name=f"{name}_terms")
    cone = cp.ExpCone(f - level + rho * np.log(pi), rho * np.ones(len(pi)), terms)
    return level, {f"{name}_cone": cone, f"{name}_total": cp.sum(terms) <= rho}


def ridge_penalty(ridge: Array | float, r: Any) -> Any:
    """½λ‖r‖². On conditioned rows λ differs from one coordinate to the next."""
    import cvxpy as cp

    return cp.sum_squares(cp.multiply(np.sqrt(ridge), r)) / 2 if np.any(ridge) else 0.0


def ridge_slack(ridge: Array | float, width: int) -> tuple[Any, Any]:
    """The ridge's dual: moments may differ by the first result, at the cost ‖difference‖²/2λ."""
    import cvxpy as cp

    if not np.any(ridge):
        return 0.0, 0.0
    slack = cp.Variable(width, name="slack")
    return cp.multiply(np.sqrt(ridge), slack), cp.sum_squares(slack) / 2
