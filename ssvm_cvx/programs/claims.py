"""Handing a solution to the exact checker. Only the data are taken on trust: the rows, weights and moments."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..proof.claim import Claim
from ..results.solution import Solution

if TYPE_CHECKING:
    from ..proof.verdict import Verdict

MAX_CHECKED_CELLS = 10_000_000


def check(solution: Solution) -> Verdict:
    from ..proof.verdict import Verdict, examine

    certificate, method = solution.certificate, solution.quantity.method
    if method.cells > MAX_CHECKED_CELLS:
        reason = f"the problem has {method.cells:,} cells, and exact checking is limited to {MAX_CHECKED_CELLS:,}"
        return Verdict("unproven", 0.0, np.inf, reason)
    claimed = solution.status, solution.value, certificate.lower, certificate.upper, certificate.tol
    problem, points = method.for_checker(certificate.evidence)
    verdict = examine(Claim(problem, points, *claimed))
    if verdict.verdict == "unproven" and certificate.convention:
        return replace(verdict, reason=f"{certificate.convention}; {verdict.reason}")
    return verdict
