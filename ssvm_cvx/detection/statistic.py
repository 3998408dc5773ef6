"""The universal statistic U of many samples at once: against a law (eq. 12) or a moment class (eq. 16)."""

from __future__ import annotations

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..hypotheses.moment_class import MomentClass
from ..model.checks import check_dimension, check_width
from ..model.columns import is_numeric
from ..model.distributions import Distribution
from ..model.features import Features, bind, indicators, kernel
from ..model.maps import Indicators, Table, columns
from ..model.points import Alphabet, Layout, Points, take
from ..model.transformers import needs_fitting
from ..numerics.cloud import Cloud
from ..numerics.coordinates import Frame
from ..numerics.floats import ROUNDING, Array
from ..numerics.newton import Local, minimise
from ..numerics.tolerances import TINY
from ..programs.program import Program
from ..quantities.divergence import mismatched_divergence
from ..quantities.robust_divergence import robust_divergence
from ..solvers.batches import CHUNK_CELLS, BatchSolver
from .default_features import DefaultFeatures
from .tallies import Tallies, sample_of

FEW_SYMBOLS = 100  # up to here, to skip the symbols that were not seen saves nothing
STATIONARY = 1e-10  # of the terms' magnitudes: a gradient at which a batch is solved
DIVERGED = 1e4  # a conditioned multiplier this large is left to the certified program


class ChiSquare(NamedTuple):
    """The limit of 2nU: `scale` times χ² (Prop. 3.2). With a ridge, the multiple of χ² with its mean and variance."""

    degrees_of_freedom: float
    scale: float = 1.0

    @staticmethod
    def matching(total: float, squares: float) -> ChiSquare:
        """For a weighted sum of squared normals, from the sum of the weights and that of their squares."""
        return ChiSquare(total**2 / squares, squares / total) if squares > 0 else ChiSquare(0)


def kl_divergences(tallies: Tallies, masses: Array) -> Array:
    """D(each row's empirical law ‖ masses)."""
    from scipy.sparse import csr_array
    from scipy.special import rel_entr

    if isinstance(tallies, np.ndarray) and tallies.shape[1] <= FEW_SYMBOLS:
        shares = np.ascontiguousarray(tallies.T, float)
        return np.maximum(rel_entr(shares / shares.sum(axis=0), masses[:, None]).sum(axis=0), 0.0)
    seen = csr_array(tallies)
    shares = seen.data / np.repeat(seen.sum(axis=1), np.diff(seen.indptr))
    return np.maximum(np.add.reduceat(rel_entr(shares, masses[seen.indices]), seen.indptr[:-1]), 0.0)


def uses(tallies: Tallies, mask: Array) -> Array:
    """Whether each sample has one of the masked points."""
    return tallies @ mask.astype(float) > 0


