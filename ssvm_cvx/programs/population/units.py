"""A sample as independent units, and confidence bounds on the mean of anything measured on it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...model.checks import is_sparse
from ...model.distributions import Distribution
from ...model.order import is_surveyed, repeats_of, stretches
from ...numerics.floats import Array

UNSEEN = 0.5  # of a unit: the weight of the one extreme observation that a bound allows for, as Jeffreys' prior does
NO_SKEW = 1e-6


def law_behind(hypothesis: Any) -> Distribution | None:
    """A law itself, or the law that a moment class took its moments from."""
    return hypothesis if isinstance(hypothesis, Distribution) else getattr(hypothesis, "law", None)


def is_sampled(hypothesis: Any) -> bool:
    return any(law.n is not None for law in ([hypothesis] if isinstance(hypothesis, Distribution) else hypothesis.laws))


@dataclass(frozen=True, eq=False)
class Units:
    """Weighted rows, and which of them were drawn together. With neither `repeats` nor `groups` they are exact."""

    weights: Array
    repeats: Array | None = None  # the number of independent observations that each row stands for
    groups: Array | None = None

    @staticmethod
    def of(law: Distribution) -> Units:
        weights = np.asarray(law.weights)
        if law.n is None:
            return Units(weights)
        if is_sparse(law.points):
            from ...model.sparse import glimpse

            law = replace(law, points=glimpse(law.points))
        if law.groups is not None:
            return Units(weights, groups=law.groups)
        if (seen := repeats_of(law)) is None or is_surveyed(law):
            seen = (weights > 0).astype(np.int64)
        if not law.on_alphabet and seen.max() == 1 and (groups := stretches(law.support)) is not None:
            return Units(weights, groups=groups[np.maximum(np.cumsum(weights > 0) - 1, 0)])  # a massless row joins any
        return Units(weights, seen)

    @property
    def is_exact(self) -> bool:
        return self.repeats is None and self.groups is None

    @cached_property
    def shares(self) -> tuple[Array, Array]:
        """The weight of each kind of unit, and how many there are of it."""
        if self.repeats is not None:
            return self.weights / np.maximum(self.repeats, 1), self.repeats
        assert self.groups is not None
        totals = np.bincount(self.groups, self.weights)
        return totals, totals > 0

    @cached_property
    def size(self) -> float:
        """The number of equal units that would be as informative (Kish)."""
        return math.inf if self.is_exact else 1 / float(self.shares[0] ** 2 @ self.shares[1])

    @cached_property
    def ungrouped(self) -> Units:
        return Units(self.weights, (self.weights > 0).astype(np.int64))

    def dealt(self, count: int, rng: np.random.Generator) -> list[Units]:
        """The units dealt at random into folds, whose weights add up to these. An exact law is whole in each."""
        if self.is_exact:
            return [Units(self.weights / count)] * count
        share, number = self.shares
        number, order = number.astype(np.int64), rng.permutation(len(share))
        if number.max() > 1:
            hands = rng.multinomial(number, np.full(count, 1 / count)).T
        else:
            turn = np.empty(len(share), int)
            turn[order] = np.cumsum(number[order]) % count
            hands = (turn == np.arange(count)[:, None]) * number
        if self.groups is None:
            return [Units(share * hand, hand) for hand in hands]
        return [replace(self, weights=self.weights * hand[self.groups]) for hand in hands]

    def redrawn(self, rng: np.random.Generator) -> Array:
        """Weights from the Bayesian bootstrap."""
        if self.is_exact:
            return self.weights
        share, number = self.shares
        draws = rng.gamma(number)
        return share * draws if self.groups is None else self.weights * draws[self.groups]

    @staticmethod
    def joined(folds: list[Units]) -> Units:
        """The rows that have weight in each fold, one fold after another."""

        def gathered(field: str) -> Any:
            if getattr(folds[0], field) is None:
                return None
            return np.concatenate([getattr(fold, field)[fold.weights > 0] for fold in folds])

        return Units(gathered("weights"), gathered("repeats"), gathered("groups"))


class Estimate(NamedTuple):
    value: float
    error: float  # the distance to its confidence bound, on the side that was asked for


@dataclass(frozen=True, eq=False)
class Scores:
    """One function's values on some units, with the lowest and the highest that an unseen unit is taken to have."""

    units: Units
    values: Array
    lowest: float
    highest: float

    def mean(self, z: float) -> Estimate:
        """The error is towards the upper bound if z is positive, and the lower if it is negative."""
        value = float(self.units.weights @ self.values)
        if self.units.is_exact or not z:
            return Estimate(value, 0.0)
        sign = math.copysign(1.0, z)
        extreme = self.highest if z > 0 else self.lowest
        # Groups that vary less than their rows would, as the turns of a cycle do, earn no narrower bound.
        views = [self] if self.units.groups is None else [self, replace(self, units=self.units.ungrouped)]
        deviations = sign * (self.values - value)
        return Estimate(value, max(view._excess(deviations, sign * (extreme - value), abs(z)) for view in views))

    def log_mgf(self, tilt: float, z: float) -> Estimate:
        """log of the mean of exp(tilt · values)."""
        exponents, (least, most) = tilt * self.values, sorted((tilt * self.lowest, tilt * self.highest))
        bounded = z and not self.units.is_exact
        if (top := most if bounded and z > 0 else float(exponents.max())) == -math.inf:
            return Estimate(top, 0.0)
        # Less 1, so that a faint tilt keeps its digits.
        terms = Scores(self.units, np.expm1(exponents - top), math.expm1(min(least - top, 0.0)), 0.0)
        value, error = terms.mean(z)
        if (peak := float(exponents.max())) < top - 1:  # the unseen unit would swamp the estimate's digits
            estimate = replace(self, lowest=0.0, highest=0.0).log_mgf(tilt, 0.0).value
        elif value > -0.5:
            estimate = top + math.log1p(value)
        else:
            estimate = peak + math.log(self.units.weights @ np.exp(exponents - peak))
        if not bounded:
            return Estimate(estimate, 0.0)
        bound = top + math.log1p(max(value + math.copysign(error, z), -1 + 1e-15))
        return Estimate(estimate, abs(bound - estimate))

    def _excess(self, deviations: Array, extreme: float, z: float) -> float:
        """How far above the estimate the mean may be: a quantile of the Bayesian bootstrap, from three cumulants.

        A skewed mean is mostly underestimated, and its standard error with it, so one unseen unit is added at
        the extreme. On a 0/1 variable this is close to Jeffreys' interval.
        """
        units, (share, number) = self.units, self.units.shares
        if units.groups is None:
            pulls, unseen = share * deviations, extreme / units.size
        else:  # the rows of an unseen group would not all be extreme
            pulls = np.bincount(units.groups, units.weights * deviations)
            unseen = max(float(pulls.max()), extreme / math.sqrt(units.size * len(deviations)))
        pulls = pulls / np.sqrt(1 - share)  # a unit draws the estimate towards itself, which hides part of its pull
        squares = number * pulls * pulls
        spread = math.sqrt(squares.sum() + UNSEEN * unseen**2)
        if not spread > 0:
            return 0.0
        z = _student(z, units.size - 1)
        skew = 2 * (squares @ (pulls / spread) / spread**2 + UNSEEN * (unseen / spread) ** 3)
        base = max(1 + skew * z / 6 - skew**2 / 36, 0.0)
        quantile = z if abs(skew) < NO_SKEW else 2 / skew * (base**3 - 1)  # Wilson and Hilferty's, for a gamma law
        # By Markov's inequality the bound need never be nearer to the extreme than this.
        return min(max(UNSEEN * unseen + spread * quantile, 0.0), max(extreme, 0.0) * tail(-z))


def tail(z: float) -> float:
    """The chance that a normal variable is above z, with its digits however small it is."""
    return math.erfc(z / math.sqrt(2)) / 2


def _student(z: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail(z)))
