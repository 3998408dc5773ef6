"""The outcome of a universal test, and what lies behind it. Explanations are worked out when first asked for."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from ..errors import InputError
from ..hypotheses.moment_class import MomentClass
from ..model.checks import is_pandas, whole_number
from ..model.distributions import Distribution
from ..model.points import Layout, Points, show
from ..numerics.floats import Array
from ..results.drawing import draw
from ..results.solution import Solution
from .betting import Betting
from .calibration import MonteCarlo
from .evidence import Findings
from .order import Order
from .pool import Pool
from .shifts import shifts
from .statistic import ClassStatistic, LawStatistic

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

KEPT_SHIFTS, KEPT_ROWS = 100, 10  # in a pickle


class NotKeptError(InputError, AttributeError):
    """Asked of a result that was pickled without its samples."""


class Outcome(NamedTuple):
    """One way to a p-value."""

    pvalue: float
    calibration: str
    resamples: int = 0
    order: Order | None = None  # the dependence that it allows for
    findings: Findings | None = None  # of the default test against a reference


class Verdicts(NamedTuple):
    """One entry for each column."""

    pvalues: Array
    changed: Array
    what: list[str]


@dataclass(frozen=True, eq=False)
class NullDistribution:
    """Draws of a test's statistic with no change, and the observed value. Any limit is `scale` times χ²."""

    draws: Array
    observed: float
    degrees_of_freedom: float
    scale: float
    source: str
    name: str = "2nU"  # of the statistic

    def plot(self, ax: Axes | None = None) -> Axes:
        return draw("plot_null_distribution", self, ax)


class Tester(Protocol):
    """What a result, and each kind of null, asks of the `UniversalTest` that is built from them."""

    null: Distribution | MomentClass
    statistic: LawStatistic | ClassStatistic
    alpha: float
    eta: float | None
    ridge: float
    calibration: str
    resamples: int
    independent: bool | None

    def __init__(
        self,
        null: Distribution | MomentClass,
        features: None,
        alpha: float,
        random_state: int,
        *,
        independent: bool | None,
    ) -> None: ...
    def test(self, sample: Distribution) -> UniversalResult: ...
    def value(self, sample: Distribution) -> float: ...
    def pool(self, sample: Distribution) -> Pool: ...
    def pooled_features(self, sample: Distribution) -> object: ...
    def statistic_for(self, sample: Distribution) -> LawStatistic | ClassStatistic: ...
    def impossible(self, points: Points) -> Array: ...
    def verdicts(self, result: UniversalResult) -> Verdicts: ...
    def draws_behind(self, sample: Distribution, outcome: Outcome) -> NullDistribution: ...
    @property
    def lists_rows(self) -> bool: ...
    @property
    def betting(self) -> Betting: ...
    @property
    def monte_carlo(self) -> MonteCarlo | None: ...
    @property
    def _seed(self) -> int: ...


