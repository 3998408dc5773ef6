"""Programs that the user composed, from sets of laws and restrictions.

Any solver is given the quantity's own forms, and the exact checker gives the bracket. It repairs equalities itself.
Inequalities it only tests, so a solver's points are first pulled a little way towards ones that meet them with room.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..forms.expressions import constant
from ..forms.form import Points
from ..forms.terms import Affine, Ball, Doubt, Nonnegative, Norm, Penalty, Term
from ..hypotheses.base import Setting
from ..numerics.exchange import exchange
from ..numerics.floats import NEGLIGIBLE, Array
from ..programs.attempts import accuracy_for
from ..programs.method import NEWTON_STEPS, Method
from ..proof.claim import Problem
from ..results.certificate import Bounds, Evidence
from ..solvers.conic import NEWTON, Conic, MissingConeError, NoPointError

PULLS = (0.1, 10.0, 300.0, 1e4, 1e6, 1e8)  # in units of the accuracy that was asked of the solver
GENTLER_PULLS = (1e-3, 1e-5)
ASSUMED = "assumed"  # marks a primal point whose bracket takes the user's own constraints on trust
NEARBY = 1e-9  # of the largest coefficient: how far the checker may move a point whose penalty is taken on trust
DECISIVE = 1e-9  # the largest residual at which a value is taken to be infinite, or classes inseparable
DUST = 1e-7  # of the largest: a coefficient or a weight this small stands for zero
LEAST_MASS = 1e-30  # the least mass of a member where it may have some, so that a tilt may have some too
MAX_CELLS = 10_000_000


class Composed(Method):
    newton_form = "dual"
    max_fallback_cells = 200_000
    is_minimum = False  # the primal is a minimum, to which the penalty is added
    restriction: Penalty

    @abstractmethod
    def for_solver(self, listed: Array) -> Setting:
        """The data as a solver is given them. An exchange lists more points or routes."""

    @abstractmethod
    def read(self, primal: Points, dual: Points, listed: Array) -> Evidence:
        """A solver's points, in the user's coordinates."""

    @abstractmethod
    def coefficients(self, evidence: Evidence) -> Array:
        """The r that the restriction is about."""

    @abstractmethod
    def with_coefficients(self, evidence: Evidence, r: Array) -> Evidence: ...

    @abstractmethod
    def pulled(self, evidence: Evidence, share: float) -> Evidence:
        """With the other points this share of the way to safety."""

    def failing(self, evidence: Evidence) -> Array:
        """What an exchange should list next."""
        return np.zeros(0)

    def assuming(
        self, problem: Problem, points: dict[str, Any], evidence: Evidence
    ) -> tuple[Problem, list[Doubt], str]:
        """A problem whose hypotheses the checker can prove, the doubt in each that stands in, and any convention."""
        return problem, [], ""

    def why_unsettled(self) -> tuple[str, str]:
        return (
            "no solver's points could be made exactly feasible, as when a set or a restriction leaves no room",
            "widen it slightly, standardise the features, or pass a larger tol",
        )

    # Proposing points

    def solved(self, run: Conic, alter: Callable[[Any], Setting] = lambda on: on) -> Evidence:
        def solve(listed: Array) -> Evidence:
            on = replace(self.for_solver(listed), eta=constant(r"\eta", self.eta) if self.eta else None)
            return self.read(*run(self.kind.form(run.form, alter(on))), listed)

        rounds: list[Evidence] = []
        with suppress(NoPointError):
            rounds.extend(exchange(solve, self.failing, rounds=30))
        return rounds[-1] if rounds else Evidence()

    def conic(self, run: Conic) -> Evidence:
        return self.solved(run)

    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        run = Conic(NEWTON, "dual", accuracy_for(tol), {"max_iters": max_steps})
        return self.solved(run), run.report.iterations

    def aside(self, form: str, alter: Callable[[Any], Setting]) -> Evidence:
        """Solve a related program, whose points may prove this one degenerate."""
        try:
            return self.solved(Conic(NEWTON, form, 1e-10, {"max_iters": NEWTON_STEPS}), alter)
        except MissingConeError:
            return self.solved(Conic("CLARABEL", form, 1e-10), alter)

    def _safer(self, evidence: Evidence, share: float) -> Evidence:
        r, inside = self.coefficients(evidence), self.restriction.inside
        if "r" in inside:
            step = share * min(1.0, abs(r).max() / (abs(inside["r"]).max() or 1.0) or 1.0)
            r = r + step * (inside["r"] - r)
        shrunk = {
            t.multiplier: (1 - share) * evidence.dual[t.multiplier] for t in self.restriction if isinstance(t, Norm)
        }
        return self.pulled(self.with_coefficients(evidence._replace(dual={**evidence.dual, **shrunk}), r), share)

    def judge(self, evidence: Evidence, is_ours: bool, tol: float) -> tuple[Evidence, Bounds]:
        """Prove the points, or a degeneracy. Failing both, take the user's own constraints on trust."""
        if self.settles((best := self._ladder(evidence, tol))[1], tol):
            return self._sparser(*best, tol)
        proof = self.degeneracy()
        if proof and self.settles(bounds := self.check(proof), tol):
            return proof, bounds
        trusted = self._ladder(_assumed(evidence), tol) if evidence.primal else best
        if not self.settles(trusted[1], tol) and proof and self.settles(bounds := self.check(_assumed(proof)), tol):
            return _assumed(proof), bounds
        return trusted if self.settles(trusted[1], tol) else best

    def _sparser(self, evidence: Evidence, bounds: Bounds, tol: float) -> tuple[Evidence, Bounds]:
        """A coefficient that a restriction holds at zero is only near it. Make it zero, if the bracket allows."""
        r = self.coefficients(evidence) if self.restriction and evidence.primal else np.zeros(1)
        if not r[is_dust := abs(r) < DUST * abs(r).max()].any():
            return evidence, bounds
        sparse = self.with_coefficients(evidence, np.where(is_dust, 0.0, r))
        return (sparse, found) if self.settles(found := self.check(sparse), tol) else (evidence, bounds)

    def _ladder(self, evidence: Evidence, tol: float) -> tuple[Evidence, Bounds]:
        """Pull harder while that helps, or while an end of the bracket is infinite. If it only harms, pull less."""
        if not evidence.primal:
            return evidence, self.check(evidence)
        tried: list[tuple[Evidence, Bounds]] = []
        for pulls in (PULLS, GENTLER_PULLS):
            for pull in pulls:
                safer = self._safer(evidence, min(pull * accuracy_for(tol), 0.5))
                tried.append((safer, self.check(safer)))
                if self.settles(tried[-1][1], tol):
                    return tried[-1]
                if len(tried) > 1 and tried[-2][1].gap < tried[-1][1].gap < math.inf and pulls is PULLS:
                    break
        lowest, highest = min(tried, key=lambda pair: pair[1].upper)[0], max(tried, key=lambda pair: pair[1].lower)[0]
        both = lowest._replace(dual=highest.dual) if self.is_minimum else highest._replace(dual=lowest.dual)
        return min([(both, self.check(both)), *tried], key=lambda pair: pair[1].gap)

    # Judging them

    @property
    def can_be_precise(self) -> bool:
        return False

    def with_terms(self, problem: Problem, terms: Iterable[Term]) -> Problem:
        return replace(problem, terms=[term.for_checker() for term in terms])

    def check(self, evidence: Evidence) -> Bounds:
        with np.errstate(all="ignore"):
            found = self.bounds(evidence)
        is_nothing = found.lower <= 0 <= found.upper <= self.kind.absolute_tolerance
        if is_nothing or not (math.isfinite(found.value) or found.lower == math.inf):
            return found._replace(value=min(max(found.lower, 0.0), found.upper))
        return found

    def bounds(self, evidence: Evidence) -> Bounds:
        problem, points = self.for_checker(evidence)
        if ASSUMED not in evidence.primal or not points:
            return self.proven(problem, points, evidence)
        problem, doubts, convention = self.assuming(problem, points, evidence)
        if self.restriction:
            found, doubt = self._trusting(problem, points, evidence)
            doubts.append(doubt)
        else:
            found = self.proven(problem, points, evidence)
        if not doubts:
            return found._replace(convention=convention)
        residual, price = max(doubt.residual for doubt in doubts), sum(doubt.price for doubt in doubts)
        if found.regime != "optimal" and found.gap == 0 and not residual < DECISIVE:
            return Bounds(-math.inf)
        price = 0.0 if found.regime == "inseparable" else price
        words = f"your own constraints are taken to hold, which they do only up to a residual of {residual:.1e}"
        nothing = self.restriction.at(np.zeros(self.shape[1]), {})  # the function 0 achieves minus its penalty
        lower = max(found.lower - price, -math.inf if nothing.violation or self.is_minimum else 0.0 - nothing.value)
        return Bounds(
            lower, max(found.upper + price, lower), max(found.value, lower), found.regime, {"own": residual}, words
        )

    def _trusting(self, problem: Problem, points: dict[str, Any], evidence: Evidence) -> tuple[Bounds, Doubt]:
        """The bracket, given only the penalty's value at r, and the linear function below it that the dual gives."""
        from scipy.sparse import csr_array

        values = {**evidence.primal, **evidence.dual}
        if "ray" in values:
            growth = Penalty(tuple(term.recession() for term in self.restriction)).at(values["ray"], values)
            return self.proven(self.with_terms(problem, []), points, evidence), Doubt(max(growth), 0.0)
        if set(evidence.primal) == {ASSUMED}:  # no plane is feasible, even in a half-space that holds the constraints
            slope, cost = Penalty(tuple(t for t in self.restriction if t.multiplier in values)).conjugate_at(values)
            half = Nonnegative(
                csr_array(-np.broadcast_to(slope, self.shape[1])[None]), np.array([cost.value]), tag="half"
            )
            found = self.proven(self.with_terms(problem, [half]), points | {"yhalf": -1.0}, Evidence())
            return found, Doubt(cost.violation, 0.0)
        r = self.coefficients(evidence)
        at, (slope, cost) = self.restriction.at(r, values), self.restriction.conjugate_at(values)
        size, slope = abs(r).max() or 1.0, np.broadcast_to(slope, len(r))
        pinned: list[Term] = [Ball(None, -r, NEARBY * size, math.inf, "near")]
        below = [Affine(csr_array(slope[None]), np.array([-cost.value])), Ball(None, 0 * r, 4 * size, math.inf, "far")]
        spare = {"yfar": np.full(len(r), NEGLIGIBLE * (abs(slope).max() or 1.0) + cost.violation)}
        primal, dual = (self.proven(self.with_terms(problem, t), points | spare, evidence) for t in (pinned, below))
        if self.is_minimum:
            upper = primal.upper + at.value
            return Bounds(min(dual.lower, upper), upper, upper), self.restriction.doubt(r, values)
        lower = primal.lower - at.value
        return Bounds(lower, max(dual.upper, lower), lower), self.restriction.doubt(r, values)


