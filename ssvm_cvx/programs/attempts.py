"""One run of one solver, and the solution that its points make."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, UnusableSolverError
from ..model.checks import whole_number
from ..numerics.progress import OutOfTimeError, time_limit
from ..results.certificate import Bounds, Certificate, Evidence
from ..results.markup import bracket
from ..results.solution import Attempt, Solution
from ..solvers.conic import NEWTON, Conic, NoPointError, Report
from .method import NEWTON_STEPS, Method
from .quantity import Quantity

MAX_CONIC_CELLS = 25_000_000


class Outcome(NamedTuple):
    attempt: Attempt
    evidence: Evidence
    bounds: Bounds


def accuracy_for(tol: float) -> float:
    """What to ask of a solver, so that its repaired points still meet the tolerance."""
    return min(max(tol * 1e-4, 1e-13), 1e-6)


def check_conic_size(method: Method) -> None:
    if method.is_stored:
        raise UnusableSolverError(
            "this program's samples are a memory-mapped or Dask array, and a CVXPY form needs every row in memory: "
            "use solve() with its default solver, or build the program on np.array(X[:10_000])."
        )
    if method.cells > MAX_CONIC_CELLS:
        raise UnusableSolverError(
            f"this program has {method.cells:,} cells, and CVXPY forms are limited to {MAX_CONIC_CELLS:,}: "
            "use solve() with its default solver, or a subsample."
        )


def attempt(method: Method, solver: str, form: str, tol: float, options: dict[str, Any]) -> Outcome:
    with np.errstate(all="ignore"):
        if solver == NEWTON:
            return _newton(method, tol, options)
        run = Conic(solver, form, accuracy_for(tol), options)
        check_conic_size(method)
        try:
            evidence = method.conic(run)
        except NoPointError:
            evidence = Evidence()
        try:
            evidence, bounds = method.judge(evidence, False, tol)
        except OutOfTimeError:  # the solver used it all, but its points still deserve their bracket
            with time_limit(math.inf):
                evidence, bounds = method.judge(evidence, False, tol)
        return judged(method, evidence, bounds, solver, form, run.report, tol)


def _newton(method: Method, tol: float, options: dict[str, Any]) -> Outcome:
    if set(options) - {"max_iters"}:
        raise InputError(f"solver 'NEWTON' has one option, max_iters, and was given {sorted(options)}.")
    started, limit = time.perf_counter(), whole_number(options.get("max_iters", NEWTON_STEPS), "max_iters")
    try:
        evidence, steps = method.newton(limit, tol)
        report = Report("finished" if steps < limit else "max_iters", None, steps)
    except np.linalg.LinAlgError:
        evidence, report = Evidence(), Report("solver_error")
    report.solve_seconds = time.perf_counter() - started
    evidence, bounds = method.judge(evidence, True, tol)
    is_spent = report.iterations >= limit and limit < NEWTON_STEPS / 2
    if not (method.settles(bounds, tol) or is_spent) and method.can_be_precise:
        started, left = time.perf_counter(), max(limit - report.iterations, limit // 2)
        evidence, bounds, steps = method.in_more_precision(evidence, bounds, left, tol)
        report.iterations += steps
        report.solve_seconds += time.perf_counter() - started
    report.value = bounds.value
    return judged(method, evidence, bounds, NEWTON, method.newton_form, report, tol)


def judged(
    method: Method, evidence: Evidence, bounds: Bounds, solver: str, form: str, report: Report, tol: float
) -> Outcome:
    said = solver, form, report.status, report.value
    cost = report.iterations, report.build_seconds, report.solve_seconds
    return Outcome(Attempt(*said, method.status(bounds, tol), bounds.lower, bounds.upper, *cost), evidence, bounds)


def assemble(quantity: Quantity, outcome: Outcome, attempts: Sequence[Attempt], started: float, tol: float) -> Solution:
    last, evidence, bounds = outcome
    with np.errstate(all="ignore"):
        fields = quantity.interpret(quantity.method.found(evidence, bounds))
    points = dict(evidence.primal), dict(evidence.dual), evidence.face, dict(bounds.residuals)
    return quantity.solution_type(
        name=quantity.name,
        value=bounds.value,
        status=last.status,
        message=_message(quantity, last, bounds),
        certificate=Certificate(bounds.lower, bounds.upper, *points, quantity, tol, bounds.convention, evidence.exact),
        attempts=tuple(attempts),
        seconds=time.perf_counter() - started,
        **fields,
    )


def _message(quantity: Quantity, last: Attempt, bounds: Bounds) -> str:
    parts = [shortfall(last) if last.status == "inaccurate" else quantity.explain(last.status, bounds.value)]
    if {"own", "quadrature"} & set(bounds.residuals):
        parts.append(f"The bracket is not a proof: {bounds.convention}.")
    if quantity.in_sample:
        parts.append("The value is in-sample, and promises no error rate on new data.")
        if quantity.has_interval:
            parts.append("For the populations' value, see interval().")
    return " ".join(parts)


def shortfall(last: Attempt) -> str:
    return (
        f"{last.solver} said {last.solver_status!r}, but its answer proves only that the value is in "
        f"{bracket(last.lower, last.upper, 9)}: try solve() with no solver named, or the other form."
    )


def failure(quantity: Quantity, attempts: Sequence[Attempt], tol: float) -> str:
    lower, upper = max(tried.lower for tried in attempts), min(tried.upper for tried in attempts)
    cause, mend = quantity.method.why_unsettled()
    if upper - lower <= 1e-6 * lower:
        cause, mend = f"tol={tol:g} is tighter than the rounding of the points allows", "pass a larger tol"
    return (
        f"{quantity.name} has no certified answer, because {cause}: {mend}. The value is in {bracket(lower, upper, 9)}."
    )
