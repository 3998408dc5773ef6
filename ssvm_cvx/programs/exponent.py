"""The best miss exponent for a false-alarm exponent η (eq. 15, with its sign corrected).

    primal   max  −Λ₁(−g) − ρΛ₀(g/ρ) − ρη     over g = r·ψ and ρ ≥ 0
    dual     min  D(ν₁‖π¹)                    over D(ν₀‖π⁰) ≤ η and ν₀(ψ) = ν₁(ψ)

The paper's f is g/ρ. In (f, ρ) the objective is not concave; in (g, ρ) it is.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.checks import scalar
from ..model.distributions import Distribution
from ..numerics.agreement import dual_bounds, is_face
from ..numerics.floats import ROUNDING, Array, as_pmf, norm, reserve
from ..numerics.pair import Pair
from ..numerics.rounding import soft_max
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..results.solution import ExponentSolution
from ..solvers.conic import Conic
from ..solvers.tilt_objective import Tilted
from ..solvers.tilt_path import Balance
from ..solvers.tilting import solve_tilts
from . import divergence
from .atoms import labelled, relative_entropy, ridge_penalty, ridge_slack, scaled_log_mgf
from .population import ExponentObjective
from .program import NEWTON_STEPS, Program
from .quantity import AT_A_JUMP, INFINITE, overspending
from .two_laws import TwoLaws, cramer_rate, face_after, tilted_laws

if TYPE_CHECKING:
    import cvxpy as cp


def error_exponent(pi0: Distribution, pi1: Distribution, features: Any, eta: float, ridge: float = 0.0) -> Program:
    """β(η) = max −Λ₁(−g) − ρΛ₀(g/ρ) − ρη − ½·ridge·‖r‖², over g = r·ψ and ρ ≥ 0.

    For every n the hyperplane's test has false alarms below e^(−nη), and misses below e^(−n·lower).
    The witnesses are the two tilted laws that meet on the hyperplane.
    """
    return Program(Exponent(pi0, pi1, features, eta, ridge))


def primal(psi0: Any, pi0: Array, psi1: Any, pi1: Array, eta: Any, ridge: Array | float) -> cp.Problem:
    import cvxpy as cp

    r, rho = cp.Variable(psi0.shape[1], name="r"), cp.Variable(name="rho", nonneg=True)
    g0, g1 = cp.Variable(len(pi0), name="g0"), cp.Variable(len(pi1), name="g1")
    level, perspective = scaled_log_mgf("level", g0, pi0, rho)
    objective = -cp.log_sum_exp(-g1 + np.log(pi1)) - level - eta * rho - ridge_penalty(ridge, r)
    return cp.Problem(cp.Maximize(objective), labelled(under_h0=psi0 @ r == g0, under_h1=g1 == psi1 @ r, **perspective))


def dual(psi0: Any, pi0: Array, psi1: Any, pi1: Array, eta: Any, ridge: Array | float) -> cp.Problem:
    import cvxpy as cp

    nu0, nu1 = cp.Variable(len(pi0), name="nu0"), cp.Variable(len(pi1), name="nu1")
    slack, penalty = ridge_slack(ridge, psi0.shape[1])
    constraints = labelled(
        false_alarm=relative_entropy(nu0, pi0) <= eta,
        moments=psi1.T @ nu1 == psi0.T @ nu0 + slack,
        total0=cp.sum(nu0) == 1,
        total1=cp.sum(nu1) == 1,
    )
    return cp.Problem(cp.Minimize(relative_entropy(nu1, pi1) + penalty), constraints)


class Exponent(TwoLaws):
    name = "error_exponent"
    population = ExponentObjective
    solution_type = ExponentSolution
    eta: float

    def __init__(self, pi0: Distribution, pi1: Distribution, features: Any, eta: float, ridge: float) -> None:
        self.eta = scalar(eta, "eta")
        super().__init__({"pi0": pi0, "pi1": pi1}, features, ridge)

    @property
    def whole(self) -> Pair:
        """At η = 0, ν₀ must be π⁰. That is the limit ρ → ∞, where only the mean of π⁰ matters."""
        return self.pair if self.eta else self.pair.collapsed(0)

    def working(self, face: Array | None) -> tuple[Pair | None, float]:
        """The pair on a face, and what is left of η once ν₀ has paid to stay there."""
        part = self.whole.on_face(face)
        if part is None or not self.eta:
            return part, 0.0
        left = self.eta + part.log_masses[0]
        return (part.collapsed(0), 0.0) if abs(left) <= ROUNDING * self.eta else (part, left)

    def between(self, h0: Any, h1: Any) -> Program:
        return error_exponent(h0, h1, self.features, self.eta, self.ridge)

    def statement(self, form: str, eta: cp.Parameter | None) -> cp.Problem:
        psi0, pi0, psi1, pi1 = self.stated()
        return (primal if form == "primal" else dual)(psi0, pi0, psi1, pi1, eta, self.ridge)

    def conic(self, run: Conic) -> Evidence:
        face = self.whole.face
        part, left = self.working(face)
        part = part or self.whole
        psi0, pi0, psi1, pi1 = self.conditioned(part)
        if not left and len(pi0) == 1:
            r, nu1 = divergence.solve_form(run, psi1, pi1, (np.ones(1) @ psi0), part.penalty)
            return Evidence({"r": self.coef(part, -r), "rho": math.inf}, {"nu1": part.widen(1, nu1)}, face)
        solved = run(lambda: (primal if run.form == "primal" else dual)(psi0, pi0, psi1, pi1, self.eta, part.penalty))
        if run.form == "primal":
            r, rho = solved.variable("r"), solved.variable("rho")
            nu0, nu1 = solved.multiplier("under_h0"), solved.multiplier("under_h1")
        else:
            r, rho = solved.multiplier("moments"), solved.multiplier("false_alarm")
            nu0, nu1 = solved.variable("nu0"), solved.variable("nu1")
        point = {"r": self.coef(part, r), "rho": max(float(rho[0]), 0.0)}
        return Evidence(point, {"nu0": part.widen(0, nu0), "nu1": part.widen(1, nu1)}, face)

    def newton(self, max_steps: int) -> tuple[Evidence, int]:
        evidence, found = self.newton_from(None, max_steps)
        return evidence, found.steps

    def newton_from(self, start: Tilted | None, max_steps: int) -> tuple[Evidence, Tilted]:
        """Solve as if the problem were regular. If it is not, find the face that it lives on and solve there."""
        face, (part, left) = None, (self.whole, self.eta)
        found = solve_tilts(
            part, Balance(left) if left else None, patient=False, max_steps=max_steps, start=start, strict=self.strict
        )
        if not (found.settled or found.steps >= max_steps):
            face = face_after(self.whole, found)
            on_face, left = (None, 0.0) if face is not None and self.whole.separates(face) else self.working(face)
            if on_face is None:
                return Evidence(face=face), found
            if left < 0:
                return Evidence({"ray": np.zeros(self.shape[1])}, {}, face), found
            part = on_face
            if not left and face is not None and part.face is not None and part.separates(part.face):
                return Evidence({"ray": part.face / 1e4}, {}, face), found
            again = solve_tilts(
                part,
                Balance(self.eta) if left else None,
                patient=True,
                max_steps=max_steps - found.steps,
                strict=self.strict,
            )
            found = again._replace(steps=found.steps + again.steps, settled=False)
        if found.unbounded:
            return Evidence({"ray": self.coef(part, found.g / found.rhos[0])}, {}, face), found
        g, (rho, _) = found.limit or (found.g, found.rhos)
        point = {"r": self.coef(part, g), "rho": rho if left else math.inf}
        return Evidence(point, tilted_laws(part, found, ["nu0" if left else None, "nu1"]), face), found

    def degeneracy(self) -> Evidence | None:
        evidence, _ = self.newton(NEWTON_STEPS)
        return None if "r" in evidence.primal else evidence

    def repair(self, evidence: Evidence) -> Evidence:
        part, left = self.working(evidence.face)
        if part is None or not evidence.dual or self.is_stored:
            return evidence
        r, rho = evidence.primal["r"], evidence.primal["rho"]
        nu0, nu1 = self._nus(part, evidence)
        stiffness = min(max(rho, 1e-6), 1e6)
        for boost in (1.5, 4.0, 16.0, 256.0, 4096.0, 0.0):
            nu0, nu1 = part.match([nu0, nu1], r, (stiffness, 1.0))
            spent, room = part.divergence(0, nu0), left - reserve(self.eta)
            if spent <= self.eta - reserve(self.eta) / 2 or room <= 0 or not boost:
                break
            # Pull ν₀ towards π⁰, and then let ν₁ do most of the moving.
            pull = min(1.0, boost * (1 - math.sqrt(room / (spent + part.log_masses[0]))))
            nu0, stiffness = (1 - pull) * nu0 + pull * part.clouds[0].weights, 1e3 * max(rho, 1.0)
        points = [{"r": r, "rho": rho}, {"r": 0 * r, "rho": 0.0}] + ([{"r": r, "rho": 0.0}] if rho < 1e-4 else [])
        best = (
            max(points, key=lambda point: np.nan_to_num(self._objective(part, point)[0], nan=-np.inf))
            if left
            else points[0]
        )
        laws = {"nu0": part.widen(0, nu0)} if left else {}
        return Evidence(best, laws | {"nu1": part.widen(1, nu1)}, evidence.face)

    @staticmethod
    def _nus(part: Pair, evidence: Evidence) -> list[Array]:
        fixed = "nu0" not in evidence.dual
        return [np.ones(1) if fixed else part.narrow(0, evidence.dual["nu0"]), part.narrow(1, evidence.dual["nu1"])]

    def weights(self, point: Mapping[str, Any]) -> tuple[float, float]:
        if "ray" in point:
            return 1.0, 0.0
        # At a jump a finite ρ must stand in for the limit, since the test has to exclude the points off the face.
        return point["rho"] if point["rho"] < math.inf else 1e8 if self.eta else 1.0, 1.0

    def _objective(self, part: Pair, point: Any) -> tuple[float, float]:
        """The primal objective, and its rounding."""
        r, rho = point["r"], point["rho"]
        value, rounding = part.objective(r, (rho if rho < math.inf else 1.0, 1.0))
        price = rho * self.eta if rho < math.inf else -part.log_masses[0]
        return value - price, rounding + ROUNDING * price

    def bounds(self, evidence: Evidence) -> Bounds:
        if not evidence.primal:
            return INFINITE if evidence.face is not None and self.whole.separates(evidence.face) else Bounds()
        if "ray" in evidence.primal:  # min of f on supp π¹ − Λ₀(f) > η
            excess, rounding = self.whole.objective(self.lifted(evidence, "ray"), (1.0, 0.0))
            return INFINITE if not self.ridge and excess - rounding > self.eta else Bounds()
        rho, nu1 = evidence.primal["rho"], evidence.dual["nu1"]
        if not rho >= 0 or (rho < math.inf and not self.eta):
            return Bounds()
        if rho == math.inf and self.eta:
            return self._at_a_jump(evidence)
        r, nu0 = self.lifted(evidence), evidence.dual["nu0"] if self.eta else np.ones(1)
        duals = dual_bounds(self.pair, None if self.eta else 0, [nu0, nu1], r)
        found = self.bracket(evidence, *self._objective(self.whole, {"r": r, "rho": rho}), duals.divergences[1], duals)
        return overspending(found, duals.divergences[0], self.eta, lambda: self.whole.divergence(0, nu0))

    def _at_a_jump(self, evidence: Evidence) -> Bounds:
        """η just pays for ν₀ to be π⁰ on the face. What is left is a divergence from the mean of that law."""
        (part, left), face = self.working(evidence.face), self.pair.on_face(evidence.face)
        if (
            part is None
            or left
            or face is None
            or face.masks is None
            or evidence.face is None
            or not is_face(self.pair, evidence.face, face.masks)
        ):
            return Bounds()
        duals = dual_bounds(face, 0, self._nus(part, evidence), evidence.primal["r"])._replace(convention=AT_A_JUMP)
        return self.bracket(evidence, *self._objective(part, evidence.primal), duals.divergences[1], duals)

    def interpret(self, evidence: Evidence, bounds: Bounds) -> dict[str, Any]:
        whole, face = self.whole, evidence.face
        if bounds.regime == "infinite" and face is not None and not evidence.primal:
            return {"hyperplane": self.separator(whole, face), "witnesses": (), "rho": math.inf}
        if bounds.regime == "infinite":
            return {"hyperplane": self._test(self.lifted(evidence, "ray"), 1.0), "witnesses": (), "rho": math.inf}
        if "r" not in evidence.primal:
            return {"hyperplane": self._test(np.zeros(self.shape[1]), 0.0), "witnesses": (), "rho": 0.0}
        rho = evidence.primal["rho"]
        null, part = self.laws[0], whole.on_face(face)
        if "nu0" in evidence.dual:
            null = self.sides[0].reweighted(evidence.dual["nu0"])
        elif self.eta and part is not None and part.masks is not None:
            null = self.sides[0].reweighted(as_pmf(self.sides[0].cloud.weights * part.masks[0]))
        return {
            "hyperplane": self._test(self.lifted(evidence), self.weights(evidence.primal)[0] if self.eta else rho),
            "witnesses": (null, self.sides[1].reweighted(evidence.dual["nu1"])),
            "rho": rho,
        }

    def _test(self, g: Array, rho: float) -> Hyperplane:
        """The paper's f = g/ρ, with the threshold at which Chernoff's bound on false alarms is e^(−nη)."""
        cloud = self.whole.clouds[0]
        if 0 < rho < math.inf:
            return self.hyperplane(self.whole, g / rho, cloud.tilt(g / rho).log_mgf + self.eta)
        return self.hyperplane(self.whole, g, soft_max(cloud, g, 0.0)[0])

    def explain(self, status: str, value: float) -> str:
        if status == "infinite":
            return (
                "The exponent is infinite at this eta: all of pi1 lies on H1's side of the hyperplane, "
                "as with a classical SVM (see max_margin). "
                + (
                    self.suggest_ridge()
                    if self.pair.face is not None and self.pair.separates(self.pair.face)
                    else "For a finite value, raise eta or set a ridge."
                )
            )
        if value == 0:
            return (
                "eta is at least D^MM(pi1 || pi0), so no test in this class can keep false alarms that rare and still "
                "detect H1. Lower eta, or add features."
            )
        if status == "unattained":
            return (
                "The two laws can agree in their moments only on part of their supports, so the value is approached "
                "only as the coefficients grow: the hyperplane is far along that path. Set a ridge for a bounded one."
            )
        if self.in_sample:
            return "The witnesses are the two tilted laws that meet on the hyperplane."
        return (
            f"On n observations the hyperplane's test has false alarms below exp(-{self.eta:.6g} n) "
            f"and misses below exp(-{value:.6g} n)."
        )

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The true exponents of the test, by Cramér's theorem. A ridge is charged at the best ρ for that test."""
        null, alternative = self.project(hyperplane)
        eta = cramer_rate(null, 1.0)
        return cramer_rate(alternative, -1.0, self.ridge * norm(hyperplane.coef) ** 2), eta
