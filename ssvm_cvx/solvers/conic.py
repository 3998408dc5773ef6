"""The thin layer over CVXPY: hand a problem to a solver, and note what the solver says."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError, UnusableSolverError
from ..forms.form import Form, Points
from ..forms.reading import BUILDING
from ..numerics.floats import Array
from ..numerics.progress import seconds_left, tick
from .interruptible import clarabel_solution

if TYPE_CHECKING:
    import cvxpy as cp

NEWTON = "NEWTON"
TIME_LIMITS = dict.fromkeys(("CLARABEL", "HIGHS", "OSQP"), "time_limit") | {"SCS": "time_limit_secs"}
TIME_LIMITS |= {"GUROBI": "TimeLimit", "COPT": "TimeLimit", "XPRESS": "maxtime", "CUOPT": "time_limit"}
PACKAGES = {"ECOS_BB": "ecos", "GUROBI": "gurobipy", "SCIP": "pyscipopt", "HIGHS": "highspy", "CBC": "cylp"}
PACKAGES |= {"GLPK": "cvxopt", "GLPK_MI": "cvxopt", "GLOP": "ortools", "PDLP": "ortools", "PROXQP": "proxsuite"}
PACKAGES |= {"COPT": "coptpy", "SDPA": "sdpa-python", "NAG": "naginterfaces", "CUOPT": "cuopt-cu12"}
PROBED_ENTRIES = 20_000


class MissingConeError(UnusableSolverError):
    """The solver cannot take this form."""


class NoPointError(Exception):
    """The solver stopped without a point."""


@dataclass
class Report:
    """A solver's own account of its work. None of it counts as evidence."""

    status: str = "not run"
    value: float | None = None
    iterations: int = 0
    build_seconds: float = 0.0
    solve_seconds: float = 0.0


@cache
def installed() -> tuple[str, ...]:
    import cvxpy as cp

    return tuple(cp.installed_solvers())


def _accuracy_options(solver: str, accuracy: float) -> dict[str, Any]:
    options: dict[str, dict[str, Any]] = {
        "CLARABEL": {
            "tol_gap_abs": accuracy / 1e3,
            "tol_gap_rel": accuracy / 100,
            "tol_feas": accuracy,
            "max_step_fraction": 0.9,
            "accept_unknown": True,
        },
        "ECOS": {"abstol": accuracy / 1e3, "reltol": accuracy, "feastol": accuracy, "max_iters": 200},
        "OSQP": {"eps_abs": accuracy, "eps_rel": accuracy, "max_iter": 20_000},
        "SCS": {"eps_abs": accuracy, "eps_rel": accuracy, "max_iters": 20_000},
    }
    return options.get(solver, {})


