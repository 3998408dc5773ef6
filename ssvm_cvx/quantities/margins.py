"""What the hard and the soft margin have in common."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from ..errors import InputError
from ..forms.expressions import Expression, constant
from ..forms.reading import evaluated
from ..hypotheses.base import Labelled, Role
from ..methods.gram_margins import GramMargin, rows_for
from ..model.kernel import KernelSpan, is_kernel_sum
from ..model.labelled import Classes
from ..model.sides import Side
from ..numerics.floats import Array, norm
from ..programs.method import Method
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

    C = math.inf

    def _choose_method(self, features: Any, table: Any, by_rows: bool) -> None:
        """`table` is X itself, in which a faulty row is then counted. `by_rows` asks for dense feature rows."""
        features, sides = rows_for(self.classes, features, table, by_rows or bool(self.restriction))
        if isinstance(sides, list):
            self.method = self._on_rows(features, sides)
        else:
            self.method = GramMargin(type(self), self.classes, features, sides, self.C)

    @abstractmethod
    def _on_rows(self, features: Any, sides: list[Side]) -> Method: ...

    def with_a_norm(self) -> Self:
        return self.rebuilt(by_rows=True) if isinstance(self.method, GramMargin) else self

    def for_cvxpy(self) -> Self:
        return self.with_a_norm() if isinstance(self.features, KernelSpan) else self

    def second_way(self) -> Self | None:
        try:
            return self.with_a_norm() if isinstance(self.method, GramMargin) else None
        except InputError:  # the rows would be too large
            return None

    @staticmethod
    def length(hyperplane: Hyperplane) -> float:
        """The norm of its function."""
        features, coef = hyperplane.features, hyperplane.coef
        if not is_kernel_sum(features):
            return norm(coef)
        return np.sqrt(abs(coef @ features.sums(features.landmarks, coef)[0]))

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
