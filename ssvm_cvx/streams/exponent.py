"""Stochastic Newton–Raphson for the optimal test (eq. 15).

Newton's method needs Λ₀ and Λ₁ near the current tilt. Their values and gradients are carried forward
exactly, as running sums over all the data, and their curvature comes from O(d) rows of each hypothesis.
Both live in one sketch of weighted rows, so a step is a small instance of the batch program. Unlike a
running quadratic model, that stays sound when one heavy row dominates the tilt, or the tilt jumps.
"""

import datetime as dt
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..model import features as classes
from ..model.checks import MAX_DIMENSION, check_width, has_no_rows, scalar
from ..model.distributions import Distribution, samples
from ..model.frames import from_any_library
from ..model.maps import FeatureMap, Indicators, Linear
from ..model.pickling import HoldsFunctions
from ..model.points import Alphabet, Layout, Points, as_points, join, take
from ..model.sketch import Sketch, thin_for_tilt
from ..model.transformers import is_transformer
from ..numerics.floats import Array
from ..quantities.exponent import error_exponent
from ..results.hyperplane import Hyperplane

MAX_FEATURES = 500
WARM_UP = 1024  # rows of each hypothesis to which data-dependent features are fitted
GROWTH = 1.2  # a Newton step is taken whenever the data have grown by this factor
BLOCK = 4096
NAMES = ("z0", "z1")
SKETCH_TOL = 1e-4  # a sketch is no more accurate than this


class StreamingExponent(HoldsFunctions):
    """Learn the test of `error_exponent` from mini-batches of both hypotheses, in O(d²) memory.

    `value` is an estimate of β(η), and has no certificate. `hyperplane` is the current test.
    """

    def __init__(self, features: object, eta: float, ridge: float = 0.0) -> None:
        self.eta, self.ridge = scalar(eta, "eta"), scalar(ridge, "ridge")
        self.features = features
        self.seen = (0, 0)  # observations of H₀ and of H₁
        self._layout: Layout | None = None
        self._state: _Waiting | _Tallies | _Iteration = (
            _Tallies() if isinstance(features, classes.indicators) else _Waiting()
        )
        self._answer: tuple[float, Hyperplane] | None = None

    def update(self, z0: object, z1: object) -> "StreamingExponent":
        """Take a batch of points from each hypothesis. The lengths may differ, and one batch may be empty."""
        given = {name: z for name, z in zip(NAMES, map(from_any_library, (z0, z1)), strict=True) if not _is_empty(z)}
        if not given:
            return self
        layout = self._layout or Layout.of(*(as_points(_as_batch(z), name, copy=False) for name, z in given.items()))
        batches = {name: layout.read(z, name) for name, z in given.items()}
        self._state = self._state.add(batches, self)
        first, second = (len(batches.get(name, ())) for name in NAMES)
        self._layout, self._answer, self.seen = layout, None, (self.seen[0] + first, self.seen[1] + second)
        return self

    @property
    def value(self) -> float:
        """An estimate of the miss exponent β(η). It is in-sample, and so optimistic while the data are few."""
        return self._solved()[0]

    @property
    def hyperplane(self) -> Hyperplane:
        """The current estimate of the optimal test."""
        return self._solved()[1]

    def _solved(self) -> tuple[float, Hyperplane]:
        if not all(self.seen):
            raise InputError(f"{NAMES[self.seen.index(0)]} has had no points yet: call update(z0, z1) first.")
        self._answer = self._answer or self._state.answer(self)
        return self._answer

    def __repr__(self) -> str:
        if not all(self.seen):
            return f"<StreamingExponent, eta = {self.eta:g}: no estimate yet>"
        return (
            f"<StreamingExponent, eta = {self.eta:g}: beta is about {self.value:.4g}, "
            f"an in-sample estimate from {self.seen[0]:,} + {self.seen[1]:,} observations, not certified>"
        )


