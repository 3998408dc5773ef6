"""The mismatched divergence (eq. 11).

primal   max  μ(f) − Λ_π(f)     over f = r·ψ
dual     min  D(ν‖π)            over ν with ν(ψ) = μ(ψ)
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.distributions import Distribution
from ..numerics.agreement import dual_bounds
from ..numerics.floats import Array, norm
from ..numerics.pair import Pair
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..solvers.conic import Conic
from .atoms import labelled, relative_entropy, ridge_penalty, ridge_slack
from .population import DivergenceObjective
from .program import Program
from .quantity import INFINITE
from .two_laws import TwoLaws, divergence_from, solve_on_face, tilted_laws

if TYPE_CHECKING:
    import cvxpy as cp


def mismatched_divergence(mu: Distribution, pi: Distribution, features: Any, ridge: float = 0.0) -> Program:
    """D^MM(μ‖π) = max μ(f) − Λ_π(f) − ½·ridge·‖r‖², over f = r·ψ.

    The hyperplane is f*, with threshold μ(f*). The witness is the law nearest to π that has μ's moments.
    """
    return Program(Divergence({"pi": pi, "mu": mu}, features, ridge))


def primal(psi: Any, pi: Array, moments: Array, ridge: Array | float) -> cp.Problem:
    import cvxpy as cp

    r, f = cp.Variable(psi.shape[1], name="r"), cp.Variable(len(pi), name="f")
    objective = moments @ r - cp.log_sum_exp(f + np.log(pi)) - ridge_penalty(ridge, r)
    return cp.Problem(cp.Maximize(objective), labelled(linear_class=psi @ r == f))


def dual(psi: Any, pi: Array, moments: Array, ridge: Array | float) -> cp.Problem:
    import cvxpy as cp

    nu = cp.Variable(len(pi), name="nu")
    slack, penalty = ridge_slack(ridge, len(moments))
    constraints = labelled(moments=psi.T @ nu + slack == moments, total=cp.sum(nu) == 1)
    return cp.Problem(cp.Minimize(relative_entropy(nu, pi) + penalty), constraints)


def solve_form(run: Conic, psi: Any, pi: Array, moments: Array, ridge: Array) -> tuple[Array, Array]:
    """r and ν: one is the form's variable, and the other its multiplier."""
    if run.form == "primal":
        solved = run(lambda: primal(psi, pi, moments, ridge))
        return solved.variable("r"), solved.multiplier("linear_class")
    solved = run(lambda: dual(psi, pi, moments, ridge))
    return -solved.multiplier("moments"), solved.variable("nu")


class Divergence(TwoLaws):
    name = "mismatched_divergence"
    population = DivergenceObjective

    law_names = ("nu", None)

    @property
    def whole(self) -> Pair:
        """π, and the mean of μ: nothing else about μ matters."""
        return self.pair.collapsed(1)

    def between(self, h0: Any, h1: Any) -> Program:
        return mismatched_divergence(h1, h0, self.features, self.ridge)

    def statement(self, form: str, eta: cp.Parameter | None) -> cp.Problem:
        psi, pi, psi_mu, mu = self.stated()
        return (primal if form == "primal" else dual)(psi, pi, mu @ psi_mu, self.ridge)

    def conic(self, run: Conic) -> Evidence:
        face = self.whole.face
        part = self.whole.on_face(face) or self.whole
        psi, pi, moments, _ = self.conditioned(part)
        r, nu = solve_form(run, psi, pi, moments[0], part.penalty)
        return Evidence({"r": self.coef(part, r)}, {"nu": part.widen(0, nu)}, face)

    def newton(self, max_steps: int) -> tuple[Evidence, int]:
        part, face, found = solve_on_face(self.whole, None, max_steps, self.strict)
        if part is None:
            return Evidence(face=face), found.steps
        r = found.g if found.shortfall is None else found.g + found.shortfall[1]
        return Evidence({"r": self.coef(part, r)}, tilted_laws(part, found, ["nu", None]), face), found.steps

    def repair(self, evidence: Evidence) -> Evidence:
        part = self.whole.on_face(evidence.face)
        if part is None or not evidence.dual:
            return evidence
        nu, _ = part.match([part.narrow(0, evidence.dual["nu"]), np.ones(1)], evidence.primal["r"], (1.0, 1.0))
        return evidence._replace(dual={"nu": part.widen(0, nu)})

    def bounds(self, evidence: Evidence) -> Bounds:
        if not evidence.primal:
            return INFINITE if evidence.face is not None and self.whole.separates(evidence.face) else Bounds()
        r = self.lifted(evidence)
        duals = dual_bounds(self.pair, 1, [evidence.dual["nu"], np.ones(1)], r)
        return self.bracket(evidence, *self.whole.objective(r, (1.0, 1.0)), duals.divergences[0], duals)

    def interpret(self, evidence: Evidence, bounds: Bounds) -> dict[str, Any]:
        if bounds.regime == "infinite" and evidence.face is not None:
            return {"hyperplane": self.separator(self.whole, evidence.face), "witnesses": ()}
        if not evidence.primal:
            return {"hyperplane": self.hyperplane(self.whole, np.zeros(self.shape[1]), 0.0), "witnesses": ()}
        r = self.lifted(evidence)
        return {
            "hyperplane": self.hyperplane(self.whole, r, self.whole.clouds[1].scores(r)[0]),
            "witnesses": (self.sides[0].reweighted(evidence.dual["nu"]),),
        }

    def explain(self, status: str, value: float) -> str:
        if status == "infinite":
            return (
                "No law on pi's support has mu's moments, so the divergence is infinite: the hyperplane has all of pi "
                f"on one side and mu's mean on the other. {self.suggest_ridge()}"
            )
        if status == "unattained":
            return (
                "mu's moments lie on the boundary of those that pi's support allows, so the value is approached "
                "only as the coefficients grow: the hyperplane is far along that path. Set a ridge for a bounded one."
            )
        return "The witness is pi tilted by the hyperplane's function: the nearest law to pi that matches mu's moments."

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The best positive multiple of the hyperplane's function."""
        pi, mu = self.project(hyperplane)
        mean = float(mu.weights @ mu.rows[:, 0])
        if mean <= pi.weights @ pi.rows[:, 0]:
            return 0.0, None
        return divergence_from(pi, mean, self.ridge * norm(hyperplane.coef) ** 2), None
