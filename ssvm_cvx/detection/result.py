"""The outcome of a universal test, and what lies behind it. Explanations are worked out when first asked for."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..model.checks import is_pandas, whole_number
from ..model.distributions import Distribution
from ..model.maps import FeatureMap, Indicators
from ..model.points import Alphabet, Layout, Points, join, show, take
from ..numerics.floats import Array
from ..results.solution import Solution
from .default_features import DefaultFeatures
from .statistic import ClassStatistic, LawStatistic

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from .universal import UniversalTest


@dataclass(frozen=True, eq=False)
class NullDistribution:
    """Draws of a test's statistic with no change, and the observed value. Their limit is `scale` times χ²."""

    draws: Array
    observed: float
    degrees_of_freedom: float
    scale: float
    source: str

    def plot(self, ax: Axes | None = None) -> Axes:
        from ..plots import plot_null_distribution

        return plot_null_distribution(self, ax)


@dataclass(frozen=True, eq=False, repr=False)
class UniversalResult:
    statistic: float  # U
    pvalue: float
    reject: bool
    calibration: str  # how the p-value was found
    alpha: float
    forbidden: tuple[Any, ...]  # the observed symbols that the null rules out
    resamples: int  # the simulations or permutations behind the p-value
    test: UniversalTest
    sample: Distribution

    @property
    def n(self) -> int:
        return self.sample.n or 0

    @property
    def approximate(self) -> bool:
        """Whether the p-value rests on a limit, and so may be too small at this n."""
        return "approximate" in self.calibration

    @property
    def degrees_of_freedom(self) -> float:
        """Of the χ² limit: the rank of the features' covariance. A ridge lowers it."""
        return self.test.statistic.limit(self.sample).degrees_of_freedom

    @cached_property
    def solution(self) -> Solution | None:
        """The certified program behind U. None if a forbidden symbol has no features."""
        try:
            return self.test.statistic.program(self.sample).solve()
        except InputError:
            if not self.forbidden:
                raise
            return None

    @property
    def tilted(self) -> Distribution | None:
        """The null, reweighted as little as will match the sample; or a class's worst-case member. None if U = ∞."""
        return self.solution.witnesses[0] if self.solution and self.solution.witnesses else None

    @cached_property
    def scores(self) -> Array:
        """For each point of the sample, how strongly it speaks against the null. Forbidden points score ∞."""
        has_mass, points = self.sample.weights > 0, self.sample.support
        found = np.zeros(len(points))
        if self.solution is not None and self.solution.hyperplane is not None:
            found = self.solution.hyperplane(points) + (self.statistic if math.isfinite(self.statistic) else 0.0)
        scores = np.full(len(has_mass), -np.inf)
        scores[has_mass] = np.where(self.test.impossible(points), np.inf, found)
        return scores

    def top_rows(self, count: int = 10) -> pd.DataFrame:
        """The sample's highest-scoring rows, under their own index or position."""
        import pandas as pd

        points = self.sample.points
        if not is_pandas(points, "DataFrame"):
            points = pd.DataFrame(points, columns=Layout.of(points).names)
        order = np.argsort(-self.scores, kind="stable")
        order = order[self.sample.weights[order] > 0][: whole_number(count, "count")]
        table = points.iloc[order].copy()
        table.insert(0, "score", self.scores[order], allow_duplicates=True)
        return table

    @cached_property
    def shifts(self) -> pd.DataFrame:
        """Each named feature's mean under the null and in the sample, with the largest move first.

        `z` is the move in standard errors. It describes the sample, and is not a test of that feature.
        """
        import pandas as pd

        statistic = self.test.statistic
        if isinstance(statistic, LawStatistic):
            names, before, after, error = _law_shifts(statistic, self.sample, self.solution)
        else:
            names, before, after, error = _class_shifts(statistic, self.sample)
        moved = np.where(abs(after - before) <= 1e-13 * (abs(after) + abs(before)), 0.0, after - before)
        with np.errstate(all="ignore"):
            z = np.where(moved == 0, 0.0, moved / error)
        table = pd.DataFrame({"null": before, "sample": after, "z": z}, index=pd.Index(names, name="feature"))
        return table.iloc[np.argsort(-abs(z), kind="stable")]

    def summary(self, count: int = 5) -> str:
        """The decision, the features that moved most, and the rows that score highest."""
        lines = [repr(self)]
        if math.isinf(self.statistic) and not self.forbidden:
            lines.append("U is infinite: no reweighting of the null matches the sample. That can happen by chance.")
        if len(shifts := self.shifts.head(whole_number(count, "count"))):
            lines.append("Features that moved most:")
            lines += [f"  {name[:60]}: {a:.4g} -> {b:.4g} (z = {z:+.1f})" for name, a, b, z in shifts.itertuples()]
        top = self.top_rows(count)
        if self.sample.on_alphabet:
            at = np.argsort(-self.scores, kind="stable")[: len(top)]
            lines.append(f"Symbols that score highest: {', '.join(show(self.sample.points, row) for row in at)}")
        else:
            lines.append(f"Rows that score highest: {', '.join(map(str, top.index))}")
        return "\n".join(lines)

    @cached_property
    def null_distribution(self) -> NullDistribution:
        return self.test.null_distribution(self.sample)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The sample against the null distribution and its χ² limit."""
        return self.null_distribution.plot(ax)

    def __repr__(self) -> str:
        verdict = "Reject the null" if self.reject else "Do not reject the null"
        level = f" at alpha = {self.alpha:g}" if self.test.eta is None else ""
        text = f"{verdict}{level}: U = {self.statistic:.6g}, n = {self.n:,}, p = {self.pvalue:.3g} [{self.calibration}]"
        if self.forbidden:
            more = f", and {len(self.forbidden) - 5:,} more" if len(self.forbidden) > 5 else ""
            text += f"\nThe null forbids the observed symbol{'s' * (len(self.forbidden) > 1)} "
            text += f"{', '.join(map(repr, self.forbidden[:5]))}{more}."
        return text


Shifts = tuple[list[str], Array, Array, Array]  # names, null means, sample means, standard errors
NO_SHIFTS: Shifts = ([], np.zeros(0), np.zeros(0), np.zeros(0))


def _law_shifts(statistic: LawStatistic, sample: Distribution, solution: Solution | None) -> Shifts:
    if solution is None:
        return NO_SHIFTS
    n, m = sample.n or 1, statistic.law.n
    points, size = join([statistic.points, sample.support]), len(statistic.points)
    weights = np.zeros((2, len(points)))
    weights[0, :size], weights[1, size:] = statistic.weights, sample.weights[sample.weights > 0]
    names, rows = _readable(solution.quantity.features, points)
    spread = weights[0] if m is None else (m * weights[0] + n * weights[1]) / (m + n)
    if isinstance(rows, np.ndarray):
        variance = spread @ (rows - spread @ rows) ** 2
    else:
        variance = np.maximum((spread @ rows) * (1 - spread @ rows), 0.0)
    return names, weights[0] @ rows, weights[1] @ rows, np.sqrt(variance * (1 / n + (1 / m if m else 0.0)))


def _readable(features: FeatureMap, points: Points) -> tuple[list[str], Any]:
    if isinstance(features, DefaultFeatures):
        return features.readable(points)
    if isinstance(features, Indicators):
        features = Indicators(features.layout, Alphabet(points))
    rows = features.stated.rows(points, "sample", sparse=True)
    return features.stated.names(rows.shape[1]), rows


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
