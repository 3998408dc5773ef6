"""What the quantities of two hypotheses and a linear class have in common."""

from __future__ import annotations

import math
from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from ..errors import InputError
from ..forms.expressions import Expression, variable
from ..forms.terms import Nonnegative, Penalty
from ..hypotheses.base import Rivalry
from ..hypotheses.law_set import LawSet, densities_in
from ..hypotheses.moment_class import MomentClass
from ..methods.cells import FIXED, FixedCells
from ..methods.over_chains import OverChains
from ..methods.over_densities import OverDensities
from ..methods.over_sets import OverSets
from ..methods.tilts import Tilts
from ..methods.two_laws import Fit, TwoLaws
from ..methods.wide import with_a_ridge
from ..model.chains import Chain
from ..model.checks import scalar
from ..model.continuous import Cells, LikelihoodRatio
from ..model.distributions import Distribution, as_law
from ..model.features import bind, indicators, kernel
from ..model.interval import Interval
from ..model.kernel import is_kernel
from ..model.maps import Indicators
from ..numerics.floats import norm
from ..programs.program import Program
from ..programs.quantity import UNRESTRICTED, Quantity
from ..results.hyperplane import Hyperplane
from ..results.solution import Condition

Given = Distribution | LawSet
ROWS = r"\Psi_k \text{ has one row } \psi(z) \text{ for each point of } H_k"


def coefficients(on: Rivalry) -> Expression:
    return variable("r", "r", on.width)


def refuse_intervals(given: dict[str, Any]) -> None:
    """Unless the nodes of a continuous law will cover them."""
    spans = [(d.low, d.high) for d in densities_in(*given.values()) if not d.is_discrete]
    for name, hypothesis in given.items():
        if isinstance(hypothesis, MomentClass) and isinstance(support := hypothesis.support, Interval):
            if any(low <= support.a and support.b <= high for low, high in spans):
                continue
            raise InputError(
                f"{name} is a class on an Interval, which only robust_divergence and robust_exponent take: "
                "use those, or give it a finite support such as np.linspace(a, b, 1001)."
            )


