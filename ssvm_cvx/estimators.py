"""scikit-learn classifiers for two classes: thin shells over the factories. Each keeps its certified `solution_`."""

import math
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .detection.calibration import mean_shift_pvalue
from .detection.tallies import as_sample, as_seed, generator, repeats
from .detection.universal import probability
from .errors import InputError
from .model.checks import floats, is_pandas, plain
from .model.distributions import Distribution, samples
from .model.features import indicators
from .model.labelled import split_classes
from .model.points import take
from .numerics.floats import Array
from .programs.chernoff import chernoff_information
from .programs.divergence import mismatched_divergence
from .programs.exponent import error_exponent
from .programs.soft_margin import soft_margin
from .results.hyperplane import Hyperplane
from .results.solution import Solution

__all__ = ["MaxMarginClassifier", "SSVMClassifier"]


class _HyperplaneClassifier(ClassifierMixin, BaseEstimator):
    features: Any
    classes_: Array
    hyperplane_: Hyperplane

    def decision_function(self, X: Any) -> Array:
        """h at each row: positive for `classes_[1]`."""
        check_is_fitted(self)
        return self.hyperplane_(self._rows(X, reset=False))

    def predict(self, X: Any) -> Array:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def _rows(self, X: Any, *, reset: bool) -> Any:
        """The user's own features get a DataFrame as it is, with its names and its categories."""
        names = getattr(self, "feature_names_in_", None)
        if not reset and names is not None and is_pandas(X, "DataFrame") and set(X.columns) == set(names):
            X = X[list(names)]
        whole = self.features is not None and is_pandas(X, "DataFrame")
        dtype = None if isinstance(self.features, indicators) or callable(self.features) else "numeric"
        try:
            return validate_data(self, X, reset=reset, skip_check_array=whole, dtype=dtype)
        except ValueError as error:
            if "convert string" in str(error):
                floats(X, "X", "encode that column, or pass an encoder as features")  # names the row and the column
            raise InputError(f"X was refused: {error}") from error

    def _labels(self, y: Any) -> Any:
        try:
            labels = column_or_1d(y, warn=True)
            with np.errstate(invalid="ignore"):
                kind = type_of_target(labels, input_name="y", raise_unknown=True)
        except ValueError as error:
            raise InputError(f"y was refused: {error}") from error
        if kind != "binary":
            raise InputError(
                f"Only binary classification is supported, and y is {kind}: "
                "for more than two classes, wrap the estimator in OneVsRestClassifier."
            )
        return labels

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "hyperplane_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class MaxMarginClassifier(_HyperplaneClassifier):
    """The support vector machine of `soft_margin`. `C=inf` is the hard margin, and `features=None` is linear.

    Attributes: `solution_`, `hyperplane_`, `classes_`, `coef_` (1 × features), `intercept_` and `support_`.
    """

    def __init__(self, C: float = 1.0, features: Any = None) -> None:
        self.C = C
        self.features = features

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._rows(X, reset=True), self._labels(y)
        solution: Any = soft_margin(X, y, self.C, self.features, sample_weight).solve()
        if solution.hyperplane is None:
            raise InputError(f"C is {self.C}, but no hyperplane separates the classes: use a finite C.")
        self.solution_, self.hyperplane_, self.support_ = solution, solution.hyperplane, solution.support
        self.classes_ = np.unique(y)
        self.coef_, self.intercept_ = self.hyperplane_.coef[None], np.array([self.hyperplane_.intercept])
        return self


