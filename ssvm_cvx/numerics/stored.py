"""Clouds too large for memory. Every step is a reduction over parts, and nothing as long as the data is kept."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .cloud import Cloud, Tilt, uniform
from .coordinates import Frame
from .exchange import growing, last
from .floats import Array, pairwise_error, relative_entropy, total, weighted_sum
from .pair import SIGNS, Pair

T = TypeVar("T")

SILENT = 1e-14  # of a row's own weight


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

    def tilt(self, exponent: Array, *, covariance: bool = False) -> Tilt:
        return Tilt.merged(self.map(lambda part: (len(part), part.tilt(exponent, covariance=covariance))))

    def tilted_weights(self, exponent: Array) -> Array:
        return exponent if self.frame is None else self.frame.coef(exponent)

    @property
    def own_weights(self) -> Array:
        return np.zeros(self.rows.shape[1])

    def weighed(self, weights: Array, function: Callable[[Array, Array, Array], T], few: int | None = None) -> list[T]:
        on_part = partial(_weighed, function, weights, self._sums(weights).log_total, 1 / len(self))
        return on_part(self.thinned(few)) if few else [result for part in self.map(on_part) for result in part]

    @cached_property
    def _latest(self) -> list[tuple[Array, _Sums]]:
        return []

    def _sums(self, coef: Array) -> _Sums:
        """All that a certificate asks of the last law, from two passes."""
        if not self._latest or not np.array_equal(self._latest[0][0], coef):
            log_total = math.log(len(self)) + (self.tilt(coef).log_mgf if coef.any() else 0.0)
            parts = self.map(partial(_weighed, _block_sums, coef, log_total, 1 / len(self)))
            sums = map(total, zip(*(block for part in parts for block in part), strict=True))
            self._latest[:] = [(coef.copy(), _Sums(log_total, *sums))]
        return self._latest[0][1]

    def listed(self, weights: Array) -> Array:
        return np.concatenate(self.weighed(weights, lambda _, found, __: found))

    def mass(self, weights: Array) -> float:
        return float(self._sums(weights).mass)

    def moments(self, weights: Array) -> tuple[Array, Array]:
        return (sums := self._sums(weights)).mean, sums.size

    def divergence(self, weights: Array) -> tuple[float, float]:
        value, rounding = self._sums(weights).divergence
        return value, rounding + pairwise_error(len(self)) * value


class _Sums(NamedTuple):
    log_total: float
    mass: Array
    mean: Array
    size: Array
    divergence: Array


def _weighed(function: Callable[..., T], coef: Array, log_total: float, own: float, part: Cloud) -> list[T]:
    """The law is whatever weights come out here. Those that Newton's method has all but silenced lie off a face."""

    def of_block(_: slice, rows: Array) -> T:
        weights = np.exp(rows @ coef - log_total) if coef.any() else np.full(len(rows), own)
        return function(rows, np.where(weights > SILENT * own, weights, 0.0), np.broadcast_to(own, len(rows)))

    return part.each(of_block)


def _block_sums(rows: Array, weights: Array, own: Array) -> tuple[Array, ...]:
    return weights.sum(), weighted_sum(weights, rows), weights @ abs(rows), np.array(relative_entropy(weights, own))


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

        def solve(few: list[Cloud]) -> tuple[Array | None, bool]:
            coef = Pair(few, self.ridge, self.frame.grain).face
            return coef, coef is None or self.separates(coef) or bool(self.on_face(coef))

        def grown(few: list[Cloud], found: tuple[Array | None, bool]) -> list[Cloud] | None:
            coef, holds = found
            if coef is None or holds:
                return None
            return [_with_highest(few[k], self.clouds[k], sign * coef) for k, sign in enumerate(SIGNS)]

        coef, holds = last(growing([cloud.thinned(1024) for cloud in self.clouds], solve, grown, 50))
        return coef if holds else None

    def _restrict(self, coef: Array) -> Pair | None:
        (lowest0, highest0), (lowest1, highest1) = self._extremes(coef)
        exposes = highest0[0] <= lowest1[1] and lowest0[1] < highest1[0]
        return self if exposes and not self.ridge else None

    def match(self, nus: Sequence[Array], g: Array, rhos: Sequence[float]) -> list[Array]:
        return list(nus)


def _with_highest(few: Cloud, whole: Cloud, coef: Array) -> Cloud:
    if len(whole) == 1:
        return few
    rows = np.vstack([few.points(), *whole.map(partial(_highest_rows, coef))])
    return Cloud(rows, uniform(len(rows)))


def _highest_rows(coef: Array, part: Cloud) -> Array:
    return part.points(np.argsort(part.scores(coef))[-16:])
