"""The optimal separating hyperplane.

    primal   max  M                   over yᵢ(β·ψᵢ + β₀) ≥ M and ‖β‖ ≤ 1
    dual     min  ½‖a(ψ) − b(ψ)‖      over a pmf a on the class y = +1, and b on y = −1

The notes ask for ‖β‖ = 1, which is not convex. On separable data the two agree.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..numerics.agreement import Gap
from ..numerics.floats import ROUNDING, Array, as_pmf, is_pmf, norm
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..solvers.conic import Conic
from .atoms import labelled
from .program import Program
from .two_classes import TwoClasses

if TYPE_CHECKING:
    import cvxpy as cp

    from ..numerics.precise.newton import Budget


def max_margin(X: Any, y: Any, features: Any = None) -> Program:
    """The largest M such that every row is at least M from a hyperplane, on its label's side.

    The hyperplane has a unit normal. The witnesses, one for each label in order, have the hulls'
    nearest points as their means, and `alpha` holds their weights in the order of X.
    """
    return Program(MaxMargin(X, y, features))


def primal(psi: Array, y: Array, units: Array | float = 1.0) -> cp.Problem:
    import cvxpy as cp

    beta, beta0, margin = cp.Variable(psi.shape[1], name="beta"), cp.Variable(name="beta0"), cp.Variable(name="M")
    constraints = labelled(
        margins=cp.multiply(y, psi @ beta + beta0) >= margin, unit_norm=cp.norm(cp.multiply(units, beta)) <= 1
    )
    return cp.Problem(cp.Maximize(margin), constraints)


def dual(psi: Array, y: Array, units: Array | float = 1.0) -> cp.Problem:
    import cvxpy as cp

    a, b = cp.Variable((y > 0).sum(), name="a", nonneg=True), cp.Variable((y < 0).sum(), name="b", nonneg=True)
    between = cp.Variable(psi.shape[1], name="between")
    constraints = labelled(
        hulls=psi[y > 0].T @ a - psi[y < 0].T @ b == cp.multiply(units, between),
        total_a=cp.sum(a) == 1,
        total_b=cp.sum(b) == 1,
    )
    return cp.Problem(cp.Minimize(cp.norm(between) / 2), constraints)


class MaxMargin(TwoClasses):
    name = "max_margin"

    def statement(self, form: str, eta: cp.Parameter | None) -> cp.Problem:
        psi, y = self.in_row_order([side.cloud.rows for side in self.sides]), self.in_row_order(self.signs())
        return (primal if form == "primal" else dual)(psi, y)

    def conic(self, run: Conic) -> Evidence:
        frame, y = self.pair.frame, np.concatenate(self.signs())
        psi, unit = np.concatenate([self.pair.matrix(0), self.pair.matrix(1)]), 1 / float(np.median(frame.units))
        solved = run(lambda: (primal if run.form == "primal" else dual)(psi, y, frame.units * unit), unit)
        if run.form == "primal":
            beta, (b, a) = solved.variable("beta"), self.split(solved.multiplier("margins"))
        else:
            beta, a, b = solved.multiplier("hulls"), solved.variable("a"), solved.variable("b")
        return Evidence({"beta": frame.coef(beta)}, {"a": a, "b": b})

    def newton(self, max_steps: int) -> tuple[Evidence, int]:
        found, shared = self.hard_newton(max_steps)
        if shared:
            return Evidence({}, {"a": shared[1], "b": shared[0]}), found.steps
        return self.repair(Evidence({"beta": found.coef}, {"a": found.alphas[1], "b": found.alphas[0]})), found.steps

    def degeneracy(self) -> Evidence | None:
        shared = self.overlap()
        return Evidence({}, {"a": shared[1], "b": shared[0]}) if shared else None

    def repair(self, evidence: Evidence) -> Evidence:
        if not evidence.primal:
            return evidence
        beta, laws = evidence.primal["beta"], [as_pmf(evidence.dual["b"]), as_pmf(evidence.dual["a"])]
        beta = beta / (norm(beta) or 1.0)
        top, bottom = self.edges(beta)
        if (width := bottom - top) > 0:
            plane = 2 * beta / width, -(top + bottom) / width
            candidates = (list(map(as_pmf, alphas)) for alphas in self.feasible_duals(laws, width * beta, plane, None))
            laws = self.first_good(candidates, lambda laws: 2 * self._half_distance(laws, width * beta)[0] / width - 1)
        return Evidence({"beta": beta}, {"a": laws[1], "b": laws[0]})

    def _half_distance(self, laws: Sequence[Array], between: Array) -> tuple[float, float]:
        """An upper bound on the dual objective, and how far the difference of the means is from `between`."""
        upper = math.inf
        for mass, length in self.normals(gap := Gap.of(self.pair, laws), laws, between, None):
            upper = min(upper, length / (2 * mass) if mass > 0 else math.inf)
            if upper <= norm(between) / 2 * (1 + 1e-9):
                break
        return upper * (1 + ROUNDING), norm(gap.difference - between)

    def bounds(self, evidence: Evidence) -> Bounds:
        if not evidence.dual:
            return Bounds()
        laws = [evidence.dual["b"], evidence.dual["a"]]
        if not evidence.primal:
            return self.meeting(laws, 0.0)
        beta = evidence.primal["beta"]
        top, bottom = self.edges(beta)
        margin = (bottom - top) / (2 * max(norm(beta), 1.0))
        upper, residual = self._half_distance(laws, 2 * max(margin, 0.0) * beta)
        feasible = all(is_pmf(law, len(side.cloud)) for law, side in zip(laws, self.sides, strict=True))
        return Bounds(
            margin * (1 - ROUNDING),
            upper if feasible and upper > 0 else math.inf,
            margin,
            "optimal",
            {"hulls": residual},
        )

    def points(self, evidence: Evidence) -> dict[str, Any]:
        plane = {"r": evidence.primal["beta"]} if evidence.primal else {}
        return plane | {"nu0": evidence.dual["b"], "nu1": evidence.dual["a"]}

    def exact_bounds(self, evidence: Evidence) -> Bounds:
        found = super().exact_bounds(evidence)
        return found if found.upper else found._replace(regime="inseparable")

    def precisely(self, goal: float, budget: Budget) -> Iterator[Evidence]:
        from ..solvers.precise.linear import margins

        found = margins(self.problem(Evidence()), goal, budget)
        laws = {"a": as_pmf(found["nu1"]), "b": as_pmf(found["nu0"])}
        if "r" not in found:
            yield Evidence({}, laws, None, {})
        else:
            beta = found["r"].astype(float)
            yield Evidence({"beta": beta / norm(beta)}, laws, None, {"r": found["r"]})

    def interpret(self, evidence: Evidence, bounds: Bounds) -> dict[str, Any]:
        if not evidence.dual:
            return {"hyperplane": None, "witnesses": (), "alpha": np.zeros(len(self.masks[0]))}
        laws, beta = [evidence.dual["b"], evidence.dual["a"]], evidence.primal.get("beta")
        return {
            "hyperplane": None if beta is None else self.hyperplane(beta, sum(self.edges(beta)) / 2),
            "witnesses": self.witnesses(laws),
            "alpha": self.in_row_order(laws),
        }

    def explain(self, status: str, value: float) -> str:
        if status == "inseparable":
            return self.explain_overlap()
        return f"The hyperplane lies midway between the hulls, with {self.labels.tolist()[1]!r} on its positive side."

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The least signed distance, which is negative if a row is on the wrong side."""
        return min(margins.min() for margins in self.margins_of(hyperplane)) / (norm(hyperplane.coef) or math.inf), None
