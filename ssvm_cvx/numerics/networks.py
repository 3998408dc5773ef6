"""Plans with many sources, whose multipliers are eliminated as a sparse block."""

from __future__ import annotations

from typing import Any

import numpy as np

from .floats import Array
from .plans import Plan, Response

NEAREST = 4  # the routes that each source starts with
SHARE = 1 / 8  # of its source's mass: a route's weight in the barrier
NEARLY_WORTH = 10.0  # times the barrier's level: a route that loses less is listed before it is needed


class Network(Plan):
    """`leaving` has a row for each source and `arriving` one for each point. Both have a column for each route."""

    leaving: Any

    def link(self) -> None:
        self.leaving = _incidence(self.sources, len(self.totals))

    def sent(self, values: Array) -> Array:
        return self.leaving @ values

    def response(self, gain: Array) -> Response:
        assert self.spare and self.costs is not None
        self.unmet, self.give = self._unmet(gain), 1 / self._stiffness()
        dear, weighed = self.give * self.costs, self.leaving.copy()
        weighed.data = weighed.data * self.give[weighed.indices]
        reach = weighed[:, : len(self.targets)] @ _incidence(self.targets, len(self.base)).T
        corner = np.array([dear @ self.costs + 1 / self.spare.prepare()])
        sources = reach, weighed @ self.leaving.T, self.sent(dear)
        return Response(self.arrived(self.give), self.arrived(dear)[None], corner, sources)


class Shipping(Network):
    """Any source may send to any point. Few routes are ever used, so they are listed as they become attractive."""

    def __init__(self, q: Array, cost: Array, budget: float) -> None:
        homes, (count, size) = np.flatnonzero(q), cost.shape
        nearest = np.argpartition(cost, min(NEAREST, size) - 1, axis=1)[:, :NEAREST]
        stays, arrivals = np.arange(count) * size + homes, cost.argmin(axis=0) * size + np.arange(size)
        self.routes = np.union1d(np.append(stays, arrivals), np.arange(count)[:, None] * size + nearest)
        self.cost, self.places, self.totals, self.budget, self.base = cost, np.arange(size), q[homes], budget, 0 * q
        self.link()
        assert self.costs is not None
        even = (self.totals / np.bincount(self.sources))[self.sources]  # each route starts with a share of the budget
        self.x = even * budget / (2 * (self.costs + budget))
        self.x[np.searchsorted(self.routes, stays)] += self.totals - self.sent(self.x)
        self.first, self.caps = self.x.copy(), None

    def link(self) -> None:
        self.sources, ends = np.divmod(self.routes, self.cost.shape[1])
        self.targets, self.costs = self.places[ends], self.cost.ravel()[self.routes]
        self.weights = SHARE * (self.totals[self.sources] + 1 / len(self.totals))
        super().link()

    def moved_to(self, places: Array, size: int) -> None:
        super().moved_to(places, size)
        self.places = places

    def widen(self, gain: Array, level: float) -> None:
        assert self.floor
        losses, (count, size) = self.price * self.cost, self.cost.shape
        losses -= gain[self.places]
        losses += self.theta[:, None]
        losses.ravel()[self.routes] = np.inf
        best = np.union1d(
            np.arange(count) * size + losses.argmin(axis=1), losses.argmin(axis=0) * size + np.arange(size)
        )
        if len(best := best[losses.ravel()[best] < NEARLY_WORTH * SHARE * level]):
            self.routes = np.append(self.routes, best)
            self.link()
            lightness = self.weights[-len(best) :] / (SHARE * self.totals[best // size])
            slack = abs(losses.ravel()[best]) + NEARLY_WORTH * level * lightness
            floor = self.floor
            self.x = floor.x = np.append(self.x, level * self.weights[-len(best) :] / slack)
            floor.s, floor.weights = np.append(floor.s, slack), self.weights
            self.first = np.append(self.first, 0 * slack)


class Flows(Network):
    """On a line each point is a source, which keeps some of what reaches it and passes the rest to a neighbour."""

    def __init__(self, q: Array, shape: Array, z: Array, budget: float) -> None:
        from scipy.sparse import hstack

        order, size = np.argsort(z), len(q)
        left, right, gaps = order[:-1], order[1:], np.diff(z[order])
        rightward = np.cumsum((q - shape)[order])[:-1]  # to give the law that shape
        share = min(budget / (4 * abs(rightward) @ gaps + budget), 0.5)
        to_and_fro = np.minimum(budget * (shape[left] + shape[right]) / (16 * gaps), 1.0)
        flows = [to_and_fro + share * np.maximum(sign * rightward, 0.0) for sign in (1, -1)]
        self.x = np.concatenate([q + share * (shape - q), *flows])
        self.weights = np.concatenate([shape, *[to_and_fro * gaps * 4 / budget] * 2])
        passing = _incidence(left, size) - _incidence(right, size)
        self.leaving = hstack([_incidence(np.arange(size), size), passing, -passing], format="csr")
        self.targets, self.costs = np.arange(size), np.concatenate([0 * q, gaps, gaps])
        self.base, self.totals, self.budget, self.first, self.caps = 0 * q, q, budget, self.x.copy(), None

    def arrived(self, values: Array) -> Array:
        return super().arrived(values[: len(self.targets)])

    def _charged(self, gain: Array, theta: Array, price: float) -> Array:
        assert self.costs is not None
        net = -(theta @ self.leaving) - price * self.costs
        net[: len(self.targets)] += gain[self.targets]
        return net

    def _first_theta(self, gain: Array) -> Array:
        assert self.floor
        return np.full(len(self.totals), gain.max() + self.floor.s[: len(self.targets)].min())

    def settle(self) -> None:
        self.x = self.x / self.x[: len(self.targets)].sum()


def _incidence(ends: Array, size: int) -> Any:
    from scipy.sparse import csc_array

    return csc_array((np.ones(len(ends)), ends, np.arange(len(ends) + 1)), shape=(size, len(ends))).tocsr()
