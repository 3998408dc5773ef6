"""The mismatched total variation of Prop. 3.4, which gives D^MM ≥ 2·value².

The span of f is taken over the points at which either hypothesis has mass.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..forms.atoms import half, norm, stacked, total
from ..forms.expressions import Constraint, Expression, variable
from ..forms.form import Form, maximise, minimise
from ..forms.terms import Penalty
from ..hypotheses.base import Rivalry
from ..methods.two_laws import Fit
from ..methods.variation import Spans
from ..programs.population import VariationObjective
from ..programs.program import Program
from ..results.hyperplane import Hyperplane
from ..results.solution import Condition, Solution
from .divergence import Divergence
from .linear_class import ROWS, Given, LinearTest, coefficients, under


def mismatched_variation(mu: Given, pi: Given, features: Any) -> Program:
    """max μ(f) − π(f), over f = r·ψ of span at most 1. With `indicators` it is the total variation.

    The hyperplane is f*, with its threshold midway between the two means. The witnesses are the
    negative and the positive part of σ, each scaled to a pmf.
    """
    return Program(Variation(pi, mu, features))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VariationSolution(Solution):
    @property
    def pinsker_bound(self) -> float:
        """A proven lower bound on D^MM(μ‖π), and so on D(μ‖π)."""
        return 2 * max(self.lower, 0.0) ** 2


def _span(on: Rivalry, r: Expression) -> list[Constraint]:
    f, low = stacked(r"\Psi", on.h0.psi, on.h1.psi) @ r, variable("low", "m")
    return [(f >= low).named("floor", "neg(sigma)"), (f <= low + 1).named("ceiling", "pos(sigma)")]


class Variation(LinearTest):
    name = program = "mismatched_variation"
    title, symbol = "The mismatched variation", "mismatched variation"
    roles = Divergence.roles
    witnesses = (r"\sigma_-", "σ's negative part"), (r"\sigma_+", "σ's positive part")
    tilted, parameters, plain_method = (None, None), (), Spans
    population, solution_type = VariationObjective, VariationSolution
    limits_in_words = " and keep the function's span at most 1"

    @staticmethod
    def primal(on: Rivalry) -> Form:
        r, pi, mu = coefficients(on), on.h0, on.h1
        form = maximise(mu.least_mean(mu.psi @ r) - pi.mean(pi.psi @ r) - on.penalty(r), *_span(on, r))
        return form.recovering(lambda multipliers: {"sigma": multipliers["ceiling"] - multipliers["floor"]})

    @staticmethod
    def dual(on: Rivalry) -> Form:
        sigma, (difference, cost) = variable("sigma", r"\sigma", on.h0.size + on.h1.size), on.penalty.conjugate()
        moments = stacked(r"\Psi", on.h0.psi, on.h1.psi).T @ sigma + difference == on.h1.moments - on.h0.moments
        return minimise(
            half(norm(sigma, 1)) + cost,
            moments.named("moments", "r", -1),
            (total(sigma) == 0).named("total", "low + 1/2"),
        )

    def identity(self, penalty: Penalty) -> str:
        (limit, price), (match, cost) = (
            penalty.textbook_primal("r"),
            penalty.textbook_dual(r"(\mu - \pi - \sigma)(\psi)"),
        )
        functions, signed = (
            under(r"f = r\cdot\psi,\ \max f - \min f \le 1", limit),
            self.ranging(r"\sigma(1) = 0", match),
        )
        return rf"\max{functions} \mu(f) - \pi(f){price}\ =\ \min{signed} \tfrac12\|\sigma\|_1{cost}"

    def notation(self, on: Rivalry) -> list[str]:
        return [ROWS, r"\Psi \text{ has both}", *on.h0.notation, *on.h1.notation]

    def own_limits(self, r: Expression) -> list[Constraint]:
        return _span(self.setting(), r)

    def conditions(self, solution: Any) -> list[Condition]:
        return [
            self.matching(r"\sigma", r"(\mu - \pi)"),
            Condition("total", r"\sigma(1) = 0", "total"),
            Condition("slackness", r"\sigma_+ \text{ lies on } \max f,\ \sigma_- \text{ on } \min f"),
        ]

    def in_argument_order(self, sides: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(sides[::-1])

    def hyperplane(self, fit: Fit) -> Hyperplane:
        return fit.plane(fit.g, (fit.edge(0) + fit.edge(1)) / 2)

    def explain(self, status: str, value: float) -> str:
        return f"By the generalised Pinsker inequality, D^MM(mu || pi) is at least {2 * max(value, 0.0) ** 2:.6g}."

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        if not isinstance(self.method, Spans):
            return self.best_multiple(hyperplane), None
        pi, mu = self.method.project(hyperplane)
        span = np.ptp(np.concatenate([pi.rows, mu.rows])) or math.inf
        return float(mu.weights @ mu.rows[:, 0] - pi.weights @ pi.rows[:, 0]) / span, None
