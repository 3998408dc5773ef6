"""From a user's CVXPY constraints and expressions to terms.

Signs, equalities, norms and squares of affine expressions are recognised, so that their duals have closed forms and the
exact checker can prove them. All else is kept in conic form. Only numbers are kept, never the user's function.
"""

from __future__ import annotations

import math
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, SolveError
from ..numerics.floats import Array
from .conic import Cone, ConicTerm
from .expressions import constant
from .form import Form, Points, minimise
from .terms import Affine, Ball, Measured, Nonnegative, Norm, Penalty, Square, Term, Zero

# CVXPY numbers its variables, and tracks DPP, in global state.
BUILDING = threading.RLock()
SEARCHES = ("CLARABEL", {"tol_feas": 1e-11}), ("CLARABEL", {"tol_feas": 1e-8}), ("SCS", {"eps": 1e-9})
Cvx = Any  # one of CVXPY's expressions or constraints


class _Norm(NamedTuple):
    """‖Lr + a‖ or, if there is a divisor, ‖Lr + a‖²/divisor."""

    matrix: Any
    offset: Array
    order: float
    divisor: float | None


def constraint_terms(function: Callable[[Cvx], Any], name: str, width: int, caller: str) -> list[Term]:
    import cvxpy as cp

    with BUILDING:
        r = cp.Variable(width, name=name)
        given = _called(function, r, caller, f"lambda {name}: [{name} >= 0]")
        constraints = list(given) if isinstance(given, Sequence | Iterator) and not isinstance(given, str) else [given]
        for index, constraint in enumerate(constraints):
            if not isinstance(constraint, cp.Constraint):
                raise InputError(
                    f"{caller}'s function returned {type(constraint).__name__} as item {index}: "
                    f"return a list of CVXPY constraints on {name}, such as [{name} >= 0]."
                )
            _check(constraint, f"constraint {index} of {caller}", "convex <= concave, or affine == affine")
        known = [_constraint(constraint, r) for constraint in constraints]
        rest = [constraint for constraint, terms in zip(constraints, known, strict=True) if terms is None]
        return [term for terms in known for term in terms or ()] + ([_conic(r, 0.0, rest)] if rest else [])


def penalty_terms(function: Callable[[Cvx], Any], width: int) -> list[Term]:
    import cvxpy as cp

    with BUILDING:
        r = cp.Variable(width, name="r")
        given = _called(function, r, "with_penalty", "lambda r: 0.1 * cp.norm1(r)")
        if not isinstance(given, cp.Expression) or given.size != 1:
            found = f"{given.size} values" if isinstance(given, cp.Expression) else type(given).__name__
            raise InputError(
                f"with_penalty's function returned {found}: return one convex CVXPY expression in r, "
                "such as 0.1 * cp.norm1(r). For constraints, use subject_to."
            )
        _check(cp.Minimize(given), "the penalty", "it is charged against the objective, so it must be convex")
        parts = [(factor, part, _penalty(factor, part, r)) for factor, part in _summands(given) if factor]
        rest = [factor * part for factor, part, term in parts if term is None]
        return [term for *_, term in parts if term] + ([_conic(r, sum(rest), [])] if rest else [])


def _called(function: Any, r: Cvx, caller: str, example: str) -> Any:
    if not callable(function):
        raise InputError(f"{caller} needs a function, not {type(function).__name__}: for example, {example}.")
    try:
        return function(r)
    except Exception as error:  # CVXPY raises plain Exceptions too
        raise InputError(
            f"{caller}'s function failed on {r.name()}, a CVXPY variable with {r.size} entries: "
            f"{str(error).strip().rstrip('.')}."
        ) from error


