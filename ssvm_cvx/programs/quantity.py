"""What each quantity states: its two forms, its hyperplane, and its words."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

from ..errors import InputError
from ..forms.expressions import Constraint, Expression, constant, variable
from ..forms.form import Form, minimise
from ..forms.reading import tagged, well_inside
from ..forms.terms import Penalty, Term
from ..hypotheses.base import Role
from ..model.distributions import Distribution
from ..model.maps import FeatureMap
from ..results.certificate import NEGLIGIBLE, Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..results.solution import Condition, Solution
from .method import Method
from .population import Objective, interval, is_sampled

UNRESTRICTED = Penalty()


class Quantity(ABC):
    """The mathematics of one program, with its data. It does not change once built."""

    name: ClassVar[str]  # the factory's
    program: ClassVar[str]  # in the exact checker
    title: ClassVar[str]
    symbol: ClassVar[str]  # of its value, in plain text
    roles: ClassVar[tuple[Role, Role]]  # H₀'s and H₁'s
    witnesses: ClassVar[tuple[tuple[str, str], ...]]  # each one's TeX, and its name in a legend
    balls: ClassVar[int] = 0  # how many sides, from H₀ on, have a divergence ball that the hyperplane touches
    solution_type: ClassVar[type[Solution]] = Solution
    population: ClassVar[type[Objective] | None] = None  # its objective on unseen data, if it has an interval
    parameters: ClassVar[tuple[str, ...]] = ()  # the numbers that a program may be given again
    absolute_tolerance: ClassVar[float] = NEGLIGIBLE
    figure: ClassVar[str] = "plot_solution"
    limits_in_words: ClassVar[str] = ""  # those of `own_limits`

    method: Method
    hypotheses: tuple[Any, ...] = ()  # H₀ and H₁, each a law or a set. A margin has none: it is about its own rows
    restriction = UNRESTRICTED  # the user's own terms
    ridge = 0.0

    @staticmethod
    @abstractmethod
    def primal(on: Any) -> Form:
        """The program over functions."""

    @staticmethod
    @abstractmethod
    def dual(on: Any) -> Form:
        """The program over distributions."""

    @abstractmethod
    def identity(self, penalty: Penalty) -> str:
        """Both, as a textbook would write them."""

    @abstractmethod
    def conditions(self, solution: Any) -> list[Condition]:
        """What holds at the optimum."""

    @abstractmethod
    def interpret(self, found: Any) -> dict[str, Any]:
        """From what the method found: the solution's hyperplane and witnesses, and any fields of its own."""

    @abstractmethod
    def explain(self, status: str, value: float) -> str:
        """What a certified answer means, and what to do next."""

    @abstractmethod
    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The objective that any hyperplane reaches and, for a test, the η at which it does so."""

    @abstractmethod
    def rebuilt(self, **changes: Any) -> Self:
        """The same program, with some of its constructor's arguments changed."""

    def notation(self, on: Any) -> list[str]:
        return []

    def own_limits(self, r: Expression) -> list[Constraint]:
        """The primal's constraints on the coefficients, which a restriction must leave room for."""
        return []

    @classmethod
    def form(cls, side: str, on: Any) -> Form:
        return cls.primal(on) if side == "primal" else cls.dual(on)

    def setting(self, eta: Any = None, *, complete: bool = False) -> Any:
        """The user's own data, with a CVXPY parameter for η if one is given."""
        on = self.method.setting(complete)
        return on if self.eta is None else replace(on, eta=constant(r"\eta", self.eta if eta is None else eta))

    @property
    def features(self) -> FeatureMap:
        return self.method.features

    @property
    def laws(self) -> tuple[Distribution, ...]:
        return self.method.laws

    @property
    def eta(self) -> float | None:
        return self.method.eta

    @property
    def shape(self) -> tuple[int, int]:
        return self.method.shape

    @property
    def in_sample(self) -> bool:
        return not self.hypotheses or any(map(is_sampled, self.hypotheses))

    @property
    def has_interval(self) -> bool:
        return self.population is not None and not self.restriction

    def in_argument_order(self, sides: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(sides)

    def at(self, eta: float | None) -> Self:
        other = copy(self)
        other.method = self.method.at(eta)
        return other

    def with_a_norm(self) -> Self:
        """On the features as stated, whose coefficients a restriction is about."""
        return self

    def for_cvxpy(self) -> Self:
        """With feature rows, if its method does without them."""
        return self

    def second_way(self) -> Self | None:
        """The same program under a slower method, to try when its own cannot certify an answer."""
        return None

    def restricted(self, terms: Sequence[Term], width: int) -> Self:
        penalty, r = Penalty(tagged([*self.restriction, *terms])), variable("r", "r", width)
        inside = well_inside(minimise(penalty(r).without_value(), *self.own_limits(r))) if penalty.binds else {}
        if inside is None:
            raise InputError(f"no coefficients meet all the constraints{self.limits_in_words}: loosen one.")
        return self.rebuilt(restriction=replace(penalty, inside=inside))

    def check(self, evidence: Evidence) -> Bounds:
        return self.method.check(evidence)

    def interval(self, solution: Solution, level: float, random_state: Any) -> tuple[float, float]:
        return interval(solution, level, random_state)

    def facts(self) -> Mapping[str, float]:
        """Its parameters that are in use."""
        return {name: value for name in self.parameters if (value := getattr(self, name)) or name != "ridge"}
