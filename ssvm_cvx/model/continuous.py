"""Features that stand in for `indicators()` on the real line, or that leave some of the user's out."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.floats import Array
from ..numerics.quadrature import FLOOR
from .densities import Density, Grid
from .distributions import Distribution
from .features import bind, indicators
from .interval import Interval
from .maps import FeatureMap, Linear, columns
from .points import Alphabet, Layout, Points
from .polynomial import Polynomial, degree_of

DEPTH, GREAT_DEPTH = 45.0, 150.0  # nodes reach masses of e^−depth
SAME_MOMENT = 1e-8  # relative: a moment that changes more between those depths rests on the far tail
LISTED = 1_000  # at least so many points of a lattice, on either side of its median


def numbers(law: Distribution, name: str = "the law beside a density") -> Array:
    """The points of a law of one variable that have mass."""
    return columns(Layout(None, None).conform(law.support, name), name)[:, 0]


def on_nodes(density: Density, features: Any, level: int = 1) -> Distribution:
    """The density's quadrature, with panels that suit a function of the points."""
    return Distribution(*Grid([density], DEPTH, features).nodes(level)[0][:2], on_alphabet=density.is_discrete)


def bound_on_nodes(density: Density, features: Any, *, span_only: bool) -> tuple[Distribution, Any]:
    if isinstance(features, indicators):
        if not density.is_discrete:
            raise InputError(
                f"null is {density!r}, under which no value recurs, so indicators() would reject every sample: "
                "use features such as polynomial(2)."
            )
        return on_nodes(density, None), features
    bound = bind(features, {"null": Distribution(*density.bulk[:2], on_alphabet=False)}, span_only=span_only)
    return on_nodes(density, bound.unchecked), bound


