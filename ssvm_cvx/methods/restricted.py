"""Restrictions of the margins and of the programs over moment classes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..forms.form import Points
from ..forms.terms import Ball, Nonnegative, Penalty, Zero
from ..hypotheses.base import Labelled
from ..hypotheses.moments import Classes
from ..model.members import Members
from ..numerics.floats import Array, as_pmf, norm
from ..results.certificate import Bounds, Evidence
from ..solvers.minimax import LIMIT_RHO
from .composed import DUST, LEAST_MASS, Restricted, towards, with_primal
from .log_class import class_points
from .max_margin import Hulls
from .robust_divergence import Likelihood
from .robust_exponent import Minimax
from .soft_margin import Hinges

DIP = 1e-11  # how far below zero an ℓ may go between the listed points


class RestrictedMargin(Restricted):
    plain: Any
    normal: str  # its name in the primal

    def for_solver(self, listed: Array) -> Labelled:
        return replace(
            self.plain.by_class([cloud.points() for cloud in self.plain.pair.clouds]), penalty=self.restriction
        )

    def read(self, primal: Points, dual: Points, listed: Array) -> Evidence:
        return Evidence(primal, dual)

    def coefficients(self, evidence: Evidence) -> Array:
        return evidence.primal[self.normal]

    def with_coefficients(self, evidence: Evidence, r: Array) -> Evidence:
        return with_primal(evidence, **{self.normal: r})

    def found(self, evidence: Evidence, bounds: Bounds) -> Any:
        """An interior-point method leaves some weight on every row, which would make each a support vector."""
        laws = {
            name: law * (law > DUST * law.max()) for name, law in evidence.dual.items() if name in ("a", "b", "alpha")
        }
        return super().found(evidence._replace(dual=laws), bounds)


class RestrictedHulls(RestrictedMargin):
    plain: Hulls
    normal = "beta"

    def pulled(self, evidence: Evidence, share: float) -> Evidence:
        beta, laws = evidence.primal["beta"], {name: as_pmf(evidence.dual[name].copy()) for name in "ab"}
        safer = evidence._replace(dual={**evidence.dual, **laws})
        return with_primal(safer, beta=beta / max(norm(beta) * (1 + share / 2), 1.0))

    def degeneracy(self) -> Evidence | None:
        """Two means that differ only in a way that costs nothing."""
        dual = dict(self.aside("dual", lambda on: on).dual)
        for term in self.restriction if dual else ():
            costs = isinstance(term, Nonnegative | Zero) and term.offset != 0
            free = ~np.broadcast_to(costs, len(term.offset)) & (not isinstance(term, Ball)) & (term.kind != "square")
            dual[term.multiplier] = dual[term.multiplier] * free
        return Evidence({}, dual) if dual else None


class RestrictedHinges(RestrictedMargin):
    plain: Hinges
    is_minimum, normal = True, "w"

    def pulled(self, evidence: Evidence, share: float) -> Evidence:
        b = self.plain.best_intercept([cloud.scores(evidence.primal["w"]) for cloud in self.plain.pair.clouds])
        return with_primal(
            evidence._replace(dual={**evidence.dual, "alpha": np.maximum(evidence.dual["alpha"], 0.0)}), b=b
        )

    def degeneracy(self) -> Evidence | None:
        """With no slack allowed: if the constraints force some hinge loss, its dual point proves it."""
        if self.plain.caps:
            return None
        constraints = Penalty(tuple(term for term in self.restriction if term.is_constraint))
        found = self.aside("dual", lambda on: replace(on, caps=np.ones(len(on.y)), units=0.0, penalty=constraints))
        return Evidence({}, {**found.dual, "alpha": np.maximum(found.dual["alpha"], 0.0)}) if found.dual else None


class RestrictedLikelihood(Restricted):
    plain: Likelihood

    def _members(self, evidence: Evidence) -> Members:
        return self.plain.members.extended(evidence.dual.get("atoms"))

    def for_solver(self, listed: Array) -> Classes:
        return replace(self.plain.stated_on(self.plain.members.extended(listed)), penalty=self.restriction)

    def read(self, primal: Points, dual: Points, listed: Array) -> Evidence:
        return Evidence(primal, dual | ({"atoms": listed} if len(listed) else {}))

    def failing(self, evidence: Evidence) -> Array:
        return self._members(evidence).failing(evidence.primal["lambda"], DIP)

    def coefficients(self, evidence: Evidence) -> Array:
        return self.plain.members.limits.affine(evidence.primal["lambda"])[0]

    def with_coefficients(self, evidence: Evidence, r: Array) -> Evidence:
        return with_primal(evidence, **{"lambda": self.plain.members.limits.multipliers(r)})

    def pulled(self, evidence: Evidence, share: float) -> Evidence:
        pi = np.maximum(evidence.dual["pi"], LEAST_MASS * self.plain.mu(self._members(evidence)))
        return evidence._replace(dual={**evidence.dual, "pi": pi})

    def points(self, evidence: Evidence) -> dict[str, Any]:
        return super().points(evidence) | {"nu0": evidence.dual.get("pi")}  # whose mass need not be 1

    def degeneracy(self) -> Evidence | None:
        whole = Likelihood(self.kind, self.plain.law, self.plain.moment_class)
        if not (proof := whole.degeneracy()) or "r" not in self.restriction.inside:
            return None
        face = class_points(0, whole.moment_class, whole.members, proof.face, None, None)["face0"]
        point = {"lambda": self.plain.members.limits.multipliers(self.restriction.inside["r"] * DUST)}
        return Evidence(point, {}, self.plain.members.limits.multipliers(np.array(face, float)), {"face0": face})

    def found(self, evidence: Evidence, bounds: Bounds) -> Any:
        laws = {"pi": as_pmf(evidence.dual["pi"].copy())} if "pi" in evidence.dual else {}
        return super().found(evidence._replace(dual={**evidence.dual, **laws}), bounds)


class RestrictedMinimax(Restricted):
    plain: Minimax

    @property
    def _held(self) -> tuple[int, Any]:
        k, side = self.plain.rivals.classes[0]
        return k, side.members.limits

    def for_solver(self, listed: Array) -> Classes:
        return replace(self.plain.stated_on(self.plain.rivals.extended(listed)), penalty=self.restriction)

    def read(self, primal: Points, dual: Points, listed: Array) -> Evidence:
        rho = max(float(primal["rho"][0]), 1e-300) if self.eta else LIMIT_RHO
        point: dict[str, Any] = {**primal, "rho": rho}
        point |= {"lambda0": primal["rho_lambda0"] / rho} if "rho_lambda0" in primal else {}
        return Evidence(point, dual | ({"atoms": listed} if len(listed) else {}))

    def failing(self, evidence: Evidence) -> Array:
        return self.plain.failing(DIP, evidence)

    def coefficients(self, evidence: Evidence) -> Array:
        k, limits = self._held
        return limits.affine(evidence.primal[f"lambda{k}"])[0] * (1.0 if k else evidence.primal["rho"])

    def with_coefficients(self, evidence: Evidence, r: Array) -> Evidence:
        k, limits = self._held
        return with_primal(evidence, **{f"lambda{k}": limits.multipliers(r / (1.0 if k else evidence.primal["rho"]))})

    def pulled(self, evidence: Evidence, share: float) -> Evidence:
        rivals = self.plain.rivals.extended(evidence.dual.get("atoms"))
        dual = {
            **evidence.dual,
            **{f"pi{j}": np.maximum(evidence.dual[f"pi{j}"], LEAST_MASS) for j, _ in rivals.classes},
        }
        if self.eta:
            null, elsewhere = rivals.on_shared(dual)[0]
            dual["mu"] = towards(as_pmf(dual["mu"].copy()), null, self.eta - (null.sum() + elsewhere - 1), share)
        return evidence._replace(dual=dual)

    def points(self, evidence: Evidence) -> dict[str, Any]:
        return super().points(evidence) | {f"nu{k}": evidence.dual.get(f"pi{k}") for k in (0, 1)}

    def degeneracy(self) -> Evidence | None:
        return self.plain.sure_alarm

    def found(self, evidence: Evidence, bounds: Bounds) -> Any:
        laws = {name: as_pmf(law.copy()) for name, law in evidence.dual.items() if name in ("pi0", "pi1")}
        return super().found(evidence._replace(dual={**evidence.dual, **laws}), bounds)
