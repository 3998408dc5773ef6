"""Every solver on both forms of one program."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..errors import InputError, UnusableSolverError
from ..numerics.progress import OutOfTimeError, progress, time_limit
from ..results.certificate import Bounds, Evidence
from ..results.solution import Attempt
from ..solvers.conic import NEWTON, MissingConeError, installed
from .attempts import attempt
from .method import Method

if TYPE_CHECKING:
    import pandas as pd

FORMS = ("primal", "dual")
FIRST = ("CLARABEL", "ECOS", "SCS")
ALIASES = ("ECOS_BB",)  # on a convex problem it is ECOS again
UNSETTLED = ("inaccurate", "unproven", "refuted", "out of time", "lacks the cone", "not run")
Solvers = str | Sequence[str] | Mapping[str, Mapping[str, Any]] | None


def compare(method: Method, solvers: Solvers, tol: float, seconds: float) -> pd.DataFrame:
    import pandas as pd

    runs = [
        (name, form, options)
        for name, options in _options(solvers).items()
        for form in ([method.newton_form] if name == NEWTON else FORMS)
    ]
    rows = []
    with progress("compare", len(runs)) as job:
        for name, form, options in runs:
            rows.append(_row(method, name, form, tol, options, seconds))
            job.advance()
    rows = [row for row in rows if solvers is not None or row.status != "lacks the cone"]
    table = pd.DataFrame(rows).astype({"solver_value": "Float64"})
    table.insert(7, "gap", [Bounds(row.lower, row.upper).gap for row in rows])
    table.insert(2, "status", table.pop("status"))  # a narrow window shows only the first columns
    return table


def _options(solvers: Solvers) -> dict[str, dict[str, Any]]:
    if solvers is None:
        others = sorted(set(installed()) - {*FIRST, *ALIASES})
        solvers = [NEWTON, *(name for name in FIRST if name in installed()), *others]
    if not isinstance(solvers, Mapping):
        solvers = {name: {} for name in ([solvers] if isinstance(solvers, str) else solvers)}
    if not solvers or not all(isinstance(options, Mapping | None) for options in solvers.values()):
        raise InputError('solvers must name at least one solver: ["SCS"], or with options, {"SCS": {"eps": 1e-4}}.')
    return {str(name).upper(): dict(options or {}) for name, options in solvers.items()}


def _is_wrong(run: Attempt, tol: float) -> bool:
    """Whether it called a value optimal that is outside the proven bracket."""
    value = run.solver_value
    return (
        run.solver_status.startswith("optimal")
        and value is not None
        and not run.lower - tol <= value <= run.upper + tol
    )


def _row(method: Method, solver: str, form: str, tol: float, options: dict[str, Any], seconds: float) -> Attempt:
    """A wrong option is the caller's mistake, and is raised. A solver that cannot run gets a row that says why."""
    started, floor = time.perf_counter(), method.check(Evidence()).lower
    try:
        with time_limit(seconds):
            found = attempt(method, solver, form, tol, options).attempt
        if found.has_borrowed_proof:
            status = "refuted" if _is_wrong(found, tol) else "unproven"
            return found._replace(status=status, lower=floor, upper=math.inf)
        timed_out = found.status == "inaccurate" and time.perf_counter() - started > seconds
        return found._replace(status="out of time") if timed_out else found
    except OutOfTimeError:
        said, status = f"stopped after {seconds:g} s", "out of time"
    except UnusableSolverError as error:
        said, status = str(error), "lacks the cone" if isinstance(error, MissingConeError) else "not run"
    spent = time.perf_counter() - started if status == "out of time" else 0.0
    return Attempt(solver, form, said, None, status, floor, math.inf, 0, 0.0, spent)
