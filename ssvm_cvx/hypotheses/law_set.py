"""Sets of laws as users state them. Their points are settled only beside the other hypothesis."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..forms.atoms import total
from ..forms.expressions import constant, operand
from ..forms.form import Points as Values
from ..forms.form import minimise
from ..forms.reading import well_inside
from ..model.densities import Density
from ..model.distributions import Distribution
from ..model.points import Alphabet, Layout, Points, as_points, join
from ..numerics.floats import Array
from .base import Role
from .regions import Region, SetOfLaws

Laying = Callable[[Density], Distribution]  # puts a density on points


class Space:
    """The points of both hypotheses, massless ones too, each once."""

    def __init__(self, tables: Sequence[Points]) -> None:
        if not tables:
            raise InputError("neither hypothesis lists any points: give one of them a finite support.")
        self.layout = Layout.of(*tables)
        self.alphabet = Alphabet(join([self.layout.conform(table, "a hypothesis") for table in tables]))

    def __len__(self) -> int:
        return len(self.alphabet)

    def locate(self, points: Points) -> Array:
        return self.alphabet.locate(self.layout.conform(points, "a hypothesis"))

    def masses(self, law: Distribution) -> Array:
        return np.bincount(self.locate(law.points), law.weights, len(self))


class LawSet(ABC):
    """A closed convex set of laws. `P & Q` holds the members of both."""

    is_anchored = True  # its points do not depend on the other hypothesis

    @abstractmethod
    def tables(self) -> list[Points]:
        """The points that it brings. A density brings none."""

    @abstractmethod
    def regions(self, space: Space) -> Iterator[Region]: ...

    @property
    def laws(self) -> tuple[Distribution, ...]:
        """The laws that it was built round."""
        return ()

    def laid(self, lay: Laying, room: Array | None = None) -> LawSet:
        """The same set, with each of its densities on points. A ball that may go anywhere keeps to the `room`."""
        return self

    def __and__(self, other: LawSet) -> LawSet:
        if not isinstance(other, LawSet):
            raise InputError(f"& joins two sets of laws, not a set and {type(other).__name__}: see sv.sets.")
        return Intersection(self, other)

    __rand__ = __and__


class Intersection(LawSet):
    def __init__(self, *parts: LawSet) -> None:
        self.parts, self.is_anchored = parts, any(part.is_anchored for part in parts)
        if self.is_anchored and not densities_in(self):
            place(self, Space(self.tables()), Role("p", "p", 0, ""))

    def tables(self) -> list[Points]:
        return [table for part in self.parts for table in part.tables()]

    def regions(self, space: Space) -> Iterator[Region]:
        return (region for part in self.parts for region in part.regions(space))

    @property
    def laws(self) -> tuple[Distribution, ...]:
        return tuple(law for part in self.parts for law in part.laws)

    def laid(self, lay: Laying, room: Array | None = None) -> LawSet:
        other = copy(self)  # the program will find out whether it is empty
        other.parts = tuple(part.laid(lay, room) for part in self.parts)
        return other

    def __repr__(self) -> str:
        return " & ".join(map(repr, self.parts))


def densities_in(*hypotheses: Any) -> list[Density]:
    """Those that the hypotheses are, or were built round."""
    laws = (law for h in hypotheses for law in (h.laws if isinstance(h, LawSet) else [h]))
    return [law for law in laws if isinstance(law, Density)]


def laid(hypothesis: Any, lay: Laying, room: Array | None = None) -> Any:
    if isinstance(hypothesis, LawSet):
        return hypothesis.laid(lay, room)
    return lay(hypothesis) if isinstance(hypothesis, Density) else hypothesis


def parts_of(hypothesis: Any) -> list[Any]:
    """Of an intersection. Anything else is its own only part."""
    if isinstance(hypothesis, Intersection):
        return [inner for part in hypothesis.parts for inner in parts_of(part)]
    return [hypothesis]


def listed_support(support: Any) -> Points:
    """In the order given. A set has none, so it is sorted."""
    return as_points(sorted(support) if isinstance(support, set) else support, "support")


class Placed(NamedTuple):
    """A set on its points."""

    regions: tuple[Region, ...]
    labels: Array  # where members may have mass
    inside: Values  # a member well inside it, under the role's name, and the regions' own variables

    def in_order(self, role: Role) -> Placed:
        """With its labels sorted, as the rows of a law on the whole space are."""
        order = np.argsort(self.labels)
        return Placed(self.regions, self.labels[order], self.inside | {role.name: self.inside[role.name][order]})

    def avoiding(self, banned: Array, role: Role) -> Values | None:
        """Such a point among the members with no mass at the banned labels."""
        for factor in (0.7, 0.99, 1.0):  # a point of smaller balls has more room
            member = SetOfLaws(role, self.labels, None, [r.listing(None).shrunk(factor) for r in self.regions]).member
            avoids = total(constant("", 1.0 * np.isin(self.labels, banned)) * member) == 0
            if found := well_inside(minimise(operand(0.0), avoids.named("avoids"))):
                return found | {role.name: np.where(np.isin(self.labels, banned), 0.0, found[role.name])}
        return None


def place(given: LawSet, space: Space, role: Role) -> Placed:
    found = list(given.regions(space))
    tags = [
        f"{role.side}{'abcdefghijklmnopqrstuvwxyz'[k % 26] * (1 + k // 26) * (len(found) > 1)}"
        for k in range(len(found))
    ]
    regions = tuple(replace(region, tag=tag) for region, tag in zip(found, tags, strict=True))
    labels = regions[0].labels[np.isin(regions[0].labels, reduce(np.intersect1d, (r.reach for r in regions)))]
    if len(regions) == 1 and (known := regions[0].inside()):
        return Placed(regions, labels, {role.name: known[0]} | known[1])
    if not len(labels) or (inside := Placed(regions, labels, {}).avoiding(labels[:0], role)) is None:
        raise InputError(f"the set {given!r} is empty: no law on its points meets all its conditions. Loosen one.")
    return Placed(regions, labels, inside)
