"""The best miss exponent for a false-alarm exponent η (eq. 15, with its sign corrected).

The paper's f is g/ρ. In (f, ρ) the objective is not concave; in (g, ρ) it is.
"""

from __future__ import annotations

import math
from typing import Any

from ..forms.expressions import variable
from ..forms.form import Form, maximise, minimise
from ..forms.terms import Penalty
from ..hypotheses.base import Rivalry, Role
from ..methods.two_laws import Fit
from ..model.checks import scalar
from ..programs.population import ExponentObjective
from ..programs.program import Program
from ..results.hyperplane import Hyperplane
from ..results.markup import error_bounds
from ..results.solution import Condition, ExponentSolution
from .divergence import error_rate
from .linear_class import Given, LinearTest, coefficients, tilt_condition, under

ROLES = Role("pi0", r"\pi^0", 0, "π⁰"), Role("pi1", r"\pi^1", 1, "π¹")
TILTS = (r"\nu_0", "witness ν₀"), (r"\nu_1", "witness ν₁")


def error_exponent(pi0: Given, pi1: Given, features: Any, eta: float, ridge: float = 0.0) -> Program:
    """β(η) = max −Λ₁(−g) − ρΛ₀(g/ρ) − ρη − ½·ridge·‖r‖², over g = r·ψ and ρ ≥ 0.

    For every n the hyperplane's test has false alarms below e^(−nη), and misses below e^(−n·lower). For sets of laws
    that holds for every member. The witnesses are the two tilted laws that meet on the hyperplane.
    """
    return Program(Exponent(pi0, pi1, features, scalar(eta, "eta"), ridge))


class Exponent(LinearTest):
    name = program = "error_exponent"
    title, symbol = "The best miss exponent", "β"
    roles, witnesses, balls = ROLES, TILTS, 2
    weight, parameters = "rho", ("eta", "ridge")
    population, solution_type = ExponentObjective, ExponentSolution

    @staticmethod
    def primal(on: Rivalry) -> Form:
        r, rho = coefficients(on), variable("rho", r"\rho", nonneg=True)
        g0, g1 = on.h0.values(r, "g0", "g_0", "under_h0", "nu0"), on.h1.values(r, "g1", "g_1", "under_h1", "nu1")
        # As η falls to 0, ρ grows and ρΛ₀(g/ρ) becomes a mean.
        false_alarms = on.h0.mean(g0) if on.eta is None else on.h0.log_mgf(g0, rho, "level") + rho * on.eta
        return maximise(-on.h1.log_mgf(-g1) - false_alarms - on.penalty(r))

    @staticmethod
    def dual(on: Rivalry) -> Form:
        nu0, nu1 = on.h0.tilt("nu0", r"\nu_0", "total0"), on.h1.tilt("nu1", r"\nu_1", "total1")
        difference, cost = on.penalty.conjugate()
        moments = (nu1.moments == (on.h0 if on.eta is None else nu0).moments + difference).named("moments", "r")
        false_alarms = [] if on.eta is None else [(nu0.divergence <= on.eta).named("false_alarm", "rho")]
        return minimise(nu1.divergence + cost, *false_alarms, moments)

    def identity(self, penalty: Penalty) -> str:
        limit, price = penalty.textbook_primal("r")
        match, cost = penalty.textbook_dual(r"\nu_1(\psi) - \nu_0(\psi)")
        functions, laws = under(r"g = r\cdot\psi,\ \rho \ge 0", limit), self.ranging(r"D(\nu_0\|\pi^0) \le \eta", match)
        return (
            rf"\beta(\eta) = \max{functions} -\Lambda_1(-g) - \rho\Lambda_0(g/\rho) - \rho\eta{price}"
            rf"\ =\ \min{laws} D(\nu_1\|\pi^1){cost}"
        )

    def notation(self, on: Rivalry) -> list[str]:
        return [*super().notation(on), r"c_0 = \rho\Lambda_0(g/\rho) \text{ at the optimum}"]

    def conditions(self, solution: Any) -> list[Condition]:
        return [
            self.matching(r"\nu_0", r"\nu_1"),
            Condition("false alarms", r"D(\nu_0\|\pi^0) \le \eta", "false_alarm"),
            tilt_condition(r"\nu_0", r"\pi^0", "", r"/\rho", solution.rho),
            tilt_condition(r"\nu_1", r"\pi^1", "-", "", 1.0),
            Condition("slackness", r"\rho\,(\eta - D(\nu_0\|\pi^0)) = 0"),
            *self.worst_cases(),
        ]

    def hyperplane(self, fit: Fit) -> Hyperplane:
        """The paper's f = g/ρ, with the threshold at which Chernoff's bound on false alarms is e^(−nη)."""
        if 0 < (rho := fit.rhos[0]) < math.inf:
            return fit.plane(fit.g / rho, fit.edge(0) / rho + (self.eta or 0.0))
        return fit.plane(fit.g, fit.edge(0))

    def interpret(self, found: Fit) -> dict[str, Any]:
        return super().interpret(found) | {"rho": math.inf if found.rhos == (0, 0) else found.rho}

    def explain(self, status: str, value: float) -> str:
        if status == "infinite":
            mend = self.suggest_ridge() if self.method.is_separable else "For a finite value, raise eta or set a ridge."
            return (
                "The exponent is infinite at this eta: all of pi1 lies on H1's side of the hyperplane, "
                f"as with a classical SVM (see max_margin). {mend}"
            )
        if value <= 0:
            return (
                "eta is at least D^MM(pi1 || pi0), so no test in this class can keep false alarms that rare and still "
                "detect H1. Lower eta, or add features."
            )
        if status == "unattained":
            return (
                "The two laws can agree in their moments only on part of their supports, so the value is approached "
                "only as the coefficients grow: the hyperplane is far along that path. Set a ridge for a bounded one."
            )
        if self.in_sample:
            return "The witnesses are the two tilted laws that meet on the hyperplane."
        return f"On n observations the hyperplane's test has {error_bounds(self.eta or 0.0, value)}{self.scope}."

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The true exponents of the test. A penalty is charged at the best ρ for that test."""
        return error_rate(self, hyperplane, 1, charged=True), error_rate(self, hyperplane, 0)
