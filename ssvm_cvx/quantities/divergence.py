"""The mismatched divergence (eq. 11)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..forms.form import Form, maximise, minimise
from ..forms.terms import Penalty
from ..hypotheses.base import Rivalry, Role
from ..methods.tilts import Tilts, cramer_rate
from ..methods.two_laws import Fit
from ..model.distributions import Distribution
from ..model.points import join
from ..numerics.floats import norm
from ..programs.population import DivergenceObjective
from ..programs.program import Program
from ..results.hyperplane import Hyperplane
from ..results.solution import Condition
from .linear_class import Given, LinearTest, coefficients, under


def mismatched_divergence(mu: Given, pi: Given, features: Any, ridge: float = 0.0) -> Program:
    """D^MM(μ‖π) = max μ(f) − Λ_π(f) − ½·ridge·‖r‖², over f = r·ψ. For sets of laws it is the least over the members.

    The hyperplane is f*, with threshold μ(f*). The witness is the law nearest to π that has μ's moments.
    """
    return Program(Divergence(pi, mu, features, None, ridge))


class Divergence(LinearTest):
    name = program = "mismatched_divergence"
    title, symbol = "The mismatched divergence", "Dᴹᴹ(μ‖π)"
    roles = Role("pi", r"\pi", 0, "π"), Role("mu", r"\mu", 1, "μ")
    witnesses = ((r"\nu", "witness ν"),)
    tilted, balls = ("nu", None), 1
    population = DivergenceObjective

    @staticmethod
    def primal(on: Rivalry) -> Form:
        r, pi, mu = coefficients(on), on.h0, on.h1
        f = pi.values(r, "f", "f", "linear_class", "nu")
        return maximise(mu.least_mean(mu.psi @ r) - pi.log_mgf(f) - on.penalty(r))

    @staticmethod
    def dual(on: Rivalry) -> Form:
        nu, (difference, cost) = on.h0.tilt("nu", r"\nu", "total"), on.penalty.conjugate()
        return minimise(nu.divergence + cost, (nu.moments + difference == on.h1.moments).named("moments", "r", -1))

    def identity(self, penalty: Penalty) -> str:
        (limit, price), (match, cost) = penalty.textbook_primal("r"), penalty.textbook_dual(r"\mu(\psi) - \nu(\psi)")
        functions = under(r"f = r\cdot\psi", limit)
        return (
            rf"D^{{\mathrm{{MM}}}}(\mu\|\pi) = \max{functions}\ \mu(f) - \Lambda_0(f){price}"
            rf"\ =\ \min{self.ranging(match)}\ D(\nu\|\pi){cost}"
        )

    def conditions(self, solution: Any) -> list[Condition]:
        return [self.matching(r"\nu", r"\mu"), Condition("tilt", r"\nu \propto \pi e^{f}"), *self.worst_cases()]

    def in_argument_order(self, sides: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(sides[::-1])

    def hyperplane(self, fit: Fit) -> Hyperplane:
        return fit.plane(fit.g, fit.edge(1))

    def explain(self, status: str, value: float) -> str:
        if status == "infinite":
            return (
                "No law on pi's support has mu's moments, so the divergence is infinite: the hyperplane has all of pi "
                f"on one side and mu's mean on the other. {self.suggest_ridge()}"
            )
        if status == "unattained":
            return (
                "mu's moments lie on the boundary of those that pi's support allows, so the value is approached "
                "only as the coefficients grow: the hyperplane is far along that path. Set a ridge for a bounded one."
            )
        meaning = "pays least for missing mu's moments" if self.ridge or self.restriction else "matches mu's moments"
        worst = " Here pi and mu are the members in least_favourable." * self.has_sets
        return f"The witness is pi tilted by the hyperplane's function: the nearest law to pi that {meaning}.{worst}"

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The best positive multiple of the hyperplane's function."""
        if not isinstance(self.method, Tilts):
            return self.best_multiple(hyperplane), None
        pi, mu = self.method.project(hyperplane)
        scores = pi.centred(mu.weights @ mu.rows)
        return cramer_rate(scores, 1.0, self.ridge * norm(hyperplane.coef) ** 2, ties=True), None


def error_rate(test: LinearTest, hyperplane: Hyperplane, side: int, *, charged: bool = False) -> float:
    """By Cramér's theorem, the worst exponent of a test's errors on one side: a divergence to where h has mean 0.

    If it is `charged`, the test's penalty is paid at the best multiple of h.
    """
    if test.has_chains:
        return test.method.error_rate(hyperplane, side, charged)
    sign = 1.0 - 2 * side
    if isinstance(test.method, Tilts):
        ridge = test.ridge * norm(hyperplane.coef) ** 2 * charged
        return cramer_rate(test.method.project(hyperplane)[side], sign, ridge, ties=bool(side))
    points = join([test.features.layout.conform(law.support, "points") for law in test.laws])
    values, own = sign * hyperplane(points), sign * hyperplane(test.laws[side].support)
    if own.max() < 0 or (own.max() == 0 and not side):
        return math.inf
    if own.min() >= 0:
        return 0.0
    ends = [int(values.argmin()), int(values.argmax())]
    shares = np.bincount(ends, abs(values[ends[::-1]]), len(values))
    level = Distribution(points, shares / shares.sum(), on_alphabet=False)
    return (
        Program(Divergence(test.hypotheses[side], level, **test.along(hyperplane, sign, charged=charged))).solve().value
    )
