"""Clouds too large for memory. Every step is a reduction over parts, and nothing as long as the data is kept."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from .cloud import Cloud, Tilt, uniform
from .floats import ROUNDING, Array
from .frame import Frame
from .pair import SIGNS, Pair

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class StoredRows:
    shape: tuple[int, int]
    preview: Array  # evenly spaced rows
    map: Callable[[Callable[[Array], Any]], list[Any]]  # a function's result on each part's rows

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class StoredCloud(Cloud):
    """Equally weighted stored rows. A law on them is given by the coefficients of its tilt, not by weights."""

    def map(self, function: Callable[[Cloud], T]) -> list[T]:
        return self.rows.map(partial(_on_part, function, self.origin, self.frame))

    def thinned(self, length: int) -> Cloud:
        return Cloud(self.rows.preview, uniform(len(self.rows.preview)), self.origin, 0.0, self.frame).thinned(length)

    def typical_row(self) -> Array:
        return self.thinned(1024).typical_row()

    def centred(self, centre: Array) -> Cloud:
        origin = -centre if self.origin is None else self.origin - centre
        return replace(self, origin=origin if origin.any() else None)

    def through(self, frame: Frame) -> Cloud:
        return replace(self, frame=frame)

    def tilt(self, exponent: Array, *, covariance: bool = False, size: bool = False) -> Tilt:
        return Tilt.merged(self.map(lambda part: (len(part), part.tilt(exponent, covariance=covariance, size=size))))

    def tilted_weights(self, exponent: Array) -> Array:
        return exponent if self.frame is None else self.frame.coef(exponent)

    def own_moments(self) -> tuple[Array, Array]:
        return self.moments(np.zeros(self.rows.shape[1]))

    def moments(self, weights: Array) -> tuple[Array, Array]:
        tilt = self.tilt(weights, size=True)
        assert tilt.size is not None
        return tilt.mean, tilt.size * (1 + abs(weights) @ tilt.size / 16)  # large scores round the weights too

    def divergence(self, weights: Array) -> tuple[float, float]:
        tilt = self.tilt(weights, size=True)
        assert tilt.size is not None
        rounding = ROUNDING * (2 * abs(weights) @ tilt.size + tilt.log_mgf_terms(len(self)))
        return max(float(weights @ tilt.mean) - tilt.log_mgf, 0.0), float(rounding)


def _on_part(function: Callable[[Cloud], T], origin: Array | None, frame: Frame | None, rows: Array) -> T:
    with np.errstate(all="ignore"):
        return function(Cloud(rows, uniform(len(rows)), origin, 0.0, frame))


class StoredPair(Pair):
    """A face is found and checked, but not cut out: Newton's method drives the other rows' weights to zero."""

    def _like(self, clouds: Sequence[Cloud]) -> Pair:
        kind = StoredPair if any(isinstance(cloud, StoredCloud) for cloud in clouds) else Pair
        return kind(clouds, self.ridge, self.floor)

    @cached_property
    def face(self) -> Array | None:
        """Find it for a few rows, add the rows that are furthest on its wrong side, and repeat."""
        few = [cloud.thinned(1024) for cloud in self.clouds]
        for _ in range(50):
            coef = Pair(few, self.ridge, self.frame.grain).face
            if coef is None or self.separates(coef) or self.on_face(coef):
                return coef
            for side, (cloud, sign) in enumerate(zip(self.clouds, SIGNS, strict=True)):
                if len(cloud) > 1:
                    rows = np.vstack([few[side].points(), *cloud.map(partial(_highest_rows, sign * coef))])
                    few[side] = Cloud(rows, uniform(len(rows)))
        return None

    def _restrict(self, coef: Array) -> Pair | None:
        (lowest0, highest0), (lowest1, highest1) = self._extremes(coef)
        exposes = highest0[0] <= lowest1[1] and lowest0[1] < highest1[0]
        return self if exposes and not self.ridge else None

    def match(self, nus: Sequence[Array], g: Array, rhos: Sequence[float]) -> list[Array]:
        return list(nus)


def _highest_rows(coef: Array, part: Cloud) -> Array:
    return part.points(np.argsort(part.scores(coef))[-16:])
