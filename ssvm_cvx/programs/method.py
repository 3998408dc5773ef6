"""What each method supplies, and how its points become a status: the fast bracket, then the exact one."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from ..forms.form import Form
from ..hypotheses.base import Role, Setting
from ..model.distributions import Distribution
from ..model.maps import FeatureMap
from ..numerics.feasibility import DEPENDENT
from ..numerics.floats import ROUNDING, reserve
from ..proof.claim import Problem
from ..results.certificate import Bounds, Evidence
from ..solvers.conic import Conic

if TYPE_CHECKING:
    from ..numerics.precise.newton import Budget

INFINITE = Bounds(math.inf, math.inf, math.inf, "infinite")
AT_A_JUMP = "eta is taken to be at a jump of the exponent, which it is to within rounding"
NEWTON_STEPS = 2_000
MAX_PRECISE_CELLS = 2_000_000
MAX_PRECISE_WORK = 200_000_000  # rows × features²
WORTH_REPAIRING = 1e-8  # a relative gap. Our own solver's points are repaired only if theirs is wider
PRECISE_GAP = 1e-10  # the one that solving in more precision aims at
EXACT_GAP = 1e-13  # the one at which the exact checker stops narrowing its bracket


class Statement(Protocol):
    """What a method needs of its quantity's class."""

    program: str  # its name in the exact checker
    roles: tuple[Role, Role]
    absolute_tolerance: float

    def form(self, side: str, on: Any) -> Form: ...