def with_primal(evidence: Evidence, **values: Any) -> Evidence:
    return evidence._replace(primal={**evidence.primal, **values})


def _as_given(evidence: Evidence) -> Evidence:
    return evidence._replace(primal={name: value for name, value in evidence.primal.items() if name != ASSUMED})


def _assumed(evidence: Evidence) -> Evidence:
    return with_primal(evidence, **{ASSUMED: 1.0})


class Restricted(Composed):
    """A restriction of a program that has a method of its own, which keeps the data and reads the results."""

    def __init__(self, plain: Method, restriction: Penalty) -> None:
        self.plain, self.restriction = plain, restriction
        self.kind, self.features, self.laws, self.eta = plain.kind, plain.features, plain.laws, plain.eta

    @property
    def shape(self) -> tuple[int, int]:
        return self.plain.shape

    def at(self, eta: float | None) -> Restricted:
        return type(self)(self.plain.at(eta), self.restriction)

    def setting(self, complete: bool) -> Setting:
        return replace(self.plain.setting(False), penalty=self.restriction)

    def problem(self, evidence: Evidence) -> Problem:
        return self.with_terms(self.plain.problem(evidence), self.restriction)

    def points(self, evidence: Evidence) -> dict[str, Any]:
        return self.plain.points(_as_given(evidence)) | multipliers_in(evidence.dual, self.restriction)

    def bracketed(self, lower: float, upper: float, evidence: Evidence) -> Bounds:
        return self.plain.bracketed(lower, upper, evidence)

    def found(self, evidence: Evidence, bounds: Bounds) -> Any:
        return self.plain.found(_as_given(evidence), bounds)


def multipliers_in(dual: Mapping[str, Any], penalty: Penalty) -> dict[str, Any]:
    return {term.multiplier: dual[term.multiplier] for term in penalty if term.multiplier in dual}


def towards(law: Array, reference: Array, eta: float, share: float) -> Array:
    """A law within η of the reference with some room. Mixing in the reference lowers D at least in proportion."""
    mass = reference.sum()
    spent = law[law > 0] @ np.log(law[law > 0] / reference[law > 0])
    pull = np.nan_to_num(4 * max(spent - eta, 0.0) / max(spent + math.log(mass or 1.0), 1e-300) + 10 * share, nan=1.0)
    return law + min(pull, 1.0) * (reference / (mass or 1.0) - law)