def class_of(density: Density, features: Any) -> tuple[Array, Any]:
    """A density's moments, and its support as a class takes it. A lattice is listed, and thinned far out."""
    bound = bind(features, {"pi0": Distribution(*density.bulk[:2], on_alphabet=False)})
    degree = degree_of(bound)
    if not (density.is_discrete or isinstance(bound, Linear | Polynomial)):
        raise InputError(
            f"pi0 is {density!r}, and a class on a continuous support takes only features.linear() and polynomial(): "
            "use one of those, or sv.pmf(law) for a class on the points of a quadrature."
        )
    if degree > 1 and abs(density.median) > density.unit * 1e8 ** (1 / degree):
        raise InputError(f"pi0 is {density!r}, whose raw moments lose its width to rounding: subtract its location.")
    near, far = (Grid([density], depth, bound.unchecked).nodes(1)[0] for depth in (DEPTH, GREAT_DEPTH))
    with np.errstate(all="ignore"):
        sizes, rows = near.weights @ abs(bound.unchecked(near.points)), bound.unchecked(far.points)
        if not (abs(far.weights @ abs(rows) - sizes) <= SAME_MOMENT * sizes).all() or far.defect > SAME_MOMENT:
            raise InputError(
                f"a tail of pi0, {density!r}, is so heavy that a feature has no mean, or nearly none: use features "
                "that grow less."
            )
    moments = np.where(abs(far.weights @ rows) > 1e-14 * sizes, far.weights @ rows, 0.0)
    if not density.is_discrete:
        return moments, Interval(density.low, density.high)
    steps = np.append(np.arange(LISTED), 4.0 ** np.arange(1 + 22 // degree))  # a mass there costs 1e-13
    points = np.union1d(density.lattice(-FLOOR), density.median + np.outer([-1, 1], steps))
    return moments, points[density.contains(points)]


class LikelihoodRatio(FeatureMap):
    """Between two laws, the best of all functions is a multiple of log(p₁/p₀), and extreme where only one has mass."""

    description = "the log-likelihood ratio"

    def __init__(self, layout: Layout, laws: Sequence[Density | Distribution], *, signs: bool) -> None:
        super().__init__(layout)
        self.laws, self.signs = laws, signs
        self.width = 1 if signs or len(set(map(_support_of, laws))) == 1 else 3

    def evaluate(self, points: Points, name: str) -> Array:
        z = columns(points, name)[:, 0]
        logs = np.array([_log_mass(law, z) for law in self.laws])
        has = np.array(
            [
                law.contains(z) if isinstance(law, Density) else log > -np.inf
                for law, log in zip(self.laws, logs, strict=True)
            ]
        )
        is_atomic = np.array([getattr(law, "is_discrete", True) for law in self.laws])
        has[~is_atomic] &= ~has[is_atomic].any(axis=0)  # an atom outweighs any density
        ratio, only = np.where(has.all(axis=0), logs[1] - logs[0], 0.0), has & ~has[::-1]
        if self.signs:
            return 1.0 * ((ratio > 0) | only[1])[:, None]
        return np.column_stack([np.where(np.isnan(ratio), 0.0, ratio), *only])[:, : self.width]

    def names(self, width: int) -> list[str]:
        return ["p1 > p0"] if self.signs else ["log(p1/p0)", "only H0 allows z", "only H1 allows z"][:width]


def _support_of(law: Density | Distribution) -> object:
    """Equal only for laws that have the same support."""
    if not isinstance(law, Density):
        return id(law)
    return law.low, law.high, law.median % 1 if law.is_discrete else None


def _log_mass(law: Density | Distribution, z: Array) -> Array:
    if isinstance(law, Density):
        return law.log(z)
    alphabet = Alphabet(numbers(law))
    return np.log(np.append(np.bincount(alphabet.codes, law.weights[law.weights > 0]), 0.0))[alphabet.locate(z)]


class Scores(FeatureMap):
    """Neyman's smooth test, with normal scores for its first two terms so that it sees the tails."""

    description = "smooth functions of the null's quantile"

    def __init__(self, null: Density) -> None:
        super().__init__(Layout.of(np.zeros(1)))
        self.null = null

    def evaluate(self, points: Points, name: str) -> Array:
        from scipy.special import ndtri

        z, law = columns(points, name)[:, 0], self.null.law
        half = law.pmf(z) / 2 if self.null.is_discrete else 0.0
        below, above = law.cdf(z) - half, law.sf(z) + half
        score, u = np.where(below < above, 1, -1) * ndtri(np.minimum(below, above).clip(1e-12, 0.5)), below - above
        return np.column_stack([score, score**2, u**3, u**4])

    def names(self, width: int) -> list[str]:
        return ["normal score", "normal score^2", "centred rank^3", "centred rank^4"]


class Columns(FeatureMap):
    """Some of another map's features. With none, it is the function 0."""

    def __init__(self, whole: FeatureMap, kept: Array) -> None:
        super().__init__(whole.layout)
        self.whole, self.kept, self.description = whole, kept, whole.description

    def evaluate(self, points: Points, name: str) -> Array:
        return self.whole.evaluate(points, name)[:, self.kept] if self.kept.any() else np.zeros((len(points), 1))

    def padded(self, values: Array) -> Array:
        found = np.zeros(len(self.kept))
        found[self.kept] = values[: self.kept.sum()]
        return found


class Curve(FeatureMap):
    """One function, from its values at some knots and at some atoms. It never overshoots the knots, nor goes on."""

    description = "the best function"

    def __init__(self, layout: Layout, knots: Array, atoms: Array) -> None:
        """Each has a row of points in order, and a row of values."""
        super().__init__(layout)
        self.knots, self.atoms = knots, atoms

    def evaluate(self, points: Points, name: str) -> Array:
        from scipy.interpolate import pchip_interpolate

        z, (x, y) = columns(points, name)[:, 0], self.knots
        values = pchip_interpolate(x, y, z.clip(x[0], x[-1])) if len(x) > 1 else np.full(len(z), y[0])
        if self.atoms.size:
            at = Alphabet(self.atoms[0]).locate(z)
            values = np.where(at >= 0, self.atoms[1, at], values)
        return values[:, None]

    def names(self, width: int) -> list[str]:
        return ["f*"]


class Cells(Alphabet):
    """The intervals that some edges cut the line into. Each includes its upper end, and is named by a point of it."""

    def __init__(self, edges: Array, atoms: Any = ()) -> None:
        middles = np.append(edges[0], np.maximum(edges[:-1] / 2 + edges[1:] / 2, np.nextafter(edges[:-1], np.inf)))
        beyond = np.append(np.compress(np.greater(atoms, edges[-1]), atoms), edges[-1] + (np.ptp(edges[-2:]) or 1.0))
        symbols = np.append(np.where(np.isin(edges, atoms), edges, middles), beyond[0])
        super().__init__(symbols)
        self.symbols, self.first = symbols, np.arange(len(symbols))  # an Alphabet would merge neighbouring doubles
        self.edges, self.wanted = edges, np.ones(len(edges) + 1, bool)

    def locate(self, points: Points) -> Array:
        at = np.searchsorted(self.edges, columns(points, "points")[:, 0])
        return np.where(self.wanted[at], at, -1)

    def only(self, wanted: Any) -> Cells:
        other = copy(self)
        other.wanted = wanted
        return other
