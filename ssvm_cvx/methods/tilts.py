"""The divergence, the exponent and Chernoff information between two single laws.

Each is max −ρ₀Λ₀(g/ρ₀) − ρ₁Λ₁(−g/ρ₁) − ρ₀η, with ρ = (1, ∞), (ρ, 1) or (s, 1 − s). A side with ρ = ∞ is fixed: it
cannot be tilted, and only its mean matters. The exponent's H₀ is fixed at η = 0.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ..model.distributions import Distribution
from ..model.polynomial import exactly_stated, from_stated
from ..numerics.agreement import Duals, dual_bounds, is_face
from ..numerics.cloud import CENTRED_CELLS, Cloud, uniform
from ..numerics.floats import ROUNDING, Array, as_pmf, reserve
from ..numerics.pair import SIGNS, Pair
from ..numerics.rounding import Known, soft_max
from ..programs.method import AT_A_JUMP, INFINITE, NEWTON_STEPS, WORTH_REPAIRING, Statement, overspending
from ..results.certificate import Bounds, Evidence
from ..solvers.conic import Conic
from ..solvers.tilt_objective import USUAL, Tilted, precision_for
from ..solvers.tilt_path import Balance
from ..solvers.tilting import NUDGED_CELLS, solve_any, solve_regular
from .two_laws import Fit, TwoLaws

if TYPE_CHECKING:
    from ..numerics.precise.newton import Budget

JUMP_RHO = 1e8  # at a jump a finite ρ stands in for the limit, since the test has to exclude the points off the face
MOST_SPARE = 1e-6  # of η: a point that overspends by more is not merely rounded
STIFFNESS = (1e-6, 1e6)  # the range of the weights by which a repair shares its move between the two laws
NEARLY_UNWEIGHTED = 1e-4  # a solver's ρ below this may stand for 0, which is then tried too
ONE = uniform(1)  # the law on a fixed side


class TiltStatement(Statement, Protocol):
    tilted: tuple[str | None, str | None]  # the names of ν₀ and ν₁. A side that is always fixed has none
    weight: str | None  # the name of the primal's weight


def fixed_side(kind: TiltStatement, eta: float | None) -> int | None:
    return 1 if kind.tilted[1] is None else 0 if eta == 0 else None


def weights_of(point: Mapping[str, Any]) -> tuple[float, float]:
    """The ρ₀ and ρ₁ of a primal point, where a fixed side counts as 1."""
    if "ray" in point:
        return 1.0, 0.0
    return (point["s"], 1 - point["s"]) if "s" in point else (point.get("rho", 1.0), 1.0)


def _finite(rhos: tuple[float, float]) -> tuple[float, float]:
    """A side with ρ = ∞ is a single point, for which any weight serves."""
    return rhos[0] if rhos[0] < math.inf else 1.0, rhos[1]


class Tilts(TwoLaws):
    kind: TiltStatement

    @property
    def fixed(self) -> int | None:
        return fixed_side(self.kind, self.eta)

    @property
    def whole(self) -> Pair:
        """The pair, with a fixed side replaced by its mean."""
        return self.pair if (fixed := self.fixed) is None else self.pair.collapsed(fixed)

    @property
    def worth_repairing(self) -> float:  # type: ignore[override]
        return WORTH_REPAIRING if self.cells <= NUDGED_CELLS else math.inf

    def _working(self, face: Array | None) -> tuple[Pair | None, float]:
        """The pair on a face, and what is left of η once ν₀ has paid to stay there."""
        part = self.whole.on_face(face)
        if part is None or not self.eta:
            return part, 0.0
        left = self.eta + part.log_masses[0]
        return (part.collapsed(0), 0.0) if abs(left) <= ROUNDING * self.eta else (part, left)

    def _free(self, left: float) -> dict[int, str]:
        """The sides that can be tilted, with the names of their laws."""
        return {k: name for k, name in enumerate(self.kind.tilted) if name and (k or left or self.eta is None)}

    def _weights(self, point: Mapping[str, Any]) -> tuple[float, float]:
        first, second = weights_of(point)
        return first if first < math.inf else JUMP_RHO if self.eta else 1.0, second

    def _point(self, r: Array, rhos: tuple[float, float], left: float) -> dict[str, Any]:
        weight = {"rho": rhos[0] if left else math.inf, "s": rhos[0] / sum(rhos)}
        return {"r": r} | {name: value for name, value in weight.items() if name == self.kind.weight}

    # Proposing points

    def conic(self, run: Conic) -> Evidence:
        face = self.whole.face
        part, left = self._working(face)
        part, left = (self.whole, self.eta or 0.0) if part is None else (part, left)
        point, laws = run(self.kind.form(run.form, self.conditioned(part, self.eta if left else None)))
        weight = max(float(point[self.kind.weight][0]), 0.0) if self.kind.weight in point else 1.0
        rhos = (min(weight, 1.0), max(1 - weight, 0.0)) if "s" in point else (weight, 1.0)
        laws = {name: part.widen(k, laws[name]) for k, name in self._free(left).items()}
        return Evidence(self._point(self.coef(part, point["r"]), rhos, left), laws, face)

    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        evidence, found = self.newton_from(None, max_steps, tol)
        return evidence, found.steps

    def newton_from(self, start: Tilted | None, max_steps: int, tol: float) -> tuple[Evidence, Tilted]:
        """Solve as if the problem were regular. If it is not, find the face that it lives on and solve there."""

        def balance(left: float) -> Balance | None:
            spare = min(self._reserve(), left / 2) if left and precision == USUAL else 0.0
            return Balance(self.eta, spare) if len(self._free(left)) == 2 else None

        precision = precision_for(tol)
        face, part, left = None, self.whole, self.eta or 0.0
        found = solve_regular(part, balance(left), max_steps, tol, start)
        if not (found.settled or found.steps >= max_steps):
            face = _face_after(part, found)
            on_face, left = (None, 0.0) if face is not None and part.separates(face) else self._working(face)
            if on_face is None:
                return Evidence(face=face), found
            if left < 0:
                return Evidence({"ray": np.zeros(self.shape[1])}, {}, face), found
            part = on_face
            if self.eta is not None and not left and face is not None and part.face is not None:
                if part.separates(part.face):
                    return Evidence({"ray": part.face / 1e4}, {}, face), found
            again = solve_any(part, balance(left), max_steps - found.steps, precision)
            found = again._replace(steps=found.steps + again.steps, settled=False)
        if found.unbounded:
            return Evidence({"ray": self.coef(part, found.g / found.rhos[0])}, {}, face), found
        g, rhos = found.limit or (found.g, found.rhos)
        laws = {name: part.widen(k, _tilted_law(part, k, found)) for k, name in self._free(left).items()}
        return Evidence(self._point(self.coef(part, g), rhos, left), laws, face), found

    def degeneracy(self) -> Evidence | None:
        if self.eta is None:
            return None if self.whole.face is None else Evidence(face=self.whole.face)
        evidence, _ = self.newton(NEWTON_STEPS, 1.0)
        return None if "r" in evidence.primal else evidence

    def precisely(self, goal: float, budget: Budget) -> Iterator[Evidence]:
        from ..solvers.precise.linear import tilts

        found = tilts(self.problem(Evidence()), goal, budget)
        exact: dict[str, Any] = {name: found[name] for name in ("r", "ray", "rho", "s") if name in found}
        face = from_stated(self.features, found["face"], unit=True) if "face" in found else None
        if "ray" in found and not (found["rho"] and self.eta):
            yield Evidence(face=from_stated(self.features, found["ray"], unit=True), exact=exact)
        elif "ray" in found:
            yield Evidence({"ray": from_stated(self.features, found["ray"] / found["rho"])}, {}, face, exact)
        else:
            point = {name: float(found[name]) for name in found if name == self.kind.weight}
            laws = {name: found[f"nu{k}"] for k, name in enumerate(self.kind.tilted) if name and f"nu{k}" in found}
            yield Evidence({"r": from_stated(self.features, found["r"])} | point, laws, face, exact)

    def _nus(self, part: Pair, evidence: Evidence, left: float) -> list[Array]:
        free = self._free(left)
        return [part.narrow(k, evidence.dual[free[k]]) if k in free else ONE for k in (0, 1)]

    def _reserve(self) -> float:
        return reserve(self.eta or 0.0, 1 if self.is_sparse else self.whole.frame.rank)

    def repair(self, evidence: Evidence) -> Evidence:
        """Proving that nearly dependent moments agree can spend more than the reserve, so more is then left spare."""
        repaired = self._matched(evidence, self._reserve())
        if not self.eta or (nu0 := repaired.dual.get("nu0")) is None:
            return repaired
        over = self.check(repaired).residuals.get("false_alarm", 0.0)
        needed = over + max(self.eta - self.whole.divergence(0, nu0), self._reserve())
        return self._matched(repaired, 4 * needed) if over and needed < MOST_SPARE * self.eta else repaired

    def _matched(self, evidence: Evidence, spare: float) -> Evidence:
        part, left = self._working(evidence.face)
        if part is None or not evidence.dual or self.is_stored:
            return evidence
        point, (nu0, nu1) = evidence.primal, self._nus(part, evidence, left)
        stiffness = np.clip(weights_of(point), *STIFFNESS)
        for boost in (1.5, 4.0, 16.0, 256.0, 4096.0, 0.0):
            nu0, nu1 = part.match([nu0, nu1], point["r"], stiffness.tolist())
            if not self.eta or not boost or (room := left - spare) <= 0:
                break
            if (spent := part.divergence(0, nu0)) <= self.eta - spare / 2:
                break
            # Pull ν₀ towards π⁰, and then let ν₁ do most of the moving.
            pull = min(1.0, boost * (1 - math.sqrt(room / (spent + part.log_masses[0]))))
            nu0, stiffness[0] = (1 - pull) * nu0 + pull * part.clouds[0].weights, 1e3 * max(point["rho"], 1.0)
        if left:  # a ρ near 0 may do better as 0
            r, rho = point["r"], point["rho"]
            points = [point, {"r": 0 * r, "rho": 0.0}, *[{"r": r, "rho": 0.0}] * (rho < NEARLY_UNWEIGHTED)]
            point = max(points, key=lambda point: np.nan_to_num(self._objective(part, point)[0], nan=-np.inf))
        laws = {name: part.widen(k, (nu0, nu1)[k]) for k, name in self._free(left).items()}
        return Evidence(point, laws, evidence.face)

    # Judging them

    def _lifted(self, evidence: Evidence) -> Array:
        """A primal point on a face, taken far enough along its normal to serve for all the rows."""
        g = evidence.primal["ray" if "ray" in evidence.primal else "r"]
        return (
            g
            if evidence.exact or evidence.face is None
            else self.whole.lift(evidence.face, g, self._weights(evidence.primal))
        )

    def _objective(self, part: Pair, point: Mapping[str, Any], known: Known = (None, None)) -> tuple[float, float]:
        """The primal objective, and its rounding."""
        rho0, rho1 = weights_of(point)
        value, rounding = part.objective(point["r"], _finite((rho0, rho1)), known)
        price = rho0 * (self.eta or 0.0) if rho0 < math.inf else -part.log_masses[0]
        return value - price, rounding + ROUNDING * price

    def bounds(self, evidence: Evidence) -> Bounds:
        if not evidence.primal:
            return INFINITE if evidence.face is not None and self.whole.separates(evidence.face) else Bounds()
        if "ray" in evidence.primal:  # min of f on supp π¹ − Λ₀(f) > η
            excess, rounding = self.whole.objective(self._lifted(evidence), (1.0, 0.0))
            return INFINITE if not self.ridge and self.eta is not None and excess - rounding > self.eta else Bounds()
        rhos = weights_of(evidence.primal)
        if set(evidence.primal) != {"r", self.kind.weight or "r"} or not (rhos[0] >= 0 and rhos[1] >= 0):
            return Bounds()
        if (rhos[0] == math.inf) != (self.eta == 0):
            return self._at_a_jump(evidence) if self.eta else Bounds()
        r, nus = self._lifted(evidence), self._nus(self.whole, evidence, self.eta or 0.0)
        point, passes = {**evidence.primal, "r": r}, self.whole.survey(r, _finite(rhos), nus)
        duals = dual_bounds(self.pair, self.fixed, nus, r, [seen.moments for seen in passes])
        found = self._bracket(evidence, *self._objective(self.whole, point, [seen.soft_max for seen in passes]), duals)
        if self.eta is None:
            return found
        return overspending(found, duals.divergences[0], self.eta, lambda: self.whole.divergence(0, nus[0]))

    def _at_a_jump(self, evidence: Evidence) -> Bounds:
        """η just pays for ν₀ to be π⁰ on the face. What is left is a divergence from the mean of that law."""
        (part, left), face = self._working(evidence.face), self.pair.on_face(evidence.face)
        if part is None or left or face is None or face.masks is None or evidence.face is None:
            return Bounds()
        if not is_face(self.pair, evidence.face, face.masks):
            return Bounds()
        duals = dual_bounds(face, 0, self._nus(part, evidence, 0.0), evidence.primal["r"])
        return self._bracket(evidence, *self._objective(part, evidence.primal), duals._replace(convention=AT_A_JUMP))

    def _bracket(self, evidence: Evidence, value: float, rounding: float, duals: Duals) -> Bounds:
        # If the dual point needed every column, its rows span everything, and so lie on no face.
        regime = self.regime(evidence) if duals.convention or self.is_sparse else "optimal"
        upper = (duals.divergences[1] if self.eta else max(duals.divergences)) + duals.penalty
        return Bounds(value - rounding, upper, value, regime, {"moments": duals.residual}, duals.convention)

    def regime(self, evidence: Evidence) -> str:
        """It is unattained if a face leaves out some rows of a side that has weight."""
        if evidence.face is None:
            return "optimal"
        if evidence.exact:
            cut = [name in evidence.dual and not evidence.dual[name or ""].all() for name in self.kind.tilted]
        else:
            masks = (self.whole.on_face(evidence.face) or self.whole).masks
            cut = [True, True] if masks is None else [not mask.all() for mask in masks]
        return "unattained" if any(map(all, zip(cut, weights_of(evidence.primal), strict=True))) else "optimal"

    def points(self, evidence: Evidence) -> dict[str, Any]:
        if evidence.face is not None and not evidence.primal:
            return {"ray": exactly_stated(self.features, evidence.face), "rho": 0.0}
        points = {"rho": 1.0} | dict(evidence.primal)
        points["ray" if "ray" in points else "r"] = exactly_stated(self.features, self._lifted(evidence))
        for k, (name, cloud) in enumerate(zip(self.kind.tilted, self.whole.clouds, strict=True)):
            if name and name in evidence.dual:
                points[f"nu{k}"] = cloud.listed(evidence.dual[name])
        return points

    def found(self, evidence: Evidence, bounds: Bounds) -> Fit:
        if not evidence.primal:
            separates = bounds.regime == "infinite" and evidence.face is not None
            g = evidence.face if separates and evidence.face is not None else np.zeros(self.shape[1])
            return self._fit(g, (0.0, 0.0 if separates else 1.0))
        rhos = self._weights(evidence.primal)
        rhos = (math.inf, rhos[1]) if self.fixed == 0 and "r" in evidence.primal else rhos
        if "ray" in evidence.primal:
            return self._fit(self._lifted(evidence), rhos, rho=math.inf)
        laws = self._witness(0, evidence), self._witness(1, evidence)
        return self._fit(self._lifted(evidence), rhos, laws=laws, rho=weights_of(evidence.primal)[0])

    def _fit(self, g: Array, rhos: tuple[float, float], **more: Any) -> Fit:
        def edge(side: int) -> float:
            cloud, sign, rho = self.whole.clouds[side], SIGNS[side], rhos[side]
            return sign * (
                rho * cloud.tilt(sign * g / rho).log_mgf if 0 < rho < math.inf else soft_max(cloud, sign * g, rho)[0]
            )

        return Fit(g, rhos, edge, partial(self.plane, self.whole), **more)

    def _witness(self, k: int, evidence: Evidence) -> Distribution:
        side, name = self.sides[k], self.kind.tilted[k]
        if name and name in evidence.dual:
            return side.reweighted(evidence.dual[name])
        part = self.whole.on_face(evidence.face) if self.eta else None
        return (
            side.law
            if part is None or part.masks is None
            else side.reweighted(as_pmf(side.cloud.weights * part.masks[k]))
        )

    @property
    def is_separable(self) -> bool:
        return self.pair.face is not None and self.pair.separates(self.pair.face)


def _face_after(pair: Pair, unsettled: Tilted) -> Array | None:
    """The pair's face. On many rows the search is dear, so first see if Newton's method was running off along one."""
    coef = pair.frame.coef(unsettled.g)
    return coef if max(cloud.cells for cloud in pair.given) > CENTRED_CELLS and pair.separates(coef) else pair.face


def _tilted_law(part: Pair, side: int, found: Tilted) -> Array:
    if (nu := found.laws[side]) is not None:
        return nu
    return part.conditioned[side].tilted_weights(SIGNS[side] * found.g / found.rhos[side])


def cramer_rate(scores: Cloud, sign: float, ridge: float = 0.0, *, ties: bool = False) -> float:
    """The exponent of the probability that the mean of ±scores is above zero or, with `ties`, is at least zero."""
    values = sign * scores.rows[:, 0]
    if not ridge and values.max() <= 0:
        return -math.log(scores.weights[values == 0].sum()) if ties and values.max() == 0 else math.inf
    if values @ scores.weights >= 0:
        return 0.0
    pair = Pair([scores, Cloud(np.zeros((1, 1)), uniform(1))], ridge)
    found = solve_any(pair, None, NEWTON_STEPS)
    return max(0.0, pair.objective(pair.frame.coef(found.g), (1.0, 1.0))[0])
