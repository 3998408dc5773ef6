"""Separating hyperplanes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.chains import read_path, steps_of
from ..model.checks import check_complete, floats, is_pandas, is_sparse, plain
from ..model.densities import is_frozen
from ..model.distributions import Distribution, pmf, samples
from ..model.features import bind, indicators, linear
from ..model.kernel import is_kernel_sum
from ..model.maps import FeatureMap, Indicators
from ..model.points import Points, as_points, take
from ..numerics.floats import ROUNDING, Array
from ..numerics.ties import tallied_sums
from .saving import Location, save


@dataclass(frozen=True, eq=False, repr=False)
class Hyperplane:
    """h(z) = coef · ψ(z) + intercept, positive on H₁'s side."""

    features: FeatureMap
    normal: Array  # the coefficients of `features`, which may be a better basis than the one stated
    centre: Array  # h = normal · (ψ − centre) − level keeps its digits far from the origin
    level: float
    labels: Array = field(default_factory=lambda: np.array([False, True]))  # of H₀ and H₁
    null: Any = None  # if set, the points that H₀ allows, as an Alphabet or an Interval: elsewhere h is +∞
    alternative: Any = None  # the same for H₁: elsewhere h is −∞

    @staticmethod
    def from_coefficients(
        coef: Any, intercept: float = 0.0, features: Any = None, *, like: Any = None, labels: Any = (False, True)
    ) -> "Hyperplane":
        """A test of your own, h(z) = coef · ψ(z) + intercept, whose features are `linear()` by default.

        `like` is a law or some points, which say what the points look like: their columns, or the symbols of
        `indicators()`. A dict or a Series of coefficients is matched by name, and can stand in for it.
        """
        keys = list(coef.keys()) if isinstance(coef, Mapping) or is_pandas(coef, "Series") else None
        values = floats(list(coef.values()) if isinstance(coef, Mapping) else coef, "coef").ravel().copy()
        check_complete(np.append(values, level := floats(intercept, "intercept")), "coef and intercept")
        if level.size != 1 or len(labels) != 2:
            raise InputError("a hyperplane has one intercept and two labels, those of H0 and H1.")
        features = linear() if features is None else features
        like = pmf(like) if is_frozen(like) else like
        law = (
            like
            if isinstance(like, Distribution)
            else samples(_example(features, keys, len(values)) if like is None else like)
        )
        bound = bind(features, {"like": law})
        names = bound.names(width := bound.rows(take(law.support, slice(1))).shape[1])
        if len(values) != width:
            raise InputError(
                f"coef has {len(values)} entries, but there are {width} features: check it, or give like=."
            )
        if keys is not None and like is not None:
            symbols = np.asarray(bound.alphabet.symbols).tolist() if isinstance(bound, Indicators) else names
            if set(map(str, keys)) != set(order := list(map(str, symbols))):
                raise InputError(
                    f"coef names {keys}, but the features are {symbols}: use those, or a list in that order."
                )
            values = values[[list(map(str, keys)).index(name) for name in order]]
        return Hyperplane(bound, values, np.zeros(width), -level.item(), np.array(labels))

    @cached_property
    def _stated(self) -> tuple[Array, float]:
        coef, intercept = self.features.restate(self.normal, -float(self.normal @ self.centre) - self.level)
        coef = coef + 0.0
        coef.flags.writeable = False
        return coef, intercept + 0.0

    @property
    def coef(self) -> Array:
        """One coefficient for each feature, in the user's units."""
        return self._stated[0]

    @property
    def intercept(self) -> float:
        return self._stated[1]

    @property
    def threshold(self) -> float:
        return 0.0 - self.intercept

    @property
    def names(self) -> list[str]:
        """The feature that each coefficient belongs to."""
        return self.features.names(len(self.normal))

    def __call__(self, points: Any) -> Array:
        """h at each point. A value that rounding cannot tell from zero is zero."""
        values, rounding = self._evaluate(points)
        return np.where(abs(values) <= rounding, 0.0, values)

    def predict(self, points: Any) -> Array:
        """The label of each point."""
        return self.labels[(self(points) > 0).astype(int)]

    def decide(self, sample: Any) -> Any:
        """Eq. 3: the label of a whole sample, which is H₁'s if the mean of h over it is positive."""
        if isinstance(sample, Distribution):
            (values, rounding), weights = self._evaluate(sample.support), sample.weights[sample.weights > 0]
        else:
            values, rounding = self._evaluate(sample)
            weights = np.full(len(values), 1 / len(values))
        above = tallied_sums(weights[None], values, rounding)[0] > 0
        return plain(self.labels[int(above)])

    def save(self, path: Location) -> None:
        """Write what deciding needs, for `sv.load`."""
        save(self, path)

    def _affine(self, points: Points) -> tuple[Array, Array]:
        if is_kernel_sum(self.features) and not self.centre.any():
            return self.features.sums(points, self.normal)
        rows = self.features.rows(points, sparse=not self.centre.any())
        rows = rows - self.centre if self.centre.any() else rows
        sizes = abs(rows.copy() if is_sparse(rows) else rows)  # SciPy would sort the caller's rows in place
        return rows @ self.normal, ROUNDING * (sizes @ abs(self.normal))

    def _finite(self, points: Points) -> tuple[Array, Array]:
        values, rounding = self._affine(points)
        return values - self.level, rounding + ROUNDING * abs(self.level)

    def _evaluate(self, points: Any) -> tuple[Array, Array]:
        """h and its rounding."""
        stays_sparse = self.features.takes_sparse and not self.centre.any() and self.null is None
        if is_sparse(points) and points.ndim == 2 and not stays_sparse:
            from ..model.sparse import dense_parts

            values, rounding = np.hstack(list(map(self._evaluate, dense_parts(points))))
            return values, rounding
        points = self.features.layout.read(points, "points", sparse=True)
        if self.null is None:
            return self._finite(points)
        null = self.null.contains(points)
        values, rounding = np.where(null, -np.inf, np.inf), np.zeros(len(points))
        if (both := null if self.alternative is None else null & self.alternative.contains(points)).any():
            values[both], rounding[both] = self._finite(take(points, both))
        return values, rounding

    def __repr__(self) -> str:
        coef = np.array2string(self.coef, precision=6, threshold=8, separator=", ", max_line_width=200)
        return f"{type(self).__name__}(coef={coef}, intercept={self.intercept:.6g})"


