"""What the hard and the soft margin have in common."""

from __future__ import annotations

import math
from typing import Any

from ..forms.expressions import Expression, constant
from ..forms.reading import evaluated
from ..hypotheses.base import Labelled, Role
from ..model.labelled import Classes
from ..numerics.floats import Array
from ..programs.quantity import Quantity
from ..results.hyperplane import Hyperplane
from ..results.solution import MarginSolution

AUDIT_SLACK = 1e-7  # of the largest coefficient: how far an audited plane may break a restriction


def signed(on: Labelled, scores: Expression) -> Expression:
    return constant("y", on.y) * scores


class Margin(Quantity):
    """Side 0 has the smaller label, y = −1."""

    roles = Role("b", "b", 0, "first class"), Role("a", "a", 1, "second class")
    witnesses = ()  # they are named by the labels
    solution_type = MarginSolution
    absolute_tolerance = 0.0  # a margin has units, so no fixed amount is negligible

    classes: Classes

    @property
    def labels(self) -> Array:
        return self.classes.labels

    def interpret(self, found: dict[str, Any]) -> dict[str, Any]:
        return found | {"least_favourable": self.laws}

    def margins_of(self, hyperplane: Hyperplane) -> list[Array]:
        return [label * hyperplane(law.points) for label, law in zip((-1.0, 1.0), self.laws, strict=True)]

    def charge(self, coef: Array) -> float:
        """The penalty at these coefficients, which is infinite if they break a constraint."""
        value, violation = evaluated(self.restriction, coef) if self.restriction else (0.0, 0.0)
        return value if violation <= AUDIT_SLACK * abs(coef).max() else math.inf

    def explain_overlap(self) -> str:
        if self.restriction:
            return "No hyperplane that meets the restriction separates the classes: loosen it, or use a finite C."
        return (
            "No hyperplane separates the classes: the two witnesses have the same mean, a point in both hulls. "
            "Use soft_margin with a finite C, or richer features."
        )
