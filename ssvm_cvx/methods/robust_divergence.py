"""The divergence from a moment class: the weighted analytic centre of the functions ℓ ≥ 0."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..forms.terms import Penalty
from ..hypotheses.base import Law as Single
from ..hypotheses.moment_class import MomentClass
from ..hypotheses.moments import Classes, ClassRows
from ..model.distributions import Distribution, exact_weights
from ..model.maps import columns
from ..model.members import Members, Working
from ..model.points import show
from ..numerics.conditioned import FEW_CELLS
from ..numerics.exchange import exchange
from ..numerics.floats import MEAN_ERROR, Array, is_pmf, relative_entropy
from ..numerics.interior import highest_mean, weighted_centre
from ..numerics.tolerances import CONIC_ACCURACY, DUST, NO_GAP, SUMMED
from ..programs.method import INFINITE, NEWTON_STEPS, Method, Statement
from ..proof.claim import Law, Problem
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..solvers.conic import Conic, NoPointError
from ..solvers.likelihood import solve_likelihood
from .log_class import (
    ON_A_FACE,
    class_points,
    likelihood_slope,
    log_hyperplane,
    member_law,
    multipliers_of,
    on_an_interval,
)

if TYPE_CHECKING:
    from ..numerics.precise.newton import Budget

Solver = Callable[[Working, Array], tuple[Array, Array]]
NEWTON_DIP = 1e-12  # how far ℓ may dip below zero between the listed points


def places_of(mu: Distribution, members: Members) -> Array:
    """Where μ's points are among the class's."""
    points = members.limits.features.layout.conform(mu.support, "mu")
    points = points if members.interval is None else columns(points, "mu")[:, 0]
    if (at := members.alphabet.locate(points)).min() < 0:
        raise InputError(
            f"mu has mass at {show(points, at.argmin())}, outside the class's support: "
            "widen the support, or use support='observed'."
        )
    return members.alphabet.first[at] if members.interval else at


class Likelihood(Method):
    def __init__(self, kind: Statement, mu: Distribution, moment_class: MomentClass, plainly: bool = False) -> None:
        """`plainly` keeps to the features as stated, and to the whole support."""
        self.kind, self.law, self.laws, self.moment_class = kind, mu, (mu,), moment_class
        weights = mu.weights if mu.is_uniform else mu.weights[mu.weights > 0]
        if (members := moment_class.members) is None:
            self.members, self._mu = moment_class.on(mu.support, "mu", whole=mu), weights
        else:
            if members.interval is not None:
                points = columns(members.limits.features.layout.conform(mu.support, "mu"), "mu")[:, 0]
                members = members.extended(np.setdiff1d(points[members.interval.contains(points)], members.points))
            self.members, self._mu = members, np.bincount(places_of(mu, members), weights, len(members))
        self.members = moment_class.plainly(self.members) if plainly else self.members
        self.features = self.members.limits.features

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

    def stated_on(self, members: Members) -> Classes:
        return self._classes(
            ClassRows.stated(self.moment_class.stated_limits(members.limits), members), self.mu(members)
        )

    def _classes(self, rows: ClassRows, mu: Array) -> Classes:
        seen = np.flatnonzero(mu)
        sides = rows, Single(self.kind.roles[1], len(seen), None, mu[seen])
        return Classes(sides=sides, shared=(seen, np.arange(len(seen))), width=self.shape[1], penalty=Penalty())

    def setting(self, complete: bool) -> Classes:
        return self.stated_on(self._stated_members if complete else self.members)

    def conic(self, run: Conic) -> Evidence:
        def solver(working: Working, mu: Array) -> tuple[Array, Array]:
            point, laws = run(self.kind.form(run.form, self._classes(ClassRows.conditioned(working), mu)))
            return point["lambda"], laws["pi"]

        if proof := self.degeneracy():  # run it all the same, for what it says
            solver(self.members.on(None), self._mu)
            return proof
        return self._exchange(solver, accuracy=CONIC_ACCURACY)

    @staticmethod
    def _interior(max_steps: int, steps: list[int]) -> Solver:
        def solver(working: Working, mu: Array) -> tuple[Array, Array]:
            weights = np.pad(mu, (0, len(working.conditioned) - len(mu)))
            found = weighted_centre(working.conditioned, working.offsets, weights, max_steps)
            steps.append(found.steps)
            return found.point, found.multipliers

        return solver

    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        steps: list[int] = []
        if evidence := self._as_regular(min(max_steps, 30), tol, steps):
            return evidence, sum(steps)
        evidence = self.degeneracy() or self.repair(self._exchange(self._interior(max_steps, steps)))
        return evidence, sum(steps)

    def _as_regular(self, max_steps: int, tol: float, steps: list[int]) -> Evidence | None:
        """The quick way, which gives up on a class that is on a face, or nearly."""
        members, mu = self.members, self._mu
        is_smooth = members.limits.is_plain and (self.moment_class.members is None or mu.min() > 0)
        if not is_smooth or self.moment_class.members is not None:
            if members.interval or members.cloud.cells <= FEW_CELLS or members.face is not None:
                return None
        seen = slice(None) if is_smooth else np.flatnonzero(mu)
        excess = replace(members.cloud, rows=members.cloud.rows[seen], weights=mu[seen])
        walls = None if is_smooth else members.on(None).rows
        found = solve_likelihood(excess, members.cone.frame, walls, max_steps, tol)
        steps.append(found.steps)
        if (pi := found.pi) is None:
            return None
        if not is_smooth:
            at, masses = found.at_walls
            pi = np.bincount(at, masses * (masses > SUMMED), len(mu))[: len(mu)].astype(float)
            pi[seen] += found.pi
        multipliers = np.where(members.limits.one_sided, np.maximum(found.multipliers, 0.0), found.multipliers)
        return Evidence({"lambda": multipliers}, {"pi": np.multiply(pi, 1 / pi.sum(), out=pi)})

    def _exchange(self, solver: Solver, accuracy: float = NEWTON_DIP) -> Evidence:
        """On an interval, add points where ℓ dips below zero. A conic solver can then do worse, so keep the best."""
        face = self.members.face

        def solve(atoms: Array) -> tuple[Evidence, Array]:
            members = self.members.extended(atoms)
            working = members.on(face)
            found, pi = solver(working, self.mu(members)[working.inside])
            multipliers, laws = working.multipliers(found), {"pi": working.widen(pi)}
            evidence = Evidence({"lambda": multipliers}, laws | ({"atoms": atoms} if len(atoms) else {}), face)
            return evidence, members.failing(multipliers, accuracy) if face is None else np.zeros(0)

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
            (evidence.dual.get("atoms"), np.where((mu > 0) | (pi > DUST), pi, 0.0)),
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
            if found.upper - found.lower <= CONIC_ACCURACY * found.value + NO_GAP:
                return repaired
            tried.append((found.upper, repaired))
        return min(tried, key=lambda pair: pair[0])[1]

    def bounds(self, evidence: Evidence) -> Bounds:
        face = self.members.face if self.members.interval else None
        if self.members.interval is None or (face is not None and np.array_equal(evidence.face, face)):  # type: ignore[arg-type]
            return self._in_floats(evidence)
        size = len(self.members) * (face is None and evidence.face is None)
        return on_an_interval(size, partial(self._in_floats, evidence), partial(self.exact_bounds, evidence))

    def _in_floats(self, evidence: Evidence) -> Bounds:
        members = self.members.extended(evidence.dual.get("atoms"))
        working, mu = members.on(evidence.face), self.mu(members)
        if working.face is not None and mu[~working.inside].any():
            return INFINITE._replace(convention=ON_A_FACE if working.size else "")
        if not evidence.primal:
            return Bounds()
        multipliers = evidence.primal["lambda"]
        value, lower = working.mean_log_ell(multipliers, mu if working.face is None else mu[working.inside])
        if (pi := evidence.dual.get("pi")) is None:  # as when an exchange compares its rounds
            return Bounds(lower, np.inf, value)
        (upper, rounding), (move, residual) = relative_entropy(mu, pi), working.move(pi, mu, likelihood_slope)
        return Bounds(
            lower,
            (upper + rounding + move.costs[0] + move.size**2) * (1 + MEAN_ERROR),
            value,
            "optimal",
            {"moments": residual},
            ON_A_FACE if working.face is not None else move.convention,
        )

    def problem(self, evidence: Evidence) -> Problem:
        given = self.moment_class.for_checker(self.members.extended(evidence.dual.get("atoms")))
        seen = np.flatnonzero(self._mu)
        mu = Law(None, exact_weights(self._mu[seen], self.law.n), [given.labels[at] for at in seen.tolist()])
        return Problem(self.kind.program, (given, mu))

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

    def found(self, evidence: Evidence, bounds: Bounds) -> dict[str, object]:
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

    def highest_mean(self, hyperplane: Hyperplane) -> tuple[Distribution, float]:
        """The law of the hyperplane's function under μ, on all its values, and its highest mean across the class."""
        members = self._stated_members
        direction = Hyperplane(hyperplane.features, hyperplane.normal, hyperplane.centre, 0.0)
        scores, working = direction(members.points), members.on(members.face)
        distinct, codes = np.unique(scores, return_inverse=True)
        top, _ = highest_mean(working.conditioned, working.offsets, scores[working.inside])
        return Distribution(distinct, np.bincount(codes, self.mu(members))), top
