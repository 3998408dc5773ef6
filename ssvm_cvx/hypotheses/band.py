"""The pmfs between two bounds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..forms.atoms import maximum, total
from ..forms.expressions import Constraint, Expression
from ..forms.form import Points as Values
from ..model.checks import check_complete, flatten, floats, is_pandas
from ..model.distributions import as_alphabet
from ..model.points import Alphabet, Layout, Points, show
from ..numerics.floats import NEGLIGIBLE, Array
from ..numerics.plans import Plan
from .hull import Hull
from .law_set import LawSet, Space
from .regions import DOUBT, MARGIN, Planned, Region, threshold

ROUNDED_TOTAL = 1e-9  # bounds that add up to 1 this nearly leave one law


@dataclass(frozen=True, eq=False)
class Band(Planned):
    lower: Array
    upper: Array

    def holds(self, p: Expression) -> list[Constraint]:
        floor, cap = p >= self.symbol(r"\ell", self.lower), p <= self.symbol("h", self.upper)
        return [floor.named(f"lower{self.tag}")] + [cap.named(f"upper{self.tag}")] * int(self.upper.min() < 1)

    def support(self, u: Expression) -> Expression:
        """Mass is at its upper bound where u is above θ, and at its lower bound elsewhere."""
        theta = self.variable("theta", r"\theta")
        lower, upper = self.symbol(r"\ell", self.lower), self.symbol("h", self.upper)
        return theta + total(maximum(lower * (u - theta), upper * (u - theta)))

    def data(self) -> dict[str, Any]:
        return {"lower": self.lower, "upper": self.upper}

    def inside(self) -> tuple[Array, Values]:
        room = self.upper - self.lower
        return self.lower + room * ((1 - self.lower.sum()) / room.sum()), {}

    def nearest(self, p: Array, points: Values) -> Array:
        p = np.clip(p, self.lower, self.upper)
        room = np.minimum(p - self.lower, self.upper - p)
        return p + room * np.clip((1 - p.sum()) / (room.sum() or 1.0), -1, 1)

    @property
    def q(self) -> Array:
        return self.inside()[0]

    def plan(self, shape: Array) -> Plan | None:
        margin = MARGIN * (self.lower < self.upper)
        room = self.upper * (1 - margin) - (base := self.lower * (1 + margin))
        return Plan.of_layers(base, [(1 - base.sum(), room, room)]) if room.min() >= 0 else None

    def highest(self, u: Array, price: float) -> float:
        theta = threshold(u, self.upper - self.lower, 1 - self.lower.sum())
        terms = (u - theta) * np.where(u > theta, self.upper, self.lower)
        return theta + terms.sum() + DOUBT * abs(terms).sum()

    def summing(self, p: Array) -> Array:
        """Where bounds meet, the total's rounding goes to the mass with the most room, since the free may be few."""
        if not (self.lower < self.upper).all():
            p[np.minimum(p - self.lower, self.upper - p).argmax()] -= math.fsum([*p, -1.0])
        return p

    def contains(self, p: Array, points: Values) -> bool:
        """Where the bounds meet p is exact, so the other masses take up all the rounding of its total."""
        doubt = DOUBT * (is_free := self.lower < self.upper)
        is_within = (self.lower * (1 + doubt) <= p) & (p <= self.upper * (1 - doubt))
        return bool(is_within.all() and (is_free.all() or abs(math.fsum([*p, -1.0])) <= NEGLIGIBLE * (p @ is_free)))


def between(labels: Array, lower: Array, upper: Array) -> Region:
    labels, lower, upper = labels[upper > 0], np.maximum(lower[upper > 0], 0.0), np.minimum(upper[upper > 0], 1.0)
    for only in (lower, upper):
        if abs(only.sum() - 1) < ROUNDED_TOTAL:
            return Hull(labels[only > 0], only[None, only > 0])
    return Band(labels, lower, upper)


class band(LawSet):
    """The pmfs p with lower ≤ p ≤ upper. Each bound is a sequence, a dict, a Series, or one number for all."""

    def __init__(self, lower: Any, upper: Any, alphabet: Any = None) -> None:
        named = [ends for ends in (lower, upper) if _is_named(ends)]
        if alphabet is None and not named and not (np.ndim(lower) or np.ndim(upper)):
            raise InputError("lower and upper are single numbers, so the points are unknown: give alphabet=.")
        if alphabet is None:
            symbols = list(dict.fromkeys(symbol for ends in named for symbol in ends.keys()))
            alphabet = symbols or range(len(lower if np.ndim(lower) else upper))
        self.points = as_alphabet(alphabet, "alphabet")
        self.lower, self.upper = _bound(lower, self.points, "lower", 0.0), _bound(upper, self.points, "upper", 1.0)
        if (crossed := self.lower > self.upper).any():
            raise InputError(f"the band is empty: lower is above upper at {show(self.points, crossed.argmax())}.")
        if self.lower.sum() > 1 + ROUNDED_TOTAL or self.upper.sum() < 1 - ROUNDED_TOTAL:
            raise InputError(
                f"the band is empty: lower sums to {self.lower.sum():.9g} and upper to {self.upper.sum():.9g}, "
                "and 1 must lie between them. Widen it."
            )

    def tables(self) -> list[Points]:
        return [self.points]

    def regions(self, space: Space) -> Iterator[Region]:
        yield between(space.locate(self.points), self.lower, self.upper)

    def __repr__(self) -> str:
        return f"band(on {len(self.points):,} points)"


def _is_named(ends: Any) -> bool:
    return isinstance(ends, Mapping) or (is_pandas(ends, "Series") and not is_pandas(ends.index, "RangeIndex"))


def _bound(ends: Any, points: Points, name: str, open_end: float) -> Array:
    """One bound for each point. A symbol that a dict leaves out has none."""
    values = np.clip(floats(list(ends.values()) if isinstance(ends, Mapping) else ends, name), 0.0, 1.0)
    values = flatten(values, name) if values.ndim else np.full(len(points), values)
    check_complete(values, name)
    if not _is_named(ends):
        if len(values) != len(points):
            raise InputError(
                f"{name} has {len(values)} entries, but there are {len(points)} points: give one for each."
            )
        return values
    symbols = Layout.of(points).conform(as_alphabet(list(ends.keys()), name), name)
    if (at := Alphabet(points).locate(symbols)).min() < 0:
        raise InputError(f"{name} has the symbol {show(symbols, at.argmin())}, which is not in alphabet: add it there.")
    found = np.full(len(points), open_end)
    found[at] = values
    return found
