"""The kinds for laws and sets of laws. Each is built by its public constructor, which checks it."""

from functools import partial
from typing import Any, cast

import numpy as np

from .. import sets
from ..errors import InputError
from ..hypotheses.law_set import Intersection, LawSet, Space, parts_of
from ..hypotheses.moment_class import MomentClass
from ..hypotheses.regions import Region
from ..hypotheses.where import Where
from ..model.densities import Density
from ..model.distributions import Distribution, StoredSamples, as_alphabet, samples
from ..model.features import linear, polynomial
from ..model.interval import Interval
from ..model.kernel import NamedKernel
from ..model.maps import FeatureMap
from ..model.members import Members
from ..model.points import Points, as_points, take
from ..model.polynomial import Polynomial
from ..numerics.cloud import uniform
from ..numerics.floats import Array, is_pmf
from .codec import SOLVE, Fields, Loading, Number, Saving, all_of, attributes, made, numbers, register, require
from .features import width_of
from .tables import Rows, Table, checked
from .terms import of_width

MAX_INTERVAL_DEGREE = 64
MAX_STORED = 100_000_000
MISSING_MASS = 1e-6


def _law_fields(law: Distribution, saving: Saving) -> Fields:
    fields = {"points": law.points, "weights": None if law.is_uniform else law.weights}
    if isinstance(law, StoredSamples):
        if law.source.array.size > MAX_STORED:
            raise InputError(f"its samples have more than {MAX_STORED:,} cells: save solution.hyperplane instead.")
        fields["points"] = np.asarray(law.source.array)
    return fields | attributes("n", "on_alphabet", "groups", "complete")(law, saving) | {"in_blocks": _is_stored(law)}


def as_masses(weights: Array, size: int) -> Array:
    masses = numbers(weights, size)
    require(masses.min() >= 0 and abs(masses.sum() - 1) < MISSING_MASS, "a law's weights are a pmf")
    return masses if is_pmf(masses, size) else masses / masses.sum()  # the fast bracket counts on their total


def _is_stored(law: Any) -> bool:
    return isinstance(law, StoredSamples) and law.tilted is None


def _law(
    _loading: Loading,
    points: Rows,
    weights: np.ndarray | None,
    n: int | None,
    on_alphabet: bool,
    groups: np.ndarray | None,
    complete: bool,
    in_blocks: bool,
) -> Distribution:
    _loading.spend(points.size)
    if in_blocks:  # its certificate has tilts in place of weights
        require(weights is None, "samples that are read in blocks have equal weights")
        return samples(points.view(np.memmap))
    points = as_points(points, "a law in it", copy=False, missing=True, sparse=True)
    masses = uniform(len(points)) if weights is None else as_masses(weights, len(points))
    require(n is None or n > 0, "a sample has observations")
    if groups is not None:
        require(groups.dtype.kind == "i" and 0 <= numbers(groups, len(points)).min(), "groups are numbered")
        require(groups.max() < len(points), "groups are numbered from 0")
    return Distribution(points, masses, n, on_alphabet, groups, complete)


def _interval(_: Loading, a: Number, b: Number) -> Interval:
    return Interval(a, b)


def _members(given: MomentClass, method: Any) -> Members:
    """An "observed" class has no features until it meets the problem's points."""
    if given.members is not None:
        return given.members
    if hasattr(method, "space"):
        return given.on(method.space.alphabet.symbols, "the points")
    return getattr(method, "plain", method).members


def note_tables(saving: Saving, features: FeatureMap | None, hypotheses: Any) -> None:
    """Tell the writer where the problem evaluates each feature map, before any of them is written."""
    if features is not None:
        is_own = not isinstance(getattr(features, "function", None), NamedKernel)
        laws = [law for law in saving.method.laws if is_own or not _is_stored(law)]
        saving.tables[id(features)] = [np.asarray(law.points) if _is_stored(law) else law.points for law in laws]
    for given in (part for each in hypotheses for part in parts_of(each) if isinstance(part, MomentClass)):
        members = saving.members[id(given)] = _members(given, saving.method)
        tables = saving.tables.setdefault(id(members.limits.features), [])
        tables += [members.points, *(law.support for law in given.laws)]


def _class_fields(given: MomentClass, saving: Saving) -> Fields:
    members = saving.members[id(given)]
    features = members.limits.features
    if given.law is not None:
        return {"features": features, "of": given.law}
    lower, upper = given.bounds(features.stated, members.limits.width)
    stated = {"moments": lower} if given.moments is not None else {"lower": lower, "upper": upper}
    grid = {"grid": members.points} if members.interval else {}
    return {"features": features, "support": given.support} | stated | grid


