"""Chernoff information: the best exponent that both kinds of error can share.

primal   max  −sΛ₀(g/s) − (1−s)Λ₁(−g/(1−s))     over g = r·ψ and 0 ≤ s ≤ 1
dual     min  max(D(ν₀‖π⁰), D(ν₁‖π¹))           over ν₀(ψ) = ν₁(ψ)
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.distributions import Distribution
from ..numerics.agreement import dual_bounds
from ..numerics.floats import Array, norm
from ..numerics.pair import Pair
from ..numerics.rounding import soft_max
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..results.solution import ExponentSolution
from ..solvers.conic import Conic
from ..solvers.tilt_path import Balance
from .atoms import labelled, relative_entropy, ridge_penalty, ridge_slack, scaled_log_mgf
from .population import ChernoffObjective
from .program import Program
from .quantity import INFINITE
from .two_laws import TwoLaws, cramer_rate, solve_on_face, tilted_laws

if TYPE_CHECKING:
    import cvxpy as cp


def chernoff_information(pi0: Distribution, pi1: Distribution, features: Any, ridge: float = 0.0) -> Program:
    """max −sΛ₀(g/s) − (1−s)Λ₁(−g/(1−s)) − ½·ridge·‖r‖², over g = r·ψ and 0 ≤ s ≤ 1.

    Both errors of the hyperplane's test are below e^(−n·lower). With no ridge this is the point where
    β(η) = η, and `rho` = s/(1−s) is minus the slope there.
    """
    return Program(Chernoff({"pi0": pi0, "pi1": pi1}, features, ridge))


def primal(psi0: Any, pi0: Array, psi1: Any, pi1: Array, ridge: Array | float) -> cp.Problem:
    import cvxpy as cp

    r, s = cp.Variable(psi0.shape[1], name="r"), cp.Variable(name="s")
    g0, g1 = cp.Variable(len(pi0), name="g0"), cp.Variable(len(pi1), name="g1")
    level0, perspective0 = scaled_log_mgf("level0", g0, pi0, s)
    level1, perspective1 = scaled_log_mgf("level1", -g1, pi1, 1 - s)
    constraints = labelled(under_h0=psi0 @ r == g0, under_h1=g1 == psi1 @ r, **perspective0, **perspective1)
    return cp.Problem(cp.Maximize(-level0 - level1 - ridge_penalty(ridge, r)), constraints)


def dual(psi0: Any, pi0: Array, psi1: Any, pi1: Array, ridge: Array | float) -> cp.Problem:
    import cvxpy as cp

    nu0, nu1 = cp.Variable(len(pi0), name="nu0"), cp.Variable(len(pi1), name="nu1")
    radius = cp.Variable(name="radius")
    slack, penalty = ridge_slack(ridge, psi0.shape[1])
    constraints = labelled(
        ball0=relative_entropy(nu0, pi0) <= radius,
        ball1=relative_entropy(nu1, pi1) <= radius,
        moments=psi1.T @ nu1 == psi0.T @ nu0 + slack,
        total0=cp.sum(nu0) == 1,
        total1=cp.sum(nu1) == 1,
    )
    return cp.Problem(cp.Minimize(radius + penalty), constraints)


class Chernoff(TwoLaws):
    name = "chernoff_information"
    population = ChernoffObjective
    solution_type = ExponentSolution

    def between(self, h0: Any, h1: Any) -> Program:
        return chernoff_information(h0, h1, self.features, self.ridge)

    def statement(self, form: str, eta: cp.Parameter | None) -> cp.Problem:
        psi0, pi0, psi1, pi1 = self.stated()
        return (primal if form == "primal" else dual)(psi0, pi0, psi1, pi1, self.ridge)

    def conic(self, run: Conic) -> Evidence:
        part = self.pair.on_face(self.pair.face) or self.pair
        psi0, pi0, psi1, pi1 = self.conditioned(part)
        solved = run(lambda: (primal if run.form == "primal" else dual)(psi0, pi0, psi1, pi1, part.penalty))
        if run.form == "primal":
            r, s = solved.variable("r"), solved.variable("s")
            nu0, nu1 = solved.multiplier("under_h0"), solved.multiplier("under_h1")
        else:
            r, s = solved.multiplier("moments"), solved.multiplier("ball0")
            nu0, nu1 = solved.variable("nu0"), solved.variable("nu1")
        point = {"r": self.coef(part, r), "s": float(np.clip(s[0], 0, 1))}
        return Evidence(point, {"nu0": part.widen(0, nu0), "nu1": part.widen(1, nu1)}, self.pair.face)

    def newton(self, max_steps: int) -> tuple[Evidence, int]:
        part, face, found = solve_on_face(self.pair, Balance(), max_steps, self.strict)
        if part is None:
            return Evidence(face=face), found.steps
        g, rhos = found.limit or (found.g, found.rhos)
        s = rhos[0] / sum(rhos)
        return Evidence({"r": self.coef(part, g), "s": s}, tilted_laws(part, found, ["nu0", "nu1"]), face), found.steps

    @staticmethod
    def _nus(part: Pair, evidence: Evidence) -> list[Array]:
        return [part.narrow(side, evidence.dual[f"nu{side}"]) for side in (0, 1)]

    def repair(self, evidence: Evidence) -> Evidence:
        part = self.pair.on_face(evidence.face)
        if part is None or not evidence.dual:
            return evidence
        r, s = evidence.primal["r"], evidence.primal["s"]
        nus = part.match(self._nus(part, evidence), r, (s + 1e-6, 1 - s + 1e-6))
        return evidence._replace(dual={f"nu{side}": part.widen(side, nu) for side, nu in enumerate(nus)})

    def weights(self, point: Mapping[str, Any]) -> tuple[float, float]:
        return point["s"], 1 - point["s"]

    def bounds(self, evidence: Evidence) -> Bounds:
        if not evidence.primal:
            return INFINITE if evidence.face is not None and self.pair.separates(evidence.face) else Bounds()
        if not 0 <= evidence.primal["s"] <= 1:
            return Bounds()
        r = self.lifted(evidence)
        duals = dual_bounds(self.pair, None, [evidence.dual["nu0"], evidence.dual["nu1"]], r)
        return self.bracket(
            evidence, *self.pair.objective(r, self.weights(evidence.primal)), max(duals.divergences), duals
        )

    def interpret(self, evidence: Evidence, bounds: Bounds) -> dict[str, Any]:
        if bounds.regime == "infinite" and evidence.face is not None:
            return {"hyperplane": self.separator(self.pair, evidence.face), "witnesses": (), "rho": 1.0}
        if not evidence.primal:
            return {"hyperplane": self.hyperplane(self.pair, np.zeros(self.shape[1]), 0.0), "witnesses": (), "rho": 1.0}
        s = evidence.primal["s"]
        g = self.lifted(evidence)
        low, high = soft_max(self.pair.clouds[0], g, s)[0], -soft_max(self.pair.clouds[1], -g, 1 - s)[0]
        # Chernoff's bounds give the exponents (level − low)/s and (high − level)/(1 − s): make them equal.
        level = low + s * (high - low)
        if s == 1:  # a tie goes to H₀, so H₁'s lowest points must be strictly above the threshold
            level -= 1e-9 * (high - low)
        scale = s or 1.0
        return {
            "hyperplane": self.hyperplane(self.pair, g / scale, level / scale),
            "witnesses": tuple(side.reweighted(evidence.dual[f"nu{k}"]) for k, side in enumerate(self.sides)),
            "rho": s / (1 - s) if s < 1 else np.inf,
        }

    def explain(self, status: str, value: float) -> str:
        if status == "infinite":
            return (
                "The hyperplane separates the two supports, so the exponent is infinite: "
                f"this is the classical SVM's case (see max_margin). {self.suggest_ridge()}"
            )
        limit = " The value is approached only as the coefficients grow: set a ridge for bounded ones."
        meaning = (
            "The witnesses are the two tilted laws that meet on the hyperplane."
            if self.in_sample
            else f"On n observations both errors of the hyperplane's test are below exp(-{value:.6g} n)."
        )
        return meaning + limit * (status == "unattained")

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The smaller of the test's two true exponents, each charged the ridge."""
        null, alternative = self.project(hyperplane)
        rates = cramer_rate(null, 1.0), cramer_rate(alternative, -1.0)
        if not self.ridge:
            return min(rates), None
        line = Pair([null, alternative], self.ridge * norm(hyperplane.coef) ** 2 or 1.0)
        _, _, found = solve_on_face(line, Balance(), 500)
        g, rhos = found.limit or (found.g, found.rhos)
        return min(*rates, line.objective(line.frame.coef(g), rhos)[0]), None