class LawStatistic:
    """U = D^MM(sample ‖ law), with the features tied to the law alone."""

    def __init__(self, law: Distribution, features: object, ridge: float, name: str = "null") -> None:
        self.law, self.ridge = law, ridge
        self.features = bind(features, {name: law}, span_only=not ridge)
        self.layout: Layout | None = self.features.layout
        self.points = self.features.layout.conform(law.support, name)
        self.weights = np.array(law.weights[law.weights > 0])
        self.is_kl = isinstance(self.features, Indicators) and not ridge
        self.merges = self.is_kl or law.on_alphabet
        if not self.is_kl and not isinstance(self.features, DefaultFeatures):  # the user's may be faulty: fail now
            self.rows = self.features.rows(self.points, name)
            check_dimension(len(self.rows), self.rows.shape[1], self.features.description)

    @cached_property
    def rows(self) -> Array:
        return self.features.rows(self.points, "null")

    @cached_property
    def solver(self) -> BatchSolver:
        return BatchSolver(Cloud(self.rows, self.weights), self.ridge)

    @cached_property
    def _centred_rows(self) -> Array:
        return self.rows - self.solver.centre

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.points)

    def impossible(self, points: Points) -> Array:
        return ~self.alphabet.contains(points)

    def masses(self, points: Points) -> Array:
        """The law's mass at each point."""
        return np.append(np.bincount(self.alphabet.codes, self.weights), 0.0)[self.alphabet.locate(points)]

    def directions(self, points: Points) -> Array | None:
        """The features at these points. None where they are every function."""
        return None if self.is_kl else self.features.rows(points, "the law")

    def at(self, points: Points) -> Callable[[Tallies], Array]:
        """For many calls on the same possible points."""
        return partial(kl_divergences, masses=self.masses(points)) if self.is_kl else partial(self, points)

    def __call__(self, points: Points, tallies: Tallies) -> Array:
        """For indicators the points must be distinct."""
        if self.is_kl:
            return kl_divergences(tallies, self.masses(points))
        if isinstance(self.features, Table) and self.law.n is None:
            listed = self.features.alphabet.contains(points)
            if not listed.all():  # a table need not have rows for symbols that cannot occur
                values, rest = np.full(tallies.shape[0], np.inf), np.flatnonzero(~uses(tallies, ~listed))
                if len(rest):
                    values[rest] = self(take(points, listed), tallies[rest][:, np.flatnonzero(listed)])
                return values
        return self.solver.solve(self.means(points, tallies), centred=True).values

    def means(self, points: Points, tallies: Tallies) -> Array:
        """Of the features, measured from the solver's centre."""
        if points is self.points:
            return tallies @ self._centred_rows / tallies.sum(axis=1)[:, None]
        rows = self.features.rows(points, "sample")
        check_width(rows.shape[1], self.rows.shape[1], "the sample")
        return tallies @ (rows - self.solver.centre) / tallies.sum(axis=1)[:, None]

    def program(self, sample: Distribution) -> Program:
        if sample.complete and self.law.complete:
            return mismatched_divergence(sample, self.law, self.stated, self.ridge)
        # The factory refuses missing values, but features that were bound to them have a place for them.
        features = bind(self.stated, {"mu": sample, "pi": self.law}, span_only=not self.ridge)
        mu, pi = (replace(law, complete=True) for law in (sample, self.law))
        return mismatched_divergence(mu, pi, features, self.ridge)

    @property
    def stated(self) -> Any:
        return indicators() if self.is_kl else self.features  # a sample may bring new symbols

    def limit(self, sample: Distribution | None = None) -> ChiSquare:
        if self.is_kl:
            return ChiSquare(len(self.alphabet) - 1)
        if not self.ridge:
            return ChiSquare(self.solver.rank)
        covariance = self.solver.covariance
        shares = np.linalg.solve(covariance + np.diag(self.solver.penalty), covariance)
        return ChiSquare.matching(float(np.trace(shares)), float((shares * shares.T).sum()))


class PooledStatistic(LawStatistic):
    """Features that the factory fits to both samples together, so that each sample has its own."""

    def __init__(self, law: Distribution, features: object, ridge: float) -> None:
        super().__init__(law, features, ridge)
        self.unfitted = deepcopy(features)

    @staticmethod
    def is_needed(law: Distribution, features: object, ridge: float) -> bool:
        if isinstance(features, indicators):
            return ridge > 0
        if isinstance(features, Features) and not (law.complete and is_numeric(law.points)):
            return True  # a sample may bring new words, or gaps
        if isinstance(features, kernel):
            named = not callable(features.kind) and features.gamma is None
            return named or features.landmarks is None or np.isscalar(features.landmarks)
        return needs_fitting(features)

    def __call__(self, points: Points, tallies: Tallies) -> Array:
        rows = range(tallies.shape[0])
        return np.array([self.program(sample_of(points, tallies, row)).solve().value for row in rows])

    @property
    def stated(self) -> Any:
        return self.unfitted


