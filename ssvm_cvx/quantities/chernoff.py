"""Chernoff information: the best exponent that both kinds of error can share."""

from __future__ import annotations

import math
from typing import Any

from ..forms.expressions import variable
from ..forms.form import Form, maximise, minimise
from ..forms.terms import Penalty
from ..hypotheses.base import Rivalry
from ..methods.two_laws import Fit
from ..programs.population import ChernoffObjective
from ..programs.program import Program
from ..results.hyperplane import Hyperplane
from ..results.markup import decay
from ..results.solution import Condition, ExponentSolution
from .divergence import error_rate
from .exponent import ROLES, TILTS
from .linear_class import Given, LinearTest, coefficients, tilt_condition, under

TIE_BREAK = 1e-9  # of the value: a tie goes to H₀, so H₁'s lowest points must be strictly above the threshold


def chernoff_information(pi0: Given, pi1: Given, features: Any, ridge: float = 0.0) -> Program:
    """max −sΛ₀(g/s) − (1−s)Λ₁(−g/(1−s)) − ½·ridge·‖r‖², over g = r·ψ and 0 ≤ s ≤ 1.

    Both errors of the hyperplane's test are below e^(−n·lower), for every member of a set. With no ridge this is the
    point where β(η) = η, and `rho` = s/(1−s) is minus the slope there.
    """
    return Program(Chernoff(pi0, pi1, features, None, ridge))


class Chernoff(LinearTest):
    name = program = "chernoff_information"
    title = symbol = "Chernoff information"
    roles, witnesses, balls = ROLES, TILTS, 2
    weight = "s"
    population, solution_type = ChernoffObjective, ExponentSolution

    @staticmethod
    def primal(on: Rivalry) -> Form:
        r, s = coefficients(on), variable("s", "s")
        g0, g1 = on.h0.values(r, "g0", "g_0", "under_h0", "nu0"), on.h1.values(r, "g1", "g_1", "under_h1", "nu1")
        return maximise(-on.h0.log_mgf(g0, s) - on.h1.log_mgf(-g1, 1 - s) - on.penalty(r))

    @staticmethod
    def dual(on: Rivalry) -> Form:
        nu0, nu1 = on.h0.tilt("nu0", r"\nu_0", "total0"), on.h1.tilt("nu1", r"\nu_1", "total1")
        radius, (difference, cost) = variable("radius", "R"), on.penalty.conjugate()
        return minimise(
            radius + cost,
            (nu0.divergence <= radius).named("ball0", "s"),
            (nu1.divergence <= radius).named("ball1", "1 - s"),
            (nu1.moments == nu0.moments + difference).named("moments", "r"),
        )

    def identity(self, penalty: Penalty) -> str:
        limit, price = penalty.textbook_primal("r")
        match, cost = penalty.textbook_dual(r"\nu_1(\psi) - \nu_0(\psi)")
        functions = under(r"g = r\cdot\psi,\ 0 \le s \le 1", limit)
        return (
            rf"\max{functions} -s\Lambda_0(\tfrac{{g}}{{s}}) - (1-s)\Lambda_1(\tfrac{{-g}}{{1-s}}){price}"
            rf"\ =\ \min{self.ranging(match)}\ \max_i\ D(\nu_i\|\pi^i){cost}"
        )

    def conditions(self, solution: Any) -> list[Condition]:
        return [
            self.matching(r"\nu_0", r"\nu_1"),
            tilt_condition(r"\nu_0", r"\pi^0", "", "/s", float(solution.rho > 0)),
            tilt_condition(r"\nu_1", r"\pi^1", "-", "/(1-s)", float(solution.rho < math.inf)),
            Condition("slackness", r"D(\nu_0\|\pi^0) = D(\nu_1\|\pi^1) \text{ if } 0 < s < 1"),
            *self.worst_cases(),
        ]

    def hyperplane(self, fit: Fit) -> Hyperplane:
        """Chernoff's bounds give the exponents (level − low)/s and (high − level)/(1 − s): make them equal."""
        s, low, high = fit.rhos[0], fit.edge(0), fit.edge(1)
        level = low + (s - TIE_BREAK * (s == 1)) * (high - low)
        return fit.plane(fit.g / (s or 1.0), level / (s or 1.0))

    def interpret(self, found: Fit) -> dict[str, Any]:
        s, rest = found.rhos if any(found.rhos) else (1.0, 1.0)
        return super().interpret(found) | {"rho": s / rest if rest else math.inf}

    def explain(self, status: str, value: float) -> str:
        if status == "infinite":
            return (
                "The hyperplane separates the two supports, so the exponent is infinite: "
                f"this is the classical SVM's case (see max_margin). {self.suggest_ridge()}"
            )
        limit = " The value is approached only as the coefficients grow: set a ridge for bounded ones."
        meaning = (
            "The witnesses are the two tilted laws that meet on the hyperplane."
            if self.in_sample or value <= 0
            else f"On n observations both errors of the hyperplane's test are below {decay(value)}{self.scope}."
        )
        return meaning + limit * (status == "unattained")

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The smaller of the test's two true exponents, and no more than its function is worth after a penalty."""
        rates = [error_rate(self, hyperplane, side) for side in (0, 1)]
        return min(rates + ([self.best_multiple(hyperplane)] if self.ridge or self.restriction else [])), None