@dataclass(frozen=True, eq=False, repr=False)
class PathHyperplane(Hyperplane):
    """A function of pairs (previous, next), from a program on chains."""

    factors: tuple[float, float] = (1.0, 1.0)  # on the bounds for false alarms and for misses, at a finite n
    lead: float = 0.0  # the most that a path's two ends can add to its sum of h, as far as H₀'s bound goes
    moves: Any = None  # the pairs that H₀ allows

    def decide(self, sample: Any) -> Any:
        """The label of a path, of its `transitions`, or of some rows (previous, next)."""
        if not isinstance(sample, Distribution):
            sample = as_points(list(sample) if isinstance(sample, str) else sample, "sample")
            sample = steps_of(read_path(sample, "sample")) if sample.size == len(sample) else sample
        return super().decide(sample)


def _example(features: Any, keys: list[Any] | None, width: int) -> Any:
    """Points of the kind that the coefficients imply."""
    if isinstance(features, indicators):
        return keys or np.arange(width)
    if not isinstance(features, linear):
        return np.arange(len(features)) if hasattr(features, "shape") else np.array([0.5, 1.0])
    if keys is None:
        return np.zeros((1, width))
    import pandas as pd

    return pd.DataFrame(np.zeros((1, width)), columns=keys)


@dataclass(frozen=True, eq=False, repr=False)
class LogHyperplane(Hyperplane):
    """h(z) = power · log ℓ(z) + intercept, where ℓ(z) = offset + coef · ψ(z): a hyperplane among distributions.

    The log is −∞ where ℓ is not positive.
    """

    cutoff: float = 0.0  # the threshold on the mean of power · log ℓ
    power: float = 1.0  # it is −1, with ℓ₁ for ℓ, if the null is a single law

    @property
    def offset(self) -> float:
        return 1 + self._stated[1]

    @property
    def intercept(self) -> float:
        return 0.0 - self.cutoff

    def _finite(self, points: Points) -> tuple[Array, Array]:
        excess, error = super()._finite(points)  # ℓ − 1
        with np.errstate(all="ignore"):
            rounding = np.where(excess > -1, np.minimum(error / (1 + excess), 1e-9), 0.0)
            return self.power * np.log1p(np.maximum(excess, -1.0)) - self.cutoff, rounding + ROUNDING * abs(self.cutoff)