class Method(ABC):
    """The data of one program, with the work that solving it has cached. It does not change once built."""

    kind: Statement
    features: FeatureMap
    laws: tuple[Distribution, ...]  # those with feature rows. For a set, a member that has mass at all its points
    eta: float | None = None
    newton_form = "primal"
    max_fallback_cells = 20_000  # beyond this a conic solver takes seconds, so it runs only when asked for
    worth_repairing = WORTH_REPAIRING
    is_stored = False  # some samples are not in memory
    has_exact_rows = False  # the rows are powers of one number, so any rounding in them is ours and excuses nothing
    is_continuous = False  # some support is an interval, which only the exact checker can judge

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of features."""

    @property
    def cells(self) -> int:
        """The size of the problem that a conic solver would be given."""
        return math.prod(self.shape)

    @abstractmethod
    def setting(self, complete: bool) -> Setting:
        """The user's own data. Unless it must be `complete`, an interval lacks the atoms that a solve would find."""

    @abstractmethod
    def conic(self, run: Conic) -> Evidence:
        """Solve one form on conditioned rows, and read the other side from its multipliers."""

    @abstractmethod
    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        """Our own solver's points, and its number of steps."""

    def repair(self, evidence: Evidence) -> Evidence:
        """Make nearly feasible points feasible."""
        return evidence

    @abstractmethod
    def bounds(self, evidence: Evidence) -> Bounds:
        """Evaluate both objectives. A point that is not feasible proves nothing."""

    @abstractmethod
    def problem(self, evidence: Evidence) -> Problem:
        """The data, for the exact checker. On an interval they include the evidence's atoms."""

    @abstractmethod
    def points(self, evidence: Evidence) -> dict[str, Any]:
        """The evidence in the exact checker's terms."""

    def precisely(self, goal: float, budget: Budget) -> Iterator[Evidence]:
        """Our own solver's points in more precision, with a relative gap of about `goal`."""
        return iter(())

    def regime(self, evidence: Evidence) -> str:
        """The status of a finite value."""
        return "optimal"

    def degeneracy(self) -> Evidence | None:
        """A proof that the value is infinite, or the data inseparable. No conic solver returns one."""
        return None

    @abstractmethod
    def found(self, evidence: Evidence, bounds: Bounds) -> Any:
        """What the quantity makes its hyperplane and witnesses from."""

    def at(self, eta: float | None) -> Self:
        """The same data with another η. Work that does not depend on η is shared."""
        other = copy(self)
        other.eta = eta
        return other

    @property
    def can_be_precise(self) -> bool:
        rows, width = self.shape
        return not self.is_stored and rows * width <= MAX_PRECISE_CELLS and rows * width**2 <= MAX_PRECISE_WORK

    def why_unsettled(self) -> tuple[str, str]:
        """The likely cause of a failure, and its mend."""
        if self.can_be_precise:
            return (
                "its features are too nearly dependent, or its rows too different in size, even for extra precision",
                "use fewer features, or remove sentinel values such as 99999",
            )
        return (
            "double precision cannot settle it, and it is too large to solve in more",
            "remove sentinel values such as 99999, standardise the features, or use fewer of them or a subsample",
        )

    def for_checker(self, evidence: Evidence) -> tuple[Problem, dict[str, Any]]:
        try:
            with np.errstate(all="ignore"):
                return self.problem(evidence), self.points(evidence) | dict(evidence.exact or {})
        except (ValueError, LookupError, TypeError, OverflowError):  # points of the wrong shape prove nothing
            return self.problem(Evidence()), {}

    def exact_bounds(self, evidence: Evidence) -> Bounds:
        return self.proven(*self.for_checker(evidence), evidence)

    def proven(self, problem: Problem, points: dict[str, Any], evidence: Evidence) -> Bounds:
        from ..proof.verdict import prove

        lower, upper, _ = prove(problem, points, lambda lower, upper: upper - lower <= EXACT_GAP * lower)
        return self.bracketed(lower, upper, evidence)

    def bracketed(self, lower: float, upper: float, evidence: Evidence) -> Bounds:
        """The value and the status that go with the exact checker's bracket."""
        return INFINITE if lower == math.inf else Bounds(lower, upper, lower, self.regime(evidence))

    def check(self, evidence: Evidence) -> Bounds:
        """The bracket, made safe for any input: every quantity is non-negative, and NaN proves nothing."""
        with np.errstate(all="ignore"):
            found = self.bounds(evidence) if evidence.exact is None else self.exact_bounds(evidence)
        if found.regime != "optimal" and found.lower == math.inf:
            return found
        if found.convention:  # one end may then be about slightly other data: cover both
            above = 2 * found.value - found.lower
            found = found._replace(lower=min(found.lower, 2 * found.upper - above), upper=max(found.upper, above))
        lower = float(found.lower) if 0 < found.lower < math.inf else 0.0
        upper = float(found.upper) if found.upper >= 0 else math.inf
        if lower > upper:  # the two points contradict each other, so rounding has beaten one of them
            return Bounds()
        value = min(float(found.value), upper) if found.value > lower else lower
        residuals = {name: math.inf if math.isnan(size) else float(size) for name, size in found.residuals.items()}
        return Bounds(lower, upper, value if value < math.inf else lower, found.regime, residuals, found.convention)

    def status(self, bounds: Bounds, tol: float) -> str:
        decided = bounds.regime in ("infinite", "inseparable")
        tight = bounds.gap <= tol * abs(bounds.value) + self.kind.absolute_tolerance < math.inf
        return bounds.regime if decided or tight else "inaccurate"

    def settles(self, bounds: Bounds, tol: float) -> bool:
        return self.status(bounds, tol) != "inaccurate"

    def judge(self, evidence: Evidence, is_ours: bool, tol: float) -> tuple[Evidence, Bounds]:
        """Repair a solver's points where they need it, and bracket the value."""
        bounds = self.check(evidence) if is_ours else Bounds()
        if not self.settles(bounds, min(tol, self.worth_repairing)) or bounds.convention == AT_A_JUMP:
            try:
                repaired = self.repair(evidence)
            except np.linalg.LinAlgError:
                repaired = evidence
            better = self.check(repaired)
            leaves_the_jump = bounds.convention == AT_A_JUMP and better.convention != AT_A_JUMP
            if better.gap <= bounds.gap or (leaves_the_jump and self.settles(better, tol)):
                evidence, bounds = repaired, better
        if not is_ours and not self.settles(bounds, tol) and (proof := self.degeneracy()):
            proof, proven = self._exactly(proof, self.check(proof), tol)
            if self.settles(proven, tol):
                return proof, proven
        return self._exactly(evidence, bounds, tol)

    def _exactly(self, evidence: Evidence, bounds: Bounds, tol: float) -> tuple[Evidence, Bounds]:
        """Where rounding alone may have kept the fast bracket from deciding, let the exact checker judge the points."""
        if self.is_continuous or not self.can_be_precise:
            return evidence, bounds
        if bounds.convention == DEPENDENT and self.has_exact_rows:
            bounds = Bounds(bounds.lower if bounds.lower < math.inf else 0.0)
        elif self.settles(bounds, tol) or (evidence.face is not None and evidence.primal):
            return evidence, bounds  # a face that the fast bracket could not confirm would give a false status
        exact = self.check(judged := evidence._replace(exact={}))
        return (judged, exact._replace(residuals=bounds.residuals)) if exact.gap < bounds.gap else (evidence, bounds)

    def in_more_precision(
        self, evidence: Evidence, bounds: Bounds, steps: int, tol: float
    ) -> tuple[Evidence, Bounds, int]:
        """NEWTON's second stage, and the steps that it took."""
        from ..numerics.precise.newton import Budget, StalledError
        from ..numerics.precise.terms import OutsideError
        from ..proof.exact import NoProofError

        budget = Budget(steps)
        try:
            for found in self.precisely(min(PRECISE_GAP, tol / 10), budget):
                if (better := self.check(found)).gap < bounds.gap:
                    evidence, bounds = found, better
                if self.settles(bounds, min(tol, 5 * WORTH_REPAIRING)):
                    break
        except (StalledError, OutsideError, NoProofError, OverflowError, np.linalg.LinAlgError):
            pass
        return evidence, bounds, budget.steps


def overspending(bounds: Bounds, spent: float, eta: float, estimate: Callable[[], float]) -> Bounds:
    """The bounds, given that the dual point's false-alarm divergence is at most `spent`, and must be at most η."""
    bounds = bounds._replace(residuals={**bounds.residuals, "false_alarm": max(spent - eta, 0.0)})
    if spent <= eta:
        return bounds
    within_rounding = spent <= eta + reserve(eta) and estimate() <= eta * (1 + 4 * ROUNDING)
    return bounds._replace(convention=AT_A_JUMP) if within_rounding else bounds._replace(upper=math.inf)
