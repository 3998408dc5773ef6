"""The minimax exponent between two moment classes, or a class and a single law."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..forms.expressions import constant
from ..forms.terms import Penalty
from ..hypotheses import base
from ..hypotheses.moments import Classes, ClassRows
from ..hypotheses.rivals import Rivals, Single, points_of
from ..model.distributions import exact_weights
from ..model.interval import chebyshev_points
from ..model.maps import columns
from ..model.members import Working
from ..model.points import take
from ..numerics.exchange import exchange, last
from ..numerics.feasibility import entropy_slope
from ..numerics.floats import MEAN_ERROR, ROUNDING, Array, as_pmf, is_pmf, pairwise_error, reserve
from ..numerics.hoeffding import hoeffding_law, partial_divergence
from ..numerics.interior import highest_mean
from ..numerics.rounding import log_mgf_above
from ..numerics.tolerances import CONIC_ACCURACY, NO_GAP, TINY
from ..programs.method import INFINITE, NEWTON_STEPS, Method, Statement, overspending
from ..proof.claim import Law, Problem
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..solvers.conic import Conic
from ..solvers.minimax import LIMIT_RHO, solve_minimax
from ..solvers.minimax_points import Hypothesis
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

Solver = Callable[[Rivals], tuple[Sequence[Array], float, Sequence[Array]]]
FEW_ATOMS = 8  # a law on so few points costs as much to make exact as one with this many times the features
MOST_ROUNDS = 14  # of adding points. Each reaches four times as far along an endless interval
AFFORDABLE = 4e-7  # of the value: what leaving more of η unspent may cost
NEWTON_DIP = 1e-11  # how far a constraint may fail between the listed points


class Minimax(Method):
    eta: float
    laws = ()

    def __init__(self, kind: Statement, class0: Any, class1: Any, eta: float, plainly: bool = False) -> None:
        """`plainly` keeps to the features as stated, and to the whole supports."""
        self.kind, self.eta, self.classes = kind, eta, (class0, class1)
        self.rivals = Rivals.of({"class0": class0, "class1": class1})
        if plainly:
            sides = zip(self.rivals.sides, self.classes, strict=True)
            plain = (s if isinstance(s, Single) else given.plainly(s.members).on(None) for s, given in sides)
            self.rivals = Rivals(tuple(plain), self.rivals.layout)
        limits = next(side.members.limits for side in self.rivals.sides if isinstance(side, Working))
        self.features, self._width = limits.features, limits.width

    @property
    def shape(self) -> tuple[int, int]:
        return sum(len(side.inside) for side in self.rivals.sides), self._width

    @property
    def is_continuous(self) -> bool:  # type: ignore[override]
        return bool(self.rivals.intervals)

    def _classes(self, rivals: Rivals, rows: Callable[[int, Working], ClassRows], shared: Sequence[Array]) -> Classes:
        sides = [
            base.Law(role, len(side.law), None, side.law) if isinstance(side, Single) else rows(role.side, side)
            for role, side in zip(self.kind.roles, rivals.sides, strict=True)
        ]
        return Classes(
            sides=sides, shared=shared, width=self._width, penalty=Penalty(), eta=constant(r"\eta", self.eta)
        )

    def stated_on(self, rivals: Rivals) -> Classes:
        def rows(k: int, side: Working) -> ClassRows:
            return ClassRows.stated(self.classes[k].stated_limits(side.members.limits), side.members, str(k))

        return self._classes(rivals, rows, rivals.common)

    def setting(self, complete: bool) -> Classes:
        rivals = self.rivals
        if complete and rivals.intervals:  # an interval is stated on a grid, with the least-favourable atoms added
            with np.errstate(all="ignore"):
                rivals = rivals.extended(self.newton(NEWTON_STEPS, 1.0)[0].dual.get("atoms"))
        if complete and not len(rivals.common[0]):
            raise InputError(
                "the two supports have no point in common, so the exponent is infinite and has no CVXPY form."
            )
        return self.stated_on(rivals)

    def conic(self, run: Conic) -> Evidence:
        def solver(rivals: Rivals) -> tuple[Sequence[Array], float, Sequence[Array]]:
            on = self._classes(rivals, lambda k, side: ClassRows.conditioned(side, str(k)), rivals.shared)
            point, laws = run(self.kind.form(run.form, on))
            rho, none = max(float(point["rho"][0]), 0.0), np.zeros(0)
            multipliers = [point.get("rho_lambda0", none) / max(rho, TINY), point.get("lambda1", none)]
            return multipliers, rho, [laws.get("pi0", none), laws.get("pi1", none)]

        return self._exchange(solver, CONIC_ACCURACY) if len(self.rivals.shared[0]) else Evidence()

    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        steps = []

        def solver(rivals: Rivals) -> tuple[Sequence[Array], float, Sequence[Array]]:
            null, alternative = (
                Hypothesis(None, at, side.law[at]) if isinstance(side, Single) else Hypothesis(side.rows, at)
                for side, at in zip(rivals.sides, rivals.shared, strict=True)
            )
            found = solve_minimax(null, alternative, self.eta, max_steps)
            steps.append(found.steps)
            return found.multipliers, found.rho, found.members

        return self.degeneracy() or self.repair(self._exchange(solver, NEWTON_DIP)), sum(steps)

    def _exchange(self, solver: Solver, accuracy: float) -> Evidence:
        """On intervals, add points where a constraint fails."""

        def solve(atoms: Array) -> Evidence:
            rivals = self.rivals.extended(atoms)
            found, rho, pis = solver(rivals)
            point: dict[str, Any] = {"rho": rho}
            laws = {"atoms": atoms} if len(atoms) else {}
            for k, side in rivals.classes:
                point[f"lambda{k}"], laws[f"pi{k}"] = side.multipliers(found[k]), side.widen(pis[k])
            return Evidence(point, laws)

        return last(exchange(solve, partial(self.failing, accuracy), rounds=MOST_ROUNDS))

    def failing(self, accuracy: float, evidence: Evidence) -> Array:
        rivals = self.rivals.extended(evidence.dual.get("atoms"))
        return rivals.failing(self._multipliers(evidence.primal), evidence.primal["rho"], accuracy)

    @staticmethod
    def _multipliers(point: Any) -> list[Array | None]:
        return [point.get("lambda0"), point.get("lambda1")]

    @cached_property
    def sure_alarm(self) -> Evidence | None:
        """The ℓ₀ that is largest wherever H₁ can be: there it is 1 over the most mass that a null law has there.

        A single null law needs no multipliers. None if H₁ can be wherever H₀ can.
        """
        null, at = self.rivals.sides[0], self.rivals.shared[0]
        if len(at) == null.inside.sum():
            return None
        if isinstance(null, Single) or not len(at):
            return Evidence({"rho": math.inf})
        if null.rows.surround_origin(np.append(at, np.arange(null.size, len(null.rows)))):  # some null law lives there
            return None

        def solve(atoms: Array) -> Evidence:
            rivals = self.rivals.extended(atoms)
            side, at = rivals.classes[0][1], rivals.shared[0]
            mass, found = highest_mean(side.conditioned, side.offsets, np.bincount(at, minlength=side.size))
            return Evidence({"rho": math.inf, "lambda0": side.multipliers(found / max(mass, TINY))}, {"atoms": atoms})

        return last(exchange(solve, partial(self.failing, 1e-12)))._replace(dual={})

    def degeneracy(self) -> Evidence | None:
        proof = self.sure_alarm
        return proof if proof and self.check(proof).regime == "infinite" else None

    def repair(self, evidence: Evidence) -> Evidence:
        if not evidence.dual:
            return evidence
        rivals, tried = self.rivals.extended(evidence.dual.get("atoms")), []
        point, budget = evidence.primal, self.eta - reserve(self.eta, FEW_ATOMS * self._width)
        sides = [(f"lambda{k}", side.members) for k, side in rivals.classes if k in rivals.intervals]
        point = {**point, **{name: members.bounded_below(point[name]) for name, members in sides}}
        for dust in (1e-7, 1e-11, 0.0):
            laws = dict(evidence.dual)
            for k, side in rivals.classes:
                pi = as_pmf(laws[f"pi{k}"])
                laws[f"pi{k}"] = side.nearest_member(
                    np.where(pi > dust, pi, 0.0), point[f"lambda{k}"] * (1.0 if k else min(point["rho"], 1.0))
                )
            laws["mu"] = hoeffding_law(rivals.on_shared(laws), budget)
            found = self.check(repaired := Evidence(point, laws))
            # Atoms that crowd together cost more to make exact than their number tells.
            if 0 < (over := found.residuals.get("false_alarm", 0.0)) * point["rho"] < AFFORDABLE * found.value:
                laws["mu"] = hoeffding_law(rivals.on_shared(laws), max(budget - 2 * over, budget / 2))
                found = self.check(repaired)
            if found.upper - found.lower <= CONIC_ACCURACY * found.value + NO_GAP:
                return repaired
            tried.append((found.upper, repaired))
        return min(tried, key=lambda pair: pair[0])[1]

    def _objective(self, rivals: Rivals, point: Any, surely: bool = False) -> list[float]:
        """The primal objective before −ρη, and a lower bound on it."""
        rho, (null, alternative) = point["rho"], rivals.sides
        results = []
        for (log0, log1), doubt in zip(rivals.logs(self._multipliers(point), rho, surely), (0.0, 1.0), strict=True):
            weighted = rho * log0 if rho else 0.0
            scores = log1 + weighted - doubt * ROUNDING * (abs(log1) + abs(weighted))
            single, kappa, at = (
                (null, rho, rivals.shared[0]) if isinstance(null, Single) else (alternative, 1.0, rivals.shared[1])
            )
            if not isinstance(single, Single) or not kappa:
                results.append(float(scores.min()))
                continue
            mass = single.law[at].sum() if len(at) < len(single.law) else 1.0
            law = single.law[at] / mass
            above, rounding, _ = log_mgf_above(-scores / kappa, law, np.log(law))
            mass_doubt = doubt * pairwise_error(len(single.law)) * (1 - math.log(mass)) * (len(at) < len(single.law))
            results.append(-kappa * (above - (1 - doubt) * rounding + math.log(mass) + mass_doubt))
        return results

    def _never_misses(self, rivals: Rivals, point: Any) -> bool:
        """Whether log ℓ₀ > η wherever H₁ can be."""
        null, at = rivals.sides[0], rivals.shared[0]
        if not len(at):
            return True
        if isinstance(null, Single):
            elsewhere = np.delete(null.law, at).sum()
            rate = -math.log1p(-elsewhere) if elsewhere < 0.5 else -math.log(null.law[at].sum())
            return bool(rate > self.eta * (1 + 2 * MEAN_ERROR))
        return bool(rivals.logs([point["lambda0"], None], math.inf)[1][0].min() > self.eta * (1 + ROUNDING))

    def bounds(self, evidence: Evidence) -> Bounds:
        if not evidence.primal or not evidence.primal["rho"] >= 0:
            return Bounds()
        rivals, rho = self.rivals.extended(evidence.dual.get("atoms")), evidence.primal["rho"]
        convention = ON_A_FACE * any(side.face is not None for _, side in rivals.classes)
        in_floats = partial(self._in_floats, evidence, rivals, convention)
        if not rivals.intervals or (convention and len(rivals.classes) == 2):
            return in_floats()
        size = len(rivals.shared[0]) * (len(rivals.classes) == 1 and rho < math.inf)
        return on_an_interval(size, in_floats, partial(self.exact_bounds, evidence))

    def _in_floats(self, evidence: Evidence, rivals: Rivals, convention: str) -> Bounds:
        rho = evidence.primal["rho"]
        if rho == math.inf:
            return INFINITE._replace(convention=convention) if self._never_misses(rivals, evidence.primal) else Bounds()
        value, lower = (
            part - rho * self.eta for part in self._objective(rivals, evidence.primal, surely=not convention)
        )
        lower -= 4 * ROUNDING * (abs(lower) + rho * self.eta)
        laws, residuals = rivals.on_shared(evidence.dual), {}
        mu = evidence.dual["mu"] if self.eta else laws[0][0]  # at η = 0 it is π⁰ itself
        if not is_pmf(mu, len(rivals.shared[0])) or (laws[0][1] and not self.eta):
            return Bounds(lower, math.inf, value)
        divergences = [sum(partial_divergence(mu, pi, rest)) for pi, rest in laws]
        for k, side in rivals.classes:
            is_mu = not (k or self.eta)
            other = side.widen(np.bincount(rivals.shared[k], laws[1][0] if is_mu else mu, side.size))
            move, residuals[f"moments{k}"] = side.move(
                evidence.dual[f"pi{k}"], other, entropy_slope if is_mu else likelihood_slope
            )
            divergences[k or is_mu] = (divergences[k or is_mu] + move.costs[0] + 4 * move.size**2) * (1 + 2 * move.mass)
            convention = convention or move.convention
        found = Bounds(lower, divergences[1] * (1 + MEAN_ERROR), value, "optimal", residuals, convention)
        spent = divergences[0] * (1 + MEAN_ERROR) if self.eta else 0.0
        return overspending(found, spent, self.eta, lambda: partial_divergence(mu, *laws[0])[0])

    def _labels(self, rivals: Rivals) -> list[list[object]]:
        """For each side's points. Equal labels are the same point."""
        if any(side.members.interval for _, side in rivals.classes):
            return [columns(points_of(side), "the points")[:, 0].tolist() for side in rivals.sides]
        first, second = np.split(
            np.arange(sum(len(side.inside) for side in rivals.sides)), [len(rivals.sides[0].inside)]
        )
        second[rivals.common[1]] = rivals.common[0]
        return [first.tolist(), second.tolist()]

    def problem(self, evidence: Evidence) -> Problem:
        rivals = self.rivals.extended(evidence.dual.get("atoms"))
        first, second = (
            Law(None, exact_weights(side.law, side.given.n), labels)
            if isinstance(side, Single)
            else given.for_checker(side.members, labels)
            for side, given, labels in zip(rivals.sides, self.classes, self._labels(rivals), strict=True)
        )
        return Problem(self.kind.program, (first, second), self.eta)

    def points(self, evidence: Evidence) -> dict[str, Any]:
        rivals, point = self.rivals.extended(evidence.dual.get("atoms")), evidence.primal
        shared = np.array(self._labels(rivals)[0])[rivals.sides[0].inside][rivals.shared[0]]
        points = {"rho": point["rho"], "mu": evidence.dual.get("mu"), "shared": shared.tolist()}
        for k, side in rivals.classes:
            pi, face = evidence.dual.get(f"pi{k}"), None if evidence.exact else side.face
            pi = pi if pi is not None and is_pmf(pi, len(side.members)) else None
            points |= class_points(k, self.classes[k], side.members, face, point.get(f"lambda{k}"), pi)
        return points

    def precisely(self, goal: float, budget: Budget) -> Iterator[Evidence]:
        from ..solvers.precise.classes import candidates

        far = np.unique(np.concatenate([side.members.far_points for _, side in self.rivals.classes]))
        for found in candidates(lambda atoms: self.problem(Evidence({}, {"atoms": atoms})), far, goal, budget):
            point: dict[str, Any] = {"rho": float(found["rho"])}
            laws = {name: found[name] for name in ("mu", "atoms") if len(found.get(name, ()))}
            for k, side in self.rivals.classes:
                point |= {f"lambda{k}": multipliers_of(side.members, found[f"r{k}"])} if f"r{k}" in found else {}
                laws |= {f"pi{k}": found[f"nu{k}"]} if f"nu{k}" in found else {}
            yield Evidence(
                point, laws, None, {name: found[name] for name in found if name[:2] not in ("nu", "mu", "at")}
            )

    def found(self, evidence: Evidence, bounds: Bounds) -> dict[str, object]:
        rivals, point = self.rivals.extended(evidence.dual.get("atoms")), evidence.primal
        (null, alternative), rho = rivals.sides, point.get("rho", 0.0)
        if isinstance(null, Working):
            multipliers = point.get("lambda0", np.zeros(len(null.members.limits.column)))
            hyperplane: Hyperplane = log_hyperplane(null, multipliers, self.eta, null=null)
            if rho == LIMIT_RHO:  # ρ log ℓ₀ has become linear
                normal, centre, constant = null.members.limits.affine(rho * multipliers)
                hyperplane = Hyperplane(self.features, normal, centre, -constant, null=hyperplane.null)
        else:
            # ℓ₀ is proportional to ℓ₁^(−1/ρ) where H₁ can be, and zero elsewhere.
            assert isinstance(alternative, Working)
            multipliers = point.get("lambda1", np.zeros(len(alternative.members.limits.column)))
            finite = 0 < rho < math.inf
            level = self._objective(rivals, point)[0] - rho * self.eta if finite else 1.0
            hyperplane = log_hyperplane(
                alternative, multipliers, -level, power=-1.0, null=null, alternative=alternative
            )
        witnesses = [
            side.given if isinstance(side, Single) else member_law(side.members, evidence.dual[f"pi{k}"])
            for k, side in enumerate(rivals.sides)
            if "mu" in evidence.dual
        ]
        return {"hyperplane": hyperplane, "witnesses": tuple(witnesses), "rho": math.inf if rho >= LIMIT_RHO else rho}

    def worst_rates(self, hyperplane: Hyperplane) -> tuple[float, float]:
        """The test's worst-case exponents. On an interval they are taken over a fine grid."""
        sides = [side.members.points for k, side in self.rivals.classes if k in self.rivals.intervals]
        grids = [chebyshev_points(points.min(), points.max(), 1025) for points in sides]
        null, alternative = self.rivals.extended(np.concatenate(grids) if grids else None).sides
        return _worst_rate(alternative, hyperplane, -1.0), _worst_rate(null, hyperplane, 1.0)


def _worst_rate(side: Single | Working, hyperplane: Hyperplane, sign: float) -> float:
    """Chernoff's exponent for an error on this side, max over θ of −log π(exp θh), at the worst π."""
    from scipy.optimize import minimize_scalar

    scores = np.clip(sign * hyperplane(take(points_of(side), side.inside)), -1e300, 1e300)
    if scores.max() < 0 or (scores.max() == 0 and sign > 0):
        return math.inf
    unit = abs(scores[abs(scores) < 1e300]).max(initial=0.0) or 1.0

    def log_bound(log_theta: float) -> float:
        exponents = math.exp(log_theta) * np.clip(scores / unit, -1e200, 1e200)
        terms = np.exp(exponents - exponents.max())
        mean = side.law @ terms if isinstance(side, Single) else highest_mean(side.conditioned, side.offsets, terms)[0]
        return float(exponents.max() + math.log(max(mean, TINY)))

    return max(0.0, -minimize_scalar(log_bound, bounds=(-12, 12), options={"xatol": 1e-8}).fun)
