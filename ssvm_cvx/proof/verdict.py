"""From bounds to a verdict. There is no tolerance here but the one that the claim itself states."""

import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from flint import ctx

from . import chains, classes, finite, gram, linear
from .claim import Chain, Claim, Problem
from .exact import NoProofError, Symbols, rational, rationals, rounded

PRECISION = threading.RLock()  # FLINT has one working precision for the whole process
BITS = 512  # too few could only widen a ball, and so leave a claim unproven

PROGRAMS = {
    "mismatched_divergence": linear.tilts,
    "error_exponent": linear.tilts,
    "chernoff_information": linear.tilts,
    "mismatched_variation": linear.variation,
    "max_margin": linear.max_margin,
    "soft_margin": linear.soft_margin,
    "robust_divergence": classes.robust_divergence,
    "robust_exponent": classes.robust_exponent,
    "neyman_pearson": finite.neyman_pearson,
}
BY_GRAM = dict.fromkeys(("max_margin", "soft_margin"), gram.margin)
BETWEEN_CHAINS = {name: chains.tilts for name, program in PROGRAMS.items() if program is linear.tilts}


@dataclass(frozen=True)
class Verdict:
    """What `check` found. `lower` and `upper` are what it proved itself, whatever was claimed."""

    verdict: str  # "proven", "unproven" or "refuted"
    lower: float
    upper: float
    reason: str = ""

    def __bool__(self) -> bool:
        return self.verdict == "proven"


def _has_chains(problem: Problem) -> bool:
    return isinstance(problem.hypotheses[0], Chain)


def prove(
    problem: Problem, points: Mapping[str, Any], enough: Callable[[float, float], bool]
) -> tuple[float, float, str]:
    """A bracket on the value, and what kept it from being enough. With no restriction, every value is at least 0."""
    lower, upper = -math.inf if problem.terms else 0.0, math.inf
    if problem.quadrature:
        return lower, upper, "a quadrature is not proven, since the checker sees only its nodes and not the density"
    try:
        with PRECISION, ctx.workprec(BITS):
            programs = BY_GRAM if problem.kernel else BETWEEN_CHAINS if _has_chains(problem) else PROGRAMS
            for below, above in programs[problem.name](problem, points):
                lower = lower if below is None else max(lower, rounded(below, -math.inf))
                upper = upper if above is None else min(upper, rounded(above, math.inf))
                if lower == math.inf or enough(lower, upper):
                    break
    except NoProofError as error:
        return lower, upper, str(error)
    except (LookupError, AttributeError, TypeError, ValueError, ArithmeticError):
        return lower, upper, "the certificate's points are missing, not finite, or of the wrong shape"
    return lower, upper, ""


def examine(claim: Claim) -> Verdict:
    """Proven: our own bracket lies inside the claimed one, and is as tight as asked. Refuted: they cannot both hold."""

    def confirms(lower: float, upper: float) -> bool:
        if not claim.lower <= lower <= upper <= claim.upper:
            return False
        ends = min(lower, claim.value), max(upper, claim.value)
        negligible = 0.0 if claim.problem.name.endswith("margin") else 1e-12  # a margin has units
        return ends[0] == ends[1] or ends[1] - ends[0] <= claim.tol * abs(lower) + negligible < math.inf

    lower, upper, obstacle = prove(claim.problem, claim.points, confirms)
    apart = 0.0 if claim.problem.name == "max_margin" else math.inf
    false_status = {
        "infinite": upper < math.inf,
        "inseparable": not lower <= apart <= upper,
        "inaccurate": False,
    }.get(claim.status, lower == math.inf or lower == upper == apart == 0)
    if lower > claim.upper or upper < claim.lower or not claim.lower <= claim.value <= claim.upper:
        return Verdict("refuted", lower, upper, f"the value is in [{lower!r}, {upper!r}], which contradicts the claim")
    if false_status:
        return Verdict("refuted", lower, upper, f"the value is in [{lower!r}, {upper!r}], so it is not {claim.status}")
    if confirms(lower, upper):
        return Verdict("proven", lower, upper)
    return Verdict("unproven", lower, upper, obstacle or f"the points prove only the bracket [{lower!r}, {upper!r}]")


def soft_max_less_first(problem: Problem, points: Mapping[str, Any], side: int, rho: float) -> float:
    """For a test's threshold: an upper bound on ρΛ(±g/ρ), less ±g at the side's first row. It is + for H₀.

    Indicators have no origin to lose digits to, and their first coefficient may be vast, so nothing is taken off.
    """
    with PRECISION, ctx.workprec(BITS):
        sides = (
            chains.read(problem, points) if _has_chains(problem) else linear.read(replace(problem, terms=()), points)[0]
        )
        given = sides[side]
        scores = given.rows.scores(-linear.SIGNS[side] * rationals(points["r"]))
        first = 0 if isinstance(given.rows, Symbols) else scores[0]
        return rounded(given.soft_max(scores, None if rho == math.inf else rational(rho)) - first, math.inf)
