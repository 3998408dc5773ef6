"""The universal test (eqs. 12 and 16)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.checks import is_number, plain, scalar, whole_number
from ..model.distributions import Distribution, check_distribution
from ..model.features import indicators
from ..model.moment_class import MomentClass
from ..model.pickling import HoldsFunctions
from ..model.points import Alphabet, take
from ..numerics.cloud import uniform
from ..numerics.floats import Array
from ..numerics.progress import progress
from .betting import Betting
from .calibration import MonteCarlo, Permutation, chi_square_tail, hull_misses_centre, tied_with
from .default_features import RIDGE, DefaultFeatures, Encoder
from .result import NullDistribution, UniversalResult
from .statistic import ClassStatistic, LawStatistic, PooledStatistic
from .tallies import as_sample, as_seed, draw, generator, repeats, split, stack

CALIBRATIONS = ("auto", "chi2", "threshold")
MAX_RESAMPLES = 10_000_000


class UniversalTest(HoldsFunctions):
    """Did a sample of independent observations come from the null? It sees only what its features capture.

    The statistic U is `mismatched_divergence(sample, null, features, ridge)`, or `robust_divergence(sample, null)`.

    null: a `pmf`, a reference as `counts` or `samples`, or a `MomentClass`.
    features: by default `indicators()` for symbols (Hoeffding's test), and general-purpose ones for other rows.
    calibration: "auto" is valid at the sample's n: Monte Carlo for a pmf, permutation for a reference, and a
        bound over all members for a class. Only on the "observed" support is it approximate.
        "chi2" is the limit of Prop. 3.2. "threshold" rejects when U > `eta`, and is implied by giving `eta`.
    resamples: the number of simulations or, at most, of permutations.
    """

    def __init__(
        self,
        null: Distribution | MomentClass,
        features: Any = None,
        alpha: float = 0.05,
        random_state: Any = None,
        *,
        ridge: float | None = None,
        calibration: str = "auto",
        eta: float | None = None,
        resamples: int | None = None,
    ) -> None:
        self.null, self.alpha, self._seed = null, probability(alpha, "alpha"), as_seed(random_state)
        self.eta = None if eta is None else scalar(eta, "eta")
        self.calibration = "threshold" if calibration == "auto" and eta is not None else calibration
        if calibration not in CALIBRATIONS:
            raise InputError(f"calibration must be 'auto', 'chi2' or 'threshold', not {calibration!r}.")
        if (self.calibration == "threshold") != (eta is not None):
            raise InputError("eta is the threshold of calibration='threshold': give both, or neither.")
        self.ridge = 0.0 if ridge is None else scalar(ridge, "ridge")
        self.statistic: LawStatistic | ClassStatistic
        if isinstance(null, MomentClass):
            if (features is not None and features is not null.features) or self.ridge:
                raise InputError("a MomentClass has its own features and takes no ridge: leave out features and ridge.")
            self.statistic, self._pooled_features = ClassStatistic(null), None
        elif isinstance(null, Distribution):
            self.null = null = check_distribution(null, "null")
            if features is None and _is_symbolic(null):
                features = indicators()
            self._pooled_features = features
            if features is None:
                features = DefaultFeatures(null, generator(self._seed, "features"))
                self.ridge = RIDGE if ridge is None else self.ridge
            refitted = null.n is not None and PooledStatistic.is_needed(features, self.ridge)
            self.statistic = (PooledStatistic if refitted else LawStatistic)(null, features, self.ridge)
            if self._pooled_features is not None and not refitted and not self.statistic.is_kl:
                self._pooled_features = self.statistic.features
        else:
            raise InputError(
                f"null must be a distribution or a MomentClass, not {type(null).__name__}: "
                "wrap probabilities in pmf(), counts in counts(), or reference observations in samples()."
            )
        self.resamples = self._resamples(resamples)

    @property
    def features(self) -> Any:
        """The features with which the factories give U."""
        statistic = self.statistic
        return statistic.stated if isinstance(statistic, LawStatistic) else statistic.moment_class.features

    def test(self, sample: Any) -> UniversalResult:
        """Test raw observations, or an empirical law from `counts` or `samples`."""
        sample = as_sample(sample, self.statistic.layout)
        value, forbidden = self._value(sample), self._forbidden(sample)
        pvalue, calibration, resamples = self._pvalue(sample, value, bool(forbidden))
        reject = pvalue <= self.alpha
        if self.eta is not None:
            reject = bool(forbidden) or tied_with(value) > self.eta
            calibration = f"threshold (U > {self.eta:g}); p-value by {calibration}"
        return UniversalResult(value, pvalue, reject, calibration, self.alpha, forbidden, resamples, self, sample)

    def statistics(self, batches: Any) -> Array:
        """U for each of many samples: an array of shape (B, n) or (B, n, columns), or a list of samples."""
        statistic, values = self.statistic, [np.zeros(0)]
        batches = list(batches) if isinstance(batches, Iterator) else batches
        array = stack(batches, statistic.layout)
        with progress("statistics", len(batches if array is None else array)) as job:
            if array is None:
                for index, batch in enumerate(batches):
                    values.append(np.array([self._value(as_sample(batch, statistic.layout, f"batches[{index}]"))]))
                    job.advance()
            elif len(array):
                for points, tallies in split(array, statistic.layout, statistic.merges):
                    values.append(statistic(points, tallies))
                    job.advance(len(values[-1]))
        return np.concatenate(values)

    @property
    def has_critical_value(self) -> bool:
        if self.eta is not None or self._monte_carlo is not None:
            return True
        return self.calibration == "chi2" and self.statistic.layout is not None and not self._is_sampled

    def critical_value(self, n: int) -> float | None:
        """Samples of n are rejected when U exceeds this. None where the decision rests on more than U."""
        from scipy.special import chdtri

        n = whole_number(n, "n")
        if self.eta is not None or not self.has_critical_value:
            return self.eta
        if self.calibration == "chi2" or self._monte_carlo is None:
            freedom, scale = self.statistic.limit()
            return float(chdtri(freedom, self.alpha)) * scale / (2 * n) if freedom else 0.0
        draws = self._monte_carlo.draws(n)
        return float(draws[-int((np.arange(1, len(draws) + 1) / (len(draws) + 1) <= self.alpha).sum())])

    def null_distribution(self, sample: Any) -> NullDistribution:
        """What the sample is compared with, on the scale of χ². For a class, the law under its worst-case member."""
        sample = as_sample(sample, self.statistic.layout)
        n = sample.n or 1
        if self._is_sampled:
            permutation = self._permutation(sample)
            draws = [permutation.values(tallies) for tallies in permutation.shuffles(min(self.resamples, 499))]
            limit = permutation.statistic.limit()
            return NullDistribution(np.concatenate(draws), permutation.observed, *limit, "permutations")
        value, limit = self._value(sample), self.statistic.limit(sample)
        if self._monte_carlo is not None:
            return NullDistribution(2 * n * self._monte_carlo.draws(n), 2 * n * value, *limit, "simulated null")
        draws = [np.zeros(0)]
        if math.isfinite(value):
            worst = self.statistic.program(sample).solve().witnesses[0]
            alphabet = Alphabet(worst.points)
            blocks = draw(np.bincount(alphabet.codes, worst.weights), n, 299, generator(self._seed, "worst case", n))
            draws = [self.statistic(alphabet.symbols, tallies) for tallies in blocks]
        return NullDistribution(2 * n * np.concatenate(draws), 2 * n * value, *limit, "worst-case member")

    @property
    def _is_sampled(self) -> bool:
        return isinstance(self.null, Distribution) and self.null.n is not None

    def impossible(self, points: Any) -> Array:
        """Which points the null forbids. A reference forbids nothing: it may just not have met them."""
        return np.zeros(len(points), bool) if self._is_sampled else self.statistic.impossible(points)

    def _forbidden(self, sample: Distribution) -> tuple[Any, ...]:
        if not (mask := self.impossible(sample.support)).any():
            return ()
        symbols = np.asarray(Alphabet(take(sample.support, mask)).symbols)
        return tuple(tuple(plain(symbol)) if symbols.ndim == 2 else plain(symbol) for symbol in symbols)

    def _value(self, sample: Distribution) -> float:
        statistic, points, weights = self.statistic, sample.support, sample.weights[sample.weights > 0]
        refitted = isinstance(statistic, PooledStatistic | ClassStatistic)
        if isinstance(statistic, ClassStatistic) and statistic.impossible(points).any():
            return math.inf
        if refitted:
            return statistic.program(sample).solve().value
        if statistic.merges or points.ndim == 1:
            alphabet = Alphabet(points)
            points, weights = alphabet.symbols, np.bincount(alphabet.codes, weights * sample.n)
        return float(statistic(points, weights[None])[0])

    def _pvalue(self, sample: Distribution, value: float, forbidden: bool) -> tuple[float, str, int]:
        """The p-value, how it was found, and the number of resamples behind it."""
        n = int(repeats(sample, "sample").sum())
        if forbidden:
            return 0.0, "exact: the null forbids an observation", 0
        observed_support = isinstance(self.null, MomentClass) and self.null.members is None
        if observed_support:
            limit = self.statistic.limit(sample)
            pvalue = max(chi_square_tail(limit, 2 * n * value), hull_misses_centre(n, int(limit.degrees_of_freedom)))
            return pvalue, "empirical likelihood, chi2 limit (approximate)", 0
        if self.calibration == "chi2" and math.isfinite(value):
            m = getattr(self.null, "n", None)
            pvalue = chi_square_tail(self.statistic.limit(), 2 * n * value * (1.0 if m is None else m / (n + m)))
            return pvalue, "chi2 limit (approximate)", 0
        if self._is_sampled:
            pvalue, resamples = self._permutation(sample).pvalue(self.resamples, self.alpha)
            return pvalue, "permutation", resamples
        if self._monte_carlo is not None:
            return float(self._monte_carlo.pvalues(value, n)), "Monte Carlo", self.resamples
        return self._betting.pvalue(sample, value), "bound over the whole class", 0

    def _permutation(self, sample: Distribution) -> Permutation:
        assert isinstance(self.null, Distribution)
        return Permutation(self.null, sample, self._pooled_features, self.ridge, self._seed)

    @cached_property
    def _betting(self) -> Betting:
        assert isinstance(self.statistic, ClassStatistic)
        return Betting(self.statistic, self._seed)

    @cached_property
    def _monte_carlo(self) -> MonteCarlo | None:
        """For an exact null, or a class whose moments leave it one member."""
        statistic = self.statistic
        if isinstance(statistic, LawStatistic):
            return None if self._is_sampled else MonteCarlo(statistic, self.resamples, self._seed)
        working = statistic.working
        if working is None or working.loose.any() or working.part.frame.rank != working.size - 1:
            return None
        if working.members.interval is not None and working.face is None:
            return None
        spread = Distribution(take(working.members.points, working.inside), uniform(working.size))
        member = statistic.program(spread).solve().witnesses[0]
        return MonteCarlo(LawStatistic(member, indicators(), 0.0), self.resamples, self._seed)

    def _resamples(self, given: int | None) -> int:
        statistic, decides = self.statistic, self.calibration == "auto"
        if isinstance(statistic, ClassStatistic) and self.alpha < 10 / MAX_RESAMPLES:
            vars(self)["_monte_carlo"], decides = None, False  # the bound needs no resamples
        cells = 0  # what one simulation costs
        if isinstance(statistic, LawStatistic):
            cells = len(statistic.points) if statistic.is_kl else statistic.rows.size
        count = 999 if self._is_sampled or cells > 50_000 else 1_999 if cells > 5_000 else 9_999
        if given is not None:
            count = whole_number(given, "resamples")
        elif decides:
            count = max(count, min(math.ceil(20 / self.alpha) - 1, MAX_RESAMPLES))
        if count > MAX_RESAMPLES:
            raise InputError(f"resamples is {count:,}, above the limit of {MAX_RESAMPLES:,}: use fewer.")
        if decides and 1 / (count + 1) > self.alpha:
            raise InputError(
                f"alpha is {self.alpha:g}, but {count:,} resamples give no p-value below {1 / (count + 1):.2g}: raise "
                f"alpha or resamples (at most {MAX_RESAMPLES:,}), or use calibration='chi2' or a threshold eta."
            )
        return count

    def __repr__(self) -> str:
        rule = f"alpha={self.alpha:g}, calibration={self.calibration!r}" if self.eta is None else f"eta={self.eta:g}"
        return f"UniversalTest({self.null!r}, {rule})"


def probability(value: Any, name: str) -> float:
    if not is_number(value) or not 0 < value < 1:
        raise InputError(f"{name} must be a number strictly between 0 and 1, such as 0.05, not {plain(value)!r}.")
    return float(value)


def _is_symbolic(null: Distribution) -> bool:
    """An alphabet, or one column of labels."""
    if null.on_alphabet or null.n is None:
        return True
    return null.points.shape[1:] in ((), (1,)) and bool(Encoder(null.points, null.weights).categories)
