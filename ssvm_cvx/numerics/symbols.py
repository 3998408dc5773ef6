"""A pair whose features are the indicators of its symbols. Every step is a closed form on sparse rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .cloud import Cloud, uniform
from .coordinates import Frame
from .feasibility import Move, entropy_slope
from .floats import Array, as_pmf
from .pair import Pair


class SymbolPair(Pair):
    """Each row of a cloud is a different row of the identity matrix; a fixed cloud is one dense row of masses."""

    _height = 0.0

    @cached_property
    def frame(self) -> Frame:
        ones = np.ones(self.given[0].rows.shape[1])
        return Frame(0 * ones, ones, ones, ones, 0 * ones, is_exact=True)

    @cached_property
    def masses(self) -> list[Array]:
        """Each law as a vector over all the symbols."""
        return [np.ascontiguousarray(cloud.weights) @ cloud.rows for cloud in self.given]

    @cached_property
    def conditioned(self) -> tuple[Cloud, ...]:
        return self.given

    def matrix(self, side: int) -> Array:
        return self.given[side].rows

    def _is_fixed(self, side: int) -> bool:
        return isinstance(self.given[side].rows, np.ndarray)

    def _mean(self, side: int) -> Cloud:
        return Cloud(self.masses[side][None], uniform(1))

    @cached_property
    def face(self) -> Array | None:
        coef = (self.masses[1] > 0) - 1.0 * (self.masses[0] > 0)
        for side, own in enumerate((coef < 0, coef > 0)):
            if self._is_fixed(side) and own.any():  # a fixed law cannot give up a symbol
                return coef * own
        return coef if coef.any() else None

    @cached_property
    def log_ratio(self) -> Array:
        """log π¹/π⁰, of which the best function is always a multiple."""
        both = (self.masses[0] > 0) & (self.masses[1] > 0)
        return np.log(np.where(both, self.masses[1], 1.0)) - np.log(np.where(both, self.masses[0], 1.0))

    def match(self, nus: Sequence[Array], g: Array, rhos: Sequence[float]) -> list[Array]:
        leader = 1 if self._is_fixed(1) or (not self._is_fixed(0) and rhos[1] > rhos[0]) else 0
        masses = as_pmf(nus[leader]) @ self.given[leader].rows
        return [np.ones(1) if self._is_fixed(k) else as_pmf(self.given[k].rows @ masses) for k in (0, 1)]

    def move(self, nus: Sequence[Array | None], residual: Array) -> Move:
        """One law takes the other's masses, which are within the residual of its own."""
        side = int(nus[0] is None)
        nu, cloud = nus[side], self.given[side]
        assert nu is not None
        used, wanted = nu > 0, cloud.rows @ residual
        if np.count_nonzero(wanted[used]) < np.count_nonzero(residual):
            return Move()
        size = float(np.linalg.norm(wanted[used] / nu[used]))
        cost = size * float(np.linalg.norm(entropy_slope(nu[used], cloud.weights[used])))
        return Move(size, size * float(np.linalg.norm(nu)), [cost, 0.0]) if size < 0.5 else Move()
