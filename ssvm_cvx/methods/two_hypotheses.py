"""Two hypotheses, each a law or a set, on their points and with their feature rows. Any program may be about them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..forms.form import Points
from ..forms.terms import Doubt, Penalty
from ..hypotheses.base import Hypothesis, Law, Rivalry
from ..hypotheses.law_set import LawSet, Placed, Space, place
from ..hypotheses.regions import Region, SetOfLaws, places
from ..model.distributions import Distribution, check_distribution
from ..model.exactly import law_of
from ..model.polynomial import degree_of, exactly_stated
from ..model.sides import sides
from ..numerics.floats import Array, as_pmf
from ..numerics.pair import Pair
from ..proof import claim
from ..results.certificate import Evidence
from .composed import LEAST_MASS, MAX_CELLS, Composed, with_primal
from .two_laws import TwoSides

OUTLYING = 1e5  # times a feature's median size
TRACE = 1e-6  # the share of a typical member that is spread evenly, so that every point has a feature row


class TwoHypotheses(Composed, TwoSides):
    def __init__(
        self,
        kind: Any,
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
    def pair(self) -> Pair | None:
        """For its frame, which centres the rows and, if there is no penalty, conditions them."""
        if self.is_sparse:
            return None
        pair = Pair([side.cloud for side in self.sides])
        pair.degree = degree_of(self.features)
        return pair

    @property
    def is_conditioned(self) -> bool:
        return self.pair is not None and self.pair.frame.rank > 0 and not (self.ridge or self.restriction)

    def solver_rows(self, side: int) -> Any:
        if self.pair is None:
            return self.sides[side].cloud.rows
        return self.pair.matrix(side) if self.is_conditioned else self.pair.clouds[side].points()

    def _regions(self, listed: Array | None) -> dict[int, list[Region]]:
        """An exchange lists the routes of both sides together, with the side as their last bit."""
        return {
            k: [
                r.listing(None if listed is None or len(placed.regions) > 1 else listed[listed % 2 == k] // 2)
                for r in placed.regions
            ]
            for k, placed in self.placed.items()
        }

    def rivalry(self, rows: Any, width: int, listed: Array | None) -> Rivalry:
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
        return self.rivalry(self.stated_rows, self.shape[1], None)

    def for_solver(self, listed: Array) -> Rivalry:
        return self.rivalry(
            self.solver_rows, self.pair.frame.rank if self.pair and self.is_conditioned else self.shape[1], listed
        )

    def read(self, primal: Points, dual: Points, listed: Array) -> Evidence:
        r = self.pair.frame.coef(primal["r"]) if self.pair and self.is_conditioned else primal["r"]
        return Evidence({**primal, "r": r}, dual | ({"listed": listed} if len(listed) else {}))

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

    def member(self, k: int, evidence: Evidence) -> Array:
        name = self.kind.roles[k].name
        return evidence.dual.get(name, self.placed[k].inside[name]) if k in self.placed else self.sides[k].cloud.weights

    def _on_region(self, k: int, region: Region, p: Array) -> Array:
        return np.bincount(places(self.placed[k].labels, region.labels), p, len(region.labels))

    def inside(self, k: int) -> tuple[Points, Array]:
        """A member with room to spare, and the rows that every usable member avoids."""
        return self.placed[k].inside, np.zeros(len(self.placed[k].labels), bool)

    def pulled(self, evidence: Evidence, share: float) -> Evidence:
        dual = dict(evidence.dual)
        for k, placed in self.placed.items():
            name, (inside, banned) = self.kind.roles[k].name, self.inside(k)
            p = as_pmf(np.where(banned, 0.0, np.fmax(dual[name], LEAST_MASS)))
            for region in (region for side, region in self._each_region(evidence) if side == k):
                dual |= region.mixed(dual, inside, share)
                p = region.nearest(self._on_region(k, region, p), dict(evidence.dual))[
                    places(placed.labels, region.labels)
                ]
            dual[name] = np.where(banned, 0.0, (1 - share) * as_pmf(p) + share * as_pmf(inside[name].copy()))
        return evidence._replace(dual=dual)

    def problem(self, evidence: Evidence) -> claim.Problem:
        given: list[Any] = [law_of(side, self.features) for side in self.sides]
        for k, placed in self.placed.items():
            parts = [region.for_checker() for region in placed.regions]
            given[k] = claim.Set(given[k].features, placed.labels.tolist(), parts, self.kind.roles[k].name)
        problem = claim.Problem(self.kind.program, (given[0], given[1]), self.eta or 0.0, self.ridge)
        return self.with_terms(problem, self.restriction)

    def points(self, evidence: Evidence) -> dict[str, Any]:
        points: dict[str, Any] = {"rho": 1.0}
        points |= {self.kind.roles[k].name: self.member(k, evidence) for k in self.placed}
        points |= {**evidence.primal, **evidence.dual}
        points |= {name: exactly_stated(self.features, points[name]) for name in ("r", "ray") if name in points}
        for k, region in self._each_region(evidence):
            points |= region.hints(points, self._on_region(k, region, self.member(k, evidence)))
        return points

    def assuming(
        self, problem: claim.Problem, points: dict[str, Any], evidence: Evidence
    ) -> tuple[claim.Problem, list[Doubt], str]:
        given, doubts = list(problem.hypotheses), []
        for k, placed in self.placed.items():
            parts = list(given[k].parts)
            for index, region in enumerate(placed.regions):
                if found := region.assumed(self._on_region(k, region, self.member(k, evidence)), points):
                    parts[index] = found[0]
                    points |= found[1]
                    doubts.append(found[2])
            given[k] = replace(given[k], parts=parts)
        return replace(problem, hypotheses=(given[0], given[1])), doubts, ""
