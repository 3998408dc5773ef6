"""Weighted rows that are only ever multiplied by a vector, so that they may be sparse, or of any width."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .cloud import Cloud
from .floats import EPS, NEGLIGIBLE, Array, dot_error, sum_error, weighted_sum
from .rounding import log_mgf_above

FAR = 64.0  # a column whose mean square is this many times its variance is measured from its mean


class Products:
    """One side's rows, dense or CSR. Sparse entries are left in the order given, and equal places add up."""

    def __init__(self, rows: Any, weights: Array) -> None:
        self.rows, self.weights, self.is_dense = rows, np.ascontiguousarray(weights), isinstance(rows, np.ndarray)

    def __len__(self) -> int:
        return len(self.weights)

    def __reduce__(self) -> tuple[Any, ...]:
        return Products, (self.rows, self.weights)

    def mapped(self, function: Any) -> Any:
        """The function of each entry. SciPy's own would first sort them."""
        if self.is_dense:
            return function(self.rows)
        return type(self.rows)((function(self.rows.data), self.rows.indices, self.rows.indptr), self.rows.shape)

    @cached_property
    def columns(self) -> Any:
        return self.rows.T

    @cached_property
    def sizes(self) -> Any:
        return self.rows if (self.rows if self.is_dense else self.rows.data).min(initial=0) >= 0 else self.mapped(abs)

    @cached_property
    def squares(self) -> Any:
        return self.mapped(np.square)

    @cached_property
    def own_moments(self) -> tuple[Array, Array]:
        return self.moments(self.weights)

    def moments(self, nu: Array) -> tuple[Array, Array]:
        """The mean row under ν normalised, and a bound on its error."""
        mean = weighted_sum(nu, self.rows) if self.is_dense else self.columns @ nu
        error = sum_error(len(nu)) + NEGLIGIBLE + (0.0 if self.is_dense else len(nu) * EPS / 2)
        return mean, error * (mean if self.sizes is self.rows else nu @ self.sizes)

    def soft_max(self, g: Array, rho: float) -> tuple[float, float]:
        """ρΛ(g/ρ), which is the maximum of g at ρ = 0 and its mean at ρ = ∞, and how much larger it can truly be."""
        if rho == math.inf:
            mean, doubt = self.own_moments
            return float((g * mean).sum()), float(abs(g) @ (doubt + sum_error(len(g)) * abs(mean)))
        f, longest = g / (rho or 1.0), len(g) if self.is_dense else int(np.diff(self.rows.indptr).max())
        doubt = self.sizes @ (abs(f) * dot_error(longest))
        scores = self.rows @ f + doubt
        if not rho:
            return float(scores.max()), 0.0
        above, error, tilted = log_mgf_above(scores, self.weights, np.log(self.weights))
        rounding = error + float(tilted @ doubt)
        return rho * (above - rounding), rho * rounding


def centred(clouds: Sequence[Cloud]) -> tuple[list[Products], Array]:
    """Both sides, less a centre that is zero but in the columns that lie far from zero. No zero is filled in."""
    sides = [Products(cloud.rows, cloud.weights) for cloud in clouds]
    few = Products(*(part[:: len(sides[0]) // 16 + 1] for part in (sides[0].rows, sides[0].weights)))
    mean, square = (np.full(len(few), 1 / len(few)) @ rows for rows in (few.rows, few.squares))
    far = np.flatnonzero(square > FAR * (square - mean**2))
    for side in sides:
        if len(far) and not side.is_dense:  # only where each row has one entry
            entries = side.mapped(np.ones_like)[:, far]
            entries.sum_duplicates()
            far = far[np.bincount(entries.indices, entries.data == 1, len(far)) == len(side)]
    centre = np.zeros(len(mean))
    centre[far] = mean[far]
    if len(far):
        shifts = [centre if side.is_dense else centre[side.rows.indices] for side in sides]
        sides = [Products(s.mapped(lambda x, by=by: x - by), s.weights) for s, by in zip(sides, shifts, strict=True)]
    return sides, centre
