"""A ball in the transport distance W₁."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..forms.atoms import dot, entries, maximum, mean, norm
from ..forms.expressions import Constraint, Expression, constant
from ..forms.form import Points as Values
from ..model.checks import floats, is_pandas
from ..model.densities import Density
from ..model.distributions import Distribution, as_alphabet
from ..model.maps import columns
from ..model.pickling import HoldsFunctions
from ..model.points import Points, show, take
from ..numerics.floats import ROUNDING, Array
from ..numerics.networks import Flows, Shipping
from ..numerics.plans import Plan
from .ball import Ball, Round
from .law_set import Space
from .regions import DOUBT, MARGIN, Planned

MAX_PLAN = 4_000_000  # the law's points times the members'
SMALL_PLAN = 5_000  # up to this size a solver is given every route at once
NEIGHBOURS = 4
WORTH_LISTING = 1e-11  # of the range of the gains


class Transport(Round, Planned):
    cost: Array  # a row for each point of q's support, and a column for each label

    @property
    def cells(self) -> int:
        return int(np.count_nonzero(self.q)) * len(self.q)


@dataclass(frozen=True, eq=False)
class Wasserstein(Transport):
    """A plan moves q's mass along routes, the cells of the cost. Few are used, so a solver starts with few."""

    cost: Array
    listed: Array | None = None

    @cached_property
    def routes(self) -> Array:
        if self.listed is None or self.cost.size <= SMALL_PLAN:
            return np.arange(self.cost.size)
        arriving = self.cost.argmin(axis=0) * len(self.q) + np.arange(len(self.q))
        first = np.union1d(np.append(self._stays, arriving), self._best(-self.cost))
        return np.union1d(first, self.listed.astype(int))

    @property
    def _stays(self) -> Array:
        return np.arange(len(self.cost)) * len(self.q) + np.flatnonzero(self.q)

    def plan(self, shape: Array) -> Plan | None:
        budget = self.radius - 2 * MARGIN * self.cost.max()
        return Shipping(self.q, self.cost, budget) if budget > 0 else None

    def highest(self, u: Array, price: float) -> float:
        gains = u * (1 + ROUNDING) - price * (1 - ROUNDING) * self.cost
        return price * self.radius + (self.q[self.q > 0] * gains.max(axis=1)).sum()

    def recorded(self, plan: Any) -> Values:
        return {f"plan{self.tag}": plan.x, f"routes{self.tag}": plan.routes}

    def contains(self, p: Array, points: Values) -> bool:
        """Whatever mass the plan leaves astray is sent by the dearest route."""
        plan, routes = np.maximum(points[f"plan{self.tag}"], 0.0), np.asarray(points[f"routes{self.tag}"], int)
        table = np.bincount(routes, plan, self.cost.size).reshape(self.cost.shape)
        sent, arrived = table.sum(axis=1), np.ascontiguousarray(table.T).sum(axis=1)
        astray = abs(sent - self.q[self.q > 0]).sum() + abs(arrived - p).sum() + 4 * DOUBT
        is_simple = np.count_nonzero(table) == np.count_nonzero(plan)
        return bool(is_simple and (table * self.cost).sum() + astray * self.cost.max() <= self.radius)

    def _best(self, gains: Array) -> Array:
        count = min(NEIGHBOURS, len(self.q))
        best = np.argpartition(-gains, count - 1, axis=1)[:, :count]
        return (np.arange(len(gains))[:, None] * len(self.q) + best).ravel()

    def _sums(self, letter: str, axis: int) -> Expression:
        def matrix() -> Any:
            from scipy.sparse import csr_array

            ends, count = np.unravel_index(self.routes, self.cost.shape)[axis], len(self.routes)
            return csr_array((np.ones(count), (ends, np.arange(count))), shape=(self.cost.shape[axis], count))

        return constant(rf"\mathrm{{{letter}}}", matrix)

    def holds(self, p: Expression) -> list[Constraint]:
        plan = self.variable("plan", r"\gamma", len(self.routes), nonneg=True)
        spent = dot(self.symbol("c", self.cost.ravel()[self.routes]), plan)
        return [
            (self._sums("from", 0) @ plan == self.symbol("q", self.q[self.q > 0])).named(f"departures{self.tag}"),
            (p == self._sums("to", 1) @ plan).named(f"arrivals{self.tag}", f"u{self.tag}"),
            (spent <= self.symbol(r"\delta", self.radius)).named(f"transport{self.tag}", f"price{self.tag}"),
        ]

    def support(self, u: Expression) -> Expression:
        """λδ + Σᵢ qᵢ maxⱼ (uⱼ − λcᵢⱼ)."""
        price, best = self.variable("price", r"\lambda", nonneg=True), self.variable("best", "b", len(self.cost))
        sources, targets = np.unravel_index(self.routes, self.cost.shape)
        gains = entries(u, targets).written(f"{u.tex}(j)") - price * self.symbol("c", self.cost[sources, targets])
        routes = (gains <= entries(best, sources).written(f"{best.tex}(i)")).named(
            f"routes{self.tag}", f"plan{self.tag}"
        )
        return price * self.symbol(r"\delta", self.radius) + mean(
            self.symbol("q", self.q[self.q > 0]), best.given(routes)
        )

    def data(self) -> dict[str, Any]:
        found = super().data()
        return found | {"centre": found["centre"][self.q > 0], "cost": self.cost}

    def inside(self) -> tuple[Array, Values]:
        return self.q, {f"plan{self.tag}": self.q[self.q > 0], f"routes{self.tag}": self._stays}

    def nearest(self, p: Array, points: Values) -> Array:
        return np.bincount(self.routes % len(self.q), self._departing(points), len(self.q))

    def _departing(self, points: Values) -> Array:
        """The plan, scaled so that each point sends just what it has."""
        plan, sources = np.fmax(points[f"plan{self.tag}"], 1e-300), self.routes // len(self.q)
        return plan * (self.q[self.q > 0] / np.bincount(sources, plan))[sources]

    def mixed(self, points: Values, inside: Values, share: float) -> Values:
        plan, routes = f"plan{self.tag}", f"routes{self.tag}"
        return {
            plan: np.append((1 - share) * self._departing(points), share * inside[plan]),
            routes: np.append(self.routes, inside.get(routes, np.arange(self.cost.size))),
        }

    def listing(self, listed: Array | None) -> Wasserstein:
        return replace(self, listed=listed)

    def failing(self, points: Values) -> Array:
        if f"u{self.tag}" not in points:  # the form did not need this set's σ
            return super().failing(points)
        gains = points[f"u{self.tag}"] - points[f"price{self.tag}"] * self.cost
        have = np.full(self.cost.size, -np.inf)
        have[self.routes] = gains.ravel()[self.routes]
        excess = gains - have.reshape(gains.shape).max(axis=1, keepdims=True)
        best = np.append(self._best(gains), excess.argmax(axis=0) * len(self.q) + np.arange(len(self.q)))
        return best[excess.ravel()[best] > WORTH_LISTING * np.ptp(gains.max(axis=1))]