def _class(
    _loading: Loading,
    features: FeatureMap,
    of: Distribution | None = None,
    support: Table | Interval | str | None = None,
    moments: np.ndarray | None = None,
    lower: np.ndarray | None = None,
    upper: np.ndarray | None = None,
    grid: np.ndarray | None = None,
) -> MomentClass:
    width, rows = width_of(features), sum(len(x) for x in (of, support, grid) if isinstance(x, Distribution | Table))
    _loading.spend(SOLVE + width * (rows if lower is None else rows + width))
    if of is not None:
        require(all(part is None for part in (support, moments, lower, upper)), "a class is stated in one way")
        return MomentClass.of(of, features)
    require(not isinstance(support, Interval) or width <= MAX_INTERVAL_DEGREE, "an interval has at most 64 moments")
    found = MomentClass(features, moments, support=support, lower=lower, upper=upper)
    if found.members is not None and isinstance(support, Interval):
        found.features = polynomial(features.degree) if isinstance(features, Polynomial) else linear()
        if not np.array_equal(grid := numbers(grid, None), found.members.points):  # the dual's weights are on this
            require(len(grid) and support.contains(grid).all(), "a grid lies in its interval")
            face, found.members = found.members.cone.face, Members(found.members.limits, grid, support)
            found.members.cone.face = face
    return found


def _ball(type_: Any, _: Loading, law: Distribution | Density, radius: Number, support: Table | None) -> sets.Ball:
    return type_(law, radius, support=support)


def _wasserstein_fields(ball: sets.wasserstein, saving: Saving) -> Fields:
    cost, ends = ball.cost, ball.ends
    if callable(cost):
        space = saving.method.space
        region: Any = next(ball.regions(space))
        cost = getattr(region, "cost", None)  # a ball of radius 0 has none
        listed = () if cost is None else (region.labels[region.q > 0], region.labels)
        ends = [take(space.alphabet.symbols, labels) for labels in listed]
    costs = {} if cost is None else {"cost": cost, "sources": ends[0], "targets": ends[1]}
    return attributes("law", "radius", "support")(ball, saving) | costs


def _wasserstein(
    _loading: Loading,
    law: Distribution | Density,
    radius: Number,
    support: Table | None,
    cost: np.ndarray | None = None,
    sources: Table | None = None,
    targets: Table | None = None,
) -> sets.wasserstein:
    ball = sets.wasserstein(cast(Distribution, law), radius, support=support)
    if cost is not None:
        ball.ends = [as_alphabet(checked(_loading, ends), "cost's labels") for ends in (sources, targets)]
        ball.cost = numbers(cost, *map(len, ball.ends), finite=False)
    return ball


class OwnBall(sets.Ball):
    """The user's own kind of ball, as its constraints on the points that it had."""

    terms: Any
    points: Points

    def region(self, labels: Array, q: Array, space: Space) -> Region:
        if not np.array_equal(space.locate(self.points), labels):
            raise InputError("a saved ball of your own kind has constraints only for the points that it was saved on.")
        return Where(labels, self.terms)


def _own_ball_fields(ball: sets.Ball, saving: Saving) -> Fields:
    regions = list(ball.regions(space := saving.method.space))
    if len(regions) != 1 or (ball.radius and type(regions[0]) is not Where):
        raise InputError(f"{type(ball).__name__} is a ball that format 1 cannot write: use pickle for this one.")
    stated = {
        "points": take(space.alphabet.symbols, regions[0].labels),
        "terms": list(getattr(regions[0], "terms", ())),
    }
    return attributes("law", "radius", "support", "keeps_support")(ball, saving) | stated


def _own_ball(
    _loading: Loading,
    law: Distribution,
    radius: Number,
    support: Table | None,
    keeps_support: bool,
    points: Table,
    terms: list,
) -> OwnBall:
    ball = OwnBall(law, radius, support=support)
    vars(ball).update(keeps_support=keeps_support, points=checked(_loading, points), terms=_constraints(terms, points))
    return ball


def _constraints(terms: list, points: Points) -> Any:
    found = of_width(terms, len(points))
    require(all(term.is_constraint for term in found), "a set is made of constraints")
    return found


def _band(_: Loading, points: Table, lower: np.ndarray, upper: np.ndarray) -> sets.band:
    return sets.band(lower, upper, points)


def _hull(_: Loading, laws: list) -> sets.hull:
    return sets.hull(laws)


def _where(_loading: Loading, support: Table, terms: list) -> sets.where:
    support = as_alphabet(checked(_loading, support), "support")
    return made(sets.where, support=support, terms=_constraints(terms, support))


def _intersection(_: Loading, parts: list) -> Intersection:
    """The problem will find out whether it is empty."""
    require(parts and not any(isinstance(part, Intersection) for part in parts), "an intersection lists its parts")
    return made(Intersection, parts=all_of(LawSet, parts), is_anchored=any(part.is_anchored for part in parts))


register("law", _law_fields, _law, Distribution, StoredSamples)
register("interval", lambda given, _: dict(zip("ab", given.ends, strict=True)), _interval, Interval)
register("moment class", _class_fields, _class, MomentClass)
for _type in (sets.contamination, sets.total_variation, sets.relative_entropy):
    register(_type.__name__, attributes("law", "radius", "support"), partial(_ball, _type), _type)
register("wasserstein", _wasserstein_fields, _wasserstein, sets.wasserstein)
register("own ball", _own_ball_fields, _own_ball, subclasses_of=sets.Ball)
register("band", attributes("points", "lower", "upper"), _band, sets.band)
register("hull", lambda hull, _: {"laws": list(hull.laws)}, _hull, sets.hull)
register("where", lambda given, _: {"support": given.support, "terms": list(given.terms)}, _where, sets.where)
register("intersection", lambda both, _: {"parts": parts_of(both)}, _intersection, Intersection)
