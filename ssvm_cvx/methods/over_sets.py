"""The divergences and exponents over a linear class, where a hypothesis is a set or the function is restricted."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..forms.form import Points
from ..forms.terms import Ball, Doubt, Penalty
from ..hypotheses.base import Rivalry, Support
from ..numerics.dependence import Weighed, dependences, grain_of
from ..numerics.feasibility import DEPENDENT
from ..numerics.floats import Array, as_pmf
from ..numerics.pair import SIGNS
from ..numerics.rounding import soft_max
from ..programs.method import NEWTON_STEPS
from ..proof import claim
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from .composed import ASSUMED, towards, with_primal
from .mixing import Mixing
from .planning import Planning
from .shortcut import IN_DOUBLES, Shortcut
from .tilts import NEARLY_UNWEIGHTED, TiltStatement, fixed_side, weights_of
from .two_hypotheses import TwoHypotheses
from .two_laws import Fit
from .variation import signed_parts

SILENCED = 40.0  # in units of a side's weight: how far a function goes to silence a symbol


class OverSets(TwoHypotheses):
    """A kind of hypothesis with more structure, as a chain has, overrides the public methods."""

    kind: TiltStatement
    is_separable = False

    def read(self, primal: Points, dual: Points, listed: Array) -> Evidence:
        found = super().read(primal, dual, listed)
        if not (weight := self.kind.weight):
            return found
        most = 1.0 if weight == "s" else math.inf
        return with_primal(found, **{weight: float(np.clip(primal.get(weight, [math.inf])[0], 0.0, most))})

    @cached_property
    def shortcut(self) -> Shortcut | None:
        """A way round the general solver and the exact bracket, if the hypotheses offer one."""
        return next((kind(self) for kind in (Planning, Mixing) if kind.serves(self)), None)

    def at(self, eta: float | None) -> Self:
        other = super().at(eta)
        vars(other).pop("shortcut", None)
        return other

    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        if self.shortcut is None:
            return super().newton(max_steps, tol)
        evidence, steps = self.shortcut.propose(max_steps, tol)
        return with_primal(evidence, **{IN_DOUBLES: 1.0}) if steps < max_steps else Evidence(), steps

    def judge(self, evidence: Evidence, is_ours: bool, tol: float) -> tuple[Evidence, Bounds]:
        if IN_DOUBLES in evidence.primal:
            if self.settles(bounds := self.check(evidence), tol):
                return self._at_an_end(evidence, bounds, tol)
            evidence, _ = super().newton(NEWTON_STEPS, tol)
        return self._at_an_end(*super().judge(evidence, is_ours, tol), tol)

    def _at_an_end(self, evidence: Evidence, bounds: Bounds, tol: float) -> tuple[Evidence, Bounds]:
        """A weight that should be 0 is only near it, and the hyperplane is divided by it. Make it 0, if that serves."""
        rhos = weights_of(evidence.primal)
        if not 0 < min(rhos) < NEARLY_UNWEIGHTED or not bounds.value > 0:
            return evidence, bounds
        ended = with_primal(evidence, **{self.kind.weight or "": float(rhos[0] > rhos[1])})
        return (ended, found) if self.settles(found := self.check(ended), tol) else (evidence, bounds)

    def bounds(self, evidence: Evidence) -> Bounds:
        if (shortcut := self._shortcut_of(evidence)) is None:
            return super().bounds(evidence)
        if "r" not in evidence.primal:
            return Bounds()
        return shortcut.bounds(evidence)._replace(regime=self.regime(evidence))

    def _shortcut_of(self, evidence: Evidence) -> Shortcut | None:
        return self.shortcut if IN_DOUBLES in evidence.primal and "ray" not in evidence.primal else None

    def points(self, evidence: Evidence) -> dict[str, Any]:
        points = super().points(evidence)
        return points | {f"nu{k}": points[name] for k, name in enumerate(self.kind.tilted) if name in points}

    @cached_property
    def unshared(self) -> list[Array]:
        """With indicators and no penalty, the rows of each side whose symbol the other lacks."""
        if not self.is_sparse or self.ridge or self.restriction:
            return [np.zeros(len(side.cloud), bool) for side in self.sides]
        first, second = (side.cloud.rows.indices for side in self.sides)
        return [~np.isin(first, second), ~np.isin(second, first)]

    def silencing(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """With each symbol that only one side has just far enough on that side. A solver leaves it at 1e15, or at 0."""
        if not (self.unshared[0].any() or self.unshared[1].any()):
            return dict(point)
        r, fixed, (first, second) = point["r"].copy(), fixed_side(self.kind, self.eta), self.sides
        potentials = sum(np.ptp(point.get(name, 0.0)) for name in ("v0", "v1"))  # a chain's
        reach = SILENCED * max(rho for rho in weights_of(point) if rho < math.inf) + potentials
        shared = r[first.cloud.rows.indices[~self.unshared[0]]]
        for k, side, end in ((0, first, shared.min(initial=0.0) - reach), (1, second, shared.max(initial=0.0) + reach)):
            if k != fixed:
                r[side.cloud.rows.indices[self.unshared[k]]] = end
        return {**point, "r": r}

    def inside(self, k: int) -> tuple[Points, Array]:
        """A member with room to spare, and the rows that it avoids: a fixed side must keep to the other's symbols."""
        placed, banned = self.placed[k], self.unshared[k]
        if self.kind.program != "mismatched_variation" and fixed_side(self.kind, self.eta) == k and banned.any():
            if (k, self.eta) not in self._avoiding:
                self._avoiding[k, self.eta] = placed.avoiding(placed.labels[banned], self.kind.roles[k])
            if found := self._avoiding[k, self.eta]:
                return found, banned
        return super().inside(k)

    @cached_property
    def _avoiding(self) -> dict[Any, Points | None]:
        return {}

    def pulled(self, evidence: Evidence, share: float) -> Evidence:
        safer, r = super().pulled(evidence, share), evidence.primal["r"]
        dual = dict(safer.dual)
        if "sigma" in dual:
            span = np.ptp(np.concatenate([side.cloud.rows @ r for side in self.sides]))
            return with_primal(safer, r=r / max(span * (1 + share / 2), 1.0))
        for k, law in enumerate(self.kind.tilted):
            if law and law in dual:
                dual[law] = as_pmf(dual[law] * ~self.unshared[k])
        if self.eta:
            dual["nu0"] = towards(dual["nu0"], self.member(0, safer) * ~self.unshared[0], self.eta, share)
        return Evidence(self.silencing(safer.primal), dual)

    def degeneracy(self) -> Evidence | None:
        """A direction along which the objective grows: there each Λ with a bounded weight becomes a maximum."""
        free, fixed = self.kind.weight == "rho", fixed_side(self.kind, self.eta)
        if self.ridge or self.kind.program == "mismatched_variation":
            return None
        inside = {"r": self.restriction.inside.get("r", np.zeros(self.shape[1])), "rho": 0.0}
        if fixed is not None and self.unshared[fixed].any():  # a symbol that one side lacks needs no solver
            ray = -SIGNS[fixed] * (self.unshared[fixed] @ self.sides[fixed].cloud.rows)
            if self.check(proof := Evidence(inside | {"ray": ray})).lower == math.inf:
                return proof

        def bounded(on: Rivalry) -> Rivalry:
            h0, h1 = (
                h if k == fixed or (free and not k) else Support(h.role, h.size, h.psi.built)
                for k, h in enumerate((on.h0, on.h1))
            )
            box = Ball(None, np.zeros(on.width), 1.0, math.inf, "box")
            return replace(on, h0=h0, h1=h1, penalty=Penalty((*(term.recession() for term in on.penalty), box)))

        found = self.aside("primal", bounded)
        if not found.primal:
            return None
        rho = found.primal["rho"] if self.eta else 0.0
        return found._replace(primal={**found.primal, **inside, "ray": found.primal["r"], "rho": rho})

    def assuming(
        self, problem: claim.Problem, points: dict[str, Any], evidence: Evidence
    ) -> tuple[claim.Problem, list[Doubt], str]:
        problem, doubts, _ = super().assuming(problem, points, evidence)
        given = list(problem.hypotheses)
        if is_dependent := self.independent is not None:
            kept, dropped, shares = self.independent
            r = evidence.primal["r"]
            points["r"] = r[kept] + shares @ r[dropped]
            given = [
                replace(h, features=claim.Features(side.cloud.rows[:, kept]))
                for h, side in zip(given, self.sides, strict=True)
            ]
        return replace(problem, hypotheses=(given[0], given[1])), doubts, DEPENDENT * is_dependent

    @cached_property
    def independent(self) -> Any:
        """If some columns reproduce the others at every row, to within rounding: which, and by what shares."""
        if self.pair is None or not self.is_conditioned or self.pair.frame.rank == self.shape[1] or self.has_exact_rows:
            return None
        clouds = self.pair.clouds
        found = dependences([Weighed(c, c.weights) for c in clouds], grain_of(self.pair.frame.centre, clouds))
        if found is None or (kept := found.kept < self.shape[1]).all():
            return None
        return found.kept[kept], found.dropped, found.shares[kept]

    def regime(self, evidence: Evidence) -> str:
        """A function must run off to silence a member's mass on a symbol that the other side lacks."""
        fixed, rhos = fixed_side(self.kind, self.eta), weights_of(evidence.primal)
        silenced = (
            k != fixed and rhos[k] > 1e-6 and self.member(k, evidence)[self.unshared[k]].sum() > 1e-9 for k in (0, 1)
        )
        return "unattained" if "sigma" not in evidence.dual and any(silenced) else "optimal"

    def found(self, evidence: Evidence, bounds: Bounds) -> Fit:
        point, fixed = evidence.primal, fixed_side(self.kind, self.eta)
        members = tuple(
            side.reweighted(as_pmf(self.member(k, evidence).copy())) if k in self.placed else side.law
            for k, side in enumerate(self.sides)
        )
        g, rho, rhos = point.get("r", np.zeros(self.shape[1])), weights_of(point)[0], weights_of(point)
        if "ray" in point:
            is_test = bool(self.eta) and point["rho"] > 1e-6 * np.ptp(self.sides[0].cloud.rows @ point["ray"])
            g, rho, rhos = point["ray"], math.inf, (point["rho"] * is_test, 0.0)
        elif not point or (bounds.value == 0 and self.restriction.at(0 * g, {}) == (0, 0)):
            g, rho, rhos = 0 * g, 0.0, (0.0, 1.0)
        used = [math.inf if k == fixed or "sigma" in evidence.dual else rhos[k] for k in (0, 1)]
        if "sigma" in evidence.dual:
            laws = signed_parts(self.sides, self.features, evidence.dual["sigma"])
        else:
            named = zip(self.sides, self.kind.tilted, members, strict=True)
            laws = tuple(s.reweighted(evidence.dual[n]) if n and n in evidence.dual else m for s, n, m in named)
        centre = np.zeros(len(g)) if self.pair is None else self.pair.frame.centre

        def plane(coef: Array, level: float) -> Hyperplane:
            return Hyperplane(self.features, coef, centre, float(level))

        edge = partial(self.edge, evidence._replace(primal={**point, "r": g}), used, centre)
        rhos = rhos if "ray" in point and not rhos[0] else (used[0], used[1])
        return Fit(g, rhos, edge, plane, laws if "r" in point and "ray" not in point else (), members, rho)

    def edge(self, evidence: Evidence, rhos: list[float], centre: Array, side: int) -> float:
        """From the bracket's own bound on Λ, so that the threshold keeps its guarantee for every member."""
        if shortcut := self._shortcut_of(evidence):
            return SIGNS[side] * shortcut.soft_max(evidence, side, rhos[side]) if evidence.primal["r"].any() else 0.0
        from ..proof.exact import NoProofError
        from ..proof.verdict import soft_max_less_first

        problem, points = self.for_checker(evidence)
        if ASSUMED in evidence.primal:
            problem, _, _ = self.assuming(problem, points, evidence)
        elif not evidence.primal["r"].any():
            return 0.0
        first = 0.0 if self.is_sparse else (self.sides[side].cloud.rows[0] - centre) @ evidence.primal["r"]
        try:
            return float(first + SIGNS[side] * soft_max_less_first(problem, points, side, rhos[side]))
        except NoProofError:  # the points proved nothing, so fall back on the extreme of the function
            return float(
                SIGNS[side]
                * soft_max(self.sides[side].cloud.centred(centre), SIGNS[side] * evidence.primal["r"], 0.0)[0]
            )