class SSVMClassifier(_HyperplaneClassifier):
    """The hyperplane with the best error exponent, thresholded to keep false alarms at or below `alpha`.

    A false alarm is deciding `classes_[1]` for data from `classes_[0]`. Exponents from samples are optimistic, so a
    share `holdout` of `classes_[0]` takes no part in the program, and sets the threshold.

    features: by default the columns, standardised.
    eta: the false-alarm exponent of `error_exponent`. By default the direction is `chernoff_information`'s.

    Attributes: `solution_`, `hyperplane_` (with the calibrated threshold), `classes_`, and `false_alarm_`, the
    rate guaranteed for single rows. It is above `alpha` only if fewer than 1/alpha − 1 rows could be held out.
    """

    def __init__(
        self,
        features: Any = None,
        alpha: float = 0.05,
        eta: float | None = None,
        ridge: float = 1.0,
        holdout: float = 0.3,
        random_state: Any = 0,
    ) -> None:
        self.features = features
        self.alpha = alpha
        self.eta = eta
        self.ridge = ridge
        self.holdout = holdout
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        alpha, holdout = probability(self.alpha, "alpha"), probability(self.holdout, "holdout")
        X, y = self._rows(X, reset=True), self._labels(y)
        labels, (null, alternative), _, _ = split_classes(X, y)
        if len(null) < 2:
            raise InputError(f"y has 1 sample of class {plain(labels[0])!r}, which leaves none to hold out: add rows.")
        self._seed = as_seed(self.random_state)
        needed = math.ceil(1 / alpha - 1 - 1e-9)
        # Hold out more than was asked for, if that is what alpha takes and a quarter of the class remains.
        size = max(round(holdout * len(null)), needed if needed <= 0.75 * len(null) else len(null) // 2)
        held, kept = np.split(generator(self._seed, "holdout").permutation(len(null)), [min(size, len(null) - 1)])
        self.solution_ = self._solve(samples(take(null.points, kept)), alternative)
        plane = self.solution_.hyperplane
        assert plane is not None
        self._held_out = np.sort(plane(take(null.points, held)))

        # A new row of the null class is as likely as each held-out one to rank among the highest.
        allowed = max(math.floor(alpha * (len(held) + 1) + 1e-9), 1)
        self.false_alarm_ = allowed / (len(held) + 1)
        if len(held) < needed:
            warnings.warn(
                f"alpha={alpha:g} needs {needed} held-out rows of class {plain(labels[0])!r}, but there are only "
                f"{len(held)}: single rows have false alarms of {self.false_alarm_:.2g}. Add rows, or raise alpha.",
                stacklevel=2,
            )
        threshold, lowest = self._held_out[-allowed], plane(alternative.points).min()
        # Where the classes leave a gap, a threshold in the middle of it misses nothing and raises fewer false alarms.
        self._floor = (self._held_out[self._held_out < lowest][-1] + lowest) / 2 if lowest > threshold else -math.inf
        level = plane.level + float(max(threshold, self._floor))
        self.classes_, self.hyperplane_ = labels, Hyperplane(plane.features, plane.normal, plane.centre, level, labels)
        return self

    def _solve(self, null: Distribution, alternative: Distribution) -> Solution:
        features = StandardScaler() if self.features is None else self.features
        if self.eta is None:
            return chernoff_information(null, alternative, features, self.ridge).solve()
        solution = error_exponent(null, alternative, features, self.eta, self.ridge).solve()
        if solution.value > 1e-12:
            return solution
        # So large an eta leaves no exponent and no direction. This is the direction just before that happens.
        return mismatched_divergence(alternative, null, features, self.ridge).solve()

    def decide(self, sample: Any) -> Any:
        """Eq. 3: the label of a whole batch of independent rows, with false alarms at most `alpha` at any size."""
        scores, seen = self._scores(sample)
        above = seen @ scores / seen.sum() > self._floor
        level = self.false_alarm_ if seen.sum() == 1 and self.false_alarm_ > self.alpha else self.alpha
        return plain(self.classes_[int(above and self._pvalue(scores, seen) <= level * (1 + 1e-9))])

    def pvalue(self, sample: Any) -> float:
        """How often the held-out rows and the batch, dealt again at random, give a batch that scores as high."""
        return self._pvalue(*self._scores(sample))

    def _pvalue(self, scores: Array, seen: Array) -> float:
        resamples = max(999, min(math.ceil(20 / self.alpha), 1_000_000))
        return mean_shift_pvalue(self._held_out, scores, seen, resamples, generator(self._seed, "batch"))

    def _scores(self, sample: Any) -> tuple[Array, Array]:
        check_is_fitted(self)
        plane = self.solution_.hyperplane
        assert plane is not None
        law = as_sample(sample, None)
        return plane(self._rows(law.support, reset=False)), repeats(law, "sample")
