"""The shortcut for sets whose members are plans. It finds the least favourable pair, and then they are two laws."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..hypotheses.regions import DOUBT, Planned, places
from ..numerics.agreement import Duals, dual_bounds
from ..numerics.cloud import Cloud
from ..numerics.floats import NEGLIGIBLE, ROUNDING, Array, as_pmf, is_pmf
from ..numerics.pair import SIGNS, Pair
from ..numerics.rounding import scores_and_doubt, soft_max
from ..numerics.tolerances import TINY
from ..results.certificate import Evidence
from ..solvers.members import Contender, Found, Game, huber_pair
from .shortcut import Shortcut
from .tilts import Tilts

MAX_STEPS = 160
RETREATS = (0.0, 1e-11, 1e-9, 3e-8, 1e-6)
FINER = 1e-3  # than the tolerance: what the solver aims for
FADING = 0.05  # a ρ that may be on its way to 0
MAX_WIDTH = 500


class Planning(Shortcut):
    @staticmethod
    def serves(method: Any) -> bool:
        regions = [placed.regions for placed in method.placed.values()]
        if not regions or method.restriction or method.kind.program == "mismatched_variation":
            return False
        if not all(len(own) == 1 and isinstance(own[0], Planned) for own in regions):
            return False
        if any(abs(own[0].q.sum() - 1) > NEGLIGIBLE for own in regions):  # as after adding up a million equal points
            return False
        return not method.ridge if method.is_sparse else method.pair is not None and method.shape[1] <= MAX_WIDTH

    @cached_property
    def regions(self) -> dict[int, tuple[Planned, Array]]:
        """Each set's region, and the side's row for each of its points."""
        return {k: (p.regions[0], places(p.regions[0].labels, p.labels)) for k, p in self.method.placed.items()}

    def between(self, members: list[Array]) -> Tilts:
        method = self.method
        sides = [
            replace(side, cloud=Cloud(side.cloud.rows, members[k])) if k in self.regions else side
            for k, side in enumerate(method.sides)
        ]
        return Tilts.on(method.kind, method.features, sides, method.eta, method.ridge)

    def propose(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        method = self.method
        if not (sides := self._sides(self.fixed)):
            return Evidence(), 0
        is_decisive = method.unshared[0].all() or (self.fixed is not None and method.unshared[self.fixed].any())
        found, steps = None, int(is_decisive or (method.is_sparse and huber_pair(sides)))
        if not steps:
            penalty, limit = None if method.is_sparse else self.pair.penalty, min(max_steps, MAX_STEPS)
            found, steps = Game(sides, method.eta, penalty).solve(tol * FINER, limit)
            if steps == MAX_STEPS and method.eta and found.weights[0] < FADING:
                # β is 0 if the nearest members are within η, and unlike ρ = 0 those are a regular problem.
                sides, found = self._sides(1), None
                steps += Game(sides, None, penalty).solve(tol * FINER, limit)[1]
        return self._completed(sides, found, max_steps, tol), steps

    def _completed(self, sides: list[Contender], found: Found | None, max_steps: int, tol: float) -> Evidence:
        """The dual point is that of the two members. So is the function, unless the solver found one with them."""
        method, members = self.method, [self._member(k, side) for k, side in enumerate(sides)]
        if not all(is_pmf(members[k], len(members[k])) for k in self.regions):
            return Evidence()
        plain = self.between(members)
        evidence, bounds = plain.judge(plain.newton(max_steps, tol)[0], True, tol)
        if bounds.lower == math.inf:  # the members have mass wherever they may, so the same ray should serve
            ray = {"ray": plain.found(evidence, bounds).g, "rho": float("ray" in evidence.primal)}
            return Evidence(ray | {"r": np.zeros(method.shape[1])})
        if "r" not in evidence.primal:
            return Evidence()
        point, dual = {**evidence.primal, "r": plain.found(evidence, bounds).g}, dict(evidence.dual)
        if found:
            point["r"] = found.r if method.is_sparse else self.pair.frame.coef(found.r)
            point |= {method.kind.weight: float(found.weights[0])} if self.fixed is None else {}
            point = method.silencing(point)
        for k, (region, _) in self.regions.items():
            dual |= {method.kind.roles[k].name: members[k]} | region.recorded(sides[k].plan)
            point |= {f"price{region.tag}": found.prices[k]} if found and found.prices[k] else {}
        return Evidence(point, dual)

    @cached_property
    def pair(self) -> Pair:
        return Pair([side.cloud for side in self.method.sides], self.method.ridge)

    def _sides(self, fixed: int | None) -> list[Contender]:
        """As the solver takes them, or none if it cannot."""
        method, sides = self.method, []
        if not (method.is_sparse or self.pair.frame.rank):
            return []
        for k, cloud in enumerate(side.cloud for side in method.sides):
            size = method.shape[1] if method.is_sparse else len(cloud)
            rows = None if method.is_sparse else np.ascontiguousarray(self.pair.matrix(k).T)
            if k not in self.regions:
                sides.append(Contender(np.bincount(self._places(k), cloud.weights, size), rows, k == fixed))
            elif plan := (region := self.regions[k][0]).plan(self._shape(k)):
                plan.moved_to(at := self._places(k, region=True), size)
                sides.append(Contender(plan.member, rows, k == fixed, plan, partial(_highest, region, at)))
            else:
                return []
        return sides

    def _shape(self, k: int) -> Array:
        """With indicators a member needs mass only where the two laws have some, and so its tails can be exact."""
        method, at = self.method, self._places(k, region=True)
        shape = np.zeros(method.shape[1] if method.is_sparse else len(at))
        for j in (0, 1) if method.is_sparse else (k,):
            is_set = j in self.regions
            shape[self._places(j, is_set)] += self.regions[j][0].q if is_set else method.sides[j].cloud.weights
        return as_pmf(shape[at] + (shape[at] == 0 if method.is_sparse else 1.0) / len(at))

    def _member(self, k: int, side: Contender) -> Array:
        """The solver's, taken back towards its start if it is not quite in its set."""
        if side.plan is None:
            return self.method.sides[k].cloud.weights
        at = self._places(k, region=True)
        for share in RETREATS:
            side.plan.retreat(share)
            member, region = np.maximum(side.plan.member, TINY), self.regions[k][0]
            member[at] = region.summing(member[at])
            if region.contains(member[at], region.recorded(side.plan)):
                break
        return member[self._places(k)]

    def _places(self, k: int, region: bool = False) -> Array:
        """In the solver's list, of the side's rows or of its region's points. With indicators it lists every symbol."""
        cloud = self.method.sides[k].cloud
        rows = cloud.rows.indices if self.method.is_sparse else np.arange(len(cloud))
        return rows[self.regions[k][1]] if region else rows

    def soft_max(self, evidence: Evidence, side: int, rho: float) -> float:
        method, g = self.method, SIGNS[side] * evidence.primal["r"]
        cloud = method.sides[side].cloud if method.is_sparse else method.pair.clouds[side]
        if side not in self.regions or rho == 0:
            return sum(soft_max(cloud, g, rho))
        (region, rows), scores = self.regions[side], np.add(*scores_and_doubt(cloud, g, cloud.points()))
        price, scores = max(float(evidence.primal.get(f"price{region.tag}", 0.0)), 0.0), scores[rows]
        if rho == math.inf:
            low = scores.min()
            return low + (1 + DOUBT) * region.highest((scores - low) * (1 + ROUNDING), price) + ROUNDING * abs(low)
        top = scores.max()
        level = top + rho * max(np.log(method.member(side, evidence)[rows] @ np.exp((scores - top) / rho)), -600.0)
        exponents = (scores - level) / rho  # the price is for this scale, at which σ is about ρ
        u = rho * np.exp(exponents + ROUNDING * (abs(exponents) + 2)) + TINY
        bound = level + rho * (np.log(region.highest(u, price) / rho) + DOUBT)
        return min(bound + ROUNDING * (abs(level) + abs(bound)), top) if bound == bound else top

    def duals(self, evidence: Evidence) -> Duals:
        method = self.method
        members = [method.member(k, evidence) for k in (0, 1)]
        for k, (region, rows) in self.regions.items():
            p = members[k]
            if not (is_pmf(p, len(rows)) and p.min() > 0 and region.contains(p[rows], dict(evidence.dual))):
                return Duals()
        nus = [np.ones(1) if k == self.fixed else evidence.dual[name] for k, name in enumerate(method.kind.tilted)]
        return dual_bounds(self.between(members).pair, self.fixed, nus, evidence.primal["r"])


def _highest(region: Planned, at: Array, u: Array, price: float) -> float:
    return region.highest(u[at], price)
