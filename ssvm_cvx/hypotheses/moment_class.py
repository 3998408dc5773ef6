"""All the laws on a support that have given moments."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.checks import check_complete, check_dimension, flatten, floats, is_pandas
from ..model.continuous import class_of
from ..model.densities import Density
from ..model.distributions import Distribution, as_law, check_distribution, exact_weights
from ..model.exactly import features_at
from ..model.features import bind, indicators, polynomial
from ..model.interval import Interval, middle_and_spread
from ..model.limits import Limits
from ..model.maps import FeatureMap, Indicators, Linear, columns
from ..model.members import Members
from ..model.pickling import HoldsFunctions
from ..model.points import Alphabet, Layout, Points, take
from ..model.polynomial import Polynomial, degree_of
from ..model.settling import settled
from ..numerics.cloud import Cloud, uniform
from ..numerics.floats import Array
from ..numerics.tolerances import SUMMED
from ..proof.claim import Class, Law
from .band import between
from .law_set import LawSet, Space, listed_support
from .moments import Moments
from .regions import Region

WIDE = 50  # symbols: beyond this, a class of indicators is solved as a band
EMPTY = "the moment class is empty: {} on this support. Change the moments, or widen the support."


class MomentClass(LawSet, HoldsFunctions):
    """All laws π on `support` with π(ψ) = moments, or with lower ≤ π(ψ) ≤ upper.

    `support` is a sequence of points, an `Interval`, or "observed": the points of whichever sample
    is tested, which gives empirical likelihood. A dict or a Series is matched to the features by
    name. A bound of None or ±inf leaves that side open.

    A class with no members on a stated support is refused.
    """

    law: Distribution | None = None  # the law that `of` took the moments from
    band: tuple[Array, Array] | None = None  # the bounds on each symbol's mass, if there are many and those are all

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
        if isinstance(support, Interval):
            members = self.on(self._grid(support), "support", support)
        else:
            alphabet = Alphabet.shared(listed_support(support))
            self.support = alphabet.symbols
            if symbols := _many_symbols(features, alphabet):
                self._as_band(symbols, alphabet)
                return
            members = self.on(self.support, "support")
            members.alphabet = alphabet
        self.members, separator = settled(members, *self.bounds(members.limits.features, members.limits.width))
        if separator is not None:
            raise InputError(self._why_empty(self.members, separator))

    def _as_band(self, features: Indicators, alphabet: Alphabet) -> None:
        """Sums alone tell whether it has members, so its feature rows wait until something needs them."""
        self.members = Members(self._limits(features, len(alphabet)), alphabet.symbols)
        self.members.alphabet, (lower, upper) = alphabet, self.bounds(features, len(alphabet))
        self.band = least, most = np.maximum(lower, 0.0), np.minimum(upper, 1.0)
        if (outside := least > most).any():
            at = int(outside.argmax())
            name, value = features.names(len(lower))[at], lower[at] if lower[at] > 1 else upper[at]
            fault = f"moment {at} ({name}) is set at {value:.12g}, but that feature lies in [0, 1]"
        elif least.sum() > 1 + SUMMED or most.sum() < 1 - SUMMED:
            side, total = ("least", least.sum()) if least.sum() > 1 else ("most", most.sum())
            fault = f"the masses sum to at {side} {total:.15g}, so they cannot hold together"
        else:
            return
        raise InputError(EMPTY.format(fault))

    def only_law(self) -> Distribution | None:
        """The one member of a band whose bounds meet."""
        if self.law is not None and self.law.on_alphabet:
            return self.law
        if self.band is None or not np.array_equal(*self.band):
            return None
        return Distribution(self.support, self.band[0] / self.band[0].sum())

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
        if isinstance(law := as_law(pi0, "pi0"), Density):
            moments, support = class_of(law, features)
            return cls(features, moments, support=support)
        pi0 = check_distribution(law, "pi0")
        alphabet, self = Alphabet.shared(pi0.points), object.__new__(cls)
        masses = np.bincount(alphabet.codes, pi0.weights)
        self.features, self.support, self._exact, self.law = features, alphabet.symbols, True, pi0
        if symbols := _many_symbols(features, alphabet):
            self._given = [(None, masses)] * 2
            self._as_band(symbols, alphabet)
            self.members.known_weights = masses  # type: ignore[union-attr]
            return self
        bound = bind(features, {"pi0": _spread_on(alphabet.symbols)}, span_only=True)
        rows = bound.rows(pi0.support, "pi0")
        check_dimension(len(rows), rows.shape[1], bound.description)
        mean = Cloud(rows, pi0.weights[pi0.weights > 0]).collapsed()
        assert mean.origin is not None
        width = rows.shape[1]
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
        stated = mean.points()[0] if bound.stated is bound else pi0.weights @ bound.stated.rows(pi0.points)
        self._given = [(None, stated)] * 2
        self.members = Members(limits, alphabet.symbols)
        self.members.alphabet, self.members.known_weights = alphabet, masses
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

    @property
    def is_anchored(self) -> bool:  # type: ignore[override]
        return not isinstance(self.support, str | Interval)

    @property
    def laws(self) -> tuple[Distribution, ...]:
        return () if self.law is None else (self.law,)

    def tables(self) -> list[Points]:
        return [self.support] if self.is_anchored else []

    def regions(self, space: Space) -> Iterator[Region]:
        """Beside a ball on finitely many points, an interval keeps those that it contains. "observed" takes all."""
        if self.band is not None:
            yield between(space.locate(self.support), *self.band)
            return
        members, points = self.members, space.alphabet.symbols
        if members is None or members.interval:
            interval = members.interval if members else None
            kept = interval.contains(columns(points, "the points")[:, 0]) if interval else np.ones(len(space), bool)
            if not kept.any():
                raise InputError(f"the set is empty: none of its points lies in {self.support!r}.")
            members = self.on(take(points, kept), "the points")
        labels, features = space.locate(members.points), members.limits.features
        rows = features.rows(members.points, "support", sparse=True) if members.limits.width == len(labels) else None
        if (
            rows is not None
            and (rows != 0).sum() == len(labels)
            and (rows.sum(axis=0) == 1).all()
            and (rows.sum(axis=1) == 1).all()
        ):
            yield between(labels, *(np.asarray(ends)[rows.nonzero()[1]] for ends in self.bounds(features, len(labels))))
        else:
            yield Moments(labels, members, self.for_checker(members))

    def for_checker(self, members: Members, labels: Sequence[Any] | None = None) -> Class:
        features, interval = members.limits.features, members.interval.ends if members.interval else None
        rows = features_at(features, members.points)
        labels = members.points.tolist() if interval else range(len(members)) if labels is None else labels
        if (law := self.law) is not None:
            masses = exact_weights(law.weights[law.weights > 0], law.n)
            return Class(rows, labels, like=Law(features_at(features, law.support), masses))
        return Class(rows, labels, *self.bounds(features.stated, members.limits.width), interval=interval)

    def plainly(self, members: Members) -> Members:
        """On the features as stated, and with no face: a restriction is about those very coefficients."""
        plain = Members(self.stated_limits(members.limits), members.points, members.interval)
        plain.cone.face = None
        return plain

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
        return EMPTY.format(fault)

    def __repr__(self) -> str:
        lower, upper = (np.array2string(values, precision=6, threshold=8) for _, values in self._given)
        where = repr(self.support) if isinstance(self.support, str | Interval) else f"{len(self.support):,} points"
        return f"<MomentClass on {where}: moments {lower if self._exact else f'from {lower} to {upper}'}>"


def _many_symbols(features: Any, alphabet: Alphabet) -> Indicators | None:
    """The features, if they are the indicators of these very symbols, and those are many."""
    if len(alphabet) <= WIDE or not (isinstance(features, indicators) or type(features) is Indicators):
        return None
    if isinstance(features, indicators):
        return Indicators(Layout.of(alphabet.symbols), alphabet)
    places = features.alphabet.locate(features.layout.conform(alphabet.symbols, "support"))
    return features if np.array_equal(places, np.arange(len(features.alphabet))) else None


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
