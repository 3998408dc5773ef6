"""Each named feature's mean under the null and in the sample."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ..model.columns import columns_of
from ..model.distributions import Distribution
from ..model.maps import FeatureMap, Indicators
from ..model.points import Alphabet, Points, join, take
from ..numerics.floats import Array
from ..numerics.tolerances import SUMMED
from .default_features import DefaultFeatures, Encoder
from .statistic import ClassStatistic, LawStatistic

if TYPE_CHECKING:
    import pandas as pd

Shifts = tuple[list[str], Array, Array, Array]  # names, null means, sample means, standard errors
NO_SHIFTS: Shifts = ([], np.zeros(0), np.zeros(0), np.zeros(0))


def shifts(statistic: LawStatistic | ClassStatistic, sample: Distribution, features: FeatureMap | None) -> pd.DataFrame:
    import pandas as pd

    if isinstance(statistic, ClassStatistic):
        names, before, after, error = _class_shifts(statistic, sample)
    else:
        names, before, after, error = NO_SHIFTS if features is None else _law_shifts(statistic, sample, features)
    moved = np.where(abs(after - before) <= SUMMED * (abs(after) + abs(before)), 0.0, after - before)
    with np.errstate(all="ignore"):
        z = np.where(moved == 0, 0.0, moved / error)
    table = pd.DataFrame({"null": before, "sample": after, "z": z}, index=pd.Index(names, name="feature"))
    return table.iloc[np.argsort(-abs(z), kind="stable")]


def _law_shifts(statistic: LawStatistic, sample: Distribution, features: FeatureMap) -> Shifts:
    n, m = sample.n or 1, statistic.law.n
    points, size = join([statistic.points, sample.support]), len(statistic.points)
    weights = np.zeros((2, len(points)))
    weights[0, :size], weights[1, size:] = statistic.weights, sample.weights[sample.weights > 0]
    spread = weights[0] if m is None else (m * weights[0] + n * weights[1]) / (m + n)
    if isinstance(features, DefaultFeatures):
        names, rows = _columns_and_spread(points, spread, size, m or size, n)
    else:
        features = Indicators(features.layout, Alphabet(points)) if isinstance(features, Indicators) else features
        rows = features.stated.rows(points, "sample", sparse=isinstance(features, Indicators))
        names = features.stated.names(rows.shape[1])
    if isinstance(rows, np.ndarray):
        deviation = np.array([_deviation(column - spread @ column, spread) for column in rows.T])
    else:
        deviation = np.sqrt(np.maximum((spread @ rows) * (1 - spread @ rows), 0.0))
    return names, weights[0] @ rows, weights[1] @ rows, deviation * math.sqrt(1 / n + (1 / m if m else 0.0))


def _deviation(centred: Array, weights: Array) -> float:
    unit = abs(centred).max() or 1.0  # or the squares could overflow
    return float(unit * np.sqrt(weights @ (centred / unit) ** 2))


def _columns_and_spread(points: Points, weights: Array, size: int, m: int, n: int) -> tuple[list[str], Array]:
    """Fitted to the pooled points. Words chosen on the reference alone would always leave it fewer "other" values."""
    encoder, columns = Encoder(points, weights), columns_of(points)
    for index, alphabet in encoder.categories.items():
        codes = alphabet.locate(columns[index].values) + 1
        known = np.bincount(codes[:size], minlength=len(alphabet) + 1)[1:] > 0
        # A word is named if chance would hardly have kept it out of the reference.
        common = np.bincount(codes, weights)[1:] * (m + n) * math.log1p(m / n) >= 7
        if not known.all() and (named := known & common if (known & common).any() else common).any():
            encoder.categories[index] = Alphabet(alphabet.symbols[named])
    table = encoder.rows(points)
    spread = DefaultFeatures(Distribution(points, weights), np.random.default_rng(0), encoder).spread(table)
    return [*encoder.names(0), "spread (rank of the distance from the centre)"], np.column_stack([table, spread])


def _class_shifts(statistic: ClassStatistic, sample: Distribution) -> Shifts:
    """The null's mean of a bounded moment is the allowed value nearest to the sample's."""
    possible = ~statistic.impossible(sample.support)
    if not possible.any():
        return NO_SHIFTS
    points, weights = take(sample.support, possible), sample.weights[sample.weights > 0][possible]
    members = statistic.members or statistic.moment_class.on(points, "sample", whole=sample)
    limits = statistic.moment_class.stated_limits(members.limits)
    rows, weights = limits.features.rows(points, "sample"), weights / weights.sum()
    after = weights @ rows
    before, stated = after.copy(), limits.centre + limits.shift
    broken = ~limits.one_sided | (limits.sign * (after[limits.column] - stated) > 0)
    before[limits.column[broken]] = stated[broken]
    return limits.features.names(limits.width), before, after, np.sqrt(weights @ (rows - before) ** 2 / sample.n)