class ClassStatistic:
    """U = the least D(sample ‖ π) over the members π of a moment class."""

    merges = True

    def __init__(self, moment_class: MomentClass) -> None:
        self.moment_class, self.members = moment_class, moment_class.members
        self.layout = None if self.members is None else self.members.limits.features.layout
        self.working = None if self.members is None else self.members.on(self.members.face)

    def impossible(self, points: Points) -> Array:
        """The points at which no member has mass."""
        if self.members is None or self.working is None:
            return np.zeros(len(points), bool)
        if self.members.interval is not None and self.working.face is None:
            return ~self.members.interval.contains(columns(points, "sample")[:, 0])
        return ~Alphabet(take(self.members.points, self.working.inside)).contains(points)

    def directions(self, points: Points) -> Array:
        """ψ − moments at these points, one column for each constraint."""
        if self.members is None:
            return self.moment_class.on(points, "sample").excess
        return self.members.limits.excess(points)

    def program(self, sample: Distribution) -> Program:
        return robust_divergence(sample, self.moment_class)

    def limit(self, sample: Distribution | None = None) -> ChiSquare:
        """Each bounded moment counts in full, which errs on the safe side."""
        if self.working is not None:
            return ChiSquare(self.working.part.frame.rank - _second_bounds(self.working.members.limits.column))
        if sample is None:
            raise InputError("on the 'observed' support the degrees of freedom depend on the sample: give one.")
        members = self.moment_class.on(sample.support, "sample", whole=sample)
        return ChiSquare(members.cone.frame.rank - _second_bounds(members.limits.column))

    def at(self, points: Points) -> Callable[[Tallies], Array]:
        return partial(self, points)

    def __call__(self, points: Points, tallies: Tallies) -> Array:
        impossible = self.impossible(points)
        values, rest = np.full(tallies.shape[0], np.inf), np.flatnonzero(~uses(tallies, impossible))
        if len(rest) > 1:
            values[rest] = self._interior(take(points, ~impossible), tallies[rest][:, np.flatnonzero(~impossible)])
        for row in rest[np.isinf(values[rest])]:
            values[row] = self.program(sample_of(points, tallies, row)).solve().value
        return values

    def _interior(self, points: Points, tallies: Tallies) -> Array:
        """Maximise the mean of log ℓ as if only the observed points constrained ℓ. Infinite where that is not U."""
        from scipy.sparse import csr_array

        seen, values = csr_array(tallies), np.full(tallies.shape[0], np.inf)
        members = self.members or self.moment_class.on(points, "batches")
        frame, excess, bounded = members.cone.frame, members.limits.excess(points), members.limits.one_sided
        if not frame.rank or (self.working is not None and self.working.face is not None):
            return values
        step = CHUNK_CELLS // (int(np.diff(seen.indptr).max()) * len(bounded)) + 1
        parts = (seen[start : start + step] for start in range(0, len(values), step))
        return np.concatenate([self._maximised(part, frame, excess, bounded) for part in parts])

    def _maximised(self, seen: Tallies, frame: Frame, excess: Array, bounded: Array) -> Array:
        lengths, values = np.diff(seen.indptr), np.full(seen.shape[0], np.inf)
        used = np.arange(lengths.max()) < lengths[:, None]
        rows, weights = np.zeros((*used.shape, len(bounded))), np.zeros(used.shape)
        rows[used], weights[used] = excess[seen.indices], seen.data
        weights /= weights.sum(axis=1, keepdims=True)
        # Guess that the bounds which matter are those that the sample's own means break.
        active = ~bounded | (seen @ excess > 0)
        basis = np.diag(1 / np.maximum(frame.scale, TINY)) if bounded.any() else frame.project(np.eye(len(bounded)))
        with np.errstate(all="ignore"):
            loss = partial(_log_loss, (rows * active[:, None]) @ basis, weights)
            found = minimise(loss, np.zeros((len(rows), basis.shape[1])), 30)
            multipliers = found.point @ basis.T
            wanted = _log_loss(rows, weights, multipliers).gradient < 0
        optimal = (~bounded | np.where(active, multipliers >= 0, ~wanted)).all(axis=1)
        for row in np.flatnonzero(found.finished & optimal & (abs(found.point).max(axis=1) < DIVERGED)):
            if self.working is None or self.span(multipliers[row])[0] >= -1:
                values[row] = max(-found.local.value[row], 0.0)
        return values

    def span(self, multipliers: Array) -> tuple[float, float]:
        """The least and the greatest value of multipliers · (ψ − moments) where members have mass."""
        assert self.members is not None and self.working is not None
        values = self.members.excess[self.working.inside] @ multipliers
        if self.members.interval is not None and self.working.face is None and self.members.limits.width > 1:
            values = np.append(values, self.directions(self.members.turning_points(multipliers)) @ multipliers)
        return float(values.min()), float(values.max())


def _second_bounds(constrained: Array) -> int:
    return len(constrained) - len(set(constrained))


def _log_loss(rows: Array, weights: Array, multipliers: Array) -> Local:
    gains = (rows @ multipliers[:, :, None])[:, :, 0]
    feasible = (gains > -1).all(axis=1)
    gains[~feasible] = 0.0
    logs, slopes = weights * np.log1p(gains), rows / (1 + gains)[:, :, None]
    pulls = slopes * weights[:, :, None]
    gradient, size = -pulls.sum(axis=1), abs(pulls).sum(axis=1)
    noise = ROUNDING * (abs(logs).sum(axis=1) + (size * abs(multipliers)).sum(axis=1))
    done = (abs(gradient) <= STATIONARY * size).all(axis=1)
    value = np.where(feasible, -logs.sum(axis=1), math.inf)
    return Local(value, gradient, pulls.transpose(0, 2, 1) @ slopes, noise, done)
