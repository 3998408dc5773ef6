"""The laws near a given one."""

from __future__ import annotations

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..errors import InputError
from ..forms.form import Points as Values
from ..forms.reading import constraint_terms
from ..model.checks import scalar
from ..model.densities import Density
from ..model.distributions import Distribution, as_law, check_distribution, exact_weights
from ..model.interval import Interval
from ..model.points import Alphabet, Layout, Points, join
from ..numerics.floats import Array
from .hull import Hull
from .law_set import LawSet, Laying, Space, laid, listed_support
from .regions import Region
from .where import Where


class Ball(LawSet):
    """The laws within `radius` of `law`. To add a kind, subclass this and write `constraints`.

    Members live on the points of both hypotheses or, if `support` is given, on it and the law's own support.
    """

    largest_radius: ClassVar[float] = math.inf
    radius_name: ClassVar[str] = "radius"
    keeps_support: ClassVar[bool] = False  # no member has mass where the law has none

    def __init__(self, law: Distribution, radius: float, *, support: Any = None) -> None:
        centre = as_law(law, "law")  # a program puts a density on points of its choice
        self.law: Any = centre if isinstance(centre, Density) else check_distribution(centre, "law")
        self.radius = scalar(radius, self.radius_name)
        if self.radius > self.largest_radius:
            raise InputError(
                f"{self.radius_name} is {self.radius:g}, but it is a share of the mass: give a number from 0 to 1."
            )
        if isinstance(support, Interval | str):
            raise InputError(f"support is {support!r}: a ball needs a list of points, such as np.linspace(a, b, 201).")
        self.support = None if support is None else Alphabet(listed_support(support)).symbols
        self.is_anchored = support is not None or self.keeps_support

    def constraints(self, p: Any, q: Array) -> list[Any]:
        """CVXPY constraints that put the pmf p within the radius of the centre q."""
        raise NotImplementedError

    def region(self, labels: Array, q: Array, space: Space) -> Region:
        return Where(labels, tuple(constraint_terms(lambda p: self.constraints(p, q), "p", len(q), repr(self))))

    def tables(self) -> list[Points]:
        listed = [] if isinstance(self.law, Density) else [self.law.points]
        return listed + [self.support] * (self.support is not None)

    def laid(self, lay: Laying, room: Array | None = None) -> Ball:
        other = copy(self)
        other.law = laid(self.law, lay)
        if self.support is None:
            other.support = room
        elif other.law is not self.law:  # a density's own support includes the points where its mass has underflowed
            other.support = join([Layout(None, None).conform(self.support, "support"), other.law.points])
        return other

    def regions(self, space: Space) -> Iterator[Region]:
        q = space.masses(check_distribution(self.law, "the centre of the set"))
        allowed = np.ones(len(q), bool) if self.support is None else np.isin(range(len(q)), space.locate(self.support))
        labels = np.flatnonzero((q > 0) | (allowed & bool(self.radius) & (not self.keeps_support)))
        if self.radius:
            yield self.region(labels, q[labels], space)
        else:
            yield Hull(labels, exact_weights(q[labels], self.law.n)[None])

    @property
    def laws(self) -> tuple[Distribution, ...]:
        return (self.law,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.law!r}, {self.radius:g})"


@dataclass(frozen=True, eq=False)
class Round(Region):
    """A region round the centre q."""

    q: Array
    radius: float
    n: int | None  # if q is counts over n

    def data(self) -> dict[str, Any]:
        return {"centre": exact_weights(self.q, self.n), "radius": self.radius}

    def inside(self) -> tuple[Array, Values]:
        return self.q, {}

    def shrunk(self, factor: float) -> Round:
        return replace(self, radius=factor * self.radius)