@dataclass
class Conic:
    """One CVXPY solver, applied to one form of a program."""

    solver: str
    form: str
    accuracy: float
    options: dict[str, Any] = field(default_factory=dict)
    report: Report = field(default_factory=Report)

    def __post_init__(self) -> None:
        if self.solver != NEWTON and self.solver not in installed():
            import cvxpy as cp

            choices = f"choose one of NEWTON, {', '.join(installed())}."
            if self.solver not in cp.settings.SOLVERS:
                raise UnusableSolverError(
                    f"solver {self.solver!r} is not installed, and CVXPY knows no such name: {choices}"
                )
            package = PACKAGES.get(self.solver, self.solver.lower())
            raise UnusableSolverError(f"solver {self.solver!r} is not installed: pip install {package}, or {choices}")

    def __call__(self, form: Form, unit: float = 1.0) -> tuple[Points, Points]:
        """A point of the primal and one of the dual: the form's variables, and what its multipliers give."""
        import cvxpy as cp

        own = _accuracy_options(self.solver, self.accuracy)
        if "eps" in self.options:  # SCS's name for both of its tolerances
            own = {name: value for name, value in own.items() if not name.startswith("eps")}
        options, started = own | self.options, time.perf_counter()
        with BUILDING:
            problem = form.problem()
            try:
                reader = "SCS" if self.solver == NEWTON else self.solver
                data, chain, inverse = problem.get_problem_data(reader, ignore_dpp=True, solver_opts=options)
            except cp.SolverError:
                raise MissingConeError(
                    f"solver {self.solver!r} lacks a cone that this program needs: choose CLARABEL or SCS."
                ) from None
        built = time.perf_counter()
        self.report.build_seconds += built - started
        tick()
        raw = self._solved(problem, data, chain, options)
        self.report.solve_seconds += time.perf_counter() - built
        solution = self._noted(raw, chain, inverse, unit)
        variables = {v.name: _finite(solution.primal_vars.get(v.built.id), v.size or 1) for v in form.variables}
        # A solver that gives no multipliers still has its own side's point, and zeros make a poor one for the other.
        duals = {c.label: solution.dual_vars.get(c.built.id) for c in form.constraints if c.partner}
        sizes = {c.label: c.built.size for c in form.constraints if c.partner}
        other = form.other_point({label: _finite(values, sizes[label]) for label, values in duals.items()})
        return (variables, other) if self.form == "primal" else (other, variables)

    def _solved(self, problem: cp.Problem, data: dict[str, Any], chain: Any, options: dict[str, Any]) -> Any:
        import cvxpy as cp

        if self.solver == NEWTON:
            from .cones import solve_cones

            if data["dims"].psd or data["dims"].p3d:
                raise MissingConeError("solver 'NEWTON' lacks a cone that this program needs: choose CLARABEL or SCS.")
            return solve_cones(data, self.accuracy, options["max_iters"] - self.report.iterations)

        def run(**limits: Any) -> Any:
            merged = limits | options
            verbose = merged.pop("verbose", False)
            if self.solver == "CLARABEL":
                return clarabel_solution(data, verbose, merged)
            return chain.solve_via_data(problem, data, False, verbose, merged)

        try:
            if (left := seconds_left()) == math.inf:
                return run()
            if self.solver == "SCIPY":
                return run(scipy_options={"method": "highs", "time_limit": left})
            if self.solver == "ECOS" and data["G"].nnz > PROBED_ENTRIES and "max_iters" not in self.options:
                started, options["max_iters"] = time.perf_counter(), 1  # it has no clock, so time one step
                run()
                options["max_iters"] = min(max(int(2 * left / (time.perf_counter() - started)) - 2, 1), 200)
            return run(**({TIME_LIMITS[self.solver]: left} if self.solver in TIME_LIMITS else {}))
        except (TypeError, ValueError, OverflowError, KeyError, AttributeError, cp.SolverError) as error:
            blames_options = "option" in str(error).lower() or isinstance(error.__context__, TypeError | ValueError)
            if self.options and (blames_options or not isinstance(error, cp.SolverError)):
                raise InputError(f"solver {self.solver!r} refused the options {self.options}: {error}") from None
        return None

    def _noted(self, raw: Any, chain: Any, inverse: Any, unit: float) -> Any:
        import cvxpy as cp

        self.report.status = "solver_error"
        if raw is None:
            raise NoPointError
        info = raw["info"] if isinstance(raw, dict) and isinstance(raw.get("info"), dict) else {}
        if info.get("exitFlag") == -4 or info.get("status_val") == -5:  # ECOS and SCS swallow Ctrl-C
            raise KeyboardInterrupt
        if gave_up := info.get("exitFlag") in (-1, -2, -3):  # ECOS's best point may still certify
            info["exitFlag"] = 10
        solution = chain.invert(raw, inverse)
        self.report.status = "solver_error" if gave_up else solution.status
        self.report.iterations += solution.attr.get("num_iters") or 0
        if solution.opt_val is not None and not math.isnan(solution.opt_val):
            self.report.value = unit * float(solution.opt_val)
        if solution.status not in cp.settings.SOLUTION_PRESENT or not solution.primal_vars:
            raise NoPointError
        solution.dual_vars = solution.dual_vars or {}
        return solution


def _finite(values: Any, size: int) -> Array:
    if values is not None and not np.isfinite(values).all():
        raise NoPointError
    return np.zeros(size) if values is None else np.ravel(values).astype(float)
