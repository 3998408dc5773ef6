"""All the laws on a support that have given moments."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.cloud import Cloud, uniform
from ..numerics.floats import Array
from .checks import check_complete, check_dimension, flatten, floats, is_pandas
from .distributions import Distribution, check_distribution
from .features import bind, polynomial
from .interval import Interval, middle_and_spread
from .limits import Limits
from .maps import FeatureMap, Indicators, Linear
from .members import Members
from .pickling import HoldsFunctions
from .points import Alphabet, Points, as_points
from .polynomial import Polynomial, degree_of
from .settling import settled


class MomentClass(HoldsFunctions):
    """All laws π on `support` with π(ψ) = moments, or with lower ≤ π(ψ) ≤ upper.

    `support` is a sequence of points, an `Interval`, or "observed": the points of whichever sample
    is tested, which gives empirical likelihood. A dict or a Series is matched to the features by
    name. A bound of None or ±inf leaves that side open.

    A class with no members on a stated support is refused.
    """

    law: Distribution | None = None  # the law that `of` took the moments from

    def __init__(
        self, features: Any, moments: Any = None, *, support: Any, lower: Any = None, upper: Any = None
    ) -> None:
        if (moments is None) == (lower is None and upper is None):
            raise InputError(
                "MomentClass needs either moments, or lower and upper bounds (equal where a moment is exact)."
            )
        self.features, self.support = features, support
        self._exact = moments is not None
        self._given = (
            [_read(moments, "moments", None)] * 2
            if self._exact
            else [_read(lower, "lower", -math.inf), _read(upper, "upper", math.inf)]
        )
        self.members: Members | None = None
        if isinstance(support, str):
            if support != "observed":
                raise InputError(f"support is {support!r}: give a sequence of points, an Interval, or 'observed'.")
            self.features = features.copy() if hasattr(features, "shape") else features
            return
        if not isinstance(support, Interval):
            self.support = Alphabet(
                as_points(sorted(support) if isinstance(support, set) else support, "support")
            ).symbols
        interval = support if isinstance(support, Interval) else None
        members = self.on(self.support if interval is None else self._grid(interval), "support", interval)
        self.members, separator = settled(members, *self.bounds(members.limits.features, members.limits.width))
        if separator is not None:
            raise InputError(self._why_empty(self.members, separator))

    def _grid(self, interval: Interval) -> Array:
        features = bind(self.features, {"support": _spread_on(np.array([0.0, 1.0]))})
        if not isinstance(features, Linear | Polynomial):
            raise InputError(
                "on an Interval, positivity can be proven only for features.linear() and features.polynomial(): "
                "use one of those, or give a finite support such as np.linspace(a, b, 1001)."
            )
        return interval.grid(*middle_and_spread(*self.bounds(features, degree_of(features)), interval))

    @classmethod
    def of(cls, pi0: Distribution, features: Any) -> MomentClass:
        """The class of Prop. 2.1: every law on π⁰'s points, massless ones too, that has π⁰'s moments."""
        pi0 = check_distribution(pi0, "pi0")
        alphabet = Alphabet(pi0.points)
        bound = bind(features, {"pi0": _spread_on(alphabet.symbols)}, span_only=True)
        rows = bound.rows(pi0.support, "pi0")
        check_dimension(len(rows), rows.shape[1], bound.description)
        mean = Cloud(rows, pi0.weights[pi0.weights > 0]).collapsed()
        assert mean.origin is not None
        width, self = rows.shape[1], object.__new__(cls)
        limits = Limits(
            bound,
            width,
            np.arange(width),
            np.ones(width),
            mean.origin,
            mean.rows[0],
            np.zeros(width, bool),
            np.asarray(mean.blur),
        )
        self.features, self.support, self._exact, self.law = features, alphabet.symbols, True, pi0
        stated = mean.points()[0] if bound.stated is bound else pi0.weights @ bound.stated.rows(pi0.points)
        self._given = [(None, stated)] * 2
        self.members = Members(limits, alphabet.symbols)
        self.members.known_weights = np.bincount(alphabet.codes, pi0.weights)
        return self

    @property
    def moments(self) -> Array | None:
        """The exact moments, or None if the class has bounds."""
        return self._given[0][1].copy() if self._exact else None

    def on(
        self, points: Points, name: str, interval: Interval | None = None, whole: Distribution | None = None
    ) -> Members:
        """The class with these points, which may be those of a law, as its support."""
        # Only for polynomials can stated moments be carried over to a better basis.
        span_only = self._exact and isinstance(self.features, polynomial)
        features = bind(self.features, {name: whole or _spread_on(points)}, span_only=span_only)
        rows = features.rows(points, name)
        check_dimension(len(rows), rows.shape[1], features.description)
        return Members(self._limits(features, rows.shape[1]), points, interval, rows)

    def stated_limits(self, limits: Limits) -> Limits:
        """The same constraints, on the features as the user stated them."""
        return (
            limits if limits.features.stated is limits.features else self._limits(limits.features.stated, limits.width)
        )

    def bounds(self, features: FeatureMap, width: int) -> tuple[Array, Array]:
        """The least and the most that each stated moment may be."""
        names = ("moments", "moments") if self._exact else ("lower", "upper")
        lower, upper = (_in_order(given, features, width, name) for given, name in zip(self._given, names, strict=True))
        return lower, upper

    def _limits(self, features: FeatureMap, width: int) -> Limits:
        lower, upper = self.bounds(features, width)
        if (crossed := (lower > upper) | (lower == math.inf) | (upper == -math.inf)).any():
            at = int(crossed.argmax())
            raise InputError(
                f"lower ({lower[at]:g}) is above upper ({upper[at]:g}) "
                f"for the moment of {features.names(width)[at]}: swap them."
            )
        equal = lower == upper
        tops, bottoms = np.flatnonzero(upper < math.inf), np.flatnonzero((lower > -math.inf) & ~equal)
        if not len(tops) + len(bottoms):
            raise InputError(
                "lower and upper are all infinite, so the class holds every law: bound at least one moment."
            )
        column, centre = np.concatenate([tops, bottoms]), np.concatenate([upper[tops], lower[bottoms]])
        blur = 0 * centre
        if isinstance(features, Polynomial) and features.shift is not None:
            centre, magnitudes = features.translate(centre)
            blur = magnitudes / 128  # half an ulp of each stated moment, in the units of NEGLIGIBLE
        return Limits(
            features,
            width,
            column,
            np.repeat([1.0, -1.0], [len(tops), len(bottoms)]),
            centre,
            0 * centre,
            ~equal[column],
            blur,
        )

    def _why_empty(self, members: Members, face: Array) -> str:
        limits = self.stated_limits(members.limits)
        excess = limits.excess(np.append(members.points, members.far_points) if members.interval else members.points)
        names = limits.features.names(limits.width)
        alone = (excess.min(axis=0) > 0) | ((excess.max(axis=0) < 0) & ~limits.one_sided)
        if alone.any():
            at = int(alone.argmax())
            values = limits.sign[at] * excess[:, at] + limits.centre[at]
            fault = (
                f"moment {limits.column[at]} ({names[limits.column[at]]}) is set at {limits.centre[at]:.12g}, "
                f"but that feature lies in [{values.min():.12g}, {values.max():.12g}]"
            )
        else:
            weight = abs(face) * abs(members.excess).max(axis=0)
            involved = np.flatnonzero(weight > 1e-6 * weight.max())[:8]
            listed = ", ".join(f"{names[limits.column[at]]} = {limits.centre[at]:.12g}" for at in involved)
            fault = f"the moments {listed} cannot hold together"
        return f"the moment class is empty: {fault} on this support. Change the moments, or widen the support."

    def __repr__(self) -> str:
        lower, upper = (np.array2string(values, precision=6, threshold=8) for _, values in self._given)
        where = repr(self.support) if isinstance(self.support, str | Interval) else f"{len(self.support):,} points"
        return f"<MomentClass on {where}: moments {lower if self._exact else f'from {lower} to {upper}'}>"


def _spread_on(points: Points) -> Distribution:
    return Distribution(points, uniform(len(points)))


def _read(values: Any, name: str, open_end: float | None) -> tuple[list[str] | None, Array]:
    """The feature names that the values carry, if any, and the values."""
    labels = None
    if isinstance(values, Mapping):
        labels, values = list(map(str, values)), list(values.values())
    elif is_pandas(values, "Series") and not is_pandas(values.index, "RangeIndex"):
        labels = list(map(str, values.index))
    if open_end is not None and (values is None or isinstance(values, list | tuple)):
        values = open_end if values is None else [open_end if value is None else value for value in values]
    array = floats(values, name)
    array = array.copy() if array.ndim == 0 and open_end is not None else flatten(array, name).copy()
    check_complete(array if open_end is None else np.where(np.isinf(array), 0.0, array), name)
    return labels, array


def _in_order(given: tuple[list[str] | None, Array], features: FeatureMap, width: int, name: str) -> Array:
    labels, values = given
    if labels is not None:
        names = features.names(width)
        if isinstance(features, Indicators) and not set(labels) <= set(names):  # the symbols themselves name these
            names = [str(symbol) for symbol in np.asarray(features.alphabet.symbols).tolist()]
        if set(labels) - set(names) or (name == "moments" and len(labels) != width):
            raise InputError(
                f"{name} names {labels}, but the features are {names}: use those names, or pass a list in that order."
            )
        ordered = np.full(width, -math.inf if name == "lower" else math.inf)
        ordered[[names.index(label) for label in labels]] = values
        return ordered
    if values.ndim and len(values) != width:
        raise InputError(f"{name} has {len(values)} entries, but there are {width} features: give one for each.")
    return np.broadcast_to(values, width)
