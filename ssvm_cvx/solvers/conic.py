"""The thin layer over CVXPY: hand a problem to a solver, and note what the solver says."""

from __future__ import annotations

import math
import threading
import time
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError, UnusableSolverError
from ..numerics.floats import Array
from ..numerics.progress import tick

if TYPE_CHECKING:
    from collections.abc import Callable

    import cvxpy as cp

# CVXPY numbers its variables, and tracks DPP, in global state.
BUILDING = threading.RLock()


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
        if self.solver not in installed():
            import cvxpy as cp

            hint = ""
            if self.solver in cp.settings.SOLVERS:
                package = "ecos" if self.solver.startswith("ECOS") else f'"cvxpy[{self.solver}]"'
                hint = f"install it (pip install {package}), or "
            raise UnusableSolverError(
                f"solver {self.solver!r} is not installed: {hint}choose one of NEWTON, {', '.join(installed())}."
            )

    def __call__(self, build: Callable[[], cp.Problem], unit: float = 1.0) -> Solved:
        """Build and solve a problem whose objective is in the given unit."""
        import cvxpy as cp

        own = _accuracy_options(self.solver, self.accuracy)
        if "eps" in self.options:  # SCS's name for both of its tolerances
            own = {name: value for name, value in own.items() if not name.startswith("eps")}
        options, started = own | self.options, time.perf_counter()
        with BUILDING:
            problem = build()
            try:
                data, chain, inverse = problem.get_problem_data(self.solver, ignore_dpp=True, solver_opts=options)
            except cp.SolverError as error:
                raise UnusableSolverError(
                    f"solver {self.solver!r} lacks a cone that this program needs: choose CLARABEL or SCS. ({error})"
                ) from None
        built = time.perf_counter()
        self.report.build_seconds += built - started
        tick()
        try:
            raw = chain.solve_via_data(problem, data, False, options.pop("verbose", False), options)
        except (TypeError, ValueError, OverflowError) as error:
            if self.options:
                raise InputError(f"solver {self.solver!r} refused the options {self.options}: {error}") from None
            raw = None
        except cp.SolverError:
            raw = None
        self.report.solve_seconds += time.perf_counter() - built
        self.report.status = "solver_error"
        if raw is None:
            raise NoPointError
        info = raw["info"] if isinstance(raw, dict) and isinstance(raw.get("info"), dict) else {}
        if info.get("exitFlag") == -4 or info.get("status_val") == -5:  # ECOS and SCS swallow Ctrl-C
            raise KeyboardInterrupt
        if gave_up := info.get("exitFlag") in (
            -1,
            -2,
            -3,
        ):  # ECOS's best point may still certify: have CVXPY pass it on
            info["exitFlag"] = 10
        solution = chain.invert(raw, inverse)
        self.report.status = "solver_error" if gave_up else solution.status
        self.report.iterations += solution.attr.get("num_iters") or 0
        if solution.opt_val is not None and not math.isnan(solution.opt_val):
            self.report.value = unit * float(solution.opt_val)
        if solution.status not in cp.settings.SOLUTION_PRESENT:
            raise NoPointError
        return Solved(problem, solution)


@dataclass
class Solved:
    """A solver's variables by name, and its multipliers by the constraint's label."""

    problem: cp.Problem
    solution: Any

    def variable(self, name: str) -> Array:
        variable = self.problem.var_dict.get(name)
        return np.zeros(0) if variable is None else _finite(self.solution.primal_vars.get(variable.id))

    def multiplier(self, label: str) -> Array:
        found = [constraint for constraint in self.problem.constraints if constraint.label == label]
        return _finite(self.solution.dual_vars.get(found[0].id)) if found else np.zeros(0)


def _finite(values: Any) -> Array:
    if values is None or not np.isfinite(values).all():
        raise NoPointError
    return np.ravel(values).astype(float)
