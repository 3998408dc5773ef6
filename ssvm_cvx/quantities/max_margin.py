"""The optimal separating hyperplane. The notes ask for ‖β‖ = 1, which is not convex; on separable data ≤ 1 agrees."""

from __future__ import annotations

import math
from typing import Any, Self

from ..forms.atoms import half, norm, scaled, total
from ..forms.expressions import Constraint, Expression, operand, variable
from ..forms.form import Form, maximise, minimise
from ..forms.terms import Penalty
from ..hypotheses.base import Labelled
from ..methods.max_margin import Hulls
from ..methods.restricted import RestrictedHulls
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


def max_margin(X: Any, y: Any, features: Any = None) -> Program:
    """The largest M such that every row is at least M from a hyperplane, on its label's side.

    The hyperplane has a unit normal. The witnesses, one for each label in order, have the hulls'
    nearest points as their means, and `alpha` holds their weights in the order of X.
    """
    return Program(MaxMargin(split_classes(X, y), for_margins(features, X), table=X))


class MaxMargin(Margin):
    name = program = "max_margin"
    title, symbol = "The largest margin", "M"
    limits_in_words = " and have a length of at most 1"

    def __init__(
        self,
        classes: Classes,
        features: Any,
        restriction: Penalty = UNRESTRICTED,
        table: Any = None,
        by_rows: bool = False,
    ) -> None:
        self.classes, self.restriction = classes, restriction
        self._choose_method(features, table, by_rows)

    def _on_rows(self, features: Any, sides: list[Side]) -> Method:
        plain = Hulls(type(self), self.classes, features, sides)
        return RestrictedHulls(plain, self.restriction) if self.restriction else plain

    def rebuilt(self, **changes: Any) -> Self:
        return type(self)(self.classes, self.features, **changes)

    @staticmethod
    def primal(on: Labelled) -> Form:
        beta, beta0, margin = variable("beta", r"\beta", on.width), variable("beta0", r"\beta_0"), variable("M", "M")
        form = maximise(
            margin - on.penalty(beta),
            (signed(on, on.psi() @ beta + beta0) >= margin).named("margins", "(a, b) / 2"),
            (norm(scaled(on.units, beta)) <= 1).named("unit_norm", "norm(between) / 2"),
        )
        return form.recovering(lambda found: {"a": 2 * found["margins"][on.y > 0], "b": 2 * found["margins"][on.y < 0]})

    @staticmethod
    def dual(on: Labelled) -> Form:
        a, b = (variable(name, name, int((sign * on.y > 0).sum()), nonneg=True) for name, sign in (("a", 1), ("b", -1)))
        between, (pull, cost) = variable("between", r"\delta", on.width), on.penalty.conjugate()
        difference = on.psi(r"\Psi_+", on.y > 0).T @ a - on.psi(r"\Psi_-", on.y < 0).T @ b
        form = minimise(
            half(norm(between)) + cost,
            (difference == scaled(on.units, between) + (operand(2) * pull if on.penalty else 0)).named(
                "hulls", "beta / 2"
            ),
            (total(a) == 1).named("total_a", "(M - beta0) / 2"),
            (total(b) == 1).named("total_b", "(M + beta0) / 2"),
        )
        return form.recovering(lambda found: {"beta": 2 * found["hulls"]})

    def identity(self, penalty: Penalty) -> str:
        (limit, price), (match, cost) = penalty.textbook_primal(r"\beta"), penalty.textbook_dual("d")
        planes, laws = under(r"\|\beta\| \le 1,\ \beta_0", limit), under(r"\text{pmfs } a,\,b", match * bool(penalty))
        return (
            rf"M = \max{planes}\ \min_i\ y_i(\beta\cdot\psi_i + \beta_0){price}"
            rf"\ =\ \min{laws}\ \tfrac12\|a(\psi) - b(\psi){' - 2d' * bool(penalty)}\|{cost}"
        )

    def notation(self, on: Labelled) -> list[str]:
        return [r"\Psi_\pm \text{ has one row } \psi_i \text{ for each point with } y_i = \pm 1"]

    def own_limits(self, r: Expression) -> list[Constraint]:
        return [(norm(r) <= 1).named("unit_norm")]

    def conditions(self, solution: Any) -> list[Condition]:
        nearest = r"a(\psi) - b(\psi)" + (
            r" \in \|\delta\|\beta + 2\,\partial h(\beta)" if self.restriction else r" = 2M\beta"
        )
        return [
            Condition("nearest points", nearest, "hulls"),
            Condition("slackness", r"\alpha_i\,(y_i h(x_i) - M) = 0"),
        ]

    def explain(self, status: str, value: float) -> str:
        if status == "inseparable":
            if any(not term.is_constraint for term in self.restriction):
                return "No hyperplane separates the classes by more than its penalty: lower it, or use soft_margin."
            return self.explain_overlap()
        return f"The hyperplane lies midway between the hulls, with {self.labels.tolist()[1]!r} on its positive side."

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The least signed distance, which is negative if a row is on the wrong side."""
        length = self.length(hyperplane) or math.inf
        length = max(length, 1.0) if self.restriction else length  # a restriction may want a shorter normal
        return min(margins.min() for margins in self.margins_of(hyperplane)) / length - self.charge(
            hyperplane.coef / length
        ), None
