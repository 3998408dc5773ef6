"""The universal test (eqs. 12 and 16)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..errors import InputError
from ..hypotheses.moment_class import MomentClass
from ..model.checks import is_number, optional_flag, plain, scalar, whole_number
from ..model.distributions import Distribution, as_law, check_distribution
from ..model.features import Features, indicators
from ..model.frames import from_any_library
from ..model.pickling import HoldsFunctions
from ..model.points import Alphabet, take
from ..numerics.floats import Array
from ..numerics.progress import progress
from .admission import check_categories, check_not_tally, check_repeats
from .betting import Betting
from .calibration import MonteCarlo, critical_draw, tied_with
from .default_features import RIDGE, DefaultFeatures, is_symbolic
from .exact import ExactNull, simulation
from .order import judge
from .pool import Pool
from .reference import ReferenceNull
from .result import NullDistribution, Outcome, UniversalResult, Verdicts
from .statistic import ClassStatistic, LawStatistic, PooledStatistic
from .tallies import MAX_RESAMPLES, as_sample, as_seed, generator, split, stack

CALIBRATIONS = ("auto", "chi2", "threshold")
MANY_ROWS = 20_000  # in a reference: the factory then needs less memory than the solver for batches


class UniversalTest(HoldsFunctions):
    """Did a sample come from the null? It sees only what its features capture.

    The statistic U is `mismatched_divergence(sample, null, features, ridge)`, or `robust_divergence(sample, null)`.

    null: a `pmf`, a frozen scipy.stats law, a reference as `counts` or `samples`, a `MomentClass`, or a `markov`
        chain, whose samples are paths.
    features: by default `indicators()` for symbols (Hoeffding's test), and general-purpose ones for other rows.
    calibration: "auto" is valid at the sample's n: Monte Carlo for a pmf, permutation for a reference, and a
        bound over all members for a class. Only on the "observed" support is it approximate.
        "chi2" is the limit of Prop. 3.2. "threshold" rejects when U > `eta`, and is implied by giving `eta`.
    resamples: the number of simulations or, at most, of permutations.
    independent: whether the rows are. By default their order decides, and dependence or a cycle is allowed for.
        Samples with `groups` are permuted a whole group at a time.
    """

    independent: bool | None = None
    _given: Any = None  # the features as the user gave them

    def __new__(cls, null: Any = None, *_: Any, **__: Any) -> Self:
        """A kind of null that needs its own calibration has a subclass, which says that it `takes` it."""
        kinds: list[Any] = cls.__subclasses__() if cls is UniversalTest else []
        return super().__new__(next((kind for kind in kinds if "takes" in vars(kind) and kind.takes(null)), cls))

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
        independent: bool | None = None,
    ) -> None:
        self.independent = optional_flag(independent, "independent")
        self.null, self.alpha, self._seed = null, probability(alpha, "alpha"), as_seed(random_state)
        self.eta = None if eta is None else scalar(eta, "eta")
        self.calibration = "threshold" if calibration == "auto" and eta is not None else calibration
        if calibration not in CALIBRATIONS:
            raise InputError(f"calibration must be 'auto', 'chi2' or 'threshold', not {calibration!r}.")
        if (self.calibration == "threshold") != (eta is not None):
            raise InputError("eta is the threshold of calibration='threshold': give both, or neither.")
        self.ridge = 0.0 if ridge is None else scalar(ridge, "ridge")
        self._state(null, features, ridge)
        self.resamples = self._resamples(resamples)

    def _state(self, null: Any, features: Any, ridge: float | None) -> None:
        self.statistic: LawStatistic | ClassStatistic
        null = as_law(null, "null")
        if isinstance(null, MomentClass):
            if (features is not None and features is not null.features) or self.ridge:
                raise InputError("a MomentClass has its own features and takes no ridge: leave out features and ridge.")
            self.statistic, self._pooled_features = ClassStatistic(null), None
        elif isinstance(null, Distribution):
            self.null = null = check_distribution(null, "null", missing=True)
            if features is None and null.n is not None:
                check_categories(null)
            self._given = features
            if features is None and is_symbolic(null):
                features = indicators()
            self._pooled_features = features
            if features is None:
                features = DefaultFeatures(null, generator(self._seed, "features"))
                self.ridge = RIDGE if ridge is None else self.ridge
            refitted = null.n is not None and PooledStatistic.is_needed(null, features, self.ridge)
            self.statistic = (PooledStatistic if refitted else LawStatistic)(null, features, self.ridge)
            if self._pooled_features is not None and not refitted and not self.statistic.is_kl:
                self._pooled_features = self.statistic.features
        else:
            raise InputError(
                f"null must be a distribution or a MomentClass, not {type(null).__name__}: "
                "wrap probabilities in pmf(), counts in counts(), or reference observations in samples()."
            )

    @property
    def features(self) -> Any:
        """The features with which the factories give U."""
        statistic = self.statistic
        return statistic.stated if isinstance(statistic, LawStatistic) else statistic.moment_class.features

    def test(self, sample: Any) -> UniversalResult:
        """Test raw observations, or an empirical law from `counts` or `samples`."""
        if not isinstance(sample, Distribution):
            check_not_tally(sample := from_any_library(sample), self.null)
        return self.run(self._read(sample), self.independent)

    def run(self, sample: Distribution, independent: bool | None) -> UniversalResult:
        """The test of a sample that has been read."""
        value, forbidden = self.value(sample), self._forbidden(sample)
        both: tuple[float, ...] = ()
        if forbidden:
            outcome = Outcome(0.0, "exact: the null forbids an observation")
        else:
            outcome, both = self._outcome(sample, value, independent)
        pvalue, calibration, resamples = float(outcome.pvalue), outcome.calibration, outcome.resamples
        reject = pvalue <= self.alpha
        if self.eta is not None:
            reject, both = bool(forbidden or tied_with(value) > self.eta), ()
            calibration = f"threshold (U > {self.eta:g}); p-value by {calibration}"
        return UniversalResult(
            value, pvalue, reject, calibration, self.alpha, forbidden, resamples, self, sample, outcome, *both
        )

    def _outcome(
        self, sample: Distribution, value: float, independent: bool | None
    ) -> tuple[Outcome, tuple[float, ...]]:
        """With the p-values for independent and for dependent rows, if the choice between them decides."""
        pool = self.pool(sample)
        if not independent:
            check_repeats(pool, self.null)
        order = None if pool.has_groups else judge(pool, independent)
        find = partial(self._calibrator.outcome, pool, value)
        if order is None or order.certainty == "stated":
            return find(order), ()
        if order.certainty == "doubtful":
            # It may well be chance, so it matters only if it takes an alarm away, and has the rows to give one.
            free = find(None)
            if free.pvalue > self.alpha or not self._calibrator.can_reject(pool, order):
                return free, ()
            bound = find(order)
            return (free, ()) if bound.pvalue <= self.alpha else (bound, (free.pvalue, bound.pvalue))
        bound = find(order)
        if bound.pvalue <= self.alpha and order.certainty == "clear":
            return bound, ()
        free = find(None)
        if (free.pvalue <= self.alpha) == (bound.pvalue <= self.alpha):
            return bound, ()
        return max(free, bound, key=lambda outcome: outcome.pvalue), (free.pvalue, bound.pvalue)

    def statistics(self, batches: Any) -> Array:
        """U for each of many samples: an array of shape (B, n) or (B, n, columns), or a list of samples."""
        statistic, values = self.statistic, [np.zeros(0)]
        batches = list(batches) if isinstance(batches, Iterator) else batches
        array = stack(batches, statistic.layout, self._takes_gaps)
        with progress("statistics", len(batches if array is None else array)) as job:
            if array is None:
                for index, batch in enumerate(batches):
                    values.append(np.array([self.value(self._read(batch, f"batches[{index}]"))]))
                    job.advance()
            elif len(array):
                for points, tallies in split(array, statistic.layout, statistic.merges):
                    values.append(statistic(points, tallies))
                    job.advance(len(values[-1]))
        return np.concatenate(values)

    @property
    def has_critical_value(self) -> bool:
        if self.eta is not None or self.monte_carlo is not None:
            return True
        return self.calibration == "chi2" and self.statistic.layout is not None and not self._is_sampled

    def critical_value(self, n: int) -> float | None:
        """Samples of n are rejected when U exceeds this. None where the decision rests on more than U."""
        from scipy.special import chdtri

        n = whole_number(n, "n")
        if self.eta is not None or not self.has_critical_value:
            return self.eta
        if self.calibration == "chi2" or self.monte_carlo is None:
            freedom, scale = self.statistic.limit()
            return float(chdtri(freedom, self.alpha)) * scale / (2 * n) if freedom else 0.0
        return critical_draw(self.monte_carlo.draws(n), self.alpha)

    def null_distribution(self, sample: Any) -> NullDistribution:
        """What the sample is compared with. For a class, the law under its worst-case member."""
        return self.test(sample).null_distribution

    def draws_behind(self, sample: Distribution, outcome: Outcome) -> NullDistribution:
        return self._calibrator.null_distribution(sample, outcome)

    def verdicts(self, result: UniversalResult) -> Verdicts:
        return self._calibrator.verdicts(result)

    def pool(self, sample: Distribution) -> Pool:
        return Pool(
            [self.null, sample] if isinstance(self.null, Distribution) and self._is_sampled else [sample], self._seed
        )

    def statistic_for(self, sample: Distribution) -> LawStatistic | ClassStatistic:
        """Features that were bound to a complete reference have no place for a missing value, and are bound anew."""
        statistic = self.statistic
        if sample.complete or type(statistic) is not LawStatistic or statistic.is_kl:
            return statistic
        return (
            PooledStatistic(statistic.law, self._given, self.ridge) if isinstance(self._given, Features) else statistic
        )

    def pooled_features(self, sample: Distribution) -> Any:
        """What ranks the permutations. None stands for the default test."""
        return self._pooled_features if sample.complete or not isinstance(self._given, Features) else self._given

    @property
    def lists_rows(self) -> bool:
        """Whether the names of the features are whole rows or measurements."""
        return (
            isinstance(self._given, indicators) and isinstance(self.null, Distribution) and not is_symbolic(self.null)
        )

    @property
    def _calibrator(self) -> ExactNull | ReferenceNull:
        return ReferenceNull(self) if self._is_sampled else ExactNull(self)

    @cached_property
    def betting(self) -> Betting:
        assert isinstance(self.statistic, ClassStatistic)
        return Betting(self.statistic, self._seed)

    @cached_property
    def monte_carlo(self) -> MonteCarlo | None:
        return None if self._is_sampled else simulation(self.statistic, self.resamples, self.alpha, self._seed)

    def _read(self, sample: Any, name: str = "sample") -> Distribution:
        return as_sample(sample, self.statistic.layout, name, missing=self._takes_gaps)

    @property
    def _takes_gaps(self) -> bool:
        """An exact null must say how often values are missing."""
        return isinstance(self.null, Distribution) and (self._is_sampled or not self.null.complete)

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

    def value(self, sample: Distribution) -> float:
        """U."""
        statistic, points, weights = self.statistic_for(sample), sample.support, sample.weights[sample.weights > 0]
        refitted = isinstance(statistic, PooledStatistic | ClassStatistic)
        if isinstance(statistic, ClassStatistic) and statistic.impossible(points).any():
            return math.inf
        if refitted or (self._pooled_features is None and len(self.null) > MANY_ROWS):  # type: ignore[arg-type]
            return statistic.program(sample).solve().value
        if statistic.merges or points.ndim == 1:
            alphabet = Alphabet(points)
            points, weights = alphabet.symbols, np.bincount(alphabet.codes, weights * sample.n)
        return float(statistic(points, weights[None])[0])

    def _resamples(self, given: int | None) -> int:
        # The bound over a class needs no resamples, so it serves for any alpha.
        is_bound = isinstance(self.statistic, ClassStatistic) and self.alpha < 10 / MAX_RESAMPLES
        decides, count = self.calibration == "auto" and not is_bound, 999 if self._is_sampled else 9_999
        if given is not None:
            count = whole_number(given, "resamples")
        elif decides:
            count = max(count, min(math.ceil(20 / self.alpha) - 1, MAX_RESAMPLES))
        if count > MAX_RESAMPLES:
            raise InputError(f"resamples is {count:,}, above the limit of {MAX_RESAMPLES:,}: use fewer.")
        if decides and 1 / (count + 1) > self.alpha:
            raise InputError(
                f"alpha is {self.alpha:g}, but {count:,} resamples give no p-value below {1 / (count + 1):.2g}: raise "
                f"alpha, or resamples (to at most {MAX_RESAMPLES:,})."
            )
        return count

    def __repr__(self) -> str:
        rule = f"alpha={self.alpha:g}, calibration={self.calibration!r}" if self.eta is None else f"eta={self.eta:g}"
        return f"UniversalTest({self.null!r}, {rule})"


def probability(value: Any, name: str) -> float:
    if not is_number(value) or not 0 < value < 1:
        raise InputError(f"{name} must be a number strictly between 0 and 1, such as 0.05, not {plain(value)!r}.")
    return float(value)
