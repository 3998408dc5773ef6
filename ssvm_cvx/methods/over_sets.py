"""The divergences and exponents over a linear class, where a hypothesis is a set or the function is restricted."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..forms.form import Points
from ..forms.terms import Ball, Doubt, Penalty
from ..hypotheses.base import Hypothesis, Law, Rivalry, Support
from ..hypotheses.law_set import LawSet, Placed, Space, place
from ..hypotheses.regions import Region, SetOfLaws, places
from ..model.distributions import Distribution, check_distribution
from ..model.exactly import law_of
from ..model.polynomial import exactly_stated
from ..model.sides import sides
from ..numerics.dependence import Weighed, dependences, grain_of
from ..numerics.feasibility import DEPENDENT
from ..numerics.floats import Array, as_pmf
from ..numerics.pair import SIGNS, Pair
from ..numerics.rounding import soft_max
from ..proof import claim
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from .composed import ASSUMED, LEAST_MASS, MAX_CELLS, Composed, towards, with_primal
from .tilts import TiltStatement, fixed_side, weights_of
from .two_laws import Fit, TwoSides
from .variation import signed_parts

OUTLYING = 1e5  # times a feature's median size
TRACE = 1e-6  # the share of a typical member that is spread evenly, so that every point has a feature row


class OverSets(Composed, TwoSides):
    kind: TiltStatement
    is_separable = False

    def __init__(
        self,
        kind: TiltStatement,
        given: Mapping[str, Any],
        features: Any,
        eta: float | None,
        ridge: float,
        restriction: Penalty,
    ) -> None:
        self.kind, self.eta, self.ridge, self.restriction = kind, eta, ridge, restriction
        laws = {name: h if isinstance(h, LawSet) else check_distribution(h, name) for name, h in given.items()}
        self.placed: dict[int, Placed] = {}
        if any(isinstance(h, LawSet) for h in laws.values()):
            self.space = Space(
                [t for h in laws.values() for t in (h.tables() if isinstance(h, LawSet) else [h.points])]
            )
        for role, (name, hypothesis) in zip(kind.roles, list(laws.items()), strict=True):
            if isinstance(hypothesis, LawSet):
                placed = self.placed[role.side] = place(hypothesis, self.space, role).in_order(role)
                typical = (1 - TRACE) * as_pmf(placed.inside[role.name].copy()) + TRACE / len(placed.labels)
                laws[name] = Distribution(
                    self.space.alphabet.symbols, np.bincount(placed.labels, typical, len(self.space))
                )
        self.features, self.sides = sides(features, laws, span_only=not (ridge or restriction), sparse=True)
        if self.cells > MAX_CELLS:
            raise InputError(
                f"a program with a set or a restriction is limited to {MAX_CELLS:,} cells of features, and this one "
                f"has {self.cells:,}: use a subsample, or fewer features."
            )

    @cached_property
    def _pair(self) -> Pair | None:
        """For its frame, which centres the rows and, if there is no penalty, conditions them."""
        return None if self.is_sparse else Pair([side.cloud for side in self.sides])

    @property
    def _is_conditioned(self) -> bool:
        return self._pair is not None and self._pair.frame.rank > 0 and not (self.ridge or self.restriction)

    def _rows(self, side: int) -> Any:
        if self._pair is None:
            return self.sides[side].cloud.rows
        return self._pair.matrix(side) if self._is_conditioned else self._pair.clouds[side].points()

    def _regions(self, listed: Array | None) -> dict[int, list[Region]]:
        """An exchange lists the routes of both sides together, with the side as their last bit."""
        return {
            k: [
                r.listing(None if listed is None or len(placed.regions) > 1 else listed[listed % 2 == k] // 2)
                for r in placed.regions
            ]
            for k, placed in self.placed.items()
        }

    def _rivalry(self, rows: Any, width: int, listed: Array | None) -> Rivalry:
        regions, found = self._regions(listed), list[Hypothesis]()
        for role, side in zip(self.kind.roles, self.sides, strict=True):
            k, cloud = role.side, side.cloud
            if k in regions:
                found.append(SetOfLaws(role, self.placed[k].labels, partial(rows, k), regions[k]))
            else:
                found.append(Law(role, len(cloud), partial(rows, k), partial(np.array, cloud.weights)))
        return Rivalry(
            h0=found[0], h1=found[1], width=width, penalty=Penalty.of_ridge(self.ridge, width) + self.restriction
        )

    def setting(self, complete: bool) -> Rivalry:
        return self._rivalry(self.stated_rows, self.shape[1], None)

    def for_solver(self, listed: Array) -> Rivalry:
        return self._rivalry(
            self._rows, self._pair.frame.rank if self._pair and self._is_conditioned else self.shape[1], listed
        )

    def read(self, primal: Points, dual: Points, listed: Array) -> Evidence:
        point: dict[str, Any] = dict(primal)
        point["r"] = self._pair.frame.coef(point["r"]) if self._pair and self._is_conditioned else point["r"]
        if weight := self.kind.weight:
            point[weight] = float(np.clip(point.get(weight, [math.inf])[0], 0.0, 1.0 if weight == "s" else math.inf))
        return Evidence(point, dual | ({"listed": listed} if len(listed) else {}))

    def _each_region(self, evidence: Evidence) -> list[tuple[int, Region]]:
        regions = self._regions(evidence.dual.get("listed", np.zeros(0)))
        return [(k, region) for k, own in regions.items() for region in own]

    def why_unsettled(self) -> tuple[str, str]:
        sizes = np.zeros((1, 1)) if self.is_sparse else abs(np.vstack([side.cloud.rows for side in self.sides]))
        if (sizes.max(axis=0) > OUTLYING * (usual := np.median(sizes, axis=0)))[usual > 0].any():
            cause = (
                "its rows are too different in size for a set or a restriction, which are solved in double precision"
            )
            return cause, "remove sentinel values such as 99999, or use features that grow more slowly"
        return super().why_unsettled()

    def failing(self, evidence: Evidence) -> Array:
        values = {**evidence.primal, **evidence.dual}
        return np.concatenate(
            [np.zeros(0), *(2 * region.failing(values) + k for k, region in self._each_region(evidence))]
        )

    def coefficients(self, evidence: Evidence) -> Array:
        return evidence.primal["r"]

    def with_coefficients(self, evidence: Evidence, r: Array) -> Evidence:
        return with_primal(evidence, r=r)

    def _member(self, k: int, evidence: Evidence) -> Array:
        name = self.kind.roles[k].name
        return evidence.dual.get(name, self.placed[k].inside[name]) if k in self.placed else self.sides[k].cloud.weights

    def _on_region(self, k: int, region: Region, p: Array) -> Array:
        return np.bincount(places(self.placed[k].labels, region.labels), p, len(region.labels))

    @cached_property
    def _unshared(self) -> list[Array]:
        """With indicators and no penalty, the rows of each side whose symbol the other lacks."""
        if not self.is_sparse or self.ridge or self.restriction:
            return [np.zeros(len(side.cloud), bool) for side in self.sides]
        first, second = (side.cloud.rows.indices for side in self.sides)
        return [~np.isin(first, second), ~np.isin(second, first)]

    def _inside(self, k: int) -> tuple[Points, Array]:
        """A member with room to spare, and the rows that it avoids: a fixed side must keep to the other's symbols."""
        placed, banned = self.placed[k], self._unshared[k]
        if self.kind.program != "mismatched_variation" and fixed_side(self.kind, self.eta) == k and banned.any():
            if (k, self.eta) not in self._avoiding:
                self._avoiding[k, self.eta] = placed.avoiding(placed.labels[banned], self.kind.roles[k])
            if found := self._avoiding[k, self.eta]:
                return found, banned
        return placed.inside, np.zeros(len(banned), bool)

    @cached_property
    def _avoiding(self) -> dict[Any, Points | None]:
        return {}

    def pulled(self, evidence: Evidence, share: float) -> Evidence:
        dual = dict(evidence.dual)
        for k, placed in self.placed.items():
            name, (inside, banned) = self.kind.roles[k].name, self._inside(k)
            p = as_pmf(np.where(banned, 0.0, np.fmax(dual[name], LEAST_MASS)))
            for region in (region for side, region in self._each_region(evidence) if side == k):
                dual |= region.mixed(dual, inside, share)
                p = region.nearest(self._on_region(k, region, p), dict(evidence.dual))[
                    places(placed.labels, region.labels)
                ]
            dual[name] = np.where(banned, 0.0, (1 - share) * as_pmf(p) + share * as_pmf(inside[name].copy()))
        safer, r = evidence._replace(dual=dual), evidence.primal["r"]
        if "sigma" in dual:
            span = np.ptp(np.concatenate([side.cloud.rows @ r for side in self.sides]))
            return with_primal(safer, r=r / max(span * (1 + share / 2), 1.0))
        for k, law in enumerate(self.kind.tilted):
            if law and law in dual:
                dual[law] = as_pmf(dual[law] * ~self._unshared[k])
        if self.eta:
            dual["nu0"] = towards(dual["nu0"], self._member(0, safer) * ~self._unshared[0], self.eta, share)
        return safer

    def degeneracy(self) -> Evidence | None:
        """A direction along which the objective grows: there each Λ with a bounded weight becomes a maximum."""
        free, fixed = self.kind.weight == "rho", fixed_side(self.kind, self.eta)
        if self.ridge or self.kind.program == "mismatched_variation":
            return None
        inside = {"r": self.restriction.inside.get("r", np.zeros(self.shape[1])), "rho": 0.0}
        if fixed is not None and self._unshared[fixed].any():  # a symbol that one side lacks needs no solver
            ray = -SIGNS[fixed] * (self._unshared[fixed] @ self.sides[fixed].cloud.rows)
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

    def problem(self, evidence: Evidence) -> claim.Problem:
        given: list[Any] = [law_of(side, self.features) for side in self.sides]
        for k, placed in self.placed.items():
            parts = [region.for_checker() for region in placed.regions]
            given[k] = claim.Set(given[k].features, placed.labels.tolist(), parts, self.kind.roles[k].name)
        problem = claim.Problem(self.kind.program, (given[0], given[1]), self.eta or 0.0, self.ridge)
        return self.with_terms(problem, self.restriction)

    def points(self, evidence: Evidence) -> dict[str, Any]:
        points: dict[str, Any] = {"rho": 1.0}
        points |= {self.kind.roles[k].name: self._member(k, evidence) for k in self.placed}
        points |= {**evidence.primal, **evidence.dual}
        points |= {name: exactly_stated(self.features, points[name]) for name in ("r", "ray") if name in points}
        points |= {f"nu{k}": points[name] for k, name in enumerate(self.kind.tilted) if name in points}
        for k, region in self._each_region(evidence):
            points |= region.hints(points, self._on_region(k, region, self._member(k, evidence)))
        return points

    def assuming(
        self, problem: claim.Problem, points: dict[str, Any], evidence: Evidence
    ) -> tuple[claim.Problem, list[Doubt], str]:
        given, doubts = list(problem.hypotheses), []
        for k, placed in self.placed.items():
            parts = list(given[k].parts)
            for index, region in enumerate(placed.regions):
                if found := region.assumed(self._on_region(k, region, self._member(k, evidence)), points):
                    parts[index] = found[0]
                    points |= found[1]
                    doubts.append(found[2])
            given[k] = replace(given[k], parts=parts)
        if is_dependent := self._independent is not None:
            kept, dropped, shares = self._independent
            r = evidence.primal["r"]
            points["r"] = r[kept] + shares @ r[dropped]
            given = [
                replace(h, features=claim.Features(side.cloud.rows[:, kept]))
                for h, side in zip(given, self.sides, strict=True)
            ]
        return replace(problem, hypotheses=(given[0], given[1])), doubts, DEPENDENT * is_dependent

    @cached_property
    def _independent(self) -> Any:
        """If some columns reproduce the others at every row, to within rounding: which, and by what shares."""
        if (
            self._pair is None
            or not self._is_conditioned
            or self._pair.frame.rank == self.shape[1]
            or self.has_exact_rows
        ):
            return None
        clouds = self._pair.clouds
        found = dependences([Weighed(c, c.weights) for c in clouds], grain_of(self._pair.frame.centre, clouds))
        if found is None or (kept := found.kept < self.shape[1]).all():
            return None
        return found.kept[kept], found.dropped, found.shares[kept]

    def regime(self, evidence: Evidence) -> str:
        """A function must run off to silence a member's mass on a symbol that the other side lacks."""
        fixed, rhos = fixed_side(self.kind, self.eta), weights_of(evidence.primal)
        silenced = (
            k != fixed and rhos[k] > 1e-6 and self._member(k, evidence)[self._unshared[k]].sum() > 1e-9 for k in (0, 1)
        )
        return "unattained" if "sigma" not in evidence.dual and any(silenced) else "optimal"

    def found(self, evidence: Evidence, bounds: Bounds) -> Fit:
        point, fixed = evidence.primal, fixed_side(self.kind, self.eta)
        members = tuple(
            side.reweighted(as_pmf(self._member(k, evidence).copy())) if k in self.placed else side.law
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
        centre = np.zeros(len(g)) if self._pair is None else self._pair.frame.centre

        def plane(coef: Array, level: float) -> Hyperplane:
            return Hyperplane(self.features, coef, centre, float(level))

        edge = partial(self._edge, evidence._replace(primal={**point, "r": g}), used, centre)
        rhos = rhos if "ray" in point and not rhos[0] else (used[0], used[1])
        return Fit(g, rhos, edge, plane, laws if "r" in point and "ray" not in point else (), members, rho)

    def _edge(self, evidence: Evidence, rhos: list[float], centre: Array, side: int) -> float:
        """From the exact checker, so that the threshold keeps its guarantee for every member."""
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
