"""The minimax test between two moment classes.

The primal is concave in ρℓ₀. For a single law, ℓ is any function with mean at most 1.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Self

from ..forms.atoms import entries, log, log_perspective, relative_entropy, spread, total
from ..forms.expressions import Expression, operand, variable
from ..forms.form import Form, maximise, minimise
from ..forms.terms import Penalty
from ..hypotheses.base import Role, floored
from ..hypotheses.law_set import LawSet, densities_in
from ..hypotheses.moment_class import MomentClass
from ..hypotheses.moments import Classes, ClassRows, notation
from ..methods.classes_on_nodes import ClassesOnNodes
from ..methods.restricted import RestrictedMinimax
from ..methods.robust_exponent import Minimax
from ..methods.two_laws import Fit
from ..model.checks import scalar
from ..model.densities import Density
from ..model.distributions import Distribution, as_law
from ..model.features import indicators
from ..programs.population import RobustExponentObjective
from ..programs.program import Program
from ..programs.quantity import UNRESTRICTED, Quantity
from ..results.hyperplane import Hyperplane
from ..results.markup import error_bounds
from ..results.solution import Condition, ExponentSolution
from .bands import OnBands, is_band
from .exponent import Exponent, error_exponent
from .linear_class import Given, under

LEAST_FAVOURABLE = (r"\pi^0", "least-favourable π⁰"), (r"\pi^1", "least-favourable π¹")
# For each side: the names and the TeX of its function, and of that function's multipliers.
NAMES = ("rho_ell0", r"\tilde\ell_0", "rho_lambda0", r"\tilde\lambda_0"), ("ell1", r"\ell_1", "lambda1", r"\lambda_1")


def robust_exponent(class0: Given, class1: Given, eta: float) -> Program:
    """The best miss exponent over all of class 1, for a false-alarm exponent η over all of class 0.

    Either side may be any set of laws, or a single law; with two, this is Hoeffding's exponent. Between classes the
    hyperplane is log ℓ₀, with threshold η. The witnesses are the least-favourable pair.
    """
    class0, class1 = as_law(class0, "class0"), as_law(class1, "class1")
    given, eta = (class0, class1), scalar(eta, "eta")
    if all(isinstance(side, Distribution | Density) for side in given):
        return error_exponent(class0, class1, indicators(), eta)
    if any(isinstance(side, LawSet) and not isinstance(side, MomentClass) for side in given):
        return Program(ExponentBetweenSets(class0, class1, indicators(), eta))
    if all(isinstance(side, Distribution) or is_band(side) for side in given):
        return Program(ExponentBetweenBands(class0, class1, indicators(), eta))
    return Program(RobustExponent(class0, class1, eta))


class ExponentBetweenSets(Exponent):
    """With every function allowed, the best miss exponent is the minimax one."""

    name, title, witnesses = "robust_exponent", "The minimax miss exponent", LEAST_FAVOURABLE

    def interpret(self, found: Fit) -> dict[str, Any]:
        return super().interpret(found) | {"witnesses": found.members[: len(found.laws)]}


class ExponentBetweenBands(OnBands, ExponentBetweenSets):
    population = RobustExponentObjective  # type: ignore[assignment]

    def hyperplane(self, fit: Fit) -> Hyperplane:
        """log ℓ₀ − η, as for any class; or −log ℓ₁ + β, if the null is a single law."""
        rho, eta = fit.rhos[0], self.eta or 0.0
        if not 0 < rho < math.inf:
            return super().hyperplane(fit)
        if is_band(self.hypotheses[0]):
            return self.log_plane(fit.plane(fit.g / rho, fit.edge(0) / rho), eta, null=0)
        cutoff = fit.edge(0) + rho * eta - (edge := fit.edge(1))
        return self.log_plane(fit.plane(-fit.g, -edge), cutoff, -1.0, null=0, alternative=1)

    def between(self, h0: Given, h1: Given) -> Program:
        return robust_exponent(h0, h1, self.eta or 0.0)

    def with_a_norm(self) -> Any:
        return RobustExponent(self.hypotheses[0], self.hypotheses[1], self.eta or 0.0)


class RobustExponent(Quantity):
    name = program = "robust_exponent"
    title, symbol = "The minimax miss exponent", "β"
    roles = Role("pi0", r"\pi^0", 0, "class 0"), Role("pi1", r"\pi^1", 1, "class 1")
    witnesses, parameters, balls = LEAST_FAVOURABLE, ("eta",), 2
    population, solution_type = RobustExponentObjective, ExponentSolution

    method: Any

    def __init__(self, h0: Given, h1: Given, eta: float, restriction: Penalty = UNRESTRICTED) -> None:
        self.hypotheses, self.restriction = (h0, h1), restriction
        build, given = partial(self._method, eta, restriction), {"class0": h0, "class1": h1}
        self.method = ClassesOnNodes(type(self), given, eta, build) if densities_in(h0, h1) else build(h0, h1)

    @classmethod
    def _method(cls, eta: float, restriction: Penalty, h0: Given, h1: Given) -> Any:
        plain = Minimax(cls, h0, h1, eta, plainly=bool(restriction))
        return RestrictedMinimax(plain, restriction) if restriction else plain

    @property
    def _plain(self) -> Any:
        return self.method.plain if self.restriction else self.method

    def rebuilt(self, **changes: Any) -> Self:
        return type(self)(self.hypotheses[0], self.hypotheses[1], self.eta or 0.0, **changes)

    def between(self, h0: Given, h1: Given) -> Program:
        return robust_exponent(h0, h1, self.eta or 0.0)

    @staticmethod
    def primal(on: Classes) -> Form:
        rho, least, count = variable("rho", r"\rho", nonneg=True), variable("t", "t"), len(on.shared[0])
        ells, coefficients = list[Expression](), []
        for k, (side, level) in enumerate(zip(on.sides, (rho, operand(1.0)), strict=True)):
            ell = variable(*NAMES[k][:2], side.size, nonneg=True)
            if not isinstance(side, ClassRows):
                ells.append(ell.given((side.mean(ell) <= level).named(f"mean{k}")))
                continue
            gain, r = side.gain(*NAMES[k][2:])
            coefficients.append(r)
            # As η falls to 0, ρ log ℓ₀ becomes linear.
            ells.append(
                gain if on.eta is None and not k else ell.given((ell <= level + gain).named(f"log_class{k}", f"pi{k}"))
            )
        first, second = map(entries, ells, on.shared)
        if on.eta is None and not isinstance(on.sides[0], ClassRows):
            return maximise(on.sides[0].mean(log(second, count)) - on.penalty(coefficients[0]))
        scores = log(second, count) + (first if on.eta is None else log_perspective(first, rho, count))
        price = operand(0.0) if on.eta is None else rho * on.eta
        form = maximise(least - price - on.penalty(coefficients[0]), (scores >= least).named("least", "mu"))
        return form if on.eta else form.recovering(lambda found: {"pi0": on.spread(0, found["least"])})

    @staticmethod
    def dual(on: Classes) -> Form:
        count, laws, held = len(on.shared[0]), [], on.penalty
        for role, side in zip(RobustExponent.roles, on.sides, strict=True):
            if isinstance(side, ClassRows):
                laws.append(side.member(role, NAMES[role.side][2], held))
                held = UNRESTRICTED
            else:
                laws.append((side.member, operand(0.0), operand(0.0)))
        (pi0, surplus0, cost0), (pi1, surplus1, cost1), mu = *laws, variable("mu", r"\mu", count, nonneg=bool(on.floor))
        if on.eta is None:
            false_alarms = (pi0 == spread(mu, on.shared[0], on.sides[0].size)).named("false_alarm")
        else:
            spent = relative_entropy(mu, floored(entries(pi0, on.shared[0]), on.floor), count) + surplus0
            false_alarms = (spent <= on.eta).named("false_alarm", "rho")
        misses = relative_entropy(mu, floored(entries(pi1, on.shared[1]), on.floor), count) + surplus1
        return minimise(misses + cost0 + cost1, false_alarms, (total(mu) == 1).named("total"))

    def identity(self, penalty: Penalty) -> str:
        (limit, price), (match, cost) = penalty.textbook_primal("r"), penalty.textbook_dual(r"\pi(\psi - m)")
        functions = under(r"\ell_0,\,\ell_1,\,\rho \ge 0", limit)
        laws = under(match if penalty else r"\pi^i \in \mathbb{P}_i", r"D(\mu\|\pi^0) \le \eta")
        return (
            rf"\beta(\eta) = \max{functions}\ \min_z\ \log \ell_1(z) + \rho \log \ell_0(z) - \rho\eta{price}"
            rf"\ =\ \min{laws} D(\mu\|\pi^1){cost}"
        )

    def notation(self, on: Classes) -> list[str]:
        return [*notation(on, bool(self._plain.rivals.intervals)), r"\tilde\ell_0 = \rho\ell_0"]

    def conditions(self, solution: Any) -> list[Condition]:
        classes = [] if self.restriction else self._plain.rivals.classes
        return [
            *(Condition("membership", rf"\pi^{k} \in \mathbb{{P}}_{k}", f"moments{k}") for k, _ in classes),
            Condition("false alarms", r"D(\mu\|\pi^0) \le \eta", "false_alarm"),
            Condition("likelihood ratios", r"\mu = \ell_1 \pi^1, \text{ and } \mu = \ell_0 \pi^0 \text{ if } \rho > 0"),
            Condition("slackness", r"\rho\,(\eta - D(\mu\|\pi^0)) = 0"),
        ]

    def interpret(self, found: dict[str, Any]) -> dict[str, Any]:
        return found | {"least_favourable": found["witnesses"]}

    def explain(self, status: str, value: float) -> str:
        if status == "infinite":
            return (
                "Every point that class 1 allows is on H1's side of the hyperplane, so the exponent is infinite. "
                "For a finite value, raise eta."
            )
        if value <= 0:
            return (
                "Some member of class 1 is within eta of class 0, so no test can detect them all. "
                "Lower eta, or state more moments."
            )
        paid = ", once the restricted class's witness has paid for missing its moments" if self.restriction else ""
        witnesses = f"The witnesses are the least-favourable pair{paid}."
        if self.in_sample:
            return witnesses
        bounds = error_bounds(self.eta or 0.0, value)
        return f"For every member of the classes, the hyperplane's test on n observations has {bounds}. {witnesses}"

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        return self._plain.worst_rates(hyperplane)
