"""The cone over a convex set: λp, for λ ≥ 0 and p in the set."""

from typing import Any

from .expressions import Cones, Constraint, Expression, Variable


def multiple(member: Expression, scale: Expression) -> Expression:
    """scale · member. A variable then stands for that multiple, and its constraints are multiplied through."""
    nodes = list(dict.fromkeys(member.walk()))
    variables = [node for node in nodes if isinstance(node, Variable)]
    if not variables:
        return scale * member
    needs = [_multiplied(node, scale, variables) for node in nodes if isinstance(node, Constraint)]
    return Expression(rf"({scale.tex}{member.tex})", lambda *_: member.built, *variables).given(*needs)


def _multiplied(need: Constraint, scale: Expression, variables: list[Variable]) -> Constraint:
    def make(cp: Any, factor: Any, *_: Any) -> Any:
        sides = [_homogeneous(cp, side, factor) for side in need.built.args]
        return need.built.copy(sides)

    found = Constraint(rf"{scale.tex}\,[{need.tex}]", make, scale, *variables)
    found.cones = Cones.of(need.walk())
    return found.named(need.label, need.partner, need.sign)


def _homogeneous(cp: Any, x: Any, factor: Any) -> Any:
    """factor · x(variables/factor), for the atoms that sets are written in: all but `entr` are homogeneous."""
    if x.is_constant():
        return factor * x
    if not x.args:
        return x
    if isinstance(x, cp.entr):
        return -cp.rel_entr(_homogeneous(cp, x.args[0], factor), factor)
    is_product = isinstance(x, cp.atoms.affine.binary_operators.BinaryOperator)
    return x.copy([part if is_product and part.is_constant() else _homogeneous(cp, part, factor) for part in x.args])
