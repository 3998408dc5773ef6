"""The answer to a program."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..model.distributions import Distribution
from ..numerics.floats import Array
from .certificate import Bounds, Certificate
from .display import solution_html, solution_text
from .drawing import draw
from .hyperplane import Hyperplane
from .markup import counted
from .saving import Location, save

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Attempt(NamedTuple):
    """One run of one solver: what it claimed, and what could be proven."""

    solver: str
    form: str
    solver_status: str
    solver_value: float | None
    status: str
    lower: float
    upper: float
    iterations: int
    build_seconds: float
    solve_seconds: float

    @property
    def has_borrowed_proof(self) -> bool:
        """No conic solver returns a separator, or a point exactly in two hulls, so those proofs are always ours."""
        return self.solver != "NEWTON" and self.status in ("infinite", "inseparable")


class Condition(NamedTuple):
    """Something that holds at the optimum."""

    words: str
    tex: str
    residual: str | None = None  # the certificate's. Without one, it is the duality gap that measures the condition


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution:
    """lower ≤ the true value ≤ upper, whatever the status."""

    name: str
    value: float
    status: str  # "optimal", "unattained", "infinite", "inseparable" or "inaccurate"
    message: str  # what happened, and what to do next
    hyperplane: Hyperplane | None
    witnesses: tuple[Distribution, ...]
    least_favourable: tuple[Distribution, ...] = ()  # a member of each hypothesis, in the order of the arguments
    certificate: Certificate
    attempts: tuple[Attempt, ...]  # the last one gave this answer
    seconds: float

    @property
    def lower(self) -> float:
        return self.certificate.lower

    @property
    def upper(self) -> float:
        return self.certificate.upper

    @property
    def gap(self) -> float:
        return Bounds(self.lower, self.upper).gap

    @property
    def solver(self) -> str:
        return self.attempts[-1].solver

    @property
    def form(self) -> str:
        return self.attempts[-1].form

    @property
    def quantity(self) -> Any:
        """What was solved: the laws, the features and the parameters."""
        return self.certificate.quantity

    def interval(self, level: float = 0.95, random_state: Any = 0) -> tuple[float, float]:
        """(low, high) for the value between the populations that the samples came from.

        The bracket [lower, upper] is about the samples themselves, and between exact laws the two are the same.
        This solves the program about five more times, each time leaving out a random part of the samples.
        """
        return self.quantity.interval(self, level, random_state)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The picture that suits the problem."""
        return draw(self.quantity.figure, self, ax)

    def save(self, path: Location) -> None:
        """Write the problem, with all its data, and the certificate, for `sv.load` and `sv.check`."""
        save(self, path)

    def extras(self) -> list[str]:
        """Facts of its own, for a display."""
        return []

    def __repr__(self) -> str:
        return solution_text(self)

    def _repr_html_(self) -> str:
        return solution_html(self)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExponentSolution(Solution):
    rho: float  # −dβ/dη, the price of the false-alarm exponent

    def extras(self) -> list[str]:
        return [f"rho = {self.rho:.6g}"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MarginSolution(Solution):
    alpha: Array  # the dual weight of each row of X

    @property
    def support(self) -> Array:
        """The rows that are support vectors."""
        return np.flatnonzero(self.alpha)

    def extras(self) -> list[str]:
        return [counted(len(self.support), "support vector")]