@dataclass(frozen=True, eq=False)
class OnALine(Transport):
    """Between numbers, W₁ is the area between the distribution functions, so flows between neighbours will do."""

    z: Array

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.z)

    def _rises(self) -> tuple[Expression, Expression]:
        """From each point to the next: the difference of a vector, and the distance."""
        from scipy.sparse import eye_array

        ranked = eye_array(len(self.z), format="csr")[self._order]
        return constant(r"\nabla", ranked[1:] - ranked[:-1]), self.symbol("c", np.diff(self.z[self._order]))

    def holds(self, p: Expression) -> list[Constraint]:
        flow, (rises, gaps) = self.variable("flow", r"\gamma", len(self.z) - 1), self._rises()
        return [
            (p == self.symbol("q", self.q) + rises.T @ flow).named(f"arrivals{self.tag}"),
            (norm(gaps * flow, 1) <= self.symbol(r"\delta", self.radius)).named(
                f"transport{self.tag}", f"price{self.tag}"
            ),
        ]

    def support(self, u: Expression) -> Expression:
        """λδ + q(b), for the least b above u whose slope is at most λ."""
        price, best = self.variable("price", r"\lambda", nonneg=True), self.variable("best", "b", len(self.z))
        rises, gaps = self._rises()
        slope = (maximum(rises @ best, -(rises @ best)) <= price * gaps).named(f"slope{self.tag}")
        return price * self.symbol(r"\delta", self.radius) + mean(
            self.symbol("q", self.q), best.given((u <= best).named(f"above{self.tag}"), slope)
        )

    @cached_property
    def cost(self) -> Array:  # type: ignore[override]
        return abs(self.z[self.q > 0, None] - self.z)

    def data(self) -> dict[str, Any]:
        return super().data() | {"z": self.z}

    def plan(self, shape: Array) -> Plan | None:
        budget = self.radius - MARGIN * len(self.z) ** 0.5 * np.ptp(self.z)
        return Flows(self.q, shape, self.z, budget) if budget > 0 else None

    def highest(self, u: Array, price: float) -> float:
        u, height = u[self._order], price * (self.z[self._order] - self.z.min())
        below = np.maximum.accumulate(u + height) - height
        above = np.maximum.accumulate((u - height)[::-1])[::-1] + height
        return price * self.radius + (self.q[self._order] * np.maximum(below, above)).sum() + 2 * ROUNDING * height[-1]

    def contains(self, p: Array, points: Values) -> bool:
        flows = abs(np.cumsum((p - self.q)[self._order]))
        doubt = 2 * DOUBT + ROUNDING * flows.sum()  # each partial sum is rounded once
        return bool(((flows[:-1] + doubt) * np.diff(self.z[self._order])).sum() * (1 + DOUBT) <= self.radius)


