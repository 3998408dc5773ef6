"""Clarabel, run so that Ctrl-C stops it. Called through CVXPY, it sees an interrupt only once it has finished."""

import math
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any

from ..numerics.progress import tick, time_limit

POLL_SECONDS = 0.1  # on Windows, a wait without an end cannot be interrupted


def clarabel_solution(data: dict[str, Any], verbose: bool, options: dict[str, Any]) -> Any:
    """It works in a thread of its own, so the caller is back at once, and it stops at the end of its current step."""
    import clarabel
    from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL, dims_to_solver_cones
    from scipy import sparse

    square = sparse.triu(data["P"], format="csc") if "P" in data else sparse.csc_array((len(data["c"]),) * 2)
    cones, settings = dims_to_solver_cones(data["dims"]), CLARABEL.parse_solver_opts(verbose, options)
    solver, abandoned = clarabel.DefaultSolver(square, data["c"], data["A"], data["b"], cones, settings), Event()
    unreported: list[int] = []

    def is_abandoned(info: Any) -> bool:
        unreported.append(info.iterations)
        return abandoned.is_set()

    solver.set_termination_callback(is_abandoned)
    worker = ThreadPoolExecutor(1, "clarabel")
    try:
        running = worker.submit(solver.solve)
        with time_limit(math.inf):  # Clarabel keeps its own time, and then hands back its last point
            while wait([running], POLL_SECONDS).not_done:
                while unreported:
                    unreported.pop()
                    tick()
        return running.result()
    finally:
        abandoned.set()
        worker.shutdown(wait=False)