@dataclass(frozen=True, eq=False, repr=False)
class UniversalResult:
    statistic: float  # U
    pvalue: float
    reject: bool
    calibration: str  # how the p-value was found
    alpha: float
    forbidden: tuple[Any, ...]  # the observed symbols that the null rules out
    resamples: int  # the simulations or permutations behind the p-value
    test: Tester
    sample: Distribution
    outcome: Outcome = Outcome(1.0, "")
    # Both are set where the order of the rows decides the verdict.
    pvalue_if_independent: float | None = None
    pvalue_if_dependent: float | None = None

    @cached_property
    def n(self) -> int:
        return self.sample.n or 0

    @property
    def approximate(self) -> bool:
        """Whether the p-value rests on a limit, and so may be too small at this n."""
        return "approximate" in self.calibration

    @cached_property
    def degrees_of_freedom(self) -> float:
        """Of the χ² limit: the rank of the features' covariance. A ridge lowers it."""
        return self.test.statistic_for(self.sample).limit(self.sample).degrees_of_freedom

    @cached_property
    def solution(self) -> Solution | None:
        """The certified program behind U. None if a forbidden symbol has no features."""
        try:
            return self.test.statistic_for(self.sample).program(self.sample).solve()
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
        if self.solution is not None and (plane := self.solution.hyperplane) is not None:
            found = plane(points) if self.sample.complete else plane._finite(points)[0]
            found = found + (self.statistic if math.isfinite(self.statistic) else 0.0)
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
        statistic = self.test.statistic_for(self.sample)
        return shifts(statistic, self.sample, None if self.solution is None else self.solution.quantity.features)

    @cached_property
    def columns(self) -> pd.DataFrame:
        """For each column: `pvalue`, adjusted for all of them; whether it `changed`; and `what` did.

        The chance that any unchanged column is marked is at most alpha. None is marked unless the test rejects.
        """
        import pandas as pd

        pvalues, changed, what = self.test.verdicts(self)
        layout = Layout.of(self.sample.points)
        index = pd.Index(layout.columns or layout.names, name="column", tupleize_cols=False)
        return pd.DataFrame({"pvalue": pvalues, "changed": changed, "what": what}, index=index)

    @cached_property
    def _highest(self) -> tuple[str, list[str]]:
        """The symbols, or the labels of the rows, in the order of their scores."""
        top = self.top_rows(len(self.sample))
        if not self.sample.on_alphabet:
            return "Rows", list(map(str, top.index))
        return "Symbols", [show(self.sample.points, at) for at in np.argsort(-self.scores, kind="stable")[: len(top)]]

    def summary(self, count: int = 5) -> str:
        """The decision and, after an alarm, the columns that changed and the rows that score highest."""
        lines, count = [repr(self)], whole_number(count, "count")
        if math.isinf(self.statistic) and not self.forbidden:
            lines.append("U is infinite: no reweighting of the null matches the sample. That can happen by chance.")
        if not self.reject:
            return "\n".join(lines)
        changed = self.columns[self.columns["changed"]].sort_values("pvalue", kind="stable")
        if len(changed):
            lines.append("Columns that changed:")
            lines += [f"  {str(name)[:60]}: {what} (p = {p:.2g})" for name, p, _, what in changed[:count].itertuples()]
            lines += [f"  and {len(changed) - count:,} more, in result.columns"] * (len(changed) > count)
        else:
            lines.append("No single column stands out: the change is joint, or spread thinly over several.")
        kind, labels = self._highest
        return "\n".join([*lines, f"{kind} that score highest: {', '.join(labels[:count])}"])

    @cached_property
    def null_distribution(self) -> NullDistribution:
        return self.test.draws_behind(self.sample, self.outcome)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The sample against the null distribution, and any χ² limit."""
        return self.null_distribution.plot(ax)

    @cached_property
    def _is_threshold(self) -> bool:
        return self.test.eta is not None

    def __getstate__(self) -> dict[str, Any]:
        """The findings, and no rows of either sample."""
        if "sample" not in vars(self):
            return vars(self)
        names = ["statistic", "pvalue", "reject", "calibration", "alpha", "resamples", "n", "degrees_of_freedom"]
        names += ["pvalue_if_independent", "pvalue_if_dependent", "forbidden", "columns", "_is_threshold"]
        if self.outcome.findings is not None or "null_distribution" in vars(self):
            names.append("null_distribution")
        state = {name: getattr(self, name) for name in names}
        if self.sample.on_alphabet or not self.test.lists_rows:
            state["shifts"] = self.shifts[:KEPT_SHIFTS].copy()
        if self.reject:
            state["_highest"] = self._highest[0], self._highest[1][:KEPT_ROWS]
        return state

    def __getattr__(self, name: str) -> Any:
        if name in ("test", "sample"):
            raise NotKeptError(
                "a result that was pickled keeps only its findings, and this needs the samples: "
                "take it from the result before pickling, or run the test again."
            )
        return object.__getattribute__(self, name)

    def __copy__(self) -> UniversalResult:
        return self

    def __deepcopy__(self, memo: object) -> UniversalResult:
        return self

    def __repr__(self) -> str:
        verdict = "Reject the null" if self.reject else "Do not reject the null"
        level = f" at alpha = {self.alpha:g}" if not self._is_threshold else ""
        text = f"{verdict}{level}: U = {self.statistic:.6g}, n = {self.n:,}, p = {self.pvalue:.3g} [{self.calibration}]"
        if self.pvalue_if_independent is not None:
            text += (
                f"\nThe order of the rows decides the verdict: p = {self.pvalue_if_independent:.3g} if they are "
                f"independent, and p = {self.pvalue_if_dependent:.3g} if they are not. Pass independent=True if they "
                "were only sorted or stacked, or independent=False if they are a series."
            )
        if self.forbidden:
            more = f", and {len(self.forbidden) - 5:,} more" if len(self.forbidden) > 5 else ""
            text += f"\nThe null forbids the observed symbol{'s' * (len(self.forbidden) > 1)} "
            text += f"{', '.join(map(repr, self.forbidden[:5]))}{more}."
        return text
