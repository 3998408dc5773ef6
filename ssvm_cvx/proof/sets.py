"""Sets of laws. Each kind gives an upper bound on σ(u) = max p·u over its members p, and a test of membership."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb, fmpq

from .claim import Law, Part, Set
from .classes import Members
from .exact import (
    NoProofError,
    Points,
    Side,
    Vector,
    divergence,
    dyadic,
    matched,
    normalised,
    rational,
    rationals,
    rounded,
    soft_max,
    vector,
    weights_of,
    whole_rows,
)
from .terms import MAX_EQUATIONS, Penalty


class Kind:
    def __init__(self, part: Part, points: Points) -> None:
        self.labels, self.data, self.tag, self.points = np.asarray(part.labels), part.data, part.tag, points
        if "centre" in part.data:
            self.centre, self.radius = normalised(rationals(part.data["centre"])), rational(part.data["radius"])

    def highest(self, u: Vector) -> Any:
        raise NotImplementedError

    def holds(self, p: Vector) -> bool:
        raise NotImplementedError

    def equations(self) -> Iterator[Vector]:
        """Functions whose mean is 0 under every member. They guide the repair, and prove nothing."""
        return iter(())

    def reach(self) -> Any:
        """The labels at which a member may have mass."""
        return self.labels

    def price(self) -> fmpq:
        """The claimed multiplier of the radius."""
        return rational(max(float(np.ravel(self.points.get(f"price{self.tag}", 0.0))[0]), 0.0))


def _quantile(u: Vector, weights: Vector, mass: Any) -> fmpq:
    """About the value of u above which the weights add up to the mass."""
    order = np.argsort(-u.astype(float))
    return u[order[min(int(np.searchsorted(np.cumsum(weights[order].astype(float)), float(mass))), len(u) - 1)]]


class Band(Kind):
    """lower ≤ p ≤ upper. For any θ, σ(u) ≤ θ + Σ (u − θ)·(upper where u > θ, and lower elsewhere)."""

    @cached_property
    def ends(self) -> tuple[Vector, Vector]:
        return rationals(self.data["lower"]), rationals(self.data["upper"])

    def highest(self, u: Vector) -> Any:
        lower, upper = self.ends
        theta = _quantile(u, upper - lower, 1 - lower.sum())
        return theta + (u - theta) @ np.where(u > theta, upper, lower)

    def holds(self, p: Vector) -> bool:
        return bool((self.ends[0] <= p).all() and (p <= self.ends[1]).all())

    def equations(self) -> Iterator[Vector]:
        lower, upper = self.ends
        return ((np.arange(len(lower)) == at) - lower[at] for at in np.flatnonzero(lower == upper)[:MAX_EQUATIONS])

    def scaled(self, p: Vector, at: list[int]) -> Vector:
        """A quicker repair than by equations: exact where the ends meet, and in proportion elsewhere."""
        lower, upper = (end[at] for end in self.ends)
        pinned = lower * (lower == upper)
        return pinned + (1 - pinned.sum()) * normalised(p * (lower != upper))


class Contamination(Band):
    @cached_property
    def ends(self) -> tuple[Vector, Vector]:
        return (1 - self.radius) * self.centre, (1 - self.radius) * self.centre + self.radius


class TotalVariation(Kind):
    """For any θ ≤ max u, σ(u) ≤ q(max(u, θ)) + δ·(max u − θ)."""

    def highest(self, u: Vector) -> Any:
        theta = -_quantile(-u, self.centre, self.radius)
        return self.centre @ np.maximum(u, theta) + self.radius * (max(u) - theta)

    def holds(self, p: Vector) -> bool:
        return bool(abs(p - self.centre).sum() <= 2 * self.radius)


class RelativeEntropy(Kind):
    """For any λ ≥ 0, σ(u) ≤ λδ + λΛ(u/λ)."""

    def highest(self, u: Vector) -> Any:
        return self.price() * self.radius + soft_max(u, self.centre, self.price())

    def holds(self, p: Vector) -> bool:
        return bool(divergence(p, self.centre) <= self.radius)


class Wasserstein(Kind):
    """For any λ ≥ 0, σ(u) ≤ λδ + Σᵢ qᵢ maxⱼ (uⱼ − λcᵢⱼ). The cost has a row for each point of q's support."""

    def highest(self, u: Vector) -> Any:
        # A double's sum or product is the nearest double to the truth, so the next one along is a bound.
        tops, costs = np.nextafter([rounded(x, np.inf) for x in u], np.inf), self.data["cost"]
        gains = np.nextafter(tops - np.nextafter(float(self.price()) * costs, -np.inf), np.inf)
        return self.price() * self.radius + self.centre @ rationals(gains.max(axis=1))

    def holds(self, p: Vector) -> bool:
        """Follow the claimed plan, and then redirect, at the highest cost, whatever mass it leaves astray."""
        with np.errstate(invalid="ignore"):  # a route that is no number is refused just below
            costs, edges = self.data["cost"], np.asarray(self.points[f"routes{self.tag}"], int)
        sources, targets = np.unravel_index(edges, costs.shape)
        plan, sent, arrived = weights_of(self.points[f"plan{self.tag}"], len(edges)), 0 * self.centre, 0 * p
        np.add.at(sent, sources, plan)
        np.add.at(arrived, targets, plan)
        astray = abs(sent - self.centre).sum() + abs(arrived - p).sum()
        return bool(plan @ rationals(costs[sources, targets]) + astray * rational(costs.max()) <= self.radius)


