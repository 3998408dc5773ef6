"""The worst-case divergence from a moment class (Prop. 2.1).

    primal   max  μ(log ℓ)     over ℓ = 1 + λ·(ψ − moments) ≥ 0 on the whole support
    dual     min  D(μ‖π)       over π in the class

Every such ℓ has π(ℓ) ≤ 1 across the class, if the multiplier of each one-sided bound is non-negative.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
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
from ..numerics.exchange import exchange
from ..numerics.floats import MEAN_ERROR, Array, is_pmf, relative_entropy
from ..numerics.interior import weighted_centre
from ..proof.claim import Law, Problem
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..solvers.conic import Conic, NoPointError
from ..solvers.likelihood import solve_likelihood
from ..solvers.minimax import highest_mean
from .atoms import labelled
from .claims import class_of, class_points, exact_weights, multipliers_of
from .log_class import ON_A_FACE, ClassRows, likelihood_slope, log_hyperplane, member_law
from .population import RobustDivergenceObjective
from .program import NEWTON_STEPS, Program
from .quantity import INFINITE, Quantity

if TYPE_CHECKING:
    import cvxpy as cp

    from ..numerics.precise.newton import Budget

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
                members = members.extended(np.setdiff1d(values, members.points))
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

    @property
    def is_continuous(self) -> bool:  # type: ignore[override]
        return self.members.interval is not None and self.members.face is None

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
        """On an interval, add points where ℓ dips below zero. A conic solver can then do worse, so keep the best."""
        face = self.members.face

        def solve(atoms: Array) -> tuple[Evidence, Array]:
            members = self.members.extended(atoms)
            working = members.on(face)
            found, pi = solver(working, self.mu(members)[working.inside])
            multipliers, laws = working.multipliers(found), {"pi": working.widen(pi)}
            spots = members.turning_points(multipliers) if face is None else np.zeros(0)
            dips = -1 - members.limits.excess(spots) @ multipliers if len(spots) else spots
            evidence = Evidence({"lambda": multipliers}, laws | ({"atoms": atoms} if len(atoms) else {}), face)
            return evidence, members.around(spots[dips > accuracy]) if len(spots) else spots

        rounds: list[tuple[Evidence, Array]] = []
        try:
            rounds.extend(exchange(solve, lambda found: found[1]))
        except NoPointError:
            if not rounds:
                raise
        points = [Evidence(evidence.primal, {}, face) for evidence, _ in rounds[-3:]]
        best = max(points, key=lambda point: self.check(point).lower) if len(points) > 1 else points[0]
        return best._replace(dual=rounds[-1][0].dual)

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
        if members.interval is not None and (members.face is None or not np.array_equal(evidence.face, members.face)):  # type: ignore[arg-type]
            return self.exact_bounds(evidence)
        if working.face is not None and mu[~working.inside].any():
            return INFINITE._replace(convention=ON_A_FACE if working.size else "")
        if not evidence.primal:
            return Bounds()
        multipliers, pi = evidence.primal["lambda"], evidence.dual["pi"]
        on_face = mu if working.face is None else mu[working.inside]
        logs, least = (part[: len(on_face)] * on_face for part in working.log_ell(multipliers))
        (upper, rounding), (move, residual) = relative_entropy(mu, pi), working.move(pi, mu, likelihood_slope)
        return Bounds(
            least.sum() - MEAN_ERROR * abs(least).sum(),
            (upper + rounding + move.costs[0] + move.size**2) * (1 + MEAN_ERROR),
            logs.sum(),
            "optimal",
            {"moments": residual},
            ON_A_FACE if working.face is not None else move.convention,
        )

    def problem(self, evidence: Evidence) -> Problem:
        given = class_of(self.moment_class, self.members.extended(evidence.dual.get("atoms")))
        seen = np.flatnonzero(self._mu)
        mu = Law(None, exact_weights(self._mu[seen], self.law.n), [given.labels[at] for at in seen.tolist()])
        return Problem(self.name, (given, mu))

    def points(self, evidence: Evidence) -> dict[str, Any]:
        pi, members = evidence.dual.get("pi"), self.members.extended(evidence.dual.get("atoms"))
        pi = pi if pi is not None and is_pmf(pi, len(members)) else None
        face = None if evidence.exact else evidence.face
        return class_points(0, self.moment_class, members, face, evidence.primal.get("lambda"), pi)

    def precisely(self, goal: float, budget: Budget) -> Iterator[Evidence]:
        from ..solvers.precise.classes import candidates

        for found in candidates(
            lambda atoms: self.problem(Evidence({}, {"atoms": atoms})), self.members.far_points, goal, budget
        ):
            face = multipliers_of(self.members, found["face0"], unit=True) if "face0" in found else None
            point = {"lambda": multipliers_of(self.members, found["r0"])} if "r0" in found else {}
            laws = {name: found[key] for name, key in (("pi", "nu0"), ("atoms", "atoms")) if len(found.get(key, ()))}
            yield Evidence(point, laws, face, {name: found[name] for name in ("r0", "face0") if name in found})

    def interpret(self, evidence: Evidence, bounds: Bounds) -> dict[str, Any]:
        members = self.members.extended(evidence.dual.get("atoms"))
        working = members.on(evidence.face)
        if bounds.regime == "infinite" and evidence.face is not None:
            normal, centre, constant = members.limits.affine(evidence.face)
            mean = float(self._mu @ np.maximum(self.members.excess @ evidence.face, 0.0))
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
