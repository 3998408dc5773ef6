"""The mixtures of some laws."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..forms.expressions import Constraint, Expression
from ..forms.form import Points as Values
from ..model.densities import Density
from ..model.distributions import Distribution, as_law, check_distribution, exact_weights
from ..model.points import Points
from ..numerics.floats import Array, as_pmf
from .law_set import LawSet, Laying, Space, laid
from .regions import DOUBT, Region


@dataclass(frozen=True, eq=False)
class Hull(Region):
    masses: Array  # a row for each law, in any units

    @cached_property
    def laws(self) -> Array:
        return self.masses / self.masses.sum(axis=1, keepdims=True)

    def holds(self, p: Expression) -> list[Constraint]:
        weights = self.variable("weights", r"\omega", len(self.masses), nonneg=True)
        return [(p == self.symbol("Q", self.laws).T @ weights).named(f"mixture{self.tag}")]

    def support(self, u: Expression) -> Expression:
        top = self.variable("top", "t")
        return top.given((self.symbol("Q", self.laws) @ u <= top).named(f"means{self.tag}", f"weights{self.tag}"))

    def data(self) -> dict[str, Any]:
        return {"laws": self.masses}

    def inside(self) -> tuple[Array, Values]:
        return self.laws.mean(axis=0), {f"weights{self.tag}": np.full(len(self.masses), 1 / len(self.masses))}

    def mixed(self, points: Values, inside: Values, share: float) -> Values:
        name = f"weights{self.tag}"
        return {name: (1 - share) * as_pmf(points[name].copy()) + share * as_pmf(inside[name].copy())}

    def nearest(self, p: Array, points: Values) -> Array:
        return as_pmf(points[f"weights{self.tag}"].copy()) @ self.laws

    def highest(self, u: Array, price: float) -> float:
        """σ(u), for u ≥ 0. Each sum is pairwise, so it keeps its digits."""
        return float((self.laws * u).sum(axis=1).max())

    def contains(self, p: Array, points: Values) -> bool:
        return bool((abs(self.nearest(p, points) - p) <= DOUBT / 4 * p).all())


class hull(LawSet):
    """Every mixture of these laws."""

    def __init__(self, laws: Iterable[Distribution]) -> None:
        listed = list(laws) if isinstance(laws, Iterable) else []
        if not listed:
            raise InputError("hull needs a list of at least one law, such as [sv.pmf(p), sv.pmf(q)].")
        named = {(name := f"laws[{index}]"): as_law(law, name) for index, law in enumerate(listed)}
        self._laws: tuple[Any, ...] = tuple(
            law if isinstance(law, Density) else check_distribution(law, name) for name, law in named.items()
        )

    @property
    def laws(self) -> tuple[Distribution, ...]:
        return self._laws

    def tables(self) -> list[Points]:
        return [law.points for law in self._laws if not isinstance(law, Density)]

    def laid(self, lay: Laying, room: Array | None = None) -> hull:
        return hull(laid(law, lay) for law in self.laws)

    def regions(self, space: Space) -> Iterator[Region]:
        masses = np.array([exact_weights(space.masses(law), law.n) for law in self.laws])
        yield Hull(np.flatnonzero(masses.any(axis=0)), masses[:, masses.any(axis=0)])

    def __repr__(self) -> str:
        return f"hull({len(self.laws)} laws)"