class OnALine(Kind):
    """The same for the cost |zᵢ − zⱼ|. W₁ is then the area between the two distribution functions."""

    @cached_property
    def ranked(self) -> tuple[Any, Vector]:
        order = np.argsort(self.data["z"])
        return order, rationals(self.data["z"][order])

    def highest(self, u: Vector) -> Any:
        order, z = self.ranked
        u, height = u[order], self.price() * z
        below = np.maximum.accumulate(u + height) - height
        above = np.maximum.accumulate((u - height)[::-1])[::-1] + height
        return self.price() * self.radius + self.centre[order] @ np.maximum(below, above)

    def holds(self, p: Vector) -> bool:
        order, z = self.ranked
        return bool(abs(np.cumsum((p - self.centre)[order])[:-1]) @ np.diff(z) <= self.radius)


class Hull(Kind):
    @cached_property
    def laws(self) -> Vector:
        return np.array([normalised(rationals(law)) for law in self.data["laws"]])

    @cached_property
    def weights(self) -> Vector:
        return normalised(weights_of(self.points[f"weights{self.tag}"], len(self.laws)))

    def highest(self, u: Vector) -> Any:
        return max(self.laws @ u)

    def holds(self, p: Vector) -> bool:
        return bool((self.weights @ self.laws == p).all())


class Moments(Kind):
    """For any coefficients, σ(u) ≤ the largest value of u less their excess."""

    @cached_property
    def members(self) -> Members:
        return Members(self.data["class"], self.points.get(f"face{self.tag}"))

    def highest(self, u: Vector) -> Any:
        return max((u - self.members.excess(rationals(self.points[f"r{self.tag}"])))[self.members.inside])

    def holds(self, p: Vector) -> bool:
        limits = zip(self.members.lower, self.members.rows.moments(p), self.members.upper, strict=True)
        return all((low is None or low <= moment) and (up is None or moment <= up) for low, moment, up in limits)

    def equations(self) -> Iterator[Vector]:
        rows, ends = self.members.rows, enumerate(zip(self.members.lower, self.members.upper, strict=True))
        return (
            rows.entries[:, j] * fmpq(1, rows.scale) - low for j, (low, up) in ends if low is not None and low == up
        )

    def reach(self) -> Any:
        return self.labels[self.members.inside]


class Where(Kind):
    """Constraints h(p) = 0. For any multipliers, σ(u) ≤ max(u − Σ Lᵀy) + their cost."""

    @cached_property
    def penalty(self) -> Penalty:
        return Penalty(self.data["terms"], len(self.labels))

    def highest(self, u: Vector) -> Any:
        ys = self.penalty.multipliers(self.points)
        return max((u - self.penalty.pull(ys))[np.isin(self.labels, self.reach())]) + self.penalty.cost(ys)

    def holds(self, p: Vector) -> bool:
        return self.penalty.allows(p)

    def equations(self) -> Iterator[Vector]:
        return (row for f in self.penalty.terms if f.kind == "zero" for row in f.matrix() + f.offset[:, None])

    def reach(self) -> Any:
        """A mean of values that are at most 0 is at least 0 only if it avoids the negative ones."""
        allowed = np.ones(len(self.labels), bool)
        for term in self.penalty.terms:
            for sign in {"nonnegative": (1,), "zero": (1, -1)}.get(term.kind, ()):
                values, level = sign * term.values, ~term.offset.astype(bool)
                level[term.rows[values > 0]] = False
                allowed[term.columns[level[term.rows] & (values < 0)]] = False
        return self.labels[allowed]


