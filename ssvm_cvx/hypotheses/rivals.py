"""Two hypotheses, each a moment class or a single law, and the points that both allow."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.distributions import Distribution, check_distribution
from ..model.interval import Interval
from ..model.maps import columns
from ..model.members import Working
from ..model.points import Alphabet, Layout, Points, take
from ..numerics.floats import Array
from .moment_class import MomentClass


@dataclass(frozen=True, eq=False)
class Single:
    """A single law, on its distinct points of positive mass."""

    given: Distribution
    alphabet: Alphabet
    law: Array

    @staticmethod
    def of(given: Distribution, layout: Layout, name: str) -> Single:
        given = check_distribution(given, name)
        alphabet = Alphabet.shared(layout.conform(given.support, name))
        law = np.bincount(alphabet.codes, given.weights[given.weights > 0])
        return Single(given, alphabet, law / law.sum())

    @property
    def inside(self) -> Array:
        return np.ones(len(self.law), bool)


def alphabet_of(side: Single | Working) -> Alphabet:
    return side.alphabet if isinstance(side, Single) else side.members.alphabet


def points_of(side: Single | Working) -> Points:
    return side.alphabet.symbols if isinstance(side, Single) else side.members.points


def support_of(side: Single | Working) -> Alphabet | Interval:
    """Where some law of a hypothesis has mass."""
    if isinstance(side, Working) and side.members.interval and side.face is None:
        return side.members.interval
    if isinstance(side, Single) or side.face is None:
        return alphabet_of(side)
    return Alphabet(take(side.members.points, side.inside))


@dataclass(frozen=True, eq=False)
class Rivals:
    sides: tuple[Single | Working, ...]
    layout: Layout

    @staticmethod
    def of(given: Mapping[str, Any]) -> Rivals:
        for name, side in given.items():
            if not isinstance(side, MomentClass | Distribution):
                raise InputError(f"{name} must be a MomentClass or a distribution, not {type(side).__name__}.")
            if isinstance(side, MomentClass) and side.members is None:
                raise InputError(f"{name} has the 'observed' support, but here there is no sample: state its support.")
        layout = next(
            side.members.limits.features.layout
            for side in given.values()
            if isinstance(side, MomentClass) and side.members
        )
        sides = [
            side.members.on(side.members.face)
            if isinstance(side, MomentClass) and side.members
            else Single.of(side, layout, name)
            for name, side in given.items()
        ]
        # A class on an interval must know the other side's points.
        for k in (0, 1, 0):
            if isinstance(side := sides[k], Working) and (interval := side.members.interval):
                theirs = columns(
                    Layout(None, None).conform(points_of(sides[1 - k]), "the other class"), "the other class"
                )[:, 0]
                members = side.members.extended(np.setdiff1d(theirs[interval.contains(theirs)], side.members.points))
                sides[k] = members.on(members.face)
        return Rivals(tuple(sides), layout)

    @property
    def classes(self) -> list[tuple[int, Working]]:
        return [(k, side) for k, side in enumerate(self.sides) if isinstance(side, Working)]

    @property
    def intervals(self) -> dict[int, Interval]:
        """Where a class can still put mass between its points."""
        return {k: side.members.interval for k, side in self.classes if side.members.interval and side.face is None}

    def extended(self, atoms: Array | None) -> Rivals:
        if atoms is None or not len(atoms):
            return self
        sides = list(self.sides)
        for k, side in self.classes:
            if k in self.intervals:
                sides[k] = side.members.extended(atoms[self.intervals[k].contains(atoms)]).on(None)
        return Rivals(tuple(sides), self.layout)

    @cached_property
    def common(self) -> tuple[Array, Array]:
        """The positions, among each side's points, of those in both supports."""
        first, second = (self.layout.conform(points_of(side), f"class{k}") for k, side in enumerate(self.sides))
        if first is second or np.array_equal(first, second):
            return (np.arange(len(first)),) * 2
        if any(side.members.interval for _, side in self.classes):  # there, only equal numbers are one point
            _, mine, theirs = np.intersect1d(columns(first, "class0"), columns(second, "class1"), return_indices=True)
            return mine, theirs
        alphabet = alphabet_of(self.sides[0]) if first is points_of(self.sides[0]) else Alphabet(first)
        codes, own = np.unique(alphabet.locate(second), return_index=True)
        return codes[codes >= 0], own[codes >= 0]

    @cached_property
    def shared(self) -> list[Array]:
        """The same, among the points on each side's face: those where both can have mass."""
        if all(side.face is None for _, side in self.classes):
            return list(self.common)
        allowed = self.sides[0].inside[self.common[0]] & self.sides[1].inside[self.common[1]]
        return [(np.cumsum(side.inside) - 1)[at[allowed]] for side, at in zip(self.sides, self.common, strict=True)]

    def on_shared(self, laws: Mapping[str, Array]) -> list[tuple[Array, float]]:
        """Each law's mass at the shared points, and its total elsewhere."""
        whole = [
            side.law if isinstance(side, Single) else laws[f"pi{k}"][side.inside] for k, side in enumerate(self.sides)
        ]
        return [
            (law[at], float(np.delete(law, at).sum()) if len(at) < len(law) else 0.0)
            for law, at in zip(whole, self.shared, strict=True)
        ]

    def _lowest_scores(self, multipliers: Sequence[Array | None], rho: float) -> Array:
        """Where, between the shared points, log ℓ₁ + ρ log ℓ₀ can be least: its slope is a ratio of polynomials."""
        if len(self.intervals) < 2:
            return np.zeros(0)
        from ..numerics.precise.polynomials import turning_points
        from ..proof.exact import rational

        a, b = max(i.ends[0] for i in self.intervals.values()), min(i.ends[1] for i in self.intervals.values())
        if not (a < b and rho >= 0):
            return np.zeros(0)
        first, second = (
            1 + side.members.polynomial(np.zeros(side.members.excess.shape[1]) if own is None else own)
            for (_, side), own in zip(self.classes, multipliers, strict=True)
        )
        if rho == math.inf:
            return turning_points(first.derivative(), (a, b))
        return turning_points(second.derivative() * first + rational(float(rho)) * first.derivative() * second, (a, b))

    def logs(self, multipliers: Sequence[Array | None], rho: float, surely: bool = False) -> list[list[Array]]:
        """[log ℓ₀, log ℓ₁] wherever their combination can be least; then lower bounds on them. A single law gives 0."""
        spots = self._lowest_scores(multipliers, rho)
        results = [[np.zeros(len(self.shared[0]) + len(spots))] * 2 for _ in range(2)]
        for k, side in self.classes:
            if (own := multipliers[k]) is not None:
                at = np.append(self.shared[k], side.size + np.arange(len(spots)))
                results[0][k], results[1][k] = (
                    logs[at] for logs in side.log_ell(own, spots, surely and k in self.intervals)
                )
        return results

    def failing(self, multipliers: Sequence[Array | None], rho: float, accuracy: float) -> Array:
        """New points, near where an ℓ is negative or the score dips below its least value on the points."""
        found = [np.zeros(0)]
        for k, side in self.classes:
            if k in self.intervals and (own := multipliers[k]) is not None:
                found.append(side.members.failing(own, accuracy))
        if len(spots := self._lowest_scores(multipliers, rho)):
            log0, log1 = self.logs(multipliers, rho)[0]
            scores = log0 if rho == math.inf else log1 + rho * log0
            least = scores[: -len(spots)].min()
            found.append(
                self.classes[0][1].members.around(
                    spots[scores[-len(spots) :] < least - accuracy * max(abs(least), 1e-2)]
                )
            )
        return np.unique(np.concatenate(found))
