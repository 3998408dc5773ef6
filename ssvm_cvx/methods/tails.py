"""What the tails beyond the nodes do to a function of a linear class.

Cutting a law's tails off lowers its Λ, so the value on nodes is an upper bound. It is the value itself if the function
found leaves no mass beyond the nodes. If a feature grows faster than a hypothesis' mass falls, its coefficient must not
have the sign that would make Λ infinite.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..hypotheses.ball import Ball
from ..hypotheses.base import Role
from ..hypotheses.law_set import LawSet, Space, densities_in, parts_of, place
from ..hypotheses.moment_class import MomentClass
from ..hypotheses.relative_entropy import relative_entropy
from ..hypotheses.wasserstein import wasserstein
from ..model.continuous import LikelihoodRatio, numbers
from ..model.densities import Density, Nodes
from ..model.distributions import Distribution
from ..model.interval import Interval
from ..model.maps import FeatureMap
from ..numerics.floats import Array
from ..numerics.pair import SIGNS
from .on_nodes import Solved

SHRINK = 1 - 1e-7  # a function at the very edge of where Λ is finite is tested just inside it
OUTGROWS = 5.0  # the log of the factor by which one function must gain on another, far out
UNBOUNDED = 0.5  # the same, on a bounded function. A logarithm gains 0.7
TILTED_OUT = (
    "the best function tilts {} beyond the masses that a double can hold, or so far that its log-MGF diverges: use "
    "features that grow less there, or laws that are closer together"
)


class Tail(NamedTuple):
    side: int
    sign: int
    density: Density
    name: str

    @property
    def is_endless(self) -> bool:
        return math.isinf(self.density.high if self.sign > 0 else self.density.low)

    def __str__(self) -> str:
        return f"the {'right' if self.sign > 0 else 'left'} tail of {self.name}, {self.density!r},"


def tails_of(given: Mapping[str, Any]) -> list[Tail]:
    named = enumerate(given.items())
    return [Tail(k, sign, d, name) for k, (name, h) in named for d in densities_in(h) for sign in (-1, 1)]


def is_free(hypothesis: Any) -> bool:
    """Whether its members may have mass where none of its own laws has any."""
    return all(
        bool(part.radius) and not part.keeps_support and (part.support is None or bool(densities_in(part)))
        if isinstance(part, Ball)
        else isinstance(part, MomentClass) and not part.is_anchored
        for part in parts_of(hypothesis)
    )


def _most_mass(part: Any, tail: Tail, z: Array, logs: Array) -> Array:
    """The log of a mass that some member can put at each far point, up to a constant."""
    laws = [logs if law is tail.density else law.log(z) for law in densities_in(part)]
    own = np.max([np.full(len(z), -np.inf), *laws], axis=0)
    if isinstance(part, relative_entropy) and part.radius:
        return -np.log1p(abs(own))
    if not is_free(part):
        return own
    if isinstance(part, MomentClass):
        features = (part.members or part.on(tail.density.bulk.points, "the points")).limits.features
        inside = part.support.contains(z) if isinstance(part.support, Interval) else True
        return np.where(inside, -np.log1p(abs(features.unchecked(z)).max(axis=1)), -np.inf)
    if isinstance(part, wasserstein):
        middle = np.array([tail.density.median])
        space = Space([middle, z])
        found = -np.log1p(part._costs(space.locate(middle), space.locate(z), space)[0])
    else:  # any other ball sees only masses, so try it on one massless point
        ball, centre = object.__new__(type(part)), Distribution(np.arange(3), np.array([0.5, 0.5, 0.0]))
        vars(ball).update(vars(part), law=centre, support=None)
        placed = place(ball, Space([centre.points]), Role("p", "p", 0, ""))
        found = np.zeros(len(z)) if placed.inside["p"][:2].sum() < 1 - 1e-7 or not part.largest_radius > 1 else own
    return found if part.support is None else np.where(own > -np.inf, found, own)


@dataclass(frozen=True, eq=False)
class Tails:
    given: Mapping[str, Any]
    features: FeatureMap
    fixed: int | None  # the side of which only a mean matters
    is_variation: bool

    def _probes(self, found: Solved, tail: Tail, nodes: Nodes) -> tuple[Array, Array, Array]:
        """A tail's points, and the other law's where this one has no node: a feature may single those out."""
        density, sign, other = tail.density, tail.sign, list(self.given.values())[1 - tail.side]
        points, logs, gaps = density.tail(sign, nodes.points[-1 if sign > 0 else 0])
        if is_ratio := isinstance(self.features, LikelihoodRatio):  # further out it is a difference of vast numbers
            points, logs, gaps = (part[logs > -1e4] for part in (points, logs, gaps))
        others = np.setdiff1d(numbers(found.method.laws[1 - tail.side]), nodes.points)
        others = others[density.contains(others) & (sign * (others - density.median) >= 0)]
        if is_ratio and not density.is_discrete and getattr(other, "is_discrete", True):
            return points, logs, gaps
        masses = np.full(len(others), 1.0 * density.is_discrete)
        return np.append(points, others), np.append(logs, density.log(others)), np.append(gaps, masses)

    def losses(self, found: Solved, kept: Array) -> Iterator[tuple[float, str]]:
        """What each tail beyond the nodes takes from the objective."""
        fit, each = found.fit, dict(zip(found.grid.densities, found.grid.nodes(0), strict=True))
        for tail in tails_of(self.given):
            k, nodes = tail.side, each[tail.density]
            points, logs, gaps = self._probes(found, tail, nodes)
            if not (len(points) and kept.any()):
                continue
            rows, own = self.features.unchecked(points)[:, kept], self.features.unchecked(nodes.points)[:, kept]
            centre, masses = own[nodes.weights.argmax()], np.exp(logs) * gaps
            beyond, within = (SIGNS[k] * (part - centre) @ fit.g for part in (rows, own))
            if k == self.fixed:
                shares = np.nansum(masses[:, None] * abs(rows - centre), axis=0) / (nodes.weights @ abs(own - centre))
                lost = math.inf if (shares > 1e-9).any() else np.nansum(masses * abs(beyond))
                yield (
                    lost,
                    f"{tail} is so heavy that a feature has no mean, or nearly none: use features that grow less",
                )
                continue
            if self.is_variation or not fit.rhos[k]:
                everywhere = np.concatenate([self.features.unchecked(numbers(law)) for law in found.method.laws])
                within = SIGNS[k] * (everywhere[:, kept] - centre) @ fit.g if self.is_variation else within
                over = np.append(beyond - within.max(), (within.min() - beyond) * self.is_variation)
                lost = np.nanmax(over, initial=0.0)
                lost = math.inf if lost > 1e-9 * np.ptp(within) else lost
            else:
                rho, shrink = fit.rhos[k], SHRINK / fit.rhos[k]
                level = np.logaddexp.reduce(shrink * within + np.log(nodes.weights))
                lost = rho * np.nansum(np.exp(logs + shrink * beyond - level) * gaps)
            yield lost, TILTED_OUT.format(tail)

    @cached_property
    def _far(self) -> list[tuple[int, Array, Array, Tail]]:
        """For each side and each endless tail where it has mass: how much each feature grows far out, in logs, and
        last how much a function may; and each one's sign there."""
        found = []
        for tail in filter(lambda tail: tail.is_endless, tails_of(self.given)):
            points, logs, _ = tail.density.tail(tail.sign, tail.density.median)
            values = self.features.unchecked(points)
            for k, h in enumerate(self.given.values()):
                if not isinstance(h, LawSet) and (k != tail.side or k == self.fixed):
                    continue
                most = np.min([_most_mass(part, tail, points, logs) for part in parts_of(h)], axis=0)
                limit = np.exp(-most) if k == self.fixed else 1 + abs(most)
                rows = np.column_stack([values, np.ones(len(logs)) if self.is_variation else limit])
                if len(rows := rows[np.isfinite(rows).all(axis=1)]) > 16:
                    far, near = rows[-len(rows) // 8 :], rows[len(rows) // 3 : len(rows) // 2]
                    growth = np.log(abs(far).max(axis=0) / abs(near).max(axis=0))
                    signs = np.sign(far[0]) * (np.sign(far) == np.sign(far[0])).all(axis=0)
                    found.append((k, np.nan_to_num(growth, nan=0.0, posinf=0.0, neginf=0.0), signs, tail))
        return found

    def wall(self, kept: Array) -> tuple[int, dict[float, Tail]]:
        """A feature that outgrows what is allowed and all the other features, and the signs that a tail forbids it."""
        banned: dict[int, dict[float, Tail]] = {}
        for k, growth, signs, tail in self._far:
            first, second = np.argsort(-np.where(np.append(kept, True), growth, -np.inf))[:2]
            lead = OUTGROWS if growth[second] > 1e-3 else UNBOUNDED
            if kept.any() and first < len(kept) and growth[first] > growth[second] + lead and signs[first]:
                found = (-1.0, 1.0) if self.is_variation else (SIGNS[k] * signs[first],)
                banned.setdefault(int(first), {}).update(dict.fromkeys(found, tail))
        return max(banned.items(), key=lambda item: len(item[1]), default=(0, {}))

    def is_out_of_reach(self, side: int, tail: Tail, kept: Array) -> bool:
        """Whether mass costs a side so much far out that no feature keeps up."""
        growths = [growth for k, growth, _, own in self._far if (k, own) == (side, tail)]
        return any(growth[-1] > growth[:-1][kept].max(initial=0) + OUTGROWS for growth in growths)

    def outgrown(self, kept: Array) -> str:
        tails = (tail for _, growth, _, tail in self._far if growth[:-1][kept].max(initial=0) > growth[-1] + OUTGROWS)
        return next((f"the features outgrow {tail} and " for tail in tails), "")