KINDS: dict[str, type[Kind]] = {kind.__name__: kind for kind in (*Kind.__subclasses__(), Contamination)}


class Laws(Side):
    """The laws in every part. For any uₖ, σ(u) ≤ Σ σₖ(uₖ) if Σ uₖ = u wherever members have mass."""

    def __init__(self, given: Set, points: Points) -> None:
        self.rows = Side(Law(given.features, [1.0])).rows
        self.parts, self.claimed = [KINDS[part.kind](part, points) for part in given.parts], points.get(given.name)
        if not set.intersection(*(set(part.reach().tolist()) for part in self.parts)) <= set(given.labels):
            raise NoProofError("the set's members avoid some of its points only to within rounding")
        places = [dict(zip(part.labels.tolist(), range(len(part.labels)), strict=True)) for part in self.parts]
        self.places, self.size = [[place[label] for label in given.labels] for place in places], len(given.labels)

    def highest(self, u: Vector) -> Any:
        shares = [rationals(part.points.get(f"u{part.tag}", np.zeros(len(part.labels)))) for part in self.parts]
        shares[0][self.places[0]] += u - sum(share[at] for share, at in zip(shares, self.places, strict=True))
        return sum(part.highest(share) for part, share in zip(self.parts, shares, strict=True))

    def soft_max(self, scores: Vector, rho: Any) -> Any:
        """ρ log σ(e^(scores/ρ)), which is never above the largest score. The claimed multipliers are for the scale at
        which that σ is ρ."""
        top = max(scores)
        if rho == 0:
            return top
        if rho is None:  # the kinds sort and round in doubles, so an offset that all scores share is taken off first
            offset = min(max(min(scores), fmpq(0)), top)
            return arb(top).min(offset + self.highest(scores - offset))
        level = dyadic(soft_max(scores, normalised(weights_of(self.claimed, self.size)), rho))
        level = max(level, top - 600 * rho)
        u = rationals([rounded(rho * arb((score - level) / rho).exp(), np.inf) for score in scores])
        bound = level + rho * arb(self.highest(u) / rho).log()
        return bound if bound < top else top

    @cached_property
    def law(self) -> Vector:  # type: ignore[override]
        """A member near the claimed one. It is moved until the parts' equations hold, and then tested."""
        hulls = [(part, at) for part, at in zip(self.parts, self.places, strict=True) if isinstance(part, Hull)]
        p = normalised(weights_of(self.claimed, self.size))
        if isinstance(band := self.parts[0], Band) and "doubles" in band.points and len(self.parts) == 1:
            p = band.scaled(p, self.places[0])
            rows = []
        else:
            rows = [row[at] for part, at in zip(self.parts, self.places, strict=True) for row in part.equations()]
        if len(hulls) == 1 and not rows:
            p = (hulls[0][0].weights @ hulls[0][0].laws)[hulls[0][1]]
        elif rows or hulls:
            p = self._matched(p, rows, hulls)
        for part, at in zip(self.parts, self.places, strict=True):
            spread = np.full(len(part.labels), fmpq(0))
            spread[at] = p
            if not part.holds(spread):
                raise NoProofError("the claimed member is not in its set in exact arithmetic")
        return p

    def _matched(self, p: Vector, rows: list[Vector], hulls: list[tuple[Hull, list[int]]]) -> Vector:
        """A hull adds its weights to the unknowns, and an equation for each of its points."""
        ends = np.cumsum([1 + len(rows), *(len(hull.labels) for hull, _ in hulls)])
        if ends[-1] > MAX_EQUATIONS:
            raise NoProofError("the set has too many equations to be checked exactly")
        blocks = [np.full((len(part), ends[-1]), fmpq(0)) for part in (p, *(hull.laws for hull, _ in hulls))]
        blocks[0][:, : ends[0]] = np.column_stack([0 * p + 1, *rows])
        for (hull, at), block, start in zip(hulls, blocks[1:], ends, strict=False):
            blocks[0][np.arange(len(p)), start + np.array(at)] = fmpq(1)
            block[:, start : start + len(hull.labels)] = -hull.laws
        weights, target = [p, *(hull.weights for hull, _ in hulls)], vector(map(fmpq, [1] + [0] * (ends[-1] - 1)))
        found = matched(list(map(whole_rows, blocks)), np.concatenate(weights), target, exactly=True)
        p, *mixtures = np.split(found, np.cumsum(list(map(len, weights)))[:-1])
        for (hull, _), mixture in zip(hulls, mixtures, strict=True):
            hull.weights = mixture
        return p
