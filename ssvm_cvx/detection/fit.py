"""The universal test against a density."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..model.continuous import Scores, bound_on_nodes
from ..model.densities import Density, is_frozen
from ..model.distributions import as_law
from ..model.maps import columns
from ..model.points import Points
from ..numerics.floats import Array
from .calibration import MonteCarlo
from .result import UniversalResult
from .statistic import LawStatistic
from .tallies import Tallies, block_sizes, split
from .universal import UniversalTest

SMOOTH_ENOUGH = 100  # observations: a mean of so many draws from the nodes is distributed as one from the density


class DensityStatistic(LawStatistic):
    """U on the density's quadrature, which forbids only what the density does."""

    def __init__(self, density: Density, features: Any, ridge: float) -> None:
        self.density = density
        super().__init__(
            *bound_on_nodes(density, features, span_only=not ridge and not hasattr(features, "landmarks")), ridge
        )

    def impossible(self, points: Points) -> Array:
        return ~self.density.contains(columns(points, "sample"))


class FromDensity(MonteCarlo):
    """Small samples are drawn from the density itself, since those of its nodes would tie."""

    statistic: DensityStatistic

    def _samples(self, n: int, count: int, rng: np.random.Generator) -> Iterator[tuple[Points, Tallies]]:
        density = self.statistic.density
        if n >= SMOOTH_ENOUGH or density.is_discrete:
            yield from super()._samples(n, count, rng)
            return
        for size in block_sizes(count, 10_000):
            yield from split(density.law.rvs((size, n), random_state=rng), self.statistic.layout, merge=False)


class DensityTest(UniversalTest):
    """What `UniversalTest` is for a frozen law with many points. By default it is a smooth test of fit."""

    statistic: DensityStatistic

    @staticmethod
    def takes(null: Any) -> bool:
        return is_frozen(null) and isinstance(as_law(null, "null"), Density)

    def _state(self, null: Any, features: Any, ridge: float | None) -> None:
        density = as_law(null, "null")
        self.statistic = DensityStatistic(density, Scores(density) if features is None else features, self.ridge)
        self.null, self._pooled_features = self.statistic.law, self.statistic.stated

    def test(self, sample: Any) -> UniversalResult:
        if self.statistic.density.is_discrete and hasattr(sample, "keys"):  # only then might it be a tally
            return super().test(sample)
        return self.run(self._read(sample), self.independent)

    @cached_property
    def monte_carlo(self) -> MonteCarlo:
        return FromDensity(self.statistic, self.resamples, self._seed)
