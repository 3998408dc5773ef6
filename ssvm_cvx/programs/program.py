"""A program: a quantity that can be stated in CVXPY, solved by any solver, and certified."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InaccurateWarning, InputError, SolveError, UnusableSolverError
from ..model.checks import scalar, whole_number
from ..numerics.progress import progress
from ..results.certificate import Certificate, Evidence
from ..results.markup import bracket
from ..results.solution import Attempt, Solution
from ..solvers.conic import BUILDING, Conic, NoPointError, Report, installed
from .audit import Audit, as_hyperplane
from .display import Displayed
from .judging import Outcome, can_be_precise, in_more_precision, judge
from .quantity import Quantity

if TYPE_CHECKING:
    import cvxpy as cp
    import pandas as pd

FORMS = ("primal", "dual")
CONIC_SOLVERS = ("CLARABEL", "ECOS", "SCS")
MAX_CONIC_CELLS = 25_000_000
MAX_FALLBACK_CELLS = 20_000  # beyond this a conic solver takes seconds, so it runs only when asked for
NEWTON_STEPS = 2_000


class Program(Displayed):
    """Made by a factory. `primal` and `dual` are plain CVXPY problems, built on first use."""

    def __init__(self, quantity: Quantity) -> None:
        self._quantity = quantity

    @property
    def quantity(self) -> Any:
        """The laws, the features and the current parameters."""
        eta = vars(self).get("eta")
        if eta is None or eta.value == self._quantity.eta:
            return self._quantity
        return self._quantity.at(scalar(eta.value, "eta"))

    @cached_property
    def eta(self) -> cp.Parameter:
        """The false-alarm exponent. Set its value to change both forms, and what `solve` solves."""
        import cvxpy as cp

        if self._quantity.eta is None:
            raise AttributeError(f"{self._quantity.name} has no eta")
        with BUILDING:
            return cp.Parameter(name="eta", nonneg=True, value=self._quantity.eta)

    @cached_property
    def primal(self) -> cp.Problem:
        """The program over functions, whose optimiser is the hyperplane."""
        return self._statement("primal")

    @cached_property
    def dual(self) -> cp.Problem:
        """The program over distributions, whose optimisers are the witnesses."""
        return self._statement("dual")

    def _statement(self, form: str) -> cp.Problem:
        _check_conic_size(self._quantity)
        with BUILDING:
            return self._quantity.statement(form, None if self._quantity.eta is None else self.eta)

    def solve(
        self, solver: str | None = None, form: str = "primal", tol: float = 1e-6, **solver_options: Any
    ) -> Solution:
        """Solve and certify. With no solver named, the answer is certified or `SolveError` is raised.

        A named solver is never swapped or polished: if its answer does not certify, the status is "inaccurate".
        """
        started, quantity, tol = time.perf_counter(), self.quantity, scalar(tol, "tol", positive=True)
        if form not in FORMS:
            raise InputError(f"form must be 'primal' or 'dual', not {form!r}.")
        if solver is None and solver_options:
            raise InputError(f"the options {sorted(solver_options)} belong to a solver: name one with solver=.")
        plan = _escalation(quantity, form, tol) if solver is None else [(str(solver).upper(), form, _accuracy(tol))]
        attempts = []
        with progress(quantity.name):
            for name, side, accuracy in plan:
                outcome = _attempt(quantity, name, side, accuracy, tol, solver_options)
                attempts.append(outcome.attempt)
                if outcome.attempt.status != "inaccurate":
                    break
        if outcome.attempt.status == "inaccurate":
            if solver is None:
                raise SolveError(_failure(quantity, attempts, tol))
            warnings.warn(_shortfall(outcome.attempt), InaccurateWarning, stacklevel=2)
        return assemble(quantity, outcome, attempts, started, tol)

    def compare(self, solvers: Sequence[str] | None = None, tol: float = 1e-6) -> pd.DataFrame:
        """One row for each solver and form: its own status and value, the certified bracket, and its cost."""
        import pandas as pd

        quantity, tol = self.quantity, scalar(tol, "tol", positive=True)
        if solvers is None:
            solvers = ["NEWTON", *(name for name in CONIC_SOLVERS if name in installed())]
        names = [name.upper() for name in ([solvers] if isinstance(solvers, str) else solvers)]
        runs = [(name, form) for name in names for form in (FORMS[:1] if name == "NEWTON" else FORMS)]
        rows = []
        with progress("compare", len(runs)) as job:
            for name, form in runs:
                try:
                    attempt = _attempt(quantity, name, form, _accuracy(tol), tol, {}).attempt
                except (InputError, SolveError) as error:
                    attempt = Attempt(name, form, str(error), None, "inaccurate", 0.0, math.inf, 0, 0.0, 0.0)
                rows.append(attempt)
                job.advance()
        table = pd.DataFrame(rows).astype({"solver_value": "Float64"})
        table.insert(7, "gap", [0.0 if row.lower == row.upper else row.upper - row.lower for row in rows])
        return table

    def audit(self, hyperplane: Any) -> Audit:
        """What someone else's hyperplane achieves in this program, and how far that is from the optimum.

        Takes a `Hyperplane`, a fitted linear scikit-learn model, or a pair (coef, intercept).
        """
        quantity = self.quantity
        with np.errstate(all="ignore"):
            achieved, eta = quantity.achieved_by(as_hyperplane(hyperplane, quantity))
        optimum = Program(quantity if eta is None else quantity.at(min(eta, 1e6))).solve()
        if eta == 0 and achieved > optimum.upper * (1 + 1e-6):  # only a test whose false alarms never fade can do that
            achieved = 0.0
        return Audit(float(achieved), optimum, eta)

    def __getstate__(self) -> dict[str, Any]:
        return {"_quantity": self.quantity}  # a solved CVXPY problem holds its solver, which cannot be pickled


def _accuracy(tol: float) -> float:
    """What to ask of a solver, so that its repaired points still meet the tolerance."""
    return min(max(tol * 1e-4, 1e-13), 1e-6)


def _escalation(quantity: Quantity, form: str, tol: float) -> Iterator[tuple[str, str, float]]:
    yield "NEWTON", "primal", 0.0
    if quantity.cells <= MAX_FALLBACK_CELLS and not quantity.is_stored and "CLARABEL" in installed():
        yield from (("CLARABEL", side, _accuracy(tol)) for side in sorted(FORMS, key=lambda side: side != form))


def _check_conic_size(quantity: Quantity) -> None:
    if quantity.is_stored:
        raise UnusableSolverError(
            "this program's samples are a memory-mapped or Dask array, and a CVXPY form needs every row in memory: "
            "use solve() with its default solver, or build the program on np.array(X[:10_000])."
        )
    if quantity.cells > MAX_CONIC_CELLS:
        raise UnusableSolverError(
            f"this program has {quantity.cells:,} cells, and CVXPY forms are limited to {MAX_CONIC_CELLS:,}: "
            "use solve() with its default solver, or a subsample."
        )


def _attempt(
    quantity: Quantity, solver: str, form: str, accuracy: float, tol: float, options: dict[str, Any]
) -> Outcome:
    with np.errstate(all="ignore"):
        if solver != "NEWTON":
            run = Conic(solver, form, accuracy, options)
            _check_conic_size(quantity)
            try:
                evidence = quantity.conic(run)
            except NoPointError:
                evidence = Evidence()
            return judge(quantity, evidence, solver, form, run.report, tol)
        if set(options) - {"max_iters"}:
            raise InputError(f"solver 'NEWTON' has one option, max_iters, and was given {sorted(options)}.")
        started, limit = time.perf_counter(), whole_number(options.get("max_iters", NEWTON_STEPS), "max_iters")
        try:
            evidence, steps = (quantity.at(quantity.eta, strict=True) if tol < 1e-8 else quantity).newton(limit)
            report = Report("finished" if steps < limit else "max_iters", None, steps)
        except np.linalg.LinAlgError:
            evidence, report = Evidence(), Report("solver_error")
        report.solve_seconds = time.perf_counter() - started
        outcome = judge(quantity, evidence, solver, "primal", report, tol)
        return outcome if outcome.attempt.status != "inaccurate" else in_more_precision(quantity, outcome, limit, tol)


def assemble(quantity: Quantity, outcome: Outcome, attempts: Sequence[Attempt], started: float, tol: float) -> Solution:
    attempt, evidence, bounds = outcome
    with np.errstate(all="ignore"):
        fields = quantity.interpret(evidence, bounds)
    points = dict(evidence.primal), dict(evidence.dual), evidence.face
    return quantity.solution_type(
        name=quantity.name,
        value=bounds.value,
        status=attempt.status,
        message=_message(quantity, attempt, bounds.value),
        certificate=Certificate(
            bounds.lower,
            bounds.upper,
            *points,
            dict(bounds.residuals),
            quantity,
            tol,
            bounds.convention,
            evidence.exact,
        ),
        attempts=tuple(attempts),
        seconds=time.perf_counter() - started,
        **fields,
    )


def _message(quantity: Quantity, attempt: Attempt, value: float) -> str:
    message = _shortfall(attempt) if attempt.status == "inaccurate" else quantity.explain(attempt.status, value)
    if not quantity.in_sample:
        return message
    advice = "" if quantity.population is None else " For the populations' value, see interval()."
    return f"{message} The value is in-sample, and promises no error rate on new data.{advice}"


def _shortfall(attempt: Attempt) -> str:
    return (
        f"{attempt.solver} said {attempt.solver_status!r}, but its answer proves only that the value is in "
        f"[{attempt.lower:.9g}, {attempt.upper:.9g}]: try solve() with no solver named, or the other form."
    )


def _failure(quantity: Quantity, attempts: Sequence[Attempt], tol: float) -> str:
    lower, upper = max(attempt.lower for attempt in attempts), min(attempt.upper for attempt in attempts)
    if upper - lower <= 1e-6 * lower:
        cause, mend = f"tol={tol:g} is tighter than the rounding of the points allows", "pass a larger tol"
    elif can_be_precise(quantity):
        cause = "its features are too nearly dependent, or its rows too different in size, even for extra precision"
        mend = "use fewer features, or remove sentinel values such as 99999"
    else:
        cause = "double precision cannot settle it, and it is too large to solve in more"
        mend = "remove sentinel values such as 99999, standardise the features, or use fewer of them or a subsample"
    return (
        f"{quantity.name} has no certified answer, because {cause}: {mend}. The value is in {bracket(lower, upper, 9)}."
    )
