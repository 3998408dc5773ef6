"""One form of a program: an objective and its constraints."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from ..numerics.floats import Array
from .expressions import Cones, Constraint, Expression, Node, Variable

if TYPE_CHECKING:
    import cvxpy as cp

Points = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Form:
    sense: str  # "maximise" or "minimise"
    objective: Expression
    stated: tuple[Constraint, ...]
    recover: Callable[[Points], Points] | None = None  # the other form's variables that are no single multiplier

    @cached_property
    def _nodes(self) -> list[Node]:
        return list(dict.fromkeys(node for root in (*self.stated, self.objective) for node in root.walk()))

    @property
    def variables(self) -> list[Variable]:
        return [node for node in self._nodes if isinstance(node, Variable)]

    @property
    def constraints(self) -> list[Constraint]:
        return [node for node in self._nodes if isinstance(node, Constraint)]

    @property
    def cones(self) -> Cones:
        return Cones.of(self._nodes)

    def recovering(self, recover: Callable[[Points], Points]) -> Form:
        """`recover` is given the multipliers, by label."""
        return replace(self, recover=recover)

    def problem(self) -> cp.Problem:
        import cvxpy as cp

        objective = (cp.Maximize if self.sense == "maximise" else cp.Minimize)(self.objective.built)
        return cp.Problem(objective, [constraint.built.set_label(constraint.label) for constraint in self.constraints])

    def other_point(self, multipliers: Mapping[str, Array]) -> Points:
        """The other form's optimum, which the KKT conditions give from this one's multipliers."""
        found = {c.partner: c.sign * multipliers[c.label] for c in self.constraints if c.partner.isidentifier()}
        return found | (self.recover(dict(multipliers)) if self.recover else {})


def maximise(objective: Expression, *constraints: Constraint) -> Form:
    return Form("maximise", objective, constraints)


def minimise(objective: Expression, *constraints: Constraint) -> Form:
    return Form("minimise", objective, constraints)
