"""What each quantity must supply, for `Program` to state, solve and certify it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ..model.distributions import Distribution
from ..model.maps import FeatureMap
from ..model.polynomial import degree_of
from ..model.sides import Side
from ..numerics.floats import ROUNDING, reserve
from ..proof.claim import Problem
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..results.solution import Solution
from ..solvers.conic import Conic
from .population import Objective, interval, is_sampled

if TYPE_CHECKING:
    import cvxpy as cp

    from ..numerics.precise.newton import Budget

INFINITE = Bounds(math.inf, math.inf, math.inf, "infinite")
AT_A_JUMP = "eta is taken to be at a jump of the exponent, which it is to within rounding"


def overspending(bounds: Bounds, spent: float, eta: float, estimate: Callable[[], float]) -> Bounds:
    """The bounds, given that the dual point's false-alarm divergence is at most `spent`, and must be at most η."""
    bounds = bounds._replace(residuals={**bounds.residuals, "false_alarm": max(spent - eta, 0.0)})
    if spent <= eta:
        return bounds
    within_rounding = spent <= eta + reserve(eta) and estimate() <= eta * (1 + 4 * ROUNDING)
    return bounds._replace(convention=AT_A_JUMP) if within_rounding else bounds._replace(upper=math.inf)


class Quantity(ABC):
    """The data and the mathematics of one program. It does not change once built."""

    name: ClassVar[str]  # the factory's
    solution_type: ClassVar[type[Solution]] = Solution
    population: ClassVar[type[Objective] | None] = None  # its objective on unseen data, if it has an interval
    absolute_tolerance: ClassVar[float] = 1e-12
    features: FeatureMap
    eta: float | None = None
    strict = False  # the tolerance is so tight that NEWTON should not stop early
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

    @property
    def hypotheses(self) -> tuple[Any, ...]:
        """H₀ and H₁, each a law or a moment class. A margin has none: it is about its own rows."""
        return ()

    @property
    def in_sample(self) -> bool:
        return not self.hypotheses or any(map(is_sampled, self.hypotheses))

    def between(self, h0: Any, h1: Any) -> Any:
        """The same program, with the same features, between other hypotheses."""
        raise NotImplementedError

    def interval(self, solution: Solution, level: float, random_state: Any) -> tuple[float, float]:
        return interval(solution, level, random_state)

    @abstractmethod
    def statement(self, form: str, eta: cp.Parameter | None) -> cp.Problem:
        """The primal or the dual, in the user's coordinates."""

    @abstractmethod
    def conic(self, run: Conic) -> Evidence:
        """Solve one form on conditioned rows, and read the other side from its multipliers."""

    @abstractmethod
    def newton(self, max_steps: int) -> tuple[Evidence, int]:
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

    @abstractmethod
    def precisely(self, goal: float, budget: Budget) -> Iterator[Evidence]:
        """Our own solver's points in more precision, with a relative gap of about `goal`."""

    def regime(self, evidence: Evidence) -> str:
        """The status of a finite value."""
        return "optimal"

    @abstractmethod
    def interpret(self, evidence: Evidence, bounds: Bounds) -> dict[str, Any]:
        """The solution's hyperplane and witnesses, and any fields of its own."""

    @abstractmethod
    def explain(self, status: str, value: float) -> str:
        """What a certified answer means, and what to do next."""

    @abstractmethod
    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The objective that any hyperplane reaches and, for a test, the η at which it does so."""

    def degeneracy(self) -> Evidence | None:
        """A proof that the value is infinite, or the data inseparable. No conic solver returns one."""
        return None

    def at(self, eta: float | None, strict: bool = False) -> Self:
        """The same data with another η. Work that does not depend on η is shared."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), eta=eta, strict=strict)
        return other

    def for_checker(self, evidence: Evidence) -> tuple[Problem, dict[str, Any]]:
        try:
            with np.errstate(all="ignore"):
                return self.problem(evidence), self.points(evidence) | dict(evidence.exact or {})
        except (ValueError, KeyError, IndexError, TypeError, OverflowError):  # points of the wrong shape prove nothing
            return self.problem(Evidence()), {}

    def exact_bounds(self, evidence: Evidence) -> Bounds:
        from ..proof.verdict import prove

        lower, upper, _ = prove(*self.for_checker(evidence), lambda lower, upper: upper - lower <= 1e-13 * lower)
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


class TwoSides(Quantity):
    """A quantity of two laws and their feature rows."""

    sides: list[Side]

    @property
    def laws(self) -> tuple[Distribution, ...]:
        return tuple(side.law for side in self.sides)

    @property
    def has_exact_rows(self) -> bool:  # type: ignore[override]
        return 1 < degree_of(self.features) == self.shape[1]

    @property
    def hypotheses(self) -> tuple[Any, ...]:
        return self.laws if self.population else ()

    @property
    def shape(self) -> tuple[int, int]:
        return sum(len(side.cloud) for side in self.sides), self.sides[0].cloud.rows.shape[1]
