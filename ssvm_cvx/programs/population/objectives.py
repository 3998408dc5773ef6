"""Each quantity's primal objective along one fitted function, as a sum of means that can be bounded."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ...model.distributions import Distribution
from ...model.maps import Indicators
from ...numerics.floats import Array, norm
from ...results.hyperplane import Hyperplane
from .search import largest
from .tails import upper_end
from .units import Estimate, Scores, Units

WIDEST = 1e6  # of a tilt, on scores of unit spread
ENDLESS = 1e3  # with no ridge, a finite value is at most −log of some mass, which is less than this


class Direction(NamedTuple):
    """A fitted function at every row of each law, on a scale that the folds share."""

    values: Sequence[Array]
    square_norm: float = 0.0  # of its coefficients, which a ridge charges for


class Objective(ABC):
    """What `interval` needs from a quantity. The laws are those behind its hypotheses, H₀'s first."""

    ceiling = math.inf
    has_corners = False  # the best function can jump as the laws move

    def __init__(self, quantity: Any, laws: Sequence[Distribution], units: Sequence[Units]) -> None:
        self.quantity, self.laws, self.units = quantity, laws, units

    @abstractmethod
    def direction(self, solution: Any, trained: Sequence[Array], held_out: bool) -> Direction | None:
        """The solution's function, if it is not constant. It was fitted to the laws with the `trained` weights."""

    @abstractmethod
    def scores(self, units: Sequence[Units], values: Sequence[Array]) -> list[Scores]:
        """The values, with the extremes that an unseen unit may take."""

    @abstractmethod
    def gap(self, sides: Sequence[Scores], z: float) -> float:
        """A bound on the difference of means that must be positive for the quantity to be."""

    @abstractmethod
    def best(self, sides: Sequence[Scores], square_norm: float, z: float) -> float:
        """The bound at z standard errors on the objective, at whichever multiple of the function makes it largest."""

    def is_surely_infinite(self) -> bool:
        """Whether an infinite value on the samples proves one on their populations."""
        return False


def combined(z: float, constant: float, *terms: tuple[float, Estimate]) -> float:
    """A bound on constant + Σ factor · estimate, whose errors are independent."""
    error = math.hypot(*(factor * term.error for factor, term in terms))
    return constant + sum(factor * term.value for factor, term in terms) + math.copysign(error, z)


def affine(hyperplane: Hyperplane, points: Any) -> Array:
    """The part of h that is affine in the features. For a log hyperplane it is ℓ − 1."""
    return Hyperplane(hyperplane.features, hyperplane.normal, hyperplane.centre, hyperplane.level)(points)


def seen(units: Units) -> Array:
    return units.weights > 0 if units.repeats is None else units.repeats


