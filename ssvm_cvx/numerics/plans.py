"""A member of a set of laws as a plan, and that plan's part in an interior-point step.

A plan sends mass x along routes, from sources to the law's points, and so makes the member p = base + arrivals. It
maximises the mean of a gain G. Each source's total has a multiplier θ, and so has the budget for the routes' costs.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .floats import Array
from .tolerances import TINY


class Barrier:
    """Positive numbers x and their multipliers s, whose products follow the weights down to 0."""

    def __init__(self, x: Array, weights: Array, level: float) -> None:
        self.x, self.s, self.weights = x, level * weights / x, weights
        self.dx = self.ds = 0 * x

    def aim(self, level: float, correction: float) -> None:
        """`goal` is the change in s that would reach the level if x stood still."""
        self.goal = (level * self.weights - correction * self.dx * self.ds) / self.x - self.s if level else -self.s

    def follow(self, dx: Array) -> None:
        self.dx, self.ds = dx, self.goal - self.ratio * dx

    def move(self, step: float) -> None:
        self.x, self.s = self.x + step * self.dx, self.s + step * self.ds

    def prepare(self) -> Array:
        self.ratio = self.s / self.x
        return self.ratio

    @property
    def shrinking(self) -> float:
        """The largest relative fall of a whole step."""
        return -min((self.dx / self.x).min(), (self.ds / self.s).min())


class Response(NamedTuple):
    """To first order dp = diagonal·dG − dθ @ border + push, and border @ dG − corner @ dθ + pull = 0."""

    diagonal: Array
    border: Array
    corner: Array
    sources: tuple[Any, Any, Array] | None = None  # if they are many: their border, corner, and entries with the price


class Plan:
    """Starts from a strictly feasible x. The `weights` are the routes' shares of the barrier."""

    def __init__(
        self,
        base: Array,
        sources: Array,
        targets: Array,
        x: Array,
        weights: Array,
        *,
        caps: Array | None = None,
        costs: Array | None = None,
        budget: float = 0.0,
    ) -> None:
        self.base, self.sources, self.targets, self.costs, self.budget = base, sources, targets, costs, budget
        self.x, self.weights, self.caps = x, weights, caps
        self.starts = np.flatnonzero(np.diff(self.sources, prepend=-1))
        self.totals, self.first = self.sent(x), x.copy()

    @staticmethod
    def of_layers(base: Array, layers: Sequence[tuple[float, Array, Array | None]]) -> Plan | None:
        """Each source has a mass, a shape in which it starts, and caps. It has no route where the shape is 0."""
        targets = [np.flatnonzero(shape) for _, shape, _ in layers]
        weights = [shape[at] / shape.sum() for (_, shape, _), at in zip(layers, targets, strict=True)]
        x = np.concatenate([mass * own for (mass, _, _), own in zip(layers, weights, strict=True)])
        limits = [cap[at] for (_, _, cap), at in zip(layers, targets, strict=True) if cap is not None]
        caps = np.concatenate(limits) if limits else None
        if not (len(x) and x.min() > 0 and (caps is None or (x < caps).all())):
            return None
        sources = np.repeat(np.arange(len(layers)), list(map(len, targets)))
        # A route that can carry next to nothing would block the steps, if its barrier were as light as it is.
        evened = [
            own + (cap is not None and cap.max() < 1) / len(own)
            for own, (_, _, cap) in zip(weights, layers, strict=True)
        ]
        return Plan(base, sources, np.concatenate(targets), x, np.concatenate(evened), caps=caps)

    def moved_to(self, places: Array, size: int) -> None:
        """Put its points at these places in a longer list."""
        self.base, self.targets = np.bincount(places, self.base, size), places[self.targets]

    def approach(self, law: Array) -> None:
        """With no costs: each source in turn makes the member as nearly proportional to the law as its caps allow."""
        for start, end, total in zip(self.starts, [*self.starts[1:], None], self.totals, strict=True):
            self.x[own := slice(start, end)] = 0.0
            others = (self.member if len(self.starts) > 1 else self.base)[at := self.targets[own]]
            self.x[own] = filled(law[at], others, None if self.caps is None else self.caps[own], total)

    def sent(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def arrived(self, values: Array) -> Array:
        return np.bincount(self.targets, values, len(self.base))

    @property
    def member(self) -> Array:
        return self.base + self.arrived(self.x)

    @property
    def price(self) -> float:
        return 0.0 if self.costs is None or self.spare is None else float(self.spare.s[0])

    def start(self, gain: Array, level: float) -> None:
        self.floor: Barrier | None = Barrier(self.x, self.weights, level)
        self.room = None if self.caps is None else Barrier(self.caps - self.x, self.weights, level)
        self.spare: Barrier | None = None
        if self.costs is not None:
            self.spare = Barrier(np.array([self.budget - self.costs @ self.x]), np.ones(1), level)
        self.theta = np.zeros(len(self.totals))
        self.theta = self._first_theta(gain)

    def _first_theta(self, gain: Array) -> Array:
        return self.sent(self.x * self._unmet(gain)) / self.totals

    def widen(self, gain: Array, level: float) -> None:
        """List more routes, if it has not all of them."""

    @property
    def barriers(self) -> list[Barrier]:
        return [barrier for barrier in (self.floor, self.room, self.spare) if barrier is not None]

    def _charged(self, gain: Array, theta: Array, price: float) -> Array:
        net = gain[self.targets] - (theta if len(theta) == 1 else theta[self.sources])
        return net if self.costs is None else net - price * self.costs

    def _unmet(self, gain: Array) -> Array:
        unmet = self._charged(gain, self.theta, self.price)
        if self.floor:
            unmet += self.floor.s
        if self.room:
            unmet -= self.room.s
        return unmet

    def _stiffness(self) -> Array:
        assert self.floor
        return self.floor.prepare() + self.room.prepare() if self.room else self.floor.prepare()

    def response(self, gain: Array) -> Response:
        self.unmet, self.give = self._unmet(gain), 1 / self._stiffness()
        diagonal, size, count = self.arrived(self.give), len(self.base), len(self.totals)
        border = diagonal[None]
        if count > 1:
            border = np.bincount(self.sources * size + self.targets, self.give, count * size).reshape(count, size)
        if self.spare is None or self.costs is None:
            return Response(diagonal, border, np.diag(self.sent(self.give)))
        dear = self.give * self.costs
        corner = np.diag(np.append(self.sent(self.give), dear @ self.costs + 1 / self.spare.prepare()))
        corner[-1, :-1] = corner[:-1, -1] = self.sent(dear)
        return Response(diagonal, np.vstack([border, self.arrived(dear)]), corner)

    def push_and_pull(self) -> tuple[Array, Array]:
        """Once the barriers have their goals."""
        force = self.unmet + self.floor.goal if self.floor else self.unmet
        self.drift = self.give * (force - self.room.goal if self.room else force)
        pull = self.sent(self.x + self.drift) - self.totals
        if self.spare and self.costs is not None:
            left = self.spare.x + self.spare.goal / self.spare.ratio
            pull = np.append(pull, self.costs @ (self.x + self.drift) + left - self.budget)
        return self.arrived(self.drift), pull

    def follow(self, d_gain: Array, change: Array) -> None:
        self.d_theta = change[: len(self.totals)]
        self.dx = self.drift + self.give * self._charged(d_gain, self.d_theta, change[-1])
        if self.floor:
            self.floor.follow(self.dx)
        if self.room:
            self.room.follow(-self.dx)
        if self.spare:
            self.spare.follow((self.spare.goal - change[-1]) / self.spare.ratio)

    def move(self, step: float) -> None:
        """After its barriers have moved."""
        assert self.floor
        self.x, self.theta = self.floor.x, self.theta + step * self.d_theta

    def retreat(self, share: float) -> None:
        """Towards the start, which has room to spare."""
        self.x = (1 - share) * self.x + share * self.first

    def settle(self) -> None:
        """Take the rounding out of the totals."""
        self.x = self.x * (self.totals / self.sent(self.x))[self.sources]


def filled(shape: Array, depth: Array, caps: Array | None, total: float) -> Array:
    """clip(c·shape − depth, 0, caps), for the c that makes it add up to the total (after Bitran and Hax).

    Solve as if no limit held. Whichever kind is overstepped by more in all does hold, wherever it is overstepped.
    """
    found, free = np.zeros(len(shape)), np.arange(len(shape))
    while len(free):
        x = shape * ((total + depth.sum()) / shape.sum()) - depth
        clipped = np.maximum(x, 0.0) if caps is None else np.minimum(np.maximum(x, 0.0), caps)
        found[free], excess = clipped, (x - clipped).sum()
        if not excess:
            break
        is_held = x > clipped if excess > 0 else x < clipped
        total, rest = total - clipped @ is_held, np.flatnonzero(~is_held)
        free, shape, depth, caps = free[rest], shape[rest], depth[rest], None if caps is None else caps[rest]
    return found


class Reweighting(Plan):
    """The laws within a budget of relative entropy. A route's cost is log(x/q), which is its own barrier."""

    def __init__(self, q: Array, budget: float) -> None:
        super().__init__(0 * q, np.zeros(len(q), int), np.arange(len(q)), q, q, costs=0 * q, budget=budget)

    def start(self, gain: Array, level: float) -> None:
        own = gain[self.targets]
        self.theta = np.array([self.x @ own])
        self.floor = self.room = None
        spread = math.sqrt(self.x @ (own - self.theta) ** 2 * self.budget)
        self.spare = Barrier(np.array([self.budget]), np.ones(1), max(level, spread))

    def _stiffness(self) -> Array:
        return self.price / self.x

    def move(self, step: float) -> None:
        """A fall is geometric, so that no mass becomes negative."""
        assert self.costs is not None
        change = step * self.dx / self.x
        grown = np.maximum(self.x * np.where(change > 0, 1 + change, np.exp(np.minimum(change, 0.0))), TINY)
        self.x, self.theta = grown / grown.sum(), self.theta + step * self.d_theta
        self.costs = np.log(self.x / self.weights)
