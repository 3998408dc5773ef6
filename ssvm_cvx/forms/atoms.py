"""The convex functions that the programs are made of."""

import math
from typing import Any

import numpy as np

from ..numerics.floats import Array
from .expressions import PRODUCT, Constraint, Expression, Operand, operand

ORDERS = {1.0: "1", 2.0: "2", math.inf: r"\infty"}


def total(x: Expression) -> Expression:
    return Expression(rf"\mathbf{{1}}^\top {x.bound(PRODUCT)}", lambda cp, a: cp.sum(a), x)


def dot(x: Expression, y: Expression) -> Expression:
    return (x @ y).written(rf"{x.bound(PRODUCT)} \cdot {y.bound(PRODUCT)}", PRODUCT)


def mean(law: Expression, f: Expression) -> Expression:
    return (law @ f).written(f"{law.tex}({f.tex})")


def largest(x: Expression) -> Expression:
    return Expression(rf"\max({x.tex})", lambda cp, a: cp.max(a), x)


def maximum(x: Expression, y: Operand) -> Expression:
    y = operand(y)
    return Expression(rf"\max({x.tex}, {y.tex})", lambda cp, a, b: cp.maximum(a, b), x, y)


def half(x: Expression) -> Expression:
    return Expression(rf"\tfrac12 {x.bound(PRODUCT)}", lambda _, a: a / 2, x)


def norm(x: Expression, order: float = 2.0) -> Expression:
    tex = rf"\|{x.tex}\|_{ORDERS[order]}"
    return Expression(tex, lambda cp, a: cp.norm(a, order), x, second_order=int(order == 2))


def half_square(x: Expression) -> Expression:
    return Expression(rf"\tfrac12\|{x.tex}\|^2", lambda cp, a: cp.sum_squares(a) / 2, x, quadratic=1)


def scaled(factors: Array | float, x: Expression) -> Expression:
    """A change of units that conditioning made, and that the notation leaves out."""
    return Expression(x.tex, lambda cp, a: cp.multiply(factors, a), x) if np.any(factors != 1) else x


def entries(x: Expression, index: Array | slice) -> Expression:
    return Expression(x.tex, lambda _, a: a[index], x)


def log(x: Expression, size: int) -> Expression:
    return Expression(rf"\log {x.bound(PRODUCT)}", lambda cp, a: cp.log(a), x, exponential=size)


def relative_entropy(nu: Expression, pi: Expression, size: int) -> Expression:
    """Σ ν log(ν/π). Solvers fare better with the log of a known law in the objective than with it inside a cone."""

    def make(cp: Any, a: Any, b: Any) -> Any:
        if isinstance(b, np.ndarray):
            return -cp.sum(cp.entr(a)) - a @ np.log(b)
        if isinstance(a, np.ndarray):
            return a @ (np.log(a) - cp.log(b))
        return cp.sum(cp.rel_entr(a, b))

    return Expression(rf"D({nu.tex}\|{pi.tex})", make, nu, pi, exponential=size)


def log_sum_exp(tex: str, f: Expression, pi: Expression, size: int) -> Expression:
    return Expression(tex, lambda cp, a, b: cp.log_sum_exp(a + np.log(b)), f, pi, exponential=size)


def exponential_cone(
    f: Expression, rho: Expression, terms: Expression, size: int, pi: Expression | None = None
) -> Constraint:
    """ρπe^(f/ρ) ≤ terms, which is jointly convex. At ρ = 0 it says that f ≤ 0."""

    def make(cp: Any, a: Any, scale: Any, top: Any, weights: Any = None) -> Any:
        return cp.ExpCone(a if weights is None else a + scale * np.log(weights), scale * np.ones(size), top)

    scale = rho.bound(PRODUCT)
    factor, power = ("", f.tex) if scale == "1" else (scale, f"{f.bound(PRODUCT)}/{scale}")
    tex = rf"{factor}\,{pi.tex if pi else ''} e^{{{power}}} \le {terms.tex}"
    return Constraint(tex, make, f, rho, terms, *([pi] if pi else []), exponential=size)


def stacked(tex: str, first: Expression, second: Expression) -> Expression:
    """The rows of two constant matrices."""

    def make(_: Any, a: Any, b: Any) -> Any:
        from scipy.sparse import vstack

        return np.vstack([a, b]) if isinstance(a, np.ndarray) else vstack([a, b])

    return Expression(tex, make, first, second)


def log_perspective(x: Expression, rho: Expression, size: int) -> Expression:
    """ρ log(x/ρ), which is jointly concave."""
    tex = rf"{rho.tex} \log({x.tex}/{rho.tex})"
    return Expression(tex, lambda cp, a, scale: -cp.rel_entr(scale * np.ones(size), a), x, rho, exponential=size)


def spread(x: Expression, places: Array, size: int) -> Expression:
    """x at these places of a longer vector, which is 0 elsewhere."""

    def make(_: Any, a: Any) -> Any:
        from scipy.sparse import eye_array

        return eye_array(size, format="csc")[:, places] @ a

    return Expression(x.tex, make, x)