def _check(given: Cvx, what: str, rule: str) -> None:
    if not given.is_dcp():
        raise InputError(f"{what} is not DCP, so CVXPY cannot see that it is convex ({rule}): {str(given)[:200]}")
    if any(variable.attributes["boolean"] or variable.attributes["integer"] for variable in given.variables()):
        raise InputError(f"{what} has an integer variable, so it is not convex: use continuous variables.")
    for leaf in (*given.parameters(), *given.constants()):
        if leaf.value is None:
            raise InputError(f"{what} has the parameter {leaf.name()}, which has no value: set its value first.")
        if not np.isfinite(leaf.value.data if hasattr(leaf.value, "nnz") else leaf.value).all():
            raise InputError(f"{what} holds a NaN or an infinity: use finite numbers, and leave out open bounds.")


def _affine(expression: Cvx, r: Cvx) -> tuple[Any, Array] | None:
    """L and a, if the expression is affine in r alone. The identity is None."""
    import cvxpy as cp
    from scipy.sparse import csr_array, eye_array

    if not expression.is_affine() or any(variable is not r for variable in expression.variables()):
        return None
    if expression is r:
        return None, np.zeros(r.size)
    r.value = np.zeros(r.size)
    flat = cp.vec(expression, "F")
    slope = flat.grad.get(r, np.zeros((r.size, flat.size)))
    matrix = csr_array(slope if hasattr(slope, "nnz") else np.reshape(slope, (r.size, flat.size))).T.tocsr()
    is_identity = matrix.shape == (r.size, r.size) and not (matrix != eye_array(r.size)).nnz
    return (None if is_identity else matrix), np.array(flat.value, float)


def _summands(expression: Cvx, factor: float = 1.0) -> Iterator[tuple[float, Cvx]]:
    kind, args = type(expression).__name__, expression.args
    numbers = [arg for arg in args if arg.is_constant() and arg.size == 1]
    if expression.is_constant():
        yield factor, expression
    elif kind == "AddExpression":
        yield from (summand for arg in args for summand in _summands(arg, factor))
    elif kind == "NegExpression":
        yield from _summands(args[0], -factor)
    elif kind in ("multiply", "MulExpression", "DivExpression") and numbers:
        value = float(np.ravel(numbers[0].value)[0])
        other = args[1] if args[0] is numbers[0] else args[0]
        yield from _summands(other, factor / value if kind == "DivExpression" else factor * value)
    else:
        yield factor, expression


def _norm(expression: Cvx, r: Cvx) -> _Norm | None:
    kind, args, divisor = type(expression).__name__, expression.args, None
    inner = type(args[0]).__name__ if args else ""
    if expression.size != 1:
        return None
    if kind in ("norm1", "norm_inf", "abs"):
        order = 1.0 if kind == "norm1" else math.inf
    elif kind.startswith("Pnorm") and expression.p == 2:
        order = 2.0
    elif kind in ("Sum", "max") and inner == "abs":
        order, args = (1.0 if kind == "Sum" else math.inf), args[0].args
    elif kind == "quad_over_lin" and args[1].is_constant():
        order, divisor = 2.0, float(args[1].value)
    elif kind == "Sum" and inner.startswith("Power") and args[0].p.value == 2:
        order, divisor, args = 2.0, 1.0, args[0].args
    else:
        return None
    found = _affine(args[0], r)
    return found and _Norm(*found, order, divisor)


def _penalty(factor: float, part: Cvx, r: Cvx) -> Term | None:
    if found := _affine(factor * part, r):
        return Affine(*found)
    if not (norm := _norm(part, r)):
        return None
    matrix, offset, order, divisor = norm
    return Norm(matrix, offset, factor, order) if divisor is None else Square(matrix, offset, 2 * factor / divisor)


def _constraint(constraint: Cvx, r: Cvx) -> list[Term] | None:
    kind = type(constraint).__name__
    if kind not in ("Inequality", "Equality"):
        return None
    low, high = constraint.args
    if found := _affine(high - low, r):
        return [(Nonnegative if kind == "Inequality" else Zero)(*found)]
    if kind == "Equality":
        return None
    if high.is_constant() and np.ptp(high.value) == 0 and (ball := _ball(low, float(np.max(high.value)), r)):
        return [ball]
    if type(low).__name__ == "abs" and low.args[0].is_affine() and high.is_affine():
        sides = [_affine(high - sign * low.args[0], r) for sign in (1, -1)]
        return [Nonnegative(*side) for side in sides if side] if all(sides) else None
    return None


