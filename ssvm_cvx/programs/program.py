"""A program: a quantity that can be stated in CVXPY, restricted, solved by any solver, and certified."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InaccurateWarning, InputError, SolveError
from ..forms.reading import BUILDING, constraint_terms, penalty_terms
from ..model.checks import scalar
from ..numerics.progress import progress
from ..results.solution import Solution
from ..solvers.conic import NEWTON, MissingConeError
from .attempts import Outcome, assemble, attempt, check_conic_size, failure, shortfall
from .audit import Audit, audited
from .comparison import FORMS, Solvers, compare
from .display import program_html, program_latex, program_text
from .method import Method
from .quantity import Quantity

if TYPE_CHECKING:
    import cvxpy as cp
    import pandas as pd

LARGEST_AUDITED_ETA = 1e6


class Program:
    """Made by a factory. `primal` and `dual` are plain CVXPY problems, built on first use."""

    _quantity: Quantity
    _built: dict[str, Any]  # CVXPY's objects

    def __init__(self, quantity: Quantity) -> None:
        self.__setstate__({"_quantity": quantity})

    @property
    def quantity(self) -> Any:
        """The laws, the features and the current parameters."""
        eta = self._built.get("eta")
        if eta is None or eta.value == self._quantity.eta:
            return self._quantity
        return self._quantity.at(scalar(eta.value, "eta"))

    @property
    def eta(self) -> cp.Parameter:
        """The false-alarm exponent. Set it, or its value, to change both forms and what `solve` solves."""
        import cvxpy as cp

        value = self._parameter("eta")
        with BUILDING:
            return self._built.setdefault("eta", cp.Parameter(name="eta", nonneg=True, value=value))

    @property
    def ridge(self) -> float:
        return self._parameter("ridge")

    @property
    def C(self) -> float:
        return self._parameter("C")

    def _parameter(self, name: str) -> float:
        if name not in self._quantity.parameters:
            raise AttributeError(f"{self._quantity.name} has no {name}")
        return getattr(self._quantity, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._quantity.parameters:
            settable = " and ".join(self._quantity.parameters) or "nothing"
            raise AttributeError(
                f"{name} cannot be assigned: on {self._quantity.name}, {settable} can. To change the program, use "
                "subject_to(lambda r: [...]) or with_penalty(lambda r: ...), or call the factory again."
            )
        if name == "eta":
            self.eta.value = scalar(value, "eta")
        else:
            self.__dict__["_quantity"] = self.quantity.rebuilt(**{name: value})
            for side in FORMS:
                self._built.pop(side, None)

    @property
    def primal(self) -> cp.Problem:
        """The program over functions, whose optimiser is the hyperplane."""
        return self._problem("primal")

    @property
    def dual(self) -> cp.Problem:
        """The program over distributions, whose optimisers are the witnesses."""
        return self._problem("dual")

    def _problem(self, side: str) -> cp.Problem:
        if side not in self._built:
            quantity = self.quantity.for_cvxpy()
            check_conic_size(quantity.method)
            with BUILDING:
                on = quantity.setting(None if quantity.eta is None else self.eta, complete=True)
                self._built[side] = quantity.form(side, on).problem()
        return self._built[side]

    def subject_to(self, constraints: Callable[[cp.Variable], Any]) -> Program:
        """A new program whose coefficients r meet `constraints(r)`, a list of CVXPY constraints.

        r is in your units. For an exponent it holds the coefficients of g = ρf, and for a margin the normal.
        """
        quantity = self.quantity.with_a_norm()
        width = quantity.shape[1]
        return Program(quantity.restricted(constraint_terms(constraints, "r", width, "subject_to"), width))

    def with_penalty(self, penalty: Callable[[cp.Variable], Any]) -> Program:
        """A new program whose primal objective is charged `penalty(r)`, a convex CVXPY expression."""
        quantity = self.quantity.with_a_norm()
        return Program(quantity.restricted(penalty_terms(penalty, quantity.shape[1]), quantity.shape[1]))

    def solve(
        self, solver: str | None = None, form: str = "primal", tol: float = 1e-6, **solver_options: Any
    ) -> Solution:
        """Solve and certify. With no solver named, the answer is certified or `SolveError` is raised.

        A named solver is never swapped or polished: if its answer does not certify, the status is "inaccurate".
        """
        started, quantity = time.perf_counter(), self.quantity
        tol = scalar(tol, "tol", positive=True)
        if form not in FORMS:
            raise InputError(f"form must be 'primal' or 'dual', not {form!r}.")
        if solver is None and solver_options:
            raise InputError(f"the options {sorted(solver_options)} belong to a solver: name one with solver=.")
        solver = None if solver is None else str(solver).upper()

        def run(method: Method) -> list[Outcome]:
            if solver is None:
                return list(_escalation(method, form, tol))
            return [attempt(method, solver, form, tol, solver_options)]

        with progress(quantity.name):
            quantity = quantity if solver in (None, NEWTON) else quantity.for_cvxpy()
            outcomes = run(quantity.method)
            is_ours = solver in (None, NEWTON) and not solver_options
            if is_ours and outcomes[-1].attempt.status == "inaccurate" and (other := quantity.second_way()):
                quantity, outcomes = other, outcomes + run(other.method)
        attempts = [outcome.attempt for outcome in outcomes]
        if attempts[-1].status == "inaccurate":
            if solver is None:
                raise SolveError(failure(self.quantity, attempts, tol))
            warnings.warn(shortfall(attempts[-1]), InaccurateWarning, stacklevel=2)
        return assemble(quantity, outcomes[-1], attempts, started, tol)

    def compare(self, solvers: Solvers = None, tol: float = 1e-6, time_limit: float = 60.0) -> pd.DataFrame:
        """One row for each solver and form: its own status and value, the certified bracket, and its cost.

        `solvers` is a list of names, or a dict from each name to its options. By default it is every installed solver
        that has the cones. Each run gets `time_limit` seconds.
        """
        seconds = scalar(time_limit, "time_limit", positive=True, infinite=True)
        return compare(self.quantity.for_cvxpy().method, solvers, scalar(tol, "tol", positive=True), seconds)

    def audit(self, hyperplane: Any) -> Audit:
        """What someone else's hyperplane achieves in this program, and how far that is from the optimum.

        Takes a `Hyperplane`, a fitted linear scikit-learn model, or a pair (coef, intercept).
        """
        with np.errstate(all="ignore"):
            quantity, plane = audited(hyperplane, self.quantity)
            achieved, eta = quantity.achieved_by(plane)
        optimum = Program(quantity if eta is None else quantity.at(min(eta, LARGEST_AUDITED_ETA))).solve()
        if eta == 0 and achieved > optimum.upper * (1 + 1e-6):  # only a test whose false alarms never fade can do that
            achieved = 0.0
        return Audit(float(achieved), optimum, eta, plane)

    def __getstate__(self) -> dict[str, Any]:
        return {"_quantity": self.quantity}  # a solved CVXPY problem holds its solver, which cannot be pickled

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _built={})

    def __repr__(self) -> str:
        return program_text(self.quantity)

    def _repr_html_(self) -> str:
        return program_html(self.quantity)

    def _repr_latex_(self) -> str:
        return program_latex(self.quantity)


def _escalation(method: Method, form: str, tol: float) -> Iterator[Outcome]:
    """Our own solver and then, until one certifies, Clarabel on each form."""
    try:
        yield (outcome := attempt(method, NEWTON, form, tol, {}))
        if outcome.attempt.status != "inaccurate" or method.cells > method.max_fallback_cells or method.is_stored:
            return
    except MissingConeError:
        pass
    for side in FORMS if form == FORMS[0] else FORMS[::-1]:
        yield (outcome := attempt(method, "CLARABEL", side, tol, {}))
        if outcome.attempt.status != "inaccurate":
            return
