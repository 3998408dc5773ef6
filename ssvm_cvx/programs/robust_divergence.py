"""The worst-case divergence from a moment class (Prop. 2.1).

    primal   max  μ(log ℓ)     over ℓ = 1 + λ·(ψ − moments) ≥ 0 on the whole support
    dual     min  D(μ‖π)       over π in the class

Every such ℓ has π(ℓ) ≤ 1 across the class, if the multiplier of each one-sided bound is non-negative.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..model.distributions import Distribution, check_distribution
from ..model.features import linear
from ..model.maps import columns
from ..model.members import Members, Working
from ..model.moment_class import MomentClass
from ..model.points import Alphabet, show
from ..numerics.floats import ROUNDING, Array, relative_entropy
from ..numerics.interior import weighted_centre
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..solvers.conic import Conic, NoPointError
from ..solvers.likelihood import solve_likelihood
from ..solvers.minimax import highest_mean
from .atoms import labelled
from .log_class import ClassRows, log_hyperplane, member_law
from .population import RobustDivergenceObjective
from .program import NEWTON_STEPS, Program
from .quantity import INFINITE, Quantity

if TYPE_CHECKING:
    import cvxpy as cp

Solver = Callable[[Working, Array], tuple[Array, Array]]


def robust_divergence(mu: Distribution, moment_class: MomentClass) -> Program:
    """min D(μ‖π) over the π in a moment class.

    The hyperplane is log ℓ*, with threshold μ(log ℓ*). The witness is the worst-case law π*.
    On the "observed" support, 2n times the value is Owen's empirical likelihood statistic.
    """
    return Program(RobustDivergence(mu, moment_class))


def primal(rows: ClassRows, mu: Array) -> cp.Problem:
    import cvxpy as cp

    multipliers, ell = cp.Variable(rows.excess.shape[1], name="lambda"), cp.Variable(len(mu), name="ell", nonneg=True)
    constraints = labelled(log_class=ell <= 1 + rows.excess @ multipliers, **rows.signs(multipliers))
    return cp.Problem(cp.Maximize(mu[mu > 0] @ cp.log(ell[mu > 0])), constraints)


def dual(rows: ClassRows, mu: Array) -> cp.Problem:
    import cvxpy as cp

    pi, seen = cp.Variable(len(mu), name="pi", nonneg=True), mu > 0
    return cp.Problem(cp.Minimize(mu[seen] @ (np.log(mu[seen]) - cp.log(pi[seen]))), labelled(**rows.holds(pi)))


class RobustDivergence(Quantity):
    name = "robust_divergence"
    population = RobustDivergenceObjective

    def __init__(self, mu: Distribution, moment_class: MomentClass) -> None:
        self.law = mu = check_distribution(mu, "mu")
        if not isinstance(moment_class, MomentClass):
            raise InputError(
                f"moment_class must be a MomentClass, not {type(moment_class).__name__}: see MomentClass.of()."
            )
        self.moment_class = moment_class
        weights = mu.weights if mu.is_uniform else mu.weights[mu.weights > 0]
        if (members := moment_class.members) is None:
            self.members, self._mu = moment_class.on(mu.support, "mu", whole=mu), weights
        else:
            points = members.limits.features.layout.conform(mu.support, "mu")
            if members.interval is not None:
                points = columns(points, "mu")[:, 0]
                values = points[members.interval.contains(points)]
                members = members.extended(np.setdiff1d(values, members.points)).settled()
            alphabet = Alphabet(members.points)
            if (at := alphabet.locate(points)).min() < 0:
                raise InputError(
                    f"mu has mass at {show(points, at.argmin())}, outside the class's support: "
                    "widen the support, or use support='observed'."
                )
            self.members, self._mu = members, np.bincount(alphabet.first[at], weights, len(members))
        self.features = self.members.limits.features

    @property
    def laws(self) -> tuple[Distribution, ...]:
        return (self.law,)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.members), self.members.limits.width

    def mu(self, members: Members) -> Array:
        """μ on the class's points."""
        return self._mu if members is self.members else np.pad(self._mu, (0, len(members) - len(self._mu)))

    @cached_property
    def _stated_members(self) -> Members:
        """An interval is stated on a grid, with the worst-case law's atoms added."""
        if self.members.interval is None:
            return self.members
        with np.errstate(all="ignore"):
            return self.members.extended(self._exchange(self._interior(NEWTON_STEPS, [])).dual.get("atoms"))

    @property
    def hypotheses(self) -> tuple[Any, ...]:
        return self.moment_class, self.law

    def between(self, h0: Any, h1: Any) -> Program:
        return robust_divergence(h1, h0)

    def statement(self, form: str, eta: cp.Parameter | None) -> cp.Problem:
        members = self._stated_members
        rows = ClassRows.stated(self.moment_class.stated_limits(members.limits), members)
        return (primal if form == "primal" else dual)(rows, self.mu(members))

    def conic(self, run: Conic) -> Evidence:
        def solver(working: Working, mu: Array) -> tuple[Array, Array]:
            solved = run(lambda: (primal if run.form == "primal" else dual)(ClassRows.conditioned(working), mu))
            if run.form == "primal":
                return solved.variable("lambda"), solved.multiplier("log_class")
            return solved.multiplier("moments"), solved.variable("pi")

        if proof := self.degeneracy():  # run it all the same, for what it says
            solver(self.members.on(None), self._mu)
            return proof
        return self._exchange(solver, accuracy=1e-8)

    @staticmethod
    def _interior(max_steps: int, steps: list[int]) -> Solver:
        def solver(working: Working, mu: Array) -> tuple[Array, Array]:
            weights = np.pad(mu, (0, len(working.conditioned) - len(mu)))
            found = weighted_centre(working.conditioned, working.offsets, weights, max_steps)
            steps.append(found.steps)
            return found.point, found.multipliers

        return solver

    def newton(self, max_steps: int) -> tuple[Evidence, int]:
        steps: list[int] = []
        if self.moment_class.members is None and self.members.limits.is_plain:  # try it as a regular problem first
            excess, frame = replace(self.members.cloud, weights=self._mu), self.members.cone.frame
            multipliers, pi, taken = solve_likelihood(excess, frame, min(max_steps, 30))
            if pi is not None:
                return Evidence({"lambda": multipliers}, {"pi": pi}), taken
            steps.append(taken)
        evidence = self.degeneracy() or self.repair(self._exchange(self._interior(max_steps, steps)))
        return evidence, sum(steps)

    def _exchange(self, solver: Solver, accuracy: float = 1e-12) -> Evidence:
        """Solve on the points at hand. On an interval, add points where ℓ dips below zero, and solve again."""
        face, atoms = self.members.face, np.zeros(0)
        for _ in range(10):
            members = self.members.extended(atoms)
            working = members.on(face)
            try:
                found, pi = solver(working, self.mu(members)[working.inside])
            except NoPointError:
                if not len(atoms):
                    raise
                break
            multipliers = working.multipliers(found)
            laws = {"pi": working.widen(pi)} | ({"atoms": atoms} if len(atoms) else {})
            spots = members.turning_points(multipliers) if face is None else atoms
            if not len(spots) or not (dips := members.limits.excess(spots) @ multipliers < -1 - accuracy).any():
                break
            atoms = np.append(atoms, members.around(spots[dips]))
        return Evidence({"lambda": multipliers}, laws, face)

    def degeneracy(self) -> Evidence | None:
        face = self.members.face
        return Evidence(face=face) if self._mu[~self.members.on(face).inside].any() else None

    def repair(self, evidence: Evidence) -> Evidence:
        if not evidence.primal:
            return evidence
        members = self.members.extended(evidence.dual.get("atoms"))
        mu, pi = self.mu(members), np.maximum(evidence.dual["pi"], 0.0)
        pi = np.maximum(pi, mu * 1e-30)
        candidates = [
            (evidence.dual.get("atoms"), np.where((mu > 0) | (pi > 1e-9), pi, 0.0)),
            (evidence.dual.get("atoms"), pi),
        ]
        if members.interval is not None and evidence.face is None:
            roots, law = members.gathered(pi, mu > 0, evidence.primal["lambda"])
            candidates.insert(0, (roots, np.append(law[: len(self.members)], law[len(members) :])))
        tried = []
        for atoms, law in candidates:
            law = self.members.extended(atoms).on(evidence.face).nearest_member(law, evidence.primal["lambda"])
            repaired = evidence._replace(dual={"pi": law} | ({} if atoms is None else {"atoms": atoms}))
            found = self.check(repaired)
            if found.upper - found.lower <= 1e-8 * found.value + 1e-14:
                return repaired
            tried.append((found.upper, repaired))
        return min(tried, key=lambda pair: pair[0])[1]

    def bounds(self, evidence: Evidence) -> Bounds:
        members = self.members.extended(evidence.dual.get("atoms"))
        working, mu = members.on(evidence.face), self.mu(members)
        if not members.holds_between(evidence.face):
            return Bounds()
        if working.face is not None and mu[~working.inside].any():
            return INFINITE
        if not evidence.primal:
            return Bounds()
        multipliers, pi = evidence.primal["lambda"], evidence.dual["pi"]
        on_face = mu if working.face is None else mu[working.inside]
        value, lower = (float((on_face * logs[: len(on_face)]).sum()) for logs in working.log_ell(multipliers))
        (upper, rounding), (cost, residual) = relative_entropy(mu, pi), working.mismatch(pi, multipliers)
        return Bounds(
            lower - 4 * ROUNDING * abs(lower), upper + rounding + cost, value, "optimal", {"moments": residual}
        )

    def interpret(self, evidence: Evidence, bounds: Bounds) -> dict[str, Any]:
        members = self.members.extended(evidence.dual.get("atoms"))
        working = members.on(evidence.face)
        if bounds.regime == "infinite" and evidence.face is not None:
            normal, centre, constant = members.limits.affine(evidence.face)
            mean = float(self._mu @ np.where(working.inside, 0.0, members.excess @ evidence.face))
            return {"hyperplane": Hyperplane(self.features, normal, centre, mean / 2 - constant), "witnesses": ()}
        if not evidence.primal:
            return {"hyperplane": log_hyperplane(working, np.zeros(len(members.limits.column)), 0.0), "witnesses": ()}
        pi = evidence.dual["pi"]
        if self.moment_class.members is None:
            whole = np.zeros(len(self.law))
            whole[slice(None) if len(pi) == len(whole) else self.law.weights > 0] = pi
            witness = Distribution(self.law.points, whole, None, self.law.on_alphabet)
        else:
            witness = member_law(members, pi)
        return {"hyperplane": log_hyperplane(working, evidence.primal["lambda"], bounds.value), "witnesses": (witness,)}

    def explain(self, status: str, value: float) -> str:
        if why := self.moment_class.why_empty:
            return f"The divergence is infinite because {why}"
        if status == "infinite":
            return (
                "No member of the class has mass at all of mu's points, so the divergence is infinite: the hyperplane "
                "has every member's mean on one side and mu's on the other. Check the moments, or widen the support."
            )
        return "The witness is the worst-case law: the member of the class under which mu is most likely."

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The best ℓ along the hyperplane's direction, of which the class bounds the mean from above."""
        members = self._stated_members
        direction = Hyperplane(hyperplane.features, hyperplane.normal, hyperplane.centre, 0.0)
        scores, working = direction(members.points), members.on(members.face)
        distinct, codes = np.unique(scores, return_inverse=True)
        line = MomentClass(
            linear(),
            upper=[highest_mean(working.conditioned, working.offsets, scores[working.inside])[0]],
            support=distinct,
        )
        mu = Distribution(distinct, np.bincount(codes, self.mu(members)))
        return robust_divergence(mu, line).solve().value, None
