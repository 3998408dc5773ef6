"""Weighted feature rows, read block by block so that no pass needs a second copy of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .blocks import BLOCK_CELLS, READING_CELLS, blocks, column_sizes, gram
from .coordinates import Frame
from .floats import (
    NEGLIGIBLE,
    Array,
    every,
    is_pmf,
    largest,
    log_mgf,
    relative_entropy,
    smallest,
    some,
    tilt_in_place,
    total,
    weighted_sum,
)
from .newton import damped_solve

T = TypeVar("T")

# Up to these sizes a transformed copy is cheaper than transforming on each pass.
CENTRED_CELLS = 1 << 19
SMALL_CELLS = 1 << 14
NUDGED_ONE_IN = 61  # rows. A prime, so that periodic data still give a fair subsample
CANCELLING = 1e-3  # of a mean square: a variance below this is computed again, from deviations


class Tilt(NamedTuple):
    """The law proportional to π·exp(f): Λ_π(f), its moments, and the largest value of f."""

    log_mgf: float
    peak: float
    mean: Array
    covariance: Array | None = None

    @staticmethod
    def merged(parts: Sequence[tuple[float, Tilt]]) -> Tilt:
        """Combine the tilts of disjoint parts, each given with its mass."""
        if len(parts) == 1:
            return parts[0][1]
        masses = np.array([mass for mass, _ in parts], dtype=float)
        masses /= masses.sum()
        values, peaks, means, covariances = zip(*(tilt for _, tilt in parts), strict=True)
        value, shares = log_mgf(np.array(values), masses, np.log(masses))
        mean = total(shares[:, None] * means)
        covariance = None
        if covariances[0] is not None:
            between = (means - mean) * np.sqrt(shares)[:, None]
            covariance = sum(
                (share * part for share, part in zip(shares, covariances, strict=True)), between.T @ between
            )
        return Tilt(float(value), max(peaks), mean, covariance)


class Weighted:
    """Something with weights, which take no memory if they came from `uniform`, even in a pickle."""

    weights: Array

    @property
    def is_uniform(self) -> bool:
        return self.weights.strides == (0,)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | ({"weights": len(self.weights)} if "weights" in vars(self) and self.is_uniform else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state | ({"weights": uniform(n)} if isinstance(n := state.get("weights"), int) else {}))


@dataclass(frozen=True, eq=False)
class Cloud(Weighted):
    """Rows of features with positive weights that sum to 1.

    The cloud's points are `rows + origin`. The origin is kept apart because adding it would round.
    """

    rows: Any  # n × d; an array, or a sparse matrix of indicators
    weights: Array
    origin: Array | None = None
    blur: Array | float = 0.0  # if the rows are means: the magnitudes that were averaged
    frame: Frame | None = None  # if set, `tilt` works in its coordinates

    def __len__(self) -> int:
        return self.rows.shape[0]

    @property
    def cells(self) -> int:
        return self.rows.size

    def each(self, function: Callable[[slice, Array], T], *, only_reads: bool = False) -> list[T]:
        """The function's result on each block: its slice, and its points."""
        if self.rows.size <= SMALL_CELLS or not isinstance(self.rows, np.ndarray):
            return [function(slice(None), self.points())]
        cells = READING_CELLS if only_reads and self.origin is None else BLOCK_CELLS
        return [function(where, self.points(where)) for where in blocks(len(self), self.rows.shape[1], cells)]

    def points(self, index: slice | Array | None = None) -> Any:
        rows = self.rows if index is None else self.rows[index]
        return rows if self.origin is None else _shifted(rows, self.origin)

    def map(self, function: Callable[[Cloud], T]) -> list[T]:
        """The function's result on each part. Rows in memory are one part."""
        return [function(self)]

    def weighed(self, weights: Array, function: Callable[[Array, Array, Array], T], few: int | None = None) -> list[T]:
        """function(points, these weights, the cloud's own) on each block, or on about `few` evenly spaced rows."""
        if few is not None:
            pick = slice(None, None, len(self) // few | 1)
            return [function(self.points(pick), weights[pick], self.weights[pick])]
        return self.each(lambda where, rows: function(rows, weights[where], self.weights[where]))

    def subset(self, index: slice | Array) -> Cloud:
        rows, weights = self.rows[index], self.weights[index]
        if isinstance(index, slice) and isinstance(rows, np.ndarray):  # passes over scattered rows are slow
            rows = rows.copy()
        weights = uniform(rows.shape[0]) if self.is_uniform else weights / weights.sum()
        return replace(self, rows=rows, weights=weights)

    def thinned(self, length: int) -> Cloud:
        """About `length` evenly spaced rows."""
        return self if len(self) <= length else self.subset(slice(None, None, len(self) // length | 1))

    def typical_row(self) -> Array:
        """One of the rows that is no outlier, and so a safe point to measure the others from."""
        if not self.is_uniform and self.weights[heaviest := self.weights.argmax()] > 0.25:
            return self.rows[heaviest]
        rows = self.rows[:: len(self) // 16 + 1]
        ordered = rows.copy()
        ordered.sort(axis=0)
        return rows[np.add.reduce(abs(rows - ordered[len(rows) // 2]), 1).argmin()]

    def centred(self, centre: Array) -> Cloud:
        origin = -centre if self.origin is None else self.origin - centre
        if not some(origin):
            return Cloud(self.rows, self.weights, None, self.blur)
        if self.rows.size > CENTRED_CELLS:
            return replace(self, origin=origin)
        return Cloud(_shifted(self.rows, origin), self.weights, None, self.blur)

    def through(self, frame: Frame) -> Cloud:
        """This centred cloud in the frame's coordinates."""
        if self.cells > SMALL_CELLS:
            return replace(self, frame=frame)
        return Cloud(frame.project(self.points()), self.weights)

    def collapsed(self) -> Cloud:
        """A point mass at the mean."""
        centre = self.typical_row()
        if self.cells > SMALL_CELLS and is_near_zero(centre, self.thinned(64).rows):
            centre = np.zeros_like(centre)
        mean, size = type(self)(self.rows, self.weights, -centre if some(centre) else None, self.blur).own_moments()
        return Cloud(mean[None], uniform(1), centre if self.origin is None else centre + self.origin, size + self.blur)

    def scores(self, coef: Array) -> Array:
        scores = np.empty(len(self))
        self.each(lambda where, rows: scores.__setitem__(where, rows @ coef), only_reads=True)
        return scores

    def mean(self, weights: Array) -> Array:
        """The weighted sum of the rows."""
        return total(
            self.each(lambda where, rows: weighted_sum(np.ascontiguousarray(weights[where]), rows), only_reads=True)
        )

    def nudge(self, weights: Array, change: Array) -> float:
        """Reweight a few of the rows, in place, so that the mean changes by a small amount.

        Returns about the divergence that this adds, which is infinite if those rows cannot do it.
        """
        pick = slice(None, None, min(len(self) // (400 * len(change) + 4000) | 1, NUDGED_ONE_IN))
        rows = self.points(pick) if self.frame is None else self.frame.project(self.points(pick))
        before = weights[pick].copy()
        mean = weighted_sum(law := before / before.sum(), rows)
        step = damped_solve(_covariance(rows, law, mean, None), change / before.sum())
        growth = rows @ step - mean @ step
        weights[pick] += (moved := before * growth)
        is_met = smallest(growth) > -1 and every(abs(weighted_sum(moved, rows) - change) <= NEGLIGIBLE)
        return float(moved @ growth) / 2 if is_met else math.inf

    def divergence(self, weights: Array) -> tuple[float, float]:
        """D(weights ‖ the cloud's own), and its rounding."""
        if weights.shape == (1,) == self.weights.shape:
            return 0.0 if abs(weights[0] - 1) <= NEGLIGIBLE else math.inf, 0.0
        return relative_entropy(weights, self.weights) if is_pmf(weights, len(self)) else (math.inf, 0.0)

    @property
    def own_weights(self) -> Array:
        """The cloud's own law, in the form that `moments` takes."""
        return self.weights

    def listed(self, weights: Array) -> Array:
        """A law in that form, as one weight for each row."""
        return weights

    def mass(self, weights: Array) -> float:
        return float(np.add.reduce(weights))

    def own_moments(self) -> tuple[Array, Array]:
        return self.moments(self.own_weights)

    def moments(self, weights: Array) -> tuple[Array, Array]:
        """The weighted sums of the rows and of their magnitudes."""

        def of_block(where: slice, rows: Array) -> tuple[Array, Array]:
            part = np.ascontiguousarray(weights[where])
            return weighted_sum(part, rows), column_sizes(part, rows)

        if len(parts := self.each(of_block, only_reads=True)) == 1:
            return parts[0]
        return total([mean for mean, _ in parts]), total([size for _, size in parts])

    def tilt(self, exponent: Array, *, covariance: bool = False) -> Tilt:
        """Tilt by f = exponent · row, in one pass."""
        frame, length = self.frame, self.rows.shape[0]
        if frame is None and length == 1 and isinstance(self.rows, np.ndarray):
            row = self.points()[0]
            score = float(row.dot(exponent))
            return Tilt(score, score, row, np.zeros((len(row), len(row))) if covariance else None)
        if frame is None and self.rows.size <= SMALL_CELLS:
            return self._tilt_block(exponent, covariance, slice(None), self.points())[1]
        coef = exponent if frame is None else frame.coef(exponent)
        tilt = Tilt.merged(self.each(partial(self._tilt_block, coef, covariance), only_reads=True))
        if frame is not None and frame.is_mild:
            spread = None if tilt.covariance is None else frame.project(frame.project(tilt.covariance).T)
            return Tilt(tilt.log_mgf, tilt.peak, frame.project(tilt.mean), spread)
        return tilt

    def block_weights(self, where: slice, length: int) -> tuple[float, Array | float, Array | float]:
        """A block's mass, and its weights and their logs as a law of its own."""
        if self.is_uniform:
            return float(length), 1 / length, -math.log(length)
        if length == len(self.weights):
            return 1.0, self.weights, self.log_weights
        mass = float(self.weights[where].sum())
        return mass, self.weights[where] / mass, self.log_weights[where] - math.log(mass)

    def _tilt_block(self, coef: Array, covariance: bool, where: slice, rows: Array) -> tuple[float, Tilt]:
        mass, weights, log_weights = self.block_weights(where, rows.shape[0])
        if some(coef):
            scores = rows @ coef
            (value, tilted), peak = log_mgf(scores, weights, log_weights), largest(scores)
        else:
            value, tilted, peak = 0.0, weights if isinstance(weights, np.ndarray) else uniform(rows.shape[0]), 0.0
        mean = weighted_sum(np.ascontiguousarray(tilted), rows)
        harsh = None if self.frame is None or self.frame.is_mild else self.frame
        spread = _covariance(rows, tilted, mean, harsh) if covariance else None
        return mass, Tilt(float(value), float(peak), mean if harsh is None else harsh.project(mean), spread)

    @cached_property
    def log_weights(self) -> Array:
        return np.log(self.weights)

    def tilted(self, exponent: Array) -> tuple[Array, Array]:
        """The tilted weights and their mean, in one pass."""
        coef, weights = exponent if self.frame is None else self.frame.coef(exponent), np.empty(len(self))

        def of_block(where: slice, rows: Array) -> tuple[slice, Any, Array]:
            part = np.matmul(rows, coef, out=weights[where])
            log_mass = tilt_in_place(part if self.is_uniform else np.add(part, self.log_weights[where], out=part))[1]
            return where, log_mass, weighted_sum(part, rows)

        places, log_masses, means = zip(*self.each(of_block, only_reads=True), strict=True)
        shares = tilt_in_place(np.array(log_masses))[0]
        for where, share in zip(places, shares, strict=True):
            weights[where] *= share
        mean = total(shares[:, None] * means)
        return weights, mean if self.frame is None else self.frame.project(mean)

    def tilted_weights(self, exponent: Array) -> Array:
        scores = self.scores(exponent if self.frame is None else self.frame.coef(exponent))
        return tilt_in_place(scores if self.is_uniform else np.add(scores, self.log_weights, out=scores))[0]


def _shifted(rows: Array, origin: Array) -> Array:
    """NumPy is several times faster on a few long columns or rows than on many short ones."""
    if rows.shape[-1] < 12:
        return np.add(rows, origin, order="F")
    if rows.ndim == 2 and len(rows) % 64 == 0 and rows.size > SMALL_CELLS and rows.flags.c_contiguous:
        return (rows.reshape(-1, 64 * len(origin)) + np.tile(origin, 64)).reshape(rows.shape)
    return rows + origin


def _covariance(rows: Array, weights: Array, mean: Array, frame: Frame | None) -> Array:
    if frame is None and rows.size > SMALL_CELLS:  # subtracting the mean from each row is a third of the work
        squares = gram(rows, weights)
        covariance = squares - mean[:, None] * mean
        if every(covariance.diagonal() >= CANCELLING * squares.diagonal()):
            return covariance
    deviations = rows - mean if frame is None else frame.project(rows - mean)
    deviations *= np.sqrt(weights)[:, None]
    return deviations.T.dot(deviations)


def uniform(length: int) -> Array:
    """Equal weights that take no memory."""
    return np.ndarray((length,), float, np.float64(1 / length).tobytes(), strides=(0,))


def is_near_zero(centre: Array, rows: Array) -> bool:
    """Whether measuring from zero instead of the centre costs next to no accuracy."""
    return every(abs(centre) <= 8 * np.sort(abs(rows - centre), axis=0)[3 * len(rows) // 4])
