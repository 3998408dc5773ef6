"""The support vector classifier, with a free intercept."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from ..forms.atoms import dot, half_square, scaled, total
from ..forms.expressions import constant, variable
from ..forms.form import Form, maximise, minimise
from ..forms.terms import Penalty
from ..hypotheses.base import Labelled
from ..methods.restricted import RestrictedHinges
from ..methods.soft_margin import Hinges
from ..model.checks import scalar
from ..model.features import for_margins
from ..model.labelled import Classes, split_classes
from ..model.sides import Side
from ..programs.method import Method
from ..programs.program import Program
from ..programs.quantity import UNRESTRICTED
from ..results.hyperplane import Hyperplane
from ..results.solution import Condition
from .linear_class import under
from .margins import Margin, signed


def soft_margin(X: Any, y: Any, C: float = 1.0, features: Any = None, weights: Any = None) -> Program:
    """min ½‖w‖² + C Σ weightᵢ · max(0, 1 − yᵢ(w·ψᵢ + b)), as in LIBSVM. C = inf allows no slack.

    Where a range of intercepts is optimal, the hyperplane takes its midpoint.
    """
    return Program(SoftMargin(split_classes(X, y, weights), for_margins(features, X), C, table=X))


class SoftMargin(Margin):
    name = program = "soft_margin"
    title, symbol = "The support vector classifier", "objective"
    parameters = ("C",)

    def __init__(
        self,
        classes: Classes,
        features: Any,
        C: float,
        restriction: Penalty = UNRESTRICTED,
        table: Any = None,
        by_rows: bool = False,
    ) -> None:
        self.classes, self.C, self.restriction = classes, scalar(C, "C", positive=True, infinite=True), restriction
        self._choose_method(features, table, by_rows)

    def _on_rows(self, features: Any, sides: list[Side]) -> Method:
        plain = Hinges(type(self), self.classes, features, sides, self.C)
        return RestrictedHinges(plain, self.restriction) if self.restriction else plain

    def rebuilt(self, **changes: Any) -> Self:
        same: dict[str, Any] = {"C": self.C, "restriction": self.restriction}
        return type(self)(self.classes, self.features, **same | changes)

    @staticmethod
    def primal(on: Labelled) -> Form:
        w, b, xi = variable("w", "w", on.width), variable("b", "b"), variable("xi", r"\xi", len(on.y), nonneg=True)
        loss, least = (0.0, 1.0) if on.caps is None else (dot(constant("C", on.caps), xi), 1 - xi)
        margins = (signed(on, on.psi() @ w + b) >= least).named("margins", "alpha")
        return minimise(half_square(scaled(on.units, w)) + loss + on.penalty(w), margins)

    @staticmethod
    def dual(on: Labelled) -> Form:
        alpha, w = variable("alpha", r"\alpha", len(on.y), nonneg=True), variable("w", "w", on.width)
        pull, cost = on.penalty.conjugate()
        return maximise(
            total(alpha) - half_square(w) - cost,
            (on.psi().T @ signed(on, alpha) == scaled(on.units, w) + pull).named("normal", "w"),
            (dot(constant("y", on.y), alpha) == 0).named("balance", "b"),
            *([] if on.caps is None else [(alpha <= constant("C", on.caps)).named("box", "xi")]),
        )

    def identity(self, penalty: Penalty) -> str:
        (limit, price), (match, cost) = penalty.textbook_primal("w", "+"), penalty.textbook_dual("d", "-")
        if self.C < math.inf:
            planes, loss, box = r"w,\,b", r" + \sum_i C_i\,(1 - y_i(w\cdot\psi_i + b))_+", r" \le C_i"
        else:
            planes, loss, box = r"y_i(w\cdot\psi_i + b) \ge 1", "", ""
        weights = under(rf"0 \le \alpha_i{box},\ y\cdot\alpha = 0", match * bool(penalty))
        return (
            rf"\min{under(planes, limit)}\ \tfrac12\|w\|^2{loss}{price}\ =\ \max{weights}\ \sum_i \alpha_i"
            rf" - \tfrac12\Big\|\sum_i \alpha_i y_i \psi_i{' - d' * bool(penalty)}\Big\|^2{cost}"
        )

    def notation(self, on: Labelled) -> list[str]:
        prices = [r"C_i \text{ is } C \text{ times the weight of row } i"] * (self.C < math.inf)
        return [r"\Psi \text{ has one row } \psi_i \text{ for each point, and } y_i = \pm 1", *prices]

    def conditions(self, solution: Any) -> list[Condition]:
        normal = r" \in w + \partial h(w)" if self.restriction else " = w"
        return [
            Condition("normal", rf"\textstyle\sum_i \alpha_i y_i \psi_i{normal}", "normal"),
            Condition("balance", r"\textstyle\sum_i \alpha_i y_i = 0", "balance"),
            Condition("slackness", r"\alpha_i\,(y_i h(x_i) - 1 + \xi_i) = 0"),
            Condition("slackness", r"\xi_i = 0 \text{ if } \alpha_i < C_i"),
        ]

    def explain(self, status: str, value: float) -> str:
        if status == "inseparable":
            return self.explain_overlap()
        if value >= (1 - 1e-9) * 2 * self.C * min(weights.sum() for weights in self.classes.weights):
            return "No direction does noticeably better than a constant h: raise C, or add features."
        return f"{self.labels.tolist()[1]!r} is on the positive side, and the margin's edges are at h = -1 and h = 1."

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The objective at (w, b). With C = inf, (w, b) is first scaled to be just feasible."""
        margins, w, length = self.margins_of(hyperplane), hyperplane.coef, self.length(hyperplane)
        if self.C == math.inf:
            least = min(part.min() for part in margins)
            return (length / least) ** 2 / 2 + self.charge(w / least) if least > 0 else math.inf, None
        losses = (
            weights @ np.maximum(1 - part, 0.0) for weights, part in zip(self.classes.weights, margins, strict=True)
        )
        return length**2 / 2 + self.C * sum(losses) + self.charge(w), None