class wasserstein(Ball, HoldsFunctions):
    """The laws p with W₁(p, law) ≤ radius.

    `cost` is Euclidean distance; or a function cost(X, Y) of two tables of points, which gives a matrix; or a square
    matrix in the order of `support`, or else of the law's points. A DataFrame is matched by its labels.
    """

    def __init__(self, law: Distribution, radius: float, cost: Any = None, *, support: Any = None) -> None:
        super().__init__(law, radius, support=support)
        self.cost, self.ends = cost, self.tables()[-1:] * 2
        if cost is not None and not callable(cost):
            if isinstance(self.law, Density):
                raise InputError("cost is a matrix, but a density has no list of points: give cost as a function.")
            if is_pandas(cost, "DataFrame") and not is_pandas(cost.index, "RangeIndex"):
                self.ends = [as_alphabet(labels, "cost's labels") for labels in (cost.index, cost.columns)]
            self.cost = floats(cost, "cost").copy()
            if self.cost.shape != (shape := tuple(map(len, self.ends))):
                raise InputError(f"cost has shape {self.cost.shape}: give {shape}, one row and column for each point.")

    def _costs(self, sources: Array, targets: Array, space: Space) -> Array:
        X, Y = (take(space.alphabet.symbols, labels) for labels in (sources, targets))
        if self.cost is None:
            return _distances(X, Y, space)
        if callable(self.cost):
            return _called(self.cost, X, Y)
        at = []
        for listed, labels in zip(self.ends, (sources, targets), strict=True):
            places = np.full(len(space) + 1, -1)
            places[space.locate(listed)] = np.arange(len(listed))
            if (missing := labels[places[labels] < 0]).size:
                raise InputError(
                    f"cost has no entry for the point {show(space.alphabet.symbols, missing[0])}: "
                    "list every point in support= and in cost, or give cost as a function."
                )
            at.append(places[labels])
        return self.cost[np.ix_(*at)]

    def region(self, labels: Array, q: Array, space: Space) -> Transport:
        if self.cost is None and space.layout.is_numeric and (space.layout.width or 1) == 1 and len(q) > 1:
            z = columns(take(space.alphabet.symbols, labels), "the support")[:, 0]
            return OnALine(labels, q, self.radius, self.law.n, z)
        if (cells := np.count_nonzero(q) * len(q)) > MAX_PLAN:
            raise InputError(
                f"the Wasserstein plan from {np.count_nonzero(q):,} points to {len(q):,} has {cells:,} cells, and "
                f"the limit is {MAX_PLAN:,}: use a subsample, or round the points to a grid."
            )
        cost = self._costs(labels[q > 0], labels, space)
        if not (np.isfinite(cost).all() and cost.min() >= 0):
            raise InputError("cost has an entry that is negative, infinite or missing: forbid a move by a large cost.")
        stays = np.arange(len(cost)), np.flatnonzero(q)
        if cost[stays].max() > 1e-7 * cost.max():  # as much as a distance from dot products can round to
            raise InputError("cost charges for leaving a point where it is: its diagonal must be 0.")
        cost[stays] = 0.0
        return Wasserstein(labels, q, self.radius, self.law.n, cost)


def _distances(X: Points, Y: Points, space: Space) -> Array:
    from scipy.spatial.distance import cdist

    if not space.layout.is_numeric:
        raise InputError("wasserstein needs cost= here, because points that are not numbers have no distance.")
    return cdist(columns(X, "the law"), columns(Y, "the support"))


def _called(cost: Any, X: Points, Y: Points) -> Array:
    """A function of two tables, or else of two points."""
    try:
        if np.shape(found := cost(X.copy(), Y.copy())) == (len(X), len(Y)):
            return floats(found, "the output of cost").copy()
    except (TypeError, ValueError, IndexError):
        pass
    try:
        found = [[cost(x, y) for y in np.asarray(Y)] for x in np.asarray(X)]
        return np.reshape(np.array(found, float), (len(X), len(Y)))
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"cost must give a matrix for two tables of points, or a number for two points, but failed: {error}"
        ) from error
