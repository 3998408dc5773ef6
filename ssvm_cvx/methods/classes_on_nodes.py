"""The two robust programs, between a moment class and a density. The functions ℓ are judged on the whole line."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError, SolveError
from ..hypotheses.moment_class import MomentClass
from ..model.densities import Density, Grid
from ..model.distributions import Distribution
from ..model.features import bind
from ..model.interval import Interval
from ..model.maps import Linear
from ..model.points import Alphabet
from ..model.polynomial import Polynomial
from ..numerics.floats import Array
from ..numerics.quadrature import FLOOR, Function
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane, LogHyperplane
from .on_nodes import DEPTHS, SETTLED, OnNodes, Solved
from .refined import ENOUGH, allowed
from .tails import TILTED_OUT, tails_of


class ClassesOnNodes(OnNodes):
    def __init__(self, kind: Any, given: Mapping[str, Any], eta: float | None, build: Callable[..., Any]) -> None:
        super().__init__(kind, given, eta, build)
        (self.density,), self.side = self.densities, tails_of(given)[0].side
        self.name, self.stated = list(given.items())[1 - self.side]
        if not isinstance(self.stated, MomentClass):
            raise InputError(f"{self.name} must be a MomentClass or a distribution, not {type(self.stated).__name__}.")
        self.is_observed = self.stated.members is None and eta is None  # then it has the density's support
        if self.is_observed:
            bulk = Distribution(*self.density.bulk[:2], on_alphabet=False)
            self._bound = bind(self.stated.features, {"mu": bulk})
            self.shaping = self._bound.unchecked
            if not self.density.is_discrete and type(self._bound) in (Linear, Polynomial):
                self.given[self.name] = self._moved(Interval(self.density.low, self.density.high))
                self.is_observed = False
        elif eta is None:
            self._check_support()
        self.first = build(*self.on(self.grid(DEPTHS[0])).values())
        self.features = self.first.features

    def _moved(self, support: Any) -> MomentClass:
        stated = self.stated
        lower, upper = stated.bounds(self._bound, self._bound.rows(self.density.bulk.points).shape[1])
        features = stated.features if isinstance(support, Interval) else self._bound
        if stated.moments is None:
            return MomentClass(features, lower=lower, upper=upper, support=support)
        return MomentClass(features, lower, support=support)

    def _check_support(self) -> None:
        support, density = self.stated.support, self.density
        if isinstance(support, Interval):
            is_inside: Any = support.contains(np.array([density.low, density.high])).all()
        else:
            nodes = Grid([density], -FLOOR).nodes(0)[0].points  # all whose masses a double can hold
            is_inside = density.is_discrete and Alphabet(support).contains(nodes).all()
        if not is_inside:
            raise InputError(
                f"mu is {density!r}, which has mass outside the class's support: widen that to "
                f"Interval({density.low:g}, {density.high:g}), or use support='observed'."
            )

    def law(self, grid: Grid, density: Density) -> Distribution:
        points, weights, _ = grid.law(density)
        return Distribution(points[weights > 0], weights[weights > 0], on_alphabet=False)

    def on(self, grid: Grid) -> dict[str, Any]:
        own = {self.name: self._moved(grid.law(self.density).points)} if self.is_observed else {}
        return super().on(grid) | own

    def within_tails(self, grid: Grid, kept: Array | None) -> Solved:
        found = self.solve(self.build(*self.on(grid).values()).at(self.eta), grid, None)
        (points, weights, _), value, lost = grid.law(self.density), found.bounds.value, 0.0
        points, weights = points[weights > 0], weights[weights > 0]
        if value == math.inf:  # unless the class could be near H₁ where the nodes have left off
            own = self.given[self.name].members.points if self.eta is not None and self.side else np.zeros(0)
            is_shared = self.density.is_discrete or isinstance(self.stated.support, Interval)
            for tail in tails_of(self.given) if is_shared else ():
                outside = own[tail.sign * own > (tail.sign * points).max()]
                if (self.density.contains(outside) & (self.density.log(outside) < FLOOR + 20)).any():
                    raise SolveError(TILTED_OUT.format(tail))
        elif self.eta is not None and value > 0:
            # The density is tilted by a power of ℓ.
            rho, h = found.fit["rho"], found.fit["hyperplane"](points)
            if self.side:
                power = -1.0 if rho == math.inf else -rho
            else:
                power = 1 / max(rho, SETTLED)
            logs = np.where(np.isfinite(h), np.log(weights) + power * h, -np.inf)
            for tail in filter(lambda tail: tail.is_endless, tails_of(self.given)):
                lost += math.exp(logs[-1 if tail.sign > 0 else 0] - np.logaddexp.reduce(logs))
                if not lost <= allowed(value, ENOUGH / 100):
                    raise SolveError(TILTED_OUT.format(tail))
        return found._replace(lost=10 * lost)

    def open_tail(self, found: Solved) -> str:
        """On listed points, ℓ is not yet known to stay positive beyond them."""
        points, plane = found.grid.law(self.density).points, found.fit["hyperplane"]
        for tail in tails_of(self.given) if self.is_observed and found.bounds.value > 0 else ():
            beyond = self.density.tail(tail.sign, points[-1 if tail.sign > 0 else 0])[0]
            if tail.is_endless and (
                not isinstance(plane, LogHyperplane)
                or (plane.offset + self._bound.unchecked(beyond) @ plane.coef < -SETTLED).any()
            ):
                return str(tail)
        return ""

    def drawn(self, found: Solved) -> tuple[Function, Sequence[Distribution]]:
        """The atoms that an exchange has found are no fault of the nodes."""
        plane, nodes = self._on_the_line(found.fit)["hyperplane"], found.grid.law(self.density).points
        laws = [replace(law, weights=law.weights * np.isin(law.points, nodes)) for law in found.fit["witnesses"]]
        return lambda z: plane(z).clip(-1e3, 1e3), [law for law in laws if law.weights.any()]

    def found(self, evidence: Evidence, bounds: Bounds) -> dict[str, Any]:
        return self._on_the_line(super().found(evidence, bounds))

    def _on_the_line(self, found: dict[str, Any]) -> dict[str, Any]:
        """A density allows all the points of its support, and not only its nodes."""
        plane: Hyperplane = found["hyperplane"]
        if self.side or self.eta is None:
            return found
        if self.density.is_discrete or isinstance(plane.alternative, Interval):
            support = self.density if self.density.is_discrete else Interval(self.density.low, self.density.high)
            return found | {"hyperplane": replace(plane, null=support)}
        # H₁'s few points have no mass under H₀, so they decide, and nothing else does.
        nothing, line = 0 * plane.normal, Interval(-math.inf, math.inf)
        return found | {
            "hyperplane": Hyperplane(plane.features, nothing, nothing, -1.0, plane.labels, line, plane.alternative)
        }
