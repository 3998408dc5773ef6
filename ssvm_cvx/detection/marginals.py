"""What an exact null or a moment class says about one of its columns."""

import math

import numpy as np

from ..errors import InputError
from ..hypotheses.moment_class import MomentClass
from ..model.checks import is_pandas
from ..model.columns import is_numeric
from ..model.distributions import Distribution
from ..model.features import linear, polynomial
from ..model.points import Alphabet, Points
from ..model.polynomial import Polynomial


def one_column(points: Points, column: int) -> Points:
    return points.iloc[:, [column]] if is_pandas(points, "DataFrame") else points[:, [column]]


def marginal(null: Distribution | MomentClass, sample: Distribution, column: int) -> Distribution | MomentClass | None:
    """None for a class whose moments cannot be traced to single columns."""
    if isinstance(null, Distribution):
        alphabet = Alphabet(one_column(null.points, column))
        return Distribution(alphabet.symbols, np.bincount(alphabet.codes, null.weights), complete=null.complete)
    if not isinstance(null.features, linear | polynomial) or not is_numeric(sample.points):
        return None
    limits = null.stated_limits((null.members or null.on(sample.support, "sample", whole=sample)).limits)
    degree = getattr(null.features, "degree", 1)
    terms = Polynomial(limits.features.layout, degree).terms
    lower, upper = np.full(degree, -math.inf), np.full(degree, math.inf)
    for at, sign, value, loose in zip(
        limits.column, limits.sign, limits.centre + limits.shift, limits.one_sided, strict=True
    ):
        if set(terms[at]) == {column}:
            for bound in (lower, upper) if not loose else (upper,) if sign > 0 else (lower,):
                bound[len(terms[at]) - 1] = value
    support = "observed" if null.members is None else one_column(null.members.points, column)
    try:
        return MomentClass(polynomial(degree), lower=lower, upper=upper, support=support)
    except InputError:  # the column has no bounds, or rounding has put one just outside the support
        return None
