"""From a solver's points to a status: the fast bracket, then the exact one, then a solve in more precision."""

import time
from typing import NamedTuple

import numpy as np

from ..numerics.feasibility import DEPENDENT
from ..results.certificate import Bounds, Evidence
from ..results.solution import Attempt
from ..solvers.conic import Report
from .quantity import AT_A_JUMP, Quantity

MAX_PRECISE_CELLS = 2_000_000
MAX_PRECISE_WORK = 200_000_000  # rows × features²


class Outcome(NamedTuple):
    attempt: Attempt
    evidence: Evidence
    bounds: Bounds


def can_be_precise(quantity: Quantity) -> bool:
    rows, width = quantity.shape
    return not quantity.is_stored and rows * width <= MAX_PRECISE_CELLS and rows * width**2 <= MAX_PRECISE_WORK


def _status(quantity: Quantity, bounds: Bounds, tol: float) -> str:
    decided = bounds.regime in ("infinite", "inseparable")
    tight = bounds.upper - bounds.lower <= tol * abs(bounds.value) + quantity.absolute_tolerance < np.inf
    return bounds.regime if decided or tight else "inaccurate"


def _width(bounds: Bounds) -> float:
    return 0.0 if bounds.lower == bounds.upper else bounds.upper - bounds.lower


def judge(quantity: Quantity, evidence: Evidence, solver: str, form: str, report: Report, tol: float) -> Outcome:
    """Repair a solver's points where they need it, and let the bracket decide the status."""
    bounds = quantity.check(evidence) if solver == "NEWTON" else Bounds()
    if _status(quantity, bounds, min(tol, 1e-8)) == "inaccurate" or bounds.convention == AT_A_JUMP:
        try:
            repaired = quantity.repair(evidence)
        except np.linalg.LinAlgError:
            repaired = evidence
        better = quantity.check(repaired)
        surer = bounds.convention == AT_A_JUMP != better.convention and _status(quantity, better, tol) != "inaccurate"
        if surer or _width(better) <= _width(bounds):
            evidence, bounds = repaired, better
    if solver != "NEWTON" and _status(quantity, bounds, tol) == "inaccurate" and (proof := quantity.degeneracy()):
        proof, proven = _exactly(quantity, proof, quantity.check(proof), tol)
        if _status(quantity, proven, tol) != "inaccurate":
            evidence, bounds = proof, proven
    evidence, bounds = _exactly(quantity, evidence, bounds, tol)
    claimed = bounds.value if solver == "NEWTON" else report.value
    cost = report.iterations, report.build_seconds, report.solve_seconds
    attempt = Attempt(
        solver, form, report.status, claimed, _status(quantity, bounds, tol), bounds.lower, bounds.upper, *cost
    )
    return Outcome(attempt, evidence, bounds)


def _exactly(quantity: Quantity, evidence: Evidence, bounds: Bounds, tol: float) -> tuple[Evidence, Bounds]:
    """Where rounding alone may have kept the fast bracket from deciding, let the exact checker judge the points."""
    if quantity.is_continuous or not can_be_precise(quantity):
        return evidence, bounds
    if bounds.convention == DEPENDENT and quantity.has_exact_rows:
        bounds = Bounds(bounds.lower if bounds.lower < np.inf else 0.0)
    elif _status(quantity, bounds, tol) != "inaccurate" or (evidence.face is not None and evidence.primal):
        return evidence, bounds  # a face that the fast bracket could not confirm would give a false status
    exact = quantity.check(judged := evidence._replace(exact={}))
    return (
        (judged, exact._replace(residuals=bounds.residuals)) if _width(exact) < _width(bounds) else (evidence, bounds)
    )


def in_more_precision(quantity: Quantity, outcome: Outcome, max_steps: int, tol: float) -> Outcome:
    """NEWTON's second stage, with the steps that the first left over."""
    attempt, evidence, bounds = outcome
    if attempt.iterations >= max_steps and max_steps < 1000 or not can_be_precise(quantity):
        return outcome
    from ..numerics.precise.newton import Budget, StalledError
    from ..proof.exact import NoProofError

    started, budget = time.perf_counter(), Budget(max(max_steps - attempt.iterations, max_steps // 2))
    try:
        for found in quantity.precisely(min(1e-10, tol / 10), budget):
            if _width(better := quantity.check(found)) < _width(bounds):
                evidence, bounds = found, better
            if _status(quantity, bounds, min(tol, 5e-8)) != "inaccurate":
                break
    except (StalledError, NoProofError, OverflowError, np.linalg.LinAlgError):
        pass
    attempt = attempt._replace(
        solver_value=bounds.value,
        status=_status(quantity, bounds, tol),
        lower=bounds.lower,
        upper=bounds.upper,
        iterations=attempt.iterations + budget.steps,
        solve_seconds=attempt.solve_seconds + time.perf_counter() - started,
    )
    return Outcome(attempt, evidence, bounds)
