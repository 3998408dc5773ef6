"""The minimax test between two moment classes.

    primal   max  min over z of [log ℓ₁(z) + ρ log ℓ₀(z)] − ρη     over ρ ≥ 0, and ℓᵢ as in `robust_divergence`
    dual     min  D(μ‖π¹)                                          over D(μ‖π⁰) ≤ η and πⁱ in class i

The primal is concave in ρℓ₀. For a single law, ℓ is any function with mean at most 1.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..model.checks import scalar
from ..model.distributions import Distribution
from ..model.features import indicators
from ..model.members import Working
from ..model.moment_class import MomentClass
from ..model.points import take
from ..model.rivals import Rivals, Single, points_of
from ..numerics.floats import NEGLIGIBLE, ROUNDING, Array, as_pmf, is_pmf, log_mgf
from ..numerics.hoeffding import hoeffding_law, partial_divergence
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..results.solution import ExponentSolution
from ..solvers.conic import Conic
from ..solvers.minimax import LIMIT_RHO, Hypothesis, highest_mean, solve_minimax
from .atoms import labelled
from .exponent import error_exponent
from .log_class import ClassRows, log_hyperplane, member_law
from .population import RobustExponentObjective
from .program import NEWTON_STEPS, Program
from .quantity import INFINITE, Quantity

if TYPE_CHECKING:
    import cvxpy as cp

Solver = Callable[[Rivals], tuple[Sequence[Array], float, Sequence[Array]]]


def robust_exponent(class0: MomentClass | Distribution, class1: MomentClass | Distribution, eta: float) -> Program:
    """The best miss exponent over all of class 1, for a false-alarm exponent η over all of class 0.

    Either side may be a single law; with two, this is Hoeffding's exponent. The hyperplane is log ℓ₀,
    with threshold η. The witnesses are the least-favourable pair.
    """
    if isinstance(class0, Distribution) and isinstance(class1, Distribution):
        return error_exponent(class0, class1, indicators(), eta)
    return Program(RobustExponent(class0, class1, eta))


def primal(sides: Sequence[ClassRows | Array], shared: Sequence[Array], eta: Any) -> cp.Problem:
    import cvxpy as cp

    rho, least = cp.Variable(name="rho", nonneg=True), cp.Variable(name="t")
    ells, constraints = [], dict[str, Any]()
    for k, (side, mean) in enumerate(zip(sides, (rho, 1.0), strict=True)):
        name = "ell1" if k else "rho_ell0"
        ell = cp.Variable(len(side.excess if isinstance(side, ClassRows) else side), name=name, nonneg=True)
        if isinstance(side, ClassRows):
            multipliers = cp.Variable(side.excess.shape[1], name="lambda1" if k else "rho_lambda0")
            constraints |= {f"log_class{k}": ell <= mean + side.excess @ multipliers, **side.signs(multipliers, str(k))}
        else:
            constraints[f"mean{k}"] = side @ ell <= mean
        ells.append(ell[shared[k]])
    if len(shared[0]):
        constraints["least"] = cp.log(ells[1]) - cp.rel_entr(rho * np.ones(len(shared[0])), ells[0]) >= least
    return cp.Problem(cp.Maximize(least - eta * rho), labelled(**constraints))


def dual(sides: Sequence[ClassRows | Array], shared: Sequence[Array], eta: Any) -> cp.Problem:
    import cvxpy as cp

    mu = cp.Variable(len(shared[0]), name="mu")
    pis, constraints = [], dict[str, Any]()
    for k, side in enumerate(sides):
        pi: Any = side
        if isinstance(side, ClassRows):
            pi = cp.Variable(len(side.excess), name=f"pi{k}", nonneg=True)
            constraints |= side.holds(pi, str(k))
        pis.append(pi[shared[k]])
    constraints |= {"false_alarm": cp.sum(cp.rel_entr(mu, pis[0])) <= eta, "total": cp.sum(mu) == 1}
    return cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(mu, pis[1]))), labelled(**constraints))


class RobustExponent(Quantity):
    name = "robust_exponent"
    population = RobustExponentObjective
    solution_type = ExponentSolution
    eta: float

    def __init__(self, class0: Any, class1: Any, eta: float) -> None:
        self.eta, self.classes = scalar(eta, "eta"), (class0, class1)
        self.rivals = Rivals.of({"class0": class0, "class1": class1})
        limits = next(side.members.limits for side in self.rivals.sides if isinstance(side, Working))
        self.features, self._width = limits.features, limits.width

    @property
    def shape(self) -> tuple[int, int]:
        return sum(len(side.inside) for side in self.rivals.sides), self._width

    @property
    def hypotheses(self) -> tuple[Any, ...]:
        return self.classes

    def between(self, h0: Any, h1: Any) -> Program:
        return robust_exponent(h0, h1, self.eta)

    def statement(self, form: str, eta: cp.Parameter | None) -> cp.Problem:
        rivals = self.rivals
        if rivals.intervals:  # an interval is stated on a grid, with the least-favourable atoms added
            with np.errstate(all="ignore"):
                rivals = rivals.extended(self.newton(NEWTON_STEPS)[0].dual.get("atoms"))
        sides = [
            side.law
            if isinstance(side, Single)
            else ClassRows.stated(given.stated_limits(side.members.limits), side.members)
            for side, given in zip(rivals.sides, self.classes, strict=True)
        ]
        if not len(rivals.common[0]):
            raise InputError(
                "the two supports have no point in common, so the exponent is infinite and has no CVXPY form."
            )
        return (primal if form == "primal" else dual)(sides, rivals.common, eta)

    def conic(self, run: Conic) -> Evidence:
        def solver(rivals: Rivals) -> tuple[Sequence[Array], float, Sequence[Array]]:
            sides = [side.law if isinstance(side, Single) else ClassRows.conditioned(side) for side in rivals.sides]
            solved = run(lambda: (primal if run.form == "primal" else dual)(sides, rivals.shared, self.eta))
            if run.form == "primal":
                scaled, second, rho = solved.variable("rho_lambda0"), solved.variable("lambda1"), solved.variable("rho")
                pis = [solved.multiplier("log_class0"), solved.multiplier("log_class1")]
            else:
                scaled, second, rho = (
                    solved.multiplier("moments0"),
                    solved.multiplier("moments1"),
                    solved.multiplier("false_alarm"),
                )
                pis = [solved.variable("pi0"), solved.variable("pi1")]
            return [scaled / max(rho[0], 1e-300), second], max(float(rho[0]), 0.0), pis

        return self._exchange(solver, 1e-8) if len(self.rivals.shared[0]) else Evidence()

    def newton(self, max_steps: int) -> tuple[Evidence, int]:
        steps = []

        def solver(rivals: Rivals) -> tuple[Sequence[Array], float, Sequence[Array]]:
            null, alternative = (
                Hypothesis(np.zeros((0, 0)), np.zeros(0), at, side.law[at])
                if isinstance(side, Single)
                else Hypothesis(side.conditioned, side.offsets, at)
                for side, at in zip(rivals.sides, rivals.shared, strict=True)
            )
            found = solve_minimax(null, alternative, self.eta, max_steps)
            steps.append(found.steps)
            return found.multipliers, found.rho, found.members

        return self.degeneracy() or self.repair(self._exchange(solver, 1e-11)), sum(steps)

    def _exchange(self, solver: Solver, accuracy: float) -> Evidence:
        """Solve on the points at hand. On intervals, add points where a constraint fails, and solve again."""
        atoms = np.zeros(0)
        for _ in range(10):
            rivals = self.rivals.extended(atoms)
            found, rho, pis = solver(rivals)
            point: dict[str, Any] = {"rho": rho}
            laws = {"atoms": atoms} if len(atoms) else {}
            for k, side in rivals.classes:
                point[f"lambda{k}"], laws[f"pi{k}"] = side.multipliers(found[k]), side.widen(pis[k])
            if not len(more := rivals.failing(self._multipliers(point), rho, accuracy)):
                break
            atoms = np.append(atoms, more)
        return Evidence(point, laws)

    @staticmethod
    def _multipliers(point: Any) -> list[Array | None]:
        return [point.get("lambda0"), point.get("lambda1")]

    @cached_property
    def _sure_alarm(self) -> dict[str, Array] | None:
        """The ℓ₀ that is largest wherever H₁ can be: there it is 1 over the most mass that a null law has there.

        A single null law needs no multipliers. None if H₁ can be wherever H₀ can.
        """
        atoms, point = np.zeros(0), {}
        for _ in range(10):
            rivals = self.rivals.extended(atoms)
            null, at = rivals.sides[0], rivals.shared[0]
            if len(at) == null.inside.sum():
                return None
            if isinstance(null, Single) or not len(at):
                break
            mass, found = highest_mean(null.conditioned, null.offsets, np.bincount(at, minlength=null.size))
            point = {"lambda0": null.multipliers(found / max(mass, 1e-300))}
            if not len(more := rivals.failing([point["lambda0"], None], math.inf, 1e-12)):
                break
            atoms = np.append(atoms, more)
        return point

    def degeneracy(self) -> Evidence | None:
        if self._sure_alarm is None:
            return None
        proof = Evidence({"rho": math.inf, **self._sure_alarm})
        return proof if self.check(proof).regime == "infinite" else None

    def repair(self, evidence: Evidence) -> Evidence:
        if not evidence.dual:
            return evidence
        rivals, tried = self.rivals.extended(evidence.dual.get("atoms")), []
        point = evidence.primal
        for dust in (1e-7, 1e-11, 0.0):
            laws = dict(evidence.dual)
            for k, side in rivals.classes:
                pi = as_pmf(laws[f"pi{k}"])
                laws[f"pi{k}"] = side.nearest_member(
                    np.where(pi > dust, pi, 0.0), point[f"lambda{k}"] * (1.0 if k else min(point["rho"], 1.0))
                )
            laws["mu"] = hoeffding_law(rivals.on_shared(laws), self.eta)
            found = self.check(repaired := Evidence(point, laws))
            if found.upper - found.lower <= 1e-8 * found.value + 1e-14:
                return repaired
            tried.append((found.upper, repaired))
        return min(tried, key=lambda pair: pair[0])[1]

    def _objective(self, rivals: Rivals, point: Any) -> list[float]:
        """The primal objective before −ρη, and a lower bound on it."""
        rho, (null, alternative) = point["rho"], rivals.sides
        results = []
        for log0, log1 in rivals.logs(self._multipliers(point), rho):
            scores = log1 + (rho * log0 if rho else 0.0)
            single, kappa, at = (
                (null, rho, rivals.shared[0]) if isinstance(null, Single) else (alternative, 1.0, rivals.shared[1])
            )
            if not isinstance(single, Single) or not kappa:
                results.append(float(scores.min()))
                continue
            mass = single.law[at].sum() if len(at) < len(single.law) else 1.0
            law = single.law[at] / mass
            results.append(-kappa * (float(log_mgf(-scores / kappa, law, np.log(law))[0]) + math.log(mass)))
        return results

    def bounds(self, evidence: Evidence) -> Bounds:
        if not evidence.primal or not evidence.primal["rho"] >= 0:
            return Bounds()
        rivals, rho = self.rivals.extended(evidence.dual.get("atoms")), evidence.primal["rho"]
        if rho == math.inf:  # log ℓ₀ > η wherever H₁ can be
            null, at = rivals.sides[0], rivals.shared[0]
            if not len(at):
                return INFINITE
            if isinstance(null, Single):
                return (
                    INFINITE
                    if len(at) < len(null.law) and -math.log(null.law[at].sum()) > self.eta * (1 + NEGLIGIBLE)
                    else Bounds()
                )
            least = rivals.logs([evidence.primal["lambda0"], None], rho)[1][0].min()
            return INFINITE if least > self.eta * (1 + ROUNDING) else Bounds()
        value, lower = (part - rho * self.eta for part in self._objective(rivals, evidence.primal))
        lower -= 4 * ROUNDING * (abs(lower) + rho * self.eta)
        mu, (pi0, pi1) = evidence.dual["mu"], rivals.on_shared(evidence.dual)
        (spent, doubt), (upper, rounding) = (partial_divergence(mu, pi, rest) for pi, rest in (pi0, pi1))
        residuals, overspent = {}, max(spent - self.eta, 0.0)
        rho = rho if lower > 0 else 0.0  # residuals are priced at the primal point that gives the lower bound
        for k, side in rivals.classes:
            cost, residuals[f"moments{k}"] = side.mismatch(
                evidence.dual[f"pi{k}"], evidence.primal[f"lambda{k}"] * (1.0 if k else rho)
            )
            upper += cost
        if not is_pmf(mu, len(rivals.shared[0])) or overspent > 4 * doubt + 16 * NEGLIGIBLE * self.eta + 1e-30:
            upper = math.inf
        upper += rounding + (rho * (overspent + doubt) if self.eta else 0.0)
        return Bounds(lower, upper, value, "optimal", residuals | {"false_alarm": overspent})

    def interpret(self, evidence: Evidence, bounds: Bounds) -> dict[str, Any]:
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
            if evidence.dual
        ]
        return {"hyperplane": hyperplane, "witnesses": tuple(witnesses), "rho": math.inf if rho >= LIMIT_RHO else rho}

    def explain(self, status: str, value: float) -> str:
        if status == "infinite":
            return (
                "Every point that class 1 allows is on H1's side of the hyperplane, so the exponent is infinite. "
                "For a finite value, raise eta."
            )
        if value == 0:
            return (
                "Some member of class 1 is within eta of class 0, so no test can detect them all. "
                "Lower eta, or state more moments."
            )
        if self.in_sample:
            return "The witnesses are the least-favourable pair."
        return (
            f"For every member of the classes, the hyperplane's test on n observations has false alarms below "
            f"exp(-{self.eta:.6g} n) and misses below exp(-{value:.6g} n). The witnesses are the least-favourable pair."
        )

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The test's worst-case exponents. On an interval they are taken over a fine grid."""
        grids = [interval.grid(1025) for interval in self.rivals.intervals.values()]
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
        return float(exponents.max() + math.log(max(mean, 1e-300)))

    return max(0.0, -minimize_scalar(log_bound, bounds=(-12, 12), options={"xatol": 1e-8}).fun)
