"""The divergence, the exponent and Chernoff information with a ridge, on rows that are sparse or wide.

A ridge leaves the moments free, so any two laws are a dual point, and the bracket needs only products with the rows.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..forms.expressions import constant
from ..model.checks import MAX_DIMENSION, is_sparse
from ..model.maps import FeatureMap
from ..model.polynomial import degree_of
from ..model.sides import Side, filled, sides
from ..numerics.cloud import Cloud
from ..numerics.floats import (
    NEGLIGIBLE,
    ROUNDING,
    Array,
    as_pmf,
    dot_error,
    is_pmf,
    pairwise_error,
    relative_entropy,
    reserve,
)
from ..numerics.pair import SIGNS
from ..numerics.products import centred
from ..numerics.stored import StoredCloud
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..solvers.conic import Conic
from ..solvers.tilt_objective import Tilted
from ..solvers.wide.dual import Dual
from ..solvers.wide.newton import solve_wide
from .tilts import Tilts, weights_of
from .two_laws import Fit

SMALL_CELLS = 1 << 17  # up to this many a Hessian is cheap
WIDE, TALL = (256, 1024), 8  # a Hessian is dear from about these widths, the less if there are fewer rows to a column
MAX_FILLED = 1 << 24  # up to this many cells, sparse rows that defeat the iteration are tried again as dense ones
LEAST_PASSES = 500  # over the rows, before giving way to the factored method
USUAL_GAP, FINE_GAP = 1e-6, 1e-10  # relative. The finer is sought where the factored method would have given it


def with_a_ridge(kind: Any, laws: Mapping[str, object], features: object, eta: float | None, ridge: float) -> Tilts:
    """The method that suits the rows."""
    bound, found = sides(features, laws, span_only=False, blockwise=True, wide=True)
    rows, width = sum(len(side.cloud) for side in found), found[0].cloud.rows.shape[1]
    if any(isinstance(side.cloud, StoredCloud) for side in found):
        return Tilts.on(kind, bound, found, eta, ridge)
    is_wide = width > min(max(rows / TALL, WIDE[0]), WIDE[1])
    if rows * width > SMALL_CELLS and (is_wide or is_sparse(found[0].cloud.rows)):
        return WideTilts.on(kind, bound, found, eta, ridge)
    return Tilts.on(kind, bound, filled(bound, found), eta, ridge)


class WideTilts(Tilts):
    def _take(self, kind: Any, features: FeatureMap, sides: list[Side], eta: float | None, ridge: float) -> None:
        self.kind, self.features, self.sides, self.eta, self.ridge = kind, features, sides, eta, ridge
        with np.errstate(all="ignore"):
            self.rows, self.centre = centred([side.cloud for side in sides])
        self._factored: list[Tilts] = []  # shared with the copies that `at` makes

    @property
    def can_factor(self) -> bool:
        return min(self.shape) <= MAX_DIMENSION and not (self.is_sparse and math.prod(self.shape) > MAX_FILLED)

    @property
    def factored(self) -> Tilts:
        """The method that forms a Hessian, and so copes with any conditioning."""
        if not self._factored:
            self._factored.append(Tilts.on(self.kind, self.features, filled(self.features, self.sides), 0, self.ridge))
        return self._factored[0].at(self.eta)

    @property
    def _names(self) -> dict[int, str]:
        return self._free(self.eta or 0.0)

    # Proposing points

    def newton_from(self, start: Tilted | None, max_steps: int, tol: float) -> tuple[Evidence, Tilted]:
        """The `g` of a start holds this solver's own coordinates, the tilts' log ratios."""
        dual = Dual(self.rows, self.ridge, self.fixed, self.eta)
        enough = 0.8 * USUAL_GAP if tol >= USUAL_GAP else tol / 4  # rounding may take the rest
        goal = enough if self.is_sparse and self.cells > SMALL_CELLS else min(enough, FINE_GAP)
        dear = math.prod(self.shape) * min(self.shape) / (2 * self.cells + 1)  # passes that cost what factoring would
        passes = LEAST_PASSES + dear if self.can_factor else math.inf
        begin = None if start is None else (math.log(start.rhos[0] / start.rhos[1]), start.g)
        found = solve_wide(dual, goal, enough, max_steps, passes, begin)
        if not found.is_within(enough) and found.steps < max_steps and self.can_factor:
            evidence, other = self.factored.newton_from(None, max_steps - found.steps, tol)
            return evidence, other._replace(steps=found.steps + other.steps, settled=False)
        laws = {name: found.point.nu[part] for name, part in zip(self._names.values(), dual.parts, strict=True)}
        evidence = Evidence(self._point(found.g, found.rhos, self.eta or 0.0), laws)
        return evidence, Tilted(found.point.u, dual.weights(found.point.t), found.steps, found.is_within(enough))

    def conic(self, run: Conic) -> Evidence:
        if self.can_factor and not self.is_sparse:
            return self.factored.conic(run)
        on = replace(self.setting(True), eta=constant(r"\eta", self.eta) if self.eta else None)
        point, laws = run(self.kind.form(run.form, on))
        weight = max(float(point[self.kind.weight][0]), 0.0) if self.kind.weight in point else 1.0
        rhos = (min(weight, 1.0), max(1 - weight, 0.0)) if "s" in point else (weight, 1.0)
        return Evidence(
            self._point(point["r"], rhos, self.eta or 0.0), {name: laws[name] for name in self._names.values()}
        )

    def degeneracy(self) -> None:
        return None

    def judge(self, evidence: Evidence, is_ours: bool, tol: float) -> tuple[Evidence, Bounds]:
        if is_ours and self.settles(bounds := self.check(evidence), tol):
            return evidence, bounds
        return super().judge(evidence, is_ours, tol)

    def repair(self, evidence: Evidence) -> Evidence:
        if not evidence.dual:
            return evidence
        point, laws = evidence.primal, {name: as_pmf(nu) for name, nu in evidence.dual.items()}
        if self.eta:
            null, room = self.rows[0].weights, self.eta - reserve(self.eta)
            if (spent := sum(relative_entropy(laws["nu0"], null))) > room:  # by convexity this much of π⁰ is enough
                laws["nu0"] = as_pmf(room / spent * laws["nu0"] + (1 - room / spent) * null)
            points = [point, {"r": 0 * point["r"], "rho": 0.0}, {**point, "rho": 0.0}]
            point = max(points, key=lambda point: np.nan_to_num(self._primal(point)[0], nan=-np.inf))
        repaired = Evidence(point, laws)
        if self.can_factor and not self.settles(self._own_bounds(repaired), USUAL_GAP):
            return self.factored.repair(evidence)
        return repaired

    # Judging them

    def _rhos(self, point: Mapping[str, Any]) -> tuple[float, float]:
        first, second = weights_of(point)
        return first, math.inf if self.fixed == 1 else second

    @property
    def _blur(self) -> Array:
        """For each column: the rounding of our own monomials that centring hides, on the two sides together."""
        degree = degree_of(self.features)
        return abs(self.centre) * (2 * dot_error(degree) if degree > 1 else 0.0)

    def _primal(self, point: Mapping[str, Any]) -> tuple[float, float]:
        """The primal objective, and its rounding."""
        g, rhos = point["r"], self._rhos(point)
        cost = float(np.square(math.sqrt(self.ridge) * g).sum()) / 2 + (rhos[0] * self.eta if self.eta else 0.0)
        terms, doubts = np.transpose([self.rows[k].soft_max(SIGNS[k] * g, rhos[k]) for k in (0, 1)])
        rounding = doubts.sum() + ROUNDING * abs(terms).sum() + pairwise_error(len(g)) * cost + abs(g) @ self._blur
        return -float(terms.sum()) - cost, float(rounding)

    def _own_bounds(self, evidence: Evidence) -> Bounds:
        point, names = evidence.primal, self._names
        if set(point) != {"r", self.kind.weight or "r"} or evidence.face is not None:
            return Bounds()
        if not min(rhos := weights_of(point)) >= 0 or (rhos[0] == math.inf) != (self.eta == 0):
            return Bounds()
        value, rounding = self._primal(point)
        nus = {k: evidence.dual[name] for k, name in names.items()}
        if not all(is_pmf(nu, len(self.rows[k])) for k, nu in nus.items()):
            return Bounds(value - rounding, math.inf, value)
        spent = {k: sum(relative_entropy(nu, self.rows[k].weights)) * (1 + 2 * NEGLIGIBLE) for k, nu in nus.items()}
        (mean0, doubt0), (mean1, doubt1) = (
            s.moments(nus[k]) if k in nus else s.own_moments for k, s in enumerate(self.rows)
        )
        difference = abs(mean1 - mean0) + doubt0 + doubt1 + self._blur
        penalty = float(np.square(difference / math.sqrt(self.ridge)).sum()) / 2 * (1 + pairwise_error(len(difference)))
        residuals = {"moments": float(abs(mean1 - mean0 - self.ridge * point["r"]).max())}
        if self.eta:
            residuals["false_alarm"] = max(spent.pop(0) - self.eta, 0.0)
        upper = math.inf if residuals.get("false_alarm") else (max(spent.values()) + penalty) * (1 + ROUNDING)
        return Bounds(value - rounding, upper, value, "optimal", residuals)

    def bounds(self, evidence: Evidence) -> Bounds:
        own = self._own_bounds(evidence)
        if self.settles(own, USUAL_GAP) or not self.can_factor or not evidence.primal:
            return own
        return min(own, self.factored.bounds(evidence), key=lambda found: np.nan_to_num(found.gap, nan=np.inf))

    def points(self, evidence: Evidence) -> dict[str, Any]:
        laws = {f"nu{k}": evidence.dual[name] for k, name in self._names.items()}
        return {"rho": 1.0, **evidence.primal, **laws}

    def found(self, evidence: Evidence, bounds: Bounds) -> Fit:
        point = evidence.primal or {"r": np.zeros(self.shape[1]), "rho": 0.0}
        g, rhos = point["r"], self._rhos(point)

        def edge(side: int) -> float:
            return SIGNS[side] * self.rows[side].soft_max(SIGNS[side] * g, rhos[side])[0]

        def plane(coef: Any, level: float) -> Hyperplane:
            if self.is_sparse:  # a centre would fill in the rows that it scores
                return Hyperplane(self.features, coef, 0 * coef, float(level + coef @ self.centre))
            return Hyperplane(self.features, coef, self.centre, float(level))

        names = self._names if evidence.dual else {}
        laws = tuple(s.reweighted(evidence.dual[names[k]]) if k in names else s.law for k, s in enumerate(self.sides))
        return Fit(g, rhos, edge, plane, laws if evidence.primal else (), rho=rhos[0])

    def project(self, hyperplane: Hyperplane) -> list[Cloud]:
        return [Cloud(hyperplane(law.support)[:, None], law.weights[law.weights > 0]) for law in self.laws]

    def why_unsettled(self) -> tuple[str, str]:
        if self.can_factor:
            return super().why_unsettled()
        return "the ridge is too weak for so many rows and columns of this size", "raise it, or scale the columns alike"