class TwoLawObjective(Objective):
    """The function is linear in the features, and higher under H₁."""

    def direction(self, solution: Any, trained: Sequence[Array], held_out: bool) -> Direction | None:
        values = self._values(solution.hyperplane)
        centre = sum(weights @ part for weights, part in zip(trained, values, strict=True)) / 2
        spread = math.hypot(*(norm(np.sqrt(w / 2) * (part - centre)) for w, part in zip(trained, values, strict=True)))
        if not 0 < spread < math.inf:
            return None
        size = norm(solution.hyperplane.coef) / spread if self.quantity.ridge else 0.0
        return Direction([(part - centre) / spread for part in values], size**2)

    def _values(self, hyperplane: Hyperplane) -> list[Array]:
        """Rows of no mass may have no features, and are given 0."""
        values = [np.zeros(len(law)) for law in self.laws]
        for part, law in zip(values, self.laws, strict=True):
            part[law.weights > 0] = affine(hyperplane, law.support)
        return values

    def scores(self, units: Sequence[Units], values: Sequence[Array]) -> list[Scores]:
        """An unseen unit may be as extreme as any seen, or fall where the other law has its bulk."""
        bulks = [_bulk(part, one.weights) for one, part in zip(units, values, strict=True)]
        return [
            Scores(one, part, min(part.min(), low), max(part.max(), high))
            for one, part, (low, high) in zip(units, values, bulks[::-1], strict=True)
        ]

    def gap(self, sides: Sequence[Scores], z: float) -> float:
        return combined(z, 0.0, (1.0, sides[1].mean(z)), (-1.0, sides[0].mean(-z)))

    def best(self, sides: Sequence[Scores], square_norm: float, z: float) -> float:
        penalty = self.quantity.ridge * square_norm / 2
        # A ridge sets the scale of the function, whatever its spread.
        natural = (max(side.highest for side in sides) - min(side.lowest for side in sides)) / penalty if penalty else 1
        value = self._largest(sides, penalty, z, (min(1 / WIDEST, natural / WIDEST), max(WIDEST, natural)))
        return math.inf if value > ENDLESS and not penalty else value

    def _largest(self, sides: Sequence[Scores], penalty: float, z: float, tilts: tuple[float, float]) -> float:
        """Over the tilts a of π⁰ and −b of π¹, for g = t·h."""
        null, alternative = (cache(partial(side.log_mgf, z=-z)) for side in sides)

        def bound(a: float, b: float) -> float:
            t, constant = self._scale(a, b)
            return combined(z, constant - penalty * t**2, (-t / a, null(a)), (-t / b, alternative(-b)))

        return largest(bound, tilts, tilts)

    def _scale(self, a: float, b: float) -> tuple[float, float]:
        """t, and the constant term of the objective."""
        raise NotImplementedError


def _bulk(values: Array, weights: Array) -> tuple[float, float]:
    """Two standard deviations each way, or as far as the rare values that make most of the variance."""
    deviations = values - (mean := float(weights @ values))
    if not (variance := float(weights @ deviations**2)):
        return mean, mean
    lean, spread = float(weights @ deviations**3) / variance, 2 * math.sqrt(variance)
    return max(mean + min(lean, -spread), values.min()), min(mean + max(lean, spread), values.max())


class DivergenceObjective(TwoLawObjective):
    def _largest(self, sides: Sequence[Scores], penalty: float, z: float, tilts: tuple[float, float]) -> float:
        mean = sides[1].mean(z)
        return largest(lambda t: combined(z, -penalty * t**2, (t, mean), (-1.0, sides[0].log_mgf(t, -z))), tilts)


class ExponentObjective(TwoLawObjective):
    def _scale(self, a: float, b: float) -> tuple[float, float]:
        return b, -self.quantity.eta * b / a


class ChernoffObjective(TwoLawObjective):
    def _scale(self, a: float, b: float) -> tuple[float, float]:
        return a * b / (a + b), 0.0


class VariationObjective(TwoLawObjective):
    """The function's span must be 1 over the populations' support, which may reach far beyond the samples."""

    ceiling = 1.0
    has_corners = True

    def direction(self, solution: Any, trained: Sequence[Array], held_out: bool) -> Direction | None:
        values = self._values(solution.hyperplane)
        ends = [self._end([sign * part for part in values], solution.hyperplane, held_out) for sign in (1, -1)]
        return Direction([part / sum(ends) for part in values]) if 0 < sum(ends) < math.inf else None

    def _end(self, values: Sequence[Array], hyperplane: Hyperplane, held_out: bool) -> float:
        end = max(part[law.weights > 0].max() for part, law in zip(values, self.laws, strict=True))
        if not held_out or isinstance(hyperplane.features, Indicators):  # a new symbol may be given any value
            return end
        for part, law, units in zip(values, self.laws, self.units, strict=True):
            if not units.is_exact and not (law.on_alphabet and law.weights.all()):
                kept = law.weights > 0
                end = max(end, upper_end(part[kept], seen(units)[kept].astype(int), len(hyperplane.normal)))
        return end

    def best(self, sides: Sequence[Scores], square_norm: float, z: float) -> float:
        return self.gap(sides, z)