class LinearTest(Quantity):
    """Side 0 is H₀, and the function is higher under H₁."""

    parameters: ClassVar[tuple[str, ...]] = ("ridge",)
    tilted: ClassVar[tuple[str | None, str | None]] = ("nu0", "nu1")  # the dual's laws. A fixed side has none
    weight: ClassVar[str | None] = None  # the primal's variable that weighs the two log-MGFs
    plain_method: ClassVar[type[TwoLaws]] = Tilts  # for two single laws and no restriction

    method: Any

    def __init__(
        self,
        h0: Given,
        h1: Given,
        features: Any,
        eta: float | None = None,
        ridge: float = 0.0,
        restriction: Penalty = UNRESTRICTED,
    ) -> None:
        h0, h1 = as_law(h0, self.roles[0].name), as_law(h1, self.roles[1].name)
        self.hypotheses, self.ridge, self.restriction = (h0, h1), scalar(ridge, "ridge"), restriction
        # A named kernel takes another basis when there is a norm on its coefficients.
        self._kernel = features if isinstance(features, kernel) and not callable(features.kind) else None
        given = {role.name: h for role, h in zip(self.roles, self.hypotheses, strict=True)}
        refuse_intervals(given)
        build = partial(self._method, eta=eta, ridge=self.ridge, restriction=restriction)
        cells = features.alphabet if isinstance(getattr(features, "alphabet", None), Cells) else None
        if not self.has_densities or self.has_chains:
            self.method = build(given, features)
        elif cells or (isinstance(features, indicators | Indicators | LikelihoodRatio) and (self.ridge or restriction)):
            if self.ridge and not all(density.is_discrete for density in densities_in(h0, h1)):
                raise InputError(
                    "on a continuous law, indicators() stands for every function, which has no coefficients for a "
                    "ridge: use features such as polynomial(2) or kernel()."
                )
            self.method = FixedCells(type(self), given, eta, build, cells or FIXED)
        else:
            self.method = OverDensities(type(self), given, features, eta, build, self.ridge, restriction)

    @classmethod
    def _method(cls, given: Any, features: Any, eta: float | None, ridge: float, restriction: Penalty) -> Any:
        if cls.plain_method is Tilts and any(isinstance(h, Chain) for h in given.values()):
            return OverChains(cls, given, features, eta, ridge, restriction)
        if restriction or any(isinstance(h, LawSet) for h in given.values()):
            return OverSets(cls, given, features, eta, ridge, restriction)
        if ridge and cls.plain_method is Tilts:
            return with_a_ridge(cls, given, features, eta, ridge)
        return cls.plain_method(cls, given, features, eta, ridge)

    def rebuilt(self, **changes: Any) -> Self:
        h0, h1 = self.hypotheses
        features = self.features if "ridge" not in changes else self._kernel or self.features.stated
        same: dict[str, Any] = {"h0": h0, "h1": h1, "features": features, "eta": self.eta, "ridge": self.ridge}
        same["restriction"] = self.restriction
        return type(self)(**same | changes)

    def between(self, h0: Given, h1: Given) -> Program:
        """The same program, with the same features, between other hypotheses."""
        return Program(self.rebuilt(h0=h0, h1=h1))

    def with_a_norm(self) -> Self:
        if isinstance(self.method, OverDensities) and isinstance(self.features, Indicators | LikelihoodRatio):
            method = self.method  # every function has no coefficients, so it becomes a function of some cells
            return self.rebuilt(features=FixedCells(type(self), method.given, self.eta, method.build).features)
        if self._kernel and not self.ridge:
            return self.rebuilt(features=bind(self._kernel, dict(zip("01", self.laws, strict=True))))
        return self if self.features.stated is self.features else self.rebuilt(features=self.features.stated)

    @property
    def has_sets(self) -> bool:
        return any(isinstance(h, LawSet) for h in self.hypotheses)

    @property
    def has_interval(self) -> bool:
        return super().has_interval and not (self.has_sets or self.has_chains)

    def interval(self, solution: Any, level: float, random_state: Any) -> tuple[float, float]:
        if self.has_chains and self.in_sample:
            raise InputError("a program on paths has no interval: score its hyperplane on paths that it has not met.")
        if self.has_densities and self.in_sample and not self.has_sets:  # against the nodes on which the value settled
            solution = self.between(*self.laws).solve()
            return solution.interval(level, random_state)
        return super().interval(solution, level, random_state)

    @property
    def has_densities(self) -> bool:
        return bool(densities_in(*self.hypotheses))

    @property
    def has_chains(self) -> bool:
        return any(isinstance(h, Chain) for h in self.hypotheses)

    @property
    def figure(self) -> str:  # type: ignore[override]
        if self.has_densities and not self.method.is_plain:  # uneven cells and endless balls mislead
            return "plot_sets" if self.has_sets else "plot_function"
        return "plot_moves" if self.has_chains else "plot_solution"

    @property
    def scope(self) -> str:
        """What the bounds at a finite n are about."""
        chains = ", times hyperplane.factors, where n counts a path's transitions"
        return ", for every member of the sets" * self.has_sets + chains * self.has_chains

    @abstractmethod
    def hyperplane(self, fit: Fit) -> Hyperplane:
        """The test that a primal point gives."""

    def interpret(self, found: Fit) -> dict[str, Any]:
        if found.rhos == (0, 0):  # midway between the two sides, with a unit normal
            plane = found.plane(found.g / norm(found.g), (found.edge(0) + found.edge(1)) / 2 / norm(found.g))
        else:
            plane = self.hyperplane(found)
        members = self.in_argument_order(found.members or (self.laws if self.has_densities else self.hypotheses))
        return {"hyperplane": plane, "witnesses": found.laws[: len(self.witnesses)], "least_favourable": members}

    def notation(self, on: Rivalry) -> list[str]:
        return [
            ROWS,
            *[r"\Lambda_k(f) \text{ is the log of the mean of } e^f \text{ under } H_k"] * (not self.has_chains),
            *on.h0.notation,
            *on.h1.notation,
        ]

    def ranging(self, *more: str) -> str:
        """What a textbook's dual ranges over."""
        sets = [
            rf"{r.tex} \in \mathbb{{P}}_{r.side}"
            for r, h in zip(self.roles, self.hypotheses, strict=True)
            if isinstance(h, LawSet)
        ]
        return under(*more, r",\ ".join(sets))

    def matching(self, first: str, second: str) -> Condition:
        if self.restriction:
            return Condition("moments", rf"{second}(\psi) - {first}(\psi) \in \partial h(r)")
        if self.ridge:
            return Condition("moments", rf"{second}(\psi) - {first}(\psi) = \lambda r")
        return Condition("moments", rf"{first}(\psi) = {second}(\psi)", "moments")

    def worst_cases(self) -> list[Condition]:
        return [
            Condition("least favourable", rf"{role.tex} \text{{ attains }} \Lambda_{role.side}")
            for role, hypothesis in zip(self.roles, self.hypotheses, strict=True)
            if isinstance(hypothesis, LawSet)
        ]

    def suggest_ridge(self) -> str:
        if is_kernel(self.features):
            return "A kernel separates almost any two samples: set a ridge, such as ridge=0.1, for a finite value."
        if self.method.is_sparse:
            return "A symbol that only one law has is decisive: check that the symbols match, or group them."
        return "For a finite value, use fewer features or set a ridge."

    def along(self, hyperplane: Hyperplane, sign: float = 1.0, *, charged: bool = True) -> dict[str, Any]:
        """Arguments for a program whose only functions are the positive multiples of ±h."""
        terms = (
            (Penalty.of_ridge(self.ridge, len(hyperplane.coef)) + self.restriction).along(hyperplane.coef)
            if charged
            else []
        )
        positive = Penalty((*(terms), Nonnegative(None, np.zeros(1), tag="multiple")), {"r": np.ones(1)})
        return {"features": lambda points: sign * hyperplane(points), "ridge": 0.0, "restriction": positive}

    def best_multiple(self, hyperplane: Hyperplane) -> float:
        return Program(self.rebuilt(**self.along(hyperplane))).solve().value


def under(*conditions: str) -> str:
    """A subscript of max or min, with a line for each condition."""
    lines = r" \\ ".join(filter(None, conditions))
    return rf"_{{\substack{{{lines}}}}}"


def tilt_condition(nu: str, pi: str, sign: str, scale: str, weight: float) -> Condition:
    """A law tilted by g/scale, or the limit of one at either end of the scale."""
    if weight == 0:
        return Condition("extreme", rf"{nu} \text{{ lies where }} {sign}g \text{{ is largest on supp }} {pi}")
    if weight == math.inf:
        return Condition("no tilt", f"{nu} = {pi}")
    return Condition("tilt", rf"{nu} \propto {pi} e^{{{sign}g{scale}}}")