class _Iteration:
    """The two sketches, in arrays of fixed size, and the tilts at which they are exact."""

    def __init__(self, features: FeatureMap, width: int) -> None:
        if isinstance(features, Indicators) or width > MAX_FEATURES:
            raise InputError(
                f"features has {width:,} columns, or one for every point, and a stream allows {MAX_FEATURES}: "
                f"use fewer features, or give a kernel at most {MAX_FEATURES} landmarks and a ridge."
            )
        self.features, self.size = features, 256 + 16 * width
        self.rows, self.counts = np.zeros((2, 2 * self.size, width)), np.zeros((2, 2 * self.size))
        self.held = [0, 0]
        self.tilts = np.zeros((2, width))
        self.seen, self.due = np.zeros(2), np.zeros(2)
        self.rng = np.random.default_rng(0)

    def add(self, batches: dict[str, Points], learner: StreamingExponent) -> "_Iteration":
        rows = {NAMES.index(name): self._rows(points, name) for name, points in batches.items()}
        blocks = -(-max(map(len, rows.values())) // max(BLOCK, self.size))
        for block in range(blocks):
            parts = {
                k: part[len(part) * block // blocks : len(part) * (block + 1) // blocks] for k, part in rows.items()
            }
            self._absorb(parts, learner)
        return self

    def _rows(self, points: Points, name: str) -> Array:
        rows = self.features.rows(points, name)
        check_width(rows.shape[1], self.rows.shape[2], name)
        return rows

    def _absorb(self, parts: dict[int, Array], learner: StreamingExponent) -> None:
        overflow = {}
        for side, rows in parts.items():
            self.seen[side] += len(rows)
            if self.held[side] + len(rows) <= 2 * self.size:
                self._store(side, self.held[side], Sketch.of(rows))
            else:
                overflow[side] = self._sketch(side).joined(rows)
        if overflow and self.seen.all() and (self.seen >= self.due).any():
            self._step([overflow.get(side) or self._sketch(side) for side in (0, 1)], learner)
        for side, sketch in overflow.items():
            self._store(side, 0, thin_for_tilt(sketch, self.size, self.tilts[side], self.rng))

    def _step(self, sketches: list[Sketch], learner: StreamingExponent) -> None:
        solution = _solve(sketches, learner)
        f, rho = solution.hyperplane.normal, solution.rho
        # At ρ = 0 or ∞ the hyperplane holds g itself, and not g/ρ.
        self.tilts = np.array([f, -(rho if 0 < rho < np.inf else 1.0) * f])
        self.due = GROWTH * self.seen

    def _sketch(self, side: int) -> Sketch:
        return Sketch(self.rows[side, : self.held[side]], self.counts[side, : self.held[side]])

    def _store(self, side: int, start: int, sketch: Sketch) -> None:
        self.held[side] = stop = start + len(sketch.rows)
        self.rows[side, start:stop], self.counts[side, start:stop] = sketch

    def answer(self, learner: StreamingExponent) -> tuple[float, Hyperplane]:
        solution = _solve([self._sketch(0), self._sketch(1)], learner)
        return solution.value, replace(solution.hyperplane, features=self.features)


class _Waiting:
    """The first points, kept until there are enough to tie the features to."""

    def __init__(self) -> None:
        self.points: dict[str, Points] = {}

    def add(self, batches: dict[str, Points], learner: StreamingExponent) -> "_Waiting | _Iteration":
        points = self.points | {
            name: join([self.points[name], new]) if name in self.points else new.copy() for name, new in batches.items()
        }
        if max(map(len, points.values())) >= WARM_UP:
            return self._start(points, learner)
        if not isinstance(learner.features, classes.kernel) and not is_transformer(learner.features):
            self._start(batches, learner)  # so that a bad batch is refused now, and not kept
        self.points = points
        return self

    @staticmethod
    def _start(points: dict[str, Points], learner: StreamingExponent) -> _Iteration:
        laws = {name: samples(take(part, slice(WARM_UP))) for name, part in points.items()}
        features = classes.bind(learner.features, laws, span_only=not learner.ridge)
        name, first = next(iter(points.items()))
        return _Iteration(features, features.rows(take(first, slice(1)), name).shape[1]).add(points, learner)

    def answer(self, learner: StreamingExponent) -> tuple[float, Hyperplane]:
        return self._start(self.points, learner).answer(learner)


class _Tallies:
    """With indicators the counts of the symbols say everything, and a new symbol may come at any time."""

    def __init__(self) -> None:
        self.symbols: list[Points] = []
        self.counts = np.zeros((2, 0))

    def add(self, batches: dict[str, Points], learner: StreamingExponent) -> "_Tallies":
        alphabet = Alphabet(join([*self.symbols, *batches.values()]))
        if len(alphabet) > MAX_DIMENSION:
            raise InputError(
                f"indicators() has met {len(alphabet):,} symbols, and a stream allows {MAX_DIMENSION:,}: "
                "start again with other features, or with the rare symbols grouped by one rule for every batch."
            )
        start = self.counts.shape[1]
        counts = np.pad(self.counts, [(0, 0), (0, len(alphabet) - start)])
        for name, points in batches.items():
            counts[NAMES.index(name)] += np.bincount(alphabet.codes[start : start + len(points)], None, len(alphabet))
            start += len(points)
        self.symbols, self.counts = [alphabet.symbols], counts
        return self

    def answer(self, learner: StreamingExponent) -> tuple[float, Hyperplane]:
        first, second = (Distribution(self.symbols[0], counts / counts.sum()) for counts in self.counts)
        solution = error_exponent(first, second, learner.features, learner.eta, learner.ridge).solve()
        assert solution.hyperplane is not None
        return solution.value, solution.hyperplane


def _solve(sketches: list[Sketch], learner: StreamingExponent) -> Any:
    first, second = (Distribution(sketch.rows.copy(), sketch.weights, on_alphabet=False) for sketch in sketches)
    columns = Linear(Layout.of(first.points))
    return error_exponent(first, second, columns, learner.eta, learner.ridge).solve(tol=SKETCH_TOL)


def _is_empty(batch: Any) -> bool:
    return batch is None or (has_no_rows(batch) and not isinstance(batch, str))  # which is one symbol


def _as_batch(batch: Any) -> Any:
    return [batch] if np.isscalar(batch) or isinstance(batch, dt.date | dt.timedelta) else batch