def _ball(expression: Cvx, limit: float, r: Cvx) -> Term | None:
    """The term for expression ≤ limit, if that bounds one norm, or each entry's size."""
    (factor, part), *others = _summands(expression) if expression.size == 1 else [(1.0, expression)]
    if others or factor <= 0 or limit < 0:
        return None
    if type(part).__name__ == "abs":
        inside = _affine(part.args[0], r)
        norm = inside and _Norm(*inside, math.inf, None)
    else:
        norm = _norm(part, r)
    if not norm:
        return None
    radius = limit / factor if norm.divisor is None else math.sqrt(limit / factor * norm.divisor)
    return Ball(norm.matrix, norm.offset, radius, norm.order) if radius else Zero(norm.matrix, norm.offset)


def _conic(r: Cvx, objective: Cvx, constraints: list[Cvx]) -> ConicTerm:
    import cvxpy as cp
    from scipy.sparse import csr_array

    level = cp.Variable()  # an epigraph keeps the objective linear, and its constant among the rows
    cost = 0 * cp.sum(r) if constraints else level + 0 * cp.sum(r)  # so that all of r is among the columns
    problem = cp.Problem(cp.Minimize(cost), constraints or [objective <= level])
    data = problem.get_problem_data("SCS", ignore_dpp=True)[0]
    start, dims = data["param_prob"].var_id_to_col[r.id], data["dims"]
    own = np.arange(start, start + r.size)
    order = np.append(own, np.delete(np.arange(len(data["c"])), own))
    cones: list[Cone] = [("zero", dims.zero, 0.0), ("nonneg", dims.nonneg, 0.0)]
    cones += [("soc", rows, 0.0) for rows in dims.soc] + [("psd", n * (n + 1) // 2, 0.0) for n in dims.psd]
    cones += [("exp", 3 * dims.exp, 0.0)] + [("pow", 3, float(power)) for power in dims.p3d]
    matrix, kept = csr_array(data["A"])[:, order], tuple(cone for cone in cones if cone[1])
    return ConicTerm(None, np.zeros(r.size), A=matrix, b=data["b"], c=data["c"][order], cones=kept)


def tagged(terms: Sequence[Term], prefix: str = "", first: int = 1) -> tuple[Term, ...]:
    return tuple(replace(term, tag=f"{prefix}{index}") for index, term in enumerate(terms, first))


def well_inside(form: Form) -> Points | None:
    """A point in the relative interior of a form's constraints, where an interior-point method ends when it has no
    objective. None if there is no point."""
    import cvxpy as cp

    with BUILDING, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        problem = form.problem()
        for solver, options in SEARCHES:
            with suppress(cp.SolverError):
                problem.solve(solver, warm_start=False, **options)
            if problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE, cp.INFEASIBLE):
                break
        if problem.status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE):
            return None
        if problem.status not in cp.settings.SOLUTION_PRESENT:
            raise SolveError("no solver could tell whether these constraints can be met: rescale or loosen them.")
        values = {variable.name: (variable.built.value, variable.size or 1) for variable in form.variables}
        return {name: np.zeros(size) if value is None else np.ravel(value) for name, (value, size) in values.items()}


def evaluated(penalty: Penalty, r: Array) -> Measured:
    """A penalty at any coefficients. Those in conic form have variables of their own, which a solver must choose."""
    import cvxpy as cp

    points: Points = {}
    for term in (term for term in penalty if isinstance(term, ConicTerm)):
        with BUILDING, suppress(cp.SolverError):
            problem = minimise(term.function(constant("r", term.image(r)))).problem()
            problem.solve("CLARABEL")
            points |= {name: found.value for name, found in problem.var_dict.items() if found.value is not None}
    return penalty.at(r, points)
